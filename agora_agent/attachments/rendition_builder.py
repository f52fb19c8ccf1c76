"""Making renditions once, across threads and processes: claim the row, make, write, record."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from django.db import connections
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from agora_agent._internal.database import database_alias, release_connections, write_transaction
from agora_agent.attachments.scratch import disk_failures, scratch_folder
from agora_agent.errors import AgentError, not_found
from agora_agent.execution.leases import Lease
from agora_agent.models import Media, Rendition
from agora_agent.models.renditions import COPY_KINDS
from agora_agent.stores.pieces import discard, erase_pieces
from agora_agent.stores.writing import Content, rendition_storage, writing

_LEASE = Lease(Rendition, "retry_at", key="lease", condition=Q(state=Rendition.State.MAKING))
# A file that takes its process down with it is never recorded by that process.
_MAX_ATTEMPTS = 3
_RETRY_LATER = timedelta(minutes=10)
_FAULTS_OF_THE_FILE = {"unreadable_file", "too_large", "password_protected", "unsupported_type"}

# By kind and name.
Outputs = dict[tuple[str, str], Content]


class MaybeLater(AgentError):
    """A failure that is remembered only for a while, since it may not be the file's fault."""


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
    """Makes those that nobody has made or is making. A fault of the file is recorded, and others raised."""
    alias, lease = rendition_storage(media), secrets.token_hex(16)
    ours = Rendition.objects.filter(media=media, lease=lease, state=Rendition.State.MAKING)
    claimed = _claim(media, recipe, names, lease)
    if not claimed:
        return
    release_connections()
    try:
        with _LEASE.held(lease), scratch_folder() as folder:
            with disk_failures():
                outputs = recipe.make(folder, claimed)
            _store(media, alias, recipe, outputs, ours, len(claimed))
    except _TakenOver:
        pass
    except AgentError as error:
        if error.code not in _FAULTS_OF_THE_FILE:
            raise
        _record_failure(ours, error)
    finally:
        ours.filter(key="").delete()


def is_open_to_anyone() -> Q:
    """Rows whose maker has died, and failures that are due another try."""
    connection = connections[database_alias()]
    if connection.vendor == "sqlite" and connection.in_atomic_block:
        # While this transaction lasts, no other maker could record anything.
        return _LEASE.expired | Q(state=Rendition.State.MAKING)
    return _LEASE.expired


def _claim(media: Media, recipe: Recipe, names: Iterable[str], lease: str) -> list[str]:
    identity = {"media": media, "kind": recipe.kind, "version": recipe.version}
    held = {"state": Rendition.State.MAKING, "lease": lease, **_LEASE.fresh()}
    rows = Rendition.objects.filter(**identity, name__in=names)
    is_open = is_open_to_anyone()
    with write_transaction():
        # In one order, so that two makers cannot deadlock.
        new = [Rendition(**identity, **held, name=name) for name in sorted(names)]
        Rendition.objects.bulk_create(new, ignore_conflicts=True)
        rows.filter(is_open).update(**held)
        ours = rows.filter(lease=lease)
        _record_failure(
            ours.filter(attempts__gte=_MAX_ATTEMPTS),
            MaybeLater("unreadable_file", "Reading this file was cut short several times."),
        )
        ours = ours.filter(state=Rendition.State.MAKING)
        ours.update(attempts=F("attempts") + 1)
        return list(ours.order_by("pk").values_list("name", flat=True))


def _record_failure(rows: QuerySet[Rendition], error: AgentError) -> None:
    rows.update(
        state=Rendition.State.FAILED,
        error_code=error.code,
        error=error.message.replace("\0", ""),
        attempts=0,
        retry_at=Now() + _RETRY_LATER if isinstance(error, MaybeLater) else None,
    )


def _store(
    media: Media, alias: str, recipe: Recipe, outputs: Outputs, ours: QuerySet[Rendition], claimed: int
) -> None:
    with writing(media, alias, list(outputs.values())) as written, written.recording():
        is_still_ours = ours.update(retry_at=None) == claimed
        # A deleter that comes after this check finds the pieces or the rows, with all their bytes.
        if not Media.objects.ready().filter(pk=media.pk).exists():
            raise not_found("file")
        if not is_still_ours:
            raise _TakenOver
        replaced = discard(media, Rendition.objects.filter(_replaced_by(recipe, outputs), media=media))
        for (kind, name), rendition in zip(outputs, written.stored, strict=True):
            rendition.kind, rendition.name, rendition.version = kind, name, recipe.version
        Rendition.objects.bulk_create(written.stored)
    erase_pieces(replaced)


def _replaced_by(recipe: Recipe, outputs: Outputs) -> Q:
    names = [name for kind, name in outputs if kind == recipe.kind]
    beside = {kind for kind, _ in outputs} - {recipe.kind}
    replaced = Q(version=recipe.version) & (Q(kind=recipe.kind, name__in=names) | Q(kind__in=beside))
    if recipe.kind == "text":
        # All else that an earlier reader made goes with its text.
        earlier = ~Q(kind__in=COPY_KINDS) & ~Q(version__startswith=recipe.version.partition("+")[0])
        return replaced | earlier
    return replaced
