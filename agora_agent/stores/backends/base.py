"""Bytes in any Django storage."""

import copy
import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from datetime import datetime
from functools import partial
from io import BufferedReader, RawIOBase
from itertools import islice
from typing import IO, Any, NamedTuple, TypeVar

from django.core.files import File
from django.core.files.storage import Storage

from agora_agent._internal.logs import logger
from agora_agent.conf import attachment_settings
from agora_agent.execution.executors import local_executor
from agora_agent.models.media import database_time
from agora_agent.stores.deadlines import StorageTimeout, in_time

T = TypeVar("T")
# django-storages' own default holds a whole download in memory.
SPOOL_BYTES = 2 * 1024 * 1024
# Each read takes a thread.
_READ_BYTES = 256 * 1024
# As S3 and Google Cloud Storage spell them. Anyone can get an account, and so be authenticated.
_PUBLIC_ACLS = {"public-read", "public-read-write", "authenticated-read"}
_PUBLIC_ACLS |= {"publicRead", "publicReadWrite", "authenticatedRead"}


class Listed(NamedTuple):
    key: str
    size: int
    modified: datetime


def digest_of(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while block := file.read(1024 * 1024):
        digest.update(block)
    return digest.hexdigest()


def would_publish(acl: object) -> bool:
    return acl in _PUBLIC_ACLS and attachment_settings().visibility == "private"


def adjusted(storage: Any, *mixins: type, **options: Any) -> Any:
    """A copy with other options and methods. The host's own instance is left as it is."""
    changed: Any = object.__new__(type(type(storage).__name__, (*mixins, type(storage)), {}))
    # Through `copy`, which leaves out the connections of a storage that has any.
    vars(changed).update(vars(copy.copy(storage)), **options)
    return changed


class Backend:
    """What the app needs of a storage, each call under a deadline. Subclasses add what Django's lacks."""

    # Whether each signature costs a request.
    signs_remotely = False
    # Whether what is fetched from it is worth keeping on this machine's disk.
    is_remote = True
    _listed_at_once = 1

    def __init__(self, storage: Storage) -> None:
        self.storage = storage

    def exposure(self) -> str:
        """How anyone could read what is written here, in a way that the app cannot undo. Else blank."""
        return (
            "it gives them a public ACL" if would_publish(getattr(self.storage, "default_acl", None)) else ""
        )

    def save(self, key: str, file: IO[bytes], content_type: str) -> str:
        """Returns the key that the storage really used."""
        # A new wrapper, so that a storage cannot move the caller's temporary file or trust its declared type.
        content = File(file, name=key)
        content.content_type = content_type  # type: ignore[attr-defined]
        content.size = file.seek(0, 2)
        file.seek(0)
        return self.call(partial(self.storage.save, key, content), size=content.size)

    def open(self, key: str, size: int = 0) -> IO[bytes]:
        """Raises `FileNotFoundError`. `size` earns a large object more time."""
        return self._opened(partial(self._open, key), size)

    def exists(self, key: str) -> bool:
        return self.call(partial(self.storage.exists, key))

    def version(self, key: str) -> str:
        """A string that changes with the bytes. Raises `FileNotFoundError`."""
        try:
            return self.call(lambda: f"{self.storage.size(key)} {self.storage.get_modified_time(key)}")
        except NotImplementedError:
            with closing(self.open(key)) as file:
                return digest_of(file)

    def delete(self, keys: Sequence[str]) -> set[str]:
        """Returns the keys that may still be there."""
        failed: set[str] = set()
        for index, key in enumerate(keys):
            try:
                self.call(partial(self.storage.delete, key))
            except (FileNotFoundError, NotADirectoryError):
                continue
            except Exception as error:
                logger.error("Could not delete %s from storage: %s", key, error)
                if isinstance(error, StorageTimeout):
                    return failed | set(keys[index:])
                failed.add(key)
        return failed

    def abort_writes(self, keys: Sequence[str]) -> set[str]:
        """Removes what an interrupted `save` left and `delete` cannot see. Returns the keys that failed."""
        return set()

    def signed_url(self, key: str, *, expires_in: int, content_type: str, disposition: str) -> str | None:
        """None where the storage cannot sign."""
        return None

    def public_url(self, key: str) -> str | None:
        return self.storage.url(key)

    def older_than(self, folder: str, cutoff: datetime) -> Iterator[tuple[str, int]]:
        """The key and size of each object under `folder` that was last written before `cutoff`."""
        listing = self._list(folder)
        while page := self.call(lambda: list(islice(listing, self._listed_at_once))):
            yield from ((key, size) for key, size, modified in page if database_time(modified) < cutoff)

    def call(self, call: Callable[[], T], *, size: int = 0, if_late: Callable[[Future[T]], Any] = id) -> T:
        return in_time(self, call, size=size, if_late=if_late) if self._may_use_a_thread() else call()

    def _may_use_a_thread(self) -> bool:
        # A storage that we do not know may keep its files in the database.
        return local_executor().supports_background

    def _open(self, key: str) -> IO[bytes]:
        opened = self.storage.open(key, "rb")
        # Some storages download only when this is first used.
        getattr(opened, "file", None)
        return opened

    def _opened(self, open_it: Callable[[], IO[bytes]], size: int) -> IO[bytes]:
        def close_when_open(opening: Future[IO[bytes]]) -> None:
            opening.add_done_callback(lambda done: done.exception() or done.result().close())

        opened = self.call(open_it, size=size, if_late=close_when_open)
        return BufferedReader(_TimedFile(self, opened, size), _READ_BYTES)

    def _list(self, folder: str) -> Iterator[Listed]:
        try:
            folders, names = self.storage.listdir(folder)
        except FileNotFoundError:
            return
        for key in (f"{folder}/{name}" for name in names):
            try:
                yield Listed(key, self.storage.size(key), self.storage.get_modified_time(key))
            except FileNotFoundError:
                continue
        for name in folders:
            yield from self._list(f"{folder}/{name}")


class CloudBackend(Backend):
    storage: Any
    _listed_at_once = 1000

    def exposure(self) -> str:
        return ""

    def _may_use_a_thread(self) -> bool:
        return True


class _TimedFile(RawIOBase):
    """A download can stall at any read."""

    def __init__(self, backend: Backend, file: IO[bytes], size: int) -> None:
        self._backend, self._file, self._size = backend, file, size
        self._is_stuck = False

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = 0) -> int:
        self._file.seek(offset, whence)
        return self._file.tell()

    def readinto(self, buffer: Any) -> int:
        data = self._backend.call(
            partial(self._file.read, len(buffer)), size=len(buffer), if_late=self._leave_to
        )
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._backend.call(self._file.read, size=self._size, if_late=self._leave_to)

    def close(self) -> None:
        # Closing would wait for the read that is stuck.
        if not self._is_stuck:
            self._file.close()
        super().close()

    def _leave_to(self, read: Future[bytes]) -> None:
        self._is_stuck = True
        read.add_done_callback(lambda done: self._file.close())
