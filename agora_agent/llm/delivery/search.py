"""Searching a thread's files as one collection. Of a large library, only the files with hits are opened."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING

from agora_agent._internal.database import borrowed_connection
from agora_agent.attachments.search_index import StoredIndex, index_of, stored_indexes, stored_shards
from agora_agent.documents import Document
from agora_agent.documents.excerpts import Excerpt
from agora_agent.llm.delivery import notices
from agora_agent.llm.delivery.loader import FEW_FILES, ThreadFile, ThreadFiles
from agora_agent.llm.delivery.notices import Notice

if TYPE_CHECKING:
    from agora_agent.documents.search import Ranking
_MAX_HITS, _MAX_QUOTED_CHARS = 100, 60
# Each may cost a request to the bucket.
_MAX_OPENED_FOR_HITS = 20


class FileCollection(ExitStack):
    """`open_files` checks access. A file of `FILES` needs no opening for that: the caller has its grant."""

    def __init__(
        self,
        files: ThreadFiles,
        wanted: Sequence[ThreadFile],
        open_files: Callable[[Sequence[ThreadFile]], Sequence[ThreadFile]],
    ) -> None:
        super().__init__()
        self._files, self._open_files = files, open_files
        # The file behind each document that has been opened.
        self.opened: dict[Document, ThreadFile] = {}
        # Of the last search, by query.
        self.rankings: dict[str, Ranking] = {}
        self._pending: list[str] = []
        # By media id: the files that are searched, and those whose opening was tried.
        self._members: dict[str, tuple[ThreadFile, StoredIndex]] = {}
        self._tried: dict[str, ThreadFile] = {}
        with borrowed_connection():
            self._stored = stored_indexes(file.media.id for file in wanted)
        to_open = []
        for file in wanted:
            key = file.media.id
            is_one_of_many = len(wanted) > FEW_FILES and key in files.shared
            if is_one_of_many and key in files.pending:
                self._pending.append(file.name)
            elif is_one_of_many and self._stored[key]:
                self._members[key] = file, max(self._stored[key])
            else:
                to_open.append(file)
        self._open(to_open)

    @property
    def failures(self) -> dict[str, Notice]:
        """By name, the files that a search misses."""
        failed = {f.name: cause for f in self._tried.values() if (cause := f.failure or f.text_failure)}
        return failed | dict.fromkeys(self._pending, notices.STILL_READING)

    @property
    def scans(self) -> dict[str, int]:
        """By name, how many scanned pages a search misses."""
        return {file.name: index.scans for file, index in self._members.values() if index.scans}

    def search(self, queries: Sequence[str]) -> list[list[Excerpt]]:
        """The best passages for each."""
        for _ in range(2):
            members = dict(self._members)
            keys, rankings = list(members), self._rank(queries)
            by_rank = sorted((rank, hit.file) for each in rankings for rank, hit in enumerate(each.hits))
            closed = dict.fromkeys(keys[file] for _, file in by_rank if keys[file] not in self._tried)
            self._open([members[key][0] for key in closed][:_MAX_OPENED_FOR_HITS])
            # Opening a file may show that it has changed, or gone.
            current = {
                number: self._members[key][0].document
                for number, key in enumerate(keys)
                if key in self._tried and key in self._members and self._members[key][1] == members[key][1]
            }
            if len(current) == len(self._tried.keys() & members.keys()):
                break
        self.rankings = dict(zip(queries, rankings, strict=True))
        return [
            [Excerpt(current[hit.file], *hit.span, hit.around) for hit in each.hits if hit.file in current]
            for each in rankings
        ]

    def count_of(self, query: str) -> str:
        """A line for the model, on a query that was searched."""
        found, quoted = self.rankings[query], json.dumps(query[:_MAX_QUOTED_CHARS], ensure_ascii=False)
        files = f", in {found.files:,} files" * (found.files > 1)
        with_all = f" With every word: {found.with_all_words:,}." * (found.with_all_words < found.passages)
        return f"Passages that match {quoted}: {found.passages:,} in all{files}.{with_all}"

    def guard(self, document: Document) -> AbstractContextManager[None]:
        return self._files.reading(self.opened[document])

    def _open(self, files: Sequence[ThreadFile]) -> None:
        for file in self._open_files(files) if files else ():
            key = file.media.id
            self._tried[key] = file
            self._members.pop(key, None)
            if file.contents and not file.failure:
                self.opened[self.enter_context(file.document)] = file
                with self._files.reading(file):
                    self._members[key] = file, index_of(file.attachment, file.document, self._stored[key])

    def _rank(self, queries: Sequence[str]) -> list["Ranking"]:
        from agora_agent.documents.search import Ranker

        files, indexes = [file for file, _ in self._members.values()], [i for _, i in self._members.values()]
        by_text = {index.text_id: place for place, index in enumerate(indexes) if index.text_id}

        def read(numbers: Collection[int]) -> list[tuple[int, int, bytes]]:
            with borrowed_connection():
                shards = [
                    (by_text[text], number, data) for text, number, data in stored_shards(by_text, numbers)
                ]
            for place in (place for place, index in enumerate(indexes) if not index.text_id):
                with self._files.reading(files[place]):
                    shards += ((place, *each) for each in files[place].document.read_shards(numbers).items())
            return shards

        ranker = Ranker([file.name for file in files], [index.passages for index in indexes], read)
        return ranker.rank(queries, _MAX_HITS)
