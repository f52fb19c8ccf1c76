"""What the styles, settings and lists of a .docx file say of its paragraphs and runs."""

import re
from collections import defaultdict
from functools import cached_property
from typing import Any

from agora_agent.documents.readers.office.flow import Role
from agora_agent.documents.readers.office.lists import INDENT, LEVELS, OTHER_DIGITS, Level, Numbering, bullet
from agora_agent.documents.readers.office.looks import BLACK, WHITE, Look, rgb_of, run_shading
from agora_agent.documents.readers.office.package import Element, Package, attribute, name_of
from agora_agent.documents.readers.office.word import role_of

OFF = ("0", "false", "off")
_MAX_INHERITANCE = 20
_SWITCHES = {"b": "is_bold", "i": "is_italic", "strike": "is_struck", "vanish": "is_hidden"}
_POSITIONS = {"superscript": "sup", "subscript": "sub"}
_DIGITS = {"decimalZero": "01", "lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_DIGITS |= {"russianLower": "а", "russianUpper": "А", "hebrew1": "א", "chineseCounting": "一"}
_IN_FIGURES = re.compile(r"decimal\w*|ordinal|numberInDash|custom|")
_NUMBER = re.compile(r"-?\d{1,9}")


def value_of(holder: Element | None, name: str) -> str:
    """That of one of its settings."""
    return "" if holder is None else attribute(next(holder.iterchildren("{*}" + name), None), "val")


def number_of(holder: Element | None, name: str, otherwise: int) -> int:
    found = _NUMBER.match(value_of(holder, name))
    return int(found[0]) if found else otherwise


def fill_of(shading: Element | None) -> str:
    """A pattern lays so much of its own colour over the fill."""
    pattern, fill = attribute(shading, "val").replace("solid", "pct100"), rgb_of(attribute(shading, "fill"))
    if not pattern.startswith("pct"):
        return fill
    share, over = int(pattern[3:]) / 100, bytes.fromhex(rgb_of(attribute(shading, "color")) or BLACK)
    return bytes(
        round(a + (b - a) * share) for a, b in zip(bytes.fromhex(fill or WHITE), over, strict=True)
    ).hex()


class Styles:
    def __init__(self, package: Package, main: str) -> None:
        self._package, self._main = package, main
        sheets = [
            package.parse(_without_tables(package.read(part))) for part in package.linked(main, "styles")
        ]
        self._styles = {attribute(each, "styleId"): each for sheet in sheets for each in sheet}
        self._defaults = [each for sheet in sheets for each in sheet.iterfind("{*}docDefaults/*")]
        self._normal = next((key for key, each in self._styles.items() if _is_normal(each)), "")
        # Most runs and paragraphs have the settings of an earlier one.
        self._runs: dict[tuple[object, ...], Look] = {}
        self._paragraphs: dict[tuple[str, Look], tuple[Look, Role, dict[str, Element]]] = {}
        self._levels: dict[str, tuple[str, list[Level], dict[str, int]]] = {}
        self._numberings: dict[str, Numbering] = defaultdict(Numbering)

    def run(self, settings: Element, look: Look) -> Look:
        key = (look, *[(each.tag, *each.items()) for each in settings.iterdescendants()])
        if key not in self._runs:
            styles = self._lineage(value_of(settings, "rStyle"))
            self._runs[key] = _applied([*_settings(styles, "rPr"), *settings], look)
        return self._runs[key]

    def paragraph(self, settings: Element | None, outer: Look) -> tuple[Look, Role]:
        """Counts it, if it is a list's item."""
        own = {} if settings is None else {name_of(each): each for each in settings}
        style = attribute(own.get("pStyle"), "val") or self._normal
        if (style, outer) not in self._paragraphs:
            self._paragraphs[style, outer] = self._paragraph_style(style, outer)
        look, role, inherited = self._paragraphs[style, outer]
        if "shd" in own:
            look = look._replace(shading=fill_of(own["shd"]))
        if (outline := own.get("outlineLvl", inherited.get("outlineLvl"))) is not None:
            level = int(attribute(outline, "val") or 9)
            role = role._replace(heading=level + 1 if level < 9 else 0)
        if ("numPr" in own or "numPr" in inherited) and not _is_deleted(own.get("rPr")):
            role = role._replace(prefix=self._marker(style, own.get("numPr"), inherited.get("numPr")))
        return look, role

    def _paragraph_style(self, key: str, outer: Look) -> tuple[Look, Role, dict[str, Element]]:
        styles = [*self._defaults, *self._lineage(key)]
        settings = {name_of(each): each for each in _settings(styles, "pPr")}
        look = _applied(_settings(styles, "rPr"), outer)._replace(shading=fill_of(settings.get("shd")))
        return look.by_design(), role_of(value_of(self._styles.get(key), "name")), settings

    def _lineage(self, key: str) -> list[Element]:
        """A style, after those that it is based on."""
        line: list[Element] = []
        while key and key in self._styles and len(line) < _MAX_INHERITANCE:
            line.insert(0, self._styles[key])
            key = value_of(line[0], "basedOn")
        return line

    def _marker(self, style: str, own: Element | None, inherited: Element | None) -> str:
        key = value_of(own, "numId") or value_of(inherited, "numId")
        if key == "0" or ("num", key) not in self._lists:
            return ""
        if key not in self._levels:
            self._levels[key] = self._read_list(self._lists["num", key])
        kind, levels, depths = self._levels[key]
        depth = min(
            max(number_of(own, "ilvl", depths.get(style, number_of(inherited, "ilvl", 0))), 0), LEVELS
        )
        marker = self._numberings[kind].next_marker(levels, depth)
        return marker and INDENT * depth + marker

    @cached_property
    def _lists(self) -> dict[tuple[str, str], Element]:
        roots = map(self._package.xml, self._package.linked(self._main, "numbering"))
        return {
            (name_of(each), attribute(each, f"{name_of(each)}Id")): each for root in roots for each in root
        }

    def _read_list(self, listing: Element) -> tuple[str, list[Level], dict[str, int]]:
        """Its kind, its levels, and the level of each style. Lists of one kind share their count."""
        kind = self._lists.get(("abstractNum", value_of(listing, "abstractNumId")), listing)
        for style in self._lineage(value_of(kind, "numStyleLink"))[-1:]:
            linked = self._lists.get(("num", value_of(style.find("*/{*}numPr"), "numId")))
            kind = self._lists.get(("abstractNum", value_of(linked, "abstractNumId")), kind)
        found = {
            attribute(each, "ilvl"): each for holder in (kind, listing) for each in holder.iter("{*}lvl")
        }
        levels = [_level(found.get(str(depth))) for depth in range(LEVELS)]
        key = attribute(kind, "abstractNumId")
        for start in listing.iter("{*}startOverride"):
            depth = int(attribute(start.getparent(), "ilvl") or 0) % LEVELS
            levels[depth] = levels[depth]._replace(start=int(attribute(start, "val") or 1))
            self._numberings[key].counts.pop(depth, None)
        return key, levels, {value_of(each, "pStyle"): int(depth or 0) for depth, each in found.items()}


def _without_tables(styles: bytes) -> bytes:
    """Most of a style sheet is the looks of tables, and parsing it takes longer than a short document."""
    for start, end in (
        (b"<w:latentStyles ", b"</w:latentStyles>"),
        (b'<w:style w:type="table"', b"</w:style>"),
    ):
        first, *rest = styles.split(start)
        pieces = (piece.partition(end) for piece in rest)
        styles = first + b"".join(after if found else start + inside for inside, found, after in pieces)
    return styles


def _is_normal(style: Element) -> bool:
    return attribute(style, "default") not in ("", *OFF) and attribute(style, "type") == "paragraph"


def _is_deleted(paragraph_mark: Element | None) -> bool:
    """A deleted clause must not shift the numbers of those after it."""
    return paragraph_mark is not None and any(name_of(each) in ("del", "moveFrom") for each in paragraph_mark)


def _settings(styles: list[Element], group: str) -> list[Element]:
    return [each for style in styles for settings in style.iterchildren("{*}" + group) for each in settings]


def _applied(settings: list[Element], look: Look) -> Look:
    changes: dict[str, Any] = {}
    for each in settings:
        value = attribute(each, "val")
        match name_of(each):
            case name if name in _SWITCHES:
                changes[_SWITCHES[name]] = value not in OFF
            case "dstrike" if value not in OFF:
                changes["is_struck"] = True
            case "color":
                changes["ink"] = rgb_of(value)
            case "textFill" if each.find("{*}gradFill") is not None:
                changes["ink"] = ""
            case "textOutline" if changes.get("ink") == WHITE and each.find("{*}noFill") is None:
                changes["ink"] = ""
            case "highlight":
                changes["highlight"] = rgb_of(value)
            case "shd" if not changes.get("highlight"):
                changes |= run_shading(fill_of(each))
            case "sz" if value.isdecimal():
                changes["points"] = int(value) / 2
            case "vertAlign":
                changes["position"] = _POSITIONS.get(value, "")
            case "rFonts" if font := attribute(each, "ascii") or attribute(each, "hAnsi"):
                changes["font"] = font
    return look._replace(**changes)


def _level(level: Element | None) -> Level:
    kind, template = value_of(level, "numFmt"), value_of(level, "lvlText")
    if level is None or kind == "bullet":
        return bullet(template, "" if level is None else attribute(level.find("*/{*}rFonts"), "ascii"))
    if kind == "none":
        return Level(re.sub(r"%\d", "", template))
    start, restarted_by = number_of(level, "start", 1), number_of(level, "lvlRestart", LEVELS)
    digits = _DIGITS.get(kind, "1" if _IN_FIGURES.fullmatch(kind) else OTHER_DIGITS)
    return Level(template, digits, start, restarted_by, level.find("{*}isLgl") is not None)
