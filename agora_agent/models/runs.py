"""A turn in progress and its stream. Both are cleared a little after it ends."""

import uuid

from django.db import models
from django.utils import timezone

from agora_agent.models.abstract import AppModel
from agora_agent.models.threads import Thread


class Run(AppModel):
    class Stop(models.TextChoices):
        CANCEL = "cancel"
        INTERRUPT = "interrupt"

    class Kind(models.TextChoices):
        ANSWER = "answer"
        REGENERATE = "regenerate"
        # Adds to a stored answer: one that was cut, or whose calls have been decided.
        CONTINUE = "continue"

    class Outcome(models.TextChoices):
        COMPLETED = "completed"
        TRUNCATED = "truncated"
        AWAITING_APPROVAL = "awaiting_approval"
        CANCELLED = "cancelled"
        FAILED = "failed"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="runs")
    model_key = models.CharField(max_length=255, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    # A process has taken it. Only one ever does.
    claimed = models.BooleanField(default=False)
    # Like its other times, by the database's clock: the hosts' may differ.
    lease_expires_at = models.DateTimeField()
    # How often in a row the lease has been found expired.
    lapses = models.IntegerField(default=0)
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.ANSWER)
    origin = models.JSONField(null=True, blank=True)
    # The message that it writes, whether or not that is ever stored.
    draft_id = models.UUIDField(default=uuid.uuid4)
    # The answer's text as of its last saved step.
    saved_text = models.TextField(blank=True)
    # What the model has been given of each file, in case the run's process dies.
    sources = models.JSONField(null=True, blank=True)
    stop = models.CharField(max_length=16, choices=Stop, blank=True)
    # When a history was last given without its answer, which the next request for a stream is then owed.
    left_out_at = models.DateTimeField(null=True, blank=True)

    ended_at = models.DateTimeField(null=True, blank=True, db_index=True)
    outcome = models.CharField(max_length=32, choices=Outcome, blank=True)
    error_code = models.CharField(max_length=32, blank=True)
    error_message = models.TextField(blank=True)
    error_details = models.JSONField(null=True, blank=True)
    answer_id = models.UUIDField(null=True, blank=True)
    # The frames that had not reached the log. Committed with the answer, so none is lost to a crash.
    closing_frames = models.JSONField(null=True, blank=True)
    last_frame_id = models.IntegerField(default=0)


class FrameBatch(AppModel):
    # No foreign key: one insert carries many runs, and must not fail because one thread was deleted.
    run_id = models.UUIDField()
    last_frame_id = models.IntegerField()
    frames = models.JSONField()

    class Meta:
        indexes = [models.Index(fields=["run_id", "last_frame_id"], name="agora_frames_by_run")]
