"""The usage ledger, with totals of whatever the list's filters select."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from agora_agent.admin.owners import user_names
from agora_agent.admin.read_only import ERASED, ReadOnlyAdmin
from agora_agent.models import Usage

_ROWS_OF_TOTALS = 31
_TOTALS = {
    "calls": Count("pk"),
    "tokens_in": Sum("input_tokens"),
    "tokens_out": Sum("output_tokens"),
    "tokens_cached": Sum("cached_tokens"),
    "cost": Sum("cost_usd"),
    # A refused call uses no tokens, and so needs no price.
    "unpriced": Count("pk", filter=Q(cost_usd=None) & ~Q(input_tokens=0, output_tokens=0)),
    "estimates": Count("pk", filter=Q(estimated=True)),
}


class UsageAdmin(ReadOnlyAdmin):
    change_list_template = "admin/agora_agent/usage/change_list.html"
    list_display = ["created_at", "owner", "account", "model", "purpose", "tokens", "cost"]
    list_filter = ["created_at", "model", "purpose", "outcome", "estimated"]
    search_fields = ["model", "account"]
    search_help_text = _("An account, part of a model's name, or the owner's name or e-mail address.")
    ordering = ["-created_at"]
    fields = [
        "owner",
        "account",
        "created_at",
        "model",
        "purpose",
        "outcome",
        "tokens",
        "cached_tokens",
        "cost",
        "thread_id",
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return Usage.objects.annotate(owner_id=F("actor_id"))

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        """An account's whole name finds its calls, and none of an account with a longer name."""
        named = Q(account__iexact=search_term.strip()) & ~Q(account="")
        if Usage.objects.filter(named).exists():
            return queryset.filter(named), False
        return super().get_search_results(request, queryset, search_term)

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        rows = changelist.queryset.order_by()
        by_actor = _totals(rows, F("actor_id"), "-tokens_in")
        names = user_names(total["key"] for total in by_actor)
        for total in by_actor:
            total["url"] = changelist.get_query_string({"owner_id": total["key"]})
            total["key"] = names.get(total["key"], total["key"]) or ERASED
        by_account = _totals(rows.exclude(account=""), F("account"), "-tokens_in")
        for total in by_account:
            total["url"] = changelist.get_query_string({"q": total["key"]})
        changelist.totals = [
            (_("Everything listed"), [{"key": _("Total"), **rows.aggregate(**_TOTALS)}] if by_actor else []),
            (_("By account, most tokens first"), by_account),
            (_("By owner, most tokens first"), by_actor),
            (_("By model"), _totals(rows, F("model"), "-tokens_in")),
            (_("By day, latest first"), _totals(rows, TruncDate("created_at"), "-key")),
        ]
        return changelist

    @admin.display(description=_("tokens"), ordering="input_tokens")
    def tokens(self, row: Usage) -> str:
        words = (
            _("about %(input)s in, %(output)s out") if row.estimated else _("%(input)s in, %(output)s out")
        )
        return words % {"input": row.input_tokens, "output": row.output_tokens}

    @admin.display(description=_("cost"), ordering="cost_usd")
    def cost(self, row: Usage) -> str | None:
        return None if row.cost_usd is None else f"${row.cost_usd:,.4f}"


def _totals(rows: QuerySet[Any], key: Any, order: str) -> list[dict[str, Any]]:
    return list(rows.values(key=key).annotate(**_TOTALS).order_by(order, "key")[:_ROWS_OF_TOTALS])
