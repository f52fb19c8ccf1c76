"""A page's words and where they are, in the order in which they were drawn."""

import ctypes
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import attrgetter, is_
from statistics import mode
from typing import Any

from pypdfium2 import PdfMatrix, PdfPage, PdfTextPage, raw

from agora_agent.documents.readers.pdf.page import Box, Style
from agora_agent.documents.readers.symbols import PRIVATE, in_unicode
from agora_agent.documents.values import Region

# PDFium puts this or U+FFFE in place of a hyphen at the end of a line.
LINE_END_HYPHEN = "\x02"
_WORD = re.compile(r"(\s*)([^\s\x02]+\x02?)")
_NOT_CHARACTERS = re.compile(r"[\x00\x01\x03-\x08\x0b-\x1f\ufdd0-\ufdef\ufffe\uffff]")
_BOLD = re.compile(r"bold|black|heavy|demi|medi\b|cmbx|[-,]bd", re.IGNORECASE)
# By quarter turns of the text, which PDFium counts clockwise.
_TURNS = [PdfMatrix(*each) for each in [(1, 0, 0, 1), (0, 1, -1, 0), (-1, 0, 0, -1), (0, -1, 1, 0)]]
# From fractions of a page, upwards, to fractions of its picture, by the page's own quarter turns.
_SHOWN = [(1, 0, 0, -1, 0, 1), (0, 1, 1, 0, 0, 0), (-1, 0, 0, 1, 1, 0), (0, -1, -1, 0, 1, 1)]
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_INNER_DIGIT = re.compile(r".[0-9].")
# In points.
_SAME_BASELINE = 0.3
_SAMPLED_CHARACTERS = 15


@dataclass(slots=True)
class Word:
    """Letters on one baseline. The page is turned so that most of its text is upright."""

    text: str
    # What PDFium put between this word and the last: nothing, a space or a line feed.
    before: str
    left: float
    right: float
    baseline: float
    # Of its font.
    height: float
    # Of its first character.
    index: int

    @property
    def box(self) -> Box:
        return Box(
            self.left, self.baseline - 0.2 * self.height, self.right, self.baseline + 0.8 * self.height
        )


def words_on(places: "Places") -> list[Word]:
    words = []
    letters = _with_symbols(_text_by_index(places.characters), places).replace("\ufffe", LINE_END_HYPHEN)
    for found in _WORD.finditer(letters):
        space, text = found.groups()
        before = "\n" if "\n" in space else space and " "
        start, end = found.span(2)
        first, last = places.box(start), places.box(end - 1)
        if first[2] == last[2] and not _INNER_DIGIT.search(text):
            words.append(Word(text, before, first[0], last[1], places.baseline(start), first[3], start))
            continue
        for at, stop, baseline in places.level_runs(start, end):
            (left, _, _, height), right = places.box(at), places.box(stop - 1)[1]
            words.append(Word(text[at - start : stop - start], before, left, right, baseline, height, at))
            before = ""
    # Where a font does not say how tall its lines are, as from LibreOffice, PDFium gives a letter's height.
    if any(
        word.height < 0.85 * places.size(word.index)
        for word in words[:: 1 + len(words) // _SAMPLED_CHARACTERS]
    ):
        for word in words:
            word.height = max(word.height, 1.1 * places.size(word.index))
    return [
        word
        for _, line in groupby(words, lambda word: round(word.baseline))
        for word in _from_the_left([*line])
    ]


def _from_the_left(line: list[Word]) -> list[Word]:
    """A line may be drawn one font at a time: "☒ ☐", and then "Yes No"."""
    ordered = sorted(line, key=attrgetter("left"))
    if all(map(is_, line, ordered)) or any(one.right > other.left + 1 for one, other in pairwise(ordered)):
        return line
    first = line[0].before
    for one, other in pairwise(ordered):
        other.before = " " if other.left - one.right > 0.1 * other.height else ""
    ordered[0].before = first
    return ordered


def is_garbled(characters: PdfTextPage) -> bool:
    """Whether most characters are in fonts that do not say which letters they draw."""
    sample = [index for index in _sample(characters) if raw.FPDFText_IsGenerated(characters, index) != 1]
    return 2 * sum(raw.FPDFText_HasUnicodeMapError(characters, index) == 1 for index in sample) > len(sample)


def tidy(text: str, *, hyphen: str = "-") -> str:
    if text.isprintable():
        return text.strip()
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _NOT_CHARACTERS.sub("", re.sub(r"[\x02\ufffe]", hyphen, re.sub(r"\r\n?", "\n", text))).strip()


def region_of(box: Box, to_picture: PdfMatrix) -> Region:
    left, top, right, bottom = (round(min(1, max(0, edge)), 4) for edge in to_picture.on_rect(*box))
    return left, top, right, bottom


def address_of(handle: Any) -> int | None:
    return ctypes.addressof(handle.contents) if handle else None


def _text_by_index(characters: PdfTextPage) -> str:
    """One character for each of PDFium's. Its own string leaves some out, and counts others twice."""
    count = max(0, characters.count_chars())
    units = (ctypes.c_ushort * (2 * count + 1))()
    written = raw.FPDFText_GetText(characters, 0, count, units) - 1
    text = bytes(units)[: 2 * max(0, written)].decode("utf-16-le", "surrogatepass")
    if written == count == len(text) and not _SURROGATE.search(text):
        return text
    return "".join(chr(min(raw.FPDFText_GetUnicode(characters, index), 0x10FFFF)) for index in range(count))


def _with_symbols(text: str, places: "Places") -> str:
    return PRIVATE.sub(lambda found: in_unicode(found[0], places.font(found.start())), text)


def _sample(characters: PdfTextPage) -> range:
    count = characters.count_chars()
    return range(0, count, max(1, count // _SAMPLED_CHARACTERS))


class Places:
    """Where and how each character is drawn, with the page turned so that most of them are upright."""

    def __init__(self, page: PdfPage, turns: int | None = None) -> None:
        characters = page.get_textpage()  # It is closed with its page.
        self.characters, self._page = characters, characters.raw
        self._x, self._y, self._box = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF()
        angles = [raw.FPDFText_GetCharAngle(characters, index) for index in _sample(characters)]
        usual = mode([round(angle / (math.pi / 2)) % 4 for angle in angles if angle >= 0] or [0])
        self.turns = usual if turns is None else turns
        self.to_upright = _TURNS[self.turns]
        left, bottom, right, top = page.get_bbox()
        scaled = _TURNS[-self.turns].translate(-left, -bottom)
        scaled = scaled.scale(1 / max(right - left, 1e-6), 1 / max(top - bottom, 1e-6))
        # How far the text is turned, clockwise, in the page's picture.
        self.turns_shown = (self.turns + page.get_rotation() // 90) % 4
        self.to_picture = scaled.multiply(PdfMatrix(*_SHOWN[page.get_rotation() // 90]))

    def size(self, index: int) -> float:
        raw.FPDFText_GetMatrix(self._page, index, matrix := raw.FS_MATRIX())
        return float(abs(raw.FPDFText_GetFontSize(self._page, index)) * math.hypot(matrix.c, matrix.d))

    def box(self, index: int) -> tuple[float, float, float, float]:
        """Left, right, bottom and height."""
        box = self._box
        raw.FPDFText_GetLooseCharBox(self._page, index, box)
        if not self.turns:
            return box.left, box.right, box.bottom, box.top - box.bottom
        left, bottom, right, top = self.to_upright.on_rect(box.left, box.bottom, box.right, box.top)
        return left, right, bottom, top - bottom

    def baseline(self, index: int) -> float:
        raw.FPDFText_GetCharOrigin(self._page, index, self._x, self._y)
        return self.to_upright.on_point(self._x.value, self._y.value)[1] if self.turns else self._y.value

    def run_of(self, word: Word) -> int | None:
        """The address of the object that draws it."""
        return address_of(raw.FPDFText_GetTextObject(self._page, word.index))

    def font(self, index: int) -> str:
        name = ctypes.create_string_buffer(128)
        raw.FPDFText_GetFontInfo(self._page, index, name, len(name), None)
        return name.value.decode("latin-1")

    def style(self, word: Word) -> Style:
        return Style(round(self.size(word.index), 1), bool(_BOLD.search(self.font(word.index))))

    def level_runs(self, start: int, end: int) -> Iterator[tuple[int, int, float]]:
        level = self.baseline(start)
        for index in range(start + 1, end):
            if abs((baseline := self.baseline(index)) - level) > _SAME_BASELINE:
                yield start, index, level
                start, level = index, baseline
        yield start, end, level
