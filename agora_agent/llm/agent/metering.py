"""Each request to a provider, counted for the ledger and traced."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal
from uuid import UUID, uuid4

from django.utils import timezone
from pydantic_ai import messages as pai
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.usage import RequestUsage

from agora_agent._internal.logs import logger
from agora_agent._internal.redaction import describe
from agora_agent.conf import agent_settings
from agora_agent.content import default_token_counter
from agora_agent.llm.agent.traces import content_of, delivery_of, written_by
from agora_agent.llm.concurrency import off_loop
from agora_agent.llm.delivery.render import RenderedFile
from agora_agent.llm.delivery.sources import SOURCES, merged
from agora_agent.llm.job import Job, Journal, ModelCall, Payer
from agora_agent.llm.messages import results_in, storable
from agora_agent.llm.providers.chat_model import ChatModel
from agora_agent.llm.providers.costs import price_of
from agora_agent.llm.providers.streaming import IdleTimeout, open_stream
from agora_agent.llm.providers.wire_formats import author_of, cut_by
from agora_agent.schemas.responses import Source
from agora_agent.tracing.sinks import emit, without_payloads

# What a quota holds back for a call's output, unless the model has a `max_tokens`.
_LONGEST_OUTPUT_TOKENS = 32_000


@dataclass
class Request:
    purpose: Literal["answer", "summary", "search"]
    # A host's agent may move an attempt to another than the turn began with.
    model: Model
    # With references in place of the files.
    messages: Sequence[ModelMessage]
    estimated_tokens: int
    instructions: str = ""
    files: Sequence[RenderedFile] = ()
    id: UUID = field(default_factory=uuid4)
    started_at: datetime = field(default_factory=timezone.now)
    started: float = field(default_factory=time.monotonic)
    stream: StreamedResponse | None = None
    response: ModelResponse | None = None
    outcome: Literal["completed", "truncated", "cancelled", "failed"] = "failed"
    # For the trace, as they become known.
    facts: dict[str, Any] = field(default_factory=dict)

    def time(self, key: str) -> None:
        if key not in self.facts:
            self.facts[key] = round((time.monotonic() - self.started) * 1000)


class Meter:
    """A run makes one request at a time. Ending one never waits, so that a cancelled run can do it."""

    def __init__(self, job: Job, journal: Journal, model: ChatModel) -> None:
        self._job, self._journal, self._model = job, journal, model
        self._payer = Payer.of(job.turn.actor)
        self.current: Request | None = None
        # The name of the model that was last asked for the answer.
        self.answering = model.name
        # What the requests that the model began to answer held of each file.
        self.sources: list[Source] = []
        self._ended: list[Request] = []
        self._reporting: asyncio.Task[tuple[int, int]] | None = None

    async def begin(self, request: Request) -> None:
        """Await it before each request. It raises `AgentError` if the quota is spent."""
        earlier = self.current and self.current.stream and self.current.stream.get()
        self.end(earlier if earlier and earlier.state == "suspended" else None)
        if self._payer.quota:
            await self.report()
            tokens = request.estimated_tokens
            call = ModelCall(request.id, self.answering, request.purpose, "running", tokens, estimated=True)
            output = self._model.settings.settings.get("max_tokens") or _LONGEST_OUTPUT_TOKENS
            # The provider may count the input at twice our estimate.
            await self._journal.reserve_usage(call, self._payer, margin=tokens + output)
        request.started_at, request.started = timezone.now(), time.monotonic()
        self.current = request

    def heard(self) -> None:
        if self.current:
            self.current.time("firstTokenMs")

    def end(self, result: ModelResponse | BaseException | None = None) -> None:
        request, self.current = self.current, None
        if request is None:
            return
        request.time("durationMs")
        # Its own stream's: after a pause, pydantic-ai's response adds up several requests.
        request.response = request.stream.get() if request.stream else None
        if isinstance(result, ModelResponse):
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

    async def report(self) -> tuple[int, int]:
        """Records the requests that have ended. Gives the input and output tokens of the last."""
        if self._reporting is None or self._reporting.done():
            self._reporting = asyncio.create_task(self._report())
        # A stop must not lose a call that was paid for.
        return await asyncio.shield(self._reporting)

    async def _report(self) -> tuple[int, int]:
        tokens = (0, 0)
        while self._ended:
            call = await off_loop(self._job.executor, self._counted, self._ended.pop(0))
            tokens = (call.input_tokens, call.output_tokens)
            try:
                await self._journal.record_usage(call, self._payer)
            except Exception as error:
                logger.error("A model call of run %s was not counted: %s", self._job.run_id, error)
        return tokens

    def _name_of(self, request: Request) -> str:
        author = author_of(request.response or ModelResponse([]), request.model)
        return self._model.name if author is self._model.model else author.model_name

    def _counted(self, request: Request) -> ModelCall:
        response = request.response or ModelResponse([], model_name=request.model.model_name)
        usage = response.usage
        # A refused request is free. One that the provider began on is not, however it ended.
        is_charged = request.outcome != "failed" or bool(response.parts)
        is_partial = (
            request.outcome in ("cancelled", "failed") or request.facts.get("finishReason") == "error"
        )
        # Polling for a response that runs in the background is free, and the last poll has its count.
        is_charged &= response.state != "suspended"
        estimated = is_charged and (is_partial or not usage.input_tokens)
        if estimated:
            usage = RequestUsage(
                input_tokens=usage.input_tokens or request.estimated_tokens,
                output_tokens=max(usage.output_tokens, default_token_counter(written_by(response))),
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
        if request.purpose == "answer" and "firstTokenMs" in request.facts:
            self.sources = merged(
                [*self.sources, *(file.source for file in request.files), *_read_by_tools(request)]
            )
        self._trace(request, call)
        return call

    def _trace(self, request: Request, call: ModelCall) -> None:
        tracing, job = agent_settings().tracing, self._job
        if tracing is None:
            return
        event = {
            "model": call.model,
            "actorId": job.turn.actor.id,
            "threadId": job.turn.thread_id,
            "runId": job.run_id,
            "messageId": job.answer_id or None,
            "purpose": request.purpose,
            "outcome": request.outcome,
            "startedAt": request.started_at.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            **request.facts,
            "files": list(map(delivery_of, request.files)),
        }
        if request.outcome in ("completed", "truncated"):
            event["usage"] = {"inputTokens": call.input_tokens, "outputTokens": call.output_tokens}
        response = request.response or ModelResponse([])
        if response.tool_calls:
            event["toolCalls"] = [
                storable(
                    {"name": part.tool_name} | ({"input": part.args_as_dict()} if tracing.log_data else {})
                )
                for part in response.tool_calls
            ]
        if tracing.log_data:
            event["output"] = storable(response.text or "")
            event |= content_of(request.instructions, request.messages, request.files)
        # With no borrowed connection: a few slow sinks would hold them all, and stall every turn.
        emit(event if tracing.payloads else without_payloads(event), tracing)


def _read_by_tools(request: Request) -> Iterator[Source]:
    for result in results_in(request.messages):
        yield from result.metadata.get(SOURCES, ()) if isinstance(result.metadata, dict) else ()


async def ask(
    model: ChatModel, meter: Meter, purpose: Literal["summary", "search"], instructions: str, prompt: str
) -> str:
    """It is counted and traced as any request is."""
    messages: list[pai.ModelMessage] = [
        pai.ModelRequest([pai.SystemPromptPart(instructions), pai.UserPromptPart(prompt)])
    ]
    request = Request(purpose, model.model, messages, default_token_counter(instructions + prompt))
    settings, idle_timeout = model.settings, IdleTimeout(model.settings.timeout)
    await meter.begin(request)
    try:
        async with idle_timeout.watching():
            idle_timeout.restart()
            opening = open_stream(
                model.model,
                messages,
                settings.settings,
                ModelRequestParameters(),
                settings.api_key,
                idle_timeout,
            )
            async with opening as request.stream:
                async for _ in request.stream:
                    idle_timeout.restart()
                    meter.heard()
    except Exception as error:
        meter.end(error)
        raise
    meter.end(response := request.stream.get())
    if reason := cut_by(response, model.model):
        raise ValueError(f"The model's {purpose} was cut short: {reason}.")
    return str(storable(response.text or "")).strip()
