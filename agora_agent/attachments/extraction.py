"""From a file to the renditions of its text and of its picture."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import wait
from dataclasses import asdict
from filecmp import cmp as have_same_bytes
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files import File

from agora_agent import documents
from agora_agent._internal.logs import logger
from agora_agent.attachments.quota import count_growth
from agora_agent.conf import attachment_settings
from agora_agent.documents.formats import RASTER_TYPES
from agora_agent.documents.ocr import Recognition
from agora_agent.errors import AgentError
from agora_agent.execution.executors import local_executor
from agora_agent.models import Media
from agora_agent.stores.writing import Content, Outputs, copies_of

EXTRACTOR_SECONDS = 900


def host_extractor(media: Media) -> Callable[..., object] | None:
    extractors = attachment_settings().extractors
    return extractors.get(media.original_content_type) or extractors.get(media.content_type)


def has_text(media: Media) -> bool:
    if host_extractor(media):
        return True
    if documents.is_raster(media.content_type):
        return (media.pages or 0) > 1
    return documents.can_extract(media.content_type)


def text_version(media: Media) -> str:
    """A site that adds or swaps an extractor gets its older files read by it too."""
    extractor = host_extractor(media)
    if extractor is None:
        return str(documents.EXTRACTOR_VERSION)
    return f"host{documents.EXTRACTOR_VERSION}-{fingerprint(extractor)}"


def fingerprint(function: object) -> str:
    name = f"{getattr(function, '__module__', '')}.{getattr(function, '__qualname__', '')}"
    return hashlib.sha256(name.encode()).hexdigest()[:6]


def make_text(media: Media, path: Path, folder: Path, read: Callable[[], documents.Extraction]) -> Outputs:
    """`path` holds the upload as it arrived. `read` is for a file that no extractor takes."""
    extractor = host_extractor(media)
    extraction = _ask_host(extractor, media, path, folder) if extractor else None
    return outputs_of(media, extraction or read(), path)


def extract(
    media: Media, content_type: str, path: Path, folder: Path, recognized: Mapping[str, Recognition]
) -> documents.Extraction:
    return documents.extract(
        path,
        folder,
        content_type=content_type,
        name=media.name,
        language=media.language or settings.LANGUAGE_CODE,
        encoding=media.text_encoding,
        owner=media.owner_id,
        recognized=recognized,
    )


def outputs_of(media: Media, extraction: documents.Extraction, path: Path) -> Outputs:
    # Most text files are their own text, and need no second copy.
    is_own_text = (
        media.storage
        and documents.is_text(media.content_type)
        and have_same_bytes(path, extraction.text.path, False)
    )
    text = Content(None if is_own_text else extraction.text.path, "text/plain", extraction.contents.as_json())
    outputs = {("text", ""): text}
    for index, (made, figure) in enumerate(zip(extraction.figures, extraction.contents.figures, strict=True)):
        facts = {"width": figure.width, "height": figure.height}
        outputs["figure", str(index)] = Content(made.path, made.content_type, facts)
    if extraction.database:
        outputs["table", ""] = Content(extraction.database.path, extraction.database.content_type)
    total = sum(each.data.stat().st_size for each in outputs.values() if isinstance(each.data, Path))
    count_growth(media, media.size_bytes or path.stat().st_size, total)
    return outputs


def check(media: Media, path: Path, folder: Path, types: Collection[str]) -> documents.Checked:
    """As an upload is checked, for a file of the host's. `types` are accepted besides images."""
    return documents.check_file(
        path,
        folder,
        name=media.name,
        declared_type="",
        allowed=RASTER_TYPES,
        convertible=(),
        readable=types,
        host_types=attachment_settings().extractors if types else (),
        language=settings.LANGUAGE_CODE,
        encodings=attachment_settings().text_encodings,
        owner=media.owner_id,
    )


def make_picture(media: Media, path: Path, folder: Path) -> Outputs:
    """For an image whose copies no upload has made. Its real type may be another."""
    checked = check(media, path, folder, ())
    if checked.facts.width is None:
        raise AgentError("unsupported_type", "This site has no decoder for this kind of image.")
    copies = copies_of(checked, of_host=True)
    facts = {name: asdict(checked.facts)[name] for name in ("width", "height", "pages")}
    Media.objects.filter(pk=media.pk).update(**facts)
    copies["model", ""].facts.update(facts)
    return copies


def _ask_host(
    extractor: Callable[..., object], media: Media, path: Path, folder: Path
) -> documents.Extraction | None:
    """In this process, since the host's code may need Django. None where it declines."""

    def call() -> documents.Extraction | None:
        with path.open("rb") as opened:
            file: Any = File(opened, media.name)
            file.content_type = media.original_content_type or media.content_type
            result = extractor(file)
        return None if result is None else documents.extraction_of(result, folder)

    try:
        future = local_executor().submit(call, "agora-extractor")
        if wait([future], EXTRACTOR_SECONDS).done:
            return future.result()
    except AgentError:
        raise
    except Exception as error:
        logger.exception("The extractor for %s failed: %s", media.content_type, error)
        # It may be a service that is down.
        raise AgentError("runner_unavailable", "This site's reader failed. Try again.") from None
    raise AgentError("runner_unavailable", "This site's reader took too long. Try again.")
