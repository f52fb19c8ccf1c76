"""Web pages. The text is their source, their tables can be queried, and hidden text is named."""

from contextlib import suppress
from dataclasses import replace

from agora_agent.documents.blocks import Parsed, Part, Source
from agora_agent.documents.readers import text
from agora_agent.documents.readers.office.house_style import settle
from agora_agent.documents.readers.office.web import html_blocks
from agora_agent.errors import AgentError


def read(source: Source) -> Parsed:
    document = text.read(source)
    page = document.parts[0]
    with suppress(AgentError):  # The source still has all that the page says.
        html = "".join(block.verbatim or "" for _, block in page.walk())
        shown = settle(Parsed([Part([*html_blocks(html)])]))
        document.omissions += shown.omissions
        for _, table in shown.table_blocks():
            page.blocks.append(replace(table, verbatim=""))
    return document
