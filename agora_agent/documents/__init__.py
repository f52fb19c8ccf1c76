"""Reading files. `open(path)` gives a `Document`. Nothing here knows Django, storage or any model.

Parsers load only in the pool's workers.
"""

from agora_agent.documents import formats, readers
from agora_agent.documents.blocks import Heading, Paragraph, Parsed, Part, Picture, TableBlock
from agora_agent.documents.contents import EXTRACTOR_VERSION, Contents, Extraction, Omission, Section, Warning
from agora_agent.documents.detect import is_detectable, refuse_declared
from agora_agent.documents.document import Document
from agora_agent.documents.excerpts import Excerpt
from agora_agent.documents.formats import PDF, extension_for, is_raster, is_text, normalize_type
from agora_agent.documents.jobs import check_file, crop, draw_pages, extract, on_disk, prepare_image
from agora_agent.documents.local import extraction_of
from agora_agent.documents.local import open_document as open
from agora_agent.documents.names import clean_name
from agora_agent.documents.readers import can_extract
from agora_agent.documents.refusals import TooCostly, kind_of, page_list
from agora_agent.documents.tables import QueryError, Table
from agora_agent.documents.values import Checked, Copy, Drawn, Facts, Region
from agora_agent.documents.workers import in_worker
from agora_agent.values import DEFAULT_CONTENT_TYPES

formats.register(readers)

READABLE_TYPES = formats.readable_types()
CONVERTED_TYPES = ("image/heic", "image/heif", "image/avif")
# All that an upload may be while the host has no allow-list.
DEFAULT_ACCEPTED_TYPES = tuple(sorted({*DEFAULT_CONTENT_TYPES, *CONVERTED_TYPES, *READABLE_TYPES}))

__all__ = [
    "CONVERTED_TYPES",
    "DEFAULT_ACCEPTED_TYPES",
    "EXTRACTOR_VERSION",
    "PDF",
    "READABLE_TYPES",
    "Checked",
    "Contents",
    "Copy",
    "Document",
    "Drawn",
    "Excerpt",
    "Extraction",
    "Facts",
    "Heading",
    "Omission",
    "Paragraph",
    "Parsed",
    "Part",
    "Picture",
    "QueryError",
    "Region",
    "Section",
    "Table",
    "TableBlock",
    "TooCostly",
    "Warning",
    "can_extract",
    "check_file",
    "clean_name",
    "crop",
    "draw_pages",
    "extension_for",
    "extract",
    "extraction_of",
    "in_worker",
    "is_detectable",
    "is_raster",
    "is_text",
    "kind_of",
    "normalize_type",
    "on_disk",
    "open",
    "page_list",
    "prepare_image",
    "refuse_declared",
]
