import { button, onActions, setText, syncRows } from "./dom.js";

/** The messages that wait for the running answer. Returns the function that draws them. */
export function queuePanel(view, conversation, composer) {
  const panel = view.part("queue");
  const act = (action) => () => (view.focusComposer(), view.attempt(action));
  onActions(panel, {
    resume: act(() => conversation.resumeQueue()),
    clear: act(() => conversation.clearQueue()),
  });

  const create = (item) => {
    const row = view.row("queued");
    const names = (item.attachments ?? []).map(({ name }) => name).join(", ");
    row.querySelector(".queued-text").textContent = item.content;
    row.querySelector(".queued-files").hidden = !names;
    row.querySelector("bdi").textContent = names;
    onActions(row, {
      edit: () => composer.editQueued(item),
      remove: act(() => conversation.removeQueued(item.id)),
    });
    return row;
  };

  const update = (row, { id, held }) => {
    const { editing, pending } = composer.draft.state;
    const isBeingEdited = editing?.id === id || pending.some(({ edits }) => edits?.id === id);
    row.querySelector(".hint").hidden = !held && !isBeingEdited;
    button(row, "edit").hidden = Boolean(editing) || isBeingEdited;
  };

  const heading = (paused) => {
    if (paused?.resetsAt) return view.quotaResets(paused.resetsAt);
    return view.say(!paused ? "queueWaiting" : paused.reason === "editing" ? "queueHeld" : "queuePaused");
  };

  let shown = { threadId: null, count: 0 };
  return ({ threadId, answer, queue: { items, paused } }) => {
    if (answer && threadId === shown.threadId && items.length > shown.count)
      view.announce(view.say("queued"));
    shown = { threadId: answer ? threadId : null, count: items.length };
    panel.hidden = items.length === 0;
    setText(panel.querySelector("p"), heading(paused));
    // Resuming would send the text that is being changed.
    button(panel, "resume").hidden = !paused || Boolean(composer.draft.state.editing?.queued);
    const key = ({ id, updatedAt }) => `${id} ${updatedAt}`;
    syncRows(panel.querySelector("ol"), items, { key, create, update });
  };
}
