"""How text looks in documents, slides and mail: its emphasis, its colours, and whether it can be seen."""

from functools import lru_cache
from typing import Any, NamedTuple

from agora_agent.documents.tables.marks import colour_of, is_signal

# Colours are six hex digits, or "" where they are not known.
WHITE, BLACK = "ffffff", "000000"
HIDDEN = "hidden text"
_LEAST_POINTS, _LEAST_CONTRAST = 3, 20
# Of 255. A darker grey is a soft black, and does not look greyed out.
_LEAST_FADED = 125


class Look(NamedTuple):
    """How a stretch of text is shown."""

    ink: str = ""
    highlight: str = ""
    # Of its paragraph.
    shading: str = ""
    # What lies behind those.
    paper: str = WHITE
    points: float = 12
    font: str = ""
    is_hidden: bool = False
    # Hidden in a way that an element inside it can undo.
    is_invisible: bool = False
    is_bold: bool = False
    is_italic: bool = False
    is_struck: bool = False
    is_code: bool = False
    # "sup" or "sub".
    position: str = ""
    # An address. One inside the document starts with "#".
    link: str = ""
    # Such as "deleted by Ann", from the outermost on.
    changes: tuple[str, ...] = ()

    def changed(self, label: str) -> "Look":
        return self if label in self.changes else self._replace(changes=(*self.changes, label))

    def for_aside(self) -> "Look":
        """For what stands in the text but is not written in its font, such as a picture's label."""
        return Look(is_hidden=self.is_hidden or self.is_invisible, link=self.link, changes=self.changes)

    def by_design(self) -> "Look":
        """Without the colour that a named style gave it, unless that hides the text or may be a warning."""
        label = colour_label(self._replace(highlight=""))
        return self if label in (HIDDEN, "white text") or is_signal(label) else self._replace(ink="")


@lru_cache(maxsize=1024)
def colour_label(look: Look) -> str:
    """Such as "red text", "highlighted yellow", "hidden text" or nothing."""
    behind = look.highlight or look.shading or look.paper
    is_alike = _are_alike(look.ink or (look.highlight and BLACK), behind)
    if look.is_hidden or look.is_invisible or look.points < _LEAST_POINTS or is_alike:
        return HIDDEN
    marker = look.highlight or (look.shading if is_signal(colour_of(look.shading, "")) else "")
    marker = "" if _are_alike(marker, look.paper or WHITE) else colour_of(marker, "")
    ink = "" if look.link else colour_of("", look.ink)
    is_faded = _LEAST_FADED <= _lightness(look.ink) < _lightness(behind or WHITE)
    if (ink == "grey text" and not is_faded) or (ink == "white text" and behind):
        ink = ""
    return ", ".join(filter(None, [marker and f"highlighted {marker}", ink]))


def run_shading(fill: str) -> dict[str, Any]:
    """The change to a look. Unlike a highlight, black shading turns text with no colour of its own white."""
    return {"shading" if _are_alike(fill, BLACK) else "highlight": fill}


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


def _lightness(colour: str) -> float:
    return sum(bytes.fromhex(colour)) / 3


def _are_alike(first: str, second: str) -> bool:
    pairs = zip(bytes.fromhex(first), bytes.fromhex(second), strict=False)
    return bool(first and second) and all(abs(one - other) <= _LEAST_CONTRAST for one, other in pairs)
