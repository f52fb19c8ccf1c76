"""New `UploadPiece` rows, and their removal."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from agora_agent._internal.batches import in_batches
from agora_agent._internal.database import write_transaction
from agora_agent.conf import attachment_settings
from agora_agent.models import Media, Rendition, UploadPiece
from agora_agent.stores.rows import StoredObject, erase_objects, new_key

# Nothing has checked these bytes yet, so no browser may take them for a page.
PIECE_TYPE = "application/octet-stream"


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
    rows, settings = list(renditions.only("media_id", "storage", "key")), attachment_settings()
    Rendition.objects.filter(pk__in=[row.pk for row in rows]).delete()
    common = {"collection": settings.collection, "owner_type": settings.owner_type, "offset": 0}
    return UploadPiece.objects.bulk_create(
        UploadPiece(media_id=row.media_id, storage=row.storage, key=row.key, **common)
        for row in rows
        if row.key
    )


def erase_renditions(renditions: QuerySet[Rendition]) -> set[str]:
    """Returns the media ids with bytes left, which the sweep removes."""
    with write_transaction():
        pieces = discard(renditions)
    return erase_pieces(pieces)


def erase_each(pieces: QuerySet[UploadPiece]) -> set[str]:
    """`erase_pieces`, for any number of them."""
    failed: set[str] = set()
    for ids in in_batches(list(pieces.values_list("pk", flat=True))):
        failed |= erase_pieces(list(UploadPiece.objects.filter(pk__in=ids)))
    return failed


def erase_pieces(pieces: Sequence[UploadPiece]) -> set[str]:
    """Removes the objects, then the rows that no write can follow. Returns the media ids with bytes left."""
    if not pieces:
        return set()
    now = timezone.now()
    failed = erase_objects(
        StoredObject(piece.storage, piece.key, piece.media_id, perhaps_half_written=piece.offset is None)
        for piece in pieces
    )
    settled = [
        piece.pk for piece in pieces if piece.media_id not in failed and (piece.writable_until or now) <= now
    ]
    UploadPiece.objects.filter(pk__in=settled).delete()
    return failed
