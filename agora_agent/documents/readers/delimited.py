"""CSV, TSV and plain text: the text as it is, and any table in it to query."""

from collections.abc import Iterator

from agora_agent.documents.blocks import Block, Parsed, Source, TableBlock, Verbatim
from agora_agent.documents.contents import Omission
from agora_agent.documents.formats import CSV, TSV
from agora_agent.documents.readers import spreadsheetml, text
from agora_agent.documents.tables.delimited import delimited_grid, is_table
from agora_agent.documents.tables.storing import not_queried
from agora_agent.errors import AgentError


def read(source: Source) -> Parsed:
    if spreadsheetml.is_workbook(source):
        return spreadsheetml.read(source)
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
