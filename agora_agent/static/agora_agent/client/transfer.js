import { networkError } from "./errors.js";

// A connection that died silently sends no event, so silence counts as a failure.
// This is three of the keep-alive comments that the server puts in a stream.
export const SILENT_MS = 45_000;
const UPLOAD_SILENT_MS = 15_000;
// After a whole file's last byte the server checks it, which may include a virus scan.
const CHECK_FACTOR = 4;

/** Like `fetch`, but fails if the answer does not begin in time. */
export async function fetchPromptly(url, options, milliseconds = SILENT_MS, onTimeout = null) {
  const silence = new AbortController();
  const timer = setTimeout(() => (onTimeout?.(), silence.abort()), milliseconds);
  const signal = options.signal ? AbortSignal.any([options.signal, silence.signal]) : silence.signal;
  try {
    return await fetch(url, { ...options, signal });
  } finally {
    clearTimeout(timer);
  }
}

/**
 * How long one upload may be silent. Bytes count as sent once they are in the system's buffers, so a slow
 * link looks like a dead one. The time therefore doubles whenever it runs out.
 */
export class IdleTimeout {
  milliseconds = UPLOAD_SILENT_MS;
  double = () => (this.milliseconds *= 2);
}

/**
 * Like `fetch`, but calls `onSent(bytes)`, and fails after the `idle` timeout. `isChunk` says that the answer
 * should come at once. Node has no XMLHttpRequest, and so reports only the end.
 */
export async function transfer(url, options) {
  if (globalThis.XMLHttpRequest) return transferWithProgress(url, options);
  const { body, idle, isChunk, onSent } = options;
  const sending = isChunk ? fetchPromptly(url, options, idle.milliseconds, idle.double) : fetch(url, options);
  const response = await sending;
  if (response.ok) onSent(body.size ?? Infinity);
  return response;
}

function transferWithProgress(url, options) {
  const { method, headers = {}, body, credentials, signal, onSent, idle, isChunk } = options;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    let timer;
    const allow = (milliseconds) => {
      clearTimeout(timer);
      timer = setTimeout(() => (idle.double(), abort()), milliseconds);
    };
    request.open(method, url);
    request.withCredentials = credentials === "include";
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded, total }) => {
      allow(idle.milliseconds * (loaded < total || isChunk ? 1 : CHECK_FACTOR));
      onSent(loaded);
    };
    request.onloadend = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
      if (signal?.aborted) reject(signal.reason);
      else if (request.status === 0) reject(networkError());
      else resolve(asResponse(request));
    };
    signal?.addEventListener("abort", abort);
    allow(idle.milliseconds);
    request.send(body);
  });
}

function asResponse(request) {
  const lines = request.getAllResponseHeaders().split("\r\n").filter(Boolean);
  const headers = lines.map((line) => [line.slice(0, line.indexOf(":")), line.slice(line.indexOf(":") + 1)]);
  return new Response(request.responseText || null, { status: request.status, headers });
}
