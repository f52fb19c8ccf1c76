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
from agora_agent.documents.readers.office.number_formats import BUILT_IN, GENERAL
from agora_agent.documents.readers.office.workbook import PLAIN, Cell, Sheet, Style, Workbook, cell_name
from agora_agent.documents.refusals import locked
from agora_agent.documents.tables.marks import colour_of

_LOCALE_DATES = (14, 22)
_BOLD = 700
# The kinds of record.
_START, _END, _SHEET_ENTRY, _RULES = 0x809, 0x0A, 0x85, 0x1B0
_DRAWING, _OBJECT, _TEXT, _MORE = 0xEC, 0x5D, 0x1B6, 0x3C
# Where a shape lies, and then a check box or an option button with its state.
_ANCHOR = re.compile(rb"\x10\xf0\x12\x00\x00\x00..(.{16})", re.DOTALL)
_BOX = re.compile(rb"\x15\x00\x12\x00[\x0b\x0c]\x00.{16}\x0a\x00\x0c\x00(.)", re.DOTALL)
_MARGINS = {0x14: "Header", 0x15: "Footer"}
# How the store of pictures starts, how a chart does, and how a text box or a shape that can hold words does.
_DRAWINGS = re.compile(
    rb"[\x1f\x2f-\xff]\x00\x01\xf0.{6}\x07\xf0|\x09\x08\x10\x00\x00\x06\x20\x00"
    rb"|\x5d\x00..\x15\x00\x12\x00[\x02\x03\x06\x1e]\x00",
    re.DOTALL,
)


def check(source: Source) -> None:
    with _opened(source):
        pass


def read(source: Source) -> Parsed:
    workbook, records = Workbook(source), _sheet_records(source)
    with _opened(source) as book:
        workbook.is_1904 = bool(book.datemode)
        codes = [_code(book, style.format_key) for style in book.xf_list]
        styles = [_style(book, style) for style in book.xf_list]
        for index in range(book.nsheets):
            page = book.sheet_by_index(index)
            sheet = workbook.add_sheet(page.name, is_hidden=bool(page.visibility))
            _read_records(next(records, iter(())), sheet)
            _read_sheet(page, sheet, codes, styles)
            book.unload_sheet(index)
    document = workbook.parsed()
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


def _sheet_records(source: Source) -> Iterator[Iterator[tuple[int, bytes]]]:
    with olefile.OleFileIO(source.path) as container:
        stream = container.openstream("Workbook").read() if container.exists("Workbook") else b""
    for kind, entry in _records(stream, 0):
        if kind == _SHEET_ENTRY and entry[5] == 0:
            yield _records(stream, int.from_bytes(entry[:4], "little"))


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """Without those of a chart, which lie among them."""
    depth = 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        depth += (kind == _START) - (kind == _END)
        at += 4 + size
        if depth < 1:
            return
        if depth == 1:
            yield kind, stream[at - size : at]


def _text(data: bytes) -> str:
    return data[1:].decode("utf-16-le" if data[0] & 1 else "latin-1", "replace")


def _read_records(records: Iterator[tuple[int, bytes]], sheet: Sheet) -> None:
    """What xlrd skips: the printed header and footer, check boxes and conditional formatting."""
    margins, boxes, labels = [], [], dict[int, str]()
    place, is_box, previous = (1, 0), False, 0
    for kind, data in records:
        if kind in _MARGINS and len(data) > 3:
            margins.append((_MARGINS[kind], _text(data[2:])))
        elif kind == _DRAWING and (anchor := _ANCHOR.search(data)):
            column, _, top, above, _, _, bottom, below = struct.unpack("<8H", anchor[1])
            place = int((top + bottom + (above + below) / 256) / 2) + 1, column
        elif kind == _OBJECT and (is_box := bool(box := _BOX.match(data))) and box:
            boxes.append((*place, box[1] == b"\1"))
        elif kind == _MORE and previous == _TEXT and is_box and data:
            labels[len(boxes)] = _text(data)
        elif kind == _RULES and len(data) >= 12:
            top, bottom, left, right = struct.unpack_from("<4H", data, 4)
            sheet.rules.append(f"{cell_name(top + 1, left)}:{cell_name(bottom + 1, right)}")
        previous = kind
    sheet.add_margins(margins)
    for number, (row, column, is_checked) in enumerate(boxes, 1):
        sheet.add_box(row, column, is_checked, labels.get(number, ""))


def _style(book: xlrd.Book, style: xlrd.formatting.XF) -> Style:
    if style.font_index >= len(book.font_list):
        return PLAIN
    font, fill = book.font_list[style.font_index], style.background
    # Underlined colour is a link's.
    indexes = (
        fill.pattern_colour_index if fill.fill_pattern else None,
        None if font.underline_type else font.colour_index,
    )
    colour = colour_of(*(bytes(book.colour_map.get(index) or ()).hex() for index in indexes))
    emphasis = (font.weight >= _BOLD) + min(2, style.border.top_line_style)
    return Style.of(font.name, colour, bool(font.struck_out), style.alignment.indent_level, emphasis)


def _code(book: xlrd.Book, key: int) -> str:
    own = book.format_map[key].format_str if key in book.format_map and key not in _LOCALE_DATES else None
    return own or BUILT_IN.get(key, GENERAL)


def _cell(cell: xlrd.sheet.Cell, code: str) -> Cell:
    if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        return float(cell.value), code
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return "TRUE" if cell.value else "FALSE"
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return str(xlrd.error_text_from_code.get(int(cell.value), "#ERROR"))
    return text if (text := str(cell.value)).strip() else ""


def _read_sheet(page: xlrd.sheet.Sheet, sheet: Sheet, codes: list[str], styles: list[Style]) -> None:
    sheet.stated.levels = {
        row + 1: info.outline_level for row, info in page.rowinfo_map.items() if info.outline_level
    }
    for row in range(page.nrows):
        cells = ((at, cell, cell.xf_index or 0) for at, cell in enumerate(page.row(row)) if cell.ctype)
        sheet.add_row(row + 1, {at: (_cell(cell, codes[style]), styles[style]) for at, cell, style in cells})
    sheet.hidden_rows = [row + 1 for row, info in page.rowinfo_map.items() if info.hidden]
    sheet.hidden_columns = {column for column, info in page.colinfo_map.items() if info.hidden}
    sheet.stated.merged = {
        (top + 1, left): (bottom, right - 1) for top, bottom, left, right in page.merged_cells
    }
    for link in page.hyperlink_list:
        if address := link.url_or_path:
            address = address.decode("latin-1") if isinstance(address, bytes) else address
            sheet.add_link(cell_name(link.frowx + 1, link.fcolx), address, link.textmark or "")
    for (row, column), note in sorted(page.cell_note_map.items()):
        sheet.add_comment(cell_name(row + 1, column), note.text, note.author)
