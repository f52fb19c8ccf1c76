"""The frames of our own stream."""

from agora_agent.api.serializers.base import Choice, Flag, Id, Shape, Text, Texts, Value
from agora_agent.api.serializers.files import MessageAttachment
from agora_agent.api.serializers.threads import (
    STATUSES,
    TOOL_KINDS,
    Notice,
    Queue,
    TextBefore,
    ToolDisplay,
    Usage,
)


class StepStart(Shape):
    message_id = Id("In the first frame: the id of the answer.", required=False)
    replaces = Texts("The answers that this one replaces once it is stored.", required=False)
    continues = Flag("The run adds to an answer that is stored already.", required=False)


class StepFinish(Shape):
    usage = Usage()
    finish_reason = Text()
    status = Choice(*STATUSES, name="MessageStatus", required=False)


class Title(Shape):
    title = Text()


class Words(Shape):
    text = Text()


class OfCall(Shape):
    id = Id()


class ToolStart(OfCall):
    name = Text()
    tool_kind = Choice(*TOOL_KINDS, name="ToolKind")


class ToolInput(ToolStart):
    input = Value()
    after = TextBefore(required=False)


class ToolOutput(OfCall):
    output = Value()
    display = ToolDisplay(required=False)


class ToolError(OfCall):
    error = Text()
    rejected = Flag(required=False)


class StartedMessage(Shape):
    message_id = Id()
    run_id = Id()


class QueueMoved(Shape):
    queue = Queue()
    started = StartedMessage(required=False)


class StreamHtml(Shape):
    html = Text()


# The fields that stand beside each `kind`.
FRAMES: dict[str, type[Shape]] = {
    "step-start": StepStart,
    "title": Title,
    "attachment-degraded": Notice,
    "reasoning": Words,
    "text": Words,
    "text-replace": Words,
    "tool-input-start": ToolStart,
    "tool-input-available": ToolInput,
    "tool-output": ToolOutput,
    "tool-output-error": ToolError,
    "approval-required": OfCall,
    "attachment": MessageAttachment,
    "step-finish": StepFinish,
    "queue": QueueMoved,
    "cancelled": Shape,
}
