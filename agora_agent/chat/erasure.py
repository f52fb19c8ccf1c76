"""Removes everything of one actor's."""

from contextlib import suppress
from datetime import timedelta
from logging import getLogger

from django.db.models import QuerySet
from django.utils import timezone

from agora_agent._internal.database import after_commit
from agora_agent.attachments import sweep_attachments
from agora_agent.attachments.removal import claim, discard_unfinished, purge
from agora_agent.chat.threads import delete_thread
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError
from agora_agent.models import ActorLock, Media, Thread
from agora_agent.stores import get_store
from agora_agent.stores.base import supports
from agora_agent.values import Actor

logger = getLogger("agora_agent")


def erase(actor: Actor) -> None:
    for thread_id in list(Thread.objects.filter(owner_id=actor.id).values_list("pk", flat=True)):
        # Another request may have deleted it first.
        with suppress(AgentError):
            delete_thread(actor, thread_id)
    ActorLock.objects.filter(pk=actor.id).delete()
    if agent_settings().attachments is not None:
        # Bytes do not come back if the caller's transaction rolls back.
        after_commit(lambda: _erase_files(actor))


def _erase_files(actor: Actor) -> None:
    own = Media.objects.in_scope().filter(owner_id=actor.id)
    unfinished = own.filter(state=Media.State.UPLOADING)
    discard_unfinished(list(unfinished.values_list("pk", flat=True)))
    if not (supports(get_store(), "list") and supports(get_store(), "delete")):
        _erase_rows(own.filter(adopted=False))
        return
    # A day ahead, so that no other machine's clock can make a file look too new.
    report = sweep_attachments(older_than=timezone.now() + timedelta(days=1), actor=actor)
    if report.kept or report.failed:
        logger.warning(
            "An erased actor leaves %d files that the host took for its own use, and %d for the next sweep.",
            report.kept,
            report.failed,
        )


def _erase_rows(uploaded: QuerySet[Media]) -> None:
    """For a store that cannot be swept. The rows hold the files' names and their owner."""
    rows = claim(uploaded)
    if supports(get_store(), "delete"):
        purge(rows)
    elif rows:
        uploaded.filter(state=Media.State.DELETING).delete()
        logger.warning("The store has no `delete`, so it keeps %d files of an erased actor.", len(rows))
