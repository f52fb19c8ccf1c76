"""Word documents since 2007."""

from collections.abc import Iterable

from lxml import etree

from agora_agent.documents.blocks import Parsed, Part, Picture, Source
from agora_agent.documents.readers.office import fields, markdown, ooxml
from agora_agent.documents.readers.office.conversion import Held, convert, text_in
from agora_agent.documents.readers.office.docx_runs import OFF, Styles, character_styles, new_run, spell_out
from agora_agent.documents.readers.office.markdown import Mark
from agora_agent.documents.readers.office.package import (
    Element,
    Package,
    attribute,
    link_id,
    name_of,
    opened,
    remove,
    sibling_kind,
)

_CHANGES = {"ins": "inserted", "del": "deleted", "moveTo": "moved here", "moveFrom": "moved away"}
_POSITIONS = {"superscript": markdown.RAISED, "subscript": markdown.LOWERED}
_PROMPT = markdown.labelled("not filled in")
_UNUSED = ("styleswitheffects", "theme/", "customxml/", "glossary/", "charts/")

check = ooxml.check


def read(source: Source) -> Parsed:
    with opened(source) as package:
        main = package.main_part()
        stories = [main, *package.linked(main, "footnotes", "endnotes")]
        styles: Styles = {}
        for part in package.linked(main, "styles"):
            styles = character_styles(package.xml(part))
        comments = _comments(package, main)
        pictures: list[Picture] = []
        charts = Held()
        for part in stories:
            _mark_text(package.xml(part), styles)
            _place_comments(package.xml(part), comments)
            _place_drawings(package, part, pictures, charts)
        body, _ = convert(package.repacked(unused=_UNUSED), "docx", charts)
        blocks = [
            *markdown.paragraphs(*_margins(package, main, "header", pictures, styles)),
            *body,
            *markdown.paragraphs(*(markdown.comment(*each) for each in comments.values())),
            *markdown.paragraphs(*_margins(package, main, "footer", pictures, styles)),
        ]
        document = Parsed([Part([*blocks], pictures=pictures)], fields.unread_in(text_in(blocks)))
        return ooxml.add_attachments(document, source, package, stories)


def _enclose(marked: Iterable[tuple[Element, Mark]]) -> None:
    """Word cuts one change into many runs. Neighbours share a mark."""
    last: tuple[Element, Mark] | None = None
    for element, mark in marked:
        if last and last[1] == mark and element.getprevious() is last[0]:
            element.addnext(last[0])
            continue
        element.addprevious(new_run(element, mark.start))
        last = new_run(element, mark.end), mark
        element.addnext(last[0])


def _mark_text(root: Element, styles: Styles) -> None:
    for deleted in root.iter("{*}delText"):
        deleted.tag = sibling_kind(deleted, "t").tag
    spell_out(root, styles)
    # A formula has no room for a mark, so it is given as it now stands.
    for gone in root.findall(".//{*}oMath//{*}del"):
        if len(gone):
            remove(gone)
    for formula in root.iter("{*}oMath"):
        etree.strip_tags(formula, "{*}ins")
    changes = []
    for change in list(root.iter(*(f"{{*}}{name}" for name in _CHANGES))):
        name = name_of(change)
        if next(change.iter("{*}t", "{*}drawing", "{*}pict"), None) is not None:
            changes.append((change, markdown.labelled(_CHANGES[name], attribute(change, "author"))))
            change.tag = sibling_kind(change, "ins").tag
        elif name in ("del", "moveFrom") and not len(change):
            _unnumber(change)
            remove(change)
    _enclose(changes)
    _enclose((run, markdown.HIDDEN) for run, value in _runs_with(root, "vanish") if value not in OFF)
    prompts = (
        next(each.iterancestors()).itersiblings("{*}sdtContent") for each in root.iter("{*}showingPlcHdr")
    )
    _enclose([(run, _PROMPT) for contents in prompts for content in contents for run in content.iter("{*}r")])
    _enclose(
        (run, _POSITIONS[value])
        for run, value in _runs_with(root, "vertAlign")
        if value in _POSITIONS and run.findtext("{*}t") not in markdown.ORDINALS
    )


def _unnumber(deletion: Element) -> None:
    """A deleted clause must not shift the numbers of those after it."""
    properties = next(deletion.iterancestors("{*}pPr"), None)
    if properties is not None:
        for old in properties.findall("{*}numPr"):
            properties.remove(old)
        numbering, none = sibling_kind(properties, "numPr"), sibling_kind(properties, "numId")
        none.set(str(sibling_kind(properties, "val").tag), "0")
        numbering.append(none)
        properties.append(numbering)


def _runs_with(root: Element, setting: str) -> list[tuple[Element, str]]:
    found = []
    for each in root.iter("{*}" + setting):
        _, run, *_ = each.iterancestors()
        if name_of(run) == "r" and run.findtext("{*}t", "").strip():
            found.append((run, attribute(each, "val")))
    return found


def _comments(package: Package, main: str) -> dict[str, tuple[str, str]]:
    """Text and author, by id."""
    found: dict[str, tuple[str, str]] = {}
    for root in map(package.xml, package.linked(main, "comments")):
        _mark_text(root, {})
        found |= {attribute(each, "id"): (ooxml.text_of(each), attribute(each, "author")) for each in root}
    return found


def _place_comments(root: Element, comments: dict[str, tuple[str, str]]) -> None:
    """Moves each from `comments` to the end of its paragraph, where it breaks no sentence."""
    if not comments:
        return
    quotes: dict[str, list[str]] = {}
    unended: dict[str, list[str]] = {}
    references = []
    for each in root.iter(
        "{*}t", "{*}p", "{*}commentRangeStart", "{*}commentRangeEnd", "{*}commentReference"
    ):
        match name_of(each):
            case "commentRangeStart":
                unended[attribute(each, "id")] = quotes[attribute(each, "id")] = []
            case "commentRangeEnd":
                unended.pop(attribute(each, "id"), None)
            case "commentReference":
                references.append(each)
            case name:
                for words in unended.values():
                    words.append((each.text or "") if name == "t" else " ")
    for reference in references:
        key, paragraph = attribute(reference, "id"), next(reference.iterancestors("{*}p"), None)
        if key in comments and paragraph is not None:
            said = markdown.comment(*comments.pop(key), on="".join(quotes.get(key, ())))
            paragraph.append(new_run(paragraph, " " + said))


def _place_drawings(package: Package, part: str, pictures: list[Picture], charts: Held) -> None:
    root, links = package.xml(part), package.links(part)
    ooxml.drop_fallbacks(root)
    for each in list(root.iter("{*}blip", "{*}imagedata", "{*}chart")):
        link, run = links.get(link_id(each)), next(each.iterancestors("{*}r"), None)
        if link is None or run is None:
            continue
        if name_of(each) != "chart":
            words = package.picture(link.part, ooxml.description_of(run.find(".//{*}docPr")), pictures)
        else:
            words = charts.hold(ooxml.chart_blocks(package.xml(link.part))) if link.part else ""
        each.attrib.clear()
        run.addnext(new_run(run, words))


def _margins(package: Package, main: str, kind: str, pictures: list[Picture], styles: Styles) -> list[str]:
    links = dict(package.links(main))
    found = []
    for reference in package.xml(main).iter(f"{{*}}{kind}Reference"):
        if (link := links.pop(link_id(reference), None)) and link.part:
            root = package.xml(link.part)
            _mark_text(root, styles)
            _place_drawings(package, link.part, pictures, Held())
            for fallback in list(root.iter("{*}Fallback")):
                remove(fallback)
            watermarks = (
                f"(watermark: {each.get('string')})"
                for each in root.iter("{*}textpath")
                if each.get("string")
            )
            pages = {"first": " of the first page", "even": " of even pages"}.get(
                attribute(reference, "type"), ""
            )
            found.append((kind.capitalize() + pages, " ".join([ooxml.text_of(root), *watermarks])))
    return markdown.margins(found)
