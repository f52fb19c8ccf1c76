"""How a test tells the provider what to do."""

import re
import threading
from dataclasses import dataclass, replace
from functools import partial
from math import inf

from tests.support.provider.limits import Refusal
from tests.support.provider.request import Call
from tests.support.provider.tokens import PromptCache, by_length

OVERFLOWS = {
    "llama.cpp": "request ({actual} tokens) exceeds the available context size ({limit} tokens), try "
    "increasing it",
    "LM Studio": "Context size has been exceeded.",
}
_STEERING = re.compile(r"\[\[([^\[\]]*)\]\]")


@dataclass
class Plan:
    """One answer. The `_after` fields count chunks."""

    chunks: list[str]
    delay: float
    hold_after: float
    silent_after: float
    cut_after: float


class Script:
    """Set an attribute or call a method at any time; it applies from the next request.

    The last `[[...]]` in the last user message overrides them for one request, which also works when the
    provider is in another process: `[[chunks=50 delay=0.1]]` answers "1 ", "2 " ... "50 ". The other
    keys are `say=WORD`, `status=500`, `hold=N`, `silent=N` and `cut=N`, each after N chunks. `call=NAME`
    first calls that tool, with each `arg_KEY=VALUE` as an argument.
    """

    def __init__(self):
        self.reset()

    def reset(self):
        # Text, sent word by word; a list of chunks; or a callable(request) giving either. "" is no answer.
        # A `Call` among the chunks is a tool call, and a `Cited` has the provider's own citation.
        self.reply = "This is the answer."
        self.delay = 0.0  # Seconds before each chunk but the first.
        self.thought = ""  # Reasoning, sent before the answer.
        self.hidden_thinking = 0.0  # Seconds of nothing but pings, before the answer.
        self.filtered = None  # Bytes. A request that holds them gets a content filter's empty answer.
        self.ending = None  # A finish reason in the wire's own words. "" closes the stream without one.
        self.window = inf  # Input tokens. A request with more is refused.
        self.server = ""  # A key of `OVERFLOWS`, for a server with its own words for that refusal.
        self.tokenizer = by_length
        self._cache = PromptCache()
        self.text_only = False
        self.refuse_urls = False
        self._limits = {}
        self._failures = []
        self._refusals = []
        self._hold_after = self._silent_after = self._cut_after = inf
        self._released = threading.Event()

    def limit(self, **limits):
        """Override fields of `Limits` for every wire, such as `max_images=3`."""
        self._limits |= limits

    def fail(self, *statuses, times=1):
        """Answer the next calls with these statuses, each `times` times; `math.inf` lasts until `reset`.

        The SDKs retry a 429 or a 5xx by themselves, and each retry is a call.
        """
        self._failures += [[status, times] for status in statuses]

    def refuse(self, what, message=None, status=400):
        """Refuse a request if a file or its text holds the bytes `what`, or if `what(request)` is true."""
        self._refusals.append((what if callable(what) else partial(_holds, what), message, status))

    def hold(self, after=1):
        """Pause each answer after that many chunks, until `release`."""
        self._released.clear()
        self._hold_after = after

    def release(self):
        self._hold_after = inf
        self._released.set()

    def go_silent(self, after=0):
        """Send nothing more, with the connection open. After 0 chunks, not even the headers."""
        self._silent_after = after

    def cut(self, after=1):
        """Drop the connection in mid-answer."""
        self._cut_after = after

    def _limits_of(self, wire):
        return replace(wire.limits, **self._limits)

    def _raise_failure(self, request):
        status = int(_steering(request).get("status", 0))
        if not status and self._failures:
            failure = self._failures[0]
            status = failure[0]
            failure[1] -= 1
            if failure[1] <= 0:
                self._failures.pop(0)
        if status:
            raise Refusal(str(status), status)

    def _raise_refusal(self, request):
        if self.text_only and request.media:
            raise Refusal("text_only")
        if request.input_tokens > self.window:
            if words := OVERFLOWS.get(self.server):
                raise Refusal(
                    self.server, message=words.format(limit=self.window, actual=request.input_tokens)
                )
            raise Refusal("window", limit=self.window, actual=request.input_tokens)
        for matches, message, status in self._refusals:
            if matches(request):
                raise Refusal("refused", status, message=message)

    def _plan(self, request):
        steering = _steering(request)
        if self._enforce and request.wire in ("anthropic", "bedrock"):
            request.cached_tokens = self._cache.read_and_write(request)
        request.thought = self.thought
        request.filtered = bool(self.filtered) and _holds(self.filtered, request)
        if request.filtered:
            reply = ""
        elif "call" in steering and not _has_called(request):
            args = {key[4:]: value for key, value in steering.items() if key.startswith("arg_")}
            reply = [Call(steering["call"], args)]
        elif "chunks" in steering:
            reply = [f"{number} " for number in range(1, int(steering["chunks"]) + 1)]
        else:
            reply = steering.get("say", self.reply)
            reply = reply(request) if callable(reply) else reply
        pieces = re.findall(r"\S+\s*|\s+", reply) if isinstance(reply, str) else list(reply)
        request.made_calls = [piece for piece in pieces if isinstance(piece, Call)]
        request.ending = self.ending
        return Plan(
            chunks=[piece for piece in pieces if isinstance(piece, str)],
            delay=float(steering.get("delay", self.delay)),
            hold_after=float(steering.get("hold", self._hold_after)),
            silent_after=float(steering.get("silent", self._silent_after)),
            cut_after=float(steering.get("cut", self._cut_after)),
        )


def _holds(data, request):
    return any(data in (part.data or part.text.encode()) for part in request.parts)


def _has_called(request):
    last = [part for part in request.parts if part.kind == "result" or _STEERING.search(part.text)][-1]
    return last.kind == "result"


def _steering(request):
    users = [message for message in request.messages if message.role == "user"]
    users = [message for message in users if message.text or not message.results]
    found = _STEERING.findall(users[-1].text) if users else []
    return dict(re.findall(r"(\w+)=(\S+)", found[-1])) if found else {}
