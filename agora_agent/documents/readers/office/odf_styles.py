"""What the styles of an OpenDocument text or presentation say."""

import re
from typing import Any

from agora_agent.documents.readers.office.lists import LEVELS, Level, bullet
from agora_agent.documents.readers.office.looks import WHITE, Look, rgb_of, run_shading
from agora_agent.documents.readers.office.odf import CONTENT
from agora_agent.documents.readers.office.package import Element, Package, attribute, name_of

_MAX_INHERITANCE = 10
# Text has settings with the same names as those of what holds it.
_OF_TEXT = {"background-color": "highlight", "opacity": "text-opacity"}


class Styles:
    def __init__(self, package: Package) -> None:
        self.sheet = package.xml("styles.xml" if "styles.xml" in package else CONTENT)
        self._found = {
            (name_of(each), attribute(each, "name") if name_of(each) != "outline-style" else ""): each
            for root in (self.sheet, package.xml(CONTENT))
            for group in root
            for each in group
        }
        self._settings: dict[str, dict[str, str]] = {"": {}}
        self._looks: dict[tuple[str, object, Look], Look] = {}
        self._levels: dict[tuple[str, str], list[Level]] = {}

    def named(self, kind: str, name: str) -> Element:
        """Such as a "master-page". An empty one where there is none."""
        return self._found.get((kind, name), self.sheet.makeelement(kind))

    def of(self, element: Element) -> dict[str, str]:
        """Its settings by their local names."""
        if (name := _style_name(element)) not in self._settings:
            self._settings[name] = self._inherited(name, _MAX_INHERITANCE)
        return self._settings[name]

    def _inherited(self, name: str, depth: int) -> dict[str, str]:
        if (style := self._found.get(("style", name))) is None or not depth:
            return {}
        settings = self._inherited(attribute(style, "parent-style-name"), depth - 1)
        settings |= {key.rpartition("}")[2]: value for key, value in style.items() if "}list-style" in key}
        for group in style:
            own = {key.rpartition("}")[2]: value for key, value in group.items()}
            if name_of(group) == "text-properties":
                own = {_OF_TEXT.get(key, key): value for key, value in own.items()}
            settings |= own
        if attribute(style, "family") != "text" and name_of(next(style.iterancestors())) == "styles":
            settings["name"] = name.replace("_20_", " ")
            ink, is_paragraph = rgb_of(settings.get("color", "")), attribute(style, "family") == "paragraph"
            if ink != WHITE and not (is_paragraph and Look(ink).by_design().ink):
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

    def look(self, element: Element, outer: Look) -> Look:
        if not (name := _style_name(element)):
            return outer
        if (key := (name, element.tag, outer)) not in self._looks:
            self._looks[key] = outer._replace(**self._changes(element))
        return self._looks[key]

    def _changes(self, element: Element) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        if name_of(element) in ("p", "h"):
            changes["shading"] = rgb_of(self.of(element).get("background-color", ""))
        elif (fill := self.fill(element)) is not None:
            changes["paper"] = fill
        for name, value in self.of(element).items():
            match name:
                case "color":
                    changes["ink"] = rgb_of(value)
                case "highlight":
                    changes |= run_shading(rgb_of(value))
                case "font-size" if value.endswith("pt"):
                    changes["points"] = float(value[:-2])
                case "font-name":
                    changes["font"] = attribute(self.named("font-face", value), "font-family") or value
                case "display" if value == "none":
                    changes["is_hidden"] = True
                case "font-weight":
                    changes["is_bold"] = value == "bold" or (value.isdecimal() and int(value) >= 600)
                case "font-style":
                    changes["is_italic"] = value != "normal"
                case "text-line-through-style":
                    changes["is_struck"] = value != "none"
                case "text-position":
                    shifted = "sub" if value.startswith(("sub", "-")) else "sup"
                    changes["position"] = "" if value.startswith("0") else shifted
        return changes

    def levels(self, name: str, kind: str = "list-style") -> list[Level]:
        """Those of a list, or with "outline-style" those of the headings."""
        if (kind, name) not in self._levels:
            found = {attribute(each, "level"): each for each in self.named(kind, name)}
            otherwise = Level("") if found or kind != "list-style" else Level()
            self._levels[kind, name] = [
                _level(found[str(number)], number) if str(number) in found else otherwise
                for number in range(1, LEVELS + 1)
            ]
        return self._levels[kind, name]


def _style_name(element: Element) -> str:
    name = attribute(element, "style-name")
    if not name and name_of(element) == "table-cell":
        return attribute(element.getparent(), "default-cell-style-name")
    return name


def _level(level: Element, number: int) -> Level:
    if name_of(level).endswith(("bullet", "image")):
        settings = level.find("{*}text-properties")
        font = attribute(settings, "font-family") or attribute(settings, "font-name")
        return bullet(attribute(level, "bullet-char"), font)
    if not (digits := attribute(level, "num-format")):
        return Level("")
    first = max(number - int(attribute(level, "display-levels") or 1), 0) + 1
    numbers = ".".join(f"%{each}" for each in range(first, number + 1))
    template = attribute(level, "num-prefix") + numbers + attribute(level, "num-suffix")
    template = re.sub(r"(%\d+)%", r"\1", attribute(level, "num-list-format")) or template
    return Level(template, digits.partition(",")[0], int(attribute(level, "start-value") or 1))
