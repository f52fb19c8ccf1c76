"""Deleting: lock the row, check its references again, mark it, commit, remove the bytes, then the row."""

from collections.abc import Sequence
from functools import partial

from django.db.models import QuerySet

from agora_agent._internal.database import after_commit, write_transaction
from agora_agent._internal.logs import logger
from agora_agent.attachments.references import (
    held_by_foreign_keys,
    perhaps_in_host_tables,
    referenced_media_ids,
)
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Media, Rendition, UploadPiece
from agora_agent.signals import attachment_deleted
from agora_agent.stores.current import require, store_adapter
from agora_agent.stores.deadlines import current_deadline
from agora_agent.stores.rows import erase_pieces
from agora_agent.values import Actor, is_id


def delete_attachment(media_id: str) -> None:
    """Delete a file and its renditions. Raises `attachment_in_use` while anything references it.

    It does not ask whose file it is. If the storage fails, the next sweep removes the bytes.
    """
    require("delete")
    _delete_one(str(media_id), spare_taken=False)


def delete_if_surely_unused(media_id: str) -> None:
    """For staff: also refuses a file that may be in a table of the host's, unless its owner was erased."""
    require("delete")
    is_left_over = is_id(media_id) and Media.objects.filter(pk=media_id, owner_erased=True).exists()
    _delete_one(media_id, spare_taken=not is_left_over)


def delete_own_attachment(actor: Actor, media_id: str) -> None:
    require("delete")
    if not (is_id(media_id) and store_adapter().is_uploader(actor, media_id)):
        raise not_found("file")
    _delete_one(media_id, spare_taken=True)


def discard_unfinished(media_ids: Sequence[str]) -> None:
    rows = Media.objects.filter(pk__in=media_ids)
    if rows.filter(state=Media.State.UPLOADING).update(state=Media.State.DELETING):
        purge(list(rows.filter(state=Media.State.DELETING)))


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
    with current_deadline().applied():
        # In this order: a rendition that is being recorded moves from the first to the second.
        failed = erase_pieces(UploadPiece.objects.filter(media_id__in=[row.id for row in rows]))
        failed |= store_adapter().erase_rows(rows)
    gone = _delete_rows([row for row in rows if row.id not in failed])
    if attachment_deleted.has_listeners(Media):
        for row in gone:
            if row.expires_at is None:
                after_commit(
                    partial(attachment_deleted.send_robust, Media, actor=Actor(row.owner_id), media_id=row.id)
                )
    return gone


def _delete_rows(rows: list[Media]) -> list[Media]:
    ids = {row.id for row in rows}
    with write_transaction():
        # `delete()` reads before it writes.
        Media.objects.filter(pk__in=ids).update(state=Media.State.DELETING)
        # A key that was set with no hold on the file. Deleting would take the host's record too, or fail.
        for media_id in set(held_by_foreign_keys(list(ids))):
            logger.error("The file %r is deleted, but keeps its row until no key points to it.", media_id)
            ids.remove(media_id)
        # The lock makes whoever is storing a text's index finish first.
        Rendition.objects.filter(media__in=ids).update(attempts=0)
        Media.objects.filter(pk__in=ids).only("pk").delete()
        # That waited for any maker in its commit, and did not see what it added.
        Rendition.objects.filter(media__in=ids).delete()
    return [row for row in rows if row.id in ids]


def _delete_one(media_id: str, *, spare_taken: bool) -> None:
    if not is_id(media_id):
        raise not_found("file")
    row = Media.objects.in_scope().filter(pk=media_id, origin__isnull=True)
    # One that is claimed already is tried again, as after a failure of the storage.
    if claimed := claim(row, spare_taken=spare_taken) or list(row.filter(state=Media.State.DELETING)):
        # Inside a host's transaction the bytes must outlive a rollback.
        after_commit(lambda: purge(claimed))
    elif row.filter(state=Media.State.READY).exists():
        raise AgentError("attachment_in_use", "This file is in use. Delete the messages that carry it first.")
    else:
        raise not_found("file")
