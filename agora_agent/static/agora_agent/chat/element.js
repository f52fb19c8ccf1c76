import { AgentClient } from "../client/agent-client.js";
import { Conversation } from "../client/conversation.js";
import { enableAttaching } from "./attaching.js";
import { Composer } from "./composer.js";
import { byTouch, setText } from "./dom.js";
import { DraftStorage } from "./draft-storage.js";
import { Drafts } from "./drafts.js";
import { enableViewer } from "./files.js";
import { Memory } from "./memory.js";
import { showModels } from "./models.js";
import { pendingList } from "./pending.js";
import { queuePanel } from "./queue.js";
import { Sidebar } from "./sidebar.js";
import { SourceViewer } from "./source-viewer.js";
import { Transcript } from "./transcript.js";
import { View } from "./view.js";
import { Watch } from "./watch.js";

const MESSAGES_A_PAGE = 50;

/** `<agora-chat>`. Its markup and words come from the `<template>` that the template tag puts inside it. */
class AgoraChat extends HTMLElement {
  #view;
  #memory;
  #conversation;
  #drafts;
  #composer;
  #transcript;
  #sidebar;
  #source;
  #renderQueue;
  #renderPending;
  #watch;
  #shown = {};
  #frameRequested = false;
  #configured = null;
  #owner = null;
  // The tab's last thread may be gone, or another person's. Nobody asked for it, so that needs no word.
  #unaskedId = null;
  #askFirst = (event) => event.preventDefault();

  connectedCallback() {
    const isFirst = !this.#view;
    if (isFirst) this.#build();
    // A `thread` that is given and empty asks for a new chat, never for the tab's last one.
    if (isFirst && !this.hasAttribute("thread")) this.#unaskedId = this.#memory.get("thread");
    this.#watch = new Watch(this.getAttribute("api"), {
      check: () => this.#catchUp(),
      isUrgent: () => this.#view.outage === "network" || this.#conversation.state.error?.code === "network",
    });
    if (isFirst) this.#openFirst(this.getAttribute("thread") ?? this.#unaskedId);
    else this.#show(this.threadId);
  }

  disconnectedCallback() {
    this.#watch.stop();
    this.#conversation.close();
  }

  get threadId() {
    return this.#conversation.state.threadId;
  }

  /** Shows a thread, or a new one for null. */
  async open(threadId = null) {
    this.#composer.isClosed = false;
    if (!threadId) this.#drafts.chooseNewChat();
    await this.#show(threadId);
  }

  /** Puts text and files in the message box. */
  compose({ text, files = [] }) {
    if (text !== undefined) this.#composer.draft.write(text);
    this.#composer.files.add(files);
    this.#view.focusComposer();
  }

  /** Sends what is in the message box, once its files are uploaded. Resolves to whether it was taken. */
  submit() {
    return this.#composer.submit();
  }

  /** Sends a message of its own, and leaves the message box as it is. */
  send({ text, files }) {
    if (this.#composer.isClosed) return Promise.resolve(false);
    this.#transcript.showEnd();
    return this.#composer.draft.send({ text, files }, this.#turnFields());
  }

  async #show(threadId) {
    const opening = this.#conversation.open(threadId);
    this.#onDraftChange();
    const configuring = this.#view.attempt(() => this.#configure());
    await Promise.all([opening, configuring, this.#restoreDrafts(this.threadId)]);
  }

  async #restoreDrafts(threadId) {
    // `#configure` reports a failure.
    const config = await this.#view.client.config().catch(() => null);
    if (!config) return;
    this.#setOwner(config.identity.key);
    await this.#drafts.restore(threadId, { allUnsent: !this.hasAttribute("no-sidebar") });
  }

  /** A first message that the last page could not send is shown, unless there is other writing to show. */
  async #openFirst(threadId) {
    const showing = this.#show(threadId);
    await this.#restoreDrafts(this.threadId);
    const unsent = this.#drafts.withoutThread.at(-1);
    if (unsent && !this.threadId && this.#composer.draft.isEmpty) this.#openChat(unsent);
    await showing;
  }

  /** Takes a draft, or `{threadId}`. */
  #openChat(chat) {
    if (!this.#drafts.withoutThread.includes(chat)) return void this.open(chat.threadId);
    this.#drafts.chooseNewChat(chat);
    this.#show(null);
  }

  /** Someone else may sign in while this page is open, and must see nothing of the last person's. */
  #setOwner(owner) {
    if (owner === this.#owner) return;
    const isNextPerson = Boolean(this.#owner);
    this.#drafts.setOwner((this.#owner = owner));
    if (!isNextPerson) return;
    this.#configured = null;
    for (const dialog of this.shadowRoot.querySelectorAll("dialog")) dialog.close();
    this.open(this.getAttribute("thread"));
  }

  #build() {
    const root = this.attachShadow({ mode: "open" });
    root.append(document.importNode(this.querySelector(":scope > template").content, true));
    const client = new AgentClient({ baseUrl: this.getAttribute("api"), html: true });
    const view = (this.#view = new View(root, client));
    const conversation = (this.#conversation = new Conversation(client, { pageSize: MESSAGES_A_PAGE }));
    const name = `${this.id} ${this.getAttribute("api")}`;
    this.#memory = new Memory("sessionStorage", name);
    const drafts = (this.#drafts = new Drafts(client, new DraftStorage(name), {
      deliver: (...delivery) => this.#deliver(...delivery),
      place: () => (this.hasAttribute("thread") ? location.pathname + location.search : ""),
    }));
    const composer = (this.#composer = new Composer(view, conversation, drafts, {
      turnFields: () => this.#turnFields(),
      onSubmit: () => this.#transcript.showEnd(),
    }));
    const turn = (start) => () => (view.focusComposer(), view.attempt(() => start(this.#turnFields())));
    const open = (chat) => this.#openChat(chat);
    this.#source = new SourceViewer(view, conversation);
    this.#transcript = new Transcript(view, conversation, {
      showSource: (...citation) => this.#source.open(...citation),
      edit: (message) => composer.edit(message),
      regenerate: turn((fields) => conversation.regenerate(fields)),
      continueAnswer: turn((fields) => conversation.continueAnswer(fields)),
      tryAgain: turn((fields) => conversation.tryAgain(fields)),
    });
    this.#sidebar = new Sidebar(view, conversation, drafts, {
      open,
      onChange: () => this.#watch.tellOtherTabs(),
    });
    this.#renderQueue = queuePanel(view, conversation, composer);
    this.#renderPending = pendingList(view, conversation, drafts, { open });
    enableAttaching(view, composer);
    enableViewer(view);
    conversation.subscribe((state) => this.#onChange(state));
    drafts.subscribe(() => this.#onDraftChange());
    addEventListener("pagehide", () => this.isConnected && !this.threadId && drafts.moveNewChatHere());
    // Stylesheets in a shadow root do not hold back painting.
    const styled = [...root.querySelectorAll("link")].map(
      (link) => new Promise((done) => (link.onload = link.onerror = done)),
    );
    Promise.all(styled).then(() => this.#reveal());
  }

  /** Takes the focus only where the chat is plainly what the page is for. */
  #reveal() {
    this.#view.part("frame").hidden = false;
    const { top, bottom } = this.#view.part("composer").getBoundingClientRect();
    const isWanted = !this.hasAttribute("no-autofocus") && document.activeElement === document.body;
    if (isWanted && !byTouch() && top >= 0 && bottom <= innerHeight) this.#view.focusComposer();
  }

  /** Once, unless it fails. */
  #configure() {
    this.#configured ??= this.#applyConfig().catch((error) => {
      this.#configured = null;
      throw error;
    });
    return this.#configured;
  }

  async #applyConfig() {
    const view = this.#view;
    const { attachments, models } = await view.client.config();
    view.limits = attachments;
    view.part("attach-tools").hidden = view.part("welcome-files").hidden = !attachments.enabled;
    const listModels = async () => showModels(view.part("model"), await view.client.models(), this.#memory);
    await Promise.all([models.enabled && listModels(), this.#sidebar.load()]);
  }

  /** Before the picker is filled, the model is the one that it is about to show. */
  #turnFields() {
    const picker = this.#view.part("model");
    const model = (picker.options.length ? picker.value : this.#memory.get("model")) || undefined;
    const context = this.pageContext ?? JSON.parse(this.getAttribute("page-context"));
    // A copy, since the message is fixed now and may be sent later.
    return { model, pageContext: context ? JSON.parse(JSON.stringify(context)) : undefined };
  }

  async #deliver(draft, { id, text, files, edits, fields }, options) {
    const conversation = this.#conversation;
    const content = { message: text, attachments: files.state.ready };
    if (edits?.queued)
      return conversation.editQueued(edits.id, { ...content, model: fields.model, held: false });
    const send = {
      ...fields,
      ...content,
      clientMessageId: id,
      replaceFrom: edits?.id,
      threadId: draft.threadId,
    };
    const background = draft !== this.#composer.draft;
    const { threadId } = await conversation.send(send, { ...options, background });
    // The new chat was left and opened again while its first message was on its way.
    const isLeftBehind = threadId !== this.threadId && draft === this.#composer.draft;
    this.#drafts.assign(draft, threadId);
    if (isLeftBehind) this.open(threadId);
    if (threadId !== this.threadId) this.#listAgain();
  }

  #onChange({ threadId, answer, queue, error, messages }) {
    const before = this.#shown;
    if (error?.status === 404) return this.#leaveMissing(threadId);
    // What changes without a run: the queue, the version on show, and decisions.
    const last = messages.at(-1);
    const waiting = queue.items.map(({ id, updatedAt }) => [id, updatedAt]);
    const ending = JSON.stringify([waiting, last?.id, last?.toolCalls?.map(({ state }) => state)]);
    this.#shown = { threadId, runId: answer?.runId, ending };
    if (messages.length) this.#unaskedId = null;
    if (threadId !== before.threadId) {
      // A thread that the page names belongs to that page, and must not open on another.
      if (!this.hasAttribute("thread")) this.#memory.set("thread", threadId);
      if (before.threadId) this.#view.problem.hide();
      // A new chat that has just been given its id keeps its draft, and the box with it.
      if (answer) this.#drafts.assign(this.#drafts.of(null), threadId);
      this.#composer.render();
      const detail = { threadId, missing: before.missing ?? null };
      this.dispatchEvent(new CustomEvent("agora-thread-change", { detail, bubbles: true }));
    }
    const isNewlyShown = threadId && threadId !== before.threadId && before.threadId !== undefined;
    if (isNewlyShown || (answer && answer.runId !== before.runId)) this.#listAgain();
    else if (ending !== before.ending) this.#watch.tellOtherTabs();
    this.#requestRender();
  }

  /** The box at once, so that no key goes to text that has just left it. */
  #onDraftChange() {
    // Only while it is needed, since such a listener keeps a page out of the cache for Back.
    if (this.#drafts.all.some((draft) => draft.isUnderWay)) addEventListener("beforeunload", this.#askFirst);
    else removeEventListener("beforeunload", this.#askFirst);
    this.#composer.render();
    this.#requestRender();
  }

  async #leaveMissing(threadId) {
    const wasAsked = threadId !== this.#unaskedId;
    // A new chat would lack the context of the page's one thread, and could not be found again.
    const isFixed = this.hasAttribute("no-sidebar") && threadId === this.getAttribute("thread");
    const rescue = () => {
      const isWorthSaying = wasAsked || !this.#drafts.of(threadId).isEmpty;
      this.#drafts.rescue(threadId);
      if (isWorthSaying) this.#view.problem.show(this.#view.say(isFixed ? "threadGone" : "threadMissing"));
    };
    this.#shown.missing = threadId;
    this.open(null);
    this.#composer.isClosed = isFixed;
    this.#composer.render();
    rescue();
    this.#listAgain();
    // Its saved draft may not have been read yet.
    await this.#restoreDrafts(threadId);
    rescue();
  }

  /** A list that is a turn behind is not worth an error of its own. */
  #listAgain() {
    this.#watch.tellOtherTabs();
    this.#sidebar.load().catch(() => {});
  }

  async #catchUp() {
    try {
      const isFirstAnswer = !this.#owner;
      this.#setOwner((await this.#view.client.config({ fresh: true })).identity.key);
      if (isFirstAnswer) await this.#restoreDrafts(this.threadId);
      await Promise.all([this.#configure(), this.#conversation.catchUp(), this.#sidebar.load()]);
    } catch {
      // Nobody asked, and the next check may do better.
      return;
    }
    this.#view.outage = null;
    this.#requestRender();
  }

  /** Once a frame, however many words arrive in it. */
  #requestRender() {
    if (this.#frameRequested) return;
    this.#frameRequested = true;
    requestAnimationFrame(() => {
      this.#frameRequested = false;
      const { state } = this.#conversation;
      const title = state.title || this.#sidebar.titleOf(state.threadId);
      setText(this.#view.part("title"), state.threadId ? title : this.#view.say("newChat"));
      this.#renderPending(state);
      this.#transcript.render(state, this.#composer.draft.state);
      this.#source.render();
      this.#renderQueue(state);
      this.#composer.render();
      this.#sidebar.render();
      this.#view.problem.hideIfOver();
    });
  }
}

if (!customElements.get("agora-chat")) customElements.define("agora-chat", AgoraChat);
