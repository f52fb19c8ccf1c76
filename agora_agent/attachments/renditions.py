"""A file's text, pictures and tables: each is made once, on first need, and then only read."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path
from typing import IO

from django.conf import settings
from django.db.models import BooleanField, ExpressionWrapper, QuerySet

from agora_agent import documents
from agora_agent._internal.batches import in_batches
from agora_agent._internal.database import database_alias, hidden_from_other_threads, release_connections
from agora_agent.attachments import extraction
from agora_agent.attachments.access import UsableFile, find_file
from agora_agent.attachments.background import may_work_ahead, run_ahead, run_now, wait_for_news
from agora_agent.attachments.patience import Patience, StillWorking
from agora_agent.attachments.rendition_builder import Products, Recipe, attempt, is_open_to_anyone
from agora_agent.errors import AgentError
from agora_agent.models import Media, Rendition
from agora_agent.models.renditions import COPY_KINDS
from agora_agent.stores.base import storage_failures
from agora_agent.stores.deadlines import POLL_SECONDS, Deadline
from agora_agent.stores.links import Links
from agora_agent.stores.writing import Product
from agora_agent.values import Actor

__all__ = ["Patience", "Product", "Renditions", "StillWorking", "attachment_text", "renditions_of"]

_PAGES_AT_ONCE = 20
_SECONDS_BETWEEN_LOOKS = 0.3


def renditions_of(usable: Iterable[UsableFile], patience: Patience | None = None) -> dict[str, "Renditions"]:
    """One query. Nothing is made."""
    by_id, patience = {file.media.id: file for file in usable}, patience or Patience()
    rows = defaultdict(list)
    for ids in in_batches(by_id):
        for row in _rows_of(ids):
            rows[row.media_id].append(row)
    return {media_id: Renditions(file, rows[media_id], patience) for media_id, file in by_id.items()}


def attachment_text(actor: Actor, media_id: str) -> str:
    """The text of a file that `actor` may use, as a model gets it. It waits for a file still being read.

    A file with no text, such as a photo, gives "". Raises `AgentError` for one that could not be read.
    """
    (renditions,) = renditions_of([find_file(actor, media_id)]).values()
    return renditions.text() if renditions.has_text else ""


def read_ahead(media: Media) -> None:
    """Starts on a new file's text, so that its send seldom has to wait."""
    if may_work_ahead() and media.storage and extraction.has_text(media):
        run_ahead(Renditions(UsableFile(media, Links()), [], Patience())._extract_now)


def _rows_of(media_ids: Sequence[str]) -> Iterable[Rendition]:
    # The ORM takes longer to build the whole query than the database to run it, before each first word.
    sql = f"SELECT * FROM {Rendition._meta.db_table} WHERE media_id IN ({', '.join(['%s'] * len(media_ids))})"
    rows = list(Rendition.objects.raw(sql, media_ids, using=database_alias()))
    is_settled = all(row.retry_at is None for row in rows)
    return rows if is_settled else _rows().filter(media__in=media_ids)


def _rows() -> QuerySet[Rendition]:
    return Rendition.objects.annotate(is_open=ExpressionWrapper(is_open_to_anyone(), BooleanField()))


class Renditions:
    """One file's. Methods block, and raise `AgentError`: a recorded failure is raised again with no work."""

    def __init__(self, file: UsableFile, rows: Iterable[Rendition], patience: Patience) -> None:
        self.file, self.media, self._patience = file, file.media, patience
        self._rows: dict[tuple[str, str, str], Rendition] = {}
        self._remember(rows)

    @property
    def has_text(self) -> bool:
        return extraction.has_text(self.media)

    @property
    def known_contents(self) -> documents.Contents | None:
        row = self._rows.get(("text", "", self._version))
        return self._contents if row and row.state == Rendition.State.READY else None

    def start(self) -> None:
        """Begins on the text without waiting, so that several files overlap."""
        if self.has_text and self._to_make(self._text_recipe(), [""]) and not hidden_from_other_threads():
            self._started = self._begin(self._text_recipe(), [""])

    def contents(self) -> documents.Contents:
        self.text_rendition()
        return self._contents

    def text(self, start: int = 0, end: int | None = None) -> str:
        """Offsets count bytes. A character that is cut at either edge is dropped."""
        rendition = self.text_rendition()
        with self._patience.applied(), closing(self.open(rendition)) as file, storage_failures():
            if start:
                file.seek(start)
            return (file.read() if end is None else file.read(max(0, end - start))).decode(errors="ignore")

    def text_rendition(self) -> Rendition:
        if not self.has_text:
            raise AgentError("unsupported_type", "This kind of file has no text that can be read.")
        if self._started:
            started, self._started = self._started, None
            self._wait_for(started)
        (text,) = self._get_or_make(self._text_recipe(), [""])
        return text if text.key else self._itself(text)

    def figures(self) -> list[Rendition]:
        return [self._rows["figure", str(n), self._version] for n in range(len(self.contents().figures))]

    def table(self) -> Rendition | None:
        self.text_rendition()
        return self._rows.get(("table", "", self._version))

    def source(self) -> Rendition:
        """The file as it was uploaded."""
        return self._rows.get(("original", "", "")) or self._itself()

    def picture(self) -> Rendition:
        """An image as a model gets it."""
        media, copy = self.media, self._rows.get(("model", "", ""))
        if not media.storage:
            recipe = self._recipe(
                "model", "", lambda path, folder, _: extraction.make_picture(media, path, folder)
            )
            (copy,) = self._get_or_make(recipe, [""])
            vars(media).update(copy.facts)
        elif extraction.may_have_unseen_pages(media):
            recipe = self._recipe(
                "count", "", lambda path, folder, _: extraction.count_pages(media, path, folder)
            )
            vars(media).update(self._get_or_make(recipe, [""])[0].facts)
        picture = copy if copy and copy.key else self._itself(copy)
        picture.facts = picture.facts | {"width": media.width, "height": media.height}
        return picture

    def pages(self, numbers: Iterable[int]) -> list[Rendition]:
        """Pictures of a PDF's or TIFF's pages, or of a tall image's slices, counted from 1."""
        content_type, owner = self.source().content_type, self.media.owner_id

        def draw(path: Path, folder: Path, names: list[str]) -> Products:
            drawn = documents.draw_pages(path, content_type, list(map(int, names)), owner=owner)
            return {
                ("page", name): Product(
                    page.data, page.content_type, {"width": page.width, "height": page.height}
                )
                for name, page in zip(names, drawn, strict=True)
            }

        recipe, names = self._recipe("page", str(documents.EXTRACTOR_VERSION), draw), list(map(str, numbers))
        return [
            page
            for start in range(0, len(names), _PAGES_AT_ONCE)
            for page in self._get_or_make(recipe, names[start : start + _PAGES_AT_ONCE])
        ]

    def derive(
        self, kind: str, name: str, make: Callable[[Path, Path], Product], *, source: Rendition | None = None
    ) -> Rendition:
        """Gets, or makes from the source's path and a scratch folder. Put any parameters in the name."""
        source = source or self.source()
        name = f"{source.pk or ''}/{name}"
        recipe = self._recipe(kind, "", lambda path, folder, _: {(kind, name): make(path, folder)}, source)
        (derived,) = self._get_or_make(recipe, [name])
        return derived if derived.key else source

    def open(self, rendition: Rendition) -> IO[bytes]:
        with self._patience.applied():
            return self._open(rendition)

    def read(self, rendition: Rendition) -> bytes:
        with self._patience.applied(), closing(self._open(rendition)) as file, storage_failures():
            return file.read()

    @contextmanager
    def local_path(self, rendition: Rendition) -> Iterator[Path]:
        with ExitStack() as stack:
            with self._patience.applied():
                path = stack.enter_context(self._on_disk(rendition))
            yield path

    def outside_url(self, rendition: Rendition) -> str | None:
        """A URL that this app does not serve itself."""
        with self._patience.applied():
            return self.file.outside_url_of(self.media if rendition.key == self.media.key else rendition)

    _started: Future[None] | None = None

    @cached_property
    def _version(self) -> str:
        return extraction.text_version(self.media)

    @cached_property
    def _contents(self) -> documents.Contents:
        return documents.Contents.from_json(self._rows["text", "", self._version].facts)

    def _itself(self, row: Rendition | None = None) -> Rendition:
        """The file, in the place of a rendition that needed no bytes of its own."""
        media = self.media
        return Rendition(
            pk=row.pk if row else None,
            kind=row.kind if row else "file",
            storage=media.storage,
            key=media.key,
            content_type=(row or media).content_type,
            size_bytes=media.size_bytes,
        )

    def _open(self, rendition: Rendition) -> IO[bytes]:
        opened = self.file.open_stored(self.media if rendition.key == self.media.key else rendition)
        if opened is not None:
            return opened
        url, fetch = self.file.url(), self._patience.fetch
        if fetch is None or not url.lower().startswith(("http://", "https://")):
            raise AgentError("inventory_unavailable", "The attachment store needs an `open` method.")
        return BytesIO(fetch(url))

    @contextmanager
    def _on_disk(self, rendition: Rendition) -> Iterator[Path]:
        with closing(self._open(rendition)) as file, ExitStack() as stack:
            with storage_failures():
                path = stack.enter_context(documents.on_disk(file))
            yield path

    def _recipe(
        self, kind: str, version: str, make: Callable[..., Products], source: Rendition | None = None
    ) -> Recipe:
        return Recipe(kind, version, lambda: self._on_disk(source or self.source()), make)

    def _text_recipe(self) -> Recipe:
        language = self.media.language or self._patience.language or settings.LANGUAGE_CODE
        make = partial(extraction.make_text, self.media, self.source().content_type, language)
        return self._recipe("text", self._version, lambda path, folder, _: make(path, folder))

    def _extract_now(self) -> None:
        self._reload()
        with Deadline().applied():
            attempt(self.media, self._text_recipe(), [""])

    def _get_or_make(self, recipe: Recipe, names: Sequence[str]) -> list[Rendition]:
        while True:
            rows = [self._rows.get((recipe.kind, name, recipe.version)) for name in names]
            if to_make := self._to_make(recipe, names):
                self._patience.check()
                self._wait_for(self._begin(recipe, to_make))
            elif any(row and row.state == Rendition.State.MAKING for row in rows):
                self._patience.check()
                release_connections()
                wait_for_news(_SECONDS_BETWEEN_LOOKS)
                self._reload()
            else:
                break
        for row in filter(None, rows):
            if row.state == Rendition.State.FAILED:
                raise AgentError(row.error_code, row.error)
        return list(filter(None, rows))

    def _to_make(self, recipe: Recipe, names: Sequence[str]) -> list[str]:
        rows = {name: self._rows.get((recipe.kind, name, recipe.version)) for name in names}
        return [name for name, row in rows.items() if row is None or getattr(row, "is_open", False)]

    def _begin(self, recipe: Recipe, names: list[str]) -> Future[None]:
        def make() -> None:
            # It outlasts the caller's deadline, but knows which storages have hung.
            with Deadline(hung=self._patience.hung).applied():
                attempt(self.media, recipe, names)

        if not hidden_from_other_threads():
            return run_now(make)
        make()
        done: Future[None] = Future()
        done.set_result(None)
        return done

    def _wait_for(self, future: Future[None]) -> None:
        release_connections()
        while not wait([future], POLL_SECONDS).done:
            self._patience.check()
        future.result()
        self._reload()

    def _reload(self) -> None:
        self._remember(_rows().filter(media=self.media))

    def _remember(self, rows: Iterable[Rendition]) -> None:
        self._rows = {(row.kind, row.name, row.version): row for row in rows}
        self.media.copies = [row for row in self._rows.values() if row.kind in COPY_KINDS and row.key]
