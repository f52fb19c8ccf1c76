"""The columns of a table that has no rules between them, and the headings over each."""

import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from statistics import median

from agora_agent.documents.readers.pdf.page import Rule
from agora_agent.documents.readers.pdf.phrases import Phrase
from agora_agent.documents.readers.pdf.rows import (
    Cells,
    Line,
    Table,
    count_header_lines,
    extend,
    is_close,
    joined,
)

_PROSE_CHARS = 25
_MAX_SPANNING_SHARE = 0.25
_MAX_COLUMNS = 100
_LIST_MARK = re.compile(r"\W+|\(?(?:\d{1,3}(?:\.\d+)*|\w|[ivx]+)[.)]|\d+(?:\.\d+)+|\[\w+\]|.*:")
_WORDED = re.compile(r"\w")


@dataclass
class _Column:
    left: float
    right: float
    cells: int = 1

    def widen(self, item: "Phrase | _Column") -> None:
        self.left, self.right = min(self.left, item.left), max(self.right, item.right)

    def meets(self, item: Phrase) -> bool:
        return item.left < self.right and item.right > self.left


def table_of(block: list[Line], above: list[Line], rules: Sequence[Rule]) -> Table | None:
    """`above` are the lone lines over the block, of which the nearest may be headings."""
    full = [line for line in block if len(line) > 1]
    # Two justified lines can have their wide spaces in the same place by chance.
    is_tight = all(line[0].order == line[-1].order for line in full)
    if len(full) < (3 if is_tight else 2):
        return None
    count = min(count_header_lines(block), block.index(full[-1]))
    head, body = block[:count], block[count:]
    # What stands a blank line above the headings is a title.
    if gaps := [
        at
        for at in range(1, count)
        if head[at - 1][0].baseline - head[at][0].baseline > 2.5 * head[at][0].height
    ]:
        head, above = head[gaps[-1] :], []
    # So is a line with words at each end, above headings that have none at the left.
    if len(head) > 2 and len(head[0]) == 2 and head[0][0].right < head[1][0].left:
        head, above = head[1:], []
    values = [line for line in body if len(line) > 1]
    columns, spanning = _columns(values)
    limit = _MAX_SPANNING_SHARE * sum(map(len, values))
    if gutters := _gutters_within(columns, values):
        finer = _columns(values, gutters)
        if finer[1] <= limit:
            (columns, spanning), gutters = finer, []
    if spanning > limit:
        return None
    head = [_over_their_values(line, columns) for line in head]
    is_doubtful = _add_headings(columns, head, values) or bool(gutters)
    if not 2 <= len(columns) <= _MAX_COLUMNS or _reads_as_lines(full, columns):
        return None
    head = [*_headings_above(above, block[0], columns), *head] if head else []
    header = _header(head, columns, rules)
    ends = [column.left for column in columns[1:]] + [columns[-1].right]
    rows = header + joined([_cells(line, columns) for line in body], ends, rules)
    cells = [[row.get(number, []) for number in range(len(columns))] for row in rows]
    return Table([phrase for line in head + body for phrase in line], cells, len(header), is_doubtful)


def _columns(lines: list[Line], gutters: Sequence[float] = ()) -> tuple[list[_Column], int]:
    """From the left, and how many phrases span several. The fullest lines decide, within `gutters`."""
    columns: list[_Column] = []
    spanning: list[Phrase] = []
    phrases = [phrase for line in sorted(lines, key=lambda line: -len(line)) for phrase in line]
    for phrase in sorted(phrases, key=lambda each: bisect(gutters, each.left) != bisect(gutters, each.right)):
        met = [column for column in columns if column.meets(phrase)]
        if len(met) == 1:
            met[0].widen(phrase)
            met[0].cells += 1
        elif met:
            spanning.append(phrase)
        elif len(columns) <= _MAX_COLUMNS:
            columns.append(_Column(phrase.left, phrase.right))
    columns.sort(key=lambda column: column.left)
    # A stray footnote mark among the labels makes no column.
    while len(columns) > 2 and sum(map(columns[1].meets, spanning)) > 2 * columns[1].cells:
        if not all(columns[0].meets(phrase) for phrase in spanning if columns[1].meets(phrase)):
            break
        columns[0].widen(columns.pop(1))
        spanning = [phrase for phrase in spanning if any(column.meets(phrase) for column in columns[1:])]
    return columns, len(spanning)


def _gutters_within(columns: list[_Column], lines: list[Line]) -> list[float]:
    """Where a column holds two cells of one line, because a long line above or below made it too wide."""
    return sorted(
        (earlier.right + later.left) / 2
        for line in lines
        for earlier, later in pairwise(line)
        if earlier.right < later.left and earlier.order != later.order
        if any(column.meets(earlier) and column.meets(later) for column in columns)
        if _WORDED.search(earlier.text) and _WORDED.search(later.text)
    )


def _over_their_values(headings: Line, columns: list[_Column]) -> Line:
    """Where there is one heading for each column, in order, they belong together however they are aligned.

    The column of labels need not have one.
    """
    for cells in (headings, [piece for each in headings for piece in each.split(each.cuts)]):
        headed = columns[1:] if len(cells) < len(columns) and cells[0].left > columns[0].right else columns
        if len(cells) == len(headed) > 1 and all(
            earlier.right < right.left and later.left > left.right
            for (earlier, later), (left, right) in zip(pairwise(cells), pairwise(headed), strict=True)
        ):
            return [
                replace(c, left=at.left, right=at.right, cuts=[]) for c, at in zip(cells, headed, strict=True)
            ]
    return headings


def _add_headings(columns: list[_Column], head: list[Line], values: list[Line]) -> bool:
    """A heading over nothing belongs to bare values beside it, or else heads an empty column.

    Numbers stand to the right of their heading, and words to the left. Says whether both cases arose, so
    that the choice may be wrong.
    """
    headings, outcomes = max(reversed(head), key=len, default=[]), set()
    for heading in headings:
        if any(column.meets(heading) for column in columns):
            continue
        at = bisect(columns, heading.left, key=lambda column: column.left)
        bare = [column for column in columns[max(1, at - 1) : at + 1] if not any(map(column.meets, headings))]
        if bare:
            has_numbers = any(cell.is_amount and bare[-1].meets(cell) for line in values for cell in line)
            bare[-1 if has_numbers else 0].widen(heading)
        else:
            columns.insert(at, _Column(heading.left, heading.right))
        outcomes.add(bool(bare))
    return len(outcomes) > 1


def _headings_above(above: list[Line], first: Line, columns: list[_Column]) -> list[Line]:
    """Those that stand close over the values. A title stands over the labels, or over the middle."""
    middle = (columns[0].left + columns[-1].right) / 2

    def is_heading(pair: tuple[Line, Line]) -> bool:
        below, (phrase,) = pair
        is_centred = abs((phrase.left + phrase.right) / 2 - middle) < 2 * phrase.height
        is_over_values = columns[0].right < phrase.left < columns[-1].right
        return is_over_values and not is_centred and phrase.baseline - below[0].baseline < 2 * phrase.height

    return [line for _, line in takewhile(is_heading, pairwise([first, *above[:-4:-1]]))][::-1]


def _header(head: list[Line], columns: list[_Column], rules: Sequence[Rule]) -> list[Cells]:
    """A heading over several columns is given for each, in a row of its own."""
    rows: list[Cells] = []
    has_span = False
    for line in head:
        cells: Cells = {}
        for phrase in line:
            for number in (line is not head[-1] and _spanned(phrase, line, columns, rules)) or [
                _nearest(phrase, columns)
            ]:
                cells.setdefault(number, []).append(phrase)
        if rows and not has_span and is_close(rows[-1], cells, rules):
            extend(rows[-1], cells)
        else:
            rows.append(cells)
        has_span = sum(map(len, cells.values())) > len(line)
    return rows


def _spanned(heading: Phrase, line: Line, columns: list[_Column], rules: Sequence[Rule]) -> list[int]:
    """The columns that it stands over, or that its own rule does."""
    extent = _Column(heading.left, heading.right)
    for rule in rules[
        bisect(rules, (heading.baseline - heading.height,)) : bisect(rules, (heading.baseline,))
    ]:
        ruled = _Column(rule.start, rule.end)
        if rule.start > columns[0].right and [*filter(ruled.meets, line)] == [heading]:
            extent = ruled
    met = [
        at for at, each in enumerate(columns) if each.left + 1 < extent.right and each.right - 1 > extent.left
    ]
    return met[:1] if 0 in met else met


def _nearest(phrase: Phrase, columns: list[_Column]) -> int:
    """The first column that it meets, or else the one before it."""
    at = min(bisect(columns, phrase.left, key=lambda column: column.right), len(columns) - 1)
    return at if columns[at].meets(phrase) or phrase.left > columns[at].right else max(0, at - 1)


def _cells(line: Line, columns: list[_Column]) -> Cells:
    cells: Cells = {}
    for phrase in line:
        cells.setdefault(_nearest(phrase, columns), []).append(phrase)
    return cells


def _reads_as_lines(lines: list[Line], columns: list[_Column]) -> bool:
    """A list, prose in columns, or a few labels each followed by its value."""
    texts = [[phrase.text for line in lines for phrase in line if column.meets(phrase)] for column in columns]
    if all(column and median(map(len, column)) >= _PROSE_CHARS for column in texts):
        orders = [phrase.order for line in lines for phrase in line]
        if sum(later - earlier in (0, 1) for earlier, later in pairwise(orders)) < len(orders) / 4:
            return True
    if len(columns) > 2:
        return False
    if any(later.order - earlier.order not in (0, 1) for line in lines for earlier, later in pairwise(line)):
        return False
    return len(lines) < 3 or all(_LIST_MARK.fullmatch(line[0].text) for line in lines)
