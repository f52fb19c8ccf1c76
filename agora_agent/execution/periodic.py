"""A thread that repeats one job for as long as there is work."""

import threading
import time
from collections.abc import Callable

from agora_agent._internal.database import bypass_pool, release_connections
from agora_agent._internal.logs import logger

_SECONDS_AFTER_FAILURE = 0.5
# With thousands of runs a pass takes long, and the streams need the interpreter more.
_GREATEST_CPU_SHARE = 0.1
# A garbage collection counts as the time of whichever thread meets it, and must not cost a lease.
_LONGEST_REST_SECONDS = 2


class PeriodicTask:
    """Runs `job` while `has_work()`, `pause()` seconds apart. Idle, it holds no database connection."""

    def __init__(
        self, name: str, job: Callable[[], None], has_work: Callable[[], bool], pause: Callable[[], float]
    ) -> None:
        self._name, self._job, self._has_work, self._pause = name, job, has_work, pause
        self._woken = threading.Event()
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def wake(self) -> None:
        self._woken.set()

    def _run(self) -> None:
        while self._woken.wait():
            self._woken.clear()
            failing = False
            while self._has_work():
                try:
                    bypass_pool()
                    started = time.thread_time()
                    self._job()
                    failing = False
                    rest = min((time.thread_time() - started) / _GREATEST_CPU_SHARE, _LONGEST_REST_SECONDS)
                    time.sleep(max(self._pause(), rest))
                except Exception as error:
                    if not failing:
                        logger.warning("%s failed, and keeps trying: %s", self._name, error)
                    failing = True
                    release_connections()
                    time.sleep(_SECONDS_AFTER_FAILURE)
            release_connections()
