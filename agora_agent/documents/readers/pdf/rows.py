"""From a table's printed lines to its rows: a wrapped cell stays in its row, and headings stack."""

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from agora_agent.documents.readers.pdf.page import Rule
from agora_agent.documents.readers.pdf.phrases import Phrase
from agora_agent.documents.readers.pdf.words import LINE_END_HYPHEN

Line = list[Phrase]
# By column.
Cells = dict[int, list[Phrase]]

# In heights of the font.
MAX_LINE_STEP, SAME_LINE = 1.6, 0.7
_MAX_HEADER_LINES = 10


@dataclass
class Table:
    phrases: list[Phrase]
    rows: list[list[list[Phrase]]]
    header_rows: int
    # Whether a value may be under the wrong heading.
    is_doubtful: bool = False
    is_ruled: bool = False


def has_amounts(line: Line) -> bool:
    return any(phrase.is_amount for phrase in line[1:] or line)


def lines_of(phrases: Iterable[Phrase]) -> list[Line]:
    """From the top and the left. A cell of two lines, centred beside cells of one, is in their line."""
    lines: list[Line] = []
    for phrase in sorted(phrases, key=lambda each: -each.baseline):
        line = lines[-1] if lines else []
        height = min(phrase.height, line[-1].height) if line else 0
        is_level = line and line[-1].baseline - phrase.baseline < SAME_LINE * height
        if is_level and line[0].baseline - phrase.baseline < MAX_LINE_STEP * height:
            line.append(phrase)
        else:
            lines.append([phrase])
    return [sorted(line, key=lambda each: each.left) for line in lines]


def text_of(cell: Sequence[Phrase]) -> str:
    if len(cell) == 1:
        return cell[0].text
    pieces, top = [], None
    for phrase in sorted(cell, key=lambda each: -each.baseline):
        if top is None or top - phrase.baseline > phrase.words[-1].height / 2:
            top = phrase.baseline
        pieces.append((-top, phrase.left, phrase.text))
    text = " ".join(text for *_, text in sorted(pieces))
    return re.sub(
        rf"(?<=\w[-{LINE_END_HYPHEN}]) (?!and |or )", "", re.sub(r"(?<=\w[\u2010\xad]) ", "\n", text)
    )


def count_header_lines(lines: Sequence[Line]) -> int:
    """Those above the first amount, up to the second one that has a label of its own."""
    edge = min(line[0].left for line in lines)
    count = labels = 0
    for number, line in enumerate(lines[:_MAX_HEADER_LINES], 1):
        is_labelled = line[0].left < edge + 2 * line[0].height
        labels += is_labelled and len(line) > 1 and not _goes_on(line[0])
        if has_amounts(line) or labels > 1:
            return count
        if len(line) > 1 or not is_labelled:
            count = number
    return 1


def joined(lines: Sequence[Cells], ends: Sequence[float], rules: Sequence[Rule]) -> list[Cells]:
    """A table's body. `ends` says how far each column's text may run."""
    rows: list[Cells] = []
    for line in lines:
        if rows and is_close(rows[-1], line, rules) and _continues(rows[-1], line, ends):
            extend(rows[-1], line)
        else:
            rows.append(line)
    return rows


def extend(row: Cells, line: Cells) -> None:
    for column, cell in line.items():
        row.setdefault(column, []).extend(cell)


def is_close(row: Cells, line: Cells, rules: Sequence[Rule]) -> bool:
    """Whether it is the next line, with no rule above it. `rules` are sorted."""
    above = min(phrase.baseline for cell in row.values() for phrase in cell)
    first = line[min(line)][0]
    if above - first.baseline > MAX_LINE_STEP * first.height:
        return False
    between = rules[bisect(rules, (first.baseline + first.height / 2,)) : bisect(rules, (above,))]
    return not any(rule.start < first.right and rule.end > first.left for rule in between)


def _continues(row: Cells, line: Cells, ends: Sequence[float]) -> bool:
    has_values = any(cell[0].is_amount for column, cell in row.items() if column)
    if has_values and any(cell[0].is_amount for column, cell in line.items() if column):
        return False
    shared = [column for column in line if column in row]
    if not shared:
        return len(row) == 1 and min(row) < min(line)
    if any(row[column][-1].is_amount or line[column][0].is_amount for column in shared):
        return False
    first = shared[0]
    above, below = row[first][-1], line[first][0]
    if above.text.endswith(":") and first == 0:
        return False
    telling = shared if len(line) < len(row) else shared[:1]
    if any(_goes_on(line[column][0]) and not _goes_on(row[column][0]) for column in telling):
        return True
    # Words alone under a row with amounts, and not where labels stand, are more of its description.
    if above.text.endswith((",", LINE_END_HYPHEN)) or (has_values and first and len(line) == 1):
        return True
    # A label that could be a row's own starts a row, unless the row above has had no values yet.
    is_new_label = first == 0 and len(row) > 1 and (len(line) > 1 or below.left < above.left + 1)
    room = ends[first] - above.right - 2 * below.height
    return (
        not is_new_label
        and len(above.words) > 2
        and -2 * below.height < room < below.words[0].right - below.left
    )


def _goes_on(phrase: Phrase) -> bool:
    text = phrase.text
    return text[0].islower() or (text[0] == "(" and text[-1] == ")")
