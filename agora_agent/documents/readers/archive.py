"""Zip archives. Each member is read as an e-mail's attachment is, under its path."""

import re
import unicodedata
from functools import partial
from stat import S_ISLNK
from zipfile import ZipFile, ZipInfo

from agora_agent.documents.blocks import Note, Parsed, Part, Source
from agora_agent.documents.contents import Omission
from agora_agent.documents.embedded import InnerFile, attach
from agora_agent.documents.readers.office.package import open_zip
from agora_agent.documents.readers.text import encoding_of_names
from agora_agent.documents.refusals import locked
from agora_agent.documents.tables.grid import listed
from agora_agent.documents.workers.faults import raise_if_machine_fault
from agora_agent.errors import AgentError

# How much larger its members may be than they are packed, at all depths together.
MAX_GROWTH_BYTES = 200 * 10**6
_IS_ENCRYPTED, _HAS_UTF8_NAME = 0x1, 0x800
# Folders, and what macOS, Windows and Office leave in them unasked.
_JUNK = re.compile(r"(?i)/$|(?:^|/)(?:__MACOSX/|(?:\.DS_Store|Thumbs\.db|desktop\.ini|(?:\._|~\$)[^/]*)$)")
# These hold thousands of files that nobody wrote, which would use up the limit.
_TOOL_FOLDER = re.compile(r"(?:.*?/)??(?:\.git|\.hg|\.svn|\.venv|node_modules|__pycache__)/")


def check(source: Source) -> None:
    with open_zip(source) as archive:
        _members(source, archive)


def read(source: Source) -> Parsed:
    files, folders = [], set()
    with open_zip(source) as archive:
        for name, entry in _members(source, archive):
            if folder := _TOOL_FOLDER.match(name):
                folders.add(folder[0])
            else:
                files.append(InnerFile(name, partial(_unpacked, source, archive, entry)))
        document = Parsed([Part([Note(f"A zip archive of {len(files):,} file{'s' * (len(files) != 1)}")])])
        if folders:
            document.omissions.append(
                Omission(f"Folders that tools made were skipped: {listed(sorted(folders))}.")
            )
        return attach(document, source, files)


def _members(source: Source, archive: ZipFile) -> list[tuple[str, ZipInfo]]:
    """macOS writes names in UTF-8 without saying so, and Windows in the code page of DOS."""
    entries = archive.infolist()
    unlabelled = {
        entry: entry.filename.encode("cp437")
        for entry in entries
        # From Python 3.12, a Unicode name in an extra field has replaced `filename`.
        if not entry.flag_bits & _HAS_UTF8_NAME and entry.filename == entry.orig_filename
    }
    encoding = encoding_of_names(b"\n".join(unlabelled.values()), source.language)
    members = []
    for entry in entries:
        name = unlabelled[entry].decode(encoding, "replace") if entry in unlabelled else entry.filename
        if not _JUNK.search(name := unicodedata.normalize("NFC", name).replace("\\", "/")):
            members.append((name, entry))
    if members and all(entry.flag_bits & _IS_ENCRYPTED for _, entry in members):
        raise locked(source.content_type)
    return members


def _unpacked(source: Source, archive: ZipFile, entry: ZipInfo) -> bytes:
    if entry.flag_bits & _IS_ENCRYPTED:
        raise locked("")
    if S_ISLNK(entry.external_attr >> 16):
        raise AgentError("unsupported_type", "A link to another file is not followed.")
    growth = max(0, entry.file_size - min(entry.compress_size, source.path.stat().st_size))
    if source.spent["growth"] + growth > MAX_GROWTH_BYTES:
        limit = f"{MAX_GROWTH_BYTES // 10**6} MB"
        raise AgentError("too_large", f"Unpacking may add only {limit}. Attach the file that you need.")
    source.spent["growth"] += growth
    try:
        with archive.open(entry) as file:
            return file.read(entry.file_size)  # With no size, one that is understated would not stop it.
    except MemoryError:
        raise
    except Exception as error:
        raise_if_machine_fault(error)
        reason = "The file is damaged, or packed by a method that cannot be read. Attach it by itself."
        raise AgentError("unreadable_file", reason) from error
