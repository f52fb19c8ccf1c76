"""CSV, TSV and plain text: the text as it is, and any table in it to query."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from agora_agent.documents import readers
from agora_agent.documents.blocks import Parsed, Source, TableBlock
from agora_agent.documents.contents import Omission
from agora_agent.documents.formats import CSV, TSV
from agora_agent.documents.readers import text
from agora_agent.documents.tables.delimited import delimited_grid, is_table
from agora_agent.documents.tables.storing import not_queried
from agora_agent.errors import AgentError

_HEAD_BYTES = 2000
_MARKUP = re.compile(
    rb"(?i)(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*<(?:\?xml|table|meta|style|div|head|body|!--)"
)


def read(source: Source) -> Parsed:
    with source.path.open("rb") as file:
        start = file.read(_HEAD_BYTES).replace(b"\0", b"")
    # What sites export as .xls is often a web page's table, or XML.
    if _MARKUP.match(start):
        is_xml = b"<?xml" in start and b"<html" not in start
        return readers.read(replace(source, content_type="application/xml" if is_xml else "text/html"))
    is_csv, is_log = source.content_type in (CSV, TSV), source.name.lower().endswith(".log")

    def tables(content: str, _: list[Omission]) -> Iterator[TableBlock]:
        if is_csv or (not is_log and is_table(content)):
            grid = delimited_grid(content)
            yield TableBlock(grid.typed, grid=grid, verbatim="")

    return read_with_tables(source, tables)


def read_with_tables(source: Source, tables: Callable[[str, list[Omission]], Iterable[TableBlock]]) -> Parsed:
    """A text whose tables are too large is still read."""
    parsed = text.read(source)
    try:
        parsed.parts[0].blocks += tables(next(parsed.parts[0].walk())[1].verbatim or "", parsed.omissions)
    except AgentError as error:
        parsed.omissions.append(not_queried(error.message))
    return parsed
