"""HTML, as books and e-mails hold it."""

import base64
import re
from collections.abc import Collection
from itertools import islice

import lxml.html
from lxml import etree

from agora_agent.documents.blocks import Block
from agora_agent.documents.readers.office import asides, css
from agora_agent.documents.readers.office.colours import Look, fill_mark, mark_tree, rgb_of
from agora_agent.documents.readers.office.conversion import convert
from agora_agent.documents.readers.office.fields import box
from agora_agent.documents.readers.office.package import Element, write_inside
from agora_agent.documents.readers.symbols import in_unicode

_MARKS = {
    "sup": asides.RAISED,
    "sub": asides.LOWERED,
    "del": asides.labelled("deleted"),
    "ins": asides.labelled("inserted"),
}
_MAX_RAISED_CHARS = 12
# anydoc runs these together, so that two lines of figures would become one number.
_BLOCKS = ("div", "center", "dd", "dl", "dt", "summary", "details", "address", "article", "aside", "section")
_MORE_BLOCKS = ("header", "footer", "main", "nav", "figure", "figcaption", "form", "fieldset", "legend")
_NOT_TEXT = {"head", "title", "script", "style", "math", "pre", "code"}
# anydoc leaves such text out, and it is to be marked.
NOT_DISPLAYED = re.compile(r"display\s*:\s*none", re.IGNORECASE)
# The parser stops at these, and mailing lists and gateways add their words after them.
_END = re.compile(r"</(?:html|body)\s*>", re.IGNORECASE)
INLINE_PICTURE = re.compile(r"data:(image/[\w+.-]+);base64,([\w+/\s]+)")
_ICON_WIDTH = re.compile(r"[0-4]?\d(?:px)?")
ON_THE_WEB = "Picture on the web"
_FONT = re.compile(r"""["']?([\w ]+)""")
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


def parse_html(html: str) -> Element:
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    return etree.fromstring(b"<html>" + _END.sub("", _NOT_XML.sub("", html)).encode(), parser)


def mark_page(root: Element, sheet: str = "", layout: Collection[Element] = ()) -> None:
    """Writes what its styles and tags say into its text. Its tags must have no namespace."""
    styles = css.settings_in(root, sheet + "".join(each.text or "" for each in root.iter("style")))

    def look_of(element: Element, outer: Look) -> Look:
        settings = styles.get(element, {})
        if element.tag in _NOT_TEXT and not (outer.is_hidden and element.tag in ("pre", "code")):
            outer = Look(paper=outer.paper)
        if element.tag == "mark":
            outer = outer._replace(highlight=rgb_of("yellow"))
        return css.look_of(settings, outer, str(element.tag)) if settings else outer

    for element, settings in styles.items():
        if element.text and (font := _FONT.match(settings.get("font-family", ""))):
            element.text = in_unicode(element.text, font[1])
        if element.tag == "span" and not len(element) and 0 < len(element.text or "") <= _MAX_RAISED_CHARS:
            element.tag = css.position(settings) or "span"
        if style := element.get("style"):
            element.set("style", NOT_DISPLAYED.sub("", style))
    mark_tree(root, Look(), look_of)
    for cell in (each for each in root.iter("td", "th") if each not in layout):
        fills = (css.fill(styles.get(each, {})) for each in (cell, *islice(cell.iterancestors(), 1)))
        words = next((each for each in cell.iter() if (each.text or "").strip()), cell)
        write_inside(words, fill_mark(next(filter(None, fills), "")), "")
    for element in root.iter("style"):
        element.text = NOT_DISPLAYED.sub("", element.text or "")
    for element in list(root.iter(*_MARKS)):
        if len(element) or element.text:
            write_inside(element, *_MARKS[str(element.tag)])
        element.tag = "span"
    for element in layout:
        element.tag = "div"
    for element in list(root.iter(*_BLOCKS, *_MORE_BLOCKS)):
        first, last = element.makeelement("p"), element.makeelement("p")
        first.tail, element.text = element.text, None
        element.insert(0, first)
        element.append(last)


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
    root = parse_html(html)
    sheet = "".join(each.text or "" for each in root.iter("style"))
    for element in list(root.iter("img", "input", "head", "script", "style")):
        del element[:]
        element.tag, element.text = "span", _stand_in(element)
    # A table that holds tables is a page's layout, and in Markdown would be one long cell.
    layout = {
        outer for table in root.iter("table") for outer in table.iterancestors("table", "tr", "td", "tbody")
    }
    layout |= {cell for row in layout if row.tag == "tr" for cell in row}
    layout |= {
        part for body in layout if body.tag in ("table", "tbody") for row in body for part in (row, *row)
    }
    mark_page(root, sheet, layout)
    for element in root.iter(etree.Element):
        if not _NAME.fullmatch(str(element.tag)):  # Such as Outlook's <o:p>.
            element.tag = "span"
        kept = {name: value for name, value in element.items() if name in _KEPT_ATTRIBUTES}
        element.attrib.clear()
        element.attrib.update(kept)
    if root.find("body") is None:
        return []
    return convert(asides.zipped({**_BOOK, "a.xhtml": etree.tostring(root)}), "epub")[0]
