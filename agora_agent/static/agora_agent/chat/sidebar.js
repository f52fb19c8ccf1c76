import { button, label, onActions, onSearch, setText, syncRows } from "./dom.js";

/** The list of threads. In a narrow chat it is a drawer. */
export class Sidebar {
  #view;
  #conversation;
  #drafts;
  #onChange;
  #open;
  #threads = [];
  #cursor = null;
  #query = "";
  #lastLoad = 0;

  /** `open(threadId)` shows a thread, or a new one for null. `onChange()` follows a rename or a deletion. */
  constructor(view, conversation, drafts, { open, onChange }) {
    this.#view = view;
    this.#conversation = conversation;
    this.#drafts = drafts;
    this.#onChange = onChange;
    this.#open = (threadId) => {
      this.#setDrawer(false);
      open(threadId);
      view.focusComposer();
    };
    const sidebar = view.part("sidebar");
    onActions(sidebar, {
      new: () => this.#open(null),
      more: () => view.attempt(() => this.load({ older: true })),
      skip: () => view.focusComposer({ always: true }),
      "close-sidebar": () => this.#setDrawer(false),
    });
    onActions(view.part("bar"), { new: () => this.#open(null), "open-sidebar": () => this.#setDrawer(true) });
    onSearch(view.part("thread-search"), () => view.attempt(() => this.load()));
    view.part("scrim").addEventListener("click", () => this.#setDrawer(false));
    sidebar.addEventListener("keydown", ({ key }) => key === "Escape" && this.#setDrawer(false));
    // A drawer left open in a chat that has become wide would keep the rest inert.
    new ResizeObserver(() => view.part("scrim").offsetWidth || this.#setDrawer(false)).observe(
      view.part("frame"),
    );
  }

  /** Reads the first page again, or adds the next one. Older pages that are on show stay. */
  async load({ older = false } = {}) {
    if (this.#view.root.host.hasAttribute("no-sidebar")) return;
    const load = ++this.#lastLoad;
    const q = older ? this.#query : this.#view.part("thread-search").value.trim();
    const { threads, cursor } = await this.#view.client.listThreads({
      q,
      cursor: older ? this.#cursor : null,
    });
    if (older ? q !== this.#query : load !== this.#lastLoad) return;
    if (q !== this.#query) this.#threads = [];
    this.#query = q;
    const fresh = new Set(threads.map(({ id }) => id));
    const others = this.#threads.filter(({ id }) => !fresh.has(id));
    const beyond = cursor ? others.filter(({ updatedAt }) => updatedAt <= threads.at(-1).updatedAt) : [];
    this.#threads = older ? [...others, ...threads] : [...threads, ...beyond];
    if (older || !beyond.length) this.#cursor = cursor;
    setText(this.#view.part("no-threads"), this.#view.say(q ? "noMatches" : "noThreads"));
    this.#view.part("no-threads").hidden = this.#threads.length > 0;
    button(this.#view.part("sidebar"), "more").hidden = !this.#cursor;
    this.render();
  }

  /** For a thread that has not been read yet. */
  titleOf(threadId) {
    return this.#threads.find(({ id }) => id === threadId)?.title ?? "";
  }

  render() {
    const view = this.#view;
    const unsent = new Set(
      this.#drafts.all.filter((draft) => draft.hasUnsent).map(({ threadId }) => threadId),
    );
    syncRows(view.part("threads"), this.#threads, {
      key: ({ id }) => id,
      create: ({ id }) => {
        const row = view.row("thread");
        const title = () => button(row, "open").textContent;
        onActions(row, {
          open: () => this.#open(id),
          rename: () => this.#rename(id, title()),
          delete: () => this.#delete(id, title()),
        });
        return row;
      },
      update: (row, { id, title }) => {
        setText(button(row, "open"), title);
        button(row, "open").ariaCurrent = id === this.#conversation.state.threadId ? "true" : null;
        row.querySelector(".unsent").hidden = !unsent.has(id);
        for (const action of ["rename", "delete"])
          label(button(row, action), view.say(action, { name: title }));
      },
    });
  }

  #rename(id, title) {
    const input = this.#view.part("rename").querySelector("input");
    input.value = title;
    const rename = async () => {
      await this.#view.client.renameThread(id, input.value);
      if (id === this.#conversation.state.threadId) await this.#conversation.refresh();
    };
    this.#view.ask("rename", () => this.#change(rename));
    input.select();
  }

  #delete(id, title) {
    const remove = async () => {
      // First, so that the answer which this cancels is not followed by a read of the thread.
      if (id === this.#conversation.state.threadId) this.#open(null);
      else button(this.#view.part("sidebar"), "new").focus();
      await this.#view.client.deleteThread(id).catch((error) => {
        if (error.code !== "not_found") throw error;
      });
      this.#drafts.discard(id);
      this.#threads = this.#threads.filter((thread) => thread.id !== id);
    };
    this.#view.confirmDeletion("deleteThread", title, () => this.#change(remove));
  }

  #change(action) {
    this.#view.attempt(async () => {
      await action();
      this.#onChange();
      await this.load();
    });
  }

  #setDrawer(open) {
    const view = this.#view;
    if (view.part("main").inert === open) return;
    view.part("frame").classList.toggle("drawer-open", open);
    view.part("main").inert = open;
    // Under the drawer, it could be neither seen nor heard.
    if (open) view.part("sidebar").append(view.part("problem"));
    else view.part("composer").before(view.part("problem"));
    (open ? button(view.part("sidebar"), "new") : button(view.part("bar"), "open-sidebar")).focus();
  }
}
