"""Reading a file's scans, once and in the background.

The text is first made without them, under the file's own version. One job then reads them page by page, and
stores the text again under `<version>+ocr`. On the way it stores what it has under `<version>+ocr/<count>`,
for turns that cannot wait and for a job that takes over from it.
"""

import json
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

from agora_agent import documents
from agora_agent._internal.database import release_connections
from agora_agent._internal.logs import logger
from agora_agent.attachments import extraction
from agora_agent.attachments.background import run_now
from agora_agent.attachments.rendition_builder import Recipe, attempt
from agora_agent.attachments.renditions import load_rows
from agora_agent.conf import attachment_settings
from agora_agent.documents import ocr
from agora_agent.errors import AgentError, not_found
from agora_agent.execution.executors import local_executor
from agora_agent.models import Media, Rendition
from agora_agent.stores.backends import open_object
from agora_agent.stores.base import storage_failures
from agora_agent.stores.deadlines import Deadline, StillWorking
from agora_agent.stores.writing import Content, Outputs

if TYPE_CHECKING:
    from agora_agent.attachments.attachment import Attachment


# Progress is stored after this long, and then whenever the job has run a quarter as long again.
FIRST_PROGRESS_SECONDS, PROGRESS_GROWTH = 20.0, 1.25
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


class ScanReader:
    """`base` is the version of the text without OCR."""

    def __init__(self, file: "Attachment", base: str) -> None:
        self._file, self._base, self._engine = file, base, attachment_settings().ocr
        by = f".{extraction.fingerprint(self._engine)}" if callable(self._engine) else ""
        self.version = f"{base}+ocr{by}"

    def start(self) -> None:
        """For a text that was just made. Where nothing can run beside its caller, `settle` does the work."""

        def read() -> None:
            with suppress(AgentError):  # Whoever needs the text tries again.
                attempt(self._file.media, self.recipe(), [""])

        if local_executor().supports_background and is_available():
            run_now(read)

    def resume(self) -> None:
        """For a text that was made before."""
        if self.best() != self.version and is_available():
            self._file.renditions.start(self.recipe(), [""])

    def settle(self, deadline: Deadline | None) -> str:
        """The version of the text to use: the whole one or, once `deadline` has passed, the best so far."""
        renditions = self._file.renditions
        own, whole = renditions.deadline, self.best() == self.version
        if not whole and is_available():
            renditions.deadline = deadline or own
            try:
                renditions.get_or_make(self.recipe(), [""])
            except AgentError as error:
                if error.code == "not_found" or (deadline is None and isinstance(error, StillWorking)):
                    raise
                load_rows([renditions])
            finally:
                renditions.deadline = own
        return self.best()

    def best(self) -> str:
        """Another process may have Tesseract where this one has none."""
        stored = [
            (len(row.facts["unread_scans"]), version)
            for (kind, _, version), row in self._file.renditions.rows.items()
            if kind == "text" and row.state == Rendition.State.READY
            if version.partition("/")[0] == self.version
        ]
        return min(stored)[1] if stored and self._engine else self._base

    def recognized(self) -> dict[str, ocr.Recognition]:
        if row := self._file.renditions.get("ocr", "", self.best()):
            with storage_failures(), suppress(FileNotFoundError), closing(open_object(row)) as file:
                return dict(json.load(file))
        return {}

    def recipe(self) -> Recipe:
        # Work that runs on its caller's thread has to stop when that caller does.
        deadline = Deadline() if local_executor().supports_background else self._file.renditions.deadline
        return Recipe("text", self.version, lambda folder, _: self._read(folder, deadline))

    def _read(self, folder: Path, deadline: Deadline) -> Outputs:
        file = self._file.copy()
        media, recognized = file.media, ScanReader(file, self._base).recognized()
        languages = [media.language or settings.LANGUAGE_CODE, settings.LANGUAGE_CODE]
        with file.local("source") as path:

            def extract() -> documents.Extraction:
                return extraction.extract(media, file.content_type, path, folder, recognized)

            def outputs() -> Outputs:
                words = Content(json.dumps(recognized).encode(), "application/json")
                return extraction.outputs_of(media, extract(), path) | {("ocr", ""): words}

            def store_progress() -> None:
                attempt(
                    media, Recipe("text", f"{self.version}/{len(recognized)}", lambda *_: outputs()), [""]
                )

            began, due, failures, stored = time.monotonic(), FIRST_PROGRESS_SECONDS, 0, len(recognized)
            unread = extract().scans
            for key, scan in unread.items():
                if deadline.has_passed() or failures == _MAX_FAILURES_IN_A_ROW:
                    break
                if not Media.objects.ready().filter(pk=media.pk).exists():
                    raise not_found("file")
                if time.monotonic() - began > due and len(recognized) > stored:
                    store_progress()
                    due, stored = PROGRESS_GROWTH * (time.monotonic() - began), len(recognized)
                release_connections()
                try:
                    recognized[key], failures = ocr.recognize(scan, self._engine, languages, file.owner), 0
                except Exception as error:
                    logger.exception("OCR failed on %r: %s", media.id, error)
                    failures += 1
            if unread.keys() <= recognized.keys():
                return outputs()
            if len(recognized) > stored:
                store_progress()
        deadline.check()
        raise AgentError("runner_unavailable", "Its scans could not be read just now. Try again.")
