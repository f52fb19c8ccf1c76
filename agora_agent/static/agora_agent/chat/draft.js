import { newId } from "../client/agent-client.js";
import { AttachmentDraft } from "../client/attachment-draft.js";
import { AgentError } from "../client/errors.js";
import { Store } from "../client/store.js";

/**
 * All that a person has written in one chat and the server does not have yet.
 *
 * - `text` and `files` are the next message.
 * - `editing` is null, or `{id, queued, text, files}`: a change to an earlier or a queued message.
 * - `pending` are the messages that were sent and have not arrived: `{id, text, files, edits, fields, error}`.
 */
export class Draft extends Store {
  id = newId();
  // Whether a message was sent from it, since it was last empty. A new chat then is a chat of its own.
  wasSent = false;
  // Where it was begun, for a new chat.
  place = null;
  #client;
  #deliver;
  #isInUse;
  #attempts = new Map();
  #lastAttempt = Promise.resolve();
  #onFilesChange = () => this._update({});

  /** `deliver(draft, pending, {signal, onReconnecting})` gives a pending message to the server. */
  constructor(client, threadId, { deliver, isInUse }) {
    super({ text: "", editing: null, pending: [] });
    this.#client = client;
    this.#deliver = deliver;
    this.#isInUse = isInUse;
    this.threadId = threadId;
    this._update({ files: this.#newFiles() });
    this.subscribe(() => (this.wasSent = this.state.pending.length > 0 || (this.wasSent && !this.isEmpty)));
  }

  /** The `{text, files}` that are in the message box. */
  get writing() {
    return this.state.editing ?? this.state;
  }

  get isEmpty() {
    const { text, files, editing, pending } = this.state;
    return !text && !files.state.items.length && !editing && !pending.length;
  }

  /** Whether leaving the page would cut off a send or an upload. */
  get isUnderWay() {
    const { files, editing, pending } = this.state;
    return files.state.busy || Boolean(editing?.files.state.busy) || pending.some(({ error }) => !error);
  }

  get hasUnsent() {
    return this.state.pending.some(({ error }) => error);
  }

  write(text) {
    const { editing } = this.state;
    this._update(editing ? { editing: { ...editing, text } } : { text });
  }

  edit({ id, content, attachments = [] }, { queued = false } = {}) {
    const files = this.#newFiles();
    files.addExisting(attachments);
    files.refuse(attachments.filter(({ url }) => url === "").map(({ mediaId }) => mediaId));
    this._update({ editing: { id, queued, text: content, files } });
  }

  /** With `keep`, what was written joins the next message. Otherwise `resumeEdit` can bring it back. */
  endEdit({ keep = false } = {}) {
    const { editing } = this.state;
    if (!editing) return;
    this._update({ editing: null });
    if (keep) this.#putBack(editing);
  }

  /** `asEdit` is false if the message that it edits is gone. */
  resumeEdit(editing, { asEdit = true } = {}) {
    if (asEdit && !this.state.editing) this._update({ editing });
    else this.#putBack(editing);
  }

  /** Fixes what is in the box as a message, and empties the box. Resolves to whether the server took it. */
  submit(fields) {
    const { text, files } = this.writing;
    const { editing } = this.state;
    this._update(editing ? { editing: null } : { text: "", files: this.#newFiles() });
    return this.#post({ text, files, fields, edits: editing && { id: editing.id, queued: editing.queued } });
  }

  /** Sends a message that was never in the box. */
  send({ text = "", files = [] }, fields) {
    const own = this.#newFiles();
    own.add(files);
    return this.#post({ text, files: own, fields, edits: null });
  }

  /** Also those that were held back for it. */
  retry(id) {
    const from = this.state.pending.findIndex((message) => message.id === id);
    for (const message of this.state.pending.slice(from)) {
      if (message.id !== id && message.error?.code !== "held_back") continue;
      for (const { key } of message.files.state.items) message.files.retry(key);
      this.#change(message.id, { error: null });
      this.#start(message);
    }
  }

  /** Puts a pending message back in the box. `asEdit` is false if the message that it edits is gone. */
  takeBack(id, { asEdit = true } = {}) {
    const message = this.state.pending.find((other) => other.id === id);
    if (!message) return;
    this.#attempts.get(id)?.abort();
    const { edits, text, files } = message;
    this.resumeEdit({ ...edits, text, files }, { asEdit: Boolean(edits) && asEdit });
    this.#drop(id);
  }

  stopSending() {
    for (const attempt of this.#attempts.values()) attempt.abort();
  }

  /** A send that seemed to fail may have arrived. */
  confirm(clientMessageIds) {
    for (const { id, error } of this.state.pending) if (error && clientMessageIds.has(id)) this.#drop(id);
  }

  /** Moves everything of another draft into this one's next message. */
  absorb(other) {
    other.endEdit({ keep: true });
    for (const { id } of other.state.pending.toReversed()) other.takeBack(id, { asEdit: false });
    this.#putBack(other.state);
  }

  save() {
    const plain = ({ files, error, reconnecting, ...rest }) => ({ ...rest, files: files.save() });
    const { text, files, editing, pending } = this.state;
    const next = plain({ text, files, wasSent: this.wasSent });
    return { ...next, editing: editing && plain(editing), pending: pending.map(plain) };
  }

  /** Nothing is sent by itself: the person may have moved on. */
  restore({ editing, pending, wasSent, ...next }) {
    const revived = (saved) => {
      const files = this.#newFiles();
      files.restore(saved.files);
      return { ...saved, files };
    };
    const error = new AgentError("left_page", "The page was left before this message was sent.");
    const unsent = pending.map((saved) => ({ ...revived(saved), error }));
    this.#putBack(revived(next));
    if (editing) this.resumeEdit(revived(editing));
    this.wasSent ||= wasSent;
    this._update({ pending: [...unsent, ...this.state.pending] });
  }

  #post({ text, ...rest }) {
    // The server refuses NUL, which comes unseen with text pasted from some programs.
    const message = { ...rest, id: newId(), text: text.replaceAll("\0", ""), error: null };
    this._update({ pending: [...this.state.pending, message] });
    return this.#start(message);
  }

  #start(message) {
    const attempt = new AbortController();
    this.#attempts.set(message.id, attempt);
    // One at a time, so that they arrive in the order that they were written.
    this.#lastAttempt = this.#lastAttempt.then(() => this.#attempt(message, attempt.signal));
    return this.#lastAttempt;
  }

  async #attempt(message, signal) {
    const { id, files } = message;
    try {
      signal.throwIfAborted();
      await files.whole({ signal });
      const onReconnecting = () => this.#change(id, { reconnecting: true });
      await this.#deliver(this, message, { signal, onReconnecting });
      this.#drop(id);
      return true;
    } catch (error) {
      if (!signal.aborted) this.#fail(message, error);
      return false;
    }
  }

  /** Those behind it stop too, since they may make no sense without it. */
  #fail(failed, error) {
    failed.files.refuse(error.mediaIds ?? []);
    const heldBack = new AgentError("held_back", "The message before this one was not sent.");
    for (const { id } of this.state.pending.filter((message) => !message.error)) {
      this.#attempts.get(id).abort();
      this.#change(id, { error: id === failed.id ? error : heldBack, reconnecting: false });
    }
  }

  #change(id, changes) {
    this._update({
      pending: this.state.pending.map((one) => (one.id === id ? { ...one, ...changes } : one)),
    });
  }

  #drop(id) {
    this.#attempts.delete(id);
    this._update({ pending: this.state.pending.filter((message) => message.id !== id) });
  }

  /** Ahead of whatever has been written since. */
  #putBack({ text, files }) {
    const since = this.state.files;
    const joined = [text, this.state.text].filter(Boolean).join("\n");
    if (!files.state.items.length) return this._update({ text: joined });
    for (const [index, saved] of since.save().entries()) {
      const { file, attachment } = since.state.items[index];
      if (attachment) files.addExisting([attachment]);
      else if (!file) files.restore([saved]);
      else files.add([file]);
    }
    // Uploads under way have just started again in the other list.
    for (const { key, attachment } of since.state.items) if (!attachment) since.remove(key);
    this._update({ text: joined, files: this.#watch(files) });
  }

  #newFiles() {
    return this.#watch(new AttachmentDraft(this.#client, { isInUse: this.#isInUse }));
  }

  #watch(files) {
    files.subscribe(this.#onFilesChange);
    return files;
  }
}

/** Whether sending the very same message again may work. */
export function canRetry({ error, files }) {
  const failed = files.state.items.filter(({ status }) => status === "failed");
  if (failed.length) return failed.every((item) => item.canRetry);
  return error.code === "left_page" || error.code === "held_back" || Boolean(error.retryable);
}
