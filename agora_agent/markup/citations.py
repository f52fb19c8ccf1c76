"""Citations as a model writes them: `[terms.pdf, page 3: "The penalty is 8,415 crowns"]`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from html import escape
from typing import Any

from markdown_it import MarkdownIt

_IN_PARAGRAPH = r"\n(?![ \t]*\n)"
_BODY = rf"(?:[^\[\]\n]|{_IN_PARAGRAPH}|\[[^\[\]\n]{{0,200}}\]){{1,2500}}+"
_BRACKETS = re.compile(rf"\[{_BODY}\]")
_TOKEN = re.compile(
    rf"""
    (?P<ticks>`++) (?:[^`\n]|{_IN_PARAGRAPH}|(?!(?P=ticks)(?!`))`++){{1,1000}}+ (?P=ticks)
    | \[ (?P<body>{_BODY}) \] (?P<link>\()?
    | (?P<unclosed>`++|\[)
    """,
    re.VERBOSE,
)
_QUOTE_MARKS = "\"'“”„‘’«»「」"
_QUOTE_START = re.compile(rf'[:,：—–]\s*\*{{0,2}}[{_QUOTE_MARKS}]|(?<=\d) ["“]')
_BETWEEN_QUOTES = re.compile(r'["”»](?:[,;]|,? and) ["“«]')
_NEXT_QUOTED = re.compile(rf'(?<=["”»]);\s+(?=[^"“«]{{1,300}}:\s*[{_QUOTE_MARKS}])')
_MAY_HAVE_CODE = re.compile(r"```|~~~|    |\t")
# While Markdown is rendered, a noncharacter stands for a citation. To emphasis, braces are as its brackets.
_ASIDE = "\ufdd2"
_STAND_IN = re.compile(rf"\{{{_ASIDE}(\d+)\}}")
_TAG_OR_STAND_IN = re.compile(rf"<[^>]*>|{_STAND_IN.pattern}")


@dataclass(frozen=True)
class Mark:
    """What may be a citation. Several can share one pair of brackets, whose offsets they then have."""

    start: int
    end: int
    # A file's name, and perhaps a place.
    source: str
    quote: str


def marks_in(text: str, *, is_whole: bool) -> tuple[list[Mark], int]:
    """Those outside code, and the offset before which no more text can change them."""
    marks: list[Mark] = []
    last_break = text.rfind("\n\n")
    for start, end in _prose(text):
        for token in _TOKEN.finditer(text, start, end):
            body = token["body"] or ""
            may_become_link = token.end() == len(text) and not _QUOTE_START.search(body)
            may_close = token["unclosed"] and end == len(text) and token.start() > last_break
            if not is_whole and (may_become_link or may_close):
                return marks, token.start()
            if body and not token["link"]:
                marks += (Mark(*token.span(), *parts) for parts in _parts(body))
    return marks, len(text)


def _parts(body: str) -> Iterator[tuple[str, str]]:
    for each in _NEXT_QUOTED.split(body) if _QUOTE_START.search(body) else body.split("; "):
        source, *quote = _QUOTE_START.split(each, maxsplit=1)
        whole = re.sub(rf"[{_QUOTE_MARKS}]\*{{0,2}}[.\s]?\Z", "", "".join(quote)).strip()
        # Other quotation marks show that it is one quote, as of JSON.
        is_one = re.search('["“”«»]', _BETWEEN_QUOTES.sub("", whole))
        yield from (
            (source.strip(), words) for words in ([whole] if is_one else _BETWEEN_QUOTES.split(whole))
        )


def _prose(text: str) -> Iterator[tuple[int, int]]:
    """The spans between blocks of code."""
    start = 0
    if _MAY_HAVE_CODE.search(text):
        lines = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text)), len(text)]
        for token in _block_parser().parse(text):
            if token.type in ("fence", "code_block") and token.map:
                yield start, lines[token.map[0]]
                start = lines[token.map[1]]
    yield start, len(text)


@cache
def _block_parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "reference"])


def set_aside(text: str, citations: Iterable[Mapping[str, Any]]) -> tuple[str, dict[str, str]]:
    """So that a quote's stars and bars are no Markdown. Gives the text, and what each stand-in replaced."""
    pieces, written, done = [], {}, 0
    plain = text.replace(_ASIDE, "\ufffd")
    for end, start in sorted({(each["end"], each["start"]) for each in citations}):
        # A provider's own citation spans the words that it backs, and is shown after them.
        if not _BRACKETS.fullmatch(text, start, end):
            start = start + len(text[start:end].rstrip())
        if done <= start and end <= len(text) and str(end) not in written:
            written[str(end)] = text[start:end].strip()
            pieces += [plain[done:start], f"{{{_ASIDE}{end}}}"]
            done = end if written[str(end)] else start
    return "".join([*pieces, plain[done:]]), written


def put_back(html: str, written: Mapping[str, str]) -> str:
    def cite(found: re.Match[str]) -> str:
        if end := found[1]:
            return f'<cite data-end="{end}">{escape(written.get(end, ""), quote=False)}</cite>'
        # No tag can go into a link's title.
        return _STAND_IN.sub("", found[0])

    return _TAG_OR_STAND_IN.sub(cite, html) if written else html
