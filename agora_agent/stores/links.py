"""URLs for files in a Django storage. They are minted on use and never stored."""

import time
from logging import getLogger
from pathlib import PurePosixPath
from typing import Any

from django.core.files.storage import storages
from django.core.signals import setting_changed
from django.core.signing import BadSignature, Signer
from django.dispatch import receiver
from django.utils.http import content_disposition_header, urlencode

from agora_agent._internal.redaction import describe, describe_with_stack
from agora_agent._internal.routing import path_to
from agora_agent.conf import attachment_settings
from agora_agent.errors import AgentError
from agora_agent.files import extension_for, is_raster, is_text
from agora_agent.models.media import Media, Variant
from agora_agent.stores.objects import objects_for

logger = getLogger("agora_agent")

# Long enough for browsers and providers to cache. No longer: temporary credentials take their URLs with them.
_MAX_REUSE_SECONDS = 300
_MAX_REMEMBERED = 20_000
_remembered: dict[tuple[str, str, int], tuple[float, str | None]] = {}


@receiver(setting_changed)
def _forget_signatures(**kwargs: Any) -> None:
    _remembered.clear()


def served_headers(media: Media, variant: Variant) -> tuple[str, str]:
    """Content-Type and Content-Disposition. Only what cannot run a script is shown inline."""
    content_type = media.locate(variant)[1]
    name = media.name
    if content_type != (media.original_content_type or media.content_type):
        name = PurePosixPath(name).stem + extension_for(content_type)
    inline = is_raster(content_type) or content_type == "application/pdf"
    if is_text(content_type) and media.text_encoding == "utf-8":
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

    def __init__(self) -> None:
        settings = attachment_settings()
        self._resolve_url = settings.resolve_url
        self._public = settings.visibility == "public"
        self._expires_in = settings.url_expires_in

    def url(self, media: Media, variant: Variant = "file") -> str:
        """Absolute, except for the content route and a relative MEDIA_URL, which give a path."""
        return self.outside_url(media, variant) or self._content_link(media, variant)

    def outside_url(self, media: Media, variant: Variant) -> str | None:
        """A URL that this app does not serve itself, if there is one."""
        try:
            if self._resolve_url:
                return str(self._resolve_url(media.as_record(variant), storages[media.storage]))
            if self._public:
                return objects_for(media.storage).public_url(media.locate(variant)[0])
        except Exception as error:
            logger.error("No URL could be made for %r: %s", media.id, describe_with_stack(error))
            raise AgentError(
                "storage_unavailable", "The file's link cannot be made just now. Try again."
            ) from None
        return self.signed_by_storage(media, variant)

    def signed_by_storage(self, media: Media, variant: Variant) -> str | None:
        key = media.locate(variant)[0]
        entry = (media.storage, key, self._expires_in)
        now = time.time()
        if (known := _remembered.get(entry)) and now < known[0]:
            return known[1]
        content_type, disposition = served_headers(media, variant)
        try:
            url = objects_for(media.storage).signed_url(
                key, expires_in=self._expires_in, content_type=content_type, disposition=disposition
            )
        except Exception as error:
            logger.error("The storage could not sign, so the app serves the file: %s", describe(error))
            return None
        if len(_remembered) >= _MAX_REMEMBERED:
            _remembered.clear()
        _remembered[entry] = (now + min(_MAX_REUSE_SECONDS, self._expires_in / 2), url)
        return url

    def _content_link(self, media: Media, variant: Variant) -> str:
        # Rounded down to a step, so that every process mints the same link for a while.
        step = max(1, min(_MAX_REUSE_SECONDS, self._expires_in // 2))
        expires = int(time.time()) // step * step + self._expires_in
        query = {} if variant == "file" else {"variant": variant}
        path = path_to("attachment-content", media_id=media.id)
        return f"{path}?{urlencode({**query, 'signature': _signer(media.id, variant).sign(str(expires))})}"
