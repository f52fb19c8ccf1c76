"""Files in pydantic-ai's messages. Stored ones name a file by id, never by URL or bytes. Slow to import."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

from pydantic_ai import messages as pai

from agora_agent.llm.delivery.plan import MediaPart, kind_of, label_for
from agora_agent.llm.delivery.render import RenderedFile, RenderedPart
from agora_agent.models import Media

_URL_PARTS: dict[str, Any] = {
    "image": pai.ImageUrl,
    "audio": pai.AudioUrl,
    "video": pai.VideoUrl,
    "file": pai.DocumentUrl,
}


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


def references_in(message: pai.ModelMessage) -> Iterator[tuple[str, MediaPart | None]]:
    """Each media id, with its view."""
    for prompt in message.parts:
        for item in items_of(prompt) if isinstance(prompt, pai.UserPromptPart) else ():
            if media_id := media_id_of(item):
                view = cast(pai.TextContent, item).metadata.get("view")
                yield (
                    media_id,
                    view and MediaPart(**view | {"region": view["region"] and tuple(view["region"])}),
                )


def question_in(message: pai.ModelMessage) -> str | None:
    """The person's words. The files that a tool gave are no question."""
    if not (prompts := [part for part in message.parts if isinstance(part, pai.UserPromptPart)]):
        return None
    text = " ".join(item for item in items_of(prompts[-1]) if isinstance(item, str))
    return text if text or not any(isinstance(part, pai.ToolReturnPart) for part in message.parts) else None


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


def content_of(files: Iterable[RenderedFile]) -> list[pai.UserContent]:
    return [part if isinstance(part, str) else _media(part) for file in files for part in file.labelled]


def with_files(request: pai.ModelRequest, files: Sequence[RenderedFile]) -> pai.ModelRequest:
    """Each in the place of its reference. A reference to none of the thread's files stays a label."""
    if all(
        not isinstance(part, pai.UserPromptPart) or isinstance(part.content, str) for part in request.parts
    ):
        return request
    waiting = list(files)

    def filled(item: pai.UserContent) -> list[pai.UserContent]:
        if not (isinstance(item, pai.TextContent) and (media_id := media_id_of(item))):
            return [item]
        return content_of([waiting.pop(0)]) if waiting and waiting[0].id == media_id else [item.content]

    parts = [
        _with_items(part, [new for item in part.content for new in filled(item)])
        if isinstance(part, pai.UserPromptPart) and not isinstance(part.content, str)
        else part
        for part in request.parts
    ]
    return replace(request, parts=parts)


def append_merged(messages: list[pai.ModelMessage], request: pai.ModelRequest) -> None:
    """Many chat templates insist that roles alternate."""
    parts: list[pai.ModelRequestPart] = []
    if follows_one := bool(messages) and isinstance(messages[-1], pai.ModelRequest):
        parts += cast(pai.ModelRequest, messages.pop()).parts
    for part in request.parts:
        if not isinstance(part, pai.UserPromptPart):
            parts.append(part)
        elif parts and isinstance(last := parts[-1], pai.UserPromptPart):
            parts[-1] = _with_items(last, [*items_of(last), *items_of(part)])
        elif part.content:
            parts.append(part)
    is_changed = follows_one or len(parts) != len(request.parts)
    messages.append(replace(request, parts=parts) if is_changed else request)


def _with_items(prompt: pai.UserPromptPart, items: Sequence[pai.UserContent]) -> pai.UserPromptPart:
    # Anthropic refuses a blank text block, and text-only servers may refuse content that is a list.
    kept = [item for item in items if not isinstance(item, str) or item.strip()]
    texts = [item for item in kept if isinstance(item, str)]
    return replace(prompt, content="\n\n".join(texts) if len(texts) == len(kept) else kept)


def _media(part: RenderedPart) -> pai.UserContent:
    if part.url:
        return cast(
            pai.UserContent, _URL_PARTS[kind_of(part.content_type)](part.url, media_type=part.content_type)
        )
    return pai.BinaryContent(part.data, media_type=part.content_type)
