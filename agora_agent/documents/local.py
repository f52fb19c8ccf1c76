"""A document from a file on this machine. What is made of it is kept in a temporary folder."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO

from agora_agent.documents import jobs
from agora_agent.documents.blocks import Parsed, Part
from agora_agent.documents.contents import Contents, Extraction
from agora_agent.documents.document import Document, StoredKind
from agora_agent.documents.extraction import written
from agora_agent.documents.formats import RASTER_TYPES, readable_types
from agora_agent.documents.names import clean_name
from agora_agent.documents.ocr import Engine, Recognition, is_available, recognize
from agora_agent.documents.readers.markdown import markdown_blocks
from agora_agent.documents.values import Made
from agora_agent.documents.workers.scratch import scratch_folder


def open_document(
    file: str | os.PathLike[str] | IO[bytes], *, name: str = "", language: str = "", ocr: Engine = True
) -> Document:
    """Opens a path or a binary file. Raises `AgentError` for one that is damaged, locked or of no known type.

    `language`, such as "pl", helps OCR and the guess at a text file's encoding. `ocr` is as in the settings.
    """
    with ExitStack() as resources:
        folder = resources.enter_context(scratch_folder())
        if isinstance(file, str | os.PathLike):
            path, name = Path(file).resolve(), name or Path(file).name
        else:
            path, name = folder / "file", name or str(getattr(file, "name", ""))
            with jobs.on_disk(file) as given:
                shutil.copyfile(given, path)
        document = Document(_LocalStore(path, folder, clean_name(name), language, ocr))
        document.resources.push(resources.pop_all())
    return document


def extraction_of(result: object, folder: Path) -> Extraction:
    """From what a host's extractor gave: Markdown, a `Parsed`, or an open `Document`, which is closed."""
    if isinstance(result, str):
        return written(Parsed([Part([*markdown_blocks(result)])]), folder)
    if isinstance(result, Parsed):
        return written(result, folder)
    if isinstance(result, Document) and isinstance(result.store, _LocalStore):
        with result:
            return _moved(result.store.extraction, folder)
    raise TypeError(f"An extractor returns a string, a document or None, not {type(result).__name__}.")


def _moved(extraction: Extraction, folder: Path) -> Extraction:
    def move(made: Made) -> Made:
        return replace(made, path=Path(shutil.move(made.path, folder)))

    # Its reader chose whether to use OCR.
    extraction = replace(extraction, contents=replace(extraction.contents, unread_scans=()))
    text, database = move(extraction.text), extraction.database and move(extraction.database)
    return replace(extraction, text=text, figures=tuple(map(move, extraction.figures)), database=database)


class _LocalStore:
    owner = ""

    def __init__(self, path: Path, folder: Path, name: str, language: str, ocr: Engine) -> None:
        self._ocr, self._recognized = ocr, dict[str, Recognition]()
        self.name, self._path, self._folder, self._language = name, path, folder, language
        checked = jobs.check_file(
            path,
            folder,
            name=name,
            declared_type="",
            allowed=RASTER_TYPES,
            convertible=(),
            readable=readable_types(),
            language=language,
        )
        self.content_type, self._encoding = checked.content_type, checked.facts.text_encoding

    @cached_property
    def extraction(self) -> Extraction:
        extract = partial(
            jobs.extract,
            self._path,
            self._folder,
            content_type=self.content_type,
            name=self.name,
            language=self._language,
            encoding=self._encoding,
        )
        first = extract()
        if not (first.scans and is_available(self._ocr)):
            return first
        for key, scan in first.scans.items():
            self._recognized[key] = recognize(scan, self._ocr, [self._language])
        return extract(recognized=self._recognized)

    def recognized(self) -> dict[str, Recognition]:
        self.contents()
        return self._recognized

    def contents(self) -> Contents:
        return self.extraction.contents

    def read_text(self, start: int, end: int) -> bytes:
        with self.extraction.text.path.open("rb") as file:
            file.seek(start)
            return file.read(end - start)

    @contextmanager
    def local(self, kind: StoredKind, name: str = "") -> Iterator[Path]:
        if kind == "source":
            yield self._path
        elif kind == "text":
            yield self.extraction.text.path
        elif kind == "figure":
            yield self.extraction.figures[int(name)].path
        else:
            assert self.extraction.database
            yield self.extraction.database.path

    @contextmanager
    def index(self, version: str, build: Callable[[Path, Path], None]) -> Iterator[Path]:
        path = self._folder / "index"
        path.unlink(missing_ok=True)  # What a build that failed left behind.
        build(self.extraction.text.path, path)
        yield path
