"""Finds a quote in a document's text.

Letters and digits are compared, so spacing, case, hyphens and Markdown make no difference. A match must then
have the quote's numbers and symbols, and cut no word or number in two.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING

from agora_agent.documents.contents import Span
from agora_agent.documents.markdown import ASIDES, LABELS

if TYPE_CHECKING:
    from agora_agent.documents.document import Document

_BLOCK_BYTES = 64 * 1024
# A block is read with what comes before and after it, so that a quote which starts in it is seen whole.
_BYTES_BEFORE, _BYTES_AFTER = 256, 8 * 1024
MAX_SCANNED_BYTES = 64 * 1024 * 1024
# How many letters "..." may skip.
_MAX_SKIPPED = 1500
_ASCII_SIGNS = bytes(code for code in range(128) if not chr(code).isalnum())
# The vowel signs of Indic scripts, Thai and Lao are not accents: they tell one word from another.
_SIGNS = re.compile(r"[^\w\u0900-\u0963\u0966-\u0eff]+")
_STYLE_TAGS = re.compile(r"<br>|</?(?:su[bp]|u|mark)>")
# A link's target, a tag, or a character's entity.
_MARKUP = re.compile(
    r"\]\((?:https?|mailto):[^\s)]{1,500}\)|</?[A-Za-z]\w*(?:\s+[\w:-]+=(?:\"[^\"<]*\"|'[^'<]*'))*\s*/?>|&#?\w+;"
)
_ELLIPSIS = re.compile(r"\.\.\.|…|\. \. \.")
_NUMBER = re.compile(
    r"""
    (?: (?P<minus> (?<![\w.%)-]) [-−–] )
      # Accounts show a loss in brackets. Where it is plainly an amount, it can be nothing else.
      | (?P<loss> (?<=[$€£¥]) \( (?=[\d.,]+\)) | \( (?=[$€£¥]? (?: \d+,[\d.,]+\) | [\d.]+%?\)(?:%|\ \|) )) )
      | (?P<bracket> \( (?=[$€£¥]?[\d.]+%?\)) )
    )? [$€£¥]? (?P<digits> (?:(?<![\w.])\.)? \d+ (?:\.\d+)* )
    """,
    re.VERBOSE,
)
# Currencies, and other signs that change what the words beside them say.
_SYMBOL = re.compile(r"[$¢-¥₠-₿%‰±≠≤≥☐☑☒✓✔✗✘]|[<>](?=\W{0,3}\d)")
# Later scripts join particles to their words, or have no spaces.
_LETTER = r"[^\W\d_\u0590-\U0010ffff]"
_INSIDE_WORD = re.compile(rf"(?<={_LETTER}){_LETTER}|(?<=\d)(?:\d|\.\d)|(?<=\d\.)\d")
_AT_COMMA = re.compile(r"(?<=\d),\d|(?<=\d,)\d")


class Unchecked(Exception):
    """The quote was not found in as much of the text as could be looked through."""


def letters(text: str) -> str:
    folded = unicodedata.normalize("NFKD", text).casefold()
    # Several times faster than the pattern alone.
    kept = folded.encode(errors="ignore").translate(None, _ASCII_SIGNS).decode()
    return kept if kept.isascii() else _SIGNS.sub("", kept)


def pieces_of(quote: str) -> list[str]:
    """What stands before and after each "..."."""
    return [piece for piece in _ELLIPSIS.split(_STYLE_TAGS.sub(" ", quote)) if letters(piece)]


class QuoteFinder:
    """Keeps the letters of what it has read, so that many quotes cost little more than one."""

    def __init__(self, document: "Document") -> None:
        self._document = document
        self._letters: dict[Span, list[str]] = {}

    def find(self, quote: str, spans: Iterable[Span], is_late: Callable[[], bool]) -> Span | None:
        """The first match, by the order of `spans`. Raises `Unchecked` if it has to give up."""
        pieces = pieces_of(quote)
        for start, end in spans if pieces else ():
            for at in range(start, end, _BLOCK_BYTES):
                if is_late() or at - start > MAX_SCANNED_BYTES:
                    raise Unchecked
                block = max(0, at - _BYTES_BEFORE), min(end, at + _BLOCK_BYTES) + _BYTES_AFTER
                if found := next((m for m in self._matches(pieces, block, is_late) if m[0] >= at), None):
                    return found
        return None

    def _matches(self, pieces: list[str], block: Span, is_late: Callable[[], bool]) -> Iterator[Span]:
        def read() -> str:
            # A character that is cut at an edge keeps its bytes, and so the offsets hold.
            return self._document.bytes_between(*block).decode(errors="surrogateescape")

        if block not in self._letters:
            self._letters[block] = list(map(letters, _views(read())))
        for index, folded in enumerate(self._letters[block]):
            if all(letters(piece) in folded for piece in pieces):
                raw = read()
                view = _View(_views(raw)[index], folded, self._document.contents.is_table, is_late)
                unlabelled = _blanked(LABELS, raw)
                for first, last in view.matches(pieces):
                    if letters(unlabelled[first:last]):
                        yield block[0] + _size(raw[:first]), block[0] + _size(raw[:last])


def _views(raw: str) -> list[str]:
    """The text as a model gets it and, if that differs, as a person sees it. Offsets are kept."""
    text = _blanked(_STYLE_TAGS, raw)
    bare = _blanked(_MARKUP, _blanked(ASIDES, _blanked(LABELS, text)))
    return [text] if bare == text else [text, bare]


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    def blank(found: re.Match[str]) -> str:
        return (html.unescape(found[0]) if found[0][0] == "&" else "").ljust(len(found[0]))

    return pattern.sub(blank, text)


class _View:
    def __init__(self, text: str, folded: str, is_table: bool, is_late: Callable[[], bool]) -> None:
        self._text, self._letters, self._is_table, self._is_late = text, folded, is_table, is_late

    def matches(self, pieces: list[str]) -> Iterator[Span]:
        """Where the pieces stand in their order, each near the one before."""
        for first, last in self._places_of(pieces[0], 0, len(self._letters)):
            for piece in pieces[1:]:
                if not (following := next(self._places_of(piece, last, last + _MAX_SKIPPED), None)):
                    break
                last = following[1]
            else:
                yield self._offsets[first], self._offsets[last - 1] + 1

    @cached_property
    def _offsets(self) -> list[int]:
        """That of each letter in the text."""
        return [offset for offset, character in enumerate(self._text) for _ in _letters_of(character)]

    def _places_of(self, piece: str, at: int, last: int) -> Iterator[Span]:
        """These count letters."""
        wanted = letters(piece)
        while (at := self._letters.find(wanted, at, last + len(wanted))) >= 0:
            if self._is_late():
                raise Unchecked
            start, end = self._offsets[at], self._offsets[at + len(wanted) - 1] + 1
            is_whole = not (self._cuts_word(start) or self._cuts_word(end))
            if is_whole and self._has_numbers_of(piece, start, end) and self._has_symbols_of(piece, at):
                yield at, at + len(wanted)
            at += 1

    def _cuts_word(self, edge: int) -> bool:
        if not _AT_COMMA.match(self._text, edge):
            return bool(_INSIDE_WORD.match(self._text, edge))
        # In a row of CSV, a comma between digits parts two cells, unless it is in quotes.
        before = self._text[self._text.rfind("\n", 0, edge) + 1 : edge]
        is_csv = (self._is_table or re.search(r"[^\d\s],\S", before)) and not re.search(r"[|;\t]", before)
        return not is_csv or before.count('"') % 2 == 1

    def _has_numbers_of(self, piece: str, start: int, end: int) -> bool:
        """So that 8,415 does not pass for 84.15, nor 5 for -5."""
        near = takewhile(
            lambda each: each.start("digits") < end, _NUMBER.finditer(self._text, max(0, start - 3))
        )
        held, quoted = [each for each in near if each.end() > start], list(_NUMBER.finditer(piece))
        return len(held) == len(quoted) and all(map(_is_same_number, held, quoted))

    def _has_symbols_of(self, piece: str, at: int) -> bool:
        """Each must stand between the same two letters, so that "$5 or €6" does not pass for "€5 or $6"."""
        for symbol in _SYMBOL.finditer(piece):
            following = at + len(letters(piece[: symbol.start()]))
            start = self._offsets[following - 1] if following else 0
            end = self._offsets[following] if following < len(self._offsets) else None
            if symbol[0] not in self._text[start:end]:
                return False
        return True


def _is_same_number(held: re.Match[str], quoted: re.Match[str]) -> bool:
    """Other brackets, as in "thirty (30) days", may mean either sign."""
    is_negative = bool(quoted["minus"] or quoted["loss"] or quoted["bracket"])
    has_sign = bool(held["bracket"]) or is_negative == bool(held["minus"] or held["loss"])
    return has_sign and len({unicodedata.normalize("NFKC", each["digits"]) for each in (held, quoted)}) == 1


@lru_cache(maxsize=8192)
def _letters_of(character: str) -> str:
    return letters(character)


def _size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))
