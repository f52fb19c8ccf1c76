"""Sheets, whatever file they came from, as text and as tables to query."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise, repeat
from pathlib import Path
from typing import Any, NamedTuple

from agora_agent.documents.blocks import (
    Block,
    Note,
    Paragraph,
    Parsed,
    Part,
    Picture,
    Source,
    TableBlock,
)
from agora_agent.documents.contents import Omission
from agora_agent.documents.readers.office import markdown
from agora_agent.documents.readers.office.date_formats import iso_date, order_of
from agora_agent.documents.readers.office.number_formats import Formatted, as_shown, is_date, is_time
from agora_agent.documents.readers.symbols import in_unicode, is_symbolic
from agora_agent.documents.refusals import page_list
from agora_agent.documents.tables import Table
from agora_agent.documents.tables.facts import shown
from agora_agent.documents.tables.grid import MAX_CELLS, Grid, Value
from agora_agent.documents.tables.numbers import currency_in, is_code, parse_number
from agora_agent.documents.tables.storing import store_grids
from agora_agent.errors import AgentError


@dataclass(frozen=True, slots=True)
class Displayed:
    """A cell whose file holds both its value and how that looks."""

    value: Value
    text: str


Cell = str | float | Formatted | Displayed
_MAX_NAMED_CELLS = 20
_PRINT_CODES = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[A-Z]|(&))')


class Font(NamedTuple):
    name: str
    is_struck: bool

    @property
    def matters(self) -> bool:
        """Whether it changes what a cell says."""
        return self.is_struck or is_symbolic(self.name)


@dataclass
class Sheet:
    """Rows count from 1 and columns from 0. An empty cell is not there."""

    name: str
    is_hidden: bool = False
    rows: dict[int, dict[int, Cell]] = field(default_factory=dict)
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: set[int] = field(default_factory=set)
    # The first row, the last row and the column of each cell that is merged downwards.
    merged: list[tuple[int, int, int]] = field(default_factory=list)
    struck: list[tuple[int, int]] = field(default_factory=list)
    unsaved_formulas: int = 0
    # Comments, charts and text boxes.
    after: list[str | Block] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)

    def in_font(self, cell: Cell, font: Font, row: int, column: int) -> Cell:
        if font.is_struck:
            self.struck.append((row, column))
        return in_unicode(cell, font.name) if isinstance(cell, str) else cell

    def add_margins(self, found: Iterable[tuple[str, str]]) -> None:
        """Excel's printed headers and footers, which may hold the only "In thousands"."""
        self.after += markdown.margins(
            (label, _PRINT_CODES.sub(lambda code: code[1] or " ", text)) for label, text in found
        )

    def add_comment(self, place: str, text: str, author: str) -> None:
        self.after.append(f"{place}: {markdown.comment(text, author)}")


def column_letters(column: int) -> str:
    return (column_letters(column // 26 - 1) if column > 25 else "") + chr(ord("A") + column % 26)


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise AgentError(
            "too_large", f"The workbook has more than {MAX_CELLS:,} cells. Attach the part that you need."
        )


def document(source: Source, sheets: Sequence[Sheet]) -> Parsed:
    result = Parsed([])
    grids, cells = [], 0
    for number, sheet in enumerate(sheets, 1):
        columns = sorted(set(chain.from_iterable(sheet.rows.values())))
        check_cells(cells := cells + len(columns) * len(sheet.rows))
        grid, orders = _grid(sheet, columns)
        grids.append(grid)
        dates = [f"Dates are shown {' or '.join(orders)}."] if orders else []
        body = [_table(grid, columns)] if columns else []
        after = [Paragraph(each) if isinstance(each, str) else each for each in sheet.after]
        empty = [] if body or after else ["This sheet is empty"]
        blocks = [*map(Note, [*grid.notes, *dates, *empty]), *body, *after]
        result.parts.append(Part([*blocks], "sheet", number, sheet.name, sheet.pictures))
        if sheet.unsaved_formulas:
            message = (
                f'The sheet "{sheet.name}" has formulas with no saved value ({sheet.unsaved_formulas:,}), '
                "which are shown as formulas. Open and save the workbook to have them worked out."
            )
            result.omissions.append(Omission(message, (number,)))
    return with_tables(result, source, lambda database: store_grids(grids, database))


def with_tables(result: Parsed, source: Source, store: Callable[[Path], Sequence[Table]]) -> Parsed:
    database = source.new_path(".sqlite")
    try:
        result.tables = [table.to_json() for table in store(database)]
    except AgentError as error:
        result.omissions.append(Omission(f"It can be read, but not queried. {error.message}"))
    except MemoryError:
        result.omissions.append(Omission("It can be read, but not queried: its tables take too much memory."))
    result.database = database if result.tables else None
    return result


def _grid(sheet: Sheet, columns: list[int]) -> tuple[Grid, list[str]]:
    """Empties the sheet's rows into a grid. Also gives the orders in which it shows days and months."""
    numbers = sorted(sheet.rows)
    rows: list[list[Any]] = [[*map(sheet.rows.pop(number).get, columns, repeat(""))] for number in numbers]
    texts, values = _readings({cell for cell in chain.from_iterable(rows) if not isinstance(cell, str)})
    typed: list[list[Any]] = [[*map(texts.get, row, row)] for row in rows]
    for row in rows:
        row[:] = map(values.get, row, row)
    grid = Grid(sheet.name, numbers, typed, rows, is_hidden=sheet.is_hidden, columns=columns)
    grid.gaps = {at for at, (above, number) in enumerate(pairwise(numbers), 1) if number - above > 1}
    _fill_merged(sheet, rows, numbers, columns)
    if sheet.is_hidden:
        grid.notes.append("This sheet is hidden in the workbook.")
    if hidden_rows := set(sheet.hidden_rows).intersection(numbers):
        where = page_list(hidden_rows, "row") if len(hidden_rows) <= 20 else f"{len(hidden_rows):,} rows"
        grid.notes.append(f"Hidden or filtered out in the sheet, but included here: {where}.")
    if letters := [column_letters(column) for column in columns if column in sheet.hidden_columns]:
        grid.notes.append(f"Hidden in the sheet, but included here: column {', '.join(letters)}.")
    if len(sheet.struck) > _MAX_NAMED_CELLS:
        where = page_list({row for row, _ in sheet.struck}, "row")
        grid.notes.append(f"Struck through in the sheet, but included here: cells in {where}.")
    elif sheet.struck:
        where = ", ".join(f"{column_letters(column)}{row}" for row, column in sheet.struck)
        grid.notes.append(f"Struck through in the sheet, but included here: {where}.")
    codes = {cell[1] for cell in texts if isinstance(cell, tuple)}
    return grid, sorted(set(map(order_of, codes)) - {""})


def _readings(cells: set[Cell]) -> tuple[dict[Any, str], dict[Any, Value]]:
    """How each cell that is not plain text looks, and what a query should find in it."""
    texts: dict[Any, str] = {cell: shown(cell) for cell in cells if isinstance(cell, float)}
    looks = as_shown([cell for cell in cells if isinstance(cell, tuple)])
    values: dict[Any, Value] = {}
    for cell, text in looks.items():
        number, code = cell
        values[cell] = (iso_date(number) or text) if is_date(code) else text if is_time(code) else number
    texts |= looks
    for each in cells:
        if isinstance(each, Displayed):
            texts[each], values[each] = each.text, each.value
    amounts = [cell for cell, value in values.items() if isinstance(value, float)]
    values |= {cell: texts[cell] for cell in amounts if texts[cell][:1] == "0" and is_code(texts[cell])}
    # Only its format says which currency a number is in, and two currencies must not be added up.
    if len(set(currency_in("\n".join([texts[cell] for cell in amounts])))) > 1:
        values |= {
            cell: f"{values[cell]:.14e} {sign}" for cell in amounts for sign in currency_in(texts[cell])
        }
    return texts, values


def _fill_merged(sheet: Sheet, rows: list[list[Any]], numbers: list[int], columns: list[int]) -> None:
    """A name that is merged down several rows belongs to each. An amount counts once."""
    if not sheet.merged:
        return
    row_at = {number: at for at, number in enumerate(numbers)}
    column_at = {column: at for at, column in enumerate(columns)}
    for first, last, column in sheet.merged:
        if first in row_at and column in column_at:
            at, place = row_at[first], column_at[column]
            name = rows[at][place]
            while isinstance(name, str) and not parse_number(name) and numbers[at + 1 : at + 2] <= [last]:
                if (at := at + 1) == len(rows) or rows[at][place]:
                    break
                rows[at][place] = name


def _table(grid: Grid, columns: list[int]) -> TableBlock:
    """With the sheet's own row numbers and column letters, which formulas and comments refer to."""
    rows = [[str(number), *row] for number, row in zip(grid.numbers, grid.typed, strict=True)]
    return TableBlock([["Row", *map(column_letters, columns)], *rows])
