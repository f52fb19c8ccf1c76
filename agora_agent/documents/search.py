"""Ranks the passages of any number of files as one collection, by their BM25 and their page's.

Slow to import.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agora_agent.documents.indexing import IN_HEADING, PREFIX_LETTERS, UNSPACED, shard_of, terms_for, words_of

Array = NDArray[Any]
# For some shards' numbers: the index of a file, the number and the bytes of each that exists.
ReadShards = Callable[[Collection[int]], Iterable[tuple[int, int, bytes]]]

_MAX_WORDS, _MAX_CANDIDATES = 64, 10_000
_K1, _B = 1.2, 0.6
# Beside a word's own weight: its other endings, two words side by side, and either in a heading.
_PREFIX_WEIGHT, _PAIR_WEIGHT, _HEADING_WEIGHT = 0.3, 0.8, 0.5
# What a passage keeps of its score if its page has a better one, and if its file has.
_SAME_PAGE, _SAME_FILE = 0.5, 0.8
# A passage that scores less than this share of the best only has its common words.
_LEAST_SHARE_OF_BEST = 0.1
# After a digit, it is the sign for inches.
_PHRASE = re.compile(r'(?<!\d)["“„«「]([^"“”„«»「」]+)["”“»」]')
# One of 1,000 or more, whole or in groups of three. "2024" is taken for a year.
_AMOUNT = re.compile(
    r"(?<![\w.,])(?!(?:19|20)\d\d\b)[1-9]\d{0,2}(?:[,.'’ \u00a0\u202f]?\d{3}){1,5}\b", re.ASCII
)
# Documents seldom ask questions, so BM25 would take these for rare and telling.
_STOP_WORDS = frozenset(
    words_of(
        "a about an and any are as at be been by can could did do does for from had has have how i if in is "
        "it its many me much my of on or our please s say says should tell than that the their there these "
        "they this to us was we were what when where which who why will with would you your"
    )
)


class Hit(NamedTuple):
    # An index into the collection's files.
    file: int
    # In bytes: the passage, and then the passage with its neighbours on the page.
    span: tuple[int, int]
    around: tuple[int, int]


class Ranking(NamedTuple):
    hits: list[Hit]
    # How many passages match, in how many files, and how many of those hold every word.
    passages: int
    files: int
    with_all_words: int


class _Query:
    def __init__(self, text: str) -> None:
        words = words_of(text)
        if len(words) > _MAX_WORDS:
            # A long message usually has its question at one end.
            words = words[: _MAX_WORDS // 2] + words[-_MAX_WORDS // 2 :]
        phrases = [words_of(phrase)[:_MAX_WORDS] for phrase in _PHRASE.findall(text)[:_MAX_WORDS]]
        term = terms_for({*words, *(word for phrase in phrases for word in phrase)})
        # A script with no spaces is matched character by character, since a line may end between any two.
        self.phrases = [
            [w[0] if UNSPACED.match(w) else term[w] for w in phrase] for phrase in phrases if phrase
        ]
        # The last character of a run is in the pair before it already.
        placed = [
            (place, word)
            for place, (before, word) in enumerate(pairwise(["", *words]))
            if not (len(word) == 1 and UNSPACED.match(word) and before.endswith(word))
        ]
        placed = [each for each in placed if each[1] not in _STOP_WORDS] or placed
        # Each with the start that its other endings share, in a language that the stemmer does not know.
        self.terms = {term[word]: term[word][: max(PREFIX_LETTERS, len(word) - 3)] for _, word in placed}
        # The index has "8415" as one word and "8,415" as two, so each also looks for the other.
        self.amounts = list(map(_other_spelling, dict.fromkeys(_AMOUNT.findall(text))))[:_MAX_WORDS]
        # Two terms, and how far apart they stand.
        self.pairs = {(term[a], term[b], then - first) for (first, a), (then, b) in pairwise(placed)}


def _other_spelling(amount: str) -> list[str]:
    return words_of(f"{int(amount):,}") if amount.isdigit() else ["".join(words_of(amount))]


class Ranker:
    """Takes each file's name and the shard that lists its passages. No other file affects a score."""

    def __init__(self, names: Sequence[str], passages: Sequence[bytes], read: ReadShards) -> None:
        self._read = read
        self._names = [f" {' '.join(words_of(name.rpartition('.')[0] or name))} " for name in names]
        sizes, words, starts_page = np.frombuffer(b"".join(passages), np.uint16).reshape(-1, 3).T
        counts = [len(each) // 6 for each in passages]
        # For each passage: its file, its page, and where its bytes and its words start.
        self._file, self._page = np.repeat(np.arange(len(names)), counts), starts_page.cumsum(dtype=int) - 1
        self._offsets, self._starts = _starts_of(sizes), _starts_of(words)
        self._first_of_file = _starts_of(np.array(counts))[:-1]
        self._norms, self._page_norms = _length_norms(words), _length_norms(np.bincount(self._page, words))
        self._shards: dict[int, list[tuple[int, bytes]]] = defaultdict(list)

    def rank(self, texts: Sequence[str], limit: int) -> list[Ranking]:
        """Each text is words as a person types them. What stands in quotes must match as it stands."""
        if not self._names:
            return [Ranking([], 0, 0, 0) for _ in texts]
        queries = list(map(_Query, texts))
        terms = (
            term
            for query in queries
            for terms in (query.terms, *query.phrases, *query.amounts)
            for term in terms
        )
        for file, number, data in self._read(set(map(shard_of, [IN_HEADING, *terms]))):
            self._shards[number].append((file, data))
        return [self._ranking(query, limit) for query in queries]

    def _ranking(self, query: _Query, limit: int) -> Ranking:
        scores, words_held = np.zeros(len(self._file)), np.zeros(len(self._file), int)
        page_scores, positions = np.zeros(len(self._page_norms)), {}
        headings = self._positions(IN_HEADING)[0]

        def add(found: Array, weight: float) -> Array:
            """Gives the passages that hold those positions."""
            passages = self._passages_at(found)
            _add_bm25(page_scores, self._page[passages], self._page_norms, weight)
            return _add_bm25(scores, passages, self._norms, weight)

        for term, prefix in query.terms.items():
            positions[term], alike = self._positions(term, prefix)
            words_held[np.concatenate([add(positions[term], 1), add(alike, _PREFIX_WEIGHT)])] += 1
            add(_followed(positions[term], headings, 0), _HEADING_WEIGHT)
        for first, second, distance in sorted(query.pairs):
            add(pairs := _followed(positions[first], positions[second], distance), _PAIR_WEIGHT)
            add(_followed(pairs, headings, 0), _PAIR_WEIGHT * _HEADING_WEIGHT)
        for amount in query.amounts:
            # It must outweigh its groups of digits, each of which is a word that may stand anywhere.
            words_held[add(self._phrase(amount), len("".join(amount)) / 2)] += 1
        # A file is found by its name too.
        scores[self._first_of_file] += (by_name := self._name_scores(query.terms))
        quoted = [add(self._phrase(phrase), 1) for phrase in query.phrases]
        matching = reduce(np.intersect1d, quoted, np.flatnonzero(scores))
        files = self._file[matching]
        totals = scores[matching] + page_scores[self._page[matching]] + by_name[files]
        hits = list(map(self._hit, self._best(matching, totals)[:limit]))
        with_all_words = int(np.sum(words_held[matching] >= len(query.terms)))
        return Ranking(hits, len(matching), len(np.unique(files)), with_all_words)

    def _positions(self, term: str, prefix: str = "") -> tuple[Array, Array]:
        """Of the term, in order, and of the other terms that start with `prefix`. They run across files."""
        is_character = len(term) == 1 and UNSPACED.match(term)
        has_endings = len(prefix) >= PREFIX_LETTERS and term.isalpha()
        wanted = rf"{term}\S*" if is_character else rf"{prefix}[^\s\d]*" if has_endings else term
        line, exact = re.compile(rf"\n({wanted}) (\d+) (\d+)".encode()), term.encode()
        own, others = list[tuple[int, bytes]](), list[tuple[int, bytes]]()
        for file, shard in self._shards[shard_of(term)]:
            body = shard.index(0) + 1
            for found, start, end in line.findall(shard, 0, body):
                data = shard[body + int(start) : body + int(end)]
                (own if is_character or found == exact else others).append((file, data))
        return np.sort(self._joined(own), kind="stable"), self._joined(others)

    def _joined(self, postings: Sequence[tuple[int, bytes]]) -> Array:
        starts = self._starts[self._first_of_file[[file for file, _ in postings]]]
        positions = np.frombuffer(b"".join(data for _, data in postings), np.uint32)
        return np.asarray(positions + np.repeat(starts, [len(data) // 4 for _, data in postings]))

    def _phrase(self, terms: Sequence[str]) -> Array:
        found = self._positions(terms[0])[0]
        for distance, term in enumerate(terms[1:], 1):
            found = _followed(found, self._positions(term)[0], distance)
        in_one_file = (
            self._file[self._passages_at(found)] == self._file[self._passages_at(found + len(terms) - 1)]
        )
        return np.extract(in_one_file, found)

    def _passages_at(self, positions: Array) -> Array:
        return np.searchsorted(self._starts, positions, "right") - 1

    def _name_scores(self, terms: Iterable[str]) -> Array:
        scores = np.zeros(len(self._names))
        for term in terms:
            # A stem is the start of its words, but for a last "i" that stands for "y".
            start = f" {term.removesuffix('i')}" if len(term) >= PREFIX_LETTERS else f" {term} "
            if named := [file for file, name in enumerate(self._names) if start in name]:
                scores[named] += np.log(len(scores) / len(named))
        return scores

    def _best(self, passages: Array, scores: Array) -> Array:
        """Best first, with some variety. Those that only have the commonest words are left out."""
        is_telling = scores >= scores.max(initial=0) * _LEAST_SHARE_OF_BEST
        order = np.argsort(-scores, kind="stable")[: min(is_telling.sum(), _MAX_CANDIDATES)]
        passages, scores = passages[order], scores[order]
        for groups, share in ((self._page, _SAME_PAGE), (self._file, _SAME_FILE)):
            shares = np.full(len(passages), share)
            shares[np.unique(groups[passages], return_index=True)[1]] = 1
            scores *= shares
        return passages[np.argsort(-scores, kind="stable")]

    def _hit(self, passage: int) -> Hit:
        file = int(self._file[passage])
        first, last = (
            other if 0 <= other < len(self._page) and self._page[other] == self._page[passage] else passage
            for other in (passage - 1, passage + 1)
        )
        edges = (
            self._offsets[[first, passage, passage + 1, last + 1]] - self._offsets[self._first_of_file[file]]
        )
        before, start, end, after = edges.tolist()
        return Hit(file, (start, end), (before, after))


def _starts_of(sizes: Array) -> Array:
    """With the end of the last."""
    return np.concatenate([[0], sizes.cumsum(dtype=np.int64)])


def _length_norms(words: Array) -> Array:
    return np.asarray(_K1 * (1 - _B + _B * words / max(1, words.sum() / max(1, len(words)))))


def _add_bm25(scores: Array, occurrences: Array, norms: Array, weight: float) -> Array:
    """For one term. `occurrences` has the index of a passage or page for each use. Gives each index once."""
    holding, counts = np.unique(occurrences, return_counts=True)
    rarity = np.log(1 + (len(norms) - len(holding) + 0.5) / (len(holding) + 0.5))
    scores[holding] += weight * rarity * (_K1 + 1) * counts / (counts + norms[holding])
    return holding


def _followed(first: Array, second: Array, distance: int) -> Array:
    """Those of `first` that have one of `second` so many words later."""
    return np.asarray(np.intersect1d(first + distance, second, assume_unique=True) - distance)
