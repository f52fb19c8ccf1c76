import { button, onActions, setText, syncRows } from "./dom.js";
import { canRetry } from "./draft.js";
import { fillBubble } from "./message.js";
import { Tray } from "./tray.js";

/** The messages that were sent and have not arrived. Returns the function that draws them. */
export function pendingList(view, conversation, drafts, { open }) {
  const trays = new WeakMap();
  const shownDraft = () => drafts.of(conversation.state.threadId);
  const unsentElsewhere = () => drafts.all.find((draft) => draft.hasUnsent && draft !== shownDraft());
  onActions(view.part("unsent"), { show: () => open(unsentElsewhere()) });

  const create = ({ id, text, edits }) => {
    const row = view.row("pending");
    fillBubble(row, text);
    trays.set(row, new Tray(view, row.querySelector(".tray"), { editable: false }));
    onActions(row, {
      resend: () => (shownDraft().retry(id), view.focusComposer()),
      back() {
        const { messages, queue } = conversation.state;
        const asEdit = (edits?.queued ? queue.items : messages).some((message) => message.id === edits?.id);
        shownDraft().takeBack(id, { asEdit });
        view.focusComposer();
        // A request that was on its way may have arrived all the same.
        conversation.catchUp();
      },
    });
    return row;
  };

  const update = (row, message) => {
    const { files, error, reconnecting } = message;
    trays.get(row).render(files);
    row.classList.toggle("failed", Boolean(error));
    const doing = reconnecting ? "reconnecting" : files.state.busy ? "waitingForFiles" : "sending";
    setText(row.querySelector(".hint"), error ? "" : view.say(doing));
    setText(row.querySelector("[role=alert]"), error ? whyNot(message) : "");
    row.querySelector("[role=alert]").hidden = !error;
    button(row, "resend").hidden = !error || !canRetry(message);
    setText(button(row, "back"), view.say(error ? "edit" : "cancel"));
  };

  const whyNot = ({ files, error }) => {
    const names = files.state.items.filter((item) => item.error).map(({ name }) => name);
    const reason = names.length
      ? view.say("notAttachedToPending", { names: view.list(names) })
      : view.explain(error);
    return view.say("messageNotSent", { reason });
  };

  return ({ messages, queue }) => {
    const draft = shownDraft();
    const arrived = new Set([...messages, ...queue.items].map(({ clientMessageId }) => clientMessageId));
    draft.confirm(arrived);
    const pending = draft.state.pending.filter(({ id }) => !arrived.has(id));
    syncRows(view.part("pending"), pending, { key: ({ id }) => id, create, update });
    view.part("unsent").hidden = !unsentElsewhere();
  };
}
