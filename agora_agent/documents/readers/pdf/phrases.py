"""Words joined into phrases, with raised and lowered digits kept apart from the number beside them."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from agora_agent.documents.readers.pdf.page import Box
from agora_agent.documents.readers.pdf.words import Word, spelled

_PLAIN = "0123456789+-−()"
_TABLES = {"^": str.maketrans(_PLAIN, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾"), "_": str.maketrans(_PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₍₎")}
_AMOUNT = re.compile(r"[^\w]*\d[^A-Za-z]*(?:[kKmMbBx]|bn|\([a-z]\))?|[$€£¥]?\s*[-–—]+\s*%?|(?i:n/?[am])")
_YEAR = re.compile(r"(?:19|20)\d\d(?:\s?[-–/]\s?\d{2,4})?[*⁰¹²³⁴-⁹⁽⁾ ]*")
_ORDINAL_ENDINGS = {"st", "nd", "rd", "th", "er", "re", "e", "o", "a", "®", "™"}
# In heights of the font.
_TOUCHING, _WIDE_SPACE, _COLUMN_GAP = 0.15, 0.4, 1.5
_MIN_RISE, _MIN_DROP, _MAX_SHIFT = 0.15, 0.08, 0.7


@dataclass
class Phrase:
    """Words that follow each other on a line with no wide gap: a line of prose, or of a table's cell."""

    words: list[Word]
    # Its place in the order of drawing.
    order: int
    left: float
    right: float
    baseline: float
    height: float
    # The words that follow more than a space. That is a tight table, or only a justified line.
    cuts: list[int] = field(default_factory=list)

    @cached_property
    def text(self) -> str:
        return spelled(self.words)

    @cached_property
    def is_amount(self) -> bool:
        return bool(_AMOUNT.fullmatch(self.text)) and not _YEAR.fullmatch(self.text)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def box(self) -> Box:
        return Box.of_text(self.left, self.right, self.baseline, self.height)

    def split(self, cuts: list[int]) -> list["Phrase"]:
        if not cuts:
            return [self]
        pieces = (self.words[start:end] for start, end in pairwise([0, *cuts, len(self.words)]))
        return [Phrase(w, self.order, w[0].left, w[-1].right, self.baseline, self.height) for w in pieces]


def phrases_of(words: list[Word]) -> list[Phrase]:
    """Corrects the words in place. PDFium breaks a line where its baseline moves, even in a number."""
    phrases: list[Phrase] = []
    for word in words:
        if phrases:
            last = phrases[-1]
            height = max(last.height, word.height)
            gap, rise = word.left - last.right, word.baseline - last.baseline
            if abs(rise) < _MAX_SHIFT * height and gap > -height / 2:
                if word.before == "\n":
                    word.before = " " if gap > _TOUCHING * height else ""
                if gap < _COLUMN_GAP * height:
                    if rise:
                        _mark_script(last, word, is_touching=gap < 2 * _TOUCHING * height)
                    if gap > _WIDE_SPACE * height and not _is_typewriter_space(last.words[-1], word):
                        last.cuts.append(len(last.words))
                    last.words.append(word)
                    last.right = max(last.right, word.right)
                    continue
                word.before = " "
        phrases.append(Phrase([word], len(phrases), word.left, word.right, word.baseline, word.height))
    return phrases


def _is_typewriter_space(last: Word, word: Word) -> bool:
    gap = word.left - last.right
    return all(abs((each.right - each.left) / len(each.text) - gap) < 0.05 * gap for each in (last, word))


def _mark_script(phrase: Phrase, word: Word, *, is_touching: bool) -> None:
    rise, first = word.baseline - phrase.baseline, phrase.words[0]
    if word.height * 0.9 > phrase.height:
        if len(phrase.words) == 1 and -rise > _MIN_RISE * word.height:  # As a footnote starts.
            first.text = _as_script(first.text, "^")
        phrase.baseline, phrase.height = word.baseline, word.height
    elif rise > _MIN_RISE * phrase.height and (is_touching or word.height < 0.9 * phrase.height):
        if word.text not in _ORDINAL_ENDINGS:
            word.text = _as_script(word.text, "^")
    elif -rise > _MIN_DROP * phrase.height and is_touching and word.height < 0.9 * phrase.height:
        word.text = _as_script(word.text, "_")


def _as_script(text: str, sign: str) -> str:
    return f"{sign}({text})" if text.strip(_PLAIN + ",") else text.translate(_TABLES[sign])
