"""Making renditions once, across threads and processes: claim the row, make, write, record."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.db import connections
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from agora_agent._internal.database import database_alias, release_connections, write_transaction
from agora_agent.documents.refusals import no_worker
from agora_agent.documents.workers.limits import worker_memory
from agora_agent.documents.workers.scratch import scratch_folder
from agora_agent.errors import AgentError, not_found
from agora_agent.execution.leases import Lease
from agora_agent.models import Media, Rendition
from agora_agent.models.renditions import COPY_KINDS
from agora_agent.stores.base import disk_failures
from agora_agent.stores.pieces import discard, erase_pieces
from agora_agent.stores.writing import Outputs, rendition_storage, writing

_LEASE = Lease(Rendition, "retry_at", key="lease", condition=Q(state=Rendition.State.MAKING))
# A failure that is not the file's own is tried this often at once, and then after ever longer pauses.
_QUICK_ATTEMPTS = 3
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 5, 3600
_LAPSED = {"state": Rendition.State.MAKING, "retry_at": Now() - timedelta(seconds=1)}
_FAULTS_OF_THE_FILE = {"unreadable_file", "too_large", "password_protected", "unsupported_type"}


class _TakenOver(AgentError):
    """This maker stalled past its lease, and another went on in its place."""

    def __init__(self) -> None:
        super().__init__("gone", "Another process is reading the file.")


@dataclass(frozen=True)
class Recipe:
    """How to make renditions of one kind. `make` may give others beside them, as text brings its figures."""

    kind: str
    version: str
    # From a scratch folder and the names that are wanted.
    make: Callable[[Path, list[str]], Outputs]


def attempt(media: Media, recipe: Recipe, names: Sequence[str]) -> None:
    """Makes those that nobody has made or is making. A failure to read is recorded, and others raised."""
    alias, lease = rendition_storage(media), secrets.token_hex(16)
    ours = Rendition.objects.filter(media=media, lease=lease, state=Rendition.State.MAKING)
    claimed = _claim(media, recipe, names, lease)
    if not claimed:
        return
    release_connections()
    try:
        with _LEASE.held(lease), disk_failures(), scratch_folder() as folder:
            _store(media, alias, recipe, recipe.make(folder, claimed), ours, len(claimed))
    except _TakenOver:
        pass
    except AgentError as error:
        if error.code not in (*_FAULTS_OF_THE_FILE, "runner_unavailable", "quota_exceeded"):
            raise
        _record_failure(ours, error)
    finally:
        # One that still names an object stays, for its successor to remove that.
        ours.filter(key="").delete()
        ours.update(**_LAPSED, attempts=0)


def reopen(media: Media, recipe: Recipe, name: str, lost: Rendition) -> None:
    """Has a rendition whose bytes are gone made again, by the recipe and under the name that led to it."""
    with write_transaction():
        # Otherwise another has made it again already.
        if Rendition.objects.filter(pk=lost.pk, state=Rendition.State.READY).update(**_LAPSED):
            lead = Rendition.objects.filter(media=media, kind=recipe.kind, name=name, version=recipe.version)
            lead.filter(state=Rendition.State.READY).update(**_LAPSED)
            Rendition.objects.filter(pk=lost.pk).exclude(kind=recipe.kind).delete()


def is_open_to_anyone() -> Q:
    """Rows whose maker has died, and failures that are due another try or now have more memory."""
    connection = connections[database_alias()]
    is_open = _LEASE.expired | Q(state=Rendition.State.FAILED, facts__memory__lt=worker_memory())
    if connection.vendor == "sqlite" and connection.in_atomic_block:
        # While this transaction lasts, no other maker could record anything.
        return is_open | Q(state=Rendition.State.MAKING)
    return is_open


def _claim(media: Media, recipe: Recipe, names: Iterable[str], lease: str) -> list[str]:
    identity = {"media": media, "kind": recipe.kind, "version": recipe.version}
    held = {"state": Rendition.State.MAKING, "lease": lease, **_LEASE.fresh()}
    rows = Rendition.objects.filter(**identity, name__in=names)
    # Outside the transaction, which it would take for a host's.
    is_open = is_open_to_anyone()
    with write_transaction():
        # In one order, so that two makers cannot deadlock.
        new = [Rendition(**identity, **held, name=name) for name in sorted(names)]
        Rendition.objects.bulk_create(new, ignore_conflicts=True)
        # A file that takes its process down with it is never recorded by that process.
        died = rows.filter(_LEASE.expired, state=Rendition.State.MAKING, attempts__gte=_QUICK_ATTEMPTS)
        _record_failure(died, no_worker())
        rows.filter(is_open | Q(lease=lease)).update(**held, attempts=F("attempts") + 1)
        return list(rows.filter(lease=lease).order_by("pk").values_list("name", flat=True))


def _record_failure(rows: QuerySet[Rendition], error: AgentError) -> None:
    if (attempts := max(rows.values_list("attempts", flat=True), default=None)) is None:
        return
    outcome: dict[str, Any] = {"retry_at": None, "facts": {"memory": worker_memory()}}
    if error.code not in _FAULTS_OF_THE_FILE:
        pause = min(_FIRST_PAUSE_SECONDS * 2 ** max(0, attempts - _QUICK_ATTEMPTS), _LONGEST_PAUSE_SECONDS)
        is_due = attempts < _QUICK_ATTEMPTS and error.code == "runner_unavailable"
        outcome = {"retry_at": Now() + timedelta(seconds=-1 if is_due else pause), "facts": {}}
    message = error.message.replace("\0", "")
    rows.update(state=Rendition.State.FAILED, error_code=error.code, error=message, **outcome)


def _store(
    media: Media, alias: str, recipe: Recipe, outputs: Outputs, ours: QuerySet[Rendition], claimed: int
) -> None:
    with writing(media, alias, outputs, version=recipe.version) as written, written.recording():
        is_still_ours = ours.update(retry_at=None) == claimed
        # A deleter that comes after this check finds the pieces or the rows, with all their bytes.
        if not Media.objects.ready().filter(pk=media.pk).exists():
            raise not_found("file")
        if not is_still_ours:
            raise _TakenOver
        replaced = discard(Rendition.objects.filter(_replaced_by(recipe, outputs), media=media))
    erase_pieces(replaced)


def _replaced_by(recipe: Recipe, outputs: Outputs) -> Q:
    names = [name for kind, name in outputs if kind == recipe.kind]
    beside = {kind for kind, _ in outputs} - {recipe.kind}
    replaced = Q(version=recipe.version) & (Q(kind=recipe.kind, name__in=names) | Q(kind__in=beside))
    if recipe.kind == "text":
        # All else that an earlier reader made goes with its text, but for speech that was paid for.
        earlier = ~Q(kind__in=(*COPY_KINDS, "speech")) & ~Q(
            version__startswith=recipe.version.partition("+")[0]
        )
        return replaced | earlier
    return replaced
