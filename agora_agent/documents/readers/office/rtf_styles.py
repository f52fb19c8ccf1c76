"""What the fonts, colours, styles and formatting words of an RTF file say of its text."""

import codecs
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from agora_agent.documents.readers.office.flow import BODY, Role
from agora_agent.documents.readers.office.looks import Look, rgb_of
from agora_agent.documents.readers.office.word import MIN_RISE, role_of
from agora_agent.documents.readers.symbols import is_symbolic

_WORD = re.compile(r"\\([a-zA-Z]+)(-?\d{1,10})?")
_MARKUP = re.compile(r"\{[^{}]*\}|\\[a-z]+-?\d* ?|[{}]")
_SWITCHES = {"b": "is_bold", "i": "is_italic", "v": "is_hidden"}
_SWITCHES |= dict.fromkeys(("strike", "striked"), "is_struck")
_COLOURS = {"cf": "ink", "cbpat": "shading"} | dict.fromkeys(("highlight", "chcbpat", "cb"), "highlight")
_POSITIONS = {"super": "sup", "sub": "sub", "nosupersub": ""}
_CHANGES = {"revised": "inserted", "deleted": "deleted"}
_CODE_PAGES = {128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255, 178: 1256}
_CODE_PAGES |= {186: 1257, 204: 1251, 222: 874, 238: 1250}
_MAC = 77


class State(NamedTuple):
    """What a group passes on to those inside it."""

    look: Look
    encoding: str = "cp1252"
    # How many characters follow a Unicode escape, for older programs.
    substitutes: int = 1
    role: Role = BODY
    list_level: int = 0
    table_depth: int = 0
    # The colour that its paragraph's style has. A style's settings are written out wherever it is used.
    style_ink: str = ""


class Styles:
    def __init__(self, rtf: str) -> None:
        page, font = (re.search(rf"\\{name}(\d{{1,5}})", rtf[:1000]) for name in ("ansicpg", "deff"))
        self.encoding, self._usual_font = "cp1252", int(font[1]) if font else 0
        with suppress(LookupError):
            self.encoding = codecs.lookup(f"cp{page and page[1]}").name
        table = re.search(r"\\colortbl((?:[^{}]|\{[^{}]*\})*)", rtf)
        entries = table[1].split(";") if table else []
        channels = (",".join(re.findall(r"\\(?:red|green|blue)(\d{1,3})", entry)) for entry in entries)
        self.palette = {index: rgb_of(f"rgb({each})") for index, each in enumerate(channels)}
        # By number: each font's name and encoding, and each style's role and colour.
        self._fonts: dict[int, tuple[str, str]] = {}
        self._styles: dict[int, tuple[Role, str]] = {}
        # Most runs start with the same words as an earlier one.
        self.applied = lru_cache(maxsize=1024)(self._applied)

    def read_fonts(self, table: str) -> None:
        for number, entry in re.findall(r"\\f(\d{1,10})([^;]*)", table):
            name, found = _MARKUP.sub("", entry).strip(), re.search(r"\\fcharset(\d{1,3})", entry)
            charset = int(found[1]) if found else 0
            encoding = f"cp{_CODE_PAGES[charset]}" if charset in _CODE_PAGES else self.encoding
            encoding = "latin-1" if is_symbolic(name) else "mac_roman" if charset == _MAC else encoding
            self._fonts[int(number)] = name, encoding

    def read_styles(self, sheet: str) -> None:
        for number, entry in re.findall(r"\\s(\d{1,10})([^;]*)", sheet):
            colour = re.search(r"\\cf(\d{1,10})", entry)
            ink = self.palette.get(int(colour[1]), "") if colour else ""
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
                    font, encoding = self._fonts.get(number, ("", self.encoding))
                    state = state._replace(look=state.look._replace(font=font), encoding=encoding)
                case "pard":
                    state = State(state.look._replace(shading=""), state.encoding, state.substitutes)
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
        if name in _CHANGES:
            others = tuple(each for each in state.look.changes if each != _CHANGES[name])
            return {"changes": (*others, _CHANGES[name]) if number else others}
        if name in _POSITIONS:
            return {"position": _POSITIONS[name] if number else ""}
        if name == "up":
            return {"position": "sup" if number >= MIN_RISE else ""}
        return {"points": number / 2} if name == "fs" else {}
