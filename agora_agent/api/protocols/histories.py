"""Reads a body that holds a whole chat. Its inline files stay on disk until one is asked for."""

import binascii
import json
import mmap
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import unquote_to_bytes

from django.conf import settings
from rest_framework.request import Request

from agora_agent.api.bodies import json_object, load_json
from agora_agent.errors import AgentError
from agora_agent.stores.base import disk_failures

MAX_BODY_BYTES = 256 * 1024 * 1024
MAX_INLINE_BYTES = 20 * 1024 * 1024
# All but its inline files. Parsed JSON takes many times its size.
_MAX_TEXT_BYTES = 16 * 1024 * 1024
_CHUNK_BYTES = 1024 * 1024
# No JSON string can hold a key and its quotes, so this matches whole values only.
_LONG_BASE64 = re.compile(
    rb'"(?:url|value|data)"\s{0,8}:\s{0,8}("(?:data:[^"\\,]{0,200},)?[A-Za-z0-9+/=]{32768,}+")'
)
_UPLOAD_FIRST = "Upload files first, with POST attachments, and send their ids."


@dataclass(frozen=True)
class SpooledString:
    """A long string of the body."""

    body: mmap.mmap
    start: int
    end: int


def bytes_of(inline: object, *, is_url: bool) -> bytes:
    """Of a `data:` URL, or of base64."""
    if isinstance(inline, SpooledString):
        # Four characters for three bytes, after the URL's head.
        if inline.end - inline.start > MAX_INLINE_BYTES * 4 // 3 + 256:
            raise _too_large_inline()
        inline = inline.body[inline.start : inline.end].decode(errors="replace")
    if not isinstance(inline, str):
        raise AgentError("invalid_attachment", "A file part needs its data, or the id of an upload.")
    head, comma, data = inline.partition(",") if is_url else ("data:;base64", ",", inline)
    if not (comma and head.lower().startswith("data:")):
        raise AgentError(
            "invalid_attachment",
            "A file's URL is never fetched. Send the file inline, or upload it first and send its id.",
        )
    try:
        if not head.lower().endswith(";base64"):
            return unquote_to_bytes(data)
        content = binascii.a2b_base64(data.replace("\n", "").replace("\r", ""), strict_mode=True)
    except ValueError:
        raise AgentError("invalid_attachment", "An inline file is not valid base64.") from None
    if len(content) > MAX_INLINE_BYTES:
        raise _too_large_inline()
    return content


def _too_large_inline() -> AgentError:
    return AgentError("too_large", f"An inline file may have {MAX_INLINE_BYTES:,} bytes. {_UPLOAD_FIRST}")


def _too_large_chat() -> AgentError:
    return AgentError(
        "too_large",
        f"This chat is too large to post whole. {_UPLOAD_FIRST} Only its last message need be sent.",
    )


@contextmanager
def posted_history(request: Request) -> Iterator[dict[str, Any]]:
    stream: Any = request.stream
    is_json = request.content_type.partition(";")[0].strip().lower() == "application/json"
    if int(request.headers.get("Content-Length") or 0) > MAX_BODY_BYTES:
        raise _too_large_chat()
    with ExitStack() as stack:
        with disk_failures():
            body = stack.enter_context(_spooled(stream, stack)) if is_json and stream is not None else None
        yield json_object(body and _parsed(body))


def _spooled(stream: IO[bytes], stack: ExitStack) -> mmap.mmap:
    file = stack.enter_context(TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR))  # noqa: SIM115
    # Nothing can be mapped of an empty file.
    file.write(b" ")
    while chunk := stream.read(_CHUNK_BYTES):
        if file.tell() > MAX_BODY_BYTES:
            raise _too_large_chat()
        file.write(chunk)
    file.flush()
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _parsed(body: mmap.mmap) -> Any:
    spans = [found.span(1) for found in _LONG_BASE64.finditer(body)]
    if len(body) - sum(end - start for start, end in spans) > _MAX_TEXT_BYTES:
        raise _too_large_chat()
    marker, pieces, position = secrets.token_hex(), [], 0
    for start, end in spans:
        pieces += [body[position:start], json.dumps({marker: [start + 1, end - 1]}).encode()]
        position = end
    return load_json(
        b"".join([*pieces, body[position:]]),
        object_hook=lambda found: SpooledString(body, *found[marker]) if marker in found else found,
    )
