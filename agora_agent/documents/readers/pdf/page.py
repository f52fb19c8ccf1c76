"""What is known of one page of a PDF."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Rule(NamedTuple):
    """A thin level line."""

    left: float
    right: float
    y: float


@dataclass
class Graphics:
    # The share of the page that each image covers, by a digest of its bytes.
    images: dict[bytes, float] = field(default_factory=dict)
    # Drawn shapes that are more than a rule, and whether one of them is a large curve or polygon.
    shapes: int = 0
    has_curve: bool = False
    # Whether text lies unseen over the page, as OCR leaves it.
    has_hidden_text: bool = False


@dataclass
class Page:
    number: int
    text: str = ""
    # A line for each form field and comment.
    notes: list[str] = field(default_factory=list)
    graphics: Graphics = field(default_factory=Graphics)
    headings: list[tuple[int, str]] = field(default_factory=list)
    # Whether it has form fields, or was drawn or stamped on.
    is_marked: bool = False
    has_table: bool = False
    # Whether `text` may have a value of a table in the wrong column.
    is_jumbled: bool = False
    is_garbled: bool = False
    is_damaged: bool = False
