"""What differs between two documents, by sentence. Line wraps, spacing and page numbers do not count."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from operator import eq
from typing import Literal

from agora_agent.documents.contents import Contents
from agora_agent.documents.document import Document
from agora_agent.documents.fitting import Count
from agora_agent.documents.refusals import page_list
from agora_agent.documents.sentences import Sentence, sentences_of
from agora_agent.documents.workers import in_worker

# How far ahead a sentence's new wording is looked for, and the share of their words that the two must have.
_LOOK_AHEAD, _LEAST_LIKENESS = 20, 0.4
_SHOWN_CHARS, _CHARS_BEFORE = 500, 150
# For the summary, the tags around the list, and the note on what was left out.
_NOTE_TOKENS = 200
_SECONDS, _SECONDS_PER_MB = 20, 3
_WORD = re.compile(r"[\u3040-\u9fff]|\w+")


@dataclass(frozen=True)
class Change:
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
    a, b = sentences_of(a_text, a_contents), sentences_of(b_text, b_contents)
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
