"""What is read of the AI SDK's and AG-UI's requests. Of a chat's earlier messages, nothing is."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from agora_agent.models.threads import MAX_CLIENT_ID_CHARS
from agora_agent.schemas.parsing import RequestShape

# PostgreSQL refuses NUL.
ClientId = Annotated[str, Field(min_length=1, max_length=MAX_CLIENT_ID_CHARS, pattern=r"^[^\x00]*$")]
Objects = Annotated[list[dict[str, Any]], Field(fail_fast=True)]
# Bounded, since each is read in turn.
Parts = Annotated[Objects, Field(max_length=1000)]


class TurnOptions(RequestShape):
    """As on `POST chat`."""

    model_key: str = Field("", alias="model")
    page_context: dict[str, Any] | None = None
    last_message_id: str | None = None


class TextPart(RequestShape):
    text: str = ""


class Decision(RequestShape):
    call_id: str = Field(alias="id")
    approved: bool
    reason: str = ""


class UIChat(RequestShape):
    id: ClientId
    messages: Objects = []
    # In place of `messages`, in the SDK's guide to sending only the last one.
    message: dict[str, Any] = {}
    message_id: str | None = None
    trigger: str = ""


class UIMessage(RequestShape):
    id: ClientId
    parts: Parts = []


class UIFile(RequestShape):
    media_id: str = ""
    inline: Any = Field(None, alias="url")
    name: str = Field("", alias="filename")
    content_type: str = Field("", alias="mediaType")


class AGUIRun(RequestShape):
    thread_id: ClientId
    run_id: ClientId
    messages: Objects = []
    resume: Parts = []


def _as_parts(content: Any) -> Any:
    return [{"type": "text", "text": content}] if type(content) is str else content


class AGUIMessage(RequestShape):
    id: ClientId
    content: Annotated[Parts, BeforeValidator(_as_parts)] = []


class AGUIFile(RequestShape):
    type: str = ""
    value: Any = None
    mime_type: str = ""
    filename: str = ""
