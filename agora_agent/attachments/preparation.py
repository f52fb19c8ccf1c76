"""Reading files ahead of their first question, in this process or on Celery."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from agora_agent._internal.database import release_connections
from agora_agent.attachments import ocr
from agora_agent.attachments.attachment import Attachment
from agora_agent.attachments.background import in_web_request, run_ahead, wait_for_news
from agora_agent.attachments.library import (
    HostFile,
    Library,
    LibraryFile,
    Outcome,
    granted_file,
    prepared_marks,
)
from agora_agent.attachments.renditions import PREPARE_TASK
from agora_agent.attachments.search_index import index_ahead
from agora_agent.documents import is_raster
from agora_agent.errors import AgentError
from agora_agent.execution.executors import CeleryExecutor, local_executor, task_executor
from agora_agent.models import Media
from agora_agent.stores.deadlines import Deadline
from agora_agent.values import Actor

_AT_ONCE = 4
# On Celery each task sends the next, so that thousands of files do not fill the queue ahead of other work.
_CHAIN_LENGTH = 250
_POLL_SECONDS = 0.3
_LONGEST_STALL_SECONDS = 900


@dataclass
class PrepareReport:
    total: int
    ready: int = 0
    # Why each could not be read, by its media id. The message starts with the file's name.
    failed: dict[str, str] = field(default_factory=dict)

    @property
    def pending(self) -> int:
        return self.total - self.ready - len(self.failed)


def prepare_files(
    files: Iterable[HostFile], *, on_progress: Callable[[PrepareReport], None] | None = None
) -> PrepareReport:
    """Read `FieldFile`s or media ids ahead of their first question, unless that was done since they changed.

        prepare_files(policy.file for policy in Policy.objects.all())

    With the Celery runner it hands the work over and returns, unless there is an `on_progress` to call.
    """
    known = Library(files).files
    ids = list(known)
    if isinstance(celery := task_executor(), CeleryExecutor):
        size = min(_CHAIN_LENGTH, len(ids) // _AT_ONCE + 1)
        with celery.connected() as is_up:
            if not is_up:
                raise AgentError("runner_unavailable", "No broker answers, so no file was read. Try again.")
            for start in range(0, len(ids), size):
                celery.enqueue(PREPARE_TASK, *ids[start : start + size])
        return _follow(ids, on_progress)
    report = PrepareReport(len(ids))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        each = pool.map if local_executor().supports_background else map
        for file, failure in zip(known.values(), each(prepare_here, ids), strict=True):
            report.ready += not failure
            report.failed |= {file.id: f"{file.name}: {failure}"} if failure else {}
            if on_progress:
                on_progress(PrepareReport(report.total, report.ready, dict(report.failed)))
    return report


def prepare_here(media_id: str, deadline: Deadline | None = None) -> str:
    """Returns why it could not be read, or "". No turn waits again for a file that never will be."""
    row = Media.objects.ready().filter(pk=media_id).first()
    if row is None:
        return "It has been deleted."
    outcome: Outcome | None
    try:
        outcome, failure = _prepare(granted_file(row), deadline or Deadline()), ""
    except AgentError as error:
        is_passing = error.status >= 500 or error.code in ("quota_exceeded", "token_quota_exceeded")
        outcome, failure = None if is_passing else "failed", error.message
        # Only a turn can download from a store that has no `open`.
        if error.code == "inventory_unavailable":
            outcome, failure = "read", ""
    if outcome:
        unchanged = Media.objects.filter(pk=media_id, source_version=row.source_version)
        unchanged.update(prepared=prepared_marks()[outcome])
    release_connections()
    return failure


def _prepare(file: Attachment, deadline: Deadline) -> Outcome:
    """Makes what its first question will need."""
    file.renditions.deadline = deadline
    with deadline.applied():
        file.refresh()
    is_image = is_raster(file.media.content_type)
    # No message shows a model the photo of a `FileField`, so only its words can lead to it.
    file.needs_ocr = bool(file.media.origin)
    file.transcribe_for(Actor(file.owner) if file.owner else None)
    if not file.has_text and (is_image or file.is_recording):
        return "awaits OCR" if is_image and file.needs_ocr else "read"
    contents = file.contents()
    index_ahead(file)
    return "awaits OCR" if contents.unread_scans and file.reads_scans else "read"


def resume_ocr(owner: str, files: Iterable[LibraryFile]) -> None:
    """In the background, for files that were read while OCR was missing or failing."""
    if (media_ids := [file.id for file in files if file.outcome == "awaits OCR"]) and ocr.is_available():
        prepare_ahead(owner, media_ids)


def prepare_ahead(owner: str, media_ids: Sequence[str], wait: Deadline | None = None) -> None:
    """In the background. Files that the caller will `wait` for go before that actor's others."""
    executor = task_executor() if in_web_request() else None

    def prepare(media_id: str, deadline: Deadline) -> None:
        if isinstance(executor, CeleryExecutor):
            # Waiting keeps the order of the actors' turns, which the broker's one queue would lose.
            CeleryExecutor().enqueue(PREPARE_TASK, media_id)
            _wait_for([media_id], deadline)
        else:
            prepare_here(media_id, deadline)

    if local_executor().supports_background:
        for media_id in reversed(media_ids) if wait else media_ids:
            run_ahead(owner, media_id, partial(prepare, media_id), first=bool(wait))
        if wait:
            _wait_for(media_ids, wait)
    elif wait:
        for media_id in media_ids:
            prepare_here(media_id, wait)


def _follow(media_ids: list[str], on_progress: Callable[[PrepareReport], None] | None) -> PrepareReport:
    last, moved_at = None, time.monotonic()
    while True:
        files = Library(media_ids).files.values()
        failed = {file.id: f"{file.name}: It could not be read." for file in files if file.is_unreadable}
        report = PrepareReport(len(files), sum(file.is_prepared for file in files) - len(failed), failed)
        if on_progress and report != last:
            last, moved_at = report, time.monotonic()
            on_progress(report)
        is_stalled = time.monotonic() - moved_at > _LONGEST_STALL_SECONDS
        if is_stalled or not (on_progress and report.pending and local_executor().supports_background):
            return report
        time.sleep(1)


def _wait_for(media_ids: Sequence[str], deadline: Deadline) -> None:
    unprepared = (
        Media.objects.ready().filter(pk__in=media_ids).exclude(prepared__in=prepared_marks().values())
    )
    while unprepared.exists() and not deadline.has_passed():
        release_connections()
        wait_for_news(_POLL_SECONDS)
