"""Each use of another library's internals, where it has no public way.

tests/test_workarounds.py fails when one of those libraries changes what is relied on here.
"""

# Imported for its exit hook, which must be registered before ours so that it runs after.
import concurrent.futures.thread  # noqa: F401
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def before_exit(wait: Callable[[], object]) -> None:
    """Keeps a stopping process alive while its turns run.

    `atexit`, and a thread that is no daemon, are too late: by then every thread pool refuses work.
    """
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


def without_pool(connection: Any) -> Any:
    """Another connection to the same database. Django makes them only from the settings as written."""
    options = {name: value for name, value in connection.settings_dict["OPTIONS"].items() if name != "pool"}
    return type(connection)(connection.settings_dict | {"OPTIONS": options}, connection.alias)


def add_mixins(instance: object, *mixins: type) -> None:
    """For an object that the host made, and that Django holds or will not make again."""
    instance.__class__ = type(type(instance).__name__, (*mixins, type(instance)), {})


def is_tool_timeout(error: BaseException | None) -> bool:
    """pydantic-ai asks for a retry when a tool passes its `timeout`, and tells that only by these words."""
    while error and not (
        str(error).startswith("Timed out after") and isinstance(error.__context__, TimeoutError)
    ):
        error = error.__context__
    return error is not None


def cannot_stream(error: BaseException) -> bool:
    """A pydantic-ai model has no flag for it. Errors of these classes may also be about a file's type."""
    is_about_streams = "stream" in str(error).lower() or not str(error)
    return isinstance(error, NotImplementedError | AssertionError) and is_about_streams


def allow_blocking_streams(count: int) -> None:
    """On the running loop. pydantic-ai reads each Bedrock stream on one of anyio's 40 default threads."""
    from anyio.to_thread import current_default_thread_limiter

    limiter = current_default_thread_limiter()
    limiter.total_tokens = max(limiter.total_tokens, count)


def s3_object_key(storage: Any, name: str) -> str:
    """It is where django-storages applies `location`, and what hosts override to move their objects."""
    return str(storage._normalize_name(name))
