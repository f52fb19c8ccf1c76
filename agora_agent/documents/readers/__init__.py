"""Which module reads which type. Each loads its parser, so only a worker imports one.

A module has `read(source) -> Document`. It may have `check(source)`, which the upload waits for, and which
may give `Facts`. One whose pages can be drawn has `draw(source, numbers)` and `crop(source, region, page)`.
"""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from agora_agent.documents import _content_types as types
from agora_agent.documents._results import Facts
from agora_agent.documents.document import Document, Source
from agora_agent.documents.readers.symbols import name_unread
from agora_agent.documents.refusals import damaged, kind_of
from agora_agent.errors import AgentError

_FORMATS = {
    **dict.fromkeys(types.TEXT_TYPES, f"{__name__}.text"),
    **dict.fromkeys(types.RASTER_TYPES, "agora_agent.documents.images"),
    types.PDF: f"{__name__}.pdf",
    types.DOCX: f"{__name__}.docx",
    types.DOC: f"{__name__}.doc",
    types.ODT: f"{__name__}.odt",
    types.RTF: f"{__name__}.rtf",
    types.EPUB: f"{__name__}.epub",
    types.CSV: f"{__name__}.delimited",
    types.TSV: f"{__name__}.delimited",
    types.PLAIN: f"{__name__}.delimited",
    types.XLSX: f"{__name__}.xlsx",
    types.XLS: f"{__name__}.xls",
    types.ODS: f"{__name__}.ods",
    types.PPTX: f"{__name__}.pptx",
    types.PPT: f"{__name__}.ppt",
    types.ODP: f"{__name__}.odp",
    types.EML: f"{__name__}.eml",
    types.MSG: f"{__name__}.msg",
}
READABLE_TYPES = tuple(sorted(_FORMATS.keys() - types.RASTER_TYPES | {types.BMP, types.TIFF}))

_MAX_UNPACKED_BYTES = 1024**3
_MAX_ENTRIES = 50_000
_MACHINE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.EIO, errno.EACCES}


def can_extract(content_type: str) -> bool:
    return content_type in _FORMATS or types.is_text(content_type)


def format_of(content_type: str) -> ModuleType:
    if not can_extract(content_type):
        raise AgentError("unsupported_type", f"This kind of {kind_of(content_type)} cannot be read.")
    return import_module(_FORMATS.get(content_type, _FORMATS[types.PLAIN]))


def check(source: Source) -> Facts:
    quick_check = getattr(format_of(source.content_type), "check", None)
    with parsing(source):
        _refuse_past_unpacked_size(source)
        return (quick_check and quick_check(source)) or Facts()


def read(source: Source) -> Document:
    reader = format_of(source.content_type)
    with parsing(source):
        _refuse_past_unpacked_size(source)
        document: Document = reader.read(source)
    if not types.is_text(source.content_type):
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
        if isinstance(error, OSError) and error.errno in _MACHINE_FAULTS:
            raise
        raise damaged(source.content_type) from error


def _refuse_past_unpacked_size(source: Source) -> None:
    """A directory that understates the sizes meets the worker's limit on memory instead."""
    if source.content_type not in types.ZIPPED_TYPES:
        return
    import zipfile

    with zipfile.ZipFile(source.path) as archive:
        entries = archive.infolist()
    if len(entries) > _MAX_ENTRIES or sum(entry.file_size for entry in entries) > _MAX_UNPACKED_BYTES:
        raise AgentError(
            "too_large",
            f"The {kind_of(source.content_type)} unpacks to more than {_MAX_UNPACKED_BYTES // 1024**3} GB "
            f"or {_MAX_ENTRIES:,} parts. Attach the part that you need.",
        )
