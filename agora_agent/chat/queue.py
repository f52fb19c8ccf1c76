"""The messages that wait on a thread."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from uuid import UUID

from django.db.models import Sum
from django.db.models.functions import Length
from django.utils import timezone

from agora_agent.attachments.attachment import Attachment
from agora_agent.chat.threads import find_thread
from agora_agent.chat.validation import check_files, check_text, require_content
from agora_agent.conf import agent_settings, model_settings
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Message, MessageMedia, Run, Thread
from agora_agent.runs.ledger import require_quota
from agora_agent.runs.lifecycle import open_run_for_head
from agora_agent.runs.messages import attach, locked_thread, parse_id, queued
from agora_agent.runs.runner import Launcher, start
from agora_agent.schemas.requests import QueueEdit
from agora_agent.values import Actor

MAX_QUEUED = 50
# All of a queue's text is in each answer about it, so together it is no more than this many longest messages.
MAX_QUEUED_LONGEST = 5


def enqueue(thread: Thread, message: Message, files: Sequence[Attachment], *, first: bool) -> int:
    """Under the thread's lock. Returns how many wait before it. To be `first`, it interrupts the turn."""
    places = [place or 0 for place in queued(thread).values_list("queue_position", flat=True)]
    if len(places) >= MAX_QUEUED:
        raise _full(f"This thread has {MAX_QUEUED} messages waiting.")
    message.thread = thread
    message.queue_position = min(places, default=0) - 1 if first else max(places, default=0) + 1
    _save_if_room(thread, message)
    attach(message, files)
    if first:
        Run.objects.filter(thread=thread, ended_at=None).update(stop=Run.Stop.INTERRUPT)
    return 0 if first else len(places)


def clear_queue(actor: Actor, thread_id: str) -> Thread:
    with locked_thread(actor, thread_id) as thread:
        queued(thread).delete()
        thread.paused = None
    return thread


def resume_queue(actor: Actor, thread_id: str) -> tuple[Thread, UUID | None]:
    """Lifts the pause and every hold. Also returns the head's run, if that started."""
    if queued(find_thread(actor, thread_id)).exists():
        require_quota(actor)
    with Launcher() as launcher:
        with locked_thread(actor, thread_id) as thread:
            queued(thread).update(held=False)
            if run := _unpause(thread):
                launcher.require()
        if run:
            launcher.start(run)
    return thread, run.id if run else None


def edit_queued(actor: Actor, message_id: str, edit: QueueEdit) -> tuple[Thread, UUID | None]:
    """Also returns the head's run, if the queue had only waited for this."""
    thread_id = _thread_of(actor, message_id)
    check_text(edit.text or "")
    files = None if edit.media_ids is None else check_files(actor, edit.media_ids)
    if edit.model_key is not None:
        model_settings(actor, edit.model_key)
    with _still_queued(actor, thread_id, message_id) as (thread, message):
        links = MessageMedia.objects.filter(message=message)
        if files is not None:
            links.delete()
            attach(message, files)
        message.content = message.content if edit.text is None else edit.text
        message.model_key = message.model_key if edit.model_key is None else edit.model_key
        message.held = message.held if edit.held is None else edit.held
        require_content(message.content, links.exists())
        message.updated_at = timezone.now()
        _save_if_room(thread, message)
        if edit.position is not None:
            order = list(queued(thread).exclude(pk=message.pk).only("pk"))
            order.insert(min(edit.position, len(order)), message)
            for place, waiting in enumerate(order):
                waiting.queue_position = place
            Message.objects.bulk_update(order, ["queue_position"])
    return _go_on_after_edit(actor, thread)


def remove_queued(actor: Actor, message_id: str) -> tuple[Thread, UUID | None]:
    with _still_queued(actor, _thread_of(actor, message_id), message_id) as (thread, message):
        message.delete()
        if not queued(thread).exists():
            thread.paused = None
    return _go_on_after_edit(actor, thread)


def _go_on_after_edit(actor: Actor, thread: Thread) -> tuple[Thread, UUID | None]:
    """Apart from the edit, which is kept even if nothing can start."""
    if not _waits_for_edit(thread):
        return thread, None
    refusal, run = None, None
    try:
        require_quota(actor)
    except AgentError as error:
        refusal = error
    with locked_thread(actor, thread.id) as thread:
        if _waits_for_edit(thread):
            run = _unpause(thread, refusal)
    if run:
        start(run.id)
    return thread, run.id if run else None


def _waits_for_edit(thread: Thread) -> bool:
    return (thread.paused or {}).get("reason") == "editing"


def _unpause(thread: Thread, refusal: AgentError | None = None) -> Run | None:
    thread.paused = None
    return None if thread.active_run_id or thread.awaits_approval else open_run_for_head(thread, refusal)


def _save_if_room(thread: Thread, message: Message) -> None:
    limit = MAX_QUEUED_LONGEST * agent_settings().max_message_chars
    others = queued(thread).exclude(pk=message.pk).aggregate(chars=Sum(Length("content"), default=0))
    if others["chars"] + len(message.content) > limit:
        raise _full(f"The messages that wait on a thread may have {limit:,} characters in all.")
    message.save()


def _full(cause: str) -> AgentError:
    return AgentError("rate_limited", f"{cause} Let some run first.", retry_after=5)


def _thread_of(actor: Actor, message_id: str) -> UUID:
    own = Message.objects.filter(
        pk=parse_id(message_id, "message"), thread__owner_id=actor.id, role=Message.Role.USER
    )
    thread_id = own.values_list("thread_id", flat=True).first()
    if thread_id is None:
        raise not_found("message")
    return thread_id


@contextmanager
def _still_queued(actor: Actor, thread_id: UUID, message_id: str) -> Iterator[tuple[Thread, Message]]:
    with locked_thread(actor, thread_id) as thread:
        message = queued(thread).filter(pk=message_id).first()
        if message is None:
            raise AgentError("gone", "That message has left the queue, so it can no longer be changed there.")
        yield thread, message
