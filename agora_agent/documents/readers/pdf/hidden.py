"""Words that a reader of the page cannot see.

A word is seen if drawing it changes the page's picture. One that is not, but stands on the ink of a picture,
is that picture's OCR layer. Any other is hidden. Drawing is slow, so only words in doubt are tested.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cached_property
from itertools import groupby, pairwise, product
from statistics import median
from typing import Any, NamedTuple

from PIL import Image, ImageChops
from pypdfium2 import raw

from agora_agent.documents.readers.pdf.graphics import SCAN, Drawing, Painted, is_masked
from agora_agent.documents.readers.pdf.page import Box, Colour
from agora_agent.documents.readers.pdf.words import (
    Characters,
    Run,
    Word,
    letters_of,
    lines_as_drawn,
    region_of,
    set_layers,
    words_on,
)

_PAPER = (255, 255, 255)
# Of 255 levels.
_LEAST_CONTRAST, _INK = 16, 32
# For a word whose colour is all but that of what lies behind it, such as white on #eee.
_FAINT = 21
# In points.
_TINY, _TINY_FONT, _SQUEEZED = 1.5, 2, 0.4
_PICTURE_SIDE = 800
# In heights of the font.
_SPACE = 0.5


class Unseen(NamedTuple):
    hidden: list[Word]
    ocr_layer: list[Word]
    # False if there were words in doubt, and no time to draw the page.
    is_certain: bool = True


def unseen_among(words: list[Word], drawing: Drawing, characters: Characters, *, may_draw: bool) -> Unseen:
    hidden, invisible, covered, blending = list[Word](), list[Word](), list[Word](), list[Word]()
    run, is_cut_off, paper = None, False, characters.paper
    for word in words:
        if word.run is not run:
            run, is_cut_off = word.run, word.run.address in drawing.masked or is_masked(word.run.handle)
        if not word.is_in(paper) or _is_tiny(word, characters):
            hidden.append(word)
        elif not run.colour:
            invisible.append(word)
        elif is_cut_off or (word.layer and drawing.covers(word.layer, run.address)):
            covered.append(word)
        elif _may_blend_in(run.colour, word.layer):
            blending.append(word)
    if not (invisible or any(map(_is_worded, covered + blending))):
        return Unseen(hidden, [])
    # Some OCR programs write black text, and lay the scan over it.
    under_scan = [*filter(_is_on_an_image, covered)] if sum(drawing.images.values()) > SCAN else []
    if not may_draw:
        return Unseen(hidden, invisible + under_scan, is_certain=False)
    strip = _Strip(characters, words, Box.around(word.box for word in invisible + covered + blending))
    # Each kind is tested apart, or a word that is seen would vouch for one that lies under it.
    unseen = strip.unchanged(covered, _LEAST_CONTRAST) + strip.unchanged(
        strip.like_their_picture(blending), _FAINT
    )
    ocr_layer = strip.on_ink(invisible + _except(under_scan, _except(under_scan, unseen)))
    # Letters that are drawn as shapes, or filled with a gradient, come with invisible text too.
    return Unseen(hidden + _except(invisible + unseen, ocr_layer), [*filter(_is_on_an_image, ocr_layer)])


def without(hidden: list[Word], words: list[Word], characters: Characters) -> tuple[list[Word], Characters]:
    """PDFium drops a letter that is drawn on the same letter: "7,150" over "9,400" would read as "715".

    So the page is read again, with the hidden runs switched off, or moved a little if they are seen in part.
    """
    if not any(word.is_in(characters.paper) for word in hidden):
        return dropping(words, lambda word: not word.is_in(characters.paper)), characters
    seen, shift = _runs(_except(words, hidden), characters), 0.08 * median(word.height for word in hidden)
    for address, run in _runs(hidden, characters).items():
        if address in seen:
            raw.FPDFPageObj_Transform(run.handle, 1, 0, 0, 1, shift, 0)
        else:
            raw.FPDFPageObj_SetIsActive(run.handle, False)
    boxes = defaultdict(list)
    for word in hidden:
        boxes[word.run.address, word.text].append(word.box)
    again = Characters(characters.page, characters.turns)
    kept = dropping(words_on(again), lambda word: any(map(word.is_in, boxes[word.run.address, word.text])))
    return kept, again


def close_gaps(words: list[Word], hidden: list[Word]) -> None:
    """Hidden words in a sentence would leave a gap that reads as a table's. The word before takes it up."""
    by_baseline = defaultdict(list)
    for word in sorted(hidden, key=lambda each: each.left):
        if any(map(str.isalpha, word.text)):
            by_baseline[round(word.baseline)].append(word)
    for word, following in pairwise(words):
        right, space = word.right, _SPACE * word.height
        for each in by_baseline.get(round(word.baseline), ()):
            if word.right - 1 < each.left < min(right + space, following.left):
                right = max(right, each.right)
        if -1 < following.left - right < space:
            word.right = right


def unrepeated(stretches: list[list[Word]], words: list[Word], hidden: list[Word]) -> list[list[Word]]:
    """Outlined or shadowed words are drawn twice, and one copy may not show. That hides nothing."""
    seen = {(word.text, round(word.left), round(word.baseline)) for word in _except(words, hidden)}

    def is_repeated(word: Word) -> bool:
        steps = product(range(-2, 3), repeat=2)
        return any((word.text, round(word.left) + x, round(word.baseline) + y) in seen for x, y in steps)

    return [stretch for stretch in stretches if not all(map(is_repeated, stretch))]


def untangled(words: list[Word], drawing: Drawing, characters: Characters) -> list[Word]:
    """PDFium sorts a line's runs from the left. Where each is a letter, a covered line mixes with the new."""

    def is_covered(word: Word, index: int) -> bool:
        return bool(word.layer and drawing.covers(word.layer, characters.run(index).address))

    def is_mixed(word: Word) -> bool:
        first, last = (
            drawing.runs.get(run.address, 0) for run in (word.run, characters.run(word.indexes[-1]))
        )
        is_in_order = last - first in (0, len(word.text) - 1)
        return not is_in_order and len({is_covered(word, index) for index in word.indexes}) > 1

    result: list[Word] = []
    for layer, group in groupby(words, lambda word: word.layer):
        on_layer = [*group]
        if layer and any(map(is_mixed, on_layer)):
            first, on_layer = on_layer[0].before, letters_of(on_layer, characters)
            set_layers(on_layer, drawing.layers)
            on_layer.sort(key=lambda letter: not is_covered(letter, letter.index))
            for line in lines_as_drawn(on_layer):
                line[0].before = "\n"
                for last, letter in pairwise(line):
                    letter.before = " " if abs(letter.left - last.right) > 0.1 * letter.height else ""
            on_layer[0].before = first
        result += on_layer
    return result


def dropping(words: list[Word], is_dropped: Callable[[Word], bool]) -> list[Word]:
    """A line break or a space before a dropped word goes to the next."""
    kept, before = [], ""
    for word in words:
        before = "\n" if "\n" in (before, word.before) else before or word.before
        if not is_dropped(word):
            word.before, before = before, ""
            kept.append(word)
    return kept


def _except(words: list[Word], others: Iterable[Word]) -> list[Word]:
    left_out = {*others}
    return [word for word in words if word not in left_out]


def _may_blend_in(colour: Colour, layer: Painted | None) -> bool:
    """A picture may have any colour, and a curve does not fill its box."""
    if (not layer or layer.curves) and math.dist(colour, _PAPER) < 2 * _LEAST_CONTRAST:
        return True
    return bool(layer and (not layer.colour or math.dist(colour, layer.colour) < 2 * _LEAST_CONTRAST))


def _is_tiny(word: Word, characters: Characters) -> bool:
    """Too low or too narrow. Some fonts misstate their size, so the letters have the last word."""
    if word.height < _TINY_FONT:
        return 0 < max(characters.ink(index).height for index in word.indexes) < _TINY
    is_squeezed = 0 < word.right - word.left < _SQUEEZED * len(word.text) and _is_worded(word)
    return is_squeezed and 0 < max(characters.ink(index).width for index in word.indexes) < _SQUEEZED


def _is_worded(word: Word) -> bool:
    return any(map(str.isalnum, word.text))


def _is_on_an_image(word: Word) -> bool:
    return bool(word.layer and word.layer.kind == raw.FPDF_PAGEOBJ_IMAGE and _is_worded(word))


def _runs(words: list[Word], characters: Characters) -> dict[bytes, Run]:
    return {run.address: run for word in words for run in map(characters.run, word.indexes)}


def _where(is_so: Callable[[Word], bool], words: list[Word], *, by_line: bool) -> list[Word]:
    """A dot is too faint to tell by, so it goes with the word before it, or a whole line by its majority."""
    units: list[list[Word]] = []
    for line in lines_as_drawn(words):
        for word in line:
            if word is line[0] or (_is_worded(word) and not by_line):
                units.append([])
            units[-1].append(word)
    votes = ([*map(is_so, [*filter(_is_worded, unit)] or unit)] for unit in units)
    return [
        word for unit, each in zip(units, votes, strict=True) if 2 * sum(each) > len(each) for word in unit
    ]


class _Strip:
    """The rows of a page's picture that a box takes up, drawn with and without some of its words."""

    def __init__(self, characters: Characters, words: list[Word], box: Box) -> None:
        self._characters, self._words = characters, words
        _, top, _, bottom = region_of(box, characters.to_picture)
        # With a margin, so that no strip is too thin to draw.
        self._top, self._bottom = max(0, top - 0.02), min(1, bottom + 0.02)

    def unchanged(self, words: list[Word], levels: int) -> list[Word]:
        """Those whose drawing changes no point by so many levels."""
        if not words:
            return []
        change = ImageChops.difference(self._whole, self._drawn(words))
        return _where(lambda word: self._contrast(change, word, (0, 0, 0)) < levels, words, by_line=False)

    def like_their_picture(self, words: list[Word]) -> list[Word]:
        """Leaves out those that stand out from a picture, which most do.

        A line goes as one, since one of its words may meet a patch of its own colour.
        """

        def is_alike(word: Word) -> bool:
            return self._contrast(self._bare, word, word.run.colour) < 2 * _LEAST_CONTRAST

        pictured = [word for word in words if word.layer and word.layer.is_picture]
        by_colour = groupby(pictured, lambda word: word.run.colour)
        alike = [word for _, group in by_colour for word in _where(is_alike, [*group], by_line=True)]
        return _except(words, _except(pictured, alike))

    def on_ink(self, words: list[Word]) -> list[Word]:
        """A line goes as one, since OCR takes a speck for a word now and then."""
        return _except(
            words, _where(lambda word: self._contrast(self._bare, word) < _INK, words, by_line=True)
        )

    @cached_property
    def _whole(self) -> Image.Image:
        return self._drawn([])

    @cached_property
    def _bare(self) -> Image.Image:
        return self._drawn([word for word in self._words if word.run.colour])

    def _drawn(self, left_out: list[Word]) -> Image.Image:
        page, runs = self._characters.page, _runs(left_out, self._characters).values()
        width, height = page.get_size()
        margins = (0, (1 - self._bottom) * height, 0, self._top * height)
        for run in runs:
            raw.FPDFPageObj_SetIsActive(run.handle, False)
        bitmap = page.render(_PICTURE_SIDE / max(width, height, 1), crop=margins, may_draw_forms=False)
        for run in runs:
            raw.FPDFPageObj_SetIsActive(run.handle, True)
        with closing(bitmap):
            picture: Image.Image = bitmap.to_pil().convert("RGB")
            return picture

    def _contrast(self, picture: Image.Image, word: Word, colour: Colour | None = None) -> int:
        """How far the points where the word stands differ from a colour, or else from each other."""
        box = Box(word.left, word.baseline - 0.1 * word.height, word.right, word.baseline + 0.7 * word.height)
        left, top, right, bottom = self._characters.to_picture.on_rect(*box)
        across, down = picture.width, picture.height / (self._bottom - self._top)
        top, bottom = max(0, (top - self._top) * down), min(picture.height, (bottom - self._top) * down)
        left, right = max(0, left * across), min(across, right * across)
        if left >= right or top >= bottom:
            return 0
        ranges: Any = picture.crop((int(left), int(top), math.ceil(right), math.ceil(bottom))).getextrema()
        levels = zip(ranges, colour or [darkest for darkest, _ in ranges], strict=True)
        return int(max(max(lightest - level, level - darkest) for (darkest, lightest), level in levels))
