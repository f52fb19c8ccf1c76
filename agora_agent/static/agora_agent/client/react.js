"use client";
// The client as React hooks. React is the only import that this package does not bring.
import {
  createContext,
  createElement,
  useContext,
  useEffect,
  useMemo,
  useState,
  useSyncExternalStore,
} from "react";

import { AgentClient } from "./agent-client.js";
import { AttachmentDraft } from "./attachment-draft.js";
import { Conversation } from "./conversation.js";

const ClientContext = createContext(null);

const CONVERSATION_ACTIONS = [
  ...["open", "refresh", "catchUp", "loadEarlier", "send", "regenerate", "continueAnswer", "tryAgain"],
  ...["showVersion", "stop", "fork"],
  ...["approve", "reject", "editQueued", "removeQueued", "resumeQueue", "clearQueue"],
];
const ATTACHMENT_ACTIONS = [
  ...["add", "addExisting", "retry", "remove", "refuse"],
  ...["clear", "clearFailed", "take", "settled"],
];

/** Takes a `client`, or the options to make one. Of those, `headers` may change from render to render. */
export function AgentProvider({ client, children, ...options }) {
  const [latest] = useState({ headers: options.headers });
  useEffect(() => void (latest.headers = options.headers));
  const headers = () => (typeof latest.headers === "function" ? latest.headers() : latest.headers);
  const value = useMemo(() => client ?? new AgentClient({ ...options, headers }), [client, options.baseUrl]);
  return createElement(ClientContext.Provider, { value }, children);
}

export function useAgentClient() {
  const client = useContext(ClientContext);
  if (!client) throw new Error("Put an <AgentProvider> above the component that uses this hook.");
  return client;
}

/** The state and the actions of a `Conversation`, which shows `threadId` or a new thread. */
export function useConversation(threadId = null, { pageSize } = {}) {
  const client = useAgentClient();
  const conversation = useMemo(() => new Conversation(client, { pageSize }), [client, pageSize]);
  useEffect(() => {
    const catchUp = () => conversation.catchUp();
    globalThis.addEventListener?.("focus", catchUp);
    conversation.open(threadId);
    return () => {
      globalThis.removeEventListener?.("focus", catchUp);
      conversation.close();
    };
  }, [conversation]);
  useEffect(() => {
    // A page that puts the new thread's id in its URL hands back the one that is already on show.
    if ((threadId || null) !== conversation.state.threadId) conversation.open(threadId);
  }, [conversation, threadId]);
  return useStore(conversation, CONVERSATION_ACTIONS);
}

/** The state and the actions of an `AttachmentDraft`, with the server's limits. */
export function useAttachments() {
  const client = useAgentClient();
  const draft = useMemo(() => new AttachmentDraft(client), [client]);
  const [limits, setLimits] = useState(null);
  useEffect(() => {
    let isMounted = true;
    // If this fails, so does the first file, which says why.
    client.config().then(
      ({ attachments }) => isMounted && setLimits(attachments),
      () => {},
    );
    return () => void (isMounted = false);
  }, [client]);
  const takeFileParts = useMemo(() => () => draft.take().map((file) => asFilePart(file, client)), [draft]);
  return { ...useStore(draft, ATTACHMENT_ACTIONS), limits, takeFileParts };
}

function useStore(store, actionNames) {
  const state = useSyncExternalStore(store.subscribe, store.getSnapshot, store.getSnapshot);
  const actions = useMemo(
    () => Object.fromEntries(actionNames.map((name) => [name, store[name].bind(store)])),
    [store],
  );
  return { ...state, ...actions };
}

/** The AI SDK's `FileUIPart`. The server goes by the id, and never fetches the URL. */
function asFilePart({ mediaId, url, contentType, name }, client) {
  return {
    type: "file",
    mediaType: contentType,
    filename: name,
    url: url || client.contentUrl(mediaId),
    providerMetadata: { agora: { mediaId } },
  };
}
