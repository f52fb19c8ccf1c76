"""What a page's styles say of its text: its emphasis, its colours, and whether it is shown at all."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache, partial

import cssselect
from lxml import etree

from agora_agent.documents.readers.office.looks import WHITE, Look, rgb_of
from agora_agent.documents.readers.office.package import Element

Settings = dict[str, str]

# Comments, and rules such as those for print or for phones.
_NOT_APPLIED = re.compile(
    r"/\*.*?(?:\*/|\Z)|<!--|-->|@[^{};]*+(?:;|\{(?:[^{}]++|\{[^{}]*+\})*+\})?", re.DOTALL
)
_FOR_EVERY_SCREEN = re.compile(r"@media\s+(?:only\s+)?(?:screen|all)\s*\{")
_SETTING = re.compile(
    r"(?<![\w-])(color|background(?:-color|-image)?|display|visibility|opacity|overflow|transform"
    r"|font(?:-size|-family|-weight|-style)?"
    r"|(?:max-)?(?:height|width)|(?:margin-)?left|top|text-indent|vertical-align"
    r"|text-decoration(?:-line)?|white-space|list-style(?:-type)?)\s*:\s*([^;!]*)(!?)"
)
_LENGTH = re.compile(r"(-?\d*\.?\d+)(px|pt|r?em|%|)")
_COLOUR = re.compile(r"(rgb|hsl)a?\(([^()]*)\)|#?\w+")
_VARIABLE = re.compile(r"(?<![\w-])(--[\w-]+)\s*:\s*([^;{}]*)")
_USE = re.compile(r"var\(\s*(--[\w-]+)\s*(?:,([^()]*))?\)")
_CONTENT = re.compile(r"""(?<![\w-])content\s*:\s*(["'])(.*?)\1""")
_ESCAPE = re.compile(r"\\(0?[0-9a-fA-F]{1,5}) ?")
_SHRUNK = re.compile(r"scale[xy]?\(\s*0(?:\.0+)?\s*[,)]")
_OFF_THE_PAGE_POINTS = -700
_INLINE = {"span", "font", "mark", "b", "strong", "i", "em", "u"}
# What a browser does with a tag that no rule styles.
_OF_TAGS = {
    ("b", "strong"): {"font-weight": "bold"},
    ("i", "em", "cite", "dfn", "var"): {"font-style": "italic"},
    ("s", "strike"): {"text-decoration": "line-through"},
    ("code", "kbd", "samp", "tt", "sup", "sub"): {},
    ("mark",): {"background": "yellow"},
    ("pre", "textarea"): {"white-space": "pre"},
}
_OF_ATTRIBUTES = {
    "color": "color",
    "text": "color",
    "bgcolor": "background",
    "background": "background-image",
    "face": "font-family",
}
_DIGITS = {"lower-alpha": "a", "lower-latin": "a", "upper-alpha": "A", "lower-roman": "i", "upper-roman": "I"}
_FONT = re.compile(r"""["']?([\w ]*)""")
_MAX_RAISED_CHARS, _MAX_VALUE_CHARS = 12, 200
_CLASS = re.compile(r"' ([\w-]+) '")


def settings_in(root: Element, sheet: str) -> dict[Element, Settings]:
    """Those that each element has itself, from the page's rules, its `style` and HTML's old attributes."""
    found: dict[Element, Settings] = defaultdict(dict)
    for tags, usual in _OF_TAGS.items():
        for element in root.iter(*tags):
            found[element] |= usual
    for name, setting in _OF_ATTRIBUTES.items():
        for element in root.iterfind(f".//*[@{name}]"):
            found[element][setting] = element.get(name, "").lower()
    for element in root.iterfind(".//*[@hidden]"):
        found[element]["display"] = "none"
    for element in root.iterfind(".//a[@href]"):
        found[element]["color"] = "blue"
    sheet = _NOT_APPLIED.sub("", _FOR_EVERY_SCREEN.sub("", sheet))
    own = {element: element.get("style", "") for element in root.iterfind(".//*[@style]")}
    variables = dict(_VARIABLE.findall(";".join([sheet, *own.values()])))
    resolved = partial(_USE.sub, lambda use: variables.get(use[1], use[2] or "")[:_MAX_VALUE_CHARS])
    # A book's style sheet has hundreds of classes, of which a chapter uses a few.
    classes = {name for names in root.xpath("//@class") for name in names.split()}
    rules = [(path, settings) for path, settings in _rules(resolved(sheet)) if _may_match(path.path, classes)]
    styled = [(element, settings) for path, settings in rules for element in _matches(root, path)]
    styled += [(element, _settings(resolved(style))) for element, style in own.items()]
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
        if name == "font":
            name, value = (
                "font-size",
                next((each[0] for each in _LENGTH.finditer(value) if each[2]), "medium"),
            )
        found[bool(mark)][re.sub("-(?:color|line|type)$", "", name)] = value.strip()
    return found


@lru_cache(maxsize=4)
def _rules(sheet: str) -> list[tuple[etree.XPath, tuple[Settings, Settings]]]:
    """The least specific first."""
    rules, translator = [], cssselect.HTMLTranslator()
    for rule in sheet.split("}"):
        selectors, _, declarations = rule.rpartition("{")
        if not (any(_settings(declarations)) or _CONTENT.search(declarations)):
            continue
        with suppress(cssselect.SelectorError, etree.XPathError, RecursionError):
            for selector in cssselect.parse(selectors):
                path = etree.XPath(translator.selector_to_xpath(selector))
                rules.append((selector.specificity(), path, _declared(selector, declarations)))
    return [rule[1:] for rule in sorted(rules, key=lambda rule: rule[0])]


def _declared(selector: cssselect.Selector, declarations: str) -> tuple[Settings, Settings]:
    """What a rule writes before or after an element is given as the setting "before" or "after"."""
    if selector.pseudo_element:
        content = "".join(text for _, text in _CONTENT.findall(declarations))
        content = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), content)
        return {str(selector.pseudo_element): content if content.isprintable() else ""}, {}
    usual, important = _settings(declarations)
    # The colour of every paragraph or heading is no news, unless it may hide them.
    is_design = not any(selector.specificity()[:2]) and _colour(usual.get("color", ""))[0] not in ("", WHITE)
    return usual | {"color": "design"} if is_design else usual, important


def digits(settings: Settings) -> str:
    """How a list spells its first number."""
    return _DIGITS.get(settings.get("list-style", "").partition(" ")[0], "1")


def _position(element: Element, settings: Settings) -> str:
    """Many programs raise a few characters by a style, and not by their tag."""
    is_short = element.tag == "span" and not len(element) and len(element.text or "") <= _MAX_RAISED_CHARS
    if element.tag in ("sup", "sub") or not is_short:
        return str(element.tag) if element.tag in ("sup", "sub") else ""
    shift = settings.get("top", "")
    if settings.get("vertical-align") == "super" or re.fullmatch(r"-0?\.[2-6]\d*em", shift):
        return "sup"
    return "sub" if settings.get("vertical-align") == "sub" or re.fullmatch(r"0?\.[2-6]\d*em", shift) else ""


def fill(settings: Settings) -> str | None:
    """None where it has none, and "" for a picture or a gradient."""
    background = settings.get("background", "")
    if settings.get("background-image", "none") != "none" or re.search(r"(?:url|gradient)\(", background):
        return ""
    colours = (_colour(each[0]) for each in _COLOUR.finditer(background))
    colour, opacity = next((each for each in colours if each[0]), ("", 0))
    return None if not (colour and opacity) else colour if opacity > 0.9 else ""


def look_of(element: Element, settings: Settings, outer: Look) -> Look:
    return _look_of(str(element.tag), tuple(settings.items()), _position(element, settings), outer)


@lru_cache(maxsize=1024)
def _look_of(tag: str, items: tuple[tuple[str, str], ...], position: str, outer: Look) -> Look:
    settings = dict(items)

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
        or bool(_SHRUNK.search(settings.get("transform", "")))
        or min(opacity, points("opacity", 1)) < 0.05
        or (room <= 1 and settings.get("overflow") == "hidden")
        or min(points(name, 0) for name in ("left", "top", "margin-left", "text-indent"))
        < _OFF_THE_PAGE_POINTS
    )
    visibility = settings.get("visibility")
    size = points("font-size", outer.points if settings.get("font-size", "inherit") == "inherit" else 12)
    font, weight = _FONT.match(settings.get("font-family", "")), settings.get("font-weight", "inherit")
    return outer._replace(
        ink=outer.ink if settings.get("color", "inherit") in ("inherit", "currentcolor") else ink,
        is_invisible=visibility in ("hidden", "collapse") or (outer.is_invisible and visibility != "visible"),
        points=size,
        font=(font and font[1]) or outer.font,
        is_hidden=outer.is_hidden or is_hidden,
        is_bold=outer.is_bold if weight == "inherit" else weight.startswith(("bold", *"6789")),
        is_italic=settings.get("font-style", "italic" if outer.is_italic else "") in ("italic", "oblique"),
        is_struck=outer.is_struck or "line-through" in settings.get("text-decoration", ""),
        is_code=outer.is_code or tag in ("code", "kbd", "samp", "tt"),
        position=position or outer.position,
    )


def _colour(value: str) -> tuple[str, float]:
    """With its opacity."""
    if not (found := _COLOUR.match(value)) or value == "transparent":
        return "", float(not found)
    if not found[1]:
        return rgb_of(found[0]), 1
    numbers = [(float(each), unit) for each, unit in re.findall(r"(\d*\.?\d+)(%?)", found[2])]
    channels = ",".join(f"{number:.0f}{unit}" for number, unit in numbers[:3])
    opacity = next((number / 100 if unit else number for number, unit in numbers[3:]), 1)
    return rgb_of(f"{found[1]}({channels})"), opacity
