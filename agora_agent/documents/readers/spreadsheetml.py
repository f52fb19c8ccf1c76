"""XML. Excel 2003's kind, which many sites export as .xls, is read as the workbook that it is."""

from lxml import etree

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.readers import text
from agora_agent.documents.readers.office.cells import BLANK, PLAIN, Cell, Style
from agora_agent.documents.readers.office.looks import WHITE, Look, rgb_of
from agora_agent.documents.readers.office.package import Element, attribute, name_of
from agora_agent.documents.readers.office.workbook import Sheet, Workbook, cell_name

_NAMESPACE = b"urn:schemas-microsoft-com:office:spreadsheet"


def _is_workbook(source: Source) -> bool:
    with source.path.open("rb") as file:
        start = file.read(2000).replace(b"\0", b"")
    return (
        start.lstrip(b"\xef\xbb\xbf\xff\xfe \r\n\t").startswith(b"<")
        and b"Workbook" in start
        and _NAMESPACE in start
    )


def read(source: Source) -> Parsed:
    if not _is_workbook(source):
        return text.read(source)
    workbook, styles = Workbook(source), dict[str, Style]()
    sheet, number, tags = workbook.add_sheet(""), 0, ("{*}Style", "{*}Row", "{*}Worksheet")
    try:
        for _, element in etree.iterparse(source.path, tag=tags, resolve_entities=False):
            if name_of(element) == "Style":
                styles[attribute(element, "ID")] = _style(element)
            elif name_of(element) == "Row":
                number = int(attribute(element, "Index") or number + 1)
                _read_row(element, number, sheet, styles)
            else:
                sheet.name, number = attribute(element, "Name"), 0
                sheet = workbook.add_sheet("")
            element.clear()
    except (etree.XMLSyntaxError, ValueError):
        return text.read(source)  # Its source still has all that it says.
    workbook.sheets.pop()
    return workbook.parsed()


def _style(style: Element) -> Style:
    font, fill = style.find("{*}Font"), style.find("{*}Interior")
    look = Look(
        ink=rgb_of(attribute(font, "Color")),
        paper=rgb_of(attribute(fill, "Color")) or WHITE,
        points=float(attribute(font, "Size") or 10),
        font=attribute(font, "FontName"),
        is_bold=attribute(font, "Bold") == "1",
        is_struck=attribute(font, "StrikeThrough") == "1",
    )
    is_ruled = any(attribute(border, "Position") == "Top" for border in style.iter("{*}Border"))
    is_blank = attribute(style.find("{*}NumberFormat"), "Format") == BLANK
    return Style(look, BLANK * is_blank, rule=is_ruled)


def _cell(data: Element | None) -> Cell:
    if data is None or not (words := "".join(map(str, data.itertext()))).strip():
        return ""
    match attribute(data, "Type"):
        case "Number":
            return float(words)
        case "Boolean":
            return "TRUE" if words == "1" else "FALSE"
        case "DateTime":
            return words.removesuffix(".000").removesuffix("T00:00:00").removeprefix("1899-12-31T")
    return words


def _read_row(row: Element, number: int, sheet: Sheet, styles: dict[str, Style]) -> None:
    cells, column = {}, 0
    for element in row.iterfind("{*}Cell"):
        column = int(attribute(element, "Index") or column + 1) - 1
        style = styles.get(attribute(element, "StyleID") or attribute(row, "StyleID"), PLAIN)
        cells[column] = sheet.held(number, column, _cell(element.find("{*}Data")), style)
        place = cell_name(number, column)
        down, across = (int(attribute(element, name) or 0) for name in ("MergeDown", "MergeAcross"))
        if down or across:
            sheet.stated.merged[number, column] = number + down, column + across
        if address := attribute(element, "HRef"):
            sheet.add_link(place, address)
        for comment in element.iterfind("{*}Comment"):
            sheet.add_comment(place, "".join(map(str, comment.itertext())), attribute(comment, "Author"))
        column += across + 1
    sheet.hidden_rows += [number] * (attribute(row, "Hidden") == "1")
    sheet.add_row(number, cells)
