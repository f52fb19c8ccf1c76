"""A run ends once: one transaction stores its answer, frees its thread and moves the queue."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models.functions import Now

from agora_agent._internal.database import write_transaction
from agora_agent._internal.logs import logger
from agora_agent.errors import AgentError
from agora_agent.llm.events import ApprovalRequired, Cancelled, QueueMoved, RunEvent, ToolFailed
from agora_agent.llm.job import INTERRUPTED, Outcome
from agora_agent.models import Message, Run, Thread, ToolCall, Usage
from agora_agent.runs.answers import store_answer
from agora_agent.runs.create import open_run_for_head, pause_queue
from agora_agent.runs.event_log import KEPT_AFTER_END, frame_log
from agora_agent.runs.frames import Frame, citations_of, dump
from agora_agent.runs.ledger import total_of
from agora_agent.runs.transcript import lock, queued, shown_messages
from agora_agent.signals import turn_finished
from agora_agent.values import Actor

ANSWERED = (Run.Outcome.COMPLETED, Run.Outcome.TRUNCATED)
_NOT_RUN = "The answer ended before this call was made."


@dataclass(frozen=True)
class Ended:
    run: Run
    actor: Actor
    # The queue's head, which now has the thread and must be started.
    next_run: Run | None

    def announce(self) -> None:
        run = self.run
        try:
            frame_log().keep_for([run.id], KEPT_AFTER_END)
        except Exception as error:
            logger.warning("Could not set the expiry of a run's frames: %s", error)
        if turn_finished.has_listeners(Run):
            turn_finished.send_robust(
                Run,
                actor=self.actor,
                thread_id=str(run.thread_id),
                run_id=str(run.id),
                outcome=str(run.outcome),
                message_id=run.answer_id and str(run.answer_id),
                usage=total_of(Usage.objects.filter(run_id=run.id)),
            )


def failure(message: str) -> Outcome:
    return Outcome("failed", error_code="run_failed", error_message=message)


def end_run(
    run: Run,
    outcome: Outcome,
    frames: Sequence[Frame],
    *,
    logged_id: int | None,
    html: str = "",
    next_refused: AgentError | None = None,
    **conditions: Any,
) -> Ended | None:
    """None if the run had lost its thread, or no longer meets `conditions`.

    `logged_id` is the last frame known to be in the log. It is None when the run's own process is gone:
    a reader may then have seen ids past the log's, so no frame can be added.
    `next_refused` says why the queue's head may not start.
    """
    with write_transaction():
        thread = lock(Thread.objects.filter(pk=run.thread_id, active_run_id=run.id))
        if thread is None or not Run.objects.filter(pk=run.id, **conditions).update(ended_at=Now()):
            return None
        run = Run.objects.get(pk=run.id)
        run.outcome = _as_it_stands(outcome, run.stop)
        run.error_code, run.error_message = outcome.error_code, outcome.error_message
        run.error_details = outcome.error_details
        answer = store_answer(thread, run, outcome, frames, html)
        run.answer_id, run.saved_text = answer.id if answer else None, ""
        thread.active_run_id = None
        thread.awaits_approval = run.outcome == Run.Outcome.AWAITING_APPROVAL
        closing = _close_calls(answer, waiting=thread.awaits_approval) if answer else []
        next_run, moved = _move_queue(thread, run, next_refused)
        thread.save(force_update=True)

        run.last_frame_id = len(frames)
        if logged_id is not None:
            closing += moved + ([Cancelled()] if run.outcome == Run.Outcome.CANCELLED else [])
            run.closing_frames = dump([*frames[logged_id:], *enumerate(closing, len(frames) + 1)])
            run.last_frame_id += len(closing)
        run.save(force_update=True)
    return Ended(run, Actor(thread.owner_id), next_run)


def keep_late_answer(run: Run, outcome: Outcome, frames: Sequence[Frame]) -> None:
    """For a process that was taken for lost, as when it alone was cut off from the database.

    Its reader has seen more than the fragment that was stored, which grows if nothing has followed it.
    """
    with write_transaction():
        thread = lock(Thread.objects.filter(pk=run.thread_id, active_run_id=None))
        if thread is None or (last := shown_messages(thread).last()) is None:
            return
        if (last.pk, last.status, last.call_count) != (run.draft_id, Run.Outcome.FAILED, 0):
            return
        if outcome.text == last.content or not outcome.text.startswith(last.content):
            return
        last.content, last.citations, last.html_version = outcome.text, citations_of(frames), 0
        ran = Run.objects.filter(pk=run.id)
        ran.update(closing_frames=dump(frames), last_frame_id=len(frames))
        if outcome.status == "completed":
            last.status, last.error, last.model_name = "", "", outcome.model[:255]
            ran.update(outcome=outcome.status, error_code="", error_message="")
        last.save(force_update=True)
        thread.save(force_update=True)


def _as_it_stands(outcome: Outcome, stop: str) -> str:
    # The cancel route has already answered that it aborted the turn.
    if stop == Run.Stop.CANCEL and outcome.status in ANSWERED:
        return Run.Outcome.CANCELLED
    if stop and outcome.status == "awaiting_approval":
        return Run.Outcome.CANCELLED
    return outcome.status


def _close_calls(answer: Message, *, waiting: bool) -> list[RunEvent]:
    if not answer.call_count:
        return []
    unfinished = ToolCall.objects.filter(message=answer, state__in=ToolCall.UNFINISHED).order_by("position")
    events: list[RunEvent] = []
    for call in unfinished.only("state"):
        if waiting and call.state == ToolCall.State.AWAITING_APPROVAL:
            events.append(ApprovalRequired(str(call.id)))
        else:
            error = INTERRUPTED if call.state == ToolCall.State.RUNNING else _NOT_RUN
            unfinished.filter(pk=call.pk).update(state=ToolCall.State.FAILED, error=error)
            events.append(ToolFailed(str(call.id), error))
    return events


def _move_queue(thread: Thread, run: Run, refusal: AgentError | None) -> tuple[Run | None, list[RunEvent]]:
    """Starts the head or pauses the queue. Returns the run to start and the event that says so."""
    waiting = [str(message_id) for message_id in queued(thread).values_list("pk", flat=True)]
    if not waiting:
        thread.paused = None
        return None, []
    next_run, may_go_on = None, run.outcome in ANSWERED and not thread.paused
    if run.stop == Run.Stop.INTERRUPT or (may_go_on and not refusal):
        next_run = open_run_for_head(thread)
    elif may_go_on and refusal:
        pause_queue(thread, refusal.code, message=refusal.message, **refusal.details)
    elif run.outcome == Run.Outcome.FAILED:
        reason = run.error_code if run.error_code == "token_quota_exceeded" else "run_failed"
        pause_queue(thread, reason, message=run.error_message, **run.error_details or {})
    elif run.outcome == Run.Outcome.CANCELLED:
        pause_queue(thread, "cancelled")
    started = waiting.pop(0) if next_run else None
    return next_run, [QueueMoved(waiting, thread.paused, started)]
