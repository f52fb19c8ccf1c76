"""The host's own pages for deleting a user, which Django builds from foreign keys. Actors have none."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from django.contrib import messages
from django.contrib.admin.sites import all_sites
from django.contrib.admin.utils import NestedObjects
from django.contrib.auth import get_user_model
from django.db import router, transaction
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from agora_agent._internal.workarounds import add_mixins
from agora_agent.actors import KeptFile, actors_of_user
from agora_agent.admin.read_only import ModelAdmin
from agora_agent.attachments.references import held_by_host, perhaps_in_host_tables
from agora_agent.chat.erasure import files_left, forecast
from agora_agent.conf import agent_settings
from agora_agent.models import Thread
from agora_agent.values import Actor

_REASONS = {
    "in_another_thread": gettext_lazy("in use in somebody else's chat"),
    "used_by_host": gettext_lazy("in use by the site"),
    "taken_by_host": gettext_lazy("perhaps in use by the site. If not, delete under Media"),
    "use_unknown": gettext_lazy("a REFERENCES source failed. The next sweep tries again"),
    "storage_failed": gettext_lazy("the storage failed. The next sweep tries again"),
    "store_cannot_delete": gettext_lazy("the store cannot delete"),
}


def extend_user_admins(**kwargs: Any) -> None:
    """Receives `request_started`: until then a host may still be registering its own user admin."""
    users = get_user_model()
    for site in list(all_sites):
        if site.is_registered(users) and not isinstance(found := site.get_model_admin(users), _ErasureMixin):
            # The site's URLs are bound to this instance, so registering another would not do.
            add_mixins(found, _ErasureMixin)


class _ErasureMixin(ModelAdmin):
    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        listed, counts, *rest = super().get_deleted_objects(objs, request)
        reports = [forecast(actor) for actor in _actors_of(objs)]
        held = [file for report in reports for file in report.kept]
        staying = self._still_held(held, objs)
        going = {
            _("chats"): sum(report.threads for report in reports),
            _("uploaded files"): sum(report.files for report in reports) + len(held) - len(staying),
        }
        kept, settings = _in_words(staying), agent_settings().attachments
        if settings and settings.references and any(file.reason == "used_by_host" for file in staying):
            kept.append(_("A file goes after all if the site uses it only in what is deleted here."))
        return [*listed, *kept], {**counts, **{name: n for name, n in going.items() if n}}, *rest

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        actors = _actors_of([obj])
        super().delete_model(request, obj)
        self._report_once_erased(request, actors)

    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        actors = _actors_of(queryset)
        super().delete_queryset(request, queryset)
        self._report_once_erased(request, actors)

    def _still_held(self, files: list[KeptFile], users: Any) -> list[KeptFile]:
        """The host's own rows, such as tickets, may go with the users, and then hold no file."""
        used = {file.media_id for file in files if file.reason == "used_by_host"}
        if not used:
            return files
        cascade: Any = NestedObjects(using=router.db_for_write(self.model))
        cascade.collect(users)
        rows = {(row._meta.concrete_model, row.pk) for some in cascade.model_objs.values() for row in some}
        freed = used - held_by_host(used, without=rows) - perhaps_in_host_tables(used)
        return [file for file in files if file.media_id not in freed]

    def _report_once_erased(self, request: HttpRequest, actors: list[Actor]) -> None:
        def report() -> None:
            for actor in actors:
                if Thread.objects.filter(owner_id=actor.id).exists():
                    failure = _("The chats and files of %(actor)s were not erased. The log may say why.")
                    self.message_user(request, failure % {"actor": actor.id}, messages.ERROR)
                    continue
                for sentence in _in_words(files_left(actor)):
                    owner = _("Their owner's id is %(actor)s.") % {"actor": actor.id}
                    self.message_user(request, f"{sentence} {owner}", messages.WARNING)

        # The erasure waits for the same commit, and is ahead in the line.
        transaction.on_commit(report, using=router.db_for_write(self.model), robust=True)


def _actors_of(users: Iterable[Any]) -> list[Actor]:
    return list(dict.fromkeys(actor for user in users for actor in actors_of_user(user)))


def _in_words(kept: Iterable[KeptFile]) -> list[str]:
    return [
        ngettext("%(count)d uploaded file stays: %(why)s.", "%(count)d uploaded files stay: %(why)s.", count)
        % {"count": count, "why": _REASONS[reason]}
        for reason, count in Counter(file.reason for file in kept).items()
    ]
