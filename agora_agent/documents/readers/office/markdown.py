"""Markdown by anydoc, with marks for what it would lose.

anydoc keeps a document's structure, but drops comments, joins a superscript to its number and does not show
what was deleted. So each format spells those out as text in the file that it hands over.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import anydoc

from agora_agent.documents.blocks import CLOSE, GREATER, LESS, OPEN, Picture
from agora_agent.documents.blocks import aside as aside
from agora_agent.documents.blocks import with_brackets as with_brackets
from agora_agent.documents.contents import Omission
from agora_agent.documents.tables.facts import markdown_row
from agora_agent.errors import AgentError

_HELD = "\ufdd4"
# Parts a text, such as a presentation into its slides.
BOUNDARY = "\ufdd5"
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


class Blocks:
    """Markdown of ours, such as a chart's table, which waits while anydoc converts the text around it."""

    def __init__(self) -> None:
        self._held: list[str] = []

    def hold(self, text: str) -> str:
        """What to write in its place. One line needs no holding."""
        if "\n" not in text:
            return text
        self._held.append(text)
        return f"{_HELD}{len(self._held) - 1}{_HELD}"

    def restore(self, text: str) -> str:
        for_each = re.compile(f"\\s*{_HELD}([0-9]+){_HELD}\\s*")
        return (
            for_each.sub(lambda found: f"\n\n{self._held[int(found[1])]}\n\n", text) if self._held else text
        )


def paragraphs(*texts: str) -> str:
    return with_brackets("\n\n".join(filter(None, (text.strip("\n") for text in texts))))


def margins(found: Iterable[tuple[str, str]]) -> list[str]:
    """Headers and footers, each once. A page's number alone says nothing."""
    texts = ((label, " ".join(text.split())) for label, text in found)
    return list(
        dict.fromkeys(aside(f"{label}: {text}") for label, text in texts if text.strip("0123456789 "))
    )


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    lines = [markdown_row(row) for row in rows]
    return "\n".join([lines[0], "|" + " --- |" * len(rows[0]), *lines[1:]]) if rows else ""


def left_out(count: int, what: str, reason: str, numbers: Iterable[int] = ()) -> list[Omission]:
    subject = f"1 {what} was" if count == 1 else f"{count:,} {what}s were"
    return [Omission(f"{subject} left out: {reason}.", tuple(numbers))] if count else []


def convert(data: bytes, extension: anydoc.Format) -> str:
    """anydoc's other value for `ocr` would upload the file."""
    with _refusals():
        return anydoc.to_markdown_bytes(data, extension, ocr="reject")


def pictures_in(data: bytes, extension: anydoc.Format) -> list[Picture]:
    with _refusals():
        assets = anydoc.to_document(data, extension).assets
    images = (asset.data for asset in assets if asset.media_type.startswith("image/"))
    return [Picture(image, f"Picture {number}") for number, image in enumerate(images, 1)]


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


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except anydoc.ResourceLimitError as error:
        raise too_complex() from error
