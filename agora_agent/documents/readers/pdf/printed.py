"""What is printed on a page, as paragraphs and tables in the order in which they were drawn."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import median

from pypdfium2 import PdfMatrix, PdfPage

from agora_agent.documents.blocks import Block, Note, Paragraph, TableBlock, aside
from agora_agent.documents.readers.pdf.graphics import Drawing, drawing_of
from agora_agent.documents.readers.pdf.hidden import hidden_among, take_out, without
from agora_agent.documents.readers.pdf.marks import MARK, add_check_boxes, highlighted, in_red, strike_out
from agora_agent.documents.readers.pdf.page import Box, Lines, Page, Style
from agora_agent.documents.readers.pdf.phrases import Phrase, phrases_of
from agora_agent.documents.readers.pdf.rows import Line, Table, lines_of
from agora_agent.documents.readers.pdf.tables import tables_among
from agora_agent.documents.readers.pdf.words import (
    LINE_END_HYPHEN,
    Places,
    Word,
    is_garbled,
    region_of,
    tidy,
    words_on,
)

_CHART = "labels of a chart, row by row: only the page's picture shows what each belongs to"
_DOUBTFUL = "the columns of this table are uncertain: check a value against the page's picture"
# How much further apart than the page's usual lines two paragraphs are.
_PARAGRAPH_STEP = 1.3
_MARGIN_LINES = 3
_TICK = re.compile(r"-?[$€£¥]?\d[\d.,]{0,15} ?%?")


def printed_on(pdf_page: PdfPage, places: Places, number: int) -> Page:
    words, drawing = words_on(places), drawing_of(pdf_page, places.to_upright)
    page = Page(number, images=drawing.images, has_shapes=bool(drawing.shapes))
    page.is_garbled = is_garbled(places.characters)
    hidden, page.has_ocr_layer = hidden_among(words, drawing, pdf_page, places)
    if hidden:
        page.has_hidden_text = True
        page.notes += [aside(f"hidden text: {_unbracketed(text)}") for text in _runs(words, hidden)]
        runs, places = take_out(hidden, words, places), Places(pdf_page, places.turns)
        words = without(hidden, runs, words_on(places), places)
    for mark, marked in (
        ("Highlighted", highlighted(words, drawing)),
        ("In red", in_red(words, drawing, places)),
    ):
        page.notes += [f'{aside(mark)} "{text}"' for text in _runs(words, marked)]
    strike_out(words, drawing.level, places)
    add_check_boxes(words, drawing)
    phrases = phrases_of(words)
    page.blocks = blocks_of(phrases, drawing, places.to_picture, places.style)
    lines = lines_of(phrases)
    page.margins = [
        tidy(each.text) for line in lines[: -_MARGIN_LINES - 1 : -1] + lines[:_MARGIN_LINES] for each in line
    ]
    is_drawn = drawing.needs_picture(
        beside_tables=any(isinstance(block, TableBlock) for block in page.blocks)
    )
    page.needs_picture = is_drawn or any(isinstance(block, Note) for block in page.blocks)
    return page


def blocks_of(
    phrases: list[Phrase], drawing: Drawing, to_picture: PdfMatrix, style_of: Callable[[Word], Style]
) -> list[Block]:
    """Each table stands where its first cell was drawn."""
    tables = tables_among(phrases, drawing.level, drawing.upright)
    starts = {min(phrase.order for phrase in table.phrases): table for table in tables}
    taken = {word.index for table in tables for phrase in table.phrases for word in phrase.words}
    blocks: list[Block] = []
    loose: list[Phrase] = []
    for phrase in phrases:
        if table := starts.get(phrase.order):
            blocks += [*_paragraphs(loose, to_picture, style_of), *_table_blocks(table, drawing, to_picture)]
            loose = []
        if words := [word for word in phrase.words if word.index not in taken]:
            loose.append(phrase if len(words) == len(phrase.words) else replace(phrase, words=words))
    return [*blocks, *_paragraphs(loose, to_picture, style_of)]


def _table_blocks(table: Table, drawing: Drawing, to_picture: PdfMatrix) -> list[Block]:
    box = Box.around(phrase.box for phrase in table.phrases)
    region = region_of(box, to_picture)
    if _has_axis(table) or (not table.is_ruled and drawing.has_chart_in(box)):
        lines = ("; ".join(phrase.text for phrase in line) for line in lines_of(table.phrases))
        return [Note(_CHART), Paragraph(_finished("\n".join(lines)), box=region)]
    block = TableBlock([[*map(_finished, row)] for row in table.rows], table.header_rows, box=region)
    return [Note(_DOUBTFUL), block] if table.is_doubtful else [block]


def _has_axis(table: Table) -> bool:
    """Its first column is a scale that falls in even steps, with nothing beside some of its numbers."""
    rows = [row for row in table.rows if row[0]]
    if len(rows) < 3 or all(any(row[1:]) for row in rows) or not all(_TICK.fullmatch(row[0]) for row in rows):
        return False
    ticks = [int(re.sub(r"[^-\d]", "", row[0])) for row in rows]
    return ticks[0] > ticks[1] and len({upper - lower for upper, lower in pairwise(ticks)}) == 1


def _paragraphs(
    phrases: list[Phrase], to_picture: PdfMatrix, style_of: Callable[[Word], Style]
) -> Iterator[Lines]:
    """A paragraph ends at a wider step, and where the type changes."""
    lines: list[Line] = []
    for phrase in phrases:
        if lines and abs(phrase.baseline - lines[-1][-1].baseline) < phrase.height / 2:
            lines[-1].append(phrase)
        else:
            lines.append([phrase])
    steps = [abs(upper[0].baseline - lower[0].baseline) for upper, lower in pairwise(lines)]
    usual_step = median(steps or [0])
    paragraphs: list[tuple[Style, list[Phrase]]] = []
    for line, step in zip(lines, [0, *steps], strict=False):
        first, last = style_of(line[0].words[0]), style_of(line[-1].words[-1])
        style = Style(min(first.size, last.size), first.is_bold and last.is_bold)
        is_near = step < _PARAGRAPH_STEP * max(min(usual_step, 2 * line[0].height), line[0].height)
        if paragraphs and (not line[0].words[0].before or (is_near and style == paragraphs[-1][0])):
            paragraphs[-1][1].extend(line)
        else:
            paragraphs.append((style, line))
    for style, members in paragraphs:
        if text := _finished("".join(phrase.words[0].before + phrase.text for phrase in members)):
            yield Lines(text, style, box=region_of(Box.around(each.box for each in members), to_picture))


def _finished(text: str) -> str:
    return tidy(text, hyphen=LINE_END_HYPHEN).replace(f"{MARK} {MARK}", " ")


def _runs(words: list[Word], chosen: list[Word]) -> Iterable[str]:
    """The text of each stretch of chosen words, once."""
    indexes = {word.index for word in chosen}
    runs = (
        run
        for is_chosen, run in groupby(words if chosen else (), lambda word: word.index in indexes)
        if is_chosen
    )
    return dict.fromkeys(
        " ".join(tidy("".join(word.before + word.text for word in run)).split()) for run in runs
    )


def _unbracketed(text: str) -> str:
    """Hidden text must not be able to end its own mark."""
    return text.replace("[", "(").replace("]", ")")
