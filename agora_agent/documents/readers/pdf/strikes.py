"""Words with a line through them, as the deletions of a printed redline are. They are not current text."""

from bisect import bisect_left
from collections import defaultdict
from itertools import groupby

from pypdfium2 import PdfTextPage

from agora_agent.documents.readers.pdf.page import Rule
from agora_agent.documents.readers.pdf.words import Places, Word

MARK = "~~"
# Above the baseline, in heights of the font.
_LOWEST, _HIGHEST = 0.12, 0.42
# A line that is mostly not over words is a chart's or a table's.
_MIN_WORDED_SHARE = 0.6


def strike_out(words: list[Word], rules: list[Rule], characters: PdfTextPage) -> bool:
    """Marks the words in place, and says whether there were any."""
    if not words or not rules or (places := Places(characters)).is_turned:
        return False
    ordered = sorted(words, key=lambda word: word.baseline)
    baselines, reach = [word.baseline for word in ordered], _HIGHEST * max(word.height for word in words)
    struck: dict[int, list[Rule]] = defaultdict(list)
    for rule in rules:
        near = range(bisect_left(baselines, rule.y - reach), bisect_left(baselines, rule.y))
        crossed = {at: width for at in near if (width := _crossing(rule, ordered[at])) > 0}
        # A font for formulas claims several lines' height, so the letters themselves have the last word.
        if not any(_touches_ink(rule, ordered[at], characters) for at in crossed):
            continue
        if sum(crossed.values()) >= _MIN_WORDED_SHARE * (rule.right - rule.left):
            for at in crossed:
                struck[at].append(rule)
    for at, through in struck.items():
        ordered[at].text = _marked(ordered[at], through, places)
    return bool(struck)


def _crossing(rule: Rule, word: Word) -> float:
    is_level = _LOWEST * word.height < rule.y - word.baseline < _HIGHEST * word.height
    return min(rule.right, word.right) - max(rule.left, word.left) if is_level else 0


def _touches_ink(rule: Rule, word: Word, characters: PdfTextPage) -> bool:
    boxes = map(characters.get_charbox, range(word.index, word.index + len(word.text)))
    return any(bottom < rule.y < top for _, bottom, _, top in boxes)


def _marked(word: Word, rules: list[Rule], places: Places) -> str:
    """Letter by letter, since the new number often touches the old."""

    def is_struck(letter: tuple[int, str]) -> bool:
        left, right, _, _ = places.box(letter[0])
        return any(rule.left <= (left + right) / 2 <= rule.right for rule in rules)

    runs = groupby(enumerate(word.text, word.index), is_struck)
    return "".join(
        f"{MARK * struck}{''.join(sign for _, sign in run)}{MARK * struck}" for struck, run in runs
    )
