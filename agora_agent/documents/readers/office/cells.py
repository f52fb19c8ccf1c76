"""A workbook's cell, and what its formatting says, whatever file it came from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from agora_agent.documents.readers.office import asides
from agora_agent.documents.readers.office.looks import HIDDEN, Look, colour_label
from agora_agent.documents.readers.symbols import in_unicode, is_symbolic
from agora_agent.documents.tables.grid import STRUCK, Mark
from agora_agent.documents.tables.marks import colour_of

# The number format that shows nothing.
BLANK = ";;;"


@dataclass(frozen=True, slots=True)
class Displayed:
    """A cell whose file holds both its value, as a grid spells it, and how that looks."""

    value: str
    text: str


# A text whose parts have fonts of their own. None stands for the cell's.
Runs = list[tuple[str, Look | None]]
Cell = str | float | Displayed | Runs


@dataclass(frozen=True)
class Style:
    # Its paper is the cell's fill.
    look: Look
    # Of its number format.
    code: str = ""
    indent: int = 0
    # Above the cell: 1 for a thin one, and 2 for a heavy one.
    rule: int = 0

    @cached_property
    def marks(self) -> frozenset[Mark]:
        return marks_of(self.look) | ({HIDDEN} if self.code == BLANK else set())

    @cached_property
    def is_plain(self) -> bool:
        """But for bold type and rules, which a whole column can share."""
        return not (self.marks or self.indent or is_symbolic(self.look.font))


PLAIN = Style(Look())


@lru_cache(maxsize=1024)
def marks_of(look: Look) -> frozenset[Mark]:
    colour = colour_of(look.paper, "" if look.link else look.ink)
    is_hidden = colour_label(look) == HIDDEN
    return frozenset({colour, STRUCK * look.is_struck, HIDDEN * is_hidden} - {""})


def joined(runs: Runs, style: Style) -> tuple[str, frozenset[Mark], str]:
    """A cell's text, its marks, and its hidden words. Where only a part is struck, the text shows which."""
    looks = [(words, (own or style.look)._replace(paper=style.look.paper)) for words, own in runs]
    each = [marks_of(look) for words, look in looks if words.strip()] or [style.marks]
    whole = frozenset.intersection(*each) | (style.marks & {HIDDEN} if style.code == BLANK else set())

    def pieces() -> Iterator[str]:
        for words, look in looks:
            words = in_unicode(words, look.font)
            if look.is_struck and STRUCK not in whole and words.strip():
                words = f"~~{words}~~"
            is_raised = look.position == "sup" and words.strip() not in ("", *asides.ORDINALS)
            yield f"<sup>{words}</sup>" if is_raised else words

    hidden = "" if HIDDEN in whole else " ".join(words for words, look in looks if HIDDEN in marks_of(look))
    text = "".join(pieces())
    return text if text.strip() else "", whole | (frozenset.union(*each) - {STRUCK, HIDDEN}), hidden.strip()
