"""Finding tables by where their words stand, with or without rules, so that no value loses its column."""

import math
import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median

from agora_agent.documents.readers.pdf.phrases import Phrase

Row = list[Phrase]

# In heights of the font.
_MAX_ROW_STEP, _MAX_LINE_STEP, _SAME_ROW = 4, 1.6, 0.7
_NARROWEST_GUTTER, _WIDE_GUTTER = 0.3, 0.8
_MAX_LONE_ROWS = 4
_PROSE_LINES, _PROSE_CHARS = 8, 25
_MAX_SPANNING_SHARE = 0.25
_MAX_COLUMNS = 100
_LIST_MARK = re.compile(r"\W|\(?(?:\d{1,3}(?:\.\d+)*|\w|[ivx]+)[.)]|\d+(?:\.\d+)+|\[\w+\]")
_BULLET = re.compile(r"[•◦▪‣●○■◆❖➢★→⇨✓☐\ue000-\uf8ff]|\d{1,2}[.)]")
_WORDED = re.compile(r"\w")
_LETTER = re.compile(r"[^\W\d_]")


@dataclass
class Table:
    phrases: list[Phrase]
    markdown: str
    # Whether values that are under no heading could have belonged to more than one.
    is_doubtful: bool


@dataclass
class _Column:
    left: float
    right: float
    # By row.
    cells: dict[int, list[str]] = field(default_factory=dict)

    def meets(self, item: Phrase) -> bool:
        return item.left < self.right and item.right > self.left

    @property
    def is_only_a_heading(self) -> bool:
        return len(self.cells) == 1 and not self.is_numeric

    @property
    def is_numeric(self) -> bool:
        worded = sum(any(map(_LETTER.search, cell)) for cell in self.cells.values())
        return 2 * worded < len(self.cells)


def tables_among(phrases: list[Phrase]) -> list[Table]:
    prose = {phrase.order for run in _stacked(phrases) if _is_prose(run) for phrase in run}
    rows = _rows([phrase for phrase in phrases if phrase.order not in prose and phrase.width > 0])
    return [table for block in _blocks(_cut_at_gutters(rows)) if (table := _table(block))]


def _stacked(phrases: list[Phrase]) -> Iterator[list[Phrase]]:
    """Runs of lines that were drawn one under the other."""
    run: list[Phrase] = []
    for phrase in phrases:
        if run and not (0 < run[-1].baseline - phrase.baseline < _MAX_ROW_STEP * phrase.height):
            starts_a_row = abs(run[-1].baseline - phrase.baseline) < _SAME_ROW * phrase.height
            yield run[:-1] if starts_a_row else run
            run = []
        run.append(phrase)
    yield run


def _is_prose(run: list[Phrase]) -> bool:
    """A column of a page: many long lines, of which most are full."""
    if len(run) < _PROSE_LINES:
        return False
    widths = sorted(phrase.width for phrase in run)
    is_full = median(widths) > 0.85 * widths[len(widths) * 9 // 10 - 1]
    return is_full and median(len(phrase.text) for phrase in run) >= _PROSE_CHARS


def _rows(phrases: list[Phrase]) -> list[Row]:
    """From the top. A cell of two lines, centred beside cells of one, is in their row."""
    rows: list[Row] = []
    for phrase in sorted(phrases, key=lambda each: -each.baseline):
        row = rows[-1] if rows else []
        height = min(phrase.height, row[-1].height) if row else 0
        is_level = row and row[-1].baseline - phrase.baseline < _SAME_ROW * height
        if is_level and row[0].baseline - phrase.baseline < _MAX_LINE_STEP * height:
            row.append(phrase)
        else:
            rows.append([phrase])
    return rows


def _cut_at_gutters(rows: list[Row]) -> list[Row]:
    """A wide space parts two cells only if the rows around it have a gap in the same place."""
    gaps = [_gaps(row) for row in rows]

    def is_gutter(number: int, phrase: Phrase, cut: int) -> bool:
        left, right = phrase.words[cut - 1].right, phrase.words[cut].left
        if cut == 1 and _BULLET.fullmatch(phrase.words[0].text):
            return False
        narrowest = _NARROWEST_GUTTER * phrase.height
        agreeing = sum(
            any(min(right, end) - max(left, start) > narrowest for start, end in others)
            for others in gaps[max(0, number - 2) : number] + gaps[number + 1 : number + 3]
        )
        return agreeing >= (1 if right - left > _WIDE_GUTTER * phrase.height else 2)

    cut_rows: list[Row] = []
    for number, row in enumerate(rows):
        cut_rows.append([])
        for phrase in row:
            pieces = phrase.split([cut for cut in phrase.cuts if is_gutter(number, phrase, cut)])
            cut_rows[-1] += pieces if all(piece.width > 0 for piece in pieces) else [phrase]
    return cut_rows


def _gaps(row: Row) -> list[tuple[float, float]]:
    pieces = sorted((piece.left, piece.right) for phrase in row for piece in phrase.split(phrase.cuts))
    between = [(earlier[1], later[0]) for earlier, later in pairwise(pieces)]
    return between and [*between, (pieces[-1][1], math.inf)]  # A row's last cells may be empty.


def _blocks(rows: list[Row]) -> Iterator[list[Row]]:
    """Runs of rows with several cells. A lone cell between them is a wrapped line or a subheading."""
    block: list[Row] = []
    lone: list[Row] = []
    for row in rows:
        if block and not _continues(block, lone, row):
            yield block + _wrapped(block, lone)
            block, lone = [], []
        if len(row) > 1:
            block += [*lone, row]
            lone = []
        elif block:
            lone.append(row)
    if block:
        yield block + _wrapped(block, lone)


def _continues(block: list[Row], lone: list[Row], row: Row) -> bool:
    above = (lone or block)[-1][-1]
    if above.baseline - row[0].baseline > _MAX_ROW_STEP * max(above.height, row[0].height):
        return False
    if len(row) > 1:
        return True
    width = max(phrase.right for phrase in block[0] + block[-1]) - min(phrase.left for phrase in block[-1])
    return len(lone) < _MAX_LONE_ROWS and row[0].width < 0.7 * width


def _wrapped(block: list[Row], lone: list[Row]) -> list[Row]:
    """The lone cells under a table that are still its own: close to it, and not at its left edge."""
    edge = min(phrase.left for row in block for phrase in row)
    for count, (above, (phrase,)) in enumerate(pairwise([block[-1], *lone])):
        is_close = above[-1].baseline - phrase.baseline < 2 * phrase.height
        if not is_close or phrase.left < edge + phrase.height:
            return lone[:count]
    return lone


def _table(block: list[Row], *, is_captioned: bool = False) -> Table | None:
    phrases = [phrase for row in block for phrase in row]
    # Two justified lines can have their wide spaces in the same place by chance.
    is_tight = all(row[0].order == row[-1].order for row in block)
    if sum(len(row) > 1 for row in block) < (3 if is_tight else 2):
        return None
    block = [_over_their_values(block[0], _columns(block[1:])[0]), *block[1:]]
    columns, spanning = _columns(block)
    if gutters := _gutters_within(columns, block):
        finer = _columns(block, gutters)
        if finer[1] <= _MAX_SPANNING_SHARE * len(phrases):
            (columns, spanning), gutters = finer, []
    if not 2 <= len(columns) <= _MAX_COLUMNS or spanning > _MAX_SPANNING_SHARE * len(phrases):
        return None
    first = block[0]
    is_one_phrase = first[0].order == first[-1].order
    if not is_captioned and is_one_phrase and 2 * len(first) < len(columns):
        return _table(block[1:], is_captioned=True)
    for number, row in enumerate(block):
        for phrase in sorted(row, key=lambda each: (-round(each.baseline / max(each.height, 1)), each.left)):
            column = next(each for each in columns if each.meets(phrase))
            column.cells.setdefault(number, []).append(phrase.text)
    is_doubtful = _join_headings(columns) and any(column.is_only_a_heading for column in columns)
    if _reads_as_lines(block, columns):
        return None
    lines = [
        "|" + "|".join(" ".join(column.cells.get(number, ())).replace("|", "\\|") for column in columns) + "|"
        for number in range(len(block))
    ]
    lines.insert(1, "|" + "---|" * len(columns))
    return Table(phrases, "\n".join(lines), is_doubtful or bool(gutters))


def _gutters_within(columns: list[_Column], block: list[Row]) -> list[float]:
    """Where a column holds two cells of one row, because a long line above or below made it too wide."""
    return sorted(
        (earlier.right + later.left) / 2
        for row in block
        for earlier, later in pairwise(sorted(row, key=lambda each: each.left))
        if earlier.right < later.left and earlier.order != later.order
        if any(column.meets(earlier) and column.meets(later) for column in columns)
        if _WORDED.search(earlier.text) and _WORDED.search(later.text)
    )


def _columns(block: list[Row], gutters: Sequence[float] = ()) -> tuple[list[_Column], int]:
    """From the left, and how many phrases span several. The fullest rows decide, within `gutters`."""
    columns: list[_Column] = []
    spanning = 0
    phrases = [phrase for row in sorted(block, key=lambda row: -len(row)) for phrase in row]
    for phrase in sorted(phrases, key=lambda each: bisect(gutters, each.left) != bisect(gutters, each.right)):
        met = [column for column in columns if column.meets(phrase)]
        if len(met) == 1:
            met[0].left, met[0].right = min(met[0].left, phrase.left), max(met[0].right, phrase.right)
        elif met:
            spanning += 1
        elif len(columns) <= _MAX_COLUMNS:
            columns.append(_Column(phrase.left, phrase.right))
    return sorted(columns, key=lambda column: column.left), spanning


def _over_their_values(headings: Row, columns: list[_Column]) -> Row:
    """Where there is one heading for each column, in order, they belong together however they are aligned."""
    ordered = sorted(headings, key=lambda each: each.left)
    for cells in (ordered, [piece for each in ordered for piece in each.split(each.cuts)]):
        if len(cells) == len(columns) > 1 and all(
            earlier.right < right.left and later.left > left.right
            for (earlier, later), (left, right) in zip(pairwise(cells), pairwise(columns), strict=True)
        ):
            return [
                replace(c, left=at.left, right=at.right, cuts=[])
                for c, at in zip(cells, columns, strict=True)
            ]
    return headings


def _join_headings(columns: list[_Column]) -> bool:
    """Numbers under no heading belong to the bare one at their left, and words to that at their right."""
    count, index = len(columns), 0
    while index < len(columns):
        values = columns[index]
        for side in (-1, 1) if values.is_numeric else (1, -1):
            heading = columns[index + side] if 0 <= index + side < len(columns) else values
            if heading.is_only_a_heading and min(heading.cells) < min(values.cells, default=0):
                values.cells |= heading.cells
                del columns[index + side]
                index += min(side, 0)
                break
        index += 1
    return len(columns) < count


def _reads_as_lines(block: list[Row], columns: list[_Column]) -> bool:
    """A list, prose in columns, or labels each followed by its value."""
    texts = [[text for cell in column.cells.values() for text in cell] for column in columns]
    if all(column and median(map(len, column)) >= _PROSE_CHARS for column in texts):
        orders = [phrase.order for row in block for phrase in sorted(row, key=lambda each: each.left)]
        if sum(later - earlier in (0, 1) for earlier, later in pairwise(orders)) < len(orders) / 4:
            return True
    if len(columns) > 2:
        return False
    pairs = [sorted(row, key=lambda each: each.left) for row in block if len(row) > 1]
    if any(later.order - earlier.order not in (0, 1) for row in pairs for earlier, later in pairwise(row)):
        return False
    return len(pairs) == len(block) or all(_LIST_MARK.fullmatch(row[0].text) for row in pairs)
