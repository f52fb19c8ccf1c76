"""What a run's log holds: the model layer's events, and those about the run itself.

None has a URL or a file's bytes. Each protocol is an encoder of them.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from agora_agent.llm.events import (
    ApprovalRequired,
    Event,
    FileAttached,
    FileDegraded,
    StepFinished,
    TextDelta,
    TextReplaced,
    ToolCalled,
    ToolFailed,
    ToolReturned,
    ToolStarted,
)
from agora_agent.models import Media, ToolCall


@dataclass(frozen=True)
class RunStarted:
    """The first event. It opens the first step too."""

    answer_id: str
    # The answers that go once this one is stored.
    replaces: list[str] = field(default_factory=list)
    # It adds to a stored answer, which says `earlier_text`.
    continues: bool = False
    earlier_text: str = ""


@dataclass(frozen=True)
class Titled:
    title: str


@dataclass(frozen=True)
class QueueMoved:
    """Ids only: with their text, draining a queue would write its length squared."""

    message_ids: list[str]
    paused: dict[str, Any] | None
    # The message that left it, which is also its run's id.
    started: str | None


@dataclass(frozen=True)
class Cancelled:
    pass


RunEvent = Event | RunStarted | Titled | QueueMoved | Cancelled
# Numbered from 1, with no gap.
Frame = tuple[int, RunEvent]

_BY_NAME = {kind.__name__: kind for kind in get_args(RunEvent)}


def dump(frames: Iterable[Frame]) -> list[Any]:
    return [[frame_id, type(event).__name__, vars(event)] for frame_id, event in frames]


def load(stored: Iterable[Any] | None) -> list[Frame]:
    return [(frame_id, _BY_NAME[name](**fields)) for frame_id, name, fields in stored or ()]


def text_of(frames: Iterable[Frame]) -> str:
    """Given a run's frames from the first, the whole answer so far."""
    pieces: list[str] = []
    for _, event in frames:
        if isinstance(event, TextDelta):
            pieces.append(event.text)
        elif isinstance(event, TextReplaced):
            pieces = [event.text]
        elif isinstance(event, RunStarted):
            pieces = [event.earlier_text]
    return "".join(pieces)


def notices_in(frames: Iterable[Frame]) -> list[dict[str, Any]]:
    return [event.notice for _, event in frames if isinstance(event, FileDegraded)]


def steps_in(frames: Iterable[Frame]) -> list[StepFinished]:
    return [event for _, event in frames if isinstance(event, StepFinished)]


def retold(text: str, calls: Sequence[ToolCall], files: Sequence[Media]) -> Iterator[Event]:
    """What is stored of an answer, as the events that would have made it."""
    for call in calls:
        call_id = str(call.id)
        yield ToolStarted(call_id, call.name, call.needs_approval)
        yield ToolCalled(call_id, call.name, call.input, call.needs_approval, call.after)
        if call.state == ToolCall.State.DONE:
            yield ToolReturned(call_id, call.output, call.display)
        elif call.state == ToolCall.State.AWAITING_APPROVAL:
            yield ApprovalRequired(call_id)
        elif call.state not in ToolCall.UNFINISHED:
            yield ToolFailed(call_id, call.error, rejected=call.state == ToolCall.State.REJECTED)
    for file in files:
        yield FileAttached(file.id, file.name, file.content_type)
    if text:
        # Below the parts that a model writes, so that its own text begins a new block.
        yield TextDelta(text, part=-1)
