"""The app's own stream: one frame for each event, under the event's number."""

import json
import time
from typing import Any, assert_never, cast

from agora_agent._internal.database import borrowed_connection
from agora_agent._internal.logs import logger
from agora_agent.api.protocols.streaming import Encoder, attachment_of
from agora_agent.chat.shapes import omit_empty, queue_items, tool_kind
from agora_agent.llm import events as e
from agora_agent.llm.events import Cancelled, QueueMoved, RunEvent, RunStarted, Titled
from agora_agent.markup import to_html
from agora_agent.models import Message, Run
from agora_agent.runs.frames import Ending, Frame, FrameBuffer, citations_of, text_of
from agora_agent.schemas import frames as f
from agora_agent.schemas.responses import (
    Citation,
    Notice,
    Pause,
    Queue,
    QueuedMessage,
    Refusal,
    StreamMeta,
    TextBefore,
    Usage,
)
from agora_agent.values import Actor

_HTML_EVERY_SECONDS = 0.2
# Longer answers are rendered less often, so that the work stays in proportion to the time they take.
_HTML_CHARS_PER_SECOND = 20_000
_WHOLE_STEP = ("stop", "tool_call")


def _event(data: Any, *, name: str = "", frame_id: int | None = None) -> str:
    # ASCII, since some clients split lines at U+2028 too.
    head = f"event: {name}\n" if name else f"id: {frame_id}\n" if frame_id else ""
    return f"{head}data: {json.dumps(data, separators=(',', ':'))}\n\n"


class NativeEncoder(Encoder):
    def __init__(
        self, meta: StreamMeta, frames: FrameBuffer, *, actor: Actor, origin: str, html: bool
    ) -> None:
        self._meta, self._frames, self._actor, self._origin = meta, frames, actor, origin
        self._wants_html, self._html_is_behind, self._html_due = html, False, 0.0
        self._sent_id: int | None = None

    def start(self) -> bytes:
        return _event(self._meta, name="meta").encode()

    def blocks(self, frames: list[Frame], ending: Ending | None) -> bool:
        needs_urls = any(isinstance(event, QueueMoved | e.FileAttached) for _, event in frames)
        return needs_urls or self._html_is_due(frames, ending, within=0.05)

    def due_in(self) -> float | None:
        """A model that pauses must not leave its last words unrendered."""
        return max(0, self._html_due - time.monotonic()) if self._html_is_behind else None

    def encode(self, frames: list[Frame], ending: Ending | None) -> bytes:
        events = [_event(self._frame(event), frame_id=frame_id) for frame_id, event in frames]
        self._sent_id = frames[-1][0] if frames else self._sent_id
        self._html_is_behind |= self._wants_html and _has_text(frames)
        if self._html_is_due(frames, ending):
            sent = self._frames.after(0)[0][: self._sent_id]
            text = text_of(sent)
            self._html_is_behind = False
            self._html_due = time.monotonic() + _HTML_EVERY_SECONDS + len(text) / _HTML_CHARS_PER_SECOND
            events.append(_event(f.StreamHtml(html=to_html(text, citations_of(sent))), name="html"))
        if ending and ending.outcome == Run.Outcome.FAILED:
            events.append(_event(Refusal(code=ending.error_code, message=ending.error_message), name="error"))
        elif ending:
            last = [event for _, event in self._frames.after(max(0, self._frames.last_id - 1))[0]]
            if ending.outcome == Run.Outcome.CANCELLED and last != [Cancelled()]:
                # Its thread was deleted or its process lost, so that event was never stored.
                events.append(_event(self._frame(Cancelled())))
            events.append(_event({}, name="done"))
        return "".join(events).encode()

    def _html_is_due(self, frames: list[Frame], ending: Ending | None, within: float = 0) -> bool:
        if not self._wants_html:
            return False
        has_news = self._html_is_behind or _has_text(frames)
        return bool(ending) or (has_news and time.monotonic() + within >= self._html_due)

    def _frame(self, event: RunEvent) -> f.Frame:
        match event:
            case e.TextDelta():
                return {"kind": "text", "text": event.text}
            case e.ReasoningDelta():
                return {"kind": "reasoning", "text": event.text}
            case e.TextReplaced():
                return {"kind": "text-replace", "text": event.text}
            case RunStarted():
                start = f.StepStartFrame(
                    kind="step-start",
                    messageId=event.answer_id,
                    replaces=event.replaces,
                    continues=event.continues,
                )
                return omit_empty(start, "replaces", "continues")
            case e.StepStarted():
                return {"kind": "step-start"}
            case e.StepFinished():
                usage = Usage(inputTokens=event.input_tokens, outputTokens=event.output_tokens)
                finish = f.StepFinishFrame(kind="step-finish", usage=usage, finishReason=event.finish_reason)
                if event.finish_reason not in _WHOLE_STEP:
                    finish["status"] = "truncated"
                return finish
            case Titled():
                return {"kind": "title", "title": event.title}
            case e.ToolStarted():
                return {"kind": "tool-input-start", **_named(event)}
            case e.ToolCalled():
                called: f.ToolInputAvailableFrame = {
                    "kind": "tool-input-available",
                    **_named(event),
                    "input": event.input,
                    "after": cast(TextBefore, event.after if self._wants_html else None),
                }
                return omit_empty(called, "after")
            case e.ToolReturned():
                returned = f.ToolOutputFrame(
                    kind="tool-output", id=event.id, output=event.output, display=event.display
                )
                return omit_empty(returned, "display")
            case e.ToolFailed():
                failed = f.ToolOutputErrorFrame(
                    kind="tool-output-error", id=event.id, error=event.error, rejected=event.rejected
                )
                return omit_empty(failed, "rejected")
            case e.ApprovalRequired():
                return {"kind": "approval-required", "id": event.id}
            case e.FileAttached():
                return {"kind": "attachment", **attachment_of(event, self._actor, self._origin)}
            case e.FileDegraded():
                return {"kind": "attachment-degraded", **cast(Notice, event.notice)}
            case e.Cited():
                return {"kind": "citation", **cast(Citation, event.citation)}
            case QueueMoved():
                moved = f.QueueFrame(kind="queue", queue=self._queue(event))
                if event.started:
                    moved["started"] = {"messageId": event.started, "runId": event.started}
                return moved
            case Cancelled():
                return {"kind": "cancelled"}
            case _:
                assert_never(event)

    def _queue(self, event: QueueMoved) -> Queue:
        items: list[QueuedMessage] = []
        try:
            with borrowed_connection():
                items = queue_items(
                    self._actor, Message.objects.filter(pk__in=event.message_ids), self._origin
                )
        except Exception as error:
            logger.error("The queue is sent incomplete: %s", error)
        items.sort(key=lambda item: event.message_ids.index(item["id"]))
        return {"items": items, "paused": cast(Pause | None, event.paused)}


def _has_text(frames: list[Frame]) -> bool:
    return any(isinstance(event, e.TextDelta | e.TextReplaced | e.Cited) for _, event in frames)


def _named(call: e.ToolStarted | e.ToolCalled) -> f.NamedCall:
    return {"id": call.id, "name": call.name, "toolKind": tool_kind(call.needs_approval)}
