"""Runs that this process is not executing: follows their frames, and ends those that are lost or stopped."""

import threading
import time
from datetime import timedelta
from typing import Any
from uuid import UUID
from weakref import WeakValueDictionary

from django.db.models import F, Q
from django.db.models.functions import Now

from agora_agent._internal.database import DATABASE_DOWN, LONGEST_OUTAGE, sqlite_wait
from agora_agent._internal.logs import logger
from agora_agent._internal.process import PerProcess
from agora_agent.execution.executors import local_executor
from agora_agent.execution.periodic import PeriodicTask
from agora_agent.llm.job import Outcome
from agora_agent.models import Run
from agora_agent.runs.frame_log import frame_log, surviving_frames, sweep_ended_runs
from agora_agent.runs.frames import Ending, FrameBuffer, load
from agora_agent.runs.lifecycle import RUN_LEASE, claim_run, end_run, failure
from agora_agent.runs.live import live_runs
from agora_agent.runs.runner import RUNNER_UNAVAILABLE, execute, hand_on, start

_EXTENSIONS = 8
_EXTENSION = timedelta(seconds=0.5)
# How long a run may wait for a worker.
_START_WITHIN = timedelta(minutes=2)
_PROCESS_LOST = "The answer was interrupted on the server. Your message is saved; try again."

_EXPIRED = Q(ended_at=None) & RUN_LEASE.expired
_IN_DOUBT = _EXPIRED | Q(ended_at=None, claimed=True, lapses__gt=0)
_STATE_POLL_SECONDS = 0.1


def end_lost_runs(**scope: Any) -> bool:
    """True if a lease in `scope` was in doubt. It then takes some seconds to learn if its run is lost."""
    was_in_doubt = False
    while runs := [run for run in Run.objects.filter(_IN_DOUBT, **scope) if not live_runs().get(run.id)]:
        if was_in_doubt:
            time.sleep(_EXTENSION.total_seconds() / 4)
        was_in_doubt = True
        try:
            for run in runs:
                _judge_lease(run)
        except DATABASE_DOWN:
            # While nobody can write, nobody can renew.
            break
    return was_in_doubt


def _judge_lease(run: Run) -> None:
    """One step towards ending a run whose lease has expired. It does nothing to any other.

    After an outage every lease has expired, and a healthy process needs a moment to renew its own. So it is
    first extended a little, several times. Each extension proves that the run's process could write too.
    """
    unchanged: dict[str, Any] = {"claimed": run.claimed, "lease_expires_at__lt": Now()}
    expired = Run.objects.filter(pk=run.pk, ended_at=None, **unchanged)
    if run.claimed:
        may_return = expired.filter(lapses__lt=_EXTENSIONS, lease_expires_at__gt=Now() - LONGEST_OUTAGE)
    else:
        may_return = expired.filter(Q(lapses=0) | Q(created_at__gt=Now() - _START_WITHIN))
    # Briefly, since the caller may only have come to read.
    with sqlite_wait(1):
        extension = RUN_LEASE.fresh(_EXTENSION) if run.claimed else RUN_LEASE.fresh()
        extended = may_return.update(**extension, lapses=F("lapses") + 1)
    if extended:
        if not run.claimed:
            # Its task may have been lost. A second one does no harm.
            start(run.id)
    elif expired.exists() and not may_return.exists():
        if run.claimed:
            logger.warning("Run %s lost its process.", run.id)
            ended = end_run(
                run, failure(_PROCESS_LOST), surviving_frames(run.id), logged_id=None, **unchanged
            )
        else:
            logger.error("No worker took run %s.", run.id)
            ended = end_run(run, failure(RUNNER_UNAVAILABLE), [], logged_id=0, **unchanged)
        hand_on(ended)


def act_on_stop(run: Run) -> None:
    """Call once `stop` is committed. A run in another process sees it there within a moment."""
    if live := live_runs().get(run.id):
        live.stop.set()
    else:
        hand_on(end_run(run, Outcome("cancelled"), [], logged_id=0, claimed=False))


def sweep_runs() -> None:
    """Frees the threads that nobody has read since their process died, and deletes old runs."""
    # One that has not started, or that would start another, waits for a reader.
    end_lost_runs(claimed=True, stop="")
    sweep_ended_runs()


def frames_of(run_id: UUID) -> FrameBuffer:
    """A buffer that keeps filling for as long as the caller holds it."""
    if live := live_runs().get(run_id):
        return live.buffer
    if not (executor := local_executor()).supports_background:
        # No worker can see this run either, so if it has not started, its reader runs it.
        if run := claim_run(run_id):
            return execute(run, executor)
        buffer = FrameBuffer()
        _end_finished({run_id: buffer})
        return buffer
    return _follower().follow(run_id)


def _end_finished(buffers: dict[UUID, FrameBuffer]) -> None:
    healthy = Run.objects.filter(pk__in=buffers, ended_at=None).exclude(_EXPIRED)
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
            _judge_lease(run)


class _Follower:
    """One poll serves all of a process's readers."""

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
