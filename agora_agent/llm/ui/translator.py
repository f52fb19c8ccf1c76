"""Our events as pydantic-ai's, which its encoders take.

A logged run has no `AgentRunResult`, so each protocol writes its own first and last events. The rest go
through the encoder's handlers.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai import messages as pai
from pydantic_ai.ui import UIEventStream

from agora_agent._internal.workarounds import without_event_loop
from agora_agent.llm import events
from agora_agent.llm.job import INTERRUPTED
from agora_agent.schemas.responses import MessageAttachment


@dataclass(frozen=True)
class End:
    cancelled: bool = False
    error_code: str = ""
    error_message: str = ""


@dataclass
class _Block:
    kind: type[pai.TextPart] | type[pai.ThinkingPart]
    number: int


@dataclass
class Translator(ABC):
    """For one reader of one run, from its first event. Each method gives server-sent events."""

    stream: UIEventStream[Any, Any, Any, Any]
    # The calls that wait for the person, and how the last step ended.
    waiting: list[events.ToolCalled] = field(default_factory=list)
    finish_reason: str = "stop"
    _calls: dict[str, events.ToolCalled] = field(default_factory=dict)
    _unfinished: list[str] = field(default_factory=list)
    _block: _Block | None = None
    _in_step: bool = False
    _said: list[str] = field(default_factory=list)

    def start(self, answer_id: str) -> str:
        return self._encoded(self._opening(answer_id))

    def translate(self, event: events.RunEvent) -> str:
        return self._encoded(self._translated(event))

    def attach(self, file: MessageAttachment) -> str:
        """A file on the answer, in the API's shape."""
        return self._encoded(iter([self._file(file)]))

    def end(self, end: End) -> str:
        waiting = {call.id for call in self.waiting}
        lost = [events.ToolFailed(id, INTERRUPTED) for id in self._unfinished if id not in waiting]
        closed = self._encoded(self._close_block()) + "".join(map(self.translate, lost))
        return closed + self._encoded(self._closing(end))

    @abstractmethod
    def _opening(self, answer_id: str) -> Iterator[Any]: ...

    @abstractmethod
    def _closing(self, end: End) -> Iterator[Any]: ...

    @abstractmethod
    def _file(self, file: MessageAttachment) -> Any: ...

    @abstractmethod
    def _data(self, name: str, value: dict[str, Any]) -> Any:
        """Something of ours that the protocol has no word for."""

    def _encoded(self, chunks: Iterator[Any]) -> str:
        return "".join(map(self.stream.encode_event, chunks))

    def _translated(self, event: events.RunEvent) -> Iterator[Any]:
        match event:
            case events.TextDelta():
                self._said.append(event.text)
                yield from self._delta(_Block(pai.TextPart, event.part), event.text)
            case events.ReasoningDelta():
                yield from self._delta(_Block(pai.ThinkingPart, event.part), event.text)
            case events.TextReplaced():
                yield from self._replaced(event.text)
            case events.ToolCalled() if event.id not in self._calls:
                yield from self._called(event)
            case events.ToolReturned():
                yield from self._result(event.id, event.output, "success")
            case events.ToolFailed():
                yield from self._result(event.id, event.error, "denied" if event.rejected else "failed")
            case events.ApprovalRequired():
                self.waiting.append(self._calls.get(event.id) or events.ToolCalled(event.id, "", {}, True))
            case events.FileDegraded():
                yield self._data("attachment-degraded", event.notice)
            case events.StepStarted() | events.StepFinished():
                self.finish_reason = getattr(event, "finish_reason", self.finish_reason)
                yield from self._close_block()
                self._in_step = False

    def _delta(self, block: _Block, text: str) -> Iterator[Any]:
        if block != self._block:
            # The stored text has a blank line between blocks, where these protocols have parts.
            if text := text.lstrip("\n"):
                yield from self._begin(block.kind(text))
                self._block = block
        elif block.kind is pai.TextPart:
            yield from self._handled(pai.PartDeltaEvent(index=0, delta=pai.TextPartDelta(text)))
        else:
            yield from self._handled(
                pai.PartDeltaEvent(index=0, delta=pai.ThinkingPartDelta(content_delta=text))
            )

    def _replaced(self, text: str) -> Iterator[Any]:
        """Neither protocol can take text back, so the client is told, and given what is new."""
        is_new, self._said = not "".join(self._said).startswith(text), [text]
        yield from self._close_block()
        yield self._data("text-replaced", {"text": text})
        if is_new:
            yield from self._delta(_Block(pai.TextPart, -1), text)

    def _called(self, call: events.ToolCalled) -> Iterator[Any]:
        self._calls[call.id] = call
        self._unfinished.append(call.id)
        part = pai.ToolCallPart(call.name, json.dumps(input_of(call)), call.id)
        yield from self._begin(part)
        yield from self._handled(pai.PartEndEvent(index=0, part=part))
        yield from self._handled(pai.FunctionToolCallEvent(part, args_valid=True))

    def _result(self, call_id: str, content: Any, outcome: Any) -> Iterator[Any]:
        self._unfinished = [id for id in self._unfinished if id != call_id]
        name = self._calls[call_id].name if call_id in self._calls else ""
        yield from self._close_block()
        part = pai.ToolReturnPart(name, content, call_id, outcome=outcome)
        yield from self._handled(pai.FunctionToolResultEvent(part))

    def _begin(self, part: pai.ModelResponsePart) -> Iterator[Any]:
        yield from self._close_block()
        # Not sooner: a client looks in the last step for the calls to approve.
        if not self._in_step:
            self._in_step = True
            yield from without_event_loop(self.stream.before_response())
        yield from self._handled(pai.PartStartEvent(index=0, part=part))

    def _close_block(self) -> Iterator[Any]:
        block, self._block = self._block, None
        if block:
            yield from self._handled(pai.PartEndEvent(index=0, part=block.kind("")))

    def _handled(self, event: pai.AgentStreamEvent) -> Iterator[Any]:
        return without_event_loop(self.stream.handle_event(event))


def input_of(call: events.ToolCalled) -> dict[str, Any]:
    """A model may write arguments that are no object."""
    return call.input if isinstance(call.input, dict) else {"input": call.input} if call.input else {}
