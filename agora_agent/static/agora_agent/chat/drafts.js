import { Store } from "../client/store.js";
import { Draft } from "./draft.js";

/** A draft for each chat, kept across reloads for the actor who wrote it. */
export class Drafts extends Store {
  #client;
  #memory;
  #deliver;
  #place;
  #owner = null;
  // Each draft, and the key that it was last saved under.
  #keys = new Map();

  /** `place()` tells apart the new chats of pages that must not share a draft, such as two tickets'. */
  constructor(client, memory, { deliver, place }) {
    super({});
    this.#client = client;
    this.#memory = memory;
    this.#deliver = deliver;
    this.#place = place;
  }

  get all() {
    return [...this.#keys.keys()];
  }

  /** Null is the chat that has no message yet. */
  of(threadId) {
    return this.all.find((draft) => draft.threadId === threadId) ?? this.#create(threadId);
  }

  /** Call it once the server has said who is here. Until then nothing is read or saved. */
  restore(owner) {
    const keys = this.#memory.keys().filter((key) => key.startsWith("draft "));
    for (const key of keys) {
      const saved = this.#memory.get(key);
      if (saved?.owner !== owner) this.#memory.set(key, null);
      else if (key === this.#keyOf(saved.threadId)) this.of(saved.threadId).restore(saved.draft);
    }
    this.#owner = owner;
    for (const draft of this.all) this.save(draft);
  }

  /** A new chat's draft follows it when its first message gives it an id. */
  assign(draft, threadId) {
    if (draft.threadId === threadId) return;
    const other = this.all.find((one) => one.threadId === threadId);
    this.#keys.delete(other);
    draft.threadId = threadId;
    if (other) draft.absorb(other);
    this.#changed(draft);
  }

  /** What was written in a chat that is gone moves to the new chat. */
  rescue(threadId) {
    const draft = this.of(threadId);
    this.of(null).absorb(draft);
    this.#forget(draft);
  }

  discard(threadId) {
    const draft = this.of(threadId);
    draft.endEdit();
    for (const { id } of draft.state.pending) draft.takeBack(id, { asEdit: false });
    draft.state.files.clear();
    this.#forget(draft);
  }

  save(draft) {
    if (!this.#owner || !this.#keys.has(draft)) return;
    const { threadId } = draft;
    const key = this.#keyOf(threadId);
    if (this.#keys.get(draft) !== key) this.#memory.set(this.#keys.get(draft), null);
    this.#keys.set(draft, key);
    this.#memory.set(key, draft.isEmpty ? null : { owner: this.#owner, threadId, draft: draft.save() });
  }

  #create(threadId) {
    const draft = new Draft(this.#client, threadId, this.#deliver);
    this.#keys.set(draft, this.#keyOf(threadId));
    draft.subscribe(() => this.#changed(draft));
    return draft;
  }

  #forget(draft) {
    this.#memory.set(this.#keys.get(draft), null);
    this.#keys.delete(draft);
    this._update({});
  }

  #changed(draft) {
    this.save(draft);
    this._update({});
  }

  #keyOf(threadId) {
    return threadId ? `draft of ${threadId}` : `draft at ${this.#place()}`;
  }
}
