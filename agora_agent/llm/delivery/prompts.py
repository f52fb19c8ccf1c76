"""Reading and rewriting the user's side of pydantic-ai's messages. Slow to import."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

from pydantic_ai import messages as pai

from agora_agent.llm.delivery.references import media_id_of
from agora_agent.llm.delivery.sent import Native, kind_of

_URL_PARTS: dict[str, Any] = {
    "image": pai.ImageUrl,
    "audio": pai.AudioUrl,
    "video": pai.VideoUrl,
    "file": pai.DocumentUrl,
}


def items_of(prompt: pai.UserPromptPart) -> Sequence[pai.UserContent]:
    return [prompt.content] if isinstance(prompt.content, str) else prompt.content


def prompts_in(message: pai.ModelMessage) -> list[pai.UserPromptPart]:
    return [part for part in message.parts if isinstance(part, pai.UserPromptPart)]


def references_in(messages: Sequence[pai.ModelMessage]) -> list[pai.TextContent]:
    return [
        cast(pai.TextContent, item)
        for message in messages
        for prompt in prompts_in(message)
        for item in items_of(prompt)
        if media_id_of(item)
    ]


def media_ids_in(messages: Sequence[pai.ModelMessage]) -> list[str]:
    return [reference.metadata["media_id"] for reference in references_in(messages)]


def questions_in(messages: Sequence[pai.ModelMessage]) -> Iterator[tuple[int, str]]:
    """The person's messages by index, newest first. The files that a tool gave are not one."""
    for index in reversed(range(len(messages))):
        if prompts := prompts_in(messages[index]):
            text = " ".join(item for item in items_of(prompts[-1]) if isinstance(item, str))
            if text or not any(isinstance(part, pai.ToolReturnPart) for part in messages[index].parts):
                yield index, text


def texts_in(message: pai.ModelMessage) -> Iterator[str]:
    """All that costs tokens, but for the files."""
    for part in message.parts:
        if isinstance(part, pai.UserPromptPart):
            items = (getattr(item, "content", item) for item in items_of(part) if not media_id_of(item))
            yield from (item for item in items if isinstance(item, str) and item)
        elif isinstance(part, pai.BaseToolCallPart):
            yield f"{part.tool_name} {part.args_as_json_str()}"
        elif isinstance(part, pai.BaseToolReturnPart):
            yield part.model_response_str()
        elif (content := getattr(part, "content", None)) and not isinstance(part, pai.FilePart):
            yield str(content)


def native_content(part: Native, data: bytes) -> pai.UserContent:
    if part.url:
        url_part = _URL_PARTS[kind_of(part.content_type)]
        return cast(pai.UserContent, url_part(part.url, media_type=part.content_type))
    return pai.BinaryContent(data, media_type=part.content_type)


def with_items(prompt: pai.UserPromptPart, items: Sequence[pai.UserContent]) -> pai.UserPromptPart:
    # Anthropic refuses a blank text block, and text-only servers may refuse content that is a list.
    kept = [item for item in items if not isinstance(item, str) or item.strip()]
    texts = [item for item in kept if isinstance(item, str)]
    return replace(prompt, content="\n\n".join(texts) if len(texts) == len(kept) else kept)


def append_merged(messages: list[pai.ModelMessage], request: pai.ModelRequest) -> None:
    """Many chat templates insist that roles alternate."""
    parts: list[pai.ModelRequestPart] = []
    if messages and isinstance(messages[-1], pai.ModelRequest):
        parts += cast(pai.ModelRequest, messages.pop()).parts
    for part in request.parts:
        if not isinstance(part, pai.UserPromptPart):
            parts.append(part)
        elif parts and isinstance(last := parts[-1], pai.UserPromptPart):
            parts[-1] = with_items(last, [*items_of(last), *items_of(part)])
        elif part.content:
            parts.append(part)
    messages.append(replace(request, parts=parts))
