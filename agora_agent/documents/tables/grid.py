"""The cells of a file or a sheet, before anything is known about them."""

from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, MutableSequence, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from agora_agent.errors import AgentError

MAX_COLUMNS = 1_999
MAX_ROWS = 10_000_000
MAX_CELLS = 50_000_000
BATCH_ROWS = 500
# Between the cells of a column that is packed into one string.
SEPARATOR = "\x1f"
# Before a value that the file holds as a number or a duration, so that its spelling needs no guess.
# `str.strip` takes it off.
EXACT = "\x1c"
# How formatting sets a cell apart: by its fill, such as "red", by its text, such as "red text", or so.
Mark = str
STRUCK = "struck"


class Cells(Sequence[Sequence[str]]):
    """Rows of text, packed by column. A string for each cell would take ten times the file's size."""

    def __init__(self, rows: Sequence[Sequence[str]] = ()) -> None:
        self.width = 0
        self._batches: list[dict[int, str]] = []
        self._starts = [0]
        self._unpacked: dict[int, list[tuple[str, ...]]] = {}
        for start in range(0, len(rows), BATCH_ROWS):
            self.add_rows(rows[start : start + BATCH_ROWS])

    def add_rows(self, rows: Sequence[Sequence[str]]) -> None:
        self.add_columns(dict(enumerate(zip_longest(*rows, fillvalue=""))), len(rows))

    def add_columns(self, columns: Mapping[int, Sequence[str]], count: int) -> None:
        """Appends `count` rows. A column that is not given is empty in them."""
        batch = {at: SEPARATOR.join(cells) for at, cells in columns.items()}
        for at, packed in batch.items():
            if packed.count(SEPARATOR) >= count:
                batch[at] = SEPARATOR.join([cell.replace(SEPARATOR, " ") for cell in columns[at]])
        self._batches.append(batch)
        self._starts.append(len(self) + count)
        self.width = max(self.width, max(columns, default=-1) + 1)

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[each] for each in range(len(self))[at]]
        at = range(len(self))[at]
        index = bisect_right(self._starts, at) - 1
        if index not in self._unpacked:
            if len(self._unpacked) > 2:
                self._unpacked.clear()
            self._unpacked[index] = list(self._rows(index))
        return self._unpacked[index][at - self._starts[index]]

    def __iter__(self) -> Iterator[Sequence[str]]:
        for index in range(len(self._batches)):
            yield from self._rows(index)

    def packed(self, at: int, span: range | None = None) -> str:
        """A column's cells in those rows, with a `SEPARATOR` between them."""
        span = span or range(len(self))
        first, last = (bisect_right(self._starts, row) - 1 for row in (span[0], span[-1]))
        pieces = [self._piece(index, at) for index in range(first, last + 1)]
        pieces[-1] = pieces[-1].rsplit(SEPARATOR, self._starts[last + 1] - span.stop)[0]
        pieces[0] = pieces[0].split(SEPARATOR, span.start - self._starts[first])[-1]
        return SEPARATOR.join(pieces)

    def column(self, at: int, span: range | None = None) -> list[str]:
        return self.packed(at, span).split(SEPARATOR)

    def texts(self) -> Iterator[str]:
        """All that the cells hold, in no order."""
        return (text for batch in self._batches for text in batch.values())

    def used_columns(self) -> list[int]:
        return sorted({at for batch in self._batches for at, text in batch.items() if text.strip(SEPARATOR)})

    def only(self, columns: Sequence[int]) -> "Cells":
        kept = Cells()
        kept.width, kept._starts = len(columns), self._starts
        kept._batches = [{n: b[at] for n, at in enumerate(columns) if at in b} for b in self._batches]
        return kept

    def _piece(self, index: int, at: int) -> str:
        return self._batches[index].get(at) or SEPARATOR * (self._starts[index + 1] - self._starts[index] - 1)

    def _rows(self, index: int) -> Iterator[tuple[str, ...]]:
        return zip(*[self._piece(index, at).split(SEPARATOR) for at in range(self.width)], strict=True)


@dataclass
class Stated:
    """What a workbook says of its cells' roles. Rows and columns are the sheet's own."""

    # The first row and column of each merged cell, with its last row and column.
    merged: dict[tuple[int, int], tuple[int, int]] = field(default_factory=dict)
    # Of Excel's tables and pivot tables.
    header_rows: set[int] = field(default_factory=set)
    total_rows: set[int] = field(default_factory=set)
    # For each row, the columns whose formula works on other rows of that column, and whether it adds them.
    formulas: dict[int, dict[int, bool]] = field(default_factory=dict)
    # Each row's indent and outline level, where it has any.
    levels: dict[int, int] = field(default_factory=dict)
    # How many of each row's cells are bold, and the weight of the rules above them.
    bold: Counter[int] = field(default_factory=Counter)
    ruled: Counter[int] = field(default_factory=Counter)
    # The rows that have each mark, by column.
    marks: dict[Mark, dict[int, list[int]]] = field(default_factory=dict)


@dataclass
class Grid:
    """The rows that hold anything. An empty cell is `""`."""

    typed: Cells
    # As `typed`, except that a workbook gives numbers in full and dates in ISO form.
    values: Cells
    # Each row's number in the sheet, or its first line in the file.
    numbers: MutableSequence[int] = field(default_factory=lambda: array("I"))
    # The positions of the rows that follow an empty one.
    gaps: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    is_hidden: bool = False
    # Its first row names the columns, and all others are rows of one table.
    is_records: bool = False
    # Each column's place in the sheet, where the empty ones have been left out.
    columns: Sequence[int] = ()
    stated: Stated = field(default_factory=Stated)
    # Of a CSV, with how many cells each row has.
    separator: str = ""
    lengths: MutableSequence[int] = field(default_factory=lambda: array("I"))

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]]) -> "Grid":
        """For rows that are nothing but their text."""
        numbers = [number for number, row in enumerate(rows, 1) if "".join(row).strip()]
        check_size(len(numbers), max(map(len, rows), default=0))
        cells = Cells([rows[number - 1] for number in numbers])
        return cls(cells, cells, numbers, gaps_in(numbers))

    def place_of(self, column: int) -> int:
        return self.columns[column] if self.columns else column

    def cited(self, rows: Sequence[int]) -> str:
        """Rows by their positions, with their numbers and a little of their text."""
        cited = [f"row {self.numbers[at]} {quoted(self.typed[at])}" for at in rows[:4]]
        return ", ".join(cited) + (f" and {len(rows) - 4:,} more" if len(rows) > 4 else "")


def column_letters(column: int) -> str:
    return (column_letters(column // 26 - 1) if column > 25 else "") + chr(ord("A") + column % 26)


def gaps_in(numbers: Sequence[int]) -> set[int]:
    return {at for at in range(1, len(numbers)) if numbers[at] - numbers[at - 1] > 1}


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise AgentError(
            "too_large",
            f"A table can have at most {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells.",
        )


def quoted(cells: Iterable[str], limit: int = 60) -> str:
    """A cell or a row, shortened, to cite in a note."""
    text = " | ".join(filter(None, (" ".join(cell[: limit * 4].split()) for cell in cells)))
    text = text.replace("\0", "").encode(errors="replace").decode()
    return f'"{text[:limit]}…"' if len(text) > limit else f'"{text}"'


def listed(items: Sequence[object], limit: int = 5) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + more
