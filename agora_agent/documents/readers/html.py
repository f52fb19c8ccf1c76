"""Web pages. The text is their source, and their tables can be queried."""

from collections.abc import Iterator
from contextlib import suppress

import anydoc

from agora_agent.documents.blocks import Block, Parsed, Source, TableBlock, Verbatim
from agora_agent.documents.formats import Format
from agora_agent.documents.readers import text
from agora_agent.documents.readers.office.web import html_blocks
from agora_agent.errors import AgentError

FORMATS = [Format("text/html", "html htm")]


def read(source: Source) -> Parsed:
    return text.read(source, _blocks)


def _blocks(page: str) -> Iterator[Block]:
    yield Verbatim(page)
    if "<table" in page.lower():
        with suppress(AgentError, anydoc.ConvertError):  # The source still has all that the page says.
            tables = (block for block in html_blocks(page) if isinstance(block, TableBlock))
            yield from (TableBlock(table.rows, table.header_rows, verbatim="") for table in tables)
