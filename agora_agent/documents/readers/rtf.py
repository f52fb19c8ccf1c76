"""Rich Text Format."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import takewhile
from operator import eq
from typing import Any

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.formats import PDF, RTF, Format
from agora_agent.documents.readers.office import asides, fields
from agora_agent.documents.readers.office.asides import Mark
from agora_agent.documents.readers.office.colours import WHITE, Look, fill_mark, rgb_of
from agora_agent.documents.readers.office.conversion import BOUNDARY, convert, rewrite, split, text_in
from agora_agent.documents.readers.symbols import PRIVATE, in_unicode, tick_in
from agora_agent.documents.refusals import damaged

FORMATS = [Format(RTF, "rtf", "text/rtf", save_as=PDF, signature=rb"\{\\rtf")]

MAX_NESTING = 256
_TOKEN = re.compile(r"\\([a-zA-Z]+)(-?\d{1,10})? ?|\\'..|\\.|[{}]|[\r\n]+|[^\\{}]+", re.DOTALL)
_MARKS = {
    "deleted": asides.labelled("deleted"),
    "revised": asides.labelled("inserted"),
    "v": asides.HIDDEN,
    "super": asides.RAISED,
    "sub": asides.LOWERED,
}
_MARGINS = {f"{kind}{pages}": kind.capitalize() for kind in ("header", "footer") for pages in ("", *"lrf")}
_NOT_TEXT = {"fonttbl", "colortbl", "stylesheet", "info", "pict", "sp", "pntext", "xe", "tc"}
_STORIES = {"footnote", "shptxt", "annotation"}
_BREAKS = {"par", "cell", "nestcell", "row", "sect"}
_ACTED_ON = {*_MARKS, *_MARGINS, *_NOT_TEXT, *_STORIES, *_BREAKS}
_COLOURS = {
    "cf": "ink",
    "highlight": "highlight",
    "chcbpat": "highlight",
    "cb": "highlight",
    "cbpat": "shading",
}
_EMPHASIS = {"b", "i", "strike", "striked", "plain"}
_LOOKS = {*_COLOURS, "fs", "pard", "intbl", "trowd", "clcbpat", "cellx", "cell", "row", "plain"}
_COLOUR_TABLE = re.compile(r"\\colortbl((?:[^{}]|\{[^{}]*\})*)")
_CHANNEL = re.compile(r"\\(?:red|green|blue)(\d{1,3})")
_ARROW = re.compile(rb"line(?:Start|End)Arrowhead\}\s*\{\\sv [1-5]")
_ACTED_ON |= {*_EMPHASIS, *_LOOKS, "up", "f", "u", "uc", "plain", "nosupersub", "atnauthor"}
_SYMBOL_FONT = re.compile(
    r"\\f(\d+)(?:\\[a-eg-z][a-z]*+-?\d*+|\\f[a-z]++\d*+|\{[^{}]*\}|\s)*+(Symbol|W\w+dings ?\d?)[;{]"
)
_BULLET = re.compile(r"\\(?:u(-?\d{1,5})|'([0-9a-f]{2}))")
_LONGEST_FIELD = 20_000
# What is not text, and then the one escape that a field's code needs undone.
_FORMATTING = re.compile(r"(\\)\\|\\(?!u-?\d)[a-z]+-?\d* ?|\\\*|[{}\r\n]")
_ORDINAL = re.compile(
    "(?<=\\d){}({}){}".format(asides.RAISED.start, "|".join(asides.ORDINALS), asides.RAISED.end)
)


def check(source: Source) -> None:
    if not source.path.read_bytes().rstrip(b"\x00\x1a \t\r\n").endswith(b"}"):
        raise damaged(source.content_type)


def read(source: Source) -> Parsed:
    check(source)
    return read_rtf(source.path.read_bytes())


def read_rtf(data: bytes) -> Parsed:
    rewriter = _Rewriter()
    rewritten = rewriter.rewrite(data.decode("latin-1")).encode("latin-1")
    converted, pictures = convert(rewritten, "rtf")
    rewrite(converted, partial(_ORDINAL.sub, r"\1"))
    # Footnotes come last, after the margins.
    body, *margins, notes = split(converted)
    found = zip(rewriter.labels, map(text_in, margins), strict=True)
    blocks = [*body, *notes, *asides.paragraphs(*asides.margins(found))]
    lost = asides.left_out(data.count(b"\\objdata"), "embedded object", "only its picture or text is read")
    return fields.document(blocks, pictures, *lost, has_arrows=bool(_ARROW.search(data)))


@lru_cache(maxsize=256)
def _literal(text: str) -> str:
    return "{\\uc0 " + "".join(c if c.isascii() else _escape(c) for c in text) + "}"


def _escape(character: str) -> str:
    return f"\\u{(ord(character) + 0x8000) % 0x10000 - 0x8000} "


def _symbols(text: str, font: str) -> str:
    return _literal(re.sub("[{}]", r"\\\g<0>", in_unicode(text, font)))


def _field_result(field: str) -> str:
    """What a field shows, as RTF, if it saves no result."""
    code, _, result = field.partition("\\fldrslt")
    if "\\field" in code or _FORMATTING.sub("", result).strip():
        return ""
    choices = [
        int(found[1]) for name in ("ffres", "ffdefres") if (found := re.search(rf"\\{name}(\d{{1,3}})", code))
    ]
    choice = next((each for each in choices if each != fields.UNCHANGED), 0)
    if "FORMCHECKBOX" in code:
        is_saved = "\\formfield" in code
        return fields.box(is_ticked=bool(choice)) if is_saved else fields.UNREAD_CONTROL
    if "FORMDROPDOWN" in code:
        return fields.chosen(re.findall(r"\\ffl(?![a-z]) ?([^{}]*)", code), choice)
    return fields.result_of(_FORMATTING.sub(r"\1", code))


_PLAIN = Look()


@dataclass
class _Group:
    out: list[str]
    marks: tuple[Mark, ...] = ()
    is_text: bool = True
    # Only one of symbols.
    font: str = ""
    # How many characters follow a Unicode escape, for older programs.
    substitutes: int = 1
    look: Look = _PLAIN
    is_moved_up: bool = False
    field_start: int = 0
    bullet_start: int = 0
    # A note, a text box or a margin, which no mark may reach into or out of.
    is_story: bool = False
    ending: str = ""

    @property
    def shown(self) -> tuple[Mark, ...]:
        label = self.look.label()
        return (*self.marks, asides.tint(label)) if label and asides.HIDDEN not in self.marks else self.marks


class _Rewriter:
    """Writes marks and comments into the text, and moves headers and footers to its end."""

    def __init__(self) -> None:
        self.labels: list[str] = []
        self._margins: list[list[str]] = []
        self._groups = [_Group([])]
        self._open: tuple[Mark, ...] = ()
        self._author: list[str] = []
        self._fonts: dict[str | None, str] = {}
        self._substitutes = 0
        self._palette: dict[str | None, str] = {}
        self._paper = WHITE
        # The fill of each cell of the row and of the next to be defined, and which cell this is.
        self._fills, self._cell = [""], 0

    def rewrite(self, rtf: str) -> str:
        body, at = self._groups[0].out, 0
        self._fonts = dict(_SYMBOL_FONT.findall(rtf))
        for index, entry in enumerate("".join(_COLOUR_TABLE.findall(rtf)[:1]).split(";")):
            self._palette[str(index)] = rgb_of(f"rgb({','.join(_CHANNEL.findall(entry))})")
        # Any shape may lie behind any text.
        self._paper = "" if "\\shpinst" in rtf else WHITE
        self._groups[0].look = Look(paper=self._paper)
        while token := _TOKEN.match(rtf, at):
            at, text, word, group = token.end(), token[0], token[1], self._groups[-1]
            if word == "bin":
                at += max(int(token[2] or 0), 0)
                text = rtf[token.start() : at]
            elif word == "field":
                group.field_start = at
            elif word == "listtext":
                group.bullet_start, group.is_text = at, False
            elif word:
                text = self._control(word, token[2], text) if word in _ACTED_ON else text
            elif text == "{":
                if len(self._groups) > MAX_NESTING:
                    raise asides.too_complex()
                self._groups.append(
                    _Group(group.out, group.marks, group.is_text, group.font, group.substitutes, group.look)
                )
            elif text == "}":
                if len(self._groups) <= 2:
                    break
                self._show(() if group.is_story else self._untinted())
                group.out.append(group.ending + text)
                self._groups.pop()
                if group.field_start and at - group.field_start < _LONGEST_FIELD:
                    result = _field_result(rtf[group.field_start : at])
                    self._groups[-1].out += [_literal(result)] if result else []
                elif group.bullet_start and (tick := self._tick(rtf[group.bullet_start : at])):
                    self._groups[-1].out.append(_literal(tick))
                continue
            elif text == "\\*":
                group.is_text = False
            elif group.is_text and (text.strip() or (text[0] == " " and not group.shown)):
                self._show(group.shown if text.strip() else ())
                text = self._in_font(text, group.font) if group.font else text
            self._groups[-1].out.append(text)
        self._show(())
        boundary = "\\par\\pard\\plain " + _literal(BOUNDARY) + "\\par "
        margins = "".join(boundary + "".join(margin) for margin in self._margins)
        return "".join(body) + margins + boundary + "}"

    def _tick(self, bullet: str) -> str:
        """LibreOffice names no font for a bullet from Wingdings."""
        if not (found := _BULLET.search(bullet)):
            return ""
        sign = chr(int(found[1]) % 0x10000 if found[1] else int(found[2], 16))
        font = "".join(re.findall(r"\\f(\d+)", bullet)[-1:])
        return tick_in(sign, self._fonts.get(font, "Wingdings" if PRIVATE.match(sign) else ""))

    def _in_font(self, text: str, font: str) -> str:
        skipped, self._substitutes = self._substitutes, 0
        if text.startswith("\\'"):
            self._substitutes = max(skipped - 1, 0)
            return text if skipped else _symbols(chr(int(text[2:], 16)), font)
        return text if text[0] == "\\" else text[:skipped] + _symbols(text[skipped:], font)

    def _show(self, marks: tuple[Mark, ...]) -> None:
        if marks != self._open:
            same = len(list(takewhile(bool, map(eq, marks, self._open))))
            text = "".join([*(m.end for m in reversed(self._open[same:])), *(m.start for m in marks[same:])])
            self._groups[-1].out.append(_literal(text))
            self._open = marks

    def _untinted(self) -> tuple[Mark, ...]:
        """A colour's mark ends where emphasis may, so that the two nest."""
        return tuple(mark for mark in self._open if mark.end != asides.END_OF_TINT)

    def _look(self, word: str, number: str | None, look: Look) -> Look:
        fill = "".join(self._fills[self._cell :][:1])
        match word:
            case "fs":
                return look._replace(points=int(number or 24) / 2)
            case "plain":
                return Look(shading=look.shading, paper=look.paper)
            case "pard" | "intbl":
                return look._replace(shading="", paper=(word == "intbl" and fill) or self._paper)
            case "trowd":
                self._fills = [""]
            case "clcbpat":
                self._fills[-1] = self._palette.get(number, "")
            case "cellx":
                self._fills.append("")
            case "cell":
                self._show(())
                self._groups[-1].out += [_literal(fill_mark(fill))] * bool(fill)
                self._cell += 1
                return self._look("intbl", None, look)
            case "row":
                self._cell = 0
            case _:
                change: dict[str, Any] = {_COLOURS[word]: self._palette.get(number, "")}
                return look._replace(**change)
        return look

    def _control(self, word: str, number: str | None, text: str) -> str:
        """What to write in a control word's place."""
        group = self._groups[-1]
        if word in _EMPHASIS:
            self._show(self._untinted())
        if word in _LOOKS:
            group.look = self._look(word, number, group.look)
        if word in _MARKS:
            others = tuple(mark for mark in group.marks if mark != _MARKS[word])
            group.marks = others if number == "0" else (*others, _MARKS[word])
        elif word == "up":
            is_raised = int(number or 6) >= asides.MIN_RISE
            if is_raised or group.is_moved_up:
                self._control("super", "1" if is_raised else "0", "")
            group.is_moved_up = is_raised
        elif word == "plain":
            group.marks, group.font = (), ""
        elif word == "f":
            group.font = self._fonts.get(number, "")
        elif word == "uc":
            group.substitutes = int(number or 1)
        elif word == "nosupersub":
            group.marks = tuple(m for m in group.marks if m not in (asides.RAISED, asides.LOWERED))
        elif word in _NOT_TEXT:
            group.is_text = False
        elif word == "u" and group.is_text:
            self._show(group.shown)
            if group.font:
                self._substitutes = group.substitutes
                return _escape(in_unicode(chr(int(number or 0) % 0x10000), group.font))
        elif word in _BREAKS and group.is_text:
            self._show(())
        elif word == "atnauthor":
            self._author = []
            self._divert(self._author)
            return ""
        elif word in _STORIES or (word in _MARGINS and group.is_text):
            return self._start_story(word, text)
        return text

    def _divert(self, out: list[str]) -> None:
        """Takes back the start of this group, and sends all of it to `out`."""
        group = self._groups[-1]
        while group.out and group.out.pop() != "{":
            pass
        group.out = out
        out.append("{")

    def _start_story(self, word: str, text: str) -> str:
        group = self._groups[-1]
        out = group.out
        start: list[str] = []
        self._divert(start)
        group.out = out
        self._show(())
        self._groups[-1] = group = replace(group, marks=(), is_text=True, is_story=True)
        if word in _MARGINS:
            self.labels.append(_MARGINS[word])
            self._margins.append(start)
            group.out = start
            return ""
        if word != "annotation":
            return "{" + text
        mark = asides.labelled("comment", "@" if self._author else "")
        before, _, after = mark.start.partition("@")
        author, self._author = "".join(self._author), []
        group.ending = _literal(mark.end)
        return "{" + _literal(" " + before) + author + _literal(after)
