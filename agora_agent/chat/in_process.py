"""A turn from Python, with no request."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, cast
from uuid import UUID

from agora_agent._internal.database import require_no_transaction
from agora_agent.chat.sending import Send, Started, send
from agora_agent.errors import AgentError
from agora_agent.models import Run
from agora_agent.runs.buffer import Ending, FrameBuffer, notices_in, text_of, usage_in
from agora_agent.values import Actor, id_list


@dataclass(frozen=True)
class Answer:
    thread_id: str
    run_id: str
    # None when the turn was cancelled before the model said anything.
    message_id: str | None
    content: str
    cancelled: bool
    # As the HTTP API shows them.
    notices: list[dict[str, str]]
    usage: dict[str, int] | None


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
) -> Answer:
    """Run one turn in this process and wait for it.

        photo = stage_attachment(actor, Path("receipt.jpg"))
        print(send_message(actor, "What is the total?", media_ids=[photo.media_id]).content)

    Call it outside any transaction. Raises `AgentError` for a refused send (`run_active` on a busy thread),
    and `TurnFailed` when the model fails. `on_text` is given the answer piece by piece.
    """
    require_no_transaction("send_message")
    request = Send(message, thread_id, id_list(media_ids), model, in_process=True)
    started = cast(Started, send(actor, request))
    ending = _follow(started.frames, on_text)
    if ending.outcome == Run.Outcome.FAILED:
        failure = TurnFailed(ending.error_code, ending.error_message)
        failure.thread_id, failure.run_id = str(started.thread.id), str(started.run_id)
        raise failure
    frames = started.frames.after(0)[0]
    return Answer(
        thread_id=str(started.thread.id),
        run_id=str(started.run_id),
        message_id=str(ending.answer_id) if ending.answer_id else None,
        content=text_of(frames),
        cancelled=ending.outcome == Run.Outcome.CANCELLED,
        notices=notices_in(frames),
        usage=usage_in(frames),
    )


def _follow(buffer: FrameBuffer, on_text: Callable[[str], Any] | None) -> Ending:
    changed, cursor = threading.Event(), 0
    with buffer.listening(changed.set):
        while True:
            changed.clear()
            frames, ending = buffer.after(cursor)
            cursor = frames[-1][0] if frames else cursor
            if on_text and (text := text_of(frames)):
                on_text(text)
            if ending:
                return ending
            changed.wait()
