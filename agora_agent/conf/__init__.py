"""`settings.AGORA_AGENT`, typed. It is read on each use, so `override_settings` works."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.conf import settings as django_settings
from django.utils.functional import Promise

from agora_agent.conf import model as model_parsers
from agora_agent.conf import parsers as p
from agora_agent.conf.section import Key, Section
from agora_agent.errors import AgentError
from agora_agent.files import DEFAULT_TEXT_ENCODINGS
from agora_agent.values import Actor

DEFAULT_MODEL_KEY = "default"
_DEFAULT_RATES = {"upload": "600/min", "chat": "120/min"}


def _quota(value: Any, name: str) -> Callable[[Actor], int | None]:
    if isinstance(value, str) or callable(value):
        return p.function(value, name)
    limit = p.optional(p.count)(value, name)
    return lambda actor: limit


def _system_prompt(value: Any, name: str) -> Callable[[Actor], str | None]:
    if value is None or isinstance(value, str | Promise):
        return lambda actor: str(value or "")
    return p.function(p.known_keys(value, name, ["FACTORY"]).get("FACTORY"), f'{name}["FACTORY"]')


def _token_quota(value: Any, name: str) -> Callable[[Actor], tuple[int, int] | None]:
    """Tokens, and the seconds that they are for."""
    parse = p.optional(p.rate)
    if callable(value) or (isinstance(value, str) and "/" not in value):
        quota_of = p.function(value, name)
        return lambda actor: parse(quota_of(actor), f"What {name} returned")
    quota = parse(value, name)
    return lambda actor: quota


def _extractors(value: Any, name: str) -> dict[str, Callable[..., str]]:
    return {
        p.content_type(content_type, f"A key of {name}"): p.function(extractor, f'{name}["{content_type}"]')
        for content_type, extractor in p.mapping(value, name).items()
    }


class AttachmentSettings(Section):
    backend = Key(p.function, "agora_agent.stores.MediaStore")
    storage = Key(p.text, "default")
    max_bytes = Key(p.positive, 20 * 1024 * 1024)
    allowed_content_types = Key(p.optional(p.list_of(p.content_type)))
    convert_content_types = Key(p.optional(p.list_of(p.content_type)))
    read_content_types = Key(p.optional(p.list_of(p.content_type)))
    extractors = Key(_extractors, {})
    max_per_message = Key(p.positive, 10)
    collection = Key(
        p.matching(
            r"(?a)(?=.{1,64}$)\w[\w.-]*(/\w[\w.-]*)*", "a folder name of up to 64 letters, digits or -_./"
        ),
        "agent-attachments",
    )
    owner_type = Key(p.matching(r".{1,64}", "a string of 1 to 64 characters"), "agent-actor")
    visibility = Key(p.one_of("private", "public"), "private")
    url_expires_in = Key(p.positive, 3600)
    resolve_url = Key(p.optional(p.function))
    can_access = Key(p.optional(p.function))
    references = Key(p.optional(p.list_of(p.function)))
    validators = Key(p.list_of(p.function), ())
    quota_bytes = Key(_quota)
    text_encodings = Key(p.encodings, DEFAULT_TEXT_ENCODINGS)
    resumable = Key(p.boolean, False)
    direct = Key(p.boolean, False)
    upload_expires_in = Key(p.positive, 86400)


def _rate_limits(value: Any, name: str) -> dict[str, tuple[int, int] | None]:
    """None lifts them all."""
    if value is None:
        return dict.fromkeys(_DEFAULT_RATES)
    rates = _DEFAULT_RATES | dict(p.known_keys(value, name, _DEFAULT_RATES))
    return {scope: p.optional(p.rate)(rate, f'{name}["{scope}"]') for scope, rate in rates.items()}


class TracingSettings(Section):
    log_data = Key(p.boolean, False)
    payloads = Key(p.boolean, True)
    sinks = Key(p.list_of(p.function), ("agora_agent.tracing.database_sink",))


class AgentSettings(Section):
    model = Key(p.optional(model_parsers.model))
    models = Key(model_parsers.models, {})
    models_for = Key(p.optional(p.function))
    agent = Key(p.optional(p.imported))
    deps = Key(p.optional(p.function))
    file_tools = Key(p.boolean, True)
    token_quota = Key(_token_quota)
    system_prompt = Key(_system_prompt)
    actors_of_user = Key(p.optional(p.function))
    actor_resolver = Key(p.function, "agora_agent.actors.user_actor")
    permission_classes = Key(p.list_of(p.function), ())
    rate_limits = Key(_rate_limits, {})
    max_message_chars = Key(p.positive, 200_000)
    max_context_tokens = Key(p.optional(p.positive))
    token_counter = Key(p.function, "agora_agent.content.default_token_counter")
    count_media_tokens = Key(p.boolean, False)
    tracing = Key(p.optional(TracingSettings))
    turn_timeout = Key(p.positive, 900)
    runner = Key(p.one_of("local", "celery"), "local")
    redis_url = Key(p.optional(p.matching(r"(rediss?|unix)://\S+", "a redis://, rediss:// or unix:// URL")))
    attachments = Key(p.optional(AttachmentSettings))


def agent_settings() -> AgentSettings:
    return AgentSettings(getattr(django_settings, "AGORA_AGENT", {}), "AGORA_AGENT")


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
    by_key: dict[str, model_parsers.ModelSettings]
    default: model_parsers.ModelSettings | None


def offered_models(actor: Actor) -> OfferedModels:
    settings = agent_settings()
    if models_for := settings.models_for:
        by_key = model_parsers.models(models_for(actor), 'What "MODELS_FOR" returned')
        return OfferedModels(by_key, next(iter(by_key.values()), None))
    # With neither a name nor a factory, it stands for the model that the host's agent has.
    agents_own = model_parsers.ModelSettings({}, settings.path) if settings.raw.get("AGENT") else None
    return OfferedModels(settings.models, settings.model or agents_own)


def model_settings(actor: Actor, key: str = "") -> model_parsers.ModelSettings:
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
