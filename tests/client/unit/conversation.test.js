import assert from "node:assert/strict";
import { afterEach, beforeEach, test } from "node:test";

import { Conversation } from "../../../agora_agent/static/agora_agent/client/index.js";
import { dropped, FakeServer, gate, notFound, refusal, Stream, thread, until } from "./fake.js";

let server, conversation, streams;
const ids = () => conversation.state.messages.map(({ id }) => id);
const stream = (runId, threadId = "t") => streams[streams.push(new Stream(runId, threadId)) - 1];
const finished = (runId, threadId) => () => new Stream(runId, threadId).event("done").response;

beforeEach(() => {
  server = new FakeServer();
  conversation = new Conversation(server.client, { pageSize: 2 });
  streams = [];
});
afterEach(() => {
  conversation.close();
  for (const open of streams) open.event("done");
});

async function openWith(...replies) {
  server.on("GET threads/t", ...replies);
  await conversation.open("t");
}

test("a send whose answer is lost is repeated under one id", async () => {
  const cutBeforeMeta = () => new Response("");
  server.on("POST chat", dropped, cutBeforeMeta, finished("q1", "t"));
  server.on("GET threads/t", thread("t", ["q1", "a1"]));

  assert.deepEqual(await conversation.send({ message: "Hello" }), { threadId: "t" });

  const sent = server.sentTo("POST chat").map(({ json }) => json.clientMessageId);
  assert.equal(sent.length, 3);
  assert.match(sent[0], /^.{16,100}$/);
  assert.equal(new Set(sent).size, 1);
  await until(() => ids().length === 2);
  await conversation.send({ message: "Hello" });
  assert.notEqual(server.sentTo("POST chat").at(-1).json.clientMessageId, sent[0]);
});

test("a send that stalls is given up and repeated", async ({ mock }) => {
  await server.client.config();
  const stalled = gate();
  server.on("POST chat", () => (stalled.open(), gate()), Response.json({ threadId: "t" }, { status: 202 }));
  mock.timers.enable({ apis: ["setTimeout"] });

  const sending = server.client.send({ message: "Hello" });
  await stalled;
  mock.timers.tick(45_000);
  mock.timers.reset();

  assert.deepEqual(await sending, { threadId: "t" });
});

test("the app's own refusal is not repeated, and keeps its details", async () => {
  server.on(
    "POST chat",
    refusal(503, "runner_unavailable"),
    refusal(429, "token_quota_exceeded", { resetsAt: "noon" }),
  );

  await assert.rejects(conversation.send({ message: "Hello" }), { code: "runner_unavailable" });
  await assert.rejects(conversation.send({ message: "Hello" }), { resetsAt: "noon" });
});

for (const [name, act] of Object.entries({
  regenerate: () => conversation.regenerate(),
  continue: () => conversation.continueAnswer(),
  edit: () => conversation.send({ message: "Changed", replaceFrom: "q1" }),
})) {
  test(`${name} names the last message seen, and catches up when refused`, async () => {
    await openWith(thread("t", ["q1", "a1"]), thread("t", ["q1", "a1", "q2", "a2"]));
    server.on("POST chat", refusal(409, "thread_changed"));

    await assert.rejects(act(), { code: "thread_changed", retryable: false });

    assert.equal(server.sentTo("POST chat")[0].json.lastMessageId, "a1");
    assert.deepEqual(ids(), ["q1", "a1", "q2", "a2"]);
  });
}

test("messages go to the thread that they were written in", async () => {
  const slow = gate();
  server.on("POST chat", () => slow.then(finished("q1", "new")), finished("q2", "new"));
  const sends = [conversation.send({ message: "One" }), conversation.send({ message: "Two" })];
  await openWith(thread("t", ["q9"]));

  slow.open();
  await Promise.all(sends);
  await conversation.send({ message: "Three", threadId: null });

  assert.deepEqual(
    server.sentTo("POST chat").map(({ json }) => json.threadId),
    [undefined, "new", undefined],
  );
  assert.deepEqual([conversation.state.threadId, ids()], ["t", ["q9"]]);
});

test("catching up reads only a thread that changed, and notices its deletion", async () => {
  await openWith(thread("t", ["q1"]), thread("t", ["q1", "a1"], { version: 2 }));
  server.on("GET threads/t/summary", { version: 1 }, dropped, { version: 2 }, notFound);

  await conversation.catchUp();
  await conversation.catchUp();
  assert.deepEqual([ids(), conversation.state.error], [["q1"], null]);
  await conversation.catchUp();
  assert.deepEqual(ids(), ["q1", "a1"]);
  await conversation.catchUp();
  assert.equal(conversation.state.error.code, "not_found");
});

test("a lost connection's error clears when it is back, and a failed turn's does not", async () => {
  await openWith(dropped, thread("t", ["q1"]));
  server.on("GET threads/t/summary", { version: 1 });
  assert.equal(conversation.state.error.code, "network");

  await conversation.catchUp();
  assert.deepEqual([ids(), conversation.state.error], [["q1"], null]);

  server.on(
    "POST chat",
    new Stream("r", "t").event("error", { code: "run_failed", message: "No." }).response,
  );
  await conversation.regenerate();
  await until(() => !conversation.state.answer);
  await conversation.catchUp();
  assert.equal(conversation.state.error.code, "run_failed");
});

test("earlier pages stay for as long as the newest joins on to them", async () => {
  await openWith(
    thread("t", ["q2", "a2"], { hasMore: true }),
    thread("t", ["q1", "a1"], { hasMore: false }),
    thread("t", ["a2", "q3"], { hasMore: true }),
    thread("t", ["q7", "a7"], { hasMore: true }),
  );

  await conversation.loadEarlier();
  await conversation.refresh();
  assert.deepEqual([ids(), conversation.state.hasMore], [["q1", "a1", "q2", "a2", "q3"], false]);
  assert.deepEqual(server.sentTo("GET threads/t")[1].query, { html: "0", limit: "2", before: "q2" });

  await conversation.refresh();
  assert.deepEqual([ids(), conversation.state.hasMore], [["q7", "a7"], true]);
});

test("an answer that is being replaced is hidden, and is back if the run fails", async () => {
  const run = stream("r").frames({ kind: "step-start", messageId: "a2", replaces: ["a1"] });
  server.on("GET chat/r/stream", run.response);
  await openWith(thread("t", ["q1", "a1"], { activeRunId: "r" }));
  await until(() => conversation.state.answer.messageId);
  await conversation.refresh();
  assert.deepEqual(ids(), ["q1"]);

  streams.pop().event("error", { code: "run_failed", message: "No." });

  await until(() => !conversation.state.answer);
  assert.deepEqual(ids(), ["q1", "a1"]);
});

test("the run after an approval adds to the stored answer", async () => {
  const waiting = { id: "c", name: "refund", state: "awaiting_approval" };
  const stored = { id: "a1", role: "assistant", content: "First. ", toolCalls: [waiting] };
  await openWith(thread("t", ["q1", stored]), thread("t", ["q1", stored], { activeRunId: "r" }));
  const run = stream("r").frames(
    { kind: "step-start", messageId: "a1", continues: true },
    { kind: "tool-output", id: "c", output: "Paid" },
    { kind: "attachment", mediaId: "m", name: "receipt.pdf" },
    { kind: "step-start" },
    { kind: "tool-input-start", id: "d", name: "mail" },
    { kind: "tool-output-error", id: "d", error: "No", rejected: true },
    { kind: "text", text: "Second." },
  );
  server.on("POST tool-call/approve", { runId: "r" });
  server.on("GET chat/r/stream", run.response);

  await conversation.approve("c");

  await until(() => conversation.state.answer.text === "First. Second.");
  const { messageId, toolCalls, attachments } = conversation.state.answer;
  assert.deepEqual(
    toolCalls.map(({ name, state }) => `${name} ${state}`),
    ["refund done", "mail rejected"],
  );
  assert.deepEqual([ids(), messageId, attachments[0].name], [["q1"], "a1", "receipt.pdf"]);
  run.frames({ kind: "text-replace", text: "Changed." });
  await until(() => conversation.state.answer.text === "Changed.");
});

test("a read of a thread that was left changes nothing", async () => {
  const slow = gate();
  server.on("GET threads/old", () => slow.then(() => thread("old", ["q0"])));
  const opening = conversation.open("old");
  await openWith(thread("t", ["q1"]));

  slow.open();
  await opening;

  assert.deepEqual([conversation.state.title, ids()], ["t", ["q1"]]);
});

const failing = (...frames) => {
  const run = new Stream("r", "t").frames(...frames);
  return run.event("error", { code: "run_failed", message: "No." }).response;
};

for (const [name, act, repeated] of [
  ["Continue", () => conversation.continueAnswer(), "continue"],
  ["Regenerate", () => conversation.regenerate(), "regenerate"],
  ["an edit", () => conversation.send({ message: "Changed", replaceFrom: "q1" }), "regenerate"],
]) {
  test(`trying again after ${name} failed sends ${repeated}`, async () => {
    await openWith(thread("t", ["q1", "a1"]));
    server.on("POST chat", failing(), finished("r2", "t"));
    await act();
    await until(() => !conversation.state.answer);

    await conversation.tryAgain();

    assert.equal(server.sentTo("POST chat")[1].json[repeated], true);
  });
}

test("trying again after an approved run failed goes on with its answer", async () => {
  server.on("GET chat/r/stream", failing({ kind: "step-start", messageId: "a1", continues: true }));
  server.on("POST chat", finished("r2", "t"));
  await openWith(thread("t", ["q1", "a1"], { activeRunId: "r" }));
  await until(() => !conversation.state.answer);

  await conversation.tryAgain();

  assert.equal(server.sentTo("POST chat")[0].json.continue, true);
});

test("an approval is off offer as soon as the next message is sent", async () => {
  const toolCalls = [{ id: "c", state: "awaiting_approval" }];
  await openWith(thread("t", ["q1", { id: "a1", status: "awaiting_approval", toolCalls }]));
  server.on("POST chat", stream("q2").response);

  await conversation.send({ message: "Never mind" });

  assert.deepEqual(conversation.state.messages[1].toolCalls, [{ id: "c", state: "rejected", skipped: true }]);
});

test("a message for another new thread leaves the one on show alone", async () => {
  server.on("POST chat", finished("q1", "other"));

  await conversation.send({ message: "Hello", threadId: null }, { background: true });

  assert.deepEqual([conversation.state.threadId, ids()], [null, []]);
});
