"""Marks for what anydoc would lose.

anydoc keeps a document's structure, but drops comments, joins a superscript to its number and does not show
what was deleted. So each format spells those out as text in the file that it hands over.
"""

import io
import zipfile
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from agora_agent.documents.blocks import CLOSE, GREATER, LESS, OPEN, Block, Paragraph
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


def labelled(label: str, author: str | None = None) -> Mark:
    author = " ".join((author or "").split())
    return Mark(f"{OPEN}{label}{author and ' by '}{author}: ", CLOSE)


HIDDEN = labelled("hidden text")
# Only for text that does not then go through anydoc, which has this mark itself.
STRUCK = Mark("~~", "~~")
RAISED = Mark(f"{LESS}sup{GREATER}", f"{LESS}/sup{GREATER}")
LOWERED = Mark(f"{LESS}sub{GREATER}", f"{LESS}/sub{GREATER}")


def comment(text: str, author: str | None = None, on: str = "") -> str:
    author, on = (author or "").strip(), " ".join(on.split())
    if len(on) > _QUOTED_CHARS:
        on = f"{on[: _QUOTED_CHARS // 2]}…{on[-_QUOTED_CHARS // 2 :]}"
    subject = f' on "{on}"' if on else ""
    return aside(f"comment{author and ' by '}{author}{subject}: {text}")


def paragraphs(*texts: str) -> list[Block]:
    return [Paragraph(text) for text in texts if text]


def margins(found: Iterable[tuple[str, str]]) -> list[str]:
    """Headers and footers, each once. A page's number alone says nothing."""
    texts = ((label, " ".join(text.split())) for label, text in found)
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
