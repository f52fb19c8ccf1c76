"""Who may use a file, and the file as they get it. Every read, send and turn comes through here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import IO
from urllib.request import urlopen

from django.db.models import F

from agora_agent._internal.database import write_transaction
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Media
from agora_agent.models.media import Stored, Variant
from agora_agent.stores.base import storage_failures
from agora_agent.stores.current import keeper
from agora_agent.stores.keepers import Found
from agora_agent.stores.links import Links, can_run_scripts
from agora_agent.stores.objects import objects_for
from agora_agent.values import Actor, MessageAttachment, id_list, is_id


@dataclass(frozen=True, slots=True)
class UsableFile:
    """A file whose access check has passed."""

    media: Media
    links: Links
    # What a host's `resolve` answered. It stands for the file itself, not for its renditions.
    store_url: str | None = None

    def url(self, variant: Variant = "file") -> str:
        stored = self.media.copy_for(variant)
        return self.outside_url_of(stored) or self.links.content_link(self.media, variant)

    def outside_url_of(self, stored: Stored) -> str | None:
        """A URL that this app does not serve itself."""
        if stored is self.media and self.store_url:
            # We cannot tell a host's server to send a page as a download, so we serve it if we can.
            is_ours_to_serve = not self.media.storage and can_run_scripts(stored.content_type)
            return None if is_ours_to_serve and keeper().can_open else self.store_url
        return self.links.outside_url(self.media, stored) if stored.key else None

    def as_attachment(self) -> MessageAttachment:
        return MessageAttachment(self.media.id, self.url(), self.media.content_type, self.media.name)

    def open_stored(self, stored: Stored) -> IO[bytes] | None:
        """None when only the store's URL leads to the bytes."""
        with storage_failures():
            try:
                if stored is not self.media:
                    return objects_for(stored.storage).open(stored.key, stored.size_bytes)
                opened = keeper().open(self.media)
            except FileNotFoundError:
                raise AgentError("not_found", "The file is no longer in storage.") from None
            if opened is None and self.store_url and self.store_url.startswith("data:"):
                # The standard library's decoder. Nothing is fetched.
                with urlopen(self.store_url) as decoded:
                    return BytesIO(decoded.read())
            return opened


def attachment_forbidden(media_ids: Iterable[str] = ()) -> AgentError:
    """An unknown id and another's look alike."""
    return AgentError(
        "attachment_forbidden",
        "An attachment is unknown, unfinished or not yours to use. Upload it again.",
        details={"mediaIds": list(filter(is_id, media_ids))},
    )


def find_file(actor: Actor, media_id: str) -> UsableFile:
    for found in _look_up(actor, id_list([media_id])).values():
        return found
    raise not_found("file")


def require_files(actor: Actor, media_ids: Iterable[str]) -> list[UsableFile]:
    """All of them, in order and once each, or one refusal that does not say why."""
    wanted = list(dict.fromkeys(id_list(media_ids)))
    found = _look_up(actor, wanted) if wanted else {}
    if len(found) < len(wanted):
        raise attachment_forbidden(media_id for media_id in wanted if media_id not in found)
    return [found[media_id] for media_id in wanted]


def carried_files(
    actor: Actor, rows: Iterable[Media], *, in_own_thread: bool = True
) -> dict[str, UsableFile]:
    """Those that still resolve. Unless the rows were just read from the actor's thread, say so."""
    settings = agent_settings().attachments
    if settings is None:
        return {}
    scope = (settings.collection, settings.owner_type)
    unique = {row.id: row for row in rows if (row.collection, row.owner_type) == scope}
    return _by_id(keeper().still_usable(actor, unique.values(), in_own_thread=in_own_thread))


def hold_against_deletion(files: Sequence[UsableFile], *, for_host: bool = False) -> None:
    """Call in the transaction that makes the reference. A deleter then waits for it, or has already won."""
    # In one order, so that two sends cannot deadlock.
    for media_id in sorted(file.media.id for file in files):
        ready = Media.objects.filter(pk=media_id, state=Media.State.READY)
        if not ready.update(taken_by_host=True if for_host else F("taken_by_host")):
            raise attachment_forbidden([media_id])


def take_for_host(actor: Actor, media_ids: Iterable[str]) -> list[UsableFile]:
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
    file = find_file(actor, media_id)
    opened = file.open_stored(file.media)
    if opened is None:
        raise AgentError("inventory_unavailable", "The attachment store has no `open` method.")
    return opened


def _look_up(actor: Actor, media_ids: list[str]) -> dict[str, UsableFile]:
    return _by_id(keeper().find(actor, list(filter(is_id, media_ids))))


def _by_id(found: list[Found]) -> dict[str, UsableFile]:
    links = Links([media for media, store_url in found if store_url is None])
    return {media.id: UsableFile(media, links, store_url) for media, store_url in found}
