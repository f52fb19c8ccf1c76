"""The process in which files are parsed. It reads pickled jobs from its input, and answers each in turn.

The kernel enforces every limit, so that they hold while a parser is stuck in native code.
"""

import faulthandler
import gc
import os
import pickle
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from agora_agent.documents.refusals import out_of_memory
from agora_agent.documents.workers.limits import worker_memory

# A job's limit is in CPU time, which a busy machine does not use up. This many times that is a hang.
HANG_FACTOR = 10
ACCEPTED = b"accepted\n"
# A worker starts in a fraction of a second, and an idle one holds its parsers' memory.
_IDLE_SECONDS = 40
# Allocators keep what a large file made them take. A worker that holds more than this is replaced.
_RETIRING_BYTES = 300 * 1024 * 1024

is_serving = False
_memory = 0


def memory_limit() -> int:
    """The bytes that a job may take."""
    return _memory or worker_memory()


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """A limit of its own for one step of a job. Passing it ends the worker, as passing the job's does."""
    if not is_serving or sys.platform == "win32":
        yield
        return
    left, _ = signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, left)


def serve(lifeline: int, memory: int) -> None:
    global is_serving, _memory
    is_serving, _memory = True, memory
    jobs, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a parser prints must not land among the answers.
    warnings.simplefilter("ignore")
    gc.set_threshold(20_000)  # Parsers make many small objects, and few cycles.
    _confine(lifeline)
    with suppress(EOFError, BrokenPipeError):
        while _answer(jobs, answers):
            pass
    os._exit(0)


def _answer(jobs: IO[bytes], answers: IO[bytes]) -> bool:
    """Whether this worker can take another job."""
    _set_timers(idle=_IDLE_SECONDS, cpu=0)
    seconds, job = pickle.load(jobs)
    _set_timers(idle=0, cpu=seconds)
    faulthandler.dump_traceback_later(seconds * HANG_FACTOR, exit=True)
    answers.write(b"\n" + ACCEPTED)
    answers.flush()
    is_sound = True
    try:
        function, arguments = pickle.loads(job)
        outcome = pickle.dumps((function(*arguments), None))
    except MemoryError:
        outcome, is_sound = pickle.dumps((None, (out_of_memory(), ""))), False
    except Exception as error:
        outcome = _pickled_failure(error)
    faulthandler.cancel_dump_traceback_later()
    is_sound = is_sound and _resident_bytes() < min(_RETIRING_BYTES, _memory / 4)
    pickle.dump((is_sound, outcome), answers)
    answers.flush()
    return is_sound


def _pickled_failure(error: Exception) -> bytes:
    trace = "In the worker:\n" + "".join(traceback.format_exception(error))
    try:
        copy = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(repr(error))
    return pickle.dumps((None, (copy, trace)))


def _confine(lifeline: int) -> None:
    if sys.platform == "win32":
        return
    import fcntl
    import resource

    # Each of these ends the process, unless the server left it ignored or blocked.
    for fatal in (signal.SIGALRM, signal.SIGPROF, signal.SIGIO, signal.SIGTERM):
        signal.signal(fatal, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    # Nothing is written to this pipe. It raises SIGIO when the parent is gone, however that came about.
    with suppress(OSError):
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # The host's own limit is lower, or this is macOS.
        resource.setrlimit(resource.RLIMIT_DATA, (_memory, _memory))
    with suppress(OSError):  # Where the machine runs out first, the kernel takes this and not the server.
        Path("/proc/self/oom_score_adj").write_text("1000")


def _set_timers(*, idle: float, cpu: float) -> None:
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, idle)
        signal.setitimer(signal.ITIMER_PROF, cpu)


def _resident_bytes() -> int:
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0
