import { button, focusNeighbour, label, onActions, onSearch, setText, syncRows } from "./dom.js";
import { describeFile, fillChip, openFile, previewStored } from "./files.js";

/** The dialog that finds earlier uploads, attaches them again, and deletes them. */
export class RecentUploads {
  #view;
  #composer;
  #dialog;
  #search;
  #files = [];
  #cursor = null;
  #query = "";
  #picked = new Map();
  #lastLoad = 0;

  constructor(view, composer) {
    this.#view = view;
    this.#composer = composer;
    this.#dialog = view.part("recent");
    this.#search = this.#dialog.querySelector("input");
    onSearch(this.#search, () => this.#attempt(() => this.#load()));
    onActions(this.#dialog, {
      more: () => this.#attempt(() => this.#load({ older: true })),
      attach: () => {
        this.#dialog.close();
        composer.files.addExisting([...this.#picked.values()]);
        view.focusComposer();
      },
    });
  }

  show() {
    this.#search.value = "";
    this.#files = [];
    this.#picked.clear();
    this.#dialog.querySelector(".hint").hidden = true;
    this.#render();
    this.#dialog.showModal();
    this.#attempt(() => this.#load());
  }

  async #load({ older = false } = {}) {
    const load = ++this.#lastLoad;
    const q = older ? this.#query : this.#search.value.trim();
    const page = await this.#view.client.searchAttachments({ q, cursor: older ? this.#cursor : null });
    if (load !== this.#lastLoad) return;
    this.#files = older ? [...this.#files, ...page.attachments] : page.attachments;
    [this.#cursor, this.#query] = [page.cursor, q];
    this.#render();
    this.#noteIfEmpty();
  }

  #render() {
    const attached = new Set(this.#composer.files.state.ready.map(({ mediaId }) => mediaId));
    syncRows(this.#dialog.querySelector("ul"), this.#files, {
      key: ({ mediaId }) => mediaId,
      create: (file) => this.#create(file),
      update: (row, { mediaId }) => {
        const disabled = attached.has(mediaId);
        const checked = disabled || this.#picked.has(mediaId);
        Object.assign(row.querySelector("input"), { disabled, checked });
        row.querySelector(".attached").hidden = !disabled;
        button(row, "delete").hidden = disabled;
      },
    });
    button(this.#dialog, "more").hidden = !this.#cursor;
    const count = this.#picked.size;
    const textContent = this.#view.say(count ? "attachPicked" : "attach", { count });
    Object.assign(button(this.#dialog, "attach"), { textContent, disabled: !count });
  }

  #noteIfEmpty() {
    const hint = this.#dialog.querySelector(".hint");
    setText(hint, this.#view.say(this.#query ? "noMatches" : "noUploads"));
    hint.hidden = this.#files.length > 0;
  }

  #create(file) {
    const view = this.#view;
    const row = view.row("recent");
    fillChip(row, file.name, `${describeFile(view, file)}\n${view.time(file.createdAt)}`);
    previewStored(view, row, file);
    for (const action of ["open", "delete"]) label(button(row, action), view.say(action, file));
    row.querySelector("input").addEventListener("change", ({ target }) => {
      if (target.checked) this.#picked.set(file.mediaId, file);
      else this.#picked.delete(file.mediaId);
      this.#render();
    });
    const remove = () => this.#attempt(() => this.#delete(row, file));
    onActions(row, {
      open: () => openFile(view, file),
      delete: () => view.confirmDeletion("deleteFile", file.name, remove),
    });
    return row;
  }

  async #delete(row, { mediaId }) {
    await this.#view.client.deleteAttachment(mediaId);
    if (!focusNeighbour(row, "delete")) button(this.#dialog, "close").focus();
    this.#files = this.#files.filter((file) => file.mediaId !== mediaId);
    this.#picked.delete(mediaId);
    this.#render();
    this.#noteIfEmpty();
  }

  /** The chat's own line for errors is behind the dialog. */
  async #attempt(action) {
    const problem = this.#dialog.querySelector(".error");
    problem.hidden = true;
    try {
      await action();
    } catch (error) {
      Object.assign(problem, { hidden: false, textContent: this.#view.explain(error) });
    }
  }
}
