"""Where a turn runs: on a thread of this process, or on a Celery worker."""

import threading
from contextlib import suppress
from datetime import timedelta
from logging import getLogger
from typing import Self
from uuid import UUID

from agora_agent._internal import green
from agora_agent._internal.database import (
    DATABASE_DOWN,
    after_commit,
    borrowed_connection,
    hidden_from_other_threads,
    release_connections,
    through_outage,
)
from agora_agent._internal.redaction import describe, describe_with_stack
from agora_agent.errors import AgentError
from agora_agent.models import Run
from agora_agent.runs import broker
from agora_agent.runs.buffer import Ending, FrameBuffer
from agora_agent.runs.ending import Ended, end_run, failure
from agora_agent.runs.event_log import frame_log
from agora_agent.runs.events import load
from agora_agent.runs.history import Prepared, prepare
from agora_agent.runs.live import LiveRun, live_runs
from agora_agent.runs.opening import claim_run
from agora_agent.runs.turn import run_turn

logger = getLogger("agora_agent")

RUNNER_UNAVAILABLE = "Answers cannot be started just now. Nothing was lost; try again."
_NO_GREENLETS = (
    "Answers cannot be written in a process that gevent or eventlet has patched. The site must use threads "
    'or ASGI, or "RUNNER": "celery" with a thread or prefork pool.'
)


class Launcher:
    """Enter it before the transaction that opens a run, `require` it inside, and `start` the run after.

    So a runner that is away leaves nothing stored, and no task names a row that is not yet there.
    """

    def __init__(self, *, in_process: bool = False) -> None:
        self.is_here = in_process or not broker.takes_runs()

    def __enter__(self) -> Self:
        self._connection = None if self.is_here else broker.connect()
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self._connection:
            self._connection.release()

    def require(self) -> None:
        if self.is_here:
            require_real_threads()
        elif self._connection is None:
            raise AgentError("runner_unavailable", RUNNER_UNAVAILABLE)

    def start(self, run: Run) -> FrameBuffer | None:
        """The run's frames, if it now runs in this process."""
        if self.is_here:
            return start_here(run, _prepared_now(run)) if run.claimed or claim_run(run.id) else None
        if hidden_from_other_threads():
            after_commit(lambda: start(run))
        else:
            broker.publish(self._connection, run)
        return None


def require_real_threads() -> None:
    if green.is_patched():
        logger.error(_NO_GREENLETS)
        raise AgentError("runner_unavailable", _NO_GREENLETS)


def start(run: Run) -> None:
    """Starts a committed, unclaimed run. If that fails, it is tried again when its lease expires."""
    try:
        if not broker.takes_runs():
            require_real_threads()
            if claim_run(run.id):
                start_here(run)
        elif connection := broker.connect():
            with connection:
                broker.publish(connection, run)
    except (AgentError, *DATABASE_DOWN) as error:
        logger.warning("Run %s has to wait: %s", run.id, describe(error))


def start_here(run: Run, prepared: Prepared | None = None) -> FrameBuffer:
    """Starts a claimed run in this process."""
    live = LiveRun(run)
    if hidden_from_other_threads():
        _execute(live, prepared)
        return live.buffer
    live_runs().add(live)
    try:
        threading.Thread(
            target=_execute_registered, args=(live, prepared), name="agora-turn", daemon=True
        ).start()
    except RuntimeError:
        # The process is at its limit of threads, or is exiting. The run is claimed, so it must run.
        _execute_registered(live, prepared)
    return live.buffer


def run_delivered(run_id: UUID) -> None:
    """The body of the Celery task. A run that is delivered twice runs once."""
    run = through_outage(lambda: Run.objects.filter(pk=run_id).first())
    if run is None or not through_outage(lambda: claim_run(run_id)):
        return
    if green.is_patched():
        logger.error(_NO_GREENLETS)
        hand_on(end_run(run, failure(_NO_GREENLETS), [], logged_id=0))
        return
    live = LiveRun(run)
    live_runs().add(live)
    _execute_registered(live, None)


def hand_on(ended: Ended | None) -> None:
    """Starts the queue's head, and tells the host."""
    if ended:
        if ended.next_run:
            start(ended.next_run)
        with suppress(*DATABASE_DOWN):
            ended.announce()


def _prepared_now(run: Run) -> Prepared | None:
    """The sender has a connection open. For the turn's thread to open another would delay the first word."""
    try:
        return prepare(run, run.thread)
    except Exception:
        # The turn tries again, and deals with a failure.
        return None


def _execute(live: LiveRun, prepared: Prepared | None) -> None:
    """Whatever happens, the run's readers are given an ending."""
    try:
        ended = run_turn(live, prepared)
        hand_on(ended)
        run = ended.run if ended else through_outage(Run.objects.filter(pk=live.id).first)
        live.buffer.add(load(run.closing_frames if run else None), Ending.of(run))
    except Exception as error:
        logger.error("Run %s could not be finished: %s", live.id, describe_with_stack(error))
    finally:
        live.buffer.add([], Ending.failure())
        release_connections()


def _execute_registered(live: LiveRun, prepared: Prepared | None) -> None:
    try:
        _execute(live, prepared)
        if live.buffer.ending == Ending.of(None):
            _clear_if_deleted(live.id)
    finally:
        live_runs().remove(live)


def _clear_if_deleted(run_id: UUID) -> None:
    """A turn goes on writing frames for a moment after its thread was deleted and they were cleared."""
    try:
        with borrowed_connection():
            if not Run.objects.filter(pk=run_id).exists():
                frame_log().keep_for([run_id], timedelta(0))
    except Exception as error:
        logger.warning("The frames of a deleted run are left to expire: %s", describe(error))
