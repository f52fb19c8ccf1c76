"""What was filled in or noted on a page, which is no part of the page's own text."""

import ctypes
import html
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pypdfium2 import PdfAttachment, PdfDocument, PdfPage, PdfTextPage, raw

from agora_agent.documents.blocks import aside
from agora_agent.documents.readers.pdf.labels import Labels, text_in
from agora_agent.documents.readers.pdf.page import Box, Page
from agora_agent.documents.readers.pdf.words import tidy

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
_CHOICES = {raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX}
_BUTTONS = {raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON}
_MAX_LINK_CHARS = 80
# As a form's editor makes them up: "Text1", "f1_02[0]", "undefined".
_GENERATED_NAME = re.compile(r"\d|^undefined|^$")


def add_annotations(result: Page, document: PdfDocument, page: PdfPage, characters: PdfTextPage) -> None:
    notes, widgets = [], []
    links: dict[str, list[str]] = defaultdict(list)
    with _annotations(page) as annotations:
        for kind, annotation in annotations:
            result.needs_picture |= kind in _DRAWN or kind == raw.FPDF_ANNOT_WIDGET
            if kind == raw.FPDF_ANNOT_WIDGET:
                widgets.append(annotation)
            elif kind != raw.FPDF_ANNOT_LINK:
                notes.append(_note(annotation, kind, characters))
            elif address := _address(document, annotation):
                links[address].append(_marked_text(annotation, characters))
            if kind == raw.FPDF_ANNOT_FILEATTACHMENT and (
                file := raw.FPDFAnnot_GetFileAttachment(annotation)
            ):
                result.pinned.append(PdfAttachment(file, document))
        fields = _fields(page.formenv, widgets, characters) if page.formenv and widgets else []
    notes += (_link(" ".join(dict.fromkeys(words)), address) for address, words in links.items())
    result.notes += [*fields, *filter(None, notes)]


def drawn_boxes(page: PdfPage) -> list[Box]:
    """Of what was drawn or typed over the page, and may cover its words."""
    with _annotations(page) as annotations:
        return [_box(each) for kind, each in annotations if kind in _DRAWN or kind == raw.FPDF_ANNOT_FREETEXT]


@contextmanager
def _annotations(page: PdfPage) -> Iterator[list[tuple[int, Any]]]:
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


def _note(annotation: Any, kind: int, characters: PdfTextPage) -> str:
    said = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if not said:  # Some editors keep only the formatted copy.
        said = html.unescape(
            re.sub(r"<[^<>]*>", "", _string(raw.FPDFAnnot_GetStringValue, annotation, b"RC"))
        )
    if kind == raw.FPDF_ANNOT_FREETEXT:
        return said and f"{aside('Added text')} {said}"
    if kind == raw.FPDF_ANNOT_FILEATTACHMENT:
        return f"{aside('A file is pinned here')} {said}".rstrip()
    author = _string(raw.FPDFAnnot_GetStringValue, annotation, b"T")
    comment = said and f"{aside(f'Comment by {author}' if author else 'Comment')} {said}"
    if kind in _MARKUP and (marked := _marked_text(annotation, characters)):
        return f'{aside(_MARKUP[kind])} "{marked}" {comment}'.rstrip()
    return comment


def _marked_text(annotation: Any, characters: PdfTextPage) -> str:
    boxes, quad = [], raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        across, down = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        boxes.append(Box(min(across), min(down), max(across), max(down)))
    return " ".join(text_in(characters, box.middle()) for box in boxes or [_box(annotation)]).strip()


def _fields(form: Any, widgets: list[Any], characters: PdfTextPage) -> list[str]:
    labels = Labels(characters, [_box(widget) for widget in widgets])
    by_name = defaultdict(list)
    for widget in widgets:
        by_name[_string(raw.FPDFAnnot_GetFormFieldName, form, widget)].append(widget)
    lines = []
    for name, group in by_name.items():
        kind, box = raw.FPDFAnnot_GetFormFieldType(form, group[0]), _box(group[0])
        if kind in _BUTTONS and (len(group) > 1 or kind == raw.FPDF_FORMFIELD_RADIOBUTTON):
            value, printed = _chosen(form, group, labels)
        elif kind in _BUTTONS:
            value = "ticked" if _is_on(group[0]) else "not ticked"
            printed = labels.of_button(box)
        else:
            value = _selected(form, group[0]) if kind in _CHOICES else ""
            value = value or _string(raw.FPDFAnnot_GetFormFieldValue, form, group[0])
            printed = labels.left_of(box) or labels.above(box)
        if value:
            tooltip = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, group[0])
            lines.append(f"{aside('Field')} {_title(name, tooltip, printed)}: {value}")
    return lines


def _title(name: str, tooltip: str, printed: str) -> str:
    """The words beside a field may be another's, so a name that means something is given too."""
    if tooltip and tooltip != name:
        return tooltip
    if printed and not _GENERATED_NAME.search(name) and name.casefold() not in printed.casefold():
        return f"{printed} ({name})"
    return printed or name


def _chosen(form: Any, buttons: list[Any], labels: Labels) -> tuple[str, str]:
    """The words beside the chosen button, and those that introduce the group."""
    boxes = [_box(button) for button in buttons]
    words, title = labels.of_group(boxes)
    for button, word in zip(buttons, words, strict=True):
        if _is_on(button):
            return word or _string(raw.FPDFAnnot_GetFormFieldExportValue, form, button), title
    return "none chosen", title


def _is_on(button: Any) -> bool:
    """By the state that is drawn, and failing that by the value."""
    state = _string(raw.FPDFAnnot_GetStringValue, button, b"AS")
    return (state or _string(raw.FPDFAnnot_GetStringValue, button, b"V")) not in ("", "Off")


def _selected(form: Any, widget: Any) -> str:
    options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
    chosen = (index for index in options if raw.FPDFAnnot_IsOptionSelected(form, widget, index))
    return ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, widget, index) for index in chosen)


def _box(annotation: Any) -> Box:
    raw.FPDFAnnot_GetRect(annotation, rect := raw.FS_RECTF())
    (left, right), (bottom, top) = sorted([rect.left, rect.right]), sorted([rect.bottom, rect.top])
    return Box(left, bottom, right, top)


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    """PDFium first tells the size in bytes, then writes UTF-16 that ends in a NUL."""
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return tidy(bytes(buffer)[:-2].decode("utf-16-le", "replace"))
