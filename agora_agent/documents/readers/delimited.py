"""CSV, TSV and plain text: the text as it is, and any tables in it to query."""

from functools import partial

from agora_agent.documents._content_types import CSV, TSV
from agora_agent.documents.document import Document, Source
from agora_agent.documents.readers import text
from agora_agent.documents.readers.office.workbook import with_tables
from agora_agent.documents.tables import is_tab_separated, store_delimited


def read(source: Source) -> Document:
    document = text.read(source)
    # Excel saves tab-separated text as .txt.
    is_export = source.name.lower().endswith(".txt") and is_tab_separated(document.parts[0].text)
    if source.content_type not in (CSV, TSV) and not is_export:
        return document
    return with_tables(document, source, partial(store_delimited, document.parts[0].text))
