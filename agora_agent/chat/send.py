"""A send: check it, store it under the thread's lock, then start or queue it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import UUID

from django.db import IntegrityError

from agora_agent._internal.database import in_hosts_transaction, write_transaction
from agora_agent._internal.logs import logger
from agora_agent.attachments.attachment import Attachment
from agora_agent.chat.approvals import reject_waiting
from agora_agent.chat.queue import enqueue
from agora_agent.chat.threads import drop_if_owner_erased, lock_or_make, require_last_message
from agora_agent.chat.validation import check_message, check_page_context
from agora_agent.conf import model_settings
from agora_agent.errors import AgentError
from agora_agent.llm.events import RunEvent, RunStarted, StepFinished
from agora_agent.llm.job import RUN_FAILED, Entry
from agora_agent.llm.replay import replay
from agora_agent.models import Message, Receipt, Run, Thread
from agora_agent.models.threads import MAX_CLIENT_ID_CHARS
from agora_agent.runs.frames import Ending, FrameBuffer
from agora_agent.runs.jobs import entries_of, origin_of
from agora_agent.runs.ledger import require_quota
from agora_agent.runs.lifecycle import answer_id_for, open_run
from agora_agent.runs.messages import (
    append,
    attach,
    discard_summary_of,
    last_question,
    locked_thread,
    parse_id,
    position_of,
    queued,
    require_idle,
    shown_messages,
)
from agora_agent.runs.remote import act_on_stop, end_lost_runs, frames_of
from agora_agent.runs.runner import Launcher
from agora_agent.runs.versions import replace_with
from agora_agent.values import Actor, is_id

_TITLE_CHARS = 60
_CUT = (Run.Outcome.TRUNCATED, Run.Outcome.CANCELLED, Run.Outcome.FAILED)


@dataclass(frozen=True)
class Send:
    text: str = ""
    thread_id: str | UUID | None = None
    media_ids: Sequence[str] = ()
    model_key: str = ""
    # On a busy thread, "now" is refused.
    mode: Literal["auto", "queue", "interrupt", "now"] = "auto"
    regenerate: bool = False
    # Goes on with an answer that was cut.
    continues: bool = False
    replace_from: str | None = None
    # In place of `thread_id`: the actor's thread of that key, which is made if need be.
    thread_key: str = ""
    # A second send with the same one is answered as the first was.
    client_message_id: str | None = None
    # What the client calls the message, if not that.
    label: str = ""
    last_message_id: str | None = None
    page_context: Mapping[str, Any] | None = None
    user: Any = None
    # By `time.monotonic`, before the sender was authenticated.
    began: float = field(default_factory=time.monotonic)
    # Runs in this process whatever `RUNNER` says.
    in_process: bool = False

    @property
    def has_message(self) -> bool:
        return not (self.regenerate or self.continues)

    @property
    def rewrites(self) -> bool:
        return not self.has_message or self.replace_from is not None


@dataclass(frozen=True)
class Started:
    thread: Thread
    run_id: UUID
    frames: FrameBuffer


@dataclass(frozen=True)
class Queued:
    thread: Thread
    message_id: UUID
    position: int
    interrupting: UUID | None


def send(actor: Actor, request: Send) -> Started | Queued:
    if request.client_message_id is not None and not is_id(request.client_message_id):
        raise AgentError("invalid_request", "`clientMessageId` must be text that is not empty.")
    try:
        return _send(actor, request)
    except (AgentError, IntegrityError):
        # A repeat fails on its receipt, if not before. Looking first would cost every send a query.
        if first := _answer_to_repeat(actor, request):
            return first
        raise


def _send(actor: Actor, request: Send) -> Started | Queued:
    files = _check(actor, request)
    if in_hosts_transaction():
        logger.warning(
            "Middleware holds a transaction around this send, so its answer cannot stream and keeps that "
            "transaction open. Exempt the app's routes from it."
        )
    message = Message(
        role=Message.Role.USER,
        content=request.text,
        model_key=request.model_key,
        client_id=(request.label or request.client_message_id or "")[:MAX_CLIENT_ID_CHARS],
        origin=origin_of(request.user, request.page_context),
    )
    interrupts, run = request.mode == "interrupt", None
    with Launcher(in_process=request.in_process) as launcher:
        with _locked(actor, request) as thread:
            if request.rewrites:
                require_last_message(thread, request.last_message_id)
            if request.rewrites or request.mode == "now":
                require_idle(thread)
            if thread.active_run_id:
                place = enqueue(thread, message, files, first=interrupts)
            else:
                launcher.require()
                run = _open(thread, request, message, files, claimed=launcher.is_here)
            if request.client_message_id:
                # Raises IntegrityError for a repeat.
                Receipt.objects.create(
                    owner_id=actor.id,
                    client_id=request.client_message_id,
                    thread=thread,
                    run_id=message.id,
                    answer_id=run.draft_id if run else answer_id_for(message.id),
                )
        if run:
            if request.thread_id is None:
                drop_if_owner_erased(thread, since=request.began)
            # A thread's first message is all its history, which so need not be read back.
            only = Entry(message.id, 1, message.role, message.content, [file.media for file in files])
            frames = launcher.start(run, [only] if message.position == 1 else None)
            return Started(thread, run.id, frames or frames_of(run.id))
    if interrupts:
        act_on_stop(Run(id=thread.active_run_id, thread=thread))
    return Queued(thread, message.id, place, thread.active_run_id if interrupts else None)


def _check(actor: Actor, request: Send) -> list[Attachment]:
    if request.rewrites and request.thread_id is None and not request.thread_key:
        raise AgentError("thread_required", "Regenerating, continuing or replacing needs a `threadId`.")
    if request.regenerate + request.continues + (request.replace_from is not None) > 1:
        raise AgentError("invalid_request", "Send only one of `regenerate`, `continue` and `replaceFrom`.")
    files = check_message(actor, request.text, request.media_ids) if request.has_message else []
    if request.page_context:
        check_page_context(request.page_context)
    model_settings(actor, request.model_key)
    require_quota(actor, behind=parse_id(request.thread_id, "thread") if request.thread_id else None)
    return files


@contextmanager
def _locked(actor: Actor, request: Send) -> Iterator[Thread]:
    if request.thread_id is None:
        with write_transaction():
            key = request.thread_key
            thread = lock_or_make(actor, key) if key else Thread(owner_id=actor.id)
            if thread.active_run_id is None:
                yield thread
                # Foreign keys are checked at the commit, so a new thread is written once, last.
                thread.save()
                return
    else:
        with locked_thread(actor, request.thread_id) as thread:
            if thread.active_run_id is None:
                yield thread
                return
    # Only a busy thread has a lease that may have expired. Ending its run commits, so the lock is let go.
    end_lost_runs(thread_id=thread.id)
    with locked_thread(actor, thread.id) as thread:
        yield thread


def _title(text: str, files: Sequence[Attachment]) -> str:
    title = " ".join(text.split(maxsplit=_TITLE_CHARS)[:_TITLE_CHARS]) or files[0].media.name
    return title if len(title) <= _TITLE_CHARS else f"{title[: _TITLE_CHARS - 1].rstrip()}…"


def _open(thread: Thread, request: Send, message: Message, files: Sequence[Attachment], claimed: bool) -> Run:
    fields: dict[str, Any] = {"run_id": message.id, "model_key": request.model_key, "claimed": claimed}
    if request.has_message:
        thread.title = thread.title or _title(request.text, files)
        reject_waiting(thread)
        if request.replace_from is not None:
            replaced = shown_messages(thread).get(position=position_of(thread, request.replace_from))
            replace_with(thread, replaced, message)
        append(thread, message)
        attach(message, files)
        return open_run(thread, origin=message.origin, **fields)
    question = last_question(thread)
    if question is None or question.position is None:
        raise AgentError("invalid_request", "This thread has no message to answer again.")
    discard_summary_of(thread, question.position)
    # The page is the one that the message was sent from, unless the client names another.
    page = {key: value for key, value in (question.origin or {}).items() if key == "page"}
    fields["origin"] = page | (message.origin or {})
    if request.regenerate:
        reject_waiting(thread)
        return open_run(thread, kind=Run.Kind.REGENERATE, **fields)
    last = shown_messages(thread).only("status").last()
    if last is None or last.status not in _CUT:
        raise AgentError("invalid_request", "This thread does not end in an answer that was cut short.")
    return open_run(thread, kind=Run.Kind.CONTINUE, draft_id=last.id, **fields)


def _answer_to_repeat(actor: Actor, request: Send) -> Started | Queued | None:
    """A send whose response was lost comes again under its `clientMessageId`, and does nothing twice."""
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
