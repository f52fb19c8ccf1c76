"""Turns from Python, with no request."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast
from uuid import UUID, uuid4

from django.db.models.fields.files import FieldFile
from typing_extensions import TypeVar

from agora_agent._internal.database import release_connections, require_no_transaction
from agora_agent.attachments import background
from agora_agent.attachments.library import require_field_files
from agora_agent.chat.reading import read_answer
from agora_agent.chat.send import Send, Started, send
from agora_agent.chat.validation import check_message
from agora_agent.conf import model_settings
from agora_agent.errors import AgentError
from agora_agent.llm.events import TextDelta
from agora_agent.llm.job import Entry, Job
from agora_agent.llm.turn import Turn
from agora_agent.models import Run
from agora_agent.runs.frames import Ending, FrameBuffer
from agora_agent.runs.jobs import origin_of
from agora_agent.runs.journal import UsageJournal
from agora_agent.runs.ledger import require_quota
from agora_agent.runs.live import live_runs
from agora_agent.runs.runner import require_real_threads
from agora_agent.runs.supervisor import Supervisor
from agora_agent.schemas import responses
from agora_agent.values import Actor, id_list

T = TypeVar("T", default=str)

_CUT_SHORT = "The model's answer was cut short."


@dataclass(frozen=True)
class Answer:
    thread_id: str
    run_id: str
    # None when the turn was cancelled before the model said anything.
    message_id: str | None
    content: str
    cancelled: bool
    # As the HTTP API shows them.
    notices: list[responses.Notice]
    usage: responses.Usage | None
    # "completed", "truncated", "awaiting_approval" or "cancelled".
    status: str = "completed"
    tool_calls: list[responses.ToolCall] = field(default_factory=list)
    attachments: list[responses.MessageAttachment] = field(default_factory=list)
    # The JSON of a structured output.
    output: Any = None
    sources: list[responses.Source] = field(default_factory=list)
    citations: list[responses.Citation] = field(default_factory=list)


class TurnFailed(AgentError):
    """The message is stored in `thread_id`, and has no complete answer."""

    thread_id: str
    run_id: str


def send_message(
    actor: Actor,
    message: str,
    *,
    thread_id: str | UUID | None = None,
    media_ids: Iterable[str] = (),
    model: str = "",
    on_text: Callable[[str], Any] | None = None,
    user: Any = None,
) -> Answer:
    """Run one turn in this process and wait for it.

        photo = stage_attachment(actor, Path("receipt.jpg"))
        print(send_message(actor, "What is the total?", media_ids=[photo.media_id]).content)

    Call it outside any transaction. Raises `AgentError` for a refused send (`run_active` on a busy thread),
    and `TurnFailed` when the model fails. `on_text` is given the answer piece by piece. `user` becomes
    `turn.user`.
    """
    require_no_transaction("send_message")
    request = Send(message, thread_id, id_list(media_ids), model, mode="now", user=user, in_process=True)
    started = cast(Started, send(actor, request))
    ending = _follow(started.frames, on_text)
    if ending.outcome == Run.Outcome.FAILED:
        failure = TurnFailed(ending.error_code, ending.error_message, details=ending.error_details)
        failure.thread_id, failure.run_id = str(started.thread.id), str(started.run_id)
        raise failure
    thread = started.thread
    answer: Mapping[str, Any] = read_answer(thread, ending.answer_id, origin="") or {}
    return Answer(
        thread_id=str(thread.id),
        run_id=str(started.run_id),
        message_id=answer.get("id"),
        content=answer.get("content", ""),
        cancelled=ending.outcome == Run.Outcome.CANCELLED,
        notices=answer.get("notices", []),
        usage=answer.get("usage"),
        status=str(ending.outcome),
        tool_calls=answer.get("toolCalls", []),
        attachments=answer.get("attachments", []),
        output=answer.get("output"),
        sources=answer.get("sources", []),
        citations=answer.get("citations", []),
    )


def ask(
    actor: Actor,
    prompt: str,
    *,
    media_ids: Iterable[str] = (),
    output_type: type[T] = str,  # type: ignore[assignment]
    model: str = "",
    instructions: str = "",
    allow_partial: bool = False,
    files: Iterable[FieldFile] = (),
) -> T:
    """One typed answer about stored files or `FieldFile`s, with no thread.

        invoice = ask(actor, "Read this invoice.", media_ids=[media_id], output_type=Invoice)

    Call it outside any transaction. Raises `AgentError` for a refusal, and for an answer that is not whole.
    Without `allow_partial`, it raises `attachment_unread` if a file, or a page, never reached the model.
    """
    require_no_transaction("ask")
    rows = [file.media for file in check_message(actor, prompt, id_list(media_ids))]
    rows += require_field_files(actor, files)
    model_settings(actor, model)
    require_quota(actor)
    require_real_threads()
    release_connections()
    job = Job(
        Turn(actor),
        [Entry(uuid4(), 1, "user", prompt, rows)],
        model,
        output_type=output_type,
        instructions=instructions,
        allow_partial=allow_partial,
    )
    supervisor = Supervisor()
    outcome = supervisor.run(job, UsageJournal(supervisor), origin_of())
    if outcome.status != "completed":
        raise AgentError(
            outcome.error_code or "run_failed",
            outcome.error_message or _CUT_SHORT,
            details=outcome.error_details,
        )
    return cast(T, outcome.output)


def drain(timeout: float | None = None) -> bool:
    """Waits for this process's turns, then for the files that it is reading. False if either times out."""
    return live_runs().wait_until_idle(timeout) and background.wait_until_idle(timeout)


def _follow(buffer: FrameBuffer, on_text: Callable[[str], Any] | None) -> Ending:
    changed, cursor = threading.Event(), 0
    with buffer.listening(changed.set):
        while True:
            changed.clear()
            frames, ending = buffer.after(cursor)
            cursor += len(frames)
            text = "".join(event.text for _, event in frames if isinstance(event, TextDelta))
            if on_text and text:
                on_text(text)
            if ending:
                return ending
            changed.wait()
