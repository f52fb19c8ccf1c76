"""Excel workbooks up to 2003."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import olefile
import xlrd

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.contents import Omission
from agora_agent.documents.readers.office.cells import Cell, Style
from agora_agent.documents.readers.office.looks import WHITE, Look
from agora_agent.documents.readers.office.number_formats import BUILT_IN, GENERAL
from agora_agent.documents.readers.office.workbook import Sheet, Workbook, cell_name
from agora_agent.documents.refusals import locked

_LOCALE_DATES = (14, 22)
_BOLD = 700
# The kinds of record.
_START, _END, _SHEET_ENTRY, _FORMULA, _RULES = 0x809, 0x0A, 0x85, 0x06, 0x1B0
_DRAWING, _OBJECT, _TEXT, _MORE = 0xEC, 0x5D, 0x1B6, 0x3C
# Where a shape lies, and then a check box or an option button with its state.
_ANCHOR = re.compile(rb"\x10\xf0\x12\x00\x00\x00..(.{16})", re.DOTALL)
_BOX = re.compile(rb"\x15\x00\x12\x00[\x0b\x0c]\x00.{16}\x0a\x00\x0c\x00(.)", re.DOTALL)
# A formula with a text as its first token, and a call of HYPERLINK as its last.
_LINK = re.compile(rb".{22}\x17(.)(.+)[\x22\x42\x62][\x01\x02]\x67\x01", re.DOTALL)
_MARGINS = {0x14: "Header", 0x15: "Footer"}
# How the store of pictures starts, how a chart does, and how a text box or a shape that can hold words does.
_DRAWINGS = re.compile(
    rb"[\x1f\x2f-\xff]\x00\x01\xf0.{6}\x07\xf0|\x09\x08\x10\x00\x00\x06\x20\x00"
    rb"|\x5d\x00..\x15\x00\x12\x00[\x02\x03\x06\x1e]\x00",
    re.DOTALL,
)


def check(source: Source) -> None:
    with _opened(source, with_styles=False):
        pass


def read(source: Source) -> Parsed:
    workbook, records = Workbook(source), _sheet_records(source)
    with _opened(source) as book:
        workbook.is_1904 = bool(book.datemode)
        styles = [_style(book, style) for style in book.xf_list]
        for index in range(book.nsheets):
            page = book.sheet_by_index(index)
            sheet = workbook.add_sheet(page.name, is_hidden=bool(page.visibility))
            _read_records(next(records, iter(())), sheet)
            _read_sheet(page, sheet, styles)
            book.unload_sheet(index)
    document = workbook.parsed()
    if _DRAWINGS.search(source.path.read_bytes()):
        message = (
            "Its pictures, charts and text boxes were left out: save the workbook as .xlsx to have them read."
        )
        document.omissions.append(Omission(message))
    return document


@contextmanager
def _opened(source: Source, *, with_styles: bool = True) -> Iterator[xlrd.Book]:
    try:
        book = xlrd.open_workbook(
            str(source.path),
            logfile=io.StringIO(),
            formatting_info=with_styles,
            on_demand=True,
            ragged_rows=True,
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
    """What xlrd skips: the printed header and footer, check boxes, links in formulas and rules."""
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
        elif kind == _FORMULA and (link := _LINK.fullmatch(data)):
            row, column = struct.unpack_from("<HH", data)
            sheet.add_link(cell_name(row + 1, column), _text(link[2])[: link[1][0]])
        elif kind == _RULES and len(data) >= 12:
            top, bottom, left, right = struct.unpack_from("<4H", data, 4)
            sheet.rules.append(f"{cell_name(top + 1, left)}:{cell_name(bottom + 1, right)}")
        previous = kind
    sheet.add_margins(margins)
    for number, (row, column, is_checked) in enumerate(boxes, 1):
        sheet.add_box(row, column, is_checked, labels.get(number, ""))


def _look(book: xlrd.Book, index: int, paper: str = WHITE) -> Look:
    if index >= len(book.font_list):
        return Look(paper=paper)
    font = book.font_list[index]
    return Look(
        ink=_rgb(book, font.colour_index),
        paper=paper,
        points=font.height / 20,
        font=font.name,
        is_bold=font.weight >= _BOLD,
        is_struck=bool(font.struck_out),
        position="sup" * (font.escapement == 1),
        # Underlined colour is a link's.
        link="#" * bool(font.underline_type),
    )


def _rgb(book: xlrd.Book, index: int) -> str:
    return bytes(book.colour_map.get(index) or ()).hex()


def _style(book: xlrd.Book, style: xlrd.formatting.XF) -> Style:
    fill, key = style.background, style.format_key
    own = book.format_map[key].format_str if key in book.format_map and key not in _LOCALE_DATES else None
    return Style(
        _look(book, style.font_index, _rgb(book, fill.pattern_colour_index) if fill.fill_pattern else WHITE),
        own or BUILT_IN.get(key, GENERAL),
        style.alignment.indent_level,
        min(2, style.border.top_line_style),
    )


def _cell(page: xlrd.sheet.Sheet, row: int, column: int, cell: xlrd.sheet.Cell) -> Cell:
    if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        return float(cell.value)
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return "TRUE" if cell.value else "FALSE"
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return str(xlrd.error_text_from_code.get(int(cell.value), "#ERROR"))
    text = str(cell.value)
    if runs := page.rich_text_runlist_map.get((row, column)):
        starts = [(0, None), *((start, _look(page.book, font)) for start, font in runs), (len(text), None)]
        return [(text[start:stop], look) for (start, look), (stop, _) in pairwise(starts)]
    return text if text.strip() else ""


def _read_sheet(page: xlrd.sheet.Sheet, sheet: Sheet, styles: list[Style]) -> None:
    sheet.stated.levels = {
        row + 1: info.outline_level for row, info in page.rowinfo_map.items() if info.outline_level
    }
    for row in range(page.nrows):
        cells = {
            at: sheet.held(row + 1, at, _cell(page, row, at, cell), styles[cell.xf_index or 0])
            for at, cell in enumerate(page.row(row))
            if cell.ctype != xlrd.XL_CELL_EMPTY
        }
        sheet.add_row(row + 1, cells)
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
