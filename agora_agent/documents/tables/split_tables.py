"""Tables that stand side by side on one sheet, with an empty column between them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from agora_agent.documents.tables.columns import is_figure, sample_of
from agora_agent.documents.tables.grid import Cells, Grid

_MAX_PARTS = 10


def side_by_side(grid: Grid) -> Iterator[Grid]:
    """The grid itself, unless it holds such tables. An empty column alone may be just a margin."""
    rows = grid.values
    used = [] if grid.is_records else rows.used_columns()
    edges = [right for left, right in pairwise(used) if grid.place_of(right) - grid.place_of(left) > 1]
    starts = [0]
    for edge, stop in pairwise([*edges[:_MAX_PARTS], rows.width]):
        if _are_two_tables(rows, slice(starts[-1], edge), slice(edge, stop)):
            starts.append(edge)
    if len(starts) == 1:
        yield grid
        return
    for start, stop in pairwise([*starts, rows.width]):
        yield _part(grid, slice(start, stop))


def _filled(rows: Cells, columns: slice) -> list[int]:
    return [at for at, row in enumerate(rows) if any(row[columns])]


def _are_two_tables(rows: Cells, left: slice, right: slice) -> bool:
    """Each has figures, the right one has names of its own, and they end apart or have the same header."""
    left_rows, right_rows = _filled(rows, left), _filled(rows, right)
    lefts, rights = (
        [[cell for cell in rows[at][side] if cell] for at in sample_of(filled)]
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
        typed=Cells([grid.typed[at][columns] for at in kept]),
        values=Cells([grid.values[at][columns] for at in kept]),
        gaps={n for n, (above, at) in enumerate(pairwise(kept), 1) if at - above > 1 or at in grid.gaps},
        notes=[*grid.notes, "The columns beside this table are in a table of their own."],
        columns=[*map(grid.place_of, range(grid.values.width)[columns])],
        lengths=[],
        # These are said of whole rows, and so may be about the table beside this one.
        stated=replace(grid.stated, header_rows=set(), total_rows=set(), levels={}),
    )
