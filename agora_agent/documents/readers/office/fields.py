"""Word's fields that save no result, so that only their settings say what a reader sees."""

import re
from collections.abc import Sequence

from agora_agent.documents.blocks import Block, Parsed, Part, Picture
from agora_agent.documents.contents import Omission
from agora_agent.documents.readers.office.asides import aside, left_out
from agora_agent.documents.readers.office.conversion import count_in
from agora_agent.documents.readers.symbols import in_unicode

# In a .doc or .rtf form, the choice that stands for "as the form came".
UNCHANGED = 25
_SYMBOL = re.compile(r'\s*SYMBOL\s+(\d{1,5})\b(?:[^"]*\\f\s*"([^"]*)")?')
_FORMULA = re.compile(r"\s*EQ\s")
# A reading aid over Japanese or Chinese characters is stored as a formula.
_GUIDED = re.compile(r"\\up ?\d+\(([^()]*)\)[,;]([^()]*)\)")
_UNREAD_FORMULA = aside("A formula, which was not read")
UNREAD_CONTROL = aside("A form's control, which was not read")
_BUTTON = re.compile(r"\s*MACROBUTTON\s+\S+\s(.*)")


def box(*, is_ticked: bool) -> str:
    return "☒" if is_ticked else "☐"


def chosen(entries: Sequence[str], index: int) -> str:
    return entries[index] if 0 <= index < len(entries) else ""


def result_of(code: str) -> str:
    """Empty for a field that saves its own."""
    if symbol := _SYMBOL.match(code):
        return in_unicode(chr(int(symbol[1])), symbol[2] or "")
    if button := _BUTTON.match(code):
        return button[1]
    if not _FORMULA.match(code):
        return ""
    guided = _GUIDED.search(code)
    return f"{guided[2]}({guided[1]})" if guided else _UNREAD_FORMULA


def document(blocks: list[Block], pictures: list[Picture], *lost: Omission, has_arrows: bool) -> Parsed:
    """A text document, with the fields and arrows that could not be read."""
    formulas, controls = (count_in(blocks, each) for each in (_UNREAD_FORMULA, UNREAD_CONTROL))
    reason = "save the document as a PDF to have it seen"
    omissions = [*lost, *left_out(formulas, "formula", reason), *left_out(controls, "form control", reason)]
    omissions += [Omission(f"Its arrows between shapes were left out: {reason}.")] * has_arrows
    return Parsed([Part([*blocks], pictures=pictures)], omissions)
