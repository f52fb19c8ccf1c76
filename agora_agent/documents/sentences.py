"""A document's text as sentences and table rows, which are the same however it was wrapped and paged."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from agora_agent.documents.contents import Contents

# A clause's number, such as the "12." that starts a line, ends nothing.
_END = re.compile(r"""[.!?…؟।](?<!^\d\.)(?<!^\d\d\.)["'”’)*]*\s+|[。！？]\s*""", re.MULTILINE)
_LAYOUT = re.compile(r"^#+ |^[-•] ?(?=[^\W\d])|\*\*|\\(?=[#\[\]])|^\|[-| ]+\|$")
_NOT_COMPARED = re.compile(r"(?<!\d) | (?!\d)|(?<=[^\W\d])[-\xad](?= ?[^\W\d])")
_PAGE_NUMBER = re.compile(r"[\W_]*page \d+(?: ?(?:of|/) ?\d+)?[\W_]*|[-–—] \d+ [-–—]", re.IGNORECASE)
_NUMBER = re.compile(r"(?<!\d)\d{1,5}(?!\d)")
_ROW_NUMBER = re.compile(r"^\| \d+ (?=\|)")
# Text that runs longer than this with no full stop is a log or a list, and goes by line.
_LONGEST_SENTENCE = 1500
_MARGIN_LINES = 2


class Sentence(NamedTuple):
    text: str
    # What is left of `text` to compare.
    key: str
    start: int
    line: int


class _Line(NamedTuple):
    text: str
    start: int
    number: int
    # Its page's number, or 0.
    page: int
    is_row: bool


def sentences_of(text: str, contents: Contents) -> list[Sentence]:
    """What runs along the top or foot of the pages comes once, at the end."""
    lines = list(_lines(text, contents))
    margins = _margins(lines, len(contents.pages))
    sentences: list[Sentence] = []
    for is_row, run in groupby((line for line in lines if line not in margins), lambda line: line.is_row):
        together = list(run)
        sentences += [_sentence(line.text, line) for line in together] if is_row else _split(together)
    first = {words: line for line, words in reversed(margins.items()) if re.search(r"[^\W\d]", words)}
    sentences += [_sentence(words, line) for words, line in sorted(first.items())]
    return [each for each in sentences if each.key]


def _sentence(text: str, line: _Line) -> Sentence:
    text = " ".join(text.split())
    return Sentence(text, _NOT_COMPARED.sub("", text), line.start, line.number)


def _lines(text: str, contents: Contents) -> Iterator[_Line]:
    start = 0
    for number, raw in enumerate(text.split("\n"), 1):
        section = contents.section_at(start)
        kind, page = (section.kind, section.number or 0) if section else ("", 0)
        is_label = section and section.start == start and kind in ("page", "slide")
        words = _LAYOUT.sub("", (_ROW_NUMBER.sub("", raw) if kind == "sheet" else raw).strip())
        if words and not is_label and not _PAGE_NUMBER.fullmatch(words):
            is_row = words.startswith("|") or contents.table_at(start) is not None
            yield _Line(words, start, number, page * (kind == "page"), is_row)
        start += len(raw.encode()) + 1


def _margins(lines: list[_Line], pages: int) -> dict[_Line, str]:
    """The lines that most pages have at an edge, each with its words less the page's number."""
    forms: dict[_Line, list[tuple[str, int]]] = defaultdict(list)
    for page, run in groupby(lines, lambda line: line.page):
        on_page = list(run) if page else []
        for line in dict.fromkeys(on_page[:_MARGIN_LINES] + on_page[-_MARGIN_LINES:]):
            words = re.sub(rf"(?<=\d)(?: ?/ ?| [^\W\d]{{1,4}} ){pages}\b", "", line.text)
            forms[line].append((words, 0))
            for found in _NUMBER.finditer(words) if not line.is_row else ():
                # A page's number is the one that keeps its distance from our own count.
                forms[line].append((f"{words[: found.start()]}#{words[found.end() :]}", int(found[0]) - page))
    seen = Counter(form for each in forms.values() for form in each)
    return {
        line: words
        for line, each in forms.items()
        for words, distance in each
        if seen[words, distance] > max(1, pages // 2) or (words, distance) == ("#", 0)
    }


def _split(lines: list[_Line]) -> Iterator[Sentence]:
    text = "\n".join(line.text for line in lines)
    starts = list(accumulate((len(line.text) + 1 for line in lines[:-1]), initial=0))
    for start, end in pairwise([0, *(found.end() for found in _END.finditer(text)), len(text)]):
        at, words = bisect_right(starts, start) - 1, text[start:end]
        pieces = words.rstrip().split("\n") if len(words) > _LONGEST_SENTENCE else [words]
        yield from (_sentence(piece, lines[at + index]) for index, piece in enumerate(pieces))
