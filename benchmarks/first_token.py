"""Time to the first token with 20 messages and 3 images of history, beside a bare view with an Agent."""

import json
import time
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from benchmarks.inputs import conversation, photo
from benchmarks.results import Comparison, Result, in_turn, require
from benchmarks.rig import Connection, Rig, settle
from tests.support import sse
from tests.support.provider import Provider
from tests.support.site import WebServer

_QUESTION = {"role": "user", "content": "And what is the total?"}
_WITH_IMAGE = (0, 8, 16)
_DELIVERIES = {"url": "images by S3 URL", "inline": "images inline from disk"}
_KEY_FOR_MODELS = """
    select coalesce(nullif(copy.key, ''), media.key) from agora_agent_media media
    left join agora_agent_rendition copy on copy.media_id = media.id and copy.kind = 'model'
    where media.id = %s
"""


def row(rig: Rig) -> Iterator[Result]:
    rounds, warm_up = rig.size((61, 5), quick=(2, 1))
    for delivery, described in _DELIVERIES.items():
        with (
            Provider(enforce=False) as provider,
            rig.site(on_s3=delivery == "url", MODEL=provider.model(DELIVERY=delivery)) as site,
        ):
            for kind in ("gunicorn", "uvicorn"):
                server = site.serve(kind)
                fork_path, history = _converse(server, provider)
                with Connection(server, site.token()) as connection:
                    ask = partial(_ask, connection, provider)
                    ours = partial(_in_a_fork, connection, fork_path, ask)
                    baseline = partial(ask, "/baseline/chat", [*history, _QUESTION])
                    in_turn(warm_up, ours, baseline)
                    sides = in_turn(rounds, ours, baseline)
                server.close()
                requests = {request for side in sides for _, request in side}
                require(len(requests) == 1, "The model did not get the same request from both sides.")
                times = [[milliseconds for milliseconds, _ in side] for side in sides]
                yield Comparison(f"First token, {described}, {kind}", *times, "ms", time_at_most=1.5)


def _converse(server: WebServer, provider: Provider) -> tuple[str, list[dict[str, str]]]:
    """Holds the conversation. Returns the route that copies it, and the baseline's form of it."""
    alice, history = server.client(headers={"Accept": "application/json"}), conversation(20)
    turn: dict[str, Any] = {"threadId": None}
    for index in range(0, len(history), 2):
        send = {"threadId": turn["threadId"], "message": history[index]["content"], "attachments": []}
        if index in _WITH_IMAGE:
            file = ("photo.jpg", photo((1024, 768), seed=index))
            media_id = alice.post("attachments", files={"file": file}).raise_for_status().json()["mediaId"]
            send["attachments"] = [{"mediaId": media_id}]
            history[index]["image"] = server.site.sql(_KEY_FOR_MODELS, media_id)[0][0]
        provider.reply = history[index + 1]["content"]
        turn = alice.post("chat", json=send).raise_for_status().json()
    provider.reset()
    return f"/agent/threads/{turn['threadId']}/fork-from/{turn['message']['id']}", history


def _in_a_fork(connection: Connection, fork_path: str, ask: Any) -> Any:
    """So that every turn has the same history."""
    thread_id = json.loads(connection.send(fork_path, b"").read())["id"]
    return ask("/agent/chat", {"threadId": thread_id, "message": _QUESTION["content"]})


def _ask(connection: Connection, provider: Provider, path: str, body: Any) -> tuple[float, tuple[Any, ...]]:
    """Milliseconds to the first word, and what the model was sent."""
    encoded, first_word_at, answer = json.dumps(body).encode(), 0.0, ""
    settle()
    provider.requests.clear()
    started = time.perf_counter()
    with connection.send(path, encoded) as response:
        for frame in sse.parse(iter(response.read1, b"")):
            if frame.kind == "text":
                first_word_at = first_word_at or time.perf_counter()
                answer += frame.data["text"]
    require(answer == provider.reply, f"{path} answered {answer!r}.")
    (request,) = provider.requests
    require((len(request.messages), len(request.images)) == (21, 3), f"{path} left out some history.")
    # The app also names each image to the model, and each side signs its own URLs.
    texts = [message.parts[0].text for message in request.messages]
    images = [image.data or urlsplit(image.url).path for image in request.images]
    return (first_word_at - started) * 1000, (*texts, *images)
