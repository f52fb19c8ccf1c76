"""What earlier requests proved about a model, kept for all processes."""

import json
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256
from typing import Any, Literal

from django.utils import timezone

from agora_agent._internal.database import DATABASE_DOWN, borrowed_connection
from agora_agent.models import CapabilityFact

# Providers change, so everything gets another chance in time.
_REMEMBERED_FOR = timedelta(days=1)

# Who goes by a fact. One that a person's own input may have caused is never for everyone.
Scope = Literal["everyone", "actor", "thread"]


# As JSON, by key and subject.
StoredFacts = dict[tuple[str, str], str]


def stored_facts(actor_id: str, thread_id: str) -> StoredFacts:
    """Of every model, so that they can be read before the host's code has chosen one."""
    rows = CapabilityFact.objects.filter(model__in=list(_keys(actor_id, thread_id).values()))
    return {(row.model, row.subject): row.form for row in rows if row.expires_at > timezone.now()}


def _keys(actor_id: str, thread_id: str) -> dict[str, str]:
    owners = {"everyone": "", "actor": actor_id, "thread": thread_id}
    return {scope: sha256(f"{scope} {owner}".encode()).hexdigest() for scope, owner in owners.items()}


class CapabilityCache:
    """For one turn. Unless it is given the `stored_facts`, the first `get` blocks for one query."""

    def __init__(
        self, model: str, actor_id: str, thread_id: str = "", stored: StoredFacts | None = None
    ) -> None:
        self._model, self._actor_id, self._thread_id = model[:32], actor_id, thread_id
        self._keys, self._stored = _keys(actor_id, thread_id), stored
        self._changed: StoredFacts = {}
        self._unsaved: StoredFacts = {}

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def get(self, scope: Scope, name: str) -> Any:
        if self._stored is None:
            with borrowed_connection():
                self._stored = stored_facts(self._actor_id, self._thread_id)
        key = self._keys[scope], f"{self._model} {name}"
        return json.loads(stored) if (stored := self._changed.get(key) or self._stored.get(key)) else None

    def set(self, scope: Scope, name: str, value: Any) -> None:
        """`value` is up to 16 characters as JSON."""
        key = self._keys[scope], f"{self._model} {name}"
        self._changed[key] = json.dumps(value, separators=(",", ":"))
        if scope != "thread" or self._thread_id:
            self._unsaved[key] = self._changed[key]

    def save(self) -> None:
        """Blocks. Call once the model has taken a request."""
        now, unsaved, self._unsaved = timezone.now(), self._unsaved, {}
        rows = [
            CapabilityFact(model=key, subject=name, form=value, expires_at=now + _REMEMBERED_FOR)
            for (key, name), value in sorted(unsaved.items())
        ]
        # The answer is in hand, and losing these only costs the next turn a retry.
        with suppress(*DATABASE_DOWN), borrowed_connection():
            CapabilityFact.objects.filter(expires_at__lte=now).delete()
            CapabilityFact.objects.bulk_create(
                rows,
                update_conflicts=True,
                unique_fields=["model", "subject"],
                update_fields=["form", "expires_at"],
            )
