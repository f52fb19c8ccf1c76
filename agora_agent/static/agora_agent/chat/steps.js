import { onActions, setText, syncRows } from "./dom.js";
import { showResult } from "./results.js";

const MAX_DETAIL_CHARACTERS = 20_000;

/** Tool calls, each in plain words, with the buttons to approve or reject one that waits. */
export function showSteps(view, list, toolCalls, conversation) {
  const decide = (action) => view.attempt(action).then(() => view.focusComposer());
  const create = ({ id }) => {
    const row = view.row("step");
    onActions(row, {
      approve: () => decide(() => conversation.approve(id)),
      reject: () => decide(() => conversation.reject(id)),
    });
    return row;
  };
  syncRows(list, toolCalls, { key: ({ id }) => id, create, update: (row, call) => update(view, row, call) });
}

const drawn = new WeakMap();

function update(view, row, call) {
  if (drawn.get(row) === call) return;
  drawn.set(row, call);
  const state = stateOf(call);
  const waits = state === "awaiting_approval";
  // Nobody should approve what they have not seen.
  if (waits !== (row.dataset.state === "awaiting_approval")) row.querySelector("details").open = waits;
  row.dataset.state = state;
  row.querySelector(".decision").hidden = !waits;
  setText(row.querySelector(".step-state"), state && view.say(`step_${state}`));
  const say = (...words) => view.say(...words);
  setText(row.querySelector(".step-words"), describeStep(call, say));
  const isOurs = Boolean(fileStep(call));
  setText(row.querySelector(".step-input"), isOurs ? "" : asText(call.input));
  setText(row.querySelector(".step-result"), cut(isOurs ? fileText(call) : resultOf(call)));
  showResult(view, row.querySelector(".result"), isOurs ? call : {});
}

/** Blank for a read that went well, which needs no word. */
export function stateOf({ state, skipped, toolKind, display }) {
  if (skipped) return "skipped";
  if (state !== "done" || toolKind === "action") return state;
  return display?.notes?.some((note) => note.startsWith("Check:")) ? "check" : "";
}

/** Such as "Read pages 300–302 of terms.pdf". A host's own tool goes by its name. */
export function describeStep(call, say) {
  const known = fileStep(call);
  if (known) return say(...known);
  const words = (call.name ?? "")
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/[_-]+/g, " ")
    .trim()
    .toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** The key and the values of the words for one of the app's own file tools. Null for any other call. */
function fileStep({ name = "", input, toolKind }) {
  if (toolKind === "action") return null;
  const { file, lines, page, pages = page, query, sql, a, b } = input ?? {};
  const ranged = (key, range) => [
    /^\d+$/.test(range) ? key : `${key}s`,
    { file, range: String(range).replaceAll("-", "–") },
  ];
  // The prefix is there when the host has a tool of the same name.
  const tool = name.replace(/^attached_/, "");
  if (tool === "search_files" && query)
    return [file ? "searchedFile" : "searchedFiles", { file, query: [query].flat().join(", ") }];
  if (tool === "query_table" && sql) return [file ? "queriedTable" : "queriedFiles", { file }];
  if (tool === "compare_files" && a && b) return ["comparedFiles", { a, b }];
  if (typeof file !== "string") return null;
  if (tool === "view_file") return pages ? ranged("viewedPage", pages) : ["viewedFile", { file }];
  if (tool !== "read_file") return null;
  return pages ? ranged("readPage", pages) : lines ? ranged("readLine", lines) : ["readFile", { file }];
}

/** What a file tool quoted from files. All that it wrote around that is meant for the model. */
export function fileText({ output, display }) {
  if (display?.table || display?.hits) return "";
  const quoted = /^<(file-[0-9a-f]{16}) name=.*>\n([^]*?)\n<\/\1>$/gm;
  return Array.from(asText(output).matchAll(quoted), (found) => found[2]).join("\n\n");
}

function resultOf({ skipped, error, output }) {
  return skipped ? "" : asText(error ?? output);
}

/** An object as a line for each field, which reads better than JSON. */
function asText(value) {
  const plain = (item) => (typeof item === "string" ? item : JSON.stringify(item));
  if (value === undefined || value === null) return "";
  if (typeof value !== "object" || Array.isArray(value)) return plain(value);
  return Object.entries(value)
    .map(([key, item]) => `${key}: ${plain(item)}`)
    .join("\n");
}

function cut(text) {
  return text.length > MAX_DETAIL_CHARACTERS ? `${text.slice(0, MAX_DETAIL_CHARACTERS)}…` : text;
}
