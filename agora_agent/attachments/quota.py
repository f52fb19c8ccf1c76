"""Holds an actor to `QUOTA_BYTES`, also when uploads run in parallel."""

from contextlib import AbstractContextManager
from datetime import timedelta

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from agora_agent.errors import AgentError
from agora_agent.models import ActorLock, Media, Visitor
from agora_agent.values import Actor


def one_at_a_time(actor: Actor) -> AbstractContextManager[None]:
    """A transaction that waits for this actor's other ones, or for all from a visitor's address."""
    return ActorLock.held(Visitor.objects.address_of(actor) or actor.id)


def refuse_past_quota(actor: Actor, quota: int | None) -> None:
    """Call inside `one_at_a_time`, after saving the row. The refusal rolls that back."""
    if quota is None:
        return
    held = Media.objects.in_scope().filter(adopted=False).exclude(state=Media.State.DELETING)
    own = Q(owner_id=actor.id)
    if _bytes_of(held.filter(own)) > quota:
        raise AgentError(
            "quota_exceeded",
            f"This file would take you past your {quota:,} bytes of storage. Delete some files first.",
        )
    if actor.is_anonymous:
        # A new cookie is a new actor. For a day only, since strangers share addresses too.
        since = timezone.now() - timedelta(days=1)
        nearby = Q(owner_id__in=Visitor.objects.neighbours_of(actor), created_at__gte=since)
        if _bytes_of(held.filter(own | nearby)) > quota:
            raise AgentError(
                "quota_exceeded",
                "Visitors at your address have used today's storage. Sign in, or try again tomorrow.",
            )


def _bytes_of(rows: QuerySet[Media]) -> int:
    return rows.aggregate(total=Sum("size_bytes"))["total"] or 0
