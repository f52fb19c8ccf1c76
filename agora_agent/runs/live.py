"""The runs that this process is executing: their frames, their leases and requests to stop them."""

import threading
import time
from collections.abc import Coroutine
from concurrent.futures import CancelledError, Future
from datetime import timedelta
from typing import Any, TypeVar
from uuid import UUID

from django.utils import timezone

from agora_agent._internal.process import PerProcess
from agora_agent.llm import loop
from agora_agent.models import Run
from agora_agent.runs.background import Repeater
from agora_agent.runs.buffer import Frame, FrameBuffer
from agora_agent.runs.logs import frame_log
from agora_agent.runs.shutdown import ShutdownHold

T = TypeVar("T")

LEASE = timedelta(seconds=20)
_HEARTBEAT_SECONDS = 4
_STOP_POLL_SECONDS = 0.25


class Stopped(Exception):
    """The run was cancelled, or is no longer this process's to finish."""


class LiveRun:
    def __init__(self, run_id: UUID, thread_id: UUID) -> None:
        self.id = run_id
        self.thread_id = thread_id
        self.buffer = FrameBuffer()
        self.appended_id = 0
        self.started = self.renewed_at = time.monotonic()
        self._lock = threading.Lock()
        self._stopped = False
        self._call: Future[Any] | None = None

    @property
    def flushed_id(self) -> int:
        """The last frame that the log is sure to keep."""
        return self.appended_id if frame_log().durable else 0

    def emit(self, kind: str, **fields: Any) -> None:
        with self._lock:
            if not self._stopped:
                self.buffer.add([(self.buffer.last_id + 1, {"kind": kind, **fields})])

    def wait_for(self, call: Coroutine[Any, Any, T]) -> T:
        """Runs a model call, and raises `Stopped` as soon as the run is stopped."""
        with self._lock:
            if self._stopped:
                call.close()
                raise Stopped
            future = loop.submit(call)
            self._call = future
        try:
            return future.result()
        except CancelledError:
            raise Stopped from None

    def stop(self) -> list[Frame]:
        """Ends the model call. Returns the frames, to which nothing is added after this."""
        with self._lock:
            self._stopped = True
            if self._call:
                self._call.cancel()
        return self.buffer.after(0)[0]


class LiveRuns:
    """Two threads serve them all, so the cost of leases and frames does not grow with their number."""

    def __init__(self) -> None:
        self._runs: dict[UUID, LiveRun] = {}
        self._changed = threading.Condition()
        self._shutdown_hold = ShutdownHold()
        # Apart, so that a slow Redis cannot cost a run its lease.
        self._repeaters = [
            Repeater("agora-leases", self._keep_leases, self.any, lambda: _STOP_POLL_SECONDS),
            Repeater("agora-frames", self._flush_frames, self.any, lambda: frame_log().flush_seconds),
        ]

    def any(self) -> bool:
        return bool(self._runs)

    def get(self, run_id: UUID) -> LiveRun | None:
        return self._runs.get(run_id)

    def add(self, live: LiveRun) -> None:
        with self._changed:
            self._runs[live.id] = live
            self._shutdown_hold.take()
        for repeater in self._repeaters:
            repeater.wake()

    def remove(self, live: LiveRun) -> None:
        with self._changed:
            self._runs.pop(live.id, None)
            if not self._runs:
                self._shutdown_hold.release()
            self._changed.notify_all()

    def wait_until_idle(self, timeout: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._runs, timeout)

    def _older_than(self, seconds: float) -> list[LiveRun]:
        """A turn that is over in a moment needs neither a query nor a write."""
        with self._changed:
            return [live for live in self._runs.values() if time.monotonic() - live.started >= seconds]

    def _keep_leases(self) -> None:
        runs, now = self._older_than(_STOP_POLL_SECONDS), time.monotonic()
        if not runs:
            return
        unfinished = Run.objects.filter(pk__in=[live.id for live in runs], ended_at=None)
        wanted = set(unfinished.filter(stop="").values_list("pk", flat=True))
        for live in runs:
            if live.id not in wanted:
                live.stop()
        if any(now - live.renewed_at >= _HEARTBEAT_SECONDS for live in runs):
            unfinished.update(lease_expires_at=timezone.now() + LEASE)
            for live in runs:
                live.renewed_at = now

    def _flush_frames(self) -> None:
        log = frame_log()
        runs = [live for live in self._older_than(log.flush_seconds / 2) if live.buffer.ending is None]
        batches = {live: frames for live in runs if (frames := live.buffer.after(live.appended_id)[0])}
        if batches:
            lost = log.append({live.id: frames for live, frames in batches.items()})
            for live, frames in batches.items():
                live.appended_id = 0 if live.id in lost else frames[-1][0]


live_runs = PerProcess(LiveRuns)
