"""An erased actor's files, also those that were on their way."""

import time
from datetime import timedelta

from django.db.models.functions import Now
from django.utils.crypto import salted_hmac

from agora_agent._internal.batches import pages_of
from agora_agent.attachments.removal import claim, discard_unfinished, purge
from agora_agent.attachments.sweep import any_age, sweep_attachments
from agora_agent.documents.workers.scratch import remove_abandoned
from agora_agent.errors import AgentError
from agora_agent.models import Erasure, Media
from agora_agent.stores.current import store_can
from agora_agent.stores.deadlines import Deadline
from agora_agent.values import Actor


def note_erasure(actor: Actor) -> None:
    """Call before looking for the actor's rows. A request then either has its row found, or finds this."""
    Erasure.objects.bulk_create(
        [Erasure(_digest(actor), Now())],
        update_conflicts=True,
        unique_fields=["actor_digest"],
        update_fields=["erased_at"],
    )


def refuse_if_erased(actor: Actor, *, since: float) -> None:
    """Call once the request's row is committed. `since` is `time.monotonic()` from before authentication."""
    # Nearly always there is none, and the query with the time takes three times as long to build.
    erasure = Erasure.objects.filter(pk=_digest(actor))
    if erasure.exists() and erasure.filter(erased_at__gt=Now() - timedelta(seconds=time.monotonic() - since)):
        raise AgentError("gone", "Your data was erased while this was on its way, so it was not kept.")


def erase_files_of(actor: Actor) -> None:
    """Call after the commit: bytes do not come back with a rollback. What is still held stays, marked."""
    # Again, for a request that began while the erasure's transaction was open.
    note_erasure(actor)
    remove_abandoned()
    own = Media.objects.in_scope().filter(owner_id=actor.id)
    with Deadline().applied():
        discard_unfinished(list(own.filter(state=Media.State.UPLOADING).values_list("pk", flat=True)))
        # Whoever first used an adopted file may not be its owner.
        uploaded = own.filter(adopted=False)
        uploaded.update(owner_erased=True)
        if store_can("list", "delete"):
            sweep_attachments(older_than=any_age(), actor=actor)
        else:
            for ids in pages_of(uploaded):
                purge(claim(uploaded.filter(pk__in=ids)))


def _digest(actor: Actor) -> str:
    return salted_hmac("agora_agent.erasure", actor.id, algorithm="sha256").hexdigest()
