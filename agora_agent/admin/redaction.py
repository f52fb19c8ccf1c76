"""Keeps what files say from staff who may not open them. Tool results and summaries quote files."""

import json
import re
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from agora_agent.admin.base import ModelAdmin
from agora_agent.admin.files import visible_cards
from agora_agent.models import Message, MessageMedia, ToolCall

REDACTED = _("Hidden, since it may quote a file that you may not open.")
# A thread that has called one of these has used files, even if no message carries one.
_FILE_TOOLS = "read_file|search_files|query_table|view_file|compare_files"
# What the model writes in these calls is in no transcript, and draws on the files.
_QUOTING_PURPOSES = ("summary", "search")


def may_read_files(
    request: HttpRequest, media_admin: ModelAdmin | None, thread_id: UUID, event: Mapping[str, Any]
) -> bool:
    """Whether this person may open every file of the thread, and of that trace event if it is not empty."""
    links = MessageMedia.objects.filter(message__thread=thread_id).values_list("media", flat=True)
    media_ids = {*links, *(file["mediaId"] for file in event.get("files", ()))}
    if media_admin is not None:
        return media_ids <= visible_cards(request, media_admin, media_ids).keys()
    return not (
        media_ids
        or event.get("purpose") in _QUOTING_PURPOSES
        or re.search(_FILE_TOOLS, json.dumps(event))
        or ToolCall.objects.filter(message__thread=thread_id, name__regex=_FILE_TOOLS).exists()
    )


def redacted_event(event: Mapping[str, Any], thread_id: UUID) -> dict[str, Any]:
    """Keeps only text that the transcript has too: a result or a summary can be in a message of any role."""
    transcript = {"", *Message.objects.filter(thread=thread_id).values_list("content", flat=True)}
    # A provider's error may repeat the request.
    quoting = ["error", "output"] if event.get("purpose") in _QUOTING_PURPOSES else ["error"]
    redacted = {**event, **{key: str(REDACTED) for key in quoting if event.get(key)}}
    if "sections" in event:
        redacted["sections"] = [_redacted_section(section, transcript) for section in event["sections"]]
    return redacted


def _redacted_section(section: Mapping[str, Any], transcript: set[str]) -> dict[str, Any]:
    # A message's own text is its first part. The event lists its files separately.
    text = section["parts"][0].get("text", "") if section.get("parts") else section["content"]
    return {"role": section["role"], "content": text if text in transcript else str(REDACTED)}
