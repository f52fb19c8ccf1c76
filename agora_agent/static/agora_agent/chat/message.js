import { addChips } from "./citations.js";
import { button, element, onActions, setText, syncRows } from "./dom.js";
import { attachmentRow } from "./files.js";
import { parseBlocks, showBlocks } from "./markdown.js";
import { showSources } from "./sources.js";
import { showSteps } from "./steps.js";
import { enableVersions, showVersions } from "./versions.js";

const CAN_CONTINUE = ["truncated", "cancelled", "failed"];
// The notices of a file whose text went in its place.
const FILE_REPLACED = ["unsupported", "too_large", "request_full", "refused", "no_room"];
// These may be about a file that the model got whole, such as one with hidden text.
const SELF_EXPLAINING = ["encoding", "scan", "incomplete"];
const FOLDED = { characters: 1500, lines: 16 };

/** Draws one message of the transcript, stored or on its way. */
export class MessageRows {
  #view;
  #conversation;
  #actions;
  #drawn = new WeakMap();

  /** `actions` has `edit(message)`, `regenerate()`, `continueAnswer()` and `showSource(messageId, index)`. */
  constructor(view, conversation, actions) {
    this.#view = view;
    this.#conversation = conversation;
    this.#actions = actions;
  }

  create(message) {
    const view = this.#view;
    const row = view.row(message.role === "user" ? "user" : "assistant");
    const current = () => this.#drawn.get(row);
    onActions(row, { copy: () => view.copy(row, "copy", current().content) });
    enableVersions(view, this.#conversation, row, current);
    if (message.role === "user") {
      fillBubble(row, message.content);
      onActions(row, { edit: () => this.#actions.edit(current()) });
    } else {
      const fork = () =>
        view.attempt(() => this.#conversation.fork(message.id)).then(() => view.focusComposer());
      onActions(row, { regenerate: this.#actions.regenerate, continue: this.#actions.continueAnswer, fork });
      row.dataset.id = message.id;
      row.addEventListener("click", ({ target }) => {
        const chip = target.closest(".citation");
        if (chip) this.#actions.showSource(message.id, Number(chip.dataset.index));
      });
    }
    return row;
  }

  /** `notices` are those of the message that no earlier one has shown. */
  update(row, message, { canEdit, isBeingEdited, isLast, reconnecting, notices }) {
    const view = this.#view;
    const changed = this.#drawn.get(row) !== message;
    this.#drawn.set(row, message);
    if (changed) {
      // The clipboard is there only on HTTPS and localhost.
      button(row, "copy").hidden = !navigator.clipboard || !message.content;
      syncRows(row.querySelector(".files"), message.attachments ?? [], {
        key: ({ mediaId, url }) => `${mediaId} ${url === ""}`,
        create: (file) => attachmentRow(view, file, { large: message.role !== "user" }),
      });
    }
    showVersions(view, row, message.versions, canEdit);
    row.classList.toggle("being-edited", isBeingEdited);
    if (message.role === "user") return void (button(row, "edit").hidden = !canEdit);
    row.classList.toggle("last", isLast);
    button(row, "regenerate").hidden = !isLast;
    button(row, "continue").hidden = !isLast || !CAN_CONTINUE.includes(message.status);
    syncRows(row.querySelector(".notices"), notices, {
      key: noticeKey,
      create: (notice) => this.#notice(notice),
    });
    if (changed) this.#fillAnswer(row, message, reconnecting);
  }

  #fillAnswer(row, message, reconnecting) {
    const view = this.#view;
    const { live = false, html = "", reasoning, model = "" } = message;
    row.ariaBusy = live;
    row.querySelector(".actions").hidden = live || Boolean(message.provisional);
    const tail = live ? message.afterHtml : html ? "" : message.content;
    const parsed = addChips(view, parseBlocks(view, html, tail), message.citations);
    syncRows(row.querySelector(".body"), inOrder(parsed, message.toolCalls ?? []), {
      key: ({ key }) => key,
      create: ({ calls }) =>
        calls ? element("ol", "steps") : Object.assign(element("div", "markdown"), { dir: "auto" }),
      update: (part, { calls, blocks }) =>
        calls ? showSteps(view, part, calls, this.#conversation) : showBlocks(part, blocks),
    });
    showSources(view, row.querySelector(".sources"), message.sources);
    // Reasoning is not stored, so it stays as it was streamed.
    if (reasoning) setText(row.querySelector(".reasoning p"), reasoning);
    row.querySelector(".reasoning").hidden = !row.querySelector(".reasoning p").textContent;
    // Without its provider's prefix.
    setText(row.querySelector(".model"), model.replace(/^[^:]*:/, ""));
    const words = live ? reconnecting && "reconnecting" : endingOf(message);
    row.querySelector(".status").hidden = !live && !words;
    row.querySelector(".dots").hidden = !live;
    setText(row.querySelector(".status-text"), words ? view.say(words) : "");
  }

  #notice(notice) {
    const row = this.#view.row("notice");
    row.querySelector("strong").textContent = this.#view.say(summaryOf(notice), notice);
    row.querySelector("span").textContent = notice.reason;
    return row;
  }
}

/** A long paste is folded, so that it does not bury the conversation. */
export function fillBubble(row, text) {
  const [bubble, unfold] = [row.querySelector(".bubble"), button(row, "unfold")];
  const fold = (isFolded) => (unfold.hidden = !bubble.classList.toggle("folded", isFolded));
  Object.assign(bubble, { textContent: text, hidden: !text.trim() });
  fold(text.length > FOLDED.characters || text.split("\n").length > FOLDED.lines);
  onActions(row, { unfold: () => (fold(false), bubble.focus({ preventScroll: true })) });
}

export function noticeKey({ mediaId, sentAs, reason }) {
  return `${mediaId} ${sentAs} ${reason}`;
}

function summaryOf({ sentAs, code }) {
  if (sentAs === "placeholder") return "notSent";
  if (code === "truncated") return "sentAsOverview";
  if (sentAs === "file" || SELF_EXPLAINING.includes(code)) return "sentWithNote";
  return sentAs === "text" && FILE_REPLACED.includes(code) ? "sentAsText" : "sentInPart";
}

/** An answer's text and its calls in the order that they came: `{key, blocks}` or `{key, calls}` each. */
export function inOrder(blocks, toolCalls) {
  const parts = [];
  let shown = 0;
  const addText = (end) => {
    if (end > shown) parts.push({ key: `from ${shown}`, blocks: blocks.slice(shown, end) });
    shown = Math.max(shown, end);
  };
  for (const call of toolCalls) {
    const isLatest = call.input === undefined || call.state === "awaiting_approval";
    addText(isLatest ? blocks.length : Math.min(call.after?.blocks ?? 0, blocks.length));
    if (!parts.at(-1)?.calls) parts.push({ key: call.id, calls: [] });
    parts.at(-1).calls.push(call);
  }
  addText(blocks.length);
  return parts;
}

export function endingOf({ status, finishReason, content, toolCalls = [] }) {
  const isAtEnd = ({ after }) => !after || after.characters >= [...content].length;
  if (status === "cancelled" && toolCalls.some((call) => call.skipped && isAtEnd(call))) return "undecided";
  if (status === "truncated")
    return { length: "tooLong", content_filter: "filtered" }[finishReason] ?? "failed";
  return CAN_CONTINUE.includes(status) && status;
}
