import { label } from "./dom.js";

const UNITS = { slide: /\.(pptx?|ppsx?|odp|key)$/i, sheet: /\.(xls.?|ods)$/i };

/** Turns each `<cite>` of the server's HTML into a chip for every citation that ends there. */
export function addChips(view, blocks, citations = []) {
  for (const cite of blocks.flatMap((block) => [...block.querySelectorAll("cite")])) {
    const isHere = ({ end }) => end === Number(cite.dataset.end);
    const chips = citations.flatMap((each, index) => (isHere(each) ? [chipOf(view, each, index)] : []));
    if (chips.length) cite.replaceWith(...chips);
  }
  return blocks;
}

function chipOf(view, citation, index) {
  const chip = view.row("citation");
  const place = placeOf(view, citation);
  chip.dataset.index = index;
  chip.dataset.state = citation.reason ?? "verified";
  chip.querySelector("use").setAttribute("href", iconOf(citation));
  chip.querySelector("bdi").textContent = citation.name;
  chip.querySelector("span").textContent = place;
  label(chip, `${[citation.name, place].filter(Boolean).join(", ")}. ${verdictOf(view, citation)}`);
  return chip;
}

export function iconOf({ verified, reason }) {
  return verified ? "#i-check" : reason === "no_quote" ? "#i-file" : "#i-warning";
}

export function verdictOf(view, { reason }) {
  return view.say(`citation_${reason ?? "verified"}`);
}

/** Such as "page 3", "line 40" or "2:15". */
export function placeOf(view, { name, page, line, seconds }) {
  if (seconds !== undefined) return clock(seconds);
  if (line && !page) return view.say("line", { range: line });
  const unit = Object.keys(UNITS).find((each) => UNITS[each].test(name)) ?? "page";
  return page ? view.say(unit, { range: page }) : "";
}

function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const padded = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(rest)}`;
}
