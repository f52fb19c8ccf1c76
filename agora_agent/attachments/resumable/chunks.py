"""Where the bytes of an unfinished upload wait. The protocol's rules live above this."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from functools import lru_cache
from io import BytesIO, FileIO
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING, NamedTuple, cast

from django.core.files import locks
from django.db.models import QuerySet
from django.utils import timezone

from agora_agent._internal.database import release_connections, write_transaction
from agora_agent.conf import attachment_settings
from agora_agent.documents.workers.scratch import scratch_folder
from agora_agent.errors import AgentError
from agora_agent.models import Media, ResumableUpload, UploadPiece
from agora_agent.stores.backends import backend_for
from agora_agent.stores.backends.local import FinishedFile, LocalBackend
from agora_agent.stores.base import storage_failures
from agora_agent.stores.rows import PIECE_TYPE, WRITE_TIME, erase_pieces, new_piece, upload_gone

if TYPE_CHECKING:
    from agora_agent.stores.backends.s3 import S3Backend

_MIB = 1024 * 1024
# A long body is kept in steps, so that a crash or a silent loss of signal costs only the last one.
# A step stays under the 8 MiB at which boto3 turns one request into three.
_STEP_BYTES = 6 * _MIB
_STEP_SECONDS = 2
_SMALLEST_STEP_BYTES = _MIB // 4
_LONGEST_SIGNATURE_SECONDS = 7 * 86400


def offset_mismatch() -> AgentError:
    return AgentError(
        "offset_mismatch",
        "The upload is not at that offset. Ask for its offset with HEAD, and go on from there.",
    )


def _incomplete(upload: ResumableUpload, received: int) -> AgentError:
    return AgentError(
        "upload_incomplete", f"{received:,} of {upload.size_bytes:,} bytes have arrived. Send the rest first."
    )


def _bytes_lost() -> AgentError:
    return AgentError("gone", "The storage no longer has this upload's bytes. Upload the file again.")


def _placed_keys(media_id: str) -> "QuerySet[UploadPiece, str]":
    placed = UploadPiece.objects.filter(media_id=media_id, offset__isnull=False)
    return placed.order_by("offset").values_list("key", flat=True)


class Chunks(ABC):
    """Bytes that come through this app, in order. Each object has an `UploadPiece` row first."""

    def __init__(self, upload: ResumableUpload) -> None:
        self.upload, self.backend = upload, backend_for(upload.media.storage)

    @abstractmethod
    def offset(self) -> int:
        """How many bytes are kept."""

    @abstractmethod
    def append(self, offset: int, blocks: Iterable[bytes]) -> Iterator[int]:
        """Keeps the blocks as they come, and yields each new offset.

        Raises `offset_mismatch` once another writer has moved the offset. Kept bytes never change.
        """


class AppendedFile(Chunks):
    """On a local disk: one file that only grows. Its length is the offset, so a crash loses nothing."""

    def create(self) -> None:
        piece = new_piece(self.upload.media, offset=0)
        piece.save()
        if (key := self.backend.save(piece.key, BytesIO(), PIECE_TYPE)) != piece.key:
            piece.key = key
            piece.save()

    def offset(self) -> int:
        # Opened, because NFS answers a bare `stat` from its cache.
        with self.open("r") as file:
            return file.seek(0, os.SEEK_END)

    def append(self, offset: int, blocks: Iterable[bytes]) -> Iterator[int]:
        with self.open("r+") as file:
            for block in blocks:
                # Locked for one block only, so a dead connection never keeps out the client that resumes.
                with _locked(file):
                    if file.seek(0, os.SEEK_END) != offset:
                        raise offset_mismatch()
                    unwritten = memoryview(block)
                    while unwritten:
                        unwritten = unwritten[file.write(unwritten) :]
                offset += len(block)
                yield offset
            if not os.fstat(file.fileno()).st_nlink:
                raise upload_gone()

    def open(self, mode: str) -> FileIO:
        try:
            return FileIO(self.backend.storage.path(_key_of(self.upload.pk)), mode)
        except FileNotFoundError:
            raise _bytes_lost() from None


@lru_cache(maxsize=1024)
def _key_of(media_id: str) -> str:
    """It never changes, and every chunk needs it."""
    for key in _placed_keys(media_id):
        return key
    raise _bytes_lost()


@contextmanager
def _locked(file: FileIO) -> Iterator[None]:
    locks.lock(file, locks.LOCK_EX)
    try:
        yield
    finally:
        locks.unlock(file)


class SeparateObjects(Chunks):
    """On any storage: an object for each chunk, of any size. The database decides who won an offset."""

    def offset(self) -> int:
        return self.upload.received_bytes

    def append(self, offset: int, blocks: Iterable[bytes]) -> Iterator[int]:
        remaining = iter(blocks)
        for first in remaining:
            with SpooledTemporaryFile(_MIB) as step:
                size = _fill(step, chain([first], remaining))
                self._keep(step, offset, size)
            release_connections()
            offset += size
            yield offset

    def _keep(self, step: IO[bytes], offset: int, size: int) -> None:
        piece = new_piece(self.upload.media, writable_until=timezone.now() + WRITE_TIME)
        piece.save()
        step.seek(0)
        piece.key, piece.writable_until = self.backend.save(piece.key, step, PIECE_TYPE), None
        with write_transaction():
            unfinished = Media.objects.filter(pk=self.upload.pk, state=Media.State.UPLOADING)
            at_offset = ResumableUpload.objects.filter(media__in=unfinished, received_bytes=offset)
            won = at_offset.update(received_bytes=offset + size)
            UploadPiece.objects.filter(pk=piece.pk).update(
                key=piece.key, writable_until=None, offset=offset if won else None
            )
        if not won:
            erase_pieces([piece])
            raise offset_mismatch()


def _fill(step: IO[bytes], blocks: Iterator[bytes]) -> int:
    due = time.monotonic() + _STEP_SECONDS
    for block in blocks:
        step.write(block)
        if step.tell() >= (_STEP_BYTES if time.monotonic() < due else _SMALLEST_STEP_BYTES):
            break
    return step.tell()


class SignedPut(NamedTuple):
    url: str
    headers: dict[str, str]


def invite_put(upload: ResumableUpload) -> SignedPut:
    """On S3: one object that the client puts there itself, and can put again until its URL expires."""
    settings = attachment_settings()
    expires_in = min(settings.url_expires_in, settings.upload_expires_in, _LONGEST_SIGNATURE_SECONDS)
    # S3 checks the signature when a PUT starts, however late it ends.
    last_write = timezone.now() + timedelta(seconds=expires_in + settings.upload_expires_in)
    piece = new_piece(upload.media, offset=0, writable_until=last_write)
    piece.save()
    sign = cast("S3Backend", backend_for(piece.storage)).signed_put
    return SignedPut(*sign(piece.key, size=upload.size_bytes, content_type=PIECE_TYPE, expires_in=expires_in))


@contextmanager
def whole_file(upload: ResumableUpload) -> Iterator[IO[bytes]]:
    """In a form that no client can change between its check and its storing. Raises `upload_incomplete`."""
    is_direct = upload.method == ResumableUpload.Method.DIRECT
    with ExitStack() as stack:
        with storage_failures():
            if not is_direct and (received := chunks_of(upload).offset()) < upload.size_bytes:
                raise _incomplete(upload, received)
            file: IO[bytes]
            if upload.method == ResumableUpload.Method.APPEND:
                file = stack.enter_context(FinishedFile(AppendedFile(upload).open("r")))
            else:
                # Under a name, so that a worker can read it in place.
                file = stack.enter_context((stack.enter_context(scratch_folder()) / "upload").open("w+b"))
                _download(upload, file, is_direct)
        yield file


def _download(upload: ResumableUpload, file: IO[bytes], is_direct: bool) -> None:
    backend, size = backend_for(upload.media.storage), upload.size_bytes
    keys = list(_placed_keys(upload.pk))
    release_connections()
    for key in keys:
        try:
            with closing(
                cast("S3Backend", backend).open_as_put(key) if is_direct else backend.open(key)
            ) as piece:
                while file.tell() <= size and (block := piece.read(_MIB)):
                    file.write(block)
        except FileNotFoundError:
            raise (_incomplete(upload, 0) if is_direct else _bytes_lost()) from None
    if file.tell() != size:
        mismatch = f"The file is not of the {size:,} bytes declared. Upload it again."
        raise AgentError("size_mismatch", mismatch) if is_direct and keys else _bytes_lost()


def method_for(alias: str) -> ResumableUpload.Method:
    """How tus bytes are best kept in that storage."""
    backend = backend_for(alias)
    appendable = isinstance(backend, LocalBackend) and backend.holds_plain_files
    return ResumableUpload.Method.APPEND if appendable else ResumableUpload.Method.CHUNKS


def chunks_of(upload: ResumableUpload) -> Chunks:
    return AppendedFile(upload) if upload.method == ResumableUpload.Method.APPEND else SeparateObjects(upload)
