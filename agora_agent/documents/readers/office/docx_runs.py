"""What a .docx shows but keeps outside the text of its runs. anydoc would drop each without a word."""

import re
from collections.abc import Mapping
from functools import partial

from lxml import etree

from agora_agent.documents.readers.office import asides, fields
from agora_agent.documents.readers.office.colours import WHITE, Look, fill_mark, rgb_of
from agora_agent.documents.readers.office.ooxml import text_of
from agora_agent.documents.readers.office.package import (
    Element,
    Link,
    attribute,
    link_id,
    name_of,
    remove,
    sibling_kind,
)
from agora_agent.documents.readers.symbols import in_unicode, is_symbolic, tick_in

OFF = ("0", "false", "off")
_MERGED = asides.aside("merged with the cell above")
_POWER = re.compile(r"[-−+]?\d{1,3}")
_MAX_INHERITANCE = 10
_LOOKS = [f"{{*}}{name}" for name in ("color", "highlight", "shd", "sz", "vanish")]
_UNUSUAL = "w:color[@w:val!='auto'][@w:val!='000000'] or w:highlight or w:shd or w:vanish or w:sz[@w:val<6]"
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"([^"]*)"')

# The settings that change what a run says, by the id of the character style that has them.
Styles = dict[str, list[Element]]


def new_run(near: Element, text: str) -> Element:
    run = sibling_kind(near, "r")
    run.append(_as_text(sibling_kind(near, "t"), text))
    return run


def character_styles(root: Element) -> Styles:
    return _inherited(root, "character", "{*}vertAlign", "{*}rFonts", *_LOOKS)


def ticks_of_lists(numbering: Element) -> dict[tuple[str, str], str]:
    """By each list's id and level."""
    kinds = {attribute(each, "abstractNumId"): each for each in numbering.iterfind("{*}abstractNum")}
    return {
        (attribute(each, "numId"), attribute(level, "ilvl")): tick
        for each in numbering.iterfind("{*}num")
        for level in kinds.get(attribute(each.find("{*}abstractNumId"), "val"), each).iter("{*}lvl")
        if (
            tick := tick_in(
                attribute(level.find("{*}lvlText"), "val"), attribute(level.find("*/{*}rFonts"), "ascii")
            )
        )
    }


def write_ticks(root: Element, ticks: dict[tuple[str, str], str]) -> None:
    for use in root.iterfind(".//{*}p/{*}pPr/{*}numPr") if ticks else ():
        if tick := ticks.get(
            (attribute(use.find("{*}numId"), "val"), attribute(use.find("{*}ilvl"), "val") or "0")
        ):
            next(use.iterancestors()).addnext(new_run(use, tick))


def paragraph_looks(root: Element) -> dict[str, Look]:
    """A paragraph style's colour is the document's design. It is kept only where it may hide the text."""
    styles = _inherited(root, "paragraph", *_LOOKS).items()
    looks = {key: _look(settings[::-1], Look()) for key, settings in styles if settings}
    looks = {key: look if look.ink == WHITE else look._replace(ink="") for key, look in looks.items()}
    return {key: look for key, look in looks.items() if look.shading or look.label()}


def mark_looks(root: Element, styles: dict[str, Look], paper: str) -> None:
    find = partial(root.xpath, namespaces={"w": etree.QName(root).namespace or ""})
    runs = find(f".//w:r[w:rPr[{_UNUSUAL}] or ../w:pPr/w:shd]")
    for use in root.iter("{*}pStyle") if styles else ():
        if attribute(use, "val") in styles:
            runs += next(use.iterancestors("{*}p"), use).iter("{*}r")
    for run in dict.fromkeys(runs):
        own = next(run.iterancestors("{*}p"), run).findall("{*}pPr/*")
        style = next((attribute(each, "val") for each in own if name_of(each) == "pStyle"), "")
        look = styles.get(style, Look())._replace(paper=_paper_behind(run, paper))
        look = _look([*own, *run.iterfind("{*}rPr/*")], look)
        for words in run.iterchildren("{*}t"):
            words.text = look.marked(words.text)
    for shading in find(".//w:tc[w:p]/w:tcPr/w:shd"):
        if mark := fill_mark(_fill(shading)):
            paragraph = shading.getparent().getparent().find("{*}p")
            words = next(paragraph.iter("{*}t"), None)
            if words is None:
                paragraph.append(new_run(paragraph, mark))
            else:
                words.text = mark + (words.text or "")


def _look(settings: list[Element], look: Look) -> Look:
    for each in settings:
        value = attribute(each, "val")
        match name_of(each):
            case "color":
                look = look._replace(ink=rgb_of(value))
            case "highlight":
                look = look._replace(highlight=rgb_of(value))
            case "shd" if name_of(next(each.iterancestors())) == "pPr":
                look = look._replace(shading=_fill(each))
            case "shd":
                look = look._replace(highlight=look.highlight or _fill(each))
            case "sz" if value.isdecimal():
                look = look._replace(points=int(value) / 2)
            case "vanish":
                look = look._replace(is_hidden=value not in OFF)
    return look


def _fill(shading: Element | None) -> str:
    return rgb_of(attribute(shading, "color" if attribute(shading, "val") == "solid" else "fill"))


def _paper_behind(run: Element, paper: str) -> str:
    """A text box, or a cell by its table's style, may have any colour."""
    for holder in run.iterancestors("{*}tc", "{*}tbl", "{*}txbxContent"):
        style = attribute(holder.find("{*}tblPr/{*}tblStyle"), "val")
        fill = _fill(holder.find("*/{*}shd"))
        if fill or name_of(holder) == "txbxContent" or style not in ("", "TableGrid"):
            return fill
    return paper


def spell_emphasis(root: Element, links: Mapping[str, Link]) -> None:
    """Strike-through and links, for text that does not go through anydoc."""
    for setting in root.iter("{*}strike", "{*}dstrike"):
        for words in next(setting.iterancestors()).itersiblings("{*}t"):
            words.text = words.text if attribute(setting, "val") in OFF else asides.STRUCK.around(words.text)
    for each in list(root.iter("{*}hyperlink", "{*}instrText")):
        link, field = links.get(link_id(each)), _LINK_FIELD.match(each.text or "")
        paragraph = next(each.iterancestors("{*}p"), root)
        if address := asides.address_after(
            text_of(paragraph), link.address if link else field[1] if field else ""
        ):
            (each if link else paragraph).append(new_run(each, address))


def numbered_styles(root: Element) -> set[str]:
    return {key for key, settings in _inherited(root, "paragraph", "{*}numPr").items() if settings}


def _inherited(root: Element, kind: str, *tags: str) -> Styles:
    """Those settings of each style of a kind, its own first."""
    styles = {attribute(each, "styleId"): each for each in root if attribute(each, "type") == kind}
    found: Styles = {}
    for key, style in styles.items():
        line = [style]
        while (
            len(line) < _MAX_INHERITANCE and (base := attribute(line[-1].find("{*}basedOn"), "val")) in styles
        ):
            line.append(styles[base])
        found[key] = [setting for each in line for setting in each.iter(*tags)]
    return found


def spell_out(root: Element, styles: Styles) -> None:
    for use in list(root.iter("{*}rStyle")):
        own = next(use.iterancestors())
        for setting in styles.get(attribute(use, "val"), ()):
            if own.find(str(setting.tag)) is None:
                own.append(own.makeelement(setting.tag, setting.attrib))
    for fonts in root.iter("{*}rFonts"):
        if is_symbolic(font := attribute(fonts, "ascii") or attribute(fonts, "hAnsi")):
            for words in next(fonts.iterancestors()).itersiblings("{*}t"):
                words.text = in_unicode(words.text or "", font)
    for each in list(
        root.iter("{*}noBreakHyphen", "{*}sym", "{*}ruby", "{*}ffData", "{*}instrText", "{*}control")
    ):
        _spell(each)
    for art in root.iterfind(".//{*}textpath[@string]"):
        run = next(art.iterancestors("{*}r"), None)
        if run is not None and next(art.iterancestors("{*}Fallback", "{*}hdr", "{*}ftr"), None) is None:
            run.addnext(new_run(run, f" {art.get('string')} "))
    for shift in root.iterfind(".//{*}rPr/{*}position"):
        _as_raised(shift)
    for table in root.iter("{*}tbl"):
        _unwrap(table)
    for merge in list(root.iter("{*}vMerge")):
        paragraph = next(merge.iterancestors("{*}tc"), merge).find("{*}p")
        if attribute(merge, "val") != "restart" and paragraph is not None:
            paragraph.append(new_run(paragraph, _MERGED))
        remove(merge)


def _spell(element: Element) -> None:
    match name_of(element):
        case "noBreakHyphen":
            _as_text(element, "-")
        case "sym":
            sign = chr(int(attribute(element, "char") or "FFFD", 16))
            _as_text(element, in_unicode(sign, attribute(element, "font")))
        case "control":
            if (run := next(element.iterancestors("{*}r"), None)) is not None:
                run.addnext(new_run(run, fields.UNREAD_CONTROL))
        case "ruby":
            base, guide = (
                "".join(map(text_of, element.iterfind(f"{{*}}{part}"))) for part in ("rubyBase", "rt")
            )
            _as_text(element, f"{base}({guide})")
        case name:
            text = _answer(element) if name == "ffData" else fields.result_of(element.text or "")
            if text and (start := _start_of_field(element)) is not None:
                start.addprevious(new_run(start, text))


def _as_raised(shift: Element) -> None:
    """Converters from PDF raise a power by its position. They also nudge whole lines so."""
    settings = next(shift.iterancestors())
    words = "".join(each.text or "" for each in settings.itersiblings("{*}t"))
    amount = attribute(shift, "val")
    if _POWER.fullmatch(words) and amount.isdecimal() and int(amount) >= asides.MIN_RISE:
        shift.attrib.clear()
        shift.tag = sibling_kind(shift, "vertAlign").tag
        shift.set(str(sibling_kind(shift, "val").tag), "superscript")


def _start_of_field(inside: Element) -> Element | None:
    run = next(inside.iterancestors("{*}r"), None)
    while run is not None and run.find("{*}fldChar") is None:
        run = run.getprevious()
    return run


def _answer(form_field: Element) -> str:
    if (box := form_field.find("{*}checkBox")) is not None:
        states = [*box.iterfind("{*}checked"), *box.iterfind("{*}default")]
        return fields.box(is_ticked=bool(states) and attribute(states[0], "val") not in OFF)
    states = [*form_field.iterfind("{*}ddList/{*}result"), *form_field.iterfind("{*}ddList/{*}default")]
    entries = [attribute(each, "val") for each in form_field.iter("{*}listEntry")]
    return fields.chosen(entries, int(attribute(states[0], "val") or 0) if states else 0)


def _unwrap(holder: Element) -> None:
    """A form's rows and cells are inside content controls."""
    waiting = list(holder)
    while waiting:
        child = waiting.pop()
        if name_of(child) == "tr":
            waiting += child
        elif name_of(child) in ("sdt", "sdtContent", "customXml"):
            for inner in list(child):
                child.addprevious(inner)
                waiting.append(inner)
            remove(child)


def _as_text(element: Element, text: str) -> Element:
    element.clear(keep_tail=True)
    element.tag, element.text = sibling_kind(element, "t").tag, text
    element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    return element
