"""A zip of XML parts, as Office Open XML, OpenDocument and EPUB are."""

import posixpath
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, Any, NamedTuple, TypeAlias
from urllib.parse import unquote

from lxml import etree

from agora_agent.documents.blocks import Picture, Source
from agora_agent.documents.formats import ODS, XLSX
from agora_agent.documents.readers.office.asides import aside, too_complex
from agora_agent.documents.refusals import kind_of, locked
from agora_agent.errors import AgentError

Element: TypeAlias = etree._Element
_MEDIA = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".emf", ".wmf", ".svg", ".svm", ".webp")
MAX_XML_BYTES = 100 * 1024 * 1024
BATCH_BYTES = 2 * 1024 * 1024
_MAX_UNPACKED_BYTES, _MAX_ENTRIES = 1024**3, 50_000
_XML = (".xml", ".rels", ".rdf", "mimetype")
_PARSING: dict[str, Any] = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}


class Link(NamedTuple):
    # The last word of the relationship's type, such as "header".
    kind: str
    # A part's name, or "" for something outside the file.
    part: str
    address: str


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        # Part names are not case-sensitive, and some writers part them with backslashes.
        self._names = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        self._trees: dict[str, Element] = {}
        self._pictures: dict[str, Picture] = {}
        self._links: dict[str, dict[str, Link]] = {}
        self._parser: etree.XMLParser = etree.XMLParser(**_PARSING)

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._names

    def read(self, part: str) -> bytes:
        return self._archive.read(self._names[part.lower()])

    def open(self, part: str) -> IO[bytes]:
        return self._archive.open(self._names[part.lower()])

    def xml(self, part: str) -> Element:
        if part.lower() not in self._trees:
            self._trees[part.lower()] = self.parse(self.read(part))
        return self._trees[part.lower()]

    def parse(self, data: bytes) -> Element:
        return etree.fromstring(data, self._parser)

    def batches(self, part: str, holder: str) -> Iterator[tuple[Element, list[Element]]]:
        """The part's root, each time with the next of its `holder`'s children, which are then forgotten."""
        parser = etree.XMLPullParser(("start",), tag="{*}" + holder, **_PARSING)
        parent = None
        with self.open(part) as file:
            while data := file.read(BATCH_BYTES):
                if parent is not None:
                    # The parser may still be inside the last child.
                    yield parent.getroottree().getroot(), (whole := parent[:-1])
                    whole.clear()
                    del parent[:-1]
                parser.feed(data)
                parent = next((found for _, found in parser.read_events()), parent)
        yield parser.close(), [] if parent is None else list(parent)

    def stream(self, part: str, *tags: str) -> Iterator[Element]:
        """Each element with one of these names, whole, and then forgotten."""
        with self.open(part) as file:
            for _, element in etree.iterparse(file, tag=[f"{{*}}{tag}" for tag in tags], **_PARSING):
                yield element
                element.clear()

    def links(self, part: str = "") -> dict[str, Link]:
        """A part's relationships by id, or the package's own."""
        if part not in self._links:
            folder, name = posixpath.split(part)
            listing = posixpath.join(folder, "_rels", f"{name}.rels")
            entries = self.xml(listing) if listing in self else ()
            self._links[part] = {each.get("Id", ""): self._link(folder, each) for each in entries}
        return self._links[part]

    def _link(self, folder: str, entry: Element) -> Link:
        kind, address = entry.get("Type", "").rpartition("/")[2], entry.get("Target", "")
        part = posixpath.normpath(address if address.startswith("/") else f"/{folder}/{address}").lstrip("/")
        part = part if part in self else unquote(part)
        return Link(kind, part if part in self and entry.get("TargetMode") != "External" else "", address)

    def linked(self, part: str, *kinds: str) -> list[str]:
        return [link.part for link in self.links(part).values() if link.kind in kinds and link.part]

    def main_part(self) -> str:
        return self.linked("", "officeDocument")[0]

    def picture(self, part: str, description: str, found: list[Picture]) -> str:
        """Adds a picture to `found`, and gives the words that stand where it is."""
        description = " ".join(description.split())
        if description.lower().endswith(_MEDIA):
            description = ""
        if part not in self:
            return aside(f"A picture that is not stored in the file{description and ': '}{description}")
        if part not in self._pictures:
            label = f"Picture {len(self._pictures) + 1}{description and ': '}{description}"
            self._pictures[part] = Picture(self.read(part), label)
        found.append(self._pictures[part])
        return aside(self._pictures[part].label)


def open_zip(source: Source) -> zipfile.ZipFile:
    """A directory that understates the sizes meets the worker's limit on memory instead."""
    archive = zipfile.ZipFile(source.path)
    entries = archive.infolist()
    if len(entries) > _MAX_ENTRIES or sum(entry.file_size for entry in entries) > _MAX_UNPACKED_BYTES:
        archive.close()
        raise AgentError(
            "too_large",
            f"The {kind_of(source.content_type)} unpacks to more than {_MAX_UNPACKED_BYTES // 1024**3} GB "
            f"or {_MAX_ENTRIES:,} parts. Attach the part that you need.",
        )
    return archive


@contextmanager
def opened(source: Source) -> Iterator[Package]:
    """Sheets and Word documents are streamed. Any other is held whole, at about ten times its XML."""
    with open_zip(source) as archive:
        package = Package(archive)
        is_locked = any(entry.flag_bits & 1 for entry in archive.infolist())
        if is_locked or ("META-INF/manifest.xml" in package and _is_encrypted(package)):
            raise locked(source.content_type)
        xml_bytes = sum(entry.file_size for entry in archive.infolist() if entry.filename.endswith(_XML))
        if xml_bytes > MAX_XML_BYTES and source.content_type not in (XLSX, ODS):
            raise too_complex()
        try:
            yield package
        except etree.XMLSyntaxError as error:
            if "Excessive depth" in str(error):
                raise too_complex() from error
            raise


def _is_encrypted(package: Package) -> bool:
    return b"encryption-data" in package.read("META-INF/manifest.xml")


def name_of(element: Element) -> str:
    return _local_name(str(element.tag))


@lru_cache(maxsize=4096)
def _local_name(name: str) -> str:
    return name.rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str:
    """By its name alone: the strict and the transitional standard differ in their namespaces."""
    for key, value in element.items() if element is not None else ():
        if _local_name(key) == name:
            return value
    return ""


def link_id(element: Element) -> str:
    return next((value for key, value in element.items() if "relationships}" in key), "")
