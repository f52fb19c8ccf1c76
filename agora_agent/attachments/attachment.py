"""A file whose access check has passed, and all that is made of it: its text, pictures and tables."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from agora_agent import documents
from agora_agent.attachments import extraction, ocr, partial_texts, transcripts
from agora_agent.attachments.rendition_builder import Recipe
from agora_agent.attachments.renditions import load_rows
from agora_agent.attachments.stored_file import StoredFile
from agora_agent.conf import transcriber_settings
from agora_agent.documents.formats import RECORDING_TYPES, TIFF
from agora_agent.documents.ocr import Recognition
from agora_agent.errors import AgentError
from agora_agent.models import Rendition
from agora_agent.models.media import Stored
from agora_agent.models.renditions import COPY_KINDS
from agora_agent.stores.base import storage_failures
from agora_agent.stores.current import store_can
from agora_agent.stores.deadlines import Deadline, StillWorking
from agora_agent.stores.writing import Content, Outputs
from agora_agent.values import Actor

_PAGES_AT_ONCE = 20


def load_renditions(
    files: Iterable["Attachment"],
    deadline: Deadline | None = None,
    fetch: Callable[[str], bytes] | None = None,
) -> None:
    """One query for all."""
    files = list(files)
    for file in files:
        file.renditions.deadline, file.fetch = deadline or file.renditions.deadline, fetch
    load_rows([file.renditions for file in files])


class Attachment(StoredFile):
    """Each rendition is made once, on first need."""

    # A photo has text only for a model that cannot see it.
    needs_ocr = False
    # A recording is transcribed only on request, since that costs. With no `listener`, the site pays.
    needs_transcript = False
    listener: Actor | None = None
    # When it passes, what OCR or the transcriber has given so far will do. Without one, all is waited for.
    ocr_deadline: Deadline | None = None
    # The version of the text that OCR or the transcriber gave. It is chosen once, so that offsets hold.
    _settled = ""
    _parsed: tuple[object, documents.Contents] | None = None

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
            return self.needs_transcript or self._is_made(self.version)
        is_photo = self.needs_ocr and documents.is_raster(self.media.content_type)
        return extraction.has_text(self.media) or (is_photo and ocr.is_available())

    @property
    def reads_scans(self) -> bool:
        """A TIFF is a document, and any other image a photo or a screenshot."""
        is_photo = documents.is_raster(self.media.content_type) and self.content_type != TIFF
        return self.needs_ocr or not is_photo

    def start(self) -> None:
        """Begins on the text without waiting, so that several files overlap."""
        if self.media.origin:
            # Its real type says whether it has text.
            self.refresh()
        if self.has_text:
            self.renditions.start(self.text_recipe(), [""])
            if self._has_scans() and ocr.is_available():
                self.renditions.start(ocr.recipe_for(self), [""])

    def contents(self) -> documents.Contents:
        facts = self.text_rendition().facts
        if self._parsed is None or self._parsed[0] is not facts:
            contents = documents.Contents.from_json(facts)
            self._parsed = facts, ocr.with_warning(contents) if self.reads_scans else contents
        return self._parsed[1]

    def text(self, start: int = 0, end: int | None = None) -> str:
        """Offsets count bytes. A character that is cut at either edge is dropped."""
        return self.read_text(start, end).decode(errors="ignore")

    def read_text(self, start: int, end: int | None) -> bytes:
        return self.read(self.text_rendition(), start, end)

    def text_rendition(self) -> Rendition:
        if not self.has_text:
            raise AgentError("unsupported_type", "This kind of file has no text that can be read.")
        if not self.is_recording:
            self.renditions.get_or_make(self.text_recipe(), [""])
        # It settles again only if another process has found that text lost or outdated.
        if (self.is_recording or self._has_scans()) and not self._is_made(self._settled):
            self._settled = self._settle()
        text = self.renditions.rows["text", "", self._text_version]
        return text if text.key else self._itself(text)

    def text_recipe(self) -> Recipe:
        def make(folder: Path, names: list[str]) -> Outputs:
            source = self.source()
            with self._on_disk(source) as path:
                read = partial(extraction.extract, self.media, source.content_type, path, folder, {})
                if self.is_recording:
                    read = partial(transcripts.transcript_of, self.for_maker(), self.listener, path, folder)
                outputs = extraction.make_text(self.media, path, folder, read)
            if outputs["text", ""].facts["unread_scans"] and self.reads_scans and ocr.is_available():
                # At once, so that the scans of several files overlap.
                other = self.for_maker()
                other.renditions.start(ocr.recipe_for(other), [""])
            return outputs

        return Recipe("text", self.version, make)

    def recognized(self) -> dict[str, Recognition]:
        return ocr.recognized_in(self)

    def figures(self) -> list[Rendition]:
        names = map(str, range(len(self.contents().figures)))
        return list(filter(None, (self.renditions.get("figure", name, self._text_version) for name in names)))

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

        recipe = Recipe("page", self.version, draw)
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

        (derived,) = self.renditions.get_or_make(Recipe(kind, self.version, make_one), [name])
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
        """A rendition whose bytes are gone is made again."""
        try:
            return super().open(stored)
        except AgentError as error:
            is_lost = error.code == "not_found" and stored and stored.key != self.media.key
            if not (is_lost and isinstance(stored, Rendition) and stored.kind != "original"):
                raise
        beside = self._picture_recipe() if stored.kind in COPY_KINDS else self.text_recipe()
        beside = ocr.recipe_for(self) if stored.version.startswith(ocr.version_of(self)) else beside
        with storage_failures():
            made = self.renditions.make_again(stored, beside)
        # In place, for whoever else holds it.
        vars(stored).update(vars(made if made and made.key else self._itself(made)))
        return super().open(stored)

    @property
    def _text_version(self) -> str:
        return self._settled or self.version

    def _is_made(self, version: str) -> bool:
        text = self.renditions.get("text", "", version)
        return text is not None and text.state == Rendition.State.READY

    def _has_scans(self) -> bool:
        text = self.renditions.get("text", "", self.version)
        return bool(text and text.facts.get("unread_scans")) and self.reads_scans

    def _picture_recipe(self) -> Recipe:
        def make(folder: Path, names: list[str]) -> Outputs:
            with self._on_disk(self.source()) as path:
                return extraction.make_picture(self.media, path, folder)

        return Recipe("model", "", make)

    def _settle(self) -> str:
        """The version of the text to use: the whole one or, once `ocr_deadline` has passed, the fullest."""
        if self.is_recording:
            with suppress(StillWorking):
                return partial_texts.wait_for(self, self.text_recipe(), self.ocr_deadline).version
            # With nothing to give yet, the rest of the wait is worth it.
            return partial_texts.wait_for(self, self.text_recipe(), None).version
        try:
            if ocr.is_available():
                partial_texts.wait_for(self, ocr.recipe_for(self), self.ocr_deadline)
        except AgentError as error:
            # Otherwise the text without OCR will do, with its warning.
            if error.code == "not_found" or (isinstance(error, StillWorking) and not self.ocr_deadline):
                raise
        text = ocr.fullest_text(self)
        return text.version if text else self.version
