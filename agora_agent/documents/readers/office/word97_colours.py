"""The colours of a .doc file's text and cells. Codes and structures are those of [MS-DOC]."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from agora_agent.documents.readers.office.colours import Look, rgb_of

# From where to where, and the value of each setting by its code.
Run = tuple[int, int, dict[int, int]]

_INK, _OLD_INK, _HIGHLIGHT, _SHADING, _HALF_POINTS, _UNDERLINE = (
    0x6870,
    0x2A42,
    0x2A0C,
    0xCA71,
    0x4A43,
    0x2A3E,
)
_IN_TABLE, _ENDS_ROW, _PARAGRAPH_SHADING, _CELL_SHADINGS = 0x2416, 0x2417, 0xC64D, 0xD612
_PALETTE = (
    "auto black blue cyan lime magenta red yellow white navy teal green purple maroon olive gray silver"
)
_NAMES = dict(enumerate(_PALETTE.split()))
_SHADING_BITS, _SOLID = 80, 1
_CELL = re.compile("[^\x07]*\x07")


class Colours:
    def __init__(self, text: str, paragraphs: list[Run], paper: str) -> None:
        self._paper, self._paragraphs = paper, sorted(paragraphs, key=lambda run: run[0])
        # From where to where, and the colour of each cell that has one.
        self.cells = list(self._filled_cells(text))

    def _filled_cells(self, text: str) -> Iterator[tuple[int, int, str]]:
        """A row's last paragraph has the settings of its cells."""
        row_start = 0
        for start, stop, settings in self._paragraphs:
            if settings.get(_ENDS_ROW):
                shadings = settings.get(_CELL_SHADINGS, 0) >> 8
                for index, cell in enumerate(_CELL.finditer(text, row_start, start)):
                    if index * _SHADING_BITS < shadings.bit_length():
                        fill = _shading(shadings >> index * _SHADING_BITS)
                        yield from [(*cell.span(), fill)] * bool(fill)
            if settings.get(_ENDS_ROW) or not settings.get(_IN_TABLE):
                row_start = stop

    def look(self, at: int, settings: dict[int, int]) -> Look:
        ink = _colour(settings[_INK]) if _INK in settings else _named(settings.get(_OLD_INK))
        shading = _shading(settings[_SHADING] >> 8) if _SHADING in settings else ""
        look = Look(ink, _named(settings.get(_HIGHLIGHT)) or shading, paper=self._paper)
        if settings.get(_UNDERLINE) == 1 and look.label() == "blue text":  # A link.
            look = look._replace(ink="")
        if (index := bisect_right(self._paragraphs, at, key=lambda run: run[0])) and (
            own := self._paragraphs[index - 1][2].get(_PARAGRAPH_SHADING)
        ):
            look = look._replace(shading=_shading(own >> 8))
        if (index := bisect_right(self.cells, (at + 1,))) and at < self.cells[index - 1][1]:
            look = look._replace(paper=self.cells[index - 1][2])
        return look._replace(points=settings.get(_HALF_POINTS, 24) / 2)


def _named(index: int | None) -> str:
    return rgb_of(_NAMES.get(index or 0, ""))


def _colour(value: int) -> str:
    """A COLORREF, whose fourth byte says that it is automatic."""
    return "" if value >> 24 & 0xFF else (value & 0xFFFFFF).to_bytes(3, "little").hex()


def _shading(value: int) -> str:
    """An Shd: a pattern's colour, the colour behind it, and the pattern."""
    return _colour(value if value >> 64 & 0xFFFF == _SOLID else value >> 32)
