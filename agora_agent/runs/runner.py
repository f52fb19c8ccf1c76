"""Hands a run to its executor, and runs it there. It is the same code on a thread and on a Celery worker."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Self
from uuid import UUID

from agora_agent._internal import greenlets
from agora_agent._internal.database import (
    DATABASE_DOWN,
    borrowed_connection,
    release_connections,
    through_outage,
)
from agora_agent._internal.logs import logger
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError
from agora_agent.execution.executors import (
    INLINE,
    CeleryExecutor,
    LocalExecutor,
    local_executor,
    task_executor,
)
from agora_agent.llm.job import RUN_FAILED, Entry, Outcome
from agora_agent.markup import to_html
from agora_agent.models import Message, Run, Thread, Usage
from agora_agent.runs.answers import keep_late_answer
from agora_agent.runs.frame_log import KEPT_AFTER_END, expire_frames, sweep_if_due
from agora_agent.runs.frames import Ending, FrameBuffer, citations_of, load
from agora_agent.runs.jobs import Origin, Prepared, prepare
from agora_agent.runs.journal import RunJournal
from agora_agent.runs.ledger import require_quota, total_of
from agora_agent.runs.lifecycle import ANSWERED, RUN_LEASE, claim_run, end_run, failure
from agora_agent.runs.live import LiveRun, live_runs
from agora_agent.runs.supervisor import Supervisor
from agora_agent.signals import turn_finished
from agora_agent.values import Actor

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
        """The run's frames, if it now runs in this process. `entries` are the thread's, if they are known."""
        if isinstance(self._executor, CeleryExecutor):
            self._executor.enqueue(RUN_TURN_TASK, str(run.id))
        elif run.claimed or claim_run(run.id):
            prepared = None
            # The sender has a connection open, and for the turn to open another would delay its first word.
            # After a failure here, the turn tries again.
            with suppress(Exception):
                prepared = prepare(run, run.thread, entries)
            return execute(run, self._executor, prepared)
        return None


def require_real_threads() -> None:
    if greenlets.is_patched():
        logger.error(_NO_GREENLETS)
        raise AgentError("runner_unavailable", _NO_GREENLETS)


def start(run_id: UUID) -> None:
    """Starts a committed, unclaimed run. If that fails, it is tried again when its lease expires."""
    try:
        if isinstance(executor := task_executor(), CeleryExecutor):
            executor.enqueue(RUN_TURN_TASK, str(run_id))
        else:
            require_real_threads()
            if run := claim_run(run_id):
                execute(run, executor)
    except (AgentError, *DATABASE_DOWN) as error:
        logger.warning("Run %s has to wait: %s", run_id, error)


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
    if not (run := through_outage(lambda: claim_run(run_id))):
        return
    if greenlets.is_patched():
        logger.error(_NO_GREENLETS)
        hand_on(end_run(run, failure(_NO_GREENLETS), [], logged_id=0))
    else:
        execute(run, INLINE)


def hand_on(ended: Run | None) -> None:
    """Given what `end_run` returned, starts the queue's head and tells the host."""
    if ended is None:
        return
    if next_run_id := ended.thread.active_run_id:
        start(next_run_id)
    expire_frames([ended.id], after=KEPT_AFTER_END)
    if turn_finished.has_listeners(Run):
        with suppress(*DATABASE_DOWN):
            turn_finished.send_robust(
                Run,
                actor=Actor(ended.thread.owner_id),
                thread_id=str(ended.thread_id),
                run_id=str(ended.id),
                outcome=str(ended.outcome),
                message_id=ended.answer_id and str(ended.answer_id),
                usage=total_of(Usage.objects.filter(run_id=ended.id)),
            )


def _execute(live: LiveRun, prepared: Prepared | None) -> None:
    """Whatever happens, the run's readers are given an ending."""
    try:
        with RUN_LEASE.held(live.id, on_lost=live.stop.set):
            ended = _run_turn(live, prepared)
        hand_on(ended)
        run = ended or through_outage(Run.objects.filter(pk=live.id).first)
        live.buffer.add(load(run.closing_frames if run else None), Ending.of(run))
        if live_runs().get(live.id):
            # What cannot be cleared now is left for the next sweep.
            with suppress(*DATABASE_DOWN), borrowed_connection():
                if run is None:
                    # A turn goes on writing frames for a moment after its thread and its frames have gone.
                    expire_frames([live.id])
                sweep_if_due()
    except Exception as error:
        logger.exception("Run %s could not be finished: %s", live.id, error)
    finally:
        live.buffer.add([], Ending.failure())
        release_connections()
        live_runs().remove(live)


def _run_turn(live: LiveRun, prepared: Prepared | None) -> Run | None:
    """Runs a claimed run, and stores how it ended. None if it had lost its thread by then."""
    run, refusal = live.run, None
    try:
        prepared = prepared or through_outage(lambda: _prepare(run))
        outcome = _answer(live, prepared) if prepared else Outcome("cancelled")
    except Exception as error:
        logger.exception("Run %s failed: %s", run.id, error)
        outcome = failure(RUN_FAILED)
    frames = live.close()
    html = to_html(outcome.text, citations_of(frames))
    if prepared and outcome.status in ANSWERED and "token_quota" in agent_settings().model_fields_set:
        refusal = through_outage(lambda: _refusal_of_next(run, prepared.job.turn.actor))
    ended = through_outage(
        lambda: end_run(run, outcome, frames, logged_id=live.flushed_id, html=html, next_refused=refusal)
    )
    if ended is None:
        through_outage(lambda: keep_late_answer(run, outcome, frames))
    return ended


def _prepare(run: Run) -> Prepared | None:
    thread = Thread.objects.filter(pk=run.thread_id, active_run_id=run.id).first()
    return prepare(run, thread) if thread else None


def _answer(live: LiveRun, prepared: Prepared) -> Outcome:
    live.emit(*prepared.opening)
    job, supervisor = replace(prepared.job, stop=live.stop), Supervisor()
    return supervisor.run(job, RunJournal(supervisor, live), live.run.origin or Origin())


def _refusal_of_next(run: Run, actor: Actor) -> AgentError | None:
    """Asked before the thread is locked, since `TOKEN_QUOTA` may be the host's code."""
    if not Message.objects.filter(thread=run.thread_id, queue_position__isnull=False).exists():
        return None
    try:
        require_quota(actor)
    except AgentError as refusal:
        return refusal
    except DATABASE_DOWN:
        raise
    except Exception as error:
        logger.exception("TOKEN_QUOTA failed, so a queue is paused: %s", error)
        return AgentError("run_failed", RUN_FAILED)
    return None
