"""Files inside a document: a pasted workbook, or a PDF behind an icon."""

import io
import posixpath
from collections.abc import Iterable

import olefile

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.embedded import InnerFile, attach
from agora_agent.documents.readers.office.asides import left_out

MAX_OBJECTS = 50
# The streams in which a wrapper holds a whole file, and those that make the wrapper itself a document.
_WRAPPED = ("Package", "package_stream", "CONTENTS")
_OWN = ("Workbook", "Book", "WordDocument", "PowerPoint Document")


def read_objects(document: Parsed, source: Source, objects: Iterable[tuple[str, bytes]]) -> None:
    """Appends each object, given with its name, to the document."""
    unread, files = 0, list[InnerFile]()
    for name, data in objects:
        if len(files) < MAX_OBJECTS and (inner := unwrapped(data)) is not None:
            files.append(InnerFile(posixpath.basename(name).removesuffix(".bin"), inner))
        else:
            unread += 1
    attach(document, source, files, numbered=False)
    reason = (
        f"only the first {MAX_OBJECTS} are read" if files[MAX_OBJECTS - 1 :] else "another program made it"
    )
    document.omissions += left_out(unread, "embedded object", reason)


def unwrapped(data: bytes) -> bytes | None:
    """The file in an OLE object, or None for what only its own program reads, such as an old equation."""
    if not data.startswith(olefile.MAGIC):
        return data
    try:
        with olefile.OleFileIO(io.BytesIO(data)) as wrapper:
            if any(map(wrapper.exists, _OWN)):
                return data
            return next((wrapper.openstream(name).read() for name in _WRAPPED if wrapper.exists(name)), None)
    except OSError:
        return None
