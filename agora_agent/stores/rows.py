"""New `Media` and `UploadPiece` rows, their storage keys, and the removal of their objects."""

import re
import secrets
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Any

from django.core.files.storage import InvalidStorageError
from django.db.models import QuerySet
from django.utils import timezone

from agora_agent._internal.batches import in_batches, pages_of
from agora_agent._internal.database import write_transaction
from agora_agent._internal.logs import logger
from agora_agent.conf import attachment_settings
from agora_agent.documents import extension_for
from agora_agent.errors import AgentError
from agora_agent.models import Media, Rendition, UploadPiece
from agora_agent.stores.backends import backend_for
from agora_agent.stores.base import Upload
from agora_agent.stores.cache import forget
from agora_agent.values import Actor

# How long a row may wait for bytes that a single request is writing.
WRITE_TIME = timedelta(hours=1)
_OUR_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_STEM = re.compile(rf"/({_OUR_ID.pattern})_([0-9a-f]{{16}})[^/]*$")
# Nothing has checked these bytes yet, so no browser may take them for a page.
PIECE_TYPE = "application/octet-stream"


def new_row(actor: Actor, **fields: Any) -> Media:
    """An unsaved row in the configured scope."""
    settings = attachment_settings()
    return Media(collection=settings.collection, owner_type=settings.owner_type, owner_id=actor.id, **fields)


def uploading_row(actor: Actor, **fields: Any) -> Media:
    expires_at = timezone.now() + WRITE_TIME
    return new_row(actor, id=str(uuid.uuid4()), state=Media.State.UPLOADING, expires_at=expires_at, **fields)


def actors_with_uploads() -> Iterator[Actor]:
    """Each actor who has a finished upload, once."""
    for page in pages_of(Media.objects.ready().exclude(owner_id="").distinct(), "owner_id"):
        yield from map(Actor, page)


def upload_gone() -> AgentError:
    return AgentError("gone", "The upload expired or was dropped. Upload the file again.")


def described_by(upload: Upload) -> dict[str, Any]:
    """The fields that intake measured."""
    fields = {"name": upload.name, "content_type": upload.content_type, "size_bytes": upload.size}
    if checked := upload.checked:
        fields |= vars(checked.facts) | {"original_content_type": checked.converted_from}
    return fields


def new_key(media: Media, content_type: str) -> str:
    """Unguessable even from the id or from a sibling's key. The id lets the sweep find its row."""
    # A host's store may give any string as an id.
    stem = media.id if _OUR_ID.fullmatch(media.id) else str(uuid.uuid4())
    return f"{media.collection}/{stem[:2]}/{stem}_{secrets.token_hex(8)}{extension_for(content_type)}"


def stem_of(key: str) -> tuple[str, str] | None:
    """The id and the random part, which survive a storage that renames a key or keeps a file beside it."""
    found = _STEM.search(key)
    return (found[1], found[2]) if found else None


def new_piece(media: Media, key: str = "", storage: str = "", **fields: Any) -> UploadPiece:
    """An unsaved row. Save it before writing under its key."""
    return UploadPiece(
        media_id=media.id,
        collection=media.collection,
        owner_type=media.owner_type,
        storage=storage or media.storage,
        key=key or new_key(media, PIECE_TYPE),
        **fields,
    )


def discard(renditions: QuerySet[Rendition]) -> list[UploadPiece]:
    """Call in a transaction. The rows go, and their objects become pieces for the caller or the sweep."""
    # The lock makes whoever is storing a text's index finish first.
    renditions.update(attempts=0)
    # One that was claimed since must not get its key between the next two statements.
    locked = Rendition.objects.filter(
        pk__in=list(renditions.select_for_update().values_list("pk", flat=True))
    )
    pieces = UploadPiece.objects.bulk_create(_as_pieces(locked))
    locked.delete()
    return pieces


def erase_renditions(renditions: QuerySet[Rendition]) -> set[str]:
    """Returns the media ids with bytes left, which the sweep removes."""
    with write_transaction():
        pieces = discard(renditions)
    return erase_pieces(pieces)


def erase_bytes(rows: Sequence[Media]) -> set[str]:
    """Removes each row's file and renditions. Returns the ids of the rows that still have bytes."""
    files = [new_piece(row, row.key, offset=None if row.expires_at else 0) for row in rows if row.key]
    made = Rendition.objects.filter(media__in=[row.id for row in rows])
    return erase_pieces(files + _as_pieces(made))


def erase_pieces(pieces: Iterable[UploadPiece]) -> set[str]:
    """Removes the objects, then the rows that no write can follow. Returns the media ids with bytes left."""
    by_storage, now = defaultdict(list), timezone.now()
    for piece in pieces:
        by_storage[piece.storage].append(piece)
    failed = {media_id for alias, own in by_storage.items() for media_id in _erase_objects(alias, own)}
    erased = (piece for own in by_storage.values() for piece in own if piece.media_id not in failed)
    for ids in in_batches(piece.pk for piece in erased if piece.pk and (piece.writable_until or now) <= now):
        UploadPiece.objects.filter(pk__in=ids).delete()
    return failed


def _as_pieces(renditions: QuerySet[Rendition]) -> list[UploadPiece]:
    settings = attachment_settings()
    common = {"collection": settings.collection, "owner_type": settings.owner_type, "offset": 0}
    stored = renditions.exclude(key="").values("media_id", "storage", "key")
    return [UploadPiece(**common, **each) for each in stored]


def _erase_objects(alias: str, pieces: Sequence[UploadPiece]) -> set[str]:
    owners = {piece.key: piece.media_id for piece in pieces}
    try:
        backend = backend_for(alias)
    except InvalidStorageError:
        logger.error("Files are in the storage %r, which is no longer in STORAGES. Put it back.", alias)
        left = set(owners)
    else:
        # A process may have died while writing one that has no offset.
        left = backend.abort_writes([piece.key for piece in pieces if piece.offset is None])
        left |= backend.delete(list(owners))
    forget(owners)
    return {owners[key] for key in left}
