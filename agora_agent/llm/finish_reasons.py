"""How a request ended: whole, cut short, or past the model's window. Slow to import."""

import re

from pydantic_ai.exceptions import ModelAPIError, ModelContextWindowExceededError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model

from agora_agent.llm.providers import author_of, wire_format

# Each of these says why every whole answer ended.
_GIVES_A_REASON = ("anthropic", "anthropic-cloud", "bedrock", "gemini", "vertex", "openai-responses")
# llama.cpp's and LM Studio's words, which pydantic-ai does not know.
_OVERFLOW = re.compile(
    r"exceed_context_size_error|exceeds the available context size|Context size has been exceeded"
)
# As OpenAI and vLLM, Claude, Gemini and llama.cpp state it.
_WINDOW = re.compile(
    r"(?:maximum context length is |tokens > |tokens allowed \(?|available context size \()(\d{3,9})"
)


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


def is_overflow(error: BaseException) -> bool:
    if isinstance(error, ExceptionGroup):
        # From a chain of fallback models, each of which failed.
        return any(map(is_overflow, error.exceptions))
    return isinstance(error, ModelContextWindowExceededError) or (
        isinstance(error, ModelAPIError) and bool(_OVERFLOW.search(str(error)))
    )


def stated_window(overflow: BaseException) -> int | None:
    """The model's window in its own tokens, if the refusal says."""
    found = _WINDOW.search(str(overflow))
    return int(found[1]) if found else None
