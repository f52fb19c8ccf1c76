"""The paragraphs, lists, tables and frames of an OpenDocument text or presentation."""

import re
from collections.abc import Iterator
from itertools import chain

from agora_agent.documents.blocks import Paragraph, Picture
from agora_agent.documents.readers.office import asides, odf, word
from agora_agent.documents.readers.office.flow import PLAIN, Flow, Item, Role, flat, prefixed
from agora_agent.documents.readers.office.grids import MAX_COLUMNS, Cell, table
from agora_agent.documents.readers.office.lists import LEVELS, Numbering
from agora_agent.documents.readers.office.looks import Look
from agora_agent.documents.readers.office.odf import DRAW, TEXT
from agora_agent.documents.readers.office.odf_styles import Styles
from agora_agent.documents.readers.office.package import Element, Package, attribute, name_of

_NOT_TEXT = {"desc", "title", "binary-data", "tracked-changes", "forms", "number", "note-citation", "notes"}
_NOT_TEXT |= {"enhanced-geometry", "event-listeners", "change-info"}
_SIGNS = {"s": " ", "tab": " ", "line-break": "\n"}
_SPACES = re.compile(r"[\t\r\n]\s*")
_MAX_REPEATED_ROWS = 100


class Reader:
    def __init__(self, package: Package) -> None:
        self._package, self.styles, self.root = package, Styles(package), package.xml(odf.CONTENT)
        self.document = word.TextDocument()
        self.pictures: list[Picture] = self.document.pictures
        regions = self.root.iter(TEXT + "changed-region")
        self._changes = {attribute(each, "id"): each[0] for each in regions if len(each)}
        # The label of each change that has started and not ended.
        self._open_changes: dict[str, str] = {}
        self._controls = {attribute(each, "id"): each for each in self.root.iterfind("{*}body/*/{*}forms//*")}
        # By a list's id, and for the last list of each style by that style's name.
        self._numberings: dict[str, Numbering] = {}
        self._outline = Numbering()

    def items(self, holder: Element, look: Look) -> list[Item]:
        self._walk(holder, look, flow := Flow())
        return flow.take()

    def comment(self, annotation: Element) -> str:
        flow = Flow()
        for each in annotation.iterchildren(TEXT + "*"):
            self._add(each, PLAIN, flow)
        return asides.comment(flat(flow.take()), annotation.findtext("{*}creator"))

    def _write(self, text: str | None, look: Look, flow: Flow) -> None:
        if text:
            if self._open_changes:
                look = look._replace(changes=tuple(self._open_changes.values()))
            flow.write(_SPACES.sub(" ", text), look)

    def _walk(self, holder: Element, look: Look, flow: Flow) -> None:
        self._write(holder.text, look, flow)
        for each in holder:
            self._add(each, look, flow)
            self._write(each.tail, look, flow)

    def _add(self, element: Element, look: Look, flow: Flow) -> None:
        """What is not known is looked into, so that no wrapper hides its text."""
        match name_of(element):
            case "span":
                self._walk(element, self.styles.look(element, look), flow)
            case "p" | "h":
                flow.end()
                is_hidden = any(map(_is_hidden, element.iterchildren(TEXT + "hidden-paragraph")))
                own = look._replace(is_hidden=True) if is_hidden else look
                self._walk(element, self.styles.look(element, own), flow)
                flow.end(self._role(element))
            case name if name in _SIGNS:
                flow.write(_SIGNS[name] * min(int(attribute(element, "c") or 1), 100), look)
            case name if (name in _NOT_TEXT and element.tag != TEXT + "title") or name.endswith("-source"):
                pass
            case "a":
                self._walk(element, look._replace(link=attribute(element, "href")), flow)
            case "list":
                flow.add(self._list(element, look))
            case "table":
                flow.add(self._table(element, self.styles.look(element, look)))
            case "note":
                self._write(self.document.note(self.items(element, PLAIN)), look.for_aside(), flow)
            case "annotation":
                flow.comments.append(self.comment(element))
            case "ruby-text":
                self._write(f"({odf.text_of(element)})", look, flow)
            case "change" | "change-start" | "change-end":
                self._change(element, look, flow)
            case "fieldmark":
                self._write(_answer(element), look, flow)
            case "control" if (control := self._controls.get(attribute(element, "control"))) is not None:
                self._write(f" {_shown_by(control)} ", look, flow)
            case "placeholder":
                self._walk(element, look.changed("not filled in"), flow)
            case "numbered-paragraph":
                number = element.findtext(TEXT + "number", "")
                flow.add(prefixed(self.items(element, look), number and f"{number} "))
            case "section" | "hidden-text" if _is_hidden(element):
                self._walk(element, look._replace(is_hidden=True), flow)
            case _ if str(element.tag).startswith(DRAW):
                match self.drawing(element, look._replace(ink="", highlight="", font="")):
                    case [Paragraph(text=label)]:
                        self._write(label, look.for_aside(), flow)
                    case items:
                        flow.anchored += items
            case _:
                self._walk(element, self.styles.look(element, look), flow)

    def drawing(self, shape: Element, look: Look) -> list[Item]:
        shown = odf.frame_blocks(self._package, shape, self.pictures) if name_of(shape) == "frame" else []
        if not shown:
            return self.items(shape, self.styles.look(shape, look))
        written = (self.items(each, look._replace(paper="")) for each in shape.findall(DRAW + "image")[:1])
        return [*shown, *chain(*written)]

    def _role(self, paragraph: Element) -> Role:
        if name_of(paragraph) == "p":
            return word.role_of(self.styles.of(paragraph).get("name", ""))
        level = max(int(attribute(paragraph, "outline-level") or 1), 1)
        is_listed = name_of(next(paragraph.iterancestors())).startswith("list-")
        has_no_number = (
            self.styles.of(paragraph).get("list-style-name") == ""
            or attribute(paragraph, "is-list-header") == "true"
        )
        if is_listed or has_no_number:
            return Role(level)
        return Role(level, self._outline.next_marker(self.styles.levels("", "outline-style"), level - 1))

    def _change(self, point: Element, look: Look, flow: Flow) -> None:
        key = attribute(point, "change-id")
        if (change := self._changes.get(key)) is None or name_of(change) == "format-change":
            return
        label = asides.by(
            "deleted" if name_of(change) == "deletion" else "inserted", change.findtext(".//{*}creator")
        )
        if name_of(point) == "change":
            self._changes.pop(key)
            for index, each in enumerate(change.iter(TEXT + "p", TEXT + "h")):
                if (
                    next(each.iterancestors("{*}note", "{*}change-info", DRAW + "*", "{*}annotation"), None)
                    is None
                ):
                    flow.write("\n" if index else "")
                    self._walk(each, look.changed(label), flow)
        elif name_of(point) == "change-start":
            self._open_changes[key] = label
        else:
            self._open_changes.pop(key, None)

    def _list(self, listing: Element, look: Look, numbering: Numbering | None = None) -> Iterator[Item]:
        lists = [listing, *listing.iterancestors(TEXT + "list")]
        style = next(filter(None, (attribute(each, "style-name") for each in lists)), "")
        depth = min(len(lists), LEVELS) - 1
        if numbering is None:
            is_continued = attribute(listing, "continue-numbering") == "true"
            earlier = attribute(listing, "continue-list") or (style if is_continued else None)
            # On a slide, lists that follow one another are one.
            if (previous := listing.getprevious()) is not None and any(
                True for _ in listing.iterancestors(DRAW + "page")
            ):
                earlier = attribute(previous, "id") if name_of(previous) == "list" else earlier
            numbering = Numbering() if earlier is None else self._numberings.get(earlier, Numbering())
            self._numberings |= {style: numbering, attribute(listing, "id"): numbering}
        for item in listing:
            if start := attribute(item, "start-value"):
                numbering.counts[depth] = int(start) - 1
            # An item may only hold a deeper list, or only carry on the text of the one before it.
            is_marked = name_of(item) == "list-item" and len(item) and name_of(item[0]) != "list"
            marker = numbering.next_marker(self.styles.levels(style), depth) if is_marked else ""
            flow = Flow()
            for each in item:
                if name_of(each) == "list":
                    flow.add(prefixed(self._list(each, look, numbering), "" if marker else "  "))
                else:
                    self._add(each, look, flow)
            yield from prefixed(flow.take(), marker)

    def _table(self, element: Element, look: Look) -> list[Item]:
        rows: list[list[Cell]] = []
        header_rows = int(attribute(element, "use-first-row-styles") == "true")
        # The last row that a cell spans, by column.
        spanned: dict[int, int] = {}
        for row in _rows(element):
            cells: list[Cell] = []
            for each in row:
                if name_of(each) == "covered-table-cell":
                    covered = self.items(each, look._replace(is_hidden=True))
                    cell = Cell(covered, is_merged=spanned.get(len(cells), -1) >= len(rows))
                else:
                    spanned[len(cells)] = len(rows) + int(attribute(each, "number-rows-spanned") or 1) - 1
                    cell = Cell(self.items(each, self.styles.look(each, look)), self.styles.fill(each) or "")
                cells += [cell] * min(
                    int(attribute(each, "number-columns-repeated") or 1), MAX_COLUMNS - len(cells)
                )
            rows += [cells] * min(int(attribute(row, "number-rows-repeated") or 1), _MAX_REPEATED_ROWS)
            if name_of(next(row.iterancestors())) == "table-header-rows":
                header_rows = len(rows)
        return [*table(rows, header_rows)]


def _is_hidden(element: Element) -> bool:
    return attribute(element, "display") == "none" or attribute(element, "is-hidden") == "true"


def _rows(holder: Element) -> Iterator[Element]:
    for each in holder:
        yield from [each] if name_of(each) == "table-row" else _rows(each)


def _answer(field: Element) -> str:
    """What a check box or a list from a Word form shows."""
    settings = [(attribute(each, "name"), attribute(each, "value")) for each in field]
    if attribute(field, "type").endswith("FORMCHECKBOX"):
        return word.box(is_ticked=("Checkbox_Checked", "true") in settings)
    entries = [value for name, value in settings if name == "Dropdown_ListEntry"]
    return word.chosen(entries, int(dict(settings).get("Dropdown_Selected") or 0))


def _shown_by(control: Element) -> str:
    label = attribute(control, "label")
    if name_of(control) in ("checkbox", "radio"):
        state = attribute(control, "current-state") or attribute(control, "current-selected")
        return f"{word.box(is_ticked=state in ('checked', 'true'))} {label}"
    chosen = [attribute(each, "label") for each in control if attribute(each, "current-selected") == "true"]
    return ", ".join(chosen) or attribute(control, "current-value") or label
