import { onActions } from "./dom.js";
import { RecentUploads } from "./recent.js";

/** The ways to attach: the button, dropping, pasting, and recent uploads. They work before the config is read. */
export function enableAttaching(view, composer) {
  const form = view.part("composer");
  const input = form.querySelector("input[type=file]");
  const recent = new RecentUploads(view, composer);
  const add = (files) => {
    composer.files.add(files);
    view.focusComposer();
  };
  // The input has no `accept`, which would hide files that the server takes by their content.
  input.addEventListener("change", () => {
    add(input.files);
    input.value = "";
  });
  onActions(form, {
    attach: () => input.click(),
    recent: () => recent.show(),
  });
  view.part("main").addEventListener("paste", (event) => {
    if (view.limits.enabled === false || !holdsPastedFiles(event.clipboardData)) return;
    event.preventDefault();
    add(event.clipboardData.files);
  });
  enableDropping(view, add);
}

/** Office programs copy text together with a picture of it, and the text is what was meant. */
function holdsPastedFiles(clipboard) {
  const isRichText = clipboard.types.includes("text/html") && clipboard.getData("text/plain").trim();
  const isLink = /^\w+:\/\/\S+$/.test(clipboard.getData("text/plain").trim());
  return clipboard.files.length > 0 && (!isRichText || isLink);
}

function enableDropping(view, add) {
  const hint = view.part("drop-hint");
  const onFiles = (target, type, handler) =>
    target.addEventListener(type, (event) => {
      if (view.limits.enabled === false || !event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      handler(event);
    });
  // The hint covers the chat, so that leaving it is leaving the chat and not one of its children.
  for (const type of ["dragenter", "dragover"]) onFiles(view.root.host, type, () => (hint.hidden = false));
  onFiles(hint, "dragleave", () => (hint.hidden = true));
  hint.addEventListener("pointermove", () => (hint.hidden = true));
  onFiles(view.root.host, "drop", (event) => {
    hint.hidden = true;
    add(event.dataTransfer.files);
  });
}
