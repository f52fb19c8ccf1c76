"""Reading a thread. A page takes the same queries and the same time, however long the thread is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from agora_agent._internal.database import DATABASE_DOWN, sqlite_wait, write_transaction
from agora_agent.chat.shapes import (
    MESSAGE_COLUMNS,
    add_urls,
    message_json,
    omit_empty,
    queue_of,
    thread_summary,
)
from agora_agent.chat.threads import find_thread, thread_changed
from agora_agent.errors import AgentError
from agora_agent.markup import MARKUP_VERSION, to_html
from agora_agent.models import Message, Thread
from agora_agent.runs.messages import calls_of, position_of, shown_messages, with_files
from agora_agent.schemas import responses
from agora_agent.values import Actor, MessageAttachment

# What an access check and a link need.
_FILE_FIELDS = (
    *("id", "collection", "owner_type", "owner_id", "name", "content_type", "size_bytes", "created_at"),
    *("storage", "key", "origin", "original_content_type", "text_encoding"),
)


@dataclass(frozen=True)
class ThreadMessage:
    id: str
    role: str
    content: str
    created_at: datetime
    attachments: list[MessageAttachment]
    # Blank unless the answer is incomplete.
    status: str
    model: str
    # As the HTTP API shows them.
    tool_calls: list[responses.ToolCall]
    # The JSON of a structured output.
    output: Any


@dataclass(frozen=True)
class ThreadDetail:
    id: str
    title: str
    created_at: datetime
    updated_at: datetime
    context: dict[str, Any]
    messages: list[ThreadMessage]


def get_thread(actor: Actor, thread_id: str | UUID) -> ThreadDetail:
    """The actor's thread with all its messages. Raises `AgentError` (`not_found`) for any other."""
    thread = find_thread(actor, thread_id)
    messages = [
        ThreadMessage(
            id=message["id"],
            role=message["role"],
            content=message["content"],
            created_at=datetime.fromisoformat(message["createdAt"]),
            attachments=[
                MessageAttachment(file["mediaId"], file["url"], file["contentType"], file["name"])
                for file in message.get("attachments", ())
            ],
            status=message.get("status", ""),
            model=message.get("model", ""),
            tool_calls=message.get("toolCalls", []),
            output=message.get("output"),
        )
        for message in _read(thread, shown_messages(thread), origin="")
    ]
    context = thread.context or {}
    return ThreadDetail(str(thread.id), thread.title, thread.created_at, thread.updated_at, context, messages)


def read_thread(
    actor: Actor, thread_id: str, origin: str, *, html: bool, limit: int | None, before: str | None
) -> responses.ThreadDetail:
    thread = find_thread(actor, thread_id)
    # The queue first: a message that leaves it meanwhile is then read twice, rather than not at all.
    # A queue that has nothing to wait for has been emptied.
    waits = thread.active_run_id or thread.paused or thread.awaits_approval
    queue: responses.Queue = queue_of(thread, origin) if waits else {"items": [], "paused": None}
    wanted = shown_messages(thread)
    if before is not None:
        try:
            wanted = wanted.filter(position__lt=position_of(thread, before))
        except AgentError:
            raise thread_changed() from None
    # The newest position that is left out, found from the index alone.
    rest = list(wanted.reverse().values_list("position", flat=True)[limit : limit + 1]) if limit else []
    messages = _read(thread, wanted.filter(position__gt=rest[0]) if rest else wanted, origin, html)
    if queue["items"]:
        started = {message["id"] for message in messages}
        queue["items"] = [item for item in queue["items"] if item["id"] not in started]
    detail: responses.ThreadDetail = {
        **thread_summary(thread),
        "messages": messages,
        "queue": queue,
        "hasMore": bool(rest),
    }
    return detail if limit or before else omit_empty(detail, "hasMore")


def read_answer(
    thread: Thread, answer_id: UUID | None, origin: str, *, html: bool = False
) -> responses.Message | None:
    found = _read(thread, shown_messages(thread).filter(pk=answer_id), origin, html) if answer_id else []
    return found[0] if found else None


def _read(
    thread: Thread, wanted: QuerySet[Message], origin: str, html: bool = False
) -> list[responses.Message]:
    columns = (*MESSAGE_COLUMNS, "html", "html_version") if html else MESSAGE_COLUMNS
    rows = with_files(wanted, *columns, file_fields=_FILE_FIELDS)
    calls = calls_of([row.id for row, _ in rows if row.call_count])
    messages = [
        message_json(row, files, calls[row.id] if row.call_count else (), html) for row, files in rows
    ]
    carried = [file for message in messages for file in message.get("attachments", ())]
    add_urls(Actor(thread.owner_id), carried, origin, (file for _, files in rows for file in files))
    if html:
        _add_html(messages, [row for row, _ in rows])
    return messages


def _add_html(messages: Sequence[responses.Message], rows: Sequence[Any]) -> None:
    """An answer is rendered when it is stored. One that an older renderer made is rendered again, once."""
    renewed = []
    for message, row in zip(messages, rows, strict=True):
        if row.role == Message.Role.ASSISTANT:
            is_current = row.html_version == MARKUP_VERSION
            message["html"] = row.html if is_current else to_html(row.content, row.citations or ())
            renewed += [] if is_current else [message]
    if renewed:
        # A read must not wait for it, or fail with it.
        with suppress(*DATABASE_DOWN), sqlite_wait(0.5), write_transaction():
            for message in renewed:
                unchanged = Message.objects.filter(pk=message["id"], content=message["content"])
                unchanged.update(html=message["html"], html_version=MARKUP_VERSION)
