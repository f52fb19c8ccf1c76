"""What differs between two documents, by sentence or table row. Wrapping, spacing and paging do not count."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise, takewhile
from operator import eq
from typing import Literal, NamedTuple

from agora_agent.documents.contents import Contents
from agora_agent.documents.document import Document
from agora_agent.documents.fitting import Count
from agora_agent.documents.refusals import page_list
from agora_agent.documents.workers import in_worker

# How far ahead a sentence's new wording is looked for, and the share of their words that the two must have.
_LOOK_AHEAD, _LEAST_LIKENESS = 20, 0.4
_SHOWN_CHARS, _CHARS_BEFORE = 500, 150
# For the summary, the tags around the list, and the note on what was left out.
_NOTE_TOKENS = 200
_SECONDS, _SECONDS_PER_MB = 20, 3
_WORD = re.compile(r"[\u3040-\u9fff]|\w+")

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


class Change(NamedTuple):
    """On the side that lacks the sentence, the text is empty, and the place is where it would stand."""

    kind: Literal["changed", "added", "removed", "moved"]
    before: Sentence
    after: Sentence


def compare(a: Document, b: Document) -> list[Change]:
    seconds = _SECONDS + _SECONDS_PER_MB * (a.contents.size + b.contents.size) / 1e6
    return in_worker(_changes, a.text, a.contents, b.text, b.contents, owner=a.store.owner, seconds=seconds)


def report(a: Document, b: Document, first: int, limit: int, count: Count) -> tuple[str, str, list[str]]:
    """A summary, as many changes from number `first` on as `limit` tokens hold, and notes."""
    changes = compare(a, b)
    notes = [f"Not compared, in {side}: {gap}" for side, each in (("a", a), ("b", b)) for gap in _gaps(each)]
    limit -= _NOTE_TOKENS + sum(map(count, notes))
    entries: list[str] = []
    for number, change in enumerate(changes[first - 1 :], first):
        entry = f"{number}. {_describe(change, a, b)}"
        if (limit := limit - count(entry) - 1) < 0 and entries:
            notes.append(
                f"Left out for length: changes {number}-{len(changes)}. For them, use start={number}."
            )
            break
        entries.append(entry)
    counts = ", ".join(f"{n:,} {kind}" for kind, n in Counter(change.kind for change in changes).items())
    summary = f"Sentences or rows that differ: {counts}." if changes else "The texts do not differ."
    return (
        f"{summary} Spacing, hyphens, emphasis, page numbers and pictures are not compared.",
        "\n".join(entries),
        notes,
    )


def _gaps(document: Document) -> list[str]:
    scans = [page.number or 0 for page in document.contents.pages if page.has_no_text]
    gaps = [f"what is scanned on {page_list(scans)}."] * bool(scans)
    gaps += [omission.message for omission in document.contents.omissions]
    return [gap[:200] for gap in gaps[:3]] + [f"{len(gaps) - 3} more things."] * (len(gaps) > 3)


def _describe(change: Change, a: Document, b: Document) -> str:
    before, after = change.before, change.after
    old, new = (
        side.place(at.start, at.line).replace("from line", "line") for side, at in ((a, before), (b, after))
    )
    same = sum(takewhile(bool, map(eq, before.text, after.text))) if change.kind == "changed" else 0
    lines = [f"{change.kind.capitalize()} (a: {old}; b: {new})"]
    for side, text in (("a", before.text), ("b", after.text * (change.kind != "moved"))):
        start = max(0, same - _CHARS_BEFORE) if len(text) > _SHOWN_CHARS else 0
        is_cut = len(text) > start + _SHOWN_CHARS
        lines += [f"{side}: {'…' * bool(start)}{text[start:][:_SHOWN_CHARS]}{'… (cut)' * is_cut}"] * bool(
            text
        )
    return "\n".join(lines)


def _changes(a_text: str, a_contents: Contents, b_text: str, b_contents: Contents) -> list[Change]:
    a, b = _sentences_of(a_text, a_contents), _sentences_of(b_text, b_contents)
    matches = _matches([each.key for each in a], [each.key for each in b])
    gaps = [
        (range(i + 1, k), range(j + 1, m))
        for (i, j), (k, m) in pairwise([(-1, -1), *matches, (len(a), len(b))])
        if k - i > 1 or m - j > 1
    ]
    added = defaultdict(list)
    for j in reversed([j for _, new in gaps for j in new]):
        added[b[j].key].append(j)
    moved = {i: added[a[i].key].pop() for old, _ in gaps for i in old if added.get(a[i].key)}
    arrived = set(moved.values())
    changes = []
    for old, new in gaps:
        changes += [Change("moved", a[i], b[moved[i]]) for i in old if i in moved]
        gone, come = [a[i] for i in old if i not in moved], [b[j] for j in new if j not in arrived]
        # The same words may be cut into sentences in another way.
        if "".join(each.key for each in gone) != "".join(each.key for each in come):
            changes += _paired(gone, come, _place(a, old.start), _place(b, new.start))
    return changes


def _place(sentences: list[Sentence], index: int) -> Sentence:
    near = sentences[min(index, len(sentences) - 1)] if sentences else Sentence("", "", 0, 1)
    return near._replace(text="")


def _paired(gone: list[Sentence], come: list[Sentence], in_a: Sentence, in_b: Sentence) -> Iterator[Change]:
    """Takes a new sentence that is much like an old one for its new wording."""
    words = [set(_WORD.findall(each.text.casefold())) for each in come]
    done = 0
    for old in gone:
        own = set(_WORD.findall(old.text.casefold()))
        likeness = [len(own & each) / max(1, len(own | each)) for each in words[done : done + _LOOK_AHEAD]]
        if max(likeness, default=0) < _LEAST_LIKENESS and not len(gone) == len(come) == 1:
            yield Change("removed", old, in_b)
            continue
        best = done + likeness.index(max(likeness))
        in_a, in_b = old._replace(text=""), come[best]._replace(text="")
        yield from (Change("added", in_a, new) for new in come[done:best])
        yield Change("changed", old, come[best])
        done = best + 1
    yield from (Change("added", in_a, new) for new in come[done:])


def _matches(a: Sequence[str], b: Sequence[str]) -> list[tuple[int, int]]:
    """The positions of what stayed, by patience diff. difflib's time is quadratic on long files."""
    found: list[tuple[int, int]] = []
    waiting = [(0, len(a), 0, len(b))]
    while waiting:
        i, i_end, j, j_end = waiting.pop()
        while i < i_end and j < j_end and a[i] == b[j]:
            found.append((i, j))
            i, j = i + 1, j + 1
        while i < i_end and j < j_end and a[i_end - 1] == b[j_end - 1]:
            i_end, j_end = i_end - 1, j_end - 1
            found.append((i_end, j_end))
        if anchors := [(i + x, j + y) for x, y in _anchors(a[i:i_end], b[j:j_end])]:
            found += anchors
            edges = pairwise([(i - 1, j - 1), *anchors, (i_end, j_end)])
            waiting += [(x + 1, k, y + 1, m) for (x, y), (k, m) in edges if k - x > 1 and m - y > 1]
    return sorted(found)


def _anchors(a: Sequence[str], b: Sequence[str]) -> list[tuple[int, int]]:
    """The longest rising chain of what each side has once or, failing that, of first with first and so on."""
    in_a, in_b = Counter(a), defaultdict(list)
    for j in reversed(range(len(b))):
        in_b[b[j]].append(j)
    pairs = [(i, in_b[key][0]) for i, key in enumerate(a) if in_a[key] == 1 == len(in_b[key])]
    pairs = pairs or [(i, in_b[key].pop()) for i, key in enumerate(a) if in_b[key]]
    tops: list[int] = []
    piles = []
    for _, j in pairs:
        piles.append(pile := bisect_left(tops, j))
        tops[pile : pile + 1] = [j]
    chain: list[tuple[int, int]] = []
    for pair, pile in zip(reversed(pairs), reversed(piles), strict=True):
        if pile == len(tops) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]


class _Line(NamedTuple):
    text: str
    start: int
    number: int
    # Its page's number, or 0.
    page: int
    is_row: bool


def _sentences_of(text: str, contents: Contents) -> list[Sentence]:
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
