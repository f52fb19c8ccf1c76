import type * as Api from "./shapes.js";

export type * from "./shapes.js";

/** A refusal or a failed request. `status` is 0 when no server answered. */
export class AgentError extends Error {
  constructor(
    code: string,
    message: string,
    details?: Partial<Pick<AgentError, "status" | "retryAfter" | "resetsAt" | "mediaIds">>,
  );
  code: string;
  status: number;
  /** In seconds. */
  retryAfter: number | null;
  /** When a token quota resets. */
  resetsAt: string | null;
  /** The files of a send that the server refused. */
  mediaIds: string[];
  get retryable(): boolean;
}

type HeaderValues = Record<string, string>;

export interface ClientOptions {
  baseUrl: string;
  headers?: HeaderValues | (() => HeaderValues | Promise<HeaderValues>);
  credentials?: "omit" | "same-origin" | "include";
  html?: boolean;
  chunkBytes?: number;
  retryDelays?: readonly number[];
}

export interface RequestOptions {
  signal?: AbortSignal;
  onReconnecting?: () => void;
}

export interface PageOptions {
  q?: string;
  limit?: number;
  cursor?: string | null;
}

export type Frames = AsyncGenerator<Api.Frame, void>;

export class AgentClient {
  constructor(options: ClientOptions);
  config(options?: { fresh?: boolean }): Promise<Api.Config>;
  url(route: string): string;
  requestHeaders(): Promise<HeaderValues>;
  models(): Promise<Api.Models>;
  upload(
    file: Blob,
    options?: RequestOptions & { onProgress?: (fraction: number) => void },
  ): Promise<Api.MessageAttachment>;
  discardUpload(file: Blob): void;
  listAttachments(options?: { limit?: number }): Promise<Api.StagedAttachment[]>;
  searchAttachments(
    options?: PageOptions,
  ): Promise<{ attachments: Api.StagedAttachment[]; cursor: string | null }>;
  getAttachment(
    mediaId: string,
  ): Promise<Api.MessageAttachment & { sizeBytes: number; thumbnailUrl?: string }>;
  deleteAttachment(mediaId: string): Promise<null>;
  contentUrl(
    mediaId: string,
    variant?: "thumbnail" | "model" | "original" | null,
    options?: { download?: boolean },
  ): string;
  getReading(mediaId: string, options?: { model?: string; signal?: AbortSignal }): Promise<Api.Reading>;
  send(fields: Api.SendFields, options?: RequestOptions): Promise<{ frames: Frames } | Api.Queued>;
  stream(runId: string, options?: RequestOptions & { after?: number }): Frames;
  approve(toolCallId: string): Promise<{ runId?: string }>;
  reject(toolCallId: string, reason?: string): Promise<{ runId?: string }>;
  cancel(runId: string): Promise<{ aborted: boolean }>;
  listThreads(options?: PageOptions): Promise<{ threads: Api.ThreadSummary[]; cursor: string | null }>;
  getThread(
    threadId: string,
    options?: { limit?: number; before?: string; signal?: AbortSignal },
  ): Promise<Api.ThreadDetail>;
  getThreadSummary(threadId: string, options?: { signal?: AbortSignal }): Promise<Api.ThreadSummary>;
  getPassage(
    threadId: string,
    mediaId: string,
    place?: Pick<Api.Citation, "page" | "line" | "seconds" | "quote"> & { signal?: AbortSignal },
  ): Promise<Api.Passage>;
  renameThread(threadId: string, title: string): Promise<{ ok: true }>;
  deleteThread(threadId: string): Promise<{ ok: true }>;
  forkThread(threadId: string, messageId: string): Promise<Api.ThreadSummary>;
  showVersion(
    threadId: string,
    messageId: string,
    index: number,
    options?: { limit?: number },
  ): Promise<Api.ThreadDetail>;
  editQueued(messageId: string, changes: Api.QueueChanges): Promise<Api.Queue>;
  removeQueued(messageId: string): Promise<Api.Queue>;
  resumeQueue(threadId: string): Promise<Api.Queue>;
  clearQueue(threadId: string): Promise<Api.Queue>;
}

declare class Store<State> {
  get state(): Readonly<State>;
  getSnapshot: () => Readonly<State>;
  /** Returns the function that unsubscribes. */
  subscribe: (listener: (state: Readonly<State>) => void) => () => void;
}

export interface DraftItem {
  key: number;
  name: string;
  contentType: string;
  sizeBytes: number | null;
  file: File | null;
  status: "waiting" | "uploading" | "reconnecting" | "ready" | "failed";
  /** From 0 to 1. */
  progress: number;
  attachment: Api.MessageAttachment | null;
  error: AgentError | null;
  canRetry: boolean;
}

export interface DraftState {
  items: DraftItem[];
  busy: boolean;
  failed: boolean;
  ready: Api.MessageAttachment[];
}

export class AttachmentDraft extends Store<DraftState> {
  constructor(client: AgentClient, options?: { isInUse?: (mediaId: string) => boolean });
  add(files: Iterable<File> | ArrayLike<File>): void;
  addExisting(attachments: readonly (Api.MessageAttachment | Api.StagedAttachment)[]): void;
  save(): object[];
  restore(saved: readonly object[]): void;
  refuse(mediaIds: readonly string[]): void;
  retry(key: number): void;
  remove(key: number): void;
  clear(): void;
  clearFailed(): void;
  take(): Api.MessageAttachment[];
  settled(): Promise<void>;
  whole(options?: { signal?: AbortSignal }): Promise<Api.MessageAttachment[]>;
}

export interface Answer {
  runId: string;
  /** The id that it will be stored under. */
  messageId: string | null;
  replaces: string[];
  text: string;
  html: string;
  /** The text that `html` does not hold yet. */
  afterHtml: string;
  reasoning: string;
  notices: Api.Notice[];
  citations: Api.Citation[];
  toolCalls: Api.ToolCall[];
  attachments: Api.MessageAttachment[];
}

export interface ConversationState {
  threadId: string | null;
  title: string;
  messages: Api.Message[];
  hasMore: boolean;
  queue: Api.Queue;
  answer: Answer | null;
  loading: boolean;
  reconnecting: boolean;
  error: AgentError | null;
}

type TurnFields = Pick<Api.SendFields, "model" | "pageContext">;

export class Conversation extends Store<ConversationState> {
  constructor(client: AgentClient, options?: { pageSize?: number });
  open(threadId?: string | null): Promise<void>;
  close(): void;
  refresh(): Promise<void>;
  catchUp(): Promise<void>;
  loadEarlier(): Promise<void>;
  send(
    fields: Api.SendFields,
    options?: RequestOptions & { background?: boolean },
  ): Promise<{ threadId: string }>;
  regenerate(fields?: TurnFields): Promise<{ threadId: string }>;
  continueAnswer(fields?: TurnFields): Promise<{ threadId: string }>;
  tryAgain(fields?: TurnFields): Promise<void>;
  showVersion(messageId: string, index: number): Promise<void>;
  stop(): Promise<void>;
  fork(messageId: string): Promise<void>;
  approve(toolCallId: string): Promise<void>;
  reject(toolCallId: string, reason?: string): Promise<void>;
  editQueued(messageId: string, changes: Api.QueueChanges): Promise<void>;
  removeQueued(messageId: string): Promise<void>;
  resumeQueue(): Promise<void>;
  clearQueue(): Promise<void>;
}

// Without this, a declaration file exports every name in it.
export {};
