"""Where a table's header and rows are, among titles, notes and other tables."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from agora_agent.documents.tables.columns import is_figure, sample_of, tidy_text
from agora_agent.documents.tables.dates import parse_date, parse_time
from agora_agent.documents.tables.grid import SEPARATOR, Grid
from agora_agent.documents.tables.labels import Label, labels_among
from agora_agent.documents.tables.numbers import is_known_unit, is_missing

MAX_TABLES = 20
# How far down a header is looked for, and how far up a footnote.
_HEAD = 60
_FOOT = 20
# Perhaps with a footnote's mark.
_YEAR = re.compile(r"(?:19|20)\d\d(?: ?(?:[*†‡]+|\[\w+\]|\(\w\)|[^\W\d]+\.?))?")
_IN_BRACKETS = re.compile(r"[(\[].*[)\]]|in \S+")
_PAGE_BREAK = re.compile(r"(?i)\b(?:page|seite|página)\b\W*\d|\bcont(?:inued|'?d)\b")
# A header that follows fewer rows than this under the same title is another table's, and no page's.
_ROWS_OF_A_PAGE = 15
# Past this many rows, a new header is only seen after an empty row.
_SEARCHED_ROWS = 5000
ABOVE = "a title or details above the table"


@dataclass
class Layout:
    """Rows are positions in the grid."""

    span: range
    # What each row of the header says of a column, by the column's position.
    headers: dict[int, list[str]] = field(default_factory=dict)
    units: dict[int, str] = field(default_factory=dict)
    # The reason for each row that holds no data, and "" for the header.
    skipped: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def layouts(grid: Grid) -> Iterator[Layout]:
    """The tables of a grid, from the top."""
    if grid.is_records:
        yield Layout(range(len(grid.values)), _headers([_filled(grid.typed[0])], [{}]), skipped={0: ""})
        return
    start, count = 0, 1
    while start < len(grid.values):
        layout = _Finder(grid, start).layout(is_last=count == MAX_TABLES)
        yield layout
        start, count = layout.span.stop, count + 1


def _filled(row: Sequence[str]) -> dict[int, str]:
    return {at: text for at, cell in enumerate(row) if (text := tidy_text(cell))}


def _period(text: str) -> bool:
    return bool(_YEAR.fullmatch(text) or parse_date(text) or parse_time(text))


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
        return [
            *self.head.values(),
            *(_filled(self.grid.values[at]) for at in sample_of(rest[_HEAD:_SEARCHED_ROWS])),
        ]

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

    def _is_data(self, row: dict[int, str]) -> bool:
        has_figures = any(is_figure(row[at]) for at in self.figures & row.keys())
        return has_figures and len(row) * 2 > self.width and not self._is_labels(row)

    def _header(self) -> int | None:
        rows = {at: row for at, row in self.head.items() if not self._is_remark(row)}
        stated = next((at for at in self.head if self.grid.numbers[at] in self.grid.stated.header_rows), None)
        if stated is not None and not any(self._is_data(row) for at, row in rows.items() if at < stated):
            return stated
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
            # Programs write the header as the last of the comments above their figures.
            first = next((at for at, row in rows.items() if self._is_data(row)), self.start)
            above = self.head.get(first - 1, {})
            return first - 1 if len(above) == self.width and self._is_labels(above) else None
        # The widest. Of equals, the first after the last gap.
        return max(labels, key=lambda at: (len(rows[at]), sum(n in self.gaps for n in rows if n <= at), -at))

    def layout(self, *, is_last: bool) -> Layout:
        stop, header = len(self.grid.values), self._header()
        layout = Layout(range(0))
        if header is None:
            first = next((at for at, row in self.head.items() if self.figures & row.keys()), self.start)
            layout.skipped = dict.fromkeys(range(self.start, first), ABOVE)
            layout.notes.append(f"No header was found, so row {self.grid.numbers[first]} counts as data.")
            own = range(first, first)
        else:
            own = self._read_header(header, layout)
            stop = self._skip_repeats(header, own, layout, may_end=not is_last)
        if not is_last:
            stop = self._end(range(own.stop, stop), layout)
        layout.span = range(self.start, stop)
        layout.skipped = {at: reason for at, reason in layout.skipped.items() if at < stop}
        self._skip_footnotes(own.stop, stop, layout)
        return layout

    def _read_header(self, at: int, layout: Layout) -> range:
        """Fills in the headers and units, and gives the rows that they take."""
        rows = [at]
        while rows[0] not in self.gaps and self._is_upper_row(rows[0] - 1, rows):
            rows.insert(0, rows[0] - 1)
        layout.skipped = dict.fromkeys(range(self.start, rows[0]), ABOVE)
        layout.skipped |= dict.fromkeys(rows, "the header's upper row") | {at: ""}
        if any(map(is_figure, self.head[at].values())):
            layout.notes.append(f"Row {self.grid.numbers[at]} holds figures, and was taken for the header.")
        while (below := self.head.get(at + 1)) and (
            not any(map(is_figure, below.values())) or self._is_years(below)
        ):
            labels = [below[column] for column in self.figures & below.keys()]
            unnamed = below.keys() - {column for row in rows for column in self.head[row]}
            is_labels = self._is_labels(below)
            if is_labels and any(is_known_unit(text) or _IN_BRACKETS.fullmatch(text) for text in labels):
                layout.units = {n: text.strip("()[]") for n, text in below.items() if not is_missing(text)}
                layout.skipped[at + 1] = "units"
            elif (is_labels and (len(labels) > 1 or not below.keys() - self.figures or unnamed)) or (
                self.figures and not labels and len(unnamed) > 1
            ):
                rows.append(at + 1)
                layout.skipped[at + 1] = "the header's lower row"
            else:
                break
            at += 1
        layout.headers = _headers([_filled(self.grid.typed[n]) for n in rows], [*map(self._merged, rows)])
        return range(rows[0], at + 1)

    def _is_years(self, row: dict[int, str]) -> bool:
        """With no name beside them, as under "Years ended June 30". Amounts that look like years have one."""
        has_names = len(self.figures) < max(map(len, self.head.values()))
        return has_names and row.keys() <= self.figures and all(map(_YEAR.fullmatch, row.values()))

    def _merged(self, at: int) -> dict[int, int]:
        """The first and the last column of each cell that is merged across this row."""
        places = [*map(self.grid.place_of, range(self.grid.values.width))]
        ends = {n: self.grid.stated.merged.get((self.grid.numbers[at], places[n])) for n in self.head[at]}
        return {n: bisect_right(places, end[1]) - 1 for n, end in ends.items() if end and end[1] > places[n]}

    def _is_upper_row(self, at: int, below: list[int]) -> bool:
        """Whether a row names groups of the columns under it. A title or a remark does not."""
        row, lower = self.head.get(at, {}), self.head[below[0]]
        if not row or self._is_remark(row) or not self._is_labels(row):
            return False
        first, *others = row
        # Groups nest, so each starts where one below it does.
        over = {*others} & self.head[below[-1]].keys()
        if len(below) > 1 and len(over & lower.keys()) * 2 <= len(over):
            return False
        if not others:
            return first > min(self.head[below[-1]]) and len(below) == 1 and bool(self._merged(at))
        has_repeats = any(len(set(each.values())) < len(each) for each in (row, lower))
        are_groups = others[0] - first > 1 and others[-1] < max(lower) and {*others} <= self.figures
        return has_repeats or are_groups or bool(self._merged(at)) or not lower.keys() >= row.keys()

    def _skip_repeats(self, header: int, own: range, layout: Layout, *, may_end: bool) -> int:
        """The header again is a page's, or another table's. Gives where the first such table starts."""
        rows, probe = self.grid.values, max(self.head[header])
        packed, top = rows.packed(probe), [self.head[at] for at in range(self.start, own.stop)]
        cells = packed.split(SEPARATOR) if packed.count(name := rows[header][probe]) > 1 else []
        repeats = [at for at in range(own.stop, len(cells)) if cells[at] == name]
        repeats = [at for at in repeats if _filled(rows[at]) == self.head[header]]
        for at, following in pairwise([*repeats, len(rows)]):
            start = at - (header - own.start)
            while start > max(own.stop, at - 6) and self._is_title(_filled(rows[start - 1]), top):
                start -= 1
            block = {n: _filled(rows[n]) for n in range(start, min(at + own.stop - header, len(rows)))}
            titles = [row for n, row in block.items() if n < at - (header - own.start)]
            is_paged = any(_PAGE_BREAK.search(text) for row in titles for text in row.values())
            is_new = any(row not in top for row in titles) or (titles and at - header < _ROWS_OF_A_PAGE)
            is_new = is_new or Label.TOTAL in labels_among(rows[start - 1]).values()
            is_new = is_new or self._have_same_labels(range(own.stop, start), range(at + 1, following))
            # Dated rows are one list, and the titles among them name its sections.
            if may_end and is_new and not is_paged and not self.periods and start > own.stop:
                return start
            layout.skipped |= {n: "the header again" for n, row in block.items() if row in top or is_paged}
        return len(rows)

    def _is_title(self, row: dict[int, str], top: list[dict[int, str]]) -> bool:
        return row in top or (len(row) == 1 < self.width and not self.figures & row.keys())

    def _have_same_labels(self, upper: range, lower: range) -> bool:
        """As a budget and its actuals have."""
        if not 1 < len(upper) < _HEAD or len(lower) >= _HEAD:
            return False
        first, second = (
            [
                tuple(text for n, text in _filled(self.grid.values[at]).items() if n not in self.figures)
                for at in rows
            ]
            for rows in (upper, lower)
        )
        return len({*first}) == len(first) and len({*first} & {*second}) * 4 >= len(first) * 3

    def _end(self, body: range, layout: Layout) -> int:
        """Where another table starts: perhaps after a gap and a title, with a header of its own."""
        rows, starts = self.grid.values, {at for at in self.gaps if at in body[1:]}
        amounts = self.figures - self.periods
        if len(amounts) > 1 and 1 < len(body) < _SEARCHED_ROWS:
            cells = zip(body[1:], rows.column(max(amounts), body[1:]), strict=True)
            starts |= {at for at, cell in cells if cell[:1].isalpha() or _YEAR.fullmatch(cell.strip())}
        for start in sorted(starts):
            for at in range(start, min(start + 3, body.stop - 1)):
                row = _filled(rows[at])
                if len(row) == 1:
                    continue
                if at not in layout.skipped and self._is_new_header(at, row, layout, start in self.gaps):
                    return start - (start not in self.gaps and self._is_title(_filled(rows[start - 1]), []))
                break
        return body.stop

    def _is_new_header(self, at: int, row: dict[int, str], layout: Layout, follows_gap: bool) -> bool:
        if self._is_remark(row) or at + 1 in self.gaps:
            return False
        is_words = not any(map(is_figure, row.values()))
        if not is_words and not self._is_labels(row):
            return False
        below = _filled(self.grid.values[at + 1])
        if len(below) > len(row) and self._is_labels(below) and is_words and follows_gap:
            return at + 1 not in layout.skipped and not any(map(is_figure, below.values()))
        heads = [row[n] for n in row if is_figure(below.get(n, "")) and not is_missing(row[n])]
        if not follows_gap:
            is_repeat = all(layout.headers.get(n, [""])[-1] == row.get(n) for n in self.figures)
            return is_repeat or (is_words and len({*heads}) == len(heads) >= len(self.figures))
        # A row of this table can have a word, such as "pending", where a number belongs.
        return bool(heads) and (len(heads) > 1 or row.keys() != layout.headers.keys() or len(row) == 2)

    def _skip_footnotes(self, first: int, stop: int, layout: Layout) -> None:
        notes = []
        for at in range(first, stop)[: -_FOOT - 1 : -1]:
            row = _filled(self.grid.values[at])
            has_figures = any(is_figure(row[column]) for column in self.figures & row.keys())
            if self._is_remark(row) and (not has_figures or len(row) * 2 <= self.width):
                layout.skipped[at] = "a note below the table"
            elif len(row) > max(1, self.width // 3) or has_figures:
                break
            notes.append(at)
            is_prose = any(len(text.split()) > 3 or ": " in text for text in row.values())
            if self.width > 1 and (at in self.gaps or (is_prose and self.figures)):
                layout.skipped |= dict.fromkeys(notes, "a note below the table")


def _headers(rows: list[dict[int, str]], merged: list[dict[int, int]]) -> dict[int, list[str]]:
    """A group's name stands over its first column only, and ends where a group above it does."""
    headers: dict[int, list[str]] = {column: [] for column in sorted(set().union(*rows))}
    starts: set[int] = set()
    for depth, row in enumerate(rows):
        below, group, last = set().union(*rows[depth + 1 :]), "", 0
        for column, names in headers.items():
            if column in row:
                group = row[column]
                last = merged[depth].get(
                    column, column if merged[depth] or column not in below else max(headers)
                )
            elif column > last or column in starts or column not in below:
                group = ""
            if group and [group] != names[-1:]:
                names.append(group)
        starts |= {column for column in row if row[column] != row.get(column - 1)}
    return headers
