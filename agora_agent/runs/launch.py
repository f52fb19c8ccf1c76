"""Hands a run to its executor."""

from contextlib import ExitStack, suppress
from datetime import timedelta
from functools import partial
from typing import Self
from uuid import UUID

from agora_agent._internal import green
from agora_agent._internal.database import (
    DATABASE_DOWN,
    borrowed_connection,
    release_connections,
    through_outage,
)
from agora_agent._internal.logs import logger
from agora_agent.errors import AgentError
from agora_agent.execution.executors import (
    INLINE,
    CeleryExecutor,
    LocalExecutor,
    local_executor,
    task_executor,
)
from agora_agent.llm.job import Entry
from agora_agent.models import Run
from agora_agent.runs.create import RUN_LEASE, claim_run
from agora_agent.runs.event_log import frame_log, sweep_if_due
from agora_agent.runs.finish import Ended, end_run, failure
from agora_agent.runs.frames import Ending, FrameBuffer, load
from agora_agent.runs.jobs import Prepared, prepare
from agora_agent.runs.live import LiveRun, live_runs
from agora_agent.runs.runner import run_turn

RUN_TURN_TASK = "agora_agent.tasks.run_turn"
RUNNER_UNAVAILABLE = "Answers cannot be started just now. Nothing was lost; try again."
_NO_GREENLETS = (
    "Answers cannot be written in a process that gevent or eventlet has patched. The site must use threads "
    'or ASGI, or "RUNNER": "celery" with a thread or prefork pool.'
)


class Launcher(ExitStack):
    """Enter it before the transaction that opens a run, `require` it inside, and `start` the run after.

    So an executor that is away leaves nothing stored, and no task names a row that is not yet there.
    """

    def __init__(self, *, in_process: bool = False) -> None:
        super().__init__()
        self._executor = local_executor() if in_process else task_executor()
        self.is_here = self._is_up = isinstance(self._executor, LocalExecutor)

    def __enter__(self) -> Self:
        if isinstance(self._executor, CeleryExecutor):
            self._is_up = self.enter_context(self._executor.connected())
        return self

    def require(self) -> None:
        if self.is_here:
            require_real_threads()
        elif not self._is_up:
            raise AgentError("runner_unavailable", RUNNER_UNAVAILABLE)

    def start(self, run: Run, entries: list[Entry] | None = None) -> FrameBuffer | None:
        """The run's frames, if it now runs in this process."""
        if isinstance(self._executor, CeleryExecutor):
            self._executor.enqueue(RUN_TURN_TASK, str(run.id))
        elif run.claimed or claim_run(run.id):
            return execute(run, self._executor, _prepared_now(run, entries))
        return None


def require_real_threads() -> None:
    if green.is_patched():
        logger.error(_NO_GREENLETS)
        raise AgentError("runner_unavailable", _NO_GREENLETS)


def start(run: Run) -> None:
    """Starts a committed, unclaimed run. If that fails, it is tried again when its lease expires."""
    try:
        if isinstance(executor := task_executor(), CeleryExecutor):
            executor.enqueue(RUN_TURN_TASK, str(run.id))
        else:
            require_real_threads()
            if claim_run(run.id):
                execute(run, executor)
    except (AgentError, *DATABASE_DOWN) as error:
        logger.warning("Run %s has to wait: %s", run.id, error)


def execute(run: Run, executor: LocalExecutor, prepared: Prepared | None = None) -> FrameBuffer:
    """Runs a claimed run in this process."""
    live = LiveRun(run)
    if local_executor().supports_background:
        live_runs().add(live)
    work = partial(_execute, live, prepared)
    try:
        executor.submit(work, "agora-turn")
    except RuntimeError:
        # The process is at its limit of threads, or is exiting. The run is claimed, so it must run.
        work()
    return live.buffer


def run_delivered(run_id: UUID) -> None:
    """The body of the Celery task. A run that is delivered twice runs once."""
    run = through_outage(lambda: Run.objects.filter(pk=run_id).first())
    if run is None or not through_outage(lambda: claim_run(run_id)):
        return
    if green.is_patched():
        logger.error(_NO_GREENLETS)
        hand_on(end_run(run, failure(_NO_GREENLETS), [], logged_id=0))
    else:
        execute(run, INLINE)


def hand_on(ended: Ended | None) -> None:
    """Starts the queue's head, and tells the host."""
    if ended:
        if ended.next_run:
            start(ended.next_run)
        with suppress(*DATABASE_DOWN):
            ended.announce()


def _prepared_now(run: Run, entries: list[Entry] | None) -> Prepared | None:
    """The sender has a connection open. For the turn's thread to open another would delay the first word."""
    try:
        return prepare(run, run.thread, entries)
    except Exception:
        # The turn tries again, and deals with a failure.
        return None


def _execute(live: LiveRun, prepared: Prepared | None) -> None:
    """Whatever happens, the run's readers are given an ending."""
    try:
        with RUN_LEASE.held(live.id, on_lost=live.stop.set):
            ended = run_turn(live, prepared)
        hand_on(ended)
        run = ended.run if ended else through_outage(Run.objects.filter(pk=live.id).first)
        live.buffer.add(load(run.closing_frames if run else None), Ending.of(run))
        if live_runs().get(live.id):
            _tidy_up(live.id, was_deleted=run is None)
    except Exception as error:
        logger.exception("Run %s could not be finished: %s", live.id, error)
    finally:
        live.buffer.add([], Ending.failure())
        release_connections()
        live_runs().remove(live)


def _tidy_up(run_id: UUID, *, was_deleted: bool) -> None:
    try:
        with borrowed_connection():
            if was_deleted:
                # A turn goes on writing frames for a moment after its thread and its frames have gone.
                frame_log().keep_for([run_id], timedelta(0))
            sweep_if_due()
    except Exception as error:
        logger.warning("Old frames are left for the next sweep: %s", error)
