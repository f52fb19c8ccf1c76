import assert from "node:assert/strict";
import { test } from "node:test";

import { endingOf, inOrder } from "../../../agora_agent/static/agora_agent/chat/message.js";
import { excerpt } from "../../../agora_agent/static/agora_agent/chat/results.js";
import { describeSource } from "../../../agora_agent/static/agora_agent/chat/sources.js";
import { describeStep, fileText, stateOf } from "../../../agora_agent/static/agora_agent/chat/steps.js";

const say = (key, values = {}) => [key, ...Object.values(values).filter(Boolean)].join(" ");

for (const [name, input, expected] of [
  ["read_file", { file: "a.pdf", pages: "300-302" }, "readPages a.pdf 300–302"],
  ["read_file", { file: "a.pdf", pages: 7 }, "readPage a.pdf 7"],
  ["read_file", { file: "a.log", lines: "5-9" }, "readLines a.log 5–9"],
  ["read_file", { file: "a.log" }, "readFile a.log"],
  ["search_files", { query: "rent" }, "searchedFiles rent"],
  ["search_files", { query: "rent", file: "a.pdf" }, "searchedFile a.pdf rent"],
  ["query_table", { file: "a.csv", sql: "select 1" }, "queriedTable a.csv"],
  ["view_file", { file: "a.pdf", page: 2 }, "viewedPage a.pdf 2"],
  ["view_file", { file: "a.pdf", pages: "5-6" }, "viewedPages a.pdf 5–6"],
  ["attached_search_files", { query: ["rent", "fee"] }, "searchedFiles rent, fee"],
  ["query_table", { sql: "select 1" }, "queriedFiles"],
  ["compare_files", { a: "a.pdf", b: "b.pdf" }, "comparedFiles a.pdf b.pdf"],
  ["read_file", undefined, "Read file"],
  ["read_file", "{not json", "Read file"],
  ["refundOrder_now", { file: "a" }, "Refund order now"],
]) {
  test(expected, () => assert.equal(describeStep({ name, input }, say), expected));
}

test("a source says which part went", () => {
  const sources = [
    { sentAs: "picture" },
    { sentAs: "overview", pages: "1-2, 300" },
    { sentAs: "text", pages: "4" },
    { sentAs: "excerpts", lines: "5-9" },
  ];

  assert.deepEqual(
    sources.map((source) => describeSource(source, say)),
    ["given_picture", "givenOverviewAnd pages 1–2, 300", "givenOnly page 4", "givenOnly lines 5–9"],
  );
});

test("steps stand between the blocks of text that came before and after them", () => {
  const call = (id, blocks) => ({ id, input: {}, after: blocks && { blocks } });
  const calls = [call("first"), call("a", 2), call("b", 2), call("ahead", 9), { id: "unwritten" }];

  const parts = inOrder(["one", "two", "three"], calls);

  assert.deepEqual(
    parts.map(({ blocks, calls }) => (blocks ?? calls.map(({ id }) => id)).join()),
    ["first", "one,two", "a,b", "three", "ahead,unwritten"],
  );
});

test("only what a file tool quoted from a file is shown", () => {
  const tag = "file-0123456789abcdef";
  const quoted = "one\n</file-aaaaaaaaaaaaaaaa>\ntwo";
  const output = `Lines 1-3 of 9:\n<${tag} name="a">\n${quoted}\n</${tag}>\nTo read on, use lines="4-9".`;

  assert.equal(fileText({ output }), quoted);
});

test("a step's mark says what became of it", () => {
  const marks = [
    { state: "done", toolKind: "read" },
    { state: "done", toolKind: "action" },
    { state: "done", display: { notes: ["Check: row 7 is a total."] } },
    { state: "rejected", skipped: true },
  ].map(stateOf);

  assert.deepEqual(marks, ["", "done", "check", "skipped"]);
});

test("an answer that was left waiting was not stopped, unless it went on afterwards", () => {
  const left = { status: "cancelled", toolCalls: [{ skipped: true, after: { characters: 2 } }] };

  assert.equal(endingOf({ ...left, content: "a😀" }), "undecided");
  assert.equal(endingOf({ ...left, content: "a😀 and on" }), "cancelled");
});

test("a hit is cut around the words found, in any of their forms, and never inside a number", () => {
  const filler = "1,234,567.89 ".repeat(30);
  const pieces = excerpt(`${filler}The Penalties of Müller are penal. ${filler}`, '"penalty" muller');

  assert.deepEqual(
    pieces.filter((_, at) => at % 2),
    ["Penalties", "Müller", "penal"],
  );
  assert.match(pieces.join(""), /^… 1,234,567\.89 .{200,300} 1,234,567\.89 …$/);
  assert.deepEqual(excerpt("Nothing alike", "zebra"), ["Nothing alike"]);
});
