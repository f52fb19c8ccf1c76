"""Tables whose rules close their cells."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from agora_agent.documents.readers.pdf.page import Rule
from agora_agent.documents.readers.pdf.phrases import Phrase
from agora_agent.documents.readers.pdf.rows import Cells, Table, joined, lines_of

# In points. Rules this near each other are one, as in a double line.
_NEAR = 3
# More rules than this are a drawing.
_MAX_RULES = 500
_MIN_FILLED_SHARE = 0.25
_MAX_HEADER_ROWS = 4


def ruled_tables(phrases: list[Phrase], level: list[Rule], upright: list[Rule]) -> Iterator[Table]:
    """`level` is merged already."""
    upright = merged(upright)
    if max(len(level), len(upright)) > _MAX_RULES:
        return
    # The inner of two nested tables goes first.
    for grid in sorted(_grids(level, upright), key=lambda each: each.xs[-1] - each.xs[0]):
        if table := _table(grid, [phrase for phrase in phrases if grid.holds(phrase)]):
            taken = {phrase.order for phrase in table.phrases}
            phrases = [phrase for phrase in phrases if phrase.order not in taken]
            yield table


def merged(rules: Iterable[Rule]) -> list[Rule]:
    """Sorted, with the pieces of each line put together."""
    aligned: list[Rule] = []
    for rule in sorted(rules):
        is_in_line = aligned and rule.at - aligned[-1].at < _NEAR
        aligned.append(Rule(aligned[-1].at, rule.start, rule.end) if is_in_line else rule)
    whole: list[Rule] = []
    for rule in sorted(aligned):
        if whole and rule.at == whole[-1].at and rule.start < whole[-1].end + _NEAR:
            whole[-1] = Rule(rule.at, whole[-1].start, max(rule.end, whole[-1].end))
        else:
            whole.append(rule)
    return [rule for rule in whole if rule.end - rule.start > 2 * _NEAR]


class _Grid:
    """Rows count from the top. A table's outer border need not be drawn."""

    def __init__(self, level: list[Rule], upright: list[Rule]) -> None:
        self.xs, self.ys = _edges(upright, level), _edges(level, upright)
        self._rules = defaultdict(list)
        for is_level, rules in enumerate((upright, level)):
            for rule in rules:
                self._rules[is_level, rule.at].append(rule)

    def holds(self, phrase: Phrase) -> bool:
        x, y = (phrase.left + phrase.right) / 2, phrase.baseline + phrase.height / 4
        return self.xs[0] < x < self.xs[-1] and self.ys[0] < y < self.ys[-1]

    def cell_at(self, x: float, y: float) -> tuple[int, range]:
        """The first row and the columns of the cell, which may span several of each."""
        band = bisect(self.ys, y, 1, len(self.ys) - 1)
        first = last = bisect(self.xs, x, 1, len(self.xs) - 1) - 1
        while first > 0 and not self._is_ruled(False, self.xs[first], y):
            first -= 1
        while last < len(self.xs) - 2 and not self._is_ruled(False, self.xs[last + 1], y):
            last += 1
        while band < len(self.ys) - 1 and not self._is_ruled(True, self.ys[band], x):
            band += 1
        return len(self.ys) - 1 - band, range(first, last + 1)

    def _is_ruled(self, is_level: bool, at: float, along: float) -> bool:
        return any(rule.start <= along <= rule.end for rule in self._rules[is_level, at])


def _edges(rules: list[Rule], crossing: list[Rule]) -> list[float]:
    edges = sorted({rule.at for rule in rules})
    start, end = min(rule.start for rule in crossing), max(rule.end for rule in crossing)
    return [start] * (start < edges[0] - 2 * _NEAR) + edges + [end] * (end > edges[-1] + 2 * _NEAR)


def _grids(level: list[Rule], upright: list[Rule]) -> Iterator[_Grid]:
    """Each set of rules that touch."""
    groups: list[tuple[set[Rule], list[Rule]]] = []
    for post in upright:
        near = level[bisect(level, (post.start - _NEAR,)) : bisect(level, (post.end + _NEAR,))]
        rails, posts = {rail for rail in near if rail.start - _NEAR < post.at < rail.end + _NEAR}, [post]
        for group in [group for group in groups if not rails.isdisjoint(group[0])]:
            groups.remove(group)
            rails |= group[0]
            posts += group[1]
        if rails:
            groups.append((rails, posts))
    grids = (_Grid([*rails], posts) for rails, posts in groups)
    return (grid for grid in grids if len(grid.xs) > 2 and len(grid.ys) > 2)


def _table(grid: _Grid, phrases: list[Phrase]) -> Table | None:
    bands: dict[int, Cells] = defaultdict(lambda: defaultdict(list))
    spans: dict[tuple[int, int], range] = {}
    for phrase in phrases:
        y = phrase.baseline + phrase.height / 4
        places = [grid.cell_at((word.left + word.right) / 2, y) for word in phrase.words]
        cuts = [at for at in range(1, len(places)) if places[at][1] != places[at - 1][1]]
        for at, piece in zip([0, *cuts], phrase.split(cuts), strict=True):
            row, span = places[at]
            bands[row][span.start].append(piece)
            spans[row, span.start] = span
    numbers = sorted(bands)
    # A title or a note inside the frame is no row.
    for end in (0, -1):
        while numbers and len(spans.get((numbers[end], 0), ())) == len(grid.xs) - 1:
            numbers.pop(end)
    cells = [cell for number in numbers for cell in bands[number].values()]
    if not cells or 10 * sum(map(_holds_columns, cells)) > len(cells):
        return None
    rows = [row for number in numbers for row in _rows_in(bands[number], grid.xs[1:])]
    columns = sorted({column for row in rows for column in row})
    if sum(len(row) > 1 for row in rows) < 2 or sum(map(len, rows)) < _MIN_FILLED_SHARE * len(rows) * len(
        columns
    ):
        return None
    table = [[row.get(column, []) for column in columns] for row in rows]
    # A heading over several columns has a row of narrower ones under it.
    header_rows = 1
    for header, number in zip(table[: min(len(rows) - 2, _MAX_HEADER_ROWS - 1)], numbers, strict=False):
        below = rows[header_rows]
        wide = [spans[number, at] for at in bands[number] if len(below.keys() & spans[number, at]) > 1]
        if not wide or any(cell[0].is_amount for cell in below.values()):
            break
        header_rows += 1
        for span in wide:
            for column in below.keys() & span:
                at = columns.index(column)
                header[at] = header[at] or header[columns.index(span.start)]
    return Table([phrase for cell in cells for phrase in cell], table, header_rows, is_ruled=True)


def _holds_columns(cell: list[Phrase]) -> bool:
    """Whether an amount stands apart from the words before it, so that not every column is ruled."""
    lines = ([piece for phrase in line for piece in phrase.split(phrase.cuts)] for line in lines_of(cell))
    return any(
        later.is_amount and (earlier.is_amount or later.left - earlier.right > 2 * later.height)
        for line in lines
        for earlier, later in pairwise(line)
        if any(map(str.isalnum, earlier.text))
    )


def _rows_in(band: Cells, ends: Sequence[float]) -> list[Cells]:
    """What lies between two rules is one row, unless several of its lines have a label and an amount."""
    column_of = {id(phrase): column for column, cell in band.items() for phrase in cell}
    lines = [
        {column: [*cell] for column, cell in groupby(line, lambda phrase: column_of[id(phrase)])}
        for line in lines_of(phrase for cell in band.values() for phrase in cell)
    ]
    first = min(band)
    whole = [
        line for line in lines if first in line and any(line[at][0].is_amount for at in line if at > first)
    ]
    return joined(lines, ends, ()) if len(whole) > 1 else [band]
