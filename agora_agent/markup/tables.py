"""A table drops a row's surplus cells, so the pipes that would make them are hidden from it."""

import re
from typing import Any

from markdown_it import MarkdownIt

from agora_agent.markup.formulas import DOLLARS

_SPAN_IN_ROW = re.compile(rf"`[^`]+`|\\\((?:(?!\\[()]).)+\\\)|{DOLLARS.pattern}")
_PIPE = re.compile(r"(?<!\\)\|")
_LEFT_EDGE = re.compile(r"[ \t>]*\|?")
# A noncharacter, which Unicode keeps for such uses.
_HIDDEN_PIPE = "\ufdd0"


def add_to(parser: MarkdownIt) -> None:
    parser.core.ruler.before("block", "hide_pipes", _hide_pipes)
    parser.core.ruler.after("block", "show_pipes", _show_pipes)


def _hide_pipes(state: Any) -> None:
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
