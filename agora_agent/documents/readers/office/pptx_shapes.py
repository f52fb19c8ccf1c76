"""The shapes of a .pptx slide: where each stands and what colour it has, with what it inherits."""

import colorsys
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain

from agora_agent.documents.readers.office.looks import WHITE, rgb_of
from agora_agent.documents.readers.office.ooxml import alternative, text_of
from agora_agent.documents.readers.office.package import Element, Package, attribute, link_id, name_of
from agora_agent.documents.readers.office.shapes import EVERYWHERE, UNIT, Box, Shape, Typesetting

TRUE, FALSE = ("1", "true"), ("0", "false")
_EMU_PER_POINT = 12700
_SHAPES = ("sp", "grpSp", "graphicFrame", "cxnSp", "pic")
_ROLES = {"ctrTitle": "title"} | {role: role for role in ("title", "dt", "ftr", "hdr", "sldNum")}
_ALIGNMENTS = {"ctr": 0.5, "r": 1, "b": 1}


class Design:
    """What a slide gets from its layout, or a layout from its master, or a master from its theme."""

    def __init__(self, package: Package, part: str = "", base: "Design | None" = None) -> None:
        self._package, self._base = package, base
        self._theme: dict[str, str] = dict(base._theme) if base else {}
        root = package.xml(part) if part else package.parse(b"<none/>")
        self._roots: list[Element] = [root, *(base._roots if base else ())]
        # By their index and by their role.
        self._placeholders: dict[str, Shape] = {}
        for theme in map(package.xml, package.linked(part, "theme")):
            colours = theme.iterfind("{*}themeElements/{*}clrScheme/*")
            self._theme |= {name_of(each): _spelt(each[0]) for each in colours if len(each)}
        for roles in root.iter("{*}clrMap", "{*}overrideClrMapping"):
            self._theme |= {role: self._theme.get(name, "") for role, name in roles.items()}
        own = self.shapes(part, root.iterfind("*/{*}spTree/*"))
        self._placeholders = {key: shape for shape in own for key in placeholder_keys(shape.item)}
        for shape in (each for each in own if placeholder_keys(each.item)):
            shape.text, shape.fill = "", shape.fill and ""  # It shows only where a slide uses it.
        self._shapes: list[Shape] = [*(base._shown_on(root) if base else ()), *own]

    def _shown_on(self, page: Element) -> list[Shape]:
        return [] if page.get("showMasterSp") in FALSE else self._shapes

    def backdrop(self, slide: Element) -> list[Shape]:
        found = (each for root in (slide, *self._roots) for each in root.iterfind("{*}cSld/{*}bg/*"))
        if (background := next(found, None)) is None:
            fill: str | None = self._theme.get("bg1", WHITE)
        elif name_of(background) == "bgRef":  # Only a theme's first background is a plain colour.
            fill = self.colour(background) if background.get("idx") == "1001" else ""
        else:
            fill = self.fill(background)
        return [Shape(None, EVERYWHERE, fill=fill), *self._shown_on(slide)]

    def _models(self, shape: Element) -> Iterator[Shape]:
        """The placeholders of the layout and the master that a shape takes after."""
        keys = placeholder_keys(shape)
        if model := next(filter(None, map(self._placeholders.get, keys)), None):
            yield model
        if keys and self._base:
            yield from self._base._models(model.item if model else shape)

    def list_styles(self, shape: Element) -> list[Element]:
        """Its own, and then those that it inherits."""
        holders = [shape, *(model.item for model in self._models(shape))]
        styles = [style for each in holders for style in each.iter("{*}lstStyle")]
        for role in placeholder_keys(shape)[-1:]:
            name = f"{{*}}txStyles/{{*}}{role if role in ('title', 'body') else 'other'}Style"
            styles += [style for root in self._roots for style in root.iterfind(name)]
        return styles

    def usual_ink(self, shape: Element, settings: list[Element]) -> str:
        """The colour of a paragraph's text, where a run has none of its own."""
        styled = (each for each in shape.iter("{*}fontRef") if len(each))
        fills = (each for own in settings for each in own.iter("{*}solidFill", "{*}gradFill"))
        found = next(chain(styled, fills), None)
        return self._theme.get("tx1", "") if found is None else self.colour(found)

    def shapes(
        self, part: str, holder: Iterable[Element], inner: Box = UNIT, outer: Box = UNIT
    ) -> list[Shape]:
        found = []
        for each in holder:
            if name_of(each) == "AlternateContent":
                found += self.shapes(part, alternative(each), inner, outer)
            elif name_of(each) in _SHAPES:
                found.append(self._shape(part, each, inner, outer))
        return found

    def _shape(self, part: str, element: Element, inner: Box, outer: Box) -> Shape:
        names, place = (next(element.iter("{*}" + name), None) for name in ("cNvPr", "xfrm"))
        own = _box(place, "off", "ext")
        box = own.moved(inner, outer) if own else next((e.box for e in self._models(element) if e.box), None)
        shape = Shape(element, box, attribute(names, "id"), is_title="title" in placeholder_keys(element))
        shape.is_hidden = attribute(names, "hidden") in TRUE
        if name_of(element) == "grpSp":
            own = _box(place, "chOff", "chExt")
            shape.members = self.shapes(part, element, *((own, box) if own and box else (inner, outer)))
            return shape
        shape.text = "\n".join(filter(None, map(text_of, element.iter("{*}p"))))
        shape.degrees = int(attribute(place, "rot") or 0) / 60000
        settings = {name_of(each): each for holder in element.iterchildren("{*}spPr") for each in holder}
        shape.flips = attribute(place, "flipH") in TRUE, attribute(place, "flipV") in TRUE
        shape.form = (
            "custom" if "custGeom" in settings else attribute(settings.get("prstGeom"), "prst") or "rect"
        )
        if name_of(element) == "cxnSp" or shape.form == "line" or shape.form[:-1].endswith("Connector"):
            heads = (element.find(f"*/{{*}}ln/{{*}}{end}End") for end in ("head", "tail"))
            first, last = (attribute(head, "type") not in ("", "none") for head in heads)
            start, end = (attribute(element.find(f"*/*/{{*}}{end}Cxn"), "id") for end in ("st", "end"))
            shape.form, shape.heads, shape.glued_to = "line", (first, last), (start, end)
        elif name_of(element) == "graphicFrame":
            shape.fill = ""  # A chart or a table may have any colour, or none.
        else:
            self._paint(part, shape, [*element, *settings.values()])
        return shape

    def _paint(self, part: str, shape: Shape, settings: list[Element]) -> None:
        style = shape.item.find("{*}style/{*}fillRef")
        # A theme's second fill is a faint gradient, and a shape may also show the slide's background.
        is_unknown = attribute(style, "idx") == "2" or shape.item.get("useBgFill") in TRUE
        inherited = "" if is_unknown else None if attribute(style, "idx") in ("", "0") else self.colour(style)
        if inherited is None and any(model.fill is not None for model in self._models(shape.item)):
            inherited = ""
        shape.fill, shape.typesetting = self.fill(settings, inherited), partial(self._typesetting, shape.item)
        paints = [each for paint in settings if name_of(paint).endswith("Fill") for each in paint.iter()]
        shape.is_opaque = not any(map(_lets_through, paints))
        for picture in (each for each in paints if name_of(each) == "blip"):
            link = self._package.links(part).get(link_id(picture))
            shape.picture = partial(self._package.read, link.part if link else "")

    def _typesetting(self, shape: Element) -> Typesetting:
        holders, styles = [shape, *(model.item for model in self._models(shape))], self.list_styles(shape)
        anchor = next(filter(None, (attribute(each.find("*/{*}bodyPr"), "anchor") for each in holders)), "")
        found = [paragraph_settings(paragraph, styles) for paragraph in shape.iter("{*}p")]
        aligns = {next(filter(None, (each.get("algn") for each in settings)), "") for settings in found}
        sizes = (each.get("sz", "") for holder in chain([shape], *found) for each in holder.iter())
        points = max([18, *(int(size) / 100 for size in sizes if size.isdecimal())])
        return Typesetting(points, {_ALIGNMENTS.get(each, 0) for each in aligns}, _ALIGNMENTS.get(anchor, 0))

    def fill(self, holder: Iterable[Element] | None, inherited: str | None = None) -> str | None:
        for each in holder if holder is not None else ():
            if (name := name_of(each)).endswith("Fill"):
                return None if name == "noFill" else self.colour(each) if name == "solidFill" else ""
        return inherited

    def colour(self, holder: Element | None) -> str:
        if holder is None or not len(holder):
            return ""
        rgb = self._theme.get(holder[0].get("val", "")) or _spelt(holder[0])
        changes = tuple((name_of(each), each.get("val", "")) for each in holder[0])
        return _changed(rgb, changes) if rgb and changes else rgb


def paragraph_settings(paragraph: Element, list_styles: list[Element]) -> list[Element]:
    """Its own, and then those that it inherits for its level."""
    own = list(paragraph.iterchildren("{*}pPr"))
    level = f"{{*}}lvl{int(own[0].get('lvl', 0)) + 1 if own else 1}pPr"
    return own + [each for style in list_styles for each in style.iterchildren(level)]


def page_of(presentation: Element) -> Box:
    size = presentation.find("{*}sldSz")
    return Box(0, 0, *(float(attribute(size, side) or "inf") / _EMU_PER_POINT for side in ("cx", "cy")))


def placeholder_keys(shape: Element) -> list[str]:
    """What finds its like in the layout and in the master: its index, and then its role."""
    for mark in shape[0].iter("{*}ph") if len(shape) else ():
        return [*filter(None, [mark.get("idx")]), _ROLES.get(mark.get("type", ""), "body")]
    return []


def _lets_through(paint: Element) -> bool:
    if name_of(paint) in ("alpha", "alphaModFix"):
        return (paint.get("val") or paint.get("amt", "100%")) not in ("100000", "100%")
    return name_of(paint) in ("clrChange", "grpFill")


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
    light = 1 - (1 - light) * shares.get("tint", 1)
    channels = colorsys.hls_to_rgb(hue, min(1, max(0, light)), saturation)
    return bytes(round(255 * each) for each in channels).hex() if shares.get("alpha", 1) > 0.9 else ""


def _box(place: Element | None, start: str, size: str) -> Box | None:
    found = {name_of(each): each for each in (() if place is None else place)}
    if start not in found:
        return None
    sides = ((start, "x"), (start, "y"), (size, "cx"), (size, "cy"))
    x, y, width, height = (float(attribute(found.get(tag), key) or 0) / _EMU_PER_POINT for tag, key in sides)
    return Box(x, y, x + width, y + height)
