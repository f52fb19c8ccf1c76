import { networkError } from "./errors.js";

// A connection that died silently sends no event, so silence counts as a failure.
// This is three of the keep-alive comments that the server puts in a stream.
export const SILENT_MS = 45_000;
// After the last byte the server checks the file, which may include a virus scan.
const ANSWER_MS = 300_000;

/** Like `fetch`, but fails if the answer does not begin in time. */
export async function fetchPromptly(url, options) {
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), SILENT_MS);
  const signal = options.signal ? AbortSignal.any([options.signal, silence.signal]) : silence.signal;
  try {
    return await fetch(url, { ...options, signal });
  } finally {
    clearTimeout(timer);
  }
}

/** Like `fetch`, but reports the bytes sent. Node has no XMLHttpRequest, and so reports only the end. */
export async function transfer(url, options) {
  if (globalThis.XMLHttpRequest) return transferWithProgress(url, options);
  const response = await fetch(url, options);
  if (response.ok) options.onSent(options.body.size ?? Infinity);
  return response;
}

function transferWithProgress(url, { method, headers = {}, body, credentials, signal, onSent }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    let timer;
    const allow = (milliseconds) => {
      clearTimeout(timer);
      timer = setTimeout(abort, milliseconds);
    };
    request.open(method, url);
    request.withCredentials = credentials === "include";
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded, total }) => {
      allow(loaded < total ? SILENT_MS : ANSWER_MS);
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
    allow(SILENT_MS);
    request.send(body);
  });
}

function asResponse(request) {
  const lines = request.getAllResponseHeaders().split("\r\n").filter(Boolean);
  const headers = lines.map((line) => [line.slice(0, line.indexOf(":")), line.slice(line.indexOf(":") + 1)]);
  return new Response(request.responseText || null, { status: request.status, headers });
}
