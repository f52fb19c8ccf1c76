"""Symbols and raised text in a .ppt file, from the StyleTextPropAtom of [MS-PPT]."""

import struct

from agora_agent.documents.readers.office import asides
from agora_agent.documents.readers.symbols import in_unicode, private_in_unicode

# In their stored order: the bits that say a setting is there, and its size.
_PARAGRAPH = ((0xF, 2), (0x80, 2), (0x10, 2), (0x40, 2), (0x20, 4), (0x800, 2), (0x1000, 2), (0x2000, 2))
_PARAGRAPH_MARGINS = ((0x4000, 2), (0x100, 2), (0x400, 2), (0x8000, 2))
_AFTER_TABS = ((0x10000, 2), (0xE0000, 2), (0x200000, 2))
_EMPHASIS, _FONT, _OLD_FONTS, _SYMBOL_FONT = 0x3EB7, 0x10000, (0x200000, 0x400000), 0x800000
_CHARACTER = (
    *((bits, 2) for bits in (_EMPHASIS, _FONT, *_OLD_FONTS, _SYMBOL_FONT)),
    (0x20000, 2),
    (0x40000, 4),
)
_HAS_TABS, _HAS_POSITION = 0x100000, 0x80000


def marked(text: str, styles: memoryview, fonts: dict[int, str]) -> str:
    """Runs of paragraphs come first, and then runs of characters. Both count UTF-16 units, and one more."""
    units = text.encode("utf-16-le")
    at = done = 0
    while done <= len(units) and at + 10 <= len(styles):
        count, mask = struct.unpack_from("<I2xI", styles, at)
        at += 10 + _size(mask, (*_PARAGRAPH, *_PARAGRAPH_MARGINS))
        at += 2 + 4 * int.from_bytes(styles[at : at + 2], "little") if mask & _HAS_TABS else 0
        at, done = at + _size(mask, _AFTER_TABS), done + 2 * count
    pieces, done = [], 0
    while done < len(units) and at + 8 <= len(styles):
        count, mask = struct.unpack_from("<II", styles, at)
        at, settings = at + 8, {}
        for bits, size in _CHARACTER:
            if mask & bits:
                settings[bits], at = int.from_bytes(styles[at : at + size], "little"), at + size
        font, for_symbols = (fonts.get(settings.get(bits, -1), "") for bits in (_FONT, _SYMBOL_FONT))
        words = units[done : done + 2 * count].decode("utf-16-le", "replace")
        words = in_unicode(private_in_unicode(words, for_symbols), font)
        shift = int.from_bytes(styles[at : at + 2], "little", signed=True) if mask & _HAS_POSITION else 0
        if shift and (bare := words.strip()) not in ("", *asides.ORDINALS):
            words = words.replace(bare, bare.join(asides.RAISED if shift > 0 else asides.LOWERED))
        pieces.append(words)
        at, done = at + 2 * bool(mask & _HAS_POSITION), done + 2 * count
    return "".join(pieces) + units[done:].decode("utf-16-le", "replace")


def _size(mask: int, settings: tuple[tuple[int, int], ...]) -> int:
    return sum(size for bits, size in settings if mask & bits)
