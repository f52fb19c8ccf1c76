"""What OpenDocument's texts, sheets and slides have in common."""

import posixpath
from collections.abc import Iterator
from urllib.parse import unquote

from agora_agent.documents.blocks import Block, Paragraph, Picture, Source, TableBlock
from agora_agent.documents.readers.office import asides, fields
from agora_agent.documents.readers.office.package import (
    Element,
    Package,
    attribute,
    name_of,
    opened,
    remove,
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


def form_answers(root: Element) -> Iterator[tuple[Element, str]]:
    """Each check box, list and text field, with what it shows. The answers are stored apart from the text."""
    for field in list(root.iter("{*}fieldmark")):
        settings = [(attribute(each, "name"), attribute(each, "value")) for each in field]
        if attribute(field, "type").endswith("FORMCHECKBOX"):
            yield field, fields.box(is_ticked=("Checkbox_Checked", "true") in settings)
        elif entries := [value for name, value in settings if name == "Dropdown_ListEntry"]:
            yield field, fields.chosen(entries, int(dict(settings).get("Dropdown_Selected") or 0))
    controls = {attribute(each, "id"): each for each in root.iterfind("{*}body/*/{*}forms//*")}
    for place in list(root.iter(DRAW + "control")):
        if (control := controls.get(attribute(place, "control"))) is not None:
            yield place, f" {_shown_by(control)} "


def _shown_by(control: Element) -> str:
    label = attribute(control, "label")
    if name_of(control) in ("checkbox", "radio"):
        state = attribute(control, "current-state") or attribute(control, "current-selected")
        return f"{fields.box(is_ticked=state in ('checked', 'true'))} {label}"
    chosen = [attribute(each, "label") for each in control if attribute(each, "current-selected") == "true"]
    return ", ".join(chosen) or attribute(control, "current-value") or label


def frame_blocks(package: Package, frame: Element, pictures: list[Picture]) -> list[Block]:
    """What stands for a frame's picture, chart or recording. Nothing for a frame that anydoc reads."""
    kinds = {name_of(child): child for child in reversed(frame)}
    description = frame.findtext("{*}desc") or frame.findtext("{*}title") or ""
    if "table" in kinds:
        for preview in frame.findall(DRAW + "image"):
            remove(preview)
        return []
    if "object" in kinds and (inner := f"{_part(kinds['object'])}/{CONTENT}") in package:
        return object_blocks(package.xml(inner))
    if kinds.keys() & {"plugin", "object-ole"}:
        return [Paragraph(asides.aside("An embedded object or recording, which was not read"))]
    return (
        [Paragraph(package.picture(_part(kinds["image"]), description, pictures))] if "image" in kinds else []
    )


def unread_objects(package: Package) -> int:
    return sum(1 for _ in package.xml(CONTENT).iter(*UNREAD_KINDS))


def _part(element: Element) -> str:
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
