"""Finding tables by where their words stand, so that no value loses its column."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import median

from agora_agent.documents.readers.pdf.columns import table_of
from agora_agent.documents.readers.pdf.grids import merged, ruled_tables
from agora_agent.documents.readers.pdf.page import Rule
from agora_agent.documents.readers.pdf.phrases import Phrase
from agora_agent.documents.readers.pdf.rows import SAME_LINE, Line, Table, has_amounts, lines_of

# In heights of the font.
_MAX_ROW_STEP, _BLANK_LINE = 4, 2
_NARROWEST_GUTTER, _WIDE_GUTTER = 0.3, 0.8
_MAX_LONE_LINES = 4
_PROSE_LINES, _PROSE_CHARS = 8, 25
_BULLET = re.compile(r"[•◦▪‣●○■◆❖➢★→⇨✓☐☒\ue000-\uf8ff]|\d{1,2}[.)]")
_NOTE_MARK = re.compile(r"\(\w\)|[*†‡•]+")
_CURRENCY = re.compile(r"[A-Z]{0,2}[$€£¥₹₩]")
_SIGN = re.compile(r"[$€£¥₹₩]|^[)%]")
_CLOSING = {")", "%", ")%", "%)"}


def tables_among(phrases: list[Phrase], level: list[Rule], upright: list[Rule]) -> list[Table]:
    level = merged(level)
    tables = list(ruled_tables(phrases, level, upright))
    taken = {phrase.order for table in tables for phrase in table.phrases}
    free = [phrase for phrase in phrases if phrase.order not in taken and phrase.width > 0]
    prose = {phrase.order for run in _stacked(free) if _is_prose(run) for phrase in run}
    lines = lines_of(phrase for phrase in free if phrase.order not in prose)
    lines = [_as_one_if_a_note(_with_signs(line)) for line in _cut_at_gutters(lines)]
    return tables + [table for above, block in _blocks(lines) if (table := table_of(block, above, level))]


def _stacked(phrases: list[Phrase]) -> Iterator[list[Phrase]]:
    """Runs of lines that were drawn one under the other."""
    run: list[Phrase] = []
    for phrase in phrases:
        if run and not (0 < run[-1].baseline - phrase.baseline < _MAX_ROW_STEP * phrase.height):
            starts_a_row = abs(run[-1].baseline - phrase.baseline) < SAME_LINE * phrase.height
            yield run[:-1] if starts_a_row else run
            run = []
        # The last cell of a table's last row is no part of the prose under it.
        if run or phrase.words[0].before != " ":
            run.append(phrase)
    yield run


def _is_prose(run: list[Phrase]) -> bool:
    """A column of a page: many long lines, of which most are full or go on with a sentence."""
    if len(run) < _PROSE_LINES:
        return False
    if 2 * sum(phrase.text[0].islower() and len(phrase.words) > 2 for phrase in run) > len(run) > 12:
        return True
    widths = sorted(phrase.width for phrase in run)
    is_full = median(widths) > 0.85 * widths[len(widths) * 9 // 10 - 1]
    is_worded = 4 * sum(
        bool(phrase.cuts) and phrase.split(phrase.cuts)[-1].is_amount for phrase in run
    ) < len(run)
    return is_full and is_worded and median(len(phrase.text) for phrase in run) >= _PROSE_CHARS


def _cut_at_gutters(lines: list[Line]) -> list[Line]:
    """A wide space parts two cells only if the lines around it have a gap in the same place."""
    gaps = [_gaps(line) for line in lines]
    with_gaps = [number for number, own in enumerate(gaps) if own]

    def is_gutter(number: int, phrase: Phrase, cut: int) -> bool:
        left, right = phrase.words[cut - 1].right, phrase.words[cut].left
        if cut == 1 and _BULLET.fullmatch(phrase.words[0].text):
            return False
        narrowest = _NARROWEST_GUTTER * phrase.height
        at = bisect_left(with_gaps, number)
        agreeing = sum(
            any(min(right, end) - max(left, start) > narrowest for start, end in gaps[other])
            for other in with_gaps[max(0, at - 3) : at + 4]
            if other != number and abs(other - number) <= 2 * _MAX_LONE_LINES
        )
        return agreeing >= (1 if right - left > _WIDE_GUTTER * phrase.height else 2)

    cut_lines: list[Line] = []
    for number, line in enumerate(lines):
        cut_lines.append([])
        for phrase in line:
            pieces = phrase.split([cut for cut in phrase.cuts if is_gutter(number, phrase, cut)])
            cut_lines[-1] += pieces if all(piece.width > 0 for piece in pieces) else [phrase]
    return cut_lines


def _gaps(line: Line) -> list[tuple[float, float]]:
    pieces = sorted((piece.left, piece.right) for phrase in line for piece in phrase.split(phrase.cuts))
    between = [(earlier[1], later[0]) for earlier, later in pairwise(pieces)]
    return between and [*between, (pieces[-1][1], math.inf)]  # A row's last cells may be empty.


def _with_signs(line: Line) -> Line:
    """Accountants set "$" at a cell's left edge, nearer to the amount before it than to its own."""
    if not any(_SIGN.search(phrase.text) for phrase in line):
        return line
    signs_lead = not _CURRENCY.fullmatch(line[-1].words[-1].text)
    cells: Line = []
    for phrase in line:
        signs = [
            at
            for at, word in enumerate(phrase.words if signs_lead and _SIGN.search(phrase.text) else ())
            if at and _CURRENCY.fullmatch(word.text)
            if at == len(phrase.words) - 1 or phrase.split([at])[0].is_amount
        ]
        for piece in phrase.split(signs):
            last = cells[-1] if cells else None
            leads = last and signs_lead and _CURRENCY.fullmatch(last.text) and piece.is_amount
            trails = piece.text in _CLOSING or (not signs_lead and _CURRENCY.fullmatch(piece.text))
            if last and (leads or (trails and last.is_amount)):
                cells[-1] = replace(last, words=last.words + piece.words, right=piece.right, cuts=[])
                cells[-1].text = last.text + piece.text
            else:
                cells.append(piece)
    return cells


def _as_one_if_a_note(line: Line) -> Line:
    """A footnote's mark stands apart from its text, as a cell would."""
    if len(line) == 2 and _NOTE_MARK.fullmatch(line[0].text) and len(line[1].text) > 2 * _PROSE_CHARS:
        return [replace(line[1], words=line[0].words + line[1].words, left=line[0].left, cuts=[])]
    return line


def _blocks(lines: list[Line]) -> Iterator[tuple[list[Line], list[Line]]]:
    """Runs of lines with several cells, each with the lone lines above it.

    A lone cell inside a run is a wrapped line or a subheading.
    """
    above: list[Line] = []
    block: list[Line] = []
    lone: list[Line] = []
    for line in lines:
        if len(line) == 1:
            lone.append(line)
            continue
        if block and _continues(block, lone, line):
            block += [*lone, line]
        else:
            own = _wrapped(block, lone)
            if block:
                yield above, block + own
            above, block = lone[len(own) :], [line]
        lone = []
    if block:
        yield above, block + _wrapped(block, lone)


def _continues(block: list[Line], lone: list[Line], line: Line) -> bool:
    last, height = block[-1], max(block[-1][0].height, line[0].height)
    step = (
        max(upper[0].baseline - lower[0].baseline for upper, lower in pairwise([last, *lone, line])) / height
    )
    edge = min(line[0].left, last[0].left)
    width = max(line[-1].right, last[-1].right) - edge
    if any(phrase.width > 0.7 * width and phrase.right > line[-1].left for (phrase,) in lone):
        return False
    if has_amounts(line) and abs(line[-1].right - last[-1].right) < height and len(line) <= len(last) + 1:
        return step < 2 * _MAX_ROW_STEP and len(lone) <= 2 * _MAX_LONE_LINES
    labels = sum(phrase.left < edge + 2 * height for (phrase,) in lone)
    if not has_amounts(line):  # It may be the header of the next table.
        if has_amounts(last) and line[-1].right > last[-1].left and (labels or step > _BLANK_LINE):
            return False
        is_astride = any(
            sum(one.left < other.right and one.right > other.left for other in line) > 1 for one in last
        )
        if step > _BLANK_LINE and (labels if len(block) < _MAX_LONE_LINES else is_astride):
            return False
    return step < _MAX_ROW_STEP and labels <= _MAX_LONE_LINES


def _wrapped(block: list[Line], lone: list[Line]) -> list[Line]:
    """The lone cells under a table that are still its own: close to it, and not a new line at its edge."""
    edge = min((line[0].left for line in block), default=0)
    for count, (above, (phrase,)) in enumerate(pairwise([*block[-1:], *lone]) if block else ()):
        is_close = above[-1].baseline - phrase.baseline < _BLANK_LINE * phrase.height
        is_in_one_column = (
            sum(cell.left < phrase.right and cell.right > phrase.left for cell in block[-1]) == 1
        )
        is_new = phrase.left < edge + phrase.height and not phrase.text[0].islower()
        if is_new or not (is_close and is_in_one_column):
            return lone[:count]
    return lone if block else []
