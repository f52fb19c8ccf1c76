"""Formatted text, from whatever format, as blocks. Emphasis and links stay in the text, as Markdown.

A reader writes each run to a `Flow` with its `Look`, and ends each paragraph with its `Role`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Literal, NamedTuple

from agora_agent.documents.blocks import GREATER, LESS, Block, Heading, Paragraph, TableBlock, fence_for
from agora_agent.documents.readers.office.asides import ORDINALS, STRUCK, Mark, labelled
from agora_agent.documents.readers.office.house_style import tint
from agora_agent.documents.readers.office.looks import Look, colour_label
from agora_agent.documents.readers.symbols import in_unicode

# How much of the formatting is given. Headings and margins do without bold, and values in SQL without links.
Detail = Literal["all", "no emphasis", "values"]
PLAIN = Look()
# With what mail uses to pad its preview.
_BLANK = " \n\u034f\u2007\u200c\u200d"
_UNUSUAL = re.compile("[\0-\t\v-\x1f\xa0\xad\u200b\ufeff\ud800-\udfff]")
_CLEANED = dict.fromkeys([*range(32), 0xAD, 0x200B, 0xFEFF]) | {9: " ", 10: "\n", 11: "\n", 0xA0: " "}
# What a reader of our text would take for a strike, a raised figure or a note's number.
_SYNTAX = re.compile(r"~~|<(?=/?su[bp]>|br>)|\[(?=\^)")
_LIKE_A_HEADING = re.compile(r"^(?=#{1,6} )", re.MULTILINE)
_POSITIONS = {name: Mark(f"{LESS}{name}{GREATER}", f"{LESS}/{name}{GREATER}") for name in ("sup", "sub")}


class Role(NamedTuple):
    """What a paragraph is."""

    heading: int = 0
    # Of a list's item or a quotation, such as "   a. " or "> ".
    prefix: str = ""
    is_code: bool = False


BODY = Role()


class Line(NamedTuple):
    """A paragraph that is not written out yet."""

    runs: list[tuple[str, Look]]
    role: Role = BODY


Item = Line | Block


class Flow:
    """The paragraphs and tables of a body, a cell, a note or a shape."""

    def __init__(self) -> None:
        self._items: list[Item] = []
        # That of the paragraph that is being written, where it is known before its end.
        self.role = BODY
        self.runs: list[tuple[str, Look]] = []
        # Comments wait for the paragraph's end, so as to break no sentence. Text boxes and charts follow it.
        self.comments: list[str] = []
        self.anchored: list[Item] = []

    def write(self, text: str, look: Look = PLAIN) -> None:
        if look.font:
            text = in_unicode(text, look.font)
        if text:
            self.runs.append((text, look))

    def end(self, role: Role = BODY) -> None:
        if not (self.runs or self.comments or self.anchored or role.is_code):
            return
        runs = self.runs + [(f" {comment}", PLAIN) for comment in self.comments]
        if role.is_code or any(text.strip() for text, _ in runs):
            self._items.append(Line(runs, role))
        self._items += self.anchored
        self.runs, self.comments, self.anchored = [], [], []

    def add(self, items: Iterable[Item]) -> None:
        self.end(self.role)
        self._items += items

    def take(self) -> list[Item]:
        """All that was written since the last call."""
        self.end()
        items, self._items = self._items, []
        return items


def prefixed(items: Iterable[Item], prefix: str) -> Iterator[Item]:
    """As one item of a list, or as a quotation."""
    for item in items:
        if isinstance(item, Line):
            item = Line(item.runs, item.role._replace(prefix=prefix + item.role.prefix))
            prefix = _indent(prefix)
        yield item


def blocks(items: Iterable[Item], detail: Detail = "all") -> Iterator[Block]:
    for kind, group in groupby(items, _kind):
        if kind == "block":
            yield from (each for each in group if isinstance(each, Block))
            continue
        lines = (each for each in group if isinstance(each, Line))
        if kind == "code":
            code = "\n".join(map(_code, lines)).strip("\n")
            yield from [Paragraph(f"{fence_for(code)}\n{code}\n{fence_for(code)}")] if code else []
        elif kind == "list":
            yield Paragraph("\n".join(_paragraph(line, detail) for line in lines))
        else:
            for line in lines:
                text, level = _paragraph(line, detail), line.role.heading
                yield (
                    Heading(text.lstrip(" ->") if line.role.prefix else text, level)
                    if level
                    else Paragraph(text)
                )


def flat(items: Iterable[Item], detail: Detail = "no emphasis") -> str:
    """As the lines of one cell, note or comment."""
    lines = []
    for block in blocks(items, detail):
        if not isinstance(block, TableBlock):
            lines += block.texts()
        elif block.verbatim is None:
            rows = block.rows if detail == "values" else block.styled or block.rows
            lines += [" / ".join(row) for row in rows]
    return "\n".join(lines)


def _kind(item: Item) -> str:
    if not isinstance(item, Line):
        return "block"
    return "code" if item.role.is_code else "list" if item.role.prefix and not item.role.heading else "text"


def _indent(prefix: str) -> str:
    return re.sub("[^>]", " ", prefix)


def _code(line: Line) -> str:
    return _text(line.runs, "no emphasis" if any(look.link for _, look in line.runs) else "values").rstrip()


def _paragraph(line: Line, detail: Detail) -> str:
    text = _text(line.runs, "no emphasis" if line.role.heading and detail == "all" else detail).strip()
    if "#" in text and detail != "values" and not line.role.heading:
        text = _LIKE_A_HEADING.sub(r"\\", text)
    prefix = line.role.prefix
    return prefix + text.replace("\n", "\n" + _indent(prefix)) if prefix else text


def _text(runs: list[tuple[str, Look]], detail: Detail) -> str:
    return _nested([(text, _marks(look, detail)) for text, look in runs], 0, detail)


@lru_cache(maxsize=1024)
def _marks(look: Look, detail: Detail) -> tuple[Mark, ...]:
    """From the outermost on."""
    marks = [labelled(change) for change in look.changes]
    if look.link and not look.link.startswith("#") and detail != "values":
        marks.append(Mark("[", f"]({look.link.replace(' ', '%20')})"))
    if label := colour_label(look):
        marks.append(tint(label))
    if look.is_struck:
        marks.append(STRUCK)
    if detail == "all" and (signs := "**" * look.is_bold + "*" * look.is_italic + "`" * look.is_code):
        marks.append(Mark(signs, signs[::-1]))
    if look.position:
        marks.append(_POSITIONS[look.position])
    return tuple(marks)


def _nested(marked: Sequence[tuple[str, tuple[Mark, ...]]], depth: int, detail: Detail) -> str:
    """Neighbours share a mark."""
    pieces = []
    for mark, group in groupby(marked, lambda run: run[1][depth : depth + 1]):
        if mark:
            pieces.append(_enclosed(_nested(list(group), depth + 1, detail), *mark))
        else:
            pieces.append(_cleaned("".join([text for text, _ in group]), detail))
    return "".join(pieces)


def _enclosed(text: str, mark: Mark) -> str:
    """Spaces stay outside it. An address that is its own link needs no mark, nor does an ordinal."""
    words = text.strip(_BLANK)
    if not words or mark.end == f"]({words})" or (words in ORDINALS and mark == _POSITIONS["sup"]):
        return text
    return text.replace(words, words.join(mark), 1)


def _cleaned(text: str, detail: Detail) -> str:
    if _UNUSUAL.search(text):
        # The binary formats give a character beyond U+FFFF in two halves.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").translate(_CLEANED)
    if detail != "values" and ("~" in text or "<" in text or "^" in text):
        return _SYNTAX.sub(lambda found: "\\" + "\\".join(found[0]), text)
    return text
