"""The one type through which a file's contents are read, searched, queried and drawn."""

import sys
from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, Protocol, Self

from agora_agent.content._tokens import estimate_tokens
from agora_agent.documents import jobs, queries
from agora_agent.documents.contents import LINE_MARK_BYTES, Contents, Section, Warning, warnings_of
from agora_agent.documents.excerpts import Excerpt, ReadResult, read_lines, read_pages
from agora_agent.documents.fitting import Count
from agora_agent.documents.formats import PDF
from agora_agent.documents.indexing import INDEX_VERSION, PASSAGES_SHARD, read_index, shards_of, write_index
from agora_agent.documents.ocr import Recognition
from agora_agent.documents.overview import TABLE_TOKENS, TEXT_TOKENS, overview, tables_of
from agora_agent.documents.readers import can_draw
from agora_agent.documents.recordings import clock
from agora_agent.documents.tables import QueryResult, Table
from agora_agent.documents.tables.results import reads_lines
from agora_agent.documents.values import Drawn, Region
from agora_agent.documents.workers import in_worker
from agora_agent.errors import AgentError

StoredKind = Literal["source", "text", "table", "figure"]

_MAX_HITS = 30
_KEPT_BLOCKS = 32


class Store(Protocol):
    """Where a file, and what was made of it, are kept. Each method makes what is missing, or raises."""

    @property
    def name(self) -> str: ...

    @property
    def content_type(self) -> str:
        """That of the bytes which `local("source")` gives."""

    @property
    def owner(self) -> str:
        """Whose share of the workers its jobs take."""

    def contents(self) -> Contents: ...

    def read_text(self, start: int, end: int) -> bytes: ...

    def local(self, kind: StoredKind, name: str = "") -> AbstractContextManager[Path]:
        """A figure's name is its index."""

    def recognized(self) -> Mapping[str, Recognition]:
        """What OCR has read so far."""

    def index(self, version: str, build: Callable[[Path, Path], None]) -> AbstractContextManager[Path]:
        """`build` takes the path of the text, and the path to write to."""


class Document:
    """A file's contents. Nothing is read until it is needed. Offsets count bytes of `text` in UTF-8."""

    def __init__(self, store: Store) -> None:
        self.store = store
        # What must be let go on closing.
        self.resources = ExitStack()
        # Each step of a turn reads the same parts again.
        self._block = lru_cache(_KEPT_BLOCKS)(store.read_text)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Document {self.name!r}>"

    def close(self) -> None:
        vars(self).pop("_index", None)
        self.resources.close()

    @property
    def name(self) -> str:
        return self.store.name

    @property
    def content_type(self) -> str:
        return self.store.content_type

    @cached_property
    def contents(self) -> Contents:
        return self.store.contents()

    @property
    def text(self) -> str:
        """All of it, as Markdown, with each page under a label such as `[Page 3]`."""
        return self.text_between(0, self.contents.size)

    @property
    def sections(self) -> list[Section]:
        """Its pages, slides, sheets and attachments."""
        return list(self.contents.sections)

    @property
    def tables(self) -> list[Table]:
        """Those that `query` reaches."""
        return tables_of(self.contents)

    @property
    def warnings(self) -> list[Warning]:
        return warnings_of(self.contents.omissions, self.contents.guessed_encoding)

    def overview(self, limit: int = TEXT_TOKENS + TABLE_TOKENS, count: Count = estimate_tokens) -> str:
        """Its size, tables, outline, start and end, in at most `limit` tokens."""
        return overview(self, limit, count).text

    def read(self, pages: str | int | None = None, lines: str | int | None = None) -> str:
        """The text of some pages, slides or sheets, such as "3-5, 9", or of some lines, such as "100-200"."""
        if pages is None and lines is None:
            return self.text
        return self.read_within(pages, lines, sys.maxsize, len).text

    def read_within(
        self, pages: str | int | None, lines: str | int | None, limit: int, count: Count
    ) -> ReadResult:
        """As much of `read` as `limit` tokens hold."""
        if pages and lines:
            raise AgentError("invalid_request", "Give pages or lines, not both.")
        if pages or (pages == 0 and not lines):
            return read_pages(self, str(pages), limit, count)
        return read_lines(self, "1-" if lines in (None, "") else str(lines), limit, count)

    def search(self, query: str, limit: int = _MAX_HITS) -> list[Excerpt]:
        """The passages that best match some words, best first. A "quoted phrase" must match."""
        from agora_agent.documents.search import Ranker

        def read(numbers: Collection[int]) -> list[tuple[int, int, bytes]]:
            return [(0, *shard) for shard in self.read_shards(numbers).items()]

        ranker = Ranker([""], [self.read_shards([PASSAGES_SHARD])[PASSAGES_SHARD]], read)
        return [
            Excerpt(self, *hit.span, hit.around).in_whole_sentences()
            for hit in ranker.rank([query], limit)[0].hits
        ]

    def read_shards(self, numbers: Collection[int]) -> dict[int, bytes]:
        """From the index that its store keeps, which is made on first use."""
        return read_index(self._index, numbers)

    def make_shards(self) -> dict[int, bytes]:
        """A whole index, for the caller to keep."""
        with self.store.local("text") as text:
            return in_worker(shards_of, text, self.contents, owner=self.store.owner)

    def query(self, sql: str) -> QueryResult:
        """Runs one read-only SELECT over its tables, or its `lines`. Raises `QueryError` for bad SQL."""
        if not self.contents.tables and not reads_lines(sql):
            raise AgentError("invalid_request", f"{self.name} holds no table.")
        return queries.query([self], sql, main=self)

    def render(self, page: int = 1, region: Region | None = None) -> Drawn:
        """A page of a PDF or an image, or a region of it. Of another document, its picture of that number."""
        content_type, owner = self.content_type, self.store.owner
        if can_draw(content_type):
            stored = self.store.local("source")
        elif 0 < page <= len(figures := self.contents.figures):
            stored = self.store.local("figure", str(page - 1))
            content_type, page = figures[page - 1].content_type, 1
        else:
            message = f"{self.name} has no pages to draw, and no picture {page}. It has {len(figures)}."
            raise AgentError("invalid_request", message)
        with stored as path:
            if region:
                return jobs.crop(path, content_type, region, page=page, owner=owner)
            return jobs.draw_pages(path, content_type, [page], owner=owner)[0]

    def boxes(self, quote: str, page: int = 1) -> list[Region]:
        """Where a quote stands on the picture that `render` gives, line by line. Empty if it is not there."""
        from agora_agent.documents.boxes import boxes_of

        if self.content_type == PDF:
            with self.store.local("source") as path:
                if boxes := boxes_of(quote, jobs.words_on(path, page, owner=self.store.owner)):
                    return boxes
        return boxes_of(quote, self.store.recognized().get(str(page), {}))

    def bytes_between(self, start: int, end: int) -> bytes:
        size, end = LINE_MARK_BYTES, min(end, self.contents.size)
        blocks = range(start - start % size, end, size)
        return b"".join(self._block(at, at + size)[max(0, start - at) : end - at] for at in blocks)

    def text_between(self, start: int, end: int) -> str:
        """A character that is cut at either edge is dropped."""
        return self.bytes_between(start, end).decode(errors="ignore")

    def place(self, offset: int, line: int | None = None) -> str:
        """Such as "page 3", "sheet 2, from line 40" or "2:15". Give the offset's `line` if it is known."""
        if (seconds := self.contents.seconds_at(offset)) is not None:
            return clock(seconds)
        section = self.contents.section_at(offset)
        if section and section.number and section.kind in ("page", "slide"):
            return section.place
        return f"{section.place + ', ' if section else ''}from line {line or self.line_at(offset)}"

    def line_at(self, offset: int) -> int:
        mark = min(offset // LINE_MARK_BYTES, len(self.contents.line_marks) - 1)
        return self.contents.line_marks[mark] + self.bytes_between(mark * LINE_MARK_BYTES, offset).count(
            b"\n"
        )

    def line_start(self, line: int) -> int:
        """A line past the last starts at the text's end."""
        if line <= 1 or line > self.contents.lines:
            return 0 if line <= 1 else self.contents.size
        mark = bisect_left(self.contents.line_marks, line) - 1
        following = self.bytes_between(mark * LINE_MARK_BYTES, (mark + 1) * LINE_MARK_BYTES)
        rest = following.split(b"\n", line - self.contents.line_marks[mark])[-1]
        return mark * LINE_MARK_BYTES + len(following) - len(rest)

    @cached_property
    def _index(self) -> Path:
        def build(text: Path, index: Path) -> None:
            in_worker(write_index, text, index, self.contents, owner=self.store.owner)

        return self.resources.enter_context(self.store.index(str(INDEX_VERSION), build))
