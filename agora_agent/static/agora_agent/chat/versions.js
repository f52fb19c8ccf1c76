import { button, onActions, setText } from "./dom.js";

/** "2 / 3" and its arrows, on a message that Regenerate or an edit replaced another with. */
export function enableVersions(view, conversation, row, current) {
  const move = (action, step) => async () => {
    if (button(row, action).ariaDisabled === "true") return;
    const { id, versions } = current();
    const above = row.previousElementSibling;
    if (!(await view.attempt(() => conversation.showVersion(id, versions.index + step)))) return;
    // By then the other version has taken this row's place. Its arrow takes the focus, and comes into view.
    requestAnimationFrame(() => {
      const shown = above?.isConnected ? above.nextElementSibling : view.part("messages").firstElementChild;
      if (shown) button(shown, action).focus();
    });
  };
  onActions(row, { previous: move("previous", -1), next: move("next", 1) });
}

export function showVersions(view, row, { index, count } = {}, canSwitch) {
  const control = row.querySelector(".versions");
  control.hidden = !(count > 1);
  if (control.hidden) return;
  setText(control.querySelector("span"), `${index + 1} / ${count}`);
  control.ariaLabel = view.say("version", { number: index + 1, count });
  // Not `disabled`, which could not keep the focus.
  button(row, "previous").ariaDisabled = !canSwitch || index === 0;
  button(row, "next").ariaDisabled = !canSwitch || index === count - 1;
}
