"""OpenDocument texts."""

from lxml import etree

from agora_agent.documents.blocks import Parsed, Picture, Source
from agora_agent.documents.formats import ODT, PDF, Format
from agora_agent.documents.readers.office import asides, fields, odf
from agora_agent.documents.readers.office.colours import WHITE, Look, rgb_of
from agora_agent.documents.readers.office.conversion import Held, convert
from agora_agent.documents.readers.office.odf import DRAW, TEXT
from agora_agent.documents.readers.office.odf_styles import Styles
from agora_agent.documents.readers.office.package import (
    Element,
    Package,
    attribute,
    name_of,
    opened,
    remove,
    write_inside,
)

FORMATS = [Format(ODT, "odt", kind="OpenDocument file", save_as=PDF, zip_entry="mimetype")]

check = odf.check


def read(source: Source) -> Parsed:
    with opened(source) as package:
        root = package.xml(odf.CONTENT)
        pictures: list[Picture] = []
        held = Held()
        styles, lines = (
            Styles(package),
            root.iter(DRAW + "line", DRAW + "connector", DRAW + "enhanced-geometry"),
        )
        has_arrows = any(any(styles.heads(e)) or "arrow" in attribute(e, "type").lower() for e in lines)
        _mark_styles(package, styles)
        _mark_changes(root)
        for field, answer in odf.form_answers(root):
            _replace(field, answer)
        for guide in root.iter(TEXT + "ruby-text"):
            write_inside(guide, "(", ")")
        for annotation in list(root.iter("{*}annotation")):
            paragraph = next(annotation.iterancestors(TEXT + "p", TEXT + "h"), None)
            if paragraph is not None:
                write_inside(paragraph, "", " " + asides.comment(*odf.comment_of(annotation)))
                remove(annotation)
        unread = odf.unread_objects(package)
        for frame in list(root.iter(DRAW + "frame")):
            if shown := odf.frame_blocks(package, frame, pictures):
                _replace(frame, held.hold(shown))
        _bring_into_the_text(root)
        body, _ = convert(package.repacked(), "odt", held)
        header, footer = (asides.paragraphs(*odf.margins(package, kind)) for kind in ("header", "footer"))
    lost = asides.left_out(unread, *odf.UNREAD)
    return fields.document([*header, *body, *footer], pictures, *lost, has_arrows=has_arrows)


def _mark_styles(package: Package, styles: Styles) -> None:
    root = package.xml(odf.CONTENT)
    sheet = package.xml("styles.xml") if "styles.xml" in package else root
    # Any shape that floats may lie behind any text.
    has_shapes = any(attribute(each, "anchor-type") not in ("", "as-char") for each in root.iter(DRAW + "*"))
    page = rgb_of(attribute(sheet.find("*/{*}page-layout/*"), "background-color")) or WHITE
    margins = list(sheet.iter("{*}master-page"))
    for holder in [*root.iter("{*}body"), *margins]:
        styles.mark(holder, Look(paper="" if has_shapes or holder in margins else page))
    for holder in [*root.iter("{*}annotation"), *margins]:
        styles.spell_emphasis(holder)


def _bring_into_the_text(root: Element) -> None:
    """anydoc joins the words of neighbouring shapes, and drops what is anchored to the page."""
    for words in root.iterfind(f".//{DRAW}*/{TEXT}p"):
        write_inside(words, " ", " ")
    for each in list(root.iterfind(f"{{*}}body/*/{DRAW}*")):
        each.addprevious(paragraph := each.makeelement(TEXT + "p"))
        paragraph.append(each)
    etree.strip_tags(root, TEXT + "numbered-paragraph")


def _replace(frame: Element, words: str) -> None:
    """A frame that is anchored to the page, or is all of another frame, stands in no paragraph."""
    if name_of(next(frame.iterancestors())) in ("p", "h", "span", "a"):
        remove(frame, words)
    else:
        frame.clear(keep_tail=True)
        frame.tag, frame.text = TEXT + "p", words


def _mark_changes(root: Element) -> None:
    changes = {
        attribute(region, "id"): region[0] for region in root.iter(TEXT + "changed-region") if len(region)
    }
    for point in list(root.iter(TEXT + "change", TEXT + "change-start", TEXT + "change-end")):
        change = changes.get(attribute(point, "change-id"))
        if change is None or name_of(change) == "format-change":
            continue
        verb = "deleted" if name_of(change) == "deletion" else "inserted"
        mark = asides.labelled(verb, change.findtext(".//{*}creator"))
        if name_of(point) != "change":
            _replace(point, mark.start if name_of(point) == "change-start" else mark.end)
        elif words := " ".join(odf.text_of(change).split()):
            _replace(point, mark.start + words + mark.end)
    for listing in list(root.iter(TEXT + "tracked-changes")):
        remove(listing)
