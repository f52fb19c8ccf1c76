"""The inverted index of one text, for any script. It is cut into shards, so a search reads only a few.

Shard 0 lists the passages. Each other one has a line for each of its terms, a NUL, and their positions.
A position counts words from the start of the text.
"""

import re
import sqlite3
import unicodedata
import zlib
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

from agora_agent.documents.contents import Contents

# Raised when the same text would be indexed differently.
INDEX_VERSION = 3
PASSAGES_SHARD = 0
# Words that start with the same so many letters are in one shard.
PREFIX_LETTERS = 5
# A term that has the position of every word in a heading.
IN_HEADING = "#"

_TERM_SHARDS = 255
_PASSAGE_BYTES = 500
# A long page, or a text that has no pages, is ranked in stretches of about this size.
_PAGE_BYTES = 6000
# The end of a paragraph, a line, a sentence and a word.
_EDGES = [each.encode() for each in ("\n\n", ".\n", "\n", ". ", "。", " ", ",")]
# Thai, Lao, Myanmar, Khmer, kana and Han put no space between words, and Hangul none before a particle.
# They are indexed as overlapping pairs of characters.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+"
)
# Accents, and the vowel marks of Hebrew and Arabic, which writers often leave out.
_MARKS = re.compile(r"[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u0670]")
_ARABIC_ARTICLE = re.compile(r"\b[وبف]?ال(?=\w{3})")


class _Separators(dict[int, int]):
    """For `str.translate`: all but letters, digits and marks becomes a space."""

    def __missing__(self, code: int) -> int:
        return self.setdefault(code, code if unicodedata.category(chr(code))[0] in "LNM" else ord(" "))


_SEPARATORS = _Separators()


def words_of(text: str) -> list[str]:
    if text.isascii():
        return text.lower().translate(_SEPARATORS).split()
    bare = unicodedata.normalize("NFC", _MARKS.sub("", unicodedata.normalize("NFKD", text).casefold()))
    spaced = _ARABIC_ARTICLE.sub("", bare.translate(_SEPARATORS))
    return UNSPACED.sub(
        lambda run: "".join(f" {run[0][i : i + 2]} " for i in range(len(run[0]))), spaced
    ).split()


def terms_for(words: Collection[str]) -> dict[str, str]:
    """Each word without its English ending. The Porter stemmer is SQLite's."""
    plain = [word for word in words if word.isascii() and word.isalpha()]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE words USING fts5(text, content='', tokenize='porter ascii')")
        database.execute("CREATE VIRTUAL TABLE terms USING fts5vocab(words, instance)")
        database.execute("INSERT INTO words VALUES (?)", [" ".join(plain)])
        stems = [term for (term,) in database.execute("SELECT term FROM terms ORDER BY offset")]
    return {word: word for word in words} | dict(zip(plain, stems, strict=True))


def shard_of(term: str) -> int:
    start = term[0] if UNSPACED.match(term) else term[:PREFIX_LETTERS] if term.isalpha() else term
    return 1 + zlib.crc32(start.encode()) % _TERM_SHARDS


def shards_of(text: Path, contents: Contents) -> dict[int, bytes]:
    """No passage crosses the start of a page or the like."""
    data, passages, position = text.read_bytes(), array("H"), 0
    positions: dict[str, array[int]] = defaultdict(partial(array, "I"))
    headings = {heading.start for heading in contents.headings}
    # These are not indexed, or every page would match "page".
    labels = {section.start for section in contents.sections if section.has_plain_label}
    edges = sorted(edge for start in headings | labels for edge in (start, data.find(b"\n", start) + 1))
    for section in pairwise([0, *(each.start for each in contents.sections if each.start), len(data)]):
        for page in _cut(data, *section, _PAGE_BYTES):
            for start, end in _cut(data, *page, _PASSAGE_BYTES):
                first, inside = position, edges[bisect_right(edges, start) : bisect_left(edges, end)]
                for at, stop in pairwise([start, *inside, end]):
                    words = [] if at in labels else words_of(data[at:stop].decode(errors="ignore"))
                    if at in headings:
                        positions[IN_HEADING].extend(range(position, position + len(words)))
                    for word in words:
                        positions[word].append(position)
                        position += 1
                passages.extend((end - start, position - first, start == page[0]))
    return {PASSAGES_SHARD: passages.tobytes(), **_term_shards(positions)}


def _term_shards(positions: dict[str, "array[int]"]) -> dict[int, bytes]:
    by_term: dict[str, array[int]] = {}
    for word, term in terms_for(positions).items():
        own = positions.pop(word)
        by_term[term] = array("I", sorted(chain(by_term[term], own))) if term in by_term else own
    shards: dict[int, tuple[bytearray, bytearray]] = defaultdict(lambda: (bytearray(), bytearray()))
    for term, own in by_term.items():
        lines, body = shards[shard_of(term)]
        lines += f"\n{term} {len(body)} {len(body) + len(own) * own.itemsize}".encode()
        body += own
    return {number: bytes(lines + b"\0" + body) for number, (lines, body) in shards.items()}


def _cut(data: bytes, start: int, end: int, size: int) -> Iterator[tuple[int, int]]:
    """In parts of about equal length, so that none is a scrap."""
    while (parts := round((end - start) / size)) > 1:
        yield start, (start := _edge(data, start + (end - start) // parts, size // 2))
    yield start, end


def _edge(data: bytes, offset: int, reach: int) -> int:
    """The best place to cut, at most `reach` before `offset`."""
    for separator in _EDGES:
        if (found := data.rfind(separator, offset - reach, offset)) >= 0:
            return found + len(separator)
    while data[offset] & 0xC0 == 0x80:
        offset -= 1
    return offset


def write_index(text: Path, index: Path, contents: Contents) -> None:
    with closing(sqlite3.connect(index)) as database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE shards (number INTEGER PRIMARY KEY, data BLOB)")
        database.executemany("INSERT INTO shards VALUES (?, ?)", shards_of(text, contents).items())
        database.commit()


def read_index(index: Path, numbers: Collection[int]) -> dict[int, bytes]:
    with closing(sqlite3.connect(f"{index.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
        marks = ", ".join("?" * len(numbers))
        return dict(
            database.execute(f"SELECT number, data FROM shards WHERE number IN ({marks})", [*numbers])
        )
