"""The data of an XFA form, which is kept as XML beside the pages. Those may say only "Please wait"."""

import ctypes
from collections.abc import Iterator
from typing import Any

from lxml import etree
from pypdfium2 import PdfDocument, raw

from agora_agent.documents.blocks import Paragraph, Parsed, Part, aside
from agora_agent.documents.contents import Omission

_DATA = "{http://www.xfa.org/schema/xfa-data/1.0/}data"
# Longer values are pictures, in base64.
_MAX_UNSPACED_CHARS = 2000


def form_data(document: PdfDocument) -> Parsed:
    xml = b"".join(_packet(document, index) for index in range(raw.FPDF_GetXFAPacketCount(document)))
    root = etree.fromstring(xml or b"<none/>", etree.XMLParser(recover=True, resolve_entities=False))
    lines = [line for data in ([] if root is None else root.iter(_DATA)) for line in _fields(data, "")]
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


def _fields(group: Any, path: str) -> Iterator[str]:
    for element in group.iterchildren(etree.Element):
        name = path + element.tag.rpartition("}")[2]
        value = " ".join((element.text or "").split())
        if len(value) > _MAX_UNSPACED_CHARS and value.count(" ") < len(value) / 50:
            value = aside("a picture, which was not read")
        if value := " ".join(filter(None, [value, *(element.tail or "").split()])):
            yield f"{aside('Field')} {name}: {value}"
        yield from _fields(element, f"{name}.")
