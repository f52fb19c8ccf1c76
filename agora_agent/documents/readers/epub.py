"""EPUB books."""

import re
from html import unescape
from urllib.parse import unquote, urljoin

from lxml import etree

from agora_agent.documents.blocks import Heading, Parsed, Part, Picture, Source
from agora_agent.documents.readers.office.asides import left_out
from agora_agent.documents.readers.office.flow import blocks
from agora_agent.documents.readers.office.house_style import settle
from agora_agent.documents.readers.office.package import Element, Package, attribute, name_of, opened
from agora_agent.documents.readers.office.web import Page, parse_html, picture_label
from agora_agent.errors import AgentError

_ENCRYPTION = "META-INF/encryption.xml"
_PAGE = re.compile(r"\.(?:x?html?|xml)$", re.IGNORECASE)
_ENTITY = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);)[A-Za-z]\w*;")


def check(source: Source) -> None:
    with opened(source) as package:
        _refuse_protected(package)
        package.xml("META-INF/container.xml")


def read(source: Source) -> Parsed:
    with opened(source) as package:
        _refuse_protected(package)
        listing = attribute(next(package.xml("META-INF/container.xml").iter("{*}rootfile")), "full-path")
        root, book = package.xml(listing), Part([])
        if title := root.findtext("{*}metadata//{*}title"):
            book.blocks.append(Heading(title))
        parts = {each.get("id"): _part(listing, each.get("href", "")) for each in root.iterfind("*/{*}item")}
        chapters = [parts.get(each.get("idref"), "") for each in root.iterfind("{*}spine/{*}itemref")]
        for chapter in filter(package.__contains__, chapters):
            book.blocks += blocks(_page(package, chapter, book.pictures).items())
        missing = sum(chapter not in package for chapter in chapters)
    return settle(Parsed([book], left_out(missing, "chapter", "the book lists what it does not hold")))


def _part(base: str, address: str) -> str:
    return unquote(urljoin(base, address))


def _page(package: Package, part: str, pictures: list[Picture]) -> Page:
    def label_of(image: Element) -> str:
        stored = _part(part, image.get("src") or attribute(image, "href"))
        if stored not in package:
            return picture_label(image)
        return package.picture(stored, image.get("alt", ""), pictures)

    data = package.read(part)
    try:
        root = package.parse(_ENTITY.sub(_character, data))
    except etree.XMLSyntaxError:
        root = parse_html(data.decode(errors="replace"))
    for element in root.iter("{http://www.w3.org/1999/xhtml}*", "{*}title", "{*}style"):
        element.tag = name_of(element)
    linked = (_part(part, each.get("href", "")) for each in root.iter("link"))
    sheet = "".join(package.read(each).decode(errors="replace") for each in linked if each in package)
    return Page(root, sheet, label_of, is_book=True)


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
