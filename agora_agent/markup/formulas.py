"""Finding TeX in an answer, and telling it from prices and citations."""

import re
from typing import Any

from markdown_it import MarkdownIt

from agora_agent.markup.literals import as_text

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


def _push_maths(state: Any, tex: str, source: str, *, display: bool) -> None:
    token = state.push("maths", "math", 0)
    token.content, token.markup, token.meta = tex, source, {"display": display}
