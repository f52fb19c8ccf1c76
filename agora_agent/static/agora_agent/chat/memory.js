/**
 * What one chat keeps across reloads. It is in `sessionStorage`, so that two tabs never overwrite each other
 * and nothing stays on a shared computer. Where storage is blocked or full, it keeps nothing.
 */
export class Memory {
  #prefix;

  constructor(name) {
    this.#prefix = `agora-chat ${name} `;
  }

  get(key) {
    return guarded(() => JSON.parse(sessionStorage.getItem(this.#prefix + key)));
  }

  /** Null forgets the key. */
  set(key, value) {
    // First, so that a value too large to keep does not leave an older one standing for it.
    guarded(() => sessionStorage.removeItem(this.#prefix + key));
    if (value !== null) guarded(() => sessionStorage.setItem(this.#prefix + key, JSON.stringify(value)));
  }

  keys() {
    const all = guarded(() => Object.keys(sessionStorage)) ?? [];
    return all.filter((key) => key.startsWith(this.#prefix)).map((key) => key.slice(this.#prefix.length));
  }
}

function guarded(action) {
  try {
    return action();
  } catch {
    return null;
  }
}
