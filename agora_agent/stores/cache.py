"""Keeps what a process fetches from a remote storage on its disk. The bytes under a key never change."""

import atexit
import hashlib
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO
from weakref import WeakValueDictionary

from agora_agent._internal.process import PerProcess
from agora_agent.documents.workers.scratch import scratch_folder, scratch_folders
from agora_agent.execution.periodic import PeriodicTask
from agora_agent.models.media import Stored

MAX_BYTES = 512 * 1024 * 1024
# An erasure on another machine cannot reach this disk, so nothing stays long after its last use.
IDLE_SECONDS = 600
_LABEL = "cache-"


class _Cache:
    def __init__(self) -> None:
        self._lock, self._folders = threading.Lock(), ExitStack()
        self._folder: Path | None = None
        # The size and last use of each file, the longest unused first.
        self._files: dict[Path, tuple[int, float]] = {}
        self._in_use: Counter[str] = Counter()
        self._fetching: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._expiry = PeriodicTask("agora-cache", self.trim, lambda: bool(self._files), lambda: 30)
        atexit.register(self._folders.close)

    @contextmanager
    def path_of(self, stored: Stored, open_it: Callable[[], IO[bytes]]) -> Iterator[Path]:
        name = _name_of(stored.key)
        with self._lock:
            if not (self._folder and self._folder.is_dir()):
                self._folder = self._folders.enter_context(scratch_folder(_LABEL))
            path, fetching = self._folder / name, self._fetching.setdefault(name, threading.Lock())
        with ExitStack() as uses:
            uses.enter_context(self._using(path))
            with fetching:
                if not path.exists():
                    with closing(open_it()) as file, scratch_folder() as folder:
                        with (folder / name).open("wb") as copy:
                            shutil.copyfileobj(file, copy, 1024 * 1024)
                        # Opening a lost rendition makes it again, under a new key.
                        path = uses.enter_context(self._using(path.with_name(_name_of(stored.key))))
                        shutil.move(folder / name, path)
            yield path

    @contextmanager
    def _using(self, path: Path) -> Iterator[Path]:
        with self._lock:
            self._in_use[path.name] += 1
        try:
            yield path
        finally:
            with self._lock, suppress(FileNotFoundError):
                self._in_use -= Counter([path.name])
                self._files.pop(path, None)
                self._files[path] = path.stat().st_size, time.monotonic()
            self.trim()
            self._expiry.wake()

    def trim(self) -> None:
        with self._lock:
            total = sum(size for size, _ in self._files.values())
            for path, (size, used_at) in list(self._files.items()):
                if total <= MAX_BYTES and time.monotonic() - used_at < IDLE_SECONDS:
                    break
                if not self._in_use[path.name]:
                    path.unlink(missing_ok=True)
                    total -= size
                    del self._files[path]


cache = PerProcess(_Cache)


def forget(keys: Iterable[str]) -> None:
    """In every process of this machine."""
    if folders := scratch_folders(_LABEL):
        names = set(map(_name_of, keys))
        for folder in folders:
            with suppress(OSError):
                for path in [path for path in folder.iterdir() if path.name in names]:
                    path.unlink(missing_ok=True)


def _name_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
