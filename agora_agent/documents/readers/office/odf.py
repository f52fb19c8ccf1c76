"""What OpenDocument's texts, sheets and slides have in common."""

import posixpath
from urllib.parse import unquote

from agora_agent.documents.blocks import Block, Paragraph, Picture, Source, TableBlock
from agora_agent.documents.contents import Omission
from agora_agent.documents.readers.office import asides
from agora_agent.documents.readers.office.package import (
    Element,
    Package,
    attribute,
    name_of,
    opened,
)
from agora_agent.documents.refusals import damaged

CONTENT = "content.xml"
TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
DRAW = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
UNREAD_KINDS = (DRAW + "plugin", DRAW + "object-ole")
UNREAD = ("embedded object", "recordings and the objects of other programs are not read")
_SPACES = {"s": " ", "tab": " ", "line-break": "\n"}
_NOT_TEXT = {"annotation", "frame", "change-info", "page-number", "page-count", "sheet-name"}


def check(source: Source) -> None:
    with opened(source) as package:
        if CONTENT not in package:
            raise damaged(source.content_type)


def text_of(element: Element) -> str:
    """Its paragraphs, one a line."""
    pieces = [element.text or ""]
    for child in element:
        name = name_of(child)
        if name not in _NOT_TEXT:
            pieces.append(_SPACES.get(name) or text_of(child) + "\n" * (name in ("p", "h")))
        pieces.append(child.tail or "")
    return "".join(pieces)


def comment_of(annotation: Element) -> tuple[str, str]:
    """Text and author."""
    return " ".join(map(text_of, annotation.iter(TEXT + "p"))), annotation.findtext("{*}creator", "")


def margins(package: Package, kind: str, page_name: str | None = None) -> list[str]:
    """The "header" or "footer" of that master page, or of them all."""
    pages = package.xml("styles.xml").iter("{*}master-page") if "styles.xml" in package else ()
    return asides.margins(
        (kind.capitalize(), " ".join(map(text_of, margin.iter(TEXT + "p", TEXT + "h"))))
        for page in pages
        if page_name in (None, attribute(page, "name"))
        for margin in page
        if name_of(margin).startswith(kind) and attribute(margin, "display") != "false"
    )


def frame_blocks(package: Package, frame: Element, pictures: list[Picture]) -> list[Block]:
    """What stands for a frame's picture, chart or recording. Nothing for a text box or a table."""
    kinds = {name_of(child): child for child in reversed(frame)}
    description = frame.findtext("{*}desc") or frame.findtext("{*}title") or ""
    if "table" in kinds:
        return []
    if "object" in kinds and (inner := f"{part_of(kinds['object'])}/{CONTENT}") in package:
        return object_blocks(package.xml(inner)) + asides.described(frame.findtext("{*}desc", ""))
    if kinds.keys() & {"plugin", "object-ole"}:
        return [Paragraph(asides.aside("An embedded object or recording, which was not read"))]
    return (
        [Paragraph(package.picture(part_of(kinds["image"]), description, pictures))]
        if "image" in kinds
        else []
    )


def unread_objects(root: Element) -> list[Omission]:
    return asides.left_out(sum(1 for _ in root.iter(*UNREAD_KINDS)), *UNREAD)


def part_of(element: Element) -> str:
    return posixpath.normpath(unquote(attribute(element, "href")))


def object_blocks(root: Element) -> list[Block]:
    """An embedded chart with its data, a formula, a sheet or a text."""
    if name_of(root) == "math":
        formula = root.findtext(".//{*}annotation") or "".join(map(str, root.itertext()))
        return [Paragraph(asides.aside(f"Formula: {formula}"))]
    titles = "; ".join(text_of(each).strip() for each in root.iter("{*}title", "{*}subtitle"))
    is_chart = root.find("{*}body/{*}chart") is not None
    tables = [_cells(each) for each in root.iter("{*}table")]
    if not is_chart and not tables:
        return [Paragraph(text_of(next(root.iter("{*}body"), root)))]
    heading = asides.aside(f"{'Chart' if is_chart else 'Embedded sheet'}{titles and ': '}{titles}")
    return [Paragraph(heading), *map(TableBlock, tables)]


def _cells(table: Element) -> list[list[str]]:
    rows = []
    for row in table.iter("{*}table-row"):
        cells = []
        for cell in row:
            text = " ".join(map(text_of, cell.iterfind(TEXT + "p")))
            cells += [text] * min(int(attribute(cell, "number-columns-repeated") or 1), 100)
        while cells and not cells[-1]:
            cells.pop()
        rows += [cells] * bool(cells)
    return rows
