"""A thread's files as a turn reads them: under unique names, from renditions, and with a deadline."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import PurePosixPath
from unicodedata import normalize

from agora_agent._internal.database import borrowed_connection, release_connections
from agora_agent._internal.logs import logger
from agora_agent.attachments.access import carried_files
from agora_agent.attachments.attachment import Attachment, load_renditions
from agora_agent.attachments.field_files import is_remote
from agora_agent.attachments.library import granted_file
from agora_agent.documents import Document, recordings
from agora_agent.documents.fitting import BYTES_PER_TOKEN
from agora_agent.documents.overview import TABLE_TOKENS, table_facts
from agora_agent.errors import AgentError
from agora_agent.llm.concurrency import Stop
from agora_agent.llm.delivery import notices
from agora_agent.llm.delivery.downloads import download
from agora_agent.llm.delivery.media import payloads_of
from agora_agent.llm.delivery.notices import Notice
from agora_agent.llm.delivery.plan import ITSELF, FileFacts, FilePlan, MediaPart, Payload
from agora_agent.llm.delivery.planner import may_go_as_itself
from agora_agent.llm.providers.costs import Costs
from agora_agent.llm.providers.limits import Target
from agora_agent.models import Media
from agora_agent.stores.deadlines import Deadline
from agora_agent.values import Actor

# For all of a request's files together: once to wait for their extraction, and once to read them.
DEADLINE_SECONDS = 120
_SHARE_FOR_OCR = 0.9
# A call on more files than this waits for none of `FILES`, and asks no bucket whether they have changed.
FEW_FILES = 10


class ThreadFile(FileFacts):
    """What is read of it is kept for the turn, since each step and each retry renders it again."""

    # Set once its access check has passed.
    attachment: Attachment

    @cached_property
    def document(self) -> Document:
        return self.attachment.document()


class ThreadFiles:
    """`checked` are those whose access the caller has just checked. `may_fetch` speaks for the provider."""

    def __init__(
        self,
        actor: Actor,
        rows: Iterable[Media],
        target: Target,
        stop: Stop,
        checked: Sequence[Attachment] = (),
        may_fetch: Callable[[str], bool] = bool,
    ) -> None:
        self.target, self.costs = target, Costs.for_profile(target.profile)
        self._actor, self._stop, self._may_fetch = actor, stop, may_fetch
        self.by_id: dict[str, ThreadFile] = {}
        self._by_name: dict[str, ThreadFile] = {}
        # Those that are here through `FILES` alone, and those of them that have not been read yet.
        self.shared: set[str] = set()
        self.pending: set[str] = set()
        self._repeats: dict[str, int] = {}
        self._checked = {file.media.id: file for file in checked}
        self._loaded: set[ThreadFile] = set()
        self._deadline, self._began = Deadline(DEADLINE_SECONDS, stop.is_set), time.monotonic()
        # One wait for the whole turn, however many tools it calls.
        self._ocr_deadline = Deadline(DEADLINE_SECONDS * _SHARE_FOR_OCR, stop.is_set)
        for row in rows:
            self.add(row)

    def add(self, media: Media) -> None:
        """A name depends only on the files before it, so it never changes."""
        if media.id in self.by_id:
            return
        name, suffix = media.name, PurePosixPath(media.name).suffix
        while _folded(name) in self._by_name:
            count = self._repeats[media.name] = self._repeats.get(media.name, 1) + 1
            name = f"{media.name.removesuffix(suffix)} ({count}){suffix}"
        self.by_id[media.id] = self._by_name[_folded(name)] = ThreadFile(media, name)

    def share(self, rows: Sequence[Media]) -> None:
        for row in rows:
            self.add(row)
        self.shared.update(row.id for row in rows)

    def unshare(self, media_ids: Iterable[str]) -> None:
        for media_id in media_ids:
            self.shared.remove(media_id)
            file = self._by_name.pop(_folded(self.by_id.pop(media_id).name))
            # For a plan that holds it still.
            file.failure = notices.UNAVAILABLE

    def named(self, name: str) -> ThreadFile | None:
        return self._by_name.get(_folded(name))

    def load(self, media_ids: Iterable[str]) -> None:
        """Gathers the planner's facts of these, and begins a new deadline. Access is checked once a turn."""
        wanted = dict.fromkeys(self.by_id[media_id] for media_id in media_ids)
        if new := [file for file in wanted if file not in self._loaded]:
            self._loaded.update(new)
            unchecked = [file.media for file in new if file.media.id not in self._checked]
            self._renew_deadline()
            for file in self._open(
                new, self._checked | self._usable(unchecked), self._deadline, as_heard=True
            ):
                # Before the text: only opening an image of a host's store shows that it has pages.
                if may_go_as_itself(file, self.target):
                    self.load_media(file, [ITSELF])
                self._read_contents(file)
                with self.reading(file):
                    self._count(file)
        self._renew_deadline()

    def transcribe_unheard(self, plans: Iterable[FilePlan]) -> bool:
        """Recordings that were to go as they are, and cannot. Says whether there were any."""
        unheard = {self.by_id[plan.file.media.id] for plan in plans if notices.NOT_HEARD in plan.notices}
        untried = [file for file in unheard if not file.attachment.listener]
        for file in untried:
            with self.reading(file):
                file.attachment.transcribe_for(self._actor)
                self._read_contents(file)
                self._count(file)
        return bool(untried)

    def load_media(self, file: ThreadFile, parts: Iterable[MediaPart]) -> None:
        missing = [part for part in parts if part not in file.payloads]
        try:
            for part, payload in payloads_of(file.attachment, missing, self.target):
                is_reachable = payload.url and self._may_fetch(payload.url)
                file.payloads[part] = payload if is_reachable else Payload(payload.rendition)
        except Exception as error:
            # A page that cannot be drawn must not cost the file its text.
            file.payloads = dict.fromkeys(missing, self.explain(file, error)) | file.payloads

    def reopened(self, files: Sequence[ThreadFile], deadline: Deadline | None = None) -> list[ThreadFile]:
        """For one tool call: the same files, with access checked now and nothing kept from before."""
        with borrowed_connection():
            rows = list(Media.objects.ready().filter(pk__in=[file.media.id for file in files]))
        fresh = [ThreadFile(file.media, file.name) for file in files]
        deadline = deadline or Deadline(DEADLINE_SECONDS, self._stop.is_set)
        for file in self._open(fresh, self._usable(rows), deadline):
            self._read_contents(file)
        return fresh

    @contextmanager
    def reading(self, file: FileFacts) -> Iterator[None]:
        """A failure is kept as the file's, and the code after the block goes on."""
        try:
            yield
        except Exception as error:
            file.failure = self.explain(file, error)

    def explain(self, file: FileFacts, error: Exception) -> Notice:
        self._stop.check()
        logger.error("Attachment %r could not be read for the model: %s", file.media.id, error)
        return notices.for_error(error)

    def _usable(self, rows: Sequence[Media]) -> dict[str, Attachment]:
        """The file of a `FileField` is here only because the host gave it."""
        granted = {row.id: granted_file(row) for row in rows if row.origin or row.id in self.shared}
        return granted | carried_files(self._actor, [row for row in rows if row.id not in granted])

    def _renew_deadline(self) -> None:
        self._deadline.seconds = time.monotonic() - self._began + DEADLINE_SECONDS

    def _open(
        self,
        files: Sequence[ThreadFile],
        usable: dict[str, Attachment],
        deadline: Deadline,
        as_heard: bool = False,
    ) -> list[ThreadFile]:
        """Those that are usable. Work on their texts begins, so that they overlap.

        With `as_heard`, a recording that the model can hear is not transcribed.
        """
        release_connections()
        for file in files:
            is_shared = file.media.id in self.shared
            is_one_of_many = is_shared and len(files) > FEW_FILES
            if is_one_of_many and file.media.id in self.pending:
                file.failure = notices.STILL_READING
            elif file.media.id in usable:
                file.attachment = usable[file.media.id]
                file.media = file.attachment.media
                file.attachment.name, file.attachment.ocr_deadline = file.name, self._ocr_deadline
                sees_it = self.target.profile.sees_images or may_go_as_itself(file, self.target)
                file.attachment.needs_ocr = not sees_it or bool(is_shared and file.media.origin)
                if is_one_of_many:
                    file.attachment.is_fresh = not file.media.origin or is_remote(file.media)
            else:
                file.failure = notices.UNAVAILABLE
        allowed = [file for file in files if not file.failure]
        with borrowed_connection():
            fetch = partial(download, allow_private=self.target.allow_private_downloads)
            load_renditions([file.attachment for file in allowed], deadline, fetch)
        for file in allowed:
            with self.reading(file):
                if not (as_heard and self.target.profile.hears and may_go_as_itself(file, self.target)):
                    file.attachment.transcribe_for(self._actor)
                file.attachment.start()
        return allowed

    def _read_contents(self, file: ThreadFile) -> None:
        if file.kind == "video" and file.attachment.is_recording and recordings.can_decode():
            # The plan says that its picture is not shown.
            with suppress(AgentError):
                file.recording = file.attachment.recording()
        try:
            file.contents = file.document.contents if file.attachment.has_text else None
        except Exception as error:
            file.text_failure = self.explain(file, error)

    def _count(self, file: ThreadFile) -> None:
        if contents := file.contents:
            is_known = self.costs.is_estimate or contents.size > self.target.budget * BYTES_PER_TOKEN
            file.tokens = contents.tokens if is_known else self.costs.of_text(file.document.text)
            file.table_facts = table_facts(contents, TABLE_TOKENS, self.costs.of_text)


def _folded(name: str) -> str:
    """macOS writes an accent as a character of its own, and a model does not."""
    return normalize("NFC", name).casefold()
