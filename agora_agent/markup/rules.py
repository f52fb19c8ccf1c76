"""Where models' Markdown differs from CommonMark: arithmetic, maths, `<br>` and addresses."""

import re
from typing import Any

from markdown_it import MarkdownIt

_MAX_MATHS_CHARS = 8000
_MAX_MATHS_LINES = 100
_DOLLARS = re.compile(r"(?<![A-Za-z0-9$])\$((?:\\.|[^\\$\n`])+)\$(?!(?!(?:th|st|nd|rd|s)\b)[A-Za-z0-9${])")
_CLOSERS = {"$$": "$$", "\\[": "\\]", "\\(": "\\)"}
_ENVIRONMENT = re.compile(r"\\begin(\{(?:align|equation|gather|multline|aligned|cases|[pbv]?matrix)\*?\})")
_TEX_SIGN = re.compile(r"[\\^_=]")
_WORD = re.compile(r"(?<![^\s(])[^\W\d_]{2,}\s|\s[^\W\d_]{2,}(?![^\s,.;)])|[\u2e80-\U0001ffff]")
_PRICE_THEN_WORDS = re.compile(r"[\d.,]+[kKMB]?(?:/\w+)?[,.;:]? [^\W\d_]{2,} ")
_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_STARS = re.compile(r"(?<!\*)(\*\*?)(?:[-−.$€£√]?(\w)|[(\[])")
_SPAN_IN_ROW = re.compile(rf"`[^`]+`|\\\((?:(?!\\[()]).)+\\\)|{_DOLLARS.pattern}")
_AFTER_WWW = re.compile(r"(?a)(?:[\w-]{1,63}\.){1,5}[a-z]{2,24}\b(?:/[\w./?=&%#+~-]{0,1000})?")
_PIPE = re.compile(r"(?<!\\)\|")
# A noncharacter, which Unicode keeps for such uses.
_HIDDEN_PIPE = "\ufdd0"


def add_to(parser: MarkdownIt) -> None:
    parser.core.ruler.before("block", "hide_pipes", _hide_pipes)
    parser.core.ruler.after("block", "show_pipes", _show_pipes)
    parser.core.ruler.after("inline", "images_in_links", _mark_images_in_links)
    parser.block.ruler.before("fence", "maths", _maths_block, {"alt": ["paragraph", "list", "blockquote"]})
    parser.inline.ruler.before("escape", "maths", _maths_inline)
    parser.inline.ruler.before("emphasis", "arithmetic", _arithmetic)
    parser.inline.ruler.before("autolink", "line_break", _line_break)
    www = {"validate": _www_length, "normalize": _www_url}
    parser.linkify.add("www.", www)  # type: ignore[union-attr]


def _www_length(linkify: Any, text: str, position: int) -> int:
    found = _AFTER_WWW.match(text, position)
    return len(found[0].rstrip(".,:;!?")) if found else 0


def _www_url(linkify: Any, match: Any) -> None:
    match.url = f"https://{match.url}"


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
            return _as_text(state, opener, silent)
    elif (found := _DOLLARS.match(source, start, limit)) and _is_maths("$", found[1]):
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
        if not lines[-1]:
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


def _as_text(state: Any, text: str, silent: bool) -> bool:
    if not silent:
        state.pending += text
    state.pos += len(text)
    return True


def _arithmetic(state: Any, silent: bool) -> bool:
    """Stars between two operands multiply, as in 2*3*4 or x**2. They may still close an emphasis."""
    source, start = state.src, state.pos
    if source[start] != "*" or not start or not (found := _STARS.match(source, start, state.posMax)):
        return False
    stars, before, after = found[1], source[start - 1], found[2] or "("
    # Scripts without spaces put emphasis between letters.
    if not (before.isalnum() or before in ")]%") or max(before, after) >= "\u2e80":
        return False
    if not (before.isdigit() and source[found.end(1)].isdigit()):
        earlier = [mark for mark in state.delimiters[-20:] if (mark.marker, mark.length) == (42, len(stars))]
        inside_word = source[max(0, start - 2) : start].isalpha() and start > 1 and after.isalpha()
        if stars == "**" and inside_word:
            return False
        if earlier and earlier[-1].open and (stars == "**" or not earlier[-1].close):
            return False
    return _as_text(state, stars, silent)


def _line_break(state: Any, silent: bool) -> bool:
    """A table's cell has no other way to start a line."""
    if not (found := _BREAK.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("hardbreak", "br", 0)
    state.pos = found.end()
    return True


def _hide_pipes(state: Any) -> None:
    """A table drops a row's surplus cells, and `a | b` or $|x|$ in a cell would make some."""
    lines, most = state.src.split("\n"), None
    for number, line in enumerate(lines):
        if "|" not in line:
            most = None
        elif not line.strip(" \t|:-"):
            most = line.count("|")
        elif most is not None and len(_PIPE.findall(line)) > most:
            lines[number] = _SPAN_IN_ROW.sub(lambda span: _PIPE.sub(_HIDDEN_PIPE, span[0]), line)
    state.src = "\n".join(lines)


def _show_pipes(state: Any) -> None:
    for token in state.tokens:
        token.content, token.markup = (
            text.replace(_HIDDEN_PIPE, "|") for text in (token.content, token.markup)
        )


def _mark_images_in_links(state: Any) -> None:
    for block in state.tokens:
        in_link = False
        for token in block.children or ():
            if token.type in ("link_open", "link_close"):
                in_link = token.type == "link_open"
            elif token.type == "image":
                token.meta["in_link"] = in_link
