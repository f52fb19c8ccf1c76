"""A host can replace a file's bytes. What was made of the old ones must then go."""

from collections.abc import Callable
from contextlib import closing
from typing import IO, Any

from agora_agent._internal.database import write_transaction
from agora_agent.attachments import extraction, field_files
from agora_agent.documents import READABLE_TYPES, Facts, on_disk
from agora_agent.documents.formats import RECORDING_TYPES
from agora_agent.documents.workers.scratch import scratch_folder
from agora_agent.errors import AgentError
from agora_agent.models import Media, Rendition
from agora_agent.stores.backends.base import digest_of
from agora_agent.stores.base import storage_failures
from agora_agent.stores.current import store_adapter
from agora_agent.stores.rows import discard, erase_pieces


def notice_change(media: Media, open_file: Callable[[], IO[bytes]]) -> bool:
    """Whether its renditions went. The store's `version` is asked each time, and the bytes on `recheck`."""
    if media.origin:
        return _notice_in_field(media, open_file)
    with storage_failures():
        version = store_adapter().version_of(media.id)
        if version is None and media.recheck:
            try:
                with closing(open_file()) as file:
                    version = digest_of(file)
            except AgentError as error:
                if error.code != "inventory_unavailable":
                    raise
    return version is not None and record_version(media, version)


def _notice_in_field(media: Media, open_file: Callable[[], IO[bytes]]) -> bool:
    with storage_failures():
        try:
            version = field_files.version_of(media)
        except FileNotFoundError:
            raise AgentError("not_found", "The file is no longer in storage.") from None
        if version == media.source_version:
            return False
        # No upload has looked at it, and its name may not tell its type.
        with closing(open_file()) as file, scratch_folder() as folder, on_disk(file, folder) as path:
            facts: dict[str, Any] = {"size_bytes": path.stat().st_size}
            try:
                checked = extraction.check(media, path, folder, {*READABLE_TYPES, *RECORDING_TYPES})
                facts |= vars(checked.facts) | {"content_type": checked.content_type}
            except AgentError as error:
                # A fault of the file is met again when it is read, and recorded then.
                if error.status >= 500:
                    raise
    return record_version(media, version, facts)


def record_version(media: Media, version: str, facts: dict[str, Any] | None = None) -> bool:
    row, known = Media.objects.filter(pk=media.pk), media.source_version
    if version == known:
        if media.recheck:
            row.filter(recheck=True).update(recheck=False)
        return False
    fields = {"source_version": version, "recheck": False, "prepared": ""}
    # With no version to go by, it has probably not changed, and an upload's original cannot be made again.
    outdated = Rendition.objects.filter(media=media).exclude(kind="" if known else "original")
    fields |= vars(Facts()) | {"original_content_type": "", "growth_bytes": 0} if known else {}
    fields |= facts or {}
    with write_transaction():
        # Rows that are being made go too, so their makers record nothing.
        pieces = discard(outdated) if row.exclude(source_version=version).update(**fields) else []
    erase_pieces(pieces)
    vars(media).update(fields)
    return True
