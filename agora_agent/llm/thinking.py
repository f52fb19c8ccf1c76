"""Signed thinking that a provider no longer takes. Slow to import.

Claude binds each block to the system prompt, the tools and the messages before it, and refuses the request
once any has changed. Such blocks are then left out, of later turns too.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai.messages import ModelMessage, ModelResponse, ThinkingPart

from agora_agent.llm.failures import is_refusal

_STALE = re.compile(r"bound to a different conversation|invalid .?signature.? in .?thinking", re.IGNORECASE)


def stale_until(error: Exception, sent: Sequence[ModelMessage]) -> float | None:
    """If the request was refused for its thinking, the time of its last response that had any."""
    errors = error.exceptions if isinstance(error, ExceptionGroup) else [error]
    if not (is_refusal(error) and any(_STALE.search(str(each)) for each in errors)):
        return None
    thinking = (message for message in sent if isinstance(message, ModelResponse) and _thinks(message))
    return max((response.timestamp.timestamp() for response in thinking), default=None)


def without_thinking(messages: list[ModelMessage], until: float) -> list[ModelMessage]:
    if not until:
        return messages
    return [
        replace(message, parts=[part for part in message.parts if not isinstance(part, ThinkingPart)])
        if isinstance(message, ModelResponse) and _thinks(message) and message.timestamp.timestamp() <= until
        else message
        for message in messages
    ]


def _thinks(response: ModelResponse) -> bool:
    return any(isinstance(part, ThinkingPart) for part in response.parts)
