"""A zip of XML parts, as Office Open XML, OpenDocument and EPUB are."""

import posixpath
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, TypeAlias
from urllib.parse import unquote

from lxml import etree

from agora_agent.documents.blocks import Picture, Source
from agora_agent.documents.formats import ODS, XLSX
from agora_agent.documents.readers.office.asides import aside, too_complex, zipped
from agora_agent.documents.refusals import locked

Element: TypeAlias = etree._Element
_MEDIA = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".emf", ".wmf", ".svg", ".svm", ".webp")
MAX_XML_BYTES = 100 * 1024 * 1024
BATCH_BYTES = 2 * 1024 * 1024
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
        """The part's tree. Changes to it are in `repacked`."""
        if part.lower() not in self._trees:
            self._trees[part.lower()] = self.parse(self.read(part))
        return self._trees[part.lower()]

    def parse(self, data: bytes) -> Element:
        return etree.fromstring(data, self._parser)

    def set_xml(self, part: str, root: Element) -> None:
        self._trees[part.lower()] = root

    def batches(self, part: str, holder: str) -> Iterator[Element]:
        """The part as several trees, each with the next few megabytes of its `holder`'s children."""
        parser = etree.XMLPullParser(("start",), tag="{*}" + holder, **_PARSING)
        parent = None
        with self.open(part) as file:
            while data := file.read(BATCH_BYTES):
                # The parser may still be inside the last child.
                if parent is not None and (whole := parent[:-1]):
                    root = parent.getroottree().getroot()
                    batch = etree.Element(root.tag, dict(root.attrib), root.nsmap)
                    etree.SubElement(batch, parent.tag).extend(whole)
                    del whole
                    yield batch
                parser.feed(data)
                parent = (
                    next((found for _, found in parser.read_events()), None) if parent is None else parent
                )
        yield parser.close()

    def stream(self, part: str, *tags: str) -> Iterator[Element]:
        """Each element with one of these names, whole, and then forgotten."""
        with self.open(part) as file:
            for _, element in etree.iterparse(file, tag=[f"{{*}}{tag}" for tag in tags], **_PARSING):
                yield element
                element.clear()

    def links(self, part: str = "") -> dict[str, Link]:
        """A part's relationships by id, or the package's own."""
        if part not in self._links:
            folder, listing = posixpath.dirname(part), _listing_of(part)
            entries = self.xml(listing) if listing in self else ()
            self._links[part] = {each.get("Id", ""): self._link(folder, each) for each in entries}
        return self._links[part]

    def _link(self, folder: str, entry: Element) -> Link:
        kind, address = entry.get("Type", "").rpartition("/")[2], entry.get("Target", "")
        part = posixpath.normpath(address if address.startswith("/") else f"/{folder}/{address}").lstrip("/")
        part = part if part in self else unquote(part)
        return Link(kind, part if part in self and entry.get("TargetMode") != "External" else "", address)

    def add_fragment(self, part: str, link: Element, fragment: str) -> None:
        """Word keeps what follows an address's "#" on the link itself, where anydoc does not look."""
        if target := self.links(part).get(link_id(link)):
            listing, key = self.xml(_listing_of(part)), next(k for k in link.attrib if "relationships}" in k)
            link.set(key, f"{link_id(link)}#{fragment}")
            entry = {"Id": link_id(link), "Type": "hyperlink", "Target": f"{target.address}#{fragment}"}
            etree.SubElement(listing, listing[0].tag, entry, TargetMode="External")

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

    def rewritten(self, change: Callable[[str, bytes], bytes]) -> bytes:
        return zipped({name: change(name, self.read(part)) for part, name in self._names.items()})

    def repacked(self, *, unused: Sequence[str] = ()) -> bytes:
        """The XML parts as they now are, without those whose names hold one of `unused`."""
        return zipped(
            {
                name: etree.tostring(self._trees[part], encoding="utf-8")
                if part in self._trees
                else self.read(part)
                for part, name in self._names.items()
                if (part.endswith(_XML) or part in self._trees) and not any(word in part for word in unused)
            }
        )


@contextmanager
def opened(source: Source) -> Iterator[Package]:
    """Sheets and Word documents are streamed. Any other is held whole, at about ten times its XML."""
    with zipfile.ZipFile(source.path) as archive:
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


def _listing_of(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _is_encrypted(package: Package) -> bool:
    return b"encryption-data" in package.read("META-INF/manifest.xml")


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str:
    """By its name alone: the strict and the transitional standard differ in their namespaces."""
    for key, value in element.items() if element is not None else ():
        if key == name or key.endswith("}" + name):
            return value
    return ""


def link_id(element: Element) -> str:
    return next((value for key, value in element.items() if "relationships}" in key), "")


def sibling_kind(element: Element, name: str) -> Element:
    """A new element in the namespace of another."""
    return element.makeelement(f"{str(element.tag).rpartition('}')[0]}}}{name}")


def remove(element: Element, text: str = "") -> None:
    """Puts `text` in an element's place. lxml would take the text that follows it away too."""
    write_before(element, text + (element.tail or ""))
    if (parent := element.getparent()) is not None:
        parent.remove(element)


def write_before(element: Element, text: str) -> None:
    if (previous := element.getprevious()) is not None:
        previous.tail = (previous.tail or "") + text
    elif (parent := element.getparent()) is not None:
        parent.text = (parent.text or "") + text


def write_inside(element: Element, start: str, end: str) -> None:
    element.text = start + (element.text or "")
    if len(element):
        element[-1].tail = (element[-1].tail or "") + end
    else:
        element.text += end
