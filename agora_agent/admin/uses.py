"""Whether a file is in use, as a column and as a filter."""

from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from agora_agent.attachments.references import perhaps_in_host_tables, referenced_media_ids
from agora_agent.conf import agent_settings
from agora_agent.errors import AttachmentInventoryError
from agora_agent.models import Media, MessageMedia

PERHAPS_USED = gettext_lazy("Perhaps used by the site")


def uses(rows: Sequence[Any]) -> dict[str, str]:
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
        found |= dict.fromkeys(referenced_media_ids(rest), _("Used by the site"))
    except AttachmentInventoryError:
        return found | dict.fromkeys(rest, _("Unknown: a REFERENCES source failed"))
    return dict.fromkeys(perhaps_in_host_tables(rest), str(PERHAPS_USED)) | found


class InUseFilter(admin.SimpleListFilter):
    """Goes by this app's tables. `REFERENCES` answers for given ids, so it cannot filter a query."""

    title = gettext_lazy("use")
    parameter_name = "in_use"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        if _has_references():
            return [("yes", _("In a message")), ("no", _("In no message"))]
        return [("yes", _("In a message")), ("perhaps", str(PERHAPS_USED)), ("no", _("Unused"))]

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
