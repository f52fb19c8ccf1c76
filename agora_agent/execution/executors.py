"""The three executors, and the one place that chooses between them.

`local_executor()` is for work that this process must do, and `task_executor()` for work that any may.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from django.db import connections

from agora_agent._internal.database import after_commit, database_alias, releasing_connections
from agora_agent._internal.logs import logger
from agora_agent.conf import agent_settings

T = TypeVar("T")

_BROKER_TIMEOUT_SECONDS = 2


def fulfil(future: Future[T], call: Callable[[], T], caught: type[BaseException] = Exception) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(call())
        except caught as error:
            future.set_exception(error)


class LocalExecutor(ABC):
    # Whether work goes on beside its caller. Only then can it be started ahead, abandoned or polled for.
    supports_background: bool

    @abstractmethod
    def submit(self, call: Callable[[], T], name: str) -> Future[T]:
        """The future holds whatever `call` returns or raises."""


class InlineExecutor(LocalExecutor):
    """Does the work before `submit` returns, on the caller's database connection."""

    supports_background = False

    def submit(self, call: Callable[[], T], name: str) -> Future[T]:
        future: Future[T] = Future()
        fulfil(future, call)
        return future


class ThreadExecutor(LocalExecutor):
    """A thread for each call, which the caller can walk away from and which keeps no process alive."""

    supports_background = True

    def submit(self, call: Callable[[], T], name: str) -> Future[T]:
        future: Future[T] = Future()
        work = partial(fulfil, future, releasing_connections()(call), BaseException)
        threading.Thread(target=work, name=name, daemon=True).start()
        return future


class CeleryExecutor:
    """Sends the tasks of `agora_agent.tasks` to the first of the host's brokers that answers."""

    def __init__(self) -> None:
        self._connection: Any = None

    @contextmanager
    def connected(self) -> Iterator[bool]:
        """Whether a broker answers, for a caller that stores nothing otherwise. `enqueue` then uses it."""
        from celery import current_app

        seconds = _BROKER_TIMEOUT_SECONDS
        timeouts = {"max_retries": 0, "socket_timeout": seconds, "socket_connect_timeout": seconds}
        # Not from Celery's pool, whose connections retry for a long time.
        connection = current_app.connection_for_write(connect_timeout=seconds, transport_options=timeouts)
        try:
            others = max(0, len(connection.alt) - 1)
            self._connection = connection.ensure_connection(
                max_retries=others, interval_start=0, interval_step=0
            )
        except Exception as error:
            logger.error("No broker answers: %s", error)
        try:
            yield self._connection is not None
        finally:
            self._connection = None
            connection.release()

    def enqueue(self, task: str, *args: Any) -> None:
        """Sends it once the caller's transaction has committed. A failure is logged, and the task lost."""
        after_commit(lambda: self._send(task, args))

    def _send(self, task: str, args: tuple[Any, ...]) -> None:
        from celery import current_app

        if self._connection is None:
            with self.connected() as is_up:
                return self._send(task, args) if is_up else None
        try:
            current_app.send_task(task, args, connection=self._connection, retry=False, ignore_result=True)
        except Exception as error:
            logger.error("The broker did not take the task %s: %s", task, error)


INLINE, THREADS = InlineExecutor(), ThreadExecutor()


def local_executor() -> LocalExecutor:
    """Threads, unless they could not see the caller's data: in a transaction, or on SQLite in memory."""
    connection: Any = connections[database_alias()]
    is_in_memory = connection.vendor == "sqlite" and connection.is_in_memory_db()
    return INLINE if connection.in_atomic_block or is_in_memory else THREADS


def task_executor() -> CeleryExecutor | LocalExecutor:
    """As `RUNNER` says. An eager Celery has no workers."""
    if agent_settings().runner == "celery":
        from celery import current_app

        if not current_app.conf.task_always_eager:
            return CeleryExecutor()
    return local_executor()
