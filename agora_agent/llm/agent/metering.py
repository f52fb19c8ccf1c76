"""Sends each request of a run, counts it for the ledger and traces it."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from uuid import UUID, uuid4

from django.utils import timezone
from pydantic_ai import RunContext
from pydantic_ai import messages as pai
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.usage import RequestUsage

from agora_agent._internal.logs import logger
from agora_agent._internal.redaction import describe
from agora_agent._internal.times import iso
from agora_agent.content import default_token_counter
from agora_agent.llm.agent.traces import trace
from agora_agent.llm.delivery.render import RenderedFile
from agora_agent.llm.job import Job, Journal, ModelCall, Payer
from agora_agent.llm.messages import storable, text_of
from agora_agent.llm.providers.chat_model import ChatModel
from agora_agent.llm.providers.costs import price_of
from agora_agent.llm.providers.streaming import IdleTimeout, open_stream
from agora_agent.llm.providers.wire_formats import author_of, cut_by

# What a quota holds back for a call's output, unless the model has a `max_tokens`.
_LONGEST_OUTPUT_TOKENS = 32_000


@dataclass
class Request:
    purpose: Literal["answer", "summary", "search"]
    # A host's agent may move an attempt to another than the turn began with.
    model: Model
    messages: list[pai.ModelMessage]
    settings: Mapping[str, Any]
    estimated_tokens: int
    parameters: ModelRequestParameters = field(default_factory=ModelRequestParameters)
    # The messages with references in place of these files.
    traced: Sequence[pai.ModelMessage] = ()
    files: Sequence[RenderedFile] = ()
    id: UUID = field(default_factory=uuid4)
    stream: StreamedResponse | None = None
    response: pai.ModelResponse | None = None
    outcome: Literal["completed", "truncated", "cancelled", "failed"] = "failed"
    # For the trace, as they become known.
    facts: dict[str, Any] = field(default_factory=dict)


class Meter:
    """A run makes one request at a time. Ending one never waits, so that a cancelled run can do it."""

    def __init__(self, job: Job, journal: Journal, model: ChatModel) -> None:
        self._job, self._journal, self._model = job, journal, model
        self._payer = Payer.of(job.turn.actor)
        # The name of the model that was last asked for the answer.
        self.answering = model.name
        self._current: Request | None = None
        self._began = 0.0
        self._ended: list[Request] = []
        self._reporting: asyncio.Task[ModelCall | None] | None = None

    @asynccontextmanager
    async def open(
        self, request: Request, idle_timeout: IdleTimeout, context: RunContext[Any] | None = None
    ) -> AsyncIterator[StreamedResponse]:
        """Raises `AgentError` if the quota is spent. The caller tells `end` how the request went."""
        earlier = self._current and self._current.stream and self._current.stream.get()
        self.end(earlier if earlier and earlier.state == "suspended" else None)
        if self._payer.quota:
            await self.report()
            tokens = request.estimated_tokens
            call = ModelCall(request.id, self.answering, request.purpose, "running", tokens, estimated=True)
            output = self._model.settings.settings.get("max_tokens") or _LONGEST_OUTPUT_TOKENS
            # The provider may count the input at twice our estimate.
            await self._journal.reserve_usage(call, self._payer, margin=tokens + output)
        request.facts["startedAt"] = iso(timezone.now())
        self._current, self._began = request, time.monotonic()
        idle_timeout.restart()
        key = self._model.settings.api_key
        async with open_stream(
            request.model, request.messages, request.settings, request.parameters, key, idle_timeout, context
        ) as request.stream:
            yield request.stream

    async def ask(self, purpose: Literal["summary", "search"], instructions: str, prompt: str) -> str:
        """A call to the turn's model that the person does not see."""
        model, settings = self._model.model, self._model.settings
        messages: list[pai.ModelMessage] = [
            pai.ModelRequest([pai.SystemPromptPart(instructions), pai.UserPromptPart(prompt)])
        ]
        tokens, idle_timeout = default_token_counter(instructions + prompt), IdleTimeout(settings.timeout)
        request = Request(purpose, model, messages, settings.settings, tokens, traced=messages)
        try:
            async with idle_timeout.watching(), self.open(request, idle_timeout) as stream:
                async for _ in stream:
                    idle_timeout.restart()
                    self.heard()
        except Exception as error:
            self.end(error)
            raise
        self.end(response := stream.get())
        await self.report()
        if reason := cut_by(response, model):
            raise ValueError(f"The model's {purpose} was cut short: {reason}.")
        return str(storable(response.text or "")).strip()

    def heard(self) -> None:
        if self._current:
            self._current.facts.setdefault("firstTokenMs", self._milliseconds())

    def end(self, result: pai.ModelResponse | BaseException | None = None) -> None:
        request, self._current = self._current, None
        if request is None:
            return
        request.facts["durationMs"] = self._milliseconds()
        # Its own stream's: after a pause, pydantic-ai's response adds up several requests.
        request.response = request.stream.get() if request.stream else None
        if isinstance(result, pai.ModelResponse):
            request.outcome = "completed"
            if reason := cut_by(result, request.model):
                request.outcome, request.facts["finishReason"] = "truncated", reason
        elif isinstance(result, Exception):
            request.facts["error"] = describe(result)
        elif result is not None:
            request.outcome = "cancelled"
        if request.purpose == "answer":
            self.answering = self._name_of(request)
        self._ended.append(request)

    async def report(self) -> ModelCall | None:
        """Records the requests that have ended, and gives the last."""
        if self._reporting is None or self._reporting.done():
            self._reporting = asyncio.create_task(self._report())
        # A stop must not lose a call that was paid for.
        return await asyncio.shield(self._reporting)

    async def _report(self) -> ModelCall | None:
        call = None
        while self._ended:
            call = await self._job.off_loop(self._counted, self._ended.pop(0))
            try:
                await self._journal.record_usage(call, self._payer)
            except Exception as error:
                logger.error("A model call of run %s was not counted: %s", self._job.run_id, error)
        return call

    def _milliseconds(self) -> int:
        return round((time.monotonic() - self._began) * 1000)

    def _name_of(self, request: Request) -> str:
        author = author_of(request.response or pai.ModelResponse([]), request.model)
        return self._model.name if author is self._model.model else author.model_name

    def _counted(self, request: Request) -> ModelCall:
        response = request.response or pai.ModelResponse([], model_name=request.model.model_name)
        usage = response.usage
        # A refused request is free. One that the provider began on is not, however it ended.
        is_charged = request.outcome != "failed" or bool(response.parts)
        # Polling for a response that runs in the background is free, and the last poll has its count.
        is_charged &= response.state != "suspended"
        is_partial = (
            request.outcome in ("cancelled", "failed") or request.facts.get("finishReason") == "error"
        )
        if estimated := is_charged and (is_partial or not usage.input_tokens):
            written = default_token_counter("".join(map(text_of, response.parts)))
            usage = RequestUsage(
                input_tokens=usage.input_tokens or request.estimated_tokens,
                output_tokens=max(usage.output_tokens, written),
                cache_read_tokens=usage.cache_read_tokens,
                cache_write_tokens=usage.cache_write_tokens,
            )
        call = ModelCall(
            request.id,
            self._name_of(request),
            request.purpose,
            request.outcome,
            usage.input_tokens,
            usage.output_tokens,
            usage.cache_read_tokens,
            price_of(replace(response, usage=usage)),
            estimated,
        )
        trace(self._job, request, call)
        return call
