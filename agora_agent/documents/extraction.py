"""A document as one file of text, with the offsets of its parts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO
from uuid import uuid4

from agora_agent.content import default_token_counter
from agora_agent.documents import readers
from agora_agent.documents._content_types import MARKDOWN
from agora_agent.documents._results import Contents, Extraction, Heading, Made, Section
from agora_agent.documents.document import Document, Part, Source, one_line
from agora_agent.documents.figures import Figures

_PIECE_CHARS = 1024 * 1024
# An outline is stored with the file's facts, and a longer one helps nobody.
_MAX_HEADINGS = 2000
_MAX_OMISSIONS = 100
_HEADING_OR_FENCE = re.compile(r"^(?:(#{1,6})[ \t]+(\S.*)|(`{3,}(?!.*`)|~{3,}))", re.MULTILINE)


def extract(source: Source) -> Extraction:
    """Runs in a worker."""
    return written(readers.read(source), source.folder)


def extraction_of_text(text: str, folder: Path) -> Extraction:
    """For the Markdown that a host's own extractor gave."""
    return written(Document([Part(text)]), folder)


def written(document: Document, folder: Path) -> Extraction:
    path, figures = folder / f"{uuid4().hex}.md", Figures(folder)
    sections: list[Section] = []
    headings: list[Heading] = []
    with path.open("wb") as file:
        writer = _Writer(file)
        for part in document.parts:
            text = _tidy(part.text if len(document.parts) == 1 and not part.kind else part.text.strip("\n"))
            text = f"{part.label}\n{text}" if part.label and text else part.label or text
            if text and writer.size:
                writer.write("\n\n")
            start, tokens, done = writer.size, writer.tokens, 0
            found = _marked_headings(text) if document.is_markdown else _listed_headings(part, text)
            for at, level, title in islice(found, _MAX_HEADINGS - len(headings)):
                writer.write(text[done:at])
                headings.append(Heading(level, one_line(title), writer.size, writer.line_ends + 1))
                done = at
            writer.write(text[done:])
            if part.kind:
                name, tokens = one_line(part.name), writer.tokens - tokens
                sections.append(Section(part.kind, part.number, name, start, writer.size, tokens, part.look))
            figures.add(part, start)
    omissions = [replace(each, message=one_line(each.message, 2000)) for each in document.omissions]
    if len(omissions) > _MAX_OMISSIONS:
        more = f"{len(omissions) - _MAX_OMISSIONS + 1:,} more things were left out."
        omissions[_MAX_OMISSIONS - 1 :] = [replace(omissions[-1], message=more, numbers=())]
    contents = Contents(
        size=writer.size,
        chars=writer.chars,
        lines=writer.line_ends + writer.is_inside_a_line,
        tokens=writer.tokens,
        sections=tuple(sections),
        headings=tuple(headings),
        figures=tuple(figures.described),
        omissions=(*omissions, *figures.omissions()),
        tables=tuple(document.tables),
        guessed_encoding=document.guessed_encoding,
    )
    database = Made.at(document.database, "application/octet-stream") if document.database else None
    return Extraction(contents, Made.at(path, MARKDOWN), tuple(figures.files), database)


class _Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.size = self.chars = self.line_ends = self.tokens = 0
        self.is_inside_a_line = False

    def write(self, text: str) -> None:
        for start in range(0, len(text), _PIECE_CHARS):
            piece = text[start : start + _PIECE_CHARS]
            self.size += self._file.write(piece.encode(errors="replace"))
            self.chars += len(piece)
            self.line_ends += piece.count("\n")
            self.tokens += default_token_counter(piece)
            self.is_inside_a_line = not piece.endswith("\n")


def _tidy(text: str) -> str:
    return text.replace("\x00", "").replace("\r\n", "\n").replace("\r", "\n")


def _marked_headings(text: str) -> Iterator[tuple[int, int, str]]:
    """The position, level and title of each, outside blocks of code."""
    open_fence = ""
    for found in _HEADING_OR_FENCE.finditer(text):
        marks, title, fence = found.groups()
        if fence and not open_fence:
            open_fence = fence
        elif fence and fence.startswith(open_fence):
            open_fence = ""
        elif marks and not open_fence:
            yield found.start(), len(marks), title


def _listed_headings(part: Part, text: str) -> Iterator[tuple[int, int, str]]:
    at = 0
    for level, title in part.headings:
        at = max(at, text.rfind("\n", 0, max(0, text.find(title, at))) + 1)
        yield at, level, title
