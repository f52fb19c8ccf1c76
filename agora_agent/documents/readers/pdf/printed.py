"""What is printed on a page, as text with Markdown tables."""

from statistics import median

from pypdfium2 import PdfTextPage

from agora_agent.documents.readers.pdf.page import Page, Rule
from agora_agent.documents.readers.pdf.phrases import Phrase, phrases_of
from agora_agent.documents.readers.pdf.strikes import MARK, strike_out
from agora_agent.documents.readers.pdf.tables import tables_among
from agora_agent.documents.readers.pdf.words import is_garbled, tidy, words_on

# How much larger than the page's usual line a heading of level 1 and of level 2 is.
_TITLE_SIZE, _HEADING_SIZE = 1.5, 1.15
_HEADING_CHARS = range(3, 120)


def printed_on(characters: PdfTextPage, rules: list[Rule], number: int) -> Page:
    words = words_on(characters)
    has_strikes = strike_out(words, rules, characters)
    phrases = phrases_of(words)
    tables = tables_among(phrases)
    # Each table stands where its first cell was drawn.
    instead = {phrase.order: "" for table in tables for phrase in table.phrases}
    instead |= {min(phrase.order for phrase in table.phrases): f"\n\n{table.markdown}\n" for table in tables}
    pieces: list[str] = []
    for phrase in phrases:
        before = "\n" if phrase.order - 1 in instead else phrase.words[0].before
        pieces.append(instead.get(phrase.order, before + phrase.text))
    text = tidy("".join(pieces))
    return Page(
        number,
        text.replace(f"{MARK} {MARK}", " ") if has_strikes else text,
        headings=_headings([phrase for phrase in phrases if phrase.order not in instead]),
        has_table=bool(tables),
        is_jumbled=any(table.is_doubtful for table in tables),
        is_garbled=is_garbled(characters),
    )


def _headings(phrases: list[Phrase]) -> list[tuple[int, str]]:
    usual = median([phrase.height for phrase in phrases] or [0])
    return [
        (1 if phrase.height > _TITLE_SIZE * usual else 2, tidy(phrase.text))
        for phrase in phrases
        if phrase.height > _HEADING_SIZE * usual and len(phrase.text) in _HEADING_CHARS
    ]
