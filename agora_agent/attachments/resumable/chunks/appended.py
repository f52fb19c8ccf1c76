"""On a local disk: one file that only grows. Its length is the offset, so a crash loses nothing."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO, FileIO
from typing import IO

from django.core.files import locks

from agora_agent.attachments.resumable.chunks.base import (
    Chunks,
    bytes_lost,
    incomplete,
    offset_mismatch,
    placed_keys,
)
from agora_agent.stores.backends.local import FinishedFile
from agora_agent.stores.pieces import PIECE_TYPE, new_piece
from agora_agent.stores.rows import upload_gone


class AppendedFile(Chunks):
    def begin(self) -> None:
        piece = new_piece(self.upload.media, offset=0)
        piece.save()
        key = self.backend.save(piece.key, BytesIO(), PIECE_TYPE)
        if key != piece.key:
            piece.key = key
            piece.save()

    def offset(self) -> int:
        # Opened, because NFS answers a bare `stat` from its cache.
        with self._open("r") as file:
            return file.seek(0, os.SEEK_END)

    def append(self, offset: int, blocks: Iterable[bytes]) -> Iterator[int]:
        with self._open("r+") as file:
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

    def whole(self) -> IO[bytes]:
        if (received := self.offset()) < self.upload.size_bytes:
            raise incomplete(self.upload, received)
        return FinishedFile(self._open("r"))

    def _open(self, mode: str) -> FileIO:
        try:
            return FileIO(self.backend.storage.path(_key_of(self.upload.pk)), mode)
        except FileNotFoundError:
            raise bytes_lost() from None


@lru_cache(maxsize=1024)
def _key_of(media_id: str) -> str:
    """It never changes, and every chunk needs it."""
    for key in placed_keys(media_id):
        return key
    raise bytes_lost()


@contextmanager
def _locked(file: FileIO) -> Iterator[None]:
    locks.lock(file, locks.LOCK_EX)
    try:
        yield
    finally:
        locks.unlock(file)
