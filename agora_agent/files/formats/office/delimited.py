"""CSV and TSV: the text as it is, and its tables to query."""

from functools import partial

from agora_agent.files.document import Document, Source
from agora_agent.files.formats import text
from agora_agent.files.formats.office.workbook import with_tables
from agora_agent.files.tables import store_delimited


def read(source: Source) -> Document:
    document = text.read(source)
    return with_tables(document, source, partial(store_delimited, document.parts[0].text))
