"""One row for each file, whichever store holds its bytes."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, ClassVar, Literal

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.functional import cached_property

from agora_agent._internal.database import write_transaction
from agora_agent.conf import attachment_settings
from agora_agent.models.abstract import AppModel, PrimaryManager
from agora_agent.models.renditions import COPY_KINDS, Rendition
from agora_agent.values import MAX_ID_CHARS, Actor, MediaRecord, StagedAttachment

Variant = Literal["file", "model", "thumbnail", "original", "text"]


def database_time(moment: datetime) -> datetime:
    """`moment`, aware or naive as the host's `USE_TZ` has it."""
    if timezone.is_aware(moment) == settings.USE_TZ:
        return moment
    return timezone.make_aware(moment) if settings.USE_TZ else timezone.make_naive(moment)


class MediaManager(PrimaryManager["Media"]):
    def in_scope(self) -> models.QuerySet["Media"]:
        """The rows of the configured collection and owner type."""
        attachments = attachment_settings()
        return self.filter(collection=attachments.collection, owner_type=attachments.owner_type)

    def ready(self) -> models.QuerySet["Media"]:
        return self.in_scope().filter(state=Media.State.READY)

    def stored(self) -> models.QuerySet["Media"]:
        """Those whose bytes `MediaStore` has."""
        return self.ready().exclude(storage="")


class Media(AppModel):
    """Exists before its bytes and outlives them, so whatever a crash leaves, the sweep can finish."""

    class State(models.TextChoices):
        UPLOADING = "uploading"
        READY = "ready"
        DELETING = "deleting"

    id = models.CharField(primary_key=True, max_length=MAX_ID_CHARS)
    collection = models.CharField(max_length=64)
    owner_type = models.CharField(max_length=64)
    owner_id = models.CharField(max_length=MAX_ID_CHARS)
    state = models.CharField(max_length=16, choices=State, default=State.READY)
    name = models.CharField(max_length=255)
    content_type = models.CharField(max_length=255)
    size_bytes = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    # Set until the upload finishes.
    expires_at = models.DateTimeField(null=True, blank=True)
    # Handed to the host's own code, so its id may be in a table that we cannot see.
    taken_by_host = models.BooleanField(default=False)
    # When a host's form last took it. The sweep counts its age from then, so it lasts until the form saves.
    chosen_at = models.DateTimeField(null=True, blank=True)
    # First met through a host's store: `owner_id` is whoever used it first, perhaps not its uploader.
    adopted = models.BooleanField(default=False)
    # It outlived its owner's erasure, and goes as soon as nothing holds it.
    owner_erased = models.BooleanField(default=False)

    # Blank when another store than MediaStore has the bytes.
    storage = models.CharField(max_length=100, blank=True)
    key = models.CharField(max_length=512, blank=True)
    # The type that was uploaded, where `key` holds its conversion.
    original_content_type = models.CharField(max_length=64, blank=True)
    # The uploader's, as a hint at the encoding of text.
    language = models.CharField(max_length=35, blank=True)
    # Of a file in a host's `FileField`: that field, the file's name in it, and the record's database.
    origin: Any = models.JSONField(null=True, blank=True)
    # Says which readers have read all of it. Blank until they have, and again once it may have changed.
    prepared = models.CharField(max_length=32, blank=True)
    # Of a file that the host keeps: what stood for its bytes when they were last read.
    source_version = models.CharField(max_length=64, blank=True)
    # Its bytes may have changed since, so its next reader compares them.
    recheck = models.BooleanField(default=False)
    # What its text and tables take beyond the usual for its size. It counts against the quota.
    growth_bytes = models.BigIntegerField(default=0)

    # Of the image that a model gets.
    width = models.IntegerField(null=True, blank=True)
    height = models.IntegerField(null=True, blank=True)
    pages = models.IntegerField(null=True, blank=True)
    text_chars = models.BigIntegerField(null=True, blank=True)
    text_lines = models.BigIntegerField(null=True, blank=True)
    text_tokens = models.BigIntegerField(null=True, blank=True)
    text_encoding = models.CharField(max_length=32, blank=True)

    objects: ClassVar[MediaManager] = MediaManager()

    class Meta:
        verbose_name_plural = "media"
        indexes = [models.Index(fields=["owner_id", "created_at"], name="agora_media_by_owner")]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def copies(self) -> list[Rendition]:
        """The renditions that stand for the whole file."""
        return list(Rendition.objects.filter(media=self, kind__in=COPY_KINDS).exclude(key=""))

    def has_copy(self, variant: Variant) -> bool:
        return self.copy_for(variant) is not self

    def copy_for(self, variant: Variant) -> "Stored":
        """That copy, or the file itself where there is none."""
        return self if variant == "file" else next((c for c in self.copies if c.kind == variant), self)

    def may_be_used_by(self, actor: Actor, allowed: bool) -> bool:
        """`CAN_ACCESS` has the last word on the app's own verdict."""
        can_access = attachment_settings().can_access
        return bool(can_access(self.as_record(), actor, allowed)) if can_access else allowed

    def as_record(self, stored: "Stored | None" = None) -> MediaRecord:
        stored = stored or self
        return MediaRecord(
            self.id,
            self.owner_id,
            self.name,
            stored.content_type,
            self.size_bytes,
            self.created_at,
            self.origin["name"] if self.origin and stored is self else stored.key,
        )

    def as_staged(self) -> StagedAttachment:
        return StagedAttachment(self.id, self.name, self.content_type, self.size_bytes, self.created_at)


# Either has a `storage`, a `key`, a `content_type` and `size_bytes`.
Stored = Media | Rendition


class Erasure(AppModel):
    """Lets a request that began before an erasure find out. It names nobody, and is kept for a day."""

    actor_digest = models.CharField(primary_key=True, max_length=64)
    erased_at = models.DateTimeField(db_index=True)


class ActorLock(AppModel):
    """Written first in a transaction, so that parallel uploads or model calls meet their quota in turn."""

    actor_id = models.CharField(primary_key=True, max_length=MAX_ID_CHARS)
    locked_at = models.DateTimeField(default=timezone.now)

    @staticmethod
    @contextmanager
    def held(subject: str) -> Iterator[None]:
        """A transaction that waits for the others of that actor, account or visitors' address."""
        with write_transaction():
            ActorLock.objects.bulk_create(
                [ActorLock(subject)],
                update_conflicts=True,
                unique_fields=["actor_id"],
                update_fields=["locked_at"],
            )
            yield


class CapabilityFact(AppModel):
    """What a request proved about one model. See `llm.capability_cache`."""

    # A hash of whom it holds for: everyone, an actor or a thread.
    model = models.CharField(max_length=64)
    subject = models.CharField(max_length=300)
    form = models.CharField(max_length=16)
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "agora_agent_deliverylesson"
        constraints = [models.UniqueConstraint(fields=["model", "subject"], name="agora_one_lesson")]
