import { onActions, setText, syncRows } from "./dom.js";
import { MessageRows, noticeKey } from "./message.js";

const NEAR_END_PIXELS = 40;

/** The messages, the answer as it arrives, and what went wrong with it. */
export class Transcript {
  #view;
  #conversation;
  #rows;
  #last = {};
  #atEnd = true;
  #unspokenId = null;

  /** `actions` has `tryAgain()`, and those of `MessageRows`. */
  constructor(view, conversation, actions) {
    this.#view = view;
    this.#conversation = conversation;
    this.#rows = new MessageRows(view, conversation, actions);
    onActions(view.part("earlier"), {
      earlier() {
        // The button is about to move out of sight, or to go.
        view.part("scroller").focus({ preventScroll: true });
        return view.attempt(() => conversation.loadEarlier());
      },
    });
    onActions(view.part("outcome"), { again: actions.tryAgain });
    onActions(view.part("latest"), { latest: () => (this.showEnd(), view.focusComposer()) });
    this.#keepEndInView();
    this.#noteFinishedAnswers();
  }

  showEnd() {
    const scroller = this.#view.part("scroller");
    this.#atEnd = true;
    this.#view.part("latest").hidden = true;
    scroller.scrollTop = this.#view.part("welcome").hidden ? scroller.scrollHeight : 0;
  }

  render(state, { editing, pending }) {
    const view = this.#view;
    const { threadId, messages, answer, reconnecting } = state;
    const live = answer && { ...answer, id: answer.messageId ?? answer.runId + ":answer", live: true };
    const lastId = answer ? null : messages.at(-1)?.id;
    const told = new Set();
    const isNew = (notice) => !told.has(noticeKey(notice)) && told.add(noticeKey(notice));
    const first = view.part("messages").firstElementChild;
    const addsEarlier = first && !this.#atEnd && messages[0]?.id !== this.#last.messages[0]?.id;
    const top = addsEarlier && first.getBoundingClientRect().top;
    syncRows(view.part("messages"), live ? [...messages, live] : messages, {
      key: ({ id }) => id,
      create: (message) => this.#rows.create(message),
      update: (row, message) =>
        this.#rows.update(row, message, {
          canEdit: !answer && !editing,
          isBeingEdited: message.id === editing?.id,
          isLast: message.id === lastId,
          reconnecting,
          notices: (message.notices ?? []).filter(isNew),
        }),
    });
    view.part("earlier").hidden = !state.hasMore;
    // What the person was reading stays where it was.
    if (addsEarlier && first.isConnected)
      view.part("scroller").scrollTop += first.getBoundingClientRect().top - top;
    view.part("welcome").hidden = Boolean(threadId) || pending.length > 0;
    view.part("scroller").ariaBusy = state.loading;
    this.#showOutcome(state, pending);
    this.#announce(state);
    if (threadId !== this.#last.threadId) this.showEnd();
    this.#last = state;
  }

  #showOutcome({ error, answer, messages }, pending) {
    const outcome = this.#view.part("outcome");
    const unanswered = !answer && !pending.length && messages.at(-1)?.role === "user";
    outcome.hidden = !error && !unanswered;
    outcome.classList.toggle("error", Boolean(error));
    const words = error ? this.#view.explain(error) : unanswered ? this.#view.say("unanswered") : "";
    setText(outcome.querySelector("p"), words);
  }

  /** On every change, since a quick answer can begin and end between two renders. */
  #noteFinishedAnswers() {
    let before = this.#conversation.state;
    this.#conversation.subscribe((state) => {
      const ended = before.answer && before.answer.runId !== state.answer?.runId;
      if (ended) this.#unspokenId = before.answer.messageId;
      before = state;
    });
  }

  /** An answer is read out once, when it is whole, and not word by word. */
  #announce({ answer, messages }) {
    const view = this.#view;
    const row = view.part("messages").children[messages.findIndex(({ id }) => id === this.#unspokenId)];
    this.#unspokenId = null;
    if (row) view.announce(view.say("answered", { text: spokenText(row) }));
    if (answer && answer.runId !== this.#last.answer?.runId) view.announce(view.say("answering"));
  }

  /** Follows the answer as it grows, until the reader scrolls up. */
  #keepEndInView() {
    const scroller = this.#view.part("scroller");
    const isNearEnd = () =>
      scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PIXELS;
    let lastTop = 0;
    const noteScroll = () => {
      // Growth alone also leaves the end out of view, so only a move upward counts as leaving it.
      this.#atEnd = isNearEnd() || (this.#atEnd && scroller.scrollTop >= lastTop);
      lastTop = scroller.scrollTop;
      this.#view.part("latest").hidden = this.#atEnd || !this.#last.threadId;
    };
    scroller.addEventListener("scroll", noteScroll);
    // What the reader unfolds must stay under the pointer, and not be scrolled past.
    scroller.addEventListener("click", ({ target }) => {
      if (target.closest('summary, .versions, .citation, [data-action="unfold"]')) this.#atEnd = false;
    });
    const observer = new ResizeObserver(() => {
      noteScroll();
      if (this.#atEnd) this.showEnd();
      lastTop = scroller.scrollTop;
    });
    observer.observe(scroller);
    observer.observe(this.#view.part("transcript"));
  }
}

function spokenText(row) {
  return [...row.querySelectorAll(".notice, .step > details > summary, .markdown, .status-text")]
    .map((part) => part.innerText)
    .join(" ")
    .trim();
}
