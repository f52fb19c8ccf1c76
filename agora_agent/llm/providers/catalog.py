"""The models that a send may pick. It imports no SDK, which would take seconds."""

import os
from importlib.util import find_spec

from agora_agent._internal.logs import logger
from agora_agent.conf import DEFAULT_MODEL_KEY, offered_models, transcriber_settings
from agora_agent.conf.model import ModelSettings
from agora_agent.documents.formats import RECORDING_TYPES
from agora_agent.llm.providers.limits import WIRES, profile_for
from agora_agent.schemas.responses import Catalog, Model
from agora_agent.values import Actor

_PROVIDER_LABELS = {"openai": "OpenAI", "openai-chat": "OpenAI Chat", "openrouter": "OpenRouter"}


_ON_OPENAIS_SDK = "openai openai-chat openai-responses openrouter azure azure-responses litellm ollama vllm"
# By provider. Our extra that installs it has the name of its top package.
_SDKS = {
    **dict.fromkeys(_ON_OPENAIS_SDK.split(), "openai"),
    "anthropic": "anthropic",
    **dict.fromkeys(["google", "google-cloud"], "google.genai"),
}
# The others need no key, or have too many sources for one to tell.
_KEY_VARIABLES = {
    **dict.fromkeys(["openai", "openai-chat", "openai-responses"], ("OPENAI_API_KEY", "OPENAI_BASE_URL")),
    "openrouter": ("OPENROUTER_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "google": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
}


def catalog(actor: Actor) -> Catalog:
    models_of_actor = offered_models(actor)
    offered, default, default_key = models_of_actor.by_key, models_of_actor.default, None
    if default is not None:
        default_key = next(
            (key for key, model in offered.items() if model.is_same_as(default)), DEFAULT_MODEL_KEY
        )
        offered = {default_key: default} | offered
    providers: dict[str, list[Model]] = {}
    for key, model in offered.items():
        provider, _, name = (model.name or f"custom:{key}").partition(":")
        entry: Model = {"id": key, "label": model.label or name or key, "available": _is_available(model)}
        providers.setdefault(provider, []).append(entry)
    return {
        "providers": [
            {"id": provider, "label": _PROVIDER_LABELS.get(provider) or provider.title(), "models": models}
            for provider, models in providers.items()
        ],
        "default": default_key,
    }


def recording_types(actor: Actor) -> frozenset[str]:
    """Those that can reach one of the actor's models."""
    if transcriber_settings(actor):
        return RECORDING_TYPES
    offered, taken = offered_models(actor), set[str]()
    for model in filter(None, [offered.default, *offered.by_key.values()]):
        provider, _, name = (model.name or "").partition(":")
        if model.accepts is not None:
            taken.update(model.accepts)
        elif provider in WIRES and not model.base_url:
            taken.update(profile_for(WIRES[provider], name).accepts)
    return RECORDING_TYPES & taken


def missing_extra(model: ModelSettings) -> str | None:
    sdk = _SDKS.get(_provider_of(model))
    return sdk.partition(".")[0] if sdk and not is_importable(sdk) else None


def is_importable(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def _is_available(model: ModelSettings) -> bool:
    variables = _KEY_VARIABLES.get(_provider_of(model))
    if extra := missing_extra(model):
        logger.warning('%s is not available without the "%s" extra.', model.path, extra)
    elif variables and not (model.api_key or model.base_url or any(map(os.environ.get, variables))):
        logger.warning('%s is not available without "API_KEY" or %s.', model.path, variables[0])
    else:
        return True
    return False


def _provider_of(model: ModelSettings) -> str:
    return (model.name or "").partition(":")[0]
