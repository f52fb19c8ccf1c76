"""Bytes in, facts and copies out. Nothing here knows Django, storage or any model.

Pillow, PDFium and chardet load on first use.
"""

from agora_agent.files._content_types import PDF, extension_for, is_raster, is_text, normalize_type
from agora_agent.files._names import clean_name
from agora_agent.files._pdf import pdf_page_images, pdf_text
from agora_agent.files._results import (
    EXTRACTOR_VERSION,
    MODEL_MAX_BYTES,
    MODEL_MAX_SIDE,
    Checked,
    Contents,
    Copy,
    Drawn,
    Extraction,
    Facts,
    Figure,
    Heading,
    Made,
    Omission,
    PdfText,
    Region,
    Section,
)
from agora_agent.files._text import DEFAULT_TEXT_ENCODINGS, read_text
from agora_agent.files.extraction import extraction_of_text
from agora_agent.files.formats import READABLE_TYPES, can_extract
from agora_agent.files.intake import is_detectable, refuse_declared
from agora_agent.files.jobs import check_file, crop, draw_pages, extract, on_disk, prepare_image
from agora_agent.files.pool import in_worker
from agora_agent.files.refusals import TooCostly, kind_of, page_list

__all__ = [
    "DEFAULT_TEXT_ENCODINGS",
    "EXTRACTOR_VERSION",
    "MODEL_MAX_BYTES",
    "MODEL_MAX_SIDE",
    "PDF",
    "READABLE_TYPES",
    "Checked",
    "Contents",
    "Copy",
    "Drawn",
    "Extraction",
    "Facts",
    "Figure",
    "Heading",
    "Made",
    "Omission",
    "PdfText",
    "Region",
    "Section",
    "TooCostly",
    "can_extract",
    "check_file",
    "clean_name",
    "crop",
    "draw_pages",
    "extension_for",
    "extract",
    "extraction_of_text",
    "in_worker",
    "is_detectable",
    "is_raster",
    "is_text",
    "kind_of",
    "normalize_type",
    "on_disk",
    "page_list",
    "pdf_page_images",
    "pdf_text",
    "prepare_image",
    "read_text",
    "refuse_declared",
]
