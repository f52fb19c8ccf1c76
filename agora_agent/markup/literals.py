"""Stars, underscores and backslashes that mean themselves, and that Markdown would swallow."""

import re
from typing import Any

from markdown_it import MarkdownIt

_STARS = re.compile(r"(?<!\*)(\*\*?)(?:[-−.$€£√]?(\w)|[(\[])")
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


def add_to(parser: MarkdownIt) -> None:
    parser.inline.ruler.before("escape", "literal", _literal)
    parser.inline.ruler.before("emphasis", "arithmetic", _arithmetic)


def as_text(state: Any, text: str, silent: bool) -> bool:
    if not silent:
        state.pending += text
    state.pos += len(text)
    return True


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
