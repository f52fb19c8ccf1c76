import { AgentError, networkError } from "./errors.js";
import { SILENT_MS } from "./transfer.js";

/**
 * A run's frames, each exactly once, over as many connections as it takes.
 * `connect(after, runId)` opens a connection; `response` is one that is already open.
 */
export async function* framesOf({ response, connect, after = 0, backoff }) {
  let runId;
  for (;;) {
    let ending;
    try {
      response ??= await connect(after, runId);
      for await (const { event, id, data } of eventsIn(response)) {
        if (event === "done" || event === "error") {
          ending = { event, data };
          break;
        }
        if (event === "meta") runId = data.runId;
        if (id) {
          after = Number(id);
          backoff.madeProgress();
        }
        yield event ? { kind: event, ...data } : data;
      }
      if (!ending) throw networkError();
    } catch (error) {
      response = null;
      await backoff.after(error);
    }
    if (ending?.event === "error")
      throw new AgentError(ending.data.code, ending.data.message, { ...ending.data, status: 502 });
    if (ending) return;
  }
}

async function* eventsIn(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const hangUp = () => reader.cancel().catch(() => {});
  let unfinished = "";
  try {
    for (;;) {
      const timer = setTimeout(hangUp, SILENT_MS);
      const { done, value } = await reader.read().catch(() => ({ done: true }));
      clearTimeout(timer);
      if (done) return;
      const blocks = (unfinished + value).split("\n\n");
      unfinished = blocks.pop();
      for (const block of blocks) {
        const fields = Object.fromEntries(
          [...block.matchAll(/^(\w+): ?(.*)$/gm)].map((found) => found.slice(1)),
        );
        if (fields.data) yield { ...fields, data: JSON.parse(fields.data) };
      }
    }
  } finally {
    hangUp();
  }
}
