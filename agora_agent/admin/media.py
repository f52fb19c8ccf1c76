"""Uploaded files, and whether each is in use."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, OuterRef, QuerySet
from django.http import Http404, HttpRequest
from django.http.response import HttpResponseBase
from django.template.defaultfilters import filesizeformat
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from agora_agent.admin.deleting import DeletingAdmin
from agora_agent.admin.files import Card, card_of, file_response, short_type
from agora_agent.admin.read_only import admin_url, count_of
from agora_agent.attachments.references import perhaps_in_host_tables, referenced_media_ids
from agora_agent.attachments.removal import delete_if_surely_unused
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError, AttachmentInventoryError
from agora_agent.models import Media, MessageMedia, Thread
from agora_agent.stores.current import store_can

_PERHAPS_USED = _("Perhaps used by the site")
_THREADS_SHOWN = 20
_IDLE: dict[str, Any] = {
    Media.State.UPLOADING: _("Still uploading"),
    Media.State.READY: _("Unused"),
    Media.State.DELETING: _("Being deleted"),
}
_MEASURED = ("pages", "text_chars", "text_lines", "text_encoding", "original_content_type")


def _uses(rows: Sequence[Any]) -> dict[str, str]:
    """What holds each file that something holds, or may. The rows have a `message_count`."""
    found = {
        row.pk: ngettext("In %d message", "In %d messages", row.message_count) % row.message_count
        for row in rows
        if row.message_count
    }
    rest = [row.pk for row in rows if row.pk not in found]
    if not rest:
        return found
    try:
        found |= dict.fromkeys(referenced_media_ids(rest), gettext("Used by the site"))
    except AttachmentInventoryError:
        return found | dict.fromkeys(rest, gettext("Unknown: a REFERENCES source failed"))
    return dict.fromkeys(perhaps_in_host_tables(rest), str(_PERHAPS_USED)) | found


class _InUseFilter(admin.SimpleListFilter):
    """Goes by this app's tables. `REFERENCES` answers for given ids, so it cannot filter a query."""

    title = _("use")
    parameter_name = "in_use"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        if _has_references():
            return [("yes", gettext("In a message")), ("no", gettext("In no message"))]
        return [("yes", gettext("In a message")), ("perhaps", str(_PERHAPS_USED)), ("no", gettext("Unused"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        carried = Exists(MessageMedia.objects.filter(media=OuterRef("pk")))
        match self.value():
            case "yes":
                return queryset.filter(carried)
            case "no" if _has_references():
                return queryset.filter(~carried, state=Media.State.READY)
            case "no" | "perhaps" as choice:
                return queryset.filter(~carried, state=Media.State.READY, taken_by_host=choice == "perhaps")
        return queryset


def _has_references() -> bool:
    attachments = agent_settings().attachments
    return attachments is not None and attachments.references is not None


def _attachments_are_on() -> bool:
    return agent_settings().attachments is not None


class _TypeFilter(admin.AllValuesFieldListFilter):
    def choices(self, changelist: Any) -> Iterator[Any]:
        for choice in super().choices(changelist):
            content_type, space, count = str(choice["display"]).partition(" ")
            yield {**choice, "display": f"{short_type(content_type)}{space}{count}"}


class MediaAdmin(DeletingAdmin):
    list_display = ["preview", "file", "use", "owner", "size", "created_at"]
    list_display_links = ["preview", "file"]
    list_filter = [_InUseFilter, ("content_type", _TypeFilter), "state", "created_at"]
    search_fields = ["name", "id__exact"]
    search_help_text = _("Part of a file's name, its id, or its owner's name or e-mail address.")
    ordering = ["-created_at"]
    _consequence = _("These will be deleted from storage, with their copies:")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows = (
            Media.objects.in_scope().filter(origin__isnull=True)
            if _attachments_are_on()
            else Media.objects.none()
        )
        return rows.annotate(message_count=count_of(MessageMedia, "media"))

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        """Having none keeps it off the index."""
        return super().get_model_perms(request) if _attachments_are_on() else {}

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        can_delete = _attachments_are_on() and store_can("delete")
        return can_delete and super().has_delete_permission(request, obj)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        known = [name for name in (*_MEASURED, "expires_at", "storage") if getattr(obj, name, None)]
        pixels = ["pixels"] if obj and obj.width else []
        return ["owner", "content_type", "size", "use", "created_at", *pixels, *known, "id"]

    def get_urls(self) -> list[URLPattern]:
        # Cacheable, so that a browser revalidates a thumbnail instead of fetching it again.
        view = self.admin_site.admin_view(require_safe(self._content_view), cacheable=True)
        return [
            path("<path:object_id>/content/", view, name="agora_agent_media_content"),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if not _attachments_are_on():
            self.message_user(request, _("Attachments are off on this site."), messages.WARNING)
        return super().changelist_view(request, extra_context)

    @admin.display(description="")
    def preview(self, row: Media) -> str:
        return render_to_string("admin/agora_agent/picture.html", {"card": card_of(self, row)})

    @admin.display(description=_("name"), ordering="name")
    def file(self, row: Media) -> str:
        return format_html("<bdi>{}</bdi>", row.name)

    @admin.display(description=_("size"), ordering="size_bytes")
    def size(self, row: Media) -> str:
        return filesizeformat(row.size_bytes)

    @admin.display(description=_("pixels for the model"))
    def pixels(self, row: Media) -> str:
        return f"{row.width} × {row.height}"

    @admin.display(description=_("use"))
    def use(self, row: Any) -> str:
        return str(row.use_label)

    def _content_view(self, request: HttpRequest, object_id: str) -> HttpResponseBase:
        row = self.get_object(request, unquote(object_id))
        if not self.has_view_permission(request, row):
            raise PermissionDenied
        if row is None or row.state != Media.State.READY:
            raise Http404
        try:
            response = file_response(request, row)
        except AgentError as error:
            context = self.admin_site.each_context(request) | {
                "title": _("Cannot open %(name)s") % {"name": row.name},
                "reason": error.message,
                "page_url": admin_url(self, "change", row.pk),
            }
            request.current_app = self.admin_site.name
            response = TemplateResponse(
                request, "admin/agora_agent/unavailable.html", context, status=error.status
            )
        response.setdefault("Cache-Control", "private, no-store")
        return response

    def _add_extras(self, request: HttpRequest, rows: Sequence[Any]) -> None:
        super()._add_extras(request, rows)
        held = _uses(rows)
        for row in rows:
            row.use_label = held.get(row.pk) or _IDLE[row.state]
            # Otherwise nothing could remove an erased person's file that is only perhaps in use.
            in_doubt = row.owner_erased and row.use_label == _PERHAPS_USED
            row.is_kept = row.state == Media.State.UPLOADING or (row.pk in held and not in_doubt)

    def _details(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        threads = []
        if thread_admin := self._viewable(request, Thread):
            holders = MessageMedia.objects.filter(media=row).values("message__thread")
            latest = thread_admin.get_queryset(request).filter(pk__in=holders).order_by("-updated_at")
            threads = [
                (thread, admin_url(thread_admin, "change", thread.pk))
                for thread in latest[:_THREADS_SHOWN]
                if thread_admin.has_view_permission(request, thread)
            ]
        return {
            "card": card_of(self, row),
            "threads": threads,
            "copies": [copy.kind for copy in row.copies],
            "has_text": row.renditions.filter(kind="text", error="").exists(),
            "reading_error": row.renditions.exclude(error="").values_list("error", flat=True).first(),
        }

    def _is_kept(self, row: Any) -> bool:
        return bool(row.is_kept)

    def _card(self, request: HttpRequest, row: Any) -> Card:
        card = card_of(self, row)
        return card if self.has_view_permission(request, row) else replace(card, picture_url="")

    def _delete(self, row: Any) -> None:
        delete_if_surely_unused(row.pk)
        if Media.objects.filter(pk=row.pk).exists():
            raise AgentError(
                "storage_unavailable", gettext("The storage failed. The next sweep will try again.")
            )
