import { syncRows } from "./dom.js";

/** What the model was given of each file for an answer. It starts open if that was only some pages or lines. */
export function showSources(view, details, sources = []) {
  if (details.hidden) details.open = sources.some(({ pages, lines }) => pages || lines);
  details.hidden = !sources.length;
  syncRows(details.querySelector("ul"), sources, {
    key: (source) => JSON.stringify(source),
    create(source) {
      const row = view.row("source");
      row.querySelector("bdi").textContent = source.name;
      row.querySelector("span").textContent = describeSource(source, (...words) => view.say(...words));
      return row;
    },
  });
}

/** Such as "An overview, and pages 1–2, 300". */
export function describeSource({ sentAs, pages, lines }, say) {
  const range = (pages ?? lines)?.replaceAll("-", "–");
  if (!range) return say(`given_${sentAs}`);
  const part = say((pages ? "page" : "line") + (/^\d+$/.test(range) ? "" : "s"), { range });
  return say(sentAs === "overview" ? "givenOverviewAnd" : "givenOnly", { part });
}
