"""Finds objects under the collection's prefix that no row accounts for."""

from collections.abc import Iterator
from datetime import datetime

from agora_agent._internal.batches import in_batches
from agora_agent.conf import attachment_settings
from agora_agent.models import Media, Rendition, UploadPiece
from agora_agent.stores.backends import Backend
from agora_agent.stores.base import storage_failures
from agora_agent.stores.rows import stem_of

# Pieces first: an object's row moves from there to one of the others, and must not be missed on its way.
_ID_COLUMNS = ((UploadPiece, "media_id"), (Media, "pk"), (Rendition, "media_id"))


def orphaned_objects(backend: Backend, cutoff: datetime) -> Iterator[dict[str, int]]:
    """Batches of sizes by key. Rows of every scope count, since other owner types share the prefix."""
    with storage_failures():
        for batch in in_batches(backend.older_than(attachment_settings().collection, cutoff)):
            stems = {key: stem_of(key) for key, _ in batch}
            ids = {stem[0] for stem in stems.values() if stem}
            live = {
                stem_of(key)
                for model, column in _ID_COLUMNS
                for key in model.objects.filter(**{f"{column}__in": ids}).values_list("key", flat=True)
            }
            sizes = {key: size for key, size in batch if stems[key] is None or stems[key] not in live}
            # Not every key shows its id. No index has the keys, so this comes second.
            for model, _ in _ID_COLUMNS if sizes else ():
                for key in model.objects.filter(key__in=list(sizes)).values_list("key", flat=True):
                    sizes.pop(key, None)
            yield sizes
