"""Which of a file's colours are news.

A reader marks every coloured stretch and filled cell. Only the whole file shows which of them are its
house style, so `settle` writes out the others, and drops those.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from agora_agent.documents.blocks import Block, Heading, Paragraph, Parsed, Part, TableBlock, aside
from agora_agent.documents.readers.office.asides import TINT, TINTED, is_signal, untinted
from agora_agent.documents.tables.marks import is_banding


def settle(document: Parsed) -> None:
    parts = [[block for _, block in part.walk()] for part in document.parts]
    texts = ["\n".join(text for block in blocks for text in block.texts()) for blocks in parts]
    if not any(TINT in text for text in texts):
        return
    news = _news(document.parts, [block for blocks in parts for block in blocks], texts)
    for blocks in parts:
        loose = (text for block in blocks if not isinstance(block, TableBlock) for text in block.texts())
        fills = {label for text in loose for label, _ in TINTED.findall(text) if label.endswith(" fill")}
        # A shape's colour only says something beside another.
        kept = news | {label for label in fills if is_signal(label) and len(fills) > 1}
        for block in blocks:
            if isinstance(block, TableBlock):
                _settle_table(block, news.__contains__)
            elif isinstance(block, Paragraph | Heading):
                block.text = untinted(block.text, kept.__contains__)


def _news(parts: list[Part], blocks: list[Block], texts: list[str]) -> set[str]:
    """Highlights, and the colours of text that are not those of the body, the headings or every slide."""
    sizes, spread = Counter[str](), Counter[str]()
    for found in map(TINTED.findall, texts):
        spread.update({label for label, _ in found})
        for label, words in found:
            sizes[label] += len(untinted(words))
    headings = [TINTED.fullmatch(block.text.strip("* ")) for block in blocks if isinstance(block, Heading)]
    titles = Counter(found[1] for found in headings if found)
    total, slides = sum(len(untinted(text)) for text in texts), sum(part.kind == "slide" for part in parts)

    def is_news(label: str) -> bool:
        if is_signal(label):
            return sizes[label] < 0.9 * total and titles[label] < max(2, len(headings) / 2)
        if label == "white text" and slides:
            return False
        return sizes[label] < total / 2 and not titles[label] and spread[label] <= max(2, slides / 2)

    return {each for each in sizes if each.startswith("highlighted") or ("text" in each and is_news(each))}


def _settle_table(table: TableBlock, is_news: Callable[[str], bool]) -> None:
    if not table.styled or not any(TINT in cell for cell in table.texts()):
        return
    labels = [[dict(TINTED.findall(cell)) for cell in row] for row in table.styled]
    fills = _telling_fills(labels, table.styled[0])
    rows = []
    for at, row in enumerate(table.styled):
        # A header's text has the colour that its fill needs.
        is_kept = is_news if at else lambda label: is_news(label) and not label.startswith("white")
        cells = [untinted(cell, is_kept).strip() for cell in row]
        own = {column: fills[at, column] for column in range(len(row)) if (at, column) in fills}
        for column, found in enumerate(labels[at]):
            for colour in [
                own.get(column),
                *(each for each in found if each.endswith("text") and is_kept(each)),
            ]:
                if colour:
                    table.marks.setdefault(colour.rpartition(", ")[2], {}).setdefault(column, []).append(
                        at + 1
                    )
        colours = {own.get(column) for column, cell in enumerate(cells) if cell or column in own}
        is_whole = len(own) > 1 and len(colours) == 1
        for column, colour in {0: colours.pop()}.items() if is_whole else own.items():
            cells[column] = (
                f"{aside(f'{colour} row' if is_whole else f'{colour} cell')} {cells[column]}".strip()
            )
        rows.append(cells)
    table.styled = rows


def _telling_fills(labels: list[list[dict[str, str]]], top_row: Sequence[str]) -> dict[tuple[int, int], str]:
    """The colour of each cell, but not that of a header, of a column or of banding."""
    places: dict[str, set[tuple[int, int]]] = defaultdict(set)
    for at, row in enumerate(labels):
        for column, found in enumerate(row):
            for label in (each for each in found if each.endswith(" fill")):
                places[label.removesuffix(" fill")].add((at, column))
    on_top = {column for cells in places.values() for at, column in cells if not at}
    is_header = on_top <= {0} or all(column in on_top for column, cell in enumerate(top_row) if cell)
    first = int(len(labels) > 1 and is_header)
    order = {at: at for at in range(first, len(labels))}
    telling: dict[tuple[int, int], str] = {}
    for colour, cells in places.items():
        counts = Counter(column for at, column in cells if at >= first)
        most = max(2, 0.9 * len(order)) if is_signal(colour) else len(order) / 2
        kept = {(at, column) for at, column in cells if at >= first and counts[column] < most}
        telling |= {} if is_banding(colour, kept, [order]) else dict.fromkeys(kept, colour)
    return telling
