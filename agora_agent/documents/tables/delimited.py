"""CSV and its kin."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from agora_agent.documents.tables.facts import Table
from agora_agent.documents.tables.grid import Grid, check_size, listed
from agora_agent.documents.tables.numbers import parse_number
from agora_agent.documents.tables.storing import store_grids

# In order of preference: a comma is the likeliest to stand in a value.
_SEPARATORS = "\t;|,"
_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
# How a program keeps Excel from dropping leading zeros.
_AS_FORMULA = re.compile(r'="([^"]*)"')
_SAMPLE_LINES = 200


def store_delimited(text: str, database: Path) -> tuple[Table, ...]:
    """Write the tables of a CSV or TSV to a new SQLite file. There is no file if there is no table."""
    check_size(text.count("\n") or text.count("\r"), 1)
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    lines = io.StringIO(text.replace("\0", ""), newline=None).readlines()
    hint = _HINT.fullmatch(lines[0]) if lines else None
    grid = _grid(lines, 1, hint[1]) if hint else _grid(lines, 0, _separator(lines))
    del lines
    if '="' in text:
        grid.values = [[_AS_FORMULA.sub(r"\1", cell) for cell in row] for row in grid.typed]
    return store_grids([grid], database)


def is_tab_separated(text: str) -> bool:
    """Whether nearly all of its first lines have the same number of cells. Indenting makes no cells."""
    lines = [line.lstrip("\t") for line in text[:100_000].split("\n")[:_SAMPLE_LINES] if line.strip()]
    widths = Counter(line.count("\t") for line in lines if "\t" in line)
    return len(lines) > 2 and max(widths.values(), default=0) >= len(lines) * 0.7


def _separator(lines: list[str]) -> str:
    """The one that gives the most rows the same number of cells."""
    sample = [line[:100_000] for line in islice(filter(str.strip, lines), _SAMPLE_LINES)]

    def agreement(separator: str) -> float:
        rows = list(csv.reader(sample, delimiter=separator, skipinitialspace=True))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(widths.values()) / len(rows) if widths else 0

    best = max(_SEPARATORS, key=agreement)
    # One column of numbers with decimal commas, or of sentences, under a header without any.
    with_it = [line.strip() for line in sample if best in line]
    if with_it and best not in sample[0] and all(map(parse_number, with_it)):
        return "\x1f"
    return best if agreement(best) >= 0.2 else ","


def _grid(lines: list[str], start: int, separator: str) -> Grid:
    rows: list[list[str]] = []
    grid = Grid("", [], rows, rows, is_continental=separator == ";")
    unclosed = []

    def add(row: list[str], line: int) -> None:
        if row and (row[0].strip() or "".join(row).strip()):
            rows.append(row)
            grid.numbers.append(line)
        else:
            grid.gaps.add(len(rows))

    while start < len(lines):
        first = start
        rest = map(lines.__getitem__, range(first, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=separator != " ", strict=True)
        try:
            for row in reader:
                add(row, start + 1)
                start = first + reader.line_num
        except csv.Error:
            # A stray quotation mark must not swallow the lines after it, so this one is read alone.
            line = lines[start].rstrip("\n")
            start += 1
            if line.count('"') % 2:
                unclosed.append(start)
                add(line.split(separator), start)
            else:
                add(next(csv.reader([line], delimiter=separator, skipinitialspace=True)), start)
    if unclosed:
        grid.notes.append(f"A quotation mark is never closed, and was kept as text: row {listed(unclosed)}.")
    return grid
