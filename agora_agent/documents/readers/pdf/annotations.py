"""What was filled in or noted on a page, which is no part of the page's own text."""

import ctypes
import html
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from pypdfium2 import PdfDocument, PdfPage, PdfTextPage, raw

from agora_agent.documents.blocks import aside
from agora_agent.documents.readers.pdf.labels import Labels, text_in
from agora_agent.documents.readers.pdf.page import Box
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


def annotations_of(document: PdfDocument, page: PdfPage, characters: PdfTextPage) -> tuple[list[str], bool]:
    """A line for each, and whether any of them has to be seen."""
    notes, widgets, is_drawn_on = [], [], False
    links: dict[str, list[str]] = defaultdict(list)
    with ExitStack() as stack:
        for index in range(raw.FPDFPage_GetAnnotCount(page)):
            annotation = raw.FPDFPage_GetAnnot(page, index)
            stack.callback(raw.FPDFPage_CloseAnnot, annotation)
            kind = raw.FPDFAnnot_GetSubtype(annotation)
            if (
                kind == raw.FPDF_ANNOT_POPUP
                or raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN
            ):
                continue
            if kind == raw.FPDF_ANNOT_WIDGET:
                widgets.append(annotation)
            elif kind == raw.FPDF_ANNOT_LINK:
                if address := _address(document, annotation):
                    links[address].append(_marked_text(annotation, characters))
            else:
                notes.append(_note(annotation, kind, characters))
                is_drawn_on = is_drawn_on or kind in _DRAWN
        fields = _fields(page.formenv, widgets, characters) if page.formenv and widgets else []
    notes += (_link(" ".join(dict.fromkeys(words)), address) for address, words in links.items())
    return [*fields, *filter(None, notes)], is_drawn_on or bool(widgets)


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
        return f"{aside('A file is pinned here, and was not read')} {said}".rstrip()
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
