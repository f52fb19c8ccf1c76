"""Brings the frames of runs in other processes into this one, with one poll for all their readers."""

import threading
from uuid import UUID
from weakref import WeakValueDictionary

from agora_agent._internal.process import PerProcess
from agora_agent.execution.executors import local_executor
from agora_agent.execution.periodic import PeriodicTask
from agora_agent.models import Run
from agora_agent.runs.create import claim_run
from agora_agent.runs.event_log import frame_log, surviving_frames
from agora_agent.runs.frames import Ending, FrameBuffer, load
from agora_agent.runs.launch import execute
from agora_agent.runs.leases import EXPIRED, judge_lease
from agora_agent.runs.live import live_runs

_STATE_POLL_SECONDS = 0.1


def frames_of(run_id: UUID) -> FrameBuffer:
    """A buffer that keeps filling for as long as the caller holds it."""
    if live := live_runs().get(run_id):
        return live.buffer
    if not (executor := local_executor()).supports_background:
        # No worker can see this run either, so if it has not started, its reader runs it.
        if claim_run(run_id):
            return execute(Run.objects.get(pk=run_id), executor)
        buffer = FrameBuffer()
        _end_finished({run_id: buffer})
        return buffer
    return _follower().follow(run_id)


def _end_finished(buffers: dict[UUID, FrameBuffer]) -> None:
    healthy = Run.objects.filter(pk__in=buffers, ended_at=None).exclude(EXPIRED)
    others = buffers.keys() - set(healthy.values_list("pk", flat=True))
    runs = {run.id: run for run in Run.objects.filter(pk__in=others)}
    for run_id in others:
        run, buffer = runs.get(run_id), buffers[run_id]
        if run is None:
            buffer.add([], Ending.of(None))
        elif run.ended_at:
            closing = load(run.closing_frames)
            if buffer.last_id < (closing[0][0] - 1 if closing else run.last_frame_id):
                buffer.add(surviving_frames(run_id)[: run.last_frame_id])
            buffer.add(closing, Ending.of(run))
        elif live_runs().get(run_id) is None:
            judge_lease(run)


class _Follower:
    def __init__(self) -> None:
        # Weak, so that a run is no longer followed once its last reader has gone.
        self._buffers: WeakValueDictionary[UUID, FrameBuffer] = WeakValueDictionary()
        self._lock = threading.Lock()
        # Apart, so that endings still arrive while Redis is down, and Redis's frames while the database is.
        self._polls = [
            PeriodicTask("agora-endings", self._poll_endings, self._any, lambda: _STATE_POLL_SECONDS),
            PeriodicTask("agora-following", self._poll_frames, self._any, lambda: frame_log().poll_seconds),
        ]

    def follow(self, run_id: UUID) -> FrameBuffer:
        with self._lock:
            buffer = self._buffers.setdefault(run_id, FrameBuffer())
        for poll in self._polls:
            poll.wake()
        return buffer

    def _any(self) -> bool:
        return bool(self._unfinished())

    def _unfinished(self) -> dict[UUID, FrameBuffer]:
        with self._lock:
            return {run_id: buffer for run_id, buffer in self._buffers.items() if buffer.ending is None}

    def _poll_endings(self) -> None:
        _end_finished(self._unfinished())

    def _poll_frames(self) -> None:
        buffers = self._unfinished()
        for run_id, frames in frame_log().read({run_id: b.last_id for run_id, b in buffers.items()}).items():
            if frames:
                buffers[run_id].add(frames)


_follower = PerProcess(_Follower)
