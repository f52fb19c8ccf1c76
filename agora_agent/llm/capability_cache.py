"""What earlier requests proved about a model, kept for all processes."""

import json
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal

from django.utils import timezone

from agora_agent._internal.database import DATABASE_DOWN, borrowed_connection
from agora_agent.models import DeliveryLesson

# Who goes by a fact. One that a person's own input may have caused is never for everyone.
Scope = Literal["everyone", "actor", "thread"]

# Providers change, so everything gets another chance in time.
_REMEMBERED_FOR = timedelta(days=1)


class CapabilityCache:
    """For one turn. The first `get` blocks, for one query."""

    def __init__(self, model: str, actor_id: str, thread_id: str = "") -> None:
        owners = {"everyone": "", "actor": actor_id, "thread": thread_id}
        self._keys = {
            scope: sha256(f"{model} {scope} {owner}".encode()).hexdigest() for scope, owner in owners.items()
        }
        self._has_thread = bool(thread_id)
        # As JSON, by key and name.
        self._changed: dict[tuple[str, str], str] = {}
        self._unsaved: dict[tuple[str, str], str] = {}

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def get(self, scope: Scope, name: str) -> Any:
        key = self._keys[scope], name
        return json.loads(stored) if (stored := self._changed.get(key) or self._stored.get(key)) else None

    def set(self, scope: Scope, name: str, value: Any) -> None:
        """`value` is up to 16 characters as JSON."""
        key = self._keys[scope], name
        self._changed[key] = json.dumps(value, separators=(",", ":"))
        if scope != "thread" or self._has_thread:
            self._unsaved[key] = self._changed[key]

    def save(self) -> None:
        """Blocks. Call once the model has taken a request."""
        now, unsaved, self._unsaved = timezone.now(), self._unsaved, {}
        rows = [
            DeliveryLesson(model=key, subject=name, form=value, expires_at=now + _REMEMBERED_FOR)
            for (key, name), value in sorted(unsaved.items())
        ]
        # The answer is in hand, and losing these only costs the next turn a retry.
        with suppress(*DATABASE_DOWN), borrowed_connection():
            DeliveryLesson.objects.filter(expires_at__lte=now).delete()
            DeliveryLesson.objects.bulk_create(
                rows,
                update_conflicts=True,
                unique_fields=["model", "subject"],
                update_fields=["form", "expires_at"],
            )

    @cached_property
    def _stored(self) -> dict[tuple[str, str], str]:
        with borrowed_connection():
            rows = list(DeliveryLesson.objects.filter(model__in=list(self._keys.values())))
        return {(row.model, row.subject): row.form for row in rows if row.expires_at > timezone.now()}
