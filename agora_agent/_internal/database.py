"""Transactions and connections for the database that holds the app's tables."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django.apps import apps
from django.db import InterfaceError, OperationalError, connections, models, router, transaction

from agora_agent._internal.process import PerProcess

M = TypeVar("M", bound=models.Model)

DATABASE_DOWN = (OperationalError, InterfaceError)
_SQLITE_DEFAULT_WAIT_MS, _SQLITE_WAIT_MS = 5_000, 30_000
_TURN_CONNECTIONS = 6
_turn_slots = PerProcess(lambda: threading.BoundedSemaphore(_TURN_CONNECTIONS))


def database_alias() -> str:
    return router.db_for_write(apps.get_model("agora_agent", "Media"))


class PrimaryManager(models.Manager[M]):
    """Never reads from a replica: its lag would let the sweep miss a new reference."""

    def get_queryset(self) -> models.QuerySet[M]:
        return models.QuerySet(self.model, using=self._db or router.db_for_write(self.model))


def wait_longer_on_sqlite(connection: Any, **kwargs: Any) -> None:
    """SQLite's writers poll for its lock and do not queue, so under load an unlucky one outlasts 5 s."""
    if (
        connection.vendor == "sqlite"
        and "timeout" not in connection.settings_dict["OPTIONS"]
        and connection.alias == database_alias()
        # An `init_command` may have set it.
        and connection.connection.execute("PRAGMA busy_timeout").fetchall() == [(_SQLITE_DEFAULT_WAIT_MS,)]
    ):
        connection.connection.execute(f"PRAGMA busy_timeout = {_SQLITE_WAIT_MS}")


def write_transaction() -> transaction.Atomic:
    """Its first statement must be a write. SQLite cannot wait when a reader turns writer."""
    return transaction.atomic(using=database_alias())


def in_hosts_transaction() -> bool:
    """Django's own test for this, a durable block, lets a `TestCase`'s transaction pass."""
    if not connections[database_alias()].in_atomic_block:
        return False
    try:
        with transaction.atomic(using=database_alias(), durable=True):
            return False
    except RuntimeError:
        return True


def require_no_transaction(function: str) -> None:
    if in_hosts_transaction():
        raise RuntimeError(
            f"Call {function} outside any transaction. "
            "Under ATOMIC_REQUESTS, decorate the view with transaction.non_atomic_requests."
        )


def after_commit(action: Callable[[], Any]) -> None:
    transaction.on_commit(action, using=database_alias())


def hidden_from_other_threads() -> bool:
    """True in a host's tests: inside `TestCase`'s transaction, or on SQLite in memory."""
    connection: Any = connections[database_alias()]
    return bool(
        connection.in_atomic_block or (connection.vendor == "sqlite" and connection.is_in_memory_db())
    )


def release_connections() -> None:
    """Call before waiting on a model or a client."""
    for connection in connections.all(initialized_only=True):
        if not connection.in_atomic_block:
            connection.close()


@contextmanager
def borrowed_connection() -> Iterator[None]:
    """Database work of a turn. Hundreds of turns take a few connections in turn. Not reentrant."""
    with _turn_slots():
        try:
            yield
        finally:
            release_connections()
