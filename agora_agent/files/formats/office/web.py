"""HTML, as books and e-mails hold it."""

import re

import lxml.html
from lxml import etree

from agora_agent.files.formats.office import markdown
from agora_agent.files.formats.office.package import remove

_MARKS = {
    b"sup": markdown.RAISED,
    b"sub": markdown.LOWERED,
    b"del": markdown.labelled("deleted"),
    b"ins": markdown.labelled("inserted"),
}
_MARKED = re.compile(rb"(<(sup|sub|del|ins)(?:\s[^<>]*)?(?<!/)>)|</(sup|sub|del|ins)>")
_ANCHOR = re.compile(r'<a id="[^"]*"></a>\n?')
_NAME = re.compile(r"[a-z][a-z0-9]*")
_KEPT_ATTRIBUTES = {"href", "colspan", "rowspan", "start", "type", "style"}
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


def mark_html(page: bytes) -> bytes:
    def marked(tag: re.Match[bytes]) -> bytes:
        text = _MARKS[tag[2]].start if tag[1] else _MARKS[tag[3]].end
        return text.encode("ascii", "xmlcharrefreplace")

    return _MARKED.sub(marked, page)


def without_anchors(text: str) -> str:
    return _ANCHOR.sub("", text)


def html_as_markdown(html: str) -> str:
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(b"<html>" + _NOT_XML.sub("", html).encode(), parser)
    for element in list(root.iter("img", "head", "script", "style")):
        description = element.get("alt", "").strip()
        remove(element, markdown.aside(f"Picture: {description}") if description else "")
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
    page = mark_html(etree.tostring(root))
    return markdown.paragraphs(
        without_anchors(markdown.convert(markdown.zipped({**_BOOK, "a.xhtml": page}), "epub"))
    )
