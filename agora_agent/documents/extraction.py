"""From a file to all that is stored of it: its text, its pictures and its tables."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from agora_agent.documents import readers
from agora_agent.documents.blocks import Parsed, Source, one_line
from agora_agent.documents.contents import Extraction, Omission
from agora_agent.documents.detect import as_read
from agora_agent.documents.figures import Figures
from agora_agent.documents.formats import MARKDOWN
from agora_agent.documents.markdown import write_markdown
from agora_agent.documents.ocr import Recognition
from agora_agent.documents.ocr.scans import fill_in
from agora_agent.documents.values import Made

_MAX_OMISSIONS = 100


def extract(source: Source, recognized: Mapping[str, Recognition]) -> Extraction:
    """Runs in a worker."""
    parsed = readers.read(as_read(source))
    scans = fill_in(parsed, recognized, source.folder)
    made = written(parsed, source.folder)
    return replace(made, contents=replace(made.contents, unread_scans=tuple(scans)), scans=scans)


def written(parsed: Parsed, folder: Path) -> Extraction:
    from agora_agent.documents.tables.storing import store_tables  # Slow, and Django starts without it.

    path, figures = folder / f"{uuid4().hex}.md", Figures(folder)
    # First, since it adds what a sheet's colours say to the text.
    tables = store_tables(parsed, archive := path.with_suffix(".tables"))
    contents, starts = write_markdown(parsed.parts, path)
    for part, start in zip(parsed.parts, starts, strict=True):
        figures.add(part, start)
    contents = replace(
        contents,
        figures=tuple(figures.described),
        omissions=(*_storable(parsed.omissions), *figures.omissions()),
        tables=tuple(table.to_json() for table in tables),
        guessed_encoding=parsed.guessed_encoding,
    )
    database = Made.at(archive, "application/octet-stream") if tables else None
    return Extraction(contents, Made.at(path, MARKDOWN), tuple(figures.files), database)


def _storable(omissions: list[Omission]) -> list[Omission]:
    kept = [replace(each, message=one_line(each.message, 2000)) for each in omissions]
    if len(kept) > _MAX_OMISSIONS:
        rest = kept[_MAX_OMISSIONS - 1 :]
        is_unread = any(each.is_unread for each in rest)
        kept[_MAX_OMISSIONS - 1 :] = [Omission(f"{len(rest):,} more things were left out.", (), is_unread)]
    return kept
