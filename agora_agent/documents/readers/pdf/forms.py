"""A form's fields and their values, under the words that are printed beside them."""

import ctypes
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pypdfium2 import PdfDocument, raw

from agora_agent.documents.blocks import Paragraph, Parsed, Part, aside
from agora_agent.documents.contents import Omission
from agora_agent.documents.readers.pdf.annotations import annotations_on, box_of, string_of
from agora_agent.documents.readers.pdf.page import Box
from agora_agent.documents.readers.pdf.words import Characters, tidy

_CHOICES = {raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX}
_BUTTONS = {raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON}
# As a form's editor makes them up: "Text1", "f1_02[0]", "undefined".
_GENERATED_NAME = re.compile(r"\d|^undefined|^$")
# In points.
_WORD_GAP, _BESIDE_A_BUTTON, _ABOVE = 9, 24, 20
_MAX_LABEL_CHARS = 120
_XFA_DATA = "{http://www.xfa.org/schema/xfa-data/1.0/}data"
# Longer values are pictures, in base64.
_MAX_UNSPACED_CHARS = 2000


def fields_on(characters: Characters) -> list[str]:
    """A line for each that has a value."""
    with annotations_on(characters.page) as annotations:
        widgets = [each for kind, each in annotations if kind == raw.FPDF_ANNOT_WIDGET]
        form = characters.page.formenv
        return _fields(form, widgets, characters) if form and widgets else []


def _fields(form: Any, widgets: list[Any], characters: Characters) -> list[str]:
    labels = _Labels(characters, [box_of(widget) for widget in widgets])
    buttons = [box_of(each) for each in widgets if raw.FPDFAnnot_GetFormFieldType(form, each) in _BUTTONS]
    by_name = defaultdict(list)
    for widget in widgets:
        by_name[string_of(raw.FPDFAnnot_GetFormFieldName, form, widget)].append(widget)
    lines = []
    for name, group in by_name.items():
        kind, box = raw.FPDFAnnot_GetFormFieldType(form, group[0]), box_of(group[0])
        if kind in _BUTTONS and (len(group) > 1 or kind == raw.FPDF_FORMFIELD_RADIOBUTTON):
            value, printed = _chosen(form, group, labels)
        elif kind in _BUTTONS:
            value = "ticked" if _is_on(group[0]) else "not ticked"
            printed = labels.of_button(box, buttons)
        else:
            value = _selected(form, group[0]) if kind in _CHOICES else ""
            value = value or string_of(raw.FPDFAnnot_GetFormFieldValue, form, group[0])
            printed = labels.left_of(box) or labels.above(box)
        if value:
            tooltip = string_of(raw.FPDFAnnot_GetFormFieldAlternateName, form, group[0])
            lines.append(f"{aside('Field')} {_title(name, tooltip, printed)}: {value}")
    return lines


def _title(name: str, tooltip: str, printed: str) -> str:
    """The words beside a field may be another's, so a name that means something is given too."""
    if tooltip and tooltip != name:
        return tooltip
    if printed and not _GENERATED_NAME.search(name) and name.casefold() not in printed.casefold():
        return f"{printed} ({name})"
    return printed or name


def _chosen(form: Any, buttons: list[Any], labels: "_Labels") -> tuple[str, str]:
    """The words beside the chosen button, and those that introduce the group."""
    boxes = [box_of(button) for button in buttons]
    words, title = labels.of_group(boxes)
    for button, word in zip(buttons, words, strict=True):
        if _is_on(button):
            return word or string_of(raw.FPDFAnnot_GetFormFieldExportValue, form, button), title
    return "none chosen", title


def _is_on(button: Any) -> bool:
    """By the state that is drawn, and failing that by the value."""
    state = string_of(raw.FPDFAnnot_GetStringValue, button, b"AS")
    return (state or string_of(raw.FPDFAnnot_GetStringValue, button, b"V")) not in ("", "Off")


def _selected(form: Any, widget: Any) -> str:
    options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
    chosen = (index for index in options if raw.FPDFAnnot_IsOptionSelected(form, widget, index))
    return ", ".join(string_of(raw.FPDFAnnot_GetOptionLabel, form, widget, index) for index in chosen)


class _Labels:
    """The printed words that a reader takes for a field's label."""

    def __init__(self, characters: Characters, fields: list[Box]) -> None:
        self._fields = fields
        self._phrases = _phrases(characters)

    def left_of(self, box: Box) -> str:
        return self._beside(box, -1)[1]

    def above(self, box: Box) -> str:
        found = [
            (phrase.bottom - box.top, phrase.left, words)
            for phrase, words in self._phrases
            if -_WORD_GAP < phrase.bottom - box.top < _ABOVE
            and phrase.left < box.right
            and phrase.right > box.left
        ]
        return min(found)[2] if found else ""

    def of_button(self, box: Box, buttons: list[Box]) -> str:
        """The buttons of one line have their words on the same side."""
        line = [each for each in buttons if each.is_level_with(box)] or [box]
        left, right = (max(self._beside(each, side)[0] for each in line) for side in (-1, 1))
        if math.inf == left == right:
            left, right = (self._beside(box, side)[0] for side in (-1, 1))
        return self._beside(box, 1 if right < min(left, _BESIDE_A_BUTTON) or left == math.inf else -1)[1]

    def of_group(self, boxes: list[Box]) -> tuple[list[str], str]:
        """Each button's words, all from the same side, and the words that introduce them."""
        left, right = ([self._beside(box, side) for box in boxes] for side in (-1, 1))
        first = max(boxes, key=lambda box: (round(box.top / _WORD_GAP), -box.left))
        if max(right)[0] <= max(left)[0]:
            return [words for _, words in right], self.left_of(first) or self.above(first)
        return [words for _, words in left], ""

    def _beside(self, box: Box, side: int) -> tuple[float, str]:
        """The nearest phrase on that side and its distance, unless another field comes first."""

        def gap(other: Box) -> float:
            return other.left - box.right if side > 0 else box.left - other.right

        others = [*self._phrases, *((field, "") for field in self._fields if field != box)]
        found = [
            (gap(other), words) for other, words in others if other.is_level_with(box) and gap(other) > -4
        ]
        distance, words = min(found, default=(math.inf, ""))
        return (distance, words) if words else (math.inf, "")


def _phrases(characters: Characters) -> list[tuple[Box, str]]:
    """Words that follow each other on a line. A wide gap, a line to write on or a printed box parts them."""
    phrases: list[tuple[Box, str]] = []
    for word in re.finditer(r"[^\s_☐☒☑]+", characters.text):
        box = Box.around(
            Box(*characters.text_page.get_charbox(at, loose=True)) for at in (word.start(), word.end() - 1)
        )
        if phrases and (last := phrases[-1][0]).is_level_with(box) and abs(box.left - last.right) < _WORD_GAP:
            phrases[-1] = last._replace(right=box.right), f"{phrases[-1][1]} {word[0]}"
        else:
            phrases.append((box, word[0]))
    return [(box, text[-_MAX_LABEL_CHARS:]) for box, words in phrases if (text := tidy(words).strip(" .:"))]


def xfa_data(document: PdfDocument) -> Parsed:
    """An XFA form keeps its values as XML beside the pages, which may say only "Please wait"."""
    from lxml import etree

    xml = b"".join(_packet(document, index) for index in range(raw.FPDF_GetXFAPacketCount(document)))
    root = etree.fromstring(xml or b"<none/>", etree.XMLParser(recover=True, resolve_entities=False))
    lines = [
        line for data in ([] if root is None else root.iter(_XFA_DATA)) for line in _xfa_fields(data, "")
    ]
    parsed = Parsed([Part([Paragraph("\n".join(lines))], "attachment", name="form data")] if lines else [])
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        found = "Only the values in its fields could be read" if lines else "No values were found in it"
        parsed.omissions.append(
            Omission(f"This is an XFA form. {found}. For its wording, print it to a new PDF.")
        )
    return parsed


def _packet(document: PdfDocument, index: int) -> bytes:
    raw.FPDF_GetXFAPacketContent(document, index, None, 0, size := ctypes.c_ulong())
    raw.FPDF_GetXFAPacketContent(
        document, index, data := ctypes.create_string_buffer(size.value), len(data), size
    )
    return data.raw


def _xfa_fields(group: Any, path: str) -> Iterator[str]:
    for element in group.iterchildren("{*}*"):
        name = path + element.tag.rpartition("}")[2]
        value = " ".join((element.text or "").split())
        if len(value) > _MAX_UNSPACED_CHARS and value.count(" ") < len(value) / 50:
            value = aside("a picture, which was not read")
        if value := " ".join(filter(None, [value, *(element.tail or "").split()])):
            yield f"{aside('Field')} {name}: {value}"
        yield from _xfa_fields(element, f"{name}.")
