"""Chat attachments for Django. Everything named here imports without Django settings."""

from agora_agent.content import (
    MediaKind,
    TraceMessagePart,
    TraceMessageSection,
    collect_attachments,
    content_part_to_text,
    content_to_string,
    count_message_tokens,
    default_token_counter,
    describe_content_part,
    extract_message_text,
    has_media_part,
    map_text_parts,
    media_kind_of,
    message_section,
    replace_text_content,
    text_from_content,
)
from agora_agent.llm.turn import Turn
from agora_agent.values import DEFAULT_CONTENT_TYPES, Actor, MediaRecord, MessageAttachment, StagedAttachment

__all__ = [
    "DEFAULT_CONTENT_TYPES",
    "Actor",
    "MediaKind",
    "MediaRecord",
    "MessageAttachment",
    "StagedAttachment",
    "TraceMessagePart",
    "TraceMessageSection",
    "Turn",
    "collect_attachments",
    "content_part_to_text",
    "content_to_string",
    "count_message_tokens",
    "default_token_counter",
    "describe_content_part",
    "extract_message_text",
    "has_media_part",
    "map_text_parts",
    "media_kind_of",
    "message_section",
    "replace_text_content",
    "text_from_content",
]
