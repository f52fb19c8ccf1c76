"""Holds all the processes of a container to the number of jobs that its memory has room for.

A job locks one of that many empty files. The kernel frees the lock however its process ends.
"""

import os
import socket
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from agora_agent.documents.workers.limits import container_jobs

if sys.platform != "win32":
    import fcntl

_POLL_SECONDS = 0.01


@contextmanager
def container_slot(quick: bool) -> Iterator[None]:
    """Waits for room. Quick and slow jobs each leave a slot for the other kind, if there are two."""
    with ExitStack() as held:
        # Where no file can be made or locked, the process's own limit still holds.
        with suppress(OSError):
            if count := container_jobs():
                slots = range(count) if quick else range(count)[::-1]
                # Waiting in line keeps a busy process from taking each slot again as it frees it.
                with _one_of(["quick" if quick and count > 1 else "slow"]):
                    held.enter_context(_one_of(slots[: max(1, count - 1)]))
        yield


@contextmanager
def _one_of(names: Sequence[object]) -> Iterator[None]:
    """It polls, since a blocking lock would stall all of gevent's threads."""
    # Containers may share a volume, and each has its own host name.
    prefix = Path(tempfile.gettempdir(), f"agora-slot-{socket.gethostname()}-{os.getuid()}")
    while True:
        for name in names:
            descriptor = os.open(f"{prefix}-{name}", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            with ExitStack() as stack:
                stack.callback(os.close, descriptor)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                # Closing would not free it while a fork has a copy.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
                yield
                return
        time.sleep(_POLL_SECONDS)
