"""Holds an actor to `QUOTA_BYTES`, also when uploads run in parallel."""

from contextlib import AbstractContextManager
from datetime import timedelta

from django.db.models import F, Q, QuerySet, Sum
from django.utils import timezone

from agora_agent.conf import attachment_settings
from agora_agent.documents.refusals import too_much_text
from agora_agent.documents.values import max_output_bytes
from agora_agent.errors import AgentError
from agora_agent.models import ActorLock, Media, Visitor
from agora_agent.values import Actor

# What a file's text, tables and pictures may take: so many bytes, and so many times the file's size.
_USUAL_BYTES, _USUAL_GROWTH = 256 * 1024, 20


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


def count_growth(media: Media, size: int, made: int) -> None:
    """Refuses to store `made` bytes for a file of `size` that are past the limit, or past the quota."""
    if made > (limit := max_output_bytes(size)):
        raise too_much_text(limit)
    growth = max(0, made - _USUAL_BYTES - _USUAL_GROWTH * size)
    if (growth or media.growth_bytes) and not media.adopted:
        actor = Actor(media.owner_id)
        quota = attachment_settings().quota_bytes(actor) if growth > media.growth_bytes else None
        with one_at_a_time(actor):
            Media.objects.filter(pk=media.pk).update(growth_bytes=growth)
            refuse_past_quota(actor, quota)


def _bytes_of(rows: QuerySet[Media]) -> int:
    return rows.aggregate(total=Sum(F("size_bytes") + F("growth_bytes")))["total"] or 0
