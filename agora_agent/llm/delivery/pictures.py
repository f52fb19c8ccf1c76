"""The pictures that stand for a file or a part of it, each made once, in a form that the model takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from agora_agent.documents import PDF, Contents, Region, crop, prepare_image
from agora_agent.llm.delivery.attached import AttachedFile
from agora_agent.llm.delivery.references import View
from agora_agent.llm.delivery.sent import kind_of
from agora_agent.llm.profiles import Profile
from agora_agent.models import Rendition
from agora_agent.stores.writing import Content

# Pages are drawn this many at a time, so that few are drawn for which a request has no room.
_BATCH = 10
# A page's label, and a line that says that it has no text.
_EMPTY_PAGE_TOKENS = 14


@dataclass(frozen=True)
class Picture:
    """A page to draw or, given its index as `figure`, a picture from inside the document."""

    name: str
    number: int | None
    # The file's text says nothing of what it holds.
    is_scan: bool = False
    figure: int | None = None


def unit_of(contents: Contents) -> str:
    """What the file's numbered parts are called."""
    return next((s.kind for s in contents.sections if s.number and s.kind != "attachment"), "page")


def is_only_pictures(contents: Contents) -> bool:
    sections = contents.sections
    return bool(sections) and all(s.look == "scan" and s.tokens <= _EMPTY_PAGE_TOKENS for s in sections)


def pictures_in(file: AttachedFile) -> list[Picture]:
    """Those that the model needs most come first."""
    if (contents := file.contents) is None:
        return []
    pages = [
        Picture(f"{file.name}, {section.kind} {section.number}", section.number, section.look == "scan")
        for section in contents.sections
        if section.look
    ]
    unit, figures = unit_of(contents), []
    for index, figure in enumerate(contents.figures):
        place = f"{unit} {figure.number}, " if figure.number else ""
        caption = f": {' '.join(figure.label.split())[:80]}" if figure.label else ""
        figures.append(
            Picture(f"{file.name}, {place}picture {index + 1}{caption}", figure.number, figure=index)
        )
    return sorted(pages, key=lambda page: not page.is_scan) + figures


def drawn(file: AttachedFile, pictures: Sequence[Picture]) -> Iterator[Rendition]:
    for start in range(0, len(pictures), _BATCH):
        batch = pictures[start : start + _BATCH]
        numbers = [picture.number for picture in batch if picture.figure is None and picture.number]
        pages = iter(file.renditions.pages(numbers) if numbers else ())
        for picture in batch:
            yield next(pages) if picture.figure is None else file.renditions.figures()[picture.figure]


def is_drawable(file: AttachedFile) -> bool:
    """Whether it has pixels of its own. Other documents only hold pictures."""
    return kind_of(file.media.content_type) == "image" or file.media.content_type == PDF


def viewed(file: AttachedFile, view: View) -> list[tuple[str, Rendition]]:
    """What `view_file` shows, by name."""
    if not is_drawable(file):
        inside = pictures_in(file)
        if any(picture.number for picture in inside):
            inside = [picture for picture in inside if picture.number == view.page]
        else:
            inside = inside[(view.page or 1) - 1 :][:1]
        found = list(zip([picture.name for picture in inside], drawn(file, inside), strict=True))
        return (
            [(name, _cropped(file, whole, view.region, None)) for name, whole in found]
            if view.region
            else found
        )
    name = f"{file.name}, page {view.page}" if view.page else file.name
    if view.region:
        region = ", ".join(f"{edge:g}" for edge in view.region)
        return [
            (f"{name}, region {region}", _cropped(file, file.renditions.source(), view.region, view.page))
        ]
    return [(name, file.renditions.pages([view.page])[0] if view.page else file.renditions.picture())]


def _cropped(file: AttachedFile, source: Rendition, region: Region, page: int | None) -> Rendition:
    def make(path: Path, folder: Path) -> Content:
        part = crop(path, source.content_type, region, page=page, owner=file.media.owner_id)
        return Content(part.data, part.content_type, {"width": part.width, "height": part.height})

    return file.renditions.derive("region", f"{page} {region}", make, source=source)


def fitted(file: AttachedFile, picture: Rendition, profile: Profile) -> Rendition:
    """The picture itself, or a copy in a type and size that this model takes."""
    width, height = picture.facts.get("width") or 0, picture.facts.get("height") or 0
    side, size = profile.max_image_side, profile.max_image_bytes
    if picture.content_type in profile.accepts and picture.size_bytes <= size and max(width, height) <= side:
        return picture
    accepts = frozenset(accepted for accepted in profile.accepts if kind_of(accepted) == "image")

    def make(path: Path, folder: Path) -> Content:
        copy = prepare_image(
            path.read_bytes(), accepts=accepts, max_side=side, max_bytes=size, owner=file.media.owner_id
        )
        scale = min(1, side / max(width, height, 1))
        facts = {"width": round(width * scale), "height": round(height * scale)}
        return Content(copy.data, copy.content_type, facts) if copy else Content(None, picture.content_type)

    types = sha256(" ".join(sorted(accepts)).encode()).hexdigest()[:8]
    return file.renditions.derive("fitted", f"{side} {size} {types}", make, source=picture)
