const DOUBLE_TAP = { milliseconds: 300, pixels: 10 };

export function button(parent, action) {
  return parent.querySelector(`[data-action="${action}"]`);
}

/** Strings among the children stay text. */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), className ? { className } : {});
  made.append(...children);
  return made;
}

/** Gives each `data-action` button that is now inside `parent` its handler, which runs once at a time. */
export function onActions(parent, handlers) {
  for (const [action, handler] of Object.entries(handlers)) {
    let isRunning = false;
    button(parent, action).addEventListener("click", async () => {
      if (isRunning) return;
      isRunning = true;
      try {
        await handler();
      } finally {
        isRunning = false;
      }
    });
  }
}

/** The first click may have put another button under the pointer, so a double click counts as one. */
export function ignoreSecondClicks(root) {
  let last = null;
  const onClick = (event) => {
    // Not every browser counts taps in `detail`.
    const isSecondTap =
      byTouch() &&
      event.detail > 0 &&
      event.timeStamp - last?.timeStamp < DOUBLE_TAP.milliseconds &&
      Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < DOUBLE_TAP.pixels;
    last = event;
    if (!event.target.closest("button") || (event.detail < 2 && !isSecondTap)) return;
    event.preventDefault();
    event.stopPropagation();
  };
  root.addEventListener("click", onClick, { capture: true });
}

export function byTouch() {
  return matchMedia("(pointer: coarse)").matches;
}

/** Calls `search()` once the typing pauses. */
export function onSearch(input, search) {
  let timer;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, 250);
  });
}

/** Call it before `row` goes. Returns whether there was a neighbour to take the focus. */
export function focusNeighbour(row, action) {
  const neighbour = row.nextElementSibling ?? row.previousElementSibling;
  if (neighbour) button(neighbour, action).focus();
  return Boolean(neighbour);
}

export function label(element, text) {
  element.title = element.ariaLabel = text;
}

/** Writing the same text again would drop a selection in it, and have an alert read twice. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const rowsByList = new WeakMap();

/** Makes `list` show `items`. A row that stays is not rebuilt, so it keeps its focus and its pictures. */
export function syncRows(list, items, { key, create, update }) {
  const before = rowsByList.get(list) ?? new Map();
  const rows = new Map(items.map((item) => [key(item), before.get(key(item)) ?? create(item)]));
  for (const [id, row] of before) if (!rows.has(id)) row.remove();
  rowsByList.set(list, rows);
  let next = list.firstElementChild;
  for (const item of items) {
    const row = rows.get(key(item));
    if (row === next) next = row.nextElementSibling;
    else list.insertBefore(row, next);
    update?.(row, item);
  }
}
