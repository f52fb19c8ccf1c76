"""What the rest of the app asks of a file. Each call waits for a worker, and raises `AgentError`."""

import io
import mimetypes
import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, cast

from agora_agent.documents import detect, extraction, formats, readers
from agora_agent.documents.blocks import Source
from agora_agent.documents.contents import Extraction
from agora_agent.documents.ocr import Recognition
from agora_agent.documents.refusals import kind_of
from agora_agent.documents.values import MODEL_MAX_BYTES, MODEL_MAX_SIDE, Checked, Copy, Drawn, Region
from agora_agent.documents.workers import in_worker
from agora_agent.documents.workers.scratch import scratch_folder
from agora_agent.errors import AgentError

# Seconds of CPU time. The first two grow with the file, so that a host can raise its limit on size.
_CHECK_SECONDS, _CHECK_SECONDS_PER_MB = 20, 0.25
_EXTRACT_SECONDS, _EXTRACT_SECONDS_PER_MB = 60, 3
_DRAW_SECONDS, _DRAW_SECONDS_PER_PAGE = 10, 2


@contextmanager
def on_disk(file: IO[bytes], folder: Path | None = None) -> Iterator[Path]:
    """A path to all of a file's bytes: its own, or that of a copy in `folder` or a temporary one."""
    inner = getattr(file, "file", file)
    if isinstance(getattr(inner, "raw", inner), io.FileIO) and _is_at_its_name(inner):
        inner.flush()
        yield Path(inner.name).resolve()
        return
    with nullcontext(folder) if folder else scratch_folder() as folder:
        path = folder / "file"
        if getattr(file, "seekable", bool)():
            file.seek(0)
        with path.open("wb") as copy:
            shutil.copyfileobj(file, copy)
        yield path


def _is_at_its_name(file: IO[bytes]) -> bool:
    try:
        return isinstance(file.name, str) and os.path.samestat(
            Path(file.name).stat(), os.fstat(file.fileno())
        )
    except OSError:
        return False


def check_file(
    path: Path,
    folder: Path,
    *,
    name: str,
    declared_type: str,
    allowed: Collection[str],
    convertible: Collection[str],
    readable: Collection[str] = (),
    host_types: Collection[str] = (),
    language: str = "",
    encodings: Sequence[str] | None = None,
    owner: str = "",
) -> Checked:
    """Find a file's real type, refuse it or measure it, and make an image's copies."""
    policy = detect.Policy.of(allowed, convertible, readable, host_types)
    if policy.host_types and not formats.is_known(formats.normalize_type(declared_type)):
        # Here, since a host teaches `mimetypes` its own extensions in its own process.
        by_name = mimetypes.guess_type(name)[0]
        declared_type = by_name if by_name in policy.host_types else declared_type
    claimed = _source(path, declared_type, folder, name, language)
    seconds = _CHECK_SECONDS + _CHECK_SECONDS_PER_MB * _megabytes(path)
    return in_worker(detect.check, claimed, policy, encodings, owner=owner, seconds=seconds, quick=True)


def extract(
    path: Path,
    folder: Path,
    *,
    content_type: str,
    name: str = "",
    language: str = "",
    encoding: str = "",
    owner: str = "",
    recognized: Mapping[str, Recognition] | None = None,
) -> Extraction:
    """Read all of a file, and write its text, pictures and tables into `folder`."""
    source = replace(_source(path, content_type, folder, name, language), encoding=encoding)
    seconds = _EXTRACT_SECONDS + _EXTRACT_SECONDS_PER_MB * _megabytes(path)
    return in_worker(extraction.extract, source, recognized or {}, owner=owner, seconds=seconds)


def draw_pages(path: Path, content_type: str, numbers: Sequence[int], *, owner: str = "") -> list[Drawn]:
    """Pages of a PDF or TIFF, or slices of a tall image, counted from 1."""
    return list(_on_pages("draw", path, content_type, list(numbers), count=len(numbers), owner=owner))


def crop(path: Path, content_type: str, region: Region, *, page: int | None = None, owner: str = "") -> Drawn:
    """A part of an image, page or slice, from its full resolution."""
    left, top, right, bottom = region
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise AgentError(
            "invalid_request",
            "A region is left, top, right and bottom as fractions from 0 to 1, such as 0, 0, 0.5, 0.5.",
        )
    return cast(Drawn, _on_pages("crop", path, content_type, region, page, owner=owner))


def words_on(path: Path, page: int, *, owner: str = "") -> Recognition:
    """Those of a PDF's page, each with its box."""
    return cast(Recognition, _on_pages("placed_words", path, formats.PDF, page, owner=owner))


def prepare_image(
    data: bytes,
    *,
    accepts: Collection[str] | None = None,
    max_side: int = MODEL_MAX_SIDE,
    max_bytes: int = MODEL_MAX_BYTES,
    owner: str = "",
) -> Copy | None:
    """The copy of an image for a model that takes the types in `accepts`, or None if `data` will do.

    The same arguments give the same bytes.
    """
    usable = None if accepts is None else detect.canonical(accepts)
    with on_disk(io.BytesIO(data)) as path:
        claimed = _source(path, "", path.parent)
        return in_worker(_prepare, claimed, usable, max_side, max_bytes, owner=owner, seconds=_CHECK_SECONDS)


def _source(path: Path, content_type: str, folder: Path, name: str = "", language: str = "") -> Source:
    return Source(path.absolute(), formats.normalize_type(content_type), folder.absolute(), name, language)


def _on_pages(function: str, path: Path, kind: str, *arguments: object, count: int = 1, owner: str) -> Any:
    source = _source(path, kind, path.parent)
    if not readers.can_draw(source.content_type):
        raise AgentError(
            "invalid_request", f"Only PDFs and images can be drawn, and not this {kind_of(kind)}."
        )
    seconds = _DRAW_SECONDS + _DRAW_SECONDS_PER_PAGE * count
    return in_worker(_ask_reader, function, source, *arguments, owner=owner, seconds=seconds)


def _megabytes(path: Path) -> float:
    return path.stat().st_size / 1_000_000


def _ask_reader(function: str, source: Source, *arguments: object) -> Any:
    with readers.parsing(source):
        return getattr(readers.reader_of(source.content_type), function)(source, *arguments)


def _prepare(claimed: Source, accepts: set[str] | None, max_side: int, max_bytes: int) -> Copy | None:
    from agora_agent.documents import images
    from agora_agent.documents.images.decoding import Opened

    source = detect.identified(claimed)
    if not formats.is_raster(source.content_type):
        raise AgentError("unreadable_file", "The file is not a readable image. Save it as PNG or JPEG.")
    data = source.path.read_bytes()
    with readers.parsing(source):
        drawn = images.for_model(Opened(data, source.content_type), accepts, max_side, max_bytes)
    return None if drawn.data == data else Copy(drawn.data, drawn.content_type)
