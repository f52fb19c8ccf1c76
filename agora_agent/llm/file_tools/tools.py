"""The four tools. Their docstrings are written for the model. Slow to import."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.utils.text import Truncator
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ToolReturn

from agora_agent._internal.database import release_connections
from agora_agent.documents import Contents, in_worker
from agora_agent.documents.tables import QueryError, query
from agora_agent.documents.tables.facts import shown
from agora_agent.errors import AgentError
from agora_agent.llm.costs import Costs
from agora_agent.llm.delivery.attached import AttachedFile, ThreadFiles
from agora_agent.llm.delivery.excerpts import Finder, in_turns
from agora_agent.llm.delivery.fitting import cut_to_tokens, delimited
from agora_agent.llm.delivery.overview import BYTES_PER_TOKEN, table_facts
from agora_agent.llm.delivery.pictures import viewed
from agora_agent.llm.delivery.references import View, reference
from agora_agent.llm.delivery.sent import kind_of
from agora_agent.llm.file_tools.reading import read_lines, read_pages
from agora_agent.llm.job import DISPLAY
from agora_agent.llm.targets import Target

_RESULT_TOKENS, _RESULT_SHARE = 6000, 0.2
_MAX_HITS = 8
_DISPLAYED_ROWS, _DISPLAYED_CELL_CHARS = 50, 200
_MAX_SEARCHED_FILES = 50
_MAX_LISTED_FILES = 50


class FileTools:
    """They reach a file only by a name in `files`, and check access to it on each call."""

    def __init__(self, files: ThreadFiles, target: Target, on_call: Callable[[], None]) -> None:
        self._files = files
        self._profile = target.profile
        self._on_call = on_call
        self._limit = min(_RESULT_TOKENS, int(target.budget * _RESULT_SHARE))
        self._count = Costs(target.profile).of_text

    def functions(self) -> dict[str, Callable[..., Any]]:
        if not self._files.by_id:
            return {}
        tools: list[Callable[..., Any]] = [self.read_file, self.search_files, self.query_table]
        return {tool.__name__: tool for tool in tools + [self.view_file] * self._profile.sees_images}

    def read_file(self, file: str, pages: str | int | None = None, lines: str | int | None = None) -> str:
        """Read part of an attached file as text. With neither pages nor lines, it is read from its start.

        Args:
            file: The file's name, as it was shown.
            pages: Pages, slides or sheets, such as "300" or "300-302".
            lines: Lines, such as "75990-76001".
        """
        with self._opened(file) as found, Finder(found, _contents_of(found)) as finder:
            if pages and lines:
                raise ToolFailed("Give pages or lines, not both.")
            if pages:
                return read_pages(finder, str(pages), self._limit, self._count)
            return read_lines(finder, str(lines or "1-"), self._limit, self._count)

    def search_files(self, query: str, file: str | None = None) -> ToolReturn:
        """Find the passages of the attached files that best match some words, each with its page or line.

        Args:
            query: Words that the passage would hold, in the file's own language.
            file: The name of one file to search. Leave it out to search them all.
        """
        self._on_call()
        with_text = [each for each in self._files.by_id.values() if _may_have_text(each)]
        wanted = [self._named(file)] if file else with_text[::-1]
        rankings = []
        notes: list[str] = []
        blocks: list[str] = []
        hits = []
        try:
            for each in self._files.reopened(wanted[:_MAX_SEARCHED_FILES]):
                try:
                    with self._explained(each), Finder(each, _contents_of(each)) as finder:
                        rankings.append(finder.matches(query))
                        notes += _unsearchable(each, finder.contents)
                except ToolFailed as failure:
                    if file:
                        raise
                    notes.append(f"Not searched: {failure.message}")
            if wanted[_MAX_SEARCHED_FILES:]:
                notes.append(f"Only the newest {_MAX_SEARCHED_FILES} files were searched. Name an older one.")
            note = cut_to_tokens("\n".join(notes), self._limit // 5, self._count)
            found, left = list(in_turns(rankings)), self._limit - self._count(note)
            for hit in found[: max(_MAX_HITS, len(rankings))]:
                with self._explained(hit.file):
                    text = hit.read(left * BYTES_PER_TOKEN).strip()
                block = delimited(hit.file.name, f"[{hit.place}]\n{text}")
                left -= self._count(block)
                if left < 0 and blocks:
                    break
                blocks.append(block)
                hits.append({"name": hit.file.name, "place": hit.place, "text": text})
        finally:
            release_connections()
        if not found:
            blocks.append("Nothing matches. Try other words, or read the file.")
        elif len(found) > len(blocks):
            blocks.append(f"These are the best {len(blocks)}, and more match. Add words, or name a file.")
        display = {"hits": hits, "notes": note.splitlines()}
        return ToolReturn("\n".join([*blocks, note]).strip(), metadata={DISPLAY: display})

    def query_table(self, file: str, sql: str) -> ToolReturn:
        """Run one read-only SQLite query over all rows of an attached table. Use it for any sum or count.

        Args:
            file: The name of a CSV file or a workbook, as it was shown.
            sql: A SELECT. A CSV is the table `data`, and so is a workbook's first sheet. Each sheet also has
                its own name. Put names in double quotes.
        """
        with self._opened(file) as found:
            contents = _contents_of(found)
            if (database := found.renditions.table()) is None:
                raise ToolFailed(f"{found.name} holds no table. Use read_file or search_files.")
            try:
                with found.renditions.local_path(database) as path:
                    result = in_worker(query, path, sql, owner=found.media.owner_id)
            except QueryError as error:
                # The file's message may be gone from the request, and its columns with it.
                facts = table_facts(contents, self._limit // 4, self._count)
                raise ToolFailed(f"{error}\n\n{delimited(found.name, facts)}") from None
            chars = self._limit * 3
            while (
                self._count(text := result.as_text(max_chars=chars)) > self._limit
                and chars > self._limit // 2
            ):
                chars //= 2
            rows = [
                [
                    None if cell is None else Truncator(shown(cell)).chars(_DISPLAYED_CELL_CHARS)
                    for cell in row
                ]
                for row in result.rows[:_DISPLAYED_ROWS]
            ]
            has_more = result.has_more or len(rows) < len(result.rows)
            table = {"columns": result.columns, "rows": rows, "hasMore": has_more}
            display = {"table": table, "notes": result.notes}
            return ToolReturn(delimited(found.name, text), metadata={DISPLAY: display})

    def view_file(self, file: str, page: int | None = None, region: list[float] | None = None) -> ToolReturn:
        """Look at an attached image or a page of a document, or at a part of it at full resolution.

        Args:
            file: The file's name, as it was shown.
            page: The number of a page, slide or slice or, in a document with none, of a picture.
            region: [left, top, right, bottom] as fractions from 0 to 1. The top half is [0, 0, 1, 0.5].
        """
        with self._opened(file) as found:
            box = None
            if region:
                if len(region) != 4 or not (
                    0 <= region[0] < region[2] <= 1 and 0 <= region[1] < region[3] <= 1
                ):
                    raise ToolFailed("region is [left, top, right, bottom], as fractions from 0 to 1.")
                box = (round(region[0], 4), round(region[1], 4), round(region[2], 4), round(region[3], 4))
            is_image = kind_of(found.media.content_type) == "image"
            if is_image and page == 1 and not found.contents:
                page = None
            view = View(page if is_image or page is not None else 1, box)
            if not (names := [name for name, _ in viewed(found, view)]):
                raise ToolFailed(f"{found.name} has no picture there. Use read_file for its text.")
            # A reference, which each later request draws from again. Bytes would be stored in the history.
            return ToolReturn(f"Shown next: {'; '.join(names)}", content=[reference(found.media, view)])

    def _named(self, name: str) -> AttachedFile:
        if found := self._files.named(name.strip()):
            return found
        names = [file.name for file in self._files.by_id.values()][-_MAX_LISTED_FILES:]
        raise ToolFailed(f"This conversation has no file of that name. It has: {', '.join(names)}")

    @contextmanager
    def _opened(self, name: str) -> Iterator[AttachedFile]:
        self._on_call()
        try:
            (file,) = self._files.reopened([self._named(name)])
            with self._explained(file):
                yield file
        finally:
            release_connections()

    @contextmanager
    def _explained(self, file: AttachedFile) -> Iterator[None]:
        """A file that cannot be read fails the call, never the turn."""
        if file.failure:
            raise ToolFailed(f"{file.name}: {file.failure.reason}")
        try:
            yield
        except ToolFailed:
            raise
        except Exception as error:
            if isinstance(error, AgentError) and error.code == "invalid_request":
                raise ToolFailed(error.message) from None
            raise ToolFailed(f"{file.name}: {self._files.explain(file, error).reason}") from None


def _may_have_text(file: AttachedFile) -> bool:
    return kind_of(file.media.content_type) != "image" or file.media.text_chars is not None


def _contents_of(file: AttachedFile) -> Contents:
    if file.contents is None:
        cause = file.extraction_failure.reason if file.extraction_failure else "It has no text."
        raise ToolFailed(f"{file.name}: {cause}")
    return file.contents


def _unsearchable(file: AttachedFile, contents: Contents) -> Sequence[str]:
    scans = sum(section.look == "scan" for section in contents.sections)
    return [f"Scanned pages of {file.name}, which have no text to search: {scans:,}."] if scans else []
