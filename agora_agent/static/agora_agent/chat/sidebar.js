import { button, label, onActions, onSearch, setText, syncRows } from "./dom.js";

const THREADS_A_PAGE = 50;

/** The list of threads. In a narrow chat it is a drawer. */
export class Sidebar {
  #view;
  #conversation;
  #drafts;
  #onChange;
  #open;
  #threads = [];
  #wanted = THREADS_A_PAGE;
  #query = "";
  #lastLoad = 0;

  /** `open(chat)` takes a draft or `{threadId}`. `onChange()` follows a rename or a deletion. */
  constructor(view, conversation, drafts, { open, onChange }) {
    this.#view = view;
    this.#conversation = conversation;
    this.#drafts = drafts;
    this.#onChange = onChange;
    this.#open = (chat = {}) => {
      this.#setDrawer(false);
      open(chat);
      view.focusComposer();
    };
    const sidebar = view.part("sidebar");
    onActions(sidebar, {
      new: () => this.#open(),
      more: () => view.attempt(() => this.load({ more: THREADS_A_PAGE })),
      skip: () => view.focusComposer({ always: true }),
      "close-sidebar": () => this.#setDrawer(false),
    });
    onActions(view.part("bar"), { new: () => this.#open(), "open-sidebar": () => this.#setDrawer(true) });
    onSearch(view.part("thread-search"), () => view.attempt(() => this.load()));
    view.part("scrim").addEventListener("click", () => this.#setDrawer(false));
    sidebar.addEventListener("keydown", ({ key }) => key === "Escape" && this.#setDrawer(false));
    // A drawer left open in a chat that has become wide would keep the rest inert.
    new ResizeObserver(() => view.part("scrim").offsetWidth || this.#setDrawer(false)).observe(
      view.part("frame"),
    );
  }

  /** Reads all that is on show again, since any of it may have been renamed or deleted, and `more`. */
  async load({ more = 0 } = {}) {
    const view = this.#view;
    if (view.root.host.hasAttribute("no-sidebar")) return;
    const load = ++this.#lastLoad;
    const q = view.part("thread-search").value.trim();
    this.#wanted = q === this.#query ? this.#wanted + more : THREADS_A_PAGE;
    this.#query = q;
    const threads = [];
    let cursor = null;
    do {
      const page = await view.client.listThreads({ q, cursor, limit: this.#wanted - threads.length });
      if (load !== this.#lastLoad) return;
      threads.push(...page.threads);
      cursor = page.cursor;
    } while (cursor && threads.length < this.#wanted);
    this.#threads = threads;
    setText(view.part("no-threads"), view.say(q ? "noMatches" : "noThreads"));
    button(view.part("sidebar"), "more").hidden = !cursor;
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
    this.#renderWithoutThread();
    view.part("no-threads").hidden = this.#threads.length + this.#drafts.withoutThread.length > 0;
    syncRows(view.part("threads"), this.#threads, {
      key: ({ id }) => id,
      create: ({ id }) => {
        const row = view.row("thread");
        const title = () => button(row, "open").textContent;
        onActions(row, {
          open: () => this.#open({ threadId: id }),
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

  /** The server does not know these chats yet, so this is the only way back to them. */
  #renderWithoutThread() {
    const view = this.#view;
    const shown = this.#drafts.of(this.#conversation.state.threadId);
    syncRows(view.part("new-chats"), this.#drafts.withoutThread, {
      key: ({ id }) => id,
      create: (draft) => {
        const row = view.row("new-chat");
        onActions(row, { open: () => this.#open(draft) });
        return row;
      },
      update: (row, draft) => {
        const { text, files } = draft.state.pending[0] ?? draft.state;
        setText(button(row, "open"), text.slice(0, 60).trim() || files.state.items[0]?.name);
        button(row, "open").ariaCurrent = draft === shown ? "true" : null;
        const isSending = draft.state.pending.length > 0 && !draft.hasUnsent;
        row.querySelector(".hint").hidden = !isSending;
        row.querySelector(".unsent").hidden = isSending;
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
      if (id === this.#conversation.state.threadId) this.#open();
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
