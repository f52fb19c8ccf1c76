"""Temporary folders that do not outlive their process for long, however it ends.

A process locks each of its folders. The kernel frees the lock, so any other can tell one that was left.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agora_agent.documents.workers import limits

if sys.platform != "win32":
    import fcntl

_PREFIX = "agora-scratch-"
# An empty folder this new may be one that its process is about to lock.
_NEW_SECONDS = 60


def temp_dir() -> Path:
    return Path(limits.options().temp_dir or tempfile.gettempdir()).absolute()


@contextmanager
def scratch_folder(label: str = "") -> Iterator[Path]:
    folder, owner = Path(tempfile.mkdtemp(prefix=_PREFIX + label, dir=temp_dir())), os.getpid()
    try:
        with _locked(folder, wait=True):
            yield folder
    finally:
        # A fork inherits its parent's open blocks.
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)


def scratch_folders(label: str = "") -> list[Path]:
    """Those of every process on this machine."""
    try:
        return list(temp_dir().glob(f"{_PREFIX}{label}*"))
    except OSError:
        return []


def remove_abandoned() -> None:
    for folder in scratch_folders():
        with suppress(OSError), _locked(folder, wait=False) as is_ours:
            if is_ours and (any(folder.iterdir()) or time.time() - folder.stat().st_mtime > _NEW_SECONDS):
                shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path, *, wait: bool) -> Iterator[bool]:
    if sys.platform == "win32":
        yield False
        return
    descriptor, is_locked = os.open(folder, os.O_RDONLY), False
    try:
        # Another holds it, or the file system has no locks.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_locked = True
        yield is_locked
    finally:
        os.close(descriptor)
