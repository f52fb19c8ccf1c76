"""A file whose access check has passed, and all that is made of it: its text, pictures and tables."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import asdict
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path
from typing import IO
from urllib.request import urlopen

from agora_agent import documents
from agora_agent._internal.database import release_connections
from agora_agent.attachments import extraction, ocr, transcripts
from agora_agent.attachments.changes import notice_change
from agora_agent.attachments.field_files import open_original
from agora_agent.attachments.rendition_builder import Recipe
from agora_agent.attachments.renditions import RenditionSet, load_rows
from agora_agent.conf import transcriber_settings
from agora_agent.documents import recordings
from agora_agent.documents.formats import RECORDING_TYPES, TIFF
from agora_agent.documents.ocr import Recognition
from agora_agent.errors import AgentError
from agora_agent.models import Media, Rendition
from agora_agent.models.media import Stored, Variant
from agora_agent.models.renditions import COPY_KINDS
from agora_agent.stores.backends import backend_for, open_object
from agora_agent.stores.base import storage_failures
from agora_agent.stores.cache import cache
from agora_agent.stores.current import store_adapter, store_can
from agora_agent.stores.deadlines import Deadline
from agora_agent.stores.links import Links, can_run_scripts
from agora_agent.stores.writing import Content, Outputs
from agora_agent.values import Actor, MessageAttachment

_PAGES_AT_ONCE = 20


def load_renditions(
    files: Iterable["Attachment"],
    deadline: Deadline | None = None,
    fetch: Callable[[str], bytes] | None = None,
) -> None:
    """One query for all. `fetch` downloads a URL of a host's store that has no `open`."""
    files = list(files)
    for file in files:
        file.renditions.deadline, file.fetch = deadline or file.renditions.deadline, fetch
    load_rows([file.renditions for file in files])


class Attachment:
    """Each rendition is made once, on first need. Methods block, and raise `AgentError`."""

    fetch: Callable[[str], bytes] | None = None
    # A photo has text only for a model that cannot see it.
    needs_ocr = False
    # A recording is transcribed only on request, since that costs. With no `listener`, the site pays.
    needs_transcript = False
    listener: Actor | None = None
    # When it passes, the text that OCR has given so far will do. Without one, all of it is waited for.
    ocr_deadline: Deadline | None = None
    # The version of the text with OCR. It is chosen once, so that offsets hold.
    _settled = ""
    _parsed: tuple[object, documents.Contents] | None = None

    def __init__(self, media: Media, links: Links | None = None, store_url: str | None = None) -> None:
        self.media, self.links = media, links or Links()
        # What a host's `resolve` answered. It stands for the file itself, not for its renditions.
        self.store_url = store_url
        # A thread may show it under another.
        self.name = media.name
        # Whether a host's file is known not to have changed.
        self.is_fresh = bool(media.storage)

    @cached_property
    def renditions(self) -> RenditionSet:
        return RenditionSet(self.media)

    @property
    def content_type(self) -> str:
        """Of the file as it was uploaded. `media.content_type` is that of its conversion, if any."""
        return self.source().content_type

    @property
    def owner(self) -> str:
        return self.media.owner_id

    def url(self, variant: Variant = "file") -> str:
        return self.outside_url(self.media.copy_for(variant)) or self.links.content_link(self.media, variant)

    def outside_url(self, stored: Stored) -> str | None:
        """A URL that this app does not serve itself."""
        stored = self.media if stored.key == self.media.key else stored
        if stored is self.media and self.store_url:
            # We cannot tell a host's server to send a page as a download, so we serve it if we can.
            is_ours_to_serve = not self.media.storage and can_run_scripts(stored.content_type)
            return None if is_ours_to_serve and store_can("open") else self.store_url
        return self.links.outside_url(self.media, stored) if stored.key else None

    def as_attachment(self) -> MessageAttachment:
        return MessageAttachment(self.media.id, self.url(), self.media.content_type, self.media.name)

    def document(self) -> documents.Document:
        return documents.Document(self)

    @property
    def is_recording(self) -> bool:
        return self.media.content_type in RECORDING_TYPES

    def transcribe_for(self, listener: Actor | None) -> None:
        """Gives a recording text, if there is a transcriber. The work begins when that text is asked for."""
        self.listener = listener
        self.needs_transcript = self.is_recording and transcriber_settings(listener) is not None

    @property
    def has_text(self) -> bool:
        if self.is_recording and not extraction.has_text(self.media):
            made = self.renditions.get("text", "", self._version)
            return self.needs_transcript or bool(made and made.state == Rendition.State.READY)
        is_photo = self.needs_ocr and documents.is_raster(self.media.content_type)
        return extraction.has_text(self.media) or (is_photo and ocr.is_available())

    def start(self) -> None:
        """Begins on the text without waiting, so that several files overlap."""
        if self.media.origin:
            # Its real type says whether it has text.
            self.refresh()
        if self.has_text:
            self.renditions.start(self.text_recipe(), [""])
            if self._has_scans():
                self._scans.resume()

    def prepare(self, deadline: Deadline) -> None:
        """Makes what its first question will need."""
        self.renditions.deadline = deadline
        with deadline.applied():
            self.refresh()
        self.transcribe_for(Actor(self.owner) if self.owner else None)
        if self.has_text or not (self.is_recording or documents.is_raster(self.media.content_type)):
            self.text_rendition()

    def refresh(self) -> None:
        """Forgets what was made of a host's file whose bytes have changed. It looks once."""
        if not self.is_fresh:
            if notice_change(self.media, self.open):
                load_rows([self.renditions])
            self.is_fresh = True

    def contents(self) -> documents.Contents:
        facts = self.text_rendition().facts
        if self._parsed is None or self._parsed[0] is not facts:
            contents = documents.Contents.from_json(facts)
            self._parsed = facts, ocr.with_warning(contents) if self._settled else contents
        return self._parsed[1]

    def text(self, start: int = 0, end: int | None = None) -> str:
        """Offsets count bytes. A character that is cut at either edge is dropped."""
        return self.read_text(start, end).decode(errors="ignore")

    def read_text(self, start: int, end: int | None) -> bytes:
        return self.read(self.text_rendition(), start, end)

    def text_rendition(self) -> Rendition:
        if not self.has_text:
            raise AgentError("unsupported_type", "This kind of file has no text that can be read.")
        (text,) = self.renditions.get_or_make(self.text_recipe(), [""])
        if self._has_scans():
            self._settled = self._settled or self._scans.settle(self.ocr_deadline)
            text = self.renditions.get("text", "", self._settled) or text
        return text if text.key else self._itself(text)

    def text_recipe(self) -> Recipe:
        def make(folder: Path, names: list[str]) -> Outputs:
            source = self.source()
            with self._on_disk(source) as path:
                read = partial(extraction.extract, self.media, source.content_type, path, folder, {})
                if self.is_recording:
                    read = partial(transcripts.transcript_of, self, path, folder)
                outputs = extraction.make_text(self.media, path, folder, read)
            if outputs["text", ""].facts["unread_scans"] and self._reads_scans:
                self._scans.start()
            return outputs

        return Recipe("text", self._version, make)

    def recording(self) -> recordings.Recording:
        def make(folder: Path, names: list[str]) -> Outputs:
            with self._on_disk(self.source()) as path:
                found = documents.in_worker(recordings.measure, path, self.content_type, owner=self.owner)
            return {("recording", ""): Content(None, self.content_type, asdict(found))}

        (row,) = self.renditions.get_or_make(Recipe("recording", self._version, make), [""])
        return recordings.Recording(**row.facts)

    def recognized(self) -> dict[str, Recognition]:
        return self._scans.recognized()

    def copy(self) -> "Attachment":
        """For another thread."""
        other = Attachment(self.media, self.links, self.store_url)
        other.fetch = self.fetch
        return other

    def figures(self) -> list[Rendition]:
        names = map(str, range(len(self.contents().figures)))
        return list(filter(None, (self.renditions.get("figure", name, self._text_version) for name in names)))

    def source(self) -> Rendition:
        """The file as it was uploaded."""
        return self.renditions.get("original") or self._itself()

    def picture(self) -> Rendition:
        """An image as a model gets it."""
        try:
            self.refresh()
        except AgentError:
            # A provider may reach a URL that this app cannot, and the upload was looked at.
            if store_can("open") or not self.renditions.get("model"):
                raise
        media, copy = self.media, self.renditions.get("model")
        # An upload to `MediaStore` that needed no copy has no row.
        if copy or not media.storage:
            (copy,) = self.renditions.get_or_make(self._picture_recipe(), [""])
            vars(media).update(copy.facts)
        picture = copy if copy and copy.key else self._itself(copy)
        picture.facts = picture.facts | {"width": media.width, "height": media.height}
        return picture

    def pages(self, numbers: Iterable[int]) -> list[Rendition]:
        """Pictures of a PDF's or TIFF's pages, or of a tall image's slices, counted from 1."""
        self.refresh()
        source, names = self.source(), list(map(str, numbers))

        def draw(folder: Path, names: list[str]) -> Outputs:
            with self._on_disk(source) as path:
                drawn = documents.draw_pages(
                    path, source.content_type, list(map(int, names)), owner=self.owner
                )
            return {
                ("page", name): Content(
                    page.data, page.content_type, {"width": page.width, "height": page.height}
                )
                for name, page in zip(names, drawn, strict=True)
            }

        recipe = Recipe("page", self._version, draw)
        return [
            page
            for start in range(0, len(names), _PAGES_AT_ONCE)
            for page in self.renditions.get_or_make(recipe, names[start : start + _PAGES_AT_ONCE])
        ]

    def derive(
        self, kind: str, name: str, make: Callable[[Path, Path], Content], *, source: Rendition | None = None
    ) -> Rendition:
        """Gets, or makes from the source's path and a scratch folder. Put any parameters in the name."""
        source = source or self.source()
        name = f"{source.pk or ''}/{name}"

        def make_one(folder: Path, names: list[str]) -> Outputs:
            with self._on_disk(source) as path:
                return {(kind, name): make(path, folder)}

        (derived,) = self.renditions.get_or_make(Recipe(kind, self._version, make_one), [name])
        return derived if derived.key else source

    def index(self, version: str, build: Callable[[Path, Path], None]) -> AbstractContextManager[Path]:
        def make(text: Path, folder: Path) -> Content:
            build(text, folder / "index")
            return Content(folder / "index", "application/vnd.sqlite3")

        return self.local_path(self.derive("index", version, make, source=self.text_rendition()))

    def local(self, kind: str, name: str = "") -> AbstractContextManager[Path]:
        """The source, or what was made with the text, such as its table or a figure."""
        if kind == "source":
            return self.local_path(self.source())
        text = self.text_rendition()
        return self.local_path(
            text if kind == "text" else self.renditions.rows[kind, name, self._text_version]
        )

    def open(self, stored: Stored | None = None) -> IO[bytes]:
        """The file, or that rendition. Raises `inventory_unavailable` when only a URL leads to the bytes."""
        with storage_failures():
            with suppress(FileNotFoundError):
                return self._open(stored)
            if isinstance(stored, Rendition) and stored.key != self.media.key and stored.kind != "original":
                beside = self._picture_recipe() if stored.kind in COPY_KINDS else self.text_recipe()
                beside = self._scans.recipe() if stored.version.startswith(self._scans.version) else beside
                made = self.renditions.make_again(stored, beside)
                # In place, for whoever else holds it.
                vars(stored).update(vars(made if made and made.key else self._itself(made)))
                with suppress(FileNotFoundError):
                    return self._open(stored)
        raise AgentError("not_found", "The file is no longer in storage.")

    def read(self, rendition: Rendition, start: int = 0, end: int | None = None) -> bytes:
        with self.renditions.deadline.applied(), storage_failures(), ExitStack() as stack:
            if _is_cached(rendition):
                file: IO[bytes] = stack.enter_context(
                    stack.enter_context(self._on_disk(rendition)).open("rb")
                )
            else:
                file = stack.enter_context(closing(self.open(rendition)))
            if start:
                file.seek(start)
            return file.read() if end is None else file.read(max(0, end - start))

    @contextmanager
    def local_path(self, rendition: Rendition) -> Iterator[Path]:
        with ExitStack() as stack:
            with self.renditions.deadline.applied():
                path = stack.enter_context(self._on_disk(rendition))
            yield path

    @cached_property
    def _version(self) -> str:
        self.refresh()
        return extraction.text_version(self.media)

    @property
    def _text_version(self) -> str:
        return self._settled or self._version

    @cached_property
    def _scans(self) -> ocr.ScanReader:
        return ocr.ScanReader(self, self._version)

    @property
    def _reads_scans(self) -> bool:
        """A TIFF is a document, and any other image a photo or a screenshot."""
        is_photo = documents.is_raster(self.media.content_type) and self.content_type != TIFF
        return self.needs_ocr or not is_photo

    def _has_scans(self) -> bool:
        text = self.renditions.get("text", "", self._version)
        return bool(text and text.facts.get("unread_scans")) and self._reads_scans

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
            facts=row.facts if row else {},
        )

    def _picture_recipe(self) -> Recipe:
        def make(folder: Path, names: list[str]) -> Outputs:
            with self._on_disk(self.source()) as path:
                return extraction.make_picture(self.media, path, folder)

        return Recipe("model", "", make)

    def _open(self, stored: Stored | None) -> IO[bytes]:
        if stored and stored.key != self.media.key:
            return open_object(stored)
        if self.media.origin:
            return open_original(self.media)
        return store_adapter().open_row(self.media) or BytesIO(self._downloaded)

    @cached_property
    def _downloaded(self) -> bytes:
        url = self.store_url or ""
        if url.startswith("data:"):
            # The standard library's decoder. Nothing is fetched.
            with urlopen(url) as decoded:
                return bytes(decoded.read())
        if self.fetch is None or not url.lower().startswith(("http://", "https://")):
            raise AgentError("inventory_unavailable", "The attachment store needs an `open` method.")
        return self.fetch(url)

    @contextmanager
    def _on_disk(self, rendition: Rendition) -> Iterator[Path]:
        with ExitStack() as stack:
            with storage_failures():
                if _is_cached(rendition):
                    path = stack.enter_context(cache().path_of(rendition, lambda: self.open(rendition)))
                else:
                    file = stack.enter_context(closing(self.open(rendition)))
                    path = stack.enter_context(documents.on_disk(file))
            release_connections()
            yield path


def _is_cached(rendition: Rendition) -> bool:
    return bool(rendition.key) and backend_for(rendition.storage).is_remote
