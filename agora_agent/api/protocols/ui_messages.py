"""A stored thread as the AI SDK's `UIMessage`s."""

import json
from collections.abc import Iterable, Iterator
from mimetypes import guess_type
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from agora_agent._internal.times import iso
from agora_agent.api.protocols.translation import input_of
from agora_agent.chat.shapes import add_urls, file_json
from agora_agent.llm import events
from agora_agent.llm.replay import replay
from agora_agent.models import Message, Run, Thread
from agora_agent.runs.jobs import entries_of
from agora_agent.runs.messages import shown_messages
from agora_agent.schemas.responses import MessageAttachment
from agora_agent.values import Actor


def ui_messages(actor: Actor, thread: Thread, run: Run | None, origin: str) -> list[dict[str, Any]]:
    entries = entries_of(thread)
    # The stream gives these answers, or the one that replaces them.
    while run and entries and entries[-1].role == Message.Role.ASSISTANT:
        if entries.pop().id == run.draft_id and run.kind == Run.Kind.CONTINUE:
            break
    files = {entry.id: [file_json(row) for row in entry.files] for entry in entries}
    carried = [file for some in files.values() for file in some]
    add_urls(actor, carried, origin, (row for entry in entries for row in entry.files))
    rows = shown_messages(thread).only("client_id", "created_at", "status", "error", "model_name").in_bulk()
    messages = []
    for entry in entries:
        row, attached = rows.get(entry.id) or Message(), [file_part(file) for file in files[entry.id]]
        if entry.role == Message.Role.USER:
            parts = [*attached, *([{"type": "text", "text": entry.text}] if entry.text else [])]
        else:
            parts = [*_answer_parts(replay(entry, with_steps=True)), *attached]
        known = {"status": row.status, "error": row.error, "model": row.model_name}
        metadata = {"threadId": str(thread.id), "createdAt": iso(row.created_at)}
        metadata |= {name: value for name, value in known.items() if value}
        message_id = row.client_id or str(entry.id)
        messages.append({"id": message_id, "role": entry.role, "parts": parts, "metadata": metadata})
    return messages


def file_part(file: MessageAttachment) -> dict[str, Any]:
    part = {"type": "file", "mediaType": file["contentType"], "filename": file["name"], "url": file["url"]}
    return part | {"providerMetadata": {"agora": {"mediaId": file["mediaId"], "name": file["name"]}}}


def source_part(citation: dict[str, Any]) -> dict[str, Any]:
    name = citation["name"]
    return {
        "type": "source-document",
        "sourceId": str(uuid5(NAMESPACE_OID, json.dumps(citation, sort_keys=True))),
        "mediaType": guess_type(name)[0] or "application/octet-stream",
        "title": name,
        "filename": name,
        "providerMetadata": {"agora": citation},
    }


def _answer_parts(stored: Iterable[events.RunEvent]) -> list[dict[str, Any]]:
    """What the SDK would have built from a stored answer's events, but for its files."""
    parts: list[dict[str, Any]] = []
    calls: dict[str, dict[str, Any]] = {}
    for event in stored:
        match event:
            case events.StepStarted():
                parts.append({"type": "step-start"})
            case events.TextDelta() | events.ReasoningDelta():
                kind = "text" if isinstance(event, events.TextDelta) else "reasoning"
                parts.append({"type": kind, "text": event.text.lstrip("\n"), "state": "done"})
            case events.FileDegraded():
                parts.append({"type": "data-attachment-degraded", "data": event.notice})
            case events.Cited() if event.citation["mediaId"]:
                parts.append(source_part(event.citation))
            case events.ToolCalled():
                call = {"type": f"tool-{event.name}", "toolCallId": event.id, "input": input_of(event)}
                parts.append(calls.setdefault(event.id, call | {"state": "input-available"}))
            case events.ToolReturned():
                calls[event.id].update(state="output-available", output=event.output)
            case events.ToolFailed(rejected=True):
                approval = {"id": event.id, "approved": False, "reason": event.error}
                calls[event.id].update(state="output-denied", approval=approval)
            case events.ToolFailed():
                calls[event.id].update(state="output-error", errorText=event.error)
            case events.ApprovalRequired():
                calls[event.id].update(state="approval-requested", approval={"id": event.id})
    return parts


def events_so_far(thread: Thread, run: Run) -> Iterator[events.RunEvent]:
    """Of the stored answer that the run goes on with, if it does."""

    if run.kind != Run.Kind.CONTINUE:
        return
    if at := shown_messages(thread).filter(pk=run.draft_id).values_list("position", flat=True).first():
        for entry in entries_of(thread, at - 1, at):
            # The run's log may have these too, and nothing would tell the client of the repeat.
            repeated = (events.ApprovalRequired, events.FileDegraded, events.ReasoningDelta, events.Cited)
            yield from (event for event in replay(entry, with_steps=True) if not isinstance(event, repeated))
