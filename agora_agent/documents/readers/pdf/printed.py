"""What is printed on a page, as paragraphs and tables in the order in which they were drawn."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import median

from pypdfium2 import PdfMatrix, raw

from agora_agent.documents.blocks import Block, Note, Paragraph, TableBlock, aside
from agora_agent.documents.readers.pdf.annotations import COVERING, boxes_of
from agora_agent.documents.readers.pdf.colours import add_status_lights, coloured, filled_cells, highlighted
from agora_agent.documents.readers.pdf.graphics import Drawing, Painted, drawing_of
from agora_agent.documents.readers.pdf.hidden import (
    close_gaps,
    dropping,
    unrepeated,
    unseen_among,
    untangled,
    without,
)
from agora_agent.documents.readers.pdf.marks import MARK, UNSURE, add_check_boxes, strike_out
from agora_agent.documents.readers.pdf.page import Box, Caveat, Lines, Page, Style
from agora_agent.documents.readers.pdf.phrases import Phrase, phrases_of
from agora_agent.documents.readers.pdf.right_to_left import reads_from_the_right, reordered
from agora_agent.documents.readers.pdf.rows import Line, Table, lines_of, text_of
from agora_agent.documents.readers.pdf.tables import tables_among
from agora_agent.documents.readers.pdf.unlevel import straighten, watermark_among, with_turned_lines_whole
from agora_agent.documents.readers.pdf.words import (
    LINE_END_HYPHEN,
    Characters,
    Word,
    lines_as_drawn,
    region_of,
    set_layers,
    spelled,
    tidy,
    words_on,
)
from agora_agent.documents.values import Region

_CHART = "labels of a chart, row by row: only the page's picture shows what each belongs to"
_DOUBTFUL = "the columns of this table are uncertain: check a value against the page's picture"
_DRAWN_IN = "something is drawn among these cells, which may be a chart's labels: see the page's picture"
# How much further apart than the page's usual lines two paragraphs are.
_PARAGRAPH_STEP = 1.3
_MARGIN_LINES = 3
_TICK = re.compile(r"-?[$€£¥]?\d[\d.,]{0,15} ?%?")


def printed_on(characters: Characters, number: int, *, may_draw: bool) -> Page:
    drawing = drawing_of(characters.page, characters.to_upright)
    drawing.layers += [Painted(0, box, len(drawing.runs)) for box in boxes_of(COVERING, characters)]
    page = Page(number, images=drawing.images, has_shapes=bool(drawing.shapes))
    if characters.are_garbled:
        page.caveats.add(Caveat.GARBLED)
    words, characters = _seen_words(page, drawing, characters, may_draw=may_draw)
    words = with_turned_lines_whole(words, characters)
    if watermark := watermark_among(words, characters):
        words = dropping(words, {*watermark}.__contains__)
    marked = highlighted(words, drawing)
    strike_out(words, drawing.level, characters)
    add_status_lights(words, drawing)
    signs = add_check_boxes(words, drawing, boxes_of([raw.FPDF_ANNOT_WIDGET], characters))
    phrases = phrases_of(words)
    tables = tables_among(phrases, drawing.level, drawing.upright)
    page.blocks = _blocks(phrases, tables, drawing, characters.to_picture, characters.style)
    if watermark:
        region = region_of(Box.around(word.box for word in watermark), characters.to_picture)
        page.blocks.append(
            Paragraph(tidy(" ".join(spelled(line) for line in lines_as_drawn(watermark))), box=region)
        )
    if tables:
        page.cell_size = median(characters.style(table.phrases[-1].words[0]).size for table in tables)
    colours = coloured(words, marked, tables, lambda: boxes_of([raw.FPDF_ANNOT_LINK], characters))
    page.coloured = {label: _texts(_stretches(words, chosen)) for label, chosen in colours.items()}
    lines = lines_of(phrases)
    margins = lines[: -_MARGIN_LINES - 1 : -1] + lines[:_MARGIN_LINES]
    # A full row of a table is no footer, though its ids may count up as pages do.
    cells = {cell[0].order for table in tables for row in table.rows if all(row) for cell in row}
    page.margins = [
        (tidy(each.text), each.box) for line in margins for each in line if each.order not in cells
    ]
    if UNSURE in signs:
        page.notes.append(aside(f"{UNSURE} is a ticked box or an icon: see the page's picture"))
    notes = {block.text for block in page.blocks if isinstance(block, Note)}
    if notes - {_CHART} or UNSURE in signs:
        page.caveats.add(Caveat.DOUBTFUL)
    has_tables = any(isinstance(block, TableBlock) for block in page.blocks)
    page.needs_picture = bool(signs or notes) or drawing.needs_picture(beside_tables=has_tables)
    return page


def _seen_words(
    page: Page, drawing: Drawing, characters: Characters, *, may_draw: bool
) -> tuple[list[Word], Characters]:
    """Notes the others on `page`."""
    set_layers(words := words_on(characters), drawing.layers)
    words = untangled(words, drawing, characters)
    hidden, ocr_layer, is_certain = unseen_among(words, drawing, characters, may_draw=may_draw)
    # Hidden text must not be able to end its own mark.
    texts = _texts(unrepeated(_stretches(words, hidden), words, hidden)) if hidden else []
    texts = [text.replace("[", "(").replace("]", ")") for text in texts]
    page.notes += [aside(f"hidden text: {text}") for text in texts]
    found = {Caveat.HIDDEN: texts, Caveat.OCR_LAYER: ocr_layer, Caveat.UNCHECKED: not is_certain}
    page.caveats.update(caveat for caveat, applies in found.items() if applies)
    if hidden:
        words, characters = without(hidden, words, characters)
        set_layers(words, drawing.layers)
        close_gaps(words, hidden)
    page.is_by_ocr = 2 * len(ocr_layer) > len(words)
    if page.is_by_ocr:
        straighten(words, characters)
    return words, characters


def recognized_blocks(lines: list[list[tuple[str, Region]]], aspect: float) -> list[Block]:
    """The words that OCR found, set on a page 800 points high, so that a scanned table keeps its columns."""
    across, down = 800 * aspect, 800
    ends = [(line[0][1], line[-1][1]) for line in lines if abs(line[-1][1][0] - line[0][1][0]) > 0.25]
    # A sheet seldom lies straight on the glass.
    slope = median([(last[3] - first[3]) / (last[0] - first[0]) for first, last in ends] or [0])
    heights = [max(bottom - top for _, (_, top, _, bottom) in line) for line in lines]
    usual, words = median(heights or [0]), list[Word]()
    for line, tallest in zip(lines, heights, strict=True):
        texts, regions = zip(*line, strict=True)
        baseline = -down * median(bottom - slope * left for left, _, _, bottom in regions)
        height = 1.2 * down * (usual if 0.6 * usual < tallest < 1.6 * usual else tallest)
        as_shown = zip(reordered("\t".join(texts)).split("\t"), sorted(regions), strict=True)
        drift = -slope / aspect * baseline
        for at, (text, (left, _, right, _)) in enumerate(as_shown):
            edges = left * across + drift, right * across + drift
            words.append(Word(text, " " if at else "\n", *edges, baseline, height, len(words)))
    to_picture = PdfMatrix(1 / across, 0, 0, -1 / down)
    phrases = phrases_of(words)
    return _blocks(
        phrases, tables_among(phrases, [], []), Drawing(), to_picture, lambda _: Style(0, is_bold=False)
    )


def _blocks(
    phrases: list[Phrase],
    tables: list[Table],
    drawing: Drawing,
    to_picture: PdfMatrix,
    style_of: Callable[[Word], Style],
) -> list[Block]:
    """Each table stands where its first cell was drawn."""
    starts = {min(phrase.order for phrase in table.phrases): table for table in tables}
    taken = {word for table in tables for phrase in table.phrases for word in phrase.words}
    blocks: list[Block] = []
    loose: list[Phrase] = []
    for phrase in phrases:
        if table := starts.get(phrase.order):
            blocks += [*_paragraphs(loose, to_picture, style_of), *_table_blocks(table, drawing, to_picture)]
            loose = []
        if words := [word for word in phrase.words if word not in taken]:
            loose.append(phrase if len(words) == len(phrase.words) else replace(phrase, words=words))
    return [*blocks, *_paragraphs(loose, to_picture, style_of)]


def _table_blocks(table: Table, drawing: Drawing, to_picture: PdfMatrix) -> list[Block]:
    box = Box.around(phrase.box for phrase in table.phrases)
    region = region_of(box, to_picture)
    if reads_from_the_right("".join(phrase.text for phrase in table.phrases)):
        table.rows = [row[::-1] for row in table.rows]
    rows = [[_finished(text_of(cell)) if cell else "" for cell in row] for row in table.rows]
    is_sparse = 2 * sum(bool(cell) for row in rows for cell in row) < len(rows) * len(rows[0])
    if _has_axis(rows) or (not table.is_ruled and drawing.has_chart_in(box, is_sparse=is_sparse)):
        lines = ("; ".join(phrase.text for phrase in line) for line in lines_of(table.phrases))
        return [Note(_CHART), Paragraph(_finished("\n".join(lines)), box=region)]
    block = TableBlock(rows, table.header_rows, box=region, marks=filled_cells(table))
    if drawing.has_figure_in(box):
        return [Note(_DRAWN_IN), block]
    return [Note(_DOUBTFUL), block] if table.is_doubtful else [block]


def _has_axis(rows: list[list[str]]) -> bool:
    """Its first column is a scale that falls in even steps, with nothing beside some of its numbers."""
    rows = [row for row in rows if row[0]]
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
        if text := _finished(spelled(word for phrase in members for word in phrase.words)):
            yield Lines(text, style, box=region_of(Box.around(each.box for each in members), to_picture))


def _finished(text: str) -> str:
    return tidy(text, hyphen=LINE_END_HYPHEN).replace(f"{MARK} {MARK}", " ")


def _stretches(words: list[Word], chosen: list[Word]) -> list[list[Word]]:
    """Runs of chosen words. PDFium mixes the letters of two lines that lie on each other, which ends none."""
    stretches: list[list[Word]] = []
    for is_chosen, (first, *rest) in groupby(words if chosen else (), {*chosen}.__contains__):
        if not is_chosen:
            continue
        last = stretches[-1][-1] if stretches else None
        if (
            last
            and abs(first.baseline - last.baseline) < 1
            and abs(first.left - last.right) < first.height / 2
        ):
            stretches[-1] += [
                replace(first, before=" " * (first.left - last.right > first.height / 10)),
                *rest,
            ]
        else:
            stretches.append([first, *rest])
    return stretches


def _texts(stretches: list[list[Word]]) -> list[str]:
    """Each once. Signs alone are there for the layout's sake."""
    texts = (" ".join(tidy(spelled(stretch)).split()) for stretch in stretches)
    return [text for text in dict.fromkeys(texts) if any(map(str.isalnum, text))]
