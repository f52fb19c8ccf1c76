"""Model calls, as the database sink stored them."""

from itertools import pairwise
from typing import Any

from django.contrib import admin
from django.db.models import F, QuerySet
from django.db.models.fields.json import KT
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from agora_agent.admin.base import ReadOnlyAdmin, admin_url
from agora_agent.admin.files import visible_cards
from agora_agent.admin.redaction import may_read_files, redacted_event
from agora_agent.admin.sections import as_text, delivered, sections_of
from agora_agent.models import Media, Thread, Trace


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
        sections = sections_of(event, cards)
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
            "files": [] if "sections" in event else [delivered(file, cards) for file in files],
            "thread_url": thread_admin and admin_url(thread_admin, "change", row.thread_id),
        }
