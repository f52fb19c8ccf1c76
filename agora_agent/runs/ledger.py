"""What each actor and account has spent on models, and `TOKEN_QUOTA`."""

import math
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

from django.db.models import F, Q, QuerySet, Sum

from agora_agent._internal.times import iso
from agora_agent.attachments.erasure import refuse_if_erased
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError
from agora_agent.execution.leases import Lease
from agora_agent.llm.job import ModelCall, Payer
from agora_agent.models import ActorLock, Usage, Visitor
from agora_agent.models.media import database_time
from agora_agent.values import Actor

_IN_FLIGHT = Q(outcome="running")
RESERVATION = Lease(Usage, "reserved_until", condition=_IN_FLIGHT)
# What the end of a call changes in the row that reserved its tokens.
_RESULTS = ["model", "outcome", "input_tokens", "output_tokens", "cached_tokens", "cost_usd", "estimated"]


@dataclass(frozen=True)
class UsageTotal:
    input_tokens: int
    output_tokens: int
    # Those of `input_tokens` that a provider read from its cache.
    cached_tokens: int
    # Of the calls whose price is known. None if there are none.
    cost_usd: Decimal | None


def row_for(
    call: ModelCall, payer: Payer | None, thread_id: UUID | None = None, run_id: UUID | None = None
) -> Usage:
    fields = vars(call) | {"model": call.model[:255]}
    if payer:
        fields |= {"actor_id": payer.actor.id, "account": payer.account}
    return Usage(thread_id=thread_id, run_id=run_id, **fields)


def reserve(row: Usage, payer: Payer, margin: int) -> bool:
    """Counts a call before it is made, or raises if the quota is spent. Safe to repeat.

    False while the calls in flight could spend what is left: each may cost its `margin` more than its row
    says. So only the call that is admitted last can pass the quota.
    """
    others = Usage.objects.exclude(pk=row.pk)
    # Without the lock first, since those who wait ask again and again.
    if not _has_room(payer, others):
        return False
    with ActorLock.held(payer.account or Visitor.objects.address_of(payer.actor) or payer.actor.id):
        if has_room := _has_room(payer, others):
            row.margin_tokens, row.reserved_until = margin, RESERVATION.fresh()["reserved_until"]
            Usage.objects.bulk_create([row], ignore_conflicts=True)
        return has_room


def record(row: Usage, *, turn_began: float) -> None:
    """Safe to repeat. `turn_began` is by `time.monotonic`."""
    Usage.objects.bulk_create([row], update_conflicts=True, unique_fields=["id"], update_fields=_RESULTS)
    try:
        # Erasing an actor stops their turns, whose last calls are recorded just after.
        if row.actor_id:
            refuse_if_erased(Actor(row.actor_id), since=turn_began)
    except AgentError:
        Usage.objects.filter(pk=row.pk).update(actor_id="")


def total_of(rows: QuerySet[Usage]) -> UsageTotal:
    tokens = [Sum(name, default=0) for name in ("input_tokens", "output_tokens", "cached_tokens")]
    sums = {f"sum{index}": total for index, total in enumerate([*tokens, Sum("cost_usd")])}
    return UsageTotal(*rows.aggregate(**sums).values())


def usage_of(
    actor: Actor | None = None, *, since: datetime | None = None, account: str | None = None
) -> UsageTotal:
    """All model calls of an actor or an account, with summaries, retries and those of deleted threads."""
    if actor is None and not account:
        raise TypeError("usage_of needs an actor or an account.")
    rows = Usage.objects.filter(actor_id=actor.id) if actor else Usage.objects.all()
    rows = rows.filter(account=account) if account else rows
    return total_of(rows if since is None else rows.filter(created_at__gte=database_time(since)))


def require_quota(actor: Actor, *, behind: UUID | None = None) -> None:
    """A message that will wait `behind` a thread's turn is not refused for that turn's call in flight."""
    if agent_settings().token_quota(actor):
        rows = Usage.objects.exclude(_IN_FLIGHT, thread_id=behind) if behind else Usage.objects.all()
        _has_room(Payer.of(actor), rows)


def _has_room(payer: Payer, rows: QuerySet[Usage]) -> bool:
    """Raises if the quota is spent. Periods count from midnight UTC, so that every process agrees on them."""
    if payer.quota is None:
        return True
    (allowed, period), now = payer.quota, time.time()
    began = now - now % period
    if payer.account:
        rows = rows.filter(account=payer.account)
    else:
        rows = rows.filter(
            Q(actor_id=payer.actor.id) | Q(actor_id__in=Visitor.objects.neighbours_of(payer.actor))
        )
    sums = rows.filter(created_at__gte=database_time(datetime.fromtimestamp(began, UTC))).aggregate(
        spent=Sum(F("input_tokens") + F("output_tokens"), default=0),
        margins=Sum("margin_tokens", filter=_IN_FLIGHT & ~RESERVATION.expired, default=0),
    )
    if sums["spent"] >= allowed:
        resets_at = datetime.fromtimestamp(began + period, UTC)
        raise AgentError(
            "token_quota_exceeded",
            f"You have used your allowance for now. It resets on {resets_at:%Y-%m-%d at %H:%M} UTC.",
            retry_after=math.ceil(began + period - now),
            details={"resetsAt": iso(resets_at)},
        )
    return bool(sums["spent"] + sums["margins"] < allowed)
