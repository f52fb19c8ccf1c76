"""A thread's files as a turn reads them: under unique names, from renditions, and with a deadline."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from logging import getLogger
from pathlib import PurePosixPath

from agora_agent._internal.database import borrowed_connection, release_connections
from agora_agent._internal.redaction import describe
from agora_agent.attachments.access import carried_files
from agora_agent.attachments.attachment import Attachment, load_renditions
from agora_agent.documents import Contents
from agora_agent.llm.delivery import reasons
from agora_agent.llm.delivery.fetching import download
from agora_agent.llm.delivery.sent import Shortfall, label_for
from agora_agent.llm.loop import Stop
from agora_agent.llm.targets import Target
from agora_agent.models import Media, Rendition
from agora_agent.stores.deadlines import Deadline
from agora_agent.values import Actor

logger = getLogger("agora_agent")

# For all of a request's files together: once to wait for their extraction, and once to read them.
DEADLINE_SECONDS = 120


class AttachedFile:
    """What is read of it is kept for the turn, since each step and each retry renders it again."""

    renditions: Attachment

    def __init__(self, media: Media, name: str) -> None:
        self.media = media
        self.name = name
        # Why nothing of it can be sent.
        self.failure: Shortfall | None = None
        # None for a file with no text, and where `extraction_failure` says why.
        self.contents: Contents | None = None
        self.extraction_failure: Shortfall | None = None
        self._texts: dict[tuple[int, int | None], str] = {}
        self._data: dict[str, bytes] = {}
        self._urls: dict[str, str] = {}

    @property
    def label(self) -> str:
        return label_for(self.name, self.media.content_type)

    def text(self, start: int = 0, end: int | None = None) -> str:
        if (start, end) not in self._texts:
            self._texts[start, end] = self.renditions.text(start, end)
        return self._texts[start, end]

    def data(self, rendition: Rendition) -> bytes:
        if (key := rendition.key) not in self._data:
            self._data[key] = self.renditions.read(rendition)
        return self._data[key]

    def url(self, rendition: Rendition) -> str:
        """An http(s) URL that does not lead back to this app, or `""`."""
        if (key := rendition.key) not in self._urls:
            try:
                url = self.renditions.outside_url(rendition) or ""
            except Exception as error:
                logger.error(
                    "Attachment %r has no URL, so it goes inline: %s", self.media.id, describe(error)
                )
                url = ""
            self._urls[key] = url if url.startswith(("http://", "https://")) else ""
        return self._urls[key]


class ThreadFiles:
    """`checked` are those whose access the caller has just checked."""

    def __init__(
        self,
        actor: Actor,
        rows: Iterable[Media],
        target: Target,
        stop: Stop,
        checked: Sequence[Attachment] = (),
    ) -> None:
        self._actor = actor
        self._target = target
        self._stop = stop
        self.by_id: dict[str, AttachedFile] = {}
        self._by_name: dict[str, AttachedFile] = {}
        self._repeats: dict[str, int] = {}
        self._usable: dict[str, Attachment] = {file.media.id: file for file in checked}
        self._prepared: set[str] = set()
        self._deadline, self._began = self._new_deadline(), time.monotonic()
        for row in rows:
            self.add(row)

    def add(self, media: Media) -> None:
        """A name depends only on the files before it, so it never changes."""
        if media.id in self.by_id:
            return
        name, suffix = media.name, PurePosixPath(media.name).suffix
        while name.casefold() in self._by_name:
            count = self._repeats[media.name] = self._repeats.get(media.name, 1) + 1
            name = f"{media.name.removesuffix(suffix)} ({count}){suffix}"
        self.by_id[media.id] = self._by_name[name.casefold()] = AttachedFile(media, name)

    def named(self, name: str) -> AttachedFile | None:
        return self._by_name.get(name.casefold())

    def prepare(self, media_ids: Iterable[str]) -> None:
        """Makes these ready to be read, and begins a new deadline. Access is checked once in a turn."""
        files = [self.by_id[media_id] for media_id in dict.fromkeys(media_ids)]
        if new := [file for file in files if file.media.id not in self._prepared]:
            unchecked = [file.media for file in new if file.media.id not in self._usable]
            self._usable |= carried_files(self._actor, unchecked)
            self._renew_deadline()
            self._extract(self._open(new, self._usable, self._deadline))
            self._prepared.update(file.media.id for file in new)
        self._renew_deadline()

    def reopened(self, files: Sequence[AttachedFile]) -> list[AttachedFile]:
        """For one tool call: the same files, with access checked now and nothing kept from before."""
        with borrowed_connection():
            rows = list(Media.objects.ready().filter(pk__in=[file.media.id for file in files]))
        fresh = [AttachedFile(file.media, file.name) for file in files]
        self._extract(self._open(fresh, carried_files(self._actor, rows), self._new_deadline()))
        return fresh

    @contextmanager
    def reading(self, file: AttachedFile) -> Iterator[None]:
        """A failure is kept as the file's, and the code after the block goes on."""
        try:
            yield
        except Exception as error:
            file.failure = self.explain(file, error)

    def explain(self, file: AttachedFile, error: Exception) -> Shortfall:
        self._stop.check()
        logger.error("Attachment %r could not be read for the model: %s", file.media.id, describe(error))
        return reasons.for_error(error)

    def _new_deadline(self) -> Deadline:
        return Deadline(seconds=DEADLINE_SECONDS, cancelled=self._stop.is_set)

    def _renew_deadline(self) -> None:
        self._deadline.seconds = time.monotonic() - self._began + DEADLINE_SECONDS

    def _open(
        self, files: Sequence[AttachedFile], usable: dict[str, Attachment], deadline: Deadline
    ) -> list[AttachedFile]:
        release_connections()
        allowed = [file for file in files if file.media.id in usable]
        with borrowed_connection():
            fetch = partial(download, allow_private=self._target.allow_private_downloads)
            load_renditions([usable[file.media.id] for file in allowed], deadline, fetch)
        for file in files:
            if file.media.id in usable:
                file.renditions = usable[file.media.id]
            else:
                file.failure = reasons.UNAVAILABLE
        return allowed

    def _extract(self, files: Sequence[AttachedFile]) -> None:
        with_text = [file for file in files if file.renditions.has_text]
        for file in with_text:
            with self.reading(file):
                file.renditions.start()
        for file in with_text:
            self.wait_for_contents(file)

    def wait_for_contents(self, file: AttachedFile) -> None:
        try:
            file.contents = file.renditions.contents()
        except Exception as error:
            file.extraction_failure = self.explain(file, error)
