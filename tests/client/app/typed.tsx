// Compiled with `tsc --strict`, never run. Each expected error shows that a type is not `any`.
import { AgentClient, AgentError, AttachmentDraft, Conversation, type Message } from "agora-agent";
import { AgentProvider, useAgentClient, useAttachments, useConversation } from "agora-agent/react";

const client = new AgentClient({ baseUrl: "/agent/", headers: async () => ({ Authorization: "Token a" }) });

export async function ask(file: File): Promise<string> {
  let text = "";
  try {
    const attachment = await client.upload(file, { onProgress: (fraction) => fraction.toFixed() });
    const sent = await client.send({ message: "What is this?", attachments: [attachment] });
    if (!sent.frames) return sent.messageId;
    for await (const frame of sent.frames) {
      if (frame.kind === "text") text += frame.text;
      // @ts-expect-error Only some frames have text.
      text += frame.text;
    }
  } catch (error) {
    if (error instanceof AgentError && error.retryable) return error.code;
  }
  return text;
}

export const messages: Message[] = new Conversation(client, { pageSize: 20 }).state.messages;
// @ts-expect-error It takes files.
new AttachmentDraft(client).add(["a.txt"]);
// @ts-expect-error The address is required.
new AgentClient({});

function Chat({ threadId }: { threadId?: string }) {
  const chat = useConversation(threadId);
  const files = useAttachments();
  const address: string = useAgentClient().url("vercel");
  // @ts-expect-error The limits are null at first.
  files.limits.maxBytes;
  return (
    <form action={address} onSubmit={() => chat.send({ message: "Hello", attachments: files.take() })}>
      {chat.answer?.toolCalls.map(({ id, name }) => (
        <button onClick={() => chat.approve(id)}>{name}</button>
      ))}
      {files.items.map((item) => (
        <progress key={item.key} value={item.progress} />
      ))}
      <input type="file" onChange={(event) => files.add(event.target.files ?? [])} />
    </form>
  );
}

export const app = (
  <AgentProvider baseUrl="/agent/">
    <Chat />
  </AgentProvider>
);
