"""Deciding the tool calls that an answer waits for."""

from typing import Any
from uuid import UUID

from agora_agent.errors import AgentError, not_found
from agora_agent.models import Message, Run, Thread, ToolCall
from agora_agent.runs.jobs import origin_of
from agora_agent.runs.ledger import require_quota
from agora_agent.runs.lifecycle import open_run, pause_queue
from agora_agent.runs.messages import locked_thread, parse_id, queued, require_idle
from agora_agent.runs.runner import Launcher
from agora_agent.values import Actor, is_storable

MAX_REASON_CHARS = 2000


def decide(actor: Actor, call_id: str | UUID, *, approved: bool, reason: str = "") -> UUID | None:
    """Returns the run that goes on with the answer, once none of its calls is waiting."""
    own = ToolCall.objects.filter(pk=parse_id(call_id, "tool call"), message__thread__owner_id=actor.id)
    found = own.values_list("message__thread", "message", "state").first()
    if found is None:
        raise not_found("tool call")
    thread_id, answer_id, state = found
    if state != ToolCall.State.AWAITING_APPROVAL:
        raise _already_decided()
    if len(reason) > MAX_REASON_CHARS or not is_storable(reason):
        raise AgentError(
            "invalid_request", f"A reason is plain text of up to {MAX_REASON_CHARS:,} characters."
        )
    require_quota(actor)
    waiting = ToolCall.objects.filter(message=answer_id, state=ToolCall.State.AWAITING_APPROVAL)
    decision = ToolCall.State.APPROVED if approved else ToolCall.State.REJECTED
    with Launcher() as launcher:
        with locked_thread(actor, thread_id) as thread:
            if not waiting.filter(pk=call_id).update(state=decision, error="" if approved else reason):
                raise _already_decided()
            # The run that asked may not have ended yet.
            require_idle(thread)
            if waiting.exists():
                return None
            launcher.require()
            run = _go_on(thread, answer_id, claimed=launcher.is_here)
        launcher.start(run)
    return run.id


def reject_waiting(thread: Thread) -> None:
    """Under the thread's lock. A call that was approved, and waited for the others, is not run either."""
    if thread.awaits_approval:
        thread.awaits_approval = False
        answers = Message.objects.filter(thread=thread, status=Run.Outcome.AWAITING_APPROVAL)
        calls = ToolCall.objects.filter(message__in=answers, state__in=ToolCall.UNFINISHED)
        calls.update(state=ToolCall.State.REJECTED, error=ToolCall.MOVED_ON)
        answers.update(status=Run.Outcome.CANCELLED)


def abandon_approvals(thread: Thread) -> None:
    """As `reject_waiting`, where no turn follows that would move the queue."""
    if thread.awaits_approval and queued(thread).exists():
        pause_queue(thread, "cancelled")
    reject_waiting(thread)


def _go_on(thread: Thread, answer_id: UUID, claimed: bool) -> Run:
    answers = Message.objects.filter(pk=answer_id)
    model_key, asked_from = answers.values_list("model_key", "origin").get()
    answers.update(status="")
    thread.awaits_approval = False
    # As the same user on the same page, in the trace of this request.
    origin: dict[str, Any] = (asked_from or {}) | origin_of()
    return open_run(
        thread,
        kind=Run.Kind.CONTINUE,
        draft_id=answer_id,
        model_key=model_key,
        origin=origin,
        claimed=claimed,
    )


def _already_decided() -> AgentError:
    return AgentError("already_decided", "That call is no longer waiting for a decision.")
