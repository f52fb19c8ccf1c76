"""A bare view that streams a pydantic-ai Agent. The client sends the history, and nothing is stored."""

import asyncio
import json
import queue
import threading
from collections.abc import AsyncIterator, Iterator
from functools import cache
from typing import Any

from django.conf import settings
from django.core.files.storage import default_storage
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework.authentication import TokenAuthentication


@csrf_exempt
def chat(request: HttpRequest) -> HttpResponse | StreamingHttpResponse:
    if not TokenAuthentication().authenticate(request):
        return HttpResponse(status=401)
    events = _events(json.loads(request.body))
    content = events if isinstance(request, ASGIRequest) else _from_loop(events)
    return StreamingHttpResponse(content, content_type="text/event-stream")


async def _events(messages: list[dict[str, Any]]) -> AsyncIterator[str]:
    from pydantic_ai import messages as pai

    history: list[pai.ModelMessage] = []
    for message in messages:
        content = message["content"]
        if message["role"] == "assistant":
            history.append(pai.ModelResponse([pai.TextPart(content)]))
            continue
        # On the loop's one thread, so S3Storage keeps its session under ASGI too.
        if (key := message.get("image")) and settings.AGORA_AGENT["MODEL"]["DELIVERY"] == "url":
            content = [content, pai.ImageUrl(default_storage.url(key), media_type="image/jpeg")]
        elif key:
            with default_storage.open(key) as file:
                content = [content, pai.BinaryContent(file.read(), media_type="image/jpeg")]
        history.append(pai.ModelRequest([pai.UserPromptPart(content)]))
    async with _agent().run_stream_events(message_history=history) as events:
        async for event in events:
            match event:
                case (
                    pai.PartStartEvent(part=pai.TextPart(content=text))
                    | pai.PartDeltaEvent(delta=pai.TextPartDelta(content_delta=text))
                ) if text:
                    yield f"data: {json.dumps({'kind': 'text', 'text': text})}\n\n"


@cache
def _agent() -> Any:
    import pydantic_ai
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = settings.AGORA_AGENT["MODEL"]
    provider = OpenAIProvider(base_url=model["BASE_URL"], api_key=model["API_KEY"])
    # The banner would start a check for updates.
    pydantic_ai.BANNER_ENABLED = False
    return pydantic_ai.Agent(OpenAIChatModel(model["NAME"].partition(":")[2], provider=provider))


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Under WSGI one loop serves every request, so the model's client and connections are kept."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _from_loop(events: AsyncIterator[str]) -> Iterator[str]:
    arrived: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    async def relay() -> None:
        try:
            async for event in events:
                arrived.put(event)
        finally:
            arrived.put(None)

    relaying = asyncio.run_coroutine_threadsafe(relay(), _loop())
    yield from iter(arrived.get, None)
    relaying.result()
