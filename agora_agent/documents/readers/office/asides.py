"""Marks for what anydoc would lose.

anydoc keeps a document's structure, but drops comments, joins a superscript to its number and does not show
what was deleted. So each format spells those out as text in the file that it hands over.
"""

import io
import re
import zipfile
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from agora_agent.documents.blocks import CLOSE, GREATER, LESS, OPEN, Block, Paragraph, stand_in
from agora_agent.documents.blocks import aside as aside
from agora_agent.documents.blocks import with_brackets as with_brackets
from agora_agent.documents.contents import Omission
from agora_agent.errors import AgentError

_QUOTED_CHARS = 80
# In half points. Text that is moved up by less is only being aligned.
MIN_RISE = 5
ORDINALS = ("st", "nd", "rd", "th")


class Mark(NamedTuple):
    """What goes before and after a stretch of text."""

    start: str
    end: str

    def around(self, text: str | None, blank: str | None = None) -> str:
        """Spaces stay outside it, and so does an ordinal's ending, which is raised only for its looks."""
        bare = (text := text or "").strip(blank)
        is_marked = bare and not (self == RAISED and bare in ORDINALS)
        return text.replace(bare, self.start + bare + self.end, 1) if is_marked else text


def labelled(label: str, author: str | None = None) -> Mark:
    author = " ".join((author or "").split())
    return Mark(f"{OPEN}{label}{author and ' by '}{author}: ", CLOSE)


HIDDEN_TEXT = "hidden text"
HIDDEN = labelled(HIDDEN_TEXT)
# Only for text that does not then go through anydoc, which has this mark itself.
STRUCK = Mark("~~", "~~")
RAISED = Mark(f"{LESS}sup{GREATER}", f"{LESS}/sup{GREATER}")
LOWERED = Mark(f"{LESS}sub{GREATER}", f"{LESS}/sub{GREATER}")


# These enclose coloured text until `colours.settle` has decided whether its colour is news.
TINT, END_OF_TINT = stand_in(8), stand_in(9)
# A label and its text. Neighbours with the same label are one.
TINTED = re.compile(
    rf"{TINT}([a-z, ]+){TINT}((?>.*?{END_OF_TINT})(?: *{TINT}\1{TINT}(?>.*?{END_OF_TINT}))*)", re.DOTALL
)
_TINT_SIGNS = re.compile(f"{TINT}[a-z, ]+{TINT}|{END_OF_TINT}")


def tint(label: str) -> Mark:
    return Mark(f"{TINT}{label}{TINT}", END_OF_TINT)


def is_signal(label: str) -> bool:
    """Whether people use this colour to say something. The others are more often a house style."""
    return label.partition(" ")[0] in ("red", "orange", "yellow", "green")


def untinted(text: str, is_kept: Callable[[str], bool] = lambda _: False) -> str:
    """Writes out the marks of hidden text and those whose labels are kept, and drops the others."""

    def written(found: re.Match[str]) -> str:
        label, words = found[1], _TINT_SIGNS.sub("", found[2])
        if label == HIDDEN_TEXT and words.strip():
            return words.replace("]", "\\]").join(HIDDEN)  # Its own bracket must not seem to end it.
        if not is_kept(label):
            return words
        return (
            f"{aside(label)} " if label.endswith(" fill") else words.strip() and words.join(labelled(label))
        )

    return _TINT_SIGNS.sub("", TINTED.sub(written, text)) if TINT in text or END_OF_TINT in text else text


def address_after(words: str, address: str) -> str:
    """For a link in text that does not go through anydoc."""
    return f" ({address})" if ":" in address and address.removeprefix("mailto:") not in words else ""


def comment(text: str, author: str | None = None, on: str = "") -> str:
    author, on = (author or "").strip(), " ".join(with_brackets(untinted(on)).split())
    if len(on) > _QUOTED_CHARS:
        on = f"{on[: _QUOTED_CHARS // 2]}…{on[-_QUOTED_CHARS // 2 :]}"
    subject = f' on "{on}"' if on else ""
    return aside(f"comment{author and ' by '}{author}{subject}: {text}")


def paragraphs(*texts: str) -> list[Block]:
    return [Paragraph(text) for text in texts if text]


def margins(found: Iterable[tuple[str, str]]) -> list[str]:
    """Headers and footers, each once. A page's number alone says nothing."""
    texts = ((label, " ".join(untinted(text).split())) for label, text in found)
    return list(
        dict.fromkeys(aside(f"{label}: {text}") for label, text in texts if text.strip("0123456789 "))
    )


def left_out(count: int, what: str, reason: str, numbers: Iterable[int] = ()) -> list[Omission]:
    subject = f"1 {what} was" if count == 1 else f"{count:,} {what}s were"
    return [Omission(f"{subject} left out: {reason}.", tuple(numbers))] if count else []


def zipped(parts: Mapping[str, bytes | str]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return packed.getvalue()


def too_complex() -> AgentError:
    return AgentError(
        "too_large", "The document is too long, or nested too deeply. Attach the part that you need."
    )
