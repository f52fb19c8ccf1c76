"""Keeps a stopping process alive while its turns run.

This is the one place that uses the internals of Python and uvicorn. Neither has a public way, and without
these a deploy would cut answers short. tests/chat/test_shutdown.py fails if either changes.
"""

# Imported for its exit hook, which must be registered before ours so that it runs after.
import concurrent.futures.thread  # noqa: F401
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def before_exit(wait: Callable[[], object]) -> None:
    """`atexit`, and a thread that is no daemon, are too late: by then every thread pool refuses work."""
    with suppress(RuntimeError):  # The process is exiting already.
        threading._register_atexit(wait)  # type: ignore[attr-defined]


class UvicornHold:
    """Poses as a request that uvicorn must wait for. Under any other server it does nothing.

    Uvicorn ends by raising SIGTERM again, so no exit hook runs, and Django does not speak lifespan.
    """

    def take(self) -> None:
        _uvicorn_tasks().add(self)

    def release(self) -> None:
        _uvicorn_tasks().discard(self)

    def cancel(self, msg: str | None = None) -> None:
        """Uvicorn calls this on each task once `--timeout-graceful-shutdown` has passed."""


def _uvicorn_tasks() -> set[Any]:
    server = getattr(signal.getsignal(signal.SIGTERM), "__self__", None)
    tasks = getattr(getattr(server, "server_state", None), "tasks", None)
    return tasks if isinstance(tasks, set) else set()
