"""On any storage: an object for each chunk, of any size. The database decides which writer won an offset."""

import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import IO

from django.utils import timezone

from agora_agent._internal.database import release_connections, write_transaction
from agora_agent.attachments.resumable.chunks.base import (
    Chunks,
    bytes_lost,
    incomplete,
    offset_mismatch,
    placed_keys,
)
from agora_agent.models import Media, ResumableUpload, UploadPiece
from agora_agent.stores.pieces import PIECE_TYPE, erase_pieces, new_piece
from agora_agent.stores.rows import WRITE_TIME

_MIB = 1024 * 1024
# A long body is kept in steps, so that a crash or a silent loss of signal costs only the last one.
# A step stays under the 8 MiB at which boto3 turns one request into three.
_STEP_BYTES = 6 * _MIB
_STEP_SECONDS = 2
_SMALLEST_STEP_BYTES = _MIB // 4


class SeparateObjects(Chunks):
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

    def whole(self) -> IO[bytes]:
        if self.offset() < self.upload.size_bytes:
            raise incomplete(self.upload, self.offset())
        keys = list(placed_keys(self.upload.pk))
        release_connections()
        with ExitStack() as on_failure:
            file = on_failure.enter_context(TemporaryFile())
            for key in keys:
                try:
                    with closing(self.backend.open(key)) as piece:
                        shutil.copyfileobj(piece, file, _MIB)
                except FileNotFoundError:
                    raise bytes_lost() from None
            if file.tell() != self.upload.size_bytes:
                raise bytes_lost()
            on_failure.pop_all()
        return file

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
