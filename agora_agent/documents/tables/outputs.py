"""A query's rows as a workbook or a CSV. No cell of either runs as a formula."""

import csv
import io
import math
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from agora_agent.documents.formats import CSV, PNG, XLSX
from agora_agent.documents.tables.facts import shown
from agora_agent.documents.tables.results import Chart, Output, QueryError

# As many as a sheet has under its header.
MAX_OUTPUT_ROWS = 1_048_575
_MAX_CELL_CHARS = 32_767
_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
Rows = Sequence[Sequence[Any]]


def make_outputs(
    columns: Sequence[str], rows: Rows, save_as: str, chart: Chart | None
) -> tuple[tuple[Output, ...], list[str]]:
    """The files that were asked for, and what must be said of them."""
    outputs, notes = list[Output](), list[str]()
    if chart:
        from agora_agent.documents.tables.charts import draw_chart

        picture, notes = draw_chart(chart, columns, rows)
        outputs.append(Output(f"{save_as.rpartition('.')[0] or 'chart'}.png", PNG, picture))
    if save_as:
        if len(rows) > MAX_OUTPUT_ROWS:
            raise QueryError(f"A file can hold {MAX_OUTPUT_ROWS:,} rows. Filter, or save the rows in parts.")
        content_type, write = (CSV, _csv) if save_as.lower().endswith(".csv") else (XLSX, _workbook)
        outputs.insert(0, Output(save_as, content_type, write(columns, rows)))
        notes.append(f"{save_as} has all {len(rows):,} rows.")
    return tuple(outputs), notes


def _csv(columns: Sequence[str], rows: Rows) -> bytes:
    def spelt(cell: object) -> str:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠"))
        return "'" * is_formula + shown(cell)

    text = io.StringIO()
    # Quoted, since Excel parts a line at semicolons in many countries, and would find a formula after one.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerows(map(spelt, row) for row in (columns, *rows))
    # Excel takes a file without a BOM for the system's legacy encoding.
    return text.getvalue().encode("utf-8-sig")


def _workbook(columns: Sequence[str], rows: Rows) -> bytes:
    import xlsxwriter

    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"constant_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet("Result")
        formats = {kind: book.add_format({"num_format": code}) for kind, code in _FORMATS.items()}
        bold = book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for at, name in enumerate(columns):
            sheet.set_column(
                at, at, 2 + min(60, max(len(name), *(len(shown(row[at])) for row in rows[:200]), 8))
            )
            _write_text(sheet, 0, at, name, bold)
        for number, row in enumerate(rows, 1):
            for at, cell in enumerate(row):
                if isinstance(cell, bool):
                    sheet.write_boolean(number, at, cell)
                elif isinstance(cell, int | float | Decimal) and _is_held_exactly(cell):
                    sheet.write_number(number, at, float(cell))
                elif type(cell) in formats and getattr(cell, "year", 1901) > 1900:
                    sheet.write_datetime(number, at, cell, formats[type(cell)])
                elif cell is not None:
                    _write_text(sheet, number, at, shown(cell))
    return file.getvalue()


def _is_held_exactly(number: float | Decimal) -> bool:
    return math.isfinite(number) and (isinstance(number, float) or abs(number) < 10**15)


def _write_text(sheet: Any, row: int, column: int, text: str, style: object = None) -> None:
    if len(text) > _MAX_CELL_CHARS:
        raise QueryError(f"A workbook's cell holds {_MAX_CELL_CHARS:,} characters. Save the rows as .csv.")
    # XlsxWriter takes such a string for rich text that is XML already.
    sheet.write_string(row, column, text + " " * (text.startswith("<r>") and text.endswith("</r>")), style)
