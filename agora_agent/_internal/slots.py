"""Lets a few threads at a time use the database."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# A holder may be stuck in the host's code, such as a store that hangs. It must not stall everyone else.
HELD_AT_MOST_SECONDS = 5.0


class Slots:
    """A semaphore whose slots also come free by themselves."""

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
