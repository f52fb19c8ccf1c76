"""What the fonts, colours, styles and formatting words of an RTF file say of its text."""

import codecs
import re
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from agora_agent.documents.readers.office.flow import BODY, Role
from agora_agent.documents.readers.office.lists import LEVELS, Level, Numbering, word_level
from agora_agent.documents.readers.office.looks import Look, rgb_of, run_shading
from agora_agent.documents.readers.office.word import MIN_RISE, role_of
from agora_agent.documents.readers.symbols import is_symbolic

_WORD = re.compile(r"\\([a-zA-Z]+)(-?\d{1,10})?")
_CHARACTER = re.compile(r"\\'([0-9a-fA-F]{2})|\\u(-?\d{1,5}) ?.|\\[a-z]+-?\d* ?|([^\r\n])")
_MARKUP = re.compile(r"\{[^{}]*\}|\\[a-z]+-?\d* ?|[{}]")
_SWITCHES = {"b": "is_bold", "i": "is_italic", "v": "is_hidden"}
_SWITCHES |= dict.fromkeys(("strike", "striked"), "is_struck")
_COLOURS = {"cf": "ink", "cbpat": "shading", "highlight": "highlight"}
_POSITIONS = {"super": "sup", "sub": "sub", "nosupersub": ""}
_CHANGES = {"mvf": "moved away", "mvt": "moved here", "revised": "inserted", "deleted": "deleted"}
_OF_PARAGRAPHS = ("role", "list_key", "list_level", "table_depth", "style_ink")
_CODE_PAGES = {128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255, 178: 1256}
_CODE_PAGES |= {0: 1252, 77: 10000, 186: 1257, 204: 1251, 222: 874, 238: 1250}


class State(NamedTuple):
    """What a group passes on to those inside it."""

    look: Look
    # That of its font, or "" for that of the document's usual one.
    encoding: str = ""
    # Text in an Asian or right-to-left script has a font of its own.
    is_other_script: bool = False
    other_encoding: str = ""
    # How many characters follow a Unicode escape, for older programs.
    substitutes: int = 1
    # In a mail that wraps HTML: whether the text is there only for programs that show the RTF.
    is_not_html: bool = False
    role: Role = BODY
    list_key: int = 0
    list_level: int = 0
    table_depth: int = 0
    # The colour that its paragraph's style has. A style's settings are written out wherever it is used.
    style_ink: str = ""


class Styles:
    def __init__(self, rtf: str) -> None:
        font, page = re.search(r"\\deff(\d{1,5})", rtf[:1000]), re.search(r"\\ansicpg(\d{1,5})", rtf[:1000])
        self._usual_font = int(font[1]) if font else 0
        self._encoding = _encoding(int(page[1]) if page else 10000 if "\\mac" in rtf[:20] else 1252)
        table = re.search(r"\\colortbl((?:[^{}]|\{[^{}]*\})*)", rtf)
        entries = table[1].split(";") if table else []
        channels = (",".join(re.findall(r"\\(?:red|green|blue)(\d{1,3})", entry)) for entry in entries)
        self.palette = {index: rgb_of(f"rgb({each})") for index, each in enumerate(channels)}
        # By number: each font's name and encoding, and each style's role and colour.
        self._fonts: dict[int, tuple[str, str]] = {}
        self._styles: dict[int, tuple[Role, str]] = {}
        # Each list's levels by its id, and that id by the number that paragraphs use.
        self._levels: dict[int, list[Level]] = {}
        self._lists: dict[int, int] = {}
        self._numberings: dict[int, Numbering] = defaultdict(Numbering)
        # Most runs start with the same words as an earlier one.
        self.applied = lru_cache(maxsize=1024)(self._applied)

    def read_fonts(self, table: str) -> None:
        for number, entry in re.findall(r"\\f(\d{1,10})([^;]*)", table):
            name, page = _MARKUP.sub("", entry).strip(), _CODE_PAGES.get(_number("fcharset", entry, 1))
            encoding = _encoding(page) if page else self._encoding
            self._fonts[int(number)] = name, "latin-1" if is_symbolic(name) else encoding

    def read_lists(self, table: str) -> None:
        for entry in re.split(r"\\list(?![a-z])", table)[1:]:
            self._levels[_number("listid", entry)] = [*map(self._level, entry.split("\\listlevel")[1:])]
        for entry in re.split(r"\\listoverride(?![a-z])", table)[1:]:
            self._lists[_number("ls", entry)] = _number("listid", entry)

    def _level(self, entry: str) -> Level:
        """Its text starts with its length."""
        found = _CHARACTER.findall(entry.partition("\\leveltext")[2].partition(";")[0])
        text = "".join(
            plain or chr(int(code, 16) if code else int(wide) % 0x10000)
            for code, wide, plain in found
            if code or wide or plain
        )
        font = self._fonts.get(_number("f", entry, -1), ("", ""))[0]
        return word_level(_number("levelnfc", entry), text[1:], font, _number("levelstartat", entry, 1))

    def next_marker(self, state: State) -> str:
        """For a paragraph whose number is not written out, as most programs do."""
        if (key := self._lists.get(state.list_key)) is None:
            return ""
        return self._numberings[key].next_marker(self._levels.get(key, []), state.list_level % LEVELS)

    def encoding_of(self, state: State) -> str:
        own = (state.is_other_script and state.other_encoding) or state.encoding
        return own or self._fonts.get(self._usual_font, ("", self._encoding))[1]

    def read_styles(self, sheet: str) -> None:
        for number, entry in re.findall(r"\\s(\d{1,10})([^;]*)", sheet):
            ink = self.palette.get(_number("cf", entry), "")
            self._styles[int(number)] = role_of(_MARKUP.sub("", entry).strip()), ink

    def _applied(self, words: str, state: State) -> State:
        for name, digits in _WORD.findall(words):
            number = int(digits or (6 if name == "up" else 1))
            if changes := self._of_characters(name, number, state):
                state = state._replace(look=state.look._replace(**changes))
            match name:
                case "plain":
                    plain = Look(shading=state.look.shading, paper=state.look.paper)
                    state = self._applied(f"\\f{self._usual_font}", state._replace(look=plain))
                case "f":
                    font, encoding = self._fonts.get(number, ("", self._encoding))
                    state = state._replace(
                        look=state.look._replace(font=font), encoding=encoding, other_encoding=""
                    )
                case "loch" | "hich" | "ltrch" | "dbch" | "rtlch":
                    state = state._replace(is_other_script=name in ("dbch", "rtlch"))
                case "af" if state.is_other_script and number in self._fonts:
                    state = state._replace(other_encoding=self._fonts[number][1])
                case "pard":
                    usual = {name: State._field_defaults[name] for name in _OF_PARAGRAPHS}
                    state = state._replace(look=state.look._replace(shading=""), **usual)
                case "htmlrtf":
                    state = state._replace(is_not_html=bool(number))
                case "ls":
                    state = state._replace(list_key=number)
                case "s" if number in self._styles:
                    state = state._replace(role=self._styles[number][0], style_ink=self._styles[number][1])
                case "outlinelevel" if 0 <= number < 9:
                    state = state._replace(role=Role(number + 1))
                case "ilvl":
                    state = state._replace(list_level=number)
                case "intbl" | "itap":
                    state = state._replace(table_depth=max(number, state.table_depth))
                case "uc":
                    state = state._replace(substitutes=number)
        return state

    def _of_characters(self, name: str, number: int, state: State) -> dict[str, Any]:
        if name in _SWITCHES:
            return {_SWITCHES[name]: bool(number)}
        if name == "cf" and self.palette.get(number) == state.style_ink:
            return {"ink": state.look._replace(ink=state.style_ink).by_design().ink}
        if name in _COLOURS:
            return {_COLOURS[name]: self.palette.get(number, "")}
        if name in ("chcbpat", "cb"):
            return run_shading(self.palette.get(number, ""))
        if name in _CHANGES:
            others = tuple(each for each in state.look.changes if each != _CHANGES[name])
            return {"changes": (*others, _CHANGES[name]) if number else others}
        if name in _POSITIONS:
            return {"position": _POSITIONS[name] if number else ""}
        if name == "up":
            return {"position": "sup" if number >= MIN_RISE else ""}
        return {"points": number / 2} if name == "fs" else {}


def _number(word: str, entry: str, otherwise: int = 0) -> int:
    found = re.search(rf"\\{word}(-?\d{{1,10}})", entry)
    return int(found[1]) if found else otherwise


def _encoding(page: int) -> str:
    with suppress(LookupError):
        return codecs.lookup("mac_roman" if page == 10000 else f"cp{page}").name
    return "cp1252"
