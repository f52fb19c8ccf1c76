"""The tables of documents, slides and mail, with the colours of their cells."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agora_agent.documents.blocks import CLOSE, OPEN, Block, TableBlock, aside, with_brackets
from agora_agent.documents.readers.office.flow import Item, flat
from agora_agent.documents.readers.office.house_style import telling_fills, untinted
from agora_agent.documents.tables.columns import is_figure
from agora_agent.documents.tables.dates import FULL_YEAR
from agora_agent.documents.tables.marks import colour_of

# No program has more. A file that says so would only fill the memory.
MAX_COLUMNS = 1024
_MAX_LABEL_CHARS = 64
_NOTE_NUMBER = re.compile(rf"{OPEN}\^\d+{CLOSE}")
_MARKED = re.compile(r"[*`[\\\ufdd0-\ufdef]")


class Cell(NamedTuple):
    items: Sequence[Item] = ()
    fill: str = ""
    # Whether the cell above it goes on here.
    is_merged: bool = False


def spanning(cell: Cell, columns: int) -> list[Cell]:
    """With the empty cells that it covers."""
    return [cell, *[Cell()] * (min(columns, MAX_COLUMNS) - 1)]


def table(cells: Sequence[Sequence[Cell]], header_rows: int = 0) -> list[Block]:
    """Without `header_rows`, the first row is judged by its words. A table inside it can still be queried."""
    width = max(map(len, cells), default=0)
    styled = [[flat(cell.items, "all") for cell in row] + [""] * (width - len(row)) for row in cells]
    rows = [
        [_value(row[at]) if _MARKED.search(text) else text for at, text in enumerate(texts)]
        for row, texts in zip(cells, styled, strict=True)
    ]
    block = TableBlock(rows, header_rows or int(_starts_with_labels(rows)), styled=styled)
    fills = {
        (at, column): colour
        for at, row in enumerate(cells)
        for column, cell in enumerate(row)
        if cell.fill and (colour := colour_of(cell.fill, ""))
    }
    if not any(map(any, styled)):
        return []
    _mark_merges(cells, styled)
    if fills:
        _mark_fills(block, styled, telling_fills(fills, styled))
    inner = (item for row in cells for cell in row for item in cell.items if isinstance(item, TableBlock))
    return [block, *(TableBlock(each.rows, each.header_rows, verbatim="") for each in inner)]


def _value(cell: Cell) -> str:
    return with_brackets(_NOTE_NUMBER.sub("", untinted(flat(cell.items, "values"))))


def _starts_with_labels(rows: list[list[str]]) -> bool:
    """Each column but the first has a short one of its own, which is no figure unless it is a year."""
    labels = rows[0] if len(rows) > 1 else []
    if not labels or not all(labels[1:]) or len(set(labels)) < len(labels):
        return False
    is_short = all(len(label) <= _MAX_LABEL_CHARS for label in labels)
    return is_short and not any(is_figure(label) and not FULL_YEAR.fullmatch(label) for label in labels)


def _mark_merges(cells: Sequence[Sequence[Cell]], styled: list[list[str]]) -> None:
    """Only in the text: in a query, the value above must not count twice, nor a label spoil the figures."""
    for at, row in enumerate(cells[1:], 1):
        for column, cell in enumerate(row):
            if cell.is_merged and styled[at - 1][column]:
                styled[at][column] = f"{styled[at][column]} {aside('merged with the cell above')}".strip()


def _mark_fills(block: TableBlock, styled: list[list[str]], fills: dict[tuple[int, int], str]) -> None:
    for at, row in enumerate(styled):
        own = {column: fills[at, column] for column in range(len(row)) if (at, column) in fills}
        for column, colour in own.items():
            block.marks.setdefault(colour, {}).setdefault(column, []).append(at + 1)
        colours = {own.get(column) for column, cell in enumerate(row) if cell or column in own}
        if len(own) > 1 and len(colours) == 1:
            labels = {0: f"{colours.pop()} row"}
        else:
            labels = {column: f"{colour} cell" for column, colour in own.items()}
        for column, label in labels.items():
            row[column] = f"{aside(label)} {row[column]}".strip()
