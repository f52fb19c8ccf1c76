"""Carries an ASGI body from the event loop to the view's thread while it is still arriving."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any

SCOPE_KEY = "agora_agent.body"
# A client that sends nothing for this long counts as cut off.
SILENCE_SECONDS = 60
# Waking the thread costs more than writing a block, so it is handed a batch: when full, or in good time.
_BATCH_BYTES = 1024 * 1024
_BATCH_SECONDS = 0.1
_READ_AHEAD_BYTES = 2 * _BATCH_BYTES


class LiveBody:
    """Create and close it on the event loop, and iterate it on another thread."""

    def __init__(self, receive: Callable[[], Awaitable[Mapping[str, Any]]], *, read_ahead: bool) -> None:
        self._loop = asyncio.get_running_loop()
        self._changed = threading.Condition()
        self._blocks: list[bytes] = []
        self._held_bytes = 0
        self._ended = False
        self._wanted = asyncio.Event()
        if read_ahead:
            # Uvicorn forgets what it holds once the client is gone, which can be before the view starts.
            self._wanted.set()
        self._pump = asyncio.create_task(self._fill(receive))

    def __iter__(self) -> Iterator[bytes]:
        last_data_at = time.monotonic()
        self._want_more()
        while True:
            with self._changed:
                self._changed.wait_for(self._is_due, _BATCH_SECONDS)
                blocks, ended = self._blocks, self._ended
                self._blocks, self._held_bytes = [], 0
            self._want_more()
            if blocks:
                # Not joined: each request has a new thread, whose allocator would keep that memory.
                yield from blocks
                last_data_at = time.monotonic()
            if ended or time.monotonic() - last_data_at > SILENCE_SECONDS:
                return

    def close(self) -> None:
        self._pump.cancel()
        self._end()

    async def _fill(self, receive: Callable[[], Awaitable[Mapping[str, Any]]]) -> None:
        try:
            while await self._wanted.wait():
                message = await receive()
                if block := message.get("body"):
                    with self._changed:
                        self._blocks.append(block)
                        self._held_bytes += len(block)
                        if self._held_bytes >= _READ_AHEAD_BYTES:
                            self._wanted.clear()
                        if self._is_due():
                            self._changed.notify()
                if not message.get("more_body"):
                    return
        finally:
            self._end()

    def _want_more(self) -> None:
        if not (self._ended or self._wanted.is_set()):
            self._loop.call_soon_threadsafe(self._wanted.set)

    def _is_due(self) -> bool:
        return self._ended or self._held_bytes >= _BATCH_BYTES

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify()
