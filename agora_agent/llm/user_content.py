"""One user message's parts, for hosts that call a model themselves."""

import base64
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agora_agent.llm.providers.limits import PROFILES, kind_of
from agora_agent.values import Actor

if TYPE_CHECKING:
    from pydantic_ai.messages import UserContent

_CHAT = PROFILES["openai-chat"]
_CHAT_WITH_AUDIO = replace(_CHAT, accepts=_CHAT.accepts | {"audio/mpeg", "audio/wav"})


def openai_content(
    actor: Actor, text: str, media_ids: Iterable[str], *, model: str = ""
) -> list[dict[str, Any]]:
    """The `content` of a user message for OpenAI's Chat Completions and compatible servers.

        messages.append({"role": "user", "content": openai_content(actor, text, media_ids)})

    Files are prepared for `model` (a key of `MODELS`), else for `MODEL`, else for OpenAI's own limits.
    Store the ids and call this again on each turn: its URLs expire.
    """
    from agora_agent.llm.delivery.standalone import render_message

    files = render_message(actor, text, media_ids, model, _CHAT_WITH_AUDIO)
    parts = [*_said(text), *(part for file in files for part in file.labelled)]
    return [
        text_part(p) if isinstance(p, str) else media_part(p.name, p.content_type, p.url, p.data)
        for p in parts
    ]


def pydantic_ai_content(
    actor: Actor, text: str, media_ids: Iterable[str], *, model: str = ""
) -> list["UserContent"]:
    """The same as a pydantic-ai prompt: `agent.run_sync(pydantic_ai_content(actor, text, media_ids))`."""
    from agora_agent.llm.delivery.render import content_of
    from agora_agent.llm.delivery.standalone import render_message

    return [*_said(text), *content_of(render_message(actor, text, media_ids, model))]


def text_part(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def media_part(name: str, content_type: str, url: str, data: bytes) -> dict[str, Any]:
    """In OpenAI's chat format. It has `data` where there is no `url`."""
    kind, encoded = kind_of(content_type), base64.b64encode(data).decode()
    if kind == "audio":
        audio_format = content_type.removeprefix("audio/").replace("mpeg", "mp3")
        return {"type": "input_audio", "input_audio": {"data": url or encoded, "format": audio_format}}
    source = url or f"data:{content_type};base64,{encoded}"
    if kind == "file":
        return {"type": "file", "file": {"filename": name, "file_url" if url else "file_data": source}}
    return {"type": f"{kind}_url", f"{kind}_url": {"url": source}}


def _said(text: str) -> list[str]:
    # Anthropic refuses a blank text block.
    return [text] if text.strip() else []
