"""What the formats of word processors have in common: notes, margins, fields and tables given row by row."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import NamedTuple

from agora_agent.documents.blocks import Parsed, Part, Picture, aside
from agora_agent.documents.contents import Omission
from agora_agent.documents.readers.office import asides
from agora_agent.documents.readers.office.flow import Flow, Item, Role, blocks, flat
from agora_agent.documents.readers.office.grids import Cell, spanning, table
from agora_agent.documents.readers.office.house_style import settle, untinted
from agora_agent.documents.readers.office.looks import Look
from agora_agent.documents.readers.symbols import in_unicode

# In a .doc or .rtf form, the choice that stands for "as the form came".
UNCHANGED = 25
# In half points. Text that is moved up by less is only being aligned.
MIN_RISE = 5
_MAX_TABLE_DEPTH = 32
# In twentieths of a point. Edges of cells that are closer than this are one column's.
_EDGE_SLACK = 40
_AS_PDF = "save the document as a PDF to have it seen"
_HEADING = re.compile(r"heading ([1-9])")
_QUOTES = ("quote", "intense quote", "block text", "quotations", "block quotation")
_CODE = ("html preformatted", "source code", "preformatted text")
_LINK = re.compile(r'\s*HYPERLINK\s+(?:\\[hmn]\s+)*(?:"([^"]*)"|([^\s\\]\S*))?(?:.*?\\l\s*"([^"]*)")?')
_SYMBOL = re.compile(r'\s*SYMBOL\s+(\d{1,5})\b(?:[^"]*\\f\s*"([^"]*)")?')
_BUTTON = re.compile(r"\s*MACROBUTTON\s+\S+\s(.*)")
_FORMULA = re.compile(r"\s*EQ\s")
# A reading aid over Japanese or Chinese characters is stored as a formula.
_GUIDED = re.compile(r"\\up ?\d+\(([^()]*)\)[,;]([^()]*)\)")


def role_of(style_name: str) -> Role:
    """That of a built-in style, whose name is stored in English."""
    name = style_name.lower()
    heading = _HEADING.match("heading 1" if name == "title" else name)
    return Role(int(heading[1]) if heading else 0, "> " if name in _QUOTES else "", name in _CODE)


def box(*, is_ticked: bool) -> str:
    return "☒" if is_ticked else "☐"


def chosen(entries: Sequence[str], index: int) -> str:
    return entries[index] if 0 <= index < len(entries) else ""


class TextDocument:
    """Gathers what stands outside the body while that is read."""

    def __init__(self) -> None:
        self.pictures: list[Picture] = []
        self.has_arrows = False
        # Whether a picture, or a filled shape with no words, floats over text that does not make way.
        self.has_covers = False
        self._notes: list[str] = []
        self._margins: list[tuple[str, str]] = []
        self._unread = Counter[str]()

    def note(self, items: Iterable[Item]) -> str:
        """Adds a footnote or an endnote, and gives what refers to it."""
        if not (text := flat(items, "all")):
            return ""
        number = aside(f"^{len(self._notes) + 1}")
        self._notes.append(f"{number}: {text}")
        return number

    def margin(self, label: str, items: Iterable[Item], *, is_shown: bool) -> None:
        """The label starts with "Header" or "Footer". A file keeps one that its author switched off."""
        label += "" if is_shown else ", which no page shows"
        self._margins.append((label, untinted(flat(items))))

    def picture(self, data: bytes) -> str:
        self.pictures.append(Picture(data, f"Picture {len(self.pictures) + 1}"))
        return aside(self.pictures[-1].label)

    def unread(self, what: str) -> str:
        """Counts something such as a "formula", and gives the words that stand where it is."""
        self._unread[what] += 1
        return aside(f"A {what}, which was not read")

    def parsed(self, body: Iterable[Item], *lost: Omission) -> Parsed:
        content = list(blocks(body))
        headers, footers = (
            asides.paragraphs(*asides.margins(each for each in self._margins if each[0].startswith(kind)))
            for kind in ("Header", "Footer")
        )
        part = Part([*headers, *content, *asides.paragraphs(*self._notes), *footers], pictures=self.pictures)
        omissions = list(lost)
        for what, count in self._unread.items():
            omissions += asides.left_out(count, what.replace("'s", ""), _AS_PDF)
        if self.has_arrows:
            omissions.append(Omission(f"Its arrows between shapes were left out: {_AS_PDF}."))
        if self.has_covers:
            omissions.append(Omission(f"A shape lies over its text, and may hide some of it: {_AS_PDF}."))
        return settle(Parsed([part], omissions))


@dataclass
class Field:
    """One of Word's fields: a code, and then the result that was last shown for it."""

    code: str = ""
    # What a form's check box or list shows.
    answer: str = ""
    is_in_code: bool = False
    has_result: bool = False

    @property
    def link(self) -> str:
        if not (found := _LINK.match(self.code)):
            return ""
        return (found[1] or found[2] or "").replace("\\\\", "\\") + (f"#{found[3]}" if found[3] else "")

    def unsaved_result(self, document: TextDocument) -> str:
        """What a reader sees of a field that has no result in the text."""
        if self.has_result:
            return ""
        if symbol := _SYMBOL.match(self.code):
            return in_unicode(chr(int(symbol[1])), symbol[2] or "")
        if button := _BUTTON.match(self.code):
            return button[1]
        if not _FORMULA.match(self.code):
            return self.answer
        guided = _GUIDED.search(self.code)
        return f"{guided[2]}({guided[1]})" if guided else document.unread("formula")


def within(fields: Sequence[Field], text: str, look: Look) -> Look:
    """Notes that a text is the result of these open fields, and gives its look with their link."""
    for each in fields:
        each.has_result |= bool(text.strip())
        if link := each.link:
            look = look._replace(link=link)
    return look


class Row(NamedTuple):
    """The right edge and the colour of each of its cells."""

    edges: list[int]
    fills: list[str]
    is_header: bool = False
    # The cells in which the cell above goes on.
    merged: tuple[int, ...] = ()


@dataclass
class _OpenTable:
    # What is written of the next cell.
    items: list[Item] = field(default_factory=list)
    cells: list[list[Item]] = field(default_factory=list)
    # Each cell with its right edge.
    rows: list[list[tuple[Cell, int]]] = field(default_factory=list)
    header_rows: int = 0


class Story(Flow):
    """A text whose tables are not enclosed: each paragraph says in how many of them it lies."""

    def __init__(self) -> None:
        super().__init__()
        # The first stands for the text outside any table.
        self._tables = [_OpenTable()]

    def end_paragraph(self, role: Role, depth: int) -> None:
        self.end(role)
        self._open(depth).items += self.take()

    def end_cell(self, role: Role, depth: int) -> None:
        self.end_paragraph(role, depth)
        inner = self._tables[-1]
        inner.cells.append(inner.items)
        inner.items = []

    def end_row(self, row: Row, depth: int) -> None:
        inner = self._open(depth)
        cells = islice(zip_longest(inner.cells, row.fills, row.edges), len(inner.cells))
        inner.rows.append([])
        for at, (items, fill, edge) in enumerate(cells):
            inner.rows[-1].append((Cell(items, fill or "", at in row.merged), edge or 0))
        inner.cells = []
        if row.is_header and inner.header_rows == len(inner.rows) - 1:
            inner.header_rows += 1

    def finish(self) -> list[Item]:
        return self._open(0).items + self.take()

    def _open(self, depth: int) -> _OpenTable:
        depth = min(max(depth, 0), _MAX_TABLE_DEPTH)
        self._tables += [_OpenTable() for _ in range(len(self._tables), depth + 1)]
        while len(self._tables) > depth + 1:
            inner = self._tables.pop()
            if inner.cells:  # LibreOffice leaves a row open whose last cell holds a table.
                inner.rows.append([(Cell(items), 0) for items in (*inner.cells, inner.items)])
                inner.items = []
            self._tables[-1].items += [*table(_aligned(inner.rows), inner.header_rows), *inner.items]
        return self._tables[-1]


def _aligned(rows: list[list[tuple[Cell, int]]]) -> list[list[Cell]]:
    """Where rows have unlike numbers of cells, their edges tell which columns each cell spans."""
    columns: list[int] = []
    if len({len(row) for row in rows}) > 1:
        for edge in sorted({edge for row in rows for _, edge in row if edge}):
            if not columns or edge - columns[-1] > _EDGE_SLACK:
                columns.append(edge)
    aligned: list[list[Cell]] = []
    for row in rows:
        cells: list[Cell] = []
        for cell, edge in row:
            cells += spanning(cell, bisect_right(columns, edge) - len(cells))
        aligned.append(cells)
    return aligned
