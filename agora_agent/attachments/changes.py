"""A host can replace a file's bytes. What was made of the old ones must then go."""

from collections.abc import Callable
from contextlib import closing
from typing import IO

from agora_agent._internal.database import write_transaction
from agora_agent.documents import Facts
from agora_agent.errors import AgentError
from agora_agent.models import Media, Rendition
from agora_agent.stores.adapter import StoreAdapter
from agora_agent.stores.base import storage_failures
from agora_agent.stores.current import store_adapter
from agora_agent.stores.pieces import discard, erase_pieces
from agora_agent.stores.rows import digest_of


def notice_change(media: Media, open_file: Callable[[], IO[bytes]]) -> bool:
    """Whether its renditions went. The store's `version` is asked each time, and the bytes on `recheck`."""
    with storage_failures():
        store = store_adapter()
        version = store.version_of(media.id) if isinstance(store, StoreAdapter) else None
        if version is None and media.recheck:
            try:
                with closing(open_file()) as file:
                    version = digest_of(file)
            except AgentError as error:
                if error.code != "inventory_unavailable":
                    raise
    return version is not None and record_version(media, version)


def record_version(media: Media, version: str) -> bool:
    row, known = Media.objects.filter(pk=media.pk), media.source_version
    if version == known:
        if media.recheck:
            row.filter(recheck=True).update(recheck=False)
        return False
    fields = {"source_version": version, "recheck": False}
    # With no version to go by, it has probably not changed, and an upload's original cannot be made again.
    outdated = Rendition.objects.filter(media=media).exclude(kind="" if known else "original")
    fields |= vars(Facts()) | {"original_content_type": "", "growth_bytes": 0} if known else {}
    with write_transaction():
        # Rows that are being made go too, so their makers record nothing.
        pieces = discard(outdated) if row.exclude(source_version=version).update(**fields) else []
    erase_pieces(pieces)
    vars(media).update(fields)
    return True
