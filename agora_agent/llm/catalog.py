"""The models that a send may pick."""

from logging import getLogger
from typing import Any

from agora_agent._internal.redaction import describe
from agora_agent.conf import DEFAULT_MODEL_KEY, agent_settings
from agora_agent.conf.model import ModelSettings
from agora_agent.llm.targets import chat_model

logger = getLogger("agora_agent")

_PROVIDER_LABELS = {"openai": "OpenAI", "openai-chat": "OpenAI Chat", "openrouter": "OpenRouter"}


def catalog() -> dict[str, Any]:
    settings = agent_settings()
    offered, default, default_key = settings.models, settings.model, None
    if default is not None:
        default_key = next(
            (key for key, model in offered.items() if model.raw == default.raw), DEFAULT_MODEL_KEY
        )
        offered = {default_key: default} | offered
    providers: dict[str, list[dict[str, Any]]] = {}
    for key, model in offered.items():
        provider, _, name = (model.name or f"custom:{key}").partition(":")
        entry = {"id": key, "label": model.label or name or key, "available": _is_available(model)}
        providers.setdefault(provider, []).append(entry)
    return {
        "providers": [
            {"id": provider, "label": _PROVIDER_LABELS.get(provider) or provider.title(), "models": models}
            for provider, models in providers.items()
        ],
        "default": default_key,
    }


def _is_available(model: ModelSettings) -> bool:
    """Whether its SDK and key are there. A factory is not called for this: it may load a model."""
    try:
        return bool(model.factory or chat_model(model))
    except Exception as error:
        logger.warning("%s is not available: %s", model.path, describe(error))
        return False
