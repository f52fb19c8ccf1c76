"""Transactions and connections for the database that holds the app's tables."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from django.apps import apps
from django.db import InterfaceError, OperationalError, connections, models, router, transaction

from agora_agent._internal.process import PerProcess, Slots
from agora_agent._internal.workarounds import without_pool

T = TypeVar("T")

DATABASE_DOWN = (OperationalError, InterfaceError)
LONGEST_OUTAGE = timedelta(minutes=15)
_SQLITE_DEFAULT_WAIT_MS, _SQLITE_WAIT_MS = 5_000, 30_000
_TURN_CONNECTIONS = 6
_turn_slots = PerProcess(lambda: Slots(_TURN_CONNECTIONS))


def database_alias() -> str:
    return router.db_for_write(apps.get_model("agora_agent", "Media"))


def icontains(field: str, text: str) -> models.Q:
    """In any case. SQLite, and PostgreSQL in the C locale, know the case of ASCII letters only."""
    if text.isascii():
        return models.Q((f"{field}__icontains", text))

    def forms(char: str) -> str:
        cases = {form for form in (char, char.lower(), char.upper(), char.upper().lower()) if len(form) == 1}
        return f"[{''.join(sorted(cases))}]" if len(cases) > 1 else re.escape(char)

    return models.Q((f"{field}__regex", "".join(map(forms, text))))


@contextmanager
def sqlite_wait(seconds: float | None = None) -> Iterator[None]:
    """How long this block's statements wait for SQLite's lock. The host's own keep their timeout.

    SQLite's writers poll and do not queue, so under load an unlucky one outlasts the usual 5 s.
    """
    connection: Any = connections[database_alias()]
    if connection.vendor != "sqlite":
        yield
        return
    opened: Any = None
    before = 0

    def with_wait(execute: Callable[..., Any], *statement: Any) -> Any:
        nonlocal opened, before
        if opened is not connection.connection:
            opened = connection.connection
            (before,) = opened.execute("PRAGMA busy_timeout").fetchone()
            if seconds is not None:
                opened.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}")
            elif before == _SQLITE_DEFAULT_WAIT_MS and "timeout" not in connection.settings_dict["OPTIONS"]:
                opened.execute(f"PRAGMA busy_timeout = {_SQLITE_WAIT_MS}")
        return execute(*statement)

    try:
        with connection.execute_wrapper(with_wait):
            yield
    finally:
        if opened is not None and opened is connection.connection:
            opened.execute(f"PRAGMA busy_timeout = {before}")


@contextmanager
def write_transaction() -> Iterator[None]:
    """Its first statement must be a write. SQLite cannot wait when a reader turns writer."""
    with sqlite_wait(), transaction.atomic(using=database_alias()):
        yield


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


def release_connections() -> None:
    """Call before waiting on a model or a client."""
    for connection in connections.all(initialized_only=True):
        if not connection.in_atomic_block:
            connection.close()


@contextmanager
def releasing_connections() -> Iterator[None]:
    try:
        yield
    finally:
        release_connections()


def bypass_pool() -> None:
    """From now on this thread connects by itself, so that it can keep a connection and still starve no view.

    A host's pool may also be used up, and after an outage it waits up to as long again to reconnect.
    """
    connection = connections[database_alias()]
    if connection.settings_dict["OPTIONS"].get("pool"):
        connections[connection.alias] = without_pool(connection)


@contextmanager
def borrowed_connection() -> Iterator[None]:
    """Database work of a turn. Hundreds of turns take a few connections in turn. Not reentrant."""
    with _turn_slots().held(), releasing_connections(), sqlite_wait():
        yield


def through_outage(work: Callable[[], T]) -> T:
    """Does `work` on a borrowed connection, again and again while the database is away.

    A commit whose reply was lost is repeated too, so `work` must be safe to do twice.
    """
    give_up_at = time.monotonic() + LONGEST_OUTAGE.total_seconds()
    while True:
        try:
            with borrowed_connection():
                return work()
        except DATABASE_DOWN:
            # A failed statement has spoiled the transaction around it.
            if connections[database_alias()].in_atomic_block or time.monotonic() > give_up_at:
                raise
            time.sleep(0.5)
