import { useChat } from "@ai-sdk/react";
import { AgentProvider, useAgentClient, useAttachments } from "agora-agent/react";
import {
  DefaultChatTransport,
  generateId,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
} from "ai";
import { useEffect, useMemo, useRef, useState } from "react";
import { createRoot } from "react-dom/client";

/** The chat's id is in the address, so a reload finds its history and its stream. */
function App({ id }) {
  const client = useAgentClient();
  const [history, setHistory] = useState(null);
  const [error, setError] = useState(null);
  useEffect(() => {
    async function load() {
      const response = await fetch(client.url(`vercel/${encodeURIComponent(id)}`), {
        headers: await client.requestHeaders(),
      });
      if (!response.ok) throw new Error(await response.text());
      return response.json();
    }
    load().then(setHistory, setError);
  }, [client, id]);
  if (error) return <p role="alert">{wordsOf(error)}</p>;
  return history && <Chat id={id} history={history} />;
}

function Chat({ id, history }) {
  const client = useAgentClient();
  const files = useAttachments();
  const [text, setText] = useState("");
  const sending = useRef(null);
  const transport = useMemo(
    () => new DefaultChatTransport({ api: client.url("vercel"), headers: () => client.requestHeaders() }),
    [client],
  );
  const chat = useChat({
    id,
    transport,
    messages: history,
    resume: true,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    onError: takeBack,
    onFinish: () => void (sending.current = null),
  });
  const answering = chat.status === "submitted" || chat.status === "streaming";
  const runId = answering && chat.messages.at(-1)?.metadata?.runId;

  function send(event) {
    event.preventDefault();
    if (!text.trim() && !files.ready.length) return;
    sending.current = { text, attachments: files.ready };
    chat.sendMessage({ text, files: files.takeFileParts() });
    setText("");
  }

  // The SDK keeps a refused message on show, and it would pass for sent.
  function takeBack(error) {
    const draft = sending.current;
    const refusal = refusalIn(error);
    if (!draft || !refusal) return;
    chat.setMessages((messages) => messages.slice(0, -1));
    setText((typed) => draft.text + typed);
    files.addExisting(draft.attachments);
    files.refuse(refusal.mediaIds ?? []);
  }

  function attach({ target }) {
    files.add(target.files);
    target.value = "";
  }

  // Hanging up leaves the answer running, as a reload must.
  async function stop() {
    await chat.stop();
    await fetch(client.url(`chat/${runId}/cancel`), { method: "POST", headers: await client.requestHeaders() });
  }

  return (
    <>
      {chat.messages.map((message) => (
        <article key={message.id} className={message.role}>
          {shownParts(message).map((part, index) => (
            <Part key={index} part={part} decide={chat.addToolApprovalResponse} />
          ))}
          {message.metadata?.error && <p role="alert">{message.metadata.error}</p>}
        </article>
      ))}
      {chat.error && <p role="alert">{wordsOf(chat.error)}</p>}
      <Tray files={files} />
      <form onSubmit={send} autoComplete="off">
        <input name="text" aria-label="Message" value={text} onChange={({ target }) => setText(target.value)} />
        <input type="file" aria-label="Attach" multiple onChange={attach} />
        <button disabled={answering || files.busy || files.failed}>Send</button>
        <button type="button" disabled={!runId} onClick={stop}>
          Stop
        </button>
        <button type="button" disabled={answering || !chat.messages.length} onClick={() => chat.regenerate()}>
          Regenerate
        </button>
      </form>
    </>
  );
}

function Tray({ files }) {
  return (
    <ul>
      {files.items.map((item) => (
        <li key={item.key}>
          {item.name} {item.status === "uploading" ? <progress value={item.progress} /> : item.status}{" "}
          {item.error && <span role="alert">{item.error.message}</span>}{" "}
          {item.canRetry && <button onClick={() => files.retry(item.key)}>Retry</button>}{" "}
          <button onClick={() => files.remove(item.key)}>Remove</button>
        </li>
      ))}
    </ul>
  );
}

/** Without text that the agent took back. */
function shownParts({ parts }) {
  const replaced = parts.findLastIndex(({ type }) => type === "data-text-replaced");
  return parts.filter(({ type }, index) => index >= replaced || !["text", "data-text-replaced"].includes(type));
}

function Part({ part, decide }) {
  if (part.type === "text") return <p>{part.text}</p>;
  if (part.type === "data-text-replaced") return <p>{part.data.text}</p>;
  if (part.type === "reasoning") return <p className="reasoning">{part.text}</p>;
  if (part.type === "data-attachment-degraded") return <p>{`${part.data.name}: ${part.data.reason}`}</p>;
  if (part.type === "file") {
    const name = part.filename ?? part.providerMetadata?.agora.name;
    if (part.mediaType.startsWith("image/")) return <img src={part.url} alt={name} />;
    return <a href={part.url}>{name}</a>;
  }
  if (!isToolUIPart(part)) return null;
  return (
    <p>
      {getToolName(part)}({JSON.stringify(part.input)}): {part.state}{" "}
      {part.state === "approval-requested" && (
        <>
          <button onClick={() => decide({ id: part.approval.id, approved: true })}>Approve</button>{" "}
          <button onClick={() => decide({ id: part.approval.id, approved: false })}>Reject</button>
        </>
      )}
    </p>
  );
}

/** The SDK gives a refusal's JSON body as the error's message. */
function refusalIn(error) {
  try {
    return JSON.parse(error.message);
  } catch {
    return null;
  }
}

function wordsOf(error) {
  return (refusalIn(error) ?? error).message;
}

if (!location.hash) history.replaceState(null, "", `#${generateId()}`);
createRoot(document.getElementById("root")).render(
  <AgentProvider baseUrl="/agent/">
    <App id={location.hash.slice(1)} />
  </AgentProvider>,
);
