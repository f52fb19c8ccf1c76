"""One user message's parts, for hosts that call a model themselves."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agora_agent.attachments.access import take_for_host
from agora_agent.conf import model_settings, offered_models
from agora_agent.llm.delivery.parts import Part, labelled
from agora_agent.llm.delivery.render import HistoryMessage, Renderer
from agora_agent.llm.delivery.sources import Source
from agora_agent.llm.profiles import PROFILES
from agora_agent.llm.targets import Target, chat_model, token_budget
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
    target = _target(actor, model)
    profile = target.profile
    on_this_wire = replace(
        profile, accepts=profile.accepts & _CHAT_TYPES, url_types=profile.url_types & _CHAT.url_types
    )
    parts = _parts(actor, text, media_ids, replace(target, profile=on_this_wire))
    return [{"type": "text", "text": part} if isinstance(part, str) else part.as_dict() for part in parts]


def pydantic_ai_content(
    actor: Actor, text: str, media_ids: Iterable[str], *, model: str = ""
) -> list["UserContent"]:
    """The same as a pydantic-ai prompt: `agent.run_sync(pydantic_ai_content(actor, text, media_ids))`."""
    from agora_agent.llm.calls import user_content

    return [user_content(part) for part in _parts(actor, text, media_ids, _target(actor, model))]


def _target(actor: Actor, model: str) -> Target:
    if model or offered_models(actor).default:
        return chat_model(model_settings(actor, model)).target
    return Target(_CHAT, token_budget())


def _parts(actor: Actor, text: str, media_ids: Iterable[str], target: Target) -> list[Part]:
    sources = [Source(file.media, file, target) for file in take_for_host(actor, media_ids)]
    renderer = Renderer(target, room=target.budget)
    (message,) = renderer.render([HistoryMessage("user", text, sources)], {}, target.budget)
    return labelled(message.parts)
