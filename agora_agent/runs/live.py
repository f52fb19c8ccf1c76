"""The runs that this process is executing: their frames, their leases and requests to stop them."""

import threading
import time
from uuid import UUID

from django.core import mail
from django.db.models.functions import Now

from agora_agent._internal.database import release_connections, write_transaction
from agora_agent._internal.process import PerProcess
from agora_agent.llm.loop import Stop
from agora_agent.models import Run
from agora_agent.runs.buffer import FrameBuffer
from agora_agent.runs.event_log import KEPT_AFTER_END, frame_log, sweep_ended_runs
from agora_agent.runs.events import Frame, RunEvent
from agora_agent.runs.opening import LEASE
from agora_agent.runs.periodic import Repeater
from agora_agent.runs.shutdown import UvicornHold, before_exit

_HEARTBEAT_SECONDS = 3
_STOP_POLL_SECONDS = 0.25
_SWEEP_EVERY_SECONDS = 60


class LiveRun:
    def __init__(self, run: Run) -> None:
        self.run, self.id = run, run.id
        self.buffer = FrameBuffer()
        self.stop = Stop()
        self.appended_id = 0
        self.started = self.renewed_at = time.monotonic()
        self._lock = threading.Lock()
        self._closed = False

    @property
    def flushed_id(self) -> int:
        """The last frame that the log is sure to keep."""
        return self.appended_id if frame_log().durable else 0

    def emit(self, *events: RunEvent) -> None:
        with self._lock:
            if not self._closed:
                self.buffer.add(enumerate(events, self.buffer.last_id + 1))

    def close(self) -> list[Frame]:
        """Its frames. Only its ending adds to them after this."""
        with self._lock:
            self._closed = True
        return self.buffer.after(0)[0]


class LiveRuns:
    """Three threads serve them all, so the cost of leases and frames does not grow with their number."""

    def __init__(self) -> None:
        self._runs: dict[UUID, LiveRun] = {}
        self._changed = threading.Condition()
        self._uvicorn_hold = UvicornHold()
        self._holds_exit = False
        self._sweep_until = self._next_sweep = time.monotonic() + _SWEEP_EVERY_SECONDS
        # Apart, so that a slow Redis cannot cost a run its lease.
        self._repeaters = [
            Repeater("agora-leases", self._keep_leases, self.any, lambda: _STOP_POLL_SECONDS),
            Repeater("agora-frames", self._flush_frames, self.any, lambda: frame_log().flush_seconds),
        ]
        self._sweeper = Repeater(
            "agora-sweep", self._sweep, lambda: time.monotonic() < self._sweep_until, lambda: 5
        )

    def any(self) -> bool:
        return bool(self._runs)

    def get(self, run_id: UUID) -> LiveRun | None:
        return self._runs.get(run_id)

    def add(self, live: LiveRun) -> None:
        with self._changed:
            self._runs[live.id] = live
            self._uvicorn_hold.take()
            if not self._holds_exit:
                self._holds_exit = True
                before_exit(self.wait_until_idle)
        for repeater in self._repeaters:
            repeater.wake()

    def remove(self, live: LiveRun) -> None:
        with self._changed:
            self._runs.pop(live.id, None)
            if not self._runs:
                self._uvicorn_hold.release()
            self._changed.notify_all()
        # Under Django's test runner it would outlive the test's tables.
        if not hasattr(mail, "outbox"):
            self._sweep_until = time.monotonic() + KEPT_AFTER_END.total_seconds() + 2 * _SWEEP_EVERY_SECONDS
            self._sweeper.wake()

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
        if any(now - live.renewed_at >= _HEARTBEAT_SECONDS for live in runs):
            with write_transaction():
                unfinished.update(lease_expires_at=Now() + LEASE, lapses=0)
            for live in runs:
                live.renewed_at = now
        wanted = set(unfinished.filter(stop="").values_list("pk", flat=True))
        for live in runs:
            if live.id not in wanted:
                live.stop.set()

    def _flush_frames(self) -> None:
        log = frame_log()
        runs = [live for live in self._older_than(log.flush_seconds / 2) if live.buffer.ending is None]
        batches = {live: frames for live in runs if (frames := live.buffer.after(live.appended_id)[0])}
        if batches:
            lost = log.append({live.id: frames for live, frames in batches.items()})
            for live, frames in batches.items():
                live.appended_id = 0 if live.id in lost else frames[-1][0]

    def _sweep(self) -> None:
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_EVERY_SECONDS
            sweep_ended_runs()
            release_connections()


live_runs = PerProcess(LiveRuns)
