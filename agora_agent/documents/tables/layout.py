"""Where a table's header and rows are, among titles, notes and other tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from agora_agent.documents.tables.columns import is_figure, sample_of, tidy_text
from agora_agent.documents.tables.dates import parse_date
from agora_agent.documents.tables.grid import Grid, Value
from agora_agent.documents.tables.numbers import is_known_unit, is_missing

MAX_TABLES = 20
# How far down a header is looked for, and how far up a footnote.
_HEAD = 60
_FOOT = 20
_YEAR = re.compile(r"(?:19|20)\d\d")
_IN_BRACKETS = re.compile(r"[(\[].*[)\]]|in \S+")
ABOVE = "a title or details above the table"


@dataclass
class Layout:
    """Rows are positions in the grid."""

    span: range
    # By the column's position. Empty where there is none.
    names: dict[int, str] = field(default_factory=dict)
    units: dict[int, str] = field(default_factory=dict)
    body: list[int] = field(default_factory=list)
    # The reason for each row that is neither header nor body.
    skipped: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def layouts(grid: Grid) -> Iterator[Layout]:
    """The tables of a grid, from the top."""
    start, count = 0, 1
    while start < len(grid.values):
        layout = _Finder(grid, start).layout(is_last=count == MAX_TABLES)
        yield layout
        start, count = layout.span.stop, count + 1


def _filled(row: Sequence[Value]) -> dict[int, str]:
    return {at: text for at, cell in enumerate(row) if (text := tidy_text(cell))}


def _period(text: str) -> bool:
    return bool(_YEAR.fullmatch(text) or parse_date(text))


class _Finder:
    def __init__(self, grid: Grid, start: int) -> None:
        self.grid = grid
        self.start = start
        # A file with an empty line after every row says nothing by them.
        self.gaps = grid.gaps if len(grid.gaps) * 10 < len(grid.values) * 9 else set()
        self.head = {at: _filled(grid.values[at]) for at in range(start, len(grid.values))[:_HEAD]}
        self._survey(self._longest_block())

    def _longest_block(self) -> list[dict[int, str]]:
        """Rows that are surely of this table: the first stretch between gaps that looks like one."""
        edges = [self.start, *(at for at in self.head if at in self.gaps and at > self.start)]
        for first, stop in pairwise([*edges, self.start + len(self.head)]):
            rows = [self.head[at] for at in range(first, stop)]
            if len(rows) > 2 and not self._is_details(rows) and stop < self.start + len(self.head):
                return rows
        rest = range(self.start, len(self.grid.values))
        return [*self.head.values(), *(_filled(self.grid.values[at]) for at in sample_of(rest[_HEAD:]))]

    def _is_details(self, rows: list[dict[int, str]]) -> bool:
        """Pairs of a name and a value, as above a bank statement's table."""
        if any(self._is_remark(row) for row in rows if len(row) > 1):
            return True
        pairs = [[*row.values()] for row in rows if len(row) > 1]
        if any(len(pair) > 2 for pair in pairs):
            return False
        return len(pairs) < 3 or is_figure(pairs[0][1]) or not all(is_figure(pair[1]) for pair in pairs[1:])

    @staticmethod
    def _is_remark(row: dict[int, str]) -> bool:
        first, *others = [*row.values()] or [""]
        is_key = first.endswith((":", "：")) and not (others and all(text.endswith(":") for text in others))
        return is_key or first.startswith(("# ", "```"))

    def _survey(self, rows: list[dict[int, str]]) -> None:
        self.width = max(map(len, rows))
        wide = [row for row in rows if len(row) * 2 > self.width and not self._is_remark(row)]
        # The columns of numbers or dates, and those of them that hold years or dates.
        self.figures: set[int] = set()
        self.periods: set[int] = set()
        for column in {column for row in wide for column in row}:
            cells = [row[column] for row in wide[1:] if not is_missing(row.get(column, ""))][-30:]
            if cells and sum(map(is_figure, cells)) * 2 >= len(cells):
                self.figures.add(column)
                if sum(map(_period, cells)) * 2 > len(cells):
                    self.periods.add(column)

    def _is_labels(self, row: dict[int, str]) -> bool:
        """Whether a row has words, or a run of years, where the others have figures."""
        cells = {at: row[at] for at in self.figures if not is_missing(row.get(at, ""))}
        figures = {at: text for at, text in cells.items() if is_figure(text)}
        texts = list(figures.values())
        is_first = row is next((each for each in self.head.values() if len(each) * 2 > self.width), None)
        is_counting = is_first and len(texts) > 3 and texts == [str(n + 1) for n in range(len(texts))]
        are_periods = all(map(_period, texts)) and not self.periods & figures.keys()
        has_words_over_ids = len(cells) > 2 * len(figures) and len(cells) > 2
        return bool(cells) and (is_counting or are_periods or has_words_over_ids)

    def _header(self) -> int | None:
        rows = {at: row for at, row in self.head.items() if not self._is_remark(row)}
        if not self.figures:
            wide = (at for at, row in rows.items() if len(row) * 4 >= self.width * 3)
            return next(wide, self.start)
        labels = [at for at, row in rows.items() if self._is_labels(row)]
        for at, row in rows.items():
            if at in labels or not self.figures & row.keys():
                continue
            later = next((label for label in labels if label > at and len(rows[label]) >= len(row)), None)
            is_narrow = len(row) <= 2 or len(row) * 2 <= self.width
            has_header = any(label < at and len(rows[label]) * 2 > self.width for label in labels)
            is_detail = (
                later is not None
                and is_narrow
                and (later in self.gaps or len(rows[later]) > len(row))
                and (not has_header or self._is_details([rows[n] for n in rows if n < later]))
            )
            if not is_detail:
                labels = [label for label in labels if label < at]
                break
        labels = [at for at in labels if len(rows[at]) * 2 >= self.width]
        if not labels:
            return None
        # The widest. Of equals, the first after the last gap.
        return max(labels, key=lambda at: (len(rows[at]), sum(n in self.gaps for n in rows if n <= at), -at))

    def layout(self, *, is_last: bool) -> Layout:
        rows, header = self.grid.values, self._header()
        layout = Layout(range(0))
        if header is None:
            first = next((at for at, row in self.head.items() if self.figures & row.keys()), self.start)
            layout.skipped = dict.fromkeys(range(self.start, first), ABOVE)
            layout.notes.append(f"No header was found, so row {self.grid.numbers[first]} counts as data.")
        else:
            first = self._read_header(header, layout)
        stop = len(rows) if is_last else self._end(first, layout)
        layout.span = range(self.start, stop)
        if header is not None:
            again = (at for at in range(first, stop) if rows[at] == rows[header])
            layout.skipped |= dict.fromkeys(again, "the header again")
        self._skip_footnotes(first, stop, layout)
        layout.body = [at for at in range(first, stop) if at not in layout.skipped]
        return layout

    def _read_header(self, at: int, layout: Layout) -> int:
        """Fills in names and units, and gives the first row after them."""
        layout.skipped = dict.fromkeys(range(self.start, at), ABOVE)
        layout.names = _filled(self.grid.typed[at])
        above = self.head.get(at - 1, {}) if at not in self.gaps else {}
        if len(above) > 1 and self._is_labels(above) and not self._is_remark(above):
            layout.names = _joined(above, layout.names)
            layout.skipped[at - 1] = "the header's upper row"
        if any(map(is_figure, layout.names.values())):
            layout.notes.append(f"Row {self.grid.numbers[at]} holds figures, and was taken for the header.")
        while self._is_labels(below := self.head.get(at + 1, {})) and not any(map(is_figure, below.values())):
            labels = [below[column] for column in self.figures & below.keys()]
            if any(is_known_unit(text) or _IN_BRACKETS.fullmatch(text) for text in labels):
                layout.units = {n: text.strip("()[]") for n, text in below.items() if not is_missing(text)}
                layout.skipped[at + 1] = "units"
            elif len(labels) > 1 or not below.keys() - self.figures or below.keys() - layout.names.keys():
                layout.names = _joined(layout.names, below, keep_upper=True)
                layout.skipped[at + 1] = "the header's lower row"
            else:
                break
            at += 1
        return at + 1

    def _end(self, first: int, layout: Layout) -> int:
        """Where another table starts: after a gap and perhaps a title, with a header of its own."""
        rows = self.grid.values
        for gap in sorted(at for at in self.gaps if at > first):
            for at in range(gap, min(gap + 3, len(rows) - 1)):
                row = _filled(rows[at])
                if len(row) == 1:
                    continue
                is_new = row != layout.names and not self._is_remark(row) and at + 1 not in self.gaps
                below = _filled(rows[at + 1])
                heads = [n for n in row if is_figure(below.get(n, "")) and not is_missing(row[n])]
                is_words = not any(map(is_figure, row.values()))
                # A row of this table can have a word, such as "pending", where a number belongs.
                is_unlike = len(heads) > 1 or row.keys() != layout.names.keys() or len(row) == 2
                if is_new and heads and (is_words or self._is_labels(row)) and is_unlike:
                    return gap
                break
        return len(rows)

    def _skip_footnotes(self, first: int, stop: int, layout: Layout) -> None:
        notes = []
        for at in range(first, stop)[: -_FOOT - 1 : -1]:
            row = _filled(self.grid.values[at])
            has_figures = any(is_figure(row[column]) for column in self.figures & row.keys())
            if self._is_remark(row) and (not has_figures or len(row) * 2 <= self.width):
                layout.skipped[at] = "a note below the table"
            elif len(row) > 1 or has_figures:
                break
            notes.append(at)
            is_prose = any(len(text.split()) > 3 or ": " in text for text in row.values())
            if self.width > 1 and (at in self.gaps or (is_prose and self.figures)):
                layout.skipped |= dict.fromkeys(notes, "a note below the table")


def _joined(upper: dict[int, str], lower: dict[int, str], *, keep_upper: bool = False) -> dict[int, str]:
    """Names from two header rows. A group's name stands over its first column only."""
    if keep_upper and lower.keys() <= upper.keys() and len(set(upper.values())) == len(upper):
        return upper
    repeated = {text for text in lower.values() if [*lower.values()].count(text) > 1}
    names, group = {}, ""
    for column in sorted(upper.keys() | lower.keys()):
        group = upper.get(column, group)
        name = lower.get(column, "")
        names[column] = name if name and name not in repeated else f"{group} {name}".strip()
    return names
