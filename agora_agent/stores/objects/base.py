"""Bytes in any Django storage."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from logging import getLogger
from typing import IO

from django.core.files import File
from django.core.files.storage import Storage

from agora_agent._internal.redaction import describe

logger = getLogger("agora_agent")


class Objects:
    """What the app needs of a storage. Subclasses add what Django's interface lacks."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage

    def save(self, key: str, file: IO[bytes], content_type: str) -> str:
        """Returns the key that the storage really used."""
        # A new wrapper, so that a storage cannot move the caller's temporary file or trust its declared type.
        content = File(file, name=key)
        content.content_type = content_type  # type: ignore[attr-defined]
        return self.storage.save(key, content)

    def open(self, key: str) -> IO[bytes]:
        """Raises `FileNotFoundError`. The result may not be seekable."""
        return self.storage.open(key, "rb")

    def delete(self, keys: Sequence[str]) -> set[str]:
        """Returns the keys that may still be there."""
        failed = set()
        for key in keys:
            try:
                self.storage.delete(key)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except Exception as error:
                logger.error("Could not delete %s from storage: %s", key, describe(error))
                failed.add(key)
        return failed

    def abort_writes(self, keys: Sequence[str]) -> set[str]:
        """Removes what an interrupted `save` left and `delete` cannot see. Returns the keys that failed."""
        return set()

    def signed_url(self, key: str, *, expires_in: int, content_type: str, disposition: str) -> str | None:
        """None where the storage cannot sign."""
        return None

    def public_url(self, key: str) -> str:
        return self.storage.url(key)

    def older_than(self, folder: str, cutoff: datetime) -> Iterator[tuple[str, int]]:
        """The key and size of each object under `folder` that was last written before `cutoff`."""
        try:
            folders, names = self.storage.listdir(folder)
        except FileNotFoundError:
            return
        for key in (f"{folder}/{name}" for name in names):
            try:
                if self.storage.get_modified_time(key) < cutoff:
                    yield key, self.storage.size(key)
            except FileNotFoundError:
                continue
        for name in folders:
            yield from self.older_than(f"{folder}/{name}", cutoff)
