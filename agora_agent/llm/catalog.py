"""The models that a send may pick, and the recordings that can reach them."""

from agora_agent._internal.logs import logger
from agora_agent.conf import DEFAULT_MODEL_KEY, offered_models, transcriber_settings
from agora_agent.conf.model import ModelSettings
from agora_agent.documents.formats import RECORDING_TYPES
from agora_agent.llm.profiles import WIRES, profile_for
from agora_agent.llm.sdks import missing_extra, missing_key
from agora_agent.schemas.responses import Catalog, Model
from agora_agent.values import Actor

_PROVIDER_LABELS = {"openai": "OpenAI", "openai-chat": "OpenAI Chat", "openrouter": "OpenRouter"}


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
    """From the settings alone, since an upload must not wait for pydantic-ai's import."""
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


def _is_available(model: ModelSettings) -> bool:
    if extra := missing_extra(model):
        logger.warning('%s is not available without the "%s" extra.', model.path, extra)
    elif variable := missing_key(model):
        logger.warning('%s is not available without "API_KEY" or %s.', model.path, variable)
    else:
        return True
    return False
