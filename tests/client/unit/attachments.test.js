import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";

import { AttachmentDraft } from "../../../agora_agent/static/agora_agent/client/index.js";
import { CONFIG, dropped, FakeServer, gate, refusal, textFile, until, uploaded } from "./fake.js";

let server, draft;
const statuses = (of = draft) => of.state.items.map(({ status, error }) => error?.code ?? status);

beforeEach(() => {
  server = new FakeServer();
  draft = new AttachmentDraft(server.client);
});

test("a file that gave up can be retried, and one refused for good cannot", async () => {
  server.on("POST attachments", ({ body }) =>
    body.get("file").name === "a" ? dropped() : refusal(422, "rejected")(),
  );
  draft.add([textFile("a"), textFile("b")]);
  await draft.settled();
  assert.deepEqual(statuses(), ["network", "rejected"]);
  assert.deepEqual(
    draft.state.items.map(({ canRetry }) => canRetry),
    [true, false],
  );

  server.on("POST attachments", uploaded);
  draft.retry(draft.state.items[0].key);
  await draft.settled();

  assert.deepEqual([statuses(), draft.state.failed], [["ready", "rejected"], true]);
  assert.deepEqual(
    draft.take().map(({ name }) => name),
    ["a"],
  );
});

test("a file past the count waits for a place, and a removed upload is deleted", async () => {
  server.on("POST attachments", uploaded);
  draft.add(["a", "b", "c", "d"].map(textFile));
  await draft.settled();
  assert.deepEqual(statuses(), ["ready", "ready", "ready", "too_many_attachments"]);

  draft.remove(draft.state.items[0].key);
  draft.retry(draft.state.items[2].key);

  assert.deepEqual(
    (await draft.whole()).map(({ name }) => name),
    ["b", "c", "d"],
  );
  assert.equal(server.sentTo("DELETE attachments/id-a").length, 1);
});

test("waiting for the whole ends at the first failure", async () => {
  server.on("POST attachments", gate, refusal(422, "rejected"));
  draft.add([textFile("slow"), textFile("bad")]);

  await assert.rejects(draft.whole(), { code: "rejected" });
});

test("what is saved has no link, and only files that arrived come back ready", async () => {
  const replies = { a: uploaded, b: refusal(422, "rejected"), c: gate };
  server.on("POST attachments", (request) => replies[request.body.get("file").name](request));
  draft.add(["a", "b", "c"].map(textFile));
  await until(() => statuses().join() === "ready,rejected,uploading");

  const saved = JSON.stringify(draft.save());
  const restored = new AttachmentDraft(server.client);
  restored.restore(JSON.parse(saved));
  await restored.settled();

  assert.doesNotMatch(saved, /signed/);
  assert.deepEqual(statuses(restored), ["ready", "rejected", "interrupted"]);
});

test("a Word document is refused early only where nothing can read one", async () => {
  const document = new File(["PK\x03\x04..."], "a.docx");
  await assert.rejects(server.client.upload(document), { code: "unsupported_type" });

  server = new FakeServer();
  const readableContentTypes = ["application/vnd.openxmlformats-officedocument.wordprocessingml.document"];
  server.on("GET config", { ...CONFIG, attachments: { ...CONFIG.attachments, readableContentTypes } });
  server.on("POST attachments", uploaded);

  assert.equal((await server.client.upload(document)).name, "a.docx");
});
