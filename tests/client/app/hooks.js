// node hooks.js BASE_URL TOKEN: uploads and chats through the hooks, and prints what the component saw.
import { AgentProvider, useAttachments, useConversation } from "agora-agent/react";
import { Window } from "happy-dom";
import { createElement, StrictMode, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";

const [baseUrl, token] = process.argv.slice(2);
globalThis.window = new Window();
let seen;

function Chat() {
  // As a page does that keeps the thread in its address.
  const [threadId, setThreadId] = useState(null);
  seen = { chat: useConversation(threadId), files: useAttachments() };
  const shownId = seen.chat.threadId;
  useEffect(() => setThreadId(shownId), [shownId]);
  return createElement("p", null, seen.chat.messages.map(({ content }) => content).join(" | "));
}

async function until(condition) {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 10));
}

const container = window.document.createElement("div");
const root = createRoot(container);
const options = { baseUrl, headers: { Authorization: `Token ${token}` }, chunkBytes: 4 };
root.render(createElement(StrictMode, null, createElement(AgentProvider, options, createElement(Chat))));
await until(() => seen?.files.limits);

seen.files.add([new File(["ten bytes!"], "a.txt"), new File([], "empty.txt")]);
await until(() => seen.files.items.length && !seen.files.busy);
const statuses = seen.files.items.map(({ status, error }) => error?.code ?? status);
const [attachment] = seen.files.ready;
const parts = seen.files.takeFileParts();
await seen.chat.send({ message: "Read it.", attachments: [attachment] });
await until(() => seen.chat.messages.length === 2);

const { maxBytes } = seen.files.limits;
console.log(JSON.stringify({ maxBytes, statuses, attachment, parts, text: container.textContent }));
root.unmount();
await window.happyDOM.close();
