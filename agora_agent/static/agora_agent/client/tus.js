import { AgentError } from "./errors.js";

const VERSION = { "Tus-Resumable": "1.0.0" };
// The server takes 10,000 chunks of one upload. The other half is left for interrupted ones.
const MAX_CHUNKS = 5_000;

/** Sends what a tus upload still lacks. With `resuming`, it first asks the server how much that is. */
export async function sendByTus(http, location, file, job) {
  const { resuming, chunkBytes, backoff, signal, idle, onSent } = job;
  const size = Math.max(chunkBytes, Math.ceil(file.size / MAX_CHUNKS));
  let offset = 0;
  let inDoubt = resuming;
  while (offset < file.size) {
    try {
      const response = inDoubt
        ? await http.request("HEAD", location, { headers: VERSION, signal })
        : await http.request("PATCH", location, {
            headers: {
              ...VERSION,
              "Upload-Offset": offset,
              "Content-Type": "application/offset+octet-stream",
            },
            body: file.slice(offset, offset + size),
            signal,
            idle,
            isChunk: true,
            onSent: (bytes) => onSent(offset + bytes),
          });
      const stored = offsetIn(response);
      if (stored > offset) backoff.madeProgress();
      else if (!inDoubt) throw new AgentError("network", "The server stored none of the bytes sent.");
      offset = stored;
      inDoubt = false;
      onSent(offset);
    } catch (error) {
      inDoubt = true;
      // 409: the server stored more of an interrupted chunk after we asked.
      await backoff.after(error.status === 409 ? new AgentError("network", error.message) : error);
    }
  }
}

function offsetIn(response) {
  const offset = Number.parseInt(response.headers.get("Upload-Offset"), 10);
  if (offset >= 0) return offset;
  throw new AgentError(
    "http_error",
    "The Upload-Offset header is missing. Expose it in the CORS settings.",
    response,
  );
}
