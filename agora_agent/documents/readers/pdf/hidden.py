"""Words that a reader of the page cannot see: painted over, invisible, tiny, or the colour of the paper.

Colours and bounds only raise suspicion, since clipping and blending change what they mean. A page with
suspects is drawn with and without them, and a word is hidden if that changes nothing where it stands.
"""

import math
from collections import defaultdict
from contextlib import closing
from typing import Any

from PIL import Image, ImageChops
from pypdfium2 import PdfPage, raw

from agora_agent.documents.readers.pdf.annotations import drawn_boxes
from agora_agent.documents.readers.pdf.graphics import SCAN, Colour, Drawing, Painted
from agora_agent.documents.readers.pdf.page import Box
from agora_agent.documents.readers.pdf.words import Places, Word, address_of, region_of

_PAPER = (255, 255, 255)
# Of 255 levels.
_LEAST_CONTRAST = 16
_SAMPLED_WORDS = 20
# In points.
_BAND, _TINY = 16, 1.5
_PICTURE_SIDE = 800
# More shapes than this in one band are a map or a drawing.
_MAX_LAYERS = 100


def hidden_among(
    words: list[Word], drawing: Drawing, page: PdfPage, places: Places
) -> tuple[list[Word], bool]:
    """Also says whether the page has an OCR layer: unseen words that stand on a scan of themselves."""
    paper, *drawn_on = (
        Box(*places.to_upright.on_rect(*box)) for box in [page.get_bbox(), *drawn_boxes(page)]
    )
    suspects = _suspects([*drawing.objects, *(Painted(0, None, box) for box in drawn_on)], paper)
    if not suspects:
        return [], False
    doubted = [(word, run) for word in words if (run := suspects.get(places.run_of(word)))]
    is_like_ocr = sum(drawing.images.values()) > SCAN and len(doubted) > 0.8 * len(words)
    # Drawing a scan is slow, and most OCR programs write invisible text.
    if is_like_ocr and not any(run.colour for _, run in doubted):
        return [], True
    if not any(map(str.isalnum, "".join(word.text for word, _ in doubted))):
        return [], False
    picture = _picture(page)
    if is_like_ocr:
        sample = doubted[:: 1 + len(doubted) // _SAMPLED_WORDS]
        if 2 * sum(_contrast(picture, word, places) > 2 * _LEAST_CONTRAST for word, _ in sample) >= len(
            sample
        ):
            return [], True
    for run in suspects.values():
        raw.FPDFPageObj_SetIsActive(run.handle, False)
    change = ImageChops.difference(picture, _picture(page))
    for run in suspects.values():
        raw.FPDFPageObj_SetIsActive(run.handle, True)
    images = [each.box for each in drawing.objects if each.kind == raw.FPDF_PAGEOBJ_IMAGE]
    hidden, has_ocr_layer = list[Word](), False
    for word, run in doubted:
        # A dot or an underscore is too faint to tell by, so it goes with the word before it.
        if not any(map(str.isalnum, word.text)):
            if hidden and word.index - hidden[-1].index <= len(hidden[-1].text) + 1:
                hidden.append(word)
            continue
        if word.height > _TINY and _contrast(change, word, places) >= _LEAST_CONTRAST:
            continue
        is_on_an_image = any(image.holds_centre_of(word.box) for image in images)
        if not run.colour and is_on_an_image and _contrast(picture, word, places) > 4 * _LEAST_CONTRAST:
            has_ocr_layer = True
        else:
            hidden.append(word)
    return hidden, has_ocr_layer


def take_out(hidden: list[Word], words: list[Word], places: Places) -> set[int | None]:
    """Readies the page to be read again, and gives the runs of text that are hidden only in part.

    PDFium drops a letter that is drawn on the same letter: "7,150" over "9,400" would read as "715".
    """
    indexes = {word.index for word in hidden}
    seen = {places.run_of(word) for word in words if word.index not in indexes}
    runs = {places.run_of(word): word for word in hidden}
    for address, word in runs.items():
        run = raw.FPDFText_GetTextObject(places.characters, word.index)
        if address in seen:
            raw.FPDFPageObj_Transform(run, 1, 0, 0, 1, 0.08 * word.height, 0)
        else:
            raw.FPDFPageObj_SetIsActive(run, False)
    return seen & runs.keys()


def without(hidden: list[Word], runs: set[int | None], words: list[Word], places: Places) -> list[Word]:
    """The words that were read again, less those of `runs` that stand where hidden ones did."""
    by_line = defaultdict(list)
    for word in hidden if runs else ():
        by_line[round(word.baseline), word.text].append(word.box)
    kept, before = [], ""
    for word in words:
        boxes = by_line.get((round(word.baseline), word.text), ())
        if any(box.holds_centre_of(word.box) for box in boxes) and places.run_of(word) in runs:
            before = before if before == "\n" else word.before or " "
        else:
            word.before, before = word.before if word.before == "\n" else before or word.before, ""
            kept.append(word)
    return kept


def _suspects(objects: list[Painted], paper: Box) -> dict[int | None, Painted]:
    suspects = []
    runs: dict[float, list[Painted]] = defaultdict(list)
    layers: dict[float, list[Painted]] = defaultdict(list)
    for each in objects:
        left, bottom, right, top = each.box
        if each.kind == raw.FPDF_PAGEOBJ_TEXT:
            band = (bottom + top) / 2 // _BAND
            runs[band].append(each)
            is_tiny = 0 < top - bottom < _TINY and right - left > 10 * _TINY
            is_outside = left < paper.left or bottom < paper.bottom or right > paper.right or top > paper.top
            if is_tiny or is_outside or _blends_in(each, layers[band]):
                suspects.append(each)
        elif each.colour or each.kind != raw.FPDF_PAGEOBJ_PATH:
            lowest, highest = max(bottom, paper.bottom) // _BAND, min(top, paper.top) // _BAND
            for band in range(int(lowest), int(min(highest, lowest + _PICTURE_SIDE)) + 1):
                if len(layers[band]) < _MAX_LAYERS:
                    layers[band].append(each)
                    suspects += (run for run in runs[band] if _covers(each.box, run.box))
    return {address_of(run.handle): run for run in suspects}


def _blends_in(run: Painted, layers: list[Painted]) -> bool:
    behind: Colour | None = _PAPER
    for layer in reversed(layers):
        if layer.box.holds_centre_of(run.box):
            behind = layer.colour
            break
    return not run.colour or bool(behind and math.dist(run.colour, behind) < 2 * _LEAST_CONTRAST)


def _covers(shape: Box, run: Box) -> bool:
    shared = min(shape.right, run.right) - max(shape.left, run.left)
    return shape.bottom < run.bottom + run.height / 3 and shape.top > run.top - run.height / 3 and shared > 2


def _picture(page: PdfPage) -> Image.Image:
    scale = _PICTURE_SIDE / max(*page.get_size(), 1)
    with closing(page.render(scale=scale, may_draw_forms=False)) as bitmap:
        picture: Image.Image = bitmap.to_pil().convert("RGB")
        return picture


def _contrast(picture: Image.Image, word: Word, places: Places) -> int:
    """Between the darkest and the lightest point where the word stands."""
    box = Box(word.left, word.baseline - 0.1 * word.height, word.right, word.baseline + 0.7 * word.height)
    left, top, right, bottom = (
        share * side for share, side in zip(region_of(box, places.to_picture), picture.size * 2, strict=True)
    )
    area = picture.crop((int(left), int(top), math.ceil(right), math.ceil(bottom)))
    ranges: Any = area.getextrema() if area.width and area.height else []
    return max((lightest - darkest for darkest, lightest in ranges), default=0)
