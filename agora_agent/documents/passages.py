"""Choosing the parts of files that a search or a question is about, within a number of tokens."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain, islice, zip_longest
from typing import TypeVar

from agora_agent.documents.contents import Contents, Section
from agora_agent.documents.document import Document
from agora_agent.documents.excerpts import Excerpt, ReadResult
from agora_agent.documents.fitting import BYTES_PER_TOKEN, Count, cut_to_tokens
from agora_agent.documents.queries import sums_for

T = TypeVar("T")
MAX_SEARCHES = 3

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
_QUOTES = re.compile('["“”„«»「」]')
# The tags around a file's parts, and the least that is worth adding.
_FRAME_TOKENS, _LEAST_TOKENS = 70, 30
_STRETCH_BYTES = 4000
_CUT_SHORT = ", cut short]\n"
# Passages get this much of the room first. What is left widens the best of them to whole pages.
_PASSAGES_SHARE, _PASSAGES_TOKENS = 0.75, 10_000
# Sums, named pages and starts come from so many files.
_MAX_FILES = 8


class Selection:
    """Excerpts in the order of their worth. Those that touch on a page become one."""

    def __init__(self, limit: int, count: Count, guard: Guard) -> None:
        self.left, self.count, self.guard = limit, count, guard
        # Each with its text, under its label.
        self.chosen: dict[Excerpt, str] = {}
        self._unread: set[Document] = set()

    def add_matches(self, rankings: Sequence[Sequence[Excerpt]], reserved: int = 0) -> None:
        """Each search's best, then each one's second. Half a passage may lack the words that found it."""
        hits, room = list(_in_turns(rankings)), self.left - reserved
        self.add(hits[:1], reserved, may_cut=not self.chosen)
        self.add(hits, reserved + room - min(int(room * _PASSAGES_SHARE), _PASSAGES_TOKENS))
        self.add((wider for hit in hits if self.holds(hit) for wider in _widened(hit)), reserved)
        self.add(hits, reserved)

    def add(self, excerpts: Iterable[Excerpt], reserved: int = 0, *, may_cut: bool = False) -> None:
        """As many as leave `reserved` tokens."""
        for excerpt in excerpts:
            if self.left - reserved < _LEAST_TOKENS:
                break
            if excerpt.document not in self._unread and not self.holds(excerpt):
                self._unread.add(excerpt.document)
                with self.guard(excerpt.document):
                    self._add(excerpt.in_whole_sentences(), self.left - reserved, may_cut)
                    self._unread.remove(excerpt.document)

    def holds(self, excerpt: Excerpt) -> bool:
        return any(
            own.start <= excerpt.start and excerpt.end <= own.end for own in self._of(excerpt.document)
        )

    def readings(self) -> dict[Document, ReadResult]:
        """The file with the best part comes first. Each one's parts are in its own order."""
        readings = {}
        for document in dict.fromkeys(each.document for each in self.chosen):
            own = sorted(self._of(document), key=lambda each: each.start)
            text = "\n\n".join(self.chosen[each] for each in own)
            readings[document] = ReadResult(text, [(each.start, each.end) for each in own])
        return readings

    def _of(self, document: Document) -> list[Excerpt]:
        return [each for each in self.chosen if each.document is document]

    def _add(self, excerpt: Excerpt, room: int, may_cut: bool) -> None:
        document, own = excerpt.document, self._of(excerpt.document)
        section_at = document.contents.section_at
        # Joining long parts that only touch would count their tokens again and again.
        touch = excerpt.end - excerpt.start < _STRETCH_BYTES
        joined = [
            each
            for each in own
            if each.start < excerpt.end + touch and excerpt.start < each.end + touch
            if section_at(each.start) is section_at(excerpt.start)
        ]
        start, end = min(e.start for e in (excerpt, *joined)), max(e.end for e in (excerpt, *joined))
        frame = 0 if own else _FRAME_TOKENS + self.count(document.name)
        available = room - frame + sum(self.count(self.chosen[each]) + 1 for each in joined)
        whole = Excerpt(document, start, min(end, start + max(0, available) * BYTES_PER_TOKEN))
        text = str(whole)
        if whole.end < end or self.count(text) >= available:
            if joined or not may_cut:
                return
            added = self.count(_CUT_SHORT + str(Excerpt(document, start, start)))
            if not (kept := cut_to_tokens(whole.text, available - added - 2, self.count)):
                return
            whole = Excerpt(document, start, start + len(kept.encode()))
            text = str(whole).replace("]\n", _CUT_SHORT, 1)
        self.left += available - room - self.count(text) - 1
        # It takes the place of the first that it joins.
        parts = ((whole, text) if each in joined else (each, its) for each, its in self.chosen.items())
        self.chosen = dict(parts) | {whole: text}


def _in_turns(rankings: Iterable[Iterable[T]]) -> Iterator[T]:
    return filter(None, chain.from_iterable(zip_longest(*rankings)))


def _widened(hit: Excerpt) -> Iterator[Excerpt]:
    section = hit.document.contents.section_at(hit.start)
    if section and section.kind in ("page", "slide"):
        yield Excerpt(hit.document, section.start, section.end)
    if hit.around:
        yield Excerpt(hit.document, *hit.around)


def named_pages(contents: Contents, question: str, *, reads_on: bool = False) -> Iterator[Section]:
    """`reads_on` adds the page after, for a "go on" that follows the question."""
    pages = contents.pages
    for first, last in islice(_named(_PAGES, question), _MAX_NAMED):
        wanted = range(first, last + reads_on + 1)
        # A person may mean the number that is printed on the page, or its place in the file.
        printed = (page for page in pages if page.printed.isdecimal() and int(page.printed) in wanted)
        yield from _in_turns([printed, (page for page in pages if (page.number or 0) in wanted)])
    if _LAST_PAGE.search(question):
        yield from pages[-1:]


def _named(pattern: re.Pattern[str], question: str) -> Iterator[tuple[int, int]]:
    for first in pattern.finditer(question):
        found: re.Match[str] | None = first
        while found:
            numbers = [int(number.replace(",", "")) for number in found.groups() if number]
            yield numbers[0], numbers[-1]
            found = _ONE_MORE.match(question, found.end())


def passages_for(
    questions: Sequence[str],
    searches: Sequence[str],
    search: Callable[[Sequence[str]], Sequence[Sequence[Excerpt]]],
    documents: Sequence[Document],
    selection: Selection,
    *,
    unshown: Sequence[Document],
    nearly_whole: Sequence[Document],
) -> dict[Document, ReadResult]:
    """For a model that calls no tools. `searches` are those that it wrote.

    `questions` are this one and the one before, which "and its date?" leans on. Of the `unshown` documents
    the request holds not even an overview, so they give their start too. The `nearly_whole` fill the rest.
    """
    asked = [questions[0], *searches]
    # A person's quote may be inexact, and a small model quotes all that it writes.
    queries = list(dict.fromkeys([*asked, *(_QUOTES.sub("", each) for each in asked)]))
    # "What went wrong?" shares no word with the lines of a log that answer it.
    trouble = _TROUBLE if any(_LOG.search(document.name) for document in documents) else ""
    *rankings, earlier, troubles = search([*queries, _QUOTES.sub("", " ".join(questions[1:])), trouble])
    rankings.append([hit for hit in troubles if _LOG.search(hit.document.name)][:_MAX_TROUBLES])
    likely = dict.fromkeys([*(hit.document for hit in _in_turns(rankings)), *documents])
    chief = sorted(likely, key=lambda each: each.name.casefold() not in questions[0].casefold())[:_MAX_FILES]

    def from_each(parts: Callable[[Document], Iterable[Excerpt]]) -> Iterator[Excerpt]:
        found = []
        for document in chief:
            with selection.guard(document):
                found.append(list(parts(document)))
        return _in_turns(found)

    sums = {}
    for document in chief:
        with selection.guard(document):
            sums[document] = _sums(questions[0], document, selection.left // 2 // len(chief), selection.count)
    selection.left -= sum(selection.count(text) + _FRAME_TOKENS for text in sums.values() if text)
    # Some room is held back for the files' starts and the question before. Matches fill what those leave.
    reserved = selection.left // 3 if unshown or questions[1:] else 0
    named = list(from_each(lambda each: _named_in(each, "\n".join(asked))))
    selection.add(named, reserved, may_cut=True)
    selection.add_matches(rankings, reserved)
    starts = from_each(lambda each: islice(_stretches(each), each in unshown))
    selection.add(starts, reserved // 2, may_cut=True)
    before = from_each(lambda each: _named_in(each, " ".join(questions[1:]), reads_on=True))
    selection.add(islice(before, 3), may_cut=True)
    selection.add(earlier[:3])
    selection.add_matches(rankings)
    # The rest of a file would only bury a page that was asked for.
    if not named:
        selection.add(from_each(lambda each: _stretches(each) if each in nearly_whole else ()), may_cut=True)
    readings = selection.readings()
    for document in filter(sums.get, sums):
        rest = readings.get(document, ReadResult("", ()))
        readings[document] = ReadResult(f"{sums[document]}\n\n{rest.text}".strip(), rest.spans)
    return readings


def _sums(question: str, document: Document, limit: int, count: Count) -> str:
    """Without these, a model would add up the few rows that it is shown."""
    kept = ""
    if document.contents.tables:
        for block in sums_for(document, question):
            kept += block + "\n\n" if count(kept + block) < limit else ""
    return kept.strip()


def _stretches(document: Document) -> Iterator[Excerpt]:
    """All of it: page by page, or else in runs of whole lines."""
    contents, start = document.contents, 0
    if contents.unit != "sheet" and contents.pages:
        yield from (Excerpt(document, section.start, section.end) for section in contents.sections)
        return
    while start < contents.size:
        next_line = document.line_start(document.line_at(min(start + _STRETCH_BYTES, contents.size)) + 1)
        yield Excerpt(document, start, start := next_line)


def _named_in(document: Document, question: str, *, reads_on: bool = False) -> Iterator[Excerpt]:
    for page in named_pages(document.contents, question, reads_on=reads_on):
        yield Excerpt(document, page.start, page.end)
    for first, last in islice(_named(_LINES, question), _MAX_NAMED):
        if 0 < first <= min(last, document.contents.lines):
            yield Excerpt(document, document.line_start(first), document.line_start(last + 1 + _LINES_AROUND))
