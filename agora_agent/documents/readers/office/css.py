"""What a page's styles say of its text: its colours, its position, and whether it is shown at all."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache

import cssselect
from lxml import etree

from agora_agent.documents.readers.office.colours import WHITE, Look, rgb_of
from agora_agent.documents.readers.office.package import Element

Settings = dict[str, str]

# Comments, and rules such as those for print or for phones.
_NOT_APPLIED = re.compile(
    r"/\*.*?(?:\*/|\Z)|<!--|-->|@[^{};]*+(?:;|\{(?:[^{}]++|\{[^{}]*+\})*+\})?", re.DOTALL
)
_FOR_EVERY_SCREEN = re.compile(r"@media\s+(?:only\s+)?(?:screen|all)\s*\{")
_SETTING = re.compile(
    r"(?<![\w-])(color|background(?:-color|-image)?|display|visibility|opacity|overflow|font-(?:size|family)"
    r"|(?:max-)?(?:height|width)|(?:margin-)?left|top|text-indent|vertical-align)\s*:\s*([^;!]*)(!?)"
)
_LENGTH = re.compile(r"(-?\d*\.?\d+)(px|pt|r?em|%|)")
_COLOUR = re.compile(r"rgba?\(([\d\s,]+?)(?:[,/]\s*(0?\.\d+|[01]))??\s*\)|#?\w+")
_OFF_THE_PAGE_POINTS = -700
_INLINE = {"span", "font", "mark", "b", "strong", "i", "em", "u"}
_CLASS = re.compile(r"' ([\w-]+) '")


def settings_in(root: Element, sheet: str) -> dict[Element, Settings]:
    """Those that each element has itself, from the page's rules, its `style` and HTML's old attributes."""
    found: dict[Element, Settings] = defaultdict(dict)
    for name, setting in (("color", "color"), ("bgcolor", "background"), ("background", "background-image")):
        for element in root.iterfind(f".//*[@{name}]"):
            found[element][setting] = element.get(name, "").lower()
    for element in root.iterfind(".//*[@hidden]"):
        found[element]["display"] = "none"
    # A book's style sheet has hundreds of classes, of which a chapter uses a few.
    classes = {name for names in root.xpath("//@class") for name in names.split()}
    rules = [(path, settings) for path, settings in _rules(sheet) if _may_match(path.path, classes)]
    styled = [(element, settings) for path, settings in rules for element in _matches(root, path)]
    styled += [(element, _settings(element.get("style", ""))) for element in root.iterfind(".//*[@style]")]
    for is_important in (False, True):
        for element, settings in styled:
            found[element] |= settings[is_important]
    return found


def _may_match(path: str, classes: set[str]) -> bool:
    return "not(" in path or classes.issuperset(_CLASS.findall(path))


def _matches(root: Element, path: etree.XPath) -> list[Element]:
    with suppress(etree.XPathError):
        return list(path(root))
    return []


@lru_cache(maxsize=256)
def _settings(declarations: str) -> tuple[Settings, Settings]:
    """The ordinary ones, and those that are marked as important."""
    found: tuple[Settings, Settings] = {}, {}
    for name, value, mark in _SETTING.findall(declarations.lower()):
        found[bool(mark)][name.replace("background-color", "background")] = value.strip()
    return found


@lru_cache(maxsize=4)
def _rules(sheet: str) -> list[tuple[etree.XPath, tuple[Settings, Settings]]]:
    """The least specific first."""
    rules, translator = [], cssselect.HTMLTranslator()
    for rule in _NOT_APPLIED.sub("", _FOR_EVERY_SCREEN.sub("", sheet)).split("}"):
        selectors, _, declarations = rule.rpartition("{")
        if any(settings := _settings(declarations)):
            with suppress(cssselect.SelectorError, etree.XPathError, RecursionError):
                rules += [
                    (
                        each.specificity(),
                        etree.XPath(translator.selector_to_xpath(each)),
                        settings if any(each.specificity()[:2]) else _as_design(settings),
                    )
                    for each in cssselect.parse(selectors)
                    if not each.pseudo_element
                ]
    return [rule[1:] for rule in sorted(rules, key=lambda rule: rule[0])]


def _as_design(settings: tuple[Settings, Settings]) -> tuple[Settings, Settings]:
    """The colour of every paragraph or heading is no news, unless it may hide them."""
    is_plain = _colour(settings[0].get("color", ""))[0] in ("", WHITE)
    return settings if is_plain else (settings[0] | {"color": "gray"}, settings[1])


def position(settings: Settings) -> str:
    """Many programs raise text by a style, and not by its tag."""
    shift = settings.get("top", "")
    if settings.get("vertical-align") == "super" or re.fullmatch(r"-0?\.[2-6]\d*em", shift):
        return "sup"
    return "sub" if settings.get("vertical-align") == "sub" or re.fullmatch(r"0?\.[2-6]\d*em", shift) else ""


def fill(settings: Settings) -> str | None:
    """None where it has none, and "" for a picture or a gradient."""
    background = settings.get("background", "")
    if settings.get("background-image", "none") != "none" or re.search(r"(?:url|gradient)\(", background):
        return ""
    colour, opacity = _colour(background)
    return None if not (colour and opacity) else colour if opacity > 0.9 else ""


def look_of(settings: Settings, outer: Look, tag: str) -> Look:
    def points(name: str, otherwise: float) -> float:
        found = _LENGTH.fullmatch(settings.get(name, ""))
        units = {"pt": 1, "em": outer.points, "%": outer.points / 100, "rem": 12}
        return float(found[1]) * units.get(found[2], 0.75) if found else otherwise

    (ink, opacity), behind = _colour(settings.get("color", "")), fill(settings)
    if behind and tag in _INLINE:
        outer = outer._replace(highlight=behind)
    elif behind and tag in ("p", "li"):
        outer = outer._replace(highlight="", shading=behind)
    elif behind is not None:
        outer = outer._replace(highlight="", shading="", paper=behind)
    room = min(points(name, 9) for name in ("height", "max-height", "width", "max-width"))
    is_hidden = (
        settings.get("display") == "none"
        or settings.get("visibility") in ("hidden", "collapse")
        or min(opacity, points("opacity", 1)) < 0.05
        or (room <= 1 and settings.get("overflow") == "hidden")
        or min(points(name, 0) for name in ("left", "top", "margin-left", "text-indent"))
        < _OFF_THE_PAGE_POINTS
    )
    size = points("font-size", outer.points if settings.get("font-size", "inherit") == "inherit" else 12)
    return outer._replace(ink=ink or outer.ink, points=size, is_hidden=outer.is_hidden or is_hidden)


def _colour(value: str) -> tuple[str, float]:
    """With its opacity."""
    if not (found := _COLOUR.match(value)) or value == "transparent":
        return "", float(not found)
    channels = re.findall(r"\d+", found[1] or "")
    opacity = found[2] or "".join(channels[3:4]) or 1
    return rgb_of(f"rgb({','.join(channels[:3])})" if channels else found[0]), float(opacity)
