"""Keeps a stopping uvicorn alive while turns run."""

import signal
from typing import Any


class ShutdownHold:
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
