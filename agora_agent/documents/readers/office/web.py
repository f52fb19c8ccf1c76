"""HTML, as books and e-mails hold it."""

import base64
import re
import sys
from collections.abc import Callable, Iterator

import lxml.html
from lxml import etree

from agora_agent.documents.blocks import Block, Paragraph, aside
from agora_agent.documents.readers.office import css, formulas
from agora_agent.documents.readers.office.asides import too_complex
from agora_agent.documents.readers.office.flow import BODY, Flow, Item, Line, Role, blocks, flat, prefixed
from agora_agent.documents.readers.office.grids import MAX_COLUMNS, Cell, spanning, table
from agora_agent.documents.readers.office.lists import spelled
from agora_agent.documents.readers.office.looks import BLACK, Look
from agora_agent.documents.readers.office.package import Element, attribute, name_of
from agora_agent.documents.readers.office.word import box

ON_THE_WEB = "Picture on the web"
INLINE_PICTURE = re.compile(r"data:(image/[\w+.-]+);base64,([\w+/\s]+)")
_BLOCKS = {
    "p",
    "div",
    "center",
    "dd",
    "dl",
    "dt",
    "summary",
    "details",
    "address",
    "article",
    "aside",
    "section",
}
_BLOCKS |= {"header", "footer", "main", "nav", "figure", "figcaption", "form", "fieldset", "legend", "hgroup"}
_BLOCKS |= {"table", "caption", "thead", "tbody", "tfoot", "tr", "td", "th", "text"}
_ROLES = dict.fromkeys(_BLOCKS, BODY) | {f"h{level}": Role(level) for level in range(1, 7)}
_ROLES["pre"] = Role(is_code=True)
_NOT_TEXT = {"title", "script", "style", "template", "o:officedocumentsettings", "w:worddocument"}
_LISTS = ("ul", "ol", "menu")
_OWN_LINE = re.compile("block|flex|grid|table|list-item")
# Each tag that is left open nests all that follows it, as deep as the parser allows.
_MAX_CALLS = 10_000
_CHANGES = {"del": "deleted", "ins": "inserted"}
# The parser stops at these, and mailing lists and gateways add their words after them.
_END = re.compile(r"</(?:html|body)\s*>", re.IGNORECASE)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SPACES = re.compile(r"[\t\r\n][ \t\r\n]*| [ \t\r\n]+")
_ICON_WIDTH = re.compile(r"[0-4]?\d(?:px)?")


def parse_html(html: str) -> Element:
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(b"<html>" + _END.sub("", _NOT_XML.sub("", html)).encode(), parser)
    if any("Excessive depth" in error.message for error in parser.error_log):
        raise too_complex()
    return root


def html_blocks(html: str) -> list[Block]:
    """The document that they go into must then be settled."""
    return list(blocks(Page(parse_html(html)).items()))


def inline_pictures(html: str) -> list[tuple[str, bytes]]:
    """The type and bytes of each picture that is spelled out in the page."""
    found = ((kind, "".join(data.split())) for kind, data in INLINE_PICTURE.findall(html))
    return [(kind, base64.b64decode(data + "==")) for kind, data in found if len(data) % 4 != 1]


def picture_label(image: Element) -> str:
    description = image.get("alt", "").strip()
    is_fetched = image.get("src", "").startswith("http") and not _ICON_WIDTH.fullmatch(image.get("width", ""))
    label = ON_THE_WEB if is_fetched else description and "Picture"
    return label and aside(f"{label}{description and ': '}{description}")


class Page:
    def __init__(
        self,
        root: Element,
        sheet: str = "",
        label_of: Callable[[Element], str] = picture_label,
        *,
        is_book: bool = False,
    ) -> None:
        """Its tags must have no namespace. `sheet` has the style sheets that it links."""
        self._root, self._label_of = root, label_of
        self._styles = css.settings_in(root, sheet + "".join(each.text or "" for each in root.iter("style")))
        # Outside a book, a table that holds tables and has no header is layout, and would be one long cell.
        tables = () if is_book else root.iter("table")
        self._layout = {outer for inner in tables for outer in inner.iterancestors("table")}
        self._layout -= {each for each in self._layout if each.xpath("tr/th | thead/tr/th | tbody/tr/th")}
        self._keeps_lines = False
        # The number of each list's last item.
        self._counts: dict[Element, int] = {}

    def items(self) -> list[Item]:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, _MAX_CALLS))
        try:
            return self._items(self._root, self._look(self._root, Look(BLACK)))
        finally:
            sys.setrecursionlimit(limit)

    def _items(self, holder: Element, look: Look) -> list[Item]:
        self._walk(holder, look, flow := Flow())
        return flow.take()

    def _look(self, element: Element, outer: Look) -> Look:
        return css.look_of(element, self._styles[element], outer) if element in self._styles else outer

    def _write(self, text: str | None, look: Look, flow: Flow) -> None:
        if text and not self._keeps_lines:
            text = _SPACES.sub(" ", text)
            text = text.lstrip(" ") if not flow.runs or flow.runs[-1][0][-1] in " \n" else text
        flow.write(text or "", look)

    def _walk(self, holder: Element, look: Look, flow: Flow) -> None:
        outer, settings = self._keeps_lines, self._styles.get(holder, {})
        if spacing := settings.get("white-space"):
            self._keeps_lines = spacing.startswith("pre")
        self._write(settings.get("before", "") + (holder.text or ""), look, flow)
        for each in holder:
            if each.tag not in _NOT_TEXT:
                self._add(each, self._look(each, look), flow)
            self._write(each.tail, look, flow)
        self._write(settings.get("after"), look, flow)
        self._keeps_lines = outer

    def _add(self, element: Element, look: Look, flow: Flow) -> None:
        match name_of(element):
            case "table" if element not in self._layout:
                flow.add(self._table(element, look))
            case "tr" if len(element) > 1:
                flow.add(self._layout_row(element, look))
            case name if name in _ROLES:
                self._block(element, look, flow, _ROLES[name] if any(_ROLES[name]) else flow.role)
            case "br":
                flow.write("\n")
            case "a" if address := element.get("href", "").strip():
                self._link(element, address, look, flow)
            case name if name in _LISTS:  # Mail programs put one list straight into another.
                is_inner = name_of(next(element.iterancestors())) in _LISTS
                flow.add(prefixed(self._items(element, look), "  " if is_inner else ""))
            case "li":
                flow.add(prefixed(self._items(element, look), self._marker(element)))
            case "rt" if not element.xpath("ancestor::ruby//rp"):
                self._write(f"({''.join(map(str, element.itertext()))})", look, flow)
            case "blockquote":
                flow.add(prefixed(self._items(element, look), "> "))
            case "hr":
                flow.add([Paragraph("---")])
            case "img" | "image":
                flow.write(self._label_of(element), look.for_aside())
            case "input" if (kind := element.get("type", "").lower()) != "hidden":
                is_box, value = kind in ("checkbox", "radio"), f" {element.get('value', '')} "
                self._write(box(is_ticked="checked" in element.attrib) if is_box else value, look, flow)
            case "select":
                chosen = element.findall(".//option[@selected]") or element.findall(".//option")[:1]
                self._write(f" {', '.join(each.text or '' for each in chosen)} ", look, flow)
            case "math":
                flow.write(formulas.from_mathml(element), look.for_aside())
            case name:
                self._inline(element, look.changed(_CHANGES[name]) if name in _CHANGES else look, flow)

    def _block(self, element: Element, look: Look, flow: Flow, role: Role) -> None:
        if flow.runs:
            flow.end(flow.role)
        outer, flow.role = flow.role, role
        self._walk(element, look, flow)
        if flow.runs:
            flow.end(role)
        flow.role = outer

    def _inline(self, element: Element, look: Look, flow: Flow) -> None:
        """Its style may give it a line or a box of its own, which parts its figures from its neighbour's."""
        display = self._styles.get(element, {}).get("display", "")
        if _OWN_LINE.match(display):
            self._block(element, look, flow, flow.role)
            return
        gap = " " if display.startswith("inline-") or element.tag == "button" else ""
        self._write(gap, look, flow)
        self._walk(element, look, flow)
        self._write(gap, look, flow)

    def _link(self, element: Element, address: str, look: Look, flow: Flow) -> None:
        count, words = len(flow.runs), "".join(map(str, element.itertext())).strip()
        if ":" in address or address.startswith(("www.", "/")):
            self._inline(element, look._replace(link=address), flow)
            flow.write("" if words or len(flow.runs) != count else f" {address} ", look)
        else:  # A note's number must not join the word or figure before it.
            is_note = words.isdecimal() and count and not flow.runs[-1][0][-1].isspace()
            self._inline(element, look._replace(link="#", position="sup" if is_note else look.position), flow)

    def _marker(self, item: Element) -> str:
        listing = next(item.iterancestors(*_LISTS), item)
        if listing.tag != "ol":
            return "- "
        step = -1 if "reversed" in listing.attrib else 1
        if listing not in self._counts:
            self._counts[listing] = _number(listing, "start", len(listing) if step < 0 else 1) - step
        self._counts[listing] = _number(item, "value", self._counts[listing] + step)
        digits = item.get("type") or listing.get("type") or css.digits(self._styles.get(listing, {}))
        return f"{spelled(self._counts[listing], digits[:1])}. "

    def _table(self, element: Element, look: Look) -> list[Item]:
        rows: list[list[Cell]] = []
        header_rows, outside = 0, Flow()
        # The last row that a cell from above covers, by column.
        covered: dict[int, int] = {}
        for row, own in self._rows(element, look, outside):
            cells: list[Cell] = []
            for each, inner in row:
                while covered.get(len(cells), -1) >= len(rows):
                    cells.append(Cell(is_merged=True))
                fill = css.fill(self._styles.get(each, {})) or css.fill(self._styles.get(own, {})) or ""
                spanned = spanning(Cell(self._items(each, inner), fill), _number(each, "colspan", 1))
                last = len(rows) + _number(each, "rowspan", 1) - 1
                covered |= dict.fromkeys(range(len(cells), len(cells) + len(spanned)), last)
                cells += spanned if len(cells) < MAX_COLUMNS else spanned[:1]
            rest = range(len(cells), len(covered))
            cells += [Cell(is_merged=covered.get(at, -1) >= len(rows)) for at in rest]
            is_head = all(each.tag == "th" for each, _ in row) or own.xpath("parent::thead")
            if is_head and header_rows == len(rows):
                header_rows += 1
            rows.append(cells)
        return [*outside.take(), *table(rows, header_rows)]

    def _layout_row(self, row: Element, look: Look) -> list[Item]:
        """Cells of one line each stay side by side, so that an amount stays with its label."""
        outside = Flow()
        cells = [self._items(*cell) for own, _ in self._rows(row, look, outside) for cell in own]
        items = [item for cell in cells for item in cell]
        are_lines = all(isinstance(item, Line) and item.role == BODY for item in items)
        if are_lines and len(items) == sum(map(bool, cells)) > 1:
            items = [Paragraph(" | ".join(flat(cell, "all") for cell in cells).strip(" |"))]
        return [*outside.take(), *items]

    def _rows(
        self, holder: Element, look: Look, outside: Flow
    ) -> Iterator[tuple[list[tuple[Element, Look]], Element]]:
        """Each row's cells with their looks, and the row. Other text, such as a caption, goes `outside`."""
        cells = []
        self._write(holder.text, look, outside)
        for each in sorted(holder, key=lambda each: each.tag == "tfoot"):
            own = self._look(each, look)
            if each.tag in ("td", "th"):
                cells.append((each, own))
            elif next(each.iter("td", "th"), None) is not None:
                yield from self._rows(each, own, outside)
            elif each.tag not in _NOT_TEXT:
                self._add(each, own, outside)
            self._write(each.tail, look, outside)
        if cells:
            yield cells, holder


def _number(element: Element, name: str, otherwise: int) -> int:
    found = re.match(r"\s*-?\d{1,9}", attribute(element, name))
    return int(found[0]) if found else otherwise
