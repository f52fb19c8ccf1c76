// The published clients, unmodified, against a running site: node front-ends.js CLIENT BASE_URL TOKEN PHOTO
// `[[...]]` in a message steers the test provider.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const [which, base, token, photoPath] = process.argv.slice(2);
const headers = { Authorization: `Token ${token}` };
const photo = readFileSync(photoPath).toString("base64");

const get = async (path) => (await fetch(new URL(path, base), { headers })).json();

const cancel = (runId) => fetch(`${base}chat/${runId}/cancel`, { method: "POST", headers });

async function until(condition) {
  while (!(await condition())) await new Promise((resolve) => setTimeout(resolve, 20));
}

async function upload(name, content) {
  const body = new FormData();
  body.append("file", new Blob([content]), name);
  return (await fetch(`${base}attachments`, { method: "POST", headers, body })).json();
}

const TERMS = Buffer.from("Late delivery is fined.\nThe penalty is 8,415 crowns.\n").toString("base64");

async function assertOpens(url) {
  assert.equal((await fetch(url)).headers.get("Content-Type"), "image/png");
}

async function aiSdk(sdk, Chat) {
  const open = async (id = sdk.generateId()) => {
    const messages = await get(`vercel/${id}`);
    if (messages.length) await sdk.validateUIMessages({ messages });
    const transport = new sdk.DefaultChatTransport({ api: `${base}vercel`, headers });
    const sendAutomaticallyWhen = sdk.lastAssistantMessageIsCompleteWithApprovalResponses;
    return new Chat({ id, messages, transport, sendAutomaticallyWhen });
  };
  const part = (chat, type) => chat.lastMessage.parts.find((found) => found.type === type);
  const textOf = (message) =>
    (message?.parts ?? []).flatMap((found) => (found.type === "text" ? found.text : [])).join("|");
  const shape = (message) => [
    message.id,
    textOf(message),
    message.parts.flatMap(({ type, state }) => (type === "step-start" ? [] : `${type} ${state}`)).sort(),
  ];
  /** What the client built from the streams is what a reload gives it. */
  async function settled(chat, ...texts) {
    assert.ifError(chat.error);
    assert.deepEqual(chat.messages.map(textOf).slice(-texts.length), texts);
    assert.deepEqual((await open(chat.id)).messages.map(shape), chat.messages.map(shape));
  }
  const say = async (text, options) => {
    const chat = await open();
    await chat.sendMessage({ text }, options);
    return chat;
  };

  const chat = await open();
  const files = [{ type: "file", mediaType: "image/png", filename: "photo.png", url: `data:image/png;base64,${photo}` }];
  await chat.sendMessage({ text: "[[say=One]]", files });
  await settled(chat, "One");
  assert.equal(part(chat, "reasoning").text, "Let me think.");
  await chat.sendMessage({ text: "[[say=Two]]" });
  await chat.regenerate();
  await settled(chat, "[[say=One]]", "One", "[[say=Two]]", "Two");
  await chat.sendMessage({ text: "[[say=Edited]]", files, messageId: chat.messages[0].id });
  await settled(chat, "[[say=Edited]]", "Edited");
  assert.equal((await get("attachments")).length, 1);
  await assertOpens((await open(chat.id)).messages[0].parts[0].url);

  const blind = await open();
  const { mediaId, url } = await upload("up.png", Buffer.from(photo, "base64"));
  const named = { type: "file", mediaType: "image/png", url, providerMetadata: { agora: { mediaId } } };
  await blind.sendMessage({ text: "[[say=Unseen]]", files: [named] }, { body: { model: "plain" } });
  await settled(blind, "Unseen");
  assert.equal(part(blind, "data-attachment-degraded").data.name, "up.png");

  const citing = await open();
  const terms = { type: "file", mediaType: "text/plain", filename: "terms.txt", url: `data:;base64,${TERMS}` };
  await citing.sendMessage({ text: "What is the penalty?", files: [terms] });
  assert.ifError(citing.error);
  const source = part(citing, "source-document");
  const { verified, line } = source.providerMetadata.agora;
  assert.deepEqual([source.filename, verified, line], ["terms.txt", true, 2]);
  assert.deepEqual(part(await open(citing.id), "source-document"), source);

  const order = await say("[[call=find_order arg_number=7 say=Shipped]]");
  await settled(order, "Shipped");
  assert.deepEqual(part(order, "tool-find_order").output, { number: 7, state: "shipped" });
  await order.regenerate();
  assert.ifError(order.error);
  assert.equal(part(order, "tool-find_order").state, "output-available");
  const note = await say("[[call=take_note say=Noted]]");
  await settled(note, "Noted");
  assert.equal(part(note, "tool-take_note").output, null);
  const chart = await say("[[call=draw_chart]]");
  await settled(chart, "This is the answer.");
  await assertOpens(part(chart, "file").url);

  for (const approved of [true, false]) {
    const asked = await say("[[call=refund arg_number=7 say=Over]]");
    await settled(asked, "");
    const reloaded = approved ? asked : await open(asked.id);
    await reloaded.addToolApprovalResponse({ id: part(reloaded, "tool-refund").approval.id, approved });
    await until(() => reloaded.error || (textOf(reloaded.lastMessage) && reloaded.status === "ready"));
    await settled(reloaded, "Over");
    assert.equal(part(reloaded, "tool-refund").state, approved ? "output-available" : "output-denied");
  }

  const failed = await say("[[status=401]]");
  assert.match(failed.error.message, /model|provider/i);
  const refused = await say("Hello", { body: { model: "none" } });
  assert.equal(JSON.parse(refused.error.message).code, "model_not_allowed");

  // A reload in mid-answer, of a first run and of one that follows an approval.
  const slowly = "chunks=5 delay=0.2";
  for (const text of [`[[${slowly}]]`, `[[call=refund arg_number=7 ${slowly}]]`]) {
    const left = await open();
    const sent = left.sendMessage({ text });
    if (text.includes("refund")) {
      await sent;
      await left.addToolApprovalResponse({ id: part(left, "tool-refund").approval.id, approved: true });
    }
    await until(() => left.error || textOf(left.lastMessage).startsWith("1"));
    await left.stop();
    const reloaded = await open(left.id);
    await reloaded.resumeStream();
    assert.ifError(reloaded.error);
    assert.deepEqual(reloaded.messages.map(textOf), [text, "1 2 3 4 5 "]);
    assert.equal(part(reloaded, "tool-refund")?.output, text.includes("refund") ? "Refunded 7." : undefined);
  }

  const stopped = await open();
  stopped.sendMessage({ text: "[[chunks=5 hold=1]]" });
  await until(() => stopped.error || textOf(stopped.lastMessage) === "1 ");
  await stopped.stop();
  await stopped.sendMessage({ text: "[[say=Next]]" });
  assert.deepEqual((await open(stopped.id)).messages.map(textOf).slice(1), ["1 ", "[[say=Next]]", "Next"]);

  const cancelled = await open();
  const held = cancelled.sendMessage({ text: "[[chunks=5 hold=1]]" });
  await until(() => cancelled.error || textOf(cancelled.lastMessage) === "1 ");
  await cancel(cancelled.lastMessage.metadata.runId);
  await held;
  assert.ifError(cancelled.error);
  const kept = (await open(cancelled.id)).lastMessage;
  assert.deepEqual([kept.id, textOf(kept), kept.metadata.status], [cancelled.lastMessage.id, "1 ", "cancelled"]);
}

async function agUi({ HttpAgent }) {
  const having = (agent, role) => agent.messages.filter((message) => message.role === role);
  const answer = (agent) => having(agent, "assistant").at(-1).content;
  const activity = (agent, type) => agent.messages.find((message) => message.activityType === type).content;
  let threadId, runId;
  const noting = async (...request) => {
    const response = await fetch(...request);
    threadId = response.headers.get("X-Agent-Thread-Id");
    runId = response.headers.get("X-Agent-Run-Id");
    return response;
  };
  const stored = async () => (await get(`threads/${threadId}`)).messages.map((message) => message.content);
  async function say(content, parameters, subscriber) {
    const agent = new HttpAgent({ url: `${base}ag-ui`, headers, fetch: noting });
    agent.addMessage({ id: "first", role: "user", content });
    await agent.runAgent(parameters, subscriber);
    return agent;
  }

  const image = { type: "image", source: { type: "data", value: photo, mimeType: "image/png" } };
  const agent = await say([{ type: "text", text: "[[say=One]]" }, image]);
  assert.deepEqual([answer(agent), having(agent, "reasoning")[0].content], ["One", "Let me think."]);
  agent.addMessage({ id: "second", role: "user", content: "[[say=Two]]" });
  await agent.runAgent();
  agent.setMessages(agent.messages.slice(0, agent.messages.findIndex(({ id }) => id === "second") + 1));
  await agent.runAgent();
  assert.deepEqual([answer(agent), await stored()], ["Two", ["[[say=One]]", "One", "[[say=Two]]", "Two"]]);
  agent.setMessages([{ id: "first", role: "user", content: [{ type: "text", text: "[[say=Edited]]" }, image] }]);
  await agent.runAgent();
  assert.deepEqual([answer(agent), await stored()], ["Edited", ["[[say=Edited]]", "Edited"]]);
  assert.equal((await get("attachments")).length, 1);

  const { mediaId } = await upload("up.png", Buffer.from(photo, "base64"));
  const named = { type: "image", source: { type: "file", value: mediaId } };
  const blind = await say([named], { forwardedProps: { model: "plain" } });
  assert.equal(activity(blind, "attachment-degraded").name, "up.png");

  const source = { type: "data", value: TERMS, mimeType: "text/plain" };
  const terms = { type: "document", source, metadata: { filename: "terms.txt" } };
  const { name, verified, line } = activity(await say([{ type: "text", text: "What is the penalty?" }, terms]), "citation");
  assert.deepEqual([name, verified, line], ["terms.txt", true, 2]);

  const order = await say("[[call=find_order arg_number=7 say=Shipped]]");
  assert.equal(having(order, "assistant")[0].toolCalls[0].function.name, "find_order");
  assert.deepEqual(JSON.parse(having(order, "tool")[0].content), { number: 7, state: "shipped" });
  assert.equal(answer(order), "Shipped");
  await assertOpens(activity(await say("[[call=draw_chart]]"), "attachment").url);

  for (const approved of [true, false]) {
    const asked = await say("[[call=refund arg_number=7 say=Over]]");
    const [{ id: interruptId }] = asked.pendingInterrupts;
    await asked.runAgent({ resume: [{ interruptId, status: "resolved", payload: { approved } }] });
    assert.deepEqual([answer(asked), asked.pendingInterrupts], ["Over", []]);
    assert.equal(having(asked, "tool")[0].content === "Refunded 7.", approved);
  }

  let failure;
  await say("[[status=401]]", {}, { onRunErrorEvent: ({ event }) => void (failure = event) });
  assert.equal(failure.code, "run_failed");

  const cancelled = await say("[[chunks=5 hold=1]]", {}, { onTextMessageContentEvent: () => void cancel(runId) });
  cancelled.addMessage({ id: "second", role: "user", content: "[[say=Next]]" });
  await cancelled.runAgent();
  assert.deepEqual((await stored()).slice(1), ["1 ", "[[say=Next]]", "Next"]);
  assert.deepEqual(having(cancelled, "assistant").map(({ content }) => content), ["1 ", "Next"]);
}

if (which === "ag-ui") {
  await agUi(await import("@ag-ui/client"));
} else if (which === "ai") {
  await aiSdk(await import("ai"), (await import("@ai-sdk/react")).Chat);
} else {
  await aiSdk(await import("ai-6"), (await import("ai-6-react")).Chat);
}
