"""What models write and CommonMark lacks or swallows: some tags, tasks, sources, paths, stars and pipes."""

import re
from collections import Counter
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import reference
from markdown_it.rules_inline.state_inline import Delimiter

from agora_agent.markup.maths import DOLLARS, as_text

_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_AFTER_WWW = re.compile(r"(?a)(?:[\w-]{1,63}\.){1,5}[a-z]{2,24}\b(?:/[\w./?=&%#+~-]{0,1000})?")
_SCRIPT = re.compile(r"<(su[bp])>([^<>\n]{1,100})</\1>")
_LABEL = re.compile(r"\[([^\[\]\n]{1,200})\]")
_DEFINITION = re.compile(rf"(?!\[\^){_LABEL.pattern}:\s*<?(?:https?://|mailto:|/)")
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
_UNSPACED = "[\u2e80-\U0003ffff]"
_TIGHT_BOLD = re.compile(rf"(?<={_UNSPACED})\*\*(?=[^\s*])|(?<=[^\s*])\*\*(?={_UNSPACED})|(?<=\w:)\*\*(?=\w)")

_STARS = re.compile(r"(?<!\*)(\*\*?)(?:[-−.$€£√]?(\w)|[(\[])")
# Stars, underscores and backslashes that mean themselves, and that Markdown would swallow.
_LITERAL = re.compile(
    r"""
    (?<=\() \* (?=\))                                         # COUNT(*)
    | (?<=/) \*\*? (?=[./]\S) | (?<![^\s(]) \*\* (?=/\*)      # src/**/*.py
    | (?<!\w) __[a-z][a-z0-9_]{0,40}__                        # __init__
    | (?: (?<=\b[A-Za-z]:) (?!\\\\) | (?<![^\s(]) \\ (?=\\[\w.-]{1,63}\\\w) )
      (?: \\ (?:\*(?!\*))? [\w.$~-]* )+                       # C:\logs\*.txt or \\server\share
    """,
    re.VERBOSE,
)

_SPAN_IN_ROW = re.compile(rf"`[^`]+`|\\\((?:(?!\\[()]).)+\\\)|{DOLLARS.pattern}")
_PIPE = re.compile(r"(?<!\\)\|")
_LEFT_EDGE = re.compile(r"[ \t>]*\|?")
# A noncharacter, which Unicode keeps for such uses.
_HIDDEN_PIPE = "\ufdd0"


def add_to(parser: MarkdownIt) -> None:
    parser.inline.ruler.before("escape", "literal", _literal)
    parser.inline.ruler.before("emphasis", "arithmetic", _arithmetic)
    parser.core.ruler.before("block", "hide_pipes", _hide_pipes)
    parser.core.ruler.after("block", "show_pipes", _show_pipes)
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


def _literal(state: Any, silent: bool) -> bool:
    found = state.src[state.pos] in "*_\\" and _LITERAL.match(state.src, state.pos, state.posMax)
    return as_text(state, found[0], silent) if found else False


def _arithmetic(state: Any, silent: bool) -> bool:
    """Stars between two operands multiply, as in 2*3*4 or x**2. They may still close an emphasis."""
    source, start = state.src, state.pos
    if source[start] != "*" or not start or not (found := _STARS.match(source, start, state.posMax)):
        return False
    stars, before, after = found[1], source[start - 1], found[2] or "("
    # Scripts without spaces put emphasis between letters.
    if not (before.isalnum() or before in ")]%") or max(before, after) >= "\u2e80":
        return False
    if not (before.isdigit() and source[found.end(1)].isdigit()):
        earlier = [mark for mark in state.delimiters[-20:] if (mark.marker, mark.length) == (42, len(stars))]
        inside_word = source[max(0, start - 2) : start].isalpha() and start > 1 and after.isalpha()
        if stars == "**" and inside_word:
            return False
        if earlier and earlier[-1].open and (stars == "**" or not earlier[-1].close):
            return False
    return as_text(state, stars, silent)


def _hide_pipes(state: Any) -> None:
    """A table drops a row's surplus cells, so the pipes that would make them are hidden from it."""
    lines, most = state.src.split("\n"), None
    for number, line in enumerate(lines):
        if "|" not in line:
            most = None
        elif "-" in line and not line.strip(" \t>|:-"):
            most = max(most or 0, len(_between_cells(line)))
        elif most is not None and len(_between_cells(line)) > most:
            lines[number] = _with_pipes_hidden(line, most)
    state.src = "\n".join(lines)


def _with_pipes_hidden(row: str, most: int) -> str:
    """First those of `a | b` and $|x|$. Cells that are still too many join the last one."""
    row = _SPAN_IN_ROW.sub(lambda span: _PIPE.sub(_HIDDEN_PIPE, span[0]), row)
    characters = list(row)
    for position in _between_cells(row)[most:]:
        characters[position] = _HIDDEN_PIPE
    return "".join(characters)


def _between_cells(row: str) -> list[int]:
    start = len(row) - len(_LEFT_EDGE.sub("", row, count=1))
    return [pipe.start() for pipe in _PIPE.finditer(row, start, len(row.rstrip()) - 1)]


def _show_pipes(state: Any) -> None:
    for token in state.tokens:
        token.content, token.markup = (
            text.replace(_HIDDEN_PIPE, "|") for text in (token.content, token.markup)
        )
