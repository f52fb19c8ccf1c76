"""A text in a .ppt file, with its symbols, colours and links. The structures are those of [MS-PPT]."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from agora_agent.documents.readers.office import asides
from agora_agent.documents.readers.office.colours import Look
from agora_agent.documents.readers.office.ppt_records import NARROW_TEXT, Record
from agora_agent.documents.readers.symbols import in_unicode, private_in_unicode

_HEADER, _WIDE_TEXT, _STYLES, _LINKED_RANGE, ACTION = 3999, 4000, 4001, 4063, 4082
# In their stored order: the bits that say a setting is there, and its size.
_PARAGRAPH = ((0xF, 2), (0x80, 2), (0x10, 2), (0x40, 2), (0x20, 4), (0x800, 2), (0x1000, 2), (0x2000, 2))
_PARAGRAPH_MARGINS = ((0x4000, 2), (0x100, 2), (0x400, 2), (0x8000, 2))
_AFTER_TABS = ((0x10000, 2), (0xE0000, 2), (0x200000, 2))
_EMPHASIS, _FONT, _OLD_FONTS, _SYMBOL_FONT = 0x3EB7, 0x10000, (0x200000, 0x400000), 0x800000
_HAS_TABS, _POINTS, _COLOUR, _POSITION = 0x100000, 0x20000, 0x40000, 0x80000
_CHARACTER = (
    *((bits, 2) for bits in (_EMPHASIS, _FONT, *_OLD_FONTS, _SYMBOL_FONT, _POINTS)),
    (_COLOUR, 4),
    (_POSITION, 2),
)
_NOT_IN_SCHEME = 0xFE


@dataclass
class Text:
    # Such as title or body.
    role: int
    words: str = ""
    styles: bytes = b""
    # Each link's id, start and end.
    links: list[list[int]] = field(default_factory=list)

    def marked(
        self, look: Look, scheme: dict[int, str], fonts: dict[int, str], addresses: dict[int, str]
    ) -> str:
        units, pieces, start = self.words.encode("utf-16-le"), [], 0
        for count, settings in [*_runs(self.styles, len(units) // 2), (len(units), {})]:
            font, for_symbols = (fonts.get(settings.get(bits, -1), "") for bits in (_FONT, _SYMBOL_FONT))
            words = units[2 * start : 2 * (start + count)].decode("utf-16-le", "replace")
            words = in_unicode(private_in_unicode(words, for_symbols), font)
            if shift := settings.get(_POSITION):
                words = (asides.RAISED if shift < 0x8000 else asides.LOWERED).around(words)
            *rgb, index = settings.get(_COLOUR, 0xFF << 24).to_bytes(4, "little")
            ink = bytes(rgb).hex() if index == _NOT_IN_SCHEME else scheme.get(index, "")
            linked = [link for link in self.links if link[1:] and link[1] < start + count and link[2] > start]
            own = look._replace(ink="" if linked else ink, points=settings.get(_POINTS, 12))
            lines = words.replace("\r", "\n").replace("\v", "\n")
            ends = (addresses.get(key, "") for key, _, end in linked if end <= start + count)
            after = "".join(asides.address_after(self.words, address) for address in ends)
            text = "\n".join(map(own.marked, lines.rstrip("\n").split("\n")))
            pieces.append(text + after + lines[len(lines.rstrip("\n")) :])
            start += count
        return "".join(pieces).strip()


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


def _runs(styles: bytes, length: int) -> Iterator[tuple[int, dict[int, int]]]:
    """Runs of paragraphs come first, and then runs of characters. Both count UTF-16 units, and one more."""
    at = done = 0
    while done <= length and at + 10 <= len(styles):
        count, mask = struct.unpack_from("<I2xI", styles, at)
        at += 10 + _size(mask, (*_PARAGRAPH, *_PARAGRAPH_MARGINS))
        at += 2 + 4 * int.from_bytes(styles[at : at + 2], "little") if mask & _HAS_TABS else 0
        at, done = at + _size(mask, _AFTER_TABS), done + count
    while at + 8 <= len(styles):
        count, mask = struct.unpack_from("<II", styles, at)
        at, settings = at + 8, {}
        for bits, size in _CHARACTER:
            if mask & bits:
                settings[bits], at = int.from_bytes(styles[at : at + size], "little"), at + size
        yield count, settings


def _size(mask: int, settings: tuple[tuple[int, int], ...]) -> int:
    return sum(size for bits, size in settings if mask & bits)
