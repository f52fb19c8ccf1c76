"""CSV and its kin."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, tee, zip_longest

from agora_agent.documents.tables.grid import Cells, Grid, check_size, listed
from agora_agent.documents.tables.numbers import parse_number

# In order of preference: a comma is the likeliest to stand in a value.
_SEPARATORS = "\t;|,"
_HINT = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
# How a program keeps Excel from dropping leading zeros.
_AS_FORMULA = re.compile(r'="([^"]*)"')
_QUOTED = re.compile(r'(?<![^\n\t;|, ])"(?:[^"]|"")*+"(?![^\n\t;|, ])')
_LINE = re.compile(r".*\n|.+")
_BATCH_CHARS = 40_000
_SAMPLE_CHARS, _SAMPLE_LINES = 1_000_000, 200


def delimited_grid(text: str) -> Grid:
    """`text` ends its lines with line feeds."""
    check_size(text.count("\n"), 1)
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    hint = _HINT.match(text)
    typed = Cells()
    grid = Grid(typed, Cells() if '="' in text else typed, separator=hint[1] if hint else _separator(text))
    parser = _Parser(text, hint.end() if hint else 0, grid)
    while parser.at < len(text):
        if columns := dict(enumerate(parser.next_batch())):
            check_size(len(grid.numbers), max(typed.width, len(columns)))
            typed.add_columns(columns, len(columns[0]))
            if grid.values is not typed:
                values = {
                    at: [_AS_FORMULA.sub(r"\1", cell) for cell in cells] for at, cells in columns.items()
                }
                grid.values.add_columns(values, len(columns[0]))
    if parser.unclosed:
        grid.notes.append(
            f"A quotation mark is never closed, and was kept as text: row {listed(parser.unclosed)}."
        )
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


class _Parser:
    def __init__(self, text: str, at: int, grid: Grid) -> None:
        self.at, self._line = at, 1 + bool(at)
        self.unclosed: list[int] = []
        self._text, self._grid = text, grid
        # Spaces are otherwise kept, since they indent the rows of a report.
        skips_spaces = grid.separator != " " and '"' in text and f'{grid.separator} "' in text
        self._reader = partial(csv.reader, delimiter=grid.separator, skipinitialspace=skips_spaces)

    def next_batch(self) -> Iterable[Sequence[str]]:
        """Some rows that hold anything, by column. Their numbers, lengths and gaps go into the grid."""
        grid, stop = self._grid, self._text.find("\n", self.at + _BATCH_CHARS) + 1 or len(self._text)
        piece = self._text[self.at : stop].removesuffix("\n")
        count = piece.count("\n") + 1
        # Mostly each line is one row of the same length, and needs no look of its own.
        if (columns := self._even_columns(piece, count)) and (
            all(map(str.strip, columns[0])) or all(map(str.strip, map("".join, zip(*columns, strict=True))))
        ):
            grid.numbers.extend(range(self._line, self._line + count))
            grid.lengths.extend([len(columns)] * count)
            self.at, self._line = stop, self._line + count
            return columns
        rows = []
        while self.at < stop:
            line = self._line
            if "".join(row := self._next_row()).strip():
                rows.append(row)
                grid.numbers.append(line)
                grid.lengths.append(len(row))
            else:
                grid.gaps.add(len(grid.numbers))
        check_size(len(rows), max(map(len, rows), default=0))
        return zip_longest(*rows, fillvalue="")

    def _even_columns(self, piece: str, count: int) -> Sequence[Sequence[str]]:
        if '"' in piece:
            with suppress(csv.Error, ValueError):
                rows = [*self._reader(piece.split("\n"), strict=True)]
                return [*zip(*rows, strict=True)] if len(rows) == count else []
            return []
        separator = self._grid.separator
        # Each line end becomes a cell, which must then fall into a column of its own.
        cells = piece.replace("\n", f"{separator}\n{separator}").split(separator)
        step, rest = divmod(len(cells) + 1, count)
        is_even = not rest and cells[step - 1 :: step].count("\n") == count - 1
        return [cells[at::step] for at in range(step - 1)] if is_even else []

    def _next_row(self) -> list[str]:
        ahead, taken = tee(line[0] for line in _LINE.finditer(self._text, self.at))
        try:
            row = next(reader := self._reader(ahead, strict=True))
            lines = [*islice(taken, reader.line_num)]
        except csv.Error:
            # A stray quotation mark must not swallow the lines after it, so this one is read alone.
            line = (lines := [next(taken)])[0].rstrip("\n")
            is_unclosed = line.count('"') % 2
            self.unclosed += [self._line] * is_unclosed
            row = line.split(self._grid.separator) if is_unclosed else next(self._reader([line]))
        self.at, self._line = self.at + sum(map(len, lines)), self._line + len(lines)
        return row
