"""Excel workbooks since 2007, read in one pass.

The fast libraries drop formats, errors and formulas, and openpyxl needs two passes at many times the cost.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from lxml import etree

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.readers.office import asides, ooxml
from agora_agent.documents.readers.office.cells import PLAIN, Cell, Runs, Style, marks_of
from agora_agent.documents.readers.office.package import Element, Package, attribute, link_id, name_of, opened
from agora_agent.documents.readers.office.workbook import Held, Sheet, Spelt, Workbook, adds_rows, cell_name
from agora_agent.documents.readers.office.xlsx_cells import SheetXml, Token, attributes, formula_in
from agora_agent.documents.readers.office.xlsx_styles import TRUE, Styles
from agora_agent.documents.tables.grid import column_letters

_DIGITS = "0123456789"
_LAST_COLUMN = 16_384
_ESCAPED = re.compile("_x([0-9A-Fa-f]{4})_")
_REFERENCE = re.compile(r'"[^"]*"|\'[^\']*\'|(?<![\w.])(\$?)([A-Z]{1,3})(\$?)(\d+)(?![\w(])')
_ROW_NUMBER = re.compile(r"""\sr=["'](\d+)""")
_LINK = re.compile(r'HYPERLINK\("([^"]+)"[,)]')
_ROW_PIXELS = 20
# The last cells of a piece show what the next one's rows may be like.
_SHAPE_CELLS = 1000

check = ooxml.check


def read(source: Source) -> Parsed:
    with opened(source) as package:
        main, workbook = package.main_part(), Workbook(source)
        reader, links, parts = _Reader(package, main), package.links(main), []
        workbook.is_1904 = any(
            each.get("date1904") in TRUE for each in package.xml(main).iter("{*}workbookPr")
        )
        for entry in package.xml(main).iterfind("{*}sheets/{*}sheet"):
            sheet = workbook.add_sheet(
                entry.get("name", ""), is_hidden=entry.get("state", "visible") != "visible"
            )
            # An old macro sheet can be listed without a part.
            if link_id(entry):
                parts.append(links[link_id(entry)].part)
                reader.read(parts[-1], sheet)
        del reader
        return ooxml.add_attachments(workbook.parsed(), source, package, parts)


@lru_cache(maxsize=_LAST_COLUMN)
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()))) - 1


def _place(reference: str) -> tuple[int, int]:
    letters = reference.rstrip(_DIGITS)
    return int(reference[len(letters) :]), _column(letters)


def _corners(reference: str) -> tuple[tuple[int, int], tuple[int, int]]:
    first, _, last = reference.replace("$", "").partition(":")
    return _place(first), _place(last or first)


def _pictures_in_cells(package: Package, main: str) -> dict[str | None, str]:
    """The part of each, by the number that its cell has in place of a value."""
    found = {}
    for listing, values, metadata in zip(
        *(package.linked(main, kind) for kind in ("richValueRel", "rdRichValue", "sheetMetadata")),
        strict=False,
    ):
        links = {key: link.part for key, link in package.links(listing).items()}
        parts = {str(n): links.get(link_id(each), "") for n, each in enumerate(package.xml(listing))}
        firsts = {str(n): each.findtext("{*}v", "") for n, each in enumerate(package.xml(values))}
        blocks = {str(n): each.get("i", "") for n, each in enumerate(package.xml(metadata).iter("{*}rvb"))}
        for number, each in enumerate(package.xml(metadata).iterfind("{*}valueMetadata/{*}bk"), 1):
            value = blocks.get(attribute(each.find("{*}rc"), "v"), "")
            found[str(number)] = parts.get(firsts.get(value, ""), "")
    return {number: part for number, part in found.items() if part}


def _unescaped(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        code = int(found[1], 16)
        return "" if code == 0 or 0xD800 <= code <= 0xDFFF else chr(code)

    return (_ESCAPED.sub(character, text) if "_x" in text else text) if text.strip() else ""


def _read_boxes(package: Package, part: str, sheet: Sheet) -> None:
    # Excel writes such a drawing with HTML's <br>, which is not XML.
    parser = etree.XMLParser(resolve_entities=False, recover=True)
    drawings = (package.read(each).replace(b"<br>", b" ") for each in package.linked(part, "vmlDrawing"))
    roots = [root for each in drawings if each and (root := etree.fromstring(each, parser)) is not None]
    boxes = [
        box
        for root in roots
        for box in root.iter("{*}ClientData")
        if box.get("ObjectType") in ("Checkbox", "Radio")
    ]
    states = [box.findtext("{*}Checked", "").strip() == "1" for box in boxes]
    # LibreOffice saves the state only with the control's properties.
    controls = map(package.xml, sorted(package.linked(part, "ctrlProp"), key=lambda name: (len(name), name)))
    saved = [
        each.get("checked") == "Checked"
        for each in controls
        if each.get("objectType") in ("CheckBox", "Radio")
    ]
    for box, is_checked in zip(
        boxes, states if any(states) or len(saved) != len(boxes) else saved, strict=True
    ):
        if len(anchor := [*map(int, re.findall(r"\d+", box.findtext("{*}Anchor", "")))]) == 8:
            top, bottom = (anchor[at] + min(1, anchor[at + 1] / _ROW_PIXELS) for at in (2, 6))
            label = " ".join(
                str(text)
                for each in box.itersiblings("{*}textbox", preceding=True)
                for text in each.itertext()
            )
            sheet.add_box(int((top + bottom) / 2) + 1, anchor[0], is_checked, " ".join(label.split()))


class _Kind(NamedTuple):
    """What a cell's attributes say."""

    type: str
    style: Style
    picture: str


class _Reader:
    def __init__(self, package: Package, main: str) -> None:
        self._package, self._styles = package, Styles(package, main)
        self._kind = cache(self._read_kind)
        shared = package.linked(main, "sharedStrings")
        self._strings = [self._string(item) for part in shared for item in package.stream(part, "si")]
        self._with_runs = {str(n) for n, each in enumerate(self._strings) if isinstance(each, list)}
        self._pictures = _pictures_in_cells(package, main)
        # A program that cannot calculate saves 0 for each formula, and asks Excel to work them out.
        settings = package.xml(main).iter("{*}calcPr")
        self._no_result = "0" if any(each.get("fullCalcOnLoad") in TRUE for each in settings) else ""
        people = (person for part in package.linked(main, "person") for person in package.xml(part))
        self._people = {person.get("id"): person.get("displayName", "") for person in people}
        # A formula that is filled down is stored once: its text, row and column, and whether it adds rows.
        self._shared_formulas: dict[str | None, tuple[str, int, int, bool | None]] = {}

    def _string(self, item: Element) -> str | Runs:
        """Without the phonetic guide that Japanese cells carry."""
        if len(item) == 1 and not len(item[0]):
            return _unescaped(item[0].text or "")
        runs: Runs = [(_unescaped(item.findtext("{*}t", "")), None)]
        for run in item.iterfind("{*}r"):
            words, font = run.findtext("{*}t", ""), run.find("{*}rPr")
            runs.append((_unescaped(words) or words, None if font is None else self._styles.look(font)))
        return runs if runs[1:] else runs[0][0]

    def read(self, part: str, sheet: Sheet) -> None:
        _read_boxes(self._package, part, sheet)
        with self._package.open(part) as file:
            self._read_rows(xml := SheetXml(file), sheet)
            root = xml.rest()
        for each in root.iterfind("{*}cols/{*}col"):
            if each.get("hidden") in TRUE:
                sheet.hidden_columns.update(
                    range(int(each.get("min", 1)) - 1, min(int(each.get("max", 0)), _LAST_COLUMN))
                )
        sheet.stated.merged.update(
            _corners(each.get("ref", "")) for each in root.iterfind("*/{*}mergeCell[@ref]")
        )
        for margins in root.iter("{*}headerFooter"):
            sheet.add_margins((name_of(each)[-6:], each.text or "") for each in margins)
        for each in root.iterfind("*/{*}hyperlink"):
            if link := self._package.links(part).get(link_id(each)):
                sheet.add_link(each.get("ref", ""), link.address, each.get("location", ""))
        self._read_rules(root, sheet)
        self._read_ranges(part, sheet)
        self._read_comments(part, sheet)
        for drawing in self._package.linked(part, "drawing"):
            self._read_drawing(drawing, sheet)

    def _read_rows(self, xml: SheetXml, sheet: Sheet) -> None:
        number, usual = 0, dict[str, str]()
        for piece in xml.pieces():
            kinds = [*map(self._kind, usual.values())]
            are_plain = not sheet.boxes and all(kind.style.is_plain and not kind.picture for kind in kinds)
            rows, *columns = (are_plain and xml.columns_like(piece, usual)) or [()]
            pairs = [*zip(kinds, columns, strict=False)]
            if rows and all(kind.type != "s" or self._with_runs.isdisjoint(each) for kind, each in pairs):
                numbers, spelt = [*map(int, rows)], [self._spelt(*pair, sheet) for pair in pairs]
                sheet.add_columns(numbers, dict(zip(map(_column, usual), spelt, strict=True)))
                for kind in kinds:
                    sheet.stated.bold.update(numbers * kind.style.look.is_bold)
                    sheet.stated.ruled.update(numbers * kind.style.rule)
                number = numbers[-1]
                continue
            number = self._read_cells(tokens := xml.tokens(piece), number, xml, sheet)
            usual = {
                letters: own for _, letters, own, _, value, _ in tokens[-_SHAPE_CELLS:] if letters and value
            }
            usual = {letters: usual[letters] for letters in sorted(usual, key=_column)}

    def _spelt(self, kind: _Kind, values: Sequence[str], sheet: Sheet) -> Spelt:
        """A column whose cells are all of one kind, or empty."""
        if kind.type != "n":
            is_shared = kind.type == "s" and all(values)
            texts: list[Any] = (
                [*map(self._strings.__getitem__, map(int, values))]
                if is_shared
                else [value and self._text(kind.type, value) for value in values]
            )
            return texts, texts
        spelt = sheet.spelt(kind.style.code, [*map(float, filter(None, values))])
        if all(values):
            return spelt
        looks, numbers = map(iter, spelt)
        return [value and next(looks) for value in values], [value and next(numbers) for value in values]

    def _text(self, kind: str, value: str) -> str | Runs:
        if kind == "s":
            return self._strings[int(value)]
        return str(value in TRUE).upper() if kind == "b" else _unescaped(value)

    def _read_cells(self, tokens: list[Token], number: int, xml: SheetXml, sheet: Sheet) -> int:
        """Gives the number of the last row."""
        cells, column = dict[int, Held](), -1
        for row, letters, own, formula, value, inner in tokens:
            if row:
                sheet.add_row(number, cells)
                cells, column, number = {}, -1, self._start_row(row, number, sheet)
                continue
            if letters:
                column = _column(letters)
            else:
                column = _place(place)[1] if (place := attributes(own).get("r")) else column + 1
                own = re.sub(r"""\sr=["']\w*["']""", "", own)
            kind = self._kind(own)
            cell: Cell = ""
            if inner:
                element = xml.cell(inner)
                cell = next(map(self._string, element.iterfind("{*}is")), "")
                value, formula = element.findtext("{*}v", ""), formula or inner
            if formula:
                # A formula that gave an empty text says so by its type.
                is_unsaved = value == self._no_result if value else not cell and kind.type != "str"
                cell = self._formula(formula, number, column, sheet, is_unsaved) or cell
            if kind.picture:
                cell = self._package.picture(kind.picture, "", sheet.pictures)
            if value and not cell:
                cell = float(value) if kind.type == "n" else self._text(kind.type, value)
            cells[column] = sheet.held(number, column, cell, kind.style)
        sheet.add_row(number, cells)
        return number

    def _read_kind(self, xml: str) -> _Kind:
        found = attributes(xml)
        kind, style = found.get("t", "n"), self._styles.styles.get(found.get("s", "0"), PLAIN)
        picture = self._pictures.get(found.get("vm"), "") if kind == "e" else ""
        return _Kind(kind, style, picture)

    def _start_row(self, xml: str, previous: int, sheet: Sheet) -> int:
        number = int(found[1]) if (found := _ROW_NUMBER.search(xml)) else previous + 1
        if "hidden" in xml or "outline" in xml:
            own = attributes(_ROW_NUMBER.sub("", xml))
            sheet.hidden_rows += [number] * (own.get("hidden") in TRUE)
            if level := int(own.get("outlineLevel", 0)):
                sheet.stated.levels[number] = level
        return number

    def _formula(self, xml: str, row: int, column: int, sheet: Sheet, is_unsaved: bool) -> str:
        """Notes what the formula says of its row. Gives its text if it has no saved value."""
        if not (found := formula_in(xml)):
            return ""
        text, shared = found
        if text:
            self._shared_formulas[shared] = text, row, column, adds_rows(text, column)
            if link := _LINK.match(text):
                sheet.add_link(cell_name(row, column), link[1])
        text, first_row, first_column, adds = self._shared_formulas.get(shared, ("?", row, column, None))
        sheet.add_formula(row, column, adds)
        if not is_unsaved:
            return ""
        sheet.unsaved_formulas += 1

        def moved(found: re.Match[str]) -> str:
            if not found[2]:
                return found[0]
            letters = found[2] if found[1] else column_letters(_column(found[2]) + column - first_column)
            return f"{found[1]}{letters}{found[3]}{int(found[4]) + (0 if found[3] else row - first_row)}"

        return "=" + _REFERENCE.sub(moved, text)

    def _read_rules(self, root: Element, sheet: Sheet) -> None:
        for ranges in root.iterfind("{*}conditionalFormatting"):
            for rule in ranges.iterfind("{*}cfRule[@dxfId]"):
                look = dict(enumerate(self._styles.conditional)).get(int(rule.get("dxfId", 0)))
                condition = " and ".join(each.text or "" for each in rule.iterfind("{*}formula"))
                kind = {"expression": "", "cellIs": rule.get("operator", "")}.get(
                    rule.get("type", ""), rule.get("type")
                )
                if look and (marks := sorted(marks_of(look))) and "ROW()" not in condition.upper():
                    said = f"{ranges.get('sqref')} is {' and '.join(marks)} where {kind} {condition}"
                    sheet.rules.append(" ".join(said.split()))

    def _read_ranges(self, part: str, sheet: Sheet) -> None:
        for table in map(self._package.xml, self._package.linked(part, "table")):
            (top, _), (bottom, _) = _corners(table.get("ref", "A1"))
            sheet.stated.header_rows.update([top] * (table.get("headerRowCount") != "0"))
            sheet.stated.total_rows.update([bottom] * (table.get("totalsRowCount") == "1"))
        for pivot in map(self._package.xml, self._package.linked(part, "pivotTable")):
            for location in pivot.iterfind("{*}location"):
                first = _corners(location.get("ref", "A1"))[0][0] + int(location.get("firstDataRow", 1))
                sheet.stated.header_rows.add(first - 1)
                rows = enumerate(pivot.iterfind("{*}rowItems/{*}i"), first)
                sheet.stated.total_rows.update(
                    n for n, item in rows if item.get("t") in ("grand", "default", "sum")
                )

    def _read_comments(self, part: str, sheet: Sheet) -> None:
        threads = set()
        for root in map(self._package.xml, self._package.linked(part, "threadedComment")):
            for each in root.iterfind("{*}threadedComment"):
                threads.add(place := each.get("ref", ""))
                sheet.add_comment(
                    place, each.findtext("{*}text", ""), self._people.get(each.get("personId"), "")
                )
        for root in map(self._package.xml, self._package.linked(part, "comments")):
            authors = {str(n): author.text or "" for n, author in enumerate(root.iter("{*}author"))}
            # A thread is stored again as a note, for older programs.
            for each in root.iter("{*}comment"):
                if (place := each.get("ref", "")) not in threads:
                    sheet.add_comment(place, ooxml.text_of(each), authors.get(each.get("authorId", ""), ""))

    def _read_drawing(self, part: str, sheet: Sheet) -> None:
        root, links = self._package.xml(part), self._package.links(part)
        for each in root.iter("{*}sp", "{*}blip", "{*}chart", "{*}relIds"):
            name, link = name_of(each), links.get(link_id(each))
            if name == "blip" and link:
                described = next(each.iterancestors("{*}pic", "{*}sp"), each).find("*/{*}cNvPr")
                sheet.after.append(
                    self._package.picture(link.part, ooxml.description_of(described), sheet.pictures)
                )
            elif name == "chart" and link and link.part:
                chart = self._package.xml(link.part)
                ranges = ", ".join(dict.fromkeys(formula.text or "" for formula in chart.iter("{*}f")))
                sheet.after.append(f"{ooxml.chart_title(chart)} It is drawn from {ranges or 'no cells'}.")
            elif next(each.iterancestors("{*}Fallback"), None) is None:
                words = ooxml.text_of(self._package.xml(link.part) if link and link.part else each)
                sheet.after += [asides.aside(f"Text box: {words}")] if words else []
