"""Rich Text Format."""

import re
from dataclasses import dataclass, replace

from agora_agent.files.document import Document, Part, Source
from agora_agent.files.formats.office import markdown
from agora_agent.files.formats.office.markdown import Mark
from agora_agent.files.refusals import damaged

MAX_NESTING = 256
_TOKEN = re.compile(r"\\([a-zA-Z]+)(-?\d{1,10})? ?|\\'..|\\.|[{}]|[\r\n]+|[^\\{}]+", re.DOTALL)
_MARKS = {
    "deleted": markdown.labelled("deleted"),
    "revised": markdown.labelled("inserted"),
    "v": markdown.HIDDEN,
    "super": markdown.RAISED,
    "sub": markdown.LOWERED,
}
_MARGINS = {f"{kind}{pages}": kind.capitalize() for kind in ("header", "footer") for pages in ("", *"lrf")}
_NOT_TEXT = {"fonttbl", "colortbl", "stylesheet", "info", "pict", "sp", "listtext", "pntext", "xe", "tc"}
_STORIES = {"footnote", "shptxt", "annotation"}
_BREAKS = {"par", "cell", "nestcell", "row", "sect"}
_ACTED_ON = {*_MARKS, *_MARGINS, *_NOT_TEXT, *_STORIES, *_BREAKS, *("u", "plain", "nosupersub", "atnauthor")}
_ORDINAL = re.compile(
    "(?<=\\d){}({}){}".format(markdown.RAISED.start, "|".join(markdown.ORDINALS), markdown.RAISED.end)
)


def check(source: Source) -> None:
    if not source.path.read_bytes().rstrip(b"\x00\x1a \t\r\n").endswith(b"}"):
        raise damaged(source.content_type)


def read(source: Source) -> Document:
    check(source)
    return read_rtf(source.path.read_bytes())


def read_rtf(data: bytes) -> Document:
    rewriter = _Rewriter()
    rewritten = rewriter.rewrite(data.decode("latin-1")).encode("latin-1")
    body, *margins = _ORDINAL.sub(r"\1", markdown.convert(rewritten, "rtf")).split(markdown.BOUNDARY)
    # Footnotes come last, after the margins.
    found = zip(rewriter.labels, margins[:-1], strict=True)
    text = markdown.paragraphs(body, *margins[-1:], *markdown.margins(found))
    pictures = markdown.pictures_in(data, "rtf") if b"\\pict" in data else []
    omissions = markdown.left_out(
        data.count(b"\\objdata"), "embedded object", "only its picture or text is read"
    )
    return Document([Part(text, pictures=pictures)], omissions)


def _literal(text: str) -> str:
    return "{\\uc0 " + "".join(c if c.isascii() else f"\\u{ord(c) - 65536} " for c in text) + "}"


@dataclass
class _Group:
    out: list[str]
    marks: tuple[Mark, ...] = ()
    is_text: bool = True
    # A note, a text box or a margin, which no mark may reach into or out of.
    is_story: bool = False
    ending: str = ""


class _Rewriter:
    """Writes marks and comments into the text, and moves headers and footers to its end."""

    def __init__(self) -> None:
        self.labels: list[str] = []
        self._margins: list[list[str]] = []
        self._groups = [_Group([])]
        self._open: tuple[Mark, ...] = ()
        self._author: list[str] = []

    def rewrite(self, rtf: str) -> str:
        body, at = self._groups[0].out, 0
        while token := _TOKEN.match(rtf, at):
            at, text, word, group = token.end(), token[0], token[1], self._groups[-1]
            if word == "bin":
                at += max(int(token[2] or 0), 0)
                text = rtf[token.start() : at]
            elif word:
                text = self._control(word, token[2], text) if word in _ACTED_ON else text
            elif text == "{":
                if len(self._groups) > MAX_NESTING:
                    raise markdown.too_complex()
                self._groups.append(_Group(group.out, group.marks, group.is_text))
            elif text == "}":
                if len(self._groups) <= 2:
                    break
                if group.is_story:
                    self._show(())
                group.out.append(group.ending + text)
                self._groups.pop()
                continue
            elif text == "\\*":
                group.is_text = False
            elif group.is_text and (text.strip() or (text[0] == " " and not group.marks)):
                self._show(group.marks)
            self._groups[-1].out.append(text)
        self._show(())
        boundary = "\\par\\pard\\plain " + _literal(markdown.BOUNDARY) + "\\par "
        margins = "".join(boundary + "".join(margin) for margin in self._margins)
        return "".join(body) + margins + boundary + "}"

    def _show(self, marks: tuple[Mark, ...]) -> None:
        if marks != self._open:
            text = "".join([*(mark.end for mark in reversed(self._open)), *(mark.start for mark in marks)])
            self._groups[-1].out.append(_literal(text))
            self._open = marks

    def _control(self, word: str, number: str | None, text: str) -> str:
        """What to write in a control word's place."""
        group = self._groups[-1]
        if word in _MARKS:
            others = tuple(mark for mark in group.marks if mark != _MARKS[word])
            group.marks = others if number == "0" else (*others, _MARKS[word])
        elif word == "plain":
            group.marks = ()
        elif word == "nosupersub":
            group.marks = tuple(m for m in group.marks if m not in (markdown.RAISED, markdown.LOWERED))
        elif word in _NOT_TEXT:
            group.is_text = False
        elif word == "u" and group.is_text:
            self._show(group.marks)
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
        self._divert(start := [])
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
        mark = markdown.labelled("comment", "@" if self._author else "")
        before, _, after = mark.start.partition("@")
        author, self._author = "".join(self._author), []
        group.ending = _literal(mark.end)
        return "{" + _literal(" " + before) + author + _literal(after)
