"""The pydantic-ai models of a process. Turns share them, and so their connection pools."""

import os
import threading
import weakref
from asyncio import AbstractEventLoop
from collections import OrderedDict
from contextlib import suppress
from itertools import count
from typing import Any

from django.core.signals import setting_changed
from django.dispatch import receiver

from agora_agent._internal import greenlets
from agora_agent._internal.process import PerProcess
from agora_agent.conf.model import ModelSettings
from agora_agent.llm.concurrency import event_loop
from agora_agent.llm.providers.endpoints import build
from agora_agent.llm.providers.wire_formats import wire_format

MAX_CLIENTS = 128
# An SDK's pool has 1,000 connections, past which a call would wait unseen. Each call also scans them all.
MAX_HOLDERS = 400


class Client:
    """Once the settings and every turn have let go of it, it is closed."""

    def __init__(self, settings: ModelSettings) -> None:
        self.model = build(settings)
        # Kept, so that no other factory takes its id.
        self._factory = settings.factory
        self.holds: weakref.WeakSet[Hold] = weakref.WeakSet()
        # What a factory returns is the host's, and may be in use elsewhere.
        # Among greenlets it is never called, and a loop would make Django refuse every query.
        if not (settings.factory or greenlets.is_patched()):
            weakref.finalize(self, _close, self.model, event_loop(), os.getpid()).atexit = False


class Hold:
    """Keep this while using `model`."""

    def __init__(self, client: Client) -> None:
        self._client, self.model = client, client.model
        client.holds.add(self)


def _close(model: Any, loop: AbstractEventLoop, pid: int) -> None:
    async def close() -> None:
        if wire_format(model) == "bedrock":
            model.client.close()
        # Leaving the block closes the HTTP client that the provider made.
        async with model:
            pass

    # A forked child shares its parent's sockets.
    if pid == os.getpid():
        loop.call_soon_threadsafe(lambda: loop.create_task(close()))


_clients: PerProcess[OrderedDict[tuple[Any, ...], Client]] = PerProcess(OrderedDict)
_building = PerProcess(threading.Lock)


@receiver(setting_changed)
def _forget_clients(setting: str, **kwargs: Any) -> None:
    if setting == "AGORA_AGENT":
        _clients.reset()


def _as_key(factory: object) -> object:
    try:
        hash(factory)
    except TypeError:
        return id(factory)
    return factory


def client_for(settings: ModelSettings) -> Hold:
    """The first of that model's clients that has room."""
    clients = (_client(settings, number) for number in count())
    return Hold(next(client for client in clients if settings.factory or len(client.holds) < MAX_HOLDERS))


def _client(settings: ModelSettings, number: int) -> Client:
    """A changed key is a new client. The old one goes when it is the least recently used."""
    clients = _clients()
    key = (settings.name, settings.base_url, settings.api_key, _as_key(settings.factory), number)
    if (client := clients.get(key)) is None:
        with _building():
            if (client := clients.get(key)) is None:
                client = clients[key] = Client(settings)
                while len(clients) > MAX_CLIENTS:
                    clients.popitem(last=False)
    # Another thread may have dropped it just now.
    with suppress(KeyError):
        clients.move_to_end(key)
    return client
