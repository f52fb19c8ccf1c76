"""What the admins share: nothing is edited, and a page's extras are fetched together."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.admin.utils import quote
from django.db.models import Func, IntegerField, Model, OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from agora_agent._internal.database import icontains
from agora_agent.admin.owners import actor_ids_named, user_names
from agora_agent.values import is_id, is_storable

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin

ERASED = _("(erased)")


def admin_url(model_admin: ModelAdmin, view: str, pk: object = None, **query: Any) -> str:
    site, opts = model_admin.admin_site.name, model_admin.opts
    arguments = [] if pk is None else [quote(str(pk))]
    path = reverse(f"admin:{opts.app_label}_{opts.model_name}_{view}", args=arguments, current_app=site)
    return f"{path}?{urlencode(query)}" if query else path


def count_of(model: type[Model], foreign_key: str, **conditions: Any) -> Subquery:
    """How many rows point at each row. Unlike `Count`, it does not group the whole table for one page."""
    related = model._default_manager.filter(**{foreign_key: OuterRef("pk")}, **conditions)
    return Subquery(related.values(count=Func("pk", function="COUNT", output_field=IntegerField())))


class ReadOnlyAdmin(ModelAdmin):
    """Its rows have an `owner_id`, as a field or an annotation."""

    list_per_page = 50
    show_full_result_count = False
    change_list_template = "admin/agora_agent/change_list.html"

    class Media:
        css = {"all": ["agora_agent/admin.css"]}

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        # Django allows any lookup on a model's own columns, which would spell out a hidden text.
        quotes_files = lookup.partition("__")[0] in ("event", "summary")
        return not quotes_files and is_storable(value) and super().lookup_allowed(lookup, value, request)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        return super().get_object(request, object_id, from_field) if is_id(object_id) else None

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        found, may_repeat = super().get_search_results(request, queryset, search_term)
        if name := search_term.strip():
            found |= queryset.filter(owner_id__in=actor_ids_named(name))
            for field in (field for field in self.search_fields if "__" not in field):
                found |= queryset.filter(*(icontains(field, word) for word in name.split()))
        return found, may_repeat

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist: Any = super().get_changelist_instance(request)
        # The queryset keeps these very rows for the template.
        self._add_extras(request, list(changelist.result_list))
        changelist.link_filters = [
            (words, changelist.get_query_string(remove=[lookup]))
            for lookup, words in self._link_filters(request)
        ]
        for lookup in ("owner_id", "thread"):
            # The search form posts these back, and a search for somebody else would find nothing.
            changelist.params.pop(lookup, None)
        return changelist

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        row = context["original"]
        self._add_extras(request, [row])
        return super().render_change_form(request, context | self._details(request, row), *args, **kwargs)

    @admin.display(description=_("owner"), ordering="owner_id")
    def owner(self, row: Any) -> str:
        url = admin_url(self, "changelist", owner_id=row.owner_id)
        return format_html('<a href="{}">{}</a>', url, row.owner_name)

    def _link_filters(self, request: HttpRequest) -> Iterator[tuple[str, str]]:
        """The lookups that our links add. No filter in the sidebar shows them."""
        if (owner := request.GET.get("owner_id")) is not None:
            name = user_names([owner]).get(owner, owner) or ERASED
            yield "owner_id", _("Showing only those of %(owner)s.") % {"owner": name}
        if "thread" in request.GET:
            yield "thread", str(_("Showing only those of one thread."))

    def _add_extras(self, request: HttpRequest, rows: Sequence[Any]) -> None:
        """Sets on each row what the columns show and the database cannot annotate."""
        names = user_names(row.owner_id for row in rows)
        for row in rows:
            row.owner_name = names.get(row.owner_id, row.owner_id) or ERASED

    def _details(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        """More context for one row's page."""
        return {}

    def _viewable(self, request: HttpRequest, model: type[Model]) -> ModelAdmin | None:
        """That model's admin on the same site, if this person may look at it."""
        if not self.admin_site.is_registered(model):
            return None
        other = self.admin_site.get_model_admin(model)
        return other if other.has_view_permission(request) else None
