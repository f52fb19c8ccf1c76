"""What colours say: highlights, coloured words, and the cells and rows that a fill sets apart.

Red, orange, yellow and green are signals. The others are more often a house style.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import lru_cache
from statistics import median

from agora_agent.documents.blocks import TableBlock, aside
from agora_agent.documents.readers.pdf.graphics import Drawing, Painted, count_bars
from agora_agent.documents.readers.pdf.page import Box, Colour, Page
from agora_agent.documents.readers.pdf.rows import Table
from agora_agent.documents.readers.pdf.words import Word
from agora_agent.documents.tables import marks

_HIGHLIGHTED = "Highlighted"
_ALWAYS_NEWS = (_HIGHLIGHTED, "In red")
_MAX_STRETCHES = 6
_TOTAL = re.compile(r"(?i)(?:sub-?|grand )?total")
# A page with more coloured shapes is a chart or a drawing.
_MAX_SHAPES = 300


@lru_cache(maxsize=256)
def signal_of(colour: Colour | None) -> str:
    name = marks.colour_of(bytes(colour).hex(), "") if colour else ""
    return name if marks.is_signal(name) else ""


def _fill_of(word: Word) -> str:
    return signal_of(word.layer.colour) if word.layer and not word.layer.curves else ""


def highlighted(words: list[Word], drawing: Drawing) -> list[Word]:
    """A marker's stroke is bright and hugs its words, unlike a shaded cell or a bar. It leaves `drawing`."""
    by_stroke = defaultdict(list)
    for word in words:
        if word.layer and _is_bright(word.layer.colour) and not word.layer.curves:
            by_stroke[word.layer].append(word)
    hugging, votes = set(), Counter[Colour | None]()
    for stroke, under in by_stroke.items():
        text, height = Box.around(word.box for word in under), max(word.height for word in under)
        if stroke.box.height < 1.7 * height and stroke.box.width < text.width + height:
            hugging.add(stroke)
        votes[stroke.colour] += 1 if stroke in hugging else -1
    strokes = [stroke for stroke in hugging if votes[stroke.colour] >= 0]
    drawing.shapes = [shape for shape in drawing.shapes if shape not in strokes]
    return [word for stroke in strokes for word in by_stroke[stroke]]


def coloured(
    words: list[Word], marked: list[Word], tables: list[Table], links: Callable[[], list[Box]]
) -> dict[str, list[Word]]:
    """By labels such as "In red" and "On yellow". Titles, links and most of a page are in a house style."""
    inks = {colour for colour in {word.run.colour for word in words} if signal_of(colour)}
    filled = {word for word in words if word.layer and _fill_of(word)}
    if not (inks or filled or marked):
        return {}
    # A table's cells carry their own fills.
    in_cells = filled & {word for table in tables for phrase in table.phrases for word in phrase.words}
    found, usual = defaultdict(list), median(word.height for word in words)
    filled -= {*in_cells, *marked}
    linked = links()
    for word in words:
        is_coloured = word.run.colour in inks or word in filled
        if is_coloured and word.height < 1.1 * usual and not any(map(word.is_in, linked)):
            found[
                f"On {_fill_of(word)}" if word.run.colour not in inks else f"In {signal_of(word.run.colour)}"
            ].append(word)
    signals = {label: chosen for label, chosen in found.items() if 2 * len(chosen) < len(words)}
    return {_HIGHLIGHTED: [word for word in marked if word not in in_cells], **signals}


def note_colours(pages: list[Page]) -> None:
    """A colour that is on many pages, or all over one, is a house style too. Whole rows keep theirs."""
    tables = [[each for each in page.blocks if isinstance(each, TableBlock) and each.marks] for page in pages]
    spread = Counter(label for page in pages for label in page.coloured)
    spread.update(signal for own in tables for signal in {signal for table in own for signal in table.marks})

    def is_usual(label: str) -> bool:
        return spread[label] > max(3, len(pages) / 20)

    for page, own in zip(pages, tables, strict=True):
        for label, texts in page.coloured.items():
            if label in _ALWAYS_NEWS or not (is_usual(label) or len(texts) > _MAX_STRETCHES):
                page.notes += [f'{aside(label)} "{text}"' for text in texts]
        for table in own:
            _style(table, is_usual)


def add_status_lights(words: list[Word], drawing: Drawing) -> None:
    """Puts a word such as "■ red" in the place of each empty cell or dot, if they come in several colours."""
    shapes = [shape for shape in drawing.shapes if signal_of(shape.colour)]
    if (
        len({signal_of(shape.colour) for shape in shapes}) < 2
        or len(shapes) > _MAX_SHAPES
        or count_bars(shapes) > 2
    ):
        return
    lights: list[tuple[Painted, Word]] = []
    for shape in shapes:
        level = [word for word in words if shape.box.bottom < word.baseline + word.height / 3 < shape.box.top]
        alike = [
            each.box for each in shapes if each.colour == shape.colour and each.box.is_level_with(shape.box)
        ]
        is_empty = not any(word.is_in(box) for word in level for box in alike)
        is_dot = abs(shape.box.width - shape.box.height) < 1 and len(shape.curves) == 1
        is_repeat = any(other.box.holds_centre_of(shape.box) for other, _ in lights)
        if level and is_empty and not is_repeat and (is_dot or not shape.curves):
            label = min(level, key=lambda word: max(word.left - shape.box.right, shape.box.left - word.right))
            lights += [(shape, label)] if label.height / 2 < shape.box.height < 4 * label.height else []
    for shape, label in lights if len({signal_of(shape.colour) for shape, _ in lights}) > 1 else ():
        left, right = shape.box.left + shape.box.width / 4, shape.box.right - shape.box.width / 4
        label.add_beside(f"■ {signal_of(shape.colour)}", left, right, words)


def filled_cells(table: Table) -> dict[str, dict[int, list[int]]]:
    """As a table block's `marks`. A header, a total, a whole column and banding say nothing."""
    if not any(_fill_of(phrase.words[0]) for phrase in table.phrases):
        return {}
    # A table that goes on from the last page may start with a row of its body.
    first = 0 if any(cell and cell[0].is_amount for cell in table.rows[0]) else table.header_rows
    rows = enumerate(table.rows[first:], first)
    body = {at: at for at, row in rows if not (row[0] and _TOTAL.match(row[0][0].text))}
    found: dict[str, dict[int, list[int]]] = defaultdict(dict)
    for column in range(len(table.rows[0])):
        signals = {at: _fill_of(cell[0].words[0]) for at in body if (cell := table.rows[at][column])}
        for signal, count in Counter(filter(None, signals.values())).items():
            if count < max(2, 0.9 * len(signals)):
                found[signal][column] = [at + 1 for at in signals if signals[at] == signal]
    return {
        signal: columns
        for signal, columns in found.items()
        if not marks.is_banding(
            signal, {(number - 1, 0) for each in columns.values() for number in each}, [body]
        )
    }


def _style(table: TableBlock, is_usual: Callable[[str], bool]) -> None:
    """Writes a table's marks into its cells. In a colour of the house style, only whole rows keep theirs."""
    styled, kept = [[*row] for row in table.rows], defaultdict[str, dict[int, list[int]]](dict)
    for signal, columns in table.marks.items():
        for number in sorted({number for rows in columns.values() for number in rows}):
            marked = [column for column, rows in columns.items() if number in rows]
            row = styled[number - 1]
            is_whole = 1 < len(marked) == sum(map(bool, row))
            for column in marked if is_whole or not is_usual(signal) else ():
                kept[signal].setdefault(column, []).append(number)
                if column == marked[0] or not is_whole:
                    row[column] = f"{aside(signal + (' row' if is_whole else ' cell'))} {row[column]}"
    table.marks, table.styled = dict(kept), styled if kept else None


@lru_cache(maxsize=256)
def _is_bright(colour: Colour | None) -> bool:
    return bool(colour and max(colour) > 200 and max(colour) - min(colour) > 85)
