"""`MediaStore` as it ships: the rows say everything, so many files take one query."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import IO

from django.db.models import Q, QuerySet

from agora_agent._internal.batches import in_batches, pages_of
from agora_agent._internal.names import name_pattern
from agora_agent.conf import attachment_settings
from agora_agent.models import Media, MessageMedia
from agora_agent.stores.base import Upload
from agora_agent.stores.keepers.base import Found, Keeper, Page
from agora_agent.stores.media import newest_first, permitted
from agora_agent.stores.objects import objects_for
from agora_agent.stores.rows import described_by, erase_bytes
from agora_agent.stores.writing import key_for
from agora_agent.values import Actor, MessageAttachment, StagedAttachment


class OwnKeeper(Keeper):
    def reservation_for(self, upload: Upload) -> Media:
        """It names the file's key too, which spares most uploads a piece and a transaction."""
        row = super().reservation_for(upload)
        vars(row).update(described_by(upload))
        row.storage, row.key = attachment_settings().storage, key_for(row, upload.content_type)
        return row

    def keep(self, upload: Upload, reserved: Media) -> MessageAttachment:
        return self.store.stage(replace(upload, reserved=reserved))

    def find(self, actor: Actor, media_ids: Sequence[str]) -> list[Found]:
        return self.still_usable(actor, Media.objects.ready().filter(pk__in=media_ids), in_own_thread=False)

    def still_usable(self, actor: Actor, rows: Iterable[Media], *, in_own_thread: bool) -> list[Found]:
        return list(map(Found, permitted((r for r in rows if r.storage), actor, in_own_thread=in_own_thread)))

    def listed(self, actor: Actor, page: Page) -> list[StagedAttachment]:
        rows = Media.objects.stored().filter(owner_id=actor.id)
        if page.search:
            rows = rows.filter(name__regex=name_pattern(page.search))
        if page.after:
            created_at, media_id = page.after
            rows = rows.filter(Q(created_at__lt=created_at) | Q(created_at=created_at, pk__lt=media_id))
        return newest_first(rows, page.limit)

    def stale(self, actor: Actor | None, cutoff: datetime, *, dry_run: bool) -> Iterator[dict[str, int]]:
        rows = Media.objects.stored().filter(created_at__lt=cutoff)
        for ids in in_batches(_unlinked_ids(rows.filter(owner_id=actor.id) if actor else rows)):
            yield dict(Media.objects.filter(pk__in=ids).values_list("pk", "size_bytes"))

    def is_uploader(self, actor: Actor, media_id: str) -> bool:
        return Media.objects.ready().filter(pk=media_id, owner_id=actor.id, adopted=False).exists()

    def open(self, media: Media) -> IO[bytes]:
        if not media.key:
            raise FileNotFoundError(media.id)
        return objects_for(media.storage).open(media.key, media.size_bytes)

    def erase(self, rows: Sequence[Media]) -> set[str]:
        return erase_bytes(rows)


def _unlinked_ids(rows: QuerySet[Media]) -> Iterator[str]:
    """A page at a time. As an anti-join, PostgreSQL reads the links from their start for every page."""
    for ids in pages_of(rows):
        linked = set(MessageMedia.objects.filter(media__in=ids).values_list("media_id", flat=True).distinct())
        yield from (media_id for media_id in ids if media_id not in linked)
