"""Taking a chunk: at the right offset, within the declared size, and true to its checksum."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO

from django.db.models import F
from django.utils import timezone

from agora_agent._internal.database import release_connections, write_transaction
from agora_agent.attachments.resumable.chunks import chunks_of, offset_mismatch
from agora_agent.attachments.resumable.lifecycle import keep_alive
from agora_agent.conf import attachment_settings
from agora_agent.errors import AgentError
from agora_agent.models import ResumableUpload
from agora_agent.stores.base import storage_failures

MAX_CHUNKS = 10_000
_COUNTED_BELOW_BYTES = _BLOCK_BYTES = 1024 * 1024


@dataclass(frozen=True)
class Chunk:
    offset: int
    # They simply end early when the client is cut off.
    blocks: Iterable[bytes]
    # As announced, if it was.
    length: int | None = None
    # A name that hashlib knows, and the digest.
    checksum: tuple[str, bytes] | None = None


def offset_of(upload: ResumableUpload) -> int:
    with storage_failures():
        return upload.size_bytes if upload.is_complete else chunks_of(upload).offset()


def receive_chunk(upload: ResumableUpload, chunk: Chunk) -> int:
    """Keeps what arrives of the chunk, and returns the new offset."""
    chunks, offset = chunks_of(upload), chunk.offset
    with storage_failures():
        if offset != (upload.size_bytes if upload.is_complete else chunks.offset()):
            raise offset_mismatch()
    room = upload.size_bytes - offset
    if (chunk.length or 0) > room:
        raise _past_the_end(upload)
    if room and upload.chunk_count >= MAX_CHUNKS:
        raise AgentError(
            "too_large", f"An upload may have {MAX_CHUNKS:,} small chunks. Start again with larger ones."
        )
    release_connections()
    blocks = _keeping_alive(upload, _within(room, chunk.blocks, upload))
    if not room:
        # Reading is what refuses a body whose length was not announced.
        next(blocks, None)
        return offset
    try:
        with storage_failures(), ExitStack() as stack:
            if chunk.checksum:
                spool = stack.enter_context(SpooledTemporaryFile(_BLOCK_BYTES))
                blocks = _verified(blocks, spool, *chunk.checksum)
            for reached in chunks.append(offset, blocks):
                offset = reached
    finally:
        if offset > chunk.offset:
            _note_progress(upload, offset - chunk.offset)
    return offset


def _note_progress(upload: ResumableUpload, received: int) -> None:
    """Large chunks in quick succession write nothing: the upload's size bounds their number."""
    if received < _COUNTED_BELOW_BYTES:
        with write_transaction():
            keep_alive(upload)
            ResumableUpload.objects.filter(pk=upload.pk).update(chunk_count=F("chunk_count") + 1)
    elif _seconds_left(upload) < attachment_settings().upload_expires_in - 1:
        keep_alive(upload)


def _seconds_left(upload: ResumableUpload) -> float:
    expires_at = upload.media.expires_at
    return (expires_at - timezone.now()).total_seconds() if expires_at else math.inf


def _past_the_end(upload: ResumableUpload) -> AgentError:
    return AgentError(
        "too_large", f"That is more than the {upload.size_bytes:,} bytes declared for this upload."
    )


def _within(room: int, blocks: Iterable[bytes], upload: ResumableUpload) -> Iterator[bytes]:
    remaining = iter(blocks)
    for block in remaining:
        room -= len(block)
        # The last block waits for the body's end, or a body that is too long could fill the upload.
        if room < 0 or (room == 0 and next(remaining, None)):
            raise _past_the_end(upload)
        yield block


def _keeping_alive(upload: ResumableUpload, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """However long one request takes, the sweep does not take an upload whose bytes keep coming."""
    margin = attachment_settings().upload_expires_in * 0.9
    for block in blocks:
        if _seconds_left(upload) < margin:
            keep_alive(upload)
            release_connections()
        yield block


def _verified(blocks: Iterable[bytes], spool: IO[bytes], algorithm: str, digest: bytes) -> Iterator[bytes]:
    """Passes nothing on until all has arrived. A chunk that was cut off fails like any other wrong one."""
    running = hashlib.new(algorithm, usedforsecurity=False)
    for block in blocks:
        running.update(block)
        spool.write(block)
    if running.digest() != digest:
        raise AgentError("checksum_mismatch", "The chunk does not match its checksum. Send it again.")
    spool.seek(0)
    yield from iter(partial(spool.read, _BLOCK_BYTES), b"")
