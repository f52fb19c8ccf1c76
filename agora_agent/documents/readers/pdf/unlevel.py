"""Words that do not stand on level lines: turned labels, watermarks, and the OCR layer of a skewed scan."""

from dataclasses import replace
from itertools import pairwise
from statistics import median

from agora_agent.documents.readers.pdf.page import Box
from agora_agent.documents.readers.pdf.words import Characters, Word, lines_as_drawn

# In heights of the usual word. A page with more large words is a poster or a map.
_WATERMARK_SIZE, _MAX_WATERMARK_WORDS = 2, 300
_LONGEST_LIGATURE = 3


def with_turned_lines_whole(words: list[Word], characters: Characters) -> list[Word]:
    """Each letter of a turned line has its own baseline. As one word, they stay in one cell."""
    result: list[Word] = []
    last = None
    for word in words:
        if len(word.text) > (_LONGEST_LIGATURE if last else 1) or not characters.is_turned(word.index):
            result.append(word)
            last = None
            continue
        box, size = Box(*characters.box(word.index)), characters.size(word.index)
        if last and last.grown(size).holds_centre_of(box):
            line = result[-1]
            line.text += word.before.strip("\n") + word.text
            line.left, line.right = min(line.left, word.left), max(line.right, word.right)
        else:
            result.append(replace(word, height=size))
        last = box
    return result


def watermark_among(words: list[Word], characters: Characters) -> list[Word]:
    """Words that belong to no line or cell: large ones that are turned, or lie across other words."""
    usual = median([word.height for word in words] or [0])
    # A font for formulas claims several lines' height, so its size is asked too.
    least = _WATERMARK_SIZE * usual
    large = [word for word in words if word.height > least > 0 and characters.size(word.index) > least]
    found = []
    for line in lines_as_drawn(large) if len(large) < _MAX_WATERMARK_WORDS else ():
        box = Box.around(word.box for word in line).middle()
        crossed = (word for word in words if word.height < line[0].height / 2 and word.is_in(box))
        if characters.is_turned(line[0].index) or len({round(word.baseline / usual) for word in crossed}) > 1:
            found += line
    return found


def straighten(layer: list[Word], characters: Characters) -> None:
    """Levels the lines of an OCR layer, and gives each word its width in the scan."""
    slopes = [
        (line[-1].baseline - line[0].baseline) / (line[-1].left - line[0].left)
        for line in lines_as_drawn(layer)
        if line[-1].left - line[0].left > 5 * line[0].height > 0
    ]
    slope, middle = median(slopes or [0]), (characters.paper.left + characters.paper.right) / 2
    for word in layer:
        word.baseline -= slope * (word.left - middle)
    for word, following in pairwise(layer):
        # Tesseract fits a word and the space after it to the word's ink, which is narrower than type.
        space = word.indexes.stop
        if (
            characters.text[space : space + 1] == " "
            and characters.run(space) is word.run is not following.run
        ):
            word.right = min(characters.box(space)[2], word.right + word.height) + word.height / 5
