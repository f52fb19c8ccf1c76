"""Tells TeX from prices and citations, and writes it as MathML Core, which needs no script, font or style."""

import html
import re
from itertools import accumulate
from typing import Any
from xml.etree import ElementTree

from markdown_it import MarkdownIt
from math_core import LatexError, LatexToMathML

from agora_agent.markup.budget import Budget

_MAX_MATHS_CHARS = 8000
_MAX_MATHS_LINES = 100
DOLLARS = re.compile(r"(?<![A-Za-z0-9$])\$((?:\\.|[^\\$\n`])+)\$(?!(?!(?:th|st|nd|rd|s)\b)[A-Za-z0-9${])")
# These touch the word that they belong to, as in CO$_2$, H$_2$O, 25$^\circ$C and 3$\times$4.
_WITHIN_WORD = re.compile(r"\$((?:[_^](?:\{[^{}$\n]{1,40}\}|\\[A-Za-z]+|[^\s\\${}_])|\\[A-Za-z]{2,}){1,3})\$")
_CLOSERS = {"$$": "$$", "\\[": "\\]", "\\(": "\\)"}
_ENVIRONMENT = re.compile(r"\\begin(\{(?:align|equation|gather|multline|aligned|cases|[pbv]?matrix)\*?\})")
_TEX_SIGN = re.compile(r"[\\^_=]")
_WORD = re.compile(r"(?<![^\s(])[^\W\d_]{2,}\s|\s[^\W\d_]{2,}(?![^\s,.;)])|[\u2e80-\U0001ffff]")
_PRICE_THEN_WORDS = re.compile(r"[\d.,]+[kKMB]?(?:/\w+)?[,.;:]? [^\W\d_]{2,} ")

# The converter recurses in native code, where running out of stack ends the process. Each command and each
# open brace can add a level. These limits keep it under 1 MB, the least that Python gives a thread.
_MAX_CHARS = 4000
_MAX_COMMANDS = 250
_MAX_BRACE_DEPTH = 24
_DEFINES = re.compile(r"\\(?:[gex]?def|let|futurelet|\w*command|Declare\w*)(?![A-Za-z])")
# Commands that models write and the converter lacks.
_MACROS = {
    "argmax": r"\operatorname*{arg\,max}",
    "argmin": r"\operatorname*{arg\,min}",
    "euro": r"\text{€}",
    "mbox": r"\text{#1}",
    "substack": r"\begin{matrix}#1\end{matrix}",
}

_TAGS = """
    math menclose mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts mroot mrow mspace msqrt
    mstyle msub msubsup msup mtable mtd mtext mtr munder munderover b code i span
""".split()  # noqa: SIM905
_ATTRIBUTES = """
    accent accentunder columnspan depth display displaystyle fence form height largeop linethickness
    lspace mathvariant maxsize minsize movablelimits notation rspace scriptlevel separator stretchy
    symmetric voffset width
""".split()  # noqa: SIM905
# A strict Content-Security-Policy refuses `style`. These declarations become classes, and the rest go.
_CLASSES = {
    "text-align:left": "left",
    "text-align:right": "right",
    "padding-left:0;": "tight-left",
    "padding-right:0;": "tight-right",
    "padding-left:1em": "gap",
    "border-top": "rule-top",
    "border-bottom": "rule-bottom",
    "border-left": "rule-left",
    "border-right": "rule-right",
}


def add_to(parser: MarkdownIt) -> None:
    parser.block.ruler.before("fence", "maths", _maths_block, {"alt": ["paragraph", "list", "blockquote"]})
    parser.inline.ruler.before("escape", "maths", _maths_inline)


def _maths_inline(state: Any, silent: bool) -> bool:
    source, start = state.src, state.pos
    if source[start] not in "$\\":
        return False
    opener, limit = source[start : start + 2], min(state.posMax, start + _MAX_MATHS_CHARS)
    if opener in _CLOSERS:
        close = source.find(_CLOSERS[opener], start + 2, limit)
        tex, end = source[start + 2 : close], close + 2
        if close < 0 or not _is_maths(opener, tex):
            if opener == "\\[" and close >= 0:
                return False  # Escaped brackets, as in \[1\].
            return as_text(state, opener, silent)
    elif (found := DOLLARS.match(source, start, limit) or _WITHIN_WORD.match(source, start, limit)) and (
        _is_maths("$", found[1])
    ):
        tex, end = found[1], found.end()
    else:
        return False
    if not silent:
        _push_maths(state, tex, source[start:end], display=opener in ("$$", "\\["))
    state.pos = end
    return True


def _is_maths(opener: str, tex: str) -> bool:
    """Dollars are also prices, and brackets are also citations."""
    if not tex.strip() or "`" in tex:
        return False
    has_sign = bool(_TEX_SIGN.search(tex))
    if opener == "\\(":
        return True
    if opener == "\\[":
        return has_sign or tex[0].isspace() or bool(re.search(r"[+*<>]", tex))
    if tex[0] in "$)" or "**" in tex or _PRICE_THEN_WORDS.match(tex) or (not has_sign and _WORD.search(tex)):
        return False
    if opener == "$$":
        return any(character.isalnum() for character in tex)
    return tex == tex.strip() or (has_sign and tex[0] == tex[-1] == " " and not _WORD.search(tex))


def _maths_block(state: Any, first: int, last: int, silent: bool) -> bool:
    """Taken whole, or a line such as "= 4" or "- x" would be a heading or a list."""

    def line(number: int) -> str:
        return str(state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]).rstrip()

    start = state.bMarks[first] + state.tShift[first]
    opener, environment = state.src[start : start + 2], _ENVIRONMENT.match(state.src, start)
    if state.is_code_block(first) or not (environment or opener in ("$$", "\\[")):
        return False
    closer = f"\\end{environment[1]}" if environment else _CLOSERS[opener]
    lines: list[str] = []
    for number in range(first, min(last, first + _MAX_MATHS_LINES)):
        state.env["budget"].step()
        lines.append(line(number))
        # A lone `$$` may be the end of a formula, and prose would be taken for the next one.
        if not lines[-1] and opener == "$$":
            return False
        if closer in lines[-1][2 if number == first else 0 :]:
            break
    else:
        return False
    source = "\n".join(lines)
    tex = source if environment else source[2:-2]
    if source.find(closer, 2) != len(source) - len(closer) or not (environment or _is_maths(opener, tex)):
        return False
    if not silent:
        _push_maths(state, tex, source, display=True)
        state.line = first + len(lines)
    return True


def as_text(state: Any, text: str, silent: bool) -> bool:
    if not silent:
        state.pending += text
    state.pos += len(text)
    return True


def _push_maths(state: Any, tex: str, source: str, *, display: bool) -> None:
    token = state.push("maths", "math", 0)
    token.content, token.markup, token.meta = tex, source, {"display": display}


def typeset(tex: str, budget: Budget, *, display: bool) -> str | None:
    """None for what is not TeX that we can draw whole."""
    if len(tex) > min(_MAX_CHARS, budget.maths_chars) or not _is_shallow(tex):
        return None
    budget.maths_chars -= len(tex)
    tex = _as_meant(tex)
    attempts = [tex]
    if "\\\\" in tex and not tex.lstrip().startswith("\\begin"):
        # Outside an environment the converter drops line breaks.
        attempts = [rf"\begin{{{name}}}{tex}\end{{{name}}}" for name in ("gathered", "aligned")]
    converter = LatexToMathML(macros=_MACROS, fancy_error=False, allow_unreliable_rendering=True)
    for attempt in attempts:
        try:
            return _cleaned(converter.convert_with_local_state(attempt, displaystyle=display))
        except (LatexError, ElementTree.ParseError, UnicodeError):
            continue
        except BaseException as error:
            # A Rust panic is no `Exception`, and its class cannot be imported.
            if type(error).__name__ != "PanicException":
                raise
    return None


def _as_meant(tex: str) -> str:
    """Models write what lenient renderers take. To TeX, a per cent sign would hide the rest of the line."""
    tex = re.sub(r"(?<!\\)%", r"\\%", tex).replace("{split}", "{aligned}")
    tex = re.sub(r"\\text\{[^{}$]*\}", lambda text: re.sub(r"(?<!\\)[_&#]", r"\\\g<0>", text[0]), tex)
    return tex if "\\begin" in tex else re.sub(r"\\tag\{([^{}]*)\}", r"\\qquad\\text{(\1)}", tex)


def _is_shallow(tex: str) -> bool:
    depths = accumulate(1 if mark == "{" else -1 for mark in re.findall(r"\\.|[{}]", tex) if len(mark) == 1)
    return (
        tex.count("\\") <= _MAX_COMMANDS
        and max(depths, default=0) <= _MAX_BRACE_DEPTH
        and not _DEFINES.search(tex)
    )


def _cleaned(mathml: str) -> str | None:
    # XML knows only its own five names for characters.
    mathml = re.sub(r"&(?!(?:amp|lt|gt|quot|apos);)\w+;", lambda name: html.unescape(name[0]), mathml)
    root = ElementTree.fromstring(mathml)
    for element in root.iter():
        if element.tag not in _TAGS:
            return None
        style = element.get("style", "").replace(" ", "") + ";"
        element.attrib = {name: value for name, value in element.items() if name in _ATTRIBUTES}
        if classes := [name for declaration, name in _CLASSES.items() if declaration in style]:
            element.set("class", " ".join(classes))
    return ElementTree.tostring(root, encoding="unicode", short_empty_elements=False)
