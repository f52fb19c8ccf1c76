"""A text in a .ppt file, with its bullets, symbols, colours and links. Its structures are in [MS-PPT]."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from agora_agent.documents.readers.office.flow import Flow, Item, Role
from agora_agent.documents.readers.office.lists import LEVELS, OTHER_DIGITS, Level, SlideNumbering, bullet
from agora_agent.documents.readers.office.looks import Look
from agora_agent.documents.readers.office.office_art import NARROW_TEXT, Record
from agora_agent.documents.readers.symbols import private_in_unicode

_HEADER, _WIDE_TEXT, _STYLES, _LINKED_RANGE, ACTION = 3999, 4000, 4001, 4063, 4082
_ROLES_WITH_BULLETS = (1, 7, 8)
# The bits that say that a setting is there. `_DEPTH` always is.
_DEPTH, _BULLET_FLAGS, _BULLET, _BULLET_FONT, _ALIGNMENT, _TABS = 0, 0xF, 0x80, 0x10, 0x800, 0x100000
_EMPHASIS, _FONT, _SYMBOL_FONT, _POINTS, _COLOUR, _POSITION = (
    0x3EB7,
    0x10000,
    0x800000,
    0x20000,
    0x40000,
    0x80000,
)
# The size of each setting, in their stored order.
_PARAGRAPH = {_BULLET_FLAGS: 2, _BULLET: 2, _BULLET_FONT: 2, 0x40: 2, 0x20: 4, _ALIGNMENT: 2}
_PARAGRAPH |= dict.fromkeys(
    (0x1000, 0x2000, 0x4000, 0x100, 0x400, 0x8000, _TABS, 0x10000, 0xE0000, 0x200000), 2
)
_CHARACTER = dict.fromkeys((_EMPHASIS, _FONT, 0x200000, 0x400000, _SYMBOL_FONT, _POINTS), 2)
_CHARACTER |= {_COLOUR: 4, _POSITION: 2}
NUMBERING = 4012
# A StyleTextProp9 has settings of a paragraph, of characters and of spelling, each after its bits.
_HAS_NUMBER, _SCHEME, _FROM_ONE = 0x2000000, 0x1000000, 0x10003
_LATER_SETTINGS = ({0x800000: 2, _HAS_NUMBER: 2, _SCHEME: 4}, {0x100000: 4}, {0x40: 2, 0x20: 4})
# The first marker of each scheme, in the order of TextAutoNumberSchemeEnum.
_SCHEMES = "a. A. 1) 1. (i) i) i. I. (a) a) (A) A) (1) 1 (I) I)"
_NOT_IN_SCHEME = 0xFE
_PIECE = re.compile("\r|[^\r]+")

# Where it ends, and its settings.
_Run = tuple[int, dict[int, int]]


@dataclass
class Text:
    # Such as title or body.
    role: int
    words: str = ""
    styles: bytes = b""
    numbering: bytes = b""
    # Each link's id, start and end.
    links: list[list[int]] = field(default_factory=list)

    def items(
        self, look: Look, scheme: dict[int, str], fonts: dict[int, str], addresses: dict[int, str]
    ) -> list[Item]:
        units, flow = f"{self.words}\r".encode("utf-16-le"), Flow()
        paragraphs, characters = self._runs()
        links = [link for link in self.links if link[1:]]
        edges = {
            len(units) // 2,
            *(end for end, _ in paragraphs + characters),
            *(at for link in links for at in link[1:]),
        }
        start, numbering, schemes = 0, SlideNumbering(), list(_Numbers(self.numbering).schemes())
        scheme_at: int | None = None
        for stop in sorted(edges):
            paragraph, settings = (
                next((own for end, own in runs if end > start), {}) for runs in (paragraphs, characters)
            )
            *rgb, index = settings.get(_COLOUR, 0xFF << 24).to_bytes(4, "little")
            shift = settings.get(_POSITION)
            own = look._replace(
                ink=bytes(rgb).hex() if index == _NOT_IN_SCHEME else scheme.get(index, ""),
                points=settings.get(_POINTS, 12),
                font=fonts.get(settings.get(_FONT, -1), ""),
                position="" if not shift else "sup" if shift < 0x8000 else "sub",
                link=next(
                    (addresses.get(key, "#") for key, first, last in links if first <= start < last), ""
                ),
            )
            for piece in _PIECE.findall(units[2 * start : 2 * stop].decode("utf-16-le", "replace")):
                if scheme_at is None:  # A paragraph's first characters say which scheme it has.
                    scheme_at = settings.get(_EMPHASIS, 0) >> 10 & 0xF
                if piece == "\r":
                    depth = paragraph.get(_DEPTH, 0) % LEVELS
                    level = self._level(paragraph, depth, fonts, *schemes[scheme_at:][:1])
                    flow.end(Role(prefix=numbering.next_prefix(level, depth) if flow.runs else ""))
                    scheme_at = None
                else:
                    flow.write(private_in_unicode(piece, fonts.get(settings.get(_SYMBOL_FONT, -1), "")), own)
            start = stop
        return flow.take()

    def points_and_alignments(self) -> tuple[float, set[float]]:
        paragraphs, characters = self._runs()
        aligns = {{1: 0.5, 2: 1.0}.get(settings.get(_ALIGNMENT, 0), 0.0) for _, settings in paragraphs}
        return max([18, *(settings.get(_POINTS, 0) for _, settings in characters)]), aligns or {0}

    def _level(self, settings: dict[int, int], depth: int, fonts: dict[int, str], scheme: int = 0) -> Level:
        if not settings.get(_BULLET_FLAGS, self.role in _ROLES_WITH_BULLETS) & 1:
            return Level("")
        if not scheme:
            return bullet(chr(settings.get(_BULLET, 0x2022)), fonts.get(settings.get(_BULLET_FONT, -1), ""))
        first = dict(enumerate(_SCHEMES.split())).get(scheme & 0xFFFF, f"{OTHER_DIGITS}.")
        digits = first.strip("().")
        return Level(first.replace(digits, f"%{depth + 1}"), digits, scheme >> 16)

    def _runs(self) -> tuple[list[_Run], list[_Run]]:
        """Those of paragraphs, and then those of characters. Both count UTF-16 units, and one more."""
        numbers, length = _Numbers(self.styles), len(self.words.encode("utf-16-le")) // 2
        return list(numbers.runs(length, _PARAGRAPH)), list(numbers.runs(length, _CHARACTER))


@dataclass
class _Numbers:
    data: bytes
    at: int = 0

    def take(self, size: int) -> int:
        self.at += size
        return int.from_bytes(self.data[self.at - size : self.at], "little")

    def runs(self, length: int, sizes: dict[int, int]) -> Iterator[_Run]:
        end = 0
        while end <= length and self.at + 8 <= len(self.data):
            end += self.take(4)
            settings = {_DEPTH: self.take(2)} if sizes is _PARAGRAPH else {}
            mask = self.take(4)
            for bits in (each for each in sizes if mask & each):
                settings[bits] = self.take(sizes[bits])
                self.at += 4 * settings[bits] if bits == _TABS else 0
            if not mask & 1:  # Its flags may be there for the sake of the bullet's colour alone.
                settings.pop(_BULLET_FLAGS, None)
            yield end, settings

    def schemes(self) -> Iterator[int]:
        """Each is a first number in its high half and a scheme in its low half, or 0 for a bullet."""
        while self.at < len(self.data):
            settings: dict[int, int] = {}
            for sizes in _LATER_SETTINGS:
                mask = self.take(4)
                settings |= {bits: self.take(size) for bits, size in sizes.items() if mask & bits}
            yield settings.get(_SCHEME, _FROM_ONE) if settings.get(_HAS_NUMBER) else 0


def texts_in(records: Iterable[Record]) -> list[Text]:
    texts = [Text(0)]
    for record in records:
        if record.kind == _HEADER:
            texts.append(Text(record.number()))
        elif record.kind in (_WIDE_TEXT, NARROW_TEXT):
            texts[-1].words = record.text()
        elif record.kind == _STYLES:
            texts[-1].styles = bytes(record.data)
        elif record.kind == ACTION:
            texts[-1].links.append([record.number(12)])
        elif record.kind == _LINKED_RANGE and texts[-1].links:
            texts[-1].links[-1][1:] = record.number(), record.number(4)
    return texts[1:]
