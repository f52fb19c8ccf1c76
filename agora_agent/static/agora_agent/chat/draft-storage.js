import { newId } from "../client/agent-client.js";
import { Memory } from "./memory.js";

const KEPT_MS = 7 * 24 * 60 * 60 * 1000;

/**
 * Drafts in `localStorage`, for a week after their last change. Each belongs to the page that saved it for as
 * long as that page is open, so two tabs never overwrite each other. After that, any page may claim it.
 */
export class DraftStorage {
  #memory;
  // The name of a Web Lock that this page holds. The browser frees it even after a crash.
  #page = `agora-chat ${newId()}`;

  constructor(name) {
    this.#memory = new Memory("localStorage", `drafts ${name}`);
    for (const { id, savedAt } of this.all()) if (!(Date.now() - savedAt < KEPT_MS)) this.remove(id);
    this.#holdLock();
    addEventListener("pageshow", ({ persisted }) => persisted && this.#holdLock());
  }

  /** Those of every page and actor, oldest first. */
  all() {
    const records = this.#memory.keys().map((id) => ({ ...this.#memory.get(id), id }));
    return records.sort((a, b) => a.savedAt - b.savedAt);
  }

  /** Resolves to a test for the records that no other open page has. Plain HTTP has no locks, so all pass. */
  async claimable() {
    const locks = await navigator.locks?.query().catch(() => null);
    const open = new Set(locks?.held.map(({ name }) => name));
    return ({ page }) => page === this.#page || !open.has(page);
  }

  save(id, record) {
    this.#memory.set(id, { ...record, page: this.#page, savedAt: Date.now() });
  }

  remove(id) {
    this.#memory.set(id, null);
  }

  #holdLock() {
    // A page that kept its lock could not be cached for Back.
    const left = new Promise((resolve) => addEventListener("pagehide", resolve, { once: true }));
    navigator.locks?.request(this.#page, () => left).catch(() => {});
  }
}
