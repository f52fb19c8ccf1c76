import { button, onActions, setText } from "./dom.js";

/** The one line that says what just went wrong, or offers to undo it. */
export class Problem {
  #box;
  #action = null;
  #isOver = null;
  #timer;

  constructor(box, { onClose }) {
    this.#box = box;
    const close = () => (this.hide(), onClose());
    onActions(box, {
      dismiss: close,
      act: () => {
        const { run } = this.#action;
        close();
        run();
      },
    });
  }

  /** `action` is `{label, run}`. The line goes after `seconds`, or once `isOver()` holds. */
  show(text, { action = null, isOver = null, seconds = null, isError = true } = {}) {
    this.hide();
    this.#action = action;
    this.#isOver = isOver;
    if (seconds) this.#timer = setTimeout(() => this.hide(), Math.min(seconds, 86_400) * 1000);
    this.#box.hidden = false;
    this.#box.classList.toggle("error", isError);
    Object.assign(button(this.#box, "act"), { hidden: !action, textContent: action?.label ?? "" });
    setText(this.#box.querySelector("p"), text);
  }

  hide() {
    clearTimeout(this.#timer);
    this.#isOver = null;
    this.#box.hidden = true;
    setText(this.#box.querySelector("p"), "");
  }

  hideIfOver() {
    if (this.#isOver?.()) this.hide();
  }
}
