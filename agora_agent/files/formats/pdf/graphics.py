"""Which pages have to be seen, because text cannot carry them."""

import ctypes
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pypdfium2 import PdfPage, raw

from agora_agent.files._results import Look
from agora_agent.files.formats.pdf.page import Graphics, Page

# Shares of the page.
_SCAN, _FIGURE, _CURVE = 0.5, 0.02, 0.01
_RULE_POINTS = 3
_CHART_SHAPES = 3
_STATIONERY_PAGES = 3
_MAX_NESTING = 15


def graphics_of(page: PdfPage) -> Graphics:
    width, height = page.get_size()
    graphics = Graphics()
    edges = [ctypes.c_float() for _ in range(4)]
    for kind, item, scale in _objects(page.raw, 1 / max(width * height, 1e-6), 0):
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            if raw.FPDFTextObj_GetTextRenderMode(item) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
                graphics.has_hidden_text = True
            continue
        if not raw.FPDFPageObj_GetBounds(item, *edges):
            continue
        across, down = edges[2].value - edges[0].value, edges[3].value - edges[1].value
        share = across * down * scale
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            digest = _digest(item)
            graphics.images[digest] = graphics.images.get(digest, 0) + share
        elif min(across, down) > _RULE_POINTS and share < _SCAN:
            graphics.shapes += 1
            graphics.has_curve |= share > _CURVE and _is_curve(item)
    return graphics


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
    is_chart = graphics.has_curve or (graphics.shapes >= _CHART_SHAPES and not page.has_table)
    return "figure" if pictured > _FIGURE or is_chart or page.is_marked or page.is_jumbled else None


def _objects(holder: Any, scale: float, depth: int) -> Iterator[tuple[int, Any, float]]:
    """Each object's kind and handle, and what a unit of its area is as a share of the page."""
    count, get = raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject
    if depth:
        count, get = raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject
    for index in range(count(holder)):
        item = get(holder, index)
        kind = raw.FPDFPageObj_GetType(item)
        if kind != raw.FPDF_PAGEOBJ_FORM:
            yield kind, item, scale
        elif depth < _MAX_NESTING and raw.FPDFPageObj_GetMatrix(item, matrix := raw.FS_MATRIX()):
            yield from _objects(item, scale * abs(matrix.a * matrix.d - matrix.b * matrix.c), depth + 1)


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
