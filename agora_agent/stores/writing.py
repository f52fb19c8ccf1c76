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
from agora_agent.documents import Checked
from agora_agent.errors import AgentError
from agora_agent.models import Media, Rendition, UploadPiece
from agora_agent.stores.backends import IN_DATABASE, backend_for
from agora_agent.stores.base import storage_failures
from agora_agent.stores.deadlines import current_deadline
from agora_agent.stores.links import can_run_scripts
from agora_agent.stores.rows import PIECE_TYPE, WRITE_TIME, erase_pieces, new_key, new_piece

FIX_FOR_EXPOSURE = (
    'Add a private storage to STORAGES, and name it in "STORAGE". Keep the old alias for its files.'
)


@dataclass(frozen=True)
class Content:
    """Something to store. With no `data`, what it was made from will do as it is."""

    data: Path | bytes | IO[bytes] | None
    content_type: str
    facts: dict[str, Any] = field(default_factory=dict)


# By the kind and name of their renditions.
Outputs = dict[tuple[str, str], Content]
# Among them, the upload itself.
FILE = ("file", "")


def copies_of(
    checked: Checked | None, original: IO[bytes] | None = None, *, of_host: bool = False
) -> Outputs:
    """What an upload's check made. A host's image that needs no copy gets only a row that says so."""
    if checked is None:
        return {}
    made = {"model": checked.model_copy, "thumbnail": checked.thumbnail}
    copies = {(kind, ""): Content(copy.data, copy.content_type) for kind, copy in made.items() if copy}
    if of_host and not checked.model_copy:
        copies = {("model", ""): Content(None, checked.content_type)}
    if checked.is_animated:
        copies.setdefault(("model", ""), Content(None, checked.content_type)).facts["animated"] = True
    return copies | ({("original", ""): Content(original, checked.converted_from)} if original else {})


def refuse_if_published(alias: str) -> None:
    if exposure := backend_for(alias).exposure():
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
    given = settings.model_fields_set
    is_chosen = media.storage or "storage" in given or "backend" not in given
    if is_chosen and settings.storage in storages.backends and not backend_for(settings.storage).exposure():
        return settings.storage
    return IN_DATABASE


@dataclass
class Written:
    pieces: list[UploadPiece]
    # Unsaved, and by the same keys as the outputs.
    rows: dict[tuple[str, str], Rendition]

    @contextmanager
    def recording(self) -> Iterator[None]:
        """The transaction in which to save the objects' rows. Raise `AgentError` to remove them instead."""
        ids = [piece.pk for piece in self.pieces if piece.pk]
        with write_transaction():
            # The sweep clears the mark before it takes a piece, so only one of the two has it.
            if ids and UploadPiece.objects.filter(pk__in=ids, awaited=True).delete()[0] < len(ids):
                raise AgentError("storage_unavailable", "Storing the file took too long. Try again.")
            yield


def key_for(media: Media, content_type: str) -> str:
    return new_key(media, _stored_type(content_type))


@contextmanager
def writing(media: Media, alias: str, outputs: Outputs, *, version: str = "") -> Iterator[Written]:
    """Whatever is not recorded is removed: at once on a refusal, and by the sweep after a crash."""
    common = {"media_id": media.id, "version": version}
    rows = {
        (kind, name): Rendition(
            **common, kind=kind, name=name, content_type=each.content_type, facts=each.facts
        )
        for (kind, name), each in outputs.items()
    }
    until = timezone.now() + WRITE_TIME
    pieces = {
        which: new_piece(media, key_for(media, each.content_type), alias, writable_until=until, awaited=True)
        for which, each in outputs.items()
        if each.data is not None
    }
    # The file's piece need not be saved where its own row names its key already.
    if media.key and FILE in pieces:
        pieces[FILE].key = media.key
    if unnamed := [piece for piece in pieces.values() if piece.key != media.key]:
        UploadPiece.objects.bulk_create(unnamed)
    try:
        for which, piece in pieces.items():
            _save(piece, rows[which], outputs[which].data)
        yield Written(list(pieces.values()), rows)
    except AgentError:
        _remove(list(pieces.values()), may_land_later=backend_for(alias) in current_deadline().hung)
        raise


def _stored_type(content_type: str) -> str:
    """A public bucket or a CDN serves an object by its own type, and would run HTML, SVG or XML."""
    return PIECE_TYPE if can_run_scripts(content_type) else content_type


def _save(piece: UploadPiece, row: Rendition, content: Any) -> None:
    with storage_failures(), ExitStack() as stack:
        if isinstance(content, bytes):
            content = BytesIO(content)
        elif isinstance(content, Path):
            content = stack.enter_context(content.open("rb"))
        row.size_bytes = content.seek(0, 2)
        piece.key = backend_for(piece.storage).save(piece.key, content, _stored_type(row.content_type))
    row.storage, row.key = piece.storage, piece.key


def _remove(pieces: Sequence[UploadPiece], *, may_land_later: bool) -> None:
    for piece in pieces:
        piece.awaited = False
        piece.writable_until = piece.writable_until if may_land_later else None
    with write_transaction():
        for piece in pieces:
            piece.save()
    erase_pieces(pieces)
