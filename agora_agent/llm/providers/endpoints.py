"""Builds pydantic-ai models from settings, and tells a provider's own address from another server's."""

import inspect
import re
from contextlib import suppress
from functools import cache, partial
from typing import Any, cast
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.providers.gateway import gateway_provider

from agora_agent.conf.model import ModelSettings
from agora_agent.llm.providers.wire_formats import members, wire_format

# Given no key, an SDK takes the environment's.
_NO_KEY = "no-key"
_ADDRESS_PARAMETERS = ("base_url", "azure_endpoint", "api_base")
# For providers with more than one address. Anyone can have a name under amazonaws.com or azure.com.
_OWN_HOSTS = {
    "openai": r"(\w+\.)?api\.openai\.com",
    "azure": r"[\w.-]+\.(openai|cognitiveservices|services\.ai|models\.ai)\.azure\.(com|us|cn)",
    "bedrock": r"([\w-]+\.)?bedrock[\w-]*\.[a-z]{2}(-[a-z]+)+-\d\.((vpce\.)?amazonaws\.com|api\.aws)",
    "google": r"(generativelanguage|([\w-]+-)?aiplatform(\.\w+\.rep)?)\.googleapis\.com",
    "ollama": r"ollama\.com",
}


def build(settings: ModelSettings) -> Model:
    if factory := settings.factory:
        model = factory()
        if not isinstance(model, Model):
            raise ImproperlyConfigured(f'{settings.path}["FACTORY"] must return a pydantic-ai Model.')
        return model
    name = cast(str, settings.name)
    if settings.base_url or settings.api_key:
        return infer_model(name, provider_factory=partial(provider_for, settings))
    return infer_model(name)


def is_custom_server(settings: ModelSettings) -> bool:
    """Whether `BASE_URL` leads somewhere other than to the provider that the name begins with."""
    url = settings.base_url
    return bool(url and settings.name and not _is_own_address(settings.name.partition(":")[0], url))


@cache
def _default_host(provider: str) -> str | None:
    # Some have none, such as vLLM.
    with suppress(UserError, TypeError):
        url: str = _provider_maker(provider)(api_key=_NO_KEY).base_url
        return urlsplit(url).hostname
    return None


def _is_own_address(provider: str, url: str) -> bool:
    address = urlsplit(url)
    if address.scheme != "https" or not address.hostname:
        return False
    if hosts := _OWN_HOSTS.get(provider.partition("-")[0]):
        return bool(re.fullmatch(hosts, address.hostname))
    return address.hostname == _default_host(provider)


def _provider_maker(provider: str) -> Any:
    if provider.startswith("gateway/"):
        return partial(gateway_provider, provider)
    return infer_provider_class(provider)


def provider_for(settings: ModelSettings, provider: str) -> Provider[Any]:
    make, options = _provider_maker(provider), {}
    key = settings.api_key or (_NO_KEY if is_custom_server(settings) else None)
    if provider == "bedrock" and key == _NO_KEY:
        return cast(Provider[Any], make(bedrock_client=_unsigned_bedrock(settings)))
    parameters = inspect.signature(make).parameters
    for setting, value, names in (
        ("BASE_URL", settings.base_url, _ADDRESS_PARAMETERS),
        ("API_KEY", key, ("api_key", "token")),
    ):
        if value and (name := next((name for name in names if name in parameters), None)):
            options[name] = value
        elif value:
            raise ImproperlyConfigured(
                f'{settings.path} cannot give "{provider}:" a "{setting}". Build the model in a "FACTORY".'
            )
    return cast(Provider[Any], make(**options))


def _unsigned_bedrock(settings: ModelSettings) -> Any:
    """A signature would hand the server the environment's key id and session token."""
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config

    config = Config(signature_version=UNSIGNED, read_timeout=settings.timeout)
    return boto3.Session().client("bedrock-runtime", endpoint_url=settings.base_url, config=config)


def default_settings(model: Model) -> dict[str, Any]:
    """Of a request. Whatever the host sets, on its model, its agent or in `SETTINGS`, goes over these."""
    defaults: dict[str, Any] = {}
    for each in (chain := members(model)):
        wire = wire_format(each)
        if wire == "openai-responses" or (wire == "openai-chat" and _is_openai(each)):
            # Or the provider keeps a copy of each file, which no erasure of ours would reach.
            defaults["openai_store"] = False
        if not wire.startswith("openai") or each.system == "openrouter":
            # OpenAI caches unasked. pydantic-ai ignores this for the others that do.
            defaults["cache"] = True
    hosts = {name for each in chain for name in each.settings or ()}
    return {name: value for name, value in defaults.items() if name not in hosts}


def _is_openai(model: Model) -> bool:
    return _is_own_address("openai", model.base_url or "")


def is_compatible_server(model: Model, wire: str) -> bool:
    """Speaks OpenAI's chat format without being OpenAI, however its address was set."""
    return wire == "openai-chat" and not (model.system == "azure" or _is_openai(model))
