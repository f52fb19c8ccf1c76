"""The printed words that a reader takes for a form field's label. Distances are in points."""

import math

from pypdfium2 import PdfTextPage, raw

from agora_agent.documents.readers.pdf.page import Box
from agora_agent.documents.readers.pdf.words import tidy

_WORD_GAP = 9
_BESIDE_A_BUTTON = 24
_ABOVE = 20
_MAX_LABEL_CHARS = 120


def text_in(characters: PdfTextPage, box: Box) -> str:
    return " ".join(tidy(characters.get_text_bounded(*box)).split())


class Labels:
    def __init__(self, characters: PdfTextPage, fields: list[Box]) -> None:
        self._fields = fields
        self._phrases = _phrases(characters)

    def left_of(self, box: Box) -> str:
        return self._beside(box, -1)[1]

    def above(self, box: Box) -> str:
        found = [
            (phrase.bottom - box.top, phrase.left, words)
            for phrase, words in self._phrases
            if -_WORD_GAP < phrase.bottom - box.top < _ABOVE
            and phrase.left < box.right
            and phrase.right > box.left
        ]
        return min(found)[2] if found else ""

    def of_button(self, box: Box) -> str:
        (left_gap, left), (right_gap, right) = self._beside(box, -1), self._beside(box, 1)
        return right if right_gap < min(left_gap, _BESIDE_A_BUTTON) or not left else left

    def of_group(self, boxes: list[Box]) -> tuple[list[str], str]:
        """Each button's words, all from the same side, and the words that introduce them."""
        left, right = ([self._beside(box, side) for box in boxes] for side in (-1, 1))
        first = max(boxes, key=lambda box: (round(box.top / _WORD_GAP), -box.left))
        if max(right)[0] <= max(left)[0]:
            return [words for _, words in right], self.left_of(first) or self.above(first)
        return [words for _, words in left], ""

    def _beside(self, box: Box, side: int) -> tuple[float, str]:
        """The nearest phrase on that side and its distance, unless another field comes first."""

        def gap(other: Box) -> float:
            return other.left - box.right if side > 0 else box.left - other.right

        others = [*self._phrases, *((field, "") for field in self._fields if field != box)]
        found = [
            (gap(other), words) for other, words in others if other.is_level_with(box) and gap(other) > -4
        ]
        distance, words = min(found, default=(math.inf, ""))
        return (distance, words) if words else (math.inf, "")


def _phrases(characters: PdfTextPage) -> list[tuple[Box, str]]:
    """Runs of words on one line. A wide gap or a line to write on ends one."""
    runs: list[tuple[Box, list[str]]] = []
    for index in range(characters.count_chars()):
        character = chr(raw.FPDFText_GetUnicode(characters, index))
        if character.isspace() or character == "_":
            if runs:
                runs[-1][1].append(" ")
            continue
        box = Box(*characters.get_charbox(index, loose=True))
        last = runs[-1][0] if runs else None
        if last and last.is_level_with(box) and -_WORD_GAP < box.left - last.right < _WORD_GAP:
            runs[-1] = (last._replace(right=max(last.right, box.right)), runs[-1][1])
            runs[-1][1].append(character)
        else:
            runs.append((box, [character]))
    phrases = [(box, " ".join(tidy("".join(run)).split()).strip(" .:")) for box, run in runs]
    return [(box, words[-_MAX_LABEL_CHARS:]) for box, words in phrases if words]
