"""A run's frames as server-sent events."""

import asyncio
import copy
import json
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import cache
from logging import getLogger
from typing import Any
from uuid import UUID

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import StreamingHttpResponse
from rest_framework.request import Request

from agora_agent._internal.database import borrowed_connection, release_connections
from agora_agent._internal.redaction import describe
from agora_agent._internal.routing import Mount, mounted
from agora_agent.api.markdown import to_html
from agora_agent.chat.shapes import add_urls
from agora_agent.models import Run
from agora_agent.runs.buffer import Ending, Frame, FrameBuffer, text_of
from agora_agent.values import Actor

logger = getLogger("agora_agent")

KEEP_ALIVE_SECONDS = 15
_KEEP_ALIVE = b": keep-alive\n\n"
_HTML_EVERY_SECONDS = 0.2
# Longer answers are rendered less often, so that the work stays in proportion to the time they take.
_HTML_CHARS_PER_SECOND = 20_000


def is_asgi(request: Request) -> bool:
    return isinstance(request._request, ASGIRequest)


def _event(data: Any, *, name: str = "", frame_id: int | None = None) -> str:
    # ASCII, since some clients split lines at U+2028 too.
    head = f"event: {name}\n" if name else f"id: {frame_id}\n" if frame_id else ""
    return f"{head}data: {json.dumps(data, separators=(',', ':'))}\n\n"


class EventStream:
    """One connection's view of a run."""

    def __init__(
        self,
        run_id: UUID,
        thread_id: UUID,
        frames: FrameBuffer,
        *,
        actor: Actor,
        origin: str,
        after: int,
        html: bool,
    ) -> None:
        self._meta = {"runId": str(run_id), "threadId": str(thread_id)}
        self._frames, self._actor, self._origin, self._cursor = frames, actor, origin, after
        self._wants_html, self._html_is_behind, self._html_due = html, False, 0.0

    def response(self, request: Request) -> StreamingHttpResponse:
        if "gunicorn" in request.META.get("SERVER_SOFTWARE", "") and not request.META.get("wsgi.multithread"):
            _warn_of_sync_worker()
        self._mount = Mount.of(request._request)
        release_connections()
        # Django buffers an iterator of the other kind whole.
        content = self._async_chunks() if is_asgi(request) else self._chunks()
        return StreamingHttpResponse(
            content,
            content_type="text/event-stream",
            headers={
                "X-Agent-Run-Id": self._meta["runId"],
                "X-Agent-Thread-Id": self._meta["threadId"],
                "Cache-Control": "no-cache, no-transform",
                "X-Accel-Buffering": "no",
                # Keeps GZipMiddleware off it, which would hold frames back.
                "Content-Encoding": "identity",
            },
        )

    def _chunks(self) -> Iterator[bytes]:
        yield _event(self._meta, name="meta").encode()
        changed = threading.Event()
        with self._frames.listening(changed.set):
            while True:
                changed.clear()
                frames, ending = self._frames.after(self._cursor)
                if frames or ending or self._html_is_due(frames, ending):
                    yield self._encode(frames, ending)
                if ending:
                    return
                if not changed.wait(self._patience()) and not self._html_is_behind:
                    yield _KEEP_ALIVE

    async def _async_chunks(self) -> AsyncIterator[bytes]:
        yield _event(self._meta, name="meta").encode()
        changed, loop = asyncio.Event(), asyncio.get_running_loop()

        def on_change() -> None:
            with suppress(RuntimeError):  # The server's loop has closed.
                loop.call_soon_threadsafe(changed.set)

        with self._frames.listening(on_change):
            while True:
                changed.clear()
                frames, ending = self._frames.after(self._cursor)
                if self._html_is_due(frames, ending) or any(p["kind"] == "queue" for _, p in frames):
                    yield await sync_to_async(self._encode)(frames, ending)
                elif frames or ending:
                    yield self._encode(frames, ending)
                if ending:
                    return
                try:
                    async with asyncio.timeout(self._patience()):
                        await changed.wait()
                except TimeoutError:
                    if not self._html_is_behind:
                        yield _KEEP_ALIVE

    def _patience(self) -> float:
        """A model that pauses must not leave its last words unrendered."""
        return max(0, self._html_due - time.monotonic()) if self._html_is_behind else KEEP_ALIVE_SECONDS

    def _encode(self, frames: list[Frame], ending: Ending | None) -> bytes:
        events = [_event(self._with_urls(payload), frame_id=frame_id) for frame_id, payload in frames]
        if frames:
            self._cursor = frames[-1][0]
        self._html_is_behind |= self._wants_html and bool(text_of(frames))
        if self._html_is_due(frames, ending):
            self._html_is_behind = False
            text = text_of(frame for frame in self._frames.after(0)[0] if frame[0] <= self._cursor)
            self._html_due = time.monotonic() + _HTML_EVERY_SECONDS + len(text) / _HTML_CHARS_PER_SECOND
            events.append(_event({"html": to_html(text)}, name="html"))
        if ending and ending.outcome == Run.Outcome.FAILED:
            events.append(_event({"code": ending.error_code, "message": ending.error_message}, name="error"))
        elif ending:
            last_frames = self._frames.after(self._frames.last_id - 1)[0]
            last_kinds = [payload["kind"] for _, payload in last_frames]
            if ending.outcome == Run.Outcome.CANCELLED and last_kinds != ["cancelled"]:
                # Its thread was deleted or its process lost, so that frame was never stored.
                events.append(_event({"kind": "cancelled"}))
            events.append(_event({}, name="done"))
        return "".join(events).encode()

    def _html_is_due(self, frames: list[Frame], ending: Ending | None) -> bool:
        if not self._wants_html:
            return False
        has_news = self._html_is_behind or bool(text_of(frames))
        return bool(ending) or (has_news and time.monotonic() >= self._html_due)

    def _with_urls(self, payload: dict[str, Any]) -> dict[str, Any]:
        """Frames are stored, and URLs never are."""
        if payload["kind"] == "queue":
            payload = copy.deepcopy(payload)
            try:
                with borrowed_connection(), mounted(self._mount):
                    add_urls(self._actor, payload["queue"]["items"], self._origin)
            except Exception as error:
                logger.error("The queue's files are sent without URLs: %s", describe(error))
        return payload


@cache
def _warn_of_sync_worker() -> None:
    logger.warning(
        "One stream blocks gunicorn's sync worker until it is killed. Start it with --threads, or use ASGI."
    )
