"""A presentation's slides, whatever file they came from."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from agora_agent.documents.blocks import Block, Parsed, Part, Picture
from agora_agent.documents.readers.office.asides import aside, paragraphs
from agora_agent.documents.readers.office.conversion import split

NOTES = "Speaker notes: "


@dataclass
class Slide:
    is_hidden: bool = False
    blocks: list[Block] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    # Notes and comments.
    after: list[str] = field(default_factory=list)


def links(addresses: Iterable[str]) -> list[str]:
    """Those of shapes and pictures, which have no words to follow."""
    return [aside(f"Link: {each}") for each in dict.fromkeys(addresses) if ":" in each]


def fill(slides: list[Slide], blocks: list[Block]) -> None:
    """Each slide's text starts with a `BOUNDARY`."""
    for slide, own in zip(slides, split(blocks)[1:], strict=True):
        slide.blocks = own


def document(slides: list[Slide]) -> Parsed:
    parts = []
    for number, slide in enumerate(slides, 1):
        hidden = aside("This slide is hidden in the show") if slide.is_hidden else ""
        blocks = [*paragraphs(hidden), *slide.blocks, *paragraphs(*slide.after)]
        parts.append(Part([*blocks], "slide", number, pictures=slide.pictures))
    return Parsed(parts)
