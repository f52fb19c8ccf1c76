"""What the app asks of whoever has the files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from typing import IO, NamedTuple

from django.core.checks import CheckMessage

from agora_agent.errors import AttachmentInventoryError
from agora_agent.models import Media
from agora_agent.stores.base import AttachmentStore, Limits, Upload
from agora_agent.stores.overrides import methods_beyond
from agora_agent.stores.rows import digest_of, uploading_row
from agora_agent.values import Actor, MessageAttachment, StagedAttachment


class Found(NamedTuple):
    media: Media
    # What a host's `resolve` answered.
    store_url: str | None = None


@dataclass(frozen=True)
class Page:
    """Which of an actor's files to list, newest first."""

    limit: int | None = None
    search: str = ""
    # When the last file of the page before was created, and its id.
    after: tuple[datetime, str] | None = None


class Keeper(ABC):
    def __init__(self, store: AttachmentStore) -> None:
        self.store = store
        self._methods = methods_beyond(AttachmentStore, store)
        self.is_whole = self._methods >= {"stage", "resolve"}
        self.can_list, self.can_delete, self.can_open = (
            m in self._methods for m in ("list", "delete", "open")
        )

    def require(self, *methods: str) -> None:
        for method in methods:
            if method not in self._methods:
                raise AttachmentInventoryError(
                    f"The attachment store cannot {method} files: it needs a `{method}` method."
                )

    def limits(self) -> Limits:
        return self.store.describe() if "describe" in self._methods else Limits()

    def checks(self) -> Sequence[CheckMessage]:
        return self.store.check() if "check" in self._methods else []

    def version_of(self, media_id: str) -> str | None:
        if "version" not in self._methods:
            return None
        return digest_of(BytesIO(f"version {self.store.version(media_id)}".encode()))

    def reservation_for(self, upload: Upload) -> Media:
        """An unsaved row, which counts against the quota and which an erasure can find."""
        return uploading_row(
            upload.actor, name=upload.name, content_type=upload.content_type, size=upload.size
        )

    @abstractmethod
    def keep(self, upload: Upload, reserved: Media) -> MessageAttachment:
        """Stores the file and leaves a ready row for it. Raises `gone` if the reservation was dropped."""

    @abstractmethod
    def find(self, actor: Actor, media_ids: Sequence[str]) -> list[Found]:
        """Those that the actor may use."""

    @abstractmethod
    def still_usable(self, actor: Actor, rows: Iterable[Media], *, in_own_thread: bool) -> list[Found]:
        """The same, for rows that messages carry. One that the store fails for is left out."""

    @abstractmethod
    def listed(self, actor: Actor, page: Page) -> list[StagedAttachment]: ...

    @abstractmethod
    def stale(self, actor: Actor | None, cutoff: datetime, *, dry_run: bool) -> Iterator[dict[str, int]]:
        """Batches of sizes by id, of files created before the cutoff. Unless `dry_run`, each has a row."""

    @abstractmethod
    def is_uploader(self, actor: Actor, media_id: str) -> bool: ...

    @abstractmethod
    def open(self, media: Media) -> IO[bytes] | None:
        """None when the store has no `open`."""

    @abstractmethod
    def erase(self, rows: Sequence[Media]) -> set[str]:
        """Removes the bytes of claimed rows. Returns the ids of those that still have some."""
