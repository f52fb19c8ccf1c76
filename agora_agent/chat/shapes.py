"""Builds the API's shapes from rows. Each `url` starts blank, and `add_urls` signs many at once."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast

from django.db.models import QuerySet

from agora_agent._internal.times import iso
from agora_agent.attachments.access import carried_files
from agora_agent.errors import AgentError
from agora_agent.models import Media, Message, Thread, ToolCall
from agora_agent.runs.messages import queued, with_files
from agora_agent.schemas import responses
from agora_agent.values import Actor

Shape = TypeVar("Shape", bound=Mapping[str, object])

MESSAGE_COLUMNS = (
    *("role", "content", "created_at", "status", "finish_reason", "notices", "sources"),
    *("input_tokens", "output_tokens", "model_name", "client_id", "output", "call_count"),
    *("version_index", "version_count", "citations"),
)


def omit_empty(shape: Shape, *optional: str) -> Shape:
    return cast(Shape, {key: value for key, value in shape.items() if value or key not in optional})


def thread_summary(thread: Thread) -> responses.ThreadSummary:
    return {
        "id": str(thread.id),
        "title": thread.title,
        "createdAt": iso(thread.created_at),
        "updatedAt": iso(thread.updated_at),
        "activeRunId": str(thread.active_run_id) if thread.active_run_id else None,
        "version": thread.version,
    }


def message_json(
    row: Any, files: Sequence[Media], calls: Sequence[ToolCall], html: bool
) -> responses.Message:
    """`row` has `MESSAGE_COLUMNS` as attributes."""
    message: responses.Message = {
        "id": str(row.id),
        "role": row.role,
        "content": row.content,
        "createdAt": iso(row.created_at),
    }
    if row.notices:
        message["notices"] = row.notices
    if row.sources:
        message["sources"] = row.sources
    if row.citations:
        message["citations"] = row.citations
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
    if row.version_count > 1:
        message["versions"] = {"index": row.version_index, "count": row.version_count}
    if files:
        message["attachments"] = [file_json(file) for file in files]
    return message


def tool_kind(needs_approval: bool) -> responses.ToolKind:
    return "action" if needs_approval else "read"


def _call_json(call: ToolCall, html: bool) -> responses.ToolCall:
    shape: responses.ToolCall = {
        "id": call.public_id,
        "name": call.name,
        "input": call.input,
        "state": cast(responses.ToolState, call.state),
        "toolKind": tool_kind(call.needs_approval),
        "error": call.error,
        "skipped": call.error in (ToolCall.MOVED_ON, ToolCall.NOT_HERE),
        "display": cast(responses.ToolDisplay, call.display),
    }
    if call.state == ToolCall.State.DONE:
        shape["output"] = call.output
    if html and call.after:
        shape["after"] = call.after
    return omit_empty(shape, "error", "skipped", "display")


def file_json(row: Media) -> responses.MessageAttachment:
    return {"mediaId": row.id, "url": "", "contentType": row.content_type, "name": row.name}


def queue_of(thread: Thread, origin: str) -> responses.Queue:
    return {"items": queue_items(Actor(thread.owner_id), queued(thread), origin), "paused": thread.paused}


def queue_items(actor: Actor, messages: QuerySet[Message], origin: str) -> list[responses.QueuedMessage]:
    rows = with_files(messages, "content", "created_at", "updated_at", "model_key", "held", "client_id")
    items = [_queue_item(row, files) for row, files in rows]
    add_urls(actor, [file for item in items for file in item.get("attachments", ())], origin)
    return items


def _queue_item(row: Any, files: Sequence[Media]) -> responses.QueuedMessage:
    item: responses.QueuedMessage = {
        "id": str(row.id),
        "content": row.content,
        "createdAt": iso(row.created_at),
        "updatedAt": iso(row.updated_at),
        "attachments": [file_json(file) for file in files],
        "model": row.model_key,
        "held": row.held,
        "clientMessageId": row.client_id,
    }
    return omit_empty(item, "attachments", "model", "held", "clientMessageId")


def add_urls(
    actor: Actor,
    files: Sequence[responses.MessageAttachment],
    origin: str,
    rows: Iterable[Media] | None = None,
) -> None:
    """Checks access afresh. A file that no longer resolves keeps its blank `url`.

    Give `rows` only if they were just read from the actor's thread: a stored frame may outlive its message.
    """
    if not files:
        return
    in_own_thread = rows is not None
    if rows is None:
        rows = Media.objects.filter(state=Media.State.READY, pk__in={entry["mediaId"] for entry in files})
    usable = carried_files(actor, rows, in_own_thread=in_own_thread)
    for entry in files:
        if file := usable.get(entry["mediaId"]):
            # Logged already. One file's link must not make its whole thread unreadable.
            with suppress(AgentError):
                entry["url"] = absolute(file.url(), origin)


def absolute(url: str, origin: str) -> str:
    if url.startswith("//"):
        return f"{origin.partition('//')[0]}{url}"
    return origin + url if url.startswith("/") else url
