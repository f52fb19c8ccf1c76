"""The numbers and bullets of lists."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from string import ascii_lowercase
from typing import NamedTuple

from agora_agent.documents.readers.symbols import tick_in

LEVELS = 10
INDENT = "   "
# In place of `Level.digits`, for a way of spelling numbers that is not known here.
OTHER_DIGITS = "…"
# How a .doc or .rtf file numbers the ways to spell a list's numbers.
_BULLET, _NO_NUMBER = 23, 255
_DIGITS = {1: "I", 2: "i", 3: "A", 4: "a", 22: "01", 37: "一", 45: "א", 58: "а", 59: "А"}
_DIGITS |= dict.fromkeys((0, 5, 14, 15, 18, 19, 20), "1")
_LETTERS = {"a": ascii_lowercase, "а": "абвгдежзиклмнопрстуфхцчшщыэюя"}
_NUMERALS = {"א": "אבגדהוזחטי", "一": "一二三四五六七八九十"}
_PLACEHOLDER = re.compile(r"%(10|[1-9])")
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


class Level(NamedTuple):
    """How one level of a list is marked."""

    # In which "%1" stands for the first level's number. A bullet has none.
    template: str = "- "
    # How its first number is spelled, such as "1", "01", "a" or "I".
    digits: str = "1"
    start: int = 1
    # Only an item of one of so many top levels starts its count again.
    restarted_by: int = LEVELS
    # Whether the numbers of the levels above it are given as plain digits, as in "Article II, 2.1".
    is_legal: bool = False


def word_level(kind: int, text: str, font: str, start: int) -> Level:
    """As a .doc or .rtf file has it: `text` has the characters 0 to 8 for the numbers of the levels."""
    if kind == _BULLET:
        return bullet(text, font)
    template = text.translate({depth: "" if kind == _NO_NUMBER else f"%{depth + 1}" for depth in range(9)})
    return Level(template, _DIGITS.get(kind, OTHER_DIGITS), start)


def bullet(sign: str = "", font: str = "") -> Level:
    """Only a box, a tick or a cross says anything."""
    return Level(f"- {tick_in(sign, font)}")


@dataclass
class Numbering:
    """How far a list has counted, by level."""

    counts: dict[int, int] = field(default_factory=dict)

    def next_marker(self, levels: Sequence[Level], depth: int) -> str:
        levels = [*levels, *[Level()] * (LEVELS - len(levels))]
        own = levels[depth := min(depth, LEVELS - 1)]
        self.counts = {
            at: n for at, n in self.counts.items() if at <= depth or levels[at].restarted_by <= depth
        }
        self.counts = {at: levels[at].start for at in range(depth)} | self.counts
        self.counts[depth] = self.counts.get(depth, own.start - 1) + 1

        def number(found: re.Match[str]) -> str:
            at = int(found[1]) - 1
            count = self.counts.get(at, levels[at].start)
            return spelled(count, "1" if own.is_legal else levels[at].digits)

        marker = _PLACEHOLDER.sub(number, own.template).strip()
        if "%" not in own.template:  # Numbers after a bullet start again.
            del self.counts[depth]
        return marker and f"{marker} "


class SlideNumbering:
    """In a slide each paragraph has its own kind of marker, and a change of kind starts the count again."""

    def __init__(self) -> None:
        self._numbering, self._levels = Numbering(), [Level()] * LEVELS

    def next_prefix(self, level: Level, depth: int) -> str:
        if level != self._levels[depth]:
            self._levels[depth] = level
            self._numbering.counts.pop(depth, None)
        marker = self._numbering.next_marker(self._levels, depth)
        return marker and INDENT * depth + marker


def spelled(number: int, digits: str) -> str:
    text = str(number).zfill(len(digits) if digits.isdecimal() else 0)
    if (letters := _LETTERS.get(digits.lower())) and 0 < number < 1000:
        text = letters[(number - 1) % len(letters)] * ((number - 1) // len(letters) + 1)
    elif digits in _NUMERALS and 0 < number <= 10:
        text = _NUMERALS[digits][number - 1]
    elif digits in ("i", "I") and 0 < number < 4000:
        text = ""
        for letters, value in _ROMAN.items():
            times, number = divmod(number, value)
            text += letters * times
    elif not (digits.isascii() or digits.isdigit()):
        # Plain digits would pass for the file's own label, by which its text refers to this item.
        return f"[number {number}]"
    return text.upper() if digits.isupper() else text
