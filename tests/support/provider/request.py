"""What the provider received, in the same shape for every wire format."""

import base64
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.support.provider.tokens import by_length


@dataclass
class Part:
    kind: str  # text, image, file, audio, video, call, result or thought
    text: str = ""
    media_type: str | None = None
    name: str | None = None
    url: str | None = None  # Set only when the provider was asked to fetch it.
    data: bytes | None = field(default=None, repr=False)  # Inline or fetched.
    call_id: str | None = None  # Of a call or a result. Their `text` is the arguments' JSON, or the result.
    signature: str | None = None  # Of a thought.
    is_citable: bool = False

    @classmethod
    def from_base64(cls, kind, encoded, media_type, name=None):
        # Google's SDK writes the URL-safe alphabet.
        return cls(kind, media_type=media_type, name=name, data=base64.b64decode(encoded, altchars="-_"))

    @classmethod
    def from_url(cls, kind, url, name=None):
        if not url.startswith("data:"):
            return cls(kind, name=name, url=url)
        media_type, encoded = url.removeprefix("data:").split(";base64,", 1)
        return cls.from_base64(kind, encoded, media_type, name)


@dataclass
class Call:
    """A tool call for the provider to make."""

    name: str
    args: dict = field(default_factory=dict)


class Cited(str):
    """A piece of the answer that Claude backs with a document, if the request lets it cite that one."""

    def __new__(cls, text, quote, page=1, document=0):
        made = super().__new__(cls, text)
        made.quote, made.page, made.document = quote, page, document
        return made


class _HasParts:
    @property
    def text(self):
        """The text parts, joined by newlines."""
        return "\n".join(part.text for part in self._of_kind("text"))

    @property
    def media(self):
        return self._of_kind("image", "file", "audio", "video")

    @property
    def images(self):
        return self._of_kind("image")

    @property
    def files(self):
        return self._of_kind("file")

    @property
    def calls(self):
        return self._of_kind("call")

    @property
    def results(self):
        return self._of_kind("result")

    @property
    def signatures(self):
        return [part.signature for part in self.parts if part.signature]

    @property
    def urls(self):
        return [part.url for part in self.parts if part.url]

    def _of_kind(self, *kinds):
        return [part for part in self.parts if part.kind in kinds]


@dataclass
class Message(_HasParts):
    role: str  # user or assistant. A tool's result is the user's.
    parts: list[Part]


@dataclass
class Request(_HasParts):
    wire: str
    model: str
    system: str
    messages: list[Message]
    size: int  # Of the body, in bytes.
    body: dict = field(repr=False)
    headers: dict = field(repr=False)
    status: int | None = None  # None until the provider answers.
    error: str | None = None  # The message of a refusal.
    sent: list[str] = field(default_factory=list)  # The answer's chunks, so far.
    text_blocks: int = 0  # How many of them began a block, on a wire that has blocks.
    thought: str = ""  # The reasoning sent before the answer.
    filtered: bool = False  # Answered with nothing, as a content filter does.
    tools: list[str] = field(default_factory=list)  # The names of those on offer.
    made_calls: list[Call] = field(default_factory=list)  # Sent after the answer's text.
    ending: str | None = None  # The wire's own word for why the answer ended, where it is not the usual.
    hung_up: bool = False  # The client left before the answer's end.
    tokenizer: Callable = by_length
    cached_tokens: int = 0  # Read from the prompt cache, on the wires that have breakpoints.
    started_at: float = field(default_factory=time.monotonic)
    ended_at: float | None = None

    @property
    def parts(self):
        return [part for message in self.messages for part in message.parts]

    @property
    def last_user(self):
        return next(message for message in reversed(self.messages) if message.role == "user")

    @property
    def input_tokens(self):
        """What the provider reports as usage. Output tokens are the number of chunks."""
        results = "".join(part.text for part in self.results)
        return 1 + self.tokenizer(self.system + self.text + results) + 100 * len(self.media)
