"""No storage is waited on for ever. An SDK's timeouts are for each read, and its retries multiply them."""

import contextvars
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from agora_agent._internal.process import PerProcess
from agora_agent.errors import AgentError
from agora_agent.execution.executors import THREADS

T = TypeVar("T")

CALL_SECONDS = 30.0
POLL_SECONDS = 0.1
_SLOWEST_BYTES_PER_SECOND = 512 * 1024
# Each holds a thread until the SDK gives up too.
_MAX_OVERDUE_CALLS = 64

_current: contextvars.ContextVar["Deadline | None"] = contextvars.ContextVar("agora_deadline", default=None)
_overdue: PerProcess[dict[Future[Any], object]] = PerProcess(dict)


class StorageTimeout(TimeoutError):
    """The call may yet take effect."""


class StillWorking(AgentError):
    """The caller stopped waiting. The work goes on."""

    def __init__(self) -> None:
        super().__init__(
            "storage_unavailable", "The file is still being read. Ask again soon.", retry_after=5
        )


def seconds_for(size: int) -> float:
    return CALL_SECONDS + size / _SLOWEST_BYTES_PER_SECOND


@dataclass
class Deadline:
    """For the waits and storage calls of one piece of work. A storage that has hung is not tried again."""

    seconds: float = math.inf
    cancelled: Callable[[], bool] = bool
    hung: set[object] = field(default_factory=set)
    _started: float = field(default_factory=time.monotonic, init=False)

    def has_passed(self) -> bool:
        return time.monotonic() - self._started > self.seconds or self.cancelled()

    def check(self) -> None:
        if self.has_passed():
            raise StillWorking

    @contextmanager
    def applied(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


def current_deadline() -> Deadline:
    return _current.get() or Deadline()


def in_time(
    storage: object, call: Callable[[], T], *, size: int = 0, if_late: Callable[[Future[T]], Any] = id
) -> T:
    """The result of a call that moves `size` bytes, or `StorageTimeout`. `if_late` gets one that goes on."""
    deadline, own, overdue = current_deadline(), Deadline(seconds_for(size)), _overdue()
    if storage in deadline.hung or list(overdue.values()).count(storage) >= _MAX_OVERDUE_CALLS:
        raise StorageTimeout("The storage has stopped answering.")
    if deadline.has_passed():
        raise StorageTimeout("No time was left to ask the storage.")
    context = contextvars.copy_context()
    future = THREADS.submit(lambda: context.run(call), "agora-storage")
    while not wait([future], POLL_SECONDS).done:
        if own.has_passed() or deadline.has_passed():
            deadline.hung.add(storage)
            overdue[future] = storage
            future.add_done_callback(overdue.pop)
            if_late(future)
            raise StorageTimeout("The storage did not answer in time.")
    return future.result()
