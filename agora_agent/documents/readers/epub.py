"""EPUB books."""

import re
from functools import partial
from html import unescape
from urllib.parse import unquote, urljoin

from lxml import etree

from agora_agent.documents.blocks import Parsed, Part, Source
from agora_agent.documents.formats import EPUB, Format
from agora_agent.documents.readers.office.conversion import convert
from agora_agent.documents.readers.office.package import Package, attribute, name_of, opened
from agora_agent.documents.readers.office.web import NOT_DISPLAYED, mark_page, parse_html
from agora_agent.errors import AgentError

FORMATS = [Format(EPUB, "epub", kind="EPUB book", zip_entry="mimetype")]

_ENCRYPTION = "META-INF/encryption.xml"
_PAGE = re.compile(r"\.(?:x?html?|xml)$", re.IGNORECASE)
_ENTITY = re.compile(rb"&[A-Za-z]\w*;")


def check(source: Source) -> None:
    with opened(source) as package:
        _refuse_protected(package)
        package.xml("META-INF/container.xml")


def read(source: Source) -> Parsed:
    with opened(source) as package:
        _refuse_protected(package)
        data = package.rewritten(partial(_marked, package))
    blocks, pictures = convert(data, "epub")
    return Parsed([Part([*blocks], pictures=pictures)])


def _marked(package: Package, name: str, data: bytes) -> bytes:
    if name.lower().endswith(".css"):
        return NOT_DISPLAYED.sub("", data.decode("latin-1")).encode("latin-1")
    if not (_PAGE.search(name) and b"<html" in data):
        return data
    try:
        root = package.parse(_ENTITY.sub(_character, data))
    except etree.XMLSyntaxError:
        root = parse_html(data.decode(errors="replace"))
    for element in root.iter("{http://www.w3.org/1999/xhtml}*"):
        element.tag = name_of(element)
    linked = (unquote(urljoin(name, each.get("href", ""))) for each in root.iter("link"))
    mark_page(
        root, "".join(package.read(each).decode(errors="replace") for each in linked if each in package)
    )
    return etree.tostring(root)


def _character(entity: re.Match[bytes]) -> bytes:
    """HTML's names for characters, which an XML parser does not know."""
    return b"".join(b"&#%d;" % ord(each) for each in unescape(entity[0].decode()))


def _refuse_protected(package: Package) -> None:
    """A book that is free to read may still have its fonts scrambled."""
    listed = package.xml(_ENCRYPTION).iter("{*}CipherReference") if _ENCRYPTION in package else ()
    if any(_PAGE.search(attribute(each, "URI")) for each in listed):
        raise AgentError(
            "password_protected", "The EPUB book is copy-protected (DRM). Attach a copy that is not."
        )
