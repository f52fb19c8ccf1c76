"""The structures of a .doc file. Offsets, codes and names are those of [MS-DOC]."""

import re
import struct
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from agora_agent.documents.readers.office import word
from agora_agent.documents.readers.office.lists import LEVELS, Level, word_level

# The value of each setting by its code.
Settings = dict[int, int]
# From where to where, with its settings.
Run = tuple[int, int, Settings]

# A paragraph's style is stored before its settings, and is given among them under this code.
STYLE = 0x4600
ROW, FONT = 0xD608, 0x4A4F
_STORIES = ("body", "footnotes", "margins", "macros", "comments", "endnotes", "boxes", "margin boxes")
_STORY_LENGTHS, _TABLES = 0x4C, 0x9A
# Places in FibRgFcLcb97.
_STYLES, _CHARACTER_PAGES, _PARAGRAPH_PAGES, _FONTS, _PIECES, _LISTS, _LIST_USES = 1, 12, 13, 15, 33, 73, 74
_SECTIONS = 6
_SECTIONS, _DOCUMENT_SETTINGS, _HAS_TITLE_PAGE = 6, 31, 0x300A
_MORE_SETTINGS, _PARAGRAPH_STYLE, _MAX_INHERITANCE = 0x6646, 1, 20
_IS_COMPRESSED = 1 << 30
_PAGE_BYTES, _FORM_DATA_AT, _FONT_NAME_AT = 512, 0x44, 40
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, None, 3)
# The settings that a fast save can give a whole piece by a short code.
_SHORT_CODES = {0x0C: 0x260A, 0x18: 0x2416, 0x19: 0x2417, 0x55: 0x0835, 0x56: 0x0836, 0x57: 0x0837}
_SHORT_CODES |= {0x41: 0x0800, 0x42: 0x0801, 0x4D: 0x2A0C, 0x5C: 0x083C, 0x62: 0x2A42, 0x68: 0x2A48}
_CHECK_BOX, _DROP_DOWN = 1, 2


class Style(NamedTuple):
    name: str = ""
    paragraph: Settings = {}
    character: Settings = {}


class _Piece(NamedTuple):
    offset: int
    character_bytes: int
    start: int
    stop: int
    settings: Settings


class WordFile:
    """Positions count the characters of `text`, which has all stories, one after another."""

    def __init__(self, document: bytes, table: bytes, data: bytes) -> None:
        self.document, self._table, self.data = document, table, data
        edges = pairwise([0, *accumulate(struct.unpack_from("<8I", document, _STORY_LENGTHS))])
        self.stories = {name: range(*edge) for name, edge in zip(_STORIES, edges, strict=True)}
        self._pieces = list(self._read_pieces())
        # A page's break has the same sign as a section's end, but ends no paragraph.
        text, ends = (
            "".join(map(self._decode, self._pieces)),
            {end for _, end, _ in self.ranges(_SECTIONS, 12)},
        )
        self.text = re.sub("\f", lambda found: "\f" if found.end() in ends else "\v", text)
        self.fonts = dict(enumerate(self._font_names()))
        self._styles = dict(self._read_styles())
        self._characters = self._placed(self._character_bytes())
        self._paragraphs = self._placed(self._paragraph_bytes())
        # By number: the id of the list whose count each shares, its levels, and those that it restarts.
        self.lists: dict[int, tuple[int, list[Level], list[int]]] = {}
        self.has_broken_lists = False
        try:
            self.lists.update(enumerate(self._read_lists(), 1) if self.entry(_LISTS) else ())
        except struct.error:
            self.has_broken_lists = True

    def entry(self, index: int) -> bytes:
        offset, size = struct.unpack_from("<II", self.document, _TABLES + 8 * index)
        return self._table[offset : offset + size]

    def ranges(self, index: int, record_bytes: int = 0) -> list[tuple[int, int, bytes]]:
        return list(_ranges(self.entry(index), record_bytes))

    def has_even_pages(self) -> bool:
        """Whether they have margins of their own."""
        return bool(_number(self.entry(_DOCUMENT_SETTINGS), 0) & 1)

    def has_title_page(self) -> bool:
        """Whether the first page of any section has margins of its own."""
        offsets = (_number(record, 2, 4) for *_, record in self.ranges(_SECTIONS, 12))
        sections = (self.document[at + 2 : at + 2 + _number(self.document, at)] for at in offsets)
        return any(_settings(each).get(_HAS_TITLE_PAGE) for each in sections)

    def paragraph_at(self, position: int) -> Settings:
        """That of a paragraph's last character has the paragraph's own settings."""
        return _run_at(self._paragraphs, position)[2]

    def runs(self, start: int, stop: int) -> Iterator[Run]:
        while start < stop:
            _, end, settings = _run_at(self._characters, start)
            yield start, min(end, stop), settings
            start = end

    def style(self, index: int, depth: int = _MAX_INHERITANCE) -> Style:
        """With all that it inherits."""
        if index not in self._styles or not depth:
            return Style()
        base, own = self._styles[index]
        inherited = self.style(base, depth - 1)
        return Style(
            own.name, inherited.paragraph | own.paragraph, applied(own.character, inherited.character)
        )

    def answer(self, offset: int) -> str:
        """What a check box or a drop-down list shows, from its FFData."""
        form = self.data[offset + _FORM_DATA_AT : offset + _number(self.data, offset, 4)]
        kind, choice = (form[4] & 3, form[4] >> 2 & 31) if len(form) > 4 else (0, 0)
        at = string(form, 10)[1] + 2
        choice = _number(form, at) if choice == word.UNCHANGED else choice
        if kind != _DROP_DOWN:
            return word.box(is_ticked=bool(choice)) if kind == _CHECK_BOX else ""
        at += 2
        for _ in ("format", "help", "status", "entry macro", "exit macro"):
            at = string(form, at)[1] + 2
        entry, at = "", at + 6
        for _ in range(choice + 1):
            entry, at = string(form, at)
        return entry

    def _read_pieces(self) -> Iterator[_Piece]:
        data, at, changes = self.entry(_PIECES), 0, []
        while data[at] == 1:
            changes.append(_settings(data[at + 3 :][: _number(data, at + 1)]))
            at += 3 + _number(data, at + 1)
        for start, stop, record in _ranges(data[at + 5 :], 8):
            offset, change = struct.unpack_from("<IH", record, 2)
            code = _SHORT_CODES.get(change >> 1 & 0x7F)
            own = changes[change >> 1] if change & 1 else {code: change >> 8} if code else {}
            if offset & _IS_COMPRESSED:
                yield _Piece((offset ^ _IS_COMPRESSED) // 2, 1, start, stop, own)
            else:
                yield _Piece(offset, 2, start, stop, own)

    def _decode(self, piece: _Piece) -> str:
        data = self.document[piece.offset : piece.offset + (piece.stop - piece.start) * piece.character_bytes]
        if piece.character_bytes == 1:
            return data.decode("cp1252", "replace")
        # Each half of a surrogate pair has a position of its own.
        return "".join(map(chr, array("H", data)))

    def _placed(self, by_bytes: Iterator[Run]) -> list[Run]:
        """From offsets in the stream to positions in the text."""
        pieces = sorted(self._pieces, key=lambda piece: piece.offset)
        offsets, runs = [piece.offset for piece in pieces], []
        for first, last, settings in by_bytes:
            for piece in pieces[max(bisect_right(offsets, first) - 1, 0) : bisect_right(offsets, last)]:
                start = piece.start + max(first - piece.offset, 0) // piece.character_bytes
                stop = min(piece.start + (last - piece.offset) // piece.character_bytes, piece.stop)
                if start < stop:
                    runs.append((start, stop, settings | piece.settings))
        return sorted(runs, key=lambda run: run[0])

    def _character_bytes(self) -> Iterator[Run]:
        for page in self._pages(_CHARACTER_PAGES):
            for first, last, (half,) in _ranges(page[: page[-1] * 5 + 4], 1):
                yield first, last, _settings(page[half * 2 + 1 :][: page[half * 2]]) if half else {}

    def _paragraph_bytes(self) -> Iterator[Run]:
        for page in self._pages(_PARAGRAPH_PAGES):
            for first, last, (half, *_) in _ranges(page[: page[-1] * 17 + 4], 13):
                # A length in words, which is given again if that does not fit, and the paragraph's style.
                short, long = page[half * 2 :][:2]
                data = (
                    page[half * 2 + 1 + (not short) :][: short * 2 - 1 if short else long * 2]
                    if half
                    else b""
                )
                own = _settings(data[2:])
                if (at := own.get(_MORE_SETTINGS)) is not None:
                    own = _settings(self.data[at + 2 : at + 2 + _number(self.data, at)])
                yield first, last, {STYLE: _number(data, 0), **own}

    def _pages(self, index: int) -> Iterator[bytes]:
        for _, _, number in self.ranges(index, 4):
            start = (_number(number, 0, 4) & 0x3FFFFF) * _PAGE_BYTES
            yield self.document[start : start + _PAGE_BYTES]

    def _font_names(self) -> Iterator[str]:
        data, at = self.entry(_FONTS), 4
        while at < len(data):
            yield (
                data[at + _FONT_NAME_AT : at + 1 + data[at]].decode("utf-16-le", "replace").partition("\0")[0]
            )
            at += 1 + data[at]

    def _read_styles(self) -> Iterator[tuple[int, tuple[int, Style]]]:
        """Each with the index of the one that it is based on."""
        data = self.entry(_STYLES)
        at, count, fixed = struct.unpack_from("<3H", data) if data else (0, 0, 0)
        for index in range(count):
            size = _number(data, at + 2)
            style, at = data[at + 4 : at + 4 + size], at + 2 + size + size % 2
            if len(style) <= fixed:
                continue
            (name, end), paragraph = string(style, fixed), {}
            rest, built_in = style[end + 2 :], _number(style, 0) & 0xFFF
            if style[2] & 0xF == _PARAGRAPH_STYLE:
                size = _number(rest, 0)
                paragraph, rest = _settings(rest[4 : 2 + size]), rest[2 + size + size % 2 :]
            name = f"heading {built_in}" if 1 <= built_in <= 9 else name
            yield (
                index,
                (_number(style, 2) >> 4, Style(name, paragraph, _settings(rest[2 : 2 + _number(rest, 0)]))),
            )

    def _read_lists(self) -> Iterator[tuple[int, list[Level], list[int]]]:
        offset = _number(self.document, _TABLES + 8 * _LISTS, 4)
        count, kinds = _number(self._table, offset), {}
        at = offset + 2 + 28 * count
        for key, flags in struct.iter_unpack("<I22xBx", self._table[offset + 2 : at]):
            kinds[key] = [Level()] * LEVELS
            for depth in range(1 if flags & 1 else 9):
                kinds[key][depth], at = self._level(self._table, at)
        data = self.entry(_LIST_USES)
        at = 4 + 16 * _number(data, 0, 4)
        for key, overrides in struct.iter_unpack("<I8xB3x", data[4:at]):
            levels, restarted, at = [*kinds.get(key, [Level()] * LEVELS)], [], at + 4
            for _ in range(overrides):
                start, flags = struct.unpack_from("<iI", data, at)
                depth, has_start, has_level, at = (flags & 0xF) % LEVELS, flags & 0x10, flags & 0x20, at + 8
                if has_level:
                    levels[depth], at = self._level(data, at)
                elif has_start:
                    levels[depth] = levels[depth]._replace(start=start)
                restarted += [depth] if has_start else []
            yield key, levels, restarted

    def _level(self, data: bytes, at: int) -> tuple[Level, int]:
        """An LVL, and where it ends."""
        start, kind, flags, character, paragraph, restarted_by = struct.unpack_from("<iBB18x3B", data, at)
        font = _settings(data[at + 28 + paragraph : at + 28 + paragraph + character]).get(FONT, -1)
        text, end = string(data, at + 28 + paragraph + character)
        level = word_level(kind, text, self.fonts.get(font, ""), start)
        return level._replace(
            restarted_by=restarted_by if flags & 8 else LEVELS, is_legal=bool(flags & 4)
        ), end


def applied(own: Settings, inherited: Settings) -> Settings:
    """A switch of 0x80 is as inherited, and one of 0x81 is the opposite."""
    switches = (code for code, value in own.items() if code >> 13 == 0 and value & 0x80)
    return inherited | own | {code: (own[code] ^ inherited.get(code, 0)) & 1 for code in switches}


def string(data: bytes, at: int) -> tuple[str, int]:
    """One that starts with its length, and where it ends."""
    end = at + 2 + 2 * _number(data, at)
    return data[at + 2 : end].decode("utf-16-le", "replace"), end


def _number(data: bytes, at: int, size: int = 2) -> int:
    return int.from_bytes(data[at : at + size], "little")


def _run_at(runs: list[Run], position: int) -> Run:
    """A gap between runs is one with no settings."""
    index = bisect_right(runs, position, key=lambda run: run[0])
    if index and position < runs[index - 1][1]:
        return runs[index - 1]
    return position, runs[index][0] if index < len(runs) else 1 << 32, {}


def _ranges(data: bytes, record_bytes: int) -> Iterator[tuple[int, int, bytes]]:
    """A PLC: n + 1 positions, and then n records."""
    count = (len(data) - 4) // (4 + record_bytes)
    for index in range(count):
        at = 4 * (count + 1) + index * record_bytes
        start, stop = struct.unpack_from("<II", data, 4 * index)
        yield start, stop, data[at : at + record_bytes]


@lru_cache(maxsize=1024)
def _settings(data: bytes) -> Settings:
    found, at = {}, 0
    while at + 2 < len(data):
        code, first = struct.unpack_from("<HB", data, at)
        size = _number(data, at + 2) if code == ROW else first
        start, at = at + 2, at + 2 + (_OPERAND_BYTES[code >> 13] or size + 1)
        found[code] = int.from_bytes(data[start:at], "little")
    return found
