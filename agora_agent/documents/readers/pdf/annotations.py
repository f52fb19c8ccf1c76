"""What was noted on a page, which is no part of the page's own text."""

import ctypes
import html
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from pypdfium2 import PdfAttachment, PdfDocument, PdfPage, PdfTextPage, raw

from agora_agent.documents.blocks import aside
from agora_agent.documents.readers.pdf.page import Box, Page
from agora_agent.documents.readers.pdf.words import Characters, tidy

_MARKUP = {
    raw.FPDF_ANNOT_HIGHLIGHT: "Highlighted",
    raw.FPDF_ANNOT_UNDERLINE: "Underlined",
    raw.FPDF_ANNOT_SQUIGGLY: "Underlined",
    raw.FPDF_ANNOT_STRIKEOUT: "Struck out",
}
_DRAWN = {
    raw.FPDF_ANNOT_INK,
    raw.FPDF_ANNOT_STAMP,
    raw.FPDF_ANNOT_LINE,
    raw.FPDF_ANNOT_SQUARE,
    raw.FPDF_ANNOT_CIRCLE,
    raw.FPDF_ANNOT_POLYGON,
    raw.FPDF_ANNOT_POLYLINE,
}
# What may be painted over the words of the page.
COVERING = {*_DRAWN, raw.FPDF_ANNOT_FREETEXT}
_MAX_LINK_CHARS = 80


def add_annotations(result: Page, document: PdfDocument, characters: Characters) -> None:
    """All but the form's fields."""
    notes = []
    links: dict[str, list[str]] = defaultdict(list)
    with annotations_on(characters.page) as annotations:
        for kind, annotation in annotations:
            result.needs_picture |= kind in _DRAWN or kind == raw.FPDF_ANNOT_WIDGET
            if kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_WIDGET):
                notes.append(_note(annotation, kind, characters.text_page))
            elif address := _address(document, annotation):
                links[address].append(_marked_text(annotation, characters.text_page))
            if file := raw.FPDFAnnot_GetFileAttachment(annotation):
                result.pinned.append(PdfAttachment(file, document))
    notes += (_link(" ".join(dict.fromkeys(words)), address) for address, words in links.items())
    result.notes += filter(None, notes)


def boxes_of(kinds: Collection[int], characters: Characters) -> list[Box]:
    with annotations_on(characters.page) as annotations:
        return [characters.upright(box_of(each)) for kind, each in annotations if kind in kinds]


@contextmanager
def annotations_on(page: PdfPage) -> Iterator[list[tuple[int, Any]]]:
    """Those that are shown, each with its kind."""
    opened = [raw.FPDFPage_GetAnnot(page, index) for index in range(raw.FPDFPage_GetAnnotCount(page))]
    try:
        shown = (each for each in opened if not raw.FPDFAnnot_GetFlags(each) & raw.FPDF_ANNOT_FLAG_HIDDEN)
        yield [
            (kind, each) for each in shown if (kind := raw.FPDFAnnot_GetSubtype(each)) != raw.FPDF_ANNOT_POPUP
        ]
    finally:
        for each in opened:
            raw.FPDFPage_CloseAnnot(each)


def _address(document: PdfDocument, annotation: Any) -> str:
    """Empty for a link inside the file."""
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    address = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(document, action, None, 0) or 1)
    raw.FPDFAction_GetURIPath(document, action, address, len(address))
    return "".join(tidy(address.value.decode(errors="replace")).split())


def _link(words: str, address: str) -> str:
    """Nothing, where the page spells the whole address on one line."""
    if re.sub(r"^(?:https?://|mailto:)|/$", "", address) in words:
        return ""
    return (
        f'{aside("Link")} "{words[:_MAX_LINK_CHARS]}": {address}' if words else f"{aside('Link')} {address}"
    )


def _note(annotation: Any, kind: int, text_page: PdfTextPage) -> str:
    said = string_of(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if not said:  # Some editors keep only the formatted copy.
        said = html.unescape(
            re.sub(r"<[^<>]*>", "", string_of(raw.FPDFAnnot_GetStringValue, annotation, b"RC"))
        )
    if kind == raw.FPDF_ANNOT_FREETEXT:
        return said and f"{aside('Added text')} {said}"
    if kind == raw.FPDF_ANNOT_FILEATTACHMENT:
        return f"{aside('A file is pinned here')} {said}".rstrip()
    author = string_of(raw.FPDFAnnot_GetStringValue, annotation, b"T")
    comment = said and f"{aside(f'Comment by {author}' if author else 'Comment')} {said}"
    if kind in _MARKUP and (marked := _marked_text(annotation, text_page)):
        return f'{aside(_MARKUP[kind])} "{marked}" {comment}'.rstrip()
    return comment


def _marked_text(annotation: Any, text_page: PdfTextPage) -> str:
    boxes, quad = [], raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        across, down = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        boxes.append(Box(min(across), min(down), max(across), max(down)))
    texts = (text_page.get_text_bounded(*box.middle()) for box in boxes or [box_of(annotation)])
    return " ".join(tidy(" ".join(texts)).split())


def box_of(annotation: Any) -> Box:
    raw.FPDFAnnot_GetRect(annotation, rect := raw.FS_RECTF())
    (left, right), (bottom, top) = sorted([rect.left, rect.right]), sorted([rect.bottom, rect.top])
    return Box(left, bottom, right, top)


def string_of(getter: Callable[..., int], *arguments: Any) -> str:
    """PDFium first tells the size in bytes, then writes UTF-16 that ends in a NUL."""
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return tidy(bytes(buffer)[:-2].decode("utf-16-le", "replace"))
