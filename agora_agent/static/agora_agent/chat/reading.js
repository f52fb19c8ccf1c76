import { setText } from "./dom.js";

const SUMMARIES = {
  file: "givenFile",
  text: "givenText",
  overview: "givenOverview",
  placeholder: "givenNothing",
};

/** Shows a file as the picked model is given it. */
export async function showReading(view, { mediaId, name }) {
  const dialog = view.part("reading");
  const [summary, text, pictures] = ["p", "pre", "ul"].map((part) => dialog.querySelector(part));
  const closed = new AbortController();
  dialog.onclose = () => dialog.open || closed.abort();
  setText(dialog.querySelector("h2"), view.say("reading", { name }));
  setText(summary, view.say("loading"));
  text.hidden = true;
  pictures.replaceChildren();
  dialog.showModal();
  const model = view.part("model").value;
  const reading = await view.client.getReading(mediaId, { model, signal: closed.signal }).catch((error) => {
    if (!closed.signal.aborted) setText(summary, view.explain(error));
  });
  if (!reading || closed.signal.aborted) return;
  setText(summary, `${view.say(SUMMARIES[reading.sentAs])} ${reading.notice?.reason ?? ""}`.trim());
  Object.assign(text, { textContent: reading.text, hidden: reading.sentAs === "file" });
  for (const { label, url } of reading.pictures) {
    const row = view.row("given-picture");
    row.querySelector("img").src = url;
    row.querySelector("figcaption").textContent = label;
    pictures.append(row);
  }
}
