"""The events of the app's own stream."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Discriminator
from typing_extensions import TypeAliasType, TypedDict

from agora_agent.schemas import responses
from agora_agent.schemas.field_types import Id, about


class StepStartFrame(TypedDict):
    kind: Literal["step-start"]
    messageId: NotRequired[Annotated[Id, about("In the first frame: the id of the answer.")]]
    replaces: NotRequired[Annotated[list[str], about("The answers that this one replaces once stored.")]]
    continues: NotRequired[Annotated[bool, about("The run adds to an answer that is stored already.")]]


class StepFinishFrame(TypedDict):
    kind: Literal["step-finish"]
    usage: responses.Usage
    finishReason: str
    status: NotRequired[Literal["truncated"]]


class TitleFrame(TypedDict):
    kind: Literal["title"]
    title: str


class TextFrame(TypedDict):
    kind: Literal["text", "text-replace", "reasoning"]
    text: str


class NamedCall(TypedDict):
    id: Id
    name: str
    toolKind: responses.ToolKind


class ToolInputStartFrame(NamedCall):
    kind: Literal["tool-input-start"]


class ToolInputAvailableFrame(NamedCall):
    kind: Literal["tool-input-available"]
    input: Any
    after: NotRequired[responses.TextBefore]


class ToolOutputFrame(TypedDict):
    kind: Literal["tool-output"]
    id: Id
    output: Any
    display: NotRequired[responses.ToolDisplay]


class ToolOutputErrorFrame(TypedDict):
    kind: Literal["tool-output-error"]
    id: Id
    error: str
    rejected: NotRequired[bool]


class ApprovalRequiredFrame(TypedDict):
    kind: Literal["approval-required"]
    id: Id


class AttachmentFrame(responses.MessageAttachment):
    kind: Literal["attachment"]


class AttachmentDegradedFrame(responses.Notice):
    kind: Literal["attachment-degraded"]


class CitationFrame(responses.Citation):
    kind: Literal["citation"]


class StartedMessage(TypedDict):
    messageId: Id
    runId: Id


class QueueFrame(TypedDict):
    kind: Literal["queue"]
    queue: responses.Queue
    started: NotRequired[StartedMessage]


class CancelledFrame(TypedDict):
    kind: Literal["cancelled"]


Frame = TypeAliasType(
    "Frame",
    Annotated[
        StepStartFrame
        | StepFinishFrame
        | TitleFrame
        | TextFrame
        | ToolInputStartFrame
        | ToolInputAvailableFrame
        | ToolOutputFrame
        | ToolOutputErrorFrame
        | ApprovalRequiredFrame
        | AttachmentFrame
        | AttachmentDegradedFrame
        | CitationFrame
        | QueueFrame
        | CancelledFrame,
        Discriminator("kind"),
    ],
)


class StreamHtml(TypedDict):
    html: str


# Each server-sent event's name, with the shape and the meaning of its `data`.
EVENTS: dict[str, tuple[Any, str]] = {
    "meta": (responses.StreamMeta, "The first event."),
    "message": (Frame, "A frame. Its `id` is the same on every connection."),
    "html": (StreamHtml, "The whole answer so far. Only with `?html=1`."),
    "done": (dict[str, Any], "The last event. The answer has been stored."),
    "error": (responses.Refusal, "The last event of a run that failed."),
}
