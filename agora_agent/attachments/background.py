"""The threads on which renditions are made, so that a caller can stop waiting and the work goes on."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler

from agora_agent._internal.database import release_connections
from agora_agent._internal.logs import logger
from agora_agent._internal.process import PerProcess
from agora_agent.execution.executors import local_executor
from agora_agent.stores.deadlines import Deadline

T = TypeVar("T")

_AHEAD_AT_ONCE = 2
# For one actor. Past this, a file waits for its first use.
_MAX_WAITING = 5000
# Uploads go first: work ahead waits for a pause between them, but not for long.
_PAUSE_SECONDS, _LONGEST_WAIT_SECONDS = 0.3, 5
# A file that takes longer goes on by itself, and the next one starts.
_AHEAD_SECONDS = 60


class _Jobs:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.running = self.running_ahead = self.drains = 0
        # By actor, in the order of their turns.
        self.waiting: dict[str, OrderedDict[str, Callable[[Deadline], None]]] = {}
        self.first_queued = self.last_queued = 0.0


_jobs = PerProcess(_Jobs)
_request = threading.local()


def note_request_started(sender: type | None, **kwargs: Any) -> None:
    _request.is_a_servers = isinstance(sender, type) and issubclass(sender, WSGIHandler | ASGIHandler)


def note_request_finished(**kwargs: Any) -> None:
    _request.is_a_servers = False


def in_web_request() -> bool:
    """Only a web server outlasts its caller. A script or a task would exit with the work half done."""
    return getattr(_request, "is_a_servers", False) and local_executor().supports_background


def run_now(job: Callable[[], T]) -> Future[T]:
    """For work that someone is waiting for. It never queues behind work done ahead."""
    jobs = _jobs()

    def finished(future: Future[T]) -> None:
        with jobs.changed:
            jobs.running -= 1
            jobs.changed.notify_all()

    with jobs.changed:
        jobs.running += 1
    future = local_executor().submit(job, "agora-renditions")
    future.add_done_callback(finished)
    return future


def run_ahead(owner: str, key: str, job: Callable[[Deadline], None], *, first: bool = False) -> None:
    """For work that its first user would do otherwise, so it may be dropped or fail. Actors take turns."""
    jobs = _jobs()
    with jobs.changed:
        jobs.last_queued = time.monotonic()
        jobs.first_queued = jobs.first_queued if jobs.waiting else jobs.last_queued
        own = jobs.waiting.setdefault(owner, OrderedDict())
        if first or len(own) < _MAX_WAITING:
            own[key] = job
        if first:
            # Someone is waiting for it.
            own.move_to_end(key, last=False)
            jobs.first_queued = -math.inf
            jobs.changed.notify_all()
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
        jobs.drains += 1
        jobs.changed.notify_all()
        return jobs.changed.wait_for(lambda: not jobs.running, timeout)


def _seconds_to_wait(jobs: _Jobs) -> float:
    return (
        min(jobs.last_queued + _PAUSE_SECONDS, jobs.first_queued + _LONGEST_WAIT_SECONDS) - time.monotonic()
    )


def _work_through(jobs: _Jobs) -> None:
    while next_job := _take(jobs):
        job, deadline = next_job
        try:
            job(deadline)
        except Exception as error:
            logger.warning("A file could not be read ahead, so its first use will: %s", error)
        release_connections()
        with jobs.changed:
            jobs.changed.notify_all()


def _take(jobs: _Jobs) -> tuple[Callable[[Deadline], None], Deadline] | None:
    with jobs.changed:
        while jobs.waiting and (wait := _seconds_to_wait(jobs)) > 0:
            jobs.changed.wait(wait)
        if not jobs.waiting:
            jobs.running_ahead -= 1
            return None
        owner, drains = next(iter(jobs.waiting)), jobs.drains
        own = jobs.waiting.pop(owner)
        _, job = own.popitem(last=False)
        if own:
            jobs.waiting[owner] = own
        return job, Deadline(_AHEAD_SECONDS, cancelled=lambda: jobs.drains != drains)
