"""A presentation's slides, told apart in Markdown that has no word for them."""

import re
from dataclasses import dataclass, field

from agora_agent.documents.blocks import Parsed, Part, Picture
from agora_agent.documents.readers.markdown import markdown_blocks
from agora_agent.documents.readers.office.markdown import BOUNDARY, aside, paragraphs

NOTES = "Speaker notes: "
_BOUNDARY_LINE = re.compile(f"^.*{BOUNDARY}.*$", re.MULTILINE)


@dataclass
class Slide:
    is_hidden: bool = False
    text: str = ""
    pictures: list[Picture] = field(default_factory=list)
    # Notes and comments.
    after: list[str] = field(default_factory=list)


def fill(slides: list[Slide], text: str) -> None:
    """Each slide's text starts with a `BOUNDARY`."""
    for slide, own in zip(slides, _BOUNDARY_LINE.split(text)[1:], strict=True):
        slide.text = own


def document(slides: list[Slide]) -> Parsed:
    parts = []
    for number, slide in enumerate(slides, 1):
        hidden = aside("This slide is hidden in the show") if slide.is_hidden else ""
        text = paragraphs(hidden, slide.text, *slide.after)
        parts.append(Part([*markdown_blocks(text)], "slide", number, pictures=slide.pictures))
    return Parsed(parts)
