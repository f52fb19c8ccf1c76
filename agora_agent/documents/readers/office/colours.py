"""How text looks in documents, slides and mail: its colours, and whether it can be seen."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from lxml import etree

from agora_agent.documents.readers.office.asides import HIDDEN_TEXT, is_signal, tint
from agora_agent.documents.readers.office.package import Element
from agora_agent.documents.tables.marks import colour_of

# Colours are six hex digits.
WHITE = "ffffff"
_LEAST_POINTS, _LEAST_CONTRAST = 3, 20
# With what mail uses to pad its preview.
_BLANK = " \t\r\n\xa0\xad\u034f\u2007\u200b\u200c\u200d\ufeff"


class Look(NamedTuple):
    """How a stretch of text is shown."""

    ink: str = ""
    highlight: str = ""
    # Of its paragraph.
    shading: str = ""
    # What lies behind those, or "" where that is not known.
    paper: str = WHITE
    points: float = 12
    is_hidden: bool = False

    @lru_cache(maxsize=1024)  # noqa: B019
    def label(self) -> str:
        """Such as "red text", "highlighted yellow" or nothing."""
        behind = self.highlight or self.shading or self.paper
        if self.is_hidden or self.points < _LEAST_POINTS or _are_alike(self.ink, behind):
            return HIDDEN_TEXT
        marker = self.highlight or (self.shading if is_signal(colour_of(self.shading, "")) else "")
        marker = "" if _are_alike(marker, self.paper or WHITE) else colour_of(marker, "")
        ink = colour_of("", self.ink)
        is_plain = ink == "grey text" or (ink == "white text" and behind)
        return ", ".join(filter(None, [marker and f"highlighted {marker}", "" if is_plain else ink]))

    def marked(self, text: str | None) -> str:
        return tint(label).around(text, _BLANK) if (label := self.label()) else text or ""


def mark_tree(root: Element, look: Look, look_of: Callable[[Element, Look], Look]) -> None:
    """For markup in which text inherits its look. `look_of` is given that of the element's parent."""
    looks = [look]
    for event, element in etree.iterwalk(root, ("start", "end")):
        if event == "start":
            looks.append(look_of(element, looks[-1]))
            element.text = looks[-1].marked(element.text)
        else:
            looks.pop()
            element.tail = looks[-1].marked(element.tail)


def fill_mark(colour: str | None) -> str:
    """To be written into a cell or a shape."""
    name = colour_of(colour or "", "")
    return name and "".join(tint(f"{name} fill"))


@lru_cache(maxsize=1024)
def rgb_of(colour: str) -> str:
    """From CSS's spellings or bare digits. Anything else, such as "auto" or "transparent", gives ""."""
    from PIL import ImageColor

    for spelling in (colour, f"#{colour}", colour.removeprefix("dark")):
        try:
            return bytes(min(255, each) for each in ImageColor.getrgb(spelling.strip())[:3]).hex()
        except ValueError:
            continue
    return ""


def _are_alike(first: str, second: str) -> bool:
    pairs = zip(bytes.fromhex(first), bytes.fromhex(second), strict=False)
    return bool(first and second) and all(abs(one - other) <= _LEAST_CONTRAST for one, other in pairs)
