"""One file as a turn reads it: lazily, and keeping only what may be sent."""

import ipaddress
from collections.abc import Callable, Coroutine
from contextlib import closing
from functools import cache, cached_property
from io import BytesIO
from logging import INFO, WARNING, getLogger
from typing import IO, Any
from urllib.parse import urlsplit
from urllib.request import urlopen

from agora_agent._internal.redaction import describe
from agora_agent.attachments.access import UsableFile
from agora_agent.conf import attachment_settings
from agora_agent.files import (
    MODEL_MAX_BYTES,
    MODEL_MAX_SIDE,
    Copy,
    PdfText,
    pdf_page_images,
    pdf_text,
    prepare_image,
    read_text,
)
from agora_agent.llm import loop
from agora_agent.llm.targets import Target
from agora_agent.models import Media

logger = getLogger("agora_agent")

# No tokenizer packs more of real text into a token, so nothing past this could be sent.
_CHARS_PER_TOKEN = 6
_PRIVATE_SUFFIXES = (
    ".localhost",
    ".local",
    ".localdomain",
    ".internal",
    ".lan",
    ".home",
    ".home.arpa",
    ".svc",
)


def is_evidently_public(url: str) -> bool:
    """Judged from the name alone. A wrong yes costs one retry."""
    parts = urlsplit(url)
    host = (parts.hostname or "").rstrip(".")
    if parts.scheme != "https":
        return False
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith(_PRIVATE_SUFFIXES) and ".vpce." not in host


@cache
def _say_once_that_storage_cannot_sign(level: int) -> None:
    logger.log(level, "The attachment storage cannot sign URLs, so models get files inline.")


def _run(download: Coroutine[Any, Any, bytes]) -> bytes:
    return loop.submit(download).result()


class Source:
    def __init__(
        self,
        media: Media,
        usable: UsableFile | None,
        target: Target,
        wait_for: Callable[[Coroutine[Any, Any, bytes]], bytes] = _run,
    ) -> None:
        self._wait_for = wait_for
        self.media = media
        self.usable = usable
        self._target = target
        self.max_chars = target.budget * _CHARS_PER_TOKEN
        # The type and size of what a model would get, which is the copy where there is one.
        self.content_type = media.locate("model")[1]
        self.size = media.model_size_bytes or media.size_bytes
        self._scans: dict[int, list[Copy]] = {}

    @cached_property
    def url(self) -> str | None:
        """An http(s) URL that does not lead back to this app."""
        try:
            url = self.usable.outside_url("model") if self.usable else None
        except Exception as error:
            logger.error("Attachment %r has no URL, so it goes inline: %s", self.media.id, describe(error))
            return None
        if url and url.startswith(("http://", "https://")):
            return url
        if self.media.storage:
            _say_once_that_storage_cannot_sign(WARNING if self._target.delivery == "url" else INFO)
        return None

    @cached_property
    def data(self) -> bytes:
        """For a file that goes inline as it is."""
        return self._read()

    @cached_property
    def image(self) -> Copy:
        """The image in a format and size that this model takes."""
        media, profile = self.media, self._target.profile
        stored = Copy(self._read(), self.content_type)
        if media.storage and media.width and self.suits_as_stored():
            return stored
        max_side = min(MODEL_MAX_SIDE, profile.max_image_side)
        max_bytes = min(MODEL_MAX_BYTES, profile.max_image_bytes)
        return (
            prepare_image(stored.data, accepts=profile.accepts, max_side=max_side, max_bytes=max_bytes)
            or stored
        )

    def suits_as_stored(self) -> bool:
        media, profile = self.media, self._target.profile
        return (
            self.content_type in profile.accepts
            and self.size <= profile.max_image_bytes
            and max(media.width or 0, media.height or 0) <= profile.max_image_side
        )

    @cached_property
    def text(self) -> str:
        """As much as could ever fit."""
        with closing(self._open()) as file:
            return read_text(
                file,
                encoding=self.media.text_encoding,
                text_encodings=attachment_settings().text_encodings,
                max_chars=self.max_chars,
            )

    @cached_property
    def pdf(self) -> PdfText:
        return pdf_text(self._read(), max_chars=self.max_chars)

    def page_images(self, count: int) -> list[Copy]:
        if count not in self._scans:
            profile = self._target.profile
            self._scans[count] = [
                prepare_image(
                    page.data,
                    accepts=profile.accepts,
                    max_side=profile.max_image_side,
                    max_bytes=profile.max_image_bytes,
                )
                or page
                for page in pdf_page_images(self._read(), max_pages=count)
            ]
        return self._scans[count]

    def _read(self) -> bytes:
        with closing(self._open()) as file:
            return file.read()

    def _open(self) -> IO[bytes]:
        if self.usable is None:
            raise FileNotFoundError(self.media.id)
        if opened := self.usable.open("model"):
            return opened
        url = self.usable.url("model")
        if url.startswith("data:"):
            # The standard library's decoder. Nothing is fetched.
            with urlopen(url) as decoded:
                return BytesIO(decoded.read())
        if not url.lower().startswith(("http://", "https://")):
            raise ValueError("The store's URL is not http(s), so the store needs an `open` method.")
        from agora_agent.llm.delivery.download import download

        return BytesIO(self._wait_for(download(url, allow_private=self._target.allow_private_downloads)))
