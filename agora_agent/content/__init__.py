"""Read, flatten and count message content in any provider's shape, with no Django settings.

>>> content_to_string(["What is this?", {"type": "image", "name": "photo.png"}])
'What is this?\\n[image: photo.png]'
"""

from ._shapes import AttachmentRef, MediaKind, TraceMessagePart, TraceMessageSection
from ._text import (
    collect_attachments,
    content_part_to_text,
    content_to_string,
    count_message_tokens,
    describe_content_part,
    extract_message_text,
    has_media_part,
    map_text_parts,
    media_kind_of,
    message_section,
    replace_text_content,
    text_from_content,
)
from ._tokens import default_token_counter

__all__ = [
    "AttachmentRef",
    "MediaKind",
    "TraceMessagePart",
    "TraceMessageSection",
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
