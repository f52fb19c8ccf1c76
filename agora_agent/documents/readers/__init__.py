"""One module for each format. Only a worker imports a parser.

A module has `read(source) -> Parsed`. It may have `check(source)`, which the upload waits for, and which
may give `Facts`. One whose pages can be drawn has `draw`, `crop` and, for OCR, `page_picture`.

A module that `formats.FORMATS` does not name has its own `FORMATS = [Format(...)]`. Every process imports it
for that list, so it imports its parser inside `read`.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from agora_agent.documents import formats
from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.readers.symbols import name_unread
from agora_agent.documents.refusals import damaged, not_readable
from agora_agent.documents.values import Facts, Scan
from agora_agent.documents.workers.faults import raise_if_machine_fault
from agora_agent.errors import AgentError


def can_extract(content_type: str) -> bool:
    has_reader = bool(formats.format_of(content_type).reader)
    return has_reader or formats.is_text(content_type) or formats.is_raster(content_type)


def can_draw(content_type: str) -> bool:
    """Whether it has pixels of its own. Other documents only hold pictures."""
    return content_type == formats.PDF or formats.is_raster(content_type)


def reader_of(content_type: str) -> ModuleType:
    if not can_extract(content_type):
        raise not_readable(content_type)
    if formats.is_raster(content_type):
        return import_module("agora_agent.documents.images")
    return import_module(f"{__name__}.{formats.format_of(content_type).reader or 'text'}")


def check(source: Source) -> Facts:
    quick_check = getattr(reader_of(source.content_type), "check", None)
    with parsing(source):
        return (quick_check and quick_check(source)) or Facts()


def read(source: Source) -> Parsed:
    reader = reader_of(source.content_type)
    with parsing(source):
        document: Parsed = reader.read(source)
    if source.depth and (scanned := [part for part in document.parts if part.scan]):
        # The file that holds this one removes it, and OCR comes later.
        kept = shutil.copyfile(source.path, source.new_path())
        for part in scanned:
            part.scan = Scan(kept, source.content_type, part.number or 1)
    if not formats.is_text(source.content_type):
        name_unread(document)
    return document


@contextmanager
def parsing(source: Source) -> Iterator[None]:
    """Parsers raise nearly every kind of exception on bad input. A panic in Rust is not even an Exception."""
    source.path.stat()  # A file that is missing is not damaged.
    try:
        yield
    except (AgentError, MemoryError, ImportError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise_if_machine_fault(error)
        raise damaged(source.content_type) from error
