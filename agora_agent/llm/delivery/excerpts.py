"""Parts of a file's text, by page, by line or by search, each under the place to cite."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

from agora_agent.documents import Contents, Section, in_worker
from agora_agent.documents.search import INDEX_VERSION, build_index, passage_at, passage_before, search
from agora_agent.llm.delivery.attached import AttachedFile
from agora_agent.llm.delivery.overview import place_of
from agora_agent.llm.delivery.pictures import unit_of
from agora_agent.stores.writing import Content

_HITS_IN_A_FILE = 30
# A passage that scores less than this share of the file's best only has its common words.
_LEAST_SHARE_OF_BEST = 0.2
# More than a passage.
_SCAN_BYTES = 4096


@dataclass(frozen=True)
class Excerpt:
    """Offsets count bytes."""

    file: AttachedFile
    start: int
    end: int
    # Such as "page 3" or "from line 120".
    place: str

    def read(self, max_bytes: int) -> str:
        return self.file.text(self.start, min(self.end, self.start + max_bytes))

    def is_inside(self, other: "Excerpt") -> bool:
        return self.file is other.file and other.start <= self.start and self.end <= other.end


class Finder(ExitStack):
    """Finds places in one file. Its index is made, or fetched, on first need, and let go after the block."""

    def __init__(self, file: AttachedFile, contents: Contents) -> None:
        super().__init__()
        self.file = file
        self.contents = contents

    @cached_property
    def pages(self) -> list[Section]:
        unit = unit_of(self.contents)
        return [section for section in self.contents.sections if section.kind == unit and section.number]

    def line_start(self, line: int) -> int:
        """A line past the last starts at the text's end."""
        if line <= 1 or line > self.contents.lines:
            return 0 if line <= 1 else self.contents.size
        passage = passage_before(self._index, line)
        following = self.file.text(passage.start, passage.start + _SCAN_BYTES).encode()
        rest = following.split(b"\n", line - passage.line)[-1]
        return passage.start + len(following) - len(rest)

    def line_at(self, offset: int) -> int:
        passage = passage_at(self._index, offset)
        return passage.line + self.file.text(passage.start, offset).count("\n")

    def matches(self, query: str) -> list[Excerpt]:
        hits = search(self._index, query, _HITS_IN_A_FILE) if self.contents.size and query.strip() else []
        return [
            Excerpt(self.file, hit.start, hit.end, self._place(hit.start, hit.line))
            for hit in hits
            if hit.score >= hits[0].score * _LEAST_SHARE_OF_BEST
        ]

    def _place(self, offset: int, line: int) -> str:
        place = place_of(self.contents, offset)
        return (
            place if place.startswith(("page", "slide")) else f"{place}, from line {line}".removeprefix(", ")
        )

    @cached_property
    def _index(self) -> Path:
        renditions, breaks = self.file.renditions, [section.start for section in self.contents.sections]

        def make(text: Path, folder: Path) -> Content:
            in_worker(build_index, text, folder / "index", breaks, owner=self.file.media.owner_id)
            return Content(folder / "index", "application/vnd.sqlite3")

        index = renditions.derive("index", str(INDEX_VERSION), make, source=renditions.text_rendition())
        return self.enter_context(renditions.local_path(index))


def in_turns(rankings: Sequence[Sequence[Excerpt]]) -> Iterator[Excerpt]:
    """Each file's best, then each file's second. Scores from two indexes cannot be compared."""
    return (excerpt for rank in zip_longest(*rankings) for excerpt in rank if excerpt)
