import { Backoff } from "./backoff.js";
import { checkFile } from "./limits.js";
import { IdleTimeout, transfer } from "./transfer.js";
import { sendByTus } from "./tus.js";

/** Uploads a file in the way that the server's config names. */
export class Uploader {
  #http;
  #options;
  // The upload that a file left unfinished, which the next attempt at that file continues.
  #unfinished = new WeakMap();

  constructor(http, options) {
    this.#http = http;
    this.#options = options;
  }

  async upload(file, { signal, onProgress, onReconnecting } = {}) {
    const backoff = new Backoff(this.#options.retryDelays, { signal, onWait: onReconnecting });
    const onSent = (bytes) => onProgress?.(Math.min(1, bytes / file.size));
    const job = { backoff, signal, onSent, idle: new IdleTimeout() };
    const limits = (await backoff.repeat(() => this.#http.config())).attachments;
    await checkFile(file, limits);
    if (limits.upload !== "resumable") return this.#multipart(file, job);
    try {
      return await this.#resumable(file, limits.direct, job);
    } catch (error) {
      if (signal?.aborted) this.discard(file);
      else if (!error.retryable) this.#unfinished.delete(file);
      throw error;
    }
  }

  /** Frees what an unfinished upload holds on the server. If that fails, it expires there. */
  discard(file) {
    const opened = this.#unfinished.get(file);
    this.#unfinished.delete(file);
    if (opened) this.#http.request("DELETE", `attachments/uploads/${opened.mediaId}`).catch(() => {});
  }

  #multipart(file, { backoff, ...options }) {
    const body = new FormData();
    body.append("file", file, nameOf(file));
    return backoff.repeat(() => this.#http.json("POST", "attachments", { body, ...options }));
  }

  async #resumable(file, direct, job) {
    const resuming = this.#unfinished.has(file);
    if (!resuming) {
      const json = {
        filename: nameOf(file),
        contentType: file.type || "application/octet-stream",
        size: file.size,
      };
      if (direct) json.direct = true;
      // Not aborted: its answer is needed to drop the upload.
      const open = () => this.#http.json("POST", "attachments/uploads", { json, repeatable: true });
      this.#unfinished.set(file, await job.backoff.repeat(open));
    }
    const opened = this.#unfinished.get(file);
    try {
      if (!opened.direct) {
        await sendByTus(this.#http, opened.location, file, {
          ...job,
          resuming,
          chunkBytes: this.#options.chunkBytes,
        });
      } else if (!resuming && !(await sendToBucket(opened.direct, file, job))) {
        // A PUT cannot be continued, and may be blocked for good. The server's own route has neither fault.
        this.discard(file);
        return await this.#resumable(file, false, job);
      }
      const complete = `attachments/uploads/${opened.mediaId}/complete`;
      const attachment = await job.backoff.repeat(() =>
        this.#http.json("POST", complete, { signal: job.signal, repeatable: true }),
      );
      this.#unfinished.delete(file);
      return attachment;
    } catch (error) {
      if (error.status !== 404 && error.status !== 410) throw error;
      this.#unfinished.delete(file);
      if (!resuming) throw error;
      return this.#resumable(file, direct, job);
    }
  }
}

async function sendToBucket({ method, url, headers }, file, { signal, onSent, idle }) {
  // The browser sets the length itself, and logs an error when a script tries to.
  const settable = Object.entries(headers).filter(([name]) => name.toLowerCase() !== "content-length");
  try {
    const options = { method, headers: Object.fromEntries(settable), body: file, signal, onSent, idle };
    return (await transfer(url, options)).ok;
  } catch {
    signal?.throwIfAborted();
    return false;
  }
}

function nameOf(file) {
  return file.name || "file";
}
