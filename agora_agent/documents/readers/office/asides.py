"""The app's own words in a document: marks around its text, comments, margins, and what was left out."""

import io
import zipfile
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from agora_agent.documents.blocks import CLOSE, OPEN, Block, Paragraph
from agora_agent.documents.blocks import aside as aside
from agora_agent.documents.contents import Omission
from agora_agent.errors import AgentError

_QUOTED_CHARS = 80
# These are raised only for their looks.
ORDINALS = ("st", "nd", "rd", "th")


class Mark(NamedTuple):
    """What goes before and after a stretch of text."""

    start: str
    end: str


STRUCK = Mark("~~", "~~")


def labelled(label: str) -> Mark:
    return Mark(f"{OPEN}{label}: ", CLOSE)


def by(action: str, author: str | None) -> str:
    """Such as "deleted by Ann"."""
    author = " ".join((author or "").split())
    return f"{action} by {author}" if author else action


def comment(text: str, author: str | None = None, on: str = "") -> str:
    on = " ".join(on.split())
    if len(on) > _QUOTED_CHARS:
        on = f"{on[: _QUOTED_CHARS // 2]}…{on[-_QUOTED_CHARS // 2 :]}"
    subject = f' on "{on}"' if on else ""
    return aside(f"{by('comment', author)}{subject}: {text}")


def paragraphs(*texts: str) -> list[Block]:
    return [Paragraph(text) for text in texts if text]


def described(alternative_text: str) -> list[Block]:
    """For a chart or a diagram. A picture has it in its label."""
    words = " ".join(alternative_text.split())
    return paragraphs(words and aside(f"Description: {words}"))


def margins(found: Iterable[tuple[str, str]]) -> list[str]:
    """Headers and footers, each once. A page's number alone says nothing."""
    told = (aside(f"{label}: {text}") for label, text in found if text.strip().strip("0123456789 "))
    return list(dict.fromkeys(told))


def left_out(count: int, what: str, reason: str) -> list[Omission]:
    subject = f"1 {what} was" if count == 1 else f"{count:,} {what}s were"
    return [Omission(f"{subject} left out: {reason}.")] if count else []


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
