import { button, focusNeighbour, label, onActions, setText, syncRows } from "./dom.js";
import { describeFile, fillChip, openFile, previewLocal, previewStored } from "./files.js";
import { showPreview } from "./preview.js";

/** The files of a message that the server does not have yet: above the message box, or on a pending message. */
export class Tray {
  #view;
  #list;
  #editable;
  #draft;
  #localPreviews = new WeakMap();

  constructor(view, list, { editable }) {
    this.#view = view;
    this.#list = list;
    this.#editable = editable;
  }

  render(draft) {
    // Two drafts number their files alike.
    if (draft !== this.#draft) syncRows(this.#list, [], {});
    this.#draft = draft;
    // What failed comes first, so that it cannot be scrolled out of sight by what follows.
    const items = draft.state.items.toSorted((a, b) => Boolean(b.error) - Boolean(a.error));
    syncRows(this.#list, items, {
      key: ({ key }) => key,
      create: (item) => this.#create(item),
      update: (row, item) => this.#update(row, item),
    });
  }

  #create(item) {
    const view = this.#view;
    const draft = this.#draft;
    const row = view.row("upload");
    const current = () => draft.state.items.find(({ key }) => key === item.key);
    fillChip(row, item.name, "");
    for (const action of ["open", "preview", "remove", "retry"])
      label(button(row, action), view.say(action, item));
    row.querySelector("progress").ariaLabel = view.say("uploadOf", item);
    row.dataset.status = item.status === "waiting" ? "" : item.status;
    button(row, "remove").hidden = !this.#editable;
    onActions(row, {
      open: () => openFile(view, current().attachment),
      preview: () => void showPreview(view, current().attachment),
      remove: () => this.#remove(row, draft, current()),
      retry: () => (draft.retry(item.key), button(row, "remove").focus()),
    });
    this.#addThumbnail(row, item);
    return row;
  }

  #remove(row, draft, { key, name, file, attachment, error }) {
    const view = this.#view;
    if (!focusNeighbour(row, "remove")) view.focusComposer();
    draft.remove(key);
    if (error) return;
    const run = () => (file ? draft.add([file]) : draft.addExisting([attachment]));
    view.offerUndo(view.say("removed", { name }), run, () => draft !== this.#draft);
  }

  #update(row, item) {
    const view = this.#view;
    const { status, progress, error } = item;
    const detail = {
      waiting: () => view.say("waiting"),
      uploading: () => view.percent(progress),
      reconnecting: () => view.say("reconnecting"),
      ready: () => describeFile(view, item),
      failed: () => view.explain(error),
    }[status]();
    setText(row.querySelector(".detail"), detail);
    Object.assign(row.querySelector("progress"), {
      value: progress,
      hidden: status === "ready" || status === "failed",
    });
    button(row, "retry").hidden = !(this.#editable && status === "failed" && item.canRetry);
    button(row, "preview").hidden = !(this.#editable && status === "ready");
    button(row, "open").disabled = status !== "ready";
    if (row.dataset.status === status) return;
    row.dataset.status = status;
    this.#addThumbnail(row, item);
    if (status === "ready") view.announce(view.say("uploaded", item));
    if (status === "failed") view.announce(view.say("notUploaded", { name: item.name, reason: detail }));
    if (this.#draft.state.failed) this.#list.scrollTop = 0;
    else if (status === "waiting") this.#list.scrollTop = row.offsetTop - 8;
  }

  /** The browser's own preview, or the server's for what a browser cannot decode, such as a HEIC. */
  async #addThumbnail(row, { file, status, attachment }) {
    // Not before it starts: decoding a hundred dropped photos at once would exhaust a phone.
    if (status !== "uploading" && status !== "ready") return;
    if (!this.#localPreviews.has(row)) this.#localPreviews.set(row, file && previewLocal(row, file));
    if (!(await this.#localPreviews.get(row)) && status === "ready")
      previewStored(this.#view, row, attachment);
  }
}
