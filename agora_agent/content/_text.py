"""Content and messages as text, with placeholders for their media, and their text rewritten."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from ._shapes import (
    AttachmentRef,
    MediaFacts,
    MediaKind,
    TraceMessageSection,
    name_in_url,
    parts_of,
    public_address,
    read_media,
    read_text,
    with_text,
    without_secrets,
)
from ._tokens import default_token_counter

_MAX_LABEL_CHARS = 80

# Every character that `str.splitlines` breaks on, and NUL, which `%00` decodes to and PostgreSQL refuses.
_BREAKS_TO_SPACES = dict.fromkeys(map(ord, "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029\0"), " ")
_MAX_DEPTH = 100
# A list that holds another twice, fifty levels down, is tiny in memory and endless as JSON.
_MAX_REPEATED_ITEMS = 100_000
# Python may be set to refuse to print an integer of more than 640 digits.
_MAX_INT_BITS = 2048
_OMITTED = "..."

_TOKENS_PER_MESSAGE = 4
_TOOL_CALL_KEYS = ("tool_calls", "toolCalls", "function_call")


def media_kind_of(part: object) -> MediaKind | None:
    """`"image"`, `"audio"`, `"video"` or `"file"`. None for a part that is not media."""
    media = read_media(part)
    return media.kind if media else None


def has_media_part(content: object) -> bool:
    """True for a list with at least one media part."""
    return isinstance(content, list | tuple) and any(map(read_media, content))


def describe_content_part(part: object) -> str | None:
    """A media part's placeholder, such as `[image: photo.png]`. None for any other part."""
    media = read_media(part)
    return placeholder(media) if media else None


def collect_attachments(content: object) -> list[AttachmentRef]:
    """One record for each media part of a list. A record's `url` keeps its query, so do not log it."""
    if not isinstance(content, list | tuple):
        return []
    return [
        AttachmentRef(
            index=index,
            kind=media.kind,
            media_type=media.media_type,
            url=media.source.url,
            file_name=media.name,
            file_id=media.file_id,
            source_type=media.source.type,
            approx_bytes=media.source.approx_bytes,
        )
        for index, media in enumerate(map(read_media, content))
        if media
    ]


def placeholder(media: MediaFacts) -> str:
    label = _label(media)
    return f"[{media.kind}: {label}]" if label else f"[{media.kind}]"


def image_link(media: MediaFacts) -> str | None:
    """`[image:https://x/i.png detail=high]` for an http(s) `image_url` part. None for other media."""
    address = public_address(media.source.url) if media.is_image_url and media.source.url else None
    if address is None:
        return None
    detail = f" detail={_tidy(media.detail)}" if media.detail else ""
    return f"[image:{address.translate(_BREAKS_TO_SPACES)}{detail}]"


def _label(media: MediaFacts) -> str | None:
    for field in (media.name, media.file_id, media.media_type):
        if field and (label := _tidy(without_secrets(field))).strip():
            return label
    label = _tidy(name_in_url(media.source.url or "") or "")
    return label if label.strip() else None


def _tidy(label: str) -> str:
    return label[:_MAX_LABEL_CHARS].translate(_BREAKS_TO_SPACES).replace("]", " ")


def compact_json(value: object) -> str:
    return json.dumps(_Simplifier().simplify(value), ensure_ascii=False, separators=(",", ":"))


class _Simplifier:
    """Copies one value into what `json.dumps` always accepts."""

    def __init__(self) -> None:
        self._ancestors: set[int] = set()
        self._seen: set[int] = set()
        self._repeated_items = 0

    def simplify(self, value: object) -> object:
        if not isinstance(value, list | tuple | Mapping):
            return _scalar(value)
        if media := read_media(value, nested=True):
            return placeholder(media)
        if not self._may_enter(id(value), len(value)):
            return _OMITTED
        self._ancestors.add(id(value))
        copy: object
        if isinstance(value, Mapping):
            copy = {_scalar(key): self.simplify(item) for key, item in value.items()}
        else:
            copy = [self.simplify(item) for item in value]
        self._ancestors.remove(id(value))
        return copy

    def _may_enter(self, identity: int, size: int) -> bool:
        if identity in self._ancestors or len(self._ancestors) >= _MAX_DEPTH:
            return False
        if identity in self._seen:
            self._repeated_items += size
            return self._repeated_items <= _MAX_REPEATED_ITEMS
        self._seen.add(identity)
        return True


def _scalar(value: object) -> str | int | float | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int) and value.bit_length() <= _MAX_INT_BITS:
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes | bytearray):
        return f"<{len(value)} bytes>"
    if isinstance(value, Decimal | UUID | date | time):
        return str(value)
    # Not `repr`: an SDK object's would print its payload.
    return f"<{type(value).__name__}>"


def content_part_to_text(part: object, fallback: Callable[[Any], str] | None = None) -> str:
    """Text as it is, media as its placeholder, and any other part through `fallback`.

    The default gives the part's string `text` or `content`, or else its compact JSON, in which nested
    media is a placeholder too.
    """
    text = read_text(part)
    if text is not None:
        return text
    return describe_content_part(part) or (fallback or _default_fallback)(part)


def content_to_string(content: object) -> str:
    """Every part as text, joined by newlines. An http(s) `image_url` part shows its address."""
    return "\n".join(_link_or_text(part) for part in parts_of(content))


def text_from_content(content: object) -> str:
    """The text parts alone, joined by newlines."""
    return "\n".join(text for text in map(read_text, parts_of(content)) if text is not None)


def map_text_parts(content: object, fn: Callable[[str], str]) -> Any:
    """New content with `fn` applied to each text. Every other part is the same object, in the same place."""

    def rewrite(part: Any) -> Any:
        text = read_text(part)
        return part if text is None else with_text(part, fn(text))

    return [rewrite(part) for part in content] if isinstance(content, list | tuple) else rewrite(content)


def replace_text_content(content: object, text: str) -> str | list[Any]:
    """New content with `text` in the first text part, or put first if there is none, and no other text."""
    if not isinstance(content, list | tuple | Mapping):
        return text
    parts: list[Any] = []
    placed = False
    for part in parts_of(content):
        if read_text(part) is None:
            parts.append(part)
        elif not placed:
            parts.append(with_text(part, text))
            placed = True
    return parts if placed else [{"type": "text", "text": text}, *parts]


def _link_or_text(part: object) -> str:
    media = read_media(part)
    return (image_link(media) if media else None) or content_part_to_text(part)


def _default_fallback(part: object) -> str:
    if isinstance(part, Mapping):
        for key in ("text", "content"):
            if isinstance(text := part.get(key), str):
                return text
    return compact_json(part)


def extract_message_text(message: object) -> str:
    """The text parts of a message's `content`, joined by newlines."""
    return text_from_content(_content_of(message))


def count_message_tokens(messages: Iterable[object], counter: Callable[[str], int] | None = None) -> int:
    """One call of `counter` over the flattened messages, plus 4 a message.

    Media costs its placeholder only. Tool calls and unknown parts count by their JSON.
    """
    is_many = isinstance(messages, Iterable) and not isinstance(messages, str | bytes | bytearray | Mapping)
    texts = [_counted_text(message) for message in (messages if is_many else parts_of(messages))]
    return (counter or default_token_counter)("\n".join(texts)) + _TOKENS_PER_MESSAGE * len(texts)


def message_section(message: object) -> TraceMessageSection:
    """A message for a trace. `content` is text with placeholders, and never holds a media part's URL.

    `parts` holds the message's own part objects, payloads included: copy one before changing it.
    """
    role = message.get("role") if isinstance(message, Mapping) else None
    parts = parts_of(_content_of(message))
    section = TraceMessageSection(
        kind="message",
        role=role if isinstance(role, str) else "unknown",
        content="\n".join(content_part_to_text(part) for part in parts),
    )
    if any(read_text(part) is None for part in parts):
        section["parts"] = list(parts)
    return section


def _content_of(message: object) -> object:
    if not isinstance(message, Mapping):
        return message
    # Gemini calls a message's content `parts`.
    for key in ("content", "parts"):
        if message.get(key) is not None:
            return message[key]
    # An OpenAI Responses item with a type and no role, such as `function_call`, is its own only part.
    return message if "type" in message and "role" not in message else None


def _counted_text(message: object) -> str:
    lines = [content_part_to_text(part, compact_json) for part in parts_of(_content_of(message))]
    if isinstance(message, Mapping):
        calls = (message.get(key) for key in _TOOL_CALL_KEYS)
        lines += [compact_json(call) for call in calls if isinstance(call, list | tuple | Mapping) and call]
    return "\n".join(lines)
