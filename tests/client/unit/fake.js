// A scripted server in place of `fetch`, and what drafts need of a browser.
import { AgentClient } from "../../../agora_agent/static/agora_agent/client/index.js";

export const CONFIG = {
  attachments: {
    enabled: true,
    upload: "multipart",
    maxBytes: 100,
    maxPerMessage: 3,
    allowedContentTypes: ["text/plain"],
  },
  identity: { key: "alice" },
};

export class FakeServer {
  requests = [];
  #routes = new Map([["GET config", () => CONFIG]]);

  constructor() {
    this.client = new AgentClient({ baseUrl: "http://app.test/", retryDelays: [0, 0] });
    globalThis.fetch = (url, options) => this.#answer(new URL(url), options);
  }

  /** Each reply answers one request, and the last answers the rest. One is JSON, a `Response` or a function. */
  on(route, ...replies) {
    this.#routes.set(route, (request) => {
      const reply = replies.length > 1 ? replies.shift() : replies[0];
      return typeof reply === "function" ? reply(request) : reply;
    });
  }

  sentTo(route) {
    return this.requests.filter((request) => request.route === route);
  }

  async #answer(url, { method, headers, body, signal }) {
    const route = `${method} ${url.pathname.slice(1)}`;
    const json = typeof body === "string" ? JSON.parse(body) : null;
    const request = { route, query: Object.fromEntries(url.searchParams), headers, json, body };
    signal?.throwIfAborted();
    this.requests.push(request);
    const aborted = new Promise((_, reject) =>
      signal?.addEventListener("abort", () => reject(signal.reason)),
    );
    const reply = await Promise.race([(this.#routes.get(route) ?? notFound)(request), aborted]);
    return reply instanceof Response ? reply : Response.json(reply);
  }
}

export const dropped = () => Promise.reject(new TypeError("fetch failed"));
export const refusal = (status, code, more) => () =>
  Response.json({ code, message: code, ...more }, { status });
export const notFound = refusal(404, "not_found");

export function uploaded({ body }) {
  const { name } = body.get("file");
  return { mediaId: `id-${name}`, name, contentType: "text/plain", url: `http://app.test/signed/${name}` };
}

export const textFile = (name) => new File(["text"], name, { type: "text/plain" });

/** A run's stream, which the test feeds. */
export class Stream {
  #controller;
  #lastId = 0;

  constructor(runId, threadId) {
    this.response = new Response(
      new ReadableStream({ start: (controller) => (this.#controller = controller) }),
    );
    this.event("meta", { runId, threadId });
  }

  event(name, data = {}) {
    return this.#write(`event: ${name}\ndata: ${JSON.stringify(data)}`);
  }

  frames(...frames) {
    for (const frame of frames) this.#write(`id: ${++this.#lastId}\ndata: ${JSON.stringify(frame)}`);
    return this;
  }

  #write(block) {
    this.#controller.enqueue(new TextEncoder().encode(`${block}\n\n`));
    return this;
  }
}

export function thread(id, messages, more) {
  const shaped = messages.map((message) =>
    typeof message === "string"
      ? { id: message, role: message[0] === "q" ? "user" : "assistant", content: message }
      : message,
  );
  return {
    id,
    title: id,
    version: 1,
    activeRunId: null,
    queue: { items: [], paused: null },
    messages: shaped,
    ...more,
  };
}

export function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}

export async function until(condition) {
  for (let turns = 0; turns < 5000; turns++) {
    if (condition()) return;
    await new Promise((resolve) => setTimeout(resolve, 1));
  }
  throw new Error(`Never true: ${condition}`);
}

/** Gives `closePages()`, which ends every page that was loaded until then. */
export function emptyBrowser() {
  globalThis.localStorage = Object.create({
    getItem: (key) => localStorage[key] ?? null,
    setItem: (key, value) => void (localStorage[key] = value),
    removeItem: (key) => void delete localStorage[key],
  });
  const held = [];
  const locks = { request: async (name) => held.push({ name }), query: async () => ({ held }) };
  Object.defineProperty(globalThis, "navigator", { value: { locks }, configurable: true });
  globalThis.addEventListener = () => {};
  return () => held.splice(0);
}
