"""OpenDocument texts."""

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.readers.office import odf
from agora_agent.documents.readers.office.looks import WHITE, Look, rgb_of
from agora_agent.documents.readers.office.odf import DRAW
from agora_agent.documents.readers.office.odf_styles import Styles
from agora_agent.documents.readers.office.odf_text import Reader
from agora_agent.documents.readers.office.package import Element, attribute, name_of, opened

check = odf.check


def read(source: Source) -> Parsed:
    with opened(source) as package:
        reader = Reader(package)
        root, styles, document = reader.root, reader.styles, reader.document
        shapes = list(root.iter(DRAW + "*"))
        lines = (each for each in shapes if name_of(each) in ("line", "connector", "enhanced-geometry"))
        document.has_arrows = any(
            any(styles.heads(e)) or "arrow" in attribute(e, "type").lower() for e in lines
        )
        document.has_covers = any(_is_cover(each, styles) for each in shapes)
        # Any shape that floats may lie behind any text.
        is_unknown = any(attribute(each, "anchor-type") not in ("", "as-char") for each in shapes)
        paper = rgb_of(attribute(styles.sheet.find("*/{*}page-layout/*"), "background-color")) or WHITE
        body = reader.items(next(root.iter("{*}body")), Look(paper="" if is_unknown else paper))
        used = _used_pages(root, styles)
        for margin in styles.sheet.iterfind("*/{*}master-page/*"):
            kind = name_of(margin).partition("-")[0]
            if kind in ("header", "footer") and attribute(margin, "display") != "false":
                is_shown = attribute(margin.getparent(), "name") in used
                document.margin(kind.capitalize(), reader.items(margin, Look(paper="")), is_shown=is_shown)
        return document.parsed(body, *odf.unread_objects(root))


def _used_pages(root: Element, styles: Styles) -> set[str]:
    """The master pages that are the default, that any style starts, or that follow one of those."""
    used = {"Standard", attribute(styles.sheet.find("*/{*}master-page"), "name")}
    for each in (root, styles.sheet):
        used |= {attribute(style, "master-page-name") for style in each.iterfind("*/{*}style")}
    while following := {attribute(styles.named("master-page", e), "next-style-name") for e in used} - used:
        used |= following
    return used


def _is_cover(shape: Element, styles: Styles) -> bool:
    settings = styles.of(shape)
    is_over = settings.get("wrap") == "run-through" and settings.get("run-through") != "background"
    if not is_over or attribute(shape, "anchor-type") == "as-char" or name_of(shape) in ("line", "connector"):
        return False
    is_filled = styles.fill(shape) is not None or shape.find(DRAW + "image") is not None
    return is_filled and not any(odf.text_of(each).strip() for each in shape.iter(odf.TEXT + "p"))
