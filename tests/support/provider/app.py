"""The provider as an ASGI application. A wire's routes are under `/<wire>`."""

import asyncio
import http.client
import json
import re
import time
from urllib.parse import urlsplit

import filetype

from tests.support.provider.limits import Refusal, check_parts, check_size
from tests.support.provider.request import Request
from tests.support.provider.script import Script
from tests.support.provider.transcription import ROUTE, Transcriptions
from tests.support.provider.wires import ALL_WIRES

_PING_SECONDS = 0.1


class App(Script):
    def __init__(self, record=True, enforce=True):
        """For load tests: `record=False` keeps only `stats`; `enforce=False` opens and fetches no file."""
        super().__init__()
        self.requests, self.transcriptions = [], Transcriptions()
        self._record, self._enforce = record, enforce
        self._stats = {"requests": 0, "refused": 0, "hung_up": 0, "active": 0, "max_overlap": 0}
        self._errors = []

    @property
    def stats(self):
        """Counts of requests: in all, refused, hung up, open now, and the most that were open at once."""
        return dict(self._stats)

    async def __call__(self, scope, receive, send):
        if scope["path"] == "/stats":
            return await _send_json(send, 200, self.stats)
        try:
            raw = await _read_body(receive)
            if raw is not None and scope["path"] == ROUTE:
                status, body = self.transcriptions.answer(dict(scope["headers"]), raw)
                await _send_json(send, status, body, {"retry-after-ms": "1"})
            elif raw is not None:
                await self._serve(_read_request(scope, raw), receive, send)
        except Exception as error:
            self._errors.append(error)  # A fault here or in a test's callable must not pass for a 500.
            raise

    async def _serve(self, request, receive, send):
        stats = self._stats
        stats["requests"] += 1
        stats["active"] += 1
        stats["max_overlap"] = max(stats["max_overlap"], stats["active"])
        if self._record:
            self.requests.append(request)
        answer = asyncio.create_task(self._answer(request, send))
        hang_up = asyncio.create_task(receive())
        try:
            await asyncio.wait([answer, hang_up], return_when=asyncio.FIRST_COMPLETED)
            if answer.done():
                answer.result()
            elif request.ended_at is None:
                request.hung_up = True
                stats["hung_up"] += 1
        finally:
            answer.cancel()
            hang_up.cancel()
            self._end(request)

    def _end(self, request):
        """Called before the last bytes go, so a client's next request never seems to overlap this one."""
        if request.ended_at is None:
            self._stats["active"] -= 1
            request.ended_at = time.monotonic()

    async def _answer(self, request, send):
        wire, request.tokenizer = ALL_WIRES[request.wire], self.tokenizer
        try:
            self._raise_failure(request)
            if self._enforce and request.media:
                await asyncio.to_thread(self._check, wire, request)
            elif self._enforce:
                self._check(wire, request)
            self._raise_refusal(request)
        except Refusal as refusal:
            await self._refuse(wire, request, refusal, send)
        else:
            await self._stream(wire, request, self._plan(request), send)

    def _check(self, wire, request):
        limits = self._limits_of(wire)
        check_size(request, limits)
        wire.check(request)
        _check_calls(request)
        for part in request.media:
            if part.url and (self.refuse_urls or not limits.urls or not _fetch(part)):
                raise Refusal("fetch", url=part.url)
        check_parts(request, limits)

    async def _refuse(self, wire, request, refusal, send):
        wording = wire.wording.get(refusal.rule, wire.wording["other"])
        request.error = refusal.facts.get("message") or wording.format(rule=refusal.rule, **refusal.facts)
        request.status = wire.statuses.get(refusal.rule, refusal.status)
        self._stats["refused"] += 1
        self._end(request)
        body, headers = wire.error(request.status, request.error, refusal.rule)
        # OpenAI's and Anthropic's SDKs obey this header, which keeps their retries quick.
        await _send_json(send, request.status, body, {**headers, "retry-after-ms": "1"})

    async def _stream(self, wire, request, plan, send):
        async def write(data, more=True):
            await send({"type": "http.response.body", "body": data, "more_body": more})

        if plan.silent_after == 0:
            await asyncio.Event().wait()
        request.status = 200
        await _send_head(send, 200, {"content-type": wire.content_type})
        await write(wire.opening(request))
        for _ in range(round(self.hidden_thinking / _PING_SECONDS)):
            await asyncio.sleep(_PING_SECONDS)
            await write(wire.ping)
        if request.thought:
            await write(wire.reasoning(request))
        for count, text in enumerate([*plan.chunks, None]):
            if count == plan.cut_after:
                return  # The server closes a connection whose response is unfinished.
            if count == plan.silent_after:
                await asyncio.Event().wait()
            while count == plan.hold_after and not self._released.is_set():
                await asyncio.sleep(max(0.01, self._stats["active"] / 2000))
            if text is not None:
                if count and plan.delay:
                    await asyncio.sleep(plan.delay)
                data = wire.chunk(request, text)
                request.sent.append(text)
                await write(data)
        self._end(request)
        calls = b"".join(wire.call(request, *numbered) for numbered in enumerate(request.made_calls))
        await write(calls + (b"" if request.ending == "" else wire.closing(request)), more=False)


def _read_request(scope, raw):
    name = scope["path"].split("/")[1]
    wire = ALL_WIRES[name]
    route = re.fullmatch(f"/{name}{wire.base_path}{wire.route}", scope["path"])
    if route is None:
        raise LookupError(f"The provider serves only streaming calls, not {scope['path']}")
    body = json.loads(raw)
    system, messages = wire.read(body)
    headers = {key.decode(): value.decode() for key, value in scope["headers"]}
    model = route.groupdict().get("model") or body["model"]
    return Request(name, model, system, messages, len(raw), body, headers, tools=wire.tools(body))


def _check_calls(request):
    """Each call is answered once, before the model speaks again."""
    waiting = []
    for message in request.messages:
        for part in message.parts:
            if part.kind == "call":
                waiting.append(part.call_id)
            elif part.kind == "result":
                if part.call_id not in waiting:
                    raise Refusal("result_without_call")
                waiting.remove(part.call_id)
            elif waiting and message.role == "user" and not message.results:
                raise Refusal("call_without_result")
    if waiting:
        raise Refusal("call_without_result")


def _fetch(part):
    """Download a part's URL into it; false if that fails.

    Only a loopback URL is fetched, with no proxy and no redirect. Any other passes, with no bytes.
    """
    url = urlsplit(part.url)
    if url.hostname not in ("127.0.0.1", "localhost"):
        return True
    connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    connection = connect("127.0.0.1", url.port, timeout=30)
    try:
        connection.request("GET", url._replace(scheme="", netloc="").geturl(), headers={"Host": url.netloc})
        with connection.getresponse() as response:
            if response.status != 200:
                return False
            part.data = response.read()
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()
    part.media_type = part.media_type or filetype.guess_mime(part.data) or response.headers.get_content_type()
    return True


async def _read_body(receive):
    """None if the client left first."""
    chunks = []
    while (message := await receive())["type"] == "http.request":
        chunks.append(message["body"])
        if not message["more_body"]:
            return b"".join(chunks)
    return None


async def _send_head(send, status, headers):
    pairs = [(key.encode(), value.encode()) for key, value in headers.items()]
    await send({"type": "http.response.start", "status": status, "headers": pairs})


async def _send_json(send, status, body, headers=None):
    await _send_head(send, status, {"content-type": "application/json", **(headers or {})})
    await send({"type": "http.response.body", "body": json.dumps(body).encode()})
