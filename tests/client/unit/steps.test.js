import assert from "node:assert/strict";
import { test } from "node:test";

import { describeStep } from "../../../agora_agent/static/agora_agent/chat/steps.js";

const say = (key, values) => [key, ...Object.values(values).filter(Boolean)].join(" ");

for (const [name, input, expected] of [
  ["read_file", { file: "a.pdf", pages: "300-302" }, "readPages a.pdf 300–302"],
  ["read_file", { file: "a.pdf", pages: 7 }, "readPage a.pdf 7"],
  ["read_file", { file: "a.log", lines: "5-9" }, "readLines a.log 5–9"],
  ["read_file", { file: "a.log" }, "readFile a.log"],
  ["search_files", { query: "rent" }, "searchedFiles rent"],
  ["search_files", { query: "rent", file: "a.pdf" }, "searchedFile a.pdf rent"],
  ["query_table", { file: "a.csv", sql: "select 1" }, "queriedTable a.csv"],
  ["view_file", { file: "a.pdf", page: 2 }, "viewedPage a.pdf 2"],
  ["read_file", undefined, "Read file"],
  ["read_file", "{not json", "Read file"],
  ["refundOrder_now", { file: "a" }, "Refund order now"],
]) {
  test(expected, () => assert.equal(describeStep({ name, input }, say), expected));
}
