"""CSV and its kin."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from agora_agent.documents.tables.grid import BATCH_ROWS, Cells, Grid, check_size, listed
from agora_agent.documents.tables.numbers import parse_number

# In order of preference: a comma is the likeliest to stand in a value.
_SEPARATORS = "\t;|,"
_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
# How a program keeps Excel from dropping leading zeros.
_AS_FORMULA = re.compile(r'="([^"]*)"')
_QUOTED = re.compile(r'(?<![^\n\t;|, ])"(?:[^"]|"")*+"(?![^\n\t;|, ])')
_LINE = re.compile(r".*\n|.+")
_SAMPLE_CHARS, _SAMPLE_LINES = 1_000_000, 200


def delimited_grid(text: str) -> Grid:
    """`text` ends its lines with line feeds."""
    check_size(text.count("\n"), 1)
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    lines = _LINE.findall(text)
    hint = _HINT.fullmatch(lines[0]) if lines else None
    typed = Cells()
    grid = Grid(typed, Cells() if '="' in text else typed, separator=hint[1] if hint else _separator(text))
    # Spaces are otherwise kept, since they indent the rows of a report.
    skips_spaces = grid.separator != " " and f'{grid.separator} "' in text
    for rows in _batches(lines, int(bool(hint)), grid, skips_spaces):
        grid.lengths.extend(map(len, rows))
        check_size(len(grid.lengths), max(typed.width, *grid.lengths[-len(rows) :]))
        typed.add_rows(rows)
        if grid.values is not typed:
            grid.values.add_rows([[_AS_FORMULA.sub(r"\1", cell) for cell in row] for row in rows])
    return grid


def is_table(text: str) -> bool:
    """Whether nearly all of a text's first lines have the same number of cells, as prose does not."""
    separator = _separator(text)
    # Indenting makes no cells.
    lines = [line.lstrip("\t") for line in _sample(text)]
    widths = Counter(line.count(separator) for line in lines if separator in line)
    if len(lines) < 3 or max(widths.values(), default=0) < len(lines) * 0.7:
        return False
    cells = [cell for line in lines for cell in line.split(separator)[1:]]
    return separator == "\t" or sum(cell[:1].strip() != "" for cell in cells) * 2 > len(cells)


def _sample(text: str) -> list[str]:
    """The first lines, without what is in quotation marks, which parts nothing."""
    start = "\n".join(text[:_SAMPLE_CHARS].split("\n")[: _SAMPLE_LINES * 2])
    return [*islice(filter(str.strip, _QUOTED.sub("x", start).split("\n")), _SAMPLE_LINES)] or [""]


def _separator(text: str) -> str:
    """The one that gives the most rows the same number of cells."""
    sample = _sample(text)

    def agreement(separator: str) -> float:
        widths = Counter(line.count(separator) for line in sample if separator in line)
        return max(widths.values(), default=0) / len(sample)

    best = max(_SEPARATORS, key=agreement)
    # One column of numbers with decimal commas, or of sentences, under a header without any.
    with_it = [line.strip() for line in sample if best in line]
    if with_it and best not in sample[0] and all(map(parse_number, with_it)):
        return "\x1f"
    return best if agreement(best) >= 0.2 else ","


def _batches(lines: list[str], start: int, grid: Grid, skips_spaces: bool) -> Iterator[list[list[str]]]:
    """The rows that hold anything. Their numbers and the gaps between them go into `grid`."""
    rows: list[list[str]] = []
    unclosed: list[int] = []
    for line, row in _rows(lines, start, grid.separator, skips_spaces, unclosed):
        if row and (row[0].strip() or "".join(row).strip()):
            rows.append(row)
            grid.numbers.append(line)
            if len(rows) == BATCH_ROWS:
                yield rows
                rows = []
        else:
            grid.gaps.add(len(grid.numbers))
    if rows:
        yield rows
    if unclosed:
        grid.notes.append(f"A quotation mark is never closed, and was kept as text: row {listed(unclosed)}.")


def _rows(
    lines: list[str], start: int, separator: str, skips_spaces: bool, unclosed: list[int]
) -> Iterator[tuple[int, list[str]]]:
    while start < len(lines):
        first = start
        rest = map(lines.__getitem__, range(first, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=skips_spaces, strict=True)
        try:
            for row in reader:
                yield start + 1, row
                start = first + reader.line_num
        except csv.Error:
            # A stray quotation mark must not swallow the lines after it, so this one is read alone.
            line = lines[start].rstrip("\n")
            start += 1
            if line.count('"') % 2:
                unclosed.append(start)
                yield start, line.split(separator)
            else:
                yield start, next(csv.reader([line], delimiter=separator, skipinitialspace=skips_spaces))
