"""The shapes of a .pptx slide: where each stands and what colour it has, with what it inherits."""

import colorsys
from functools import lru_cache

from agora_agent.documents.readers.office.colours import WHITE, Look, fill_mark, rgb_of
from agora_agent.documents.readers.office.ooxml import text_of
from agora_agent.documents.readers.office.package import Element, Package, attribute, name_of
from agora_agent.documents.readers.office.shapes import (
    BLOCK_ARROWS,
    DIAGONAL,
    EVERYWHERE,
    UNIT,
    Box,
    Line,
    Shape,
)

_EMU_PER_POINT = 12700
_SHAPES = [f"{{*}}{name}" for name in ("sp", "grpSp", "graphicFrame", "cxnSp", "pic", "AlternateContent")]
_TRUE = ("1", "true")


class Design:
    """What a slide gets from its layout, its master and their theme."""

    def __init__(self, package: Package, layout: str) -> None:
        masters = package.linked(layout, "slideMaster") if layout else []
        self._roots = [package.xml(part) for part in [layout, *masters] if part]
        themes = (package.xml(part) for master in masters for part in package.linked(master, "theme"))
        colours = (each for theme in themes for each in theme.iterfind("{*}themeElements/{*}clrScheme/*/*"))
        self._theme = {name_of(next(each.iterancestors())): _spelt(each) for each in colours}
        roles = (
            role for root in self._roots[::-1] for each in root.iter("{*}clrMap") for role in each.items()
        )
        self._theme |= {role: self._theme.get(name, "") for role, name in roles}
        size = package.xml(package.main_part()).find("{*}sldSz")
        width, height = (float(attribute(size, side) or "inf") / _EMU_PER_POINT for side in ("cx", "cy"))
        self.page = Box(0, 0, width, height)
        self._places: dict[str, Box] = {}
        self._backdrop: list[Shape] = []
        for root in self._roots[::-1]:
            for shape in self.shapes(next(root.iter("{*}spTree"), root)):
                keys = _placeholder_keys(shape.item)
                self._places |= dict.fromkeys(keys, shape.box) if shape.box else {}
                self._backdrop.append(shape)

    def backdrop(self, slide: Element) -> list[Shape]:
        found = (each for root in (slide, *self._roots) for each in root.iterfind("{*}cSld/{*}bg/*"))
        background = next(found, None)
        if background is None:
            fill: str | None = self._theme.get("bg1", WHITE)
        elif name_of(background) == "bgRef":  # Only a theme's first background is a plain colour.
            fill = self._colour(background) if background.get("idx") == "1001" else ""
        else:
            fill = self._fill(background)
        return [Shape(None, EVERYWHERE, fill=fill), *self._backdrop]

    def shapes(self, holder: Element, inner: Box = UNIT, outer: Box = UNIT) -> list[Shape]:
        return [self._shape(each, inner, outer) for each in holder.iterchildren(*_SHAPES)]

    def _shape(self, element: Element, inner: Box, outer: Box) -> Shape:
        names, place = (next(element.iter("{*}" + name), None) for name in ("cNvPr", "xfrm"))
        own, keys = _box(place, "off", "ext"), _placeholder_keys(element)
        box = own.moved(inner, outer) if own else next(filter(None, map(self._places.get, keys)), None)
        shape = Shape(element, box, attribute(names, "id"), is_title="title" in keys)
        shape.is_hidden = attribute(names, "hidden") in _TRUE
        if name_of(element) == "grpSp":
            own = _box(place, "chOff", "chExt")
            shape.members = self.shapes(element, *((own, box) if own and box else (inner, outer)))
            for member in shape.members:
                member.is_hidden |= shape.is_hidden
            return shape
        shape.text = "\n".join(filter(None, map(text_of, element.iter("{*}p"))))
        shape.line = _line(element, place, box) if box and place is not None else None
        if name_of(element) == "pic":
            shape.fill = ""
        elif name_of(element) == "sp":
            style = element.find("{*}style/{*}fillRef")
            inherited = self._colour(style) if attribute(style, "idx") not in ("", "0") else None
            shape.fill = self._fill(element.find("{*}spPr"), inherited)
            shape.is_rectangle = attribute(element.find("{*}spPr/{*}prstGeom"), "prst") == "rect"
        return shape

    def mark(self, shape: Element, look: Look) -> None:
        """Marks the colours of its text and its cells."""
        for cell in list(shape.iter("{*}tc")) or [shape]:
            # A cell's style may fill it.
            fill = None if cell is shape else self._fill(cell.find("{*}tcPr"))
            own = look if cell is shape else look._replace(paper=fill or "")
            for words in cell.iter("{*}t"):
                run = next(words.itersiblings("{*}rPr", preceding=True), words)
                ink, highlight = (self._colour(run.find("{*}" + name)) for name in ("solidFill", "highlight"))
                points = int(run.get("sz", 1200)) / 100
                words.text = own._replace(ink=ink, highlight=highlight, points=points).marked(words.text)
            write_into(cell, fill_mark(fill))

    def _fill(self, holder: Element | None, inherited: str | None = None) -> str | None:
        for each in holder if holder is not None else ():
            if (name := name_of(each)).endswith("Fill"):
                return None if name == "noFill" else self._colour(each) if name == "solidFill" else ""
        return inherited

    def _colour(self, holder: Element | None) -> str:
        if holder is None or not len(holder):
            return ""
        rgb = self._theme.get(holder[0].get("val", "")) or _spelt(holder[0])
        changes = tuple((name_of(each), each.get("val", "")) for each in holder[0])
        return _changed(rgb, changes) if rgb and changes else rgb


def write_into(shape: Element, text: str) -> None:
    """At the start of its first paragraph."""
    if text and (paragraph := next(shape.iter("{*}p"), None)) is not None:
        namespace = str(paragraph.tag).removesuffix("p")
        run, words = paragraph.makeelement(namespace + "r"), paragraph.makeelement(namespace + "t")
        run.append(words)
        words.text = text
        paragraph.insert(len(paragraph.findall("{*}pPr")), run)


def _spelt(colour: Element) -> str:
    return rgb_of(colour.get("lastClr") or colour.get("val", ""))


@lru_cache(maxsize=256)
def _changed(rgb: str, changes: tuple[tuple[str, str], ...]) -> str:
    """Lighter or darker. What shines through a colour is not known."""
    shares = {
        name: float(value[:-1]) / 100 if "%" in value else int(value or 0) / 1e5 for name, value in changes
    }
    hue, light, saturation = colorsys.rgb_to_hls(*(each / 255 for each in bytes.fromhex(rgb)))
    light = light * shares.get("lumMod", shares.get("shade", 1)) + shares.get("lumOff", 0)
    channels = colorsys.hls_to_rgb(hue, min(1, max(0, light)), saturation)
    return bytes(round(255 * each) for each in channels).hex() if shares.get("alpha", 1) > 0.9 else ""


def _placeholder_keys(shape: Element) -> list[str]:
    """What finds its like in the layout, and then in the master."""
    return [
        key
        for mark in shape.iterfind("*/{*}nvPr/{*}ph")
        for key in (mark.get("idx"), mark.get("type", "body").replace("ctrTitle", "title"))
        if key
    ]


def _box(place: Element | None, start: str, size: str) -> Box | None:
    if place is None or place.find("{*}" + start) is None:
        return None
    sides = ((start, "x"), (start, "y"), (size, "cx"), (size, "cy"))
    x, y, width, height = (
        float(attribute(place.find("{*}" + tag), key) or 0) / _EMU_PER_POINT for tag, key in sides
    )
    return Box(x, y, x + width, y + height)


def _line(element: Element, place: Element, box: Box) -> Line | None:
    form = attribute(element.find("{*}spPr/{*}prstGeom"), "prst")
    turn = (place.get("flipH") in _TRUE, place.get("flipV") in _TRUE), int(place.get("rot", 0)) / 60000
    if way := BLOCK_ARROWS.get(form.removesuffix("Arrow")):
        return Line(box.ends(way, *turn))
    if name_of(element) != "cxnSp" and form != "line" and not form[:-1].endswith("Connector"):
        return None
    heads = (attribute(element.find(f"{{*}}spPr/{{*}}ln/{{*}}{end}End"), "type") for end in ("head", "tail"))
    first, last = (kind not in ("", "none") for kind in heads)
    start, end = (attribute(element.find(f"*/*/{{*}}{end}Cxn"), "id") for end in ("st", "end"))
    return Line(box.ends(DIAGONAL, *turn), (first, last), (start, end))
