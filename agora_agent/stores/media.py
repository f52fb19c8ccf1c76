"""The default store: bytes in a Django storage, everything else in the `Media` row."""

from collections.abc import Iterable, Sequence
from copy import copy as shallow_copy
from datetime import datetime
from io import BytesIO
from typing import IO, Any

from django.utils import timezone

from agora_agent._internal.database import write_transaction
from agora_agent.conf import attachment_settings
from agora_agent.errors import AgentError
from agora_agent.models import Media, MessageMedia
from agora_agent.models.media import KEY_FIELDS, database_time
from agora_agent.stores.base import AttachmentStore, Upload, storage_failures
from agora_agent.stores.links import Links
from agora_agent.stores.objects import objects_for
from agora_agent.stores.rows import described_by, erase_bytes, new_key, upload_gone, uploading_row
from agora_agent.values import Actor, MessageAttachment, StagedAttachment, is_id


class MediaStore(AttachmentStore):
    def stage(self, upload: Upload) -> MessageAttachment:
        row = upload.reserved or uploading_row(
            upload.actor, name=upload.name, content_type=upload.content_type, size=upload.size
        )
        contents = _contents(upload)
        _record_keys(row, upload, contents)
        try:
            objects = objects_for(row.storage)
            with storage_failures():
                keys = {
                    field: objects.save(getattr(row, field), *content) for field, content in contents.items()
                }
            # Before it is ready, so that a failure here leaves nothing either.
            attachment = _attachment(row, **keys)
            _update_unfinished(
                row, **keys, state=Media.State.READY, expires_at=None, created_at=timezone.now()
            )
        except AgentError:
            gone = not erase_bytes([row])
            if upload.reserved is None:
                abandoned = Media.objects.filter(pk=row.pk)
                abandoned.delete() if gone else abandoned.update(state=Media.State.DELETING)
            raise
        return attachment

    def resolve(self, media_id: str, actor: Actor) -> MessageAttachment | None:
        rows = permitted(_stored(media_id), actor)
        return _attachment(rows[0]) if rows else None

    def list(
        self, actor: Actor, *, staged_before: datetime | None = None, limit: int | None = None
    ) -> Sequence[StagedAttachment]:
        rows = (
            Media.objects.ready().exclude(storage="").filter(owner_id=actor.id).order_by("-created_at", "-pk")
        )
        if staged_before is not None:
            rows = rows.filter(created_at__lt=database_time(staged_before))
        fields = ("id", "name", "content_type", "size_bytes", "created_at")
        return [StagedAttachment(*values) for values in rows.values_list(*fields)[:limit]]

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
            return objects_for(row.storage).open(row.key)
        raise FileNotFoundError(media_id)


def is_stock(store: object, method: str) -> bool:
    """Whether `method` is MediaStore's own, so that doing its work in bulk bypasses no host's code."""
    return getattr(type(store), method, None) is getattr(MediaStore, method)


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


def _stored(media_id: str) -> Iterable[Media]:
    return Media.objects.ready().exclude(storage="").filter(pk=media_id) if is_id(media_id) else ()


def _attachment(row: Media, **keys: str) -> MessageAttachment:
    row = shallow_copy(row)
    vars(row).update(keys)
    return MessageAttachment(row.id, Links().url(row), row.content_type, row.name)


def _contents(upload: Upload) -> dict[str, tuple[IO[bytes], str]]:
    """What to write, by the field that will hold its key."""
    contents = {"key": (upload.file, upload.content_type)}
    if upload.original:
        contents["original_key"] = (upload.original.file, upload.original.content_type)
    if examined := upload.examined:
        for field, copy in (("model_key", examined.model_copy), ("thumbnail_key", examined.thumbnail)):
            if copy:
                contents[field] = (BytesIO(copy.data), copy.content_type)
    return contents


def _record_keys(row: Media, upload: Upload, contents: dict[str, tuple[IO[bytes], str]]) -> None:
    """Commits the keys before any byte is written under them."""
    with storage_failures():
        if erase_bytes([row]):
            raise OSError("What an earlier attempt wrote could not be removed.")
    fields = described_by(upload) | dict.fromkeys(KEY_FIELDS, "")
    fields["storage"] = row.storage or attachment_settings().storage
    for field, (_, content_type) in contents.items():
        fields[field] = new_key(row, content_type)
        fields[field.replace("key", "content_type")] = content_type
    if upload.examined and upload.examined.model_copy:
        fields["model_size_bytes"] = len(upload.examined.model_copy.data)
    if upload.reserved:
        _update_unfinished(row, **fields)
    else:
        vars(row).update(fields)
        row.save(force_insert=True)


def _update_unfinished(row: Media, **fields: Any) -> None:
    # By key too: a later attempt at the same upload replaces it, and removes what this one wrote.
    unchanged = Media.objects.filter(pk=row.pk, state=Media.State.UPLOADING, key=row.key)
    vars(row).update(fields)
    if not unchanged.update(**fields):
        raise upload_gone()
