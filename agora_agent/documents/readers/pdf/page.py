"""What is known of one page of a PDF. Distances are in points, and heights grow upwards."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from pypdfium2 import PdfAttachment

from agora_agent.documents.blocks import Block, Paragraph, TableBlock

Colour = tuple[int, int, int]
Point = tuple[float, float]


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def around(cls, boxes: Iterable["Box"]) -> "Box":
        lefts, bottoms, rights, tops = zip(*boxes, strict=True)
        return cls(min(lefts), min(bottoms), max(rights), max(tops))

    @classmethod
    def around_points(cls, points: Iterable[Point]) -> "Box":
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    @classmethod
    def of_text(cls, left: float, right: float, baseline: float, height: float) -> "Box":
        return cls(left, baseline - 0.2 * height, right, baseline + 0.8 * height)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    def holds_centre_of(self, other: "Box") -> bool:
        x, y = (other.left + other.right) / 2, (other.bottom + other.top) / 2
        return self.left <= x <= self.right and self.bottom <= y <= self.top

    def grown(self, by: float) -> "Box":
        return Box(self.left - by, self.bottom - by, self.right + by, self.top + by)

    def middle(self) -> "Box":
        """Without the edges, which the neighbouring letters and lines touch."""
        inset = self.height / 4
        return Box(self.left + 0.5, self.bottom + inset, self.right - 0.5, self.top - inset)

    def is_level_with(self, other: "Box") -> bool:
        shared = min(self.top, other.top) - max(self.bottom, other.bottom)
        return shared > min(self.height, other.height) / 3


class Rule(NamedTuple):
    """A thin line, level or upright, at a height or at a distance from the left."""

    at: float
    start: float
    end: float


class Style(NamedTuple):
    size: float
    is_bold: bool


@dataclass(slots=True)
class Lines(Paragraph):
    """A paragraph or a heading. Only the whole document can tell which."""

    style: Style


class Caveat(Enum):
    """What the person and the model are told of some pages."""

    DAMAGED = "The PDF is damaged on {}."
    GARBLED = "The text of {} may be misread, because of how its letters are stored."
    HIDDEN = "Some text on {} is hidden: a person who looks at the page cannot see it."
    UNCHECKED = "There was no time to check that all the text on {} can be seen."
    OCR_LAYER = "The text of the scan on {} came with the file, and may differ from what the scan shows."
    DOUBTFUL = "A table or a check box on {} may be misread: look at the page."


@dataclass
class Page:
    number: int
    blocks: list[Block] = field(default_factory=list)
    # Form fields, comments, links and the like, a line each.
    notes: list[str] = field(default_factory=list)
    # The files that are pinned to it.
    pinned: list[PdfAttachment] = field(default_factory=list)
    # Its coloured words, by labels such as "In red".
    coloured: dict[str, list[str]] = field(default_factory=dict)
    # The phrases at its top and bottom, where its number may be.
    margins: list[tuple[str, Box]] = field(default_factory=list)
    # The share of the page that each image covers, by a digest of its bytes.
    images: dict[bytes, float] = field(default_factory=dict)
    # Of the type in its tables.
    cell_size: float = 0
    has_shapes: bool = False
    # Whether it has a chart, a form, a stamp or a doubtful table.
    needs_picture: bool = False
    # Whether most of its words lie unseen on a scan, as OCR leaves them.
    is_by_ocr: bool = False
    caveats: set[Caveat] = field(default_factory=set)

    @property
    def text(self) -> str:
        """The file's own words."""
        lines: list[str] = []
        for block in self.blocks:
            if isinstance(block, TableBlock):
                lines += map(" ".join, block.rows)
            elif isinstance(block, Paragraph):
                lines.append(block.text)
        return "\n".join(lines)
