"""OpenDocument presentations."""

import math
import re

from lxml import etree

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.formats import ODP, PDF, Format
from agora_agent.documents.readers.office import asides, odf, slides
from agora_agent.documents.readers.office.colours import WHITE, Look, fill_mark
from agora_agent.documents.readers.office.conversion import BOUNDARY, Held, convert
from agora_agent.documents.readers.office.odf import DRAW, TEXT
from agora_agent.documents.readers.office.odf_styles import Styles
from agora_agent.documents.readers.office.package import (
    Element,
    Package,
    attribute,
    name_of,
    opened,
    remove,
    write_inside,
)
from agora_agent.documents.readers.office.shapes import (
    BLOCK_ARROWS,
    DIAGONAL,
    EVERYWHERE,
    Box,
    Line,
    Shape,
    arrows_between,
    laid_out,
)
from agora_agent.documents.readers.office.slides import Slide

FORMATS = [Format(ODP, "odp", kind="OpenDocument file", save_as=PDF, zip_entry="mimetype")]

_POINTS = {"cm": 72 / 2.54, "mm": 72 / 25.4, "in": 72, "pt": 1, "pc": 12, "px": 0.75}
_LENGTH = re.compile(r"(-?\d*\.?\d+)(cm|mm|in|pt|pc|px)")
_ANGLE = re.compile(r"rotate ?\((-?\d*\.?\d+)\)")
_ARROW = re.compile(r"(?:ooxml-)?(right|left|up|down)-?[aA]rrow")

check = odf.check


def read(source: Source) -> Parsed:
    with opened(source) as package:
        unread, styles, held = odf.unread_objects(package), Styles(package), Held()
        found = [
            _prepare(package, page, styles, held) for page in package.xml(odf.CONTENT).iter(DRAW + "page")
        ]
        if found:
            slides.fill(found, convert(package.repacked(), "odp", held)[0])
    document = slides.document(found)
    document.omissions += asides.left_out(unread, *odf.UNREAD)
    return document


def _prepare(package: Package, page: Element, styles: Styles, held: Held) -> Slide:
    slide = Slide(is_hidden=styles.of(page).get("visibility") == "hidden")
    for notes in page.findall("{*}notes"):
        styles.mark(notes, Look())
        styles.spell_emphasis(notes)
        if text := "\n".join(filter(None, (odf.text_of(line).strip() for line in notes.iter(TEXT + "p")))):
            slide.after.append(slides.NOTES + text)
        remove(notes)
    for annotation in list(page.iter("{*}annotation")):
        slide.after.append(asides.comment(*odf.comment_of(annotation)))
        remove(annotation)
    slide.after += slides.links(
        attribute(each, "href") for each in page.iter(DRAW + "a", "{*}event-listener")
    )
    etree.strip_tags(page, DRAW + "a")  # anydoc drops a shape that is a link, and a footer.
    _lay_out(package, page, styles, slide)
    for frame in list(page.iter(DRAW + "frame")):
        if attribute(frame, "class") == "footer":
            slide.after += asides.margins([("Footer", odf.text_of(frame))])
        elif blocks := odf.frame_blocks(package, frame, slide.pictures):
            _write(frame, held.hold(blocks))
    # PowerPoint saves each cell as a list without bullets.
    for cell in page.iter("{*}table-cell"):
        etree.strip_tags(cell, TEXT + "list", TEXT + "list-item", TEXT + "list-header")
    page.insert(0, _write(page.makeelement(DRAW + "frame"), BOUNDARY))
    # anydoc puts titles before everything else.
    page[0].set("{urn:oasis:names:tc:opendocument:xmlns:presentation:1.0}class", "title")
    return slide


def _write(frame: Element, words: str) -> Element:
    frame.clear()
    etree.SubElement(etree.SubElement(frame, DRAW + "text-box"), TEXT + "p").text = words
    return frame


def _lay_out(package: Package, page: Element, styles: Styles, slide: Slide) -> None:
    sheet = package.xml("styles.xml" if "styles.xml" in package else odf.CONTENT)
    master = _named(sheet, "master-page", attribute(page, "master-page-name"))
    size = _named(sheet, "page-layout", attribute(master, "page-layout-name")).find("*")
    width, height = _lengths(size, "page-width", "page-height")
    fill = next((fill for each in (page, master) if (fill := styles.fill(each)) is not None), WHITE)
    backdrop, shapes = [Shape(None, EVERYWHERE, fill=fill), *_shapes(master, styles)], _shapes(page, styles)
    for shape, look in laid_out(shapes, backdrop, Box(0, 0, width, height) if width else EVERYWHERE):
        page.append(shape.item)
        styles.mark(shape.item, look)
        words, mark = next(shape.item.iter(TEXT + "p"), None), fill_mark(shape.telling_fill)
        if mark and words is not None:
            write_inside(words, mark, "")
    slide.after.insert(0, arrows_between(shapes))


def _named(sheet: Element, kind: str, name: str) -> Element:
    found = (each for each in sheet.iterfind("*/{*}" + kind) if attribute(each, "name") == name)
    return next(found, sheet.makeelement(kind))


def _shapes(holder: Element, styles: Styles) -> list[Shape]:
    return [_shape(each, styles) for each in holder.iterchildren(DRAW + "*")]


def _shape(element: Element, styles: Styles) -> Shape:
    if name_of(element) == "g":
        members = _shapes(element, styles)
        sides = list(zip(*(each.box for each in members if each.box), strict=True))
        box = Box(*map(min, sides[:2]), *map(max, sides[2:])) if sides else None
        return Shape(element, box, members=members)
    text = "\n".join(filter(None, (odf.text_of(each).strip() for each in element.iter(TEXT + "p"))))
    shape = Shape(element, None, attribute(element, "id"), text, attribute(element, "class") == "title")
    shape.is_hidden = attribute(element, "display") in ("none", "printer")
    if name_of(element) in ("line", "connector"):
        x1, y1, x2, y2 = _lengths(element, "x1", "y1", "x2", "y2")
        glued = attribute(element, "start-shape"), attribute(element, "end-shape")
        shape.box = Box(min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2))
        shape.line = Line((complex(x1, y1), complex(x2, y2)), styles.heads(element), glued)
    elif attribute(element, "width"):
        shape.fill = "" if element.find(DRAW + "image") is not None else styles.fill(element)
        shape.box, shape.line = _place(element, styles.heads(element), shape.fill)
        form = attribute(element.find(DRAW + "enhanced-geometry"), "type") or name_of(element)
        shape.is_rectangle = form in ("rect", "rectangle", "ooxml-rect")
    return shape


def _place(element: Element, heads: tuple[bool, bool], fill: str | None) -> tuple[Box, Line | None]:
    """A shape that is turned is turned about its corner, which is then moved."""
    x, y, width, height = _lengths(element, "x", "y", "width", "height")
    transform = attribute(element, "transform")
    angle = -sum(map(float, _ANGLE.findall(transform)))
    moved = complex(*(float(number) * _POINTS[unit] for number, unit in _LENGTH.findall(transform)[:2]))
    centre = moved + complex(x + width / 2, y + height / 2) * complex(math.cos(angle), math.sin(angle))
    box = Box(
        centre.real - width / 2, centre.imag - height / 2, centre.real + width / 2, centre.imag + height / 2
    )
    geometry = element.find(DRAW + "enhanced-geometry")
    across, down = (attribute(geometry, f"mirror-{axis}") == "true" for axis in ("horizontal", "vertical"))
    if arrow := _ARROW.fullmatch(attribute(geometry, "type")):
        return box, Line(box.ends(BLOCK_ARROWS[arrow[1]], (across, down), math.degrees(angle)))
    is_line = any(heads) and fill is None and name_of(element) != "frame"
    return box, Line(box.ends(DIAGONAL, (across, down), math.degrees(angle)), heads) if is_line else None


def _lengths(element: Element | None, *names: str) -> list[float]:
    found = (_LENGTH.fullmatch(attribute(element, name)) for name in names)
    return [float(each[1]) * _POINTS[each[2]] if each else 0 for each in found]
