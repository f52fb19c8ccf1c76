import { onActions, setText, syncRows } from "./dom.js";
import { withoutFences } from "./reading.js";

const MAX_DETAIL_CHARACTERS = 20_000;

/** An answer's tool calls, each in plain words, with the buttons to approve or reject one that waits. */
export function showSteps(view, list, toolCalls, conversation) {
  const decide = (action) => view.attempt(action).then(() => view.focusComposer());
  const create = ({ id, state }) => {
    const row = view.row("step");
    // Nobody should approve what they have not seen.
    row.querySelector("details").open = state === "awaiting_approval";
    row.querySelector(".decision").hidden = state !== "awaiting_approval";
    onActions(row, {
      approve: () => decide(() => conversation.approve(id)),
      reject: () => decide(() => conversation.reject(id)),
    });
    return row;
  };
  const update = (row, call) => {
    row.dataset.state = call.state;
    setText(
      row.querySelector(".step-words"),
      describeStep(call, (...words) => view.say(...words)),
    );
    setText(row.querySelector(".step-state"), call.state === "done" ? "" : view.say(`step_${call.state}`));
    const result = call.error ?? call.output;
    setText(row.querySelector(".step-input"), asText(call.input));
    setText(row.querySelector(".step-result"), withoutFences(cut(asText(result))));
  };
  syncRows(list, toolCalls, { key: ({ id }) => id, create, update });
}

/** Such as "Read pages 300–302 of terms.pdf". A host's own tool goes by its name. */
export function describeStep({ name, input }, say) {
  const { file, pages, lines, page, query } = input ?? {};
  const span = (range) => String(range).replaceAll("-", "–");
  const isOne = (range) => /^\d+$/.test(range);
  if (name === "search_files" && query) return say(file ? "searchedFile" : "searchedFiles", { file, query });
  if (typeof file === "string") {
    if (name === "query_table") return say("queriedTable", { file });
    if (name === "view_file") return say(page ? "viewedPage" : "viewedFile", { file, page });
    if (name === "read_file") {
      if (pages) return say(isOne(pages) ? "readPage" : "readPages", { file, range: span(pages) });
      if (lines) return say(isOne(lines) ? "readLine" : "readLines", { file, range: span(lines) });
      return say("readFile", { file });
    }
  }
  const words = (name ?? "")
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/[_-]+/g, " ")
    .trim()
    .toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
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
