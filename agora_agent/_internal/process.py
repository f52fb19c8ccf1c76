"""State that belongs to one process. Servers fork, and threads and sockets do not survive that."""

import os
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

T = TypeVar("T")
# A holder may be stuck in the host's code, such as a store that hangs. It must not stall everyone else.
HELD_AT_MOST_SECONDS = 5.0


class PerProcess(Generic[T]):
    """Calls `create` on first use, once in each process."""

    def __init__(self, create: Callable[[], T]) -> None:
        self._create = create
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._value: T | None = None

    def __call__(self) -> T:
        with self._lock:
            if self._value is None:
                self._value = self._create()
            return self._value


class ExpiringCache(Generic[T]):
    """Forgets everything `seconds` after its first entry, and whenever its sizes would pass `capacity`."""

    def __init__(self, capacity: int, seconds: float) -> None:
        self._capacity, self._seconds = capacity, seconds
        self._values: dict[Hashable, T] = {}
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        return self._values.get(key)

    def put(self, key: Hashable, value: T, size: int) -> None:
        if size > self._capacity:
            return
        with self._lock:
            if not self._values:
                timer = threading.Timer(self._seconds, self._clear)
                timer.daemon = True
                timer.start()
            if self._size + size > self._capacity:
                self._values, self._size = {}, 0
            self._values[key] = value
            self._size += size

    def _clear(self) -> None:
        with self._lock:
            self._values, self._size = {}, 0


class Slots:
    """Lets a few threads at a time use the database. It is a semaphore whose slots also expire."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._free_at: dict[object, float] = {}
        self._freed = threading.Condition()
        # Only the first in line keeps the time.
        self._line = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        holder = object()
        with self._line, self._freed:
            while len(self._free_at) >= self._count:
                oldest, free_at = next(iter(self._free_at.items()))
                if not self._freed.wait(free_at - time.monotonic()):
                    self._free_at.pop(oldest, None)
            self._free_at[holder] = time.monotonic() + HELD_AT_MOST_SECONDS
        try:
            yield
        finally:
            with self._freed:
                self._free_at.pop(holder, None)
                self._freed.notify()
