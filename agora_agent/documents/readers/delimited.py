"""CSV, TSV and plain text: the text as it is, and any table in it to query."""

import re
from collections.abc import Iterator
from dataclasses import replace

from agora_agent.documents import readers
from agora_agent.documents.blocks import Block, Parsed, Source, TableBlock, Verbatim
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
    omissions: list[Omission] = []

    def blocks(content: str) -> Iterator[Block]:
        yield Verbatim(content)
        if source.content_type in (CSV, TSV) or (
            not source.name.lower().endswith(".log") and is_table(content)
        ):
            try:
                grid = delimited_grid(content)
            except AgentError as error:
                omissions.append(not_queried(error.message))
            else:
                yield TableBlock(grid.typed, grid=grid, verbatim="")

    parsed = text.read(source, blocks)
    parsed.omissions += omissions
    return parsed
