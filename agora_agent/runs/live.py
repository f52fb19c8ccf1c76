"""The runs that this process is executing, and their frames on the way to the log."""

import threading
import time
from uuid import UUID

from agora_agent._internal.process import PerProcess
from agora_agent._internal.workarounds import UvicornHold, before_exit
from agora_agent.execution.periodic import PeriodicTask
from agora_agent.llm.concurrency import Stop
from agora_agent.llm.events import RunEvent
from agora_agent.models import Run
from agora_agent.runs.frame_log import frame_log
from agora_agent.runs.frames import Frame, FrameBuffer


class LiveRun:
    def __init__(self, run: Run) -> None:
        self.run, self.id = run, run.id
        self.buffer = FrameBuffer()
        self.stop = Stop()
        self.appended_id = 0
        self.started = time.monotonic()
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
    """One thread logs the frames of them all, so that the cost does not grow with their number."""

    def __init__(self) -> None:
        self._runs: dict[UUID, LiveRun] = {}
        self._changed = threading.Condition()
        self._uvicorn_hold = UvicornHold()
        self._holds_exit = False
        self._flusher = PeriodicTask(
            "agora-frames", self._flush_frames, lambda: bool(self._runs), lambda: frame_log().flush_seconds
        )

    def get(self, run_id: UUID) -> LiveRun | None:
        return self._runs.get(run_id)

    def add(self, live: LiveRun) -> None:
        with self._changed:
            self._runs[live.id] = live
            self._uvicorn_hold.take()
            if not self._holds_exit:
                self._holds_exit = True
                before_exit(self.wait_until_idle)
        self._flusher.wake()

    def remove(self, live: LiveRun) -> None:
        with self._changed:
            self._runs.pop(live.id, None)
            if not self._runs:
                self._uvicorn_hold.release()
            self._changed.notify_all()

    def wait_until_idle(self, timeout: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._runs, timeout)

    def _flush_frames(self) -> None:
        log = frame_log()
        # A turn that is over in a moment stores its frames with its answer.
        began_by = time.monotonic() - log.flush_seconds / 2
        with self._changed:
            runs = [
                live for live in self._runs.values() if live.started <= began_by and not live.buffer.ending
            ]
        batches = {live: frames for live in runs if (frames := live.buffer.after(live.appended_id)[0])}
        if batches:
            lost = log.append({live.id: frames for live, frames in batches.items()})
            for live, frames in batches.items():
                live.appended_id = 0 if live.id in lost else frames[-1][0]


live_runs = PerProcess(LiveRuns)
