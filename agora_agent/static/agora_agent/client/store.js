/** State that is replaced, never changed, so that React's `useSyncExternalStore` can read it as it is. */
export class Store {
  #listeners = new Set();
  #state;

  constructor(state) {
    this.#state = state;
  }

  get state() {
    return this.#state;
  }

  getSnapshot = () => this.#state;

  /** Calls `listener(state)` after each change. Returns the function that stops it. */
  subscribe = (listener) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  /** Resolves when `condition(state)` holds. */
  async _until(condition, signal) {
    while (!condition(this.#state)) {
      signal?.throwIfAborted();
      await new Promise((resolve) => {
        const wake = () => {
          stop();
          signal?.removeEventListener("abort", wake);
          resolve();
        };
        const stop = this.subscribe(wake);
        signal?.addEventListener("abort", wake);
      });
    }
  }

  _update(changes) {
    this.#state = { ...this.#state, ...changes };
    for (const listener of [...this.#listeners]) listener(this.#state);
  }
}
