"""A run is opened under its thread's lock, claimed once, and ended once."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID, uuid4, uuid5

from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from agora_agent._internal.database import write_transaction
from agora_agent._internal.times import iso
from agora_agent.errors import AgentError
from agora_agent.execution.leases import Lease
from agora_agent.llm.events import ApprovalRequired, Cancelled, QueueMoved, RunEvent, ToolFailed
from agora_agent.llm.job import INTERRUPTED, Outcome
from agora_agent.models import Message, Run, Thread, ToolCall
from agora_agent.runs.answers import store_answer
from agora_agent.runs.frames import Frame, dump
from agora_agent.runs.messages import append, lock, queued

# A run that is asked to stop is no longer held, which is how its process hears of that.
RUN_LEASE = Lease(Run, "lease_expires_at", condition=Q(ended_at=None, stop=""), resets={"lapses": 0})
ANSWERED = (Run.Outcome.COMPLETED, Run.Outcome.TRUNCATED)
_NOT_RUN = "The answer ended before this call was made."


def answer_id_for(run_id: UUID) -> UUID:
    """Known while the run's message is still queued."""
    return uuid5(run_id, "answer")


def open_run(
    thread: Thread, *, run_id: UUID | None = None, draft_id: UUID | None = None, **fields: Any
) -> Run:
    thread.active_run_id = run_id = run_id or uuid4()
    return Run.objects.create(
        id=run_id,
        thread=thread,
        draft_id=draft_id or answer_id_for(run_id),
        created_at=Now(),
        **RUN_LEASE.fresh(),
        **fields,
    )


def open_run_for_head(thread: Thread, refusal: AgentError | None = None) -> Run | None:
    """Pauses the queue instead if there is a `refusal`, or if its head is being edited."""
    head = queued(thread).first()
    if head is None:
        return None
    if refusal:
        pause_queue(thread, refusal.code, message=refusal.message, **refusal.details)
    elif head.held:
        pause_queue(thread, "editing")
    else:
        append(thread, head)
        return open_run(thread, run_id=head.id, model_key=head.model_key, origin=head.origin)
    return None


def pause_queue(thread: Thread, reason: str, **details: Any) -> None:
    thread.paused = {"reason": reason, **details, "at": iso(timezone.now())}


def claim_run(run_id: UUID) -> Run | None:
    """Only one caller gets it, however often the run is delivered."""
    waiting = Run.objects.filter(pk=run_id, claimed=False, ended_at=None)
    run = waiting.first()
    return run if run and waiting.update(claimed=True, lapses=0, **RUN_LEASE.fresh()) else None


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
) -> Run | None:
    """One transaction stores its answer, frees its thread and moves the queue.

    Returns None if the run had lost its thread, or no longer meets `conditions`.
    `logged_id` is the last frame known to be in the log. It is None when the run's own process is gone:
    a reader may then have seen ids past the log's, so no frame can be added.
    `next_refused` says why the queue's head may not start.
    """
    with write_transaction():
        thread = lock(Thread.objects.filter(pk=run.thread_id, active_run_id=run.id))
        if thread is None or not Run.objects.filter(pk=run.id, **conditions).update(ended_at=Now()):
            return None
        run = Run.objects.get(pk=run.id)
        run.thread, run.outcome = thread, _as_it_stands(outcome, run.stop)
        run.error_code, run.error_message = outcome.error_code, outcome.error_message
        run.error_details = outcome.error_details
        answer = store_answer(thread, run, outcome, frames, html)
        run.answer_id, run.saved_text, run.sources = answer.id if answer else None, "", None
        thread.active_run_id = None
        thread.awaits_approval = run.outcome == Run.Outcome.AWAITING_APPROVAL
        closing = _close_calls(answer, waiting=thread.awaits_approval) if answer else []
        moved = _move_queue(thread, run, next_refused)
        thread.save(force_update=True)

        run.last_frame_id = len(frames)
        if logged_id is not None:
            closing += moved + ([Cancelled()] if run.outcome == Run.Outcome.CANCELLED else [])
            run.closing_frames = dump([*frames[logged_id:], *enumerate(closing, len(frames) + 1)])
            run.last_frame_id += len(closing)
        run.save(force_update=True)
    return run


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


def _move_queue(thread: Thread, run: Run, refusal: AgentError | None) -> list[RunEvent]:
    """Opens a run for the head, or pauses the queue. Returns the event that says so."""
    waiting = [str(message_id) for message_id in queued(thread).values_list("pk", flat=True)]
    if not waiting:
        thread.paused = None
        return []
    if run.stop == Run.Stop.INTERRUPT:
        open_run_for_head(thread)
    elif run.outcome in ANSWERED and not thread.paused:
        open_run_for_head(thread, refusal)
    elif run.outcome == Run.Outcome.FAILED:
        reason = run.error_code if run.error_code == "token_quota_exceeded" else "run_failed"
        pause_queue(thread, reason, message=run.error_message, **run.error_details or {})
    elif run.outcome == Run.Outcome.CANCELLED:
        pause_queue(thread, "cancelled")
    started = waiting.pop(0) if thread.active_run_id else None
    return [QueueMoved(waiting, thread.paused, started)]
