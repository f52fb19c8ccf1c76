"""Read-only views of what is stored."""

from datetime import datetime

from agora_agent.attachments.references import chosen_since, perhaps_in_host_tables, referenced_media_ids
from agora_agent.models.media import database_time
from agora_agent.stores.adapter import staged_before
from agora_agent.stores.base import Page
from agora_agent.stores.current import get_store, require, store_adapter
from agora_agent.values import Actor, StagedAttachment


def list_attachments(actor: Actor, *, limit: int | None = 50) -> list[StagedAttachment]:
    """The actor's finished uploads, sent or not, newest first."""
    return list_page(actor, Page(limit))


def list_page(actor: Actor, page: Page) -> list[StagedAttachment]:
    require("list")
    return list(store_adapter().list_page(actor, page))


def as_cutoff(older_than: datetime) -> datetime:
    if not isinstance(older_than, datetime):
        raise TypeError("older_than is a moment, such as timezone.now() - timedelta(days=7).")
    return database_time(older_than)


def collectable_attachments(
    actor: Actor, *, older_than: datetime, limit: int | None = None
) -> list[StagedAttachment]:
    """The actor's files created before `older_than` that nothing references. It deletes nothing.

        collectable_attachments(actor, older_than=timezone.now() - timedelta(days=7))

    Raises `AttachmentInventoryError` when it cannot tell.
    """
    require("list")
    old = staged_before(get_store(), actor, as_cutoff(older_than))
    ids = [staged.media_id for staged in old]
    held = referenced_media_ids(ids) | perhaps_in_host_tables(ids) | chosen_since(ids, as_cutoff(older_than))
    return [staged for staged in old if staged.media_id not in held][:limit]
