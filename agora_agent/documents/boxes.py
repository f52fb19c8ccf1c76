"""Where a quote stands on a page."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from agora_agent.documents.ocr import Recognition, turned_back
from agora_agent.documents.quotes import letters, pieces_of
from agora_agent.documents.values import Region

Placed = tuple[str, Region]


def boxes_of(quote: str, page: Recognition) -> list[Region]:
    """One for each line of it. Only letters and digits are compared, and "..." may stand for more."""
    words = [word for line in page.get("lines", ()) for word in line]
    boxes: list[Region] = []
    for piece in map(letters, pieces_of(quote)):
        # A table's cells may have been drawn in another order than they are read in.
        for _, box in _found(piece, words) or _found(piece, _by_line(words)):
            if boxes and _is_level(box, last := boxes[-1]):
                boxes[-1] = (
                    min(last[0], box[0]),
                    min(last[1], box[1]),
                    max(last[2], box[2]),
                    max(last[3], box[3]),
                )
            else:
                boxes.append(box)
    return [turned_back(box, page["turns"]) for box in boxes]


def _found(wanted: str, words: Sequence[Placed]) -> Sequence[Placed]:
    """The first match of whole words, or else the first of any."""
    spellings = [letters(text) for text, _ in words]
    edges, page = [0, *accumulate(map(len, spellings))], "".join(spellings)
    starts = set(edges)
    whole = (at for at in edges if page.startswith(wanted, at) and at + len(wanted) in starts)
    if (at := next(whole, page.find(wanted))) < 0:
        return []
    return words[bisect_right(edges, at) - 1 : bisect_left(edges, at + len(wanted))]


def _by_line(words: Sequence[Placed]) -> list[Placed]:
    lines: list[list[Placed]] = []
    for word in sorted(words, key=lambda word: word[1][3]):
        if lines and _is_level(word[1], lines[-1][0][1]):
            lines[-1].append(word)
        else:
            lines.append([word])
    return [word for line in lines for word in sorted(line, key=lambda word: word[1][0])]


def _is_level(one: Region, other: Region) -> bool:
    return one[1] < (other[1] + other[3]) / 2 < one[3] or other[1] < (one[1] + one[3]) / 2 < other[3]
