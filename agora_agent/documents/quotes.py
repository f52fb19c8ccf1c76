"""Finds a quote in a document's text.

Letters and digits are compared, so spacing, case, hyphens and Markdown make no difference. A match must then
have the quote's numbers, and cut no word or number in two.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agora_agent.documents.document import Document

Span = tuple[int, int]

_BLOCK_BYTES = 64 * 1024
# Blocks overlap, so that a quote is whole in one of them.
_OVERLAP_BYTES = 8 * 1024
MAX_SCANNED_BYTES = 64 * 1024 * 1024
# How many places with the quote's letters are looked at in a block, and how many letters "..." may skip.
_MAX_TRIES, _MAX_SKIPPED = 20, 1500
_ASCII_SIGNS = bytes(code for code in range(128) if not chr(code).isalnum())
_SIGNS = re.compile(r"[\W_]+")
# What the readers add to a file's words: tags, the targets of links, and the labels of places.
_OURS = re.compile(
    r"<br>|</?(?:su[bp]|u|mark)>|\]\((?:https?|mailto):[^\s)]{1,500}\)"
    r"|\[(?:(?:Page|Slide) \d[^\]\n]{0,200}|\d+(?::\d\d){1,2}(?:, speaker [^\]\n]{1,40})?)\]"
)
_ELLIPSIS = re.compile(r"\.\.\.|…|\. \. \.")
_NUMBER = re.compile(r"((?<![\w.,%)-])[-−–](?=[$€£¥]?\d))?[$€£¥]?(\d+(?:\.\d+)*)")
_UNITS = frozenset("$€£¥%")
# Later scripts join particles to their words, or have no spaces.
_LETTER = r"[^\W\d_\u0590-\U0010ffff]"
_INSIDE_WORD = re.compile(rf"(?<={_LETTER}){_LETTER}|(?<=\d)(?:\d|\.\d)|(?<=\d\.)\d")
_INSIDE_THOUSANDS = re.compile(r"(?<=\d),\d|(?<=\d,)\d")


class Unchecked(Exception):
    """The quote was not found in as much of the text as could be looked through."""


def letters(text: str) -> str:
    folded = unicodedata.normalize("NFKD", text).casefold()
    # Several times faster than the pattern alone.
    kept = folded.encode(errors="ignore").translate(None, _ASCII_SIGNS).decode()
    return kept if kept.isascii() else _SIGNS.sub("", kept)


class QuoteFinder:
    """Keeps what it has read, so that many quotes cost little more than one."""

    def __init__(self, document: "Document") -> None:
        self._document = document
        self._letters: dict[Span, str] = {}

    def find(self, quote: str, spans: Iterable[Span], is_late: Callable[[], bool]) -> Span | None:
        """The first match, by the order of `spans`. Raises `Unchecked` if it has to give up."""
        size = self._document.contents.size
        for start, end in spans:
            for at in range(start, end, _BLOCK_BYTES):
                if is_late() or at - start > MAX_SCANNED_BYTES:
                    raise Unchecked
                if found := self._find_in(quote, at, min(size, min(end, at + _BLOCK_BYTES) + _OVERLAP_BYTES)):
                    return found
        return None

    def _find_in(self, quote: str, start: int, end: int) -> Span | None:
        pieces = [piece for piece in _ELLIPSIS.split(_without_ours(quote)) if letters(piece)]
        if (start, end) not in self._letters:
            self._letters[start, end] = letters(_without_ours(self._read(start, end)))
        if not pieces or not all(letters(piece) in self._letters[start, end] for piece in pieces):
            return None
        raw = self._read(start, end)
        block = _Block(_without_ours(raw), self._letters[start, end], self._document.contents.is_table)
        for first, last, position in block.matches(pieces[0], 0, len(block.letters)):
            for piece in pieces[1:]:
                if not (following := next(block.matches(piece, position, position + _MAX_SKIPPED), None)):
                    break
                _, last, position = following
            else:
                return start + _size(raw[:first]), start + _size(raw[:last])
        return None

    def _read(self, start: int, end: int) -> str:
        # A character that is cut at an edge keeps its bytes, and so the offsets hold.
        return self._document.store.read_text(start, end).decode(errors="surrogateescape")


class _Block:
    def __init__(self, text: str, folded: str, is_table: bool) -> None:
        self._text, self.letters, self._is_table = text, folded, is_table

    def matches(self, piece: str, first: int, last: int) -> Iterator[tuple[int, int, int]]:
        """Those that start between two letters: their span in the text, and the letter that follows."""
        wanted = letters(piece)
        for at in islice(self._occurrences(wanted, first, last + len(wanted)), _MAX_TRIES):
            start, end = self._offset(at), self._offset(at + len(wanted) - 1) + 1
            if self._is_whole(start, end) and self._has_numbers_of(piece, start, end):
                yield start, end, at + len(wanted)

    def _occurrences(self, wanted: str, at: int, end: int) -> Iterator[int]:
        while (at := self.letters.find(wanted, at, end)) >= 0:
            yield at
            at += 1

    def _offset(self, letter: int) -> int:
        low, high = 0, len(self._text)
        while high - low > 1:
            middle = (low + high) // 2
            if letter < (count := len(letters(self._text[low:middle]))):
                high = middle
            else:
                low, letter = middle, letter - count
        return low

    def _is_whole(self, *edges: int) -> bool:
        # In a CSV file, a comma between digits also parts two cells.
        patterns = [_INSIDE_WORD] if self._is_table else [_INSIDE_WORD, _INSIDE_THOUSANDS]
        return not any(pattern.match(self._text, edge) for pattern in patterns for edge in edges)

    def _has_numbers_of(self, piece: str, start: int, end: int) -> bool:
        """So that 8,415 does not pass for 84.15, -5 for 5, or $5 for €5."""
        signed = (each for each in _NUMBER.finditer(self._text, max(0, start - 2), end) if each.end() > start)
        around = self._text[max(0, start - 8) : end + 8]
        return _numbers(signed) == _numbers(_NUMBER.finditer(piece)) and _UNITS & set(piece) <= set(around)


def _numbers(found: Iterable[re.Match[str]]) -> list[tuple[bool, str]]:
    return [(bool(each[1]), unicodedata.normalize("NFKC", each[2])) for each in found]


def _without_ours(text: str) -> str:
    return _OURS.sub(lambda found: " " * len(found[0]), text)


def _size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))
