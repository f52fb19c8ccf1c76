"""What each actor has spent on models, and `TOKEN_QUOTA`."""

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
from agora_agent.llm.job import ModelCall
from agora_agent.models import Usage, Visitor
from agora_agent.models.media import database_time
from agora_agent.values import Actor


@dataclass(frozen=True)
class UsageTotal:
    input_tokens: int
    output_tokens: int
    # Those of `input_tokens` that a provider read from its cache.
    cached_tokens: int
    # Of the calls whose price is known. None if there are none.
    cost_usd: Decimal | None


def row_for(call: ModelCall, actor: Actor, thread_id: UUID | None, run_id: UUID | None) -> Usage:
    fields = vars(call) | {"model": call.model[:255]}
    return Usage(actor_id=actor.id, thread_id=thread_id, run_id=run_id, **fields)


def record(row: Usage, *, turn_began: float) -> None:
    """Safe to repeat. `turn_began` is by `time.monotonic`."""
    Usage.objects.bulk_create([row], ignore_conflicts=True)
    try:
        # Erasing an actor stops their turns, whose last calls are recorded just after.
        refuse_if_erased(Actor(row.actor_id), since=turn_began)
    except AgentError:
        Usage.objects.filter(pk=row.pk).update(actor_id="")


def total_of(rows: QuerySet[Usage]) -> UsageTotal:
    tokens = [Sum(name, default=0) for name in ("input_tokens", "output_tokens", "cached_tokens")]
    sums = {f"sum{index}": total for index, total in enumerate([*tokens, Sum("cost_usd")])}
    return UsageTotal(*rows.aggregate(**sums).values())


def usage_of(actor: Actor, *, since: datetime | None = None) -> UsageTotal:
    """All of the actor's model calls, with summaries, retries and those of deleted threads."""
    rows = Usage.objects.filter(actor_id=actor.id)
    return total_of(rows if since is None else rows.filter(created_at__gte=database_time(since)))


def require_quota(actor: Actor) -> None:
    """Periods are counted from midnight UTC, so every process agrees on when one ends."""
    quota = agent_settings().token_quota(actor)
    if quota is None:
        return
    allowed, period = quota
    now = time.time()
    began = now - now % period
    whose = Q(actor_id=actor.id) | Q(actor_id__in=Visitor.objects.neighbours_of(actor))
    rows = Usage.objects.filter(whose, created_at__gte=database_time(datetime.fromtimestamp(began, UTC)))
    if rows.aggregate(used=Sum(F("input_tokens") + F("output_tokens"), default=0))["used"] >= allowed:
        resets_at = datetime.fromtimestamp(began + period, UTC)
        raise AgentError(
            "token_quota_exceeded",
            f"You have used your allowance for now. It resets on {resets_at:%Y-%m-%d at %H:%M} UTC.",
            retry_after=math.ceil(began + period - now),
            details={"resetsAt": iso(resets_at)},
        )
