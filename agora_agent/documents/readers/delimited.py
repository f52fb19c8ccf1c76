"""CSV, TSV and plain text: the text as it is, and any tables in it to query."""

from functools import partial

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.formats import CSV, TSV
from agora_agent.documents.readers import text
from agora_agent.documents.readers.office.workbook import with_tables
from agora_agent.documents.tables import is_tab_separated, store_delimited


def read(source: Source) -> Parsed:
    document = text.read(source)
    content = "".join(block.verbatim or "" for _, block in document.parts[0].walk())
    # Excel saves tab-separated text as .txt.
    is_export = source.name.lower().endswith(".txt") and is_tab_separated(content)
    if source.content_type not in (CSV, TSV) and not is_export:
        return document
    return with_tables(document, source, partial(store_delimited, content))
