"""Tables that stand side by side on one sheet, with an empty column between them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from agora_agent.documents.tables.columns import is_figure, sample_of
from agora_agent.documents.tables.grid import Grid, Value

_MAX_PARTS = 10


def side_by_side(grid: Grid) -> Iterator[Grid]:
    """The grid itself, unless it holds such tables. An empty column alone may be just a margin."""
    rows = grid.values
    width = max(map(len, rows))
    used = [at for at in range(width) if any(at < len(row) and row[at] != "" for row in rows)]
    places = grid.columns or range(width)
    edges = [right for left, right in pairwise(used) if places[right] - places[left] > 1][:_MAX_PARTS]
    starts = [0]
    for edge, stop in pairwise([*edges, width]):
        if _are_two_tables(rows, slice(starts[-1], edge), slice(edge, stop)):
            starts.append(edge)
    if len(starts) == 1:
        yield grid
        return
    for start, stop in pairwise([*starts, width]):
        yield _part(grid, slice(start, stop))


def _filled(rows: Sequence[Sequence[Value]], columns: slice) -> list[int]:
    return [at for at, row in enumerate(rows) if any(cell != "" for cell in row[columns])]


def _are_two_tables(rows: Sequence[Sequence[Value]], left: slice, right: slice) -> bool:
    """Each has figures, the right one has names of its own, and they end apart or have the same header."""
    left_rows, right_rows = _filled(rows, left), _filled(rows, right)
    lefts, rights = (
        [[cell for cell in rows[at][side] if cell != ""] for at in sample_of(filled)]
        for side, filled in ((left, left_rows), (right, right_rows))
    )
    named = sum(not is_figure(row[0]) and any(map(is_figure, row[1:])) for row in rights)
    has_figures = sum(len(row) > 1 and any(map(is_figure, row)) for row in lefts)
    if named * 2 < len(rights) or has_figures * 2 < len(lefts):
        return False
    return left_rows[-1] != right_rows[-1] or any(row in lefts[:3] for row in rights[:3] if len(row) > 1)


def _part(grid: Grid, columns: slice) -> Grid:
    kept = _filled(grid.values, columns)
    return replace(
        grid,
        numbers=[grid.numbers[at] for at in kept],
        typed=[grid.typed[at][columns] for at in kept],
        values=[grid.values[at][columns] for at in kept],
        gaps={n for n, (above, at) in enumerate(pairwise(kept), 1) if at - above > 1 or at in grid.gaps},
        notes=[*grid.notes, "The columns beside this table are in a table of their own."],
        columns=(),
    )
