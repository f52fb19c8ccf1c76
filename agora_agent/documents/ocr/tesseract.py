"""Running the Tesseract program on one picture."""

import cmath
import io
import math
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

from PIL import Image

from agora_agent.documents.ocr import Recognition
from agora_agent.documents.refusals import no_worker, out_of_time
from agora_agent.documents.values import Region

_SECONDS = 180
# Confidence is from 0 to 100. A line below the first is specks or part of a drawing.
_NOISE, _SURE = 35, 70
# A screenshot's letters are too small to read as they are.
_SMALL_SIDE = 1600
# In degrees. Tesseract breaks the words of lines that slant more.
_MAX_SKEW = 2


class _Word(NamedTuple):
    text: str
    region: Region
    confidence: float


def read(picture: Image.Image, packs: Sequence[str]) -> Recognition:
    """A picture that reads badly is tried again: upright, allowing for uneven light, and straightened."""
    picture = picture.convert("L")
    if max(picture.size) < _SMALL_SIDE:
        picture = picture.resize((2 * picture.width, 2 * picture.height), Image.Resampling.BICUBIC)
    options, turns = ["-l", "+".join([*packs, "eng"])], 0
    lines = _lines(picture, options)
    if lines and (_confidence(lines) < _SURE or _run_upwards(lines, picture)) and (turns := _turns(picture)):
        turned = picture.rotate(-90 * turns, expand=True)
        again = _lines(turned, options)
        if _confidence(again) > _confidence(lines) - 10:
            picture, lines = turned, again
        else:
            turns = 0
    if _is_shaded(picture):
        even = [*options, "-c", "thresholding_method=2"]
        lines, options = max(
            (lines, options), (_lines(picture, even), even), key=lambda each: _sure_letters(each[0])
        )
    if abs(skew := _skew(lines, picture)) > _MAX_SKEW:
        straight = _lines(picture.rotate(skew, Image.Resampling.BICUBIC, fillcolor=255), options)
        # Turning cuts off the corners.
        if _sure_letters(straight) > 0.95 * _sure_letters(lines):
            lines = [[_skewed(word, skew, picture) for word in line] for line in straight]
    kept = [[(word.text, word.region) for word in line] for line in lines if _confidence([line]) > _NOISE]
    aspect = picture.width / picture.height
    return {"lines": kept, "turns": turns, "aspect": aspect, "is_unsure": _confidence(lines) < _SURE}


def _lines(picture: Image.Image, options: list[str]) -> list[list[_Word]]:
    lines = defaultdict(list)
    table = _run([*options, "-c", "tessedit_create_tsv=1"], picture)
    if not table:  # Even a blank page has a row.
        raise no_worker()
    for row in (row.split("\t") for row in table.split("\n")[1:]):
        # A table's rules are read as bars and underscores.
        if len(row) == 12 and row[11].strip(" |_"):
            left, top, width, height = map(int, row[6:10])
            edges = zip((left, top, left + width, top + height), picture.size * 2, strict=True)
            x, y, right, bottom = (round(edge / side, 4) for edge, side in edges)
            lines[tuple(row[:5])].append(_Word(row[11].strip(), (x, y, right, bottom), float(row[10])))
    return list(lines.values())


def _confidence(lines: list[list[_Word]]) -> float:
    return fmean([word.confidence for line in lines for word in line] or [0])


def _sure_letters(lines: list[list[_Word]]) -> int:
    return sum(len(word.text) for line in lines for word in line if word.confidence > _SURE)


def _run_upwards(lines: list[list[_Word]], picture: Image.Image) -> bool:
    boxes = [word.region for line in lines for word in line if len(word.text) > 3]
    tall = sum(
        (bottom - top) * picture.height > (right - x) * picture.width for x, top, right, bottom in boxes
    )
    return 2 * tall > len(boxes)


def _skew(lines: list[list[_Word]], picture: Image.Image) -> float:
    """In degrees, clockwise."""
    ends = [(line[0].region, line[-1].region) for line in lines]
    runs = [(last[0] - first[0], last[3] - first[3]) for first, last in ends]
    slopes = [down * picture.height / (across * picture.width) for across, down in runs if abs(across) > 0.15]
    return math.degrees(math.atan(median(slopes or [0])))


def _skewed(word: _Word, skew: float, picture: Image.Image) -> _Word:
    """Where it stood before its picture was straightened."""
    left, top, right, bottom = word.region
    centre = complex((left + right - 1) / 2 * picture.width, (top + bottom - 1) / 2 * picture.height)
    move = centre * cmath.rect(1, math.radians(skew)) - centre
    x, y = move.real / picture.width, move.imag / picture.height
    left, top, right, bottom = (round(edge, 4) for edge in (left + x, top + y, right + x, bottom + y))
    return word._replace(region=(left, top, right, bottom))


def _is_shaded(picture: Image.Image) -> bool:
    """Whether its paper is much darker in one quarter than in another, as under a camera's shadow."""
    quarters = picture.resize((4, 4), Image.Resampling.BOX).tobytes()
    return max(quarters) - min(quarters) > 80


def _turns(picture: Image.Image) -> int:
    found = re.search(r"Rotate: (\d+)", _run(["--psm", "0", "-c", "min_characters_to_try=10"], picture))
    return int(found[1]) // 90 if found else 0


def _run(arguments: list[str], picture: Image.Image) -> str:
    """It runs under the worker's limit on memory. Its threads would cost more CPU than they save time."""
    picture.save(data := io.BytesIO(), "PPM")
    try:
        done = subprocess.run(
            ["tesseract", "stdin", "stdout", *arguments],
            input=data.getvalue(),
            capture_output=True,
            timeout=_SECONDS,
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise out_of_time() from None
    except OSError as error:
        raise no_worker() from error
    return done.stdout.decode(errors="replace")
