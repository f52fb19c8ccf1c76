"""How many workers a process may have, and how much memory each. The defaults follow the container."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

_MB = 1024 * 1024
_MOST_WORKERS = 6
_MOST_MEMORY, _ENOUGH_MEMORY = 1536 * _MB, 768 * _MB
# The rest is the server's.
_SHARE_OF_MEMORY = 0.75
# In jobs. The first version of cgroups writes no limit as a huge number.
_AS_GOOD_AS_UNLIMITED = 100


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
