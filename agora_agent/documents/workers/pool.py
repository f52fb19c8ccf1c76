"""A bounded pool of worker processes, shared fairly between actors.

Workers are plain subprocesses. Pools built on `multiprocessing` run the host's script again in each child,
and refuse to start inside a daemonic process such as Celery's.
"""

import atexit
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from logging import getLogger
from pathlib import Path
from typing import IO, TypeVar, TypeVarTuple, cast

from agora_agent.documents import refusals
from agora_agent.documents.workers import process
from agora_agent.documents.workers.limits import container_slot, worker_count, worker_memory
from agora_agent.documents.workers.scratch import scratch_folder
from agora_agent.errors import AgentError

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

logger = getLogger("agora_agent")

_START = (
    "import sys; sys.path[:] = sys.argv[3:]; "
    "from agora_agent.documents.workers.process import serve; serve(*map(int, sys.argv[1:3]))"
)
# All that a worker gets of the host's environment, which holds its keys.
_INHERITED = re.compile(
    r"PATH|HOME|TZ|LANG|LC_[A-Z]+|SYSTEMROOT|PATHEXT|(DY)?LD_(FALLBACK_)?LIBRARY_PATH|TESSDATA_PREFIX"
    r"|FONTCONFIG_(FILE|PATH)|PYTHON(HOME|UTF8|DONTWRITEBYTECODE|PYCACHEPREFIX)"
)
_CRASHES = ("SIGSEGV", "SIGABRT", "SIGILL", "SIGFPE", "SIGTRAP")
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

    `quick` jobs, which uploads wait for, never wait for slow ones. The function's exceptions come back as
    they are. Raises `TooCostly` past a limit, `unreadable_file` for a crash, and `runner_unavailable` for
    a failure that is not the job's fault.
    """
    if process.is_serving:
        return function(*arguments)
    job, pool = pickle.dumps((function, arguments)), _pool
    with pool.queue.place_for(owner, quick), container_slot(quick):
        result, failure = pickle.loads(pool.run(job, seconds))
    if failure:
        error, trace = failure
        raise error from RuntimeError(trace)
    return cast(T, result)


class _Queue:
    """Takes actors in turn: whoever has the fewest jobs running, and then whoever was served longest ago.

    Quick and slow jobs each leave a worker for the other kind, and an actor leaves one for other actors.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: Counter[tuple[str, bool]] = Counter()
        self._waiting: dict[threading.Event, tuple[str, bool]] = {}
        self._served_at: dict[tuple[str, bool], float] = {}

    @contextmanager
    def place_for(self, owner: str, quick: bool) -> Iterator[None]:
        admitted, client, places = threading.Event(), (owner, quick), worker_count()
        try:
            with self._lock:
                self._waiting[admitted] = client
                self._admit(places)
            admitted.wait()
            yield
        finally:
            with self._lock:
                if self._waiting.pop(admitted, None) is None:
                    self._running -= Counter([client])
                if not self._running[client] and client not in self._waiting.values():
                    self._served_at.pop(client, None)
                self._admit(places)

    def _admit(self, places: int) -> None:
        while fitting := [each for each in self._waiting.items() if self._fits(each[1], places)]:
            admitted, client = min(
                fitting, key=lambda each: (self._running[each[1]], self._served_at.get(each[1], 0))
            )
            del self._waiting[admitted]
            self._running[client] += 1
            self._served_at[client] = time.monotonic()
            admitted.set()

    def _fits(self, client: tuple[str, bool], places: int) -> bool:
        alike = sum(count for (_, quick), count in self._running.items() if quick == client[1])
        free = min(places - self._running.total(), max(1, places - 1) - alike)
        return free > bool(self._running[client])


class _Worker:
    def __init__(self, memory: int) -> None:
        self.memory = memory
        with ExitStack() as resources:
            # What a parser or a program of its own leaves behind goes with the worker.
            folder = str(resources.enter_context(scratch_folder()))
            watched, self._lifeline = os.pipe()
            resources.callback(os.close, self._lifeline)
            inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
            try:
                self.process = subprocess.Popen(
                    [_python(), "-P", "-c", _START, str(watched), str(memory), *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    pass_fds=[watched] if os.name == "posix" else [],
                    env=inherited | _ENVIRONMENT | dict.fromkeys(("TMPDIR", "TEMP"), folder),
                    # A signal to the server's group asks it to finish its requests, which need their workers.
                    start_new_session=True,
                )
            finally:
                os.close(watched)
            self._resources = resources.pop_all()
        self._jobs, self._answers = cast(IO[bytes], self.process.stdin), cast(IO[bytes], self.process.stdout)
        self._descriptors = (self._lifeline, self._jobs.fileno(), self._answers.fileno())

    def accepts(self, job: bytes, seconds: float) -> bool:
        try:
            self._jobs.write(pickle.dumps((seconds, job)))
            self._jobs.flush()
            # Past anything that the interpreter printed as it started.
            return process.ACCEPTED in iter(self._answers.readline, b"")
        except OSError:
            return False

    def answer(self) -> tuple[bool, bytes]:
        try:
            return cast(tuple[bool, bytes], pickle.load(self._answers))
        except (EOFError, pickle.UnpicklingError):
            status = self.process.wait()
        logger.warning("A file's worker ended with status %s.", status)
        raise _ending(status)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self._resources.close()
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
        self.queue = _Queue()
        self.workers: set[_Worker] = set()
        self._idle: list[_Worker] = []

    def run(self, job: bytes, seconds: float) -> bytes:
        while True:
            chosen, is_new = self._take()
            is_sound = False
            try:
                if chosen.accepts(job, seconds):
                    is_sound, outcome = chosen.answer()
                    return outcome
            finally:
                if is_sound:
                    self._idle.append(chosen)
                else:
                    self._stop(chosen)
            if is_new:  # An old one may just have ended while it was idle.
                logger.error("A worker for files did not start: %s gave no answer.", _python())
                raise refusals.no_worker()

    def _take(self) -> tuple[_Worker, bool]:
        memory = worker_memory()
        with suppress(IndexError):
            while (idle := self._idle.pop()).memory != memory:
                self._stop(idle)
            return idle, False
        try:
            started = _Worker(memory)
        except OSError as error:
            logger.error("A worker for files did not start: %s", error)
            raise refusals.no_worker() from error
        self.workers.add(started)
        return started, True

    def stop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._stop(self._idle.pop())

    def _stop(self, worker: _Worker) -> None:
        self.workers.discard(worker)
        worker.stop()


def _ending(status: int) -> AgentError:
    """Only a job's own CPU time and a crash are the file's doing. A killed or starved worker says nothing."""
    name = next((known.name for known in signal.Signals if known == -status), "")
    if name == "SIGPROF":
        return refusals.out_of_time()
    return refusals.crashed() if name in _CRASHES else refusals.no_worker()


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
