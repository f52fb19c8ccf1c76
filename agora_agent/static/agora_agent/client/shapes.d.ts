// The API's JSON. Generated from agora_agent/schemas by `make types`: do not edit.

export interface Approval {
  toolCallId: string;
}

export interface ApprovalRequiredFrame {
  kind: "approval-required";
  id: string;
}

export interface AttachmentDegradedFrame {
  mediaId: string;
  name: string;
  /** Why the model gets less than the file, fit to show. */
  reason: string;
  /** The reason for a program, such as `unsupported` or `truncated`. */
  code: string;
  sentAs: SentAs;
  kind: "attachment-degraded";
}

export interface AttachmentDetail {
  mediaId: string;
  name: string;
  /** Absolute, needs no cookie, and expires. Empty if the file cannot be used. */
  url: string;
  contentType: string;
  sizeBytes: number;
  thumbnailUrl?: string;
}

export interface AttachmentFrame {
  mediaId: string;
  name: string;
  /** Absolute, needs no cookie, and expires. Empty if the file cannot be used. */
  url: string;
  contentType: string;
  kind: "attachment";
}

export interface AttachmentId {
  mediaId: string;
}

export interface AttachmentLimits {
  enabled: boolean;
  upload: UploadMethod;
  maxBytes: number;
  maxPerMessage: number;
  allowedContentTypes: string[];
  /** Also accepted, and turned into JPEG or PNG. */
  convertibleContentTypes: string[];
  /** Also accepted, and given to the model as text. */
  readableContentTypes: string[];
  direct: boolean;
}

export interface Cancelled {
  /** False when the run had already ended. */
  aborted: boolean;
}

export interface CancelledFrame {
  kind: "cancelled";
}

export interface Citation {
  mediaId: string;
  name: string;
  /** The page, slide or sheet, counted from the file's first. */
  page?: number;
  /** Of the file's text. */
  line?: number;
  seconds?: number;
  /** In code points. */
  start: number;
  end: number;
  quote?: string;
  /** The quote is in the file, and the place is where it was found. */
  verified: boolean;
  /** Why not. With `no_file`, `mediaId` is empty. */
  reason?: Unverified;
}

export interface CitationFrame {
  mediaId: string;
  name: string;
  /** The page, slide or sheet, counted from the file's first. */
  page?: number;
  /** Of the file's text. */
  line?: number;
  seconds?: number;
  /** In code points. */
  start: number;
  end: number;
  quote?: string;
  /** The quote is in the file, and the place is where it was found. */
  verified: boolean;
  /** Why not. With `no_file`, `mediaId` is empty. */
  reason?: Unverified;
  kind: "citation";
}

export interface Config {
  attachments: AttachmentLimits;
  models: ModelConfig;
  identity: Identity;
}

export interface Decided {
  /** The run that goes on, once no call is waiting. */
  runId?: string;
}

export interface DirectUpload {
  method: "PUT";
  url: string;
  headers: Record<string, string>;
}

export type ErrorCode =
  | "invalid_request"
  | "invalid_attachment"
  | "too_many_attachments"
  | "thread_required"
  | "model_not_allowed"
  | "unauthorized"
  | "forbidden"
  | "attachment_forbidden"
  | "not_found"
  | "method_not_allowed"
  | "run_active"
  | "thread_changed"
  | "already_decided"
  | "attachment_in_use"
  | "upload_incomplete"
  | "offset_mismatch"
  | "gone"
  | "length_required"
  | "unsupported_version"
  | "too_large"
  | "quota_exceeded"
  | "unsupported_type"
  | "range_not_satisfiable"
  | "unreadable_file"
  | "password_protected"
  | "size_mismatch"
  | "rejected"
  | "attachment_unread"
  | "rate_limited"
  | "token_quota_exceeded"
  | "checksum_mismatch"
  | "attachments_disabled"
  | "inventory_unavailable"
  | "model_not_configured"
  | "run_failed"
  | "model_no_output"
  | "storage_unavailable"
  | "runner_unavailable";

export interface FailedRun {
  /** The cause and the fix, fit to show. */
  message: string;
  code: ErrorCode;
  /** With `attachment_forbidden`: the refused ids. */
  mediaIds?: string[];
  /** With `token_quota_exceeded`. */
  resetsAt?: string;
  threadId: string;
  runId: string;
}

export interface Identity {
  anonymous: boolean;
  /** Tells one actor from another, without giving the id away. */
  key: string;
  /** For an actor known by a cookie. Send it as `X-CSRFToken`. */
  csrfToken?: string;
}

export interface Message {
  id: string;
  content: string;
  createdAt: string;
  attachments?: MessageAttachment[];
  clientMessageId?: string;
  /** The model that answered, or the id that was picked. */
  model?: string;
  role: Role;
  /** Where Regenerate or an edit replaced a message. */
  versions?: Versions;
  notices?: Notice[];
  /** What the model was given of each file. */
  sources?: Source[];
  /** Their offsets are in `content`. */
  citations?: Citation[];
  usage?: Usage;
  /** On an unfinished answer. */
  status?: MessageStatus;
  /** Why a `truncated` answer ended. */
  finishReason?: string;
  toolCalls?: ToolCall[];
  /** A structured output. */
  output?: unknown;
  /** An answer's Markdown as safe HTML. Only with `?html=1`. */
  html?: string;
}

export interface MessageAttachment {
  mediaId: string;
  name: string;
  /** Absolute, needs no cookie, and expires. Empty if the file cannot be used. */
  url: string;
  contentType: string;
}

export type MessageStatus = "cancelled" | "failed" | "truncated" | "awaiting_approval";

export interface Model {
  id: string;
  label: string;
  available: boolean;
}

export interface ModelConfig {
  enabled: boolean;
}

export interface Models {
  providers: Provider[];
  default: string | null;
}

export interface NewUpload {
  filename: string;
  /** In bytes. */
  size: number;
  contentType?: string;
  /** Ask to send the bytes straight to the bucket. */
  direct?: boolean;
}

export interface Notice {
  mediaId: string;
  name: string;
  /** Why the model gets less than the file, fit to show. */
  reason: string;
  /** The reason for a program, such as `unsupported` or `truncated`. */
  code: string;
  sentAs: SentAs;
}

export interface Ok {
  ok: boolean;
}

export interface OpenedUpload {
  mediaId: string;
  uploadId: string;
  /** The path for tus requests, unless `direct` is there. */
  location?: string;
  direct?: DirectUpload;
}

export interface Passage {
  mediaId: string;
  name: string;
  /** The page, slide or sheet, counted from the file's first. */
  page?: number;
  /** Of the file's text. */
  line?: number;
  seconds?: number;
  contentType: string;
  /** The page or slide, or some lines around the place, as Markdown. */
  text: string;
  /** Left, top, right and bottom, as fractions. */
  boxes: number[][];
  /** Where `text` has the quote. */
  match?: Span;
  /** That of the table which `text` starts inside. */
  header?: string;
  firstLine?: number;
  lineCount?: number;
  /** What `page` counts, such as `slide`. */
  unit?: string;
  /** The number that is printed on the page, or the sheet's name. */
  label?: string;
  pageCount?: number;
  /** The page that `boxes` are on. It needs the caller's credentials. */
  pictureUrl?: string;
  recordingUrl?: string;
}

export type PauseReason = "run_failed" | "cancelled" | "editing" | "token_quota_exceeded";

export interface Picture {
  label: string;
  url: string;
}

export interface Provider {
  id: string;
  label: string;
  models: Model[];
}

export interface Queue {
  items: QueueItem[];
  paused: {
    reason: PauseReason;
    at: string;
    message?: string;
    resetsAt?: string;
  } | null;
  /** The run that a change to the queue started. */
  runId?: string;
}

export interface QueueChanges {
  message?: string | null;
  attachments?: readonly AttachmentId[] | null;
  position?: number | null;
  model?: string | null;
  /** Keeps it from starting while it is edited. */
  held?: boolean | null;
}

export interface QueueFrame {
  kind: "queue";
  queue: Queue;
  started?: StartedMessage;
}

export interface QueueItem {
  id: string;
  content: string;
  createdAt: string;
  attachments?: MessageAttachment[];
  clientMessageId?: string;
  /** The model that answered, or the id that was picked. */
  model?: string;
  updatedAt: string;
  /** It is being edited, and does not start. */
  held?: boolean;
}

export interface QueuedSend {
  queued: boolean;
  threadId: string;
  messageId: string;
  position: number;
  queue: Queue;
  /** When it started at once. */
  runId?: string;
  /** The run that is being cancelled for it. */
  interrupting?: string;
}

export type ReadAs = "file" | "text" | "picture" | "overview" | "excerpts" | "placeholder";

export interface Reading {
  mediaId: string;
  name: string;
  sentAs: ReadAs;
  /** Such as `1-2, 300`, if only some pages or slides went. */
  pages?: string;
  /** The same for a file that has neither. */
  lines?: string;
  text: string;
  pictures: Picture[];
  notice: {
    /** Why the model gets less than the file, fit to show. */
    reason: string;
    /** The reason for a program, such as `unsupported` or `truncated`. */
    code: string;
  } | null;
}

export interface Refusal {
  /** The cause and the fix, fit to show. */
  message: string;
  code: ErrorCode;
  /** With `attachment_forbidden`: the refused ids. */
  mediaIds?: string[];
  /** With `token_quota_exceeded`. */
  resetsAt?: string;
}

export interface Rejection {
  toolCallId: string;
  /** The model is told this. */
  reason?: string;
}

export interface Rename {
  /** 1 to 200 characters. */
  title: string;
}

export interface ResultTable {
  columns: string[];
  rows: ((string | null)[])[];
  hasMore: boolean;
}

export type Role = "user" | "assistant";

export interface SearchHit {
  name: string;
  place: string;
  text: string;
}

export interface SendFields {
  message?: string;
  attachments?: readonly AttachmentId[];
  /** Without it, a thread is started. */
  threadId?: string | null;
  /** An id from the list of models, for this turn. */
  model?: string;
  /** What to do while the thread is answering. `auto` queues. */
  mode?: SendMode;
  /** Answer the last user message again. `message` is ignored. */
  regenerate?: boolean;
  /** Go on with an answer that was cut short. */
  continue?: boolean;
  /** A new version of that message. All after it is hidden with it. */
  replaceFrom?: string | null;
  /** A repeat is answered as the first. */
  clientMessageId?: string | null;
  /** The last message that the client has seen. */
  lastMessageId?: string | null;
  /** Up to 16 KB for the agent. Not trusted. */
  pageContext?: object | null;
}

export type SendMode = "auto" | "queue" | "interrupt";

export type SentAs = "file" | "text" | "placeholder";

export type ServerFrame =
  | StepStartFrame
  | StepFinishFrame
  | TitleFrame
  | TextFrame
  | ToolInputStartFrame
  | ToolInputAvailableFrame
  | ToolOutputFrame
  | ToolOutputErrorFrame
  | ApprovalRequiredFrame
  | AttachmentFrame
  | AttachmentDegradedFrame
  | CitationFrame
  | QueueFrame
  | CancelledFrame;

export interface ShowVersion {
  /** The version that is shown now. */
  messageId: string;
  index: number;
}

export interface Source {
  mediaId: string;
  name: string;
  sentAs: ReadAs;
  /** Such as `1-2, 300`, if only some pages or slides went. */
  pages?: string;
  /** The same for a file that has neither. */
  lines?: string;
}

export interface Span {
  /** In code points. */
  start: number;
  end: number;
}

export interface StagedAttachment {
  mediaId: string;
  name: string;
  contentType: string;
  sizeBytes: number;
  createdAt: string;
}

export interface StartedMessage {
  messageId: string;
  runId: string;
}

export interface StepFinishFrame {
  kind: "step-finish";
  usage: Usage;
  finishReason: string;
  status?: "truncated";
}

export interface StepStartFrame {
  kind: "step-start";
  /** In the first frame: the id of the answer. */
  messageId?: string;
  /** The answers that this one replaces once stored. */
  replaces?: string[];
  /** The run adds to an answer that is stored already. */
  continues?: boolean;
}

export interface StreamHtml {
  html: string;
}

export interface StreamMeta {
  threadId: string;
  runId: string;
}

export interface TextBefore {
  /** Of `content`, in code points. */
  characters: number;
  /** Top-level elements of `html`. */
  blocks: number;
}

export interface TextFrame {
  kind: "text" | "text-replace" | "reasoning";
  text: string;
}

export interface ThreadDetail {
  id: string;
  title: string;
  createdAt: string;
  updatedAt: string;
  activeRunId: string | null;
  /** Grows with every change. */
  version: number;
  messages: Message[];
  queue: Queue;
  /** With `limit` or `before`: there are earlier messages. */
  hasMore?: boolean;
}

export interface ThreadSummary {
  id: string;
  title: string;
  createdAt: string;
  updatedAt: string;
  activeRunId: string | null;
  /** Grows with every change. */
  version: number;
}

export interface TitleFrame {
  kind: "title";
  title: string;
}

export interface ToolCall {
  id: string;
  name: string;
  input: unknown;
  state: ToolState;
  toolKind: ToolKind;
  output?: unknown;
  /** Why it failed, or the reason for a rejection. */
  error?: string;
  /** It never ran: the chat went on or was forked as it waited. */
  skipped?: boolean;
  after?: TextBefore;
  display?: ToolDisplay;
}

export interface ToolDisplay {
  table?: ResultTable;
  hits?: SearchHit[];
  notes?: string[];
}

export interface ToolInputAvailableFrame {
  id: string;
  name: string;
  toolKind: ToolKind;
  kind: "tool-input-available";
  input: unknown;
  after?: TextBefore;
}

export interface ToolInputStartFrame {
  id: string;
  name: string;
  toolKind: ToolKind;
  kind: "tool-input-start";
}

export type ToolKind = "read" | "action";

export interface ToolOutputErrorFrame {
  kind: "tool-output-error";
  id: string;
  error: string;
  rejected?: boolean;
}

export interface ToolOutputFrame {
  kind: "tool-output";
  id: string;
  output: unknown;
  display?: ToolDisplay;
}

export type ToolState = "running" | "awaiting_approval" | "approved" | "rejected" | "done" | "failed";

export type Unverified = "not_found" | "no_quote" | "no_text" | "no_file" | "unchecked";

export type UploadMethod = "multipart" | "resumable" | null;

export interface Usage {
  inputTokens: number;
  outputTokens: number;
}

export interface Versions {
  /** Of the one that is shown, from 0. */
  index: number;
  count: number;
}

export interface WholeAnswer {
  threadId: string;
  runId: string;
  message: Message;
}

/** The client gives the named events as frames too. */
export type Frame = ServerFrame | ({ kind: "meta" } & StreamMeta) | ({ kind: "html" } & StreamHtml);

/** `frames` tells it from a send that streams. */
export type Queued = QueuedSend & { frames?: undefined };
