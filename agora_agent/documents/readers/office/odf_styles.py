"""What the styles of an OpenDocument text or presentation say."""

from itertools import islice

from agora_agent.documents.readers.office import asides
from agora_agent.documents.readers.office.colours import WHITE, Look, fill_mark, mark_tree, rgb_of
from agora_agent.documents.readers.office.odf import CONTENT, TEXT, text_of
from agora_agent.documents.readers.office.package import Element, Package, attribute, name_of, write_inside
from agora_agent.documents.readers.symbols import in_unicode, tick_in

_MAX_INHERITANCE = 10
# Text has settings with the same names as those of what holds it.
_OF_TEXT = {"background-color": "highlight", "opacity": "text-opacity"}
_NOT_SHOWN = ("desc", "title", "creator", "date", "note-citation", "binary-data")


def _font_of(bullet: Element) -> str:
    settings = bullet.find("{*}text-properties")
    return attribute(settings, "font-family") or attribute(settings, "font-name")


class Styles:
    def __init__(self, package: Package) -> None:
        roots = [package.xml(part) for part in ("styles.xml", CONTENT) if part in package]
        self._styles = {
            attribute(each, "name"): each for root in roots for each in root.iterfind("*/{*}style")
        }
        faces = (each for root in roots for each in root.iterfind("*/{*}font-face"))
        self._fonts = {attribute(each, "name"): attribute(each, "font-family") for each in faces}
        self._ticks = {
            attribute(next(each.iterancestors()), "name"): tick_in(
                attribute(each, "bullet-char"), _font_of(each)
            )
            for root in roots
            for each in root.iterfind(f"*/*/{TEXT}list-level-style-bullet[@{TEXT}level='1']")
        }
        self._settings: dict[str, dict[str, str]] = {"": {}}

    def of(self, element: Element) -> dict[str, str]:
        """Its settings by their local names."""
        name = attribute(element, "style-name")
        if not name and name_of(element) == "table-cell":
            name = attribute(element.getparent(), "default-cell-style-name")
        if name not in self._settings:
            self._settings[name] = self._inherited(name, _MAX_INHERITANCE)
        return self._settings[name]

    def _inherited(self, name: str, depth: int) -> dict[str, str]:
        if (style := self._styles.get(name)) is None or not depth:
            return {}
        settings = self._inherited(attribute(style, "parent-style-name"), depth - 1)
        for group in style:
            own = {key.rpartition("}")[2]: value for key, value in group.items()}
            if name_of(group) == "text-properties":
                own = {_OF_TEXT.get(key, key): value for key, value in own.items()}
            settings |= own
        is_design = attribute(style, "family") != "text" and name_of(next(style.iterancestors())) == "styles"
        if is_design and rgb_of(settings.get("color", "")) != WHITE:
            settings.pop("color", None)
        return settings

    def fill(self, element: Element) -> str | None:
        """None where it has none, and "" for a picture or a gradient."""
        settings = self.of(element)
        if (kind := settings.get("fill", "solid" if "fill-color" in settings else "none")) == "none":
            return rgb_of(settings.get("background-color", "")) or None
        is_plain = kind == "solid" and settings.get("opacity", "100%") == "100%"
        return rgb_of(settings.get("fill-color", "")) if is_plain else ""

    def heads(self, line: Element) -> tuple[bool, bool]:
        return bool(self.of(line).get("marker-start")), bool(self.of(line).get("marker-end"))

    def mark(self, holder: Element, look: Look) -> None:
        """Marks symbols, raised text, colours and hidden text."""
        for span in holder.iter(TEXT + "span", TEXT + "p"):
            settings = self.of(span)
            if font := settings.get("font-name"):
                span.text = in_unicode(span.text or "", self._fonts.get(font, font))
            position = settings.get("text-position", "0")
            if not position.startswith("0") and (span.text or "").strip() not in ("", *asides.ORDINALS):
                write_inside(span, *(asides.LOWERED if position.startswith(("sub", "-")) else asides.RAISED))
        mark_tree(holder, look, self._look)
        for listing in holder.iter(TEXT + "list"):
            for words in listing.iterfind(f"{TEXT}list-item/{TEXT}p[1]"):
                write_inside(words, self._ticks.get(attribute(listing, "style-name"), ""), "")
        for cell in holder.iter("{*}table-cell"):
            for words in islice(cell.iter(TEXT + "p", TEXT + "h"), 1):
                write_inside(words, fill_mark(self.fill(cell)), "")

    def _look(self, element: Element, outer: Look) -> Look:
        name, settings = name_of(element), self.of(element)
        if name in _NOT_SHOWN:
            return Look()
        if name == "section" and attribute(element, "display") == "none":
            return outer._replace(is_hidden=True)
        if not settings:
            return outer
        if name in ("p", "h"):
            outer = outer._replace(shading=rgb_of(settings.get("background-color", "")))
        elif (fill := self.fill(element)) is not None:
            outer = outer._replace(paper=fill)
        size = settings.get("font-size", "")
        return outer._replace(
            ink=rgb_of(settings["color"]) if "color" in settings else outer.ink,
            highlight=rgb_of(settings["highlight"]) if "highlight" in settings else outer.highlight,
            points=float(size[:-2]) if size.endswith("pt") else outer.points,
            is_hidden=outer.is_hidden or settings.get("display") == "none",
        )

    def spell_emphasis(self, holder: Element) -> None:
        """Strike-through and links, for text that does not go through anydoc."""
        for each in holder.iter(TEXT + "span", TEXT + "p", TEXT + "a"):
            if self.of(each).get("text-line-through-style", "none") != "none" and text_of(each).strip():
                write_inside(each, *asides.STRUCK)
            write_inside(each, "", asides.address_after(text_of(each), attribute(each, "href")))
