"""A page's words and where they are, in the order in which they were drawn."""

import ctypes
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mode

from pypdfium2 import PdfTextPage, raw

from agora_agent.documents.readers.symbols import PRIVATE, in_unicode

# PDFium marks a word that was hyphenated across lines with U+0002 or U+FFFE.
_WORD = re.compile(r"(\s*)([^\s\x02\ufffe]+[\x02\ufffe]?)")
_NOT_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_BROKEN_COMPOUND = re.compile(r"[\x02\ufffe](?=[0-9A-Z])|(?<=[0-9])[\x02\ufffe]")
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


def words_on(characters: PdfTextPage) -> list[Word]:
    places = Places(characters)
    words = []
    for found in _WORD.finditer(_with_symbols(_text_by_index(characters), characters)):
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
    return words


def is_garbled(characters: PdfTextPage) -> bool:
    """Whether most characters are in fonts that do not say which letters they draw."""
    sample = [index for index in _sample(characters) if raw.FPDFText_IsGenerated(characters, index) != 1]
    return 2 * sum(raw.FPDFText_HasUnicodeMapError(characters, index) == 1 for index in sample) > len(sample)


def tidy(text: str) -> str:
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _NOT_CHARACTERS.sub("", _BROKEN_COMPOUND.sub("-", re.sub(r"\r\n?", "\n", text))).strip()


def _text_by_index(characters: PdfTextPage) -> str:
    """One character for each of PDFium's. Its own string leaves some out, and counts others twice."""
    count = max(0, characters.count_chars())
    units = (ctypes.c_ushort * (2 * count + 1))()
    written = raw.FPDFText_GetText(characters, 0, count, units) - 1
    text = bytes(units)[: 2 * max(0, written)].decode("utf-16-le", "surrogatepass")
    if written == count == len(text) and not _SURROGATE.search(text):
        return text
    return "".join(chr(min(raw.FPDFText_GetUnicode(characters, index), 0x10FFFF)) for index in range(count))


def _with_symbols(text: str, characters: PdfTextPage) -> str:
    def by_its_font(found: re.Match[str]) -> str:
        name = ctypes.create_string_buffer(128)
        raw.FPDFText_GetFontInfo(characters, found.start(), name, len(name), None)
        return in_unicode(found[0], name.value.decode("latin-1"))

    return PRIVATE.sub(by_its_font, text)


def _sample(characters: PdfTextPage) -> range:
    count = characters.count_chars()
    return range(0, count, max(1, count // _SAMPLED_CHARACTERS))


class Places:
    def __init__(self, characters: PdfTextPage) -> None:
        self._page = characters.raw
        self._x, self._y, self._box = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF()
        angles = [raw.FPDFText_GetCharAngle(characters, index) for index in _sample(characters)]
        self._turns = mode([round(angle / (math.pi / 2)) % 4 for angle in angles if angle >= 0] or [0])
        self.is_turned = bool(self._turns)

    def box(self, index: int) -> tuple[float, float, float, float]:
        """Left, right, bottom and height."""
        box = self._box
        raw.FPDFText_GetLooseCharBox(self._page, index, box)
        if not self._turns:
            return box.left, box.right, box.bottom, box.top - box.bottom
        corners = self._upright(box.left, box.bottom), self._upright(box.right, box.top)
        (left, right), (bottom, top) = map(sorted, zip(*corners, strict=True))
        return left, right, bottom, top - bottom

    def baseline(self, index: int) -> float:
        raw.FPDFText_GetCharOrigin(self._page, index, self._x, self._y)
        return self._upright(self._x.value, self._y.value)[1] if self._turns else self._y.value

    def level_runs(self, start: int, end: int) -> Iterator[tuple[int, int, float]]:
        level = self.baseline(start)
        for index in range(start + 1, end):
            if abs((baseline := self.baseline(index)) - level) > _SAME_BASELINE:
                yield start, index, level
                start, level = index, baseline
        yield start, end, level

    def _upright(self, x: float, y: float) -> tuple[float, float]:
        """PDFium's angles run clockwise."""
        return ((x, y), (-y, x), (-x, -y), (y, -x))[self._turns]
