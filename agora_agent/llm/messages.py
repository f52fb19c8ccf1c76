"""Reading and changing pydantic-ai's messages. Stored ones name a file by id, never by URL or bytes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

from pydantic_ai import messages as pai

from agora_agent.llm.delivery.plan import MediaPart, label_for
from agora_agent.models import Media


def reference(media: Media, view: MediaPart | None = None) -> pai.TextContent:
    """`view` is a picture that the model asked for: of a page, a region, a moment or the whole image."""
    time = {"seconds": view.seconds} if view and view.seconds is not None else {}
    viewed = {"view": {"page": view.page, "region": view.region, **time}} if view else {}
    return pai.TextContent(
        label_for(media.name, media.content_type), metadata={"media_id": media.id, **viewed}
    )


def media_id_of(item: object) -> str | None:
    if isinstance(item, pai.TextContent) and isinstance(item.metadata, dict):
        return item.metadata.get("media_id")
    return None


def items_of(prompt: pai.UserPromptPart) -> Sequence[pai.UserContent]:
    return [prompt.content] if isinstance(prompt.content, str) else prompt.content


def references_in(parts: Iterable[object]) -> Iterator[tuple[str, MediaPart | None]]:
    """Each media id, with its view."""
    for item in (item for part in parts if isinstance(part, pai.UserPromptPart) for item in items_of(part)):
        if media_id := media_id_of(item):
            view = cast(pai.TextContent, item).metadata.get("view")
            yield media_id, view and MediaPart(**view | {"region": view["region"] and tuple(view["region"])})


def question_in(message: pai.ModelMessage) -> str | None:
    """The person's words. The files that a tool gave are no question."""
    if not (prompts := [part for part in message.parts if isinstance(part, pai.UserPromptPart)]):
        return None
    text = text_of(prompts[-1])
    return text if text or not any(results_in([message])) else None


def text_of(part: pai.ModelRequestPart | pai.ModelResponsePart) -> str:
    """All of it but its files."""
    if isinstance(part, pai.UserPromptPart):
        items = (getattr(item, "content", item) for item in items_of(part) if not media_id_of(item))
        return "\n".join(item for item in items if isinstance(item, str) and item)
    if isinstance(part, pai.BaseToolCallPart):
        return f"{part.tool_name}({part.args if isinstance(part.args, str) else part.args_as_json_str()})"
    if isinstance(part, pai.BaseToolReturnPart):
        return part.model_response_str()
    return "" if isinstance(part, pai.FilePart) else str(getattr(part, "content", None) or "")


def append_merged(messages: list[pai.ModelMessage], request: pai.ModelRequest) -> None:
    """Many chat templates insist that roles alternate."""
    parts: list[pai.ModelRequestPart] = []
    if follows_one := bool(messages) and isinstance(messages[-1], pai.ModelRequest):
        parts += cast(pai.ModelRequest, messages.pop()).parts
    for part in request.parts:
        if not isinstance(part, pai.UserPromptPart):
            parts.append(part)
        elif parts and isinstance(last := parts[-1], pai.UserPromptPart):
            parts[-1] = with_items(last, [*items_of(last), *items_of(part)])
        elif part.content:
            parts.append(part)
    is_changed = follows_one or len(parts) != len(request.parts)
    messages.append(replace(request, parts=parts) if is_changed else request)


def with_items(prompt: pai.UserPromptPart, items: Sequence[pai.UserContent]) -> pai.UserPromptPart:
    # Anthropic refuses a blank text block, and text-only servers may refuse content that is a list.
    kept = [item for item in items if not isinstance(item, str) or item.strip()]
    texts = [item for item in kept if isinstance(item, str)]
    return replace(prompt, content="\n\n".join(texts) if len(texts) == len(kept) else kept)


def storable(value: Any) -> Any:
    """JSON that PostgreSQL takes: it refuses NUL, half a surrogate pair, and NaN."""
    if isinstance(value, str):
        return value.replace("\0", "").encode(errors="replace").decode()
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [storable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def calls_in(messages: Iterable[pai.ModelMessage]) -> Iterator[pai.ToolCallPart]:
    return (part for message in messages for part in message.parts if isinstance(part, pai.ToolCallPart))


def results_in(messages: Iterable[pai.ModelMessage]) -> Iterator[pai.ToolReturnPart]:
    return (part for message in messages for part in message.parts if isinstance(part, pai.ToolReturnPart))


def without_tool_parts(messages: Sequence[pai.ModelMessage]) -> list[pai.ModelMessage]:
    """Calls and results as text. A model with no tools may refuse a history in which another used them."""

    def as_text(part: Any) -> Any:
        if isinstance(part, pai.ToolCallPart):
            return pai.TextPart(f"(Called {text_of(part)})")
        if isinstance(part, pai.ToolReturnPart):
            return pai.UserPromptPart(f"(Result of {part.tool_name}: {text_of(part)})")
        return part

    if not any(calls_in(messages)):
        return list(messages)
    plain: list[pai.ModelMessage] = []
    for message in messages:
        parts = list(map(as_text, message.parts))
        if isinstance(message, pai.ModelRequest):
            append_merged(plain, replace(message, parts=parts))
        else:
            plain.append(replace(message, parts=parts))
    return plain
