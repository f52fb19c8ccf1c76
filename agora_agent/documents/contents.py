"""What is stored about a file's text: its size, its parts and where each lies. Offsets count bytes."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from agora_agent.documents.values import Made, Scan

if TYPE_CHECKING:
    from pydantic import TypeAdapter

# Raised when the same file would be read differently, so that stored text is made again.
EXTRACTOR_VERSION = 2
# `Contents.line_marks` has an entry for each this many bytes.
LINE_MARK_BYTES = 64 * 1024

# A start and an end.
Span = tuple[int, int]
SectionKind = Literal["page", "slide", "sheet", "slice", "attachment"]
# Why a page has to be seen: its content is a picture ("scan"), or its text misses a part of it ("figure").
Look = Literal["scan", "figure"]


@dataclass(frozen=True)
class Omission:
    """Something in a file that its text lacks."""

    # A whole sentence, for the model and the person, that says what and why.
    message: str
    # The pages, slides or sheets that it is about.
    numbers: tuple[int, ...] = ()
    # Whether it is a page or an inner file of which there is nothing.
    is_unread: bool = False


class Warning(str):
    """A sentence about something that a file's text lacks or may have wrong."""

    # The pages, slides or sheets that it is about, if it is about some.
    numbers: tuple[int, ...] = ()


def warnings_of(omissions: Iterable[Omission], guessed_encoding: str) -> list[Warning]:
    warnings = []
    for omission in omissions:
        warnings.append(Warning(omission.message))
        warnings[-1].numbers = omission.numbers
    return warnings + [Warning(f"Its encoding was guessed to be {guessed_encoding}.")] * bool(
        guessed_encoding
    )


@dataclass(frozen=True)
class Section:
    """A page, slide, sheet, slice or attachment, from the start of its label."""

    kind: SectionKind
    number: int | None
    name: str
    start: int
    end: int
    tokens: int
    # If set, `draw_pages` gives the picture that a vision model should get.
    look: Look | None = None
    # The number that is printed on the page, where that is another than `number`.
    printed: str = ""
    is_ocr: bool = False
    # Where a page's annotations start, if it has any. They run to its end.
    annotations: int = 0

    @property
    def has_no_text(self) -> bool:
        return self.look == "scan" and not self.is_ocr

    @property
    def has_plain_label(self) -> bool:
        """Whether its first line, such as `[Page 3]`, holds no word of the file's."""
        return self.kind in ("page", "slide") and not self.name

    @property
    def place(self) -> str:
        """Such as "slide 3", "page 5, printed iii" or "attachment 2: a.pdf"."""
        counted = f"{self.kind} {self.number}" if self.number else self.kind
        if self.kind == "attachment":
            return f"{counted}: {self.name.replace('[', '(').replace(']', ')')}"
        return f"{counted}{self.printed and ', printed '}{self.printed}"


@dataclass(frozen=True)
class OutlineEntry:
    level: int
    title: str
    start: int
    # From 1.
    line: int


@dataclass(frozen=True)
class TableSpan:
    """Where a table lies in the text. Its header is from `start` to `body`."""

    start: int
    body: int
    end: int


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
    # Whether it is all that there is of a page or a file, as a photo or a scan with no text is.
    is_scan: bool = False


@dataclass(frozen=True)
class Contents:
    """Everything that is known of a file's text without opening it."""

    size: int = 0
    chars: int = 0
    lines: int = 0
    tokens: int = 0
    sections: tuple[Section, ...] = ()
    headings: tuple[OutlineEntry, ...] = ()
    figures: tuple[Figure, ...] = ()
    omissions: tuple[Omission, ...] = ()
    tables: tuple[dict[str, Any], ...] = ()
    guessed_encoding: str = ""
    table_spans: tuple[TableSpan, ...] = ()
    # The number of the line that holds each multiple of `LINE_MARK_BYTES`.
    line_marks: tuple[int, ...] = (1,)
    # In a recording, the offset and the time in seconds at which each block starts.
    times: tuple[tuple[int, float], ...] = ()
    # The scans that OCR has not read. One of the file's own pages goes by its number.
    unread_scans: tuple[str, ...] = ()

    @property
    def unit(self) -> str:
        """What the file's numbered parts are called."""
        return next((s.kind for s in self.sections if s.number and s.kind != "attachment"), "page")

    @property
    def pages(self) -> list[Section]:
        """Its pages, slides, sheets or slices."""
        unit = self.unit
        return [section for section in self.sections if section.kind == unit and section.number]

    @property
    def is_table(self) -> bool:
        """Whether the file is its tables, as a workbook is and a report with some is not."""
        has_attachments = any(section.kind == "attachment" for section in self.sections)
        return not has_attachments and any(not table.get("place") for table in self.tables)

    @property
    def off_page(self) -> list[tuple[str, int, int]]:
        """What a PDF holds besides its printed pages: each stretch's label, start and end."""
        found = [
            (f"[On {page.place}]\n", page.annotations, page.end) for page in self.pages if page.annotations
        ]
        return found + [("", each.start, each.end) for each in self.sections if each.kind == "attachment"]

    def section_at(self, offset: int) -> Section | None:
        """The gap after a section counts as its own."""
        at = bisect_right(self.sections, offset, key=lambda section: section.start)
        return self.sections[at - 1] if at and offset < self.sections[at - 1].end + 2 else None

    def table_at(self, offset: int) -> TableSpan | None:
        at = bisect_right(self.table_spans, offset, key=lambda span: span.start)
        return self.table_spans[at - 1] if at and offset < self.table_spans[at - 1].end else None

    def seconds_at(self, offset: int) -> float | None:
        at = bisect_right(self.times, offset, key=lambda time: time[0])
        return self.times[max(0, at - 1)][1] if self.times else None

    def as_json(self) -> dict[str, Any]:
        return dict(_adapter().dump_python(self))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Contents":
        return _adapter().validate_python(stored)


@cache
def _adapter() -> "TypeAdapter[Contents]":
    from pydantic import TypeAdapter  # A worker has no need of it.

    return TypeAdapter(Contents)


@dataclass(frozen=True)
class Extraction:
    """The files that reading a document made."""

    contents: Contents
    # UTF-8, with line feeds and no NUL.
    text: Made
    # One for each of `contents.figures`, in order.
    figures: tuple[Made, ...] = ()
    database: Made | None = None
    # By their names in `contents.unread_scans`.
    scans: Mapping[str, Scan] = field(default_factory=dict)
