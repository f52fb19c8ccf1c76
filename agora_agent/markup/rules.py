"""What models write and CommonMark lacks or hides: some tags, tasks, lists of sources and addresses."""

import re
from collections import Counter
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import reference
from markdown_it.rules_inline.state_inline import Delimiter

_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_AFTER_WWW = re.compile(r"(?a)(?:[\w-]{1,63}\.){1,5}[a-z]{2,24}\b(?:/[\w./?=&%#+~-]{0,1000})?")
_SCRIPT = re.compile(r"<(su[bp])>([^<>\n]{1,100})</\1>")
_LABEL = re.compile(r"\[([^\[\]\n]{1,200})\]")
_DEFINITION = re.compile(rf"(?!\[\^){_LABEL.pattern}:\s*<?(?:https?://|mailto:|/)")
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
_UNSPACED = "[\u2e80-\U0003ffff]"
_TIGHT_BOLD = re.compile(rf"(?<={_UNSPACED})\*\*(?=[^\s*])|(?<=[^\s*])\*\*(?={_UNSPACED})|(?<=\w:)\*\*(?=\w)")


def add_to(parser: MarkdownIt) -> None:
    parser.core.ruler.before("inline", "tasks", _tick_tasks)
    parser.core.ruler.after("inline", "images_in_links", _mark_images_in_links)
    parser.block.ruler.at("reference", _used_reference)
    parser.inline.ruler.before("emphasis", "tight_bold", _tight_bold)
    parser.inline.ruler.before("autolink", "line_break", _line_break)
    parser.inline.ruler.before("autolink", "script", _script)
    www = {"validate": _www_length, "normalize": _www_url}
    parser.linkify.add("www.", www)  # type: ignore[union-attr]


def _www_length(linkify: Any, text: str, position: int) -> int:
    found = _AFTER_WWW.match(text, position)
    return len(found[0].rstrip(".,:;!?")) if found else 0


def _www_url(linkify: Any, match: Any) -> None:
    match.url = f"https://{match.url}"


def _used_reference(state: Any, first: int, last: int, silent: bool) -> bool:
    """A link's definition is never shown, so a footnote or a list of sources must not be taken for one."""
    if not (found := _DEFINITION.match(state.src, state.bMarks[first] + state.tShift[first])):
        return False
    if "labels" not in state.env:
        state.env["labels"] = Counter(_LABEL.findall(state.src.lower()))
    return state.env["labels"][found[1].lower()] > 1 and reference(state, first, last, silent)


def _tight_bold(state: Any, silent: bool) -> bool:
    """CommonMark wants a space beside `**Note:**`, and Chinese and Japanese have no spaces."""
    if silent or not _TIGHT_BOLD.match(state.src, state.pos, state.posMax):
        return False
    for _ in range(2):
        state.push("text", "", 0).content = "*"
        state.delimiters.append(
            Delimiter(marker=ord("*"), length=2, token=len(state.tokens) - 1, end=-1, open=True, close=True)
        )
    state.pos += 2
    return True


def _line_break(state: Any, silent: bool) -> bool:
    """A table's cell has no other way to start a line."""
    if not (found := _BREAK.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("hardbreak", "br", 0)
    state.pos = found.end()
    return True


def _script(state: Any, silent: bool) -> bool:
    if not (found := _SCRIPT.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("script_open", found[1], 1)
        state.push("text", "", 0).content = found[2]
        state.push("script_close", found[1], -1)
    state.pos = found.end()
    return True


def _tick_tasks(state: Any) -> None:
    for item, text in zip(state.tokens, state.tokens[2:], strict=False):
        if item.type == "list_item_open" and text.type == "inline" and text.content[:4] in _BOXES:
            text.content = _BOXES[text.content[:4]] + text.content[4:]


def _mark_images_in_links(state: Any) -> None:
    for block in state.tokens:
        in_link = False
        for token in block.children or ():
            if token.type in ("link_open", "link_close"):
                in_link = token.type == "link_open"
            elif token.type == "image":
                token.meta["in_link"] = in_link
