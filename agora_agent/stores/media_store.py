"""The default store: bytes in a Django storage, everything else in the `Media` row."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from copy import copy as shallow_copy
from datetime import datetime
from typing import IO

from django.db.models import Q, QuerySet
from django.utils import timezone

from agora_agent._internal.batches import in_batches, pages_of
from agora_agent._internal.database import write_transaction
from agora_agent._internal.names import name_pattern
from agora_agent.conf import attachment_settings
from agora_agent.errors import AgentError
from agora_agent.models import Media, MessageMedia, Rendition
from agora_agent.models.media import database_time
from agora_agent.stores.backends import open_object
from agora_agent.stores.base import AttachmentStore, Page, Upload
from agora_agent.stores.links import Links
from agora_agent.stores.rows import described_by, erase_bytes, upload_gone, uploading_row
from agora_agent.stores.writing import FILE, Content, copies_of, key_for, refuse_if_published, writing
from agora_agent.values import Actor, MessageAttachment, StagedAttachment, is_id

# Each usable row, with the URL that a host's store gave for it.
Found = dict[Media, str | None]


class MediaStore(AttachmentStore):
    def stage(self, upload: Upload) -> MessageAttachment:
        if upload.reserved:
            return _fill(upload.reserved, upload)
        row = self.reservation_for(upload)
        row.save(force_insert=True)
        try:
            return _fill(row, upload)
        except AgentError:
            row.delete()
            raise

    def resolve(self, media_id: str, actor: Actor) -> MessageAttachment | None:
        return next(map(_attachment, _permitted(_stored(media_id), actor)), None)

    def list(
        self, actor: Actor, *, staged_before: datetime | None = None, limit: int | None = None
    ) -> Sequence[StagedAttachment]:
        rows = Media.objects.stored().filter(owner_id=actor.id)
        if staged_before is not None:
            rows = rows.filter(created_at__lt=database_time(staged_before))
        return _newest_first(rows, limit)

    def delete(self, media_id: str) -> None:
        """Knows only of messages. `agora_agent.attachments.delete_attachment` also asks `REFERENCES`."""
        rows = Media.objects.in_scope().filter(pk=media_id)
        with write_transaction():
            rows.update(state=Media.State.DELETING)
            if MessageMedia.objects.filter(media__in=rows).exists():
                raise AgentError("attachment_in_use", "A message carries this file.")
        if erase_bytes(tuple(rows)):
            raise OSError(f"The storage did not delete {media_id}.")
        rows.delete()

    def open(self, media_id: str) -> IO[bytes]:
        for row in _stored(media_id):
            return open_object(row)
        raise FileNotFoundError(media_id)

    # The rest is what the app calls. `StoreAdapter` gives any other store the same methods.

    def reservation_for(self, upload: Upload) -> Media:
        """An unsaved row, which counts against the quota and which an erasure can find."""
        row = uploading_row(upload.actor, **described_by(upload))
        # Naming the key now spares most uploads a piece and a transaction.
        row.storage, row.key = attachment_settings().storage, key_for(row, upload.content_type)
        return row

    def find_usable(self, actor: Actor, media_ids: Sequence[str]) -> Found:
        return dict.fromkeys(_permitted(Media.objects.stored().filter(pk__in=media_ids), actor))

    def still_usable(self, actor: Actor, rows: Iterable[Media], *, in_own_thread: bool) -> Found:
        """The same, for rows that messages carry."""
        return dict.fromkeys(_permitted((row for row in rows if row.storage), actor, in_own_thread))

    def list_page(self, actor: Actor, page: Page) -> Sequence[StagedAttachment]:
        rows = Media.objects.stored().filter(owner_id=actor.id)
        if page.search:
            rows = rows.filter(name__regex=name_pattern(page.search))
        if page.after:
            created_at, media_id = page.after
            rows = rows.filter(Q(created_at__lt=created_at) | Q(created_at=created_at, pk__lt=media_id))
        return _newest_first(rows, page.limit)

    def stale(self, actor: Actor | None, cutoff: datetime, *, dry_run: bool) -> Iterator[dict[str, int]]:
        """Batches of sizes by id, of files created before the cutoff. Unless `dry_run`, each has a row."""
        rows = Media.objects.stored().filter(created_at__lt=cutoff)
        for ids in in_batches(_unlinked_ids(rows.filter(owner_id=actor.id) if actor else rows)):
            yield dict(Media.objects.filter(pk__in=ids).values_list("pk", "size_bytes"))

    def is_uploader(self, actor: Actor, media_id: str) -> bool:
        return Media.objects.ready().filter(pk=media_id, owner_id=actor.id, adopted=False).exists()

    def version_of(self, media_id: str) -> str | None:
        """The bytes under a key never change."""
        return None

    def open_row(self, media: Media) -> IO[bytes] | None:
        return open_object(media)

    def erase_rows(self, rows: Sequence[Media]) -> set[str]:
        """Removes the bytes of claimed rows. Returns the ids of those that still have some."""
        return erase_bytes(rows)


def _newest_first(rows: QuerySet[Media], limit: int | None) -> list[StagedAttachment]:
    fields = ("id", "name", "content_type", "size_bytes", "created_at")
    return [
        StagedAttachment(*row) for row in rows.order_by("-created_at", "-pk").values_list(*fields)[:limit]
    ]


def _permitted(rows: Iterable[Media], actor: Actor, in_own_thread: bool = False) -> list[Media]:
    """The rows that `actor` may use. Pass `in_own_thread` for rows just read from that actor's thread."""
    rows = list(rows)
    foreign = set() if in_own_thread else {row.id for row in rows if row.owner_id != actor.id}
    if foreign:
        held = MessageMedia.objects.filter(media__in=foreign, message__thread__owner_id=actor.id)
        foreign.difference_update(held.values_list("media_id", flat=True))
    if not (foreign or attachment_settings().can_access):
        return rows
    return [row for row in rows if row.may_be_used_by(actor, row.id not in foreign)]


def _unlinked_ids(rows: QuerySet[Media]) -> Iterator[str]:
    """A page at a time. As an anti-join, PostgreSQL reads the links from their start for every page."""
    for ids in pages_of(rows):
        linked = set(MessageMedia.objects.filter(media__in=ids).values_list("media_id", flat=True).distinct())
        yield from (media_id for media_id in ids if media_id not in linked)


def _stored(media_id: str) -> Iterable[Media]:
    return Media.objects.stored().filter(pk=media_id) if is_id(media_id) else ()


def _attachment(row: Media) -> MessageAttachment:
    links = Links()
    url = links.outside_url(row, row) or links.content_link(row, "file")
    return MessageAttachment(row.id, url, row.content_type, row.name)


def _fill(row: Media, upload: Upload) -> MessageAttachment:
    """Of several attempts at one row, the first to finish wins, and the others remove what they wrote."""
    alias = row.storage or attachment_settings().storage
    refuse_if_published(alias)
    copies = copies_of(upload.checked, upload.original)
    with writing(row, alias, {FILE: Content(upload.file, upload.content_type)} | copies) as written:
        fields = described_by(upload) | {"storage": alias, "key": written.rows.pop(FILE).key}
        fields |= {"state": Media.State.READY, "expires_at": None, "created_at": timezone.now()}
        fields = {name: value for name, value in fields.items() if value != getattr(row, name)}
        ready = shallow_copy(row)
        vars(ready).update(fields)
        # Before it is ready, so that a failure here leaves nothing either.
        attachment = _attachment(ready)
        # A lone file under the key that its row names needs only this one statement.
        with written.recording() if copies or not row.key else nullcontext():
            if not Media.objects.filter(pk=row.pk, state=Media.State.UPLOADING).update(**fields):
                raise upload_gone()
            Rendition.objects.bulk_create(written.rows.values())
    vars(row).update(fields)
    return attachment
