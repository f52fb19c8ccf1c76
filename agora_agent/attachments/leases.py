"""Holding a lease while slow work goes on."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from agora_agent._internal.database import DATABASE_DOWN, hidden_from_other_threads, release_connections
from agora_agent.errors import AgentError


@contextmanager
def renewing(renew: Callable[[], object], seconds: float) -> Iterator[None]:
    """Calls `renew` that often, on a thread, so a killed process frees its lease soon."""
    if hidden_from_other_threads():
        # So is the lease.
        yield
        return
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            with suppress(AgentError, *DATABASE_DOWN):
                renew()
            release_connections()

    thread = threading.Thread(target=repeat, name="agora-renewing", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
