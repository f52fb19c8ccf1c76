"""Which wire format a pydantic-ai model speaks, also through wrappers and chains of fallback models."""

from typing import Any

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.models.instrumented import InstrumentedModel

# Each of these says why every whole answer ended.
_GIVES_A_REASON = ("anthropic", "anthropic-cloud", "bedrock", "gemini", "vertex", "openai-responses")


def cut_by(response: ModelResponse, model: Model) -> str:
    """One of "length", "content_filter" and "error", or "" for a whole response."""
    reason, wire = response.finish_reason, wire_format(author_of(response, model))
    if response.state == "suspended":
        # The provider paused, as in a long web search, and pydantic-ai asks for the rest.
        return ""
    if reason in ("length", "content_filter", "error"):
        return reason
    if response.state in ("incomplete", "interrupted") or (reason is None and wire in _GIVES_A_REASON):
        return "error"
    if wire in ("openai-chat", "ollama") and "finish_reason" not in (response.provider_details or {}):
        # pydantic-ai reports "stop", for the servers that never give a reason. Those do end with a count.
        return "" if response.usage.input_tokens else "error"
    return ""


def wire_format(model: Any) -> str:
    """A key of `PROFILES`. By class name, since importing a class needs its provider's SDK."""
    while hasattr(model, "wrapped"):
        model = model.wrapped
    classes = {cls.__name__ for cls in type(model).__mro__}
    if "OpenAIResponsesModel" in classes:
        return "openai-responses"
    if "OpenAIChatModel" in classes:
        return "ollama" if model.system == "ollama" else "openai-chat"
    if "AnthropicModel" in classes:
        client = type(model.client).__name__
        return "anthropic-cloud" if "Bedrock" in client or "Vertex" in client else "anthropic"
    if "GoogleModel" in classes:
        return "vertex" if model.client.vertexai else "gemini"
    if "GoogleInteractionsModel" in classes:
        return "gemini"
    if "BedrockConverseModel" in classes:
        return "bedrock"
    return "other"


def members(model: Any) -> list[Model]:
    """The models that may serve a request to it: itself, or those of its fallback chain."""
    while hasattr(model, "wrapped"):
        model = model.wrapped
    return [each for link in model.models for each in members(link)] if hasattr(model, "models") else [model]


def records_content(model: Any) -> bool:
    """Whether it, or a model inside it, writes what it is sent to spans."""
    if isinstance(model, InstrumentedModel) and model.instrumentation_settings.include_content:
        return True
    inner = [model.wrapped] if hasattr(model, "wrapped") else getattr(model, "models", ())
    return any(map(records_content, inner))


def author_of(response: ModelResponse, model: Model) -> Model:
    """A provider may answer with a longer name than it was asked for, such as one with a date."""
    return max(
        members(model),
        key=lambda each: (
            each.system == response.provider_name,
            len(each.model_name) * (response.model_name or "").startswith(each.model_name),
        ),
    )
