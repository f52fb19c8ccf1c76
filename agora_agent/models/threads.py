"""Conversations, and the links that hold their files."""

import uuid
from typing import ClassVar, Self

from django.db import models
from django.utils import timezone

from agora_agent._internal.database import PrimaryManager
from agora_agent.models.media import Media
from agora_agent.values import MAX_ID_CHARS

MAX_TITLE_CHARS = 200


class Thread(models.Model):
    """Every change to a thread, its messages or its queue begins by writing this row."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    owner_id = models.CharField(max_length=MAX_ID_CHARS)
    title = models.CharField(max_length=MAX_TITLE_CHARS)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)
    active_run_id = models.UUIDField(null=True, blank=True)
    last_position = models.IntegerField(default=0)
    # The queue's pause, as the API shows it.
    paused = models.JSONField(null=True, blank=True)
    summary = models.TextField(blank=True)
    # The position of the last message that the summary covers.
    summary_through = models.IntegerField(default=0)

    objects: ClassVar[PrimaryManager[Self]] = PrimaryManager()

    class Meta:
        indexes = [models.Index(fields=["owner_id", "updated_at"], name="agora_thread_by_owner")]

    def __str__(self) -> str:
        return self.title


class Message(models.Model):
    """In the transcript when it has a `position`, in the queue when it has a `queue_position`."""

    class Role(models.TextChoices):
        USER = "user"
        ASSISTANT = "assistant"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="messages", db_index=False)
    position = models.IntegerField(null=True, blank=True)
    queue_position = models.IntegerField(null=True, blank=True)
    role = models.CharField(max_length=16, choices=Role)
    content = models.TextField(blank=True)
    # The key in MODELS that was asked for, or that answered. Blank for MODEL.
    model_key = models.CharField(max_length=255, blank=True)
    # "cancelled" or "failed" on an answer that was cut short.
    status = models.CharField(max_length=16, blank=True)
    notices = models.JSONField(null=True, blank=True)
    input_tokens = models.IntegerField(null=True, blank=True)
    output_tokens = models.IntegerField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    objects: ClassVar[PrimaryManager[Self]] = PrimaryManager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["thread", "position"], name="agora_message_order")]

    def __str__(self) -> str:
        return f"{self.role} message {self.id}"


class MessageMedia(models.Model):
    """A reference. It keeps the file from being deleted, and lets the thread's owner use it."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="links", db_index=False)
    media = models.ForeignKey(Media, models.PROTECT, related_name="links")
    position = models.SmallIntegerField()

    objects: ClassVar[PrimaryManager[Self]] = PrimaryManager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["message", "media"], name="agora_file_once")]

    def __str__(self) -> str:
        return f"{self.media_id} on {self.message_id}"


class Trace(models.Model):
    """One model call, as the database sink stored it."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="traces")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    model = models.CharField(max_length=255)
    purpose = models.CharField(max_length=16)
    outcome = models.CharField(max_length=16)
    duration_ms = models.IntegerField()
    event = models.JSONField()

    objects: ClassVar[PrimaryManager[Self]] = PrimaryManager()

    def __str__(self) -> str:
        return f"{self.purpose} by {self.model}"
