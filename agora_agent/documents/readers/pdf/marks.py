"""What is drawn over and beside words: strike-through and check boxes."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from agora_agent.documents.readers.pdf.graphics import Drawing, Painted
from agora_agent.documents.readers.pdf.page import Box, Point, Rule
from agora_agent.documents.readers.pdf.words import Characters, Word

MARK, UNSURE = "~~", "⍰"
# Above the baseline, in heights of the font.
_LOWEST, _HIGHEST = 0.12, 0.42
# A line that is mostly not over words is a chart's or a table's.
_MIN_WORDED_SHARE = 0.6
# In points.
_SMALLEST_BOX, _LARGEST_BOX = 6, 25
_TICKS = set("xX×✓✔✕✖✗✘√")
# A page with more is a chart or a drawing.
_MAX_MARKS = 300


@dataclass
class _Frame:
    """A square or a circle of a letter's size, beside a word: a check box, an icon or a legend's key."""

    box: Box
    is_round: bool
    label: Word
    # What is in it: its own shapes, letters, and the points of what is drawn besides the frame.
    layers: list[Painted]
    typed: list[Word]
    drawn: list[Point]

    @property
    def is_hollow(self) -> bool:
        frames = [each for each in self.layers if each.box.width > 0.7 * self.box.width]
        fills = [each.colour for each in frames if each.colour and _is_frame(_outlines(each)[0], each.box)]
        return any(each.is_outlined for each in frames) and all(min(fill) >= 240 for fill in fills)

    def sign(self, empty_widths: list[float]) -> str:
        """A tick or a cross makes a check box, and so does any mark if the page has an empty box like it."""
        if not (self.typed or self.drawn):
            return "☐" if self.is_hollow else ""
        has_twin = any(abs(width - self.box.width) < 1 for width in empty_widths)
        if has_twin or (self.is_hollow if self.typed else _is_tick(self.drawn)):
            return "☒"
        if self.is_hollow and not self.is_round:
            return "☒" if _is_cross(self.drawn) else UNSURE
        return ""


def add_check_boxes(words: list[Word], drawing: Drawing, fields: list[Box]) -> set[str]:
    """Puts a "☐" or "☒" among the words for each drawn box, which leaves `drawing`. Gives the signs."""
    # What a field's box looks like says nothing of its value.
    frames = [each for each in _frames(words, drawing) if not any(map(each.box.holds_centre_of, fields))]
    empty_widths = [frame.box.width for frame in frames if frame.sign([]) == "☐"]
    signs = [(frame, sign) for frame in frames if (sign := frame.sign(empty_widths))]
    for frame, sign in signs:
        if any(word.before == "\n" for word in frame.typed) and frame.box.left < frame.label.left:
            frame.label.before = "\n"
        frame.label.add_beside(sign, frame.box.left, frame.box.right, words)
        words[:] = [each for each in words if each not in frame.typed]
        drawing.shapes = [shape for shape in drawing.shapes if shape not in frame.layers]
    return {sign for _, sign in signs}


def _frames(words: list[Word], drawing: Drawing) -> Iterator[_Frame]:
    small = [each for each in drawing.shapes if max(each.box.width, each.box.height) < _LARGEST_BOX]
    done: list[Box] = []
    for shape in small if len(small) < _MAX_MARKS else ():
        box = Box.around_points(_outlines(shape)[0])
        is_square = box.width > _SMALLEST_BOX and abs(box.width - box.height) < 1
        if not (is_square and _is_frame(_outlines(shape)[0], box)) or any(map(box.holds_centre_of, done)):
            continue
        level = [word for word in words if abs(word.baseline - box.bottom) < _LARGEST_BOX]
        level = [word for word in level if box.is_level_with(word.box)]
        typed = [word for word in level if word.is_in(box)]
        labels = [
            word for word in level if word.text[0].isalpha() and word.text not in _TICKS and word not in typed
        ]
        if not labels or any(word.text not in _TICKS for word in typed):
            continue
        label = min(labels, key=lambda word: max(word.left - box.right, box.left - word.right))
        # A chart's round marker may have a label anywhere near it.
        is_apart = shape.curves and not 0 < label.left - box.right < label.height
        if is_apart or box.width > 1.3 * label.height:
            continue
        done.append(box)
        layers = [each for each in small if box.holds_centre_of(each.box)]
        marks = [line for each in layers for line in _outlines(each)]
        marks += [
            [(rule.start, rule.at), (rule.end, rule.at)]
            for rule in drawing.level
            if box.bottom < rule.at < box.top
        ]
        marks += [
            [(rule.at, rule.start), (rule.at, rule.end)]
            for rule in drawing.upright
            if box.left < rule.at < box.right
        ]
        inside = [
            line
            for line in marks
            if box.holds_centre_of(Box.around_points(line)) and not _is_frame(line, box)
        ]
        yield _Frame(
            box, bool(shape.curves), label, layers, typed, [point for line in inside for point in line]
        )


def _outlines(shape: Painted) -> Sequence[Sequence[Point]]:
    left, bottom, right, top = shape.box
    return shape.curves or [[(left, bottom), (right, bottom), (right, top), (left, top)]]


def _is_frame(line: Sequence[Point], box: Box) -> bool:
    """Whether it keeps to the box's edges."""
    middles = [((x + next_x) / 2, (y + next_y) / 2) for (x, y), (next_x, next_y) in pairwise(line)]
    return all(max(abs(x), abs(y)) > 0.3 for x, y in _from_centre([*line, *middles], box))


def _is_tick(points: list[Point]) -> bool:
    """A short stroke down, and a longer one up to the right."""
    points = _from_centre(points, Box.around_points(points))
    (_, start_y), (end_x, _) = min(points), max(points, key=lambda point: point[::-1])
    turn_x, _ = min(points, key=lambda point: point[1])
    is_open = not any((x < -0.1 and y > 0.35) or (x > 0.25 and y < -0.1) for x, y in points)
    return is_open and -0.35 < start_y < 0.35 and -0.4 < turn_x < 0.05 and end_x > 0.25


def _is_cross(points: list[Point]) -> bool:
    points = _from_centre(points, Box.around_points(points))
    corners = {(x > 0, y > 0) for x, y in points if min(abs(x), abs(y)) > 0.3}
    return len(corners) == 4 and all(abs(abs(x) - abs(y)) < 0.25 for x, y in points)


def _from_centre(points: Sequence[Point], box: Box) -> list[Point]:
    """In widths and heights of the box."""
    width, height = max(box.width, 1e-6), max(box.height, 1e-6)
    return [((x - box.left) / width - 0.5, (y - box.bottom) / height - 0.5) for x, y in points]


def strike_out(words: list[Word], rules: list[Rule], characters: Characters) -> None:
    """Struck words, such as the deletions of a printed redline, are not current text."""
    if not words or not rules:
        return
    ordered = sorted(words, key=lambda word: word.baseline)
    baselines, reach = [word.baseline for word in ordered], _HIGHEST * max(word.height for word in words)
    struck: dict[int, list[Rule]] = defaultdict(list)
    for rule in [*rules]:
        near = range(bisect_left(baselines, rule.at - reach), bisect_left(baselines, rule.at))
        crossed = {at: width for at in near if (width := _crossing(rule, ordered[at])) > 0}
        # A font for formulas claims several lines' height, so the letters themselves have the last word.
        if not any(_touches_ink(rule, ordered[at], characters) for at in crossed):
            continue
        if sum(crossed.values()) >= _MIN_WORDED_SHARE * (rule.end - rule.start):
            rules.remove(rule)  # Or it could cut a table's row in two.
            for at in crossed:
                struck[at].append(rule)
    for at, through in struck.items():
        ordered[at].text = _marked(ordered[at], through, characters)


def _crossing(rule: Rule, word: Word) -> float:
    is_level = _LOWEST * word.height < rule.at - word.baseline < _HIGHEST * word.height
    return min(rule.end, word.right) - max(rule.start, word.left) if is_level else 0


def _touches_ink(rule: Rule, word: Word, characters: Characters) -> bool:
    return any(box.bottom < rule.at < box.top for box in map(characters.ink, word.indexes))


def _marked(word: Word, rules: list[Rule], characters: Characters) -> str:
    """Letter by letter, since the new number often touches the old."""

    def is_struck(letter: tuple[int, str]) -> bool:
        left, _, right, _ = characters.box(letter[0])
        return any(rule.start <= (left + right) / 2 <= rule.end for rule in rules)

    runs = groupby(enumerate(word.text, word.index), is_struck)
    return "".join(
        f"{MARK * struck}{''.join(sign for _, sign in run)}{MARK * struck}" for struck, run in runs
    )
