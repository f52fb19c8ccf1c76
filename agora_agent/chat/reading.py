"""Reading a thread. A page takes the same queries and the same time, however long the thread is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import connections
from django.db.models import QuerySet
from pydantic_core import to_json

from agora_agent._internal.database import DATABASE_DOWN, database_alias, sqlite_wait, write_transaction
from agora_agent._internal.process import ExpiringCache, PerProcess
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
from agora_agent.models import Media, Message, Thread
from agora_agent.runs.messages import calls_of, position_of, shown_messages, with_files
from agora_agent.schemas import responses
from agora_agent.values import Actor, MessageAttachment

_REMEMBERED_BYTES, _FILE_ROW_BYTES = 8 * 1024 * 1024, 1024
# Short, since an erasure does not reach the memory of other processes.
_REMEMBERED_SECONDS = 60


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
        for message in _read(shown_messages(thread)).with_urls(thread, origin="")
    ]
    context = thread.context or {}
    return ThreadDetail(str(thread.id), thread.title, thread.created_at, thread.updated_at, context, messages)


def read_thread(
    actor: Actor, thread_id: str, origin: str, *, html: bool, limit: int | None, before: str | None
) -> responses.ThreadDetail:
    thread = find_thread(actor, thread_id)
    if thread.active_run_id or thread.paused or thread.awaits_approval:
        # The queue first: a message that leaves it meanwhile is then read twice, rather than not at all.
        queue = queue_of(thread, origin)
        page = _read_page(thread, html, limit, before)
    else:
        # A queue that has nothing to wait for has been emptied.
        queue = {"items": [], "paused": None}
        page = _remembered_page(thread, html, limit, before)
    messages = page.with_urls(thread, origin)
    if queue["items"]:
        started = {message["id"] for message in messages}
        queue["items"] = [item for item in queue["items"] if item["id"] not in started]
    detail: responses.ThreadDetail = {
        **thread_summary(thread),
        "messages": messages,
        "queue": queue,
        "hasMore": page.has_more,
    }
    return detail if limit or before else omit_empty(detail, "hasMore")


def read_answer(
    thread: Thread, answer_id: UUID | None, origin: str, *, html: bool = False
) -> responses.Message | None:
    page = _read(shown_messages(thread).filter(pk=answer_id), html) if answer_id else _Page([], [])
    return next(iter(page.with_urls(thread, origin)), None)


@dataclass
class _Page:
    """What a read takes from the database. Nothing in it depends on who may open a file."""

    messages: list[responses.Message]
    files: list[Media]
    has_more: bool = False

    def with_urls(self, thread: Thread, origin: str) -> list[responses.Message]:
        """Checks access afresh. Other requests may hold this page, so it is not changed."""
        messages = [
            message | {"attachments": [file.copy() for file in message["attachments"]]}
            if "attachments" in message
            else message
            for message in self.messages
        ]
        carried = [file for message in messages for file in message.get("attachments", ())]
        add_urls(Actor(thread.owner_id), carried, origin, self.files)
        return messages


_pages = PerProcess(lambda: ExpiringCache[_Page](_REMEMBERED_BYTES, _REMEMBERED_SECONDS))


def _remembered_page(thread: Thread, html: bool, limit: int | None, before: str | None) -> _Page:
    """Every change to a thread's messages gives it a new version, so a page holds for as long as that."""
    key = (thread.id, thread.version, thread.updated_at, html, limit, before)
    if page := _pages().get(key):
        return page
    page = _read_page(thread, html, limit, before)
    # A transaction may yet be rolled back, and a file in a host's store may change at any time.
    if not connections[database_alias()].in_atomic_block and all(file.storage for file in page.files):
        _pages().put(key, page, size=len(to_json(page.messages)) + _FILE_ROW_BYTES * len(page.files))
    return page


def _read_page(thread: Thread, html: bool, limit: int | None, before: str | None) -> _Page:
    wanted = shown_messages(thread)
    if before is not None:
        try:
            wanted = wanted.filter(position__lt=position_of(thread, before))
        except AgentError:
            raise thread_changed() from None
    # The newest position that is left out, found from the index alone.
    rest = list(wanted.reverse().values_list("position", flat=True)[limit : limit + 1]) if limit else []
    page = _read(wanted.filter(position__gt=rest[0]) if rest else wanted, html)
    page.has_more = bool(rest)
    return page


def _read(wanted: QuerySet[Message], html: bool = False) -> _Page:
    rows = with_files(wanted, *MESSAGE_COLUMNS, *(("html", "html_version") if html else ()))
    calls = calls_of([row.id for row, _ in rows if row.call_count])
    messages = [
        message_json(row, files, calls[row.id] if row.call_count else (), html) for row, files in rows
    ]
    if html:
        _add_html(messages, [row for row, _ in rows])
    return _Page(messages, [file for _, files in rows for file in files])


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
