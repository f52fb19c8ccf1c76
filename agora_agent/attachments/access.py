"""Who may use a file, and the file as they get it. Every read, send and turn comes through here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO

from django.db.models import F

from agora_agent._internal.database import write_transaction
from agora_agent.attachments.adoption import adopt_resolved
from agora_agent.conf import agent_settings, attachment_settings
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Media
from agora_agent.models.media import Variant
from agora_agent.stores import get_store
from agora_agent.stores.base import storage_failures, supports
from agora_agent.stores.links import Links
from agora_agent.stores.media import is_stock, permitted
from agora_agent.stores.objects import objects_for
from agora_agent.values import Actor, MessageAttachment, id_list, is_id


@dataclass(frozen=True, slots=True)
class UsableFile:
    """A file whose access check has passed."""

    media: Media
    links: Links
    # What a host's `resolve` answered. It stands for the file itself, not for stored copies.
    store_url: str | None = None

    def url(self, variant: Variant = "file") -> str:
        return self._store_url_for(variant) or self.links.url(self.media, variant)

    def outside_url(self, variant: Variant) -> str | None:
        return self._store_url_for(variant) or self.links.outside_url(self.media, variant)

    def as_attachment(self) -> MessageAttachment:
        return MessageAttachment(self.media.id, self.url(), self.media.content_type, self.media.name)

    def open(self, variant: Variant = "file") -> IO[bytes] | None:
        """None when the store has no `open`."""
        store, key = get_store(), self.media.locate(variant)[0]
        if key and (key != self.media.key or is_stock(store, "open") or not supports(store, "open")):
            return objects_for(self.media.storage).open(key)
        return store.open(self.media.id) if supports(store, "open") else None

    def open_or_refuse(self, variant: Variant = "file") -> IO[bytes] | None:
        with storage_failures():
            try:
                return self.open(variant)
            except FileNotFoundError:
                raise AgentError("not_found", "The file is no longer in storage.") from None

    def _store_url_for(self, variant: Variant) -> str | None:
        return self.store_url if self.media.locate(variant)[0] == self.media.key else None


def attachment_forbidden() -> AgentError:
    return AgentError(
        "attachment_forbidden", "An attachment is unknown, unfinished or not yours to use. Upload it again."
    )


def find_file(actor: Actor, media_id: str) -> UsableFile:
    for found in _look_up(actor, id_list([media_id])).values():
        return found
    raise not_found("file")


def require_files(actor: Actor, media_ids: Iterable[str]) -> list[UsableFile]:
    """All of them, in order and once each, or one refusal that does not say which was wrong or why."""
    wanted = list(dict.fromkeys(id_list(media_ids)))
    found = _look_up(actor, wanted) if wanted else {}
    if len(found) < len(wanted):
        raise attachment_forbidden()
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
    if is_stock(get_store(), "resolve"):
        return _from_rows(actor, unique.values(), in_own_thread=in_own_thread)
    found = {}
    for media_id, row in unique.items():
        # First, so that an error of its own is not taken for the store's.
        if _is_narrowed_out(actor, row):
            continue
        try:
            resolved = _ask_store(actor, media_id)
        except AgentError:
            # A store that fails for one file must not make its whole thread unreadable.
            continue
        if resolved:
            found[media_id] = UsableFile(row, Links(), resolved.url)
    return found


def hold_against_deletion(files: Sequence[UsableFile], *, for_host: bool = False) -> None:
    """Call in the transaction that makes the reference. A deleter then waits for it, or has already won."""
    # In one order, so that two sends cannot deadlock.
    for media_id in sorted(file.media.id for file in files):
        ready = Media.objects.filter(pk=media_id, state=Media.State.READY)
        if not ready.update(taken_by_host=True if for_host else F("taken_by_host")):
            raise attachment_forbidden()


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
    opened = find_file(actor, media_id).open_or_refuse()
    if opened is None:
        raise AgentError("inventory_unavailable", "The attachment store has no `open` method.")
    return opened


def _look_up(actor: Actor, media_ids: list[str]) -> dict[str, UsableFile]:
    store = get_store()
    media_ids = [media_id for media_id in media_ids if is_id(media_id)]
    if is_stock(store, "resolve"):
        return _from_rows(actor, Media.objects.ready().filter(pk__in=media_ids), in_own_thread=False)
    found = {}
    for media_id in media_ids:
        if resolved := _ask_store(actor, media_id):
            row = Media.objects.ready().filter(pk=media_id).first() or adopt_resolved(
                actor, media_id, resolved
            )
            if row and not _is_narrowed_out(actor, row):
                found[media_id] = UsableFile(row, Links(), resolved.url)
    return found


def _from_rows(actor: Actor, rows: Iterable[Media], *, in_own_thread: bool) -> dict[str, UsableFile]:
    links = Links()
    allowed = permitted((row for row in rows if row.storage), actor, in_own_thread=in_own_thread)
    return {row.id: UsableFile(row, links) for row in allowed}


def _ask_store(actor: Actor, media_id: str) -> MessageAttachment | None:
    with storage_failures():
        resolved = get_store().resolve(media_id, actor)
    return resolved if resolved and resolved.url else None


def _is_narrowed_out(actor: Actor, row: Media) -> bool:
    can_access = attachment_settings().can_access
    return can_access is not None and not can_access(row.as_record(), actor, True)
