"""A run's life in the database: opened under the thread's lock, claimed once, ended once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from logging import getLogger
from typing import Any
from uuid import UUID, uuid4

from django.utils import timezone

from agora_agent._internal.database import write_transaction
from agora_agent._internal.redaction import describe
from agora_agent.chat.shapes import iso, queue_of
from agora_agent.chat.transcript import append, lock, queued
from agora_agent.models import FrameBatch, Message, Run, Thread
from agora_agent.runs.buffer import Ending, Frame, notices_in, text_of, usage_in
from agora_agent.runs.live import LEASE
from agora_agent.runs.logs import KEPT_AFTER_END, frame_log
from agora_agent.signals import turn_finished
from agora_agent.values import Actor

logger = getLogger("agora_agent")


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
            logger.warning("Could not set the expiry of a run's frames: %s", describe(error))
        turn_finished.send_robust(
            Run,
            actor=self.actor,
            thread_id=str(run.thread_id),
            run_id=str(run.id),
            outcome=str(run.outcome),
            message_id=run.answer_id and str(run.answer_id),
        )


def open_run(thread: Thread, model_key: str, *, run_id: UUID | None = None, claimed: bool = False) -> Run:
    run = Run.objects.create(
        id=run_id or uuid4(),
        thread=thread,
        model_key=model_key,
        claimed=claimed,
        lease_expires_at=timezone.now() + LEASE,
    )
    thread.active_run_id = run.id
    return run


def open_run_for_head(thread: Thread) -> Run | None:
    head = queued(thread).first()
    if head is None:
        return None
    append(thread, head)
    return open_run(thread, head.model_key, run_id=head.id)


def claim_run(run_id: UUID) -> bool:
    """True for exactly one caller, however often the run is delivered."""
    waiting = Run.objects.filter(pk=run_id, claimed=False, ended_at=None)
    return bool(waiting.update(claimed=True, lease_expires_at=timezone.now() + LEASE))


def end_run(
    run_id: UUID,
    thread_id: UUID,
    ending: Ending,
    frames: Sequence[Frame],
    *,
    logged_id: int | None,
    **conditions: Any,
) -> Ended | None:
    """Stores the answer that `frames` hold and frees the thread. None if the run had lost the thread.

    `logged_id` is the last frame known to be in the log. It is None when the run's own process is gone:
    a reader may then have seen ids past the log's, so no frame can be added.
    """
    with write_transaction():
        thread = lock(Thread.objects.filter(pk=thread_id, active_run_id=run_id))
        if thread is None or not Run.objects.filter(pk=run_id, **conditions).update(ended_at=timezone.now()):
            return None
        run = Run.objects.get(pk=run_id)
        if run.stop == Run.Stop.CANCEL and ending.outcome == Run.Outcome.COMPLETED:
            # The cancel route has already answered that it aborted the turn.
            ending = replace(ending, outcome=Run.Outcome.CANCELLED)
        run.outcome, run.error_code, run.error_message = (
            ending.outcome,
            ending.error_code,
            ending.error_message,
        )
        run.answer_id = _store_answer(thread, run, frames)
        thread.active_run_id = None
        next_run, closing = _move_queue(thread, run)
        thread.save(force_update=True)

        run.last_frame_id = frames[-1][0] if frames else 0
        if logged_id is not None:
            closing += [{"kind": "cancelled"}] if run.outcome == Run.Outcome.CANCELLED else []
            unlogged = [frame for frame in frames if frame[0] > logged_id]
            run.closing_frames = unlogged + list(enumerate(closing, run.last_frame_id + 1))
            run.last_frame_id += len(closing)
        run.save(force_update=True)
    return Ended(run, Actor(thread.owner_id), next_run)


def clear_old_runs() -> None:
    old = Run.objects.filter(ended_at__lt=timezone.now() - KEPT_AFTER_END)
    old.delete()
    FrameBatch.objects.exclude(run_id__in=Run.objects.values("pk")).delete()


def _store_answer(thread: Thread, run: Run, frames: Sequence[Frame]) -> UUID | None:
    text = text_of(frames)
    if not text.strip():
        return None
    answer = Message(role=Message.Role.ASSISTANT, content=text, model_key=run.model_key)
    answer.status = "" if run.outcome == Run.Outcome.COMPLETED else run.outcome
    answer.notices = notices_in(frames) or None
    if usage := usage_in(frames):
        answer.input_tokens, answer.output_tokens = usage["inputTokens"], usage["outputTokens"]
    append(thread, answer)
    return answer.id


def _move_queue(thread: Thread, run: Run) -> tuple[Run | None, list[dict[str, Any]]]:
    """Starts the head or pauses the queue. Returns the run to start and the frame that says so."""
    if not queued(thread).exists():
        thread.paused = None
        return None, []
    next_run = None
    if run.stop == Run.Stop.INTERRUPT or (run.outcome == Run.Outcome.COMPLETED and not thread.paused):
        next_run = open_run_for_head(thread)
    elif run.outcome == Run.Outcome.FAILED:
        thread.paused = {"reason": "run_failed", "message": run.error_message, "at": iso(timezone.now())}
    elif run.outcome == Run.Outcome.CANCELLED:
        thread.paused = {"reason": "cancelled", "at": iso(timezone.now())}
    frame: dict[str, Any] = {"kind": "queue", "queue": queue_of(thread)}
    if next_run:
        frame["started"] = {"messageId": str(next_run.id), "runId": str(next_run.id)}
    return next_run, [frame]
