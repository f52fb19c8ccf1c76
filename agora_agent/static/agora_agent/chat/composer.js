import { button, byTouch, label, onActions, setText } from "./dom.js";
import { Tray } from "./tray.js";

/** The message box: writing, attaching, sending, and editing an earlier or a queued message. */
export class Composer {
  #view;
  #conversation;
  #drafts;
  #form;
  #box;
  #tray;
  #turnFields;
  #onSubmit;
  // The text as the box last had it. The box's own value differs, since it changes line ends.
  #written = "";
  /** Nothing can be sent, and what was written stays on show. */
  isClosed = false;

  /** `turnFields()` gives the model and the page's context, as they are now. */
  constructor(view, conversation, drafts, { turnFields, onSubmit }) {
    this.#view = view;
    this.#conversation = conversation;
    this.#drafts = drafts;
    this.#turnFields = turnFields;
    this.#onSubmit = onSubmit;
    this.#form = view.part("composer");
    this.#box = this.#form.querySelector("textarea");
    this.#box.enterKeyHint = byTouch() ? "enter" : "send";
    this.#tray = new Tray(view, view.part("tray"), { editable: true });
    onActions(this.#form, {
      send: () => (view.focusComposer(), void this.submit()),
      stop: () => (view.focusComposer(), view.attempt(() => conversation.stop())),
      "clear-failed": () => (this.files.clearFailed(), view.focusComposer()),
      cancel: () => (this.#cancelEdit(), view.focusComposer()),
    });
    this.#box.addEventListener("input", () => this.draft.write((this.#written = this.#box.value)));
    this.#box.addEventListener("keydown", (event) => this.#onKey(event));
    view.part("main").addEventListener("keydown", (event) => isTyping(event) && this.#box.focus());
    new ResizeObserver(() => requestAnimationFrame(() => this.#fitText())).observe(view.part("main"));
  }

  get draft() {
    return this.#drafts.of(this.#conversation.state.threadId);
  }

  get files() {
    return this.draft.writing.files;
  }

  edit(message) {
    this.draft.edit(message);
    this.#view.focusComposer({ always: true });
  }

  /** The server holds the message back until the edit ends. */
  async editQueued(item) {
    this.draft.edit(item, { queued: true });
    this.#view.focusComposer({ always: true });
    await this.#hold(item);
  }

  /** Resolves to whether the server took the message. Until it has, the message is on show as pending. */
  async submit() {
    const { draft, files } = this;
    if (this.isClosed || !this.#hasContent()) return false;
    if (files.state.failed) {
      const names = files.state.items.filter(({ error }) => error).map(({ name }) => name);
      const isOver = () => this.files !== files || !files.state.failed;
      this.#view.problem.show(this.#view.say("notAttached", { names: this.#view.list(names) }), { isOver });
      this.#view.part("tray").scrollTop = 0;
      return false;
    }
    const { editing } = draft.state;
    // Now, and not when its uploads end: an edit may replace only what the person has seen.
    const lastMessageId =
      editing && !editing.queued ? this.#conversation.state.messages.at(-1)?.id : undefined;
    this.#view.problem.hide();
    this.#onSubmit();
    return draft.submit({ ...this.#turnFields(), lastMessageId });
  }

  render() {
    const { text, files } = this.draft.writing;
    const { editing } = this.draft.state;
    if (text !== this.#written) this.#box.value = this.#written = text;
    this.#tray.render(files);
    this.#view.part("failed-files").hidden = files.state.items.filter(({ error }) => error).length < 2;
    const answering = Boolean(this.#conversation.state.answer);
    const send = button(this.#form, "send");
    label(send, this.#view.say(answering && !editing ? "queue" : "send"));
    // It stays in its place, so that a second click on it never lands on Stop.
    send.disabled = this.isClosed || !this.#hasContent();
    this.#box.readOnly = this.isClosed;
    button(this.#form, "stop").hidden = !answering;
    const strip = this.#view.part("editing");
    strip.hidden = !editing;
    setText(strip.querySelector("p"), this.#view.say(editing?.queued ? "editingQueued" : "editingMessage"));
    this.#fitText();
  }

  #hasContent() {
    const { text, files } = this.draft.writing;
    return Boolean(text.trim()) || files.state.items.some(({ status }) => status !== "failed");
  }

  async #cancelEdit() {
    const { draft } = this;
    const { editing } = draft.state;
    if (!editing) return;
    draft.endEdit();
    const original = this.#originalOf(editing);
    const release = () => this.#conversation.editQueued(editing.id, { held: false });
    if (editing.queued && original) await this.#view.attempt(release);
    if (!differs(editing, original)) return;
    const undo = () => {
      const current = this.#originalOf(editing);
      draft.resumeEdit(editing, { asEdit: Boolean(current) });
      if (editing.queued && current) this.#hold(current);
    };
    this.#view.offerUndo(this.#view.say("editDiscarded"), undo, () => draft !== this.draft);
  }

  #originalOf({ id, queued }) {
    const { messages, queue } = this.#conversation.state;
    return (queued ? queue.items : messages).find((message) => message.id === id);
  }

  async #hold(item) {
    const { draft } = this;
    const hold = () => this.#conversation.editQueued(item.id, { held: true });
    if (await this.#view.attempt(hold, { repeatable: false })) return;
    const { editing } = draft.state;
    if (editing?.id === item.id) draft.endEdit({ keep: differs(editing, item) });
  }

  #onKey(event) {
    // Enter also confirms a word in an input method. Safari then reports only the key code.
    if (event.isComposing || event.keyCode === 229) return;
    if (event.key === "Escape") this.#cancelEdit();
    // A keyboard on a screen has no Shift+Enter.
    const sends = byTouch() ? event.ctrlKey || event.metaKey : !event.shiftKey;
    if (event.key === "Enter" && sends) {
      event.preventDefault();
      this.submit();
    }
  }

  #fitText() {
    if (CSS.supports("field-sizing", "content")) return;
    this.#box.style.height = "auto";
    this.#box.style.height = `${this.#box.scrollHeight + this.#box.clientTop}px`;
  }
}

function differs({ text, files }, { content, attachments = [] } = {}) {
  const ids = (list) => list.map((file) => file?.mediaId).join();
  const held = files.state.items.map(({ attachment }) => attachment);
  return text !== content || held.length !== attachments.length || ids(held) !== ids(attachments);
}

/** A letter or a paste, pressed where it would do nothing. A space presses a button or scrolls. */
function isTyping({ key, ctrlKey, metaKey, altKey, target }) {
  const isField = target.isContentEditable || target.matches("input, select, textarea");
  return !isField && !altKey && (ctrlKey || metaKey ? key === "v" : /^\S$/u.test(key));
}
