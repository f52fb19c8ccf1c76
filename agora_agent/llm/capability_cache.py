"""What earlier requests proved about a model, kept for all processes."""

import json
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal

from django.db.models import Q
from django.utils import timezone

from agora_agent._internal.database import DATABASE_DOWN, borrowed_connection
from agora_agent.models import DeliveryLesson

# Who goes by a fact. One that a person's own input may have caused is never for everyone.
Scope = Literal["everyone", "actor", "thread"]

# Providers change, so everything gets another chance in time.
_REMEMBERED_FOR = timedelta(days=1)


class CapabilityCache:
    """For one turn. The first `get` blocks, for one query. With no `model`, nothing is read or saved."""

    def __init__(self, model: str = "", actor_id: str = "", thread_id: str = "") -> None:
        self._model = model
        self._has_thread = bool(thread_id)
        actor = sha256(actor_id.encode()).hexdigest()[:32]
        self._prefixes = {"everyone": "* ", "actor": f"{actor} ", "thread": f"{thread_id or '-'} "}
        self._changed: dict[str, Any] = {}
        self._unsaved: set[str] = set()

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def get(self, scope: Scope, name: str) -> Any:
        subject = self._prefixes[scope] + name
        return self._changed[subject] if subject in self._changed else self._stored.get(subject)

    def set(self, scope: Scope, name: str, value: Any) -> None:
        """`value` is up to 16 characters as JSON."""
        subject = self._prefixes[scope] + name
        self._changed[subject] = value
        if self._model and (scope != "thread" or self._has_thread):
            self._unsaved.add(subject)

    def save(self) -> None:
        """Blocks. Call once the model has taken a request."""
        now, subjects, self._unsaved = timezone.now(), sorted(self._unsaved), set()
        rows = [
            DeliveryLesson(
                model=self._model,
                subject=subject,
                form=json.dumps(self._changed[subject], separators=(",", ":")),
                expires_at=now + _REMEMBERED_FOR,
            )
            for subject in subjects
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
    def _stored(self) -> dict[str, Any]:
        if not self._model:
            return {}
        in_scope = Q(*(("subject__startswith", each) for each in self._prefixes.values()), _connector=Q.OR)
        rows = DeliveryLesson.objects.filter(in_scope, model=self._model, expires_at__gt=timezone.now())
        with borrowed_connection():
            stored = list(rows.values_list("subject", "form"))
        return {subject: json.loads(form) for subject, form in stored}
