"""Removes what was never sent, in batches, so memory stays flat and a killed run loses nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from agora_agent._internal.database import require_no_transaction
from agora_agent.attachments.adoption import adopt_listed
from agora_agent.attachments.inventory import actors_with_uploads, as_cutoff, staged_before, store_that_can
from agora_agent.attachments.orphans import orphaned_objects
from agora_agent.attachments.references import (
    in_batches,
    pages_of,
    perhaps_in_host_tables,
    referenced_media_ids,
)
from agora_agent.attachments.removal import claim, purge
from agora_agent.conf import attachment_settings
from agora_agent.errors import AgentError
from agora_agent.models import Media, MessageMedia, UploadPiece
from agora_agent.stores import MediaStore, get_store
from agora_agent.stores.chunks.pieces import erase_pieces
from agora_agent.stores.media import is_stock
from agora_agent.stores.objects import objects_for
from agora_agent.values import Actor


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
    store_that_can("list", "delete")
    if orphans and (actor or not isinstance(get_store(), MediaStore)):
        raise AgentError("invalid_request", "Orphans belong to no actor, and only MediaStore can find them.")
    sweep = _Sweep(as_cutoff(older_than), actor, SweepReport(dry_run=dry_run), on_progress)
    if not dry_run:
        # Bytes do not come back with a rollback.
        require_no_transaction("sweep_attachments")
    sweep.remove_leftovers()
    if not (dry_run or actor):
        sweep.remove_spent_pieces()
    sweep.remove_stale()
    if orphans:
        sweep.remove_orphans()
    return sweep.report


def _unlinked_ids(rows: QuerySet[Media]) -> Iterator[str]:
    """A page at a time. As an anti-join, PostgreSQL reads the links from their start for every page."""
    for ids in pages_of(rows):
        linked = set(MessageMedia.objects.filter(media__in=ids).values_list("media_id", flat=True).distinct())
        yield from (media_id for media_id in ids if media_id not in linked)


@dataclass
class _Sweep:
    cutoff: datetime
    actor: Actor | None
    report: SweepReport
    on_progress: Callable[[SweepReport], None] | None

    def remove_leftovers(self) -> None:
        """Expired uploads, and what an earlier run claimed and could not finish."""
        expired = Q(state=Media.State.UPLOADING, expires_at__lt=timezone.now())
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
        for ids in pages_of(spent):
            if failed := erase_pieces(list(UploadPiece.objects.filter(pk__in=ids))):
                self._count([], failed=len(failed))

    def remove_stale(self) -> None:
        if is_stock(get_store(), "list"):
            stale = self._rows().filter(state=Media.State.READY, created_at__lt=self.cutoff)
            for ids in in_batches(_unlinked_ids(stale.exclude(storage=""))):
                self._collect(ids)
            return
        for actor in [self.actor] if self.actor else actors_with_uploads():
            for listed in in_batches(staged_before(actor, self.cutoff)):
                if self.report.dry_run:
                    unused = self._unused([staged.media_id for staged in listed])
                    self._count(
                        [staged.size_bytes for staged in listed if staged.media_id in unused], failed=0
                    )
                else:
                    adopt_listed(actor, listed)
                    self._collect([staged.media_id for staged in listed])

    def remove_orphans(self) -> None:
        objects = objects_for(attachment_settings().storage)
        for sizes in orphaned_objects(objects, self.cutoff):
            failed = set() if self.report.dry_run else objects.delete(list(sizes))
            self._count([size for key, size in sizes.items() if key not in failed], failed=len(failed))

    def _rows(self) -> QuerySet[Media]:
        rows = Media.objects.in_scope()
        return rows.filter(owner_id=self.actor.id) if self.actor else rows

    def _unused(self, ids: list[str]) -> set[str]:
        unreferenced = set(ids) - referenced_media_ids(ids)
        unknown = perhaps_in_host_tables(unreferenced)
        self.report.kept += len(unknown)
        return unreferenced - unknown

    def _collect(self, ids: list[str]) -> None:
        # The first look spares files in use from being locked. `claim` looks again.
        unused = self._unused(ids)
        candidates = Media.objects.in_scope().filter(pk__in=unused)
        if self.report.dry_run:
            self._remove(list(candidates))
        else:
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
