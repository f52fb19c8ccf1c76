"""The one event loop on which a process talks to models. An SDK's client must stay on one loop."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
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
        self._future: Future[None] = Future()

    def set(self) -> None:
        with suppress(InvalidStateError):
            self._future.set_result(None)

    def is_set(self) -> bool:
        return self._future.done()

    def check(self) -> None:
        if self.is_set():
            raise Stopped

    def on_set(self, listener: Callable[[], object]) -> None:
        self._future.add_done_callback(lambda _: listener())
