import { onActions } from "./dom.js";

const BLOCKS = "p, ul, ol, li, blockquote, pre, pre > code, h1, h2, h3, h4, h5, h6";
const LONG_FORMULA = 12;
const OPERATOR = /^[=≈≠<>≤≥≡→⇒⟹+−±×·⋅÷]$/;

let policy;

/**
 * The blocks of HTML that the server rendered, with `tail`: the plain text that has arrived since.
 * This is the only place where the chat parses markup.
 */
export function parseBlocks(view, html, tail) {
  const parsed = document.createElement("template");
  parsed.innerHTML = trusted(html);
  if (tail.trim()) appendTail(parsed.content, tail);
  // These scroll sideways, and Safari lets the keyboard do that only where it can focus.
  for (const block of parsed.content.querySelectorAll("pre, table")) block.tabIndex = 0;
  for (const code of parsed.content.querySelectorAll("pre")) addCopyButton(view, code);
  for (const formula of parsed.content.querySelectorAll("math")) allowLineBreaks(formula);
  return [...parsed.content.children];
}

/** Blocks that are unchanged stay, and so does a selection or a scroll position inside them. */
export function showBlocks(container, wanted) {
  const firstChanged = wanted.findIndex(
    (block, index) => !block.isEqualNode(container.children[index] ?? null),
  );
  const kept = firstChanged < 0 ? wanted.length : firstChanged;
  while (container.children.length > kept) container.lastElementChild.remove();
  container.append(...wanted.slice(kept));
}

/** Browsers break no formula, so its terms are grouped for the stylesheet to wrap. A number stays whole. */
function allowLineBreaks(formula) {
  if (formula.textContent.length < LONG_FORMULA) return;
  formula.classList.add("long");
  const terms = [];
  for (const part of [...formula.children]) {
    const last = terms.at(-1)?.lastElementChild;
    const follows = last?.localName === "mo" && OPERATOR.test(last.textContent) && last.previousSibling;
    // At the end of its group, an operator would lose the space around it.
    if (follows) last.setAttribute("form", "infix");
    if (follows || !last) terms.push(document.createElementNS(formula.namespaceURI, "mrow"));
    terms.at(-1).append(part);
  }
  formula.append(...terms);
}

/** The rest of the current line joins the last block. Further lines wait in a paragraph of their own. */
function appendTail(fragment, tail) {
  let block = fragment;
  while (block.lastElementChild?.matches(BLOCKS)) block = block.lastElementChild;
  if (block.localName === "code") {
    // Rendered code ends in a line break, whether or not its last line is complete.
    const last = lastTextIn(block);
    if (last) last.data = last.data.trimEnd();
    block.append(tail);
    return;
  }
  const sameLine = block === fragment ? "" : tail.split("\n", 1)[0];
  const textContent = tail.slice(sameLine.length).trim();
  if (sameLine) block.append(sameLine);
  if (textContent)
    fragment.append(Object.assign(document.createElement("p"), { className: "plain", textContent }));
}

function lastTextIn(node) {
  while (node.lastChild) node = node.lastChild;
  return node.nodeType === Node.TEXT_NODE ? node : null;
}

function addCopyButton(view, code) {
  // The clipboard is there only on HTTPS and localhost.
  if (!navigator.clipboard) return;
  const frame = view.row("code");
  frame.dataset.language = code.firstElementChild?.className.replace("language-", "").slice(0, 30) ?? "";
  code.replaceWith(frame);
  frame.prepend(code);
  onActions(frame, { "copy-code": () => view.copy(frame, "copy-code", code.textContent.replace(/\n$/, "")) });
}

function trusted(html) {
  policy ??= globalThis.trustedTypes?.createPolicy("agora-chat", { createHTML: (markup) => markup });
  return policy ? policy.createHTML(html) : html;
}
