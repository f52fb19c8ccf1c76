"""Reading a file's scans, once and in the background.

The text is first made without them, under the file's own version. One job then reads them page by page, and
stores the text again under `<version>+ocr`.
"""

import json
import random
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from django.conf import settings

from agora_agent import documents
from agora_agent._internal.logs import logger
from agora_agent.attachments import extraction, partial_texts
from agora_agent.attachments.rendition_builder import Recipe, progress_of
from agora_agent.attachments.stored_file import StoredFile
from agora_agent.conf import attachment_settings
from agora_agent.documents import ocr
from agora_agent.documents.values import Scan
from agora_agent.errors import AgentError
from agora_agent.models import Media, Rendition
from agora_agent.stores.writing import Content, Outputs

_MAX_FAILURES_IN_A_ROW = 3


def is_available() -> bool:
    return ocr.is_available(attachment_settings().ocr)


def with_warning(contents: documents.Contents) -> documents.Contents:
    """Says what OCR has still to read."""
    if not (contents.unread_scans and is_available()):
        return contents
    pages = tuple(int(key) for key in contents.unread_scans if key.isdigit())
    what = documents.page_list(pages, contents.unit) if pages else "the scans inside it"
    warning = documents.Omission(f"Not read yet by OCR: {what}. Ask again in a few minutes.", pages)
    return replace(contents, omissions=(warning, *contents.omissions))


def version_of(file: StoredFile) -> str:
    """Another engine, or a language pack that is installed later, reads the scans again."""
    if callable(engine := attachment_settings().ocr):
        return f"{file.version}+ocr.{extraction.fingerprint(engine)}"
    # A version has room for three letters of each, and "chi_sim" and "chi_tra" differ at the end.
    return "-".join([f"{file.version}+ocr", *(pack[-3:] for pack in ocr.packs_for(_languages(file.media)))])


def fullest_text(file: StoredFile) -> Rendition | None:
    """Even where OCR is not available: another process may have Tesseract where this one has none."""
    version = version_of(file)
    if not is_available():
        stored = (progress_of(row.version)[0] for row in file.renditions.rows.values())
        version = max((each for each in stored if each.startswith(f"{version}-")), key=len, default=version)
    return partial_texts.fullest(file, version) if attachment_settings().ocr else None


def recognized_in(file: StoredFile) -> dict[str, ocr.Recognition]:
    text = fullest_text(file)
    return (text and file.renditions.read_json("ocr", "", text.version)) or {}


def recipe_for(file: StoredFile) -> Recipe:
    return Recipe("text", version_of(file), lambda folder, _: _read(file.for_maker(), folder))


def _languages(media: Media) -> list[str]:
    return [media.language or settings.LANGUAGE_CODE, settings.LANGUAGE_CODE]


def _read(file: StoredFile, folder: Path) -> Outputs:
    media, recognized = file.media, recognized_in(file)
    with file.local_path(file.source()) as path:

        def outputs(count: int, folder: Path) -> Outputs:
            made = extraction.extract(media, file.content_type, path, folder, recognized)
            words = Content(json.dumps(recognized).encode(), "application/json")
            return extraction.outputs_of(media, made, path) | {("ocr", ""): words}

        unread = extraction.extract(media, file.content_type, path, folder, recognized).scans
        partial_texts.work_in_steps(file, version_of(file), _recognize(media, unread, recognized), outputs)
        return outputs(len(recognized), folder)


def _recognize(
    media: Media, unread: Mapping[str, Scan], recognized: dict[str, ocr.Recognition]
) -> Iterator[int]:
    """Adds to `recognized`, and yields its size before each scan."""
    engine, failures = attachment_settings().ocr, 0
    languages = _languages(media)
    waiting = deque(unread)
    while waiting and failures < _MAX_FAILURES_IN_A_ROW:
        yield len(recognized)
        # After a failure, any other. A few pages that always fail must not keep out all that follow them.
        waiting.rotate(random.randrange(len(waiting)) if failures else 0)
        key = waiting.popleft()
        try:
            recognized[key], failures = ocr.recognize(unread[key], engine, languages, media.owner_id), 0
        except Exception as error:
            logger.exception("OCR failed on %r: %s", media.id, error)
            failures += 1
    if unread.keys() - recognized.keys():
        yield len(recognized)
        raise AgentError("runner_unavailable", "Its scans could not be read just now. Try again.")
