import { AgentError } from "./errors.js";
import { Store } from "./store.js";

// Over HTTP/1.1 a browser opens six connections to a site, and the answer's stream needs one.
const UPLOADS_AT_ONCE = 3;

/** The files of the message being written. Each uploads, fails and is retried on its own. */
export class AttachmentDraft extends Store {
  #client;
  #isInUse;
  #running = new Map();
  #lastKey = 0;

  /** An upload for which `isInUse(mediaId)` holds, as when another draft has it, is never deleted. */
  constructor(client, { isInUse = () => false } = {}) {
    super({ items: [], busy: false, failed: false, ready: [] });
    this.#client = client;
    this.#isInUse = isInUse;
  }

  add(files) {
    const items = Array.from(files, (file) =>
      this.#item({ file, name: file.name, contentType: file.type, sizeBytes: file.size }),
    );
    this.#set([...this.state.items, ...items]);
  }

  /** Adds files that the server already has: `{mediaId, name, contentType}` each. */
  addExisting(attachments) {
    const held = new Set(this.state.items.map((item) => item.attachment?.mediaId));
    const items = attachments
      .filter(({ mediaId }) => !held.has(mediaId))
      .map((attachment) => {
        const { name, contentType, sizeBytes = null } = attachment;
        return this.#item({ attachment, name, contentType, sizeBytes });
      });
    this.#set([...this.state.items, ...items]);
  }

  /** What `restore` needs, as plain JSON. It holds no bytes. */
  save() {
    return this.state.items.map(({ name, contentType, sizeBytes, attachment, error }) => ({
      name,
      contentType,
      sizeBytes,
      // Not its URL, which opens the file for anyone who holds it.
      attachment: attachment && { ...attachment, url: undefined },
      error:
        error && !canRetry(error) ? { code: error.code, message: error.message, status: error.status } : null,
    }));
  }

  /** A file that had not reached the server comes back as failed, so that nobody takes it for attached. */
  restore(saved) {
    const interrupted = {
      code: "interrupted",
      message: "The upload was interrupted. Attach the file again.",
    };
    const items = saved.map(({ error, ...item }) => {
      if (item.attachment) return this.#item(item);
      const { code, message, status } = error ?? interrupted;
      return this.#item({ ...item, status: "failed", error: new AgentError(code, message, { status }) });
    });
    this.#set([...this.state.items, ...items]);
  }

  /** Marks the files that the server refused to put on a message: a refusal's `mediaIds`. */
  refuse(mediaIds) {
    const error = new AgentError("file_gone", "The file is no longer available.");
    for (const { key, file, attachment } of this.state.items) {
      if (!mediaIds.includes(attachment?.mediaId)) continue;
      this.#running.get(key)?.abort();
      this.#change(key, { status: "failed", attachment: null, error, canRetry: Boolean(file) });
    }
  }

  retry(key) {
    const item = this.#find(key);
    if (item?.status === "failed" && (item.file || item.attachment))
      this.#change(key, { status: "waiting", error: null });
  }

  /** Also deletes the file from the server, if this draft uploaded it. */
  remove(key) {
    const item = this.#find(key);
    if (!item) return;
    this.#running.get(key)?.abort();
    this.#set(this.state.items.filter((other) => other !== item));
    if (item.file && item.attachment) this.#delete(item.attachment);
    else if (item.status === "failed" && item.file) this.#client.discardUpload(item.file);
  }

  clear() {
    for (const { key } of this.state.items.toReversed()) this.remove(key);
  }

  clearFailed() {
    for (const { key, status } of this.state.items) if (status === "failed") this.remove(key);
  }

  /** Takes the ready files out, to send them. Those that were refused for good leave too. */
  take() {
    const { items, ready } = this.state;
    const stays = (item) => (item.status === "failed" ? item.canRetry : item.status !== "ready");
    this.#set(items.filter(stays));
    return ready;
  }

  /** Resolves when no file is on its way. */
  settled() {
    return this._until(({ busy }) => !busy);
  }

  /** Resolves to the attachments once all are ready. Rejects as soon as one fails. */
  async whole({ signal } = {}) {
    await this._until(({ busy, failed }) => failed || !busy, signal);
    if (this.state.failed) throw this.state.items.find(({ error }) => error).error;
    return this.state.ready;
  }

  #item(fields) {
    const blank = {
      file: null,
      attachment: null,
      status: "waiting",
      progress: 0,
      error: null,
      canRetry: false,
    };
    return { ...blank, key: ++this.#lastKey, ...fields };
  }

  #find(key) {
    return this.state.items.find((item) => item.key === key);
  }

  #change(key, changes) {
    this.#set(this.state.items.map((item) => (item.key === key ? { ...item, ...changes } : item)));
  }

  #set(items) {
    this._update({
      items,
      busy: items.some(({ status }) => status !== "ready" && status !== "failed"),
      failed: items.some(({ status }) => status === "failed"),
      ready: items.filter(({ status }) => status === "ready").map(({ attachment }) => attachment),
    });
    for (const item of this.state.items) {
      const hasRoom = !item.file || this.#running.size < UPLOADS_AT_ONCE;
      if (item.status === "waiting" && hasRoom && !this.#running.has(item.key)) this.#run(item);
    }
  }

  async #run({ key, file, attachment }) {
    const controller = new AbortController();
    this.#running.set(key, controller);
    let outcome;
    try {
      const { maxPerMessage, enabled } = (await this.#client.config()).attachments;
      controller.signal.throwIfAborted();
      if (enabled && this.#placesTaken(key) >= maxPerMessage) {
        throw new AgentError(
          "too_many_attachments",
          `A message may carry ${maxPerMessage} attachments at most.`,
        );
      }
      if (file) {
        this.#change(key, { status: "uploading" });
        attachment = await this.#client.upload(file, {
          signal: controller.signal,
          onProgress: (progress) => this.#change(key, { status: "uploading", progress }),
          onReconnecting: () => this.#change(key, { status: "reconnecting" }),
        });
      }
      outcome = {
        status: "ready",
        progress: 1,
        attachment,
        contentType: attachment.contentType,
        canRetry: false,
      };
    } catch (error) {
      outcome = { status: "failed", error, canRetry: canRetry(error) };
    }
    this.#running.delete(key);
    this.#change(key, controller.signal.aborted ? {} : outcome);
  }

  /** By files that have started, and by those that wait ahead of this one. */
  #placesTaken(key) {
    const holdsPlace = (item) => (item.status === "waiting" ? item.key < key : item.status !== "failed");
    return this.state.items.filter(holdsPlace).length;
  }

  #delete({ mediaId }) {
    if (this.#isInUse(mediaId)) return;
    // If this fails, the server's sweep takes the file.
    this.#client.deleteAttachment(mediaId).catch(() => {});
  }
}

function canRetry(error) {
  return Boolean(error.retryable) || error.code === "too_many_attachments";
}
