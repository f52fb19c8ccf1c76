"""A full-text index of one file's text, in SQLite's FTS5, for any script."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

# Raised when the same text would be indexed differently.
INDEX_VERSION = 1

_PASSAGE_BYTES = 1200
# Passages overlap, so that a sentence is whole in one of them.
_OVERLAP_BYTES = 200
_MAX_QUERY_WORDS = 64
_FEW_PASSAGES = 500
# Thai, Lao, Myanmar, Khmer, kana and Han put no space between words, and Hangul none before a particle.
# They are indexed as overlapping pairs of characters.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+"
)
# Vowel marks of Hebrew and Arabic, which writers mostly leave out.
_VOWEL_MARKS = re.compile(r"[\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u0670]")
_ARABIC_ARTICLE = re.compile(r"\b[وبف]?ال(?=\w{3})")
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE passages (start INTEGER PRIMARY KEY, stop INTEGER, line INTEGER);
CREATE VIRTUAL TABLE words USING fts5(
    text, content='', tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* M* Co'"
);
"""


@dataclass(frozen=True)
class Passage:
    """Offsets count bytes. `line` is that of `start`, from 1."""

    start: int
    end: int
    line: int
    score: float = 0


def build_index(text: Path, index: Path, breaks: Sequence[int]) -> None:
    """No passage crosses one of `breaks`, which are the offsets of pages and the like."""
    data = text.read_bytes()
    passages = list(passages_of(data, breaks))
    words = ((p.start, _searchable(data[p.start : p.end].decode(errors="ignore"))) for p in passages)
    with closing(sqlite3.connect(index)) as database:
        database.executescript(_SCHEMA)
        database.executemany(
            "INSERT INTO passages VALUES (?, ?, ?)", ((p.start, p.end, p.line) for p in passages)
        )
        database.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", words)
        database.commit()


def search(index: Path, query: str, limit: int) -> list[Passage]:
    """Best first. `query` is words as a person types them, never FTS5's syntax."""
    if not (terms := _terms(query)):
        return []
    sql = """
        SELECT start, stop, line, -rank FROM passages JOIN (
            SELECT rowid AS id, rank FROM words WHERE words MATCH ? ORDER BY rank, rowid LIMIT ?
        ) ON start = id ORDER BY rank, start
    """
    with _opened(index) as database:
        expression = " OR ".join(_telling(database, terms) or terms)
        return [Passage(*row) for row in database.execute(sql, (expression, limit))]


def _telling(database: sqlite3.Connection, terms: Sequence[str]) -> list[str]:
    """BM25 gives no weight to a term that half of the passages hold, but would still rank them all."""
    (half,) = database.execute("SELECT count(*) / 2 FROM passages").fetchone()
    if half < _FEW_PASSAGES:
        return []
    sql = "SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT ?)"
    return [term for term in terms if 0 < database.execute(sql, (term, half)).fetchone()[0] < half]


def _opened(index: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{index.resolve().as_uri()}?mode=ro&immutable=1", uri=True))


def passages_of(data: bytes, breaks: Sequence[int]) -> Iterator[Passage]:
    line, counted = 1, 0
    for start, stop in pairwise(sorted({0, *breaks, len(data)})):
        while True:
            line += data.count(b"\n", counted, start)
            counted = start
            end = stop if stop - start <= _PASSAGE_BYTES else _edge(data, start + _PASSAGE_BYTES, 600)
            yield Passage(start, end, line)
            if end == stop:
                break
            start = _edge(data, end - _OVERLAP_BYTES // 2, _OVERLAP_BYTES)


def _edge(data: bytes, offset: int, reach: int) -> int:
    """The start of a line, else of a word, else of a character, at most `reach` before `offset`."""
    for separator in (b"\n", b" "):
        if (found := data.rfind(separator, offset - reach, offset)) >= 0:
            return found + 1
    while data[offset] & 0xC0 == 0x80:
        offset -= 1
    return offset


def _searchable(text: str) -> str:
    if text.isascii():
        return text
    plain = _ARABIC_ARTICLE.sub("", _VOWEL_MARKS.sub("", unicodedata.normalize("NFKC", text).casefold()))
    return _UNSPACED.sub(lambda run: f" {' '.join(run[0][i : i + 2] for i in range(len(run[0])))} ", plain)


def _terms(query: str) -> list[str]:
    """Any of the words matches. Neighbours that match together, such as "INV" and "0042", count again."""
    letters = (c if unicodedata.category(c)[0] in "LNM" else " " for c in _searchable(query))
    words = "".join(letters).split()
    if len(words) > _MAX_QUERY_WORDS:
        # A long message usually has its question at one end.
        words = words[: _MAX_QUERY_WORDS // 2] + words[-_MAX_QUERY_WORDS // 2 :]
    terms = [f'"{first} {second}"' for first, second in pairwise(words)]
    for before, word in pairwise(["", *words]):
        if len(word) == 1 and _UNSPACED.match(word):
            # The last character of a run is in the pair before it already.
            terms += [] if before.endswith(word) else [f'"{word}"*']
            continue
        terms.append(f'"{word}"')
        if word.isalpha() and len(word) > 5:
            # FTS5 knows only English endings. This finds other languages' too.
            terms.append(f'"{word[: max(5, len(word) - 3)]}"*')
    return list(dict.fromkeys(terms))
