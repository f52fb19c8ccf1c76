import { afterSending, besideAnswer, blankAnswer, withAnswer, withFrame, withNewestPage } from "./answer.js";
import { Store } from "./store.js";

const NO_THREAD = {
  threadId: null,
  title: "",
  messages: [],
  hasMore: false,
  queue: { items: [], paused: null },
  answer: null,
  loading: false,
  reconnecting: false,
  error: null,
};

/** One stay on a thread. Once it is aborted, nothing begun on it may touch the state. */
class Visit extends AbortController {
  lastSend = Promise.resolve();
  // The server's version of the thread, as last read.
  version = null;
  // Whether the latest run added to a stored answer, as after Continue or an approval.
  continued = false;

  constructor(threadId) {
    super();
    this.threadId = threadId;
  }
}

/**
 * One thread at a time, kept in step with the server: its messages, its queue and the answer on its way.
 * A refused action rejects. What goes wrong later, in the stream, appears as `state.error`.
 */
export class Conversation extends Store {
  #client;
  #pageSize;
  #visit = new Visit(null);
  #following = null;
  // Counts changes, so that a read which one of them overtook is not shown.
  #changes = 0;

  /** With `pageSize`, a thread opens with that many of its newest messages. */
  constructor(client, { pageSize } = {}) {
    super(NO_THREAD);
    this.#client = client;
    this.#pageSize = pageSize;
  }

  /** Shows a thread and rejoins its answer, if one is running. With no id, starts afresh. */
  async open(threadId = null) {
    this.close();
    this.#visit = new Visit(threadId || null);
    this._update({ ...NO_THREAD, threadId: threadId || null, loading: Boolean(threadId) });
    await this.refresh();
  }

  /** Stops listening. The answer carries on, on the server. */
  close() {
    this.#visit.abort();
    this.#following?.abort();
    this.#following = null;
  }

  async refresh() {
    if (this.state.error) this._update({ error: null });
    await this.#read();
  }

  /** Reads the thread again if it was changed elsewhere, or could not be read. Cheap enough to poll. */
  async catchUp() {
    const visit = this.#visit;
    if (!visit.threadId || visit.signal.aborted || this.state.loading) return;
    try {
      const { version } = await this.#client.getThreadSummary(visit.threadId, { signal: visit.signal });
      const { error } = this.state;
      const isCurrent = version === visit.version && (!error || failedInRun(error));
      if (!isCurrent && !visit.signal.aborted) await this.refresh();
    } catch (error) {
      // Nobody asked for this read, so only the thread's end is worth showing.
      if (error.code === "not_found" && !visit.signal.aborted) this.#fail(error);
    }
  }

  async loadEarlier() {
    const { threadId, signal } = this.#visit;
    const before = this.state.messages[0]?.id;
    if (!this.state.hasMore) return;
    try {
      const page = await this.#client.getThread(threadId, { limit: this.#pageSize, before, signal });
      if (signal.aborted || this.state.messages[0]?.id !== before) return;
      this._update({ messages: [...page.messages, ...this.state.messages], hasMore: page.hasMore });
    } catch (error) {
      if (error.code !== "thread_changed") throw error;
      await this.refresh();
    }
  }

  /**
   * Resolves to `{threadId}` when the server has stored or queued the message.
   * It goes to `threadId`, or else to the thread on show, even if another is opened meanwhile.
   * With `background`, a null `threadId` is another new thread than the one on show.
   */
  send({ threadId = this.state.threadId, ...fields }, { background = false, ...options } = {}) {
    const isShown = !background && threadId === this.state.threadId;
    const visit = isShown ? this.#visit : new Visit(threadId);
    if (!isShown) visit.abort();
    if (isShown && (fields.regenerate || fields.continue || fields.replaceFrom))
      fields.lastMessageId ??= this.state.messages.at(-1)?.id;
    // In order, and the second message of a new thread needs the id that the first one is given.
    const sending = visit.lastSend.then(() => this.#send(fields, visit, options));
    visit.lastSend = sending.catch(() => {});
    return sending;
  }

  regenerate(fields = {}) {
    return this.send({ ...fields, regenerate: true });
  }

  /** Has the model go on with an answer that was cut off. */
  continueAnswer(fields = {}) {
    return this.send({ ...fields, continue: true });
  }

  /** Repeats what `state.error` is about, or has a message answered that got no answer. */
  async tryAgain(fields = {}) {
    const visit = this.#visit;
    const { error } = this.state;
    if (error && failedInRun(error))
      return void (await (visit.continued ? this.continueAnswer(fields) : this.regenerate(fields)));
    // After a lost connection the answer may be there all the same, so the thread is read first.
    if (error) await this.refresh();
    const { messages, answer, error: failure } = this.state;
    if (!visit.signal.aborted && !failure && !answer && messages.at(-1)?.role === "user")
      await this.regenerate(fields);
  }

  /** Shows another of a message's `versions`, with what followed it. */
  showVersion(messageId, index) {
    const options = { limit: this.#pageSize };
    return this.#changing(this.#client.showVersion(this.state.threadId, messageId, index, options));
  }

  async stop() {
    if (this.state.answer) await this.#client.cancel(this.state.answer.runId);
  }

  async fork(messageId) {
    const { threadId, signal } = this.#visit;
    const { id } = await this.#client.forkThread(threadId, messageId);
    if (!signal.aborted) await this.open(id);
  }

  approve(toolCallId) {
    return this.#changing(this.#client.approve(toolCallId));
  }

  reject(toolCallId, reason) {
    return this.#changing(this.#client.reject(toolCallId, reason));
  }

  editQueued(messageId, changes) {
    return this.#changing(this.#client.editQueued(messageId, changes));
  }

  removeQueued(messageId) {
    return this.#changing(this.#client.removeQueued(messageId));
  }

  resumeQueue() {
    return this.#changing(this.#client.resumeQueue(this.state.threadId));
  }

  clearQueue() {
    return this.#changing(this.#client.clearQueue(this.state.threadId));
  }

  async #changing(request) {
    try {
      await request;
    } finally {
      await this.refresh();
    }
  }

  async #send(fields, visit, { signal, onReconnecting }) {
    signal?.throwIfAborted();
    const following = new AbortController();
    const callOff = () => following.abort();
    const options = this.#streamOptions(following, onReconnecting);
    let sent, threadId, runId;
    signal?.addEventListener("abort", callOff);
    try {
      sent = await this.#client.send({ ...fields, threadId: visit.threadId ?? undefined }, options);
      ({ threadId, runId } = sent.frames ? (await sent.frames.next()).value : sent);
    } catch (error) {
      const isBehind = ["thread_changed", "run_active", "not_found"].includes(error.code);
      if (isBehind && !visit.signal.aborted) await this.refresh();
      throw error;
    } finally {
      signal?.removeEventListener("abort", callOff);
    }
    visit.threadId = threadId;
    if (visit.signal.aborted || !sent.frames) {
      following.abort();
      sent.frames?.return();
      if (!visit.signal.aborted) this._update({ threadId });
      // Also when the thread was left and opened again meanwhile.
      if (threadId === this.state.threadId) await this.refresh();
      return { threadId };
    }
    this.#changes++;
    const lastAnswerUnread = Boolean(this.state.answer) || this.state.loading;
    const messages = afterSending(withAnswer(this.state), fields, runId);
    this.#follow(runId, following, sent.frames, { threadId, messages, loading: false });
    visit.continued = Boolean(fields.continue);
    if (lastAnswerUnread) this.#read();
    return { threadId };
  }

  /** `ended` is a run whose stream is over, whatever the server says. */
  async #read(ended) {
    const visit = this.#visit;
    const { threadId, signal } = visit;
    if (!threadId) return;
    const change = ++this.#changes;
    let thread;
    try {
      thread = await this.#client.getThread(threadId, { limit: this.#pageSize, signal });
    } catch (error) {
      if (!signal.aborted && change === this.#changes) this.#fail(error);
      return;
    }
    if (signal.aborted || change !== this.#changes) return;
    const runId = thread.activeRunId === ended ? null : thread.activeRunId;
    // If the server is past the run on show, its stream is about to end, and to read again.
    if (this.#following && runId !== this.state.answer.runId) return;
    visit.version = thread.version;
    const { messages, hasMore } = withNewestPage(this.state, thread);
    const changes = { title: thread.title, queue: thread.queue, messages, hasMore, loading: false };
    if (this.#following)
      return this._update({ ...changes, messages: besideAnswer(messages, this.state.answer) });
    // The connection is back, so its failure is over.
    if (this.state.error?.code === "network") changes.error = null;
    if (!runId) return this._update({ ...changes, answer: null, reconnecting: false });
    const following = new AbortController();
    this.#follow(runId, following, this.#client.stream(runId, this.#streamOptions(following)), changes);
  }

  /** The thread could not be read. What had arrived of an answer stays on show. */
  #fail(error) {
    if (this.#following) return this._update({ error });
    const messages = withAnswer(this.state);
    this._update({ error, messages, answer: null, loading: false, reconnecting: false });
  }

  #streamOptions(following, whileSending) {
    const onReconnecting = () =>
      this.#following === following ? this._update({ reconnecting: true }) : whileSending?.();
    return { signal: following.signal, onReconnecting };
  }

  async #follow(runId, following, frames, changes) {
    this.#following?.abort();
    this.#following = following;
    this.#visit.continued = false;
    this._update({ ...changes, answer: blankAnswer(runId), error: null, reconnecting: false });
    let ended = runId;
    try {
      for await (const frame of frames) {
        if (following.signal.aborted) return;
        if (frame.continues) this.#visit.continued = true;
        const answer = withFrame(this.state.answer, frame, this.state.messages);
        const messages = besideAnswer(this.state.messages, answer);
        const title = frame.kind === "title" ? frame.title : this.state.title;
        this._update({ answer, messages, title, reconnecting: false });
      }
    } catch (error) {
      if (following.signal.aborted) return;
      // 404: the run is long over, or went with its thread. The read tells which.
      if (error.status !== 404) this._update({ error });
      // If the server is back, the read rejoins the run.
      if (error.code === "network") ended = undefined;
    }
    if (following.signal.aborted) return;
    this.#following = null;
    await this.#read(ended);
  }
}

/** Whether the turn itself failed, as against the connection to it. */
function failedInRun(error) {
  return error.status === 502 && error.code !== "http_error";
}
