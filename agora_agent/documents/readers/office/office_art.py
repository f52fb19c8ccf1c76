"""The records of a .ppt file, its shapes, and the pictures that it and a .doc file hold.

Types and offsets are those of [MS-PPT] and [MS-ODRAW].
"""

import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from agora_agent.documents.readers.office.asides import too_complex
from agora_agent.documents.readers.office.shapes import EVERYWHERE, UNIT, Box, Shape

UNITS_PER_POINT = 8
NARROW_TEXT, GROUP, SHAPE, PICTURE_ENTRY = 4008, 0xF003, 0xF004, 0xF007
PICTURE_OPTION = 0x104
_COLOUR_SCHEME, _ANIMATION, _TAG_DATA = 2032, 4116, 5003
_DRAWING, _GROUP_BOX, _IDENTITY, _CONNECTION = 0xF002, 0xF009, 0xF00A, 0xF012
_CHILD_ANCHOR, _SLIDE_ANCHOR, _OPTIONS = 0xF00F, 0xF010, (0xF00B, 0xF122)
_ROTATION, _FILL_KIND, _FILL_COLOUR, _FILL_FLAGS, _HEADS = 0x4, 0x180, 0x181, 0x1BF, (0x1D0, 0x1D1)
_TABLE_FLAGS, _GROUP_FLAGS = 0x39F, 0x3BF
_FLIPS, _IS_BACKGROUND, _IS_FILLED, _IS_HIDDEN, _IN_SCHEME = (0x40, 0x80), 0x400, 0x10, 0x20002, 0x8
_FORMS = {0: "custom", 3: "ellipse", 63: "ellipse", 9: "hexagon", 10: "octagon", 19: "arc"}
_FORMS |= {13: "rightArrow", 66: "leftArrow", 67: "downArrow", 68: "upArrow", 23: "donut", 57: "noSmoking"}
_FORMS |= dict.fromkeys((1, 75, 109, 202), "rect") | dict.fromkeys((2, 61, 62, 176), "roundRect")
_FORMS |= dict.fromkeys((20, *range(32, 41)), "line")
_FORMS[0xFFF] = "drawn"  # What LibreOffice makes of most shapes that came from a .pptx file.
# The segments of a path that starts a second outline before it ends, as a ring's does.
_HOLLOW = re.compile(rb"(..)\1\x02\0\0\x40(?:(?!\0\x80)..){0,64}?\0\x40", re.DOTALL)
_OPACITIES, _OPAQUE, _CLEAR_COLOUR = (0x182, 0x184), 0x10000, 0x107
_MAX_NESTING = 64


@dataclass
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

    @cached_property
    def children(self) -> list["Record"]:
        offset, found = 0, list[Record]()
        while self.is_container and offset + 8 <= len(self.data):
            found.append(self.at(self.data, offset))
            offset += 8 + len(found[-1].data)
        return found

    def find(self, *kinds: int, depth: int = 0) -> Iterator["Record"]:
        if depth > _MAX_NESTING:
            raise too_complex()
        for child in self.children:
            if child.kind in kinds:
                yield child
            elif child.is_container:
                yield from child.find(*kinds, depth=depth + 1)

    def number(self, offset: int = 0) -> int:
        return int.from_bytes(self.data[offset : offset + 4], "little")

    def text(self) -> str:
        return str(self.data, "latin-1" if self.kind == NARROW_TEXT else "utf-16-le", "replace")

    def image(self, stream: memoryview) -> bytes:
        """Of a `PICTURE_ENTRY`, which holds its picture after its name, or says where in `stream` that is."""
        inside = 36 + self.data[33]
        holder, offset = (self.data, inside) if len(self.data) > inside else (stream, self.number(28))
        if offset + 8 > len(holder):
            return b""
        picture = self.at(holder, offset)
        # One or two digests and a tag come before the image.
        return bytes(picture.data[17 + 16 * (picture.instance & 1) :])

    @cached_property
    def options(self) -> dict[int, int]:
        """Of a shape."""
        tables = [each.data[: each.instance * 6] for each in self.find(*_OPTIONS)]
        return {
            name & 0x3FFF: value for data in tables[::-1] for name, value in struct.iter_unpack("<HI", data)
        }


class Drawing:
    """The shapes of a slide or a master. A table is one shape, whose item is the shapes of its cells.

    `describe` gives each shape what its record does not hold: its text and its picture.
    """

    def __init__(self, page: Record, describe: Callable[[Shape], None]) -> None:
        schemes = [
            bytes(each.data) for each in page.children if (each.kind, each.instance) == (_COLOUR_SCHEME, 1)
        ]
        self.scheme = {at // 4: data[at : at + 3].hex() for data in schemes for at in range(0, 32, 4)}
        self._describe = describe
        drawing = next(page.find(_DRAWING))
        self._glued = {
            r.number(12): (str(r.number(4) or ""), str(r.number(8) or "")) for r in drawing.find(_CONNECTION)
        }
        found = [
            shape for top in self._shapes(drawing.children, UNIT, UNIT) for shape in top.members or [top]
        ]
        self.backgrounds = [shape for shape in found if shape.box is EVERYWHERE]
        self.shapes = [shape for shape in found if shape.box is not EVERYWHERE]

    def _shapes(self, group: list[Record], inner: Box, outer: Box) -> Iterator[Shape]:
        for child in group:
            if child.kind == SHAPE:
                yield self._shape(child, inner, outer)
            elif child.kind == GROUP:
                first, *rest = child.children
                shape, own = self._shape(first, inner, outer), _box(first, _GROUP_BOX)
                frame = (own, shape.box) if own and shape.box else (inner, outer)
                members = list(self._shapes(rest if own else child.children, *frame))
                is_table = first.options.get(_TABLE_FLAGS, 0) & 1
                if is_table:
                    yield Shape(
                        members, shape.box, shape.key, "\n".join(each.text for each in members), fill=""
                    )
                else:
                    yield Shape(first, shape.box, shape.key, is_hidden=shape.is_hidden, members=members)

    def _shape(self, record: Record, inner: Box, outer: Box) -> Shape:
        identity, options = next(record.find(_IDENTITY), Record(0, 0, False, memoryview(b""))), record.options
        box, flags = _box(record, _CHILD_ANCHOR, _SLIDE_ANCHOR), identity.number(4)
        box = EVERYWHERE if flags & _IS_BACKGROUND else box and box.moved(inner, outer)
        shape = Shape(record, box, str(identity.number()), fill=self._fill(options))
        shape.is_hidden = options.get(_GROUP_FLAGS, 0) & _IS_HIDDEN == _IS_HIDDEN
        shape.form = _FORMS.get(identity.instance, "")
        if shape.form == "drawn" and any(_HOLLOW.search(each.data) for each in record.find(*_OPTIONS)):
            shape.form = "donut"
        is_clear = _CLEAR_COLOUR in options or any(
            options.get(each, _OPAQUE) < _OPAQUE for each in _OPACITIES
        )
        shape.is_opaque = not is_clear and next(record.find(_ANIMATION), None) is None
        shape.degrees = (options.get(_ROTATION, 0) >> 16 ^ 0x8000) - 0x8000
        if box and 45 <= shape.degrees % 180 < 135:  # Its anchor is then turned with it.
            shape.box = _turned(box)
        shape.flips = bool(flags & _FLIPS[0]), bool(flags & _FLIPS[1])
        if shape.form == "line":
            shape.heads = bool(options.get(_HEADS[0])), bool(options.get(_HEADS[1]))
            shape.glued_to = self._glued.get(identity.number(), ("", ""))
        self._describe(shape)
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
