"""One request to a provider, as a stream that may not fall silent. Slow to import."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from anyio.to_thread import current_default_thread_limiter
from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ModelSettings

# boto3 blocks one of anyio's threads for each open stream, and the default of 40 would make the rest wait.
_BLOCKING_STREAMS = 1000


class Silence:
    """Times the provider alone. Tools, rendering and summaries happen while it is paused."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._timeout: asyncio.Timeout | None = None

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(None) as self._timeout:
                yield
        except TimeoutError:
            if not (self._timeout and self._timeout.expired()):
                raise
            raise TimeoutError(
                f'The model sent nothing for {self._seconds} s. Its "TIMEOUT" setting is the limit.'
            ) from None
        finally:
            self._timeout = None

    def restart(self) -> None:
        self._expire_at(asyncio.get_running_loop().time() + self._seconds)

    def pause(self) -> None:
        self._expire_at(None)

    def _expire_at(self, when: float | None) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(when)


@asynccontextmanager
async def open_stream(
    model: Model,
    messages: list[ModelMessage],
    settings: ModelSettings | None,
    parameters: ModelRequestParameters,
    context: RunContext[Any] | None = None,
) -> AsyncIterator[StreamedResponse]:
    """A model that cannot stream is asked for its whole answer."""
    limiter = current_default_thread_limiter()
    limiter.total_tokens = max(limiter.total_tokens, _BLOCKING_STREAMS)
    async with AsyncExitStack() as stack:
        try:
            stream = await stack.enter_async_context(
                model.request_stream(messages, settings, parameters, context)
            )
        except (NotImplementedError, AssertionError) as error:
            # The assertion is `FunctionModel`'s. Other words are about something else, such as a file's type.
            if "stream" not in (str(error) or "stream").lower():
                raise
            whole = await model.request(messages, settings, parameters)
            stream = CompletedStreamedResponse(whole, model_request_parameters=parameters, replay_events=True)
        yield stream
