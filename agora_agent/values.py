"""The frozen values that cross the public API."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Self
from uuid import UUID

DEFAULT_CONTENT_TYPES = (
    "image/png",
    "image/jpeg",
    "image/gif",
    "image/webp",
    "application/pdf",
    "text/plain",
    "text/csv",
)
ANONYMOUS_PREFIX = "anon:"
MAX_ID_CHARS = 255
KeptBecause = Literal[
    "in_another_thread",
    "used_by_host",
    "taken_by_host",
    "use_unknown",
    "storage_failed",
    "store_cannot_delete",
]


def is_storable(text: str) -> bool:
    """False for what PostgreSQL refuses: NUL, and half of a surrogate pair."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return "\0" not in text


def is_id(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= MAX_ID_CHARS and is_storable(value)


def id_list(media_ids: Iterable[str | UUID]) -> list[str]:
    """As a host's code may hold them, which includes in a `UUIDField`."""
    if isinstance(media_ids, str):
        raise TypeError("media_ids is a list of ids, not one id.")
    return [str(media_id) if isinstance(media_id, UUID) else media_id for media_id in media_ids]


@dataclass(frozen=True, slots=True)
class Actor:
    """Whoever owns threads and files: `Actor("acme:42")`, or `Actor.of(request.user)`."""

    id: str

    def __post_init__(self) -> None:
        if not is_id(self.id):
            raise ValueError(f"An actor's id is a string of 1 to {MAX_ID_CHARS} characters: {self.id!r}.")

    @classmethod
    def of(cls, user: Any) -> Self:
        if user.pk is None:
            raise ValueError("An anonymous or unsaved user has no actor.")
        return cls(str(user.pk))

    @property
    def is_anonymous(self) -> bool:
        return self.id.startswith(ANONYMOUS_PREFIX)


@dataclass(frozen=True, slots=True)
class MessageAttachment:
    """A file with a URL that works now. Keep the `media_id`, never the URL."""

    media_id: str
    url: str
    content_type: str
    name: str


@dataclass(frozen=True, slots=True)
class StagedAttachment:
    """An entry in an actor's inventory."""

    media_id: str
    name: str
    content_type: str
    size_bytes: int
    created_at: datetime


@dataclass(frozen=True, slots=True)
class MediaRecord:
    """What `CAN_ACCESS` and `RESOLVE_URL` are told. `key` is that of the file or copy being served."""

    media_id: str
    owner_id: str
    name: str
    content_type: str
    size_bytes: int
    created_at: datetime
    key: str


@dataclass(frozen=True, slots=True)
class KeptFile:
    media_id: str
    reason: KeptBecause


@dataclass(frozen=True, slots=True)
class ErasureReport:
    """`threads`, `files` and `bytes` count what was erased."""

    threads: int = 0
    files: int = 0
    bytes: int = 0
    kept: tuple[KeptFile, ...] = ()
