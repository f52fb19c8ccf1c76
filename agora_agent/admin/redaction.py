"""Keeps what files say from staff who may not open them. Tool results and summaries quote files."""

import json
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.db.models import Q, TextField
from django.db.models.functions import Cast
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from agora_agent.admin.files import visible_cards
from agora_agent.admin.read_only import ModelAdmin
from agora_agent.conf import agent_settings
from agora_agent.documents.fitting import TAG_PREFIX
from agora_agent.models import Media, Message, MessageMedia, ToolCall

REDACTED = _("Hidden, since it may quote a file that you may not open.")
# What the model writes in these calls is in no transcript, and draws on the files.
_QUOTING_PURPOSES = ("summary", "search")


def may_read_files(
    request: HttpRequest, media_admin: ModelAdmin | None, thread_id: UUID, event: Mapping[str, Any]
) -> bool:
    """Whether this person may open every file of the thread, and of that trace event if it is not empty."""
    media_ids = _files_used(thread_id) | {file["mediaId"] for file in event.get("files", ())}
    if media_admin is None:
        return not (media_ids or _quotes_files(thread_id, event))
    uploads = set(Media.objects.filter(pk__in=media_ids, origin__isnull=True).values_list("pk", flat=True))
    if not uploads <= visible_cards(request, media_admin, uploads).keys():
        return False
    # No permission of this app covers a host's own file, or one that is gone. A turn that died lists none.
    has_others = media_ids > uploads or (agent_settings().files and _quotes_files(thread_id, event))
    return not has_others or bool(getattr(request.user, "is_superuser", False))


def _files_used(thread_id: UUID) -> set[str]:
    """Hidden versions count too, since their traces stay."""
    links = MessageMedia.objects.filter(message__thread=thread_id).values_list("media", flat=True)
    sources = Message.objects.filter(thread=thread_id).values_list("sources", flat=True)
    return {*links, *(source["mediaId"] for each in sources for source in each or ())}


def _quotes_files(thread_id: UUID, event: Mapping[str, Any]) -> bool:
    """A model gets a file's text only inside a tag, whichever tool gives it."""
    tag = f"<{TAG_PREFIX}"
    calls = ToolCall.objects.filter(message__thread=thread_id).annotate(text=Cast("output", TextField()))
    return (
        event.get("purpose") in _QUOTING_PURPOSES
        or tag in json.dumps(event)
        or calls.filter(Q(text__contains=tag) | Q(error__contains=tag)).exists()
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
