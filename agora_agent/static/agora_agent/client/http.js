import { errorFrom, networkError } from "./errors.js";
import { fetchPromptly, transfer } from "./transfer.js";

/** Requests to the app's routes, with the caller's credentials and the CSRF token. */
export class Http {
  #baseUrl;
  #headers;
  #credentials;
  #config = null;

  constructor({ baseUrl, headers, credentials }) {
    this.#baseUrl = baseUrl.replace(/\/*$/, "/");
    this.#headers = headers;
    this.#credentials = credentials;
  }

  url(path) {
    if (this.#isResolvable()) return new URL(path, new URL(this.#baseUrl, globalThis.location?.href)).href;
    // A page that is being rendered on a server has no address yet.
    return this.#baseUrl + path;
  }

  /** With `fresh` it asks again, since someone else may have signed in. */
  async config({ fresh = false } = {}) {
    if (fresh && (await this.#config)) {
      const config = await readJson(await this.#attempt("GET", "config", {}));
      this.#config = Promise.resolve(config);
    }
    return this.#cachedConfig();
  }

  #cachedConfig() {
    this.#config ??= this.#attempt("GET", "config", {})
      .then(readJson)
      .catch((error) => {
        this.#config = null;
        throw error;
      });
    return this.#config;
  }

  async json(method, path, options) {
    return readJson(await this.request(method, path, options));
  }

  /** What a request that changes something must carry. */
  async requestHeaders() {
    return this.#headersWith((await this.config()).identity.csrfToken);
  }

  /**
   * Resolves to a successful `Response`. Options: `json` or `body`, `headers`, `signal`, `repeatable` for a
   * request that is safe to give up on and make again, as a read is by default, and those of `transfer`.
   */
  async request(method, path, options = {}) {
    // Reads wait too: the config's answer names an anonymous visitor, and two at once would name two.
    const config = this.#cachedConfig();
    const { csrfToken } = (await config).identity;
    try {
      return await this.#attempt(method, path, options, csrfToken);
    } catch (error) {
      if (error.code !== "forbidden" || isRead(method)) throw error;
      // Signing in, in any tab, replaces the token.
      if (this.#config === config) this.#config = null;
      return this.#attempt(method, path, options, (await this.config()).identity.csrfToken);
    }
  }

  #isResolvable() {
    return Boolean(globalThis.location) || /^https?:\/\//i.test(this.#baseUrl);
  }

  async #headersWith(csrfToken) {
    const own = typeof this.#headers === "function" ? await this.#headers() : this.#headers;
    return csrfToken ? { ...own, "X-CSRFToken": csrfToken } : { ...own };
  }

  async #attempt(method, path, { json, body, headers: extra, repeatable, ...rest }, csrfToken) {
    if (!this.#isResolvable()) throw new TypeError("Outside a browser, `baseUrl` must be an absolute URL.");
    const headers = { ...(await this.#headersWith(isRead(method) ? null : csrfToken)), ...extra };
    if (json) {
      headers["Content-Type"] = "application/json";
      body = JSON.stringify(json);
    }
    // Throws for a malformed header, which `fetch` would report as it does a lost connection.
    new Headers(headers);
    const options = { ...rest, method, headers, body, credentials: this.#credentials };
    const send = rest.onSent ? transfer : (repeatable ?? isRead(method)) ? fetchPromptly : fetch;
    const response = await send(this.url(path), options).catch((cause) => {
      rest.signal?.throwIfAborted();
      throw Object.assign(networkError(), { cause });
    });
    if (!response.ok) throw await errorFrom(response);
    return response;
  }
}

export async function readJson(response) {
  if (response.status === 204) return null;
  return response.json().catch((error) => {
    throw error.name === "AbortError" ? error : networkError();
  });
}

function isRead(method) {
  return method === "GET" || method === "HEAD";
}
