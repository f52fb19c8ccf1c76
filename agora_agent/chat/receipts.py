"""A send whose response was lost is sent again under the same `clientMessageId`, and does nothing twice."""

from uuid import UUID

from agora_agent.chat.values import Queued, Send, Started
from agora_agent.errors import AgentError
from agora_agent.llm.events import RunEvent, RunStarted, StepFinished
from agora_agent.llm.job import RUN_FAILED
from agora_agent.llm.replay import replay
from agora_agent.models import Receipt, Run, Thread
from agora_agent.runs.frames import Ending, FrameBuffer
from agora_agent.runs.jobs import entries_of
from agora_agent.runs.subscriptions import frames_of
from agora_agent.runs.transcript import queued, shown_messages
from agora_agent.values import Actor


def keep_receipt(thread: Thread, request: Send, run_id: UUID, answer_id: UUID) -> None:
    """Raises IntegrityError for a repeat."""
    if request.client_message_id:
        Receipt.objects.create(
            owner_id=thread.owner_id,
            client_id=request.client_message_id,
            thread=thread,
            run_id=run_id,
            answer_id=answer_id,
        )


def answer_to_repeat(actor: Actor, request: Send) -> Started | Queued | None:
    if not request.client_message_id:
        return None
    receipts = Receipt.objects.filter(owner_id=actor.id, client_id=request.client_message_id)
    receipt = receipts.select_related("thread").first()
    if receipt is None:
        return None
    thread, run_id = receipt.thread, receipt.run_id
    # In the order that a message passes through them, so that one that moves on meanwhile is still found.
    if run_id in (waiting := list(queued(thread).values_list("pk", flat=True))):
        stopping = Run.objects.filter(thread=thread, ended_at=None, stop=Run.Stop.INTERRUPT)
        interrupting = stopping.values_list("pk", flat=True).first() if request.mode == "interrupt" else None
        return Queued(thread, run_id, waiting.index(run_id), interrupting)
    if Run.objects.filter(pk=run_id).exists():
        return Started(thread, run_id, frames_of(run_id))
    return Started(thread, run_id, _from_transcript(receipt))


def _from_transcript(receipt: Receipt) -> FrameBuffer:
    """For a run that has been swept."""
    stored = shown_messages(receipt.thread).in_bulk([receipt.answer_id, receipt.run_id])
    events: list[RunEvent] = [RunStarted(str(receipt.answer_id))]
    if (answer := stored.get(receipt.answer_id)) and answer.position:
        for entry in entries_of(receipt.thread, answer.position - 1, answer.position):
            events += replay(entry)
        usage = (answer.input_tokens or 0, answer.output_tokens or 0)
        events.append(StepFinished(*usage, answer.finish_reason or "stop"))
        failed = answer.status == Run.Outcome.FAILED
        ending = Ending(answer.status or Run.Outcome.COMPLETED, answer_id=answer.id)
        ending = Ending.failure(answer.error or RUN_FAILED) if failed else ending
    elif (question := stored.get(receipt.run_id)) and question.error:
        ending = Ending.failure(question.error)
    elif question:
        ending = Ending(Run.Outcome.CANCELLED)
    else:
        raise AgentError("gone", "That was sent before, and is no longer in the thread.")
    buffer = FrameBuffer()
    buffer.add(enumerate(events, 1), ending)
    return buffer
