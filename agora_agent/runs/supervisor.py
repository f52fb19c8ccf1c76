"""Runs a job on the shared event loop, while the calling thread waits for it and does its database work.

That thread runs none of the host's code, so it can end the turn whatever the job is stuck on.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from agora_agent.conf import agent_settings
from agora_agent.execution.executors import THREADS, fulfil, local_executor
from agora_agent.llm import concurrency
from agora_agent.llm.answer import answer
from agora_agent.llm.job import Job, Journal, Outcome
from agora_agent.runs.jobs import Origin

T = TypeVar("T")

_SECONDS_TO_WIND_UP = 2
_TOO_SLOW = "The answer took too long, and was stopped. Your message is saved; try again."


class Supervisor(Executor):
    """What is submitted runs in order, on the thread that is in `run`."""

    def __init__(self) -> None:
        self._work: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._lock = threading.Lock()
        self._has_left = False

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        work = partial(fulfil, future, partial(fn, *args, **kwargs))
        with self._lock:
            if self._has_left:
                # A job that was slow to stop still has its usage to record.
                THREADS.submit(work, "agora-late")
            else:
                self._work.put(work)
        return future

    def run(self, job: Job, journal: Journal, origin: Origin) -> Outcome:
        """Returns within seconds of `job.stop`, and by `TURN_TIMEOUT` at the latest."""
        if not local_executor().supports_background:
            job = replace(job, executor=self)
        future = concurrency.submit(_answer(job, journal, origin))
        future.add_done_callback(lambda _: self._wake())
        job.stop.on_set(self._wake)
        try:
            in_time = self._work_until(
                lambda: future.done() or job.stop.is_set(), agent_settings().turn_timeout
            )
        finally:
            if not future.done():
                job.stop.set()
                self._work_until(future.done, _SECONDS_TO_WIND_UP)
            with self._lock:
                self._has_left = True
            while not self._work.empty():
                self._work.get()()
        outcome = future.result() if future.done() else Outcome("cancelled")
        if not in_time and outcome.status == "cancelled":
            return replace(outcome, status="failed", error_code="run_failed", error_message=_TOO_SLOW)
        return outcome

    def _wake(self) -> None:
        self._work.put(lambda: None)

    def _work_until(self, is_over: Callable[[], bool], seconds: float) -> bool:
        give_up_at = time.monotonic() + seconds
        while not is_over() and (left := give_up_at - time.monotonic()) > 0:
            with suppress(Empty):
                self._work.get(timeout=left)()
        return is_over()


async def _answer(job: Job, journal: Journal, origin: Origin) -> Outcome:
    """In the sender's trace, if there is one."""
    if not origin.get("trace"):
        return await answer(job, journal)
    from opentelemetry import context, propagate

    token = context.attach(propagate.extract(origin["trace"]))
    try:
        return await answer(job, journal)
    finally:
        context.detach(token)
