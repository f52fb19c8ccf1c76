"""OpenDocument spreadsheets. Each cell holds its value and its look."""

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.readers.office import markdown, odf, workbook
from agora_agent.documents.readers.office.number_formats import signed
from agora_agent.documents.readers.office.odf import DRAW, TEXT
from agora_agent.documents.readers.office.package import Element, Package, attribute, name_of, opened
from agora_agent.documents.readers.office.workbook import Cell, Displayed, Font, Sheet
from agora_agent.documents.tables.facts import shown

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_LAST_COLUMN = 16_384

check = odf.check


def read(source: Source) -> Parsed:
    with opened(source) as package:
        reader = _Reader(package)
        for element in package.stream(odf.CONTENT, "style", "table-column", "table-row", "shapes", "table"):
            reader.take(element)
    document = workbook.document(source, reader.sheets)
    document.omissions += markdown.left_out(reader.unread, *odf.UNREAD)
    return document


class _Reader:
    def __init__(self, package: Package) -> None:
        self.sheets: list[Sheet] = []
        self.unread = 0
        self._package = package
        self._hidden_styles: set[str] = set()
        self._master_pages: dict[str | None, str] = {}
        self._fonts: dict[str | None, Font] = {}
        self._sheet = Sheet("")
        self._row, self._column, self._cells = 1, 0, 0

    def take(self, element: Element) -> None:
        sheet, is_hidden = self._sheet, element.get(_TABLE + "visibility", "visible") != "visible"
        match name_of(element):
            case "table-row":
                count = int(element.get(_TABLE + "number-rows-repeated", 1))
                if cells := self._read_row(element):
                    self._cells += count * len(cells)
                    workbook.check_cells(self._cells)
                    sheet.rows |= dict.fromkeys(range(self._row, self._row + count), cells)
                    sheet.hidden_rows += range(self._row, self._row + count) if is_hidden else ()
                self._row += count
            case "table-column":
                stop = min(
                    self._column + int(element.get(_TABLE + "number-columns-repeated", 1)), _LAST_COLUMN
                )
                sheet.hidden_columns.update(range(self._column, stop) if is_hidden else ())
                self._column = stop
            case "style":
                self._master_pages[attribute(element, "name")] = attribute(element, "master-page-name")
                if any(each.get(_TABLE + "display") == "false" for each in element):
                    self._hidden_styles.add(attribute(element, "name"))
                settings = element.find("{*}text-properties")
                is_struck = attribute(settings, "text-line-through-style") not in ("", "none")
                if (font := Font(attribute(settings, "font-name"), is_struck)).matters:
                    self._fonts[attribute(element, "name")] = font
            case "shapes":
                for shape in element:
                    self._read_shape(shape)
            case "table":
                sheet.name = element.get(_TABLE + "name", "")
                sheet.is_hidden = element.get(_TABLE + "style-name") in self._hidden_styles
                page = self._master_pages.get(element.get(_TABLE + "style-name"), "")
                for kind in ("header", "footer"):
                    sheet.after += odf.margins(self._package, kind, page)
                self.sheets.append(sheet)
                self._sheet, self._row, self._column = Sheet(""), 1, 0

    def _read_row(self, row: Element) -> dict[int, Cell]:
        cells: dict[int, Cell] = {}
        column = 0
        for element in row:
            stop = min(column + int(element.get(_TABLE + "number-columns-repeated", 1)), _LAST_COLUMN)
            if cell := self._read_cell(element, column):
                if font := self._fonts.get(element.get(_TABLE + "style-name")):
                    cell = self._sheet.in_font(cell, font, self._row, column)
                cells |= dict.fromkeys(range(column, stop), cell)
                if height := element.get(_TABLE + "number-rows-spanned"):
                    self._sheet.merged.append((self._row, self._row + int(height) - 1, column))
            column = stop
        return cells

    def _read_cell(self, cell: Element, column: int) -> Cell:
        lines = []
        for child in cell:
            if child.tag == TEXT + "p":
                lines.append(odf.text_of(child))
            elif name_of(child) == "annotation":
                self._sheet.add_comment(
                    f"{workbook.column_letters(column)}{self._row}", *odf.comment_of(child)
                )
            else:
                self._read_shape(child)
        text, kind = "\n".join(lines), cell.get(_OFFICE + "value-type")
        # LibreOffice saves an error as a text, or as the number 0.
        if kind in ("float", "percentage", "currency") and not text.startswith(("#", "Err:")):
            number = float(cell.get(_OFFICE + "value", 0))
            return Displayed(number, signed(text.strip(), number) or shown(number))
        if kind == "date":
            return Displayed(day := cell.get(_OFFICE + "date-value", text), text or day)
        if not kind and not lines and (formula := cell.get(_TABLE + "formula")):
            self._sheet.unsaved_formulas += 1
            return formula.removeprefix("of:")
        return text if text.strip() else cell.get(_OFFICE + "string-value", "").strip()

    def _read_shape(self, shape: Element) -> None:
        self.unread += sum(1 for _ in shape.iter(*odf.UNREAD_KINDS))
        for frame in shape.iter(DRAW + "frame"):
            self._sheet.after += odf.frame_blocks(self._package, frame, self._sheet.pictures)
        if words := " ".join(map(odf.text_of, shape.iter(TEXT + "p"))).strip():
            self._sheet.after.append(markdown.aside(f"Text box: {words}"))
