"""Writing objects so that each always has a row: a piece first, and its own once it is all there."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from django.core.files.storage import storages
from django.utils import timezone

from agora_agent._internal.database import in_hosts_transaction, write_transaction
from agora_agent.conf import attachment_settings
from agora_agent.errors import AgentError
from agora_agent.models import Media, Rendition, UploadPiece
from agora_agent.stores.base import storage_failures
from agora_agent.stores.deadlines import current_deadline
from agora_agent.stores.links import can_run_scripts
from agora_agent.stores.objects import IN_DATABASE, objects_for
from agora_agent.stores.pieces import PIECE_TYPE, erase_pieces, new_piece
from agora_agent.stores.rows import WRITE_TIME, new_key

FIX_FOR_EXPOSURE = (
    'Add a private storage to STORAGES, and name it in "STORAGE". Keep the old alias for its files.'
)


@dataclass(frozen=True)
class Content:
    """Something to store. With no `data`, what it was made from will do as it is."""

    data: Path | bytes | IO[bytes] | None
    content_type: str
    facts: dict[str, Any] = field(default_factory=dict)


def refuse_if_published(alias: str) -> None:
    if exposure := objects_for(alias).exposure():
        raise AgentError(
            "attachments_disabled",
            f"This site's storage would publish private files: {exposure}. {FIX_FOR_EXPOSURE}",
        )


def rendition_storage(media: Media) -> str:
    """A site with its own store never chose the default storage, which may be one machine's disk."""
    if in_hosts_transaction():
        # Should it roll back, an object in a storage would stay with no row, out of an erasure's reach.
        return IN_DATABASE
    settings = attachment_settings()
    is_chosen = media.storage or "storage" in settings.model_fields_set
    if is_chosen and settings.storage in storages.backends and not objects_for(settings.storage).exposure():
        return settings.storage
    return IN_DATABASE


class Written:
    """`stored` has an unsaved `Rendition` for each content, which says where it is."""

    def __init__(self, pieces: Sequence[UploadPiece], stored: list[Rendition]) -> None:
        self._piece_ids, self.stored = [piece.pk for piece in pieces if piece.pk], stored

    @contextmanager
    def recording(self) -> Iterator[None]:
        """The transaction that gives the objects their rows. Raise `AgentError` to remove them instead."""
        pieces = UploadPiece.objects.filter(pk__in=self._piece_ids)
        with write_transaction():
            # It locks them. The sweep clears the mark before it takes a piece, so only one of the two has it.
            if pieces.filter(awaited=True).update(awaited=True) < len(self._piece_ids):
                raise AgentError("storage_unavailable", "Storing the file took too long. Try again.")
            yield
            pieces.delete()


def key_for(media: Media, content_type: str) -> str:
    return new_key(media, _stored_type(content_type))


@contextmanager
def writing(
    media: Media, alias: str, contents: Sequence[Content], *, first_key: str = ""
) -> Iterator[Written]:
    """Whatever is not recorded is removed: at once on a refusal, and by the sweep after a crash.

    `first_key` is for the first content, where a row names that key already.
    """
    stored = [Rendition(media_id=media.id, content_type=p.content_type, facts=p.facts) for p in contents]
    to_save = [(row, p.data) for row, p in zip(stored, contents, strict=True) if p.data is not None]
    until = timezone.now() + WRITE_TIME
    keys = [key_for(media, row.content_type) for row, _ in to_save]
    keys = [first_key, *keys[1:]] if first_key else keys
    pieces = [new_piece(media, key=key, storage=alias, writable_until=until, awaited=True) for key in keys]
    UploadPiece.objects.bulk_create(pieces[1:] if first_key else pieces)
    try:
        for piece, (row, content) in zip(pieces, to_save, strict=True):
            _save(piece, row, content)
        yield Written(pieces, stored)
    except AgentError:
        _remove(pieces, may_land_later=objects_for(alias) in current_deadline().hung)
        raise


def _stored_type(content_type: str) -> str:
    """A public bucket or a CDN serves an object by its own type, and would run HTML, SVG or XML."""
    return PIECE_TYPE if can_run_scripts(content_type) else content_type


def _save(piece: UploadPiece, row: Rendition, content: Path | bytes | IO[bytes]) -> None:
    with storage_failures(), ExitStack() as stack:
        if isinstance(content, bytes):
            content = BytesIO(content)
        elif isinstance(content, Path):
            content = stack.enter_context(content.open("rb"))
        row.size_bytes = content.seek(0, 2)
        piece.key = objects_for(piece.storage).save(piece.key, content, _stored_type(row.content_type))
    row.storage, row.key = piece.storage, piece.key


def _remove(pieces: Sequence[UploadPiece], *, may_land_later: bool) -> None:
    for piece in pieces:
        piece.awaited = False
        piece.writable_until = piece.writable_until if may_land_later else None
    with write_transaction():
        for piece in pieces:
            piece.save()
    erase_pieces(pieces)
