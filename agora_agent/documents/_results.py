"""What is learned from a file, and what is made of it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

# Raised when the same file would be read differently, so that stored text can be made again.
EXTRACTOR_VERSION = 1
MODEL_MAX_SIDE = 2000
MODEL_MAX_BYTES = 3_500_000

# Left, top, right and bottom, as fractions of an upright picture.
Region = tuple[float, float, float, float]
SectionKind = Literal["page", "slide", "sheet", "slice", "attachment"]
# Why a page has to be seen: its content is a picture ("scan"), or its text misses a part of it ("figure").
Look = Literal["scan", "figure"]


@dataclass(frozen=True)
class Copy:
    """Bytes derived from a file."""

    data: bytes = field(repr=False)
    content_type: str


@dataclass(frozen=True)
class Facts:
    """Measurements that spare a turn from opening the file."""

    # The upright size of the image that the model gets.
    width: int | None = None
    height: int | None = None
    pages: int | None = None
    # Of the text with line feeds, and no BOM or NUL.
    text_chars: int | None = None
    text_lines: int | None = None
    text_tokens: int | None = None
    text_encoding: str = ""


@dataclass(frozen=True)
class Made:
    """A file that a worker wrote into the caller's folder."""

    path: Path
    content_type: str
    size: int

    @classmethod
    def at(cls, path: Path, content_type: str) -> "Made":
        return cls(path, content_type, path.stat().st_size)


@dataclass(frozen=True)
class Checked:
    """An accepted file."""

    # The real type or, for a converted upload, the type of `converted`.
    content_type: str
    facts: Facts
    # Stands in for the upload.
    converted: Made | None = None
    # None when the file, or `converted`, suits a model as it is.
    model_copy: Copy | None = None
    thumbnail: Copy | None = None
    converted_from: str = ""

    @property
    def original_type(self) -> str:
        """The real type of the bytes that were uploaded."""
        return self.converted_from or self.content_type


@dataclass(frozen=True)
class Omission:
    """Something in a file that its text lacks."""

    # A whole sentence, for the model and the person, that says what and why.
    message: str
    # The pages, slides or sheets that it is about.
    numbers: tuple[int, ...] = ()


@dataclass(frozen=True)
class Section:
    """A page, slide, sheet, slice or attachment. Offsets count bytes of the text, and include its label."""

    kind: SectionKind
    number: int | None
    name: str
    start: int
    end: int
    tokens: int
    # If set, `draw_pages` gives the picture that a vision model should get.
    look: Look | None = None


@dataclass(frozen=True)
class Heading:
    level: int
    title: str
    # In bytes, and in lines from 1.
    start: int
    line: int


@dataclass(frozen=True)
class Figure:
    """A picture from inside a document, ready for a model."""

    label: str
    # The number of its page, slide or sheet, and where that part's text starts.
    number: int | None
    start: int
    content_type: str
    size: int
    width: int
    height: int


@dataclass(frozen=True)
class Contents:
    """Everything that is known of a file's text without opening it."""

    size: int = 0
    chars: int = 0
    lines: int = 0
    tokens: int = 0
    sections: tuple[Section, ...] = ()
    headings: tuple[Heading, ...] = ()
    figures: tuple[Figure, ...] = ()
    omissions: tuple[Omission, ...] = ()
    tables: tuple[dict[str, Any], ...] = ()
    guessed_encoding: str = ""

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Contents":
        rebuilt: dict[str, Any] = {
            "sections": tuple(Section(**each) for each in stored["sections"]),
            "headings": tuple(Heading(**each) for each in stored["headings"]),
            "figures": tuple(Figure(**each) for each in stored["figures"]),
            "omissions": tuple(Omission(o["message"], tuple(o["numbers"])) for o in stored["omissions"]),
            "tables": tuple(stored["tables"]),
        }
        return cls(**{**stored, **rebuilt})


@dataclass(frozen=True)
class Extraction:
    contents: Contents
    # UTF-8, with line feeds and no NUL.
    text: Made
    # One for each of `contents.figures`, in order.
    figures: tuple[Made, ...] = ()
    database: Made | None = None


@dataclass(frozen=True)
class Drawn:
    """A page, slice or region, ready for a model."""

    data: bytes = field(repr=False)
    content_type: str
    width: int
    height: int
