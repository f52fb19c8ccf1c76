"""Model calls, as the database sink stored them. No URL in a trace is ever loaded."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from django.contrib import admin
from django.db.models import F, QuerySet
from django.db.models.fields.json import KT
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from agora_agent.admin.files import Card, visible_cards
from agora_agent.admin.read_only import ReadOnlyAdmin, admin_url
from agora_agent.admin.redaction import may_read_files, redacted_event
from agora_agent.content import collect_attachments, content_to_string
from agora_agent.models import Media, Thread, Trace

_REFERENCE = "session-file://"
_DELIVERIES = {
    "url": _("Sent by URL"),
    "inline": _("Sent inline"),
    "text": _("Sent as text"),
    "pages": _("Sent as page images"),
    "overview": _("Sent as an overview, for the file tools"),
    "placeholder": _("Not sent"),
}


class TraceAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "model", "purpose", "outcome", "duration", "tokens", "owner"]
    list_filter = ["outcome", "purpose", "model", "created_at"]
    search_fields = ["model"]
    search_help_text = _("Part of a model's name, or the thread's owner.")
    ordering = ["-created_at"]
    fields = [("owner", "created_at", "outcome", "duration", "tokens")]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        # An event holds a whole conversation, so a list must not load them.
        return Trace.objects.defer("event").annotate(
            owner_id=F("thread__owner_id"),
            input_tokens=KT("event__usage__inputTokens"),
            output_tokens=KT("event__usage__outputTokens"),
        )

    @admin.display(description=_("duration"), ordering="duration_ms")
    def duration(self, row: Trace) -> str:
        return f"{row.duration_ms:,} ms"

    @admin.display(description=_("tokens"))
    def tokens(self, row: Any) -> str:
        if row.input_tokens is None:
            return self.get_empty_value_display()
        return _("%(input)s in, %(output)s out") % {"input": row.input_tokens, "output": row.output_tokens}

    def _details(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        event, media_admin = row.event, self._viewable(request, Media)
        if not may_read_files(request, media_admin, row.thread_id, event):
            event = redacted_event(event, row.thread_id)
        files = event.get("files", [])
        cards = visible_cards(request, media_admin, {file["mediaId"] for file in files})
        thread_admin = self._viewable(request, Thread)
        sections = _sections_of(event, cards)
        # Some providers take a tool's pictures only as a user's message, after its result.
        pairs = enumerate(pairwise(section.role for section in sections), 1)
        asked = max(
            (index for index, (before, role) in pairs if role == "user" and before != "tool"), default=0
        )
        return {
            "event": event,
            "event_json": as_text(event),
            "earlier": sections[:asked],
            "sections": sections[asked:],
            "calls": [(call["name"], as_text(call.get("input"))) for call in event.get("toolCalls", ())],
            "files": [] if "sections" in event else [_delivered(file, cards) for file in files],
            "thread_url": thread_admin and admin_url(thread_admin, "change", row.thread_id),
        }


@dataclass(frozen=True)
class DeliveredFile:
    card: Card
    delivery: str
    reason: str


@dataclass(frozen=True)
class PromptSection:
    role: str
    text: str
    files: list[DeliveredFile]


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, indent=2, ensure_ascii=False)


def _delivered(file: Mapping[str, Any], cards: Mapping[str, Card]) -> DeliveredFile:
    """Without `LOG_DATA` an event has no file names."""
    card = cards.get(file["mediaId"]) or Card(file.get("name") or file["mediaId"], file["contentType"])
    delivery = str(_DELIVERIES.get(file["delivery"], file["delivery"]))
    return DeliveredFile(card, delivery, file.get("reason", ""))


def _sections_of(event: Mapping[str, Any], cards: Mapping[str, Card]) -> list[PromptSection]:
    files_by_section = defaultdict(list)
    for file in event.get("files", ()):
        files_by_section[file.get("section")].append(file)
    return [
        _section(section, files_by_section[index], cards)
        for index, section in enumerate(event.get("sections", ()))
    ]


def _section(section: Mapping[str, Any], files: list[Any], cards: Mapping[str, Card]) -> PromptSection:
    text = section["content"]
    if parts := section.get("parts"):
        references = {f"{_REFERENCE}{file['mediaId']}" for file in files}
        drawn = {part["index"] for part in collect_attachments(parts) if part["url"] in references}
        text = content_to_string([part for index, part in enumerate(parts) if index not in drawn])
    # A file that was not sent has no part, and is drawn all the same.
    return PromptSection(section["role"], text, [_delivered(file, cards) for file in files])
