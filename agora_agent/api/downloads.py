"""Serves a file's bytes: a redirect where the storage signs, else a stream."""

import hashlib
import os
import re
import secrets
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, closing
from tempfile import SpooledTemporaryFile
from typing import IO

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.utils.cache import get_conditional_response

from agora_agent._internal.database import release_connections
from agora_agent.api.refusals import refusal_response
from agora_agent.attachments.attachment import Attachment
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Media
from agora_agent.models.media import Stored, Variant
from agora_agent.schemas.requests import ContentQuery
from agora_agent.stores.base import storage_failures
from agora_agent.stores.current import store_adapter, store_can
from agora_agent.stores.deadlines import Deadline
from agora_agent.stores.links import link_is_valid, served_headers

_CHUNK_BYTES = 256 * 1024
_SECONDS_FOR_TEXT = 20
_ONE_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")


def file_by_link(media_id: str, variant: Variant, signature: str) -> Attachment:
    if not link_is_valid(media_id, variant, signature):
        raise AgentError(
            "forbidden", "This link is wrong or has expired. Read the thread again for a new one."
        )
    row = Media.objects.ready().filter(pk=media_id).first()
    if row is None:
        raise not_found("file")
    return Attachment(row)


def serve(request: HttpRequest, file: Attachment, query: ContentQuery) -> HttpResponseBase:
    stored, download = _stored(file, query.variant), query.download
    if stored.key:
        elsewhere = file.links.signed_by_storage(file.media, stored, download=download)
    else:
        elsewhere = None if download and store_can("open") else file.outside_url(stored)
    if elsewhere and not elsewhere.startswith("data:"):
        return HttpResponseRedirect(elsewhere)
    return _serve_stored(request, file, stored, download)


def serve_bytes(request: HttpRequest, file: Attachment, query: ContentQuery) -> HttpResponseBase:
    return _serve_stored(request, file, _stored(file, query.variant), query.download)


def _stored(file: Attachment, variant: Variant) -> Stored:
    if variant != "text":
        return file.media.copy_for(variant)
    file.renditions.deadline = Deadline(_SECONDS_FOR_TEXT)
    if not file.has_text:
        raise AgentError("not_found", "This kind of file has no text.")
    text = file.text_rendition()
    return file.media if text.key == file.media.key else text


def _serve_stored(request: HttpRequest, file: Attachment, stored: Stored, download: bool) -> HttpResponseBase:
    media = file.media
    # The bytes under a key never change. A host may replace those in its own store.
    version = stored.key or store_adapter().version_of(media.id) or secrets.token_hex()
    digest = hashlib.sha256(f"{media.id} {version}".encode()).hexdigest()
    etag = f'"{digest[:32]}"'
    response: HttpResponseBase | None = get_conditional_response(request, etag=etag)
    if response is None:
        response = _stream(request, _open(file, stored), etag)
    if response.status_code in (200, 206):
        headers = served_headers(media, stored, download=download)
        response["Content-Type"], response["Content-Disposition"] = headers
        if response["Content-Type"] != "application/pdf":
            # Browsers will not show a PDF in a sandbox.
            response["Content-Security-Policy"] = "default-src 'none'; style-src 'unsafe-inline'; sandbox"
    response["ETag"] = etag
    response["Accept-Ranges"] = "bytes"
    response["X-Content-Type-Options"] = "nosniff"
    response["Cache-Control"] = "private, no-cache"
    return response


def _open(file: Attachment, stored: Stored) -> IO[bytes]:
    opened = file.open(stored)
    if opened.seekable():
        return opened
    with storage_failures(), closing(opened), ExitStack() as on_failure:
        spool = on_failure.enter_context(SpooledTemporaryFile(_CHUNK_BYTES))
        shutil.copyfileobj(opened, spool)
        on_failure.pop_all()
    return spool


def _stream(request: HttpRequest, file: IO[bytes], etag: str) -> HttpResponseBase:
    file.seek(0, os.SEEK_END)
    size = file.tell()
    wanted = _requested_range(request, size, etag)
    if wanted is not None and not wanted:
        file.close()
        refusal = refusal_response(AgentError("range_not_satisfiable", f"The file has {size:,} bytes."))
        refusal["Content-Range"] = f"bytes */{size}"
        return refusal
    span = wanted or range(size)
    response: HttpResponseBase
    if request.method == "HEAD":
        file.close()
        response = HttpResponse()
    else:
        release_connections()
        file.seek(span.start)
        chunks = _Chunks(file, len(span))
        response = StreamingHttpResponse(_AsyncChunks(chunks) if isinstance(request, ASGIRequest) else chunks)
    response["Content-Length"] = str(len(span))
    # Keeps GZipMiddleware off it, which would falsify the length and the range.
    response["Content-Encoding"] = "identity"
    if wanted:
        response.status_code = 206
        response["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{size}"
    return response


def _requested_range(request: HttpRequest, size: int, etag: str) -> range | None:
    """None for the whole file, which HTTP allows for any range that a server does not handle."""
    found = _ONE_RANGE.fullmatch(request.headers.get("Range", ""))
    if not found or found.groups() == ("", "") or request.headers.get("If-Range", etag) != etag:
        return None
    first, last = found.groups()
    if not first:
        return range(max(0, size - int(last)), size)
    if last and int(last) < int(first):
        return None
    return range(int(first), min(size, int(last) + 1) if last else size)


class _Chunks:
    """Not a generator, whose cleanup would not run if the client left before the first chunk."""

    def __init__(self, file: IO[bytes], length: int) -> None:
        self._file, self._left = file, length
        self.close = file.close

    def read(self) -> bytes:
        chunk = self._file.read(min(_CHUNK_BYTES, self._left))
        self._left -= len(chunk)
        return chunk

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.read, b"")


class _AsyncChunks:
    def __init__(self, chunks: _Chunks) -> None:
        self._read = sync_to_async(chunks.read)
        self.close = chunks.close

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while chunk := await self._read():
            yield chunk
