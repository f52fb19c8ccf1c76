"""State that belongs to one process. Servers fork, and threads and sockets do not survive that."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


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
