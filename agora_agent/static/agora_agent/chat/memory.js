/** One chat's part of `sessionStorage` or `localStorage`. Where that is blocked or full, it keeps nothing. */
export class Memory {
  #area;
  #prefix;

  constructor(area, name) {
    this.#area = area;
    this.#prefix = `agora-chat ${name} `;
  }

  get(key) {
    return this.#use((storage) => JSON.parse(storage.getItem(this.#prefix + key)));
  }

  /** Null forgets the key. */
  set(key, value) {
    // First, so that a value too large to keep does not leave an older one standing for it.
    this.#use((storage) => storage.removeItem(this.#prefix + key));
    if (value !== null) this.#use((storage) => storage.setItem(this.#prefix + key, JSON.stringify(value)));
  }

  keys() {
    const all = this.#use(Object.keys) ?? [];
    return all.filter((key) => key.startsWith(this.#prefix)).map((key) => key.slice(this.#prefix.length));
  }

  #use(action) {
    try {
      // Even naming a blocked storage throws.
      return action(globalThis[this.#area]);
    } catch {
      return null;
    }
  }
}
