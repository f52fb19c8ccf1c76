"""Uploads that outlast a request, and the temporary objects that hold their bytes."""

from django.db import models

from agora_agent.models.abstract import AppModel
from agora_agent.models.media import Media
from agora_agent.values import MAX_ID_CHARS


class ResumableUpload(AppModel):
    """What the client declared, and how far it has come. It stays after Complete, which may be repeated."""

    class Method(models.TextChoices):
        APPEND = "append"
        CHUNKS = "chunks"
        DIRECT = "direct"

    media = models.OneToOneField(Media, models.CASCADE, primary_key=True, related_name="+")
    method = models.CharField(max_length=16, choices=Method)
    # Intake overwrites these two on the `Media` row.
    size_bytes = models.BigIntegerField()
    declared_type = models.CharField(max_length=255, blank=True)
    # The `Upload-Metadata` header, which tus wants back as it came.
    metadata = models.TextField(blank=True)
    # For `chunks` only. The other methods ask the storage.
    received_bytes = models.BigIntegerField(default=0)
    chunk_count = models.IntegerField(default=0)
    # A lease, so that a repeated Complete waits for the first.
    completing_until = models.DateTimeField(null=True, blank=True)

    @property
    def is_complete(self) -> bool:
        return self.media.state == Media.State.READY


class UploadPiece(AppModel):
    """One temporary object. It has no foreign key, since bytes can still land after its upload is gone."""

    media_id = models.CharField(max_length=MAX_ID_CHARS, db_index=True)
    collection = models.CharField(max_length=64)
    owner_type = models.CharField(max_length=64)
    storage = models.CharField(max_length=100)
    key = models.CharField(max_length=512)
    # Where its bytes go in the file. Null while it is being written, and for good if that fails.
    offset = models.BigIntegerField(null=True, blank=True)
    # Until then a late write can bring the object back, so the row outlives its removal.
    writable_until = models.DateTimeField(null=True, blank=True)
    # Its writer means to keep it, as a file or a rendition, and can do so only while this is set.
    awaited = models.BooleanField(default=False)
