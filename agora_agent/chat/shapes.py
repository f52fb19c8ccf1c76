"""Threads, messages and queues as the API shows them. Each `url` starts blank; `add_urls` mints them.

They are built from plain rows: a serializer would take several times as long as the rest of a thread's read.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from agora_agent._internal.times import iso
from agora_agent.attachments.access import carried_files
from agora_agent.errors import AgentError
from agora_agent.models import Media, Message, MessageMedia, Thread, ToolCall
from agora_agent.runs.transcript import queued
from agora_agent.values import Actor

Json = dict[str, Any]

MESSAGE_COLUMNS = (
    *("id", "position", "role", "content", "created_at", "status", "finish_reason", "notices"),
    *("input_tokens", "output_tokens", "model_name", "client_id", "output", "call_count"),
)


def thread_summary(thread: Thread) -> Json:
    return {
        "id": str(thread.id),
        "title": thread.title,
        "createdAt": iso(thread.created_at),
        "updatedAt": iso(thread.updated_at),
        "activeRunId": thread.active_run_id and str(thread.active_run_id),
        "version": thread.version,
    }


def message_json(row: Any, files: Sequence[Media], calls: Sequence[ToolCall], html: bool = False) -> Json:
    """`row` has `MESSAGE_COLUMNS` as attributes."""
    message: Json = {
        "id": str(row.id),
        "role": row.role,
        "content": row.content,
        "createdAt": iso(row.created_at),
    }
    if row.notices:
        message["notices"] = row.notices
    if row.input_tokens is not None:
        message["usage"] = {"inputTokens": row.input_tokens, "outputTokens": row.output_tokens}
    if row.status:
        message["status"] = row.status
    if row.finish_reason:
        message["finishReason"] = row.finish_reason
    if row.model_name:
        message["model"] = row.model_name
    if row.client_id:
        message["clientMessageId"] = row.client_id
    if row.output is not None:
        message["output"] = row.output
    if calls:
        message["toolCalls"] = [_call_json(call, html) for call in calls]
    if files:
        message["attachments"] = _files_json(files)
    return message


def tool_kind(needs_approval: bool) -> str:
    return "action" if needs_approval else "read"


def _call_json(call: ToolCall, html: bool) -> Json:
    shaped = {
        "id": str(call.id),
        "name": call.name,
        "input": call.input,
        "state": call.state,
        "toolKind": tool_kind(call.needs_approval),
    }
    if call.state == ToolCall.State.DONE:
        shaped["output"] = call.output
    skipped = call.error in (ToolCall.MOVED_ON, ToolCall.NOT_HERE)
    optional = {
        "error": call.error,
        "skipped": skipped,
        "after": html and call.after,
        "display": call.display,
    }
    return shaped | {key: value for key, value in optional.items() if value}


def _files_json(files: Iterable[Media]) -> list[Json]:
    return [
        {"mediaId": row.id, "url": "", "contentType": row.content_type, "name": row.name} for row in files
    ]


def queue_of(thread: Thread) -> Json:
    return {"items": queue_items(queued(thread)), "paused": thread.paused}


def queue_items(messages: QuerySet[Message]) -> list[Json]:
    rows = list(messages)
    files: dict[UUID, list[Media]] = defaultdict(list)
    for link in MessageMedia.objects.filter(message__in=rows).select_related("media").order_by("position"):
        files[link.message_id].append(link.media)
    items = []
    for row in rows:
        item = {
            "id": str(row.id),
            "content": row.content,
            "createdAt": iso(row.created_at),
            "updatedAt": iso(row.updated_at),
        }
        optional = {
            "attachments": _files_json(files[row.id]),
            "model": row.model_key,
            "held": row.held,
            "clientMessageId": row.client_id,
        }
        items.append(item | {key: value for key, value in optional.items() if value})
    return items


def add_urls(
    actor: Actor, messages: Sequence[Json], origin: str, rows: Iterable[Media] | None = None
) -> None:
    """Checks access afresh. A file that no longer resolves keeps its blank `url`.

    Give `rows` only if they were just read from the actor's thread: a stored frame may outlive its message.
    """
    entries = [entry for message in messages for entry in message.get("attachments", ())]
    if not entries:
        return
    named = Media.objects.filter(state=Media.State.READY)
    usable = carried_files(
        actor,
        named.filter(pk__in={entry["mediaId"] for entry in entries}) if rows is None else rows,
        in_own_thread=rows is not None,
    )
    for entry in entries:
        if file := usable.get(entry["mediaId"]):
            # Logged already. One file's link must not make its whole thread unreadable.
            with suppress(AgentError):
                entry["url"] = absolute(file.url(), origin)


def absolute(url: str, origin: str) -> str:
    if url.startswith("//"):
        return f"{origin.partition('//')[0]}{url}"
    return origin + url if url.startswith("/") else url
