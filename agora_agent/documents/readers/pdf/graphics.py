"""Which pages have to be seen, because text cannot carry them."""

import ctypes
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pypdfium2 import PdfMatrix, PdfPage, raw

from agora_agent.documents.contents import Look
from agora_agent.documents.readers.pdf.page import Graphics, Page, Rule
from agora_agent.documents.readers.symbols import has_unread

# Shares of the page.
_SCAN, _FIGURE, _CURVE = 0.5, 0.02, 0.01
_RULE_POINTS = 3
_CHART_SHAPES = 3
_STATIONERY_PAGES = 3
_MAX_NESTING = 15


def graphics_of(page: PdfPage) -> tuple[Graphics, list[Rule]]:
    width, height = page.get_size()
    graphics, rules = Graphics(), []
    edges = [ctypes.c_float() for _ in range(4)]
    for kind, item, placing in _objects(page.raw, PdfMatrix(), 0):
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            if raw.FPDFTextObj_GetTextRenderMode(item) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
                graphics.has_hidden_text = True
            continue
        if not raw.FPDFPageObj_GetBounds(item, *edges):
            continue
        left, bottom, right, top = placing.on_rect(*(edge.value for edge in edges))
        across, down = right - left, top - bottom
        share = across * down / max(width * height, 1e-6)
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            digest = _digest(item)
            graphics.images[digest] = graphics.images.get(digest, 0) + share
        elif min(across, down) > _RULE_POINTS and share < _SCAN:
            graphics.shapes += 1
            graphics.has_curve |= share > _CURVE and _is_curve(item)
        elif down <= min(across, _RULE_POINTS):
            rules.append(Rule(left, right, (top + bottom) / 2))
    return graphics, rules


def looks_of(pages: list[Page]) -> list[Look | None]:
    """An image that is behind different words on several pages is stationery, and not content."""
    wordings = defaultdict(set)
    for page in pages:
        for digest in page.graphics.images:
            wordings[digest].add(hash(re.sub(r"\d+", "", page.text)))
    stationery = {digest for digest, seen in wordings.items() if len(seen) >= _STATIONERY_PAGES}
    return [_look(page, stationery) for page in pages]


def _look(page: Page, stationery: set[bytes]) -> Look | None:
    graphics = page.graphics
    pictured = sum(share for digest, share in graphics.images.items() if digest not in stationery)
    if page.is_garbled or (not page.text and (graphics.images or graphics.shapes)):
        return "scan"
    if pictured > _SCAN and not graphics.has_hidden_text:  # Whatever was typed on it since.
        return "scan"
    has_symbols = has_unread(page.text)
    is_chart = graphics.has_curve or (graphics.shapes >= _CHART_SHAPES and not page.has_table)
    return (
        "figure"
        if pictured > _FIGURE or is_chart or page.is_marked or page.is_jumbled or has_symbols
        else None
    )


def _objects(holder: Any, placing: PdfMatrix, depth: int) -> Iterator[tuple[int, Any, PdfMatrix]]:
    """Each object's kind and handle, and what takes its bounds to the page's coordinates."""
    count, get = raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject
    if depth:
        count, get = raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject
    for index in range(count(holder)):
        item = get(holder, index)
        kind = raw.FPDFPageObj_GetType(item)
        if kind != raw.FPDF_PAGEOBJ_FORM:
            yield kind, item, placing
        elif depth < _MAX_NESTING and raw.FPDFPageObj_GetMatrix(item, matrix := raw.FS_MATRIX()):
            yield from _objects(item, PdfMatrix.from_raw(matrix).multiply(placing), depth + 1)


def _digest(image: Any) -> bytes:
    data = ctypes.create_string_buffer(raw.FPDFImageObj_GetImageDataRaw(image, None, 0))
    raw.FPDFImageObj_GetImageDataRaw(image, data, len(data))
    return hashlib.sha256(data).digest()


def _is_curve(path: Any) -> bool:
    """Whether much of its length slants, unlike a box or a grid."""
    count = raw.FPDFPath_CountSegments(path)
    if count < 3:
        return False
    x, y = ctypes.c_float(), ctypes.c_float()
    last, slanting, straight = (0.0, 0.0), 0.0, 0.0
    for index in range(min(count, 200)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_MOVETO:
            across, down = abs(x.value - last[0]), abs(y.value - last[1])
            if min(across, down) > 0.01 * max(across, down):
                slanting += across + down
            else:
                straight += across + down
        last = (x.value, y.value)
    return slanting > straight / 4
