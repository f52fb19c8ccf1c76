"""Whether a model has its SDK and its key, told without importing that SDK, which takes seconds."""

import os
from dataclasses import dataclass
from importlib.util import find_spec

from agora_agent.conf.model import ModelSettings


@dataclass(frozen=True)
class _Sdk:
    module: str
    # Our extra that installs it.
    extra: str
    # Empty where no key is needed, or where it has too many sources to tell.
    key_variables: tuple[str, ...] = ()


_OPENAI = _Sdk("openai", "openai", ("OPENAI_API_KEY", "OPENAI_BASE_URL"))
_SDKS = {
    "openai": _OPENAI,
    "openai-chat": _OPENAI,
    "openai-responses": _OPENAI,
    "openrouter": _Sdk("openai", "openai", ("OPENROUTER_API_KEY",)),
    **dict.fromkeys(["azure", "azure-responses", "litellm", "ollama", "vllm"], _Sdk("openai", "openai")),
    "anthropic": _Sdk("anthropic", "anthropic", ("ANTHROPIC_API_KEY",)),
    "google": _Sdk("google.genai", "google", ("GOOGLE_API_KEY", "GEMINI_API_KEY")),
    "google-cloud": _Sdk("google.genai", "google"),
}


def is_importable(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def _sdk_of(model: ModelSettings) -> _Sdk | None:
    return _SDKS.get((model.name or "").partition(":")[0])


def missing_extra(model: ModelSettings) -> str | None:
    sdk = _sdk_of(model)
    return sdk.extra if sdk and not is_importable(sdk.module) else None


def missing_key(model: ModelSettings) -> str | None:
    """The environment variable that should hold it."""
    sdk = _sdk_of(model)
    if not sdk or not sdk.key_variables or model.api_key or model.base_url:
        return None
    return None if any(map(os.environ.get, sdk.key_variables)) else sdk.key_variables[0]
