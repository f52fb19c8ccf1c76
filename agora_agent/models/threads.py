"""Conversations, and the links that hold their files."""

import uuid
from collections.abc import Sequence
from typing import Any

from django.db import models
from django.utils import timezone

from agora_agent.models.abstract import AppModel
from agora_agent.models.fields import VerbatimJSONField
from agora_agent.models.media import Media
from agora_agent.values import MAX_ID_CHARS

MAX_TITLE_CHARS = 200
MAX_CLIENT_ID_CHARS = 100


class Thread(AppModel):
    """Every change to a thread, its messages or its queue locks this row first, and raises its version."""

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
    # Grows with every change, so that a client can ask cheaply whether it is behind.
    version = models.IntegerField(default=0)
    # Its last answer has calls to decide, and the queue waits for them.
    awaits_approval = models.BooleanField(default=False)
    # The host's own name for it, such as "ticket:7".
    key = models.CharField(max_length=MAX_ID_CHARS, blank=True)
    # From the host's code, never from a client.
    context = models.JSONField(null=True, blank=True)
    # For a fork, how much it copied.
    copied_chars = models.BigIntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["owner_id", "updated_at"], name="agora_thread_by_owner")]
        constraints = [
            models.UniqueConstraint(
                fields=["owner_id", "key"], condition=~models.Q(key=""), name="agora_thread_by_key"
            )
        ]

    def __str__(self) -> str:
        return self.title


class Message(AppModel):
    """Shown with a `position`, queued with a `queue_position`, hidden with `hidden_with`, else under way."""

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
    # On an answer that is not complete, how its run ended.
    status = models.CharField(max_length=32, blank=True)
    notices = models.JSONField(null=True, blank=True)
    # What the model was given of each file.
    sources = models.JSONField(null=True, blank=True)
    citations = models.JSONField(null=True, blank=True)
    input_tokens = models.IntegerField(null=True, blank=True)
    output_tokens = models.IntegerField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)
    # What the client calls it.
    client_id = models.CharField(max_length=MAX_CLIENT_ID_CHARS, blank=True)
    # A queued message that is being edited, and must not start.
    held = models.BooleanField(default=False)
    # Why its turn failed: on the answer, or on the user's message that got none.
    error = models.TextField(blank=True)
    model_name = models.CharField(max_length=255, blank=True)
    finish_reason = models.CharField(max_length=32, blank=True)
    call_count = models.IntegerField(default=0)
    # Of the renderer that made `html`.
    html_version = models.IntegerField(default=0)
    # Who sent it, from which page and in which trace.
    origin = models.JSONField(null=True, blank=True)
    # A structured output.
    output = VerbatimJSONField(null=True, blank=True)
    html = models.TextField(blank=True)
    # The model messages of an answer that is more than its text.
    steps = VerbatimJSONField(null=True, blank=True)
    # See `runs.versions`.
    version_group = models.UUIDField(null=True, blank=True)
    version_index = models.IntegerField(default=0)
    version_count = models.IntegerField(default=1)
    hidden_with = models.UUIDField(null=True, blank=True)
    hidden_position = models.IntegerField(null=True, blank=True)
    # Files that it let go of when it was hidden, and has not taken back.
    unlinked_files = models.JSONField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["thread", "position"], name="agora_message_order")]


def unlinked(files: Sequence[Media]) -> list[dict[str, Any]]:
    """As `Message.unlinked_files` holds them."""
    return [
        {"id": file.id, "name": file.name, "content_type": file.content_type, "position": position}
        for position, file in enumerate(files)
    ]


def with_unlinked(linked: Sequence[Media], unlinked_files: list[dict[str, Any]] | None) -> Sequence[Media]:
    """All of a message's files, in order. An unlinked one is a row of no collection, which nobody can use."""
    if not unlinked_files:
        return linked
    files = list(linked)
    for file in unlinked_files:
        files.insert(
            file["position"], Media(file["id"], name=file["name"], content_type=file["content_type"])
        )
    return files


class MessageMedia(AppModel):
    """A reference. It keeps the file from being deleted, and lets the thread's owner use it."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="links", db_index=False)
    media = models.ForeignKey(Media, models.PROTECT, related_name="links")
    position = models.SmallIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["message", "media"], name="agora_file_once")]


class ToolCall(AppModel):
    """Committed before its tool runs, so that whatever happens next, the tool does not run again."""

    class State(models.TextChoices):
        RUNNING = "running"
        AWAITING_APPROVAL = "awaiting_approval"
        APPROVED = "approved"
        REJECTED = "rejected"
        DONE = "done"
        FAILED = "failed"

    UNFINISHED = (State.RUNNING, State.AWAITING_APPROVAL, State.APPROVED)
    # The errors of a call that never ran, though nobody rejected it.
    MOVED_ON = "The conversation went on without this being approved."
    NOT_HERE = "This call belongs to the chat that this one was forked from."

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    message = models.ForeignKey(Message, models.CASCADE, related_name="calls")
    position = models.IntegerField()
    # In another version of the answer, the same call. Clients know it by that id.
    copy_of = models.UUIDField(null=True, blank=True)
    name = models.TextField()
    state = models.CharField(max_length=32, choices=State)
    needs_approval = models.BooleanField(default=False)
    # On a rejected call, the person's reason.
    error = models.TextField(blank=True)
    input = VerbatimJSONField(null=True, blank=True)
    output = VerbatimJSONField(null=True, blank=True)
    # How much of the answer was written before it, as the API shows it.
    after = models.JSONField(null=True, blank=True)
    # A file tool's result for people. `output` is written for the model.
    display = VerbatimJSONField(null=True, blank=True)

    @property
    def public_id(self) -> str:
        return str(self.copy_of or self.id)


class Receipt(AppModel):
    """A send that named itself with a `clientMessageId`. A repeat of it is answered from here."""

    owner_id = models.CharField(max_length=MAX_ID_CHARS)
    client_id = models.CharField(max_length=MAX_ID_CHARS)
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="receipts")
    run_id = models.UUIDField()
    answer_id = models.UUIDField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner_id", "client_id"], name="agora_sent_once")]


class Trace(AppModel):
    """One model call, as the database sink stored it."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="traces")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    model = models.CharField(max_length=255)
    purpose = models.CharField(max_length=16)
    outcome = models.CharField(max_length=16)
    duration_ms = models.IntegerField()
    event = models.JSONField()
    run_id = models.UUIDField(null=True, blank=True)
    # The answer that the call was made for.
    message_id = models.UUIDField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.purpose} by {self.model}"
