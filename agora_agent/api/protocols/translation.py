"""A run's events in another front end's protocol. The AI SDK and AG-UI differ in little but their words."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Literal
from uuid import uuid4

from agora_agent.api.protocols.streaming import Encoder, attachment_of
from agora_agent.llm import events
from agora_agent.llm.job import INTERRUPTED
from agora_agent.runs.frames import Ending, Frame
from agora_agent.schemas.responses import MessageAttachment
from agora_agent.values import Actor

Chunks = Iterable[dict[str, Any]]
BlockKind = Literal["text", "reasoning"]


class TranslatingEncoder(Encoder):
    """`earlier` is the stored part of an answer that the run goes on with, for a client that lacks it."""

    terminator = ""

    def __init__(self, actor: Actor, origin: str, earlier: Iterable[events.RunEvent] = ()) -> None:
        self._actor, self._origin, self._earlier = actor, origin, list(earlier)
        # The calls that wait for the person, and how the last step ended.
        self.waiting: list[events.ToolCalled] = []
        self.finish_reason = "stop"
        self._has_begun = self._in_step = False
        self._calls: dict[str, events.ToolCalled] = {}
        self._ended_calls: set[str] = set()
        self._files: set[str] = set()
        self._text: list[str] = []
        self._block: tuple[BlockKind, int] | None = None
        self._block_id = ""

    @abstractmethod
    def run_started(self, answer_id: str) -> Chunks: ...

    @abstractmethod
    def step_started(self) -> Chunks: ...

    @abstractmethod
    def block(self, kind: BlockKind, phase: Literal["start", "delta", "end"], **fields: str) -> Chunks:
        """`fields` are the block's `id` and, for a delta, the `delta`."""

    @abstractmethod
    def called(self, call: events.ToolCalled) -> Chunks: ...

    @abstractmethod
    def result(self, result: events.ToolReturned | events.ToolFailed) -> Chunks: ...

    @abstractmethod
    def data(self, name: str, value: dict[str, Any]) -> Chunks:
        """Something of ours that the protocol has no word for."""

    @abstractmethod
    def run_ended(self, ending: Ending) -> Chunks: ...

    def file(self, file: MessageAttachment) -> Chunks:
        return self.data("attachment", dict(file))

    def cited(self, citation: dict[str, Any]) -> Chunks:
        return self.data("citation", citation)

    def start(self) -> bytes:
        return b": open\n\n"

    def blocks(self, frames: list[Frame], ending: Ending | None) -> bool:
        return bool(self._earlier) or any(isinstance(event, events.FileAttached) for _, event in frames)

    def encode(self, frames: list[Frame], ending: Ending | None) -> bytes:
        chunks: list[dict[str, Any]] = []
        news = [event for _, event in frames]
        if not self._has_begun and (news or ending):
            first = news[0] if news else None
            started = first if isinstance(first, events.RunStarted) else events.RunStarted(str(uuid4()))
            chunks += self.run_started(started.answer_id)
            news[:0] = _stored_before_run(self._earlier, started.earlier_text)
            self._has_begun, self._earlier = True, []
        for event in news:
            chunks += self._translate(event)
        if ending:
            chunks += self._close_block()
            for call_id in [call_id for call_id in self._calls if call_id not in self._ended_calls]:
                chunks += self.result(events.ToolFailed(call_id, INTERRUPTED))
            chunks += self.run_ended(ending)
        lines = "".join(f"data: {compact_json(chunk)}\n\n" for chunk in chunks)
        return (lines + self.terminator if ending else lines).encode()

    def _translate(self, event: events.RunEvent) -> Chunks:
        match event:
            case events.TextDelta():
                self._text.append(event.text)
                yield from self._delta("text", event.part, event.text)
            case events.ReasoningDelta():
                yield from self._delta("reasoning", event.part, event.text)
            case events.TextReplaced():
                # Neither protocol can take text back, so the client is told, and given what is new.
                is_new, self._text = not "".join(self._text).startswith(event.text), [event.text]
                yield from self._close_block()
                yield from self.data("text-replaced", {"text": event.text})
                yield from self._delta("text", -1, event.text if is_new else "")
            case events.ToolCalled() if event.id not in self._calls:
                self._calls[event.id] = event
                yield from self._next_part()
                yield from self.called(event)
            case events.ToolReturned() | events.ToolFailed():
                self._ended_calls.add(event.id)
                yield from self._close_block()
                yield from self.result(event)
            case events.ApprovalRequired():
                self._ended_calls.add(event.id)
                self.waiting.append(self._calls.get(event.id) or events.ToolCalled(event.id, "", {}, True))
            case events.FileAttached() if event.media_id not in self._files:
                self._files.add(event.media_id)
                yield from self.file(attachment_of(event, self._actor, self._origin))
            case events.Cited():
                yield from self.cited(event.citation)
            case events.FileDegraded():
                yield from self.data("attachment-degraded", dict(event.notice))
            case events.StepStarted() | events.StepFinished():
                self.finish_reason = getattr(event, "finish_reason", self.finish_reason)
                yield from self._close_block()
                self._in_step = False

    def _delta(self, kind: BlockKind, part: int, text: str) -> Chunks:
        # The stored text has a blank line between blocks, where these protocols have parts.
        if (kind, part) != self._block and (text := text.lstrip("\n")):
            yield from self._next_part()
            self._block, self._block_id = (kind, part), str(uuid4())
            yield from self.block(kind, "start", id=self._block_id)
        if text:
            yield from self.block(kind, "delta", id=self._block_id, delta=text)

    def _next_part(self) -> Chunks:
        yield from self._close_block()
        # Not sooner: a client looks in the last step for the calls to approve.
        if not self._in_step:
            self._in_step = True
            yield from self.step_started()

    def _close_block(self) -> Chunks:
        block, self._block = self._block, None
        return self.block(block[0], "end", id=self._block_id) if block else ()


def compact_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def input_of(call: events.ToolCalled) -> dict[str, Any]:
    """A model may write arguments that are no object."""
    return call.input if isinstance(call.input, dict) else {"input": call.input} if call.input else {}


def _stored_before_run(stored: list[events.RunEvent], earlier_text: str) -> Iterator[events.RunEvent]:
    """The run may have stored more since it began. Its log has that text, and its calls come once anyway."""
    left = len("".join(earlier_text.split()))
    for event in stored:
        if isinstance(event, events.TextDelta):
            if left <= 0:
                continue
            left -= len("".join(event.text.split()))
        yield event
