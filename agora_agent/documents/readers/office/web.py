"""HTML, as books and e-mails hold it."""

import base64
import re
from collections.abc import Mapping

import lxml.html
from lxml import etree

from agora_agent.documents.blocks import Block
from agora_agent.documents.readers.office import asides
from agora_agent.documents.readers.office.conversion import convert
from agora_agent.documents.readers.office.fields import box
from agora_agent.documents.readers.office.package import Element
from agora_agent.documents.readers.symbols import in_unicode

_MARKS = {
    b"sup": asides.RAISED,
    b"sub": asides.LOWERED,
    b"del": asides.labelled("deleted"),
    b"ins": asides.labelled("inserted"),
}
_MARKED = re.compile(rb"(<(sup|sub|del|ins)(?:\s[^<>]*)?(?<!/)>)|</(sup|sub|del|ins)>")
_SHORT_SPAN = re.compile(rb"<span(\s[^<>]*)(?<!/)>[^<]{1,12}</span>")
_CLASSES = re.compile(rb"""class=["']([^"']*)""")
_CLASS_SELECTOR = re.compile(rb"\.([\w-]+)\s*,")
_POSITION = re.compile(
    rb"(vertical-align:\s*super|(?<![\w-])top:\s*-0?\.[2-6]\d*em)|vertical-align:\s*sub|(?<![\w-])top:\s*0?\.[2-6]\d*em"
)
# anydoc runs these together, so that two lines of figures would become one number.
_BLOCK_EDGE = re.compile(
    rb"</?(?:div|center|d[dlt]|summary|details|address|article|aside|section|header|footer|main|nav"
    rb"|figure|figcaption|form|fieldset|legend)(?:\s[^<>]*)?>"
)
# The parser stops at these, and mailing lists and gateways add their words after them.
_END = re.compile(r"</(?:html|body)\s*>", re.IGNORECASE)
INLINE_PICTURE = re.compile(r"data:(image/[\w+.-]+);base64,([\w+/\s]+)")
_ICON_WIDTH = re.compile(r"[0-4]?\d(?:px)?")
ON_THE_WEB = "Picture on the web"
_FONT = re.compile(r"""font-family:\s*["']?([\w ]+)""")
_NAME = re.compile(r"[a-z][a-z0-9]*")
_KEPT_ATTRIBUTES = {"href", "colspan", "rowspan", "start", "type", "style", "class"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# anydoc reads HTML only as the chapter of a book.
_BOOK = {
    "mimetype": "application/epub+zip",
    "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
    '<rootfiles><rootfile full-path="book.opf"/></rootfiles></container>',
    "book.opf": '<package xmlns="http://www.idpf.org/2007/opf"><manifest>'
    '<item id="a" href="a.xhtml" media-type="application/xhtml+xml"/></manifest>'
    '<spine><itemref idref="a"/></spine></package>',
}


def positions_in(styles: bytes) -> dict[bytes, bytes]:
    """The tag that each class of a style sheet stands for."""
    found: dict[bytes, bytes] = {}
    for rule in styles.split(b"}"):
        selectors, _, settings = rule.rpartition(b"{")
        if tag := _position(settings):
            found |= dict.fromkeys(_CLASS_SELECTOR.findall(selectors + b","), tag)
    return found


def _position(settings: bytes) -> bytes:
    found = _POSITION.search(settings)
    return b"" if not found else b"sup" if found[1] else b"sub"


def mark_html(page: bytes, classes: Mapping[bytes, bytes]) -> bytes:
    """`classes` is from `positions_in`. Many programs raise text by a style, and not by its tag."""

    def tagged(span: re.Match[bytes]) -> bytes:
        names = b" ".join(_CLASSES.findall(span[1])).split()
        tag = _position(span[1]) or next(filter(None, map(classes.get, names)), b"")
        return b"<%s>%s</%s>" % (tag, span[0], tag) if tag else span[0]

    def marked(tag: re.Match[bytes]) -> bytes:
        text = _MARKS[tag[2]].start if tag[1] else _MARKS[tag[3]].end
        return text.encode("ascii", "xmlcharrefreplace")

    return _BLOCK_EDGE.sub(rb"<p/>\g<0><p/>", _MARKED.sub(marked, _SHORT_SPAN.sub(tagged, page)))


def inline_pictures(html: str) -> list[tuple[str, bytes]]:
    """The type and bytes of each picture that is spelled out in the page."""
    found = ((kind, "".join(data.split())) for kind, data in INLINE_PICTURE.findall(html))
    return [(kind, base64.b64decode(data + "==")) for kind, data in found if len(data) % 4 != 1]


def _stand_in(element: Element) -> str:
    if element.tag == "input":
        kind = element.get("type", "").lower()
        if kind in ("checkbox", "radio"):
            return box(is_ticked="checked" in element.attrib)
        return "" if kind == "hidden" else f" {element.get('value', '')} "
    description = element.get("alt", "").strip()
    is_fetched = element.get("src", "").startswith("http") and not _ICON_WIDTH.fullmatch(
        element.get("width", "")
    )
    label = ON_THE_WEB if is_fetched and element.tag == "img" else description and "Picture"
    return label and asides.aside(f"{label}{description and ': '}{description}")


def html_blocks(html: str) -> list[Block]:
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(b"<html><body>" + _END.sub("", _NOT_XML.sub("", html)).encode(), parser)
    classes = positions_in("".join(style.text or "" for style in root.iter("style")).encode())
    for element in root.iterfind(".//span[@style]"):
        if (font := _FONT.search(element.get("style", ""))) and element.text:
            element.text = in_unicode(element.text, font[1])
    for element in list(root.iter("img", "input", "head", "script", "style")):
        text = _stand_in(element)
        element.clear(keep_tail=True)
        element.tag, element.text = "span", text
    # A table that holds tables is a page's layout, and in Markdown would be one long cell.
    layout = {
        outer for table in root.iter("table") for outer in table.iterancestors("table", "tr", "td", "tbody")
    }
    layout |= {cell for row in layout if row.tag == "tr" for cell in row}
    layout |= {
        part for body in layout if body.tag in ("table", "tbody") for row in body for part in (row, *row)
    }
    for element in root.iter(etree.Element):
        if element in layout:
            element.tag = "div"
        elif not _NAME.fullmatch(str(element.tag)):  # Such as Outlook's <o:p>.
            element.tag = "span"
        kept = {name: value for name, value in element.items() if name in _KEPT_ATTRIBUTES}
        element.attrib.clear()
        element.attrib.update(kept)
    page = mark_html(etree.tostring(root), classes)
    return convert(asides.zipped({**_BOOK, "a.xhtml": page}), "epub")[0]
