"""The files that the host grants without their being attached, as `FILES` returns them at one moment."""

import hashlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, get_args
from uuid import UUID

from django.db.models.fields.files import FieldFile

from agora_agent import documents
from agora_agent._internal.batches import in_batches
from agora_agent._internal.database import write_transaction
from agora_agent.attachments import field_files
from agora_agent.attachments.access import attachment_forbidden
from agora_agent.attachments.attachment import Attachment
from agora_agent.attachments.references import held_by_foreign_keys
from agora_agent.conf import agent_settings, attachment_settings
from agora_agent.documents.indexing import INDEX_VERSION
from agora_agent.errors import AgentError
from agora_agent.models import Media
from agora_agent.stores.adapter import StoreAdapter
from agora_agent.stores.current import store_adapter, store_can
from agora_agent.values import Actor, is_id

if TYPE_CHECKING:
    from agora_agent.llm.turn import Turn

HostFile = FieldFile | Media | str | UUID | None
Outcome = Literal["read", "awaits OCR", "failed"]


class LibraryFile(NamedTuple):
    id: str
    name: str
    # None until today's readers have tried it.
    outcome: Outcome | None

    @property
    def is_prepared(self) -> bool:
        return self.outcome is not None

    @property
    def is_unreadable(self) -> bool:
        return self.outcome == "failed"


def prepared_marks() -> dict[Outcome, str]:
    """What `Media.prepared` holds after each outcome of today's readers."""
    readers = sorted(attachment_settings().extractors) + ["speech"] * bool(agent_settings().transcriber)
    types = hashlib.sha256(" ".join(readers).encode()).hexdigest()[:8]
    version = f"{documents.EXTRACTOR_VERSION}.{INDEX_VERSION} {types}"
    return {outcome: f"{version} {outcome}" for outcome in get_args(Outcome)}


class Library:
    """Make one for each turn, tool call and view, since a grant lasts only as long as it is returned.

    It costs one query for each thousand files, and asks no storage. With an `actor`, `CAN_ACCESS` is applied.
    """

    def __init__(self, files: Iterable[HostFile], actor: Actor | None = None) -> None:
        if isinstance(files, str | FieldFile):
            raise TypeError("Give a list of files, not one file.")
        scope = field_files.current_scope()
        given = {_id_of(file, scope): file for file in files if file}
        known = _known(given)
        if missing := {media_id: file for media_id, file in given.items() if media_id not in known}:
            _add_rows(missing, actor)
            known |= _known(missing)
        _hold([media_id for media_id in known if not isinstance(given[media_id], FieldFile)])
        # In the order in which they were returned.
        self.files = {media_id: known[media_id] for media_id in given if media_id in known}
        if actor and attachment_settings().can_access:
            allowed = [row.id for row in self.rows() if row.may_be_used_by(actor, True)]
            self.files = {media_id: self.files[media_id] for media_id in allowed}

    @classmethod
    def of(cls, turn: "Turn") -> Self:
        """What `FILES` grants that thread now."""
        files = agent_settings().files
        granted = files(turn) if files else None
        return cls(() if granted is None else granted, turn.actor)

    def rows(self, media_ids: Iterable[str] | None = None) -> list[Media]:
        """All of them, or those of `media_ids` that are granted."""
        wanted = list(self.files if media_ids is None else filter(self.files.__contains__, media_ids))
        found = {
            row.id: row for ids in in_batches(wanted) for row in Media.objects.ready().filter(pk__in=ids)
        }
        return [found[media_id] for media_id in wanted if media_id in found]

    def attachment(self, media_id: str) -> Attachment | None:
        """None unless it is granted."""
        return next(map(granted_file, self.rows([media_id])), None)


def require_field_files(actor: Actor, files: Iterable[FieldFile]) -> list[Media]:
    """A row for each of them, or a refusal."""
    wanted = [files] if isinstance(files, FieldFile) else list(files)
    if not all(isinstance(file, FieldFile) for file in wanted):
        raise TypeError("`files` takes the values of FileFields. Give ids as `media_ids`.")
    if not all(wanted):
        raise AgentError("invalid_request", "One of the file fields holds no file.")
    if not wanted:
        return []
    rows = Library(wanted).rows()
    if refused := [row.id for row in rows if not row.may_be_used_by(actor, True)]:
        raise attachment_forbidden(refused)
    return rows


def granted_file(row: Media) -> Attachment:
    """For a row that the host has granted, whoever owns it."""
    store = store_adapter()
    # No message takes it, so a store with no `version` has its bytes compared now.
    row.recheck = not (row.origin or row.storage)
    if isinstance(store, StoreAdapter) and not (row.origin or store_can("open")):
        # Only its URL leads to the bytes, and the store gives that to its owner.
        url = store.still_usable(Actor(row.owner_id), [row], in_own_thread=True).get(row)
        return Attachment(row, store_url=url)
    return Attachment(row)


def _id_of(file: Any, scope: str) -> str:
    if isinstance(file, FieldFile):
        return field_files.id_of(file, scope)
    if not isinstance(file, Media | str | UUID):
        raise TypeError(f"A file is a FieldFile or a media id, not {type(file).__name__}.")
    return str(getattr(file, "pk", file))


def _known(media_ids: Iterable[str]) -> dict[str, LibraryFile]:
    rows = Media.objects.ready().values_list("pk", "name", "prepared")
    outcomes = {mark: outcome for outcome, mark in prepared_marks().items()}
    return {
        media_id: LibraryFile(media_id, name, outcomes.get(mark))
        for ids in in_batches(filter(is_id, media_ids))
        for media_id, name, mark in rows.filter(pk__in=ids)
    }


def _add_rows(files: dict[str, Any], actor: Actor | None) -> None:
    rows = [
        field_files.row_for(file, pk) for pk, file in sorted(files.items()) if isinstance(file, FieldFile)
    ]
    if rows:
        with write_transaction():
            Media.objects.bulk_create(rows, ignore_conflicts=True, batch_size=500)
    if actor:
        # A host's store may know an id that this app has never met.
        ids = [pk for pk, file in files.items() if is_id(pk) and not isinstance(file, FieldFile)]
        store_adapter().find_usable(actor, ids)


def _hold(media_ids: list[str]) -> None:
    """The host keeps these ids somewhere. Unless it gives `REFERENCES`, the sweep sees only a foreign key."""
    for ids in in_batches(media_ids if attachment_settings().references is None else ()):
        untaken = Media.objects.filter(pk__in=set(ids) - set(held_by_foreign_keys(ids)), taken_by_host=False)
        if untaken.exists():
            untaken.update(taken_by_host=True)
