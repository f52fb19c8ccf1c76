"""The parts of a .doc file that anydoc passes over. Offsets and names are those of [MS-DOC]."""

import re
import struct
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from agora_agent.documents.readers.office import asides, fields
from agora_agent.documents.readers.office.asides import Mark
from agora_agent.documents.readers.office.colours import WHITE, fill_mark
from agora_agent.documents.readers.office.word97_colours import Colours, Run
from agora_agent.documents.readers.symbols import UNREAD, in_unicode, is_symbolic

_STORIES = ("body", "footnotes", "margins", "macros", "comments", "endnotes", "boxes", "margin boxes")
# In the order of anydoc's text.
CONVERTED = ("body", "footnotes", "endnotes")
_STORY_LENGTHS, _TABLES = 0x4C, 0x9A
# Places in FibRgFcLcb97.
_COMMENT_REFERENCES, _COMMENT_TEXTS, _MARGINS, _CHARACTER_PAGES, _PIECES, _AUTHORS = 4, 5, 11, 12, 33, 36
_STYLES, _PARAGRAPH_PAGES, _FONTS, _SHAPES, _DRAWINGS = 1, 13, 15, 40, 50
_ROW, _MORE_SETTINGS, _STRUCK = 0xD608, 0x6646, 0x0837
_ARROW = re.compile(rb"[\xd0\xd1]\x01[\x01-\x05]\0\0\0")
_IS_COMPRESSED = 1 << 30
_PAGE_BYTES = 512
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, None, 3)
_TOGGLES = {
    0x0800: asides.labelled("deleted"),
    0x0801: asides.labelled("inserted"),
    0x083C: asides.HIDDEN,
    0x2A53: asides.STRUCK,
}
_POSITION, _POSITIONS = 0x2A48, {1: asides.RAISED, 2: asides.LOWERED}
_DATA_OFFSET, _SYMBOL, _FONT, _STYLE = 0x6A03, 0x6A09, 0x4A4F, 0x4A30
_CHARACTER_STYLE, _CHECK_BOX, _DROP_DOWN = 2, 1, 2
_FORM_DATA_AT, _FONT_NAME_AT = 0x44, 40
_FIELD_WITHOUT_RESULT = re.compile("\x13([^\x13-\x15]*)\x14?\x15")
_LINK = re.compile('\x13 *HYPERLINK "([^"\x13-\x15]+)"[^\x13-\x15]*\x14[^\x13-\x15@/]*\x15')
# One byte, which anydoc passes on as it is.
STAND_IN = "{"
_SOFT_HYPHEN = "\x1f"
# Each section has these six, after six separators of notes.
_MARGIN_KINDS = (
    "Header",
    "Header",
    "Footer",
    "Footer",
    "Header of the first page",
    "Footer of the first page",
)
_FIELD_SIGNS = re.compile("[\x13-\x15]")
_CONTROLS = dict.fromkeys(range(32)) | dict.fromkeys((7, 9, 11, 12, 13), " ") | {30: "-"}


class Span(NamedTuple):
    start: int
    stop: int
    mark: Mark


class _Piece(NamedTuple):
    offset: int
    character_bytes: int
    start: int
    stop: int


class WordFile:
    """Positions count the characters of `text`, which has all stories, one after another."""

    def __init__(self, document: bytes, table: bytes, data: bytes) -> None:
        self._document, self._table, self._data = document, table, data
        edges = pairwise([0, *accumulate(struct.unpack_from("<8I", document, _STORY_LENGTHS))])
        self.stories = {name: range(*edge) for name, edge in zip(_STORIES, edges, strict=True)}
        self._pieces = list(self._read_pieces())
        self._styles = dict(self._character_styles())
        stored, runs = "".join(map(self._decode, self._pieces)), list(self._runs(self._formatted_bytes()))
        self._signs = dict(sorted(self._read_signs(stored, runs)))
        self._stored, characters = stored, list(stored)
        for at, (length, _) in self._signs.items():
            characters[at : at + length] = STAND_IN.ljust(length, _SOFT_HYPHEN)
        self.text = _without_field_codes("".join(characters))
        # Any shape may lie behind any text.
        paper = "" if self._entry(_SHAPES) else WHITE
        self._colours = Colours(stored, list(self._runs(self._paragraph_bytes())), paper)
        self.spans = self._read_spans(runs)
        self.has_arrows = bool(_ARROW.search(self._entry(_DRAWINGS)))
        self.empty_cells = [
            fill for start, stop, fill in self._colours.cells if not plain(self.text[start:stop])
        ]

    def with_stand_ins(self) -> bytes:
        """The main stream, with a `STAND_IN` for each symbol and each field that anydoc would lose."""
        stream, starts = bytearray(self._document), [piece.start for piece in self._pieces]
        for start, (length, _) in self._signs.items():
            for at, character in enumerate(STAND_IN.ljust(length, _SOFT_HYPHEN), start):
                piece = self._pieces[bisect_right(starts, at) - 1]
                width = piece.character_bytes
                offset = piece.offset + (at - piece.start) * width
                stream[offset : offset + width] = ord(character).to_bytes(width, "little")
        return bytes(stream)

    def signs(self, start: int, stop: int) -> list[str]:
        """What each `STAND_IN` in a stretch stands for, which may be itself."""
        places = (found.start() for found in re.compile(re.escape(STAND_IN)).finditer(self.text, start, stop))
        return [self._signs.get(at, (1, STAND_IN))[1] for at in places]

    def _entry(self, index: int) -> bytes:
        offset, size = struct.unpack_from("<II", self._document, _TABLES + 8 * index)
        return self._table[offset : offset + size]

    def _read_pieces(self) -> Iterator[_Piece]:
        data, at = self._entry(_PIECES), 0
        while data[at] == 1:
            at += 3 + struct.unpack_from("<H", data, at + 1)[0]
        for start, stop, record in _ranges(data[at + 5 :], 8):
            offset = struct.unpack_from("<I", record, 2)[0]
            is_narrow = offset & _IS_COMPRESSED
            yield _Piece(
                (offset ^ _IS_COMPRESSED) // 2 if is_narrow else offset, 1 if is_narrow else 2, start, stop
            )

    def _decode(self, piece: _Piece) -> str:
        data = self._document[
            piece.offset : piece.offset + (piece.stop - piece.start) * piece.character_bytes
        ]
        # Each half of a surrogate pair has a position of its own.
        return (
            data.decode("cp1252", "replace")
            if piece.character_bytes == 1
            else "".join(map(chr, array("H", data)))
        )

    def _runs(self, formatted: Iterator[Run]) -> Iterator[Run]:
        pieces = sorted(self._pieces)
        offsets = [piece.offset for piece in pieces]
        for first, last, settings in formatted:
            for piece in pieces[max(bisect_right(offsets, first) - 1, 0) : bisect_right(offsets, last)]:
                start = piece.start + max(first - piece.offset, 0) // piece.character_bytes
                stop = min(piece.start + (last - piece.offset) // piece.character_bytes, piece.stop)
                if start < stop:
                    yield start, stop, settings

    def _read_signs(self, stored: str, runs: list[Run]) -> Iterator[tuple[int, tuple[int, str]]]:
        """The position and length of each, and what a reader sees there."""
        fonts, forms = dict(enumerate(self._font_names())), {}
        for start, stop, settings in runs:
            if _DATA_OFFSET in settings:
                forms[start] = settings[_DATA_OFFSET]
            elif _SYMBOL in settings:
                code, font = divmod(settings[_SYMBOL], 0x10000)
                sign = in_unicode(chr(code), fonts.get(font, ""))
                yield from ((at, (1, sign)) for at in range(start, stop) if stored[at] >= " ")
            elif is_symbolic(name := fonts.get(settings.get(_FONT, -1), "")):
                yield from (
                    (at, (1, in_unicode(stored[at], name))) for at in range(start, stop) if stored[at] > " "
                )
        for field in _FIELD_WITHOUT_RESULT.finditer(stored):
            offset = forms.get(field.end(1) - 1) if field[1].lstrip().startswith("FORM") else None
            if shown := fields.result_of(field[1]) if offset is None else _answer(self._data, offset):
                yield field.start(), (len(field[0]), shown)

    def _font_names(self) -> Iterator[str]:
        data, at = self._entry(_FONTS), 4
        while at < len(data):
            yield (
                data[at + _FONT_NAME_AT : at + 1 + data[at]].decode("utf-16-le", "replace").partition("\0")[0]
            )
            at += 1 + data[at]

    def _character_styles(self) -> Iterator[tuple[int, dict[int, int]]]:
        data = self._entry(_STYLES)
        at, count, fixed = struct.unpack_from("<3H", data) if data else (0, 0, 0)
        for index in range(count):
            size = int.from_bytes(data[at + 2 : at + 4], "little")
            style, at = data[at + 4 : at + 4 + size], at + 2 + size + size % 2
            if len(style) > fixed and style[2] & 0xF == _CHARACTER_STYLE:
                yield index, _settings(style[_string(style, fixed)[1] + 4 :])

    def _read_spans(self, runs: list[Run]) -> list[Span]:
        found = [
            Span(start, stop, mark)
            for start, stop, settings in runs
            for mark in self._marks(start, settings)
            if mark != asides.RAISED or self.text[start:stop] not in asides.ORDINALS
        ]
        found += [Span(start, stop, Mark(fill_mark(fill), "")) for start, stop, fill in self._colours.cells]
        merged: list[Span] = []
        for span in sorted(found, key=lambda span: (span.mark, span.start)):
            if merged and (merged[-1].stop, merged[-1].mark) == (span.start, span.mark):
                span = span._replace(start=merged.pop().start)
            merged.append(span)
        return sorted(merged)

    def _formatted_bytes(self) -> Iterator[Run]:
        for page in self._pages(_CHARACTER_PAGES):
            for first, last, (half,) in _ranges(page[: page[-1] * 5 + 4], 1):
                if half:
                    own = _settings(page[half * 2 + 1 :][: page[half * 2]])
                    yield first, last, self._styles.get(own.get(_STYLE, -1), {}) | own

    def _paragraph_bytes(self) -> Iterator[Run]:
        for page in self._pages(_PARAGRAPH_PAGES):
            for first, last, (half, *_) in _ranges(page[: page[-1] * 17 + 4], 13):
                # A length in words, which is given again if that does not fit, and the paragraph's style.
                short, long = page[half * 2 :][:2]
                own = _settings(
                    page[half * 2 + 3 + (not short) :][: (short * 2 - 3 if short else long * 2 - 2)]
                )
                if (at := own.get(_MORE_SETTINGS)) is not None:
                    own = _settings(
                        self._data[at + 2 : at + 2 + int.from_bytes(self._data[at : at + 2], "little")]
                    )
                yield first, last, own if half else {}

    def _pages(self, index: int) -> Iterator[bytes]:
        for _, _, number in _ranges(self._entry(index), 4):
            start = (int.from_bytes(number, "little") & 0x3FFFFF) * _PAGE_BYTES
            yield self._document[start : start + _PAGE_BYTES]

    def _marks(self, at: int, settings: dict[int, int]) -> list[Mark]:
        marks = [_TOGGLES[code] for code, value in settings.items() if code in _TOGGLES and value & 1]
        if settings.get(_POSITION) in _POSITIONS:
            marks.append(_POSITIONS[settings[_POSITION]])
        if settings.get(_STRUCK, 0) & 1 and not any(at in self.stories[name] for name in CONVERTED):
            marks.append(asides.STRUCK)
        label = self._colours.look(at, settings).label()
        return [*marks, asides.tint(label)] if label and asides.HIDDEN not in marks else marks

    def words(self, start: int, stop: int) -> str:
        """A stretch as one line, with its marks."""
        inside = self.spans[bisect_right(self.spans, (start,)) : bisect_right(self.spans, (stop,))]
        inserts = [(span.start, 1, span.mark.start) for span in inside if self.text[span.start] >= " "]
        inserts += [
            (min(span.stop, stop), 0, span.mark.end) for span in inside if self.text[span.start] >= " "
        ]
        inserts += [(link.end(), 2, f" ({link[1]})") for link in _LINK.finditer(self._stored, start, stop)]
        pieces, signs = [], self.signs(start, stop)
        for at, _, sign in [*sorted(inserts), (stop, 0, "")]:
            pieces += [self.text[start:at], sign]
            start = at
        return plain(with_signs("".join(pieces), signs))

    def margins(self) -> Iterator[tuple[str, str]]:
        base = self.stories["margins"].start
        for index, (start, stop, _) in enumerate(list(_ranges(self._entry(_MARGINS), 0))[6:-1]):
            yield _MARGIN_KINDS[index % 6], self.words(base + start, base + stop)

    def comments(self) -> Iterator[tuple[int, str]]:
        """Each with its position in the body."""
        names, authors, at = self._entry(_AUTHORS), [], 0
        while at < len(names):
            name, at = _string(names, at)
            authors.append(name)
        base = self.stories["comments"].start
        texts = _ranges(self._entry(_COMMENT_TEXTS), 0)
        for (at, _, record), (start, stop, _) in zip(
            _ranges(self._entry(_COMMENT_REFERENCES), 30), texts, strict=False
        ):
            author = authors[struct.unpack_from("<H", record, 20)[0] :][:1]
            yield at, asides.comment(self.words(base + start, base + stop), *author)

    def boxes(self) -> list[str]:
        stories = (self.stories[name] for name in ("boxes", "margin boxes"))
        return [words for story in stories if (words := self.words(story.start, story.stop))]


def with_signs(text: str, signs: list[str]) -> str:
    """Where the two do not tally, each sign is given up as unread and none is put in a wrong place."""
    first, *rest = text.split(STAND_IN)
    if len(rest) != len(signs):
        return text if set(signs) <= {STAND_IN} else text.replace(STAND_IN, UNREAD)
    return first + "".join(sign + after for sign, after in zip(signs, rest, strict=True))


def plain(text: str) -> str:
    whole = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return " ".join(whole.translate(_CONTROLS).split())


def _ranges(data: bytes, record_bytes: int) -> Iterator[tuple[int, int, bytes]]:
    """A PLC: n + 1 positions, and then n records."""
    count = (len(data) - 4) // (4 + record_bytes)
    for index in range(count):
        at = 4 * (count + 1) + index * record_bytes
        start, stop = struct.unpack_from("<II", data, 4 * index)
        yield start, stop, data[at : at + record_bytes]


def _settings(data: bytes) -> dict[int, int]:
    found, at = {}, 0
    while at + 2 < len(data):
        code, first = struct.unpack_from("<HB", data, at)
        size = int.from_bytes(data[at + 2 : at + 4], "little") if code == _ROW else first
        start, at = at + 2, at + 2 + (_OPERAND_BYTES[code >> 13] or size + 1)
        found[code] = int.from_bytes(data[start:at], "little")
    return found


def _string(data: bytes, at: int) -> tuple[str, int]:
    """One that starts with its length, and where it ends."""
    end = at + 2 + 2 * int.from_bytes(data[at : at + 2], "little")
    return data[at + 2 : end].decode("utf-16-le", "replace"), end


def _answer(data: bytes, offset: int) -> str:
    """What a check box or a drop-down list shows, from its FFData."""
    form = data[offset + _FORM_DATA_AT : offset + int.from_bytes(data[offset : offset + 4], "little")]
    kind, choice = (form[4] & 3, form[4] >> 2 & 31) if len(form) > 4 else (0, 0)
    at = _string(form, 10)[1] + 2
    if choice == fields.UNCHANGED:
        choice = int.from_bytes(form[at : at + 2], "little")
    if kind != _DROP_DOWN:
        return fields.box(is_ticked=bool(choice)) if kind == _CHECK_BOX else ""
    at += 2
    for _ in ("format", "help", "status", "entry macro", "exit macro"):
        at = _string(form, at)[1] + 2
    entry, at = "", at + 6
    for _ in range(choice + 1):
        entry, at = _string(form, at)
    return entry


def _without_field_codes(text: str) -> str:
    """A field is its code and then its result. The code becomes NULs, so that positions hold."""
    pieces, at = [], 0
    in_code: list[bool] = []
    for sign in _FIELD_SIGNS.finditer(text):
        pieces.append("\0" * (sign.start() - at) if any(in_code) else text[at : sign.start()])
        at = sign.start()
        if sign[0] == "\x13":
            in_code.append(True)
        elif in_code:
            in_code[-1:] = [False] if sign[0] == "\x14" else []
    return "".join([*pieces, text[at:]])
