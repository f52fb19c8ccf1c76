"""The parts of a .doc file that anydoc passes over. Offsets and names are those of [MS-DOC]."""

import re
import struct
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from agora_agent.files.formats.office import markdown
from agora_agent.files.formats.office.markdown import Mark

_STORIES = ("body", "footnotes", "margins", "macros", "comments", "endnotes", "boxes", "margin boxes")
_STORY_LENGTHS, _TABLES = 0x4C, 0x9A
# Places in FibRgFcLcb97.
_COMMENT_REFERENCES, _COMMENT_TEXTS, _MARGINS, _CHARACTER_PAGES, _PIECES, _AUTHORS = 4, 5, 11, 12, 33, 36
_IS_COMPRESSED = 1 << 30
_PAGE_BYTES = 512
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, None, 3)
_TOGGLES = {
    0x0800: markdown.labelled("deleted"),
    0x0801: markdown.labelled("inserted"),
    0x083C: markdown.HIDDEN,
}
_POSITION, _POSITIONS = 0x2A48, {1: markdown.RAISED, 2: markdown.LOWERED}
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

    def __init__(self, document: bytes, table: bytes) -> None:
        self._document, self._table = document, table
        edges = pairwise([0, *accumulate(struct.unpack_from("<8I", document, _STORY_LENGTHS))])
        self.stories = {name: range(*edge) for name, edge in zip(_STORIES, edges, strict=True)}
        self._pieces = list(self._read_pieces())
        self.text = _without_field_codes("".join(map(self._decode, self._pieces)))
        self.spans = self._read_spans()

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

    def _read_spans(self) -> list[Span]:
        pieces = sorted(self._pieces)
        offsets = [piece.offset for piece in pieces]
        found = []
        for first, last, mark in self._formatted_bytes():
            for piece in pieces[max(bisect_right(offsets, first) - 1, 0) : bisect_right(offsets, last)]:
                start = piece.start + max(first - piece.offset, 0) // piece.character_bytes
                stop = min(piece.start + (last - piece.offset) // piece.character_bytes, piece.stop)
                if start < stop and self.text[start:stop] not in markdown.ORDINALS:
                    found.append(Span(start, stop, mark))
        merged: list[Span] = []
        for span in sorted(found, key=lambda span: (span.mark, span.start)):
            if merged and (merged[-1].stop, merged[-1].mark) == (span.start, span.mark):
                span = span._replace(start=merged.pop().start)
            merged.append(span)
        return sorted(merged)

    def _formatted_bytes(self) -> Iterator[tuple[int, int, Mark]]:
        for _, _, number in _ranges(self._entry(_CHARACTER_PAGES), 4):
            start = (int.from_bytes(number, "little") & 0x3FFFFF) * _PAGE_BYTES
            page = self._document[start : start + _PAGE_BYTES]
            for first, last, (half,) in _ranges(page[: page[-1] * 5 + 4], 1):
                settings = page[half * 2 + 1 :][: page[half * 2]] if half else b""
                yield from ((first, last, mark) for mark in _marks(settings))

    def words(self, start: int, stop: int) -> str:
        """A stretch as one line, with its marks."""
        inside = self.spans[bisect_right(self.spans, (start,)) : bisect_right(self.spans, (stop,))]
        inserts = [(span.start, 1, span.mark.start) for span in inside if self.text[span.start] >= " "]
        inserts += [
            (min(span.stop, stop), 0, span.mark.end) for span in inside if self.text[span.start] >= " "
        ]
        pieces = []
        for at, _, sign in [*sorted(inserts), (stop, 0, "")]:
            pieces += [self.text[start:at], sign]
            start = at
        return plain("".join(pieces))

    def margins(self) -> Iterator[tuple[str, str]]:
        base = self.stories["margins"].start
        for index, (start, stop, _) in enumerate(list(_ranges(self._entry(_MARGINS), 0))[6:-1]):
            yield _MARGIN_KINDS[index % 6], self.words(base + start, base + stop)

    def comments(self) -> Iterator[tuple[int, str]]:
        """Each with its position in the body."""
        names, authors = self._entry(_AUTHORS), []
        while names:
            size = 2 + 2 * int.from_bytes(names[:2], "little")
            authors.append(names[2:size].decode("utf-16-le", "replace"))
            names = names[size:]
        base = self.stories["comments"].start
        texts = _ranges(self._entry(_COMMENT_TEXTS), 0)
        for (at, _, record), (start, stop, _) in zip(
            _ranges(self._entry(_COMMENT_REFERENCES), 30), texts, strict=False
        ):
            author = authors[struct.unpack_from("<H", record, 20)[0] :][:1]
            yield at, markdown.comment(self.words(base + start, base + stop), *author)

    def boxes(self) -> list[str]:
        stories = (self.stories[name] for name in ("boxes", "margin boxes"))
        return [words for story in stories if (words := self.words(story.start, story.stop))]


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


def _marks(settings: bytes) -> Iterator[Mark]:
    at = 0
    while at + 2 < len(settings):
        code, value = struct.unpack_from("<HB", settings, at)
        if code in _TOGGLES and value & 1:
            yield _TOGGLES[code]
        elif code == _POSITION and value in _POSITIONS:
            yield _POSITIONS[value]
        at += 2 + (_OPERAND_BYTES[code >> 13] or value + 1)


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
