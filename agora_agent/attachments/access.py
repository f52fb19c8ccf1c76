"""Who may use a file, and the file as they get it. Every read, send and turn comes through here."""

from collections.abc import Iterable, Sequence
from typing import IO

from django.db.models import F

from agora_agent._internal.database import write_transaction
from agora_agent.attachments.attachment import Attachment
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Media
from agora_agent.stores.base import Page
from agora_agent.stores.current import require, store_adapter
from agora_agent.stores.links import Links
from agora_agent.stores.media_store import Found
from agora_agent.values import Actor, MessageAttachment, StagedAttachment, id_list, is_id


def attachment_forbidden(media_ids: Iterable[str] = ()) -> AgentError:
    """An unknown id and another's look alike."""
    return AgentError(
        "attachment_forbidden",
        "An attachment is unknown, unfinished or not yours to use. Upload it again.",
        details={"mediaIds": list(filter(is_id, media_ids))},
    )


def find_file(actor: Actor, media_id: str) -> Attachment:
    for found in _look_up(actor, id_list([media_id])).values():
        return found
    raise not_found("file")


def require_files(actor: Actor, media_ids: Iterable[str]) -> list[Attachment]:
    """All of them, in order and once each, or one refusal that does not say why."""
    wanted = list(dict.fromkeys(id_list(media_ids)))
    found = _look_up(actor, wanted) if wanted else {}
    if len(found) < len(wanted):
        raise attachment_forbidden(media_id for media_id in wanted if media_id not in found)
    return [found[media_id] for media_id in wanted]


def usable_files(actor: Actor, media_ids: list[str]) -> dict[str, Attachment]:
    """Those of them that the actor may use."""
    return _look_up(actor, media_ids) if media_ids and agent_settings().attachments else {}


def carried_files(
    actor: Actor, rows: Iterable[Media], *, in_own_thread: bool = True
) -> dict[str, Attachment]:
    """Those that still resolve. Unless the rows were just read from the actor's thread, say so."""
    settings = agent_settings().attachments
    if settings is None:
        return {}
    scope = (settings.collection, settings.owner_type)
    unique = {row.id: row for row in rows if (row.collection, row.owner_type) == scope}
    return _by_id(store_adapter().still_usable(actor, unique.values(), in_own_thread=in_own_thread))


def hold_against_deletion(files: Sequence[Attachment], *, for_host: bool = False) -> None:
    """Call in the transaction that makes the reference. A deleter then waits for it, or has already won."""
    # In one order, so that two sends cannot deadlock.
    for media in sorted((file.media for file in files), key=lambda media: media.id):
        ready = Media.objects.filter(pk=media.id, state=Media.State.READY)
        if not ready.update(taken_by_host=for_host or F("taken_by_host"), recheck=not media.storage):
            raise attachment_forbidden([media.id])


def take_for_host(actor: Actor, media_ids: Iterable[str]) -> list[Attachment]:
    files = require_files(actor, media_ids)
    with write_transaction():
        hold_against_deletion(files, for_host=True)
    return files


def resolve_attachments(actor: Actor, media_ids: Iterable[str]) -> list[MessageAttachment]:
    """Turn ids from a client into files that `actor` may use, or raise `attachment_forbidden`.

        with transaction.atomic():
            for attachment in resolve_attachments(actor, ids):
                Receipt.objects.create(media_id=attachment.media_id)

    Save the ids in the same transaction, as here, and no sweep can come between the two steps.
    """
    return [file.as_attachment() for file in take_for_host(actor, media_ids)]


def open_attachment(actor: Actor, media_id: str) -> IO[bytes]:
    """The bytes of a file that `actor` may use: `with open_attachment(actor, media_id) as file: ...`"""
    return find_file(actor, media_id).open()


def attachment_text(actor: Actor, media_id: str) -> str:
    """The text of a file that `actor` may use, as a model gets it. It waits for a file still being read.

    A file with no text, such as a photo, gives "". Raises `AgentError` for one that could not be read.
    """
    file = find_file(actor, media_id)
    file.transcribe_for(actor)
    return file.text() if file.has_text else ""


def list_attachments(actor: Actor, *, limit: int | None = 50) -> list[StagedAttachment]:
    """The actor's finished uploads, sent or not, newest first."""
    return list_page(actor, Page(limit))


def list_page(actor: Actor, page: Page) -> list[StagedAttachment]:
    require("list")
    return list(store_adapter().list_page(actor, page))


def _look_up(actor: Actor, media_ids: list[str]) -> dict[str, Attachment]:
    return _by_id(store_adapter().find_usable(actor, list(filter(is_id, media_ids))))


def _by_id(found: Found) -> dict[str, Attachment]:
    links = Links([media for media, store_url in found.items() if store_url is None])
    return {media.id: Attachment(media, links, store_url) for media, store_url in found.items()}
