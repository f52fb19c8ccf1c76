"""The threads on which renditions are made, so that a caller can stop waiting and the work goes on."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from logging import getLogger
from typing import Any

from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler

from agora_agent._internal.database import release_connections
from agora_agent._internal.process import PerProcess
from agora_agent._internal.redaction import describe
from agora_agent.errors import AgentError
from agora_agent.execution.executors import local_executor

logger = getLogger("agora_agent")

_AHEAD_AT_ONCE = 2
# Past this, a file waits for its first use.
_MAX_WAITING = 1000
# Uploads go first: work ahead waits for a pause between them, but not for long.
_PAUSE_SECONDS, _LONGEST_WAIT_SECONDS = 0.3, 5


class _Jobs:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.running = self.running_ahead = 0
        self.waiting: deque[tuple[float, Callable[[], None]]] = deque()


_jobs = PerProcess(_Jobs)
_request = threading.local()


def note_request_started(sender: type | None, **kwargs: Any) -> None:
    _request.is_a_servers = isinstance(sender, type) and issubclass(sender, WSGIHandler | ASGIHandler)


def note_request_finished(**kwargs: Any) -> None:
    _request.is_a_servers = False


def may_work_ahead() -> bool:
    """Only a web server outlasts its caller. A script or a task would exit with the work half done."""
    return getattr(_request, "is_a_servers", False) and local_executor().supports_background


def run_now(job: Callable[[], None]) -> Future[None]:
    """For work that someone is waiting for. It never queues behind work done ahead."""
    jobs = _jobs()

    def finished(future: Future[None]) -> None:
        with jobs.changed:
            jobs.running -= 1
            jobs.changed.notify_all()

    with jobs.changed:
        jobs.running += 1
    future = local_executor().submit(job, "agora-renditions")
    future.add_done_callback(finished)
    return future


def run_ahead(job: Callable[[], None]) -> None:
    """For work that its first user would do otherwise, so it may be dropped or fail."""
    jobs = _jobs()
    with jobs.changed:
        if len(jobs.waiting) < _MAX_WAITING:
            jobs.waiting.append((time.monotonic(), job))
        if jobs.running_ahead < _AHEAD_AT_ONCE:
            run_now(lambda: _work_through(jobs))
            jobs.running_ahead += 1


def wait_for_news(seconds: float) -> None:
    """Returns early when a job of this process ends."""
    with _jobs().changed:
        _jobs().changed.wait(seconds)


def wait_until_idle(timeout: float | None = None) -> bool:
    """Work ahead that has not begun is dropped, so that a server can stop."""
    jobs = _jobs()
    with jobs.changed:
        jobs.waiting.clear()
        jobs.changed.notify_all()
        return jobs.changed.wait_for(lambda: not jobs.running, timeout)


def _seconds_to_wait(jobs: _Jobs) -> float:
    oldest, newest = jobs.waiting[0][0], jobs.waiting[-1][0]
    return min(newest + _PAUSE_SECONDS, oldest + _LONGEST_WAIT_SECONDS) - time.monotonic()


def _work_through(jobs: _Jobs) -> None:
    while True:
        with jobs.changed:
            jobs.changed.notify_all()
            while jobs.waiting and (wait := _seconds_to_wait(jobs)) > 0:
                jobs.changed.wait(wait)
            if not jobs.waiting:
                jobs.running_ahead -= 1
                return
            _, job = jobs.waiting.popleft()
        try:
            job()
        except Exception as error:
            if not (isinstance(error, AgentError) and error.code == "not_found"):
                logger.warning("A file could not be read ahead, so its first use will: %s", describe(error))
        release_connections()
