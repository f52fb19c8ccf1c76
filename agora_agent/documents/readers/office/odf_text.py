"""The paragraphs, lists, tables and frames of an OpenDocument text or presentation."""

import re
from collections.abc import Iterator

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
                self._walk(element, self.styles.look(element, look), flow)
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
            case "section" if attribute(element, "display") == "none":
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
        return [*shown] or self.items(shape, self.styles.look(shape, look))

    def _role(self, paragraph: Element) -> Role:
        if name_of(paragraph) == "p":
            return word.role_of(self.styles.of(paragraph).get("name", ""))
        level = max(int(attribute(paragraph, "outline-level") or 1), 1)
        is_listed = name_of(next(paragraph.iterancestors())).startswith("list-")
        if is_listed or attribute(paragraph, "is-list-header") == "true":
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
            flow.write(odf.text_of(change).strip("\n"), look.changed(label))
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
        for row in _rows(element):
            cells: list[Cell] = []
            for each in row:
                if name_of(each) == "covered-table-cell":
                    cell = Cell(self.items(each, look._replace(is_hidden=True)))
                else:
                    cell = Cell(self.items(each, self.styles.look(each, look)), self.styles.fill(each) or "")
                cells += [cell] * min(
                    int(attribute(each, "number-columns-repeated") or 1), MAX_COLUMNS - len(cells)
                )
            rows += [cells] * min(int(attribute(row, "number-rows-repeated") or 1), _MAX_REPEATED_ROWS)
            if name_of(next(row.iterancestors())) == "table-header-rows":
                header_rows = len(rows)
        return [*table(rows, header_rows)]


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
