"""PowerPoint presentations since 2007."""

from collections.abc import Callable
from functools import cache, partial

from lxml import etree

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.formats import PDF, PPTX, Format
from agora_agent.documents.readers.office import asides, ooxml, slides
from agora_agent.documents.readers.office.colours import Look, fill_mark
from agora_agent.documents.readers.office.conversion import BOUNDARY, Held, convert
from agora_agent.documents.readers.office.package import Element, Package, attribute, link_id, name_of, opened
from agora_agent.documents.readers.office.pptx_shapes import Design, write_into
from agora_agent.documents.readers.office.shapes import arrows_between, laid_out
from agora_agent.documents.readers.office.slides import Slide
from agora_agent.documents.readers.symbols import in_unicode, private_in_unicode, tick_in

FORMATS = [Format(PPTX, "pptx", kind="PowerPoint presentation", save_as=PDF, zip_entry="ppt/presentation")]

_UNUSED = ("theme/", "notesslides/", "notesmasters/", "charts/")

check = ooxml.check


def read(source: Source) -> Parsed:
    with opened(source) as package:
        main = package.main_part()
        links = package.links(main)
        parts = [links[link_id(each)].part for each in package.xml(main).iterfind("{*}sldIdLst/{*}sldId")]
        authors = {
            author.get("id", ""): author.get("name", "")
            for part in package.linked(main, "commentAuthors", "authors")
            for author in package.xml(part)
        }
        charts, design_of = Held(), cache(partial(Design, package))
        found = [_prepare(package, part, authors, charts, design_of) for part in parts]
        if found:
            slides.fill(found, convert(package.repacked(unused=_UNUSED), "pptx", charts)[0])
        return ooxml.add_attachments(slides.document(found), source, package, parts)


def _prepare(
    package: Package, part: str, authors: dict[str, str], charts: Held, design_of: Callable[[str], Design]
) -> Slide:
    root, links = package.xml(part), package.links(part)
    slide = Slide(is_hidden=root.get("show") in ("0", "false"))
    shapes = next(root.iter("{*}spTree"))
    ooxml.drop_fallbacks(root)
    _mark_text(root)
    design = design_of(next(iter(package.linked(part, "slideLayout")), ""))
    placed = design.shapes(shapes)
    for each, look in laid_out(placed, design.backdrop(root), design.page):
        shapes.append(each.item)
        design.mark(each.item, look)
        write_into(each.item, fill_mark(each.telling_fill))
    targets = (links.get(link_id(each)) for each in root.iterfind(".//{*}cNvPr/{*}hlinkClick"))
    slide.after += [arrows_between(placed), *slides.links(each.address for each in targets if each)]
    for element in list(root.iter("{*}blip", "{*}chart")):
        if (link := links.get(link_id(element))) is None:
            continue
        shape = next(element.iterancestors("{*}pic", "{*}sp", "{*}graphicFrame"), shapes)
        if name_of(element) == "chart":
            words = charts.hold(ooxml.chart_blocks(package.xml(link.part))) if link.part else ""
        else:
            words = package.picture(link.part, ooxml.description_of(shape.find("*/{*}cNvPr")), slide.pictures)
        element.attrib.clear()
        # A shape inside an alternative or a frame is not read, so the words go beside the outermost one.
        outer = [shape, *shape.iterancestors("{*}AlternateContent", "{*}graphicFrame")][-1]
        if outer is shapes:
            slide.after.append(words)
        else:
            outer.addnext(_text_shape(root, words))
    shapes.insert(0, _text_shape(root, BOUNDARY))
    for link in links.values():
        if link.kind == "notesSlide" and link.part:
            slide.after += _notes(package, link.part, design)
        elif link.kind == "comments" and link.part:
            slide.after += [
                asides.comment(_comment_text(each), authors.get(each.get("authorId", "")))
                for each in package.xml(link.part).iter("{*}cm", "{*}reply")
            ]
    # anydoc leaves a footer's placeholder out.
    footers = _placeholders(root, "ftr")
    slide.after += asides.margins(("Footer", ooxml.text_of(shape)) for shape in footers)
    return slide


def _text_shape(root: Element, text: str) -> Element:
    slide = etree.QName(root).namespace or ""
    shape = root.makeelement(f"{{{slide}}}sp")
    body = etree.SubElement(shape, f"{{{slide}}}txBody")
    etree.SubElement(body, f"{{{slide.replace('presentationml', 'drawingml')}}}p")
    write_into(shape, text)
    return shape


def _mark_text(root: Element) -> None:
    for role, translate in (("sym", private_in_unicode), ("latin", in_unicode)):
        for font in root.iter("{*}" + role):
            for run in next(font.iterancestors()).itersiblings("{*}t"):
                run.text = translate(run.text or "", font.get("typeface", ""))
    for bullet in root.iterfind(".//{*}p/{*}pPr/{*}buChar"):
        settings, paragraph, *_ = bullet.iterancestors()
        write_into(
            paragraph, tick_in(bullet.get("char", ""), attribute(settings.find("{*}buFont"), "typeface"))
        )
    for run in root.iterfind(".//{*}rPr[@baseline]"):
        shift = run.get("baseline", "").strip("0%")
        for words in run.itersiblings("{*}t") if shift else ():
            words.text = (asides.LOWERED if shift.startswith("-") else asides.RAISED).around(words.text)


def _placeholders(root: Element, *roles: str) -> list[Element]:
    marks = (mark for mark in root.iter("{*}ph") if mark.get("type") in roles)
    return [shape for mark in marks for shape in mark.iterancestors("{*}sp")]


def _notes(package: Package, part: str, design: Design) -> list[str]:
    _mark_text(root := package.xml(part))
    design.mark(root, Look())
    for run in root.iterfind(".//{*}r/{*}rPr"):
        link = next((package.links(part).get(link_id(each)) for each in run.iter("{*}hlinkClick")), None)
        for words in run.itersiblings("{*}t"):
            said = words.text or ""
            said = said if run.get("strike", "noStrike") == "noStrike" else asides.STRUCK.around(said)
            words.text = said + asides.address_after(said, link.address if link else "")
    for shape in _placeholders(root, "sldNum", "dt", "hdr", "ftr"):
        shape.clear()
    text = "\n".join(filter(None, map(ooxml.text_of, root.iter("{*}p"))))
    return [slides.NOTES + text] if text else []


def _comment_text(comment: Element) -> str:
    body = comment.find("{*}txBody")
    return comment.findtext("{*}text", "") if body is None else ooxml.text_of(body)
