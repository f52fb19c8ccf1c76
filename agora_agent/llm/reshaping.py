"""Changes to a request that plain servers need. Slow to import."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from pydantic_ai import messages as pai

from agora_agent.llm.delivery.prompts import items_of
from agora_agent.llm.traces import call_as_text


def without_tool_parts(messages: Sequence[pai.ModelMessage]) -> list[pai.ModelMessage]:
    """Calls and results as text. A model with no tools may refuse a history in which another used them."""

    def said(part: pai.ModelResponsePart) -> pai.ModelResponsePart:
        return pai.TextPart(f"(Called {call_as_text(part)})") if isinstance(part, pai.ToolCallPart) else part

    def told(part: pai.ModelRequestPart) -> pai.ModelRequestPart:
        if isinstance(part, pai.ToolReturnPart):
            return pai.UserPromptPart(f"(Result of {part.tool_name}: {part.model_response_str()})")
        return part

    return [
        replace(message, parts=list(map(told, message.parts)))
        if isinstance(message, pai.ModelRequest)
        else replace(message, parts=list(map(said, message.parts)))
        for message in messages
    ]


def alternating(messages: Sequence[pai.ModelMessage]) -> list[pai.ModelMessage]:
    """Joins neighbouring requests, and prompts. Many chat templates insist that roles alternate."""
    joined: list[pai.ModelMessage] = []
    for message in messages:
        if isinstance(message, pai.ModelRequest):
            earlier = joined.pop().parts if joined and isinstance(joined[-1], pai.ModelRequest) else []
            message = replace(message, parts=_with_prompts_joined([*earlier, *message.parts]))
        joined.append(message)
    return joined


def _with_prompts_joined(parts: Sequence[Any]) -> list[pai.ModelRequestPart]:
    joined: list[pai.ModelRequestPart] = []
    for part in parts:
        if joined and type(last := joined[-1]) is type(part) is pai.UserPromptPart:
            items = [*items_of(cast(pai.UserPromptPart, last)), *items_of(part)]
            texts = [item for item in items if isinstance(item, str)]
            # Text-only servers may refuse content that is a list.
            joined[-1] = pai.UserPromptPart("\n\n".join(texts) if len(texts) == len(items) else items)
        else:
            joined.append(part)
    return joined
