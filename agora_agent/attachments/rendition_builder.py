"""Making renditions once, across threads and processes: claim the rows, make, write, record."""

import math
import re
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.db import IntegrityError, connections
from django.db.models import Q
from django.db.models.functions import Now

from agora_agent._internal.database import database_alias, write_transaction
from agora_agent.documents.refusals import no_worker
from agora_agent.documents.workers.limits import worker_memory
from agora_agent.documents.workers.scratch import scratch_folder
from agora_agent.errors import AgentError, not_found
from agora_agent.execution.leases import Lease
from agora_agent.models import Media, Rendition
from agora_agent.models.renditions import COPY_KINDS
from agora_agent.stores.base import disk_failures
from agora_agent.stores.rows import discard, erase_pieces
from agora_agent.stores.writing import Outputs, rendition_storage, writing

_MAKING, _READY = Rendition.State.MAKING, Rendition.State.READY
_LEASE = Lease(Rendition, "retry_at", key="lease", condition=Q(state=_MAKING))
_LAPSED = {"state": _MAKING, "retry_at": Now() - timedelta(seconds=1), "attempts": 0}
# A failure that is not the file's own is tried this often at once, and then after ever longer pauses.
_QUICK_ATTEMPTS = 3
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 5, 3600
_FAULTS_OF_THE_FILE = {"unreadable_file", "too_large", "password_protected", "unsupported_type"}
_RECORDED_FIELDS = ("state", "retry_at", "attempts", "storage", "key", "content_type", "size_bytes", "facts")
# For a turn that is still reading a partial text when a fuller one is stored.
_PARTIAL_TEXT_KEPT = timedelta(hours=1)


@dataclass(frozen=True)
class Recipe:
    """How to make renditions of one kind. `make` may give others beside them, as text brings its figures."""

    kind: str
    version: str
    # From a scratch folder and the names that are wanted.
    make: Callable[[Path, list[str]], Outputs]


class _ClaimLost(AgentError):
    def __init__(self) -> None:
        super().__init__("gone", "The file was deleted, or another process is reading it.")


class Attempt:
    """One try at some renditions. `wanted` has each name with the open row that it takes over, if any."""

    def __init__(self, media: Media, recipe: Recipe, wanted: Mapping[str, Rendition | None]) -> None:
        self._media, self._recipe, self._names = media, recipe, sorted(wanted)
        self._earlier = list(filter(None, wanted.values()))
        self._number = 1 + max((row.attempts for row in self._earlier), default=0)
        self._lease = secrets.token_hex(16)
        self._ours = Rendition.objects.filter(media_id=media.pk, lease=self._lease, state=_MAKING)

    def claim(self) -> bool:
        """False where another was first, which the unique constraint decides."""
        recipe, ids = self._recipe, [row.pk for row in self._earlier]
        held = {"state": _MAKING, "lease": self._lease, "attempts": self._number, **_LEASE.fresh()}
        # Outside the transaction, which it would take for a host's.
        taken_over = Rendition.objects.filter(is_open_to_anyone(), pk__in=ids) if ids else None
        try:
            with write_transaction():
                pieces = [] if taken_over is None else discard(taken_over)
                Rendition.objects.bulk_create(
                    Rendition(
                        media_id=self._media.pk, kind=recipe.kind, name=name, version=recipe.version, **held
                    )
                    for name in self._names
                )
        except IntegrityError:
            return False
        erase_pieces(pieces)
        return True

    def run(self) -> list[Rendition] | None:
        """All the file's rows, if it succeeds. A failure to read is recorded, and others are raised."""
        try:
            # A file that takes its process down with it is never recorded by that process.
            if any(row.state == _MAKING and row.attempts >= _QUICK_ATTEMPTS for row in self._earlier):
                raise no_worker()
            with _LEASE.held(self._lease), disk_failures(), scratch_folder() as folder:
                return self._store(self._recipe.make(folder, self._names))
        except _ClaimLost:
            self._release()
            if not Media.objects.ready().filter(pk=self._media.pk).exists():
                raise not_found("file") from None
        except BaseException as error:
            passing = ("runner_unavailable", "quota_exceeded")
            if not (isinstance(error, AgentError) and error.code in (*_FAULTS_OF_THE_FILE, *passing)):
                self._release()
                raise
            self._record_failure(error)
        return None

    def _store(self, outputs: Outputs) -> list[Rendition]:
        media, recipe = self._media, self._recipe
        alias = rendition_storage(media)
        with writing(media, alias, outputs, version=recipe.version) as written, written.recording():
            # A deleter that comes after this check finds the pieces or the rows, with all their bytes.
            ours = self._ours.filter(media__in=Media.objects.filter(pk=media.pk, state=Media.State.READY))
            for name in self._names:
                made = written.rows.pop((recipe.kind, name))
                if not ours.filter(name=name).update(**{f: getattr(made, f) for f in _RECORDED_FIELDS}):
                    raise _ClaimLost
            rows = list(Rendition.objects.filter(media_id=media.pk))
            beside = {kind for kind, _ in written.rows}
            replaced = [row.pk for row in rows if _is_replaced(row, recipe, beside)]
            pieces = discard(Rendition.objects.filter(pk__in=replaced)) if replaced else []
            if partial := [row.pk for row in rows if row.state == _READY and _is_overtaken(row, recipe)]:
                Rendition.objects.filter(pk__in=partial).update(retry_at=Now() + _PARTIAL_TEXT_KEPT)
            rows += Rendition.objects.bulk_create(written.rows.values())
        erase_pieces(pieces)
        return [row for row in rows if row.pk not in replaced]

    def _record_failure(self, error: AgentError) -> None:
        outcome: dict[str, Any] = {"retry_at": None, "facts": {"memory": worker_memory()}}
        if error.code not in _FAULTS_OF_THE_FILE:
            pause = _FIRST_PAUSE_SECONDS * 2 ** max(0, self._number - _QUICK_ATTEMPTS)
            is_due = self._number < _QUICK_ATTEMPTS and error.code == "runner_unavailable"
            seconds = -1 if is_due else min(pause, _LONGEST_PAUSE_SECONDS)
            outcome = {"retry_at": Now() + timedelta(seconds=seconds), "facts": {}}
        message = error.message.replace("\0", "")
        self._ours.update(state=Rendition.State.FAILED, error_code=error.code, error=message, **outcome)

    def _release(self) -> None:
        # A row that was there before stays: an image with none would be sent with its metadata.
        if self._earlier:
            self._ours.update(**_LAPSED)
        else:
            self._ours.delete()


def is_open_to_anyone() -> Q:
    """Rows whose maker has died, and failures that are due another try or now have more memory."""
    connection = connections[database_alias()]
    has_more_memory = Q(state=Rendition.State.FAILED, facts__memory__lt=worker_memory())
    is_open = (_LEASE.expired & ~Q(state=_READY)) | has_more_memory
    if connection.vendor == "sqlite" and connection.in_atomic_block:
        # While this transaction lasts, no other maker could record anything.
        return is_open | Q(state=_MAKING)
    return is_open


def reopen(media: Media, recipe: Recipe, name: str, lost: Rendition) -> None:
    """Has a rendition whose bytes are gone made again, by the recipe and under the name that led to it."""
    with write_transaction():
        # Otherwise another has made it again already.
        if Rendition.objects.filter(pk=lost.pk, state=_READY).update(**_LAPSED):
            lead = Rendition.objects.filter(media=media, kind=recipe.kind, name=name, version=recipe.version)
            lead.filter(state=_READY).update(**_LAPSED)
            Rendition.objects.filter(pk=lost.pk).exclude(kind=recipe.kind).delete()


def _is_replaced(row: Rendition, recipe: Recipe, beside: set[str]) -> bool:
    if row.version == recipe.version:
        return row.kind in beside
    # All else that an earlier reader made goes with its text, but for speech that was paid for.
    is_outdated = recipe.kind == "text" and _reader_of(row.version) != _reader_of(recipe.version)
    return is_outdated and row.kind not in (*COPY_KINDS, "speech")


def _is_overtaken(row: Rendition, recipe: Recipe) -> bool:
    """Whether it belongs to a partial text, and the recipe gives more of that text."""
    (whole, count), (new_whole, new_count) = progress_of(row.version), progress_of(recipe.version)
    return recipe.kind == "text" and whole == new_whole and count < new_count and not row.retry_at


def progress_of(version: str) -> tuple[str, float]:
    """The version of the whole text, and how far this one has come. A partial one is `<version>/<count>`."""
    whole, _, count = version.partition("/")
    return whole, float(count or math.inf)


def _reader_of(version: str) -> str:
    return re.split("[+/]", version)[0]
