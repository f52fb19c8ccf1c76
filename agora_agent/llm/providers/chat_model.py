"""A configured model together with what it can take."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured
from pydantic_ai.models import Model

from agora_agent.conf import agent_settings
from agora_agent.conf.model import ModelSettings
from agora_agent.llm.providers.capability_cache import CapabilityCache
from agora_agent.llm.providers.clients import Hold, client_for
from agora_agent.llm.providers.endpoints import is_compatible_server, is_custom_server
from agora_agent.llm.providers.limits import (
    AZURE_MAX_IMAGES,
    CUSTOM_SERVER_TYPES,
    Target,
    profile_for,
)
from agora_agent.llm.providers.wire_formats import members, wire_format

_DEFAULT_CONTEXT_TOKENS = 100_000
# The rest of a known window is for the answer, and for what our estimate misses.
WINDOW_SHARE = 0.75
# Whatever the model could take, this is what Ollama gives it on most machines, and it cuts the rest unasked.
_OLLAMA_WINDOW = 4096
_OLLAMA_PORT = 11434


@dataclass(frozen=True)
class ChatModel:
    model: Model
    settings: ModelSettings
    target: Target
    wire: str
    # Whether it speaks a provider's format from another's server.
    is_third_party: bool
    # Keeps `model` open. None for the model of a host's agent.
    client: Hold | None = None

    def calls_tools(self, cache: CapabilityCache) -> bool | None:
        """None where only trying can tell: a server may refuse tools, or ignore them."""
        if self.settings.tools is not None:
            return self.settings.tools
        # pydantic-ai's stand-in would call every file tool, with made-up arguments.
        if self.settings.name == "test":
            return False
        # Bedrock serves models of both kinds.
        is_mixed = self.wire in ("ollama", "other") or (self.wire == "bedrock" and "claude" not in self.name)
        if is_mixed or self.is_third_party:
            learned: bool | None = cache.get("everyone", "tools") or cache.get("actor", "tools")
            return learned
        return bool(self.model.profile.get("supports_tools", True))

    @property
    def name(self) -> str:
        return self.settings.name or self.model.model_name

    @property
    def identity(self) -> str:
        """The same in every process, and different for the same name on another server."""
        return hashlib.sha256(f"{self.wire} {self.name} {self.model.base_url}".encode()).hexdigest()


def token_budget(window: int | None = None) -> int:
    configured = agent_settings().max_context_tokens or _DEFAULT_CONTEXT_TOKENS
    return min(configured, int(window * WINDOW_SHARE)) if window else configured


def chat_model(settings: ModelSettings, model: Model | str | None = None) -> ChatModel:
    """`model` is that of the host's agent. It answers where `settings` name none."""
    client = None
    if isinstance(model, str) and not (settings.name or settings.factory):
        settings = settings.model_copy(update={"name": model})
    if settings.name or settings.factory:
        client = client_for(settings)
        model = client.model
    elif model is None or isinstance(model, str):
        raise ImproperlyConfigured('The "AGENT" has no model. Give it one, or set "MODEL".')
    wire = wire_format(model)
    profile = profile_for(wire, model.model_name)
    is_third_party = is_custom_server(settings) or is_compatible_server(model, wire)
    if settings.accepts is not None:
        profile = replace(profile, accepts=frozenset(settings.accepts))
    elif is_third_party:
        profile = replace(profile, accepts=CUSTOM_SERVER_TYPES)
    else:
        taken = (each for each in profile.accepts if all(_takes(one, each) for one in members(model)))
        profile = replace(profile, accepts=frozenset(taken))
    if model.system.startswith("azure"):
        profile = replace(profile, max_images=AZURE_MAX_IMAGES)
    profile = replace(profile, **settings.limits.model_dump(exclude_none=True))
    budget = settings.max_context_tokens or token_budget(_window_of(model, wire))
    fills_window = not settings.max_context_tokens and budget < token_budget()
    target = Target(profile, budget, settings.delivery, settings.allow_private_downloads, fills_window)
    return ChatModel(model, settings, target, wire, is_third_party, client)


def _takes(model: Model, content_type: str) -> bool:
    """By pydantic-ai's profile, which says yes wherever it knows nothing, and so can only narrow ours."""
    kind = content_type.partition("/")[0]
    kind = kind if kind in ("image", "audio", "video") else "document"
    profile: Mapping[str, Any] = model.profile
    # pydantic-ai uploads each document to xAI's Files API, where it stays out of any erasure's reach.
    if (kind, model.system) == ("document", "xai"):
        return False
    is_listed = content_type in profile.get(f"supported_{kind}_media_types", [content_type])
    return is_listed and profile.get(f"supports_{kind.replace('audio', 'audio_file')}_input", True)


def _window_of(model: Model, wire: str) -> int | None:
    address = urlsplit(model.base_url or "")
    is_ollama = wire == "ollama" or address.port == _OLLAMA_PORT
    in_its_cloud = address.hostname == "ollama.com" or model.model_name.endswith(("-cloud", ":cloud"))
    return _OLLAMA_WINDOW if is_ollama and not in_its_cloud else model.context_window
