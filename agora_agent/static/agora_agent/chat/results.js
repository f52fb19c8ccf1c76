// A file tool's result as people read it: a table, passages with their place, and notes.
import { element } from "./dom.js";

const NUMBER = /^[-+]?[\d,.]+(e[-+]?\d+)?%?$/i;
// Characters of a passage that are shown on each side of the words that were found.
const AROUND = 140;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

export function showResult(view, container, { state, input, display = {} }) {
  const { table, hits, notes = [] } = display;
  const hint = (words, values) => element("p", "hint", view.say(words, values));
  const parts = [
    state === "failed" && hint("stepFailed"),
    table?.rows.length > 0 && tableOf(table),
    table?.rows.length === 0 && hint("noRows"),
    table?.hasMore && hint("firstRows", { count: table.rows.length }),
    hits?.length === 0 && hint("noMatches"),
    ...(hits ?? []).map((hit) => hitOf(view, hit, input.query)),
    ...notes.map((note) => element("p", note.startsWith("Check:") ? "note check" : "note", note)),
    input?.sql && queryOf(view, input.sql),
  ];
  container.replaceChildren(...parts.filter(Boolean));
}

function tableOf({ columns, rows }) {
  const isNumeric = columns.map((_, at) => rows.every((row) => !row[at] || NUMBER.test(row[at])));
  const line = (tag, cells) =>
    element("tr", "", ...cells.map((cell, at) => element(tag, isNumeric[at] ? "number" : "", cell ?? "")));
  const head = element("thead", "", line("th", columns));
  const body = element("tbody", "", ...rows.map((cells) => line("td", cells)));
  // It scrolls, and Safari lets the keyboard do that only where it can focus.
  return Object.assign(element("div", "rows", element("table", "", head, body)), { tabIndex: 0 });
}

function queryOf(view, sql) {
  const row = view.row("query");
  row.querySelector("pre").textContent = sql;
  return row;
}

function hitOf(view, { name, place, text }, query) {
  const row = view.row("hit");
  row.querySelector("bdi").textContent = name;
  row.querySelector("span").textContent = place;
  const pieces = excerpt(text, [query].flat().join(" "));
  row.lastElementChild.append(...pieces.map((piece, at) => (at % 2 ? element("mark", "", piece) : piece)));
  return row;
}

/** The part of `text` with most of the query's words. Every second piece is one of those words. */
export function excerpt(text, query) {
  const wanted = wordsOf(query).map(({ word }) => word);
  const found = wordsOf(text)
    .map((one) => ({ ...one, match: wanted.find((word) => isAlike(word, one.word)) }))
    .filter(({ match }) => match);
  const near = (centre) => found.filter(({ start }) => Math.abs(start - centre) <= AROUND);
  const score = ({ start }) => new Set(near(start).map(({ match }) => match)).size;
  const scores = found.map(score);
  const centre = found[scores.indexOf(Math.max(...scores))]?.start ?? 0;
  // At a space, so that no number is cut and then misread.
  const from = centre > AROUND ? text.slice(0, centre - AROUND).search(/\S*$/) : 0;
  const to = centre + AROUND + text.slice(centre + AROUND).search(/\s|$/);
  const marks = found.filter(({ start, end }) => start >= from && end <= to);
  const cuts = [from, ...marks.flatMap(({ start, end }) => [start, end]), to];
  const pieces = cuts.slice(1).map((end, at) => text.slice(cuts[at], end));
  if (from > 0) pieces[0] = `… ${pieces[0]}`;
  if (to < text.length) pieces[pieces.length - 1] += " …";
  return pieces;
}

function wordsOf(text) {
  const segments = [...new Intl.Segmenter(undefined, { granularity: "word" }).segment(text)];
  return segments
    .filter(({ segment }) => /[\p{L}\p{N}]/u.test(segment))
    .map(({ segment, index }) => ({
      word: segment.toLowerCase().normalize("NFD").replace(/[\u0300-\u036f]/g, ""),
      start: index,
      end: index + segment.length,
    }));
}

/** The search goes by stems, so "penalty" also finds "penalties". */
function isAlike(wanted, word) {
  if (wanted.replace(/s$/, "") === word.replace(/s$/, "")) return true;
  if (/\d/.test(wanted)) return false;
  if (UNSPACED.test(wanted)) return word.includes(wanted);
  const stem = Math.max(4, Math.max(wanted.length, word.length) - 3);
  return word.slice(0, stem) === wanted.slice(0, stem);
}
