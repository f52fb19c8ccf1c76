"""Removes what was never sent, in batches, so memory stays flat and a killed run loses nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from agora_agent._internal.batches import in_batches, pages_of
from agora_agent._internal.database import require_no_transaction
from agora_agent.attachments.field_files import named_by_host, remove_vanished
from agora_agent.attachments.references import chosen_since, perhaps_in_host_tables, referenced_media_ids
from agora_agent.attachments.removal import claim, purge
from agora_agent.conf import attachment_settings
from agora_agent.documents.workers.scratch import remove_abandoned
from agora_agent.errors import AgentError
from agora_agent.models import Erasure, Media, Rendition, ResumableUpload, UploadPiece
from agora_agent.models.media import database_time
from agora_agent.stores import MediaStore, get_store
from agora_agent.stores.adapter import staged_before
from agora_agent.stores.backends import Backend, backend_for
from agora_agent.stores.base import storage_failures
from agora_agent.stores.current import require, store_adapter
from agora_agent.stores.deadlines import current_deadline
from agora_agent.stores.rows import erase_pieces, erase_renditions, stem_of
from agora_agent.values import Actor, StagedAttachment

# Longer than any request.
_ERASURES_KEPT = timedelta(days=1)
# Pieces first: an object's row moves from there to one of the others, and must not be missed on its way.
_ID_COLUMNS = ((UploadPiece, "media_id"), (Media, "pk"), (Rendition, "media_id"))


@dataclass
class SweepReport:
    """In a dry run, `deleted` and `bytes` say what would go."""

    deleted: int = 0
    bytes: int = 0
    failed: int = 0
    # Stale files that the host took for its own use, kept because `REFERENCES` is unset.
    kept: int = 0
    dry_run: bool = False


def sweep_attachments(
    *,
    older_than: datetime,
    actor: Actor | None = None,
    dry_run: bool = False,
    orphans: bool = False,
    on_progress: Callable[[SweepReport], None] | None = None,
) -> SweepReport:
    """Delete unreferenced files created before `older_than`, and unfinished uploads that have expired.

        report = sweep_attachments(older_than=timezone.now() - timedelta(days=7))

    Call it outside any transaction. Raises `AttachmentInventoryError` when it cannot tell what is in use.
    """
    if orphans and (actor or not isinstance(get_store(), MediaStore)):
        raise AgentError("invalid_request", "Orphans belong to no actor, and only MediaStore can find them.")
    sweep = _Sweep(_as_cutoff(older_than), actor, SweepReport(dry_run=dry_run), on_progress)
    if not dry_run:
        # Bytes do not come back with a rollback.
        require_no_transaction("sweep_attachments")
        remove_abandoned()
    if not (dry_run or actor):
        # First, since it needs nothing of the store.
        with current_deadline().applied():
            sweep.report.failed += len(remove_vanished())
    require("list", "delete")
    with current_deadline().applied():
        sweep.remove_leftovers()
        if not (dry_run or actor):
            sweep.remove_spent_pieces()
            Erasure.objects.filter(erased_at__lt=Now() - _ERASURES_KEPT).delete()
            sweep.remove_stray_renditions()
        sweep.remove_stale()
        sweep.remove_left_by_erasure()
        if orphans:
            sweep.remove_orphans()
    return sweep.report


def collectable_attachments(
    actor: Actor, *, older_than: datetime, limit: int | None = None
) -> list[StagedAttachment]:
    """The actor's files created before `older_than` that nothing references. It deletes nothing.

        collectable_attachments(actor, older_than=timezone.now() - timedelta(days=7))

    Raises `AttachmentInventoryError` when it cannot tell.
    """
    require("list")
    old = staged_before(get_store(), actor, _as_cutoff(older_than))
    ids = [staged.media_id for staged in old]
    held = referenced_media_ids(ids) | perhaps_in_host_tables(ids) | chosen_since(ids, _as_cutoff(older_than))
    return [staged for staged in old if staged.media_id not in held][:limit]


def _as_cutoff(older_than: datetime) -> datetime:
    if not isinstance(older_than, datetime):
        raise TypeError("older_than is a moment, such as timezone.now() - timedelta(days=7).")
    return database_time(older_than)


def any_age() -> datetime:
    """A day ahead, so that no other machine's clock can make a file look too new."""
    return timezone.now() + timedelta(days=1)


@dataclass
class _Sweep:
    cutoff: datetime
    actor: Actor | None
    report: SweepReport
    on_progress: Callable[[SweepReport], None] | None

    def remove_leftovers(self) -> None:
        """Expired uploads, and what an earlier run claimed and could not finish."""
        being_checked = ResumableUpload.objects.filter(completing_until__gt=Now()).values("pk")
        expired = Q(state=Media.State.UPLOADING, expires_at__lt=timezone.now()) & ~Q(pk__in=being_checked)
        for ids in pages_of(self._rows().filter(expired | Q(state=Media.State.DELETING))):
            batch = Media.objects.filter(pk__in=ids)
            if not self.report.dry_run:
                # Conditional, since a chunk that arrived meanwhile has moved `expires_at`.
                batch.filter(expired).update(state=Media.State.DELETING)
                batch = batch.filter(state=Media.State.DELETING)
            self._remove(list(batch))

    def remove_spent_pieces(self) -> None:
        """Temporary objects that outlived their upload, such as a PUT that was replayed after Complete."""
        settings = attachment_settings()
        unfinished = Media.objects.filter(pk=OuterRef("media_id"), expires_at__isnull=False)
        spent = UploadPiece.objects.filter(
            ~Exists(unfinished), collection=settings.collection, owner_type=settings.owner_type
        )
        spent.filter(awaited=True, writable_until__lte=timezone.now()).update(awaited=False)
        for ids in pages_of(spent.filter(awaited=False)):
            if failed := erase_pieces(list(UploadPiece.objects.filter(pk__in=ids))):
                self._count([], failed=len(failed))

    def remove_stray_renditions(self) -> None:
        """Expired partial texts, and those whose file went while their maker was dying or uncommitted."""
        has_no_file = ~Exists(Media.objects.filter(pk=OuterRef("media_id")))
        is_expired = Q(state=Rendition.State.READY, retry_at__lt=Now())
        for ids in pages_of(Rendition.objects.filter(has_no_file | is_expired)):
            self._count([], failed=len(erase_renditions(Rendition.objects.filter(pk__in=ids))))

    def remove_stale(self) -> None:
        for sizes in store_adapter().stale(self.actor, self.cutoff, dry_run=self.report.dry_run):
            self._collect(sizes)

    def remove_left_by_erasure(self) -> None:
        """What an erasure had to leave goes at any age, as soon as nothing holds it."""
        left = self._rows().filter(owner_erased=True, state=Media.State.READY, created_at__gte=self.cutoff)
        for owner_id in chain.from_iterable(pages_of(left.distinct(), "owner_id")):
            # Through the store, since a host may hold a file by leaving it out of `list`.
            for sizes in store_adapter().stale(Actor(owner_id), any_age(), dry_run=True):
                self._collect(
                    {pk: sizes[pk] for pk in left.filter(pk__in=sizes).values_list("pk", flat=True)}
                )

    def remove_orphans(self) -> None:
        backend = backend_for(attachment_settings().storage)
        for sizes in _orphaned_objects(backend, self.cutoff):
            failed = set() if self.report.dry_run else backend.delete(list(sizes))
            self._count([size for key, size in sizes.items() if key not in failed], failed=len(failed))

    def _rows(self) -> QuerySet[Media]:
        rows = Media.objects.in_scope()
        return rows.filter(owner_id=self.actor.id) if self.actor else rows

    def _unused(self, ids: list[str]) -> set[str]:
        unreferenced = set(ids) - referenced_media_ids(ids)
        unknown = perhaps_in_host_tables(unreferenced)
        self.report.kept += len(unknown)
        return unreferenced - unknown

    def _collect(self, sizes: dict[str, int]) -> None:
        # The first look spares files in use from being locked. `claim` looks again.
        unused = self._unused(list(sizes))
        if self.report.dry_run:
            unused -= chosen_since(unused, self.cutoff)
            self._count([sizes[media_id] for media_id in unused], failed=0)
        else:
            candidates = Media.objects.in_scope().filter(pk__in=unused).exclude(chosen_at__gte=self.cutoff)
            self._remove(claim(candidates) if unused else [])

    def _remove(self, rows: list[Media]) -> None:
        gone = rows if self.report.dry_run or not rows else purge(rows)
        self._count([row.size_bytes for row in gone], failed=len(rows) - len(gone))

    def _count(self, sizes: list[int], *, failed: int) -> None:
        self.report.deleted += len(sizes)
        self.report.bytes += sum(sizes)
        self.report.failed += failed
        if self.on_progress:
            self.on_progress(replace(self.report))


def _orphaned_objects(backend: Backend, cutoff: datetime) -> Iterator[dict[str, int]]:
    """Sizes by key of objects with no row. Every scope counts, since other owner types share the prefix."""
    with storage_failures():
        for batch in in_batches(backend.older_than(attachment_settings().collection, cutoff)):
            stems = {key: stem_of(key) for key, _ in batch}
            ids = {stem[0] for stem in stems.values() if stem}
            live = {
                stem_of(key)
                for model, column in _ID_COLUMNS
                for key in model.objects.filter(**{f"{column}__in": ids}).values_list("key", flat=True)
            }
            sizes = {key: size for key, size in batch if stems[key] is None or stems[key] not in live}
            # Not every key shows its id. No index has the keys, so this comes second.
            for model, _ in _ID_COLUMNS if sizes else ():
                for key in model.objects.filter(key__in=list(sizes)).values_list("key", flat=True):
                    sizes.pop(key, None)
            hosts = named_by_host(list(sizes)) if sizes else ()
            yield {key: size for key, size in sizes.items() if key not in hosts}
