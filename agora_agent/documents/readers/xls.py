"""Excel workbooks up to 2003."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import olefile
import xlrd

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.contents import Omission
from agora_agent.documents.readers.office import workbook
from agora_agent.documents.readers.office.number_formats import (
    BUILT_IN,
    DAYS_FROM_1900_TO_1904,
    GENERAL,
    is_date,
)
from agora_agent.documents.readers.office.workbook import Cell, Font, Sheet
from agora_agent.documents.refusals import locked

_LOCALE_DATES = (14, 22)
_END, _SHEET_ENTRY, _FIRST_ROW = 0x0A, 0x85, 0x208
_MARGINS = {0x14: "Header", 0x15: "Footer"}
# How the store of pictures starts, how a chart does, and how a text box or a shape that can hold words does.
_DRAWINGS = re.compile(
    rb"[\x1f\x2f-\xff]\x00\x01\xf0.{6}\x07\xf0|\x09\x08\x10\x00\x00\x06\x20\x00"
    rb"|\x5d\x00..\x15\x00\x12\x00[\x02\x03\x06\x0b\x0c\x1e]\x00",
    re.DOTALL,
)


def check(source: Source) -> None:
    with _opened(source):
        pass


def read(source: Source) -> Parsed:
    with _opened(source) as book:
        codes = [_code(book, style.format_key) for style in book.xf_list]
        known = {n: Font(each.name, bool(each.struck_out)) for n, each in enumerate(book.font_list)}
        chosen = (known.get(style.font_index) for style in book.xf_list)
        fonts = {n: font for n, font in enumerate(chosen) if font and font.matters}
        sheets = []
        for index in range(book.nsheets):
            sheets.append(_sheet(book.sheet_by_index(index), codes, fonts, is_1904=bool(book.datemode)))
            book.unload_sheet(index)
    for sheet, margins in zip(sheets, _margins(source), strict=False):
        sheet.add_margins(margins)
    document = workbook.document(source, sheets)
    if _DRAWINGS.search(source.path.read_bytes()):
        message = (
            "Its pictures, charts and text boxes were left out: save the workbook as .xlsx to have them read."
        )
        document.omissions.append(Omission(message))
    return document


@contextmanager
def _opened(source: Source) -> Iterator[xlrd.Book]:
    try:
        book = xlrd.open_workbook(
            str(source.path), logfile=io.StringIO(), formatting_info=True, on_demand=True, ragged_rows=True
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise locked(source.content_type) from error
        raise
    with book:
        yield book


def _margins(source: Source) -> Iterator[list[tuple[str, str]]]:
    """Each worksheet's printed header and footer, which xlrd skips. They stand before its cells."""
    with olefile.OleFileIO(source.path) as container:
        stream = container.openstream("Workbook").read() if container.exists("Workbook") else b""
    for kind, entry in _records(stream, 0):
        if kind == _SHEET_ENTRY and entry[5] == 0:
            yield [
                (_MARGINS[margin], text[3:].decode("utf-16-le" if text[2] & 1 else "latin-1", "replace"))
                for margin, text in _records(stream, int.from_bytes(entry[:4], "little"))
                if margin in _MARGINS and len(text) > 3
            ]


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        if kind in (_END, _FIRST_ROW):
            return
        yield kind, stream[at + 4 : (at := at + 4 + size)]


def _code(book: xlrd.Book, key: int) -> str:
    own = book.format_map[key].format_str if key in book.format_map and key not in _LOCALE_DATES else None
    code = own or BUILT_IN.get(key, GENERAL)
    return "" if code.lower() in ("general", "@") else code


def _sheet(page: xlrd.sheet.Sheet, codes: list[str], fonts: dict[int, Font], *, is_1904: bool) -> Sheet:
    sheet = Sheet(page.name, is_hidden=bool(page.visibility))
    for row in range(page.nrows):
        cells: dict[int, Cell] = {}
        for column, (kind, value) in enumerate(zip(page.row_types(row), page.row_values(row), strict=True)):
            if kind in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                code = codes[page.cell_xf_index(row, column)]
                shift = DAYS_FROM_1900_TO_1904 if is_1904 and is_date(code) else 0
                cells[column] = (float(value) + shift, code) if code else float(value)
            elif kind == xlrd.XL_CELL_BOOLEAN:
                cells[column] = "TRUE" if value else "FALSE"
            elif kind == xlrd.XL_CELL_ERROR:
                cells[column] = xlrd.error_text_from_code.get(int(value), "#ERROR")
            elif str(value).strip():
                cells[column] = str(value)
            if fonts and column in cells and (font := fonts.get(page.cell_xf_index(row, column))):
                cells[column] = sheet.in_font(cells[column], font, row + 1, column)
        if cells:
            sheet.rows[row + 1] = cells
    sheet.hidden_rows = [row + 1 for row, info in page.rowinfo_map.items() if info.hidden]
    sheet.hidden_columns = {column for column, info in page.colinfo_map.items() if info.hidden}
    sheet.merged = [(top + 1, bottom, left) for top, bottom, left, _ in page.merged_cells]
    for (row, column), note in sorted(page.cell_note_map.items()):
        sheet.add_comment(f"{workbook.column_letters(column)}{row + 1}", note.text, note.author)
    return sheet
