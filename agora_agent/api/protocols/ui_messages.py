"""A stored thread as the AI SDK's `UIMessage`s."""

from collections.abc import Iterator
from typing import Any

from agora_agent._internal.times import iso
from agora_agent.chat.shapes import add_urls, file_json
from agora_agent.llm.events import ApprovalRequired, FileDegraded, ReasoningDelta, RunEvent
from agora_agent.llm.replay import replay
from agora_agent.models import Message, Run, Thread
from agora_agent.runs.jobs import entries_of
from agora_agent.runs.transcript import shown_messages
from agora_agent.values import Actor


def ui_messages(actor: Actor, thread: Thread, run: Run | None, origin: str) -> list[dict[str, Any]]:
    from agora_agent.llm.ui.vercel import answer_parts, file_part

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
            parts = [*answer_parts(replay(entry, with_steps=True)), *attached]
        known = {"status": row.status, "error": row.error, "model": row.model_name}
        metadata = {"threadId": str(thread.id), "createdAt": iso(row.created_at)}
        metadata |= {name: value for name, value in known.items() if value}
        message_id = row.client_id or str(entry.id)
        messages.append({"id": message_id, "role": entry.role, "parts": parts, "metadata": metadata})
    return messages


def events_so_far(thread: Thread, run: Run) -> Iterator[RunEvent]:
    """Of the stored answer that the run goes on with, if it does."""

    if run.kind != Run.Kind.CONTINUE:
        return
    if at := shown_messages(thread).filter(pk=run.draft_id).values_list("position", flat=True).first():
        for entry in entries_of(thread, at - 1, at):
            # The run's log may have these too, and nothing would tell the client of the repeat.
            repeated = (ApprovalRequired, FileDegraded, ReasoningDelta)
            yield from (event for event in replay(entry, with_steps=True) if not isinstance(event, repeated))
