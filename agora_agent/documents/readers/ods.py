"""OpenDocument spreadsheets. Each cell holds its value and its look."""

import re
from bisect import bisect, insort
from dataclasses import replace

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.readers.office import asides, odf
from agora_agent.documents.readers.office.cells import BLANK, PLAIN, Cell, Displayed, Runs, Style
from agora_agent.documents.readers.office.looks import WHITE, Look, rgb_of
from agora_agent.documents.readers.office.number_formats import signed, time_value
from agora_agent.documents.readers.office.odf import DRAW, TEXT
from agora_agent.documents.readers.office.package import Element, Package, attribute, name_of, opened
from agora_agent.documents.readers.office.workbook import BOXES, Workbook, adds_rows, cell_name
from agora_agent.documents.tables.facts import shown
from agora_agent.documents.tables.grid import EXACT
from agora_agent.documents.tables.numbers import CURRENCY, is_code

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_LAST_COLUMN = 16_384
# An empty cell's colour is noted only this far, since a row's can run to the sheet's edge.
_COLOURED_RUN = 64
_DURATION = re.compile(r"(-?)PT(\d+)H(\d+)M([\d.]+)S")
_WANTED = ("style", "table-column", "table-row", "shapes", "table", "checkbox", "radio", "conditional-format")

check = odf.check


def read(source: Source) -> Parsed:
    with opened(source) as package:
        reader = _Reader(package, workbook := Workbook(source))
        for element in package.xml("styles.xml").iter("{*}style") if "styles.xml" in package else ():
            reader.take(element)
        for element in package.stream(odf.CONTENT, *_WANTED):
            reader.take(element)
    workbook.sheets.pop()  # The one that was begun after the last.
    document = workbook.parsed()
    document.omissions += asides.left_out(reader.unread, *odf.UNREAD)
    return document


def _points(length: str) -> float:
    found = re.match(r"(\d+(?:\.\d+)?)(\w*)", length)
    return float(found[1]) * {"in": 72, "cm": 28.35, "mm": 2.835}.get(found[2], 1) if found else 0


def _shows_nothing(cell: Element) -> bool:
    return (
        (paragraph := cell.find(TEXT + "p")) is not None and not any(cell.itertext()) and not len(paragraph)
    )


class _Reader:
    def __init__(self, package: Package, workbook: Workbook) -> None:
        self.unread = 0
        self._package, self._workbook = package, workbook
        # Each style's properties, with those that it inherits.
        self._properties: dict[str | None, dict[str, str]] = {}
        self._styles: dict[str | None, Style] = {}
        # Whether each check box is checked, and its label.
        self._boxes: dict[str, tuple[bool, str]] = {}
        self._begin_sheet()

    def _begin_sheet(self) -> None:
        self._sheet, self._row = self._workbook.add_sheet(""), 1
        self._column_styles: list[str | None] = []
        # In points: where each column ends, where the next row starts, and the boxes that lie on no cell yet.
        self._edges: list[float] = []
        self._top = 0.0
        self._loose: list[tuple[float, float, bool, str]] = []

    def _size(self, element: Element, name: str) -> float:
        return _points(self._properties.get(element.get(_TABLE + "style-name"), {}).get(name, ""))

    def _place_boxes(self, rows: range, height: float) -> None:
        bottom = self._top + height * len(rows)
        while self._loose and height and self._loose[0][0] < bottom:
            down, across, is_checked, label = self._loose.pop(0)
            row = rows.start + int((down - self._top) / height)
            self._sheet.add_box(row, bisect(self._edges, across), is_checked, label)
        self._top = bottom

    def take(self, element: Element) -> None:
        sheet, is_hidden = self._sheet, element.get(_TABLE + "visibility", "visible") != "visible"
        match name_of(element):
            case "table-row":
                rows = range(self._row, self._row + int(element.get(_TABLE + "number-rows-repeated", 1)))
                if level := sum(1 for _ in element.iterancestors(_TABLE + "table-row-group")):
                    sheet.stated.levels[self._row] = level
                self._place_boxes(rows, self._size(element, "row-height"))
                cells = self._read_row(element)
                filled = sum(bool(cell) for cell, _ in cells.values())
                self._workbook.check(len(rows) * filled)
                for row in rows if filled else rows[: bool(sheet.boxes)]:
                    sheet.add_row(row, {at: sheet.held(row, at, *cell) for at, cell in cells.items()})
                    sheet.hidden_rows += [row] * is_hidden
                self._row = rows.stop
            case "table-column":
                start = len(self._column_styles)
                stop = min(start + int(element.get(_TABLE + "number-columns-repeated", 1)), _LAST_COLUMN)
                sheet.hidden_columns.update(range(start, stop) if is_hidden else ())
                self._column_styles += [element.get(_TABLE + "default-cell-style-name")] * (stop - start)
                width, left = self._size(element, "column-width"), max(self._edges[-1:], default=0)
                self._edges += [left + width * (n + 1) for n in range(stop - start)]
            case "style":
                self._read_style(element)
            case "checkbox" | "radio":
                is_checked = (
                    attribute(element, "current-state") == "checked"
                    or attribute(element, "current-selected") == "true"
                )
                self._boxes[attribute(element, "id")] = is_checked, attribute(element, "label")
            case "conditional-format":
                rules = (
                    f"{attribute(each, 'apply-style-name')} where {attribute(each, 'value')}"
                    for each in element.iterfind("{*}condition")
                )
                sheet.rules += [f"{attribute(element, 'target-range-address')} is {rule}" for rule in rules]
            case "shapes":
                for shape in element:
                    self._read_shape(shape, None)
            case "table":
                own = self._properties.get(element.get(_TABLE + "style-name"), {})
                sheet.name, sheet.is_hidden = element.get(_TABLE + "name", ""), own.get("display") == "false"
                for kind in ("header", "footer"):
                    sheet.after += odf.margins(self._package, kind, own.get("master-page-name", ""))
                sheet.after += [asides.aside(f"Check box: {BOXES[box[2]]} {box[3]}") for box in self._loose]
                self._begin_sheet()

    def _read_style(self, style: Element) -> None:
        own = {key.rpartition("}")[2]: value for each in (style, *style) for key, value in each.items()}
        if own.get("use-window-font-color") == "true":
            own["color"] = ""
        self._properties[own.get("name")] = own = self._properties.get(own.get("parent-style-name"), {}) | own
        look = Look(
            ink=rgb_of(own.get("color", "")),
            paper=rgb_of(own.get("background-color", "")) or WHITE,
            points=_points(own.get("font-size", "10pt")),
            font=own.get("font-name", ""),
            is_bold=own.get("font-weight") == "bold",
            is_struck=any(own.get(f"text-line-through-{key}", "none") != "none" for key in ("style", "type")),
            position="sup" * bool(re.match("super|[1-9]", own.get("text-position", ""))),
            # Underlined colour is a link's.
            link="#" * (own.get("text-underline-style", "none") != "none"),
        )
        rule, indent = own.get("border-top", own.get("border", "none")), _points(own.get("margin-left", ""))
        self._styles[own.get("name")] = Style(
            look, "", round(indent / 10), (rule != "none") + ("double" in rule)
        )

    def _read_row(self, row: Element) -> dict[int, tuple[Cell, Style]]:
        cells, column = {}, 0
        for element in row:
            stop = min(column + int(element.get(_TABLE + "number-columns-repeated", 1)), _LAST_COLUMN)
            if cell := self._read_cell(element, column):
                height, width = (
                    int(element.get(f"{_TABLE}number-{way}-spanned", 1)) for way in ("rows", "columns")
                )
                if height * width > 1:
                    self._sheet.stated.merged[self._row, column] = self._row + height - 1, column + width - 1
            # A format can show nothing, as many do for 0.
            is_blank = cell and element.get(_OFFICE + "value") != "0" and _shows_nothing(element)
            name = element.get(_TABLE + "style-name") or row.get(_TABLE + "default-cell-style-name")
            for at in range(column, stop if cell else min(stop, _COLOURED_RUN)):
                own = name or next(iter(self._column_styles[at : at + 1]), None)
                style = self._styles.get(own, PLAIN)
                if cell or style.rule or style.look.is_bold or not style.is_plain:
                    cells[at] = cell, replace(style, code=BLANK) if is_blank else style
            column = stop
        return cells

    def _read_cell(self, cell: Element, column: int) -> Cell:
        lines, place = [], cell_name(self._row, column)
        for child in cell:
            if child.tag == TEXT + "p":
                lines.append(odf.text_of(child))
                for link in child.iter(TEXT + "a"):
                    self._sheet.add_link(place, attribute(link, "href"))
            elif name_of(child) == "annotation":
                self._sheet.add_comment(place, *odf.comment_of(child))
            else:
                self._read_shape(child, column)
        text, kind = "\n".join(lines), cell.get(_OFFICE + "value-type")
        if formula := cell.get(_TABLE + "formula", ""):
            self._sheet.add_formula(
                self._row, column, adds_rows(re.sub(r"^\w*:?=|[\[\].]", "", formula), column)
            )
            for address in re.findall(r'=HYPERLINK\("([^"]+)"[;)]', formula):
                self._sheet.add_link(place, address)
        # LibreOffice saves an error as a text, or as the number 0.
        if kind in ("float", "percentage", "currency") and not text.startswith(("#", "Err:")):
            if text.startswith("0") and is_code(text):  # A format can give a postcode its leading zeros.
                return text
            number = float(cell.get(_OFFICE + "value", 0))
            signs = [*re.findall(CURRENCY, text), cell.get(_OFFICE + "currency", "")]
            unit = "%" if kind == "percentage" else signs[0]
            return Displayed(
                f"{EXACT}{shown(number)} {unit}".rstrip(), signed(text.strip(), number) or shown(number)
            )
        if kind == "date":
            return Displayed(day := cell.get(_OFFICE + "date-value", text), text or day)
        if kind == "time" and (time := _DURATION.fullmatch(cell.get(_OFFICE + "time-value", ""))):
            seconds = (int(time[2]) * 3600 + int(time[3]) * 60 + float(time[4])) * (-1 if time[1] else 1)
            return Displayed(
                value := time_value(seconds, is_clock=0 <= seconds < 86_400), text or value.strip()
            )
        if not kind and not lines and formula:
            self._sheet.unsaved_formulas += 1
            return formula.removeprefix("of:")
        if cell.find(f"{TEXT}p/{TEXT}span") is not None:
            return [run for line in cell.iterfind(TEXT + "p") for run in [("\n", None), *self._runs(line)]][
                1:
            ]
        return text if text.strip() else cell.get(_OFFICE + "string-value", "").strip()

    def _runs(self, paragraph: Element) -> Runs:
        runs: Runs = [(paragraph.text or "", None)]
        for child in paragraph:
            style = self._styles.get(attribute(child, "style-name"))
            # An empty element is a space, a tab or a line break.
            runs += [(odf.text_of(child) or " ", style.look if style else None), (child.tail or "", None)]
        return runs

    def _read_shape(self, shape: Element, column: int | None) -> None:
        if box := self._boxes.get(shape.get(DRAW + "control", "")):
            if column is None:
                left, top, height = (_points(attribute(shape, name)) for name in ("x", "y", "height"))
                insort(self._loose, (top + height / 2, left + height / 2, *box))
            else:
                self._sheet.add_box(self._row, column, *box)
            return
        self.unread += sum(1 for _ in shape.iter(*odf.UNREAD_KINDS))
        for frame in shape.iter(DRAW + "frame"):
            self._sheet.after += odf.frame_blocks(self._package, frame, self._sheet.pictures)
        if words := " ".join(map(odf.text_of, shape.iter(TEXT + "p"))).strip():
            self._sheet.after.append(asides.aside(f"Text box: {words}"))
