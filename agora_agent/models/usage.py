"""The ledger of model calls."""

import uuid

from django.db import models
from django.utils import timezone

from agora_agent.models.abstract import AppModel
from agora_agent.values import MAX_ID_CHARS


class Usage(AppModel):
    """One request to a provider. It holds no content, and outlives its thread."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    # Blank once the actor has been erased.
    actor_id = models.CharField(max_length=MAX_ID_CHARS, blank=True)
    # What `ACCOUNT_OF` said. It stays when the actor is erased.
    account = models.CharField(max_length=MAX_ID_CHARS, blank=True)
    thread_id = models.UUIDField(null=True, blank=True)
    run_id = models.UUIDField(null=True, blank=True, db_index=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    model = models.CharField(max_length=255)
    purpose = models.CharField(max_length=16)
    outcome = models.CharField(max_length=16)
    input_tokens = models.IntegerField(default=0)
    output_tokens = models.IntegerField(default=0)
    # Those of `input_tokens` that the provider read from its cache.
    cached_tokens = models.IntegerField(default=0)
    # None where no price is known.
    cost_usd = models.DecimalField(max_digits=15, decimal_places=9, null=True, blank=True)
    # The provider gave no count, as when a call is cancelled.
    estimated = models.BooleanField(default=False)
    # Under a quota, a call has its row while it is "running": how much more it may cost, and a lease.
    margin_tokens = models.IntegerField(default=0)
    reserved_until = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name_plural = "usage"
        indexes = [
            models.Index(fields=["actor_id", "created_at"], name="agora_usage_by_actor"),
            models.Index(fields=["account", "created_at"], name="agora_usage_by_account"),
        ]

    def __str__(self) -> str:
        return f"{self.purpose} by {self.model}"
