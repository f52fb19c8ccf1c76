"""Whole messages: their text, their token count and their section in a trace."""

from collections.abc import Callable, Iterable, Mapping

from ._shapes import parts_of, read_text
from ._text import compact_json, content_part_to_text, text_from_content
from ._types import TraceMessageSection

_TOKENS_PER_MESSAGE = 4
_TOOL_CALL_KEYS = ("tool_calls", "toolCalls", "function_call")


def extract_message_text(message: object) -> str:
    """The text parts of a message's `content`, joined by newlines."""
    return text_from_content(_content_of(message))


def default_token_counter(text: str) -> int:
    """Estimate tokens as `ceil(ascii / 4 + other / 1.5)`, counting characters."""
    if not isinstance(text, str):
        return 0
    ascii_chars = len(text) if text.isascii() else len(text.encode("ascii", "ignore"))
    twelfths = 3 * ascii_chars + 8 * (len(text) - ascii_chars)
    return (twelfths + 11) // 12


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
