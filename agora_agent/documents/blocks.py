"""What a reader is given, and what it gives back: parts, such as pages, that hold blocks.

The text in a block is the file's own. `markdown.py` writes it out, and adds the labels.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from secrets import token_hex
from typing import Any
from uuid import uuid4

from agora_agent.documents.contents import Look, Omission, SectionKind
from agora_agent.documents.values import Region, Scan, max_output_bytes

# Unicode keeps U+FDD0 to U+FDEF for a program's own use. A file can hold them too, but cannot guess these.
_SECRET = "".join(chr(0xFDE0 + int(digit, 16)) for digit in token_hex(6))


def stand_in(number: int) -> str:
    """A sign of the app's own inside a block's text. Each use has its number, below 16."""
    return chr(0xFDD0 + number) + _SECRET


# For the brackets of the app's own marks, such as "[deleted: ...]".
OPEN, CLOSE, LESS, GREATER = map(stand_in, range(4))
_BRACKETS = {OPEN: "[", CLOSE: "]", LESS: "<", GREATER: ">"}
_ASIDE = re.compile(f"{OPEN}[^{CLOSE}]*{CLOSE}")
# A slide or a document with fewer words than this may have its text in its pictures.
_FEW_WORDS = 15


@dataclass(frozen=True)
class Source:
    """A file to read."""

    path: Path
    content_type: str
    # For whatever the reader writes. The caller removes it.
    folder: Path
    name: str = ""
    # The reader's language, such as "pl" or "pt-BR". A hint.
    language: str = ""
    # Of a text file, where it is known already.
    encoding: str = ""
    # How many files this one is inside.
    depth: int = 0
    # What the files inside the outermost one have used of the limits that they share.
    spent: Counter[str] = field(default_factory=Counter, compare=False)

    @cached_property
    def max_text_chars(self) -> int:
        """A reader that may repeat a file's contents stops here."""
        return max_output_bytes(self.path.stat().st_size)

    def new_path(self, suffix: str = "") -> Path:
        return self.folder / f"{uuid4().hex}{suffix}"


@dataclass(slots=True, kw_only=True)
class Block:
    # Where it stands on its page, and when it starts in a recording.
    box: Region | None = None
    seconds: float | None = None
    # How a text file spells the block, with its line ends. This is written in place of Markdown.
    # With "", the block is in the outline or can be queried, but adds nothing to the text.
    verbatim: str | None = field(default=None, repr=False)

    def texts(self) -> list[str]:
        """Those that may hold emphasis and marks."""
        if isinstance(self, TableBlock):
            return [cell for row in self.styled or () for cell in row]
        return [self.text] if isinstance(self, Paragraph | Heading) else []


@dataclass(slots=True)
class Paragraph(Block):
    text: str


class Annotations(Paragraph):
    """A page's last block: its fields, comments, links and hidden text, which its picture may not show."""

    __slots__ = ()


@dataclass(slots=True)
class Heading(Block):
    text: str
    level: int = 1


@dataclass(slots=True)
class Note(Block):
    """The app's own words, such as "no text on this page". They are written in brackets."""

    text: str


@dataclass(slots=True)
class TableBlock(Block):
    """`rows` start with the header rows, and hold plain text. A cell that another one covers is empty."""

    rows: Sequence[Sequence[str]] = field(repr=False)
    header_rows: int = 1
    name: str = ""
    # The same cells with their emphasis, links and marks, to be written in place of `rows`.
    styled: Sequence[Sequence[str]] | None = field(default=None, repr=False)
    # The rows, from 1, that each colour sets apart in each column.
    marks: dict[str, dict[int, list[int]]] = field(default_factory=dict, repr=False)
    # What a workbook knows beyond the cells' text.
    grid: Any = field(default=None, repr=False)


class Verbatim(Block):
    """Lines as they are, such as a log or source code."""

    __slots__ = ()

    def __init__(self, text: str) -> None:
        super().__init__(verbatim=text)


@dataclass(frozen=True)
class Picture:
    """An image inside a document, in whatever format the document holds it."""

    data: bytes = field(repr=False)
    # Its caption, alternative text or file name.
    label: str = ""


@dataclass
class Part:
    """With a `kind`, it goes under a label such as `[Sheet 2: Costs]`. An attachment holds its own parts."""

    blocks: list["Block | Part"] = field(repr=False)
    kind: SectionKind | None = None
    # From 1.
    number: int | None = None
    name: str = ""
    pictures: list[Picture] = field(default_factory=list)
    look: Look | None = None
    # The number that is printed on the page, such as "iv".
    printed: str = ""
    # Whether its text was recognised in a picture.
    is_ocr: bool = False
    # What OCR should read for it.
    scan: Scan | None = None

    def walk(self) -> Iterator[tuple[tuple["Part", ...], Block]]:
        """Each block, with the parts that it is in from the outermost on."""
        path = (self,)
        for each in self.blocks:
            if isinstance(each, Part):
                yield from (((self, *inner), block) for inner, block in each.walk())
            else:
                yield path, each

    def all_parts(self) -> Iterator["Part"]:
        """Itself, and then those inside it at any depth."""
        yield self
        for each in self.blocks:
            if isinstance(each, Part):
                yield from each.all_parts()

    def has_words(self, least: int = _FEW_WORDS) -> bool:
        """Of the file's own. A table counts as enough."""
        texts = (_ASIDE.sub("", getattr(block, "text", "x " * least)) for _, block in self.walk())
        return any(words >= least for words in accumulate(len(text.split()) for text in texts))


@dataclass
class Parsed:
    """All that a reader found in a file."""

    parts: list[Part]
    omissions: list[Omission] = field(default_factory=list)
    # Set only where the encoding was a guess.
    guessed_encoding: str = ""

    def table_blocks(self) -> Iterator[tuple[tuple[Part, ...], TableBlock]]:
        """Those of embedded files too."""
        for part in self.parts:
            yield from ((path, block) for path, block in part.walk() if isinstance(block, TableBlock))


def aside(text: str) -> str:
    """The app's own words inside a block's text, such as `[Picture 2: A duck]`."""
    return f"{OPEN}{' '.join(text.split())}{CLOSE}"


def with_brackets(text: str) -> str:
    for sign, bracket in () if text.isascii() else _BRACKETS.items():
        text = text.replace(sign, bracket)
    return text


def fence_for(code: str) -> str:
    return "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])


def one_line(text: str, max_chars: int = 200) -> str:
    """A name or title that any database can store."""
    return " ".join(text.replace("\x00", "").split())[:max_chars].encode(errors="replace").decode()
