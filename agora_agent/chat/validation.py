"""What a message may hold."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from agora_agent.attachments.access import require_files
from agora_agent.attachments.attachment import Attachment
from agora_agent.conf import agent_settings, attachment_settings
from agora_agent.errors import AgentError
from agora_agent.values import Actor, is_storable

MAX_PAGE_CONTEXT_BYTES = 16 * 1024
_MAX_CONTEXT_DEPTH = 32


def check_text(text: str) -> None:
    limit = agent_settings().max_message_chars
    if len(text) > limit:
        raise AgentError(
            "too_large", f"The message is over {limit:,} characters. Shorten it, or attach it as a file."
        )
    if not is_storable(text):
        raise AgentError(
            "invalid_request", "The message holds an invisible character that cannot be saved. Type it again."
        )


def check_file_count(count: int) -> None:
    if count and count > (limit := attachment_settings().max_per_message):
        raise AgentError(
            "too_many_attachments", f"A message may carry {limit} attachments at most. Remove some."
        )


def check_files(actor: Actor, media_ids: Sequence[str]) -> list[Attachment]:
    check_file_count(len(media_ids))
    return require_files(actor, media_ids)


def require_content(text: str, has_files: bool) -> None:
    if not text.strip() and not has_files:
        raise AgentError("invalid_request", "There is nothing to send. Write a message or attach a file.")


def check_message(actor: Actor, text: str, media_ids: Sequence[str]) -> list[Attachment]:
    check_text(text)
    require_content(text, bool(media_ids))
    return check_files(actor, media_ids)


def check_page_context(context: Mapping[str, Any]) -> None:
    try:
        size = len(storable_json(context).encode())
    except ValueError as error:
        raise AgentError("invalid_request", f"`pageContext` cannot be saved. {error}") from None
    if size > MAX_PAGE_CONTEXT_BYTES:
        raise AgentError("too_large", f"`pageContext` is over {MAX_PAGE_CONTEXT_BYTES:,} bytes as JSON.")


def storable_json(value: Any) -> str:
    """Raises ValueError for what a database would refuse."""
    level = [value]
    for _ in range(_MAX_CONTEXT_DEPTH + 1):
        if any(isinstance(item, str) and not is_storable(item) for item in level):
            raise ValueError("It holds a NUL or a broken character.")
        level = [inner for item in level for inner in _inside(item)]
    if level:
        raise ValueError(f"It is nested more than {_MAX_CONTEXT_DEPTH} deep.")
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def _inside(item: Any) -> Sequence[Any]:
    if isinstance(item, dict):
        return [*item, *item.values()]
    return item if isinstance(item, list | tuple) else ()
