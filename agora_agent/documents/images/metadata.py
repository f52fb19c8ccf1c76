"""Cutting the metadata out of an image without encoding it again.

Pillow cannot do that, and does not report what it skips, such as the video after a motion photo.
"""

import re
import struct
import zlib
from dataclasses import dataclass

from agora_agent.documents.formats import BMP, GIF, JPEG, PNG, TIFF, WEBP
from agora_agent.documents.refusals import damaged

_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_COMMON_FRAMES = {0xC0, 0xC1, 0xC2}
_JPEG_END, _JPEG_FIRST_APPLICATION = 0xD9, 0xE0
_JPEG_COLOUR_SEGMENTS = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")
_PNG_PICTURE_CHUNKS = set(b"IHDR PLTE IDAT IEND tRNS iCCP sRGB gAMA cHRM cICP sBIT bKGD pHYs".split())
_WEBP_PICTURE_CHUNKS = {b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ICCP", b"ANIM", b"ANMF"}
_WEBP_METADATA_FLAGS = 0x0C
_GIF_EXTENSION, _GIF_FRAME, _GIF_FRAME_CONTROL, _GIF_END = 0x21, 0x2C, 0xF9, 0x3B


@dataclass(frozen=True)
class Stripped:
    # What to decode. For JPEG, PNG, GIF and WebP, the metadata has been cut out.
    data: bytes
    # Whether `data` is a still image with no metadata, in a form that every decoder reads.
    bare: bool = False
    # Whether the pixels are exact, as in a screenshot, so that JPEG would smear them.
    lossless: bool = False
    exif: bytes = b""
    is_animated: bool = False


def stripped(data: bytes, content_type: str) -> Stripped:
    """Raises `unreadable_file` for a file that is cut short."""
    walk = {JPEG: _jpeg, PNG: _png, GIF: _gif, WEBP: _webp}.get(content_type)
    if walk is None:
        return Stripped(data, lossless=content_type in (BMP, TIFF))
    try:
        return walk(data)
    except (struct.error, IndexError):
        raise damaged(content_type) from None


def _jpeg(data: bytes) -> Stripped:
    kept, kept_from = bytearray(), 0
    exif, common, at = b"", True, 2
    while found := _JPEG_MARKER.search(data, at):
        marker, start = data[found.start() + 1], found.start()
        if marker == _JPEG_END:
            return Stripped(
                b"".join((kept, memoryview(data)[kept_from : found.end()])), bare=common, exif=exif
            )
        at = start + 2 + max(2, struct.unpack_from(">H", data, start + 2)[0])
        if marker in _JPEG_FRAMES:
            common = marker in _JPEG_COMMON_FRAMES
        elif marker >= _JPEG_FIRST_APPLICATION:
            body = data[start + 4 : at]
            if body.startswith(b"Exif\0"):
                exif = exif or body[6:]
            if marker not in (0xE0, 0xE2, 0xEE) or not body.startswith(_JPEG_COLOUR_SEGMENTS):
                kept += data[kept_from:start]
                kept_from = at
    raise damaged(JPEG)


def _png(data: bytes) -> Stripped:
    view, kept = memoryview(data), bytearray(data[:8])
    exif, kind, at, frames = b"", b"", 8, 1
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"eXIf":
            exif = data[at + 8 : at + 8 + length]
        elif kind == b"acTL":
            (frames,) = struct.unpack_from(">I", data, at + 8)
        elif kind in _PNG_PICTURE_CHUNKS:
            if zlib.crc32(view[at + 4 : at + 8 + length]) == int.from_bytes(view[at + 8 + length :][:4]):
                kept += view[at : at + 12 + length]
            elif kind.isupper():  # Pillow would not notice, and a provider's decoder would.
                raise damaged(PNG)
        at += 12 + length
    return Stripped(bytes(kept), bare=data[24] <= 8, lossless=True, exif=exif, is_animated=frames > 1)


def _gif(data: bytes) -> Stripped:
    frames, at = 0, 13 + _gif_palette_bytes(data[10])
    kept = bytearray(data[:at])
    while at < len(data) and data[at] != _GIF_END:
        start, is_frame = at, data[at] == _GIF_FRAME
        if is_frame:
            at += 11 + _gif_palette_bytes(data[at + 9])
        elif data[at] == _GIF_EXTENSION:
            at += 2
        else:  # Padding, which some encoders leave between blocks.
            at += 1
            continue
        while data[at]:
            at += 1 + data[at]
        at += 1
        if not frames and (is_frame or data[start + 1] == _GIF_FRAME_CONTROL):
            kept += data[start:at]
        frames += is_frame
    return Stripped(bytes(kept) + b";", bare=frames == 1, lossless=True, is_animated=frames > 1)


def _gif_palette_bytes(flags: int) -> int:
    return 6 << (flags & 7) if flags & 0x80 else 0


def _webp(data: bytes) -> Stripped:
    end = 8 + struct.unpack_from("<I", data, 4)[0]
    if end > len(data):
        raise damaged(WEBP)
    kept, kinds, exif, at = bytearray(), set(), b"", 12
    while at + 8 <= end:
        kind, length = struct.unpack_from("<4sI", data, at)
        kinds.add(kind)
        if kind == b"EXIF":
            exif = data[at + 8 : at + 8 + length]
        elif kind in _WEBP_PICTURE_CHUNKS:
            kept += data[at : at + 8 + length + length % 2]
        at += 8 + length + length % 2
    if kept.startswith(b"VP8X"):
        kept[8] &= ~_WEBP_METADATA_FLAGS
    whole = b"RIFF" + struct.pack("<I", 4 + len(kept)) + b"WEBP" + kept
    moves = b"ANIM" in kinds
    return Stripped(whole, bare=not moves, lossless=b"VP8 " not in kinds, exif=exif, is_animated=moves)
