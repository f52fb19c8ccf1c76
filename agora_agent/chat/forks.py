"""A copy of a thread up to one of its messages, with only the versions that are shown."""

import json
import re
from datetime import timedelta
from itertools import count
from uuid import uuid4

from django.db.models import Min, Sum
from django.utils import timezone

from agora_agent.chat.threads import drop_if_owner_erased
from agora_agent.errors import AgentError
from agora_agent.models import Message, MessageMedia, Run, Thread, ToolCall
from agora_agent.models.threads import MAX_TITLE_CHARS
from agora_agent.runs.messages import locked_thread, position_of, shown_messages
from agora_agent.values import Actor

# One small request copies a whole thread, so forks are limited by what they copy.
MAX_COPIED_CHARS = 25_000_000
_PERIOD = timedelta(hours=1)
# Roughly what a row takes apart from its text.
_ROW_CHARS = 300
_FORK_MARK = re.compile(r" \(fork(?: \d+)?\)$")


def fork_thread(actor: Actor, thread_id: str, message_id: str, *, began: float) -> Thread:
    """The lock keeps the original's references in place until the copy has its own."""
    with locked_thread(actor, thread_id) as thread:
        position = position_of(thread, message_id)
        _require_allowance(actor)
        messages = list(shown_messages(thread).filter(position__lte=position))
        within = {"message__thread": thread, "message__position__lte": position}
        links, calls = list(MessageMedia.objects.filter(**within)), list(ToolCall.objects.filter(**within))

        fork = Thread(owner_id=actor.id, title=_title(thread), last_position=position, context=thread.context)
        fork.copied_chars = sum(map(_size, messages)) + sum(map(_size, calls))
        if thread.summary_through <= position:
            fork.summary, fork.summary_through = thread.summary, thread.summary_through
        fork.save(force_insert=True)
        new_ids = {message.id: uuid4() for message in messages}
        for message in messages:
            message.id, message.thread = new_ids[message.id], fork
            message.version_group, message.version_index, message.version_count = None, 0, 1
            if message.status == Run.Outcome.AWAITING_APPROVAL:
                message.status = Run.Outcome.CANCELLED
        for call in calls:
            call.id, call.copy_of, call.message_id = uuid4(), None, new_ids[call.message_id]
            if call.state in ToolCall.UNFINISHED:
                # Otherwise each thread could run it once.
                call.state, call.error = ToolCall.State.FAILED, ToolCall.NOT_HERE
        Message.objects.bulk_create(messages)
        ToolCall.objects.bulk_create(calls)
        MessageMedia.objects.bulk_create(
            MessageMedia(message_id=new_ids[link.message_id], media_id=link.media_id, position=link.position)
            for link in links
        )
    drop_if_owner_erased(fork, since=began)
    return fork


def _require_allowance(actor: Actor) -> None:
    """By what was copied before, so that no thread is too long to fork."""
    now = timezone.now()
    recent = Thread.objects.filter(owner_id=actor.id, created_at__gt=now - _PERIOD, copied_chars__gt=0)
    copied = recent.aggregate(chars=Sum("copied_chars", default=0), since=Min("created_at"))
    if copied["chars"] >= MAX_COPIED_CHARS:
        raise AgentError(
            "rate_limited",
            "You have copied a great deal of text in the last hour. Delete a fork, or try again later.",
            retry_after=int((copied["since"] + _PERIOD - now).total_seconds()) + 1,
        )


def _size(row: Message | ToolCall) -> int:
    values = [value for value in vars(row).values() if isinstance(value, str | dict | list)]
    return _ROW_CHARS + sum(len(value if isinstance(value, str) else json.dumps(value)) for value in values)


def _title(thread: Thread) -> str:
    stem = _FORK_MARK.sub("", thread.title)[: MAX_TITLE_CHARS - len(" (fork 999999)")]
    similar = Thread.objects.filter(owner_id=thread.owner_id, title__startswith=f"{stem} (fork")
    taken = set(similar.values_list("title", flat=True))
    titles = (f"{stem} (fork {number})" if number > 1 else f"{stem} (fork)" for number in count(1))
    return next(title for title in titles if title not in taken)
