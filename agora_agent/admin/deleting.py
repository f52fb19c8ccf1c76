"""Deleting one row or a selection through the app's own operations, never through `QuerySet.delete`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

from django.contrib import admin, messages
from django.contrib.admin.models import DELETION, LogEntry
from django.contrib.admin.options import get_content_type_for_model
from django.contrib.admin.templatetags.admin_urls import add_preserved_filters
from django.contrib.admin.utils import model_ngettext, unquote
from django.core.exceptions import PermissionDenied
from django.db import connections, transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from agora_agent.admin.files import Card
from agora_agent.admin.read_only import ReadOnlyAdmin, admin_url
from agora_agent.errors import AgentError

# The confirmation posts each id back, and Django takes 1,000 fields by default.
MAX_AT_ONCE = 500


class DeletingAdmin(ReadOnlyAdmin):
    """Django's own views log and announce a deletion before they know that it happened."""

    actions = ["delete_selected"]
    _consequence: Any

    def _delete(self, row: Any) -> None:
        """Deletes it, or raises `AgentError`."""
        raise NotImplementedError

    def _is_kept(self, row: Any) -> bool:
        """Only a forecast: `_delete` decides."""
        return False

    def _card(self, request: HttpRequest, row: Any) -> Card | None:
        """How it is drawn in the confirmation, if it is a file."""
        return None

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return admin.ModelAdmin.has_delete_permission(self, request, obj)

    def get_urls(self) -> list[URLPattern]:
        # The operations own their transactions: on SQLite, one that began with a read cannot wait to write.
        urls = super().get_urls()
        for url in urls:
            for alias in connections:
                url.callback = transaction.non_atomic_requests(using=alias)(url.callback)
        return urls

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        row = self.get_object(request, unquote(object_id))
        if not self.has_delete_permission(request, row):
            raise PermissionDenied
        if row is None:
            self.message_user(request, _("It has already been deleted."), messages.WARNING)
        elif confirmation := self._confirm_or_delete(request, [row], extra_context):
            return confirmation
        if not self.has_view_permission(request):
            return HttpResponseRedirect(reverse("admin:index", current_app=self.admin_site.name))
        filters = {"preserved_filters": self.get_preserved_filters(request), "opts": self.opts}
        return HttpResponseRedirect(add_preserved_filters(filters, admin_url(self, "changelist")))  # type: ignore[arg-type]

    @admin.action(permissions=["delete"], description=gettext_lazy("Delete selected %(verbose_name_plural)s"))
    def delete_selected(self, request: HttpRequest, queryset: QuerySet[Any]) -> HttpResponse | None:
        rows = list(queryset[: MAX_AT_ONCE + 1])
        if len(rows) > MAX_AT_ONCE:
            message = _("Nothing was deleted. Select at most %(limit)d at a time.") % {"limit": MAX_AT_ONCE}
            self.message_user(request, message, messages.ERROR)
            return None
        if not all(self.has_delete_permission(request, row) for row in rows):
            raise PermissionDenied
        return self._confirm_or_delete(request, rows)

    def _confirm_or_delete(
        self, request: HttpRequest, rows: Sequence[Any], extra_context: Any = None
    ) -> HttpResponse | None:
        if request.POST.get("post"):
            self._delete_all(request, rows)
            return None
        self._add_extras(request, rows)
        deletable = [row for row in rows if not self._is_kept(row)]
        title = _("Delete %(name)s") if deletable else _("Cannot delete %(name)s")
        context = {
            **self.admin_site.each_context(request),
            "title": title % {"name": model_ngettext(self.opts, len(rows))},
            "opts": self.opts,
            "object": rows[0] if len(rows) == 1 else None,
            "media": self.media,
            "consequence": self._consequence,
            "deletable": [(row, self._card(request, row)) for row in deletable],
            "kept": [(row, self._card(request, row)) for row in rows if self._is_kept(row)],
            **(extra_context or {}),
        }
        request.current_app = self.admin_site.name
        return TemplateResponse(request, "admin/agora_agent/confirm_deletion.html", context)

    def _delete_all(self, request: HttpRequest, rows: Sequence[Any]) -> None:
        deleted, refusals = 0, Counter[str]()
        for row in rows:
            try:
                self._delete(row)
            except AgentError as error:
                refusals[error.message] += 1
            else:
                self._log_deletion(request, row)
                deleted += 1
        if deleted:
            done = {"count": deleted, "items": model_ngettext(self.opts, deleted)}
            self.message_user(
                request, _("Successfully deleted %(count)d %(items)s.") % done, messages.SUCCESS
            )
        for reason, count in refusals.items():
            message = ngettext(
                "%(count)d was not deleted: %(reason)s", "%(count)d were not deleted: %(reason)s", count
            )
            self.message_user(request, message % {"count": count, "reason": reason}, messages.WARNING)

    def _log_deletion(self, request: HttpRequest, row: Any) -> None:
        """By id. Django would log the title or file name, which must not outlive its owner."""
        LogEntry.objects.create(
            user_id=cast(Any, request.user).pk,
            content_type=get_content_type_for_model(row),
            object_id=str(row.pk),
            object_repr=str(row.pk)[:200],
            action_flag=DELETION,
        )
