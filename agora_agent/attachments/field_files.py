"""Files in a host's `FileField`s. Each gets a row for its renditions, and its bytes stay where they are.

Such a row has no `storage` and no `key`, so nothing that deletes bytes can reach the host's.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePosixPath
from typing import IO, Any
from uuid import UUID

from django.apps import apps
from django.core.exceptions import FieldDoesNotExist
from django.db import router
from django.db.models import FileField, Model
from django.db.models.fields.files import FieldFile

from agora_agent import documents
from agora_agent._internal.batches import pages_of
from agora_agent._internal.database import after_commit, write_transaction
from agora_agent.conf import agent_settings, attachment_settings
from agora_agent.documents.formats import type_by_extension
from agora_agent.models import Media, Rendition
from agora_agent.stores.backends import Backend, backend_of
from agora_agent.stores.base import storage_failures
from agora_agent.stores.rows import discard, erase_pieces

# By label. A model that a host's test defines is in no registry.
_fields: dict[str, Any] = {}


def id_of(file: FieldFile, scope: str) -> str:
    """The same for everyone who is given this file. `scope` is the collection and the owner type."""
    if not hasattr(file.field, "model") or file.storage is not file.field.storage:
        raise TypeError(f"{file.name!r} must belong to a model's FileField, and be in that field's storage.")
    _fields[label := str(file.field)] = file.field
    # A deleted file's name may be given again, to someone else's, and not every save sends a signal.
    return _id(f"{scope}\0{label}\0{getattr(file.instance, 'pk', None)}\0{file.name}")


@lru_cache(maxsize=20_000)
def _id(identity: str) -> str:
    return str(UUID(bytes=hashlib.sha256(identity.encode(errors="replace")).digest()[:16]))


def current_scope() -> str:
    settings = attachment_settings()
    return f"{settings.collection}\0{settings.owner_type}"


def row_for(file: FieldFile, media_id: str) -> Media:
    """An unsaved row. Its real type is found when it is first read."""
    settings, name, record = attachment_settings(), str(file.name), file.instance
    is_saved = isinstance(record, Model) and not record._state.adding
    return Media(
        id=media_id,
        collection=settings.collection,
        owner_type=settings.owner_type,
        adopted=True,
        name=documents.clean_name(PurePosixPath(name).name),
        content_type=type_by_extension(name) or "application/octet-stream",
        origin={
            "field": str(file.field),
            "name": name,
            "record": str(record.pk) if is_saved else "",
            "database": router.db_for_write(type(record), instance=record) if is_saved else "",
        },
    )


def open_original(media: Media) -> IO[bytes]:
    return _backend(media).open(media.origin["name"], media.size_bytes)


def version_of(media: Media) -> str:
    """Raises `FileNotFoundError`."""
    return hashlib.sha256(_backend(media).version(media.origin["name"]).encode()).hexdigest()


def is_remote(media: Media) -> bool:
    return _backend(media).is_remote


def note_saved(sender: type[Model], instance: Model, update_fields: Any = None, **kwargs: Any) -> None:
    """Some storages overwrite a file under its name, and a turn cannot ask them about thousands."""
    if agent_settings().files is None:
        return
    fields = (field for field in sender._meta.concrete_fields if isinstance(field, FileField))
    files = (getattr(instance, f.name) for f in fields if update_fields is None or f.name in update_fields)
    if ids := [id_of(file, current_scope()) for file in files if file and file.storage is file.field.storage]:
        after_commit(lambda: Media.objects.filter(pk__in=ids).exclude(prepared="").update(prepared=""))


def remove_vanished() -> set[str]:
    """Removes what was made of files that are gone. Returns the ids of those that have bytes left."""
    failed: set[str] = set()
    for ids in pages_of(Media.objects.in_scope().filter(origin__isnull=False)):
        with storage_failures():
            gone = Media.objects.filter(pk__in=list(_vanished(list(Media.objects.filter(pk__in=ids)))))
        with write_transaction():
            gone.update(state=Media.State.DELETING)
            pieces = discard(Rendition.objects.filter(media__in=gone))
            gone.delete()
        failed |= erase_pieces(pieces)
    return failed


def _vanished(rows: list[Media]) -> Iterator[str]:
    """No record names it any more, or its storage lacks it. Django leaves the bytes of a deleted record."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.origin["field"], row.origin["database"]].append(row)
    for (label, database), group in groups.items():
        try:
            field = _field(label)
        except (LookupError, FieldDoesNotExist):
            yield from (row.id for row in group)
            continue
        held = {(row.origin["record"], row.origin["name"]) for row in group}
        if database:
            held = _records_naming(field, database, [name for _, name in held])
        for row in group:
            name = row.origin["name"]
            if (row.origin["record"], name) not in held or not _backend(row).exists(name):
                yield row.id


def named_by_host(keys: list[str]) -> set[str]:
    """Those that are files of a field that the host has given, which may share a folder with ours."""
    used = Media.objects.filter(origin__isnull=False).values_list("origin__field", "origin__database")
    named: set[str] = set()
    for label, database in used.distinct():
        with suppress(LookupError, FieldDoesNotExist):
            named.update(name for _, name in _records_naming(_field(label), database or None, keys))
    return named


def _records_naming(field: Any, database: str | None, names: list[str]) -> set[tuple[str, str]]:
    records = field.model._base_manager.using(database).filter(**{f"{field.name}__in": names})
    return {(str(pk), name) for pk, name in records.values_list("pk", field.name)}


def _field(label: str) -> Any:
    model, _, name = label.rpartition(".")
    return _fields.get(label) or apps.get_model(model)._meta.get_field(name)


def _backend(media: Media) -> Backend:
    return backend_of(_field(media.origin["field"]).storage)
