"""OpenDocument presentations."""

from lxml import etree

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.readers.office import asides, odf, slides
from agora_agent.documents.readers.office.conversion import BOUNDARY, Held, convert
from agora_agent.documents.readers.office.odf import DRAW, TEXT
from agora_agent.documents.readers.office.package import Element, Package, attribute, opened, remove
from agora_agent.documents.readers.office.slides import Slide

check = odf.check


def read(source: Source) -> Parsed:
    with opened(source) as package:
        root = package.xml(odf.CONTENT)
        odf.mark_spans(package)
        unread = odf.unread_objects(package)
        visibility = odf.styles_with(root, "visibility")
        held = Held()
        found = []
        for page in root.iter(DRAW + "page"):
            found.append(Slide(is_hidden=visibility.get(page.get(DRAW + "style-name", "")) == "hidden"))
            _prepare(package, page, found[-1], held)
        if found:
            slides.fill(found, convert(package.repacked(), "odp", held)[0])
    document = slides.document(found)
    document.omissions += asides.left_out(unread, *odf.UNREAD)
    return document


def _prepare(package: Package, page: Element, slide: Slide, held: Held) -> None:
    for notes in page.findall("{*}notes"):
        if text := "\n".join(filter(None, (odf.text_of(line).strip() for line in notes.iter(TEXT + "p")))):
            slide.after.append(slides.NOTES + text)
        remove(notes)
    for annotation in list(page.iter("{*}annotation")):
        slide.after.append(asides.comment(*odf.comment_of(annotation)))
        remove(annotation)
    etree.strip_tags(page, DRAW + "a")  # anydoc drops a shape that is a link, and a footer.
    for frame in list(page.iter(DRAW + "frame")):
        if attribute(frame, "class") == "footer":
            slide.after += asides.margins([("Footer", odf.text_of(frame))])
        elif blocks := odf.frame_blocks(package, frame, slide.pictures):
            _write(frame, held.hold(blocks))
    # PowerPoint saves each cell as a list without bullets.
    for cell in page.iter("{*}table-cell"):
        etree.strip_tags(cell, TEXT + "list", TEXT + "list-item", TEXT + "list-header")
    page.insert(0, _write(page.makeelement(DRAW + "frame"), BOUNDARY))
    # anydoc puts titles before everything else.
    page[0].set("{urn:oasis:names:tc:opendocument:xmlns:presentation:1.0}class", "title")


def _write(frame: Element, words: str) -> Element:
    frame.clear()
    etree.SubElement(etree.SubElement(frame, DRAW + "text-box"), TEXT + "p").text = words
    return frame
