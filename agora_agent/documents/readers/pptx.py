"""PowerPoint presentations since 2007."""

import re
from functools import cache

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.readers.office import asides, formulas, ooxml, pptx_shapes, slides
from agora_agent.documents.readers.office.flow import PLAIN, Flow, Item, Role, blocks, flat
from agora_agent.documents.readers.office.grids import Cell, table
from agora_agent.documents.readers.office.lists import LEVELS, OTHER_DIGITS, Level, SlideNumbering, bullet
from agora_agent.documents.readers.office.looks import HIDDEN, Look, colour_label
from agora_agent.documents.readers.office.package import Element, Package, attribute, link_id, name_of, opened
from agora_agent.documents.readers.office.pptx_shapes import FALSE, TRUE, Design
from agora_agent.documents.readers.office.shapes import Box, Shape, leaves
from agora_agent.documents.readers.office.slides import Slide
from agora_agent.documents.readers.symbols import private_in_unicode

_FURNITURE = {"sldNum", "dt", "hdr", "ftr"}
_DIGITS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_DIGITS |= dict.fromkeys(("arabic", "arabicDb", "circleNumDb", "circleNumWdBlack", "circleNumWdWhite"), "1")
_PUNCTUATION = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}
_SCHEME = re.compile(r"(.*?)(ParenBoth|ParenR|Plain|Period|$)")

check = ooxml.check


def read(source: Source) -> Parsed:
    with opened(source) as package:
        main = package.main_part()
        root, links = package.xml(main), package.links(main)
        parts = [links[link_id(each)].part for each in root.iterfind("{*}sldIdLst/{*}sldId")]
        authors = {
            author.get("id", ""): author.get("name", "")
            for part in package.linked(main, "commentAuthors", "authors")
            for author in package.xml(part)
        }

        @cache
        def design(part: str, base: Design | None = None) -> Design:
            return Design(package, part, base)

        def design_of(slide: str) -> Design:
            layout = "".join(package.linked(slide, "slideLayout")[:1])
            return design(layout, design("".join(package.linked(layout, "slideMaster")[:1])))

        found = [
            _Page(package, part, design_of(part)).as_slide(pptx_shapes.page_of(root), authors)
            for part in parts
        ]
        return ooxml.add_attachments(slides.document(found), source, package, parts)


class _Page:
    """A slide, or its page of notes."""

    def __init__(self, package: Package, part: str, design: Design) -> None:
        self._package, self._part, self._design = package, part, design
        self._root = package.parse(package.read(part))
        self._shapes = design.shapes(part, next(self._root.iter("{*}spTree"), self._root))
        # A slide that swaps the roles of its theme's colours is rare, and its text's colour is left unknown.
        self._inherits_ink = self._root.find("*/{*}overrideClrMapping") is None
        self._slide = Slide(is_hidden=self._root.get("show") in FALSE)

    def as_slide(self, page: Box, authors: dict[str, str]) -> Slide:
        slide, package = self._slide, self._package
        for part in package.linked(self._part, "notesSlide"):
            notes = _Page(package, part, Design(package))
            slide.notes += [item for shape in leaves(notes._shapes) for item in notes._items(shape, PLAIN)]
        for part in package.linked(self._part, "comments"):
            for each in package.xml(part).iter("{*}cm", "{*}reply"):
                text = each.findtext("{*}text") or ooxml.text_of(each.find("{*}txBody"))
                slide.after.append(asides.comment(text, authors.get(each.get("authorId", ""))))
        animated = {each.get("spid", "") for each in self._root.iter("{*}spTgt")}
        slide.add_shapes(self._shapes, self._design.backdrop(self._root), page, self._items, animated)
        for background in self._root.iterfind("{*}cSld/{*}bg//{*}blip"):
            slide.blocks += blocks(ooxml.drawn(package, self._part, background, "", slide.pictures))
        slide.links += [self._address(each) for each in self._root.iterfind(".//{*}cNvPr/{*}hlinkClick")]
        return slide

    def _address(self, click: Element | None) -> str:
        link = None if click is None else self._package.links(self._part).get(link_id(click))
        return "" if link is None else "#" if link.part else link.address

    def _items(self, shape: Shape, look: Look) -> list[Item]:
        element = shape.item
        items = self._paragraphs(element, look) if shape.text else []
        if roles := _FURNITURE.intersection(pptx_shapes.placeholder_keys(element)):
            is_typed = "ftr" in roles or element.find(".//{*}fld") is None
            self._slide.after += asides.margins([("Footer", flat(items))] if is_typed else [])
            return []
        for each in element.iter("{*}tbl", "{*}blip", "{*}chart", "{*}relIds"):
            if name_of(each) == "tbl":
                rows = [[self._cell(cell, look) for cell in row.iter("{*}tc")] for row in each.iter("{*}tr")]
                items += table(rows, int(attribute(each.find("{*}tblPr"), "firstRow") in TRUE))
            elif name_of(next(each.iterancestors())) != "buBlip":
                description = ooxml.description_of(element.find("*/{*}cNvPr"))
                items += ooxml.drawn(self._package, self._part, each, description, self._slide.pictures)
        return items

    def _cell(self, cell: Element, look: Look) -> Cell:
        if cell.get("hMerge") in TRUE or cell.get("vMerge") in TRUE:
            covered = self._paragraphs(cell, look._replace(is_hidden=True))
            return Cell(covered, is_merged=cell.get("hMerge") not in TRUE)
        # Where it has no fill of its own, its table's style may give it one.
        fill = self._design.fill(next(cell.iterchildren("{*}tcPr"), None)) or ""
        return Cell(self._paragraphs(cell, look._replace(paper=fill)), fill)

    def _paragraphs(self, holder: Element, look: Look) -> list[Item]:
        flow, numbering = Flow(), SlideNumbering()
        styles = self._design.list_styles(holder) if name_of(holder) != "tc" else []
        for paragraph in holder.iterfind("{*}txBody/{*}p"):
            if next(paragraph.iter("{*}t"), None) is None:
                continue
            settings = pptx_shapes.paragraph_settings(paragraph, styles)
            # A cell's text has the colour that its table's style gives it.
            is_known = self._inherits_ink and name_of(holder) != "tc"
            ink = self._design.usual_ink(holder, settings) if is_known else ""
            self._write(paragraph, look._replace(ink=ink), flow)
            depth = int(attribute(paragraph[0], "lvl") or 0) % LEVELS
            flow.end(Role(prefix=numbering.next_prefix(_level(settings, depth), depth)))
        return flow.take()

    def _write(self, paragraph: Element, look: Look, flow: Flow) -> None:
        for each in paragraph:
            match name_of(each):
                case "r" | "fld":
                    self._write_run(each, look, flow)
                case "br":
                    flow.write("\n")
                case "m":
                    flow.write("".join(map(formulas.from_office, each)), look.for_aside())
                case "AlternateContent":
                    self._write(ooxml.alternative(each), look, flow)

    def _write_run(self, run: Element, look: Look, flow: Flow) -> None:
        settings = next(run.iterchildren("{*}rPr"), run)
        own = {name_of(each): each for each in settings}
        shift = settings.get("baseline", "").strip("0%")
        ink = self._design.fill(settings)
        look = look._replace(
            ink=look.ink if ink is None else ink,
            is_hidden=look.is_hidden or ("noFill" in own and settings.find("{*}ln/{*}solidFill") is None),
            highlight=self._design.colour(own.get("highlight")),
            points=int(settings.get("sz", 1200)) / 100,
            font=attribute(own.get("latin"), "typeface"),
            is_bold=settings.get("b") in TRUE,
            is_italic=settings.get("i") in TRUE,
            is_struck=settings.get("strike", "noStrike") != "noStrike",
            position=shift and ("sub" if shift.startswith("-") else "sup"),
            link=self._address(own.get("hlinkClick")),
        )
        if ink is None and not look.highlight and (look.link or colour_label(look) != HIDDEN):
            look = look._replace(ink="")  # The design's own colour is no news.
        for words in run.iterchildren("{*}t"):
            flow.write(private_in_unicode(words.text or "", attribute(own.get("sym"), "typeface")), look)


def _level(settings: list[Element], depth: int) -> Level:
    """From the nearest of a paragraph's settings that say anything of its bullet."""
    kinds = ("{*}buNone", "{*}buChar", "{*}buBlip", "{*}buAutoNum")
    found = next((each for holder in settings for each in holder.iterchildren(*kinds)), None)
    if found is None or name_of(found) == "buNone":
        return Level("")
    if scheme := name_of(found) == "buAutoNum" and _SCHEME.match(found.get("type", "")):
        template = _PUNCTUATION.get(scheme[2], "{}.").format(f"%{depth + 1}")
        return Level(template, _DIGITS.get(scheme[1], OTHER_DIGITS), int(found.get("startAt", 1)))
    font = next((each for holder in settings for each in holder.iterchildren("{*}buFont")), None)
    return bullet(found.get("char", ""), attribute(font, "typeface"))
