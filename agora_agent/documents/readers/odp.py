"""OpenDocument presentations."""

import cmath
import math
import re
from functools import partial

from lxml import etree

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.readers.office import asides, odf, slides
from agora_agent.documents.readers.office.flow import PLAIN, Item, flat
from agora_agent.documents.readers.office.looks import WHITE, Look
from agora_agent.documents.readers.office.odf import DRAW, TEXT
from agora_agent.documents.readers.office.odf_text import Reader
from agora_agent.documents.readers.office.package import Element, Package, attribute, name_of, opened
from agora_agent.documents.readers.office.shapes import EVERYWHERE, Box, Shape, Typesetting
from agora_agent.documents.readers.office.slides import Slide

_POINTS = {"cm": 72 / 2.54, "mm": 72 / 25.4, "in": 72, "pt": 1, "pc": 12, "px": 0.75}
_LENGTH = re.compile(r"(-?\d*\.?\d+)(cm|mm|in|pt|pc|px)")
_ANGLE = re.compile(r"rotate ?\((-?\d*\.?\d+)\)")
_FURNITURE = ("page-number", "date-time", "header", "footer")
_ALIGNMENTS = {"center": 0.5, "middle": 0.5, "end": 1, "right": 1, "bottom": 1}

check = odf.check


def read(source: Source) -> Parsed:
    with opened(source) as package:
        show = _Show(package)
        document = slides.document([show.slide(page) for page in show.reader.root.iter(DRAW + "page")])
    document.omissions += odf.unread_objects(show.reader.root)
    return document


class _Show:
    def __init__(self, package: Package) -> None:
        self._package, self.reader = package, Reader(package)
        self._styles = self.reader.styles
        declared = self.reader.root.iter("{*}footer-decl", "{*}date-time-decl")
        self._declared = {attribute(each, "name"): each.text or "" for each in declared}

    def slide(self, page: Element) -> Slide:
        reader, styles = self.reader, self._styles
        slide = Slide(is_hidden=styles.of(page).get("visibility") == "hidden")
        reader.pictures = slide.pictures
        # PowerPoint saves each cell as a list without bullets.
        for cell in page.iter("{*}table-cell"):
            etree.strip_tags(cell, TEXT + "list", TEXT + "list-item", TEXT + "list-header")
        for notes in page.iterchildren("{*}notes"):
            shapes = (each for each in notes if attribute(each, "class") not in _FURNITURE)
            slide.notes += [item for each in shapes for item in reader.items(each, PLAIN)]
        slide.after += map(reader.comment, page.iterchildren("{*}annotation"))
        slide.links += [attribute(each, "href") for each in page.iter(DRAW + "a", "{*}event-listener")]
        for kind in ("footer", "date-time"):
            if styles.of(page).get(f"display-{kind}") != "false":
                slide.after += asides.margins(
                    [("Footer", self._declared.get(attribute(page, f"use-{kind}-name"), ""))]
                )
        master = styles.named("master-page", attribute(page, "master-page-name"))
        size = styles.named("page-layout", attribute(master, "page-layout-name")).find("*")
        width, height = _lengths(size, "page-width", "page-height")
        fill = next((fill for each in (page, master) if (fill := styles.fill(each)) is not None), WHITE)
        backdrop = [Shape(None, EVERYWHERE, fill=fill), *self._shapes(master)]
        for shape in backdrop[1:]:  # A placeholder shows only where a slide uses it.
            shape.text = "" if attribute(shape.item, "class") else shape.text
        animated = {attribute(each, "targetElement") for each in page.iterfind("{*}par//*")}
        area = Box(0, 0, width, height) if width else EVERYWHERE
        slide.add_shapes(self._shapes(page), backdrop, area, partial(self._items, slide), animated)
        return slide

    def _items(self, slide: Slide, shape: Shape, look: Look) -> list[Item]:
        items, role = self.reader.drawing(shape.item, look), attribute(shape.item, "class")
        if role == "footer" or (role == "date-time" and shape.item.find(".//{*}date") is None):
            slide.after += asides.margins([("Footer", flat(items))])
        return [] if role in _FURNITURE else items

    def _shapes(self, holder: Element) -> list[Shape]:
        return [self._shape(each) for each in holder.iterchildren(DRAW + "*")]

    def _shape(self, element: Element) -> Shape:
        shape = Shape(element, None, attribute(element, "id"))
        shape.is_title = attribute(element, "class") == "title"
        shape.is_hidden = attribute(element, "display") in ("none", "printer")
        if name_of(element) in ("g", "a"):
            shape.members = self._shapes(element)
            sides = list(zip(*(each.box for each in shape.members if each.box), strict=True))
            shape.box = Box(*map(min, sides[:2]), *map(max, sides[2:])) if sides else None
            return shape
        shape.text = "\n".join(filter(None, (odf.text_of(each).strip() for each in element.iter(TEXT + "p"))))
        if name_of(element) in ("line", "connector"):
            x1, y1, x2, y2 = _lengths(element, "x1", "y1", "x2", "y2")
            shape.box = Box(min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2))
            shape.form, shape.flips, shape.heads = "line", (x1 > x2, y1 > y2), self._styles.heads(element)
            shape.glued_to = attribute(element, "start-shape"), attribute(element, "end-shape")
        elif attribute(element, "width"):
            self._paint(shape)
            self._place(shape)
        return shape

    def _paint(self, shape: Shape) -> None:
        element, settings = shape.item, self._styles.of(shape.item)
        if element.find("{*}table") is not None:
            shape.fill = ""
            return
        shape.typesetting = partial(self._typesetting, element)
        if (image := element.find(DRAW + "image")) is not None:
            shape.fill, shape.is_opaque = "", settings.get("image-opacity", "100%") == "100%"
        else:
            is_clear = settings.get("opacity", "100%") != "100%" or settings.get("opacity-name")
            shape.fill = self._styles.fill(element)
            shape.is_opaque = not is_clear and settings.get("fill") != "hatch"
            if settings.get("fill") == "bitmap":
                image = self._styles.named("fill-image", settings.get("fill-image-name", ""))
        if image is not None:
            shape.picture = partial(self._package.read, odf.part_of(image))

    def _place(self, shape: Shape) -> None:
        """A shape that is turned is turned about its corner, which is then moved."""
        element = shape.item
        x, y, width, height = _lengths(element, "x", "y", "width", "height")
        transform, geometry = attribute(element, "transform"), element.find(DRAW + "enhanced-geometry")
        angle = -sum(map(float, _ANGLE.findall(transform)))
        moved = complex(*(float(number) * _POINTS[unit] for number, unit in _LENGTH.findall(transform)[:2]))
        half = complex(width, height) / 2
        corner = moved + (complex(x, y) + half) * cmath.rect(1, angle) - half
        shape.box = Box(corner.real, corner.imag, corner.real + width, corner.imag + height)
        shape.degrees = math.degrees(angle)
        across, down = (attribute(geometry, f"mirror-{axis}") for axis in ("horizontal", "vertical"))
        shape.flips = across == "true", down == "true"
        if name_of(element) != "frame":
            shape.form = attribute(geometry, "type").removeprefix("ooxml-") or name_of(element)
            if any(heads := self._styles.heads(element)) and shape.fill is None:
                shape.form, shape.heads = "line", heads

    def _typesetting(self, shape: Element) -> Typesetting:
        own = self._styles.of(shape)
        paragraphs = [own | self._styles.of(each) for each in shape.iter(TEXT + "p")]
        sizes = (_LENGTH.fullmatch(self._styles.of(each).get("font-size", "")) for each in shape.iter())
        aligns = {_ALIGNMENTS.get(each.get("text-align", ""), 0) for each in paragraphs}
        aligns |= {_ALIGNMENTS.get(own.get("textarea-horizontal-align", ""), min(aligns, default=0))}
        points = max([18, *(float(size[1]) * _POINTS[size[2]] for size in sizes if size)])
        return Typesetting(points, aligns, _ALIGNMENTS.get(own.get("textarea-vertical-align", ""), 0))


def _lengths(element: Element | None, *names: str) -> list[float]:
    found = (_LENGTH.fullmatch(attribute(element, name)) for name in names)
    return [float(each[1]) * _POINTS[each[2]] if each else 0 for each in found]
