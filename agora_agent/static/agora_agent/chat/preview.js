import { setText } from "./dom.js";
import { describeSource } from "./sources.js";

/** The tags that mark a file's text for the model mean nothing to a person, except for its name. */
function withoutFences(text) {
  const named = text.replace(/^<file-[0-9a-f]{16} name="(.*)">$/gm, "— $1 —");
  return named.replace(/\n<\/file-[0-9a-f]{16}>$/gm, "");
}

/** Shows a file as the picked model would be given it, alone in a new chat. */
export async function showPreview(view, { mediaId, name }) {
  const dialog = view.part("reading");
  const [summary, text, pictures] = ["[role=status]", "pre", "ul"].map((part) => dialog.querySelector(part));
  const closed = new AbortController();
  dialog.onclose = () => dialog.open || closed.abort();
  setText(dialog.querySelector("h2"), view.say("previewOf", { name }));
  setText(summary, view.say("loading"));
  text.hidden = true;
  pictures.replaceChildren();
  dialog.showModal();
  const picker = view.part("model");
  const model = picker.value;
  setText(dialog.querySelector(".model"), picker.hidden ? "" : picker.selectedOptions[0].text);
  const reading = await view.client.getReading(mediaId, { model, signal: closed.signal }).catch((error) => {
    if (!closed.signal.aborted) setText(summary, view.explain(error));
  });
  if (!reading || closed.signal.aborted) return;
  const given = describeSource(reading, (...words) => view.say(...words));
  setText(summary, `${given}. ${reading.notice?.reason ?? ""}`.trim());
  Object.assign(text, { textContent: withoutFences(reading.text), hidden: ["file", "picture"].includes(reading.sentAs) });
  for (const { label, url } of reading.pictures) {
    const row = view.row("given-picture");
    row.querySelector("img").src = url;
    row.querySelector("figcaption").textContent = label;
    pictures.append(row);
  }
}
