"""A request and its response as a trace shows them."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_ai import messages as pai

from agora_agent.content import message_section
from agora_agent.llm.delivery.render import RenderedFile
from agora_agent.llm.messages import call_as_text, items_of, media_id_of, storable
from agora_agent.llm.user_content import media_part, text_part


def written_by(response: pai.ModelResponse) -> str:
    return "".join([response.thinking or "", response.text or "", *map(call_as_text, response.tool_calls)])


def delivery_of(file: RenderedFile) -> dict[str, Any]:
    plan = file.plan
    delivery = {"mediaId": file.id, "contentType": plan.file.media.content_type, "delivery": plan.form}
    return delivery | ({"reason": plan.reason} if plan.notices else {})


def content_of(
    instructions: str, stored: Sequence[pai.ModelMessage], files: Sequence[RenderedFile]
) -> dict[str, Any]:
    """An event's `sections` and `files`. Built from references, so that each file's parts are known."""
    sections, placed = [], []
    for index, (role, words, own) in enumerate(_sections(instructions, stored, list(files))):
        text = storable(words) if words.strip() else ""
        content = [text_part(text)] if text else []
        for file in own:
            parts = [
                text_part(p) if isinstance(p, str) else _media(p.name, p.content_type, p.url, p.data)
                for p in file.parts
            ]
            media = file.plan.file.media
            reference = _media(media.name, media.content_type, f"session-file://{media.id}")
            shown = parts[0] if file.plan.form == "placeholder" else reference
            place = {"name": media.name, "section": index, "afterChars": len(text), "reference": shown}
            placed.append(delivery_of(file) | place)
            content += parts
        sections.append(message_section({"role": role, "content": content}))
    return {"sections": sections, "files": placed}


def _sections(
    instructions: str, messages: Sequence[pai.ModelMessage], files: list[RenderedFile]
) -> Iterator[tuple[str, str, list[RenderedFile]]]:
    """Each one's role, text and files. `files` are in the order of their references."""
    if instructions:
        yield "system", instructions, []
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, pai.UserPromptPart):
            items = items_of(part)
            own = [files.pop(0) for media_id in map(media_id_of, items) if files and files[0].id == media_id]
            yield "user", "\n".join(item for item in items if isinstance(item, str)), own
        elif isinstance(part, pai.SystemPromptPart):
            yield "system", part.content, []
        elif isinstance(part, pai.TextPart):
            yield "assistant", part.content, []
        elif isinstance(part, pai.ToolCallPart):
            yield "assistant", call_as_text(part), []
        elif isinstance(part, pai.ToolReturnPart):
            yield "tool", part.model_response_str(), []
    # Passages that were picked for the question have no reference of their own.
    if files:
        yield "user", "", files


def _media(name: str, content_type: str, url: str, data: bytes = b"") -> dict[str, Any]:
    """With a name, so that the content helpers flatten it to `[image: photo.png]`."""
    part = media_part(name, content_type, url, data)
    return {"type": part["type"], "name": name} | part
