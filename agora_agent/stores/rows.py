"""New `Media` rows, their storage keys, and their removal."""

import re
import secrets
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.core.files.storage import InvalidStorageError
from django.utils import timezone

from agora_agent._internal.batches import pages_of
from agora_agent._internal.logs import logger
from agora_agent.conf import attachment_settings
from agora_agent.documents import extension_for
from agora_agent.errors import AgentError
from agora_agent.models import Media, Rendition
from agora_agent.stores.backends import backend_for
from agora_agent.stores.base import Upload
from agora_agent.stores.cache import forget
from agora_agent.values import Actor

# How long a row may wait for bytes that a single request is writing.
WRITE_TIME = timedelta(hours=1)
_OUR_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_STEM = re.compile(rf"/({_OUR_ID.pattern})_([0-9a-f]{{16}})[^/]*$")


def new_row(actor: Actor, **fields: Any) -> Media:
    """An unsaved row in the configured scope."""
    settings = attachment_settings()
    return Media(collection=settings.collection, owner_type=settings.owner_type, owner_id=actor.id, **fields)


def uploading_row(actor: Actor, **fields: Any) -> Media:
    expires_at = timezone.now() + WRITE_TIME
    return new_row(actor, id=str(uuid.uuid4()), state=Media.State.UPLOADING, expires_at=expires_at, **fields)


def actors_with_uploads() -> Iterator[Actor]:
    """Each actor who has a finished upload, once."""
    for page in pages_of(Media.objects.ready().exclude(owner_id="").distinct(), "owner_id"):
        yield from map(Actor, page)


def upload_gone() -> AgentError:
    return AgentError("gone", "The upload expired or was dropped. Upload the file again.")


def described_by(upload: Upload) -> dict[str, Any]:
    """The fields that intake measured."""
    fields = {"name": upload.name, "content_type": upload.content_type, "size_bytes": upload.size}
    if checked := upload.checked:
        fields |= vars(checked.facts) | {"original_content_type": checked.converted_from}
    return fields


def new_key(media: Media, content_type: str) -> str:
    """Unguessable even from the id or from a sibling's key. The id lets the sweep find its row."""
    # A host's store may give any string as an id.
    stem = media.id if _OUR_ID.fullmatch(media.id) else str(uuid.uuid4())
    return f"{media.collection}/{stem[:2]}/{stem}_{secrets.token_hex(8)}{extension_for(content_type)}"


def stem_of(key: str) -> tuple[str, str] | None:
    """The id and the random part, which survive a storage that renames a key or keeps a file beside it."""
    found = _STEM.search(key)
    return (found[1], found[2]) if found else None


class StoredObject(NamedTuple):
    storage: str
    key: str
    media_id: str
    # A process may have died while writing it.
    perhaps_half_written: bool


def erase_bytes(rows: Sequence[Media]) -> set[str]:
    """Removes each row's file and renditions. Returns the ids of the rows that still have bytes."""
    files = [StoredObject(row.storage, row.key, row.id, bool(row.expires_at)) for row in rows if row.key]
    renditions = Rendition.objects.filter(media__in=[row.id for row in rows]).exclude(key="")
    made = [StoredObject(*each, False) for each in renditions.values_list("storage", "key", "media_id")]
    return erase_objects(files + made)


def erase_objects(stored: Iterable[StoredObject]) -> set[str]:
    """Returns the media ids of those that may still be there."""
    by_storage: dict[str, dict[str, StoredObject]] = defaultdict(dict)
    for entry in stored:
        by_storage[entry.storage][entry.key] = entry
    failed: set[str] = set()
    for alias, entries in by_storage.items():
        try:
            backend = backend_for(alias)
        except InvalidStorageError:
            logger.error("Files are in the storage %r, which is no longer in STORAGES. Put it back.", alias)
            left = set(entries)
        else:
            left = backend.abort_writes([key for key, entry in entries.items() if entry.perhaps_half_written])
            left |= backend.delete(list(entries))
        forget(entries)
        failed.update(entries[key].media_id for key in left)
    return failed
