"""Rich Text Format."""

import re
from collections.abc import Iterator
from contextlib import suppress

from agora_agent.documents.blocks import Parsed, Source
from agora_agent.documents.readers.office import asides, formulas, word
from agora_agent.documents.readers.office.flow import PLAIN, Item, flat
from agora_agent.documents.readers.office.lists import INDENT, LEVELS, bullet
from agora_agent.documents.readers.office.looks import WHITE, Look
from agora_agent.documents.readers.office.rtf_styles import State, Styles
from agora_agent.documents.readers.symbols import PRIVATE
from agora_agent.documents.refusals import damaged

MAX_NESTING = 256
_SIGNS = {"tab": " ", "line": "\n", "emdash": "—", "endash": "–", "bullet": "•", "lquote": "‘", "rquote": "’"}
_SIGNS |= {"ldblquote": "“", "rdblquote": "”", "emspace": " ", "enspace": " ", "~": " ", "_": "-"}
_SIGNS |= {f"p{kind}tabq{side}": " " for kind in ("mar", "ind") for side in "lcr"} | {"softline": "\n"}
_ENDS = ("par", "sect", "page", "column", "cell", "nestcell", "row", "nestrow", "\n", "\r")
_ACTIONS = "|".join([*_SIGNS, *_ENDS, "u", "bin", "trowd", "trhdr", "clvmrg", "clcbpat", "cellx"])
_TOKEN = re.compile(
    rf"(?P<formatting>(?:\\(?!(?:{_ACTIONS})(?![a-zA-Z]))[a-zA-Z]++(?:-?\d++)? ?)++)"
    r"|(?P<text>(?:[^\\{}]++|\\'..|\\[\\{}])++)"
    r"|\\(?P<action>[a-zA-Z]++)(?P<number>-?\d{1,10})? ?|\\(?P<sign>.)"
    r"|\{(?=\s*(?P<star>\\\*\s*)?\\(?P<destination>[a-zA-Z]+))|[{}]",
    re.DOTALL,
)
_STRUCTURE = re.compile(r"\\bin(\d{1,10}) ?|\\.|[{}]", re.DOTALL)
_ESCAPE = re.compile(r"\\'([0-9a-fA-F]{2})|\\([\\{}])|[\r\n]")
_MARGINS = {f"{kind}{pages}": kind.capitalize() for kind in ("header", "footer") for pages in ("", *"lrf")}
# The first page and left pages show margins of their own only after these words.
_SWITCHED_ON = {"\\titlepg": ("headerf", "footerf"), "\\facingp": ("headerl", "footerl")}
# What is for older programs, and what is not text. So is any group with a star that is not in `_READ`.
_SKIPPED = {"nonshppict", "shprslt", "nonesttables", "info", "xe", "tc", "objdata", "filetbl", "revtbl"}
_SKIPPED |= {"listpicture", "pn", "ftnsep", "ftnsepc", "aftnsep", "aftnsepc", "colortbl"}
_READ = {"ud", "shppict", "do", "shp", "shpgrp"}
# A shape that has words, or is behind the text, unfilled, or a line.
_NO_COVER = re.compile(
    r"\\shptxt|\\shpfblwtxt1"
    r"|(?:fBehindDocument\}\s*\{\\sv 1|fFilled\}\s*\{\\sv 0|shapeType\}\s*\{\\sv (?:20|3[2-9]))\}"
)
_ARROW = re.compile(r"line(?:Start|End)Arrowhead\}\s*\{\\sv [1-5]")


def check(source: Source) -> None:
    if not source.path.read_bytes().rstrip(b"\x00\x1a \t\r\n").endswith(b"}"):
        raise damaged(source.content_type)


def read(source: Source) -> Parsed:
    check(source)
    return read_rtf(source.path.read_bytes())


def read_rtf(data: bytes) -> Parsed:
    reader = _Reader(data.decode("latin-1"))
    lost = asides.left_out(data.count(b"\\objdata"), "embedded object", "only its picture or text is read")
    return reader.document.parsed(reader.body(), *lost)


def html_in(data: bytes) -> str:
    """The page that Outlook wrapped in RTF, as [MS-OXRTFEX] describes."""
    reader = _Reader(data.decode("latin-1"), as_html=True)
    return reader.words(reader.start)


class _Story(word.Story):
    def __init__(self) -> None:
        super().__init__()
        self.fields: list[word.Field] = []
        self.row, self.cell = word.Row([], [""]), 0
        # Not every program says of each paragraph in a row that it is in a table.
        self.is_in_row = False
        # The number or bullet of the paragraph that is being written.
        self.marker: str | None = None


class _Reader:
    def __init__(self, rtf: str, *, as_html: bool = False) -> None:
        self._as_html = as_html
        self._rtf, self._at, self._nesting = rtf, rtf.find("{") + 1, 0
        self.document, self._styles = word.TextDocument(), Styles(rtf)
        self.document.has_arrows = bool(_ARROW.search(rtf))
        # Any shape may lie behind any text.
        self.start = State(Look(paper="" if "\\shpinst" in rtf else WHITE))
        self._unused = {name for switch, names in _SWITCHED_ON.items() if switch not in rtf for name in names}
        # The name of the setting of a shape whose value comes next.
        self._setting = ""
        # That of the next comment, and how many substitutes for a Unicode escape are still to come.
        self._author, self._substitutes = "", 0

    def body(self) -> Iterator[Item]:
        """A brace too many must not end the document."""
        while self._at < self._rtf.rfind("}"):
            yield from self._story(self.start)

    def _story(self, outer: State) -> list[Item]:
        """The rest of this group, as a text that stands apart."""
        story = _Story()
        self._end("par", self._group(self.start._replace(substitutes=outer.substitutes), story), story)
        return story.finish()

    def words(self, state: State) -> str:
        """The rest of this group, as bare text."""
        self._group(state, story := _Story())
        return "".join(text for text, _ in story.runs)

    def _source(self) -> str:
        """The rest of this group, as it is written."""
        start, depth = self._at, 1
        while depth and (found := _STRUCTURE.search(self._rtf, self._at)):
            self._at = found.end() + int(found[1] or 0)
            depth += {"{": 1, "}": -1}.get(found[0], 0)
        return self._rtf[start : self._at - 1]

    def _group(self, state: State, story: _Story) -> State:
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise asides.too_complex()
        while (token := _TOKEN.match(self._rtf, self._at)) and token[0] != "}":
            self._at = token.end()
            if token["formatting"]:
                state = self._styles.applied(token[0], state)
            elif token["text"]:
                self._text(token[0], state, story)
            elif token[0] == "{":
                self._enter(token["destination"], state, story, is_optional=bool(token["star"]))
            else:
                self._act(token["action"] or token["sign"], int(token["number"] or 0), state, story)
        self._at, self._nesting, self._substitutes = self._at + 1, self._nesting - 1, 0
        return state

    def _enter(self, name: str | None, state: State, story: _Story, *, is_optional: bool) -> None:
        match name:
            case "fonttbl":
                self._styles.read_fonts(self._source())
            case "stylesheet":
                self._styles.read_styles(self._source())
            case "listtable" | "listoverridetable":
                self._styles.read_lists(self._source())
            case "htmltag" if self._as_html:
                self._group(state._replace(is_not_html=False), story)
            case "upr":  # A text for older programs, and then the same in Unicode.
                self._at = self._rtf.find("{", self._at) + 1 or len(self._rtf)
                self._source()
                self._group(state, story)
            case "sn":
                self._setting = self.words(state).strip()
            case "sv" if self._setting == "gtextUNICODE":  # WordArt, or a watermark.
                story.write(f" {self.words(state)} ")
            case "pict":
                story.write(self.document.picture(_picture(self._source())), state.look.for_aside())
            case "sv":  # The value of a shape's setting.
                if picture := self._source().partition("\\pict")[2].rpartition("}")[0]:
                    story.write(self.document.picture(_picture(picture)), state.look.for_aside())
            case "mmath":
                story.write(formulas.from_rtf("{" + self._source() + "}"), state.look.for_aside())
            case "field":
                story.fields.append(word.Field())
                self._group(state, story)
                story.write(story.fields.pop().unsaved_result(self.document), state.look._replace(font=""))
            case "fldinst" if story.fields:
                start, own = self._at, story.fields[-1]
                own.code = self.words(state._replace(look=PLAIN))
                own.answer = self._answer(own.code, self._rtf[start : self._at])
            case "listtext" | "pntext":
                story.marker = _marker(self.words(state))
            case "shpinst":
                start = self._at
                self._group(state, story)
                shape = self._rtf[start : self._at]
                self.document.has_covers |= "\\shpwr3" in shape and not _NO_COVER.search(shape)
            case "nesttableprops":
                outer = story.row
                self._group(state, story)
                story.row = outer
            case "footnote":
                story.write(self.document.note(self._story(state)), state.look.for_aside())
            case "atnauthor":
                self._author = self.words(state)
            case "annotation":
                story.comments.append(asides.comment(flat(self._story(state)), self._author))
            case "shptxt" | "dptxbxtext":
                story.anchored += self._story(state)
            case str() if name in _MARGINS:
                self.document.margin(_MARGINS[name], self._story(state), is_shown=name not in self._unused)
            case _ if name in _SKIPPED or (is_optional and name not in _READ):
                self._source()
            case _:
                self._group(state, story)

    def _text(self, written: str, state: State, story: _Story) -> None:
        data = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else found[2] or "", written)
        data, self._substitutes = data[self._substitutes :], max(self._substitutes - len(data), 0)
        self._write(data.encode("latin-1").decode(self._styles.encoding_of(state), "replace"), state, story)

    def _write(self, text: str, state: State, story: _Story) -> None:
        if self._as_html and state.is_not_html:
            return
        look = word.within(story.fields, text, state.look)
        if state.table_depth and (fill := "".join(story.row.fills[story.cell :][:1])):
            look = look._replace(paper=fill)
        story.write(text, look)

    def _act(self, name: str, number: int, state: State, story: _Story) -> None:
        match name:
            case _ if self._substitutes and name in _SIGNS:
                self._substitutes -= 1
            case "u":
                self._write(chr(number % 0x10000), state, story)
                self._substitutes = max(state.substitutes, 0)
            case "bin":
                self._at += max(number, 0)
            case "trowd":
                story.row, story.is_in_row = word.Row([], [""]), True
            case "trhdr":
                story.row = story.row._replace(is_header=True)
            case "clvmrg":
                story.row = story.row._replace(merged=(*story.row.merged, len(story.row.edges)))
            case "clcbpat":
                story.row.fills[-1] = self._styles.palette.get(number, "")
            case "cellx":  # It ends a cell's settings.
                story.row.edges.append(number)
                story.row.fills.append("")
            case _ if name in _ENDS and self._as_html:
                self._write("\n", state, story)
            case _ if name in _ENDS:
                self._end(name, state, story)
            case _ if name in _SIGNS:
                self._write(_SIGNS[name], state._replace(look=state.look._replace(font="")), story)

    def _end(self, name: str, state: State, story: _Story) -> None:
        least = 2 if name.startswith("nest") else int(story.is_in_row)
        depth = 1 if name in ("cell", "row") else max(state.table_depth, least)
        story.is_in_row = name == "cell" or (story.is_in_row and not name.endswith("row"))
        marker, story.marker = story.marker, None
        if marker is None and story.runs:
            marker = self._styles.next_marker(state)
        role = (
            state.role._replace(prefix=INDENT * (state.list_level % LEVELS) + marker)
            if marker
            else state.role
        )
        if name.endswith("row"):
            story.end_row(story.row, depth)
        elif name.endswith("cell"):
            story.end_cell(role, depth)
        else:
            story.end_paragraph(role, depth)
        story.cell = 0 if name == "row" else story.cell + (name == "cell")

    def _answer(self, code: str, source: str) -> str:
        """What a form's check box or list shows."""
        found = (re.search(rf"\\{name}(\d{{1,3}})", source) for name in ("ffres", "ffdefres"))
        choice = next((int(each[1]) for each in found if each and int(each[1]) != word.UNCHANGED), 0)
        if "FORMCHECKBOX" in code:
            is_saved = "\\formfield" in source
            return word.box(is_ticked=bool(choice)) if is_saved else self.document.unread("form's control")
        entry = word.chosen(re.findall(r"\\ffl(?![a-z]) ?([^{}]*)", source), choice)
        return entry and _Reader(f"{{{entry}}}").words(self.start)


def _marker(written: str) -> str:
    """LibreOffice names no font for a bullet from Wingdings. Word's second bullet is the letter "o"."""
    marker = written.strip()
    if marker == "o" or (marker and not any(map(str.isalnum, marker))):
        return bullet(marker, "Wingdings" if PRIVATE.match(marker) else "").template
    return marker and f"{marker} "


def _picture(source: str) -> bytes:
    if raw := re.search(r"\\bin(\d{1,10}) ?", source):
        return source[raw.end() : raw.end() + int(raw[1])].encode("latin-1")
    with suppress(ValueError):
        return bytes.fromhex(re.sub(r"\\[a-zA-Z]+-?\d* ?|\s+", "", source.rpartition("}")[2]))
    return b""
