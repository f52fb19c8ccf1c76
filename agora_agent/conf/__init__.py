"""`settings.AGORA_AGENT`, typed. It is parsed again whenever it changes, so `override_settings` works."""

from dataclasses import dataclass
from typing import Any

from django.conf import settings as django_settings
from pydantic import TypeAdapter

from agora_agent.conf.model import ModelSettings, model, models
from agora_agent.conf.sections import ROOT, AgentSettings, AttachmentSettings, TracingSettings
from agora_agent.conf.types import SettingError, parse
from agora_agent.errors import AgentError
from agora_agent.values import Actor

__all__ = [
    "DEFAULT_MODEL_KEY",
    "AgentSettings",
    "AttachmentSettings",
    "SettingError",
    "TracingSettings",
    "agent_settings",
    "attachment_settings",
    "model_settings",
    "offered_models",
    "transcriber_settings",
]

DEFAULT_MODEL_KEY = "default"

_SETTINGS = TypeAdapter(AgentSettings)
_last_parsed: tuple[Any, AgentSettings] | None = None


def agent_settings() -> AgentSettings:
    global _last_parsed
    raw, last = getattr(django_settings, ROOT, {}), _last_parsed
    if last is None or last[0] != raw:
        last = _last_parsed = _snapshot(raw), parse(_SETTINGS, raw, ROOT)
    return last[1]


def _snapshot(value: Any) -> Any:
    """Copies the containers, so that a change made in place is seen, and none of the host's objects."""
    if isinstance(value, dict):
        return {key: _snapshot(item) for key, item in value.items()}
    return [_snapshot(item) for item in value] if isinstance(value, list) else value


def attachment_settings() -> AttachmentSettings:
    attachments = agent_settings().attachments
    if attachments is None:
        raise AgentError(
            "attachments_disabled",
            'Attachments are off. The site turns them on with the "ATTACHMENTS" setting.',
        )
    return attachments


@dataclass(frozen=True)
class OfferedModels:
    by_key: dict[str, ModelSettings]
    default: ModelSettings | None


def offered_models(actor: Actor) -> OfferedModels:
    settings = agent_settings()
    if models_for := settings.models_for:
        by_key = models(models_for(actor), 'What "MODELS_FOR" returned')
        return OfferedModels(by_key, next(iter(by_key.values()), None))
    agents_own = None if settings.agent_as_written is None else ModelSettings()
    return OfferedModels(settings.models, settings.model or agents_own)


def transcriber_settings(actor: Actor | None) -> ModelSettings | None:
    chosen = agent_settings().transcriber
    if not callable(chosen):
        return chosen
    if (returned := actor and chosen(actor)) is None:
        return None
    is_built = hasattr(returned, "transcribe")
    return model({"FACTORY": lambda: returned} if is_built else returned, 'What "TRANSCRIBER" returned')


def model_settings(actor: Actor, key: str = "") -> ModelSettings:
    """The model that the actor picked by `key`, or their default when they picked none."""
    offered = offered_models(actor)
    if key in offered.by_key:
        return offered.by_key[key]
    default = offered.default
    if key and (key != DEFAULT_MODEL_KEY or default is None):
        raise AgentError(
            "model_not_allowed",
            'That model is not offered here. Pick a key of "MODELS", as GET models lists them.',
        )
    if default is None:
        raise AgentError(
            "model_not_configured", 'No model is set. The site names one with the "MODEL" setting.'
        )
    return default
