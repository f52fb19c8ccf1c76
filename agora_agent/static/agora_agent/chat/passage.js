// A part of a file's text, with a quote marked in it: numbered lines, and a table's rows as a table.
import { element } from "./dom.js";

const ROW = /^\| .* \|$/;
const RULE = /^\|( --- \|)+$/;
const PAGE_LABEL = /^\[(Page|Slide) \d.*\]$/;

export function passageOf({ text, match, header = "", firstLine, line, page }) {
  const headers = linesOf(header).map((each) => ({ ...each, number: "" }));
  const lines = [...headers, ...linesOf(text, match, firstLine)];
  const blocks = [];
  lines.forEach((each, at) => {
    if (!each.text.trim() || RULE.test(each.text) || PAGE_LABEL.test(each.text)) return;
    const kind = ROW.test(each.text) ? "cells" : "lines";
    const isHeader = at < headers.length || RULE.test(lines[at + 1]?.text ?? "");
    if (blocks.at(-1)?.className !== kind || (kind === "cells" && !lines[at - 1].text))
      blocks.push(element("table", kind));
    const cells = (kind === "cells" ? cellsOf(each) : [each]).map((cell) =>
      Object.assign(element(isHeader ? "th" : "td", "", ...marked(cell, kind)), { dir: "auto" }),
    );
    // The lines of a page or sheet are not counted from its top, so their numbers would mislead.
    const number = element("td", "line-number", line && !page ? String(each.number) : "");
    blocks.at(-1).append(element("tr", each.number === line ? "cited" : "", number, ...cells));
  });
  return blocks;
}

/** Each with the match's offsets, counted from its own start. The server counts code points. */
export function linesOf(text, match, first = 1) {
  const [start, end] = [match?.start, match?.end].map((at = 0) => [...text].slice(0, at).join("").length);
  return [...text.matchAll(/[^\n]*\n|[^\n]+/g)].map(({ 0: whole, index }, at) => ({
    text: whole.replace(/\n$/, ""),
    number: first + at,
    start: start - index,
    end: end - index,
  }));
}

export function cellsOf({ text, start, end }) {
  return [...text.matchAll(/\| ((?:\\\||[^|])*) (?=\|)/g)].map(({ 1: cell, index }) => ({
    text: cell,
    start: start - index - 2,
    end: end - index - 2,
  }));
}

function marked({ text, start, end }, kind) {
  const [from, to] = [start, end].map((at) => Math.max(0, at));
  const plain = (piece) => (kind === "cells" ? piece.replaceAll("<br>", "\n").replaceAll("\\|", "|") : piece);
  const [before, inside, after] = [text.slice(0, from), text.slice(from, to), text.slice(to)].map(plain);
  return inside ? [before, element("mark", "", inside), after] : [before + after];
}
