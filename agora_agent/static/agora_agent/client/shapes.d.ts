// The JSON that the routes take and give.

export interface MessageAttachment {
  mediaId: string;
  /** Expires. It is "" when the file can no longer be used. */
  url: string;
  contentType: string;
  name: string;
}

export interface StagedAttachment extends Omit<MessageAttachment, "url"> {
  sizeBytes: number;
  createdAt: string;
}

export interface AttachmentLimits {
  enabled: boolean;
  upload: "multipart" | "resumable" | null;
  direct: boolean;
  maxBytes: number;
  maxPerMessage: number;
  allowedContentTypes: string[];
  convertibleContentTypes: string[];
  readableContentTypes: string[];
}

export interface Config {
  attachments: AttachmentLimits;
  models: { enabled: boolean };
  identity: { anonymous: boolean; key: string; csrfToken?: string };
}

export interface Models {
  providers: { id: string; label: string; models: { id: string; label: string; available: boolean }[] }[];
  default: string | null;
}

export interface Notice {
  mediaId: string;
  name: string;
  reason: string;
  code: string;
  sentAs: string;
}

export interface Reading {
  mediaId: string;
  name: string;
  sentAs: "file" | "text" | "overview" | "placeholder";
  text: string;
  pictures: { label: string; url: string }[];
  notice: { code: string; reason: string } | null;
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
}

export interface TextBefore {
  characters: number;
  blocks: number;
}

export interface ToolDisplay {
  table?: { columns: string[]; rows: (string | null)[][]; hasMore: boolean };
  hits?: { name: string; place: string; text: string }[];
  notes?: string[];
}

export interface ToolCall {
  id: string;
  name: string;
  input?: unknown;
  toolKind: "read" | "action";
  state: "running" | "awaiting_approval" | "approved" | "rejected" | "done" | "failed";
  output?: unknown;
  error?: string;
  skipped?: true;
  after?: TextBefore;
  display?: ToolDisplay;
}

export type MessageStatus = "cancelled" | "failed" | "truncated" | "awaiting_approval";

export interface Message {
  id: string;
  role: "user" | "assistant";
  content: string;
  createdAt: string;
  clientMessageId?: string;
  attachments?: MessageAttachment[];
  notices?: Notice[];
  toolCalls?: ToolCall[];
  usage?: Usage;
  model?: string;
  status?: MessageStatus;
  finishReason?: string;
  output?: unknown;
  html?: string;
}

export interface QueueItem {
  id: string;
  content: string;
  createdAt: string;
  updatedAt: string;
  clientMessageId?: string;
  attachments?: MessageAttachment[];
  model?: string;
  held?: true;
}

export interface Queue {
  items: QueueItem[];
  paused: null | { reason: string; at: string; message?: string; resetsAt?: string };
  /** The run that the change started, if any. */
  runId?: string;
}

export interface ThreadSummary {
  id: string;
  title: string;
  createdAt: string;
  updatedAt: string;
  activeRunId: string | null;
  version: number;
}

export interface ThreadDetail extends ThreadSummary {
  messages: Message[];
  queue: Queue;
  hasMore?: boolean;
}

export interface SendFields {
  message?: string;
  attachments?: readonly { mediaId: string }[];
  threadId?: string | null;
  model?: string;
  mode?: "auto" | "queue" | "interrupt";
  regenerate?: boolean;
  continue?: boolean;
  replaceFrom?: string;
  lastMessageId?: string;
  clientMessageId?: string;
  pageContext?: object;
}

export interface QueueChanges {
  message?: string;
  attachments?: readonly { mediaId: string }[];
  position?: number;
  model?: string;
  held?: boolean;
}

export interface Queued {
  queued: true;
  threadId: string;
  messageId: string;
  position: number;
  runId?: string;
  interrupting?: string;
  frames?: undefined;
}

export type Frame =
  | { kind: "meta"; runId: string; threadId: string }
  | { kind: "step-start"; messageId?: string; replaces?: string[]; continues?: true }
  | { kind: "step-finish"; usage?: Usage; finishReason: string; status?: "truncated" }
  | { kind: "text" | "text-replace" | "reasoning"; text: string }
  | { kind: "html"; html: string }
  | { kind: "title"; title: string }
  | ({ kind: "attachment-degraded" } & Notice)
  | ({ kind: "attachment" } & MessageAttachment)
  | { kind: "tool-input-start"; id: string; name: string; toolKind: ToolCall["toolKind"] }
  | { kind: "tool-input-available"; id: string; name: string; input: unknown; toolKind: ToolCall["toolKind"]; after?: TextBefore }
  | { kind: "tool-output"; id: string; output: unknown; display?: ToolDisplay }
  | { kind: "tool-output-error"; id: string; error: string; rejected?: true }
  | { kind: "approval-required"; id: string }
  | { kind: "queue"; started?: { messageId: string; runId: string } }
  | { kind: "cancelled" };
