"""Word documents since 2007."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy

from lxml import etree

from agora_agent.documents.blocks import Parsed, Picture, Source
from agora_agent.documents.formats import DOCX, PDF, Format
from agora_agent.documents.readers.office import asides, fields, ooxml
from agora_agent.documents.readers.office.asides import Mark
from agora_agent.documents.readers.office.colours import WHITE, Look, rgb_of
from agora_agent.documents.readers.office.conversion import BOUNDARY, Held, convert_batches
from agora_agent.documents.readers.office.docx_runs import (
    Styles,
    character_styles,
    mark_looks,
    new_run,
    numbered_styles,
    paragraph_looks,
    spell_emphasis,
    spell_out,
    ticks_of_lists,
    write_ticks,
)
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

FORMATS = [Format(DOCX, "docx", kind="Word document", save_as=PDF, zip_entry="word/document")]

_CHANGES = {"ins": "inserted", "del": "deleted", "moveTo": "moved here", "moveFrom": "moved away"}
_POSITIONS = {"superscript": asides.RAISED, "subscript": asides.LOWERED}
_PROMPT = asides.labelled("not filled in")
_PAGES = {"first": " of the first page", "even": " of even pages"}
_UNUSED = (
    "styleswitheffects",
    "fonttable",
    "websettings",
    "docprops/",
    "theme/",
    "customxml/",
    "glossary/",
    "charts/",
)

check = ooxml.check


def read(source: Source) -> Parsed:
    with opened(source) as package:
        reader = _WordFile(package)
        body = convert_batches(reader.batches(), "docx", reader.charts)
        unplaced = [asides.comment(*each) for each in reader.comments.values()]
        header, footer = reader.margins("header"), reader.margins("footer")
        blocks = [*asides.paragraphs(*header), *body, *asides.paragraphs(*unplaced, *footer)]
        document = fields.document(blocks, reader.pictures, has_arrows=reader.has_arrows)
        return ooxml.add_attachments(document, source, package, [reader.main, *reader.notes])


class _WordFile:
    def __init__(self, package: Package) -> None:
        self._package, self.main = package, package.main_part()
        self.notes = package.linked(self.main, "footnotes", "endnotes")
        self.comments = _comments(package, self.main)
        self.pictures: list[Picture] = []
        self.charts = Held()
        self._styles: Styles = {}
        self._looks: dict[str, Look] = {}
        self.has_arrows = False
        # The kind, relationship id and pages of each header and footer.
        self._margins: list[tuple[str, str, str]] = []
        for part in package.linked(self.main, "styles"):
            package.set_xml(part, root := package.parse(_without_looks(package.read(part))))
            self._styles, self._looks = character_styles(root), paragraph_looks(root)

    def batches(self) -> Iterator[bytes]:
        """Files for anydoc, which takes eight times a file's size in memory.

        Each starts with the numbered paragraphs so far, emptied, so that its lists count on from there.
        """
        earlier: list[Element] = []
        body = None
        for root in self._package.batches(self.main, "body"):
            self._prepare(self.main, root)
            if body is None:
                for part in self.notes:
                    self._prepare(part, self._package.xml(part))
            else:
                earlier = [_paragraph(body, ".", each) for each in self._numbering_in(body)]
            body = next(root.iter("{*}body"))
            body[:0] = [*earlier, _paragraph(body, BOUNDARY)] if earlier else []
            self._package.set_xml(self.main, root)
            yield self._package.repacked(unused=_UNUSED)

    def margins(self, kind: str) -> list[str]:
        links = dict(self._package.links(self.main))
        found = []
        for name, key, pages in self._margins:
            if name == f"{kind}Reference" and (link := links.pop(key, None)) and link.part:
                root = self._package.xml(link.part)
                _mark_text(root, self._styles)
                mark_looks(root, self._looks, _paper(root))
                spell_emphasis(root, self._package.links(link.part))
                _place_drawings(self._package, link.part, root, self.pictures, Held())
                for fallback in list(root.iter("{*}Fallback")):
                    remove(fallback)
                shown = filter(None, (each.get("string") for each in root.iter("{*}textpath")))
                words = " ".join([ooxml.text_of(root), *(f"(watermark: {each})" for each in shown)])
                found.append((kind.capitalize() + _PAGES.get(pages, ""), words))
        return asides.margins(found)

    def _prepare(self, part: str, root: Element) -> None:
        _mark_text(root, self._styles)
        mark_looks(root, self._looks, _paper(root))
        self.has_arrows |= any(
            map(_is_arrow, root.iter("{*}headEnd", "{*}tailEnd", "{*}prstGeom", "{*}stroke"))
        )
        if next(root.iter("{*}numPr"), None) is not None:
            for lists in self._package.linked(self.main, "numbering"):
                write_ticks(root, ticks_of_lists(self._package.xml(lists)))
        for link in root.iter("{*}hyperlink"):
            if (fragment := attribute(link, "anchor")) and link_id(link):
                self._package.add_fragment(part, link, fragment)
        _place_comments(root, self.comments)
        _place_drawings(self._package, part, root, self.pictures, self.charts)
        references = root.iter("{*}headerReference", "{*}footerReference")
        self._margins += [(name_of(each), link_id(each), attribute(each, "type")) for each in references]

    def _numbering_in(self, body: Element) -> Iterator[list[Element]]:
        sheets = map(self._package.xml, self._package.linked(self.main, "styles"))
        numbered = {style for sheet in sheets for style in numbered_styles(sheet)}
        for properties in body.iterfind(".//{*}p/{*}pPr"):
            settings = list(properties.iterchildren("{*}pStyle", "{*}numPr"))
            if any(len(each) or attribute(each, "val") in numbered for each in settings):
                yield settings


def _paper(root: Element) -> str:
    """Any shape that floats may lie behind any text."""
    has_shapes = next(root.iter("{*}anchor", "{*}pict"), None) is not None
    return "" if has_shapes else rgb_of(attribute(root.find("{*}background"), "color")) or WHITE


def _is_arrow(setting: Element) -> bool:
    heads = (setting.get(name, "none") for name in ("type", "startarrow", "endarrow"))
    return setting.get("prst", "").endswith("Arrow") or any(head != "none" for head in heads)


def _paragraph(near: Element, text: str, settings: Sequence[Element] = ()) -> Element:
    paragraph, properties = sibling_kind(near, "p"), sibling_kind(near, "pPr")
    properties.extend(map(deepcopy, settings))
    paragraph.extend([properties, new_run(near, text)])
    return paragraph


def _without_looks(styles: bytes) -> bytes:
    """Most of a style sheet is the looks of tables, and parsing it takes longer than a short document."""
    for name in (b"tblStylePr", b"latentStyles"):
        first, *rest = styles.split(start := b"<w:%s " % name)
        pieces = (piece.rpartition(b"</w:%s>" % name) for piece in rest)
        styles = first + b"".join(after if end else start + after for _, end, after in pieces)
    return styles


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
    for formula in list(root.iter("{*}oMathPara", "{*}oMath")):
        _mark_formula(formula)
    changes = []
    for change in list(root.iter(*(f"{{*}}{name}" for name in _CHANGES))):
        name = name_of(change)
        if next(change.iter("{*}t", "{*}drawing", "{*}pict"), None) is not None:
            changes.append((change, asides.labelled(_CHANGES[name], attribute(change, "author"))))
            change.tag = sibling_kind(change, "ins").tag
        elif name in ("del", "moveFrom") and not len(change):
            _unnumber(change)
            remove(change)
    _enclose(changes)
    prompts = (
        next(each.iterancestors()).itersiblings("{*}sdtContent") for each in root.iter("{*}showingPlcHdr")
    )
    _enclose([(run, _PROMPT) for contents in prompts for content in contents for run in content.iter("{*}r")])
    _enclose(
        (run, _POSITIONS[value])
        for run, value in _runs_with(root, "vertAlign")
        if value in _POSITIONS and run.findtext("{*}t") not in asides.ORDINALS
    )


def _mark_formula(formula: Element) -> None:
    """A formula has no room for a mark, so one that was changed is given as it was and as it is."""
    changes = [each for each in formula.iter("{*}ins", "{*}del") if len(each)]
    if not changes:
        return
    author = attribute(changes[0], "author")
    formula.addprevious(old := deepcopy(formula))
    for version, name, other in ((old, "del", "ins"), (formula, "ins", "del")):
        etree.strip_elements(version, "{*}" + other)
        etree.strip_tags(version, "{*}" + name)
        if any(each.text for each in version.iter("{*}t")):
            start, end = (new_run(changes[0], sign) for sign in asides.labelled(_CHANGES[name], author))
            version.addprevious(start)
            version.addnext(end)
        else:
            remove(version)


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
    for part in package.linked(main, "comments"):
        _mark_text(root := package.xml(part), {})
        mark_looks(root, {}, "")
        spell_emphasis(root, package.links(part))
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
            said = asides.comment(*comments.pop(key), on="".join(quotes.get(key, ())))
            paragraph.append(new_run(paragraph, " " + said))


def _place_drawings(
    package: Package, part: str, root: Element, pictures: list[Picture], charts: Held
) -> None:
    links = package.links(part)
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
