"""What the layout of a slide says: the order of its shapes, what lies behind each, and its arrows."""

import cmath
import io
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, product
from typing import Any, NamedTuple

from agora_agent.documents.blocks import aside
from agora_agent.documents.detect import sniff
from agora_agent.documents.readers.office.looks import Look
from agora_agent.errors import AgentError

# In points: how far from a shape a loose arrow may end.
_REACH = 30
# More shapes than this side by side are a drawing, and are simply sorted.
_MAX_ARRANGED = 200
_MAX_NAME_CHARS, _MAX_LABEL_CHARS = 80, 30
_SIGNS = {(False, True): "→", (True, False): "→", (True, True): "↔", (False, False): "—"}
# The way in which each shape that is itself an arrow points.
_BLOCK_ARROWS: dict[str, complex] = {"rightarrow": 1, "leftarrow": -1, "downarrow": 1j, "uparrow": -1j}
# A shape covers at least |x|ⁿ + |y|ⁿ ≤ 1 of its box: a diamond for n = 1, an ellipse for 2, and so on.
# One that is hollow or drawn by hand has 0, and is taken to cover nothing.
_OUTLINES = (
    ("donut|ring|frame|smoking|forbidden|brace|bracket|arc|moon|corner$|custom|primitive|path|poly", 0),
    ("^(?:rect|rectangle|flowchart-?process)$", 1000),
    ("rect|process|bevel|plaque|cube", 16),
    ("ellipse|circle|octagon|hexagon|cloud|terminator|connector", 2),
    ("", 1),
)
# The outline of these is not worked out.
_DRAWN = re.compile("custom|primitive|path|poly|drawn")
_JUDGED_SIDE = 400
# Between a shape's edge and its text, and the shares of that text's width and height at which it is tried.
_INSET, _GRID = 7 + 4j, (0.02, 0.25, 0.5, 0.75, 0.98)


class Box(NamedTuple):
    """In points. A point on the slide is a complex number."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def centre(self) -> complex:
        return complex(self.left + self.right, self.top + self.bottom) / 2

    @property
    def size(self) -> complex:
        return complex(self.right - self.left, self.bottom - self.top)

    def holds(self, point: complex) -> bool:
        return self.left <= point.real <= self.right and self.top <= point.imag <= self.bottom

    def meets(self, other: "Box") -> bool:
        across = self.left <= other.right and other.left <= self.right
        return across and self.top <= other.bottom and other.top <= self.bottom

    def distance_from_edge(self, point: complex) -> float:
        x = max(self.left - point.real, point.real - self.right)
        y = max(self.top - point.imag, point.imag - self.bottom)
        return -max(x, y) if self.holds(point) else math.hypot(max(x, 0), max(y, 0))

    def moved(self, inner: "Box", outer: "Box") -> "Box":
        """From a group's own coordinates, in which it fills `inner`, to those in which it fills `outer`."""
        scales = [(outer[at + 2] - outer[at]) / (inner[at + 2] - inner[at] or 1) for at in (0, 1)]
        return Box(*(outer[at % 2] + (self[at] - inner[at % 2]) * scales[at % 2] for at in range(4)))


EVERYWHERE = Box(-1e6, -1e6, 1e6, 1e6)
UNIT = Box(0, 0, 1, 1)


class Typesetting(NamedTuple):
    """How large a shape's text is at most, and where it stands: from 0 for left or top to 1."""

    points: float
    across: Collection[float]
    down: float


@dataclass(eq=False)
class Shape:
    # The reader's own record of it.
    item: Any
    # Before it is turned by `degrees`.
    box: Box | None
    key: str = ""
    text: str = ""
    is_title: bool = False
    is_hidden: bool = False
    degrees: float = 0
    # Whether it is mirrored from left to right, and from top to bottom.
    flips: tuple[bool, bool] = (False, False)
    # Its outline by the name that its format has for it, such as "ellipse". A "line" runs along its diagonal.
    form: str = "rect"
    # None where it has none, and "" for a picture or a gradient.
    fill: str | None = None
    is_opaque: bool = False
    # These two are asked only where one shape lies over another's text.
    picture: Callable[[], bytes] | None = None
    typesetting: Callable[[], Typesetting | None] = lambda: None
    # For a line's start and its end: whether it has a head, and the key of the shape that it is on.
    heads: tuple[bool, bool] = (False, True)
    glued_to: tuple[str, str] = ("", "")
    # Of a group.
    members: list["Shape"] = field(default_factory=list)

    def point(self, offset: complex) -> complex:
        """Where a point of it, given from its centre, is on the slide."""
        return (self.box or UNIT).centre + offset * cmath.rect(1, math.radians(self.degrees))

    @cached_property
    def ends(self) -> tuple[complex, complex] | None:
        """Those of a line or an arrow."""
        way = 1 + 1j if self.form == "line" else _BLOCK_ARROWS.get(self.form.lower().replace("-", ""))
        if not (way and self.box):
            return None
        x, y = (-1 if is_flipped else 1 for is_flipped in self.flips)
        half = complex(x * way.real * self.box.size.real, y * way.imag * self.box.size.imag) / 2
        return self.point(-half), self.point(half)

    def is_right_of(self, other: "Shape") -> bool:
        if not (self.box and other.box):
            return False
        offset, height = self.box.centre - other.box.centre, min(self.box.size.imag, other.box.size.imag)
        return self.box.centre.real > other.box.right and abs(offset.imag) < height / 2

    def covers(self, point: complex) -> bool:
        if not (self.box and self.box.size.real and self.box.size.imag):
            return False
        offset = (point - self.box.centre) * cmath.rect(2, -math.radians(self.degrees))
        x, y = abs(offset.real / self.box.size.real), abs(offset.imag / self.box.size.imag)
        if max(x, y) > 1:
            return False
        power = _power_of(self.form)
        return bool(power) and x**power + y**power <= 1 and self._is_solid

    @cached_property
    def _is_solid(self) -> bool:
        """What lies under a picture with clear parts, or one that cannot be opened, may show."""
        if self.picture is None:
            return True
        from agora_agent.documents.images.decoding import Opened

        with suppress(OSError, LookupError, ValueError, SyntaxError, AgentError):
            data = self.picture()
            image = Opened(data, sniff(io.BytesIO(data))).upright(_JUDGED_SIDE)
            return image.mode != "RGBA" or min(image.tobytes("raw", "A")) >= 250
        return False


@lru_cache(maxsize=256)
def _power_of(form: str) -> int:
    return next(power for forms, power in _OUTLINES if re.search(forms, form, re.IGNORECASE))


def leaves(shapes: Sequence[Shape]) -> list[Shape]:
    return [leaf for shape in shapes for leaf in leaves(shape.members) or [shape]]


def laid_out(
    shapes: list[Shape], backdrop: list[Shape], page: Box, animated: Collection[str]
) -> Iterator[tuple[Shape, Look]]:
    """The shapes in reading order, each with what lies behind its text and whether that can be seen."""
    _pass_down(shapes, animated)
    depths = {shape: depth for depth, shape in enumerate(leaves([*backdrop, *shapes]))}
    # From the top down.
    filled = [each for each in reversed(depths) if each.fill is not None and not each.is_hidden]
    for shape in _in_order(shapes):
        box = shape.box or page
        shape.is_hidden |= not box.meets(page)
        near = [each for each in filled if box.meets(each.box or UNIT)] if shape.text else []
        above = [each for each in near if depths[each] > depths[shape] and each.is_opaque]
        below = [each for each in near if depths[each] < depths[shape] and shape.fill is None]
        points = list(_points_of_text(shape, box.size)) if shape.box and (above or below[1:]) else []
        papers = {_fill_at(point, below) for point in points or [box.centre]}
        look = Look(paper=shape.fill or (papers.pop() if len(papers) == 1 else ""))
        drawn = [each.box for each in above if each.box and _DRAWN.search(each.form)]
        if points and all(any(each.covers(point) for each in above) for point in points):
            shape.is_hidden = True
        elif points and all(any(each.holds(point) for each in drawn) for point in points):
            look = look.changed("perhaps hidden")
        yield shape, look._replace(is_hidden=shape.is_hidden)


def _fill_at(point: complex, shapes: list[Shape]) -> str:
    """That of the first shape whose box has the point, if its outline surely has it too."""
    shape = next((each for each in shapes if each.box and each.box.holds(point)), None)
    return shape.fill if shape and shape.fill and (shape.box is EVERYWHERE or shape.covers(point)) else ""


def _pass_down(shapes: list[Shape], animated: Collection[str], *, is_hidden: bool = False) -> None:
    """A hidden group hides its members. What comes or goes during the show covers nothing for good."""
    for shape in shapes:
        shape.is_hidden |= is_hidden
        for leaf in leaves([shape]) if shape.key and shape.key in animated else ():
            leaf.is_opaque = False
        _pass_down(shape.members, animated, is_hidden=shape.is_hidden)


def _points_of_text(shape: Shape, size: complex) -> Iterator[complex]:
    """A grid over the part of a shape that its text may take, which is often far less than all of it."""
    room = complex(max(size.real - 2 * _INSET.real, 1), max(size.imag - 2 * _INSET.imag, 1))
    width, height, across, down = room.real, room.imag, [0.0], 0.0
    if typesetting := shape.typesetting():
        points, (*across,), down = typesetting
        # Broad letters, so that text which shows is not taken for hidden.
        lines = shape.text.split("\n")
        widths = [points * sum(0.6 if sign < "\u2e80" else 1 for sign in line) for line in lines]
        width = min(width, max(widths))
        height = min(height, 1.2 * points * sum(math.ceil(each / room.real) for each in widths))
    for align, x, y in product(across, _GRID, _GRID):
        corner = complex((room.real - width) * align, (room.imag - height) * down) - room / 2
        yield shape.point(corner + complex(x * width, y * height))


def _in_order(shapes: list[Shape]) -> list[Shape]:
    first = sorted((each for each in shapes if each.is_title or not each.box), key=lambda s: not s.is_title)
    placed = [(each.box, each) for each in shapes if each.box and not (each.is_title or each.ends)]
    lines = [each for each in shapes if each.box and each.ends and not each.is_title]
    ordered = [*first, *(shape for _, shape in _arranged(placed)), *lines]
    return [leaf for shape in ordered for leaf in _in_order(shape.members) or [shape]]


_Placed = list[tuple[Box, Shape]]


def _arranged(placed: _Placed) -> _Placed:
    """Row by row, but column by column where each column has a heading over several lines."""
    if not 1 < len(placed) <= _MAX_ARRANGED:
        return sorted(placed, key=lambda each: (each[0].top, each[0].left))
    columns, rows = _bands(placed, 0), _bands(placed, 1)
    long = [any("\n" in shape.text for _, shape in row) for row in rows]
    if len(columns) > 1 and (len(rows) == 1 or (any(long) and not long[0])):
        groups = columns
    elif len(rows) > 1:
        # What spans the slide, such as a subtitle or a footnote, hides the columns between.
        single = [at for at, row in enumerate(rows) if len(row) == 1]
        groups = rows
        if len(columns) == 1 and 0 < len(single) < len(rows):
            groups = [[*chain(*rows[: single[0]])], rows[single[0]], [*chain(*rows[single[0] + 1 :])]]
    else:  # The largest is a panel behind the others.
        panel = max(placed, key=lambda each: each[0].size.real * each[0].size.imag)
        groups = [[panel], [each for each in placed if each is not panel]]
    return [each for group in groups for each in _arranged(group)]


def _bands(placed: _Placed, axis: int) -> list[_Placed]:
    """Columns or rows. Boxes are larger than their text, so they may overlap a little."""
    bands: list[_Placed] = []
    edge = -math.inf
    for box, shape in sorted(placed, key=lambda each: each[0][axis]):
        slack = min(0.2 * (box[axis + 2] - box[axis]), 12)
        bands += [[]] * (box[axis] + slack > edge)
        bands[-1].append((box, shape))
        edge = max(edge, box[axis + 2] - slack)
    return bands


def arrows_between(shapes: list[Shape]) -> str:
    """A line of text for each, such as "Buyer → Legal (if over 500)"."""
    named = [each for each in leaves(shapes) if each.text.strip() and not (each.is_title or each.ends)]
    by_key = {each.key: each for each in named if each.key}
    found: list[tuple[Shape, Shape, Shape]] = []
    loose = 0
    for line in leaves(shapes):
        if line.ends and (any(line.heads) or all(line.glued_to)):
            places = zip(line.glued_to, line.ends, strict=True)
            start, end = (by_key.get(key) or _nearest(named, point) for key, point in places)
            if start and end and start is not end:
                found.append((line, end, start) if line.heads == (True, False) else (line, start, end))
            else:
                loose += any(line.heads)
    unjoined = {*named} - {each for _, *ends in found for each in ends}
    labels = [
        each for each in named if each in unjoined and not each.fill and len(each.text) <= _MAX_LABEL_CHARS
    ]
    lines = [aside("Lines between shapes")] if found else []
    for line, start, end in found:
        label = _name(line) or _name(_nearest(labels, line.point(0)))
        lines.append(f"{_name(start)} {_SIGNS[line.heads]} {_name(end)}{label and f' ({label})'}")
    return "\n".join(lines + [aside(f"Arrows that join no two texts: {loose}")] * bool(loose))


def _nearest(shapes: list[Shape], point: complex) -> Shape | None:
    distances = {each: each.box.distance_from_edge(point) for each in shapes if each.box}
    nearest = min(distances, key=distances.__getitem__, default=None)
    return nearest if nearest and distances[nearest] <= _REACH else None


def _name(shape: Shape | None) -> str:
    name = " ".join(shape.text.split())[:_MAX_NAME_CHARS] if shape else ""
    return aside(f"hidden text: {name}") if shape and name and shape.is_hidden else name
