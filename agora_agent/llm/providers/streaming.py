"""One request to a provider, as a stream that may not fall silent."""

import asyncio
import random
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any, cast

from pydantic_ai import RunContext, exceptions
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ModelSettings

from agora_agent._internal.redaction import scrub
from agora_agent._internal.workarounds import allow_blocking_streams, cannot_stream
from agora_agent.llm.providers.endpoints import default_settings
from agora_agent.llm.providers.wire_formats import members, wire_format

_BLOCKING_STREAMS = 1000
# A shorter key is a stand-in, such as "ollama", and may be a word of the message.
_LEAST_KEY_CHARS = 8
# While a model thinks unseen, these send only pings, which their SDKs drop.
_PINGING_WIRES = ("anthropic", "anthropic-cloud", "openai-chat")
# Google's SDK makes no retries unless told to, and then ignores how long it is asked to wait.
_WIRES_WITHOUT_RETRIES, _RETRIES, _LONGEST_RETRY_SECONDS = ("gemini", "vertex"), 2, 60
_PASSING_FAULTS = (
    exceptions.ModelConnectionError,
    exceptions.ModelRateLimitError,
    exceptions.ModelServerError,
    exceptions.ModelUnavailableError,
)


class IdleTimeout:
    """Times the provider alone. Tools, rendering and summaries happen while it is paused."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._timeout: asyncio.Timeout | None = None
        self._is_delegated = False

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(None) as self._timeout:
                yield
        except (TimeoutError, exceptions.ModelTimeoutError) as error:
            if not (
                isinstance(error, exceptions.ModelTimeoutError) or (self._timeout and self._timeout.expired())
            ):
                raise
            raise TimeoutError(
                f'The model sent nothing for {self.seconds} s. Its "TIMEOUT" setting is the limit.'
            ) from None
        finally:
            self._timeout = None

    def restart(self) -> None:
        if not self._is_delegated:
            self._expire_at(asyncio.get_running_loop().time() + self.seconds)

    def pause(self) -> None:
        self._is_delegated = False
        self._expire_at(None)

    def delegate(self) -> None:
        """Leaves the rest of this request to the HTTP client's read timeout, which sees pings too."""
        self._is_delegated = True
        self._expire_at(None)

    def _expire_at(self, when: float | None) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(when)


@asynccontextmanager
async def open_stream(
    model: Model,
    messages: list[ModelMessage],
    settings: Mapping[str, Any],
    parameters: ModelRequestParameters,
    api_key: str | None,
    idle_timeout: IdleTimeout,
    context: RunContext[Any] | None = None,
) -> AsyncIterator[StreamedResponse]:
    """A model that cannot stream is asked for its whole answer."""
    allow_blocking_streams(_BLOCKING_STREAMS)
    merged = cast(ModelSettings, default_settings(model) | dict(settings))
    chain = members(model)
    if sends_pings := all(wire_format(each) in _PINGING_WIRES for each in chain):
        merged.setdefault("timeout", idle_timeout.seconds)
        if all(each.system == "openrouter" for each in chain):
            # Its pings come before the first chunk, which opening the stream waits for.
            idle_timeout.delegate()
    if all(
        wire_format(each) == "bedrock" and "thinking_summary" not in (each.settings or ()) for each in chain
    ):
        # Converse has no pings. Summaries cost no more tokens, and keep a thinking model from silence.
        merged.setdefault("thinking_summary", True)
    async with AsyncExitStack() as stack:
        stack.enter_context(_keys_hidden(model, api_key))
        try:
            stream = await _with_retries(
                lambda: stack.enter_async_context(
                    model.request_stream(messages, merged, parameters, context)
                ),
                _RETRIES if wire_format(model) in _WIRES_WITHOUT_RETRIES else 0,
            )
        except Exception as error:
            if not cannot_stream(error):
                raise
            whole = await model.request(messages, merged, parameters)
            stream = CompletedStreamedResponse(whole, model_request_parameters=parameters, replay_events=True)
        if sends_pings:
            idle_timeout.delegate()
        yield stream


async def _with_retries(send: Callable[[], Awaitable[StreamedResponse]], retries: int) -> StreamedResponse:
    for attempt in range(retries):
        try:
            return await send()
        except _PASSING_FAULTS as error:
            if (error.retry_after or 0) > _LONGEST_RETRY_SECONDS:
                raise
            await asyncio.sleep(error.retry_after or 2**attempt * random.uniform(0.375, 0.5))
    return await send()


@contextmanager
def _keys_hidden(model: Model, configured: str | None) -> Iterator[None]:
    """Some servers repeat a key that they refuse, and errors go to logs, traces and spans."""
    try:
        yield
    except Exception as error:
        # With its causes: the SDK's own error says the same, and one about a malformed header quotes it.
        said = "".join(traceback.format_exception(error)) + str(getattr(error, "body", ""))
        for each in members(model):
            key = getattr(getattr(each, "client", None), "api_key", None) or configured
            if isinstance(key, str) and len(key := key.strip()) >= _LEAST_KEY_CHARS and key in said:
                scrub(error, key)
        raise
