"""The one event loop on which a process talks to models. An SDK's client must stay on one loop."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from typing import Any, TypeVar

from agora_agent._internal.process import PerProcess

T = TypeVar("T")


def _start() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="agora-models", daemon=True).start()
    return loop


event_loop = PerProcess(_start)
_turnstile = PerProcess(asyncio.Lock)


async def take_turn() -> None:
    """Lets one new call start in each pass of the loop.

    Started together, hundreds make a pass outlast the SDKs' 5 s to connect, and their retries keep it so.
    """
    async with _turnstile():
        await asyncio.sleep(0)


def submit(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Cancelling the future cancels the call."""
    # A fresh context: the caller's holds Django's connections and asgiref's state for its request.
    return contextvars.Context().run(asyncio.run_coroutine_threadsafe, coroutine, event_loop())


class Stopped(Exception):
    """The run was cancelled, or is no longer this process's to finish."""


class Stop:
    """Ends a run. Any thread may set it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_set = False
        self._listeners: list[Callable[[], object]] = []

    def set(self) -> None:
        with self._lock:
            self._is_set = True
            listeners, self._listeners = self._listeners, []
        for listener in listeners:
            listener()

    def is_set(self) -> bool:
        return self._is_set

    def check(self) -> None:
        if self._is_set:
            raise Stopped

    @contextmanager
    def calling(self, listener: Callable[[], object]) -> Iterator[None]:
        """Calls `listener` once if this is set before the block ends."""
        with self._lock:
            self._listeners.append(listener)
        if self._is_set:
            self.set()
        try:
            yield
        finally:
            with self._lock:
                self._listeners = [other for other in self._listeners if other is not listener]

    def wait_for(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Runs it on the loop, and raises `Stopped` as soon as this is set."""
        if self._is_set:
            coroutine.close()
            raise Stopped
        future = submit(coroutine)
        with self.calling(future.cancel):
            try:
                return future.result()
            except CancelledError:
                raise Stopped from None
