"""The records of a .ppt file, and its shapes. Types and offsets are those of [MS-PPT] and [MS-ODRAW]."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from agora_agent.documents.readers.office.asides import too_complex
from agora_agent.documents.readers.office.shapes import (
    BLOCK_ARROWS,
    DIAGONAL,
    EVERYWHERE,
    UNIT,
    Box,
    Line,
    Shape,
)

UNITS_PER_POINT = 8
NARROW_TEXT, GROUP, SHAPE, PICTURE_OPTION = 4008, 0xF003, 0xF004, 0x104
_COLOUR_SCHEME, _TAG_DATA, _DRAWING, _GROUP_BOX, _IDENTITY, _CONNECTION = (
    2032,
    5003,
    0xF002,
    0xF009,
    0xF00A,
    0xF012,
)
_CHILD_ANCHOR, _SLIDE_ANCHOR, _OPTIONS = 0xF00F, 0xF010, (0xF00B, 0xF122)
_ROTATION, _FILL_KIND, _FILL_COLOUR, _FILL_FLAGS, _HEADS = 0x4, 0x180, 0x181, 0x1BF, (0x1D0, 0x1D1)
_TABLE_FLAGS, _GROUP_FLAGS = 0x39F, 0x3BF
_FLIPS, _IS_BACKGROUND, _IS_FILLED, _IS_HIDDEN, _IN_SCHEME = (0x40, 0x80), 0x400, 0x10, 0x20002, 0x8
_LINES, _ARROWS = (20, *range(32, 41)), {13: "right", 66: "left", 67: "down", 68: "up"}
_RECTANGLE, _OPACITY, _OPAQUE = 1, 0x182, 0x10000
_MAX_NESTING = 64


@dataclass(frozen=True)
class Record:
    kind: int
    instance: int
    is_container: bool
    data: memoryview

    @classmethod
    def at(cls, stream: memoryview, offset: int) -> "Record":
        options, kind, size = struct.unpack_from("<HHI", stream, offset)
        is_container = options & 0xF == 0xF or kind == _TAG_DATA
        return cls(kind, options >> 4, is_container, stream[offset + 8 : offset + 8 + size])

    def __iter__(self) -> Iterator["Record"]:
        offset = 0
        while self.is_container and offset + 8 <= len(self.data):
            yield (child := self.at(self.data, offset))
            offset += 8 + len(child.data)

    def find(self, *kinds: int, depth: int = 0) -> Iterator["Record"]:
        if depth > _MAX_NESTING:
            raise too_complex()
        for child in self:
            yield from [child] if child.kind in kinds else child.find(*kinds, depth=depth + 1)

    def number(self, offset: int = 0) -> int:
        return int.from_bytes(self.data[offset : offset + 4], "little")

    def text(self) -> str:
        return str(self.data, "latin-1" if self.kind == NARROW_TEXT else "utf-16-le", "replace")

    @cached_property
    def options(self) -> dict[int, int]:
        """Of a shape."""
        tables = [each.data[: each.instance * 6] for each in self.find(*_OPTIONS)]
        return {
            name & 0x3FFF: value for data in tables[::-1] for name, value in struct.iter_unpack("<HI", data)
        }


class Drawing:
    """The shapes of a slide or a master. A table is one shape, whose item is the shapes of its cells."""

    def __init__(self, page: Record, text_of: Callable[[Record], str]) -> None:
        schemes = [bytes(each.data) for each in page if (each.kind, each.instance) == (_COLOUR_SCHEME, 1)]
        self.scheme = {at // 4: data[at : at + 3].hex() for data in schemes for at in range(0, 32, 4)}
        self._text_of = text_of
        drawing = next(page.find(_DRAWING))
        self._glued = {
            r.number(12): (str(r.number(4) or ""), str(r.number(8) or "")) for r in drawing.find(_CONNECTION)
        }
        found = [shape for top in self._shapes(drawing, UNIT, UNIT) for shape in top.members or [top]]
        self.backgrounds = [shape for shape in found if shape.box is EVERYWHERE]
        self.shapes = [shape for shape in found if shape.box is not EVERYWHERE]

    def _shapes(self, group: Record | list[Record], inner: Box, outer: Box) -> Iterator[Shape]:
        for child in group:
            if child.kind == SHAPE:
                yield self._shape(child, inner, outer)
            elif child.kind == GROUP:
                first, *rest = child
                shape, own = self._shape(first, inner, outer), _box(first, _GROUP_BOX)
                frame = (own, shape.box) if own and shape.box else (inner, outer)
                members = list(self._shapes(rest if own else child, *frame))
                is_table = first.options.get(_TABLE_FLAGS, 0) & 1
                yield Shape(members, shape.box) if is_table else Shape(first, shape.box, members=members)

    def _shape(self, record: Record, inner: Box, outer: Box) -> Shape:
        identity, options = next(record.find(_IDENTITY), Record(0, 0, False, memoryview(b""))), record.options
        box, flags = _box(record, _CHILD_ANCHOR, _SLIDE_ANCHOR), identity.number(4)
        box = EVERYWHERE if flags & _IS_BACKGROUND else box and box.moved(inner, outer)
        shape = Shape(record, box, str(identity.number()), self._text_of(record), fill=self._fill(options))
        shape.is_hidden = options.get(_GROUP_FLAGS, 0) & _IS_HIDDEN == _IS_HIDDEN
        shape.is_rectangle = identity.instance == _RECTANGLE and options.get(_OPACITY, _OPAQUE) == _OPAQUE
        if box and (identity.instance in _LINES or identity.instance in _ARROWS):
            degrees = (options.get(_ROTATION, 0) >> 16 ^ 0x8000) - 0x8000
            if 45 <= degrees % 180 < 135:  # Its anchor is then turned with it.
                box = _turned(box)
            turn = (bool(flags & _FLIPS[0]), bool(flags & _FLIPS[1])), degrees
            if way := _ARROWS.get(identity.instance):
                shape.line = Line(box.ends(BLOCK_ARROWS[way], *turn))
            else:
                heads = bool(options.get(_HEADS[0])), bool(options.get(_HEADS[1]))
                shape.line = Line(
                    box.ends(DIAGONAL, *turn), heads, self._glued.get(identity.number(), ("", ""))
                )
        return shape

    def _fill(self, options: dict[int, int]) -> str | None:
        if not options.get(_FILL_FLAGS, 0) & _IS_FILLED:
            return "" if PICTURE_OPTION in options else None
        colour = options.get(_FILL_COLOUR, 0xFFFFFF)
        if options.get(_FILL_KIND) or colour >> 24 not in (0, _IN_SCHEME):
            return ""
        return self.scheme.get(colour & 0xFF, "") if colour >> 24 else colour.to_bytes(3, "little").hex()


def _box(shape: Record, *kinds: int) -> Box | None:
    for anchor in shape.find(*kinds):
        left, top, right, bottom = struct.unpack("<4i" if len(anchor.data) == 16 else "<4h", anchor.data)
        sides = (top, left, right, bottom) if anchor.kind == _SLIDE_ANCHOR else (left, top, right, bottom)
        return Box(*(side / UNITS_PER_POINT for side in sides))
    return None


def _turned(box: Box) -> Box:
    across = box.centre.real - box.centre.imag
    return Box(box.top + across, box.left - across, box.bottom + across, box.right - across)
