"""What checking and drawing a file give."""

from dataclasses import dataclass, field
from pathlib import Path

MODEL_MAX_SIDE = 2000
MODEL_MAX_BYTES = 3_500_000

# Left, top, right and bottom, as fractions of an upright picture.
Region = tuple[float, float, float, float]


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
class Scan:
    """A page of a PDF or an image whose words are only pixels."""

    path: Path
    content_type: str
    page: int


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
    is_animated: bool = False

    @property
    def original_type(self) -> str:
        """The real type of the bytes that were uploaded."""
        return self.converted_from or self.content_type


@dataclass(frozen=True)
class Drawn:
    """A page, slice or region, ready for a model."""

    data: bytes = field(repr=False)
    content_type: str
    width: int
    height: int


def max_output_bytes(size: int) -> int:
    """The most that reading a file of this size may produce. A small one can repeat a text without end."""
    return 100 * 10**6 + 50 * size
