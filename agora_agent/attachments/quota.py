"""Holds an actor to `QUOTA_BYTES`, also when uploads run in parallel."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Sum

from agora_agent._internal.database import write_transaction
from agora_agent.errors import AgentError
from agora_agent.models import ActorLock, Media
from agora_agent.values import Actor


@contextmanager
def one_at_a_time(actor: Actor) -> Iterator[None]:
    """A transaction that waits for this actor's other ones."""
    with write_transaction():
        ActorLock.objects.bulk_create(
            [ActorLock(actor.id)],
            update_conflicts=True,
            unique_fields=["actor_id"],
            update_fields=["locked_at"],
        )
        yield


def refuse_past_quota(actor: Actor, quota: int | None) -> None:
    """Call inside `one_at_a_time`, after saving the row. The refusal rolls that back."""
    if quota is None:
        return
    held = (
        Media.objects.in_scope().filter(owner_id=actor.id, adopted=False).exclude(state=Media.State.DELETING)
    )
    if (held.aggregate(total=Sum("size_bytes"))["total"] or 0) > quota:
        raise AgentError(
            "quota_exceeded",
            f"This file would take you past your {quota:,} bytes of storage. Delete some files first.",
        )
