"""A bounded pool of worker processes, shared fairly between actors.

Workers are plain subprocesses. Pools built on `multiprocessing` run the host's script again in each child,
and refuse to start inside a daemonic process such as Celery's.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from logging import getLogger
from pathlib import Path
from typing import IO, TypeVar, TypeVarTuple, cast

from agora_agent.documents import refusals, worker
from agora_agent.errors import AgentError

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

logger = getLogger("agora_agent")

WORKERS_PER_LANE = 3
_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from agora_agent.documents.worker import serve; serve(int(sys.argv[1]))"
)
# Threads' stacks and arenas count against the memory limit, and would grow with the machine's cores.
_ENVIRONMENT = {"RAYON_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
# glibc then keeps a photo's buffers for the next. Mapping them afresh is a fifth of a photo's cost.
_ENVIRONMENT |= {"MALLOC_MMAP_THRESHOLD_": str(32 * 1024**2), "MALLOC_TRIM_THRESHOLD_": str(64 * 1024**2)}


def in_worker(
    function: Callable[[*Arguments], T],
    *arguments: *Arguments,
    owner: str = "",
    seconds: float = 60,
    quick: bool = False,
) -> T:
    """Call a module-level function in a worker, for at most `seconds` of CPU time, and wait for it.

    `quick` jobs, which uploads wait for, have workers of their own. The function's exceptions come back as
    they are. Raises `TooCostly` past a limit, `unreadable_file` for a crash, and `runner_unavailable` for
    a failure that is not the job's fault.
    """
    if worker.is_serving:
        return function(*arguments)
    job, pool = pickle.dumps((function, arguments)), _pool
    with (pool.quick if quick else pool.slow).place_for(owner):
        result, failure = pickle.loads(pool.run(job, seconds))
    if failure:
        error, trace = failure
        raise error from RuntimeError(trace)
    return cast(T, result)


class _Lane:
    """Whoever has the fewest jobs running goes next, and the last place is kept for someone with none."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: Counter[str] = Counter()
        self._waiting: dict[threading.Event, str] = {}

    @contextmanager
    def place_for(self, owner: str) -> Iterator[None]:
        admitted = threading.Event()
        try:
            with self._lock:
                self._waiting[admitted] = owner
                self._admit()
            admitted.wait()
            yield
        finally:
            with self._lock:
                if self._waiting.pop(admitted, None) is None:
                    self._running -= Counter([owner])
                self._admit()

    def _admit(self) -> None:
        while self._waiting:
            admitted, owner = min(self._waiting.items(), key=lambda waiter: self._running[waiter[1]])
            if WORKERS_PER_LANE - self._running.total() <= bool(self._running[owner]):
                return
            del self._waiting[admitted]
            self._running[owner] += 1
            admitted.set()


class _Worker:
    def __init__(self) -> None:
        watched, self._lifeline = os.pipe()
        try:
            self.process = subprocess.Popen(
                [_python(), "-P", "-c", _START, str(watched), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[watched] if os.name == "posix" else [],
                env=os.environ | _ENVIRONMENT,
                # A signal to the server's group asks it to finish its requests, and they need their workers.
                start_new_session=True,
            )
        except BaseException:
            os.close(self._lifeline)
            raise
        finally:
            os.close(watched)
        self._jobs, self._answers = cast(IO[bytes], self.process.stdin), cast(IO[bytes], self.process.stdout)
        self._descriptors = (self._lifeline, self._jobs.fileno(), self._answers.fileno())

    def accepts(self, job: bytes, seconds: float) -> bool:
        try:
            self._jobs.write(pickle.dumps((seconds, job)))
            self._jobs.flush()
            # Past anything that the interpreter printed as it started.
            return worker.ACCEPTED in iter(self._answers.readline, b"")
        except OSError:
            return False

    def answer(self, seconds: float) -> tuple[bool, bytes]:
        started = time.monotonic()
        try:
            return cast(tuple[bool, bytes], pickle.load(self._answers))
        except (EOFError, pickle.UnpicklingError):
            status = self.process.wait()
        logger.warning("A file's worker ended with status %s.", status)
        raise _ending(status, hung=time.monotonic() - started > seconds * worker.PATIENCE / 2)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._lifeline)
        for pipe in (self._jobs, self._answers):
            with suppress(OSError):
                pipe.close()

    def disown(self) -> None:
        """In a fork, whose copies of the pipes would keep the worker alive. Their locks may be held."""
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in self._descriptors:
            os.dup2(nothing, descriptor, inheritable=False)
        os.close(nothing)
        self.process.returncode = 0


class _Pool:
    """Starts a worker only when none is idle."""

    def __init__(self) -> None:
        self.quick, self.slow = _Lane(), _Lane()
        self.workers: set[_Worker] = set()
        self._idle: list[_Worker] = []

    def run(self, job: bytes, seconds: float) -> bytes:
        while True:
            chosen, is_new = self._take()
            is_sound = False
            try:
                if chosen.accepts(job, seconds):
                    is_sound, outcome = chosen.answer(seconds)
                    return outcome
            finally:
                if is_sound:
                    self._idle.append(chosen)
                else:
                    self.workers.discard(chosen)
                    chosen.stop()
            if is_new:  # An old one may just have ended while it was idle.
                logger.error("A worker for files did not start: %s gave no answer.", _python())
                raise refusals.no_worker()

    def _take(self) -> tuple[_Worker, bool]:
        with suppress(IndexError):
            return self._idle.pop(), False
        try:
            started = _Worker()
        except OSError as error:
            logger.error("A worker for files did not start: %s", error)
            raise refusals.no_worker() from error
        self.workers.add(started)
        return started, True

    def stop_idle(self) -> None:
        with suppress(IndexError):
            while idle := self._idle.pop():
                self.workers.discard(idle)
                idle.stop()


def _ending(status: int, *, hung: bool) -> AgentError:
    name = next((known.name for known in signal.Signals if known == -status), "")
    if name == "SIGPROF" or (hung and status == 1):
        return refusals.out_of_time()
    if name == "SIGKILL":  # The kernel's answer to a full machine.
        return refusals.out_of_memory()
    return refusals.no_worker() if name in ("SIGTERM", "SIGINT", "SIGHUP") else refusals.crashed()


def _python() -> str:
    """Under uWSGI and mod_wsgi, `sys.executable` can be the server."""
    if Path(sys.executable or "").name.lower().startswith(("python", "pypy")):
        return sys.executable
    return str(Path(sys.exec_prefix, "bin", f"python{sys.version_info.major}.{sys.version_info.minor}"))


def _start_afresh() -> None:
    global _pool
    for inherited in _pool.workers:
        inherited.disown()
    _inherited.append(_pool)
    _pool = _Pool()


_pool = _Pool()
# Kept, since collecting a pipe takes its lock.
_inherited: list[_Pool] = []
atexit.register(lambda: _pool.stop_idle())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
