"""For a model that may call no tools: the parts of its files that the question is about."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from agora_agent.documents.document import Document
from agora_agent.documents.excerpts import Excerpt, Reading, Span, in_turns, span_of
from agora_agent.documents.fitting import BYTES_PER_TOKEN, Count, cut_to_tokens
from agora_agent.documents.queries import sums_for

# Wraps each read of a document. It may swallow a failure, so that the other documents are still read.
Guard = Callable[[Document], AbstractContextManager[object]]

_RANGE = r"(\d{1,3}(?:,\d{3})+|\d{1,9})(?:\s*(?:-|–|to|through)\s*(\d{1,3}(?:,\d{3})+|\d{1,9}))?"
_PAGES = re.compile(
    r"\b(?:p{1,2}\.|p[aá]gin\w+|pages?|seiten?|stron\w+|sid[ae]n?|sayfa|slides?|sheets?|стр\w*\.?|صفحة|الصفحة)"
    rf"\s*(?:#|no\.?|number)?\s*{_RANGE}|(?<!\d)(\d{{1,9}})\s*(?:页|頁|ページ|쪽|페이지)",
    re.IGNORECASE,
)
_LAST_PAGE = re.compile(r"(?i)\b(?:last|final) (?:page|slide)\b")
_LINES = re.compile(
    rf"\b(?:lines?|rows?|zeilen?|lignes?|l[ií]neas?|fila|строк\w+)\s*(?:#|no\.?|number)?\s*{_RANGE}"
    r"|(?<!\d)(\d{1,9})\s*(?:行|행)",
    re.IGNORECASE,
)
# The "and 12" of "pages 9 and 12".
_ONE_MORE = re.compile(rf"\s*(?:,\s|and|or|&)\s*(?:and\s)?{_RANGE}()", re.IGNORECASE)
_LOG = re.compile(r"(?i)(?:\b|_)logs?(?:\b|_)")
_TROUBLE, _MAX_TROUBLES = "fatal critical panic error exception traceback", 3
_MAX_NAMED = 8
# A row's number differs from its line's by the header and any title above it.
_LINES_AROUND = 5
_FRAME_TOKENS = 60
_START_BYTES = 4000


def named_pages(question: str) -> list[tuple[int, int]]:
    return list(_named(_PAGES, question))[:_MAX_NAMED]


def _named(pattern: re.Pattern[str], question: str) -> Iterator[tuple[int, int]]:
    for first in pattern.finditer(question):
        found: re.Match[str] | None = first
        while found:
            numbers = [int(number.replace(",", "")) for number in found.groups() if number]
            yield numbers[0], numbers[-1]
            found = _ONE_MORE.match(question, found.end())


def passages_for(
    questions: Sequence[str],
    documents: Sequence[Document],
    unshown: Sequence[Document],
    limit: int,
    count: Count,
    guard: Guard,
) -> dict[Document, Reading]:
    """`questions` are this one and the one before, which "and its date?" leans on.

    Of the `unshown` among `documents`, the request holds not even an overview, so they give their start too.
    """
    chosen: dict[Excerpt, str] = {}
    spans: dict[Excerpt, Span] = {}
    left = limit - _FRAME_TOKENS * len(documents)
    sums = dict.fromkeys(documents, "")
    for document in documents:
        with guard(document):
            sums[document] = _sums(questions[0], document, left // 2 // len(documents), count)
    left -= sum(map(count, sums.values()))
    ranked, *earlier = _wanted(questions, documents, guard)
    starts = [Excerpt(document, 0, _START_BYTES, "its start") for document in unshown]
    before = earlier[0][:3] if earlier else []
    unread: set[Document] = set()
    # Some room is held back for the files' starts and the question before. Matches fill what those leave.
    for excerpts, reserved in ((ranked, left // 3), (starts, left // 6), (before, 0), (ranked, 0)):
        for excerpt in excerpts:
            room = left - reserved - count(excerpt.place) - 3
            if room < _FRAME_TOKENS:
                break
            if excerpt.document in unread or any(excerpt.is_inside(other) for other in chosen):
                continue
            whole = None
            with guard(excerpt.document):
                whole = excerpt.read(room * BYTES_PER_TOKEN)
            if whole is None:
                unread.add(excerpt.document)
                continue
            text = cut_to_tokens(whole, room, count)
            is_cut = len(text) < len(whole)
            # Half a passage may lack the words that found it. Half a named page is better than none.
            if not (is_cut and chosen and len(whole) < _START_BYTES // 3):
                chosen[excerpt] = f"[{excerpt.place}{', cut short' * is_cut}]\n{text.strip()}"
                spans[excerpt] = span_of(text, excerpt.start)
                left -= count(chosen[excerpt]) + 1
    bodies = {}
    for document in documents:
        own = sorted((each for each in chosen if each.document is document), key=lambda each: each.start)
        if body := "\n\n".join(filter(None, [sums[document], *map(chosen.get, own)])):
            bodies[document] = Reading(body, [spans[each] for each in own])
    return bodies


def _sums(question: str, document: Document, limit: int, count: Count) -> str:
    """Without these, a model would add up the few rows that it is shown."""
    kept = ""
    if document.contents.tables:
        for block in sums_for(document, question):
            kept += block + "\n\n" if count(kept + block) < limit else ""
    return kept.strip()


def _wanted(questions: Sequence[str], documents: Sequence[Document], guard: Guard) -> list[list[Excerpt]]:
    """For each question: what it names, and then what matches it. A file that it names has the first turn."""
    named: list[list[list[Excerpt]]] = [[] for _ in questions]
    matching: list[list[list[Excerpt]]] = [[] for _ in questions]
    for document in sorted(documents, key=lambda each: each.name.casefold() not in questions[0].casefold()):
        with guard(document):
            for index, question in enumerate(questions):
                named[index].append(list(_named_in(document, question, reads_on=index > 0)))
                matching[index].append(document.search(question))
            if _LOG.search(document.name):
                # "What went wrong?" shares no word with the lines that answer it.
                matching[0].append(document.search(_TROUBLE)[:_MAX_TROUBLES])
    return [[*in_turns(first), *in_turns(then)] for first, then in zip(named, matching, strict=True)]


def _named_in(document: Document, question: str, *, reads_on: bool) -> Iterator[Excerpt]:
    """`reads_on` adds the page after, for a "go on" that follows the question."""
    pages = document.contents.pages
    ranges = [(first, last + reads_on) for first, last in named_pages(question)]
    if pages and _LAST_PAGE.search(question):
        ranges.append((pages[-1].number or 0,) * 2)
    for first, last in ranges:
        for page in pages:
            if first <= (page.number or 0) <= last:
                yield Excerpt(document, page.start, page.end, page.place)
    for first, last in list(_named(_LINES, question))[:_MAX_NAMED]:
        if 0 < first <= min(last, document.contents.lines):
            end = document.line_start(last + 1 + _LINES_AROUND)
            yield Excerpt(document, document.line_start(first), end, f"from line {first}")
