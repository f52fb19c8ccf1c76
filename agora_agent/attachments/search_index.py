"""Search indexes in the database, so that one query reads a word's shard of thousands of files.

A long text's index is one object in storage instead. See `Document.read_shards`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from agora_agent._internal.batches import in_batches
from agora_agent._internal.database import release_connections, write_transaction
from agora_agent.attachments.attachment import Attachment
from agora_agent.documents import Document
from agora_agent.documents.indexing import INDEX_VERSION, PASSAGES_SHARD
from agora_agent.errors import AgentError, not_found
from agora_agent.models import IndexShard, Media, Rendition

# An index is about as large as its text.
MAX_TEXT_BYTES = 2 * 1024 * 1024


class StoredIndex(NamedTuple):
    # None for a long text.
    text_id: int | None
    # Pages of that text that are only a picture.
    scans: int
    passages: bytes


def stored_indexes(media_ids: Iterable[str]) -> dict[str, list[StoredIndex]]:
    """A file has several where OCR has added to its text. The fullest has the highest `text_id`."""
    # Not of a partial text that a fuller one has overtaken.
    rows = IndexShard.objects.filter(number=PASSAGES_SHARD, version=INDEX_VERSION, text__retry_at=None)
    found = defaultdict(list)
    for ids in in_batches(media_ids):
        for media_id, scans, text_id, data in rows.filter(text__media__in=ids).values_list(
            "text__media", "scans", "text", "data"
        ):
            found[media_id].append(StoredIndex(text_id, scans, bytes(data)))
    return found


def stored_shards(text_ids: Iterable[int], numbers: Collection[int]) -> Iterator[tuple[int, int, bytes]]:
    rows = IndexShard.objects.filter(number__in=numbers, version=INDEX_VERSION)
    for ids in in_batches(text_ids):
        for text_id, number, data in rows.filter(text__in=ids).values_list("text", "number", "data"):
            yield text_id, number, bytes(data)


def index_of(file: Attachment, document: Document, stored: Iterable[StoredIndex]) -> StoredIndex:
    """That of its text as it is now, which is made if `stored` lacks it."""
    scans = sum(section.has_no_text for section in document.sections)
    if document.contents.size > MAX_TEXT_BYTES:
        return StoredIndex(None, scans, document.read_shards([PASSAGES_SHARD])[PASSAGES_SHARD])
    if found := next((index for index in stored if index.text_id == file.text_rendition().pk), None):
        return found
    file.renditions.deadline.check()
    shards = document.make_shards()
    # Reading a text whose bytes were lost has made it again.
    text_id = file.text_rendition().pk
    rows = [
        IndexShard(text_id=text_id, version=INDEX_VERSION, number=number, scans=scans, data=data)
        for number, data in shards.items()
    ]
    with write_transaction():
        # Whoever deletes the text locks it too, and so sees these rows or has already won.
        is_locked = Rendition.objects.filter(pk=text_id).update(kind="text")
        if not (is_locked and Media.objects.ready().filter(pk=file.media.pk).exists()):
            raise not_found("file")
        IndexShard.objects.filter(text=text_id).delete()
        IndexShard.objects.bulk_create(rows)
    release_connections()
    return StoredIndex(text_id, scans, shards[PASSAGES_SHARD])


def index_ahead(file: Attachment) -> None:
    """A long table waits for its first search, since it is mostly summed. So does a file that fails here."""
    with suppress(AgentError), file.document() as document:
        if not (document.contents.is_table and document.contents.size > MAX_TEXT_BYTES):
            index_of(file, document, stored_indexes([file.media.id])[file.media.id])
