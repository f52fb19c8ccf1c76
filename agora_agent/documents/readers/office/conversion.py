"""anydoc's reading of a document, as our blocks. Emphasis and links stay in their text, as Markdown."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import anydoc

from agora_agent.documents.blocks import (
    Block,
    Heading,
    Paragraph,
    Picture,
    TableBlock,
    fence_for,
    stand_in,
    with_brackets,
)
from agora_agent.documents.readers.office.asides import END_OF_TINT, TINT, Mark, too_complex, untinted

# Parts a text, such as a presentation into its slides.
BOUNDARY = stand_in(5)
_HELD, _BETWEEN_TEXTS = stand_in(4), f"\n{stand_in(7)}\n"
_HELD_NUMBER = re.compile(f"{_HELD}([0-9]+){_HELD}")
# What a reader of our text would take for a strike, a raised figure or a note's number.
_SYNTAX = re.compile(r"~~|<(?=/?su[bp]>|br>)|\[(?=\^)")
_LIKE_A_HEADING = re.compile(r"^(?=#{1,6} )", re.MULTILINE)
# Spaces go outside a colour's marks, as they go outside emphasis.
_SPACED_TINT = re.compile(rf"({TINT}[a-z, ]+{TINT})( +)|(?<! )( +)({END_OF_TINT})")
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


@dataclass
class Held:
    """Blocks of ours, such as a chart's table, which wait while anydoc reads the text around them."""

    waiting: list[list[Block]] = field(default_factory=list)

    def hold(self, blocks: list[Block]) -> str:
        """What to write in their place. A paragraph alone needs no holding."""
        match blocks:
            case [Paragraph(text=text)] if "\n" not in text:
                return text
        self.waiting.append(blocks)
        return f"{_HELD}{len(self.waiting) - 1}{_HELD}"


def convert(
    data: bytes, extension: anydoc.Format, held: Held | None = None
) -> tuple[list[Block], list[Picture]]:
    document = _parsed(data, extension)
    images = (asset.data for asset in document.assets if asset.media_type.startswith("image/"))
    pictures = [Picture(image, f"Picture {number}") for number, image in enumerate(images, 1)]
    converter = _Converter(held or Held())
    return [*converter.body(document), *converter.notes()], pictures


def convert_batches(batches: Iterable[bytes], extension: anydoc.Format, held: Held) -> list[Block]:
    """One document, a stretch at a time. What comes before a stretch's `BOUNDARY` is left out."""
    converter = _Converter(held)
    blocks = [block for data in batches for block in split(converter.body(_parsed(data, extension)))[-1]]
    return [*blocks, *converter.notes()]


def _parsed(data: bytes, extension: anydoc.Format) -> anydoc.Document:
    try:
        return anydoc.to_document(data, extension)
    except anydoc.ResourceLimitError as error:
        raise too_complex() from error


def text_in(blocks: Iterable[Block], between: str = "\n") -> str:
    return between.join(text for block in blocks for text in block.texts())


def count_in(blocks: Iterable[Block], words: str) -> int:
    return sum(text.count(words) for block in blocks for text in block.texts())


def rewrite(blocks: Sequence[Block], change: Callable[[str], str]) -> None:
    """`change` is given all the text at once, with each paragraph and cell on lines of its own."""
    if (changed := change(text := text_in(blocks, _BETWEEN_TEXTS))) == text:
        return
    texts = iter(changed.split(_BETWEEN_TEXTS))
    for block in blocks:
        if isinstance(block, Paragraph | Heading):
            block.text = next(texts)
        elif isinstance(block, TableBlock) and block.styled:
            styled = [[next(texts) for _ in row] for row in block.styled]
            block.rows = [
                [
                    plain if old == untinted(new) else with_brackets(untinted(new))
                    for plain, old, new in zip(*row, strict=True)
                ]
                for row in zip(block.rows, block.styled, styled, strict=True)
            ]
            block.styled = styled


def split(blocks: Iterable[Block]) -> list[list[Block]]:
    """At each `BOUNDARY`, which stands on a line of its own."""
    groups: list[list[Block]] = [[]]
    for block in blocks:
        if isinstance(block, Paragraph | Heading) and BOUNDARY in block.text:
            first, *rest = re.split(f"(?m)^.*{BOUNDARY}.*$", block.text)
            groups[-1] += [Paragraph(first)] * bool(first.strip())
            groups += [[Paragraph(text)] * bool(text.strip()) for text in rest]
        else:
            groups[-1].append(block)
    return groups


class _Converter:
    def __init__(self, held: Held) -> None:
        self._held = held
        self._notes: dict[str, anydoc.Note] = {}
        # Notes are numbered as the text first refers to them.
        self._numbers: dict[str, int] = {}
        # What was met inside a block, and goes after it.
        self._after: list[Block] = []

    def body(self, document: anydoc.Document) -> Iterator[Block]:
        self._notes |= {note.id: note for note in document.notes}
        for block in document.blocks:
            yield from self._block(block)
            yield from self._after
            self._after.clear()

    def notes(self) -> Iterator[Block]:
        for note in sorted(self._notes.values(), key=lambda note: self._number(note.id)):
            if text := self._flat(note.blocks):
                yield Paragraph(f"[^{self._number(note.id)}]: {text}")
        yield from self._after

    def _number(self, note_id: str) -> int:
        return self._numbers.setdefault(note_id, len(self._numbers) + 1)

    def _blocks(self, blocks: Sequence[anydoc.Block], *, plain: bool = False) -> Iterator[Block]:
        for block in blocks:
            yield from self._block(block, plain=plain)

    def _block(self, block: anydoc.Block, *, plain: bool = False) -> Iterator[Block]:
        kind = block.kind
        if kind in ("paragraph", "heading"):
            if not (text := self._released(self._inline(block.content or (), plain), plain).strip()):
                return
            if kind == "heading":
                yield Heading(text, block.level or 1)
            else:
                yield Paragraph(_LIKE_A_HEADING.sub(r"\\", text) if "#" in text and not plain else text)
        elif block.list:
            items = (
                self._item(block.list, index, each, plain) for index, each in enumerate(block.list.items)
            )
            yield from _joined((each for item in items for each in item), "\n")
        elif block.table:
            yield from self._table(block.table, plain)
        elif kind == "block_quote":
            for each in _joined(self._blocks(block.blocks or (), plain=plain), "\n\n"):
                yield (
                    Paragraph("> " + each.text.replace("\n", "\n> ")) if isinstance(each, Paragraph) else each
                )
        elif kind == "rule":
            yield Paragraph("---")
        elif text := (block.text or "").strip("\n"):
            fence = "$$" if kind == "math" else fence_for(text)
            yield Paragraph(f"{fence}{block.lang or ''}\n{text}\n{fence}")

    def _item(self, within: anydoc.List, index: int, item: anydoc.ListItem, plain: bool) -> Iterator[Block]:
        marker = f"{item.marker_label or _marker(within.marker, within.start + index)} "
        indent = " " * len(marker)
        if marker == "- " and item.blocks and item.blocks[0].list:  # A list that starts at a deeper level.
            marker = indent
        for each in self._blocks(item.blocks, plain=plain):
            if isinstance(each, Paragraph | Heading):
                each.text, marker = marker + each.text.replace("\n", "\n" + indent), indent
            yield each

    def _table(self, table: anydoc.Table, plain: bool) -> Iterator[Block]:
        cells = [[slot.cell.blocks if slot.cell else [] for slot in row] for row in table.grid]
        if table.kind == "layout" and all(len(row) == 1 for row in cells):
            yield from (each for (cell,) in cells for each in self._blocks(cell, plain=plain))
            return
        styled = [[self._flat(cell, plain=plain) for cell in row] for row in cells]
        # Only a cell with one of these signs can have emphasis, a link or a mark.
        rows = [
            [
                with_brackets(untinted(self._flat(cell, plain=True)))
                if not plain and _is_styled(text)
                else text
                for cell, text in zip(*row, strict=True)
            ]
            for row in zip(cells, styled, strict=True)
        ]
        if any(untinted(cell) for row in styled for cell in row):
            yield TableBlock(rows, table.header_rows, styled=styled)

    def _flat(self, blocks: Sequence[anydoc.Block], *, plain: bool = False) -> str:
        """Blocks as the lines of one cell or note. A table among them can still be queried."""
        lines = []
        for each in self._blocks(blocks, plain=plain):
            if isinstance(each, Paragraph | Heading):
                lines.append(each.text)
            elif isinstance(each, TableBlock):
                lines += [" / ".join(row) for row in each.styled or ()]
                self._after += [] if plain else [TableBlock(each.rows, each.header_rows, verbatim="")]
        return "\n".join(lines)

    def _released(self, text: str, plain: bool) -> str:
        if _HELD not in text:
            return text
        for number in () if plain else map(int, _HELD_NUMBER.findall(text)):
            self._after += self._held.waiting[number] if number < len(self._held.waiting) else []
        return _HELD_NUMBER.sub("", text)

    def _inline(self, inlines: Sequence[anydoc.Inline], plain: bool) -> str:
        pieces = []
        for signs, run in groupby(inlines, _signs):
            text = "".join([self._piece(inline, plain) for inline in run])
            text = _SPACED_TINT.sub(r"\2\1\4\3", text) if TINT in text else text
            signs = "~~" * signs.startswith("~~") if plain else signs
            pieces.append(Mark(signs, signs[::-1]).around(text) if signs else text)
        return "".join(pieces)

    def _piece(self, inline: anydoc.Inline, plain: bool) -> str:
        match inline.kind:
            case "text":
                text = inline.text or ""
                is_special = not plain and ("~" in text or "<" in text or "^" in text)
                return _SYNTAX.sub(lambda found: "\\" + "\\".join(found[0]), text) if is_special else text
            case "link":
                text, target = self._inline(inline.content or (), plain), inline.target
                text = untinted(text, lambda label: not plain and label.startswith("highlighted"))
                if plain or target is None or target.kind == "anchor" or target.value in ("", text):
                    return text
                return f"[{text}]({target.value.replace(' ', '%20')})" if text.strip() else target.value
            case "note_ref":
                return "" if plain else f"[^{self._number(inline.note_id or '')}]"
            case "line_break":
                return "\n"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return "☒" if inline.checked else "☐"
        return inline.alt or ""


def _signs(inline: anydoc.Inline) -> str:
    """Those that open its emphasis."""
    style = inline.style
    return "~~" * style.strike + "**" * style.bold + "*" * style.italic + "`" * style.code if style else ""


def _is_styled(text: str) -> bool:
    return not text.isascii() or any(sign in text for sign in "*`[\\")


def _joined(blocks: Iterable[Block], between: str) -> Iterator[Block]:
    """Paragraphs that follow one another become one."""
    for is_text, run in groupby(blocks, lambda block: isinstance(block, Paragraph)):
        if is_text:
            yield Paragraph(between.join(each.text for each in run if isinstance(each, Paragraph)))
        else:
            yield from run


def _marker(family: str, number: int) -> str:
    if family == "bullet":
        return "-"
    text = str(number)
    if family.endswith("alpha") and 0 < number < 1000:
        text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif family.endswith("roman") and 0 < number < 4000:
        text = ""
        for letters, value in _ROMAN.items():
            times, number = divmod(number, value)
            text += letters * times
    return f"{text.upper() if family.startswith('upper') else text}."
