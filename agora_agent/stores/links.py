"""URLs for files in a Django storage. They are minted on use and never stored."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath
from typing import Any

from django.core.files.storage import storages
from django.core.signals import setting_changed
from django.core.signing import BadSignature, Signer
from django.dispatch import receiver
from django.utils.http import content_disposition_header, urlencode

from agora_agent._internal.logs import logger
from agora_agent._internal.routing import path_to
from agora_agent.conf import attachment_settings
from agora_agent.documents import extension_for, is_raster, is_text
from agora_agent.errors import AgentError
from agora_agent.models.media import Media, Stored, Variant
from agora_agent.stores.backends import IN_DATABASE, backend_for

# Long enough for browsers and providers to cache. No longer: temporary credentials take their URLs with them.
_MAX_REUSE_SECONDS = 300
_MAX_REMEMBERED = 20_000
_SIGNED_AT_ONCE = 16
_remembered: dict[tuple[str, str, int, bool], tuple[float, str | None]] = {}


@receiver(setting_changed)
def _forget_signatures(**kwargs: Any) -> None:
    _remembered.clear()


def can_run_scripts(content_type: str) -> bool:
    """Whether a browser might, if it were shown the file. Any XML can hold a page."""
    return is_text(content_type) and content_type not in ("text/plain", "text/csv")


def served_headers(media: Media, stored: Stored, *, download: bool = False) -> tuple[str, str]:
    """Content-Type and Content-Disposition. Only what cannot run a script is shown inline."""
    content_type, name = stored.content_type, media.name
    if content_type != (media.original_content_type or media.content_type):
        name = PurePosixPath(name).stem + extension_for(content_type)
    inline = not download and (is_raster(content_type) or content_type == "application/pdf")
    if is_text(content_type) and (media.text_encoding == "utf-8" or getattr(stored, "kind", "") == "text"):
        content_type += "; charset=utf-8"
    return content_type, content_disposition_header(not inline, name) or "attachment"


def _signer(media_id: str, variant: str) -> Signer:
    return Signer(salt=f"agora_agent.content/{variant}/{media_id}", sep=".")


def link_is_valid(media_id: str, variant: Variant, signature: str) -> bool:
    try:
        return int(_signer(media_id, variant).unsign(signature)) > time.time()
    except BadSignature:
        return False


class Links:
    """Mints URLs under the settings of the moment. Make one for each request or turn."""

    def __init__(self, neighbours: Sequence[Media] = ()) -> None:
        """`neighbours` are files whose links will be wanted together."""
        settings = attachment_settings()
        self._resolve_url = settings.resolve_url
        self._public = settings.visibility == "public"
        self._expires_in = settings.url_expires_in
        self._neighbours = neighbours
        self._failed_to_sign: set[str] = set()

    def outside_url(self, media: Media, stored: Stored) -> str | None:
        """A URL that this app does not serve itself, if there is one."""
        try:
            # These two settings are about MediaStore's files.
            if media.storage and stored.storage != IN_DATABASE:
                if self._resolve_url:
                    return str(self._resolve_url(media.as_record(stored), storages[stored.storage]))
                if self._public:
                    return backend_for(stored.storage).public_url(stored.key)
        except Exception as error:
            logger.exception("No URL could be made for %r: %s", media.id, error)
            raise AgentError(
                "storage_unavailable", "The file's link cannot be made just now. Try again."
            ) from None
        if stored is media and self._neighbours:
            self._sign_neighbours()
        return self.signed_by_storage(media, stored)

    def signed_by_storage(self, media: Media, stored: Stored, *, download: bool = False) -> str | None:
        entry = (stored.storage, stored.key, self._expires_in, download)
        now = time.time()
        if (known := _remembered.get(entry)) and now < known[0]:
            return known[1]
        if stored.storage in self._failed_to_sign:
            return None
        content_type, disposition = served_headers(media, stored, download=download)
        try:
            url = backend_for(stored.storage).signed_url(
                stored.key, expires_in=self._expires_in, content_type=content_type, disposition=disposition
            )
        except Exception as error:
            logger.error("The storage could not sign, so the app serves the file: %s", error)
            self._failed_to_sign.add(stored.storage)
            return None
        if len(_remembered) >= _MAX_REMEMBERED:
            _remembered.clear()
        _remembered[entry] = (now + min(_MAX_REUSE_SECONDS, self._expires_in / 2), url)
        return url

    def _sign_neighbours(self) -> None:
        """Where each signature is a request, those of a thread's files go out together."""
        rows, self._neighbours = self._neighbours, ()
        aliases = {row.storage for row in rows}.intersection(storages.backends)
        remote = {alias for alias in aliases if backend_for(alias).signs_remotely}
        if remote and len(rows) > 1:
            with ThreadPoolExecutor(_SIGNED_AT_ONCE) as pool:
                pool.map(
                    lambda row: self.signed_by_storage(row, row), (r for r in rows if r.storage in remote)
                )

    def content_link(self, media: Media, variant: Variant) -> str:
        # Rounded down to a step, so that every process mints the same link for a while.
        step = max(1, min(_MAX_REUSE_SECONDS, self._expires_in // 2))
        expires = int(time.time()) // step * step + self._expires_in
        query = {} if variant == "file" else {"variant": variant}
        path = path_to("attachment-content", media_id=media.id)
        return f"{path}?{urlencode({**query, 'signature': _signer(media.id, variant).sign(str(expires))})}"
