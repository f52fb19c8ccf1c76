// Prints a TypeScript file that compiles only if the declarations name exactly what the package has.
import * as main from "agora-agent";
import * as react from "agora-agent/react";

const client = new main.AgentClient({ baseUrl: "http://app.test/" });
const [conversation, draft] = [new main.Conversation(client), new main.AttachmentDraft(client)];

function membersOf(instance) {
  const names = Object.keys(instance);
  for (
    let type = Object.getPrototypeOf(instance);
    type !== Object.prototype;
    type = Object.getPrototypeOf(type)
  )
    names.push(...Object.getOwnPropertyNames(type));
  return names.filter((name) => name !== "constructor" && !name.startsWith("_"));
}

const found = {
  "typeof main": Object.keys(main),
  "typeof react": Object.keys(react),
  "main.AgentClient": membersOf(client),
  "main.Conversation": membersOf(conversation),
  "main.AttachmentDraft": membersOf(draft),
  "main.ConversationState": Object.keys(conversation.state),
  "main.DraftState": Object.keys(draft.state),
};
console.log('import * as main from "agora-agent"; import * as react from "agora-agent/react";');
for (const [type, names] of Object.entries(found))
  console.log(`({ ${names.map((name) => `${name}: 1`)} }) satisfies Record<keyof ${type}, 1>;`);
