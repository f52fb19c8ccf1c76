import { Store } from "../client/store.js";
import { Draft } from "./draft.js";

/** A draft for each chat, kept for the actor who wrote it. Several new chats may be waiting for their ids. */
export class Drafts extends Store {
  #client;
  #storage;
  #deliver;
  #place;
  #owner = null;
  #drafts = new Set();
  // The draft that `of(null)` gives.
  #newChat = null;

  /** `place()` tells apart the new chats of pages that must not share a draft, such as two tickets'. */
  constructor(client, storage, { deliver, place }) {
    super({});
    this.#client = client;
    this.#storage = storage;
    this.#deliver = deliver;
    this.#place = place;
  }

  get all() {
    return [...this.#drafts];
  }

  /** The chats whose first message was sent and has not arrived. */
  get withoutThread() {
    return this.all.filter((draft) => !draft.threadId && draft.wasSent);
  }

  /** Null is the new chat that was last chosen. */
  of(threadId) {
    if (threadId) return this.all.find((draft) => draft.threadId === threadId) ?? this.#create(threadId);
    if (!this.#drafts.has(this.#newChat) || this.#newChat.threadId) this.chooseNewChat();
    return this.#newChat;
  }

  /** One of `withoutThread`, or else the new chat from which nothing has been sent. */
  chooseNewChat(draft = this.#unusedChat()) {
    this.#newChat = draft;
  }

  /** For when the page's address may have changed while the new chat was on show. */
  moveNewChatHere() {
    this.of(null).place = null;
    this.#changed(this.of(null));
  }

  /** Until the server has said who is here, nothing is read or saved. The last person's drafts stay saved. */
  setOwner(owner) {
    const others = this.#owner && owner !== this.#owner ? this.all : [];
    for (const draft of others) this.#drafts.delete(draft);
    for (const draft of others) draft.stopSending();
    this.#owner = owner;
    for (const draft of this.all) this.#save(draft);
    this._update({});
  }

  /** Takes over what closed pages left of that chat and, with `allUnsent`, any that has an unsent message. */
  async restore(threadId, { allUnsent = false } = {}) {
    const isClaimable = await this.#storage.claimable();
    for (const record of this.#saved().filter(isClaimable)) {
      const isHere = record.threadId || record.place === this.#place();
      const isWanted = record.threadId === threadId || (allUnsent && hasUnsent(record));
      if (!isHere || !isWanted) continue;
      const draft = this.#draftFor(record);
      draft.place = record.place;
      draft.restore(record.draft);
      this.#storage.remove(record.id);
    }
  }

  /** A new chat's draft follows it when its first message gives it an id. */
  assign(draft, threadId) {
    if (draft.threadId === threadId || !this.#drafts.has(draft)) return;
    const other = this.all.find((one) => one.threadId === threadId);
    draft.threadId = threadId;
    if (other) this.#merge(other, draft);
    this.#changed(draft);
  }

  /** What was written in a chat that is gone moves to the new chat. */
  rescue(threadId) {
    this.#merge(this.of(threadId), this.of(null));
  }

  discard(threadId) {
    for (const record of this.#saved()) if (record.threadId === threadId) this.#storage.remove(record.id);
    const draft = this.of(threadId);
    draft.endEdit({ keep: true });
    for (const { id } of draft.state.pending) draft.takeBack(id, { asEdit: false });
    draft.state.files.clear();
    this.#forget(draft);
  }

  #draftFor({ threadId, draft }) {
    if (threadId) return this.of(threadId);
    return draft.wasSent ? this.#create(null) : this.#unusedChat();
  }

  #unusedChat() {
    const unused = this.all.filter(({ threadId, wasSent }) => !threadId && !wasSent);
    return unused.find(({ isEmpty }) => !isEmpty) ?? unused[0] ?? this.#create(null);
  }

  #create(threadId) {
    const isInUse = (mediaId) => this.#holds(mediaId);
    const draft = new Draft(this.#client, threadId, { deliver: this.#deliver, isInUse });
    this.#drafts.add(draft);
    draft.subscribe(() => this.#changed(draft));
    return draft;
  }

  /** In any chat and any tab. */
  #holds(mediaId) {
    const drafts = [...this.all.map((draft) => draft.save()), ...this.#saved().map(({ draft }) => draft)];
    return drafts
      .flatMap(({ files, editing, pending }) => [files, editing?.files, ...pending.map((one) => one.files)])
      .some((files) => files?.some(({ attachment }) => attachment?.mediaId === mediaId));
  }

  /** This actor's, apart from those that this page has open. */
  #saved() {
    const open = new Set(this.all.map(({ id }) => id));
    return this.#storage.all().filter(({ id, owner }) => owner === this.#owner && !open.has(id));
  }

  #merge(draft, into) {
    into.absorb(draft);
    this.#forget(draft);
  }

  #forget(draft) {
    this.#drafts.delete(draft);
    this.#storage.remove(draft.id);
    this._update({});
  }

  #changed(draft) {
    // It keeps the address that it was begun at, even if the page goes on to another.
    draft.place = draft.isEmpty ? null : (draft.place ?? this.#place());
    this.#save(draft);
    this._update({});
  }

  #save(draft) {
    if (!this.#owner || !this.#drafts.has(draft)) return;
    const { id, threadId, place } = draft;
    if (draft.isEmpty) this.#storage.remove(id);
    else this.#storage.save(id, { owner: this.#owner, threadId, place, draft: draft.save() });
  }
}

function hasUnsent({ threadId, draft }) {
  return threadId ? draft.pending.length > 0 : draft.wasSent;
}
