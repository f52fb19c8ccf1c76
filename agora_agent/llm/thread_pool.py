"""Threads for all of a run that blocks: the host's code, tools, parsing and the ORM."""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from asgiref.sync import ThreadSensitiveContext

from agora_agent._internal.database import release_connections, releasing_connections
from agora_agent._internal.process import PerProcess

T = TypeVar("T")

# Threads start only when none is idle. With few, one person's slow tools would stall everyone's turns.
_MAX_THREADS = 2000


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
