"""The rows of one file's renditions, and the wait for those that are being made."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from django.db.models import BooleanField, ExpressionWrapper

from agora_agent._internal.batches import in_batches
from agora_agent._internal.database import release_connections
from agora_agent.attachments.background import in_web_request, run_now, wait_for_news
from agora_agent.attachments.extraction import has_text
from agora_agent.attachments.rendition_builder import Attempt, Recipe, is_open_to_anyone, reopen
from agora_agent.errors import AgentError
from agora_agent.execution.executors import CeleryExecutor, local_executor, task_executor
from agora_agent.models import Media, Rendition
from agora_agent.models.renditions import COPY_KINDS
from agora_agent.stores.backends import open_object
from agora_agent.stores.base import storage_failures
from agora_agent.stores.deadlines import POLL_SECONDS, Deadline, current_deadline
from agora_agent.stores.writing import Outputs

PREPARE_TASK = "agora_agent.tasks.prepare_file"
_WAIT_SECONDS = 300
_SECONDS_BETWEEN_LOOKS = 0.3

_Outcome = Future[list[Rendition] | None]


def prefetch_rows(files: Sequence[Media]) -> None:
    """Spares the next `load_rows` of each its query, unless one of its renditions is unfinished."""
    rows = _rows_of(media.id for media in files)
    for media in files:
        if _are_ready(rows[media.id]):
            vars(media)["prefetched_rows"] = rows[media.id]


def _are_ready(rows: Iterable[Rendition]) -> bool:
    return all(row.state == Rendition.State.READY for row in rows)


def _rows_of(media_ids: Iterable[str]) -> dict[str, list[Rendition]]:
    rows = defaultdict(list)
    for ids in in_batches(media_ids):
        found = Rendition.objects.filter(media__in=ids)
        # Nearly always all are ready, and that condition takes longer to build than the query to run.
        if not _are_ready(found):
            found = found.annotate(is_open=ExpressionWrapper(is_open_to_anyone(), BooleanField()))
        for row in found:
            rows[row.media_id].append(row)
    return rows


def load_rows(sets: Sequence["RenditionSet"]) -> None:
    known = {each.media.id: vars(each.media).pop("prefetched_rows", None) for each in sets}
    rows = _rows_of(media_id for media_id, own in known.items() if own is None)
    for each in sets:
        each.take(known[each.media.id] or rows[each.media.id])


class RenditionSet:
    def __init__(self, media: Media) -> None:
        self.media = media
        self.deadline = Deadline(_WAIT_SECONDS, hung=current_deadline().hung)
        # Whether Celery reads the text, where that is the runner.
        self._on_celery = in_web_request()
        self._started: dict[tuple[str, str], _Outcome] = {}
        self._recipes: dict[tuple[str, str, str], Recipe] = {}
        self._is_sent = False

    @cached_property
    def rows(self) -> dict[tuple[str, str, str], Rendition]:
        load_rows([self])
        return self.rows

    def take(self, rows: Sequence[Rendition]) -> None:
        self.rows = {(row.kind, row.name, row.version): row for row in rows}
        self.media.copies = [row for row in rows if row.kind in COPY_KINDS and row.key]

    def get(self, kind: str, name: str = "", version: str = "") -> Rendition | None:
        return self.rows.get((kind, name, version))

    def read_json(self, kind: str, name: str = "", version: str = "") -> Any:
        """None where there is no such rendition, or its bytes are lost."""
        if row := self.get(kind, name, version):
            with storage_failures(), suppress(FileNotFoundError), closing(open_object(row)) as file:
                return json.load(file)
        return None

    def start(self, recipe: Recipe, names: Sequence[str]) -> None:
        if local_executor().supports_background and (to_make := self._to_make_here(recipe, names)):
            self._started[recipe.kind, recipe.version] = self._begin(recipe, to_make)

    def offer(self, recipe: Recipe, name: str) -> None:
        """Stores part of a long job's work, on this thread, unless another has or is at it."""

        def make(folder: Path, names: list[str]) -> Outputs:
            # After the claim, which any later change of the file removes.
            if Media.objects.filter(pk=self.media.pk).exclude(source_version=self.media.source_version):
                raise AgentError(
                    "storage_unavailable", "The file changed while it was being read. Ask again."
                )
            return recipe.make(folder, names)

        if to_make := self._to_make(recipe, [name]):
            attempt = Attempt(self.media, replace(recipe, make=make), to_make)
            if attempt.claim():
                attempt.run()

    def get_or_make(self, recipe: Recipe, names: Sequence[str]) -> list[Rendition]:
        """A recorded failure is raised again with no work."""
        self._recipes |= {(recipe.kind, name, recipe.version): recipe for name in names}
        if started := self._started.pop((recipe.kind, recipe.version), None):
            self._wait_for(started)
        while True:
            rows = list(filter(None, (self.get(recipe.kind, name, recipe.version) for name in names)))
            if to_make := self._to_make_here(recipe, names):
                self.deadline.check()
                self._wait_for(self._begin(recipe, to_make))
            elif self._to_make(recipe, names) or any(row.state == Rendition.State.MAKING for row in rows):
                self.deadline.check()
                release_connections()
                wait_for_news(_SECONDS_BETWEEN_LOOKS)
                load_rows([self])
            else:
                break
        for row in rows:
            if row.state == Rendition.State.FAILED:
                raise AgentError(row.error_code, row.error)
        return rows

    def make_again(self, lost: Rendition, otherwise: Recipe) -> Rendition | None:
        """Its successor. `otherwise` is the recipe that gives it beside what was asked for."""
        recipe = self._recipes.get((lost.kind, lost.name, lost.version), otherwise)
        name = lost.name if lost.kind == recipe.kind else ""
        reopen(self.media, recipe, name, lost)
        load_rows([self])
        self.get_or_make(recipe, [name])
        return self.get(lost.kind, lost.name, recipe.version)

    def _to_make_here(self, recipe: Recipe, names: Sequence[str]) -> dict[str, Rendition | None]:
        to_make = self._to_make(recipe, names)
        # The task could not ask a host's store for this actor, and it leaves a photo unread.
        is_for_task = self.media.storage and recipe.kind == "text" and has_text(self.media)
        if to_make and is_for_task and self._on_celery:
            executor = task_executor()
            if isinstance(executor, CeleryExecutor):
                if not self._is_sent:
                    executor.enqueue(PREPARE_TASK, self.media.id)
                self._is_sent = True
                return {}
        return to_make

    def _to_make(self, recipe: Recipe, names: Sequence[str]) -> dict[str, Rendition | None]:
        rows = {name: self.get(recipe.kind, name, recipe.version) for name in names}
        return {name: row for name, row in rows.items() if row is None or getattr(row, "is_open", False)}

    def _begin(self, recipe: Recipe, wanted: dict[str, Rendition | None]) -> _Outcome:
        attempt = Attempt(self.media, recipe, wanted)
        # Here, where a connection is open already. The maker then needs none until it has something to store.
        is_ours = attempt.claim()
        release_connections()

        def make() -> list[Rendition] | None:
            # It outlasts the caller's deadline, but knows which storages have hung.
            with Deadline(hung=self.deadline.hung).applied():
                return attempt.run() if is_ours else None

        return run_now(make)

    def _wait_for(self, outcome: _Outcome) -> None:
        release_connections()
        while not wait([outcome], POLL_SECONDS).done:
            self.deadline.check()
        if (rows := outcome.result()) and _are_ready(rows):
            self.take(rows)
        else:
            load_rows([self])
