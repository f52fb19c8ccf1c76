const POLL_MS = 5_000;
// While all is well, only every sixth poll asks the server.
const QUIET_POLLS = 6;

/**
 * Calls `check()` whenever the chat may have changed elsewhere: another tab says so, this one is looked at
 * again, the connection is back, or time has passed. A hidden tab waits until it is shown.
 */
export class Watch {
  #stopped = new AbortController();
  #channel;
  #timer;

  /** While `isUrgent()` holds, every poll checks. */
  constructor(name, { check, isUrgent }) {
    const { signal } = this.#stopped;
    const checkIfShown = () => document.hidden || check();
    this.#channel = new BroadcastChannel(`agora-chat ${name}`);
    this.#channel.onmessage = checkIfShown;
    for (const type of ["focus", "online"]) addEventListener(type, checkIfShown, { signal });
    document.addEventListener("visibilitychange", checkIfShown, { signal });
    let polls = 0;
    this.#timer = setInterval(() => (++polls % QUIET_POLLS === 0 || isUrgent()) && checkIfShown(), POLL_MS);
  }

  tellOtherTabs() {
    if (!this.#stopped.signal.aborted) this.#channel.postMessage(null);
  }

  stop() {
    this.#stopped.abort();
    this.#channel.close();
    clearInterval(this.#timer);
  }
}
