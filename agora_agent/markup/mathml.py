"""TeX as MathML Core, which browsers draw with no script, font file or inline style."""

import html
import re
from itertools import accumulate
from xml.etree import ElementTree

from math_core import LatexError, LatexToMathML

from agora_agent.markup.budget import Budget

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
