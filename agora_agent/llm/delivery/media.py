"""The stored bytes of a media part, each made once, in a form that the model takes."""

from collections.abc import Iterator, Sequence
from functools import cache
from hashlib import sha256
from logging import INFO, WARNING
from pathlib import Path

from agora_agent._internal.logs import logger
from agora_agent.attachments.attachment import Attachment
from agora_agent.documents import crop, in_worker, prepare_image
from agora_agent.documents.recordings import draw_frame
from agora_agent.llm.delivery.downloads import is_evidently_public
from agora_agent.llm.delivery.plan import ITSELF, MediaPart, Payload
from agora_agent.llm.providers.limits import Profile, Target, kind_of
from agora_agent.models import Rendition
from agora_agent.stores.writing import Content


def payloads_of(
    file: Attachment, parts: Sequence[MediaPart], target: Target
) -> Iterator[tuple[MediaPart, Payload]]:
    # One job draws all the pages.
    numbers = [part.page for part in parts if part.page and part.figure is None and not part.region]
    pages = dict(zip(map(MediaPart, numbers), file.pages(numbers), strict=True)) if numbers else {}
    for part in parts:
        if part == ITSELF and kind_of(file.media.content_type) != "image":
            rendition = file.source()
        else:
            rendition = _fitted(file, pages.get(part) or _picture(file, part), target.profile)
        yield part, Payload(rendition, _url(file, rendition, target))


def _picture(file: Attachment, part: MediaPart) -> Rendition:
    figure = None if part.figure is None else file.figures()[part.figure]
    region, seconds = part.region, part.seconds
    if region is None and seconds is None:
        return figure or file.picture()
    source, page = (figure, None) if figure else (file.source(), part.page)

    def make(path: Path, folder: Path) -> Content:
        if seconds is not None:
            drawn = in_worker(draw_frame, path, source.content_type, seconds, region, owner=file.owner)
        else:
            assert region
            drawn = crop(path, source.content_type, region, page=page, owner=file.owner)
        return Content(drawn.data, drawn.content_type, {"width": drawn.width, "height": drawn.height})

    kind, place = ("region", page) if seconds is None else ("frame", seconds)
    return file.derive(kind, f"{place} {region}", make, source=source)


def _fitted(file: Attachment, picture: Rendition, profile: Profile) -> Rendition:
    """The picture itself, or a copy in a type and size that this model takes."""
    longest = max(picture.facts.get("width") or 0, picture.facts.get("height") or 0)
    side, size = profile.max_image_side, profile.max_image_bytes
    if picture.content_type in profile.accepts and picture.size_bytes <= size and longest <= side:
        return picture
    accepts = frozenset(accepted for accepted in profile.accepts if kind_of(accepted) == "image")

    def make(path: Path, folder: Path) -> Content:
        copy = prepare_image(
            path.read_bytes(), accepts=accepts, max_side=side, max_bytes=size, owner=file.owner
        )
        facts = {"animated": picture.facts.get("animated", False)}
        return Content(copy.data, copy.content_type, facts) if copy else Content(None, picture.content_type)

    types = sha256(" ".join(sorted(accepts)).encode()).hexdigest()[:8]
    return file.derive("fitted", f"{side} {size} {types}", make, source=picture)


def _url(file: Attachment, rendition: Rendition, target: Target) -> str:
    """An http(s) URL that does not lead back to this app, or `""`."""
    if target.delivery == "inline" or rendition.content_type not in target.profile.url_types:
        return ""
    try:
        with file.renditions.deadline.applied():
            url = file.outside_url(rendition) or ""
    except Exception as error:
        logger.error("Attachment %r has no URL, so it goes inline: %s", file.media.id, error)
        return ""
    if url.startswith(("http://", "https://")):
        return url if target.delivery == "url" or is_evidently_public(url) else ""
    if file.media.storage:
        say_once_that_storage_cannot_sign(WARNING if target.delivery == "url" else INFO)
    return ""


@cache
def say_once_that_storage_cannot_sign(level: int) -> None:
    logger.log(level, "The attachment storage cannot sign URLs, so models get files inline.")
