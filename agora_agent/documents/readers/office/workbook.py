"""Sheets, whatever file they came from, as text and as grids to query."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import add
from typing import Any

from agora_agent.documents.blocks import Block, Note, Paragraph, Parsed, Part, Picture, Source, TableBlock
from agora_agent.documents.contents import Omission
from agora_agent.documents.readers.office import asides
from agora_agent.documents.readers.office.cells import Cell, Displayed, Style, joined
from agora_agent.documents.readers.office.date_formats import order_of
from agora_agent.documents.readers.office.looks import HIDDEN
from agora_agent.documents.readers.office.number_formats import SOME_CURRENCY, spelt
from agora_agent.documents.readers.symbols import in_unicode
from agora_agent.documents.refusals import page_list, too_much_text
from agora_agent.documents.tables.grid import (
    STRUCK,
    Cells,
    Grid,
    Stated,
    column_letters,
    gaps_in,
    quoted,
)
from agora_agent.errors import AgentError

MAX_CELLS = 12_000_000
BOXES = {True: "☑", False: "☐"}
_BATCH_CELLS = 15_000
_MAX_NAMED = 20
_PRINT_CODES = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[A-Z]|(&))')
_RANGE = r"[A-Z]{1,3}\d+(?::[A-Z]{1,3}\d+)?"
_ADDING = re.compile(rf"(?:[-+(),;]|SUM|SUBTOTAL\((?:10)?9|AGGREGATE\(9[,;]\d|{_RANGE})+")
_STATISTIC = re.compile(rf"(?:(?:AVERAGE|MEDIAN|MIN|MAX|COUNTA?|STDEV\w*)\(|SUBTOTAL\(\d+[,;]){_RANGE}\)")


# How the cells of a column look, and what a query should find in them.
Spelt = tuple[list[str], list[str]]
# A cell that waits to be spelt. A number has its format's code.
Held = str | Displayed | tuple[float, str]


class Workbook:
    """Counts cells and text as they are read, since a small file can repeat them without end."""

    def __init__(self, source: Source) -> None:
        self.sheets: list[Sheet] = []
        # Whether its dates count from 1904.
        self.is_1904 = False
        self._source = source
        self._cells, self._room = 0, source.max_text_chars

    def add_sheet(self, name: str, *, is_hidden: bool = False) -> "Sheet":
        self.sheets.append(Sheet(self, name, is_hidden))
        return self.sheets[-1]

    def count(self, cells: int, chars: int = 0) -> None:
        self._cells, self._room = self._cells + cells, self._room - chars
        self.check(0)

    def check(self, more_cells: int) -> None:
        if self._cells + more_cells > MAX_CELLS:
            raise AgentError(
                "too_large", f"The workbook has more than {MAX_CELLS:,} cells. Attach the part that you need."
            )
        # Each cell takes three characters of a table in Markdown.
        if self._room < (self._cells + more_cells) * 3:
            raise too_much_text(self._source.max_text_chars)

    def parsed(self) -> Parsed:
        result = Parsed([])
        for number, sheet in enumerate(self.sheets, 1):
            result.parts.append(Part([*sheet.blocks()], "sheet", number, sheet.name, sheet.pictures))
            if sheet.unsaved_formulas:
                message = (
                    f'The sheet "{sheet.name}" has formulas with no saved value '
                    f"({sheet.unsaved_formulas:,}), which are shown as formulas. "
                    "Open and save the workbook to have them worked out."
                )
                result.omissions.append(Omission(message, (number,)))
            if sheet.unseen:
                message = f'Some text in the sheet "{sheet.name}" is hidden: a person cannot see it.'
                result.omissions.append(Omission(message, (number,)))
        return result


@dataclass
class Sheet:
    """Rows count from 1 and columns from 0. Rows are added from the top, and packed in batches."""

    workbook: Workbook
    name: str
    is_hidden: bool
    stated: Stated = field(default_factory=Stated)
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: set[int] = field(default_factory=set)
    unsaved_formulas: int = 0
    # Check boxes, by the row and the column that they lie on. They are added before the rows.
    boxes: dict[int, dict[int, str]] = field(default_factory=dict)
    # Each link's place and address, and the ranges with conditional formatting.
    links: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    # Comments, charts and text boxes.
    after: list[str | Block] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._grid = Grid(Cells(), Cells(), stated=self.stated)
        self._rows: list[dict[int, Held]] = []
        # The row and the column of each cell that cannot be seen, with its words if only some cannot.
        self.unseen: list[tuple[int, int, str]] = []
        self._waiting = self._counted = 0
        self._codes: set[str] = set()

    def held(self, row: int, column: int, cell: Cell, style: Style) -> Held:
        """Notes what a cell's style says, also of an empty one, and gives the cell for `add_row`."""
        if style.look.is_bold:
            self.stated.bold[row] += 1
        if style.rule:
            self.stated.ruled[row] += style.rule
        if isinstance(cell, list) or not style.is_plain:
            cell = self._styled(cell, style, row, column)
        return (cell, style.code) if isinstance(cell, float) else cell

    def add_row(self, number: int, cells: dict[int, Held]) -> None:
        if not all(cells.values()):
            cells = {column: cell for column, cell in cells.items() if cell}
        while self.boxes and (row := min(self.boxes)) <= number:
            boxes = self.boxes.pop(row)
            if row < number:
                self.add_row(row, {**boxes})
            else:
                cells = cells | {at: _with_box(box, cells.get(at)) for at, box in boxes.items()}
        if cells:
            self._rows.append(cells)
            self._grid.numbers.append(number)
            self._waiting += len(cells)
            if self._waiting > _BATCH_CELLS:
                self._pack()

    def _styled(self, cell: Cell, style: Style, row: int, column: int) -> str | float | Displayed:
        marks, hidden_words = style.marks, ""
        if isinstance(cell, list):
            cell, marks, hidden_words = joined(cell, style)
        elif isinstance(cell, str):
            cell = in_unicode(cell, style.look.font)
        if cell != "" and (hidden_words or HIDDEN in marks):
            self.unseen.append((row, column, hidden_words))
        for mark in sorted(marks - {HIDDEN}):
            if cell != "" or (mark != STRUCK and not mark.endswith("text")):
                self.stated.marks.setdefault(mark, {}).setdefault(column, []).append(row)
        if style.indent and isinstance(cell, str) and cell:
            self.stated.levels.setdefault(row, style.indent)
        return cell

    def add_box(self, row: int, column: int, is_checked: bool, label: str) -> None:
        label = "" if re.fullmatch(r"(?:Check Box|Option Button) \d+", label) else label
        boxes = self.boxes.setdefault(row, {})
        boxes[column] = " ".join(f"{boxes.get(column, '')} {BOXES[is_checked]} {label}".split())

    def add_formula(self, row: int, column: int, adds: bool | None) -> None:
        if adds is not None:
            self.stated.formulas.setdefault(row, {})[column] = adds

    def add_margins(self, found: Iterable[tuple[str, str]]) -> None:
        """Excel's printed headers and footers, which may hold the only "In thousands"."""
        self.after += asides.margins(
            (label, _PRINT_CODES.sub(lambda code: code[1] or " ", text)) for label, text in found
        )

    def add_link(self, place: str, address: str, fragment: str = "") -> None:
        self.links.append(f"{place} {address}{fragment and '#'}{fragment}")

    def add_comment(self, place: str, text: str, author: str) -> None:
        self.after.append(f"{place}: {asides.comment(text, author)}")

    def blocks(self) -> Iterator[Block]:
        self.add_row(max(self.boxes, default=0), {})
        self._pack()
        grid = self._grid
        grid.columns, grid.gaps, grid.is_hidden = (
            grid.typed.used_columns(),
            gaps_in(grid.numbers),
            self.is_hidden,
        )
        grid.typed, grid.values = grid.typed.only(grid.columns), grid.values.only(grid.columns)
        self.workbook.count(len(grid.numbers) * len(grid.columns) - self._counted)
        grid.notes = [*self._notes()]
        yield from map(Note, grid.notes)
        if orders := sorted({*map(order_of, self._codes)} - {""}):
            yield Note(f"Dates are shown {' or '.join(orders)}.")
        if any(SOME_CURRENCY in code for code in self._codes):
            yield Note(
                f"{SOME_CURRENCY} is a currency that the file does not name. Excel shows the computer's own."
            )
        if grid.columns:
            yield TableBlock(_Numbered(grid), grid=grid)
        elif not self.after:
            yield Note("This sheet is empty")
        if self.links:
            yield Paragraph(f"Links: {', '.join(self.links)}")
        yield from (Paragraph(each) if isinstance(each, str) else each for each in self.after)

    def _notes(self) -> Iterator[str]:
        if self.is_hidden:
            yield "This sheet is hidden in the workbook."
        if rows := set(self.hidden_rows).intersection(self._grid.numbers):
            where = page_list(rows, "row") if len(rows) <= _MAX_NAMED else f"{len(rows):,} rows"
            yield f"Hidden or filtered out in the sheet, but included here: {where}."
        if letters := [column_letters(at) for at in self._grid.columns if at in self.hidden_columns]:
            yield f"Hidden in the sheet, but included here: column {', '.join(letters)}."
        struck = [(row, at, "") for at, rows in self.stated.marks.get(STRUCK, {}).items() for row in rows]
        # The white letters of a table's header stand on a fill that its cells do not state.
        styled_rows = self.stated.header_rows | self.stated.total_rows
        self.unseen = [cell for cell in self.unseen if cell[0] not in styled_rows]
        for what, cells in (("Struck through", struck), ("Hidden text, which cannot be seen", self.unseen)):
            if len(cells) > _MAX_NAMED:
                where = f"cells in {page_list({row for row, _, _ in cells}, 'row')}"
            else:
                where = ", ".join(
                    cell_name(row, column) + (words and f" ({quoted([words], 200)})")
                    for row, column, words in sorted(cells)
                )
            if cells:
                yield f"{what} in the sheet, but included here: {where}."
        if self.rules:
            rules = "; ".join(rule[:150] for rule in self.rules[:5]) + "; and more" * (len(self.rules) > 5)
            yield f"Colours that follow from a rule are not given for each cell: {rules}."

    def add_columns(self, numbers: Iterable[int], columns: dict[int, Spelt]) -> None:
        """Many rows at once, where a reader has them by column."""
        self._pack()
        self._grid.numbers.extend(numbers)
        self._store(columns)

    def spelt(self, code: str, numbers: Sequence[float]) -> Spelt:
        self._codes.add(code)
        return spelt(code, numbers, is_1904=self.workbook.is_1904)

    def _pack(self) -> None:
        rows, self._rows, self._waiting = self._rows, [], 0
        self.workbook.check(len(rows) * len(places := set().union(*rows)))
        self._store({at: self._column([row.get(at, "") for row in rows]) for at in places})

    def _column(self, cells: list[Any]) -> Spelt:
        kinds = {*map(type, cells)}
        if kinds == {str}:
            return cells, cells
        if kinds == {tuple} and len({code for _, code in cells}) == 1:
            return self.spelt(cells[0][1], [number for number, _ in cells])
        texts, values, by_code = dict[Held, str](), dict[Held, str](), defaultdict(list)
        for cell in {*cells}:
            if isinstance(cell, tuple):
                by_code[cell[1]].append(cell)
            elif isinstance(cell, Displayed):
                texts[cell], values[cell] = cell.text, cell.value
        for code, alike in by_code.items():
            looks, numbers = self.spelt(code, [number for number, _ in alike])
            texts.update(zip(alike, looks, strict=True))
            values.update(zip(alike, numbers, strict=True))
        return [texts.get(cell, cell) for cell in cells], [values.get(cell, cell) for cell in cells]

    def _store(self, columns: dict[int, Spelt]) -> None:
        if count := len(self._grid.numbers) - len(self._grid.typed):
            self._counted += count * len(columns)
            self.workbook.count(
                count * len(columns), sum(sum(map(len, each)) for each, _ in columns.values())
            )
            self._grid.typed.add_columns({at: texts for at, (texts, _) in columns.items()}, count)
            self._grid.values.add_columns({at: values for at, (_, values) in columns.items()}, count)


class _Numbered(Sequence[Sequence[str]]):
    """With the sheet's own row numbers and column letters, which formulas and comments refer to."""

    def __init__(self, grid: Grid) -> None:
        self._grid, self._header = grid, ("Row", *map(column_letters, grid.columns))

    def __len__(self) -> int:
        return len(self._grid.numbers) + 1

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at := range(len(self))[at], range):
            return [self[each] for each in at]
        return (str(self._grid.numbers[at - 1]), *self._grid.typed[at - 1]) if at else self._header

    def __iter__(self) -> Iterator[Sequence[str]]:
        return chain([self._header], map(add, zip(map(str, self._grid.numbers)), self._grid.typed))


def _with_box(box: str, cell: object) -> str:
    """A box is often linked to the cell under it, which then says the same."""
    return f"{box} {cell}" if isinstance(cell, str) and cell not in ("TRUE", "FALSE") else box


def cell_name(row: int, column: int) -> str:
    return f"{column_letters(column)}{row}"


def adds_rows(formula: str, column: int) -> bool | None:
    """True for a sum or difference of its own column's cells, and False for their average or the like."""
    if formula.count(own := column_letters(column)) < 2:
        return None
    formula = formula.replace("$", "").replace(" ", "")
    is_sum = bool(_ADDING.fullmatch(formula))
    if not is_sum and not _STATISTIC.fullmatch(formula):
        return None
    letters = re.findall(r"([A-Z]+)\d+", formula)
    return is_sum if len(letters) > 1 and {*letters} == {own} else None
