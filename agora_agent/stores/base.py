"""The seam between the app and wherever files live."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from typing import IO, TYPE_CHECKING

from django.core.checks import CheckMessage
from django.core.exceptions import ImproperlyConfigured
from django.http import UnreadablePostError

from agora_agent._internal.logs import logger
from agora_agent.documents import Checked
from agora_agent.errors import AgentError
from agora_agent.values import Actor, MessageAttachment, StagedAttachment

if TYPE_CHECKING:
    from agora_agent.models import Media


@dataclass(frozen=True)
class Upload:
    """A file that has passed the checks. `file` is at its start."""

    actor: Actor
    name: str
    content_type: str
    size: int
    file: IO[bytes]
    # The rest is the app's own. A store ignores it.
    checked: Checked | None = field(default=None, repr=False, kw_only=True)
    # An upload that was converted, as it arrived.
    original: IO[bytes] | None = field(default=None, repr=False, kw_only=True)
    reserved: "Media | None" = field(default=None, repr=False, kw_only=True)


@dataclass(frozen=True)
class Limits:
    """What a store takes. None leaves that limit to the settings."""

    max_bytes: int | None = None
    allowed_content_types: Sequence[str] | None = None


@dataclass(frozen=True)
class Page:
    """Which of an actor's files to list, newest first."""

    limit: int | None = None
    search: str = ""
    # When the last file of the page before was created, and its id.
    after: tuple[datetime, str] | None = None


class AttachmentStore(ABC):
    """Subclass it with `stage` and `resolve`; the other methods each turn on a feature.

    One instance serves all threads of a process.
    """

    @abstractmethod
    def stage(self, upload: Upload) -> MessageAttachment:
        """Keep the file and give it an id."""

    @abstractmethod
    def resolve(self, media_id: str, actor: Actor) -> MessageAttachment | None:
        """A URL that works now, or None when the id is unknown or the actor may not use it."""

    def describe(self) -> Limits:
        return Limits()

    def check(self) -> Sequence[CheckMessage]:
        """System check messages about this store's own configuration."""
        return []

    def list(
        self, actor: Actor, *, staged_before: datetime | None = None, limit: int | None = None
    ) -> Sequence[StagedAttachment]:
        """That actor's files only, newest first, created strictly before the cutoff."""
        raise NotImplementedError

    def delete(self, media_id: str) -> None:
        """Remove the file. One that is already gone is no error: the sweep repeats itself after a crash."""
        raise NotImplementedError

    def open(self, media_id: str) -> IO[bytes]:
        """The bytes, or `FileNotFoundError`. Access has been checked."""
        raise NotImplementedError

    def version(self, media_id: str) -> str:
        """A string that changes with the bytes. Without it, a message that takes the file compares them."""
        raise NotImplementedError


def methods_beyond(base: type, instance: object) -> set[str]:
    """The methods that a host's classes put in front of `base`'s. It need not be a subclass."""
    own = takewhile(lambda cls: cls is not base, type(instance).__mro__)
    return {name for cls in own for name in vars(cls) if callable(getattr(type(instance), name, None))}


@contextmanager
def storage_failures() -> Iterator[None]:
    """Each storage has its own exceptions. All of them become one refusal, and the log has the cause."""
    try:
        yield
    except (AgentError, ImproperlyConfigured):
        raise
    except Exception as error:
        logger.exception("The attachment storage failed: %s", error)
        raise AgentError(
            "storage_unavailable", "File storage is not available just now. Nothing was lost; try again."
        ) from None


def no_room(error: OSError) -> AgentError:
    logger.error("A temporary file could not be written: %s", error)
    return AgentError("storage_unavailable", "The server has no room for the file just now. Try again later.")


@contextmanager
def disk_failures() -> Iterator[None]:
    """A temporary file that cannot be written is the server's fault, never the upload's."""
    try:
        yield
    except UnreadablePostError:
        raise
    except OSError as error:
        raise no_room(error) from None
