"""How many workers a process may have, and how much memory each. The defaults follow the container."""

import math
import os
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

if sys.platform != "win32":
    import fcntl

_MB = 1024 * 1024
_MOST_WORKERS = 6
_MOST_MEMORY, _ENOUGH_MEMORY = 1536 * _MB, 768 * _MB
# The rest is the server's.
_SHARE_OF_MEMORY = 0.75
# In jobs. The first version of cgroups writes no limit as a huge number.
_AS_GOOD_AS_UNLIMITED = 100
_POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Options:
    """What a host chose. None leaves it to the default."""

    count: int | None = None
    memory: int | None = None
    temp_dir: str | None = None


# The app puts its settings here.
options: Callable[[], Options] = Options


def worker_count() -> int:
    cpus, memory = container_limits()
    fitting = memory * _SHARE_OF_MEMORY / (options().memory or _ENOUGH_MEMORY)
    return options().count or max(1, int(min(_MOST_WORKERS, 2 * math.ceil(cpus), fitting)))


def worker_memory() -> int:
    _, memory = container_limits()
    return options().memory or int(min(_MOST_MEMORY, memory * _SHARE_OF_MEMORY / worker_count()))


def container_jobs() -> int | None:
    """How many jobs all the processes of the container may run at once. None where it limits no memory."""
    fitting = container_limits()[1] * _SHARE_OF_MEMORY / worker_memory()
    return max(worker_count(), int(fitting)) if fitting < _AS_GOOD_AS_UNLIMITED else None


@contextmanager
def container_slot(quick: bool) -> Iterator[None]:
    """Waits for room for a job. A slot is a file's lock, which the kernel frees however its process ends.

    Quick and slow jobs each leave a slot for the other kind, if there are two.
    """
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


@cache
def container_limits(root: Path = Path("/")) -> tuple[float, float]:
    """CPUs and bytes, from cgroups of either version. A parent's limit binds too."""
    cpus: float = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = math.inf
    for folder in _cgroup_folders(root):
        memory = min([memory, *_numbers(folder, "memory.max", "memory.limit_in_bytes")])
        match _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                cpus = min(cpus, quota / period)
    return cpus, memory


def _cgroup_folders(root: Path) -> Iterator[Path]:
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = PurePosixPath(path.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / each for each in (own, *own.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    """No limit is written as "max" or "-1"."""
    words: list[str] = []
    for name in names:
        with suppress(OSError):
            words += (folder / name).read_text().split()
    return [int(word) for word in words if word.isdigit()]
