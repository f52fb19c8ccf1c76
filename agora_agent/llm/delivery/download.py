"""Fetches a file from a store that has no `open`, through pydantic-ai's guard against private hosts."""

import asyncio
import logging
from contextvars import ContextVar

from pydantic_ai.messages import DocumentUrl
from pydantic_ai.models import download_item

_TIMEOUT_SECONDS = 120
_downloading = ContextVar("agora_downloading", default=False)

# The HTTP client logs each URL whole, signature included.
for _name in ("httpx", "httpx2"):
    logging.getLogger(_name).addFilter(lambda record: not _downloading.get())


async def download(url: str, *, allow_private: bool) -> bytes:
    _downloading.set(True)
    item = DocumentUrl(
        url, media_type="application/octet-stream", force_download="allow-local" if allow_private else True
    )
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            return (await download_item(item, data_format="bytes"))["data"]
    except ValueError as error:
        if "private/internal" in str(error):
            raise PermissionError(
                'The store\'s URL is on a private host. Set "ALLOW_PRIVATE_DOWNLOADS": True on the model to '
                "permit that, or give the store an `open` method."
            ) from None
        raise
    except Exception as error:
        if getattr(getattr(error, "response", None), "status_code", None) in (404, 410):
            raise FileNotFoundError("The store's URL leads to no file.") from None
        raise
