import { iconOf, placeOf, verdictOf } from "./citations.js";
import { button, element, onActions, setText } from "./dom.js";
import { passageOf } from "./passage.js";

// The server starts this many lines before the one that is asked for, and gives 100.
const LINES_BEFORE = 20;
const LINES_A_STEP = 100;

/** The source of a citation, beside the chat or, where there is no room, over it. */
export class SourceViewer {
  #view;
  #conversation;
  #panel;
  #messageId = null;
  #index = 0;
  #citation;
  #steps = {};
  #loading;

  constructor(view, conversation) {
    this.#view = view;
    this.#conversation = conversation;
    const panel = (this.#panel = view.part("source"));
    const step = (name) => () => void (this.#steps[name] && this.#load(this.#steps[name]));
    onActions(panel, {
      close: () => this.#close(),
      previous: () => this.open(this.#messageId, this.#index - 1),
      next: () => this.open(this.#messageId, this.#index + 1),
      earlier: step("earlier"),
      later: step("later"),
      zoom: () => {
        button(panel, "zoom").ariaPressed = panel.classList.toggle("zoomed");
        this.#showMatch();
      },
    });
    panel.addEventListener("keydown", (event) => {
      if (event.key !== "Escape") return;
      event.preventDefault();
      this.#close();
    });
  }

  open(messageId, index) {
    const citation = this.#citationsOf(messageId)[index];
    if (!citation) return;
    const [view, panel] = [this.#view, this.#panel];
    [this.#messageId, this.#index, this.#citation] = [messageId, index, citation];
    panel.hidden = false;
    if (!panel.contains(view.root.activeElement)) panel.focus({ preventScroll: true });
    setText(panel.querySelector("h2"), citation.name);
    const verdict = panel.querySelector(".verdict");
    verdict.dataset.state = citation.reason ?? "verified";
    verdict.querySelector("use").setAttribute("href", iconOf(citation));
    setText(verdict.querySelector("strong"), verdictOf(view, citation));
    Object.assign(verdict.querySelector("q"), { textContent: citation.quote ?? "", hidden: !citation.quote });
    this.render();
    const { page, line, seconds } = citation;
    this.#load({ page, line, seconds });
  }

  /** It closes when its answer goes, as with another thread, version or person. */
  render() {
    if (this.#panel.hidden) return;
    const count = this.#citationsOf(this.#messageId).length;
    if (this.#index >= count) return this.#close();
    const group = this.#panel.querySelector(".dialog-top .versions");
    group.hidden = count < 2;
    setText(group.querySelector("span"), `${this.#index + 1} / ${count}`);
    button(group, "previous").ariaDisabled = this.#index === 0;
    button(group, "next").ariaDisabled = this.#index === count - 1;
    const chip = this.#chip();
    this.#view.root.querySelector(".citation[aria-current]")?.removeAttribute("aria-current");
    chip?.setAttribute("aria-current", "true");
  }

  #citationsOf(messageId) {
    const { messages, answer } = this.#conversation.state;
    const message = answer?.messageId === messageId ? answer : messages.find(({ id }) => id === messageId);
    return message?.citations ?? [];
  }

  #chip() {
    const row = `[data-id="${CSS.escape(this.#messageId)}"]`;
    return this.#view.root.querySelector(`${row} .citation[data-index="${this.#index}"]`);
  }

  #close() {
    const hadFocus = this.#panel.contains(this.#view.root.activeElement);
    this.#show("");
    this.#panel.hidden = true;
    const chip = this.#chip();
    chip?.removeAttribute("aria-current");
    if (hadFocus) (chip ?? this.#view.part("scroller")).focus();
  }

  async #load(place) {
    const view = this.#view;
    const { mediaId, quote, verified } = this.#citation;
    this.#show(mediaId ? view.say("loading") : "");
    if (!mediaId) return this.#showPager({});
    const { signal } = (this.#loading = new AbortController());
    const options = { ...place, quote: verified ? quote : "", signal };
    try {
      const passage = await view.client.getPassage(this.#conversation.state.threadId, mediaId, options);
      if (!signal.aborted) this.#showPassage(passage);
    } catch (error) {
      if (signal.aborted) return;
      this.#show(error.status === 404 ? view.say("sourceGone") : view.explain(error));
      this.#showPager({});
    }
  }

  #show(words, ...parts) {
    this.#loading?.abort();
    setText(this.#panel.querySelector(":scope > [role=status]"), words);
    this.#panel.querySelector(".stage").replaceChildren(...parts);
  }

  #showPassage(passage) {
    const { pictureUrl, recordingUrl, text, match, boxes } = passage;
    let lines = passageOf(passage);
    if (pictureUrl && lines.length) {
      const folded = Object.assign(this.#view.row("page-text"), { open: Boolean(match && !boxes.length) });
      folded.append(...lines);
      lines = [folded];
    }
    const media = pictureUrl ? [this.#picture(passage)] : recordingUrl ? [playerOf(passage)] : [];
    this.#show(text || media.length ? "" : this.#view.say("sourceBlank"), ...media, ...lines);
    this.#showPager(passage);
    this.#showMatch();
  }

  #picture(passage) {
    const alt = [passage.name, placeOf(this.#view, passage)].filter(Boolean).join(", ");
    const image = Object.assign(new Image(), { alt, src: passage.pictureUrl });
    const marks = passage.boxes.map(([left, top, right, bottom]) => {
      const mark = element("mark");
      mark.style.inset = [top, 1 - right, 1 - bottom, left].map((edge) => `${edge * 100}%`).join(" ");
      return mark;
    });
    image.onload = () => image.isConnected && this.#showMatch();
    image.onerror = () => {
      image.parentElement.nextElementSibling?.setAttribute("open", "");
      image.parentElement.remove();
    };
    return element("div", "page", image, ...marks);
  }

  #showPager({ page, pageCount, unit, label, line, seconds, firstLine, lineCount, text = "", pictureUrl }) {
    const [view, pager] = [this.#view, this.#panel.querySelector(".pager")];
    const isPaged = pageCount && !line && seconds === undefined;
    const after = firstLine + text.replace(/\n$/, "").split("\n").length;
    this.#steps = isPaged
      ? { earlier: page > 1 && { page: page - 1 }, later: page < pageCount && { page: page + 1 } }
      : {
          earlier: firstLine > 1 && { line: Math.max(1, firstLine + LINES_BEFORE - LINES_A_STEP) },
          later: after <= lineCount && { line: Math.min(lineCount, after + LINES_BEFORE) },
        };
    let words = placeOf(view, { seconds });
    if (page) words = view.say(`${["slide", "sheet"].includes(unit) ? unit : "page"}Of`, { page, pageCount });
    else if (firstLine && !words) words = view.say("linesOf", { firstLine, lastLine: after - 1, lineCount });
    setText(pager.querySelector("span"), label ? `${words} (${label})` : words);
    for (const [name, place] of Object.entries(this.#steps)) button(pager, name).ariaDisabled = !place;
    button(this.#panel, "zoom").hidden = !pictureUrl;
    pager.hidden = !words;
  }

  /** Not `scrollIntoView`, which would also move the page that the chat is on. */
  #showMatch() {
    const stage = this.#panel.querySelector(".stage");
    const target = [...stage.querySelectorAll("mark, .cited")].find((each) => each.checkVisibility());
    if (!target) return stage.scrollTo(0, 0);
    const box = (target.querySelector("mark") ?? target).getBoundingClientRect();
    const frame = stage.getBoundingClientRect();
    const isInView = box.left >= frame.left && box.right <= frame.right;
    stage.scrollBy(isInView ? 0 : box.left - frame.left - 24, box.top - frame.top - frame.height / 3);
  }
}

function playerOf({ contentType, recordingUrl, seconds = 0 }) {
  const player = element(contentType.startsWith("video/") ? "video" : "audio");
  return Object.assign(player, { controls: true, preload: "metadata", src: `${recordingUrl}#t=${seconds}` });
}
