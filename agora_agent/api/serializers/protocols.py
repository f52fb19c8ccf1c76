"""What is read of the AI SDK's and AG-UI's requests. Of a chat's earlier messages, nothing is."""

from typing import Any

from agora_agent.api.serializers.base import Flag, Object, Shape, Text, Value
from agora_agent.models.threads import MAX_CLIENT_ID_CHARS
from agora_agent.values import is_storable

MAX_PARTS = 1000


class ClientId(Value):
    kind, wanted = str, f"a string of 1 to {MAX_CLIENT_ID_CHARS} characters"

    def accepts(self, data: Any) -> bool:
        return super().accepts(data) and 0 < len(data) <= MAX_CLIENT_ID_CHARS and is_storable(data)


class Messages(Value):
    kind, wanted = list, "a list of objects"

    def accepts(self, data: Any) -> bool:
        return super().accepts(data) and all(type(item) is dict for item in data)


class Parts(Messages):
    """Bounded, since each is read in turn."""

    wanted = f"a list of up to {MAX_PARTS:,} objects"

    def accepts(self, data: Any) -> bool:
        return super().accepts(data) and len(data) <= MAX_PARTS


class Content(Parts):
    wanted = f"a string, or {Parts.wanted}"

    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value([{"type": "text", "text": data}] if type(data) is str else data)


class TurnOptions(Shape):
    """As on `POST chat`."""

    model = Text(source="model_key", required=False)
    page_context = Object(required=False)
    last_message_id = Text(required=False)


class TextPart(Shape):
    text = Text(default="")


class Verdict(Shape):
    approved = Flag()
    reason = Text(default="")


class UIChat(Shape):
    id = ClientId()
    messages = Messages(default=list)
    # In place of `messages`, in the SDK's guide to sending only the last one.
    message = Object(default=dict)
    message_id = Text(default=None)
    trigger = Text(default="")


class UIMessage(Shape):
    id = ClientId()
    parts = Parts(default=list)


class UIFile(Shape):
    media_id = Text(default="")
    url = Value(source="inline", default=None)
    filename = Text(source="name", default="")
    media_type = Text(source="content_type", default="")


class UIApproval(Verdict):
    id = Text(source="call_id")


class AGUIRun(Shape):
    thread_id = ClientId()
    run_id = ClientId()
    messages = Messages(default=list)
    resume = Parts(default=list)


class AGUIMessage(Shape):
    id = ClientId()
    content = Content(default=list)


class AGUIFile(Shape):
    type = Text(default="")
    value = Value(default=None)
    mime_type = Text(default="")
    filename = Text(default="")


class AGUIResolution(Verdict):
    interrupt_id = Text(source="call_id")
