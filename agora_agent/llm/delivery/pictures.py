"""Which pictures a file has to show. Nothing here draws them."""

import math
from collections.abc import Sequence
from dataclasses import replace

from agora_agent.documents import PDF, Contents, Section
from agora_agent.documents.recordings import clock
from agora_agent.llm.delivery import notices
from agora_agent.llm.delivery.notices import Notice
from agora_agent.llm.delivery.plan import FileFacts, MediaPart

# A page's label, and a line that says that it has no text.
_EMPTY_PAGE_TOKENS = 18
_MOST_FRAMES, _LEAST_SECONDS_APART = 12, 2


def is_only_pictures(contents: Contents) -> bool:
    sections = contents.sections
    return bool(sections) and all(s.has_no_text and s.tokens <= _EMPTY_PAGE_TOKENS for s in sections)


def pictures_in(file: FileFacts) -> list[MediaPart]:
    """Those that its text does not stand for. The model needs the first most."""
    if (contents := file.contents) is None:
        return []
    pages = [
        MediaPart(s.number, name=f"{file.name}, {s.kind} {s.number}", is_scan=s.has_no_text)
        for s in sorted(contents.sections, key=lambda s: (not s.has_no_text, s.look != "scan"))
        if s.look
    ]
    figures = []
    for index, figure in enumerate(contents.figures):
        unit = "attachment" if _attachment_of(contents, index) else contents.unit
        place = f"{unit} {figure.number}, " if figure.number else ""
        caption = f": {' '.join(figure.label.split())[:80]}" if figure.label else ""
        name = f"{file.name}, {place}picture {index + 1}{caption}"
        figures.append(MediaPart(figure.number, index, name=name, is_scan=figure.is_scan))
    return pages + figures


def frames_of(file: FileFacts) -> list[MediaPart]:
    """Spread evenly over a video, and in such an order that the first few are too."""
    length = file.recording.seconds if file.recording and file.recording.has_picture else 0
    count = min(_MOST_FRAMES, math.ceil(length / _LEAST_SECONDS_APART))
    numbers = sorted(range(count), key=lambda number: f"{number:04b}"[::-1])
    moments = (float(int(length * (number + 0.5) / count)) for number in numbers)
    return [pictures_of(file, MediaPart(seconds=seconds))[0] for seconds in moments]


def pictures_of(file: FileFacts, view: MediaPart) -> list[MediaPart]:
    """What `view_file` shows. An image, PDF or video has pixels of its own. Other files hold pictures."""
    if file.kind == "image" or file.media.content_type == PDF or view.seconds is not None:
        page = f", page {view.page}" if view.page else ""
        page = page if view.seconds is None else f", at {clock(view.seconds)}"
        region = f", region {', '.join(f'{edge:g}' for edge in view.region)}" if view.region else ""
        return [replace(view, name=f"{file.name}{page}{region}")]
    inside = pictures_in(file)
    if any(picture.page for picture in inside):
        inside = [picture for picture in inside if picture.page == view.page]
    else:
        inside = inside[(view.page or 1) - 1 :][:1]
    return [replace(picture, region=view.region) for picture in inside]


def missed(file: FileFacts, pictures: Sequence[MediaPart], cause: Notice | None) -> list[Notice]:
    contents, told = file.contents or Contents(), []
    if scans := [picture.page for picture in pictures if picture.is_scanned_page and picture.page]:
        told.append(notices.scans_missed(contents.unit, scans, cause))
    others = {each: _attachment_of(contents, each.figure) for each in pictures if not each.is_scanned_page}
    if own := [picture for picture, attachment in others.items() if not attachment]:
        pages, are_pages = [picture.page for picture in own], own[0].figure is None
        told.append(notices.pictures_missed(contents.unit, pages, are_pages=are_pages))
    if attachments := list(dict.fromkeys(filter(None, others.values()))):
        told.append(notices.inner_pictures_missed(attachments))
    return told


def _attachment_of(contents: Contents, figure: int | None) -> Section | None:
    section = None if figure is None else contents.section_at(contents.figures[figure].start)
    return section if section and section.kind == "attachment" else None
