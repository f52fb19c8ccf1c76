"""A table's rows as typed columns, with what tells one kind of row from another."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from itertools import compress

from agora_agent.documents.blocks import one_line
from agora_agent.documents.tables.columns import ColumnValues, Habits, read_column, tidy_text
from agora_agent.documents.tables.facts import NUMERIC, ROW
from agora_agent.documents.tables.grid import EXACT, Grid
from agora_agent.documents.tables.labels import Label, labels_among, may_hold_totals
from agora_agent.documents.tables.layout import Layout
from agora_agent.documents.tables.numbers import parse_number

LONGEST_NAME, _LONGEST_GROUP_NAME = 120, 200
_SAMPLED_CODES = 100
_BULLET = re.compile(r"\s*[-–•·.>]+ ?[^\W\d]")


def unique(wanted: str, taken: set[str]) -> str:
    name = wanted = one_line(wanted, LONGEST_NAME) or "_"
    number = 1
    while name.casefold() in taken:
        number += 1
        name = f"{wanted}_{number}"
    taken.add(name.casefold())
    return name


class Body:
    """Rows count from the start of the layout's span, and a skipped one is empty.

    `groups` gives the columns whose empty cells take the name above them, as the rows that have each name.
    """

    def __init__(
        self, grid: Grid, layout: Layout, groups: Mapping[int, Iterable[tuple[range, str]]] | None = None
    ) -> None:
        self.grid, self.layout, self._groups = grid, layout, groups or {}
        self.start, self.size = layout.span.start, len(layout.span)
        self.row_numbers = grid.numbers[self.start : layout.span.stop]
        self.counted = bytearray(b"\1" * self.size)
        for at in layout.skipped:
            self.counted[at - self.start] = 0
        self.gaps = {at - self.start for at in grid.gaps if at in layout.span}
        taken, headers = {ROW}, (layout.headers.get(at, ()) for at in range(grid.values.width))
        self.names = [unique(" ".join(parts) or f"column_{n}", taken) for n, parts in enumerate(headers, 1)]
        habits, self.columns = Habits(grid.separator), dict[int, ColumnValues]()
        for at in range(grid.values.width):
            if at in layout.headers or any(map(str.strip, self.cells(at))):
                self.columns[at] = self._read(at, habits)
        for at in [at for at, reading in self.columns.items() if reading.is_guess]:
            self.columns[at] = self._read(at, habits)
        # Notes and sums that someone typed beside the table say nothing of its rows.
        last = max(layout.headers, default=grid.values.width)
        self.own = {at: each for at, each in self.columns.items() if at <= last and 1 in each.filled}
        self.measures = {
            at: each
            for at, each in self.own.items()
            if each.type in NUMERIC and (at == max(self.own) or not _are_years(each))
        }

    @property
    def measure_names(self) -> tuple[str, ...]:
        return tuple(self.names[column] for column in self.measures)

    def _read(self, column: int, habits: Habits) -> ColumnValues:
        cells = self.cells(column)
        reading = read_column(self.names[column], cells, self.row_numbers, habits)
        grid, span = self.grid, self.layout.span
        is_same = grid.values is grid.typed or grid.values.packed(column, span) == grid.typed.packed(
            column, span
        )
        is_plain = is_same and column not in self._groups and not grid.stated.merged
        reading.release(cells, partial(grid.typed.packed, column, span) if is_plain else None)
        return reading

    def cells(self, column: int) -> list[str]:
        cells = self.grid.values.column(column, self.layout.span)
        for rows, name in [*self._merged_down(column, cells), *self._groups.get(column, ())]:
            if len(name) <= _LONGEST_GROUP_NAME:
                cells[rows.start : rows.stop] = [cells[at] if cells[at].strip() else name for at in rows]
        for at in self.layout.skipped:
            cells[at - self.start] = ""
        return cells

    def _merged_down(self, column: int, cells: list[str]) -> Iterator[tuple[range, str]]:
        """A name that is merged down several rows belongs to each. An amount counts once."""
        numbers, place = self.row_numbers, self.grid.place_of(column)
        for (top, left), (bottom, _) in self.grid.stated.merged.items():
            if left == place and bottom > top and (at := self.position(top)) is not None:
                is_amount = cells[at][:1] == EXACT or parse_number(cells[at].strip())
                if self.counted[at] and not is_amount:
                    yield range(at, bisect_right(numbers, bottom)), cells[at]

    def position(self, row_number: int) -> int | None:
        at = bisect_left(self.row_numbers, row_number)
        return at if at < self.size and self.row_numbers[at] == row_number else None

    def row(self, at: int) -> dict[int, str]:
        """The cells that hold anything."""
        return {
            n: text for n, cell in enumerate(self.grid.values[self.start + at]) if (text := tidy_text(cell))
        }

    def cited(self, rows: Iterable[int]) -> str:
        return self.grid.cited([self.start + at for at in sorted(rows)])

    def empty_in(self, readings: Iterable[ColumnValues]) -> list[int]:
        """The rows that have no value in any of these columns."""
        bits = int.from_bytes(self.counted)
        for reading in readings:
            bits &= ~int.from_bytes(reading.filled)
        return [at for at, is_empty in enumerate(bits.to_bytes(self.size)) if is_empty] if bits else []

    def level(self, at: int) -> int:
        """How far a row is indented. One space is a slip."""
        first = next((cell for cell in self.grid.typed[self.start + at] if cell.strip()), "")
        spaces = 0 if parse_number(first.strip()) else len(first) - len(first.lstrip())
        marked = bool(_BULLET.match(first)) + self._is_numbered * first.strip(". ").count(".")
        return self.grid.stated.levels.get(self.row_numbers[at], 0) + spaces // 2 + marked

    @cached_property
    def _is_numbered(self) -> bool:
        """Whether the first column is an outline's numbers: 1, 1.1, 1.2, 2."""
        codes = [self.grid.typed[at][0].strip(". ") for at in self.layout.span[:_SAMPLED_CODES]]
        parents = [code.rpartition(".")[0] for code in codes if "." in code]
        return len({*parents}) > 1 and all(each in codes and f"{each}.1" in codes for each in parents)

    @cached_property
    def labels(self) -> dict[int, Label]:
        """The rows that have a word for a total or the like."""
        labels: dict[int, Label] = {}
        for column, reading in self.own.items():
            kinds: Iterable[str] = reading.kinds
            if reading.type != "text":
                kinds = self.cells(column) if reading.notes or reading.doubts else ()
            elif not kinds and may_hold_totals(reading.packed()):
                kinds = reading.values
            if found := labels_among({*kinds}):
                cells = reading.values if reading.type == "text" else self.cells(column)
                rows = compress(enumerate(cells), map(found.__contains__, cells))
                labels = {at: found[cell] for at, cell in rows} | labels
        return labels


def _are_years(reading: ColumnValues) -> bool:
    return reading.type == "integer" and all(
        1900 <= year < 2100 for year in compress(reading.numbers, reading.filled)
    )
