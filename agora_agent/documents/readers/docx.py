"""Word documents since 2007."""

import re
from collections.abc import Iterator
from copy import deepcopy

from lxml import etree

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.readers.office import asides, formulas, ooxml, word
from agora_agent.documents.readers.office.docx_styles import OFF, Styles, fill_of, number_of, value_of
from agora_agent.documents.readers.office.flow import PLAIN, Flow, Item, flat
from agora_agent.documents.readers.office.grids import Cell, spanning, table
from agora_agent.documents.readers.office.looks import WHITE, Look, rgb_of
from agora_agent.documents.readers.office.package import Element, Package, attribute, link_id, name_of, opened
from agora_agent.documents.readers.symbols import in_unicode

_CHANGES = {"ins": "inserted", "del": "deleted", "moveTo": "moved here", "moveFrom": "moved away"}
_SIGNS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOT_TEXT = {"rPr", "pPr", "tcPr", "sdtPr", "sectPr"}
_DRAWINGS = ("{*}drawing", "{*}pict", "{*}object")
_DRAWN = ("{*}txbxContent", "{*}textpath", "{*}control", "{*}blip", "{*}imagedata", "{*}chart", "{*}relIds")
_PAGES = {"first": " of the first page", "even": " of even pages"}
# So many at each end of a comment's range are enough for its quote.
_QUOTED_RUNS = 50
_POWER = re.compile(r"[-−+]?\d{1,3}")

check = ooxml.check


def read(source: Source) -> Parsed:
    with opened(source) as package:
        reader = _Reader(package)
        document = reader.document.parsed(reader.body())
        parts = [reader.main, *package.linked(reader.main, "footnotes", "endnotes")]
        return ooxml.add_attachments(document, source, package, parts)


class _Reader:
    def __init__(self, package: Package) -> None:
        self._package, self.main = package, package.main_part()
        self.document = word.TextDocument()
        self._styles = Styles(package, self.main)
        # The part that is being read, and its open fields.
        self._part = self.main
        self._fields: list[word.Field] = []
        # Notes and comments by kind and id, each with its part, until the text refers to them.
        self._waiting = {
            (name_of(each), attribute(each, "id")): (part, each)
            for part in package.linked(self.main, "footnotes", "endnotes", "comments")
            for each in package.xml(part)
            if attribute(each, "type") in ("", "normal")
        }
        self._numbers: dict[tuple[str, str], str] = {}
        # The words that each comment is on, and the same for those whose range has not ended.
        self._quotes: dict[str, list[str]] = {}
        self._unended: dict[str, list[str]] = {}

    def body(self) -> Iterator[Item]:
        flow, margins, shown = Flow(), {}, {"default"}
        for root, children in self._package.batches(self.main, "body"):
            self._walk(children, self._page(root), flow)
            self.document.has_arrows |= _has_arrows(root)
            self.document.has_covers |= any(map(_is_cover, root.iter("{*}anchor")))
            for each in root.iter("{*}headerReference", "{*}footerReference"):
                margins[link_id(each)] = attribute(each, "type") or "default"
            shown |= {"first"} if _is_on(root, "titlePg") else set()
            yield from flow.take()
        while self._waiting:
            self._refer(*next(iter(self._waiting)), PLAIN, flow)
            yield from flow.take()
        for part in self._package.linked(self.main, "settings") if "even" in margins.values() else ():
            shown |= {"even"} if _is_on(self._package.xml(part), "evenAndOddHeaders") else set()
        for key, pages in margins.items():
            if (link := self._package.links(self.main).get(key)) and link.part:
                root = self._package.xml(link.part)
                items = self._story(link.part, root, self._page(root))
                label = link.kind.capitalize() + _PAGES.get(pages, "")
                self.document.margin(label, items, is_shown=pages in shown)

    def _page(self, root: Element) -> Look:
        """Any shape that floats may lie behind any text."""
        if next(root.iter("{*}anchor", "{*}pict"), None) is not None:
            return Look(paper="")
        return Look(paper=rgb_of(attribute(root.find("{*}background"), "color")) or WHITE)

    def _story(self, part: str, holder: Element, look: Look) -> list[Item]:
        """A text that stands apart, such as a note or a text box."""
        outer, flow = (self._part, self._fields, self._unended), Flow()
        self._part, self._fields, self._unended = part, [], {}
        self._walk(holder, look, flow)
        self._part, self._fields, self._unended = outer
        return flow.take()

    def _write(self, text: str, look: Look, flow: Flow) -> None:
        if self._fields and any(each.is_in_code for each in self._fields):
            return
        for words in self._unended.values():
            words.append(text)
            del words[_QUOTED_RUNS:-_QUOTED_RUNS]
        flow.write(text, word.within(self._fields, text, look) if self._fields else look)

    def _walk(self, elements: Element | list[Element], look: Look, flow: Flow) -> None:
        """What is not known is looked into, so that no wrapper hides its text."""
        for each in elements:
            match name_of(each):
                case name if name in _NOT_TEXT:
                    pass
                case "t" | "delText":
                    self._write(each.text or "", look, flow)
                case "r":
                    self._walk(each, self._look_of(each, look), flow)
                case "p":
                    own, role = self._styles.paragraph(next(each.iterchildren("{*}pPr"), None), look)
                    self._walk(each, own, flow)
                    for words in self._unended.values():
                        words.append(" ")
                    for field in self._fields:  # One that never ends must not take all that follows.
                        field.is_in_code = False
                    if len(flow.runs) != 1 or len(flow.runs[0][0]) > 2 or not _is_drop_cap(each):
                        flow.end(role)
                case "tbl":
                    flow.add(self._table(each, look))
                case name if name in _SIGNS:
                    self._write(_SIGNS[name], look, flow)
                case name if name in _CHANGES:
                    self._walk(each, _changed(each, look), flow)
                case "hyperlink":
                    link = self._package.links(self._part).get(link_id(each))
                    anchor = attribute(each, "anchor")
                    address = (link.address if link else "") + (anchor and f"#{anchor}")
                    self._walk(each, look._replace(link=address), flow)
                case "sdt":
                    self._walk(each, _in_control(each, look), flow)
                case "fldSimple":
                    self._fields.append(word.Field(attribute(each, "instr")))
                    self._walk(each, look, flow)
                    self._end_field(look, flow)
                case "fldChar" if attribute(each, "fldCharType") == "begin":
                    self._fields.append(word.Field(answer=_answer(each), is_in_code=True))
                case "fldChar" if attribute(each, "fldCharType") == "separate" and self._fields:
                    self._fields[-1].is_in_code = False
                case "fldChar" if attribute(each, "fldCharType") == "end":
                    self._end_field(look, flow)
                case "instrText" | "delInstrText" if self._fields:
                    self._fields[-1].code += each.text or ""
                case "footnoteReference" | "endnoteReference" | "commentReference" as name:
                    self._refer(name.removesuffix("Reference"), attribute(each, "id"), look, flow)
                case "commentRangeStart":
                    self._unended[attribute(each, "id")] = self._quotes[attribute(each, "id")] = []
                case "commentRangeEnd":
                    self._unended.pop(attribute(each, "id"), None)
                case _:
                    self._insert(each, look, flow)

    def _insert(self, element: Element, look: Look, flow: Flow) -> None:
        """Symbols, formulas and drawings."""
        match name_of(element):
            case "sym":
                sign = chr(int(attribute(element, "char") or "FFFD", 16))
                self._write(in_unicode(sign, attribute(element, "font")), look._replace(font=""), flow)
            case "ruby":
                base, guide = (ooxml.text_of(element.find("{*}" + name)) for name in ("rubyBase", "rt"))
                self._write(f"{base}({guide})", look, flow)
            case "oMath" | "oMathPara":
                for formula, own in _versions(element, look.for_aside()):
                    self._write(formulas.from_office(formula), own, flow)
            case "control":
                flow.write(self.document.unread("form's control"))
            case "textpath" if words := element.get("string"):
                is_margin = name_of(element.getroottree().getroot()) in ("hdr", "ftr")
                flow.write(f" (watermark: {words}) " if is_margin else f" {words} ")
            case "AlternateContent":
                self._walk(ooxml.alternative(element), look, flow)
            case "txbxContent":
                flow.anchored += self._story(self._part, element, look.for_aside()._replace(paper=""))
            case "blip" | "imagedata" | "chart" | "relIds":
                drawing = next(element.iterancestors("{*}drawing"), element)
                description = ooxml.description_of(next(drawing.iter("{*}docPr"), element.getparent()))
                shown = ooxml.drawn(self._package, self._part, element, description, self.document.pictures)
                if name_of(element) in ("blip", "imagedata"):
                    self._write(flat(shown), look.for_aside(), flow)
                else:
                    flow.anchored += shown
            case "drawing" | "pict" | "object":
                for each in element.iter(*_DRAWN):
                    if next(each.iterancestors(*_DRAWINGS)) is element:
                        self._insert(each, look, flow)
            case _:
                self._walk(element, look, flow)

    def _look_of(self, run: Element, look: Look) -> Look:
        if (settings := next(run.iterchildren("{*}rPr"), None)) is None:
            return look
        look = self._styles.run(settings, look)
        # Converters from PDF raise a power by its position. They also nudge whole lines so.
        if _POWER.fullmatch(run[-1].text or "") and number_of(settings, "position", 0) >= word.MIN_RISE:
            return look._replace(position="sup")
        return look

    def _end_field(self, look: Look, flow: Flow) -> None:
        if self._fields:
            self._write(self._fields.pop().unsaved_result(self.document), look._replace(font=""), flow)

    def _refer(self, kind: str, key: str, look: Look, flow: Flow) -> None:
        if (kind, key) in self._waiting:
            part, element = self._waiting.pop((kind, key))
            items = self._story(part, element, PLAIN)
            if kind == "comment":
                quote = "".join(self._quotes.pop(key, ()))
                flow.comments.append(asides.comment(flat(items), attribute(element, "author"), quote))
            else:
                self._numbers[kind, key] = self.document.note(items)
        flow.write(self._numbers.get((kind, key), ""), look.for_aside())

    def _table(self, element: Element, look: Look) -> list[Item]:
        settings = next(element.iterchildren("{*}tblPr"), element)
        fill = fill_of(settings.find("{*}shd"))
        if fill or value_of(settings, "tblStyle") not in ("", "TableGrid"):  # Its style may fill any cell.
            look = look._replace(paper=fill)
        rows: list[list[Cell]] = []
        header_rows = 0
        for row, row_look in _parts(element, "tr", look):
            own = next(row.iterchildren("{*}trPr"), row)
            repeats = any(attribute(each, "val") not in OFF for each in own.iterchildren("{*}tblHeader"))
            if repeats and header_rows == len(rows):
                header_rows += 1
            rows.append(spanning(Cell(), number_of(own, "gridBefore", 0) + 1)[1:])
            if fill := fill_of(next(row.iterfind("{*}tblPrEx/{*}shd"), None)):
                row_look = row_look._replace(paper=fill)
            for change in own.iterchildren("{*}ins", "{*}del"):
                row_look = _changed(change, row_look)
            for cell, cell_look in _parts(row, "tc", row_look):
                rows[-1] += self._cell(cell, cell_look)
        return [*table(rows, header_rows)]

    def _cell(self, cell: Element, look: Look) -> list[Cell]:
        own = {name_of(each): each for settings in cell.iterchildren("{*}tcPr") for each in settings}
        fill, flow = fill_of(own["shd"]) if "shd" in own else "", Flow()
        self._walk(cell, look._replace(paper=fill) if fill else look, flow)
        is_merged = "vMerge" in own and attribute(own["vMerge"], "val") != "restart"
        return spanning(Cell(flow.take(), fill, is_merged), int(attribute(own.get("gridSpan"), "val") or 1))


def _is_on(root: Element, setting: str) -> bool:
    return any(attribute(each, "val") not in OFF for each in root.iter("{*}" + setting))


def _changed(change: Element, look: Look) -> Look:
    return look.changed(asides.by(_CHANGES[name_of(change)], attribute(change, "author")))


def _is_drop_cap(paragraph: Element) -> bool:
    return attribute(paragraph.find("{*}pPr/{*}framePr"), "dropCap") not in ("", "none")


def _in_control(control: Element, look: Look) -> Look:
    return look if control.find("{*}sdtPr/{*}showingPlcHdr") is None else look.changed("not filled in")


def _parts(holder: Element, name: str, look: Look) -> Iterator[tuple[Element, Look]]:
    """A table's rows or a row's cells. A form has them inside content controls."""
    for each in holder:
        if name_of(each) == name:
            yield each, look
        elif name_of(each) in ("sdt", "sdtContent", "customXml"):
            yield from _parts(each, name, _in_control(each, look))


def _has_arrows(root: Element) -> bool:
    for each in root.iter("{*}headEnd", "{*}tailEnd", "{*}prstGeom", "{*}stroke"):
        heads = (each.get(name, "none") for name in ("type", "startarrow", "endarrow"))
        if each.get("prst", "").endswith("Arrow") or any(head != "none" for head in heads):
            return True
    return False


def _is_cover(anchor: Element) -> bool:
    if anchor.get("behindDoc") not in OFF or anchor.find("{*}wrapNone") is None or ooxml.text_of(anchor):
        return False
    paints = (name_of(each) for each in anchor.iterfind(".//{*}spPr/*"))
    is_filled = next((name != "noFill" for name in paints if name.endswith("Fill")), None)
    by_style = attribute(anchor.find(".//{*}fillRef"), "idx") not in ("", "0")
    return anchor.find(".//{*}blip") is not None or (by_style if is_filled is None else is_filled)


def _versions(formula: Element, look: Look) -> Iterator[tuple[Element, Look]]:
    """A formula has no room for a mark, so one that was changed is given as it was and as it is."""
    changes = [each for each in formula.iter("{*}ins", "{*}del") if len(each)]
    if not changes:
        yield formula, look
        return
    for name, other in (("del", "ins"), ("ins", "del")):
        version = deepcopy(formula)
        etree.strip_elements(version, "{*}" + other)
        etree.strip_tags(version, "{*}" + name)
        if ooxml.text_of(version):
            yield version, look.changed(asides.by(_CHANGES[name], attribute(changes[0], "author")))


def _answer(field: Element) -> str:
    """What a form's check box or list shows."""
    if (box := field.find("*/{*}checkBox")) is not None:
        states = [*box.iterfind("{*}checked"), *box.iterfind("{*}default")]
        return word.box(is_ticked=bool(states) and attribute(states[0], "val") not in OFF)
    listing = field.find("*/{*}ddList")
    entries = [attribute(each, "val") for each in field.iter("{*}listEntry")]
    return word.chosen(entries, number_of(listing, "result", number_of(listing, "default", 0)))
