"""The `FILES` of one turn: what the model is told of them, and which of them its tools reach."""

import threading
from collections.abc import Iterable

from agora_agent.attachments.library import Library, LibraryFile
from agora_agent.attachments.preparation import prepare_ahead, resume_ocr
from agora_agent.documents.fitting import cut_to_tokens, delimited
from agora_agent.llm.delivery.loader import FEW_FILES, ThreadFiles
from agora_agent.llm.job import Job
from agora_agent.stores.deadlines import Deadline

_MAX_NOTICES = 10

_MAX_LISTED, _LIST_SHARE = 50, 0.1
# A turn waits this long for its unread files, if there are no more than these.
WAIT_SECONDS, _MOST_TO_WAIT_FOR = 10, 100


class ThreadLibrary:
    """Blocks, and runs the host's code. Only the listed files are loaded until a tool is called."""

    def __init__(self, job: Job, files: ThreadFiles) -> None:
        self._turn, self._files, self._lock = job.turn, files, threading.Lock()
        self._library = Library.of(job.turn)
        if unread := [file.id for file in self._own() if not file.is_prepared]:
            wait = Deadline(WAIT_SECONDS, job.stop.is_set) if len(unread) <= _MOST_TO_WAIT_FOR else None
            prepare_ahead(job.turn.actor.id, unread, wait)
            self._library = Library.of(job.turn) if wait else self._library
        own = self._own()
        resume_ocr(job.turn.actor.id, own)
        self._is_small = len(own) <= FEW_FILES
        self.include(file.id for file in own[:_MAX_LISTED])
        # For the start of the conversation, which stays the same for as long as the files do.
        self.listing = self._listing(own)
        pending = [file for file in own if not file.is_prepared]
        files.pending = {file.id for file in pending}
        self.notices = [
            *_notices(pending, "not_ready", "It is still being read. Ask again in a moment."),
            *_notices([file for file in own if file.is_unreadable], "unreadable", "It could not be read."),
        ]
        # For the newest question alone.
        self.note = ""
        if pending:
            names = delimited("not ready", "\n".join(file.name for file in pending[:_MAX_NOTICES]))
            self.note = f"Files that are still being read, so searches miss them: {len(pending):,}.\n{names}"

    def include(self, media_ids: Iterable[str]) -> None:
        """Lets the request use those that are granted."""
        if new := [key for key in media_ids if key in self._library.files and key not in self._files.by_id]:
            self._files.share(self._library.rows(new))

    def include_all(self) -> None:
        self.include(self._library.files)

    def check_grants(self) -> None:
        """Before each tool call. The thread then has all that `FILES` returns now, and nothing else of it."""
        with self._lock:
            self._library = Library.of(self._turn)
            self._files.unshare(self._files.shared - self._library.files.keys())
            self.include_all()
            self._files.pending = {
                key for key in self._files.shared if not self._library.files[key].is_prepared
            }

    def unsearched(self, calls_tools: bool | None) -> set[str]:
        """The files that give no passages. Of a large library, only a model that needs them gets any."""
        return self._files.pending if self._is_small or calls_tools is False else self._files.shared

    def _own(self) -> list[LibraryFile]:
        """At the start of the turn. A file that is also attached goes as an attachment."""
        return [file for file in self._library.files.values() if file.id not in self._files.by_id]

    def _listing(self, own: list[LibraryFile]) -> str:
        if not own:
            return ""
        listed = (
            self._files.by_id[file.id].name for file in own[:_MAX_LISTED] if file.id in self._files.by_id
        )
        limit = int(self._files.target.budget * _LIST_SHARE)
        names = cut_to_tokens("\n".join(listed), limit, self._files.costs.of_text)
        more = len(own) - len(names.splitlines())
        return (
            f"Files that the application gives this conversation: {len(own):,}. They are not shown whole. "
            "Search and read them with the file tools, if you have those.\n"
            + delimited("their names", names)
            + (f"\nA search also finds the {more:,} that are not listed." if more > 0 else "")
        )


def _notices(files: list[LibraryFile], code: str, reason: str) -> list[dict[str, str]]:
    notices = [
        {"mediaId": file.id, "name": file.name, "reason": reason, "code": code, "sentAs": "placeholder"}
        for file in files[:_MAX_NOTICES]
    ]
    if more := len(files) - len(notices):
        notices[-1]["reason"] += f" The same holds for {more:,} more files."
    return notices
