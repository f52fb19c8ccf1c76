"""What happens in a run, in order. No event holds a URL or a file's bytes, and each is plain JSON.

Each protocol is an encoder of these.
"""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class StepStarted:
    """A step is one answered request to the model, and the tool calls that it asks for."""


@dataclass(frozen=True)
class StepFinished:
    input_tokens: int
    output_tokens: int
    # "stop" or "tool_call", or for a cut answer "length", "content_filter" or "error".
    finish_reason: str


@dataclass(frozen=True)
class TextDelta:
    """Joined, these are the answer's text. A new `part` begins a new block."""

    text: str
    part: int = 0


@dataclass(frozen=True)
class ReasoningDelta:
    text: str
    part: int = 0


@dataclass(frozen=True)
class TextReplaced:
    """The answer's whole text is now this, as when the agent's validator turned down what was streamed."""

    text: str


@dataclass(frozen=True)
class ToolStarted:
    """The model has begun to write a call."""

    id: str
    name: str
    needs_approval: bool


@dataclass(frozen=True)
class ToolCalled:
    id: str
    name: str
    input: Any
    needs_approval: bool
    # How much of the answer came before it: `{characters, blocks}`.
    after: dict[str, int] | None = None


@dataclass(frozen=True)
class ToolReturned:
    id: str
    output: Any
    display: Any = None


@dataclass(frozen=True)
class ToolFailed:
    id: str
    # Safe to show to the person.
    error: str
    rejected: bool = False


@dataclass(frozen=True)
class ApprovalRequired:
    id: str


@dataclass(frozen=True)
class FileAttached:
    media_id: str
    name: str
    content_type: str


@dataclass(frozen=True)
class FileDegraded:
    """The model got less than the whole file. `notice` is in the API's shape."""

    notice: dict[str, Any]


@dataclass(frozen=True)
class Cited:
    """`citation` is in the API's shape. `TextReplaced` takes back those that end past its text."""

    citation: dict[str, Any]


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
    """The last event of a run that was stopped."""


RunEvent = (
    RunStarted
    | Titled
    | QueueMoved
    | Cancelled
    | StepStarted
    | StepFinished
    | TextDelta
    | ReasoningDelta
    | TextReplaced
    | ToolStarted
    | ToolCalled
    | ToolReturned
    | ToolFailed
    | ApprovalRequired
    | FileAttached
    | FileDegraded
    | Cited
)
