"""The default store: bytes in a Django storage, everything else in the `Media` row."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from copy import copy as shallow_copy
from datetime import datetime
from typing import IO

from django.db.models import QuerySet
from django.utils import timezone

from agora_agent._internal.database import write_transaction
from agora_agent.conf import attachment_settings
from agora_agent.documents import Checked
from agora_agent.errors import AgentError
from agora_agent.models import Media, MessageMedia, Rendition
from agora_agent.models.media import database_time
from agora_agent.stores.base import AttachmentStore, Upload
from agora_agent.stores.links import Links
from agora_agent.stores.objects import objects_for
from agora_agent.stores.rows import described_by, erase_bytes, upload_gone, uploading_row
from agora_agent.stores.writing import Content, refuse_if_published, writing
from agora_agent.values import Actor, MessageAttachment, StagedAttachment, is_id


class MediaStore(AttachmentStore):
    def stage(self, upload: Upload) -> MessageAttachment:
        if upload.reserved:
            return _fill(upload.reserved, upload)
        row = uploading_row(
            upload.actor, name=upload.name, content_type=upload.content_type, size=upload.size
        )
        row.save(force_insert=True)
        try:
            return _fill(row, upload)
        except AgentError:
            row.delete()
            raise

    def resolve(self, media_id: str, actor: Actor) -> MessageAttachment | None:
        rows = permitted(_stored(media_id), actor)
        return _attachment(rows[0]) if rows else None

    def list(
        self, actor: Actor, *, staged_before: datetime | None = None, limit: int | None = None
    ) -> Sequence[StagedAttachment]:
        rows = Media.objects.stored().filter(owner_id=actor.id)
        if staged_before is not None:
            rows = rows.filter(created_at__lt=database_time(staged_before))
        return newest_first(rows, limit)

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
            return objects_for(row.storage).open(row.key, row.size_bytes)
        raise FileNotFoundError(media_id)


def newest_first(rows: QuerySet[Media], limit: int | None) -> list[StagedAttachment]:
    fields = ("id", "name", "content_type", "size_bytes", "created_at")
    return [
        StagedAttachment(*row) for row in rows.order_by("-created_at", "-pk").values_list(*fields)[:limit]
    ]


def permitted(rows: Iterable[Media], actor: Actor, *, in_own_thread: bool = False) -> list[Media]:
    """The rows that `actor` may use. Pass `in_own_thread` for rows just read from that actor's thread."""
    rows = list(rows)
    foreign = set() if in_own_thread else {row.id for row in rows if row.owner_id != actor.id}
    if foreign:
        held = MessageMedia.objects.filter(media__in=foreign, message__thread__owner_id=actor.id)
        foreign.difference_update(held.values_list("media_id", flat=True))
    if can_access := attachment_settings().can_access:
        return [row for row in rows if can_access(row.as_record(), actor, row.id not in foreign)]
    return [row for row in rows if row.id not in foreign]


def copies_of(checked: Checked | None, original: IO[bytes] | None = None) -> dict[str, Content]:
    """What the check made, by the kind of its rendition."""
    if checked is None:
        return {}
    made = {"model": checked.model_copy, "thumbnail": checked.thumbnail}
    copies = {kind: Content(copy.data, copy.content_type) for kind, copy in made.items() if copy}
    return copies | ({"original": Content(original, checked.converted_from)} if original else {})


def copies_for_host(checked: Checked, original: IO[bytes] | None = None) -> dict[str, Content]:
    """For an image in a host's store. One that needs no copy gets a row that says so, and no thumbnail."""
    copies = copies_of(checked, original)
    if "model" not in copies:
        copies.pop("thumbnail", None)
    return {"model": Content(None, checked.content_type)} | copies


def record_copies(kinds: Iterable[str], stored: Sequence[Rendition]) -> None:
    for kind, rendition in zip(kinds, stored, strict=True):
        rendition.kind = kind
    Rendition.objects.bulk_create(stored)


def _stored(media_id: str) -> Iterable[Media]:
    return Media.objects.stored().filter(pk=media_id) if is_id(media_id) else ()


def _attachment(row: Media) -> MessageAttachment:
    return MessageAttachment(row.id, Links().url(row), row.content_type, row.name)


def _fill(row: Media, upload: Upload) -> MessageAttachment:
    """Of several attempts at one row, the first to finish wins, and the others remove what they wrote."""
    alias, copies = row.storage or attachment_settings().storage, copies_of(upload.checked, upload.original)
    refuse_if_published(alias)
    contents = [Content(upload.file, upload.content_type), *copies.values()]
    with writing(row, alias, contents, first_key=row.key) as written:
        file, *renditions = written.stored
        fields = described_by(upload) | {"storage": alias, "key": file.key}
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
            record_copies(copies, renditions)
    vars(row).update(fields)
    return attachment
