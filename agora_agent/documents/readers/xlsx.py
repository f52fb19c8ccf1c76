"""Excel workbooks since 2007, read in one pass.

The fast libraries drop formats, errors and formulas, and openpyxl needs two passes at three times the cost.
"""

import re
from functools import lru_cache

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.readers.office import markdown, ooxml, workbook
from agora_agent.documents.readers.office.number_formats import (
    BUILT_IN,
    DAYS_FROM_1900_TO_1904,
    GENERAL,
    is_date,
)
from agora_agent.documents.readers.office.package import Element, Package, attribute, link_id, name_of, opened
from agora_agent.documents.readers.office.workbook import Cell, Font, Sheet
from agora_agent.documents.readers.symbols import in_unicode

_TRUE = ("1", "true")
_DIGITS = "0123456789"
_LAST_COLUMN = 16_384
_ESCAPED = re.compile("_x([0-9A-Fa-f]{4})_")
_REFERENCE = re.compile(r'"[^"]*"|\'[^\']*\'|(?<![\w.])(\$?)([A-Z]{1,3})(\$?)(\d+)(?![\w(])')

check = ooxml.check


def read(source: Source) -> Parsed:
    with opened(source) as package:
        main = package.main_part()
        reader, links = _Reader(package, main), package.links(main)
        sheets, parts = [], []
        for entry in package.xml(main).iterfind("{*}sheets/{*}sheet"):
            sheets.append(Sheet(entry.get("name", ""), entry.get("state", "visible") != "visible"))
            # An old macro sheet can be listed without a part.
            if link_id(entry):
                parts.append(links[link_id(entry)].part)
                reader.read(parts[-1], sheets[-1])
        del reader
        return ooxml.add_attachments(workbook.document(source, sheets), source, package, parts)


@lru_cache(maxsize=_LAST_COLUMN)
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()))) - 1


def _place(reference: str) -> tuple[int, int]:
    letters = reference.rstrip(_DIGITS)
    return int(reference[len(letters) :]), _column(letters)


def _string(item: Element) -> str:
    """Without the phonetic guide that Japanese cells carry."""
    if len(item) == 1 and not len(item[0]):
        text = item[0].text or ""
    else:
        text = item.findtext("{*}t", "") + "".join(map(_run, item.iterfind("{*}r")))
    return _ESCAPED.sub(_unescape, text) if "_x" in text else text


def _run(run: Element) -> str:
    font = _font(run.find("{*}rPr"))
    text = in_unicode(run.findtext("{*}t", ""), font.name)
    text = text.join(markdown.STRUCK) if font.is_struck and text.strip() else text
    is_raised = run.find("{*}rPr/{*}vertAlign[@val='superscript']") is not None
    return f"<sup>{text}</sup>" if is_raised and text.strip() not in ("", *markdown.ORDINALS) else text


def _font(settings: Element | None) -> Font:
    values = {name_of(each): each.get("val", "1") for each in (() if settings is None else settings)}
    return Font(values.get("name") or values.get("rFont", ""), values.get("strike") in _TRUE)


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


def _unescape(found: re.Match[str]) -> str:
    code = int(found[1], 16)
    return "" if code == 0 or 0xD800 <= code <= 0xDFFF else chr(code)


class _Reader:
    def __init__(self, package: Package, main: str) -> None:
        self._package = package
        shared = package.linked(main, "sharedStrings")
        self._strings = [_string(item) for part in shared for item in package.stream(part, "si")]
        self._codes: dict[str | None, str] = {}
        self._fonts: dict[str | None, Font] = {}
        self._pictures = _pictures_in_cells(package, main)
        for styles in map(package.xml, package.linked(main, "styles")):
            own = styles.iterfind("{*}numFmts/{*}numFmt")
            codes = BUILT_IN | {int(each.get("numFmtId", 0)): each.get("formatCode", GENERAL) for each in own}
            used = (codes.get(int(each.get("numFmtId", 0))) for each in styles.iterfind("{*}cellXfs/{*}xf"))
            self._codes = {str(n): code for n, code in enumerate(used) if code and code not in (GENERAL, "@")}
            fonts = {str(n): _font(each) for n, each in enumerate(styles.iterfind("{*}fonts/{*}font"))}
            chosen = (fonts.get(each.get("fontId", "")) for each in styles.iterfind("{*}cellXfs/{*}xf"))
            self._fonts = {str(n): font for n, font in enumerate(chosen) if font and font.matters}
        self._is_1904 = any(each.get("date1904") in _TRUE for each in package.xml(main).iter("{*}workbookPr"))
        # A program that cannot calculate saves 0 for each formula, and asks Excel to work them out.
        settings = package.xml(main).iter("{*}calcPr")
        self._no_result = "0" if any(each.get("fullCalcOnLoad") in _TRUE for each in settings) else ""
        people = (person for part in package.linked(main, "person") for person in package.xml(part))
        self._people = {person.get("id"): person.get("displayName", "") for person in people}
        # A formula that is filled down is stored once: its text, row and column.
        self._shared_formulas: dict[str | None, tuple[str, int, int]] = {}
        self._cells = 0

    def read(self, part: str, sheet: Sheet) -> None:
        number = 0
        links = {}
        for element in self._package.stream(part, "row", "col", "mergeCell", "hyperlink", "headerFooter"):
            name = name_of(element)
            if name == "row" and name_of(next(element.iterancestors())) == "sheetData":
                number = int(element.get("r") or number + 1)
                self._read_row(element, number, sheet)
            elif name == "col" and element.get("hidden") in _TRUE:
                last = min(int(element.get("max", 0)), _LAST_COLUMN)
                sheet.hidden_columns.update(range(int(element.get("min", 1)) - 1, last))
            elif name == "mergeCell" and ":" in element.get("ref", ""):
                (top, column), (bottom, _) = map(_place, element.get("ref", "").split(":"))
                sheet.merged.append((top, bottom, column))
            elif name == "hyperlink":
                links[element.get("ref", "")] = link_id(element)
            elif name == "headerFooter":
                sheet.add_margins((name_of(each)[-6:], each.text or "") for each in element)
        targets = self._package.links(part)
        addresses = [f"{at} {targets[key].address}" for at, key in links.items() if key in targets]
        sheet.after += [f"Links: {', '.join(addresses)}"] if addresses else []
        self._read_comments(part, sheet)
        for drawing in self._package.linked(part, "drawing"):
            self._read_drawing(drawing, sheet)

    def _read_row(self, row: Element, number: int, sheet: Sheet) -> None:
        cells: dict[int, Cell] = {}
        column = -1
        for cell in row:
            reference = cell.get("r")
            column = _column(reference.rstrip(_DIGITS)) if reference else column + 1
            if not len(cell):
                continue
            kind, first = cell.get("t"), cell[0]
            if kind == "inlineStr":
                text = "".join(_string(each) for each in cell if name_of(each) == "is")
            else:
                text = (first.text or "") if str(first.tag)[-1] == "v" else cell.findtext("{*}v", "")
            if not text or (text == self._no_result and name_of(first) == "f"):
                # A formula that gave an empty text says so by its type.
                if name_of(first) == "f" and (kind != "str" or len(cell) == 1):
                    cells[column] = self._formula(first, number, column)
                    sheet.unsaved_formulas += 1
            elif kind is None or kind == "n":
                code = self._codes.get(cell.get("s"))
                shift = DAYS_FROM_1900_TO_1904 if self._is_1904 and code and is_date(code) else 0
                cells[column] = (float(text) + shift, code) if code else float(text)
            elif kind == "e" and cell.get("vm") in self._pictures:
                words = self._package.picture(self._pictures[cell.get("vm")], "", sheet.pictures)
                cells[column] = words
            elif kind == "b":
                cells[column] = "TRUE" if text in _TRUE else "FALSE"
            elif (text := self._strings[int(text)] if kind == "s" else text).strip():
                cells[column] = text
            if self._fonts and column in cells and (font := self._fonts.get(cell.get("s"))):
                cells[column] = sheet.in_font(cells[column], font, number, column)
        if cells:
            sheet.rows[number] = cells
            self._cells += len(cells)
            workbook.check_cells(self._cells)
            if row.get("hidden") in _TRUE:
                sheet.hidden_rows.append(number)

    def _formula(self, formula: Element, row: int, column: int) -> str:
        if formula.text:
            self._shared_formulas[formula.get("si")] = formula.text, row, column
            return f"={formula.text}"
        text, first_row, first_column = self._shared_formulas.get(formula.get("si"), ("?", row, column))

        def moved(found: re.Match[str]) -> str:
            if not found[2]:
                return found[0]
            letters = (
                found[2] if found[1] else workbook.column_letters(_column(found[2]) + column - first_column)
            )
            return f"{found[1]}{letters}{found[3]}{int(found[4]) + (0 if found[3] else row - first_row)}"

        return "=" + _REFERENCE.sub(moved, text)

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
                sheet.after += [markdown.aside(f"Text box: {words}")] if words else []
