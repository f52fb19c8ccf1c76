"""An optional wrapper for the host's ASGI application. Safe to import before Django is set up."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings as django_settings
from django.urls import Resolver404, resolve

from agora_agent.api.tus.live import SCOPE_KEY, LiveBody

__all__ = ["streaming_uploads"]

_Scope = dict[str, Any]
_Message = Mapping[str, Any]
_Receive = Callable[[], Awaitable[_Message]]
_Send = Callable[[_Message], Awaitable[None]]
_Application = Callable[[_Scope, _Receive, _Send], Awaitable[None]]

_UPLOAD_PATH = re.compile(r"(attachments|uploads(/[^/]+)?)/?$")


def streaming_uploads(application: _Application) -> _Application:
    """Let uploads stream under ASGI, where Django reads a whole body before any view runs.

        application = streaming_uploads(get_asgi_application())

    A tus chunk is kept as it arrives, an oversize multipart upload is refused unread, and running turns
    finish before the server stops. Every other request passes untouched.
    """

    async def wrapped(scope: _Scope, receive: _Receive, send: _Send) -> None:
        if scope["type"] == "lifespan":
            return await _lifespan(application, scope, receive, send)
        route = _route(scope)
        if route in ("tus-list", "tus-detail"):
            return await _stream(application, scope, receive, send)
        if route == "attachment-list" and scope["method"] == "POST":
            return await _refuse_when_disk_is_full(partial(_limit_body, application), scope, receive, send)
        return await application(scope, receive, send)

    return wrapped


def _route(scope: _Scope) -> str | None:
    if scope["type"] != "http" or not _UPLOAD_PATH.search(scope["path"]):
        return None
    try:
        match = resolve(
            scope["path"].removeprefix(django_settings.FORCE_SCRIPT_NAME or scope.get("root_path") or "")
        )
    except Resolver404:
        return None
    return match.url_name if match.app_names[-1:] == ["agora_agent"] else None


def _header(scope: _Scope, name: bytes) -> bytes:
    return next((bytes(value) for key, value in scope["headers"] if key == name), b"")


def _no_body() -> _Receive:
    """Tells Django that the body is empty, and never of a disconnect, at which it would abandon the view."""
    messages: asyncio.Queue[_Message] = asyncio.Queue()
    messages.put_nowait({"type": "http.request", "body": b"", "more_body": False})
    return messages.get


async def _stream(application: _Application, scope: _Scope, receive: _Receive, send: _Send) -> None:
    # The first read sends "100 Continue", which a request that is going to be refused should not get.
    body = LiveBody(receive, read_ahead=not _header(scope, b"expect"))
    try:
        await application({**scope, SCOPE_KEY: body}, _no_body(), send)
    finally:
        body.close()


async def _refuse_when_disk_is_full(
    application: _Application, scope: _Scope, receive: _Receive, send: _Send
) -> None:
    """Django writes a large body to a temporary file before any view or middleware could answer for it."""
    answered = False

    async def noting(message: _Message) -> None:
        nonlocal answered
        answered = True
        await send(message)

    try:
        await application(scope, receive, noting)
    except OSError as error:
        if answered:
            raise
        from agora_agent.api.refusals import refusal_response
        from agora_agent.stores.base import no_room

        response = refusal_response(no_room(error))
        headers = [(b"content-type", b"application/json"), (b"connection", b"close")]
        await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
        await send({"type": "http.response.body", "body": response.content})


async def _limit_body(application: _Application, scope: _Scope, receive: _Receive, send: _Send) -> None:
    """The view refuses by Content-Length, so its answer has the host's CORS headers and log line."""
    limit, announced = await _multipart_limit(), _header(scope, b"content-length")
    if announced.isdigit():
        return await application(scope, _no_body() if int(announced) > limit else receive, send)
    headers, received, rest = list(scope["headers"]), 0, receive

    async def counting() -> _Message:
        nonlocal received, rest
        message = await rest()
        received += len(message.get("body", b""))
        if message["type"] == "http.request" and (received > limit or not message.get("more_body")):
            # Django looks at the headers only once it has the body.
            headers.append((b"content-length", b"%d" % received))
            if message.get("more_body"):
                rest = _no_body()
                return await rest()
        return message

    return await application({**scope, "headers": headers}, counting, send)


async def _multipart_limit() -> int:
    from agora_agent._internal.database import releasing_connections
    from agora_agent.api.bodies import ENVELOPE_BYTES
    from agora_agent.conf import agent_settings
    from agora_agent.stores import MediaStore
    from agora_agent.stores.current import upload_limits

    settings = agent_settings().attachments
    if settings is None:
        return 0
    if settings.backend is MediaStore:
        return settings.max_bytes + ENVELOPE_BYTES
    # A host's `describe` may use the ORM.
    limits = await sync_to_async(releasing_connections()(upload_limits), thread_sensitive=False)()
    return limits.max_bytes + ENVELOPE_BYTES


async def _lifespan(application: _Application, scope: _Scope, receive: _Receive, send: _Send) -> None:
    """Django refuses lifespan, so it is answered here. An application that speaks it still gets it."""
    speaks_lifespan = False

    async def draining() -> _Message:
        nonlocal speaks_lifespan
        speaks_lifespan = True
        message = await receive()
        if message["type"] == "lifespan.shutdown":
            from agora_agent.chat import drain

            await asyncio.to_thread(drain)
        return message

    try:
        await application(scope, draining, send)
    except Exception:
        if speaks_lifespan:
            raise
    if not speaks_lifespan:
        for phase in ("startup", "shutdown"):
            await draining()
            await send({"type": f"lifespan.{phase}.complete"})
