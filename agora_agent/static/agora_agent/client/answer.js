// How a run's frames add up to an answer, and how that answer stands among the stored messages.

export function blankAnswer(runId) {
  return {
    runId,
    messageId: null,
    replaces: [],
    text: "",
    html: "",
    afterHtml: "",
    reasoning: "",
    notices: [],
    citations: [],
    toolCalls: [],
    attachments: [],
  };
}

export function withFrame(answer, frame, messages) {
  const changes = changesFrom(answer, frame, messages);
  return changes ? { ...answer, ...changes } : answer;
}

function changesFrom(answer, { kind, ...fields }, messages) {
  const call = (changes) => ({ toolCalls: withItem(answer.toolCalls, "id", changes) });
  switch (kind) {
    case "step-start":
      // Only a run's first step names the answer.
      if (!fields.messageId) return null;
      return {
        messageId: fields.messageId,
        replaces: fields.replaces ?? [],
        ...(fields.continues && startOf(messages.find(({ id }) => id === fields.messageId))),
      };
    case "text":
      return { text: answer.text + fields.text, afterHtml: answer.afterHtml + fields.text };
    case "text-replace": {
      const { length } = [...fields.text];
      const citations = answer.citations.filter(({ end }) => end <= length);
      return { text: fields.text, html: "", afterHtml: fields.text, citations };
    }
    case "citation":
      return { citations: [...answer.citations, fields].sort((a, b) => a.end - b.end) };
    case "html":
      // Rendering drops the space that the text ends with, which the next word needs.
      return { html: fields.html, afterHtml: answer.text.slice(answer.text.trimEnd().length) };
    case "reasoning":
      return { reasoning: answer.reasoning + fields.text };
    case "attachment-degraded":
      return { notices: withItem(answer.notices, "mediaId", fields) };
    case "attachment":
      return { attachments: withItem(answer.attachments, "mediaId", fields) };
    case "tool-input-start":
    case "tool-input-available":
      return call({ ...fields, state: "running" });
    case "approval-required":
      return call({ ...fields, state: "awaiting_approval" });
    case "tool-output":
      return call({ ...fields, state: "done" });
    case "tool-output-error":
      return call({ id: fields.id, error: fields.error, state: fields.rejected ? "rejected" : "failed" });
    default:
      return null;
  }
}

/** A run that goes on from a stored answer streams only what is new, and all its citations. */
function startOf({ content = "", html = "", notices = [], toolCalls = [], attachments = [] } = {}) {
  toolCalls = toolCalls.map((call) => (call.state === "approved" ? { ...call, state: "running" } : call));
  return { text: content, html, afterHtml: html ? "" : content, notices, toolCalls, attachments };
}

function withItem(items, key, changes) {
  if (!items.some((item) => item[key] === changes[key])) return [...items, changes];
  return items.map((item) => (item[key] === changes[key] ? { ...item, ...changes } : item));
}

/** Without those that the answer on its way continues or replaces. */
export function besideAnswer(messages, answer) {
  const isCovered = ({ id }) => id === answer.messageId || answer.replaces.includes(id);
  return answer && messages.some(isCovered) ? messages.filter((message) => !isCovered(message)) : messages;
}

/** The messages, and the streamed answer standing in for the stored one until that is read. */
export function withAnswer({ messages, answer }) {
  if (!answer?.text && !answer?.toolCalls.length) return messages;
  const { runId, messageId, text, html, afterHtml, notices, citations, toolCalls, attachments } = answer;
  const standIn = {
    id: messageId ?? `${runId}:answer`,
    role: "assistant",
    content: text,
    notices,
    citations,
    toolCalls,
    attachments,
    provisional: true,
  };
  return [...messages, html && !afterHtml.trim() ? { ...standIn, html } : standIn];
}

/** The transcript as the server has just left it, without waiting to read it back. */
export function afterSending(messages, fields, runId) {
  const { message = "", attachments, regenerate, replaceFrom, clientMessageId } = fields;
  if (fields.continue) return messages;
  if (regenerate) return messages.slice(0, messages.findLastIndex(({ role }) => role === "user") + 1);
  const replaced = messages.findIndex(({ id }) => id === replaceFrom || id === runId);
  const createdAt = new Date().toISOString();
  const sent = { id: runId, role: "user", content: message, attachments, clientMessageId, createdAt };
  return [...(replaced < 0 ? messages : messages.slice(0, replaced)).map(withoutApprovals), sent];
}

/** Calls that still wait for a decision never run once the conversation goes on. */
function withoutApprovals(message) {
  if (message.status !== "awaiting_approval") return message;
  const waits = ({ state }) => state === "awaiting_approval" || state === "approved";
  const skip = (call) => (waits(call) ? { ...call, state: "rejected", skipped: true } : call);
  return { ...message, status: "cancelled", toolCalls: message.toolCalls.map(skip) };
}

/** Earlier pages stay if the newest one joins on to them. An edit only ever changes a thread's end. */
export function withNewestPage(shown, { messages, hasMore = false }) {
  const joint = hasMore ? shown.messages.findIndex(({ id }) => id === messages[0]?.id) : -1;
  if (joint < 0) return { messages, hasMore };
  return {
    messages: [...shown.messages.slice(0, joint), ...messages],
    hasMore: shown.hasMore || joint === 0,
  };
}
