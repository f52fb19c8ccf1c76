"""Which of a file's colours are news.

Only the whole file shows which colours are its house style. So all coloured text is first enclosed in a
`tint`, and `settle` then writes out the tints that are news and drops the others.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from agora_agent.documents.blocks import Heading, Paragraph, Parsed, Part, TableBlock, stand_in
from agora_agent.documents.contents import Omission
from agora_agent.documents.readers.office.asides import Mark, labelled
from agora_agent.documents.readers.office.looks import HIDDEN
from agora_agent.documents.refusals import page_list
from agora_agent.documents.tables.marks import is_banding, is_signal

_TINT, _END = stand_in(8), stand_in(9)
_TINTED = re.compile(f"{_TINT}([a-z, ]+){_TINT}(.*?){_END}", re.DOTALL)


def tint(label: str) -> Mark:
    return Mark(f"{_TINT}{label}{_TINT}", _END)


def untinted(text: str, kept: Collection[str] = ()) -> str:
    """Writes out the marks of hidden text and those whose labels are kept, and drops the others."""

    def written(found: re.Match[str]) -> str:
        label, words = found.groups()
        if label == HIDDEN:  # Its own bracket must not seem to end it.
            return words.replace("]", "\\]").join(labelled(label))
        return words.join(labelled(label)) if label in kept else words

    return _TINTED.sub(written, text) if _TINT in text else text


def settle(document: Parsed) -> Parsed:
    """Also names hidden text, since the person does not see the marks that the model gets."""
    if _has(document.parts, _TINT):
        _write_out(document.parts)
    if hiding := [part for part in document.parts if _has([part], labelled(HIDDEN).start)]:
        numbers = tuple(part.number for part in hiding if part.number)
        where = f"on {page_list(numbers, 'slide')}" if numbers else "in it"
        message = f"Some text {where} is hidden: a person who looks at it cannot see that text."
        document.omissions.append(Omission(message, numbers))
    return document


def _has(parts: Sequence[Part], sign: str) -> bool:
    return any(sign in text for part in parts for _, block in part.walk() for text in block.texts())


def _write_out(parts: Sequence[Part]) -> None:
    blocks = [block for part in parts for _, block in part.walk()]
    headings = [block for block in blocks if isinstance(block, Heading)]
    design = _heading_colours(headings)
    news = _news(parts, {label for _, label in design})
    for block in blocks:
        if isinstance(block, TableBlock):
            _settle_table(block, news)
        elif isinstance(block, Heading):
            block.text = untinted(block.text, {each for each in news if (block.level, each) not in design})
        elif isinstance(block, Paragraph):
            block.text = untinted(block.text, news)


def _heading_colours(headings: list[Heading]) -> set[tuple[int, str]]:
    """Each level with the colour of half its headings or more. One red heading makes no house style."""
    levels = Counter(each.level for each in headings)
    found = ((each.level, _TINTED.findall(each.text), untinted(each.text)) for each in headings)
    counts = Counter(
        (level, label) for level, tints, text in found for label, words in tints if len(words) > len(text) / 2
    )
    return {
        (level, label)
        for (level, label), count in counts.items()
        if label.endswith(" text") and count >= max(levels[level] / 2, 2 if is_signal(label) else 1)
    }


def _news(parts: Sequence[Part], of_headings: set[str]) -> set[str]:
    """Highlights, and the colours that are not those of the body, the headings or most slides."""
    total, sizes, spread = 0, Counter[str](), Counter[str]()
    for part in parts:
        labels = set()
        for _, block in part.walk():
            text, is_body = "\n".join(block.texts()), not isinstance(block, Heading)
            total += len(untinted(text)) * is_body
            for label, words in _TINTED.findall(text):
                sizes[label] += len(words) * is_body
                labels.add(label)
        spread.update(labels)
    slides = sum(part.kind == "slide" for part in parts)

    def is_news(label: str) -> bool:
        if is_signal(label):
            return sizes[label] <= 0.9 * total
        if label in of_headings or (label == "white text" and slides):
            return False
        return sizes[label] < total / 2 and spread[label] <= max(2, slides / 2)

    return {label for label in sizes if label.startswith("highlighted") or is_news(label)}


def _settle_table(table: TableBlock, news: set[str]) -> None:
    # A header's text has the colour that its fill needs.
    kept = news - {"white text"}
    rows = []
    for number, row in enumerate(table.styled or (), 1):
        for column, cell in enumerate(row):
            for label in {label for label, _ in _TINTED.findall(cell) if label.endswith(" text")} & kept:
                table.marks.setdefault(label.rpartition(", ")[2], {}).setdefault(column, []).append(number)
        rows.append([untinted(cell, kept) for cell in row])
        kept = news
    table.styled = rows


def telling_fills(fills: dict[tuple[int, int], str], rows: list[list[str]]) -> dict[tuple[int, int], str]:
    """Of the colours of cells by row and column, those that are not a header's, a column's or banding."""
    on_top = {column for at, column in fills if not at}
    is_header = on_top <= {0} or all(column in on_top for column, cell in enumerate(rows[0]) if cell)
    first = int(len(rows) > 1 and is_header)
    places: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for (at, column), colour in fills.items():
        if at >= first:
            places[colour].append((at, column))
    order = {at: at for at in range(first, len(rows))}
    is_filled = sum(map(len, places.values())) == len(order) * len(rows[0])
    telling: dict[tuple[int, int], str] = {}
    for colour, cells in places.items():
        counts = Counter(column for _, column in cells)
        most = max(2, 0.9 * len(order)) if is_signal(colour) else len(order) / 2
        kept = {(at, column) for at, column in cells if counts[column] < most}
        # In a table that is filled all over, even one row of a sober colour may be a band.
        own = {at for at, _ in kept}
        is_alternate = len({at % 2 for at in own}) == 1 and len(own) >= len(order) // 2
        if not (is_filled and is_alternate and not is_signal(colour)) and not is_banding(
            colour, kept, [order]
        ):
            telling |= dict.fromkeys(kept, colour)
    return telling
