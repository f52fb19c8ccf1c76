import { acceptedTypes } from "../client/limits.js";
import { button, byTouch, ignoreSecondClicks, onActions } from "./dom.js";
import { Problem } from "./problem.js";

// Our words for an error's code, whoever raised it.
const WORDS_BY_CODE = {
  unauthorized: "unauthorized",
  http_error: "httpError",
  thread_changed: "threadChanged",
  run_active: "runActive",
  already_decided: "alreadyDecided",
};
// The same, for what the browser found by itself.
const OWN_WORDS_BY_CODE = {
  network: "network",
  too_large: "tooLarge",
  too_many_attachments: "tooMany",
  empty_file: "emptyFile",
  unreadable_file: "unreadableFile",
  unsupported_type: "unsupportedType",
  interrupted: "interrupted",
  file_gone: "fileGone",
  left_page: "leftPage",
  held_back: "heldBack",
};

/** What the parts of one chat share: its elements, its words and its client. */
export class View {
  #strings;
  #locale;
  // The server's limits on attachments, once they are known.
  limits = {};
  // "network" or "unauthorized", from such a failure until the server next answers well.
  outage = null;

  constructor(root, client) {
    this.root = root;
    this.client = client;
    this.#strings = JSON.parse(root.host.querySelector(":scope > script").textContent);
    this.#locale = localeOf(root.host.lang);
    this.problem = new Problem(this.part("problem"), { onClose: () => this.focusComposer() });
    ignoreSecondClicks(this.part("frame"));
    for (const dialog of root.querySelectorAll("dialog")) {
      onActions(dialog, { close: () => dialog.close() });
      dialog.addEventListener("mousedown", (event) => isOnBackdrop(event, dialog) && dialog.close());
    }
  }

  part(id) {
    return this.root.getElementById(id);
  }

  row(name) {
    return document.importNode(this.part(`row-${name}`).content.firstElementChild, true);
  }

  say(key, values = {}) {
    return this.#strings[key].replace(/\{(\w+)\}/g, (whole, name) => values[name] ?? whole);
  }

  size(bytes) {
    const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
    const unit = ["byte", "kilobyte", "megabyte", "gigabyte"][power];
    const options = { style: "unit", unit, unitDisplay: power ? "short" : "long", maximumFractionDigits: 1 };
    return (bytes / 1024 ** power).toLocaleString(this.#locale, options);
  }

  percent(fraction) {
    return fraction.toLocaleString(this.#locale, { style: "percent" });
  }

  list(words) {
    return new Intl.ListFormat(this.#locale).format(words);
  }

  /** To the second, which may be all that tells two uploads apart. */
  time(moment) {
    return new Date(moment).toLocaleString(this.#locale, { dateStyle: "short", timeStyle: "medium" });
  }

  quotaResets(moment) {
    const date = new Date(moment);
    const dateStyle = date.toDateString() === new Date().toDateString() ? undefined : "medium";
    return this.say("quota", { time: date.toLocaleString(this.#locale, { dateStyle, timeStyle: "short" }) });
  }

  /** The server's own words, unless we have plainer ones. */
  explain(error) {
    if (error.resetsAt) return this.quotaResets(error.resetsAt);
    const words = WORDS_BY_CODE[error.code] ?? (!error.status && OWN_WORDS_BY_CODE[error.code]);
    if (!words) return error.message;
    const { maxBytes = 0, maxPerMessage } = this.limits;
    const types = acceptedTypes(this.limits).map((type) =>
      type === "text/plain" ? "TXT" : type.split("/")[1].toUpperCase(),
    );
    const limit = error.code === "too_large" ? this.size(maxBytes) : maxPerMessage;
    return this.say(words, { status: error.status, limit, types: types.join(", ") });
  }

  /** Runs an action, and shows its refusal with a way to try again. Resolves to whether it worked. */
  async attempt(action, { repeatable = true } = {}) {
    this.problem.hide();
    try {
      await action();
      return true;
    } catch (error) {
      if (error.name === "AgentError") this.complain(error, repeatable && (() => this.attempt(action)));
      else if (error.name !== "AbortError") reportError(error);
      return false;
    }
  }

  complain(error, run) {
    const isOutage = error.code === "network" || error.code === "unauthorized";
    this.outage = isOutage ? error.code : null;
    this.problem.show(this.explain(error), {
      action: run && error.retryable && error.status !== 409 ? { label: this.say("tryAgain"), run } : null,
      isOver: () => isOutage && !this.outage,
      seconds: error.retryAfter,
    });
  }

  offerUndo(text, run, isOver) {
    this.problem.show(text, { action: { label: this.say("undo"), run }, isOver, isError: false });
  }

  /** Asks with one of the dialogs that hold a form, and calls `confirmed()` on a yes. */
  ask(name, confirmed) {
    const dialog = this.part(name);
    dialog.querySelector("form").onsubmit = (event) => {
      event.preventDefault();
      dialog.close();
      confirmed();
    };
    dialog.showModal();
  }

  confirmDeletion(question, name, confirmed) {
    this.part("delete-title").textContent = this.say(question);
    this.part("delete-name").textContent = name;
    this.ask("delete", confirmed);
  }

  /** Copies, and has the button say so. */
  async copy(parent, action, text) {
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      return this.problem.show(this.say("notCopied"));
    }
    const icon = button(parent, action).querySelector("use");
    icon.setAttribute("href", "#i-check");
    setTimeout(() => icon.setAttribute("href", "#i-copy"), 1500);
    this.announce(this.say("copied"));
  }

  /** For screen readers. Each is added, not swapped in, so that two in a row are both read. */
  announce(text) {
    const line = Object.assign(document.createElement("p"), { textContent: text });
    this.part("announcer").append(line);
    setTimeout(() => line.remove(), 10_000);
  }

  /** Not on a touch screen, where that would raise the keyboard over the answer. */
  focusComposer({ always = false } = {}) {
    const target = always || !byTouch() ? this.root.querySelector("textarea") : this.part("scroller");
    target.focus({ preventScroll: true });
  }
}

function isOnBackdrop({ target, detail, clientX, clientY }, dialog) {
  const box = dialog.getBoundingClientRect();
  return (
    target === dialog &&
    // Not the second half of the double click that opened it.
    detail < 2 &&
    (clientX < box.left || clientX > box.right || clientY < box.top || clientY > box.bottom)
  );
}

function localeOf(language) {
  try {
    return Intl.getCanonicalLocales(language);
  } catch {
    return undefined;
  }
}
