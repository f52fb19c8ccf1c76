"""A page's printed text, with raised and lowered digits kept apart from the number beside them."""

import ctypes
import re

from pypdfium2 import PdfTextPage, raw

_PLAIN = "0123456789+-−()"
RAISED, LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾", "₀₁₂₃₄₅₆₇₈₉₊₋₋₍₎"
_TO_RAISED, _TO_LOWERED = str.maketrans(_PLAIN, RAISED), str.maketrans(_PLAIN, LOWERED)
_NUMBER = re.compile(r"[-+−(]*[0-9][0-9)]*")
# PDFium breaks the line wherever the baseline moves.
_BREAK = "\r\n"
# PDFium marks a word that was hyphenated across lines with U+0002 or U+FFFE.
_NOT_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_BROKEN_COMPOUND = re.compile(r"[\x02\ufffe](?=[0-9A-Z])")
# In heights of the neighbouring character.
_MIN_RISE, _MIN_DROP, _MAX_SHIFT, _MAX_GAP = 0.15, 0.08, 0.7, 0.3


def printed_on(characters: PdfTextPage) -> str:
    count = characters.count_chars()
    if count <= 0:
        return ""
    units = (ctypes.c_ushort * (2 * count + 1))()
    written = raw.FPDFText_GetText(characters, 0, count, units)
    # One character for each UTF-16 unit, so that positions are PDFium's.
    text = "".join(map(chr, units[: max(0, written - 1)]))
    return tidy(_with_scripts(text, _Positions(characters)))


def tidy(text: str) -> str:
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _NOT_CHARACTERS.sub("", _BROKEN_COMPOUND.sub("-", re.sub(r"\r\n?", "\n", text))).strip()


class _Positions:
    def __init__(self, characters: PdfTextPage) -> None:
        self._handle = characters.raw
        self._x, self._y, self._box = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF()

    def baseline(self, at: int) -> float:
        index = raw.FPDFText_GetCharIndexFromTextIndex(self._handle, at)
        raw.FPDFText_GetCharOrigin(self._handle, index, self._x, self._y)
        return self._y.value

    def box(self, at: int) -> tuple[float, float, float]:
        """Left, right, and the height of the font."""
        index = raw.FPDFText_GetCharIndexFromTextIndex(self._handle, at)
        raw.FPDFText_GetLooseCharBox(self._handle, index, self._box)
        return self._box.left, self._box.right, self._box.top - self._box.bottom

    def touch(self, first: int, second: int) -> bool:
        _, end, height = self.box(first)
        start, _, other_height = self.box(second)
        return abs(start - end) < _MAX_GAP * max(height, other_height)

    def shift(self, base: int, at: int) -> dict[int, int] | None:
        """How to write the character at `at`, if it is raised or lowered beside the one at `base`."""
        rise = self.baseline(at) - self.baseline(base)
        if abs(rise) < 0.3:
            return None
        height, own_height = self.box(base)[2], self.box(at)[2]
        if abs(rise) > _MAX_SHIFT * height or own_height > 1.02 * height or not self.touch(base, at):
            return None
        if rise > _MIN_RISE * height:
            return _TO_RAISED
        return _TO_LOWERED if -rise > _MIN_DROP * height and own_height < 0.9 * height else None


def _with_scripts(text: str, positions: _Positions) -> str:
    pieces, done = [], 0
    for number in _NUMBER.finditer(text):
        at, end = max(number.start(), done), number.end()
        while at < end:
            base = _before(text, at)
            table = positions.shift(base, at) if base >= done else None
            if table is None:
                # One look at both ends settles most numbers.
                is_level = abs(positions.baseline(at) - positions.baseline(end - 1)) < 0.3
                at = end if is_level else at + 1
                continue
            level, stop = positions.baseline(at), at + 1
            while (
                stop < len(text) and not text[stop].isspace() and abs(positions.baseline(stop) - level) < 0.3
            ):
                stop += 1
            script = text[at:stop]
            if script.strip(_PLAIN + ","):
                script = f"{'^' if table is _TO_RAISED else '_'}({script})"
            else:
                script = script.translate(table)
            pieces += [text[done : base + 1], script]
            at = done = stop + len(_BREAK) * _goes_on(text, stop, base, positions)
    return "".join([*pieces, text[done:]])


def _before(text: str, at: int) -> int:
    """The character that this one follows with no space, or -1."""
    base = at - 1 - len(_BREAK) * text.endswith(_BREAK, 0, at)
    return base if base >= 0 and not text[base].isspace() else -1


def _goes_on(text: str, stop: int, base: int, positions: _Positions) -> bool:
    """Whether a break after a script is only the return to the line."""
    after = stop + len(_BREAK)
    if not text.startswith(_BREAK, stop) or after >= len(text):
        return False
    return abs(positions.baseline(after) - positions.baseline(base)) < 0.3
