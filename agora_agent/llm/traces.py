"""A request and its response as a trace shows them. Slow to import."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai import messages as pai

from agora_agent.content import message_section
from agora_agent.llm.delivery.prompts import items_of
from agora_agent.llm.delivery.references import media_id_of
from agora_agent.llm.delivery.sent import SentFile, kind_of
from agora_agent.llm.history import call_as_text, storable


@dataclass
class _Section:
    role: str
    text: str
    files: list[SentFile] = field(default_factory=list)


def written_by(response: pai.ModelResponse) -> str:
    return "".join([response.thinking or "", response.text or "", *map(call_as_text, response.tool_calls)])


def delivery_of(file: SentFile) -> dict[str, Any]:
    delivery = {"mediaId": file.media.id, "contentType": file.media.content_type, "delivery": file.form}
    return delivery | ({"reason": file.reason} if file.reason else {})


def content_of(
    instructions: str,
    stored: Sequence[pai.ModelMessage],
    sent: Sequence[pai.ModelMessage],
    files: Sequence[SentFile],
) -> dict[str, Any]:
    """An event's `sections` and `files`. Built from references, so that each file's parts are known."""
    natives = (
        item
        for message in sent
        for part in message.parts
        if isinstance(part, pai.UserPromptPart)
        for item in items_of(part)
        if isinstance(item, pai.BinaryContent | pai.FileUrl)
    )
    payloads = dict(zip((id(part) for file in files for part in file.natives), natives, strict=False))
    sections, placed = [], []
    opening = [_Section("system", instructions)] if instructions else []
    for index, section in enumerate([*opening, *_sections(stored, list(files))]):
        text = storable(section.text) if section.text.strip() else ""
        content = [_text(text)] if text else []
        for file in section.files:
            parts = [
                _text(part)
                if isinstance(part, str)
                else _media(part.name, part.content_type, payloads.get(id(part)))
                for part in file.parts
            ]
            media = file.media
            reference = _media(media.name, media.content_type, f"session-file://{media.id}")
            place = {"name": media.name, "section": index, "afterChars": len(text)}
            placed.append(
                delivery_of(file)
                | place
                | {"reference": parts[0] if file.form == "placeholder" else reference}
            )
            content += parts
        sections.append(message_section({"role": section.role, "content": content}))
    return {"sections": sections, "files": placed}


def _sections(messages: Sequence[pai.ModelMessage], files: list[SentFile]) -> Iterator[_Section]:
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, pai.UserPromptPart):
            section = _Section("user", "\n".join(item for item in items_of(part) if isinstance(item, str)))
            for media_id in filter(None, map(media_id_of, items_of(part))):
                found = [index for index, file in enumerate(files) if file.media.id == media_id]
                section.files += [files.pop(found[0])] if found else []
            yield section
        elif isinstance(part, pai.SystemPromptPart):
            yield _Section("system", part.content)
        elif isinstance(part, pai.TextPart):
            yield _Section("assistant", part.content)
        elif isinstance(part, pai.ToolCallPart):
            yield _Section("assistant", call_as_text(part))
        elif isinstance(part, pai.ToolReturnPart):
            yield _Section("tool", part.model_response_str())
    # Passages that were picked for the question have no reference of their own.
    if files:
        yield _Section("user", "", files)


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _media(
    name: str, content_type: str, payload: pai.BinaryContent | pai.FileUrl | str | None
) -> dict[str, Any]:
    """As an OpenAI chat part with a name, which the content helpers flatten to `[image: photo.png]`."""
    kind, is_inline = kind_of(content_type), isinstance(payload, pai.BinaryContent)
    url = payload.data_uri if isinstance(payload, pai.BinaryContent) else getattr(payload, "url", payload)
    if kind == "audio":
        data = payload.base64 if isinstance(payload, pai.BinaryContent) else url
        audio = {"data": data, "format": content_type.removeprefix("audio/").replace("mpeg", "mp3")}
        return {"type": "input_audio", "name": name, "input_audio": audio}
    if kind == "file":
        return {
            "type": "file",
            "name": name,
            "file": {"filename": name, "file_data" if is_inline else "file_url": url},
        }
    return {"type": f"{kind}_url", "name": name, f"{kind}_url": {"url": url}}
