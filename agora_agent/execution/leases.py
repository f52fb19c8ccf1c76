"""A lease is a time in a row, which its holder keeps moving on. A killed process so frees it in seconds.

All its times are by the database's clock, since the hosts' may differ.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.db.models import Expression, Model, Q, QuerySet
from django.db.models.functions import Now

from agora_agent._internal.database import write_transaction
from agora_agent._internal.process import PerProcess
from agora_agent.execution.executors import local_executor
from agora_agent.execution.periodic import PeriodicTask

DURATION = timedelta(seconds=15)
_RENEW_SECONDS = 3
_POLL_SECONDS = 0.25


@dataclass(frozen=True, eq=False)
class Lease:
    """How the rows of one model are leased."""

    model: type[Model]
    # The column that says until when, and the one that a holder knows its rows by.
    column: str
    key: str = "pk"
    # A row that no longer matches is no longer held.
    condition: Q = field(default_factory=Q)
    # More columns to write with each renewal.
    resets: Mapping[str, Any] = field(default_factory=dict)

    @property
    def expired(self) -> Q:
        return Q((f"{self.column}__lt", Now()))

    def fresh(self, duration: timedelta = DURATION) -> dict[str, Expression]:
        """The value that takes or renews it: `rows.filter(lease.expired).update(**lease.fresh())`."""
        return {self.column: Now() + duration}

    @contextmanager
    def held(self, key: Hashable, on_lost: Callable[[], object] | None = None) -> Iterator[None]:
        """Renews a lease that the caller has taken. `on_lost` is called soon after its rows stop matching."""
        if not local_executor().supports_background:
            # Nobody else can see the rows, so nobody can take them.
            yield
            return
        heartbeat, holder = _heartbeat(), _Holder(self, key, on_lost)
        heartbeat.add(holder)
        try:
            yield
        finally:
            heartbeat.remove(holder)

    def rows_of(self, holders: list["_Holder"]) -> QuerySet[Any]:
        keys = Q((f"{self.key}__in", [holder.key for holder in holders]))
        return self.model._default_manager.filter(keys, self.condition)


@dataclass(eq=False)
class _Holder:
    lease: Lease
    key: Hashable
    on_lost: Callable[[], object] | None
    renewed_at: float = field(default_factory=time.monotonic)
    began: float = field(default_factory=time.monotonic)


class _Heartbeat:
    """One thread, and one statement for each kind of lease, however many a process holds."""

    def __init__(self) -> None:
        self._holders: set[_Holder] = set()
        self._lock = threading.Lock()
        self._task = PeriodicTask(
            "agora-leases", self._beat, lambda: bool(self._holders), lambda: _POLL_SECONDS
        )

    def add(self, holder: _Holder) -> None:
        with self._lock:
            self._holders.add(holder)
        self._task.wake()

    def remove(self, holder: _Holder) -> None:
        with self._lock:
            self._holders.discard(holder)

    def _beat(self) -> None:
        now, by_lease = time.monotonic(), dict[Lease, list[_Holder]]()
        with self._lock:
            # Work that is over in a moment needs neither a query nor a write.
            for holder in self._holders:
                if now - holder.began >= _POLL_SECONDS:
                    by_lease.setdefault(holder.lease, []).append(holder)
        for lease, holders in by_lease.items():
            if any(now - holder.renewed_at >= _RENEW_SECONDS for holder in holders):
                with write_transaction():
                    lease.rows_of(holders).update(**lease.fresh(), **lease.resets)
                for holder in holders:
                    holder.renewed_at = now
            if watchers := [holder for holder in holders if holder.on_lost]:
                kept = set(lease.rows_of(watchers).values_list(lease.key, flat=True))
                for holder in watchers:
                    if holder.on_lost and holder.key not in kept:
                        holder.on_lost()


_heartbeat = PerProcess(_Heartbeat)
