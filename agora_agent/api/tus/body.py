"""A request's body as it arrives, under any server. When the client is cut off, the blocks just end."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest

from agora_agent.api.tus.gunicorn import ClientSocket
from agora_agent.api.tus.live import SCOPE_KEY, SILENCE_SECONDS
from agora_agent.errors import AgentError
from agora_agent.schemas.parsing import whole_number

_SMALLEST_READ = 1024
_LARGEST_READ = 1024 * 1024
_QUICK_READ_SECONDS = 0.05


def announced_length(request: HttpRequest) -> int | None:
    length = request.META.get("CONTENT_LENGTH")
    return whole_number(str(length), "Content-Length") if length and not _is_chunked(request) else None


def body_blocks(request: HttpRequest) -> Iterator[bytes]:
    """Reads nothing until it is iterated."""
    _raise_malloc_threshold()
    if isinstance(request, ASGIRequest):
        live = request.scope.get(SCOPE_KEY)
        return iter(live) if live else _read_blocks(request.read, ClientSocket(request))
    read = request.read
    if _is_chunked(request):
        # Django reads such a body as empty. Some servers decode it, and say so.
        if not request.META.get("wsgi.input_terminated"):
            raise AgentError("length_required", "This server needs a Content-Length with each chunk.")
        read = request.META["wsgi.input"].read
    return _read_blocks(read, ClientSocket(request))


@cache
def _raise_malloc_threshold() -> None:
    """glibc keeps freed memory only up to twice the largest block that it has seen freed.

    Below that, a server's copies of each block take new pages from the kernel: a sixth of an upload's CPU.
    """
    bytes(4 * _LARGEST_READ)


def _is_chunked(request: HttpRequest) -> bool:
    return "chunked" in request.headers.get("Transfer-Encoding", "").lower()


def _read_blocks(read: Callable[[int], bytes], connection: ClientSocket) -> Iterator[bytes]:
    """A WSGI read waits until it is full, so reads are small on a slow link and large on a fast one."""
    size = _SMALLEST_READ
    while True:
        started = time.monotonic()
        block = _try_read(read, size, connection)
        if block is None and connection.end_the_body() and (rest := _try_read(read, size, connection)):
            yield rest
        if not block:
            return
        quick = time.monotonic() - started < _QUICK_READ_SECONDS
        size = min(size * 4, _LARGEST_READ) if quick else max(size // 4, _SMALLEST_READ)
        yield block


def _try_read(read: Callable[[int], bytes], size: int, connection: ClientSocket) -> bytes | None:
    """None if the body broke off. Each server has its own exceptions for that."""
    with suppress(Exception), connection.silent_for_at_most(SILENCE_SECONDS):
        return read(size)
    return None
