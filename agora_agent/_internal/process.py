"""State that belongs to one process. Servers fork, and threads and sockets do not survive that."""

import os
import threading
from collections.abc import Callable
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
