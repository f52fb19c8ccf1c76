"""Threads, as transcripts."""

from collections import defaultdict
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import F, Prefetch, Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from agora_agent.admin.deleting import DeletingAdmin
from agora_agent.admin.files import Card, visible_cards
from agora_agent.admin.read_only import ModelAdmin, admin_url, count_of
from agora_agent.admin.redaction import REDACTED, may_read_files
from agora_agent.admin.traces import as_text
from agora_agent.chat.threads import delete_thread
from agora_agent.models import Media, Message, MessageMedia, Thread, ToolCall, Trace
from agora_agent.values import Actor

MESSAGES_PER_PAGE = 100
# An answer under way, like a hidden version, is in neither the transcript nor the queue.
_PLACED = Q(position__isnull=False) | Q(queue_position__isnull=False)


class ThreadAdmin(DeletingAdmin):
    list_display = ["name", "owner", "length", "status", "updated_at"]
    list_filter = ["updated_at"]
    search_fields = ["title", "id__iexact", "key__exact"]
    search_help_text = _("Part of a thread's title, its id or key, or its owner's name or e-mail address.")
    ordering = ["-updated_at"]
    _consequence = _(
        "These will be deleted, with their messages and traces. Their files are left to the sweep."
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return Thread.objects.defer("summary").annotate(
            message_count=count_of(Message, "thread", hidden_with=None)
        )

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return [("owner", "status", "created_at", "id", *(["key"] if obj and obj.key else []))]

    @admin.display(description=_("title"), ordering="title")
    def name(self, row: Thread) -> str:
        """One that the host made has no title until its first message."""
        return row.title or row.key

    @admin.display(description=_("messages"), ordering="message_count")
    def length(self, row: Any) -> int:
        return int(row.message_count)

    @admin.display(description=_("status"))
    def status(self, row: Thread) -> str:
        if row.awaits_approval:
            return str(_("Awaiting approval"))
        return str(_("Answering") if row.active_run_id else _("Queue paused") if row.paused else _("Idle"))

    def _details(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        in_order = row.messages.filter(_PLACED).order_by(F("position").asc(nulls_last=True), "queue_position")
        calls = Prefetch("calls", ToolCall.objects.order_by("position"))
        paginator = Paginator(in_order.defer("html", "steps").prefetch_related(calls), MESSAGES_PER_PAGE)
        page = paginator.get_page(request.GET.get("page"))
        ids = [message.pk for message in page]
        may_read = may_read_files(request, self._viewable(request, Media), row.pk, event={})
        for call in (call for message in page for call in message.calls.all()):
            call.input_text, call.result_text = as_text(call.input), call.error or as_text(call.output)
            # A rejected call has only the person's reason.
            if call.result_text and not may_read and call.state != ToolCall.State.REJECTED:
                call.result_text = REDACTED
        trace_admin = self._viewable(request, Trace)
        cards, traces = self._cards(request, ids), _trace_urls(request, trace_admin, row, ids)
        return {
            "transcript": [(message, cards[message.pk], traces[message.pk]) for message in page],
            "summary": row.summary_through and (row.summary if may_read else REDACTED),
            "page": page,
            "page_numbers": list(paginator.get_elided_page_range(page.number)),
            "traces_url": trace_admin and admin_url(trace_admin, "changelist", thread=row.pk),
        }

    def _cards(self, request: HttpRequest, message_ids: list[UUID]) -> dict[UUID, list[Card]]:
        links = (
            MessageMedia.objects.filter(message__in=message_ids).select_related("media").order_by("position")
        )
        visible = visible_cards(request, self._viewable(request, Media), {link.media_id for link in links})
        cards = defaultdict(list)
        for link in links:
            name_only = Card(link.media.name, link.media.content_type, link.media.size_bytes)
            cards[link.message_id].append(visible.get(link.media_id, name_only))
        return cards

    def _delete(self, row: Any) -> None:
        delete_thread(Actor(row.owner_id), row.pk)


def _trace_urls(
    request: HttpRequest, trace_admin: ModelAdmin | None, thread: Thread, message_ids: list[UUID]
) -> dict[UUID, list[str]]:
    """By answer. A send's run has its message's id, which places the calls of a turn that gave no answer."""
    urls: dict[UUID, list[str]] = defaultdict(list)
    if trace_admin is not None:
        answered = Q(message_id__in=message_ids)
        unanswered = Q(run_id__in=message_ids) & ~Q(message_id__in=thread.messages.values("pk"))
        traces = trace_admin.get_queryset(request).filter(answered | unanswered, thread=thread)
        for pk, answer_id, run_id in traces.order_by("pk").values_list("pk", "message_id", "run_id"):
            urls[answer_id if answer_id in message_ids else run_id].append(
                admin_url(trace_admin, "change", pk)
            )
    return urls
