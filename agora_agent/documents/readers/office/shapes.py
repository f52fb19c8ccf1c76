"""What the layout of a slide says: the order of its shapes, what lies behind each, and its arrows."""

import cmath
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from agora_agent.documents.blocks import aside
from agora_agent.documents.readers.office.colours import Look

# In points: how far from a shape a loose arrow may end.
_REACH = 30
# More shapes than this side by side are a drawing, and are simply sorted.
_MAX_ARRANGED = 200
_MAX_NAME_CHARS, _MAX_LABEL_CHARS = 80, 30
_SIGNS = {(False, True): "→", (True, False): "→", (True, True): "↔", (False, False): "—"}


class Box(NamedTuple):
    """In points. A point on the slide is a complex number."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def centre(self) -> complex:
        return complex(self.left + self.right, self.top + self.bottom) / 2

    def holds(self, point: complex) -> bool:
        return self.left <= point.real <= self.right and self.top <= point.imag <= self.bottom

    def encloses(self, other: "Box") -> bool:
        return self.holds(complex(other.left, other.top)) and self.holds(complex(other.right, other.bottom))

    def distance_from_edge(self, point: complex) -> float:
        x = max(self.left - point.real, point.real - self.right)
        y = max(self.top - point.imag, point.imag - self.bottom)
        return -max(x, y) if self.holds(point) else math.hypot(max(x, 0), max(y, 0))

    def moved(self, inner: "Box", outer: "Box") -> "Box":
        """From a group's own coordinates, in which it fills `inner`, to those in which it fills `outer`."""
        scales = [(outer[at + 2] - outer[at]) / (inner[at + 2] - inner[at] or 1) for at in (0, 1)]
        return Box(*(outer[at % 2] + (self[at] - inner[at % 2]) * scales[at % 2] for at in range(4)))

    def ends(self, way: complex, flips: tuple[bool, bool], degrees: float) -> tuple[complex, complex]:
        """Those of a line across it. `way` is 1 for one to the right, and 1 + 1j for its diagonal."""
        x, y = (-1 if is_flipped else 1 for is_flipped in flips)
        half = complex(x * way.real * (self.right - self.left), y * way.imag * (self.bottom - self.top)) / 2
        half *= cmath.rect(1, math.radians(degrees))
        return self.centre - half, self.centre + half


EVERYWHERE = Box(-1e6, -1e6, 1e6, 1e6)
UNIT = Box(0, 0, 1, 1)
DIAGONAL = 1 + 1j
# The way of each shape that is itself an arrow.
BLOCK_ARROWS = {"right": 1, "left": -1, "down": 1j, "up": -1j}


class Line(NamedTuple):
    """Each pair is for its start and its end."""

    ends: tuple[complex, complex]
    has_head: tuple[bool, bool] = (False, True)
    # The keys of the shapes that it is fastened to.
    glued_to: tuple[str, str] = ("", "")


@dataclass(eq=False)
class Shape:
    # The reader's own record of it.
    item: Any
    box: Box | None
    key: str = ""
    text: str = ""
    is_title: bool = False
    is_hidden: bool = False
    # None where it has none, and "" for a picture or a gradient.
    fill: str | None = None
    # Whether a fill would hide all that lies within its box.
    is_rectangle: bool = False
    line: Line | None = None
    # Of a group.
    members: list["Shape"] = field(default_factory=list)

    @property
    def telling_fill(self) -> str | None:
        return None if self.is_title or self.line or self.is_hidden else self.fill


def leaves(shapes: Sequence[Shape]) -> list[Shape]:
    return [leaf for shape in shapes for leaf in leaves(shape.members) or [shape]]


def laid_out(shapes: list[Shape], backdrop: list[Shape], page: Box) -> Iterator[tuple[Shape, Look]]:
    """The shapes in reading order. `backdrop` has those of the master, from the background up."""
    stack = [shape for shape in leaves([*backdrop, *shapes]) if shape.fill is not None or shape.text]
    depths = {shape: depth for depth, shape in enumerate(stack)}
    covers = [(depths[s], s.box) for s in stack if s.box and s.fill and s.is_rectangle and not s.is_hidden]
    for shape in _in_order(shapes):
        box, paper = shape.box or page, shape.fill
        if paper is None and shape.text:
            under = (each for each in stack[depths[shape] :: -1] if each.box and each.box.holds(box.centre))
            paper = next((each.fill for each in under if each.fill is not None), None)
        is_off = (
            box.right < page.left or box.left > page.right or box.bottom < page.top or box.top > page.bottom
        )
        is_covered = bool(shape.text) and any(
            at > depths[shape] and over.encloses(box) for at, over in covers
        )
        shape.is_hidden |= is_off or is_covered
        yield shape, Look(paper=paper or "", is_hidden=shape.is_hidden)


def _in_order(shapes: list[Shape]) -> list[Shape]:
    first = sorted((each for each in shapes if each.is_title or not each.box), key=lambda s: not s.is_title)
    placed = [(each.box, each) for each in shapes if each.box and not (each.is_title or each.line)]
    lines = [each for each in shapes if each.box and each.line and not each.is_title]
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
        panel = max(placed, key=lambda each: (each[0].right - each[0].left) * (each[0].bottom - each[0].top))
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
    named = [each for each in leaves(shapes) if each.text.strip() and not (each.is_title or each.line)]
    by_key = {each.key: each for each in named if each.key}
    found, loose = [], 0
    for shape in leaves(shapes):
        if (line := shape.line) and (any(line.has_head) or all(line.glued_to)):
            start, end = (
                by_key.get(k) or _nearest(named, at) for k, at in zip(line.glued_to, line.ends, strict=True)
            )
            if start and end and start is not end:
                found.append(
                    (shape, line, *((end, start) if line.has_head == (True, False) else (start, end)))
                )
            else:
                loose += any(line.has_head)
    joined = {each for _, _, *ends in found for each in ends}
    labels = [
        each for each in named if each not in joined and not each.fill and len(each.text) <= _MAX_LABEL_CHARS
    ]
    lines = []
    for shape, line, start, end in found:
        label = _name(shape) or _name(_nearest(labels, sum(line.ends) / 2))
        lines.append(f"{_name(start)} {_SIGNS[line.has_head]} {_name(end)}{label and f' ({label})'}")
    lines = [aside("Lines between shapes"), *lines] if lines else []
    return "\n".join(lines + [aside(f"Arrows that join no two texts: {loose}")] * bool(loose))


def _nearest(shapes: list[Shape], point: complex) -> Shape | None:
    distances = {each: each.box.distance_from_edge(point) for each in shapes if each.box}
    return min(
        (each for each in distances if distances[each] <= _REACH), key=distances.__getitem__, default=None
    )


def _name(shape: Shape | None) -> str:
    name = " ".join(shape.text.split())[:_MAX_NAME_CHARS] if shape else ""
    return aside(f"hidden text: {name}") if shape and name and shape.is_hidden else name
