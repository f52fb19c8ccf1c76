import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";

import { AgentClient } from "../../../agora_agent/static/agora_agent/client/index.js";
import { CONFIG, dropped, FakeServer, gate, refusal, textFile, until } from "./fake.js";

const file = new File(["ten bytes!"], "a.txt");
let server, client, stored;

const offset = () => new Response(null, { status: 204, headers: { "Upload-Offset": stored.length } });

async function append({ headers, body }) {
  assert.equal(headers["Upload-Offset"], stored.length);
  stored += await body.text();
  return offset();
}

beforeEach(() => {
  server = new FakeServer();
  client = new AgentClient({ baseUrl: "http://app.test/", retryDelays: [0, 0], chunkBytes: 4 });
  server.on("GET config", { ...CONFIG, attachments: { ...CONFIG.attachments, upload: "resumable" } });
  server.on("POST attachments/uploads", () => {
    stored = "";
    return { mediaId: "m", location: "http://app.test/uploads/m" };
  });
  server.on("HEAD uploads/m", offset);
  server.on("PATCH uploads/m", append);
  server.on("POST attachments/uploads/m/complete", { mediaId: "m" });
});

test("a chunk whose answer was lost is not sent twice", async () => {
  const progress = [];
  server.on("PATCH uploads/m", append, (request) => append(request).then(dropped), append);

  assert.deepEqual(await client.upload(file, { onProgress: (part) => progress.push(part) }), { mediaId: "m" });
  assert.deepEqual([stored, [...new Set(progress)]], ["ten bytes!", [0.4, 0.8, 1]]);
});

test("an upload that gave up goes on from where it was", async () => {
  server.on("PATCH uploads/m", append, dropped);
  await assert.rejects(client.upload(file), { code: "network", cause: new TypeError("fetch failed") });

  server.on("PATCH uploads/m", append);
  await client.upload(file);
  assert.deepEqual([stored, server.sentTo("POST attachments/uploads").length], ["ten bytes!", 1]);
});

test("an upload that expired meanwhile starts again", async () => {
  server.on("PATCH uploads/m", append, dropped);
  await assert.rejects(client.upload(file), { code: "network" });

  server.on("HEAD uploads/m", refusal(410, "gone"));
  server.on("PATCH uploads/m", append);
  await client.upload(file);
  assert.deepEqual([stored, server.sentTo("POST attachments/uploads").length], ["ten bytes!", 2]);
});

test("an aborted upload is freed on the server", async () => {
  const controller = new AbortController();
  const upload = client.upload(file, { signal: controller.signal, onProgress: () => controller.abort() });

  await assert.rejects(upload, { name: "AbortError" });
  await until(() => server.sentTo("DELETE attachments/uploads/m").length);
  assert.equal(stored, "ten ");
});

test("a caller's mistake is not blamed on the network", async () => {
  const badToken = new AgentClient({ baseUrl: "http://app.test/", headers: { Authorization: "a\nb" } });
  await assert.rejects(badToken.upload(textFile("a")), TypeError);
  await assert.rejects(new AgentClient({ baseUrl: "/agent/" }).upload(textFile("a")), /absolute URL/);
  await assert.rejects(client.upload(Buffer.from("text")), /new File/);
});

test("a page that is rendered on a server can name a route", () => {
  assert.equal(new AgentClient({ baseUrl: "/agent" }).url("vercel"), "/agent/vercel");
});

test("a chunk that hangs is given up, and a slow link is then given longer", async ({ mock }) => {
  await client.config();
  const [hung, slow, arrives] = [gate(), gate(), gate()];
  const slowly = (request) => (slow.open(), arrives.then(() => append(request)));
  server.on("PATCH uploads/m", () => (hung.open(), gate()), slowly, append);
  mock.timers.enable({ apis: ["setTimeout"] });
  const onReconnecting = () => setImmediate(() => mock.timers.tick(0));

  const upload = client.upload(file, { onReconnecting });
  await hung;
  mock.timers.tick(15_000);
  await slow;
  mock.timers.tick(29_000);
  arrives.open();

  await upload;
  assert.deepEqual([stored, server.sentTo("HEAD uploads/m").length], ["ten bytes!", 1]);
});
