"""A run's events as a streaming response, under WSGI or ASGI, in whichever protocol an `Encoder` writes."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, StreamingHttpResponse
from django.http.response import HttpResponseBase

from agora_agent._internal import greenlets
from agora_agent._internal.database import borrowed_connection, release_connections
from agora_agent._internal.logs import logger
from agora_agent._internal.process import PerProcess, Slots
from agora_agent._internal.routing import Mount, mounted
from agora_agent.api.viewset import AgentViewSet
from agora_agent.chat.shapes import add_urls
from agora_agent.llm.events import FileAttached
from agora_agent.runs.frames import Ending, Frame, FrameBuffer
from agora_agent.schemas.responses import MessageAttachment, StreamMeta
from agora_agent.values import Actor

KEEP_ALIVE_SECONDS: float = 15
_KEEP_ALIVE = b": keep-alive\n\n"
# ASGI gives each request a thread, and so a connection. A burst of streams would use up the database's.
_ASGI_REQUESTS_AT_ONCE = 8
_admission = PerProcess(lambda: Slots(_ASGI_REQUESTS_AT_ONCE))


class StreamingViewSet(AgentViewSet):
    """For routes that are called in bursts, and then wait."""

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with ExitStack() as self._admitted:
            if isinstance(request, ASGIRequest):
                self._admitted.enter_context(_admission().held())
                self._admitted.callback(release_connections)
            return super().dispatch(request, *args, **kwargs)

    @property
    def sender(self) -> Any:
        return self.request.user if getattr(self.request.user, "is_authenticated", False) else None

    def leave_database(self) -> None:
        release_connections()
        self._admitted.close()

    def stream_response(
        self, ids: StreamMeta, frames: FrameBuffer, encoder: "Encoder", *, after: int = 0
    ) -> StreamingHttpResponse:
        request = self.http_request
        is_gunicorn = "gunicorn" in request.META.get("SERVER_SOFTWARE", "")
        if is_gunicorn and not request.META.get("wsgi.multithread") and not greenlets.is_patched():
            _warn_of_sync_worker()
        stream = _Stream(frames, encoder, after, Mount.of(request))
        release_connections()
        return StreamingHttpResponse(
            # Django buffers an iterator of the other kind whole.
            stream.async_chunks() if isinstance(request, ASGIRequest) else stream.chunks(),
            content_type="text/event-stream",
            headers={
                **encoder.headers,
                "X-Agent-Run-Id": ids["runId"],
                "X-Agent-Thread-Id": ids["threadId"],
                "Cache-Control": "no-cache, no-transform",
                "X-Accel-Buffering": "no",
                # Keeps GZipMiddleware off it, which would hold frames back.
                "Content-Encoding": "identity",
            },
        )


class Encoder(ABC):
    """Writes one connection's server-sent events."""

    headers: Mapping[str, str] = {}

    @abstractmethod
    def start(self) -> bytes: ...

    @abstractmethod
    def encode(self, frames: list[Frame], ending: Ending | None) -> bytes:
        """Given each frame once, in order. With an ending, this is the last call."""

    def blocks(self, frames: list[Frame], ending: Ending | None) -> bool:
        """Whether encoding these queries or takes long, and so must stay off the server's event loop."""
        return False

    def due_in(self) -> float | None:
        """Seconds until it has more to write even if no frame comes."""
        return None


def attachment_of(event: FileAttached, actor: Actor, origin: str) -> MessageAttachment:
    file = MessageAttachment(mediaId=event.media_id, url="", contentType=event.content_type, name=event.name)
    try:
        with borrowed_connection():
            add_urls(actor, [file], origin)
    except Exception as error:
        logger.error("An answer's file is sent without its URL: %s", error)
    return file


class _Stream:
    def __init__(self, frames: FrameBuffer, encoder: Encoder, cursor: int, mount: Mount | None) -> None:
        self._frames, self._encoder, self._cursor, self._mount = frames, encoder, cursor, mount

    def chunks(self) -> Iterator[bytes]:
        yield self._encoder.start()
        changed = threading.Event()
        with self._frames.listening(changed.set):
            while True:
                changed.clear()
                frames, ending = self._frames.after(self._cursor)
                if chunk := self._encode(frames, ending):
                    yield chunk
                if ending:
                    return
                due_in = self._encoder.due_in()
                if not changed.wait(KEEP_ALIVE_SECONDS if due_in is None else due_in) and due_in is None:
                    yield _KEEP_ALIVE

    async def async_chunks(self) -> AsyncIterator[bytes]:
        yield self._encoder.start()
        changed, loop = asyncio.Event(), asyncio.get_running_loop()

        def on_change() -> None:
            with suppress(RuntimeError):  # The server's loop has closed.
                loop.call_soon_threadsafe(changed.set)

        with self._frames.listening(on_change):
            while True:
                changed.clear()
                frames, ending = self._frames.after(self._cursor)
                if self._encoder.blocks(frames, ending):
                    chunk = await sync_to_async(self._encode)(frames, ending)
                else:
                    chunk = self._encode(frames, ending)
                if chunk:
                    yield chunk
                if ending:
                    return
                due_in = self._encoder.due_in()
                try:
                    async with asyncio.timeout(KEEP_ALIVE_SECONDS if due_in is None else due_in):
                        await changed.wait()
                except TimeoutError:
                    if due_in is None:
                        yield _KEEP_ALIVE

    def _encode(self, frames: list[Frame], ending: Ending | None) -> bytes:
        self._cursor += len(frames)
        with mounted(self._mount):
            return self._encoder.encode(frames, ending)


@cache
def _warn_of_sync_worker() -> None:
    logger.warning(
        "One stream blocks gunicorn's sync worker until it is killed. Start it with --threads, or use ASGI."
    )
