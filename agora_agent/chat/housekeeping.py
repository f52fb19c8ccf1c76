"""What a process does because it runs turns, apart from the turns themselves."""

# Imported for its exit hook, which must be registered before ours so that it runs after.
import concurrent.futures.thread  # noqa: F401
import threading
import time

from agora_agent._internal.database import release_connections
from agora_agent._internal.process import PerProcess
from agora_agent.chat.runs import clear_old_runs
from agora_agent.runs.background import Repeater
from agora_agent.runs.live import live_runs
from agora_agent.runs.logs import KEPT_AFTER_END

_CLEAR_EVERY_SECONDS = 60


class _Housekeeping:
    """Clears ended runs once their frames are due, and holds the process's exit for running turns."""

    def __init__(self) -> None:
        self._busy_until = self._next_clear = time.monotonic() + _CLEAR_EVERY_SECONDS
        self._repeater = Repeater(
            "agora-clearing", self._clear, lambda: time.monotonic() < self._busy_until, lambda: 5
        )
        # `atexit` is too late: by then Python refuses the threads that HTTP clients start.
        threading._register_atexit(live_runs().wait_until_idle)  # type: ignore[attr-defined]

    def note_activity(self) -> None:
        self._busy_until = time.monotonic() + KEPT_AFTER_END.total_seconds() + 2 * _CLEAR_EVERY_SECONDS
        self._repeater.wake()

    def _clear(self) -> None:
        if time.monotonic() >= self._next_clear:
            self._next_clear = time.monotonic() + _CLEAR_EVERY_SECONDS
            clear_old_runs()
            release_connections()


housekeeping = PerProcess(_Housekeeping)
