"""Bytes in, facts and copies out. Nothing here knows Django, storage or any model.

Pillow, PDFium and chardet load on first use.
"""

from agora_agent.files._content_types import PDF, extension_for, is_raster, is_text, normalize_type
from agora_agent.files._intake import MODEL_MAX_BYTES, MODEL_MAX_SIDE, examine, prepare_image, refuse_declared
from agora_agent.files._names import clean_name
from agora_agent.files._pdf import pdf_page_images, pdf_text
from agora_agent.files._results import (
    EXTRACTOR_VERSION,
    Checked,
    Contents,
    Copy,
    Drawn,
    Examined,
    Extraction,
    Facts,
    Figure,
    Heading,
    Made,
    Omission,
    PdfText,
    Section,
)
from agora_agent.files._text import DEFAULT_TEXT_ENCODINGS, is_detectable, read_text

__all__ = [
    "DEFAULT_TEXT_ENCODINGS",
    "EXTRACTOR_VERSION",
    "MODEL_MAX_BYTES",
    "MODEL_MAX_SIDE",
    "PDF",
    "Checked",
    "Contents",
    "Copy",
    "Drawn",
    "Examined",
    "Extraction",
    "Facts",
    "Figure",
    "Heading",
    "Made",
    "Omission",
    "PdfText",
    "Section",
    "clean_name",
    "examine",
    "extension_for",
    "is_detectable",
    "is_raster",
    "is_text",
    "normalize_type",
    "pdf_page_images",
    "pdf_text",
    "prepare_image",
    "read_text",
    "refuse_declared",
]
