"""A presentation's slides, whatever file they came from."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from agora_agent.documents.blocks import Block, Paragraph, Parsed, Part, Picture
from agora_agent.documents.readers.office.asides import aside, paragraphs
from agora_agent.documents.readers.office.flow import PLAIN, Item, Line, blocks, flat
from agora_agent.documents.readers.office.house_style import settle
from agora_agent.documents.readers.office.looks import Look
from agora_agent.documents.readers.office.shapes import Box, Shape, arrows_between, laid_out, leaves
from agora_agent.documents.tables.marks import colour_of, is_signal


@dataclass
class Slide:
    is_hidden: bool = False
    blocks: list[Block] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    # The addresses of shapes and pictures, which have no words to carry them.
    links: list[str] = field(default_factory=list)
    notes: list[Item] = field(default_factory=list)
    # What its layout and its master show.
    standing: list[str] = field(default_factory=list)
    # Comments and footers.
    after: list[str] = field(default_factory=list)

    def add_shapes(
        self,
        shapes: list[Shape],
        backdrop: list[Shape],
        page: Box,
        read: Callable[[Shape, Look], list[Item]],
        animated: Collection[str],
    ) -> None:
        """`backdrop` has the shapes of the master, from the background up. `animated` has shapes' keys."""
        ordered = list(laid_out(shapes, backdrop, page, animated))
        fills = [_colour(shape) for shape, _ in ordered]
        # A shape's colour only says something beside another.
        has_contrast = len(set(fills) - {""}) > 1
        last: tuple[Shape, Paragraph] | None = None
        for (shape, look), fill in zip(ordered, fills, strict=True):
            items = read(shape, look)
            if shape.is_title:
                items = _as_title(items)
            elif has_contrast and is_signal(fill):
                items = _labelled(items, aside(f"{fill} fill"))
            match list(blocks(items)):
                case [Paragraph(text=text) as line] if "\n" not in text and not shape.is_hidden:
                    # Lines that stand side by side stay so, since they may be a row or parts of columns.
                    if last and shape.is_right_of(last[0]):
                        line = last[1]
                        line.text += f" | {text}"
                    else:
                        self.blocks.append(line)
                    last = shape, line
                case found if found:
                    self.blocks += found
                    last = None
        self.standing = [each.text for each in leaves(backdrop) if any(map(str.isalpha, each.text))]
        self.blocks += paragraphs(arrows_between(shapes))


def document(slides: list[Slide]) -> Parsed:
    parts, told = [], set[str]()
    for number, slide in enumerate(slides, 1):
        hidden = aside("This slide is hidden in the show") if slide.is_hidden else ""
        links = [aside(f"Link: {each}") for each in dict.fromkeys(slide.links) if ":" in each]
        notes = flat(slide.notes)
        standing = [
            aside(f"On its layout: {each}") for each in dict.fromkeys(slide.standing) if each not in told
        ]
        told.update(slide.standing)
        after = paragraphs(
            *standing, *links, notes and f"Speaker notes: {notes}", *dict.fromkeys(slide.after)
        )
        content: list[Block | Part] = [*paragraphs(hidden), *slide.blocks, *after]
        parts.append(Part(content, "slide", number, pictures=slide.pictures))
    return settle(Parsed(parts))


def _colour(shape: Shape) -> str:
    return "" if shape.is_title or shape.ends or shape.is_hidden else colour_of(shape.fill or "", "")


def _as_title(items: list[Item]) -> list[Item]:
    lines = [item for item in items if isinstance(item, Line)]
    runs = [run for line in lines for run in (*line.runs, (" ", PLAIN))]
    title = [Line(runs, first.role._replace(heading=2)) for first in lines[:1]]
    return [*title, *(item for item in items if not isinstance(item, Line))]


def _labelled(items: list[Item], label: str) -> list[Item]:
    if items and isinstance(first := items[0], Line):
        return [Line([(f"{label} ", PLAIN), *first.runs], first.role), *items[1:]]
    return [*paragraphs(label), *items]
