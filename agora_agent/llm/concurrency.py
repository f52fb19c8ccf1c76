"""The one event loop on which a process talks to models, and the threads for all of a run that blocks.

An SDK's client must stay on one loop. The host's code, tools, parsing and the ORM must stay off it.
"""

import asyncio
import contextvars
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Executor, Future, InvalidStateError, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from asgiref.sync import ThreadSensitiveContext

from agora_agent._internal.database import release_connections, releasing_connections
from agora_agent._internal.process import PerProcess

T = TypeVar("T")

# Threads start only when none is idle. With few, one person's slow tools would stall everyone's turns.
_MAX_THREADS = 2000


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


class _Threads(ThreadPoolExecutor):
    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return super().submit(releasing_connections()(fn), *args, **kwargs)


threads = PerProcess(lambda: _Threads(_MAX_THREADS, "agora-work"))


async def off_loop(executor: Executor | None, function: Callable[..., T], *args: Any) -> T:
    context = contextvars.copy_context()
    return await asyncio.get_running_loop().run_in_executor(
        executor or threads(), lambda: context.run(function, *args)
    )


class _OwnThread(ThreadPoolExecutor):
    is_used = False

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        self.is_used = True
        return super().submit(fn, *args, **kwargs)

    def release(self) -> None:
        if self.is_used:
            super().submit(release_connections)


@asynccontextmanager
async def async_orm(executor: Executor | None) -> AsyncIterator[Callable[[], None]]:
    """Gives a run's async queries a thread of their own. Yields a function that closes its connections.

    Left alone, Django sends those of every run to one thread, whose connection is never closed.
    """
    own = _OwnThread(1, "agora-orm")
    try:
        async with ThreadSensitiveContext(executor=executor or own):
            yield own.release
    finally:
        own.release()
        own.shutdown(wait=False)
