import { useChat } from "@ai-sdk/react";
import { AgentError } from "agora-agent";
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

const MARKS = {
  cancelled: "This answer was stopped.",
  truncated: "This answer was cut short.",
  failed: "This answer broke off.",
};

/** The chat's id is in the address, so a reload finds its history and its stream. */
function App({ id }) {
  const client = useAgentClient();
  const [history, setHistory] = useState(null);
  const [error, setError] = useState(null);
  useEffect(() => void loadHistory(client, id).then(setHistory, setError), [client, id]);
  if (error) return <p role="alert">{wordsOf(error)}</p>;
  return history && <Chat id={id} history={history} />;
}

function Chat({ id, history }) {
  const client = useAgentClient();
  const files = useAttachments();
  const [text, setText] = useState("");
  const [problem, setProblem] = useState(null);
  const sending = useRef(null);
  const unsent = useRef(null);
  const transport = useMemo(
    () =>
      new DefaultChatTransport({
        api: client.url("vercel"),
        headers: () => client.requestHeaders(),
        fetch: fetchOrRefuse,
      }),
    [client],
  );
  const chat = useChat({
    id,
    transport,
    messages: history,
    resume: true,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    onError: undo,
    onFinish: markUnfinished,
  });
  const answering = chat.status === "submitted" || chat.status === "streaming";
  const last = chat.messages.at(-1);
  const runId = answering && last?.metadata?.runId;
  const error = chat.error ?? problem;

  function send(event) {
    event.preventDefault();
    if (!text.trim() && !files.ready.length) return;
    // A failed request may have arrived. Under the same id, the server takes its repeat only once.
    const content = JSON.stringify([text, files.ready.map(({ mediaId }) => mediaId)]);
    const messageId = unsent.current?.content === content ? unsent.current.messageId : generateId();
    sending.current = { messageId, content, text, attachments: files.ready };
    unsent.current = null;
    const parts = [...files.takeFileParts(), ...(text.trim() ? [{ type: "text", text }] : [])];
    chat.sendMessage({ id: messageId, role: "user", parts });
    setText("");
    setProblem(null);
  }

  // The SDK shows a send, a decision or a Regenerate as done, even if the server never took it.
  function undo(error) {
    if (!(error instanceof AgentError)) return;
    const draft = sending.current;
    if (!draft) return void loadHistory(client, id).then(chat.setMessages, setProblem);
    unsent.current = draft;
    chat.setMessages((messages) => messages.filter((message) => message.id !== draft.messageId));
    setText((typed) => draft.text + typed);
    files.addExisting(draft.attachments);
    files.refuse(error.mediaIds);
  }

  // The history has this `status` already. A streamed answer gets it here.
  function markUnfinished({ message, isError, finishReason }) {
    sending.current = null;
    const isWhole = ["stop", "tool-calls"].includes(finishReason);
    const status = isError ? "failed" : isWhole ? undefined : finishReason ? "truncated" : "cancelled";
    const marked = (each) => (each.id === message.id ? { ...each, metadata: { ...each.metadata, status } } : each);
    chat.setMessages((messages) => messages.map(marked));
  }

  async function catchUp() {
    chat.setMessages(await loadHistory(client, id));
    chat.clearError();
    setProblem(null);
    await chat.resumeStream();
  }

  function attach({ target }) {
    files.add(target.files);
    target.value = "";
  }

  return (
    <>
      {chat.messages.map((message) => (
        <article key={message.id} className={message.role}>
          {shownParts(message).map((part, index) => (
            // Writing again rejects whatever waited, so only the last answer's calls can be decided.
            <Part key={index} part={part} decide={message === last && chat.addToolApprovalResponse} />
          ))}
          {MARKS[message.metadata?.status] && <p className="mark">{MARKS[message.metadata.status]}</p>}
          {message.metadata?.error && <p role="alert">{message.metadata.error}</p>}
        </article>
      ))}
      {error && (
        <p role="alert">
          {wordsOf(error)} <button onClick={() => catchUp().catch(setProblem)}>Load the chat again</button>
        </p>
      )}
      <Tray files={files} />
      <form onSubmit={send} autoComplete="off">
        <input name="text" aria-label="Message" value={text} onChange={({ target }) => setText(target.value)} />
        <input type="file" aria-label="Attach" multiple onChange={attach} />
        <button disabled={answering || files.busy || files.failed}>Send</button>
        {/* `chat.stop` only hangs up, which leaves the answer running, as a reload must. */}
        <button type="button" disabled={!runId} onClick={() => client.cancel(runId).catch(setProblem)}>
          Stop
        </button>
        <button type="button" disabled={answering || !last} onClick={() => chat.regenerate()}>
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
  const waits = part.state === "approval-requested";
  return (
    <p>
      {getToolName(part)}({JSON.stringify(part.input)}): {waits && !decide ? "not run" : part.state}{" "}
      {waits && decide && (
        <>
          <button onClick={() => decide({ id: part.approval.id, approved: true })}>Approve</button>{" "}
          <button onClick={() => decide({ id: part.approval.id, approved: false })}>Reject</button>
        </>
      )}
    </p>
  );
}

async function loadHistory(client, id) {
  const headers = await client.requestHeaders();
  return (await fetchOrRefuse(client.url(`vercel/${encodeURIComponent(id)}`), { headers })).json();
}

/** The SDK would give a refusal's JSON, or a proxy's HTML, as the error's message. */
async function fetchOrRefuse(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new AgentError("network", "The server could not be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  if (body?.code) throw new AgentError(body.code, body.message, { mediaIds: body.mediaIds });
  throw new AgentError("unavailable", "The server is not answering just now. Try again.");
}

/** A stream that breaks throws the browser's own TypeError. Any other message is fit to show. */
function wordsOf(error) {
  return error instanceof TypeError ? "The connection was lost." : error.message;
}

if (!location.hash) history.replaceState(null, "", `#${generateId()}`);
createRoot(document.getElementById("root")).render(
  <AgentProvider baseUrl="/agent/">
    <App id={location.hash.slice(1)} />
  </AgentProvider>,
);
