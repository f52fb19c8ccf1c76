"""The seam between resumable uploads and a storage."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import IO

from django.db.models import QuerySet

from agora_agent.errors import AgentError
from agora_agent.models import ResumableUpload, UploadPiece
from agora_agent.stores.backends import backend_for


def offset_mismatch() -> AgentError:
    return AgentError(
        "offset_mismatch",
        "The upload is not at that offset. Ask for its offset with HEAD, and go on from there.",
    )


def incomplete(upload: ResumableUpload, received: int) -> AgentError:
    return AgentError(
        "upload_incomplete", f"{received:,} of {upload.size_bytes:,} bytes have arrived. Send the rest first."
    )


def bytes_lost() -> AgentError:
    return AgentError("gone", "The storage no longer has this upload's bytes. Upload the file again.")


def placed_keys(media_id: str) -> "QuerySet[UploadPiece, str]":
    placed = UploadPiece.objects.filter(media_id=media_id, offset__isnull=False)
    return placed.order_by("offset").values_list("key", flat=True)


class Received(ABC):
    """The bytes of one upload. Each object has an `UploadPiece` row first, by which it is removed."""

    def __init__(self, upload: ResumableUpload) -> None:
        self.upload = upload
        self.backend = backend_for(upload.media.storage)

    @abstractmethod
    def whole(self) -> IO[bytes]:
        """The file, seekable, in a form that no client can change. Raises `upload_incomplete`."""


class Chunks(Received):
    """Bytes that come through this app, in order."""

    def begin(self) -> None:
        """Called once, when the upload's rows are committed."""

    @abstractmethod
    def offset(self) -> int:
        """How many bytes are kept."""

    @abstractmethod
    def append(self, offset: int, blocks: Iterable[bytes]) -> Iterator[int]:
        """Keeps the blocks as they come, and yields each new offset.

        Raises `offset_mismatch` once another writer has moved the offset. Kept bytes never change.
        """
