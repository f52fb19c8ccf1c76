import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";

import { canRetry } from "../../../agora_agent/static/agora_agent/chat/draft.js";
import { DraftStorage } from "../../../agora_agent/static/agora_agent/chat/draft-storage.js";
import { Drafts } from "../../../agora_agent/static/agora_agent/chat/drafts.js";
import { AgentError } from "../../../agora_agent/static/agora_agent/client/index.js";
import { emptyBrowser, FakeServer, gate, refusal, textFile, until, uploaded } from "./fake.js";

let server, drafts, draft, delivered, refusals, closePages;
const names = ({ files }) => files.state.items.map(({ name }) => name);
const errors = (of = draft) => of.state.pending.map(({ error }) => error?.code);

async function deliver({ threadId }, { id, text, files }) {
  if (refusals.length) throw refusals.shift();
  delivered.push({ id, threadId, text, files: files.state.ready.map(({ name }) => name) });
}

async function openTab({ owner = "alice", place = () => "" } = {}) {
  const loaded = new Drafts(server.client, new DraftStorage("test"), { deliver, place });
  if (!owner) return loaded;
  loaded.setOwner(owner);
  for (const threadId of [null, "t", "new"]) await loaded.restore(threadId);
  return loaded;
}

function loadPage(options) {
  closePages();
  return openTab(options);
}

function write(text, ...files) {
  draft.write(text);
  draft.writing.files.add(files.map(textFile));
}

beforeEach(async () => {
  closePages = emptyBrowser();
  server = new FakeServer();
  server.on("POST attachments", uploaded);
  [delivered, refusals] = [[], []];
  drafts = await loadPage();
  draft = drafts.of("t");
});

test("each chat's text, files and unfinished edit come back after a reload", async () => {
  write("Next", "a");
  await draft.state.files.settled();
  draft.edit({ id: "m", content: "Old" });
  draft.write("Changed");
  drafts.of(null).write("Elsewhere");

  const reloaded = await loadPage();

  const { text, editing } = reloaded.of("t").state;
  assert.deepEqual(
    [text, names(reloaded.of("t").state), editing.id, editing.text],
    ["Next", ["a"], "m", "Changed"],
  );
  assert.equal(reloaded.of(null).state.text, "Elsewhere");
});

test("another actor finds nothing, and the writer finds it again", async () => {
  write("Private");

  assert.ok((await loadPage({ owner: "bob" })).of("t").isEmpty);
  assert.equal((await loadPage()).of("t").state.text, "Private");
});

test("an open page shows nothing to the next person, and sends nothing as them", async () => {
  const slow = gate();
  server.on("POST attachments", (request) => slow.then(() => uploaded(request)));
  write("Sent", "a");
  const sending = draft.submit({});
  write("Private");

  drafts.setOwner("bob");
  slow.open();
  await drafts.restore("t");

  assert.deepEqual([await sending, delivered, drafts.of("t").isEmpty], [false, [], true]);
  drafts.setOwner("alice");
  await drafts.restore("t");
  assert.deepEqual([drafts.of("t").state.text, errors(drafts.of("t"))], ["Private", ["left_page"]]);
});

test("a draft is kept for a week, and then nothing is left of it", async ({ mock }) => {
  const [now, day] = [Date.now(), 86_400_000];
  write("Private");
  const clock = mock.method(Date, "now", () => now + 6.9 * day);
  await loadPage({ owner: "bob" });
  assert.match(JSON.stringify(localStorage), /Private/);

  clock.mock.mockImplementation(() => now + 7.1 * day);
  await loadPage({ owner: "bob" });

  assert.doesNotMatch(JSON.stringify(localStorage), /Private/);
});

test("two open tabs keep their own drafts, and neither is lost when both close", async () => {
  write("First tab");
  const second = (await openTab()).of("t");
  assert.ok(second.isEmpty);
  second.write("Second tab");

  const { text } = (await loadPage()).of("t").state;

  assert.deepEqual(text.split("\n").sort(), ["First tab", "Second tab"]);
  assert.equal((await loadPage()).of("t").state.text, text);
});

test("a new chat's draft stays with the address that it was written at", async () => {
  let address = "/ticket/1";
  const fresh = (await loadPage({ place: () => address })).of(null);
  fresh.state.files.add([textFile("a")]);
  address = "/ticket/2";
  await fresh.state.files.settled();

  assert.ok((await loadPage({ place: () => "/ticket/2" })).of(null).isEmpty);
  assert.deepEqual(names((await loadPage({ place: () => "/ticket/1" })).of(null).state), ["a"]);
});

test("a new chat whose first message is on its way is not the next new chat", async () => {
  server.on("POST attachments", gate);
  draft = drafts.of(null);
  write("First", "slow");
  draft.submit({});

  drafts.chooseNewChat();
  drafts.of(null).write("Second");
  draft.takeBack(draft.state.pending[0].id);

  for (const page of [drafts, await loadPage()]) {
    page.chooseNewChat();
    const others = page.withoutThread.map(({ state }) => state.text);
    assert.deepEqual([page.of(null).state.text, others], ["Second", ["First"]]);
  }
});

test("removing an upload deletes it only if no draft of any tab holds it", async () => {
  write("", "here", "there", "alone");
  const [here, there] = await draft.state.files.whole();
  drafts.of(null).state.files.addExisting([here]);
  (await openTab()).of("new").state.files.addExisting([there]);

  draft.state.files.clear();

  await until(() => server.sentTo("DELETE attachments/id-alone").length);
  await new Promise(setImmediate);
  assert.equal(server.requests.filter(({ route }) => route.startsWith("DELETE")).length, 1);
});

test("what is typed before the server says who is here joins what was saved", async () => {
  write("Saved");
  const early = await loadPage({ owner: null });
  early.of("t").write("Typed");

  early.setOwner("alice");
  await early.restore("t");

  assert.equal(early.of("t").state.text, "Saved\nTyped");
});

test("blocked storage costs only the reload", async () => {
  globalThis.localStorage = undefined;
  draft = (await loadPage()).of("t");
  write("Hello");

  assert.equal(await draft.submit({}), true);
});

test("a message is fixed when it is sent, and later ones keep their order", async () => {
  const slow = gate();
  server.on("POST attachments", (request) => slow.then(() => uploaded(request)));
  write("Fir\0st", "a");
  draft.submit({});
  write("Second");
  const last = draft.submit({});
  write("Unfinis");

  slow.open();
  await last;

  assert.deepEqual(
    delivered.map(({ text, files }) => [text, files]),
    [
      ["First", ["a"]],
      ["Second", []],
    ],
  );
  assert.deepEqual([draft.state.text, draft.state.pending], ["Unfinis", []]);
});

test("a refused file fails its message and holds back the next, until both are retried", async () => {
  server.on("POST attachments", refusal(429, "rate_limited"), uploaded);
  write("First", "a");
  const first = draft.submit({});
  write("Second");

  assert.deepEqual(await Promise.all([first, draft.submit({})]), [false, false]);
  assert.deepEqual([errors(), delivered], [["rate_limited", "held_back"], []]);

  draft.retry(draft.state.pending[0].id);
  await until(() => delivered.length === 2);
  assert.deepEqual(
    delivered.map(({ text }) => text),
    ["First", "Second"],
  );
});

test("the file that the server refuses to send is marked", async () => {
  refusals.push(new AgentError("attachment_forbidden", "No.", { status: 403, mediaIds: ["gone"] }));
  draft.state.files.addExisting(["kept", "gone"].map((name) => ({ mediaId: name, name })));

  await draft.submit({});

  const [message] = draft.state.pending;
  assert.deepEqual(
    message.files.state.items.map(({ status }) => status),
    ["ready", "failed"],
  );
  assert.equal(canRetry(message), false);
});

test("cancelling puts a message back ahead of what was written since", async () => {
  server.on("POST attachments", gate, uploaded);
  write("First", "slow");
  const sending = draft.submit({});
  await until(() => server.sentTo("POST attachments").length);
  write("Since", "quick");
  await draft.state.files.settled();

  draft.takeBack(draft.state.pending[0].id);

  assert.equal(await sending, false);
  assert.deepEqual(
    [draft.state.text, names(draft.state), delivered],
    ["First\nSince", ["slow", "quick"], []],
  );
  assert.deepEqual(server.sentTo("DELETE attachments/id-quick"), []);
});

test("after a reload a pending message has failed, keeps its id, and goes if it did arrive", async () => {
  refusals.push(new AgentError("network", "No."));
  write("Hello");
  await draft.submit({});
  const [{ id }] = draft.state.pending;

  const [retried, arrived] = [(await loadPage()).of("t"), (await loadPage()).of("t")];
  assert.deepEqual([errors(retried), delivered], [["left_page"], []]);
  retried.retry(id);
  arrived.confirm(new Set([id]));

  await until(() => delivered.length);
  assert.deepEqual([delivered[0].id, arrived.isEmpty], [id, true]);
});

test("a new chat's draft follows it to its id", async () => {
  const fresh = drafts.of(null);
  fresh.write("Typed meanwhile");

  drafts.assign(fresh, "new");

  const reloaded = await loadPage();
  assert.deepEqual([reloaded.of("new").state.text, reloaded.of(null).isEmpty], ["Typed meanwhile", true]);
});

test("all that was written in a deleted chat moves to the new one", async () => {
  refusals.push(new AgentError("not_found", "No.", { status: 404 }));
  write("Sent", "a");
  await draft.submit({});
  write("Next");
  draft.edit({ id: "m", content: "Edited" });

  drafts.rescue("t");

  const reloaded = await loadPage();
  assert.deepEqual(
    [reloaded.of(null).state.text, names(reloaded.of(null).state)],
    ["Sent\nEdited\nNext", ["a"]],
  );
  assert.ok(reloaded.of("t").isEmpty);
});

test("an edit shows a file that is gone as failed", async () => {
  draft.edit({ id: "m", content: "Old", attachments: [{ mediaId: "m", name: "a", url: "" }] });

  await assert.rejects(draft.writing.files.whole(), { code: "file_gone" });
  await until(() => server.sentTo("GET config").length);
  await server.client.config();
  assert.equal(draft.writing.files.state.failed, true);
});
