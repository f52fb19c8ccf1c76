"""One user message's parts, for hosts that call a model themselves."""

import base64
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agora_agent.attachments.access import take_for_host
from agora_agent.llm.delivery.sent import Native, kind_of
from agora_agent.llm.profiles import PROFILES
from agora_agent.values import Actor

if TYPE_CHECKING:
    from pydantic_ai.messages import UserContent

_CHAT = PROFILES["openai-chat"]
_CHAT_TYPES = _CHAT.accepts | {"audio/mpeg", "audio/wav"}


def openai_content(
    actor: Actor, text: str, media_ids: Iterable[str], *, model: str = ""
) -> list[dict[str, Any]]:
    """The `content` of a user message for OpenAI's Chat Completions and compatible servers.

        messages.append({"role": "user", "content": openai_content(actor, text, media_ids)})

    Files are prepared for `model` (a key of `MODELS`), else for `MODEL`, else for OpenAI's own limits.
    Store the ids and call this again on each turn: its URLs expire.
    """
    from agora_agent.llm.delivery.standalone import parts_for, target_for

    target = target_for(actor, model)
    profile = target.profile
    on_this_wire = replace(
        profile, accepts=profile.accepts & _CHAT_TYPES, url_types=profile.url_types & _CHAT.url_types
    )
    parts = parts_for(actor, text, take_for_host(actor, media_ids), replace(target, profile=on_this_wire))
    return [{"type": "text", "text": part} if isinstance(part, str) else _as_dict(*part) for part in parts]


def pydantic_ai_content(
    actor: Actor, text: str, media_ids: Iterable[str], *, model: str = ""
) -> list["UserContent"]:
    """The same as a pydantic-ai prompt: `agent.run_sync(pydantic_ai_content(actor, text, media_ids))`."""
    from agora_agent.llm.delivery.prompts import native_content
    from agora_agent.llm.delivery.standalone import parts_for, target_for

    target = target_for(actor, model)
    parts = parts_for(actor, text, take_for_host(actor, media_ids), target)
    return [part if isinstance(part, str) else native_content(*part) for part in parts]


def _as_dict(part: Native, data: bytes) -> dict[str, Any]:
    kind, encoded = kind_of(part.content_type), base64.b64encode(data).decode()
    if kind == "audio":
        audio_format = part.content_type.removeprefix("audio/").replace("mpeg", "mp3")
        return {"type": "input_audio", "input_audio": {"data": encoded, "format": audio_format}}
    url = part.url or f"data:{part.content_type};base64,{encoded}"
    if kind == "file":
        return {"type": "file", "file": {"filename": part.name, "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}
