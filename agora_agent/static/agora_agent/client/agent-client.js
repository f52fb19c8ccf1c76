import { Backoff } from "./backoff.js";
import { framesOf } from "./events.js";
import { Http, readJson } from "./http.js";
import { Uploader } from "./upload.js";

// The most that nginx lets through unless it is told otherwise.
const CHUNK_BYTES = 1024 * 1024;
const RETRY_DELAYS = [500, 1000, 2000, 4000, 8000, 8000, 8000];

/** The HTTP API, a method a route. Failures are thrown as `AgentError`. */
export class AgentClient {
  #http;
  #uploader;
  #retryDelays;
  #html;

  constructor({
    baseUrl,
    headers = {},
    credentials = "same-origin",
    html = false,
    chunkBytes = CHUNK_BYTES,
    retryDelays = RETRY_DELAYS,
  }) {
    this.#http = new Http({ baseUrl, headers, credentials });
    this.#uploader = new Uploader(this.#http, { chunkBytes, retryDelays });
    this.#retryDelays = retryDelays;
    this.#html = html ? 1 : 0;
  }

  config(options) {
    return this.#http.config(options);
  }

  /** The address of a route, for another client such as the AI SDK's. */
  url(route) {
    return this.#http.url(route);
  }

  /** The headers that such a client must send: yours, and the CSRF token. */
  requestHeaders() {
    return this.#http.requestHeaders();
  }

  models() {
    return this.#http.json("GET", "models");
  }

  upload(file, options) {
    return this.#uploader.upload(file, options);
  }

  discardUpload(file) {
    this.#uploader.discard(file);
  }

  listAttachments({ limit = 50 } = {}) {
    return this.#http.json("GET", path`attachments?limit=${limit}`);
  }

  /** Resolves to `{attachments, cursor}`, a page at a time as `listThreads` does. */
  async searchAttachments({ q, limit = 50, cursor } = {}) {
    const { items, next } = await this.#page(`attachments${query({ q, limit, cursor })}`);
    return { attachments: items, cursor: next };
  }

  getAttachment(mediaId) {
    return this.#http.json("GET", path`attachments/${mediaId}`);
  }

  deleteAttachment(mediaId) {
    return this.#http.json("DELETE", path`attachments/${mediaId}`);
  }

  /** A link that never expires, for a caller who is known by a cookie. */
  contentUrl(mediaId, variant, { download = false } = {}) {
    return this.url(path`attachments/${mediaId}/content` + query({ variant, download: download ? 1 : null }));
  }

  /** The file as a model is given it. */
  getReading(mediaId, { model, signal } = {}) {
    // The answer waits for the file's text, which may take minutes to extract.
    const options = { signal, repeatable: false };
    return this.#http.json("GET", path`attachments/${mediaId}/reading` + query({ model }), options);
  }

  /**
   * Resolves once the server has stored the message: to `{frames}`, or to the 202 body if it was queued.
   * A send that gets no answer is repeated. Its `clientMessageId` keeps it from being stored twice.
   */
  async send({ attachments, clientMessageId = newId(), ...fields }, { signal, onReconnecting } = {}) {
    const post = () =>
      this.#http.request("POST", path`chat?html=${this.#html}`, {
        json: { ...fields, clientMessageId, attachments: idsOf(attachments) },
        headers: { Accept: "text/event-stream" },
        repeatable: true,
        signal,
      });
    const backoff = new Backoff(this.#retryDelays, { signal, onWait: onReconnecting });
    const connect = (after, runId) => (runId ? this.#rejoin(runId, after, signal) : post());
    for (;;) {
      try {
        const response = await post();
        if (response.status === 202) return await readJson(response);
        return { frames: framesOf({ response, connect, backoff }) };
      } catch (error) {
        // The app's own refusal is an answer, and its words are worth more than a wait.
        if (error.status && error.code !== "http_error") throw error;
        await backoff.after(error);
      }
    }
  }

  stream(runId, { after, signal, onReconnecting } = {}) {
    const backoff = new Backoff(this.#retryDelays, { signal, onWait: onReconnecting });
    return framesOf({ connect: (lastId) => this.#rejoin(runId, lastId, signal), after, backoff });
  }

  approve(toolCallId) {
    return this.#http.json("POST", "tool-call/approve", { json: { toolCallId } });
  }

  reject(toolCallId, reason) {
    return this.#http.json("POST", "tool-call/reject", { json: { toolCallId, reason } });
  }

  cancel(runId) {
    return this.#http.json("POST", path`chat/${runId}/cancel`);
  }

  /** Resolves to `{threads, cursor}`. The cursor asks for the next page, and is null on the last. */
  async listThreads({ q, limit = 50, cursor } = {}) {
    const { items, next } = await this.#page(`threads${query({ q, limit, cursor })}`);
    return { threads: items, cursor: next };
  }

  getThread(threadId, { limit, before, signal } = {}) {
    const parameters = query({ html: this.#html, limit, before });
    return this.#http.json("GET", path`threads/${threadId}` + parameters, { signal });
  }

  getThreadSummary(threadId, { signal } = {}) {
    return this.#http.json("GET", path`threads/${threadId}/summary`, { signal });
  }

  /** A place in one of the thread's files. Give it a citation's `page`, `line`, `seconds` and `quote`. */
  getPassage(threadId, mediaId, { page, line, seconds, quote, signal } = {}) {
    const route = path`threads/${threadId}/files/${mediaId}` + query({ page, line, seconds, quote });
    // The answer may wait for OCR.
    return this.#http.json("GET", route, { signal, repeatable: false });
  }

  renameThread(threadId, title) {
    return this.#http.json("PATCH", path`threads/${threadId}`, { json: { title } });
  }

  deleteThread(threadId) {
    return this.#http.json("DELETE", path`threads/${threadId}`);
  }

  forkThread(threadId, messageId) {
    return this.#http.json("POST", path`threads/${threadId}/fork-from/${messageId}`);
  }

  showVersion(threadId, messageId, index, { limit } = {}) {
    const route = path`threads/${threadId}/versions` + query({ html: this.#html, limit });
    return this.#http.json("POST", route, { json: { messageId, index } });
  }

  editQueued(messageId, { attachments, ...fields }) {
    const json = { ...fields, attachments: idsOf(attachments) };
    return this.#http.json("PATCH", path`queue/${messageId}`, { json });
  }

  removeQueued(messageId) {
    return this.#http.json("DELETE", path`queue/${messageId}`);
  }

  resumeQueue(threadId) {
    return this.#http.json("POST", path`threads/${threadId}/queue/resume`);
  }

  clearQueue(threadId) {
    return this.#http.json("DELETE", path`threads/${threadId}/queue`);
  }

  #rejoin(runId, after, signal) {
    return this.#http.request("GET", path`chat/${runId}/stream?after=${after}&html=${this.#html}`, {
      signal,
    });
  }

  async #page(route) {
    const response = await this.#http.request("GET", route);
    const link = /<(.+)>; rel="next"/.exec(response.headers.get("Link") ?? "");
    return { items: await readJson(response), next: link && new URL(link[1]).searchParams.get("cursor") };
  }
}

/** Not `randomUUID`, which a page served over plain HTTP lacks. */
export function newId() {
  return crypto.getRandomValues(new BigUint64Array(2)).join("-");
}

function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

function idsOf(attachments) {
  return attachments?.map(({ mediaId }) => ({ mediaId }));
}
