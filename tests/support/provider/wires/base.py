import hashlib
import json
from abc import ABC, abstractmethod

from tests.support.provider.limits import Limits, Refusal
from tests.support.provider.request import Cited, Part

SIGNATURE = "c2lnbmVk"  # How the signature of every thought begins.
STALE_THINKING = (
    "messages.{m}.content.0: Invalid `signature` in `thinking` block. "
    "The block is bound to a different conversation."
)


class Wire(ABC):
    """One wire format: how to read a request, stream an answer and word a refusal.

    The wording follows errors that users have published. It was not checked against a live API, and a
    rule with no known wording gets the wire's general one, so nothing should depend on exact words.
    """

    model_name: str  # For pydantic-ai, prefix included.
    base_path = ""
    route: str  # A pattern for the path after `base_path`. It may capture `model`.
    content_type = "text/event-stream"
    limits: Limits
    wording: dict[str, str]  # By rule; "other" is the general one.
    ping = b": keep-alive\n\n"  # What it sends while the model thinks unseen.
    statuses: dict[str, int] = {}  # By rule, where it is not 400.

    @abstractmethod
    def read(self, body):
        """The system text and the messages."""

    @abstractmethod
    def tools(self, body):
        """The names of the tools on offer."""

    def check(self, request):  # noqa: B027
        """Raise `Refusal` for a rule that only this wire has."""

    @abstractmethod
    def error(self, status, message, rule):
        """The JSON body and the headers of a refusal."""

    def opening(self, request):
        return b""

    @abstractmethod
    def reasoning(self, request):
        """`request.thought`, between the opening and the answer."""

    @abstractmethod
    def chunk(self, request, text):
        """One piece of the answer. `request.sent` holds those before it."""

    @abstractmethod
    def call(self, request, number, call):
        """A tool call, after the text. Its id is the same in every answer, as some servers' are."""

    @abstractmethod
    def closing(self, request): ...


def bound_signature(request, before=None):
    """Of a thought that follows the request's system prompt, its tools and its first `before` messages."""
    messages = [[(p.kind, p.text, p.data) for p in message.parts] for message in request.messages[:before]]
    return SIGNATURE + hashlib.sha256(repr((request.system, request.tools, messages)).encode()).hexdigest()


def check_bound_thinking(request):
    for index, message in enumerate(request.messages):
        if any(signature != bound_signature(request, index) for signature in message.signatures):
            raise Refusal("stale_thinking", m=index)


def starts_block(request, piece):
    """For Claude, which gives a piece that it cites a block of its own. It counts the blocks too."""
    starts = not request.sent or is_cited(request, request.sent[-1]) or is_cited(request, piece)
    request.text_blocks += starts
    return starts


def last_block(request):
    return bool(request.thought) + max(0, request.text_blocks - 1)


def is_cited(request, piece):
    return isinstance(piece, Cited) and any(file.is_citable for file in request.files[piece.document :][:1])


def frame(data):
    return f"data: {json.dumps(data)}\n\n".encode()


def typed_frame(kind, **data):
    return f"event: {kind}\n".encode() + frame({"type": kind, **data})


def result_parts(parts, call_id):
    """A tool's result, followed by the files in it."""
    parts = list(parts)
    text = "\n".join(part.text for part in parts if part.kind == "text")
    return [Part("result", text, call_id=call_id), *(part for part in parts if part.kind != "text")]


def blocks(content):
    """Content that may be a bare string, as a list of blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []
