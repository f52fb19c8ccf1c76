"""Words that a reader of the page cannot see.

A word is seen if drawing it changes the page's picture. One that is not, but stands on the ink of a picture,
is that picture's OCR layer. Any other is hidden. Drawing is slow, so only words in doubt are tested.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby, pairwise
from statistics import median
from typing import Any

from PIL import Image, ImageChops
from pypdfium2 import raw

from agora_agent.documents.readers.pdf.annotations import COVERING, boxes_of
from agora_agent.documents.readers.pdf.graphics import SCAN, Drawing, Painted, is_masked
from agora_agent.documents.readers.pdf.page import Box, Colour
from agora_agent.documents.readers.pdf.words import (
    Characters,
    Run,
    Word,
    letters_of,
    lines_as_drawn,
    region_of,
    top_layers,
    words_on,
)

_PAPER = (255, 255, 255)
# Of 255 levels.
_LEAST_CONTRAST, _INK = 16, 32
# In points.
_TINY = 1.5
_PICTURE_SIDE = 800


@dataclass
class Unseen:
    hidden: list[Word]
    ocr_layer: list[Word]
    # False if there were words in doubt, and no time to draw the page.
    is_certain: bool = True


def unseen_among(words: list[Word], drawing: Drawing, characters: Characters, *, may_draw: bool) -> Unseen:
    """Corrects `words` where a covered line and the one on top of it have been mixed."""
    notes = [Painted(0, box, len(drawing.runs)) for box in boxes_of(COVERING, characters)]
    layers, is_scan = top_layers(words, drawing.layers + notes), sum(drawing.images.values()) > SCAN
    if layers and _untangle(words, layers, drawing, characters):
        layers = top_layers(words, drawing.layers + notes)
    hidden, invisible, under_scan = list[Word](), list[Word](), list[Word]()
    # Each kind is tested apart, or a word that is seen would vouch for one that lies under it.
    doubted: dict[str, list[Word]] = defaultdict(list)
    run, is_cut_off = None, False
    for word in words:
        layer, colour = layers.get(word.index), word.run.colour
        if word.run is not run:
            run, is_cut_off = word.run, word.run.address in drawing.masked or is_masked(word.run.handle)
        if not word.is_in(characters.paper) or _is_tiny(word, characters):
            hidden.append(word)
        elif not colour:
            invisible.append(word)
        elif is_cut_off or (layer and layer.order > drawing.runs.get(word.run.address, 0)):
            doubted["covered"].append(word)
            under_scan += [word] if is_scan and layer and layer.is_picture else []
        elif _may_blend_in(colour, layer):
            doubted["dark" if sum(colour) < sum(_PAPER) / 2 else "light"].append(word)
    tested = [*invisible, *chain.from_iterable(doubted.values())]
    if not (invisible or any(map(_is_worded, tested))):
        return Unseen(hidden, [])
    if not may_draw:
        return Unseen(hidden, invisible + under_scan, is_certain=False)
    strip = _Strip(characters, Box.around(word.box for word in tested))
    pictured = {index for index, layer in layers.items() if layer.is_picture}
    unseen: list[Word] = []
    for kind, group in doubted.items():
        change = ImageChops.difference(strip.whole, strip.drawn(group))
        units = _units(group, set() if kind == "covered" else pictured)
        unseen += strip.blank(units, change, _LEAST_CONTRAST)
    ocr_layer = invisible + _except(under_scan, _except(under_scan, unseen))
    if ocr_layer:
        lines = lines_as_drawn(ocr_layer)
        ocr_layer = _except(ocr_layer, strip.blank(lines, strip.drawn(_except(words, invisible)), _INK))
    # Letters that are drawn as shapes, or filled with a gradient, also come with invisible text.
    on_images = [
        word
        for word in ocr_layer
        if word.index in layers and layers[word.index].kind == raw.FPDF_PAGEOBJ_IMAGE
    ]
    return Unseen(hidden + _except(invisible + unseen, ocr_layer), [*filter(_is_worded, on_images)])


def without(hidden: list[Word], words: list[Word], characters: Characters) -> tuple[list[Word], Characters]:
    """PDFium drops a letter that is drawn on the same letter: "7,150" over "9,400" would read as "715".

    So the page is read again, with the hidden runs switched off, or moved a little if they are seen in part.
    """
    if not any(word.is_in(characters.paper) for word in hidden):
        return _dropping(words, lambda word: not word.is_in(characters.paper)), characters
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
    return _dropping(
        words_on(again), lambda word: any(map(word.is_in, boxes[word.run.address, word.text]))
    ), again


def _untangle(
    words: list[Word], layers: dict[int, Painted], drawing: Drawing, characters: Characters
) -> bool:
    """PDFium sorts a line's runs from the left. Where each is a letter, it shuffles two lines into one."""

    def is_under(index: int, layer: Painted) -> bool:
        return drawing.runs.get(characters.run(index).address, 0) < layer.order

    def is_mixed(word: Word, layer: Painted) -> bool:
        is_one_run = characters.run(word.indexes[-1]) is word.run
        return not is_one_run and len({is_under(index, layer) for index in word.indexes}) > 1

    if not (
        covers := {
            layers[word.index]
            for word in words
            if word.index in layers and is_mixed(word, layers[word.index])
        }
    ):
        return False
    untangled: list[Word] = []
    for layer, group in groupby(words, lambda word: layers.get(word.index)):
        if not layer or layer not in covers:
            untangled += group
            continue
        letters = letters_of(group, characters)
        first = letters[0].before
        letters.sort(key=lambda letter: not is_under(letter.index, layer))
        for last, letter in pairwise(letters):
            is_touching = abs(letter.left - last.right) < 0.1 * letter.height
            letter.before = (
                "\n" if abs(letter.baseline - last.baseline) > letter.height / 2 else " " * (not is_touching)
            )
        letters[0].before = first
        untangled += letters
    words[:] = untangled
    return True


def _dropping(words: list[Word], is_dropped: Callable[[Word], bool]) -> list[Word]:
    """A line break or a space before a dropped word goes to the next."""
    kept, before = [], ""
    for word in words:
        before = "\n" if "\n" in (before, word.before) else before or word.before
        if not is_dropped(word):
            word.before, before = before, ""
            kept.append(word)
    return kept


def _except(words: list[Word], others: list[Word]) -> list[Word]:
    indexes = {word.index for word in others}
    return [word for word in words if word.index not in indexes]


def _may_blend_in(colour: Colour, layer: Painted | None) -> bool:
    """An image may have any colour, and a curve does not fill its box."""
    if (not layer or layer.is_curve) and math.dist(colour, _PAPER) < 2 * _LEAST_CONTRAST:
        return True
    return bool(layer and (not layer.colour or math.dist(colour, layer.colour) < 2 * _LEAST_CONTRAST))


def _is_tiny(word: Word, characters: Characters) -> bool:
    """Some fonts misstate their height, so the letters have the last word."""
    return word.height < _TINY and 0 < max(characters.ink(index).height for index in word.indexes) < _TINY


def _is_worded(word: Word) -> bool:
    return any(map(str.isalnum, word.text))


def _runs(words: list[Word], characters: Characters) -> dict[bytes, Run]:
    return {run.address: run for word in words for run in map(characters.run, word.indexes)}


def _units(words: list[Word], pictured: set[int]) -> list[list[Word]]:
    """The words that are judged together. A dot is too faint to tell by, so it goes with the word before it.

    On a picture a line goes as one, since one of its words may meet a patch of its own colour.
    """
    units: list[list[Word]] = []
    for line in lines_as_drawn(words):
        for word in line:
            if word is line[0] or (_is_worded(word) and word.index not in pictured):
                units.append([])
            units[-1].append(word)
    return units


class _Strip:
    """Draws only the rows of a page's picture that a box takes up."""

    def __init__(self, characters: Characters, box: Box) -> None:
        self._characters, self._size = characters, characters.page.get_size()
        _, self._top, _, self._bottom = region_of(box, characters.to_picture)
        self._scale = _PICTURE_SIDE / max(*self._size, 1)
        # With a margin, so that no strip is too thin to draw.
        self._top, self._bottom = max(0, self._top - 0.02), min(1, self._bottom + 0.02)

    @cached_property
    def whole(self) -> Image.Image:
        return self.drawn([])

    def drawn(self, left_out: list[Word]) -> Image.Image:
        margins = (0, (1 - self._bottom) * self._size[1], 0, self._top * self._size[1])
        runs = _runs(left_out, self._characters).values()
        for run in runs:
            raw.FPDFPageObj_SetIsActive(run.handle, False)
        with closing(self._characters.page.render(self._scale, crop=margins, may_draw_forms=False)) as bitmap:
            picture: Image.Image = bitmap.to_pil().convert("RGB")
        for run in runs:
            raw.FPDFPageObj_SetIsActive(run.handle, True)
        return picture

    def blank(self, units: list[list[Word]], picture: Image.Image, least: int) -> list[Word]:
        """The words of those units of which most have less contrast than that."""
        found = []
        for unit in units:
            is_blank = [self._contrast(picture, word) < least for word in [*filter(_is_worded, unit)] or unit]
            found += unit if 2 * sum(is_blank) > len(is_blank) else []
        return found

    def _contrast(self, picture: Image.Image, word: Word) -> int:
        """Between the darkest and the lightest point where the word stands."""
        box = Box(word.left, word.baseline - 0.1 * word.height, word.right, word.baseline + 0.7 * word.height)
        left, top, right, bottom = region_of(box, self._characters.to_picture)
        across, down = picture.width, picture.height / (self._bottom - self._top)
        top, bottom = max(0, (top - self._top) * down), min(picture.height, (bottom - self._top) * down)
        area = picture.crop((int(left * across), int(top), math.ceil(right * across), math.ceil(bottom)))
        ranges: Any = area.getextrema() if area.width and area.height else []
        return max((lightest - darkest for darkest, lightest in ranges), default=0)
