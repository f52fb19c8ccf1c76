"""Removes everything of one actor's, and says what had to stay."""

from contextlib import suppress

from django.db.models import Exists, OuterRef, QuerySet

from agora_agent._internal.database import after_commit
from agora_agent._internal.logs import logger
from agora_agent.attachments.erasure import erase_files_of, note_erasure
from agora_agent.attachments.references import held_by_host, perhaps_in_host_tables
from agora_agent.chat.threads import delete_thread
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError, AttachmentInventoryError
from agora_agent.models import ActorLock, Media, MessageMedia, Thread, Usage, Visitor
from agora_agent.stores.current import store_can
from agora_agent.values import Actor, ErasureReport, KeptBecause, KeptFile


def erase(actor: Actor) -> ErasureReport:
    note_erasure(actor)
    expected = forecast(actor)
    for thread_id in list(Thread.objects.filter(owner_id=actor.id).values_list("pk", flat=True)):
        # Another request may have deleted it first.
        with suppress(AgentError):
            delete_thread(actor, thread_id)
    ActorLock.objects.filter(pk__in=[actor.id, Visitor.objects.address_of(actor)]).delete()
    Visitor.objects.filter(pk=actor.id).delete()
    Usage.objects.filter(actor_id=actor.id).update(actor_id="")
    done: list[ErasureReport] = []
    if agent_settings().attachments is not None:
        # Bytes do not come back if the caller's transaction rolls back.
        after_commit(lambda: done.append(_erase_files(actor, expected)))
    return done[0] if done else expected


def forecast(actor: Actor, *, sent_only: bool = False) -> ErasureReport:
    """What `erase` would report, if the storage does not fail."""
    threads = Thread.objects.filter(owner_id=actor.id).count()
    if agent_settings().attachments is None:
        return ErasureReport(threads)
    files = _files_of(actor)
    if sent_only:
        files = files.filter(Exists(MessageMedia.objects.filter(media=OuterRef("pk"))))
    sizes, reasons = dict(files.values_list("pk", "size_bytes")), _reasons_to_keep(actor, files)
    if not store_can("delete"):
        reasons = {media_id: reasons.get(media_id, "store_cannot_delete") for media_id in sizes}
    going = [size for media_id, size in sizes.items() if media_id not in reasons]
    return ErasureReport(threads, len(going), sum(going), _as_kept(reasons))


def files_left(actor: Actor) -> tuple[KeptFile, ...]:
    """After an erasure. A file with no reason to stay is one that the storage failed to remove."""
    if agent_settings().attachments is None:
        return ()
    files = _files_of(actor)
    left: dict[str, KeptBecause] = dict.fromkeys(files.values_list("pk", flat=True), "storage_failed")
    return _as_kept(left | _reasons_to_keep(actor, files))


def _files_of(actor: Actor) -> QuerySet[Media]:
    """An adopted file is its first user's only by name: the host's store knows who uploaded it."""
    return Media.objects.in_scope().filter(owner_id=actor.id, adopted=False)


def _as_kept(reasons: dict[str, KeptBecause]) -> tuple[KeptFile, ...]:
    return tuple(KeptFile(media_id, reason) for media_id, reason in sorted(reasons.items()))


def _reasons_to_keep(actor: Actor, files: QuerySet[Media]) -> dict[str, KeptBecause]:
    ready = files.filter(state=Media.State.READY)
    ids = list(ready.values_list("pk", flat=True))
    reasons: dict[str, KeptBecause] = dict.fromkeys(perhaps_in_host_tables(ids), "taken_by_host")
    try:
        reasons |= dict.fromkeys(held_by_host(ids), "used_by_host")
    except AttachmentInventoryError:
        reasons = dict.fromkeys(ids, "use_unknown")
    others = MessageMedia.objects.filter(media__in=ready).exclude(message__thread__owner_id=actor.id)
    return reasons | dict.fromkeys(others.values_list("media_id", flat=True), "in_another_thread")


def _erase_files(actor: Actor, expected: ErasureReport) -> ErasureReport:
    before = dict(_files_of(actor).values_list("pk", "size_bytes"))
    # Where use cannot be told, the files stay, and the report says so.
    with suppress(AttachmentInventoryError):
        erase_files_of(actor)
    # Their rows went all the same, since those hold the files' names and their owner.
    rowless = (
        () if store_can("delete") else before.keys() - set(_files_of(actor).values_list("pk", flat=True))
    )
    abandoned: dict[str, KeptBecause] = dict.fromkeys(rowless, "store_cannot_delete")
    kept = (*files_left(actor), *_as_kept(abandoned))
    if kept:
        reasons = ", ".join(sorted({file.reason for file in kept}))
        logger.warning("The site keeps %d files of an erased actor: %s.", len(kept), reasons)
    for file in kept:
        before.pop(file.media_id, None)
    return ErasureReport(expected.threads, len(before), sum(before.values()), kept)
