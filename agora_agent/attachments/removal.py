"""Deleting: lock the row, check its references again, mark it, commit, remove the bytes, then the row."""

from collections.abc import Sequence
from functools import partial
from logging import getLogger

from django.db.models import QuerySet

from agora_agent._internal.database import after_commit, write_transaction
from agora_agent._internal.redaction import describe
from agora_agent.attachments.adoption import adopt_listed
from agora_agent.attachments.inventory import list_attachments, store_that_can
from agora_agent.attachments.references import in_batches, perhaps_in_host_tables, referenced_media_ids
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Media, UploadPiece
from agora_agent.signals import attachment_deleted
from agora_agent.stores import get_store
from agora_agent.stores.base import supports
from agora_agent.stores.chunks.pieces import erase_pieces
from agora_agent.stores.media import is_stock
from agora_agent.stores.rows import erase_bytes
from agora_agent.values import Actor, is_id

logger = getLogger("agora_agent")


def delete_attachment(media_id: str) -> None:
    """Delete a file and its copies. Raises `attachment_in_use` while anything references it.

    It does not ask whose file it is. If the storage fails, the next sweep removes the bytes.
    """
    store_that_can("delete")
    _delete_one(str(media_id), spare_taken=False)


def delete_if_surely_unused(media_id: str) -> None:
    """For a person's click: also refuses a file that may be in a table of the host's."""
    store_that_can("delete")
    _delete_one(media_id, spare_taken=True)


def delete_own_attachment(actor: Actor, media_id: str) -> None:
    store_that_can("delete")
    row = Media.objects.ready().filter(pk=media_id).first() if is_id(media_id) else None
    if row is not None and not row.adopted:
        is_uploader = row.owner_id == actor.id
    else:
        is_uploader = _is_listed(actor, media_id)
    if not is_uploader:
        raise not_found("file")
    _delete_one(media_id, spare_taken=True)


def discard_unfinished(media_ids: Sequence[str]) -> None:
    rows = Media.objects.filter(pk__in=media_ids)
    if rows.filter(state=Media.State.UPLOADING).update(state=Media.State.DELETING):
        purge(list(rows.filter(state=Media.State.DELETING)))


def erase_pieces_of(media_ids: Sequence[str]) -> set[str]:
    """Removes the temporary objects of those uploads. Returns the ids that still have some."""
    failed: set[str] = set()
    pieces = UploadPiece.objects.filter(media_id__in=media_ids).values_list("pk", flat=True)
    for batch in in_batches(pieces):
        failed |= erase_pieces(list(UploadPiece.objects.filter(pk__in=batch)))
    return failed


def claim(candidates: QuerySet[Media], *, spare_taken: bool = True) -> list[Media]:
    """Marks the unreferenced ones as `deleting` and returns them. No send can take them afterwards."""
    with write_transaction():
        # It matches nothing, but takes SQLite's one lock. Elsewhere the next statement locks the rows.
        Media.objects.filter(pk="").update(state=Media.State.READY)
        # Skipping what a send has locked means never waiting on one, so the two cannot deadlock.
        rows = list(candidates.filter(state=Media.State.READY).select_for_update(skip_locked=True))
        ids = {row.id for row in rows}
        ids -= referenced_media_ids(ids) | (perhaps_in_host_tables(ids) if spare_taken else set())
        Media.objects.filter(pk__in=ids).update(state=Media.State.DELETING)
    return [row for row in rows if row.id in ids]


def purge(rows: Sequence[Media]) -> list[Media]:
    """Removes claimed rows with their bytes, and returns those that went. The next sweep takes the rest."""
    store = get_store()
    in_bulk = is_stock(store, "delete")
    failed = erase_bytes([row for row in rows if in_bulk or row.expires_at])
    failed |= erase_pieces_of([row.id for row in rows if row.expires_at])
    for row in () if in_bulk else rows:
        try:
            if row.expires_at is None:
                store.delete(row.id)
        except FileNotFoundError:
            continue
        except Exception as error:
            logger.error("The store could not delete %r: %s", row.id, describe(error))
            failed.add(row.id)
    gone = [row for row in rows if row.id not in failed]
    with write_transaction():
        deleted = Media.objects.filter(pk__in=[row.id for row in gone])
        # `delete()` reads before it writes.
        deleted.update(state=Media.State.DELETING)
        deleted.only("pk").delete()
    if attachment_deleted.has_listeners(Media):
        for row in gone:
            if row.expires_at is None:
                after_commit(
                    partial(attachment_deleted.send_robust, Media, actor=Actor(row.owner_id), media_id=row.id)
                )
    return gone


def _delete_one(media_id: str, *, spare_taken: bool) -> None:
    if not is_id(media_id):
        raise not_found("file")
    row = Media.objects.in_scope().filter(pk=media_id)
    # One that is claimed already is tried again, as after a failure of the storage.
    if claimed := claim(row, spare_taken=spare_taken) or list(row.filter(state=Media.State.DELETING)):
        # Inside a host's transaction the bytes must outlive a rollback.
        after_commit(lambda: purge(claimed))
    elif row.filter(state=Media.State.READY).exists():
        raise AgentError("attachment_in_use", "This file is in use. Delete the messages that carry it first.")
    else:
        raise not_found("file")


def _is_listed(actor: Actor, media_id: str) -> bool:
    """Only a host's store knows who uploaded a file that did not come through this app."""
    store = get_store()
    if is_stock(store, "list") or not supports(store, "list"):
        return False
    listed = [staged for staged in list_attachments(actor, limit=None) if staged.media_id == media_id]
    adopt_listed(actor, listed)
    return bool(listed)
