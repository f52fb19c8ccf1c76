"""What is drawn over, behind and beside words: strike-through, highlights and check boxes."""

from bisect import bisect_left
from collections import defaultdict
from itertools import groupby
from statistics import median

from pypdfium2 import raw

from agora_agent.documents.readers.pdf.graphics import Colour, Drawing, Painted, is_red
from agora_agent.documents.readers.pdf.page import Box, Rule
from agora_agent.documents.readers.pdf.words import Places, Word, address_of

MARK = "~~"
# Above the baseline, in heights of the font.
_LOWEST, _HIGHEST = 0.12, 0.42
# A line that is mostly not over words is a chart's or a table's.
_MIN_WORDED_SHARE = 0.6
# In points.
_SMALLEST_BOX, _LARGEST_BOX = 6, 25
_TICKS = set("xX×✓✔✕✖✗✘√")
# A page with more is a chart or a drawing.
_MAX_MARKS = 300


def highlighted(words: list[Word], drawing: Drawing) -> list[Word]:
    """A marker's stroke is bright and hugs its words, unlike a shaded cell or a bar. It leaves `drawing`."""
    strokes = [
        each for each in drawing.shapes if each.colour and max(each.colour) > 240 and min(each.colour) < 170
    ]
    found: dict[Colour | None, list[Word]] = defaultdict(list)
    shades = set()
    for stroke in strokes[:_MAX_MARKS]:
        if stroke.colour in shades or not (under := [w for w in words if stroke.box.holds_centre_of(w.box)]):
            continue
        text, height = Box.around(word.box for word in under), max(word.height for word in under)
        found[stroke.colour] += under
        if stroke.is_curve or stroke.box.height > 1.7 * height or stroke.box.width > text.width + height:
            shades.add(stroke.colour)
    markers = found.keys() - shades
    drawing.shapes = [shape for shape in drawing.shapes if shape.colour not in markers]
    return [word for colour in markers for word in found[colour]]


def in_red(words: list[Word], drawing: Drawing, places: Places) -> list[Word]:
    """Red titles, and a page that is mostly red, are a house style."""
    runs = {
        address_of(each.handle)
        for each in drawing.objects
        if each.kind == raw.FPDF_PAGEOBJ_TEXT and is_red(each.colour)
    }
    if not (runs and words):
        return []
    usual = median(word.height for word in words)
    red = [word for word in words if word.height < 1.1 * usual and places.run_of(word) in runs]
    return red if 2 * len(red) < len(words) else []


def add_check_boxes(words: list[Word], drawing: Drawing) -> None:
    """Puts a "☐" or "☒" among the words for each drawn box. A legend's squares are coloured, with no tick."""
    small = [each for each in drawing.shapes if max(each.box.width, each.box.height) < _LARGEST_BOX]
    done: list[Box] = []
    for shape in small if len(small) < _MAX_MARKS else ():
        square = shape.box
        is_square = square.width > _SMALLEST_BOX and abs(square.width - square.height) < 1
        if not is_square or _is_tick(shape) or any(map(square.holds_centre_of, done)):
            continue
        level = [word for word in words if square.is_level_with(word.box)]
        inside = [word for word in level if square.holds_centre_of(word.box)]
        labels = [word for word in level if word not in inside and word.text[0].isalpha()]
        layers = [each for each in small if square.holds_centre_of(each.box)]
        # An icon has more in it, and a chart's marker has no label.
        if not labels or len(layers) > 3 or any(word.text not in _TICKS for word in inside):
            continue
        near = min(labels, key=lambda word: max(word.left - square.right, square.left - word.right))
        dark = [each for each in layers if min(each.colour or [255]) < 240]
        is_ticked = (
            inside or any(map(_is_tick, layers)) or any(each.box.width < 0.7 * square.width for each in dark)
        )
        is_apart = shape.is_curve and not 0 < near.left - square.right < near.height
        if is_apart or square.width > 1.3 * near.height:
            continue
        if not (is_ticked or (shape.is_outlined and not dark)):
            continue
        done.append(square)
        sign = Word(
            "☒" if is_ticked else "☐", " ", square.left, square.right, near.baseline, near.height, near.index
        )
        is_first = square.left < near.left
        if is_first:
            sign.before, near.before = "\n" if any(w.before == "\n" for w in inside) else near.before, " "
        words.insert(words.index(near) + (not is_first), sign)
        for word in inside:
            words.remove(word)


def _is_tick(shape: Painted) -> bool:
    return 0 < shape.points < 9


def strike_out(words: list[Word], rules: list[Rule], places: Places) -> None:
    """Struck words, such as the deletions of a printed redline, are not current text."""
    if not words or not rules:
        return
    ordered = sorted(words, key=lambda word: word.baseline)
    baselines, reach = [word.baseline for word in ordered], _HIGHEST * max(word.height for word in words)
    struck: dict[int, list[Rule]] = defaultdict(list)
    for rule in rules:
        near = range(bisect_left(baselines, rule.at - reach), bisect_left(baselines, rule.at))
        crossed = {at: width for at in near if (width := _crossing(rule, ordered[at])) > 0}
        # A font for formulas claims several lines' height, so the letters themselves have the last word.
        if not any(_touches_ink(rule, ordered[at], places) for at in crossed):
            continue
        if sum(crossed.values()) >= _MIN_WORDED_SHARE * (rule.end - rule.start):
            for at in crossed:
                struck[at].append(rule)
    for at, through in struck.items():
        ordered[at].text = _marked(ordered[at], through, places)


def _crossing(rule: Rule, word: Word) -> float:
    is_level = _LOWEST * word.height < rule.at - word.baseline < _HIGHEST * word.height
    return min(rule.end, word.right) - max(rule.start, word.left) if is_level else 0


def _touches_ink(rule: Rule, word: Word, places: Places) -> bool:
    boxes = map(places.characters.get_charbox, range(word.index, word.index + len(word.text)))
    upright = (Box(*places.to_upright.on_rect(*box)) for box in boxes)
    return any(box.bottom < rule.at < box.top for box in upright)


def _marked(word: Word, rules: list[Rule], places: Places) -> str:
    """Letter by letter, since the new number often touches the old."""

    def is_struck(letter: tuple[int, str]) -> bool:
        left, right, _, _ = places.box(letter[0])
        return any(rule.start <= (left + right) / 2 <= rule.end for rule in rules)

    runs = groupby(enumerate(word.text, word.index), is_struck)
    return "".join(
        f"{MARK * struck}{''.join(sign for _, sign in run)}{MARK * struck}" for struck, run in runs
    )
