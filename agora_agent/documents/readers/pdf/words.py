"""A page's words and where they are, in the order in which they were drawn."""

import ctypes
import math
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from operator import attrgetter, is_
from statistics import mode
from typing import Any, NamedTuple

from pypdfium2 import PdfMatrix, PdfPage, PdfTextPage, raw

from agora_agent.documents.readers.pdf.graphics import Painted, colour_of
from agora_agent.documents.readers.pdf.page import Box, Colour, Style
from agora_agent.documents.readers.pdf.right_to_left import has_right_to_left, reordered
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
_UNPAINTED = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
# In points.
_SAME_BASELINE = 0.3
_SAMPLED_CHARACTERS = 15


class Run(NamedTuple):
    """One of PDFium's text objects: characters that are drawn together. It may be a line, or a letter."""

    address: bytes
    handle: Any
    # None if it is invisible.
    colour: Colour | None


_NO_RUN = Run(b"", None, None)


@dataclass(slots=True, eq=False)
class Word:
    """Letters of one colour on one baseline. The page is turned so that most of its text is upright."""

    text: str
    # What stands between this word and the last: nothing, a space or a line feed.
    before: str
    left: float
    right: float
    baseline: float
    # Of its font.
    height: float
    # Both are of its first character.
    index: int
    run: Run = _NO_RUN
    # The last shape or image that was painted where it stands, behind it or over it.
    layer: Painted | None = None

    @property
    def box(self) -> Box:
        return Box.of_text(self.left, self.right, self.baseline, self.height)

    @property
    def indexes(self) -> range:
        return range(self.index, self.index + len(self.text))

    def add_beside(self, text: str, left: float, right: float, words: list["Word"]) -> None:
        """Adds a word for something that is drawn on this word's line."""
        word = Word(text, " ", left, right, self.baseline, self.height, self.index)
        if is_first := left < self.left:
            word.before, self.before = self.before, " "
        words.insert(words.index(self) + (not is_first), word)

    def is_in(self, box: Box) -> bool:
        """Whether its centre is."""
        left, bottom, right, top = box
        return (
            bottom <= self.baseline + 0.3 * self.height <= top
            and left <= (self.left + self.right) / 2 <= right
        )


class Characters:
    """Where and how each character is drawn, with the page turned so that most of them are upright."""

    def __init__(self, page: PdfPage, turns: int | None = None) -> None:
        self.page, self.text_page = page, page.get_textpage()  # It is closed with its page.
        self._raw = self.text_page.raw
        self._x, self._y, self._box = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF()
        self._runs: dict[bytes, Run] = {}
        text = _text_by_index(self.text_page).replace("\ufffe", LINE_END_HYPHEN)
        self.text = PRIVATE.sub(lambda found: in_unicode(found[0], self._font(found.start())), text)
        self._sample = range(0, len(text), max(1, len(text) // _SAMPLED_CHARACTERS))
        angles = [raw.FPDFText_GetCharAngle(self._raw, index) for index in self._sample]
        usual = mode([round(angle / (math.pi / 2)) % 4 for angle in angles if angle >= 0] or [0])
        self.turns = usual if turns is None else turns
        self.to_upright = _TURNS[self.turns]
        self.paper = paper = self.upright(page.get_bbox())
        rotation = page.get_rotation() // 90
        # How far the text is turned, clockwise, in the page's picture.
        self.turns_shown = (self.turns + rotation) % 4
        self.to_picture = (
            PdfMatrix()
            .translate(-paper.left, -paper.bottom)
            .scale(1 / max(paper.width, 1e-6), 1 / max(paper.height, 1e-6))
            .multiply(PdfMatrix(*_SHOWN[self.turns_shown]))
        )

    @property
    def are_garbled(self) -> bool:
        """Whether most are in fonts that do not say which letters they draw."""
        sample = [index for index in self._sample if raw.FPDFText_IsGenerated(self._raw, index) != 1]
        return 2 * sum(raw.FPDFText_HasUnicodeMapError(self._raw, index) == 1 for index in sample) > len(
            sample
        )

    def upright(self, box: Iterable[float]) -> Box:
        return Box(*self.to_upright.on_rect(*box))

    def size(self, index: int) -> float:
        raw.FPDFText_GetMatrix(self._raw, index, matrix := raw.FS_MATRIX())
        return float(abs(raw.FPDFText_GetFontSize(self._raw, index)) * math.hypot(matrix.c, matrix.d))

    def is_turned(self, index: int) -> bool:
        """Whether its line is not level. PDFium's own angle counts the lean of italics too."""
        raw.FPDFText_GetMatrix(self._raw, index, matrix := raw.FS_MATRIX())
        return 10 < (math.degrees(math.atan2(matrix.b, matrix.a)) + 90 * self.turns) % 180 < 170

    def box(self, index: int) -> tuple[float, float, float, float]:
        """As wide as its advance, and as tall as its font. It is no `Box`, since those are slow to make."""
        raw.FPDFText_GetLooseCharBox(self._raw, index, box := self._box)
        edges = box.left, box.bottom, box.right, box.top
        return self.upright(edges) if self.turns else edges

    def ink(self, index: int) -> Box:
        return self.upright(self.text_page.get_charbox(index))

    def baseline(self, index: int) -> float:
        raw.FPDFText_GetCharOrigin(self._raw, index, self._x, self._y)
        return self.to_upright.on_point(self._x.value, self._y.value)[1] if self.turns else self._y.value

    def run(self, index: int) -> Run:
        handle = raw.FPDFText_GetTextObject(self._raw, index)
        if not (run := self._runs.get(address := bytes(handle))):
            mode = raw.FPDFTextObj_GetTextRenderMode(handle)
            colour = colour_of(handle, of_outline=mode == raw.FPDF_TEXTRENDERMODE_STROKE)
            run = self._runs[address] = Run(address, handle, None if mode in _UNPAINTED else colour)
        return run

    def style(self, word: Word) -> Style:
        return Style(round(self.size(word.index), 1), bool(_BOLD.search(self._font(word.index))))

    def _font(self, index: int) -> str:
        name = ctypes.create_string_buffer(128)
        raw.FPDFText_GetFontInfo(self._raw, index, name, len(name), None)
        return name.value.decode("latin-1")


def words_on(characters: Characters) -> list[Word]:
    words, is_mixed = [], False
    for found in _WORD.finditer(characters.text):
        space, text = found.groups()
        before = "\n" if "\n" in space else space and " "
        start, end = found.span(2)
        (left, bottom, _, top), (_, last_bottom, right, _) = characters.box(start), characters.box(end - 1)
        run, last_run = characters.run(start), characters.run(end - 1)
        word = Word(text, before, left, right, characters.baseline(start), top - bottom, start, run)
        # Asking about each letter is slow, so the two ends speak for the rest, except as in "H₂O".
        # Nor do they on a line where two colours have met, as when one text lies on another.
        is_mixed = (is_mixed and before != "\n") or run.colour != last_run.colour
        is_uniform = run is last_run or not (is_mixed or _INNER_DIGIT.search(text))
        if is_uniform and bottom == last_bottom:
            words.append(word)
        else:
            words += _pieces(word, characters)
    # Where a font does not say how tall its lines are, as from LibreOffice, PDFium gives a letter's height.
    sample = words[:: 1 + len(words) // _SAMPLED_CHARACTERS]
    if any(word.height < 0.85 * characters.size(word.index) for word in sample):
        for word in words:
            word.height = max(word.height, 1.1 * characters.size(word.index))
    if has_right_to_left(characters.text):
        words = [word for line in lines_as_drawn(words) for word in _as_shown(line, characters)]
    lines = groupby(words, lambda word: round(word.baseline))
    return [word for _, line in lines for word in _from_the_left([*line])]


def lines_as_drawn(words: list[Word]) -> list[list[Word]]:
    lines: list[list[Word]] = []
    for word in words:
        if lines and abs(word.baseline - lines[-1][-1].baseline) < max(word.height, lines[-1][-1].height) / 2:
            lines[-1].append(word)
        else:
            lines.append([word])
    return lines


def set_layers(words: list[Word], layers: list[Painted]) -> None:
    waiting = sorted(words if layers else (), key=_middle)
    for layer in reversed(layers):
        start = bisect_left(waiting, layer.box.bottom, key=_middle)
        band = slice(start, bisect_right(waiting, layer.box.top, start, key=_middle))
        for word in waiting[band]:
            word.layer = layer if word.is_in(layer.box) else None
        waiting[band] = [word for word in waiting[band] if not word.layer]


def _middle(word: Word) -> float:
    return word.baseline + 0.3 * word.height


def spelled(words: Iterable[Word]) -> str:
    """In reading order."""
    return reordered("".join([word.before + word.text for word in words]).lstrip())


def tidy(text: str, *, hyphen: str = "-") -> str:
    if text.isprintable():
        return text.strip()
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _NOT_CHARACTERS.sub("", re.sub(r"[\x02\ufffe]", hyphen, re.sub(r"\r\n?", "\n", text))).strip()


def region_of(box: Box, to_picture: PdfMatrix) -> Region:
    left, top, right, bottom = (round(min(1, max(0, edge)), 4) for edge in to_picture.on_rect(*box))
    return left, top, right, bottom


def _pieces(word: Word, characters: Characters) -> Iterator[Word]:
    """Cut where the baseline or the colour changes."""
    start, level, colour = word.index, word.baseline, word.run.colour
    for index in word.indexes[1:]:
        baseline, run = characters.baseline(index), characters.run(index)
        if abs(baseline - level) > _SAME_BASELINE or run.colour != colour:
            yield _piece(word, start, index, characters)
            start, level, colour = index, baseline, run.colour
    yield _piece(word, start, word.indexes.stop, characters)


def letters_of(words: Iterable[Word], characters: Characters) -> list[Word]:
    return [
        replace(_piece(word, at, at + 1, characters), height=word.height)
        for word in words
        for at in word.indexes
    ]


def _piece(word: Word, start: int, end: int, characters: Characters) -> Word:
    (left, bottom, _, top), right = characters.box(start), characters.box(end - 1)[2]
    text, before = characters.text[start:end], word.before if start == word.index else ""
    return Word(
        text, before, left, right, characters.baseline(start), top - bottom, start, characters.run(start)
    )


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


def _as_shown(line: list[Word], characters: Characters) -> list[Word]:
    """A line with Arabic or Hebrew becomes its letters, from the left. PDFium gives them in any order."""
    if not any(has_right_to_left(word.text) for word in line):
        return line
    letters = letters_of(line, characters)
    # A vowel mark stands over its letter, and has to come to its left.
    letters.sort(
        key=lambda each: (each.left + each.right) / 2 if unicodedata.combining(each.text) else each.right
    )
    letters[0].before = "\n"
    for last, letter in pairwise(letters):
        between = characters.text[min(last.index, letter.index) : max(last.index, letter.index) + 1]
        is_apart = letter.left - last.right > 0.15 * characters.size(letter.index)
        # Joined letters can leave gaps between their boxes.
        letter.before = " " if is_apart and not between.isalpha() else ""
        letter.left = min(
            max(letter.left, last.right), letter.right
        )  # The letters of a ligature share a box.
    for mark, letter in reversed([*pairwise(letters)]):
        if unicodedata.combining(mark.text):
            mark.baseline, mark.height = letter.baseline, letter.height
    return letters


def _text_by_index(text_page: PdfTextPage) -> str:
    """One character for each of PDFium's. Its own string leaves some out, and counts others twice."""
    count = max(0, text_page.count_chars())
    units = (ctypes.c_ushort * (2 * count + 1))()
    written = raw.FPDFText_GetText(text_page, 0, count, units) - 1
    text = bytes(units)[: 2 * max(0, written)].decode("utf-16-le", "surrogatepass")
    if written == count == len(text) and not _SURROGATE.search(text):
        return text
    return "".join(chr(min(raw.FPDFText_GetUnicode(text_page, index), 0x10FFFF)) for index in range(count))
