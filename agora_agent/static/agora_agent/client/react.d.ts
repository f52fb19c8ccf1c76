import type { ReactElement, ReactNode } from "react";

import type * as Client from "./index.js";

type Actions<Store, Hidden extends string> = Omit<Store, "state" | "getSnapshot" | "subscribe" | Hidden>;

/** The AI SDK's `FileUIPart`, naming an upload. */
export interface FilePart {
  type: "file";
  mediaType: string;
  filename: string;
  url: string;
  providerMetadata: { agora: { mediaId: string } };
}

export function AgentProvider(
  props: ({ client: Client.AgentClient } | Client.ClientOptions) & { children?: ReactNode },
): ReactElement;

export function useAgentClient(): Client.AgentClient;

export function useConversation(
  threadId?: string | null,
  options?: { pageSize?: number },
): Client.ConversationState & Actions<Client.Conversation, "close">;

export function useAttachments(): Client.DraftState &
  Actions<Client.AttachmentDraft, "save" | "restore" | "whole"> & {
    /** Null until the server has answered. */
    limits: Client.AttachmentLimits | null;
    takeFileParts(): FilePart[];
  };

export {};
