"""What a format module is given and gives back. These values stay inside a worker."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

from agora_agent.documents._results import Look, Omission, SectionKind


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

    def new_path(self, suffix: str = "") -> Path:
        return self.folder / f"{uuid4().hex}{suffix}"


@dataclass(frozen=True)
class Picture:
    """An image inside a document, in whatever format the document holds it."""

    data: bytes = field(repr=False)
    # Its caption, alternative text or file name.
    label: str = ""


@dataclass
class Part:
    """A stretch of Markdown. With a `kind`, it goes under a line such as `[Sheet 2: Costs]`."""

    text: str = field(repr=False)
    kind: SectionKind | None = None
    # From 1.
    number: int | None = None
    name: str = ""
    pictures: list[Picture] = field(default_factory=list)
    look: Look | None = None
    # Levels and titles, where the text does not mark them itself.
    headings: list[tuple[int, str]] = field(default_factory=list)

    @property
    def label(self) -> str:
        if self.kind is None:
            return ""
        number = "" if self.number is None else f" {self.number}"
        name = one_line(self.name)
        return f"[{self.kind.capitalize()}{number}{name and ': '}{name}]"


@dataclass
class Document:
    parts: list[Part]
    omissions: list[Omission] = field(default_factory=list)
    # False where a line that starts with "#" is no heading, as in source code or a CSV.
    is_markdown: bool = True
    # Set only where the encoding was a guess.
    guessed_encoding: str = ""
    # A database of the file's tables, and a description of each that can be stored as JSON.
    database: Path | None = None
    tables: list[dict[str, Any]] = field(default_factory=list)


def one_line(text: str, max_chars: int = 200) -> str:
    """A name or title that any database can store."""
    return " ".join(text.replace("\x00", "").split())[:max_chars].encode(errors="replace").decode()
