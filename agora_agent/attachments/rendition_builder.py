"""Making renditions once, across threads and processes: claim the row, make, write, record."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from django.db import connections
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from agora_agent._internal.database import database_alias, release_connections, write_transaction
from agora_agent.attachments.leases import renewing
from agora_agent.attachments.scratch import disk_failures, scratch_folder
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Media, Rendition
from agora_agent.stores.writing import Product, rendition_storage, writing

LEASE = timedelta(seconds=15)
_RENEW_SECONDS = 4
# A file that takes its process down with it is never recorded by that process.
_MAX_ATTEMPTS = 3
_RETRY_LATER = timedelta(minutes=10)
_FAULTS_OF_THE_FILE = {"unreadable_file", "too_large", "password_protected", "unsupported_type"}

# By kind and name.
Products = dict[tuple[str, str], Product]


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
    source: Callable[[], AbstractContextManager[Path]]
    # From the source's path, a scratch folder and the names that are wanted.
    make: Callable[[Path, Path, list[str]], Products]


def attempt(media: Media, recipe: Recipe, names: Sequence[str]) -> None:
    """Makes those that nobody has made or is making. A fault of the file is recorded, and others raised."""
    alias, lease = rendition_storage(media), secrets.token_hex(16)
    ours = Rendition.objects.filter(media=media, lease=lease, state=Rendition.State.MAKING)
    claimed = _claim(media, recipe, names, lease)
    if not claimed:
        return
    release_connections()
    try:
        with (
            renewing(lambda: ours.update(retry_at=Now() + LEASE), _RENEW_SECONDS),
            scratch_folder() as folder,
        ):
            with recipe.source() as path:
                release_connections()
                with disk_failures():
                    products = recipe.make(path, folder, claimed)
            _store(media, alias, recipe, products, ours, len(claimed))
    except _TakenOver:
        pass
    except AgentError as error:
        if error.code not in _FAULTS_OF_THE_FILE:
            raise
        _record_failure(ours, error)
    finally:
        ours.delete()


def is_open_to_anyone() -> Q:
    """Rows whose maker has died, and failures that are due another try."""
    connection = connections[database_alias()]
    if connection.vendor == "sqlite" and connection.in_atomic_block:
        # While this transaction lasts, no other maker could record anything.
        return Q(retry_at__lt=Now()) | Q(state=Rendition.State.MAKING)
    return Q(retry_at__lt=Now())


def _claim(media: Media, recipe: Recipe, names: Iterable[str], lease: str) -> list[str]:
    identity = {"media": media, "kind": recipe.kind, "version": recipe.version}
    held = {"state": Rendition.State.MAKING, "lease": lease, "retry_at": Now() + LEASE}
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
    media: Media, alias: str, recipe: Recipe, products: Products, ours: QuerySet[Rendition], claimed: int
) -> None:
    with writing(media, alias, list(products.values())) as written, written.recording():
        is_still_ours = ours.update(retry_at=None) == claimed
        # A deleter that comes after this check finds the pieces or the rows, with all their bytes.
        if not Media.objects.ready().filter(pk=media.pk).exists():
            raise not_found("file")
        if not is_still_ours:
            raise _TakenOver
        ours.delete()
        for (kind, name), rendition in zip(products, written.stored, strict=True):
            rendition.kind, rendition.name, rendition.version = kind, name, recipe.version
        Rendition.objects.bulk_create(written.stored)
