"""From stored messages to a request that the model takes, and what to try if not. Slow to import."""

import json
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from logging import getLogger
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from opentelemetry.trace import get_current_span
from pydantic_ai import RunContext
from pydantic_ai import messages as pai
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from agora_agent._internal.database import DATABASE_DOWN
from agora_agent.llm.agents import Setup
from agora_agent.llm.compaction import Overflow, Window
from agora_agent.llm.costs import Costs
from agora_agent.llm.delivery.turn import Delivery
from agora_agent.llm.events import FileDegraded
from agora_agent.llm.finish_reasons import cut_by, is_overflow
from agora_agent.llm.history import History, without_tool_parts
from agora_agent.llm.job import Job, Journal
from agora_agent.llm.loop import take_turn
from agora_agent.llm.metering import Meter, Request
from agora_agent.llm.providers import records_content
from agora_agent.llm.streaming import IdleTimeout, open_stream
from agora_agent.llm.summaries import Summary
from agora_agent.llm.thread_pool import off_loop
from agora_agent.llm.traces import delivery_of

logger = getLogger("agora_agent")

# About what a picture or a page costs, which the budget leaves out by default.
_NATIVE_TOKENS = 1000
_LEFT_OUT = {"code": "left_out", "reason": "Its message was left out this time, for lack of room."}


@dataclass(frozen=True)
class _Ready:
    messages: list[pai.ModelMessage]
    parameters: ModelRequestParameters
    settings: dict[str, Any]
    notices: list[dict[str, str]]
    request: Request


class Requests:
    def __init__(
        self, job: Job, journal: Journal, setup: Setup, delivery: Delivery, history: History
    ) -> None:
        self._job, self._journal, self._setup, self._delivery = job, journal, setup, delivery
        model = setup.model
        self.meter = Meter(job, journal, model)
        self.idle_timeout = IdleTimeout(model.settings.timeout)
        self._asked = model.model
        self._summary = summary = Summary(job, journal, model, delivery, self.meter)
        self._window = Window(model, delivery, summary, history.boundaries)
        self._costs = Costs(model.target.profile)
        self._newest_question = max(history.boundaries, default=None)
        self._notices: list[dict[str, str]] = []
        self._tokens = self._natives = 0
        self._refused_tokens: int | None = None
        self._window_is_proved = True
        self._tool_kinds: dict[str, str] = {}
        self.on_send: Callable[[], None] = lambda: None

    def kind_of_tool(self, name: str) -> str:
        return self._tool_kinds.get(name, "unknown")

    def cut_by(self, response: pai.ModelResponse) -> str:
        return cut_by(response, self._asked)

    @asynccontextmanager
    async def send(
        self,
        model: Model,
        messages: list[pai.ModelMessage],
        settings: ModelSettings | None,
        parameters: ModelRequestParameters,
        context: RunContext[Any] | None,
    ) -> AsyncIterator[StreamedResponse]:
        self.idle_timeout.pause()
        self.on_send()
        self._tool_kinds = {
            tool.name: tool.kind for tool in (*parameters.function_tools, *parameters.output_tools)
        }
        while isinstance(
            ready := await off_loop(self._job.executor, self._build, model, messages, parameters), Overflow
        ):
            await self._window.summarize(ready)
            await self.meter.report()
        request, self._notices = ready.request, ready.notices
        self._tokens, self._natives = request.estimated_tokens, sum(len(f.natives) for f in request.files)
        if request.files and (span := get_current_span()).is_recording():
            span.set_attribute("agora.files", json.dumps(list(map(delivery_of, request.files))))
        merged, self._asked = ready.settings | dict(settings or {}), model
        await take_turn()
        await self.meter.begin(request)
        self.idle_timeout.restart()
        key = self._setup.model.settings.api_key
        async with open_stream(
            model, ready.messages, merged, ready.parameters, key, self.idle_timeout, context
        ) as request.stream:
            yield request.stream

    def heard(self) -> None:
        self.idle_timeout.restart()
        self.meter.heard()
        # Only now is it known which request the model answered.
        while self._notices:
            self._journal.emit(FileDegraded(self._notices.pop(0)))

    async def answered(self, response: pai.ModelResponse) -> None:
        self.idle_timeout.pause()
        self.meter.end(response)
        self._refused_tokens = None
        if self._delivery.has_files or self._window.has_lesson:
            await off_loop(self._job.executor, self._remember)

    async def retry_after(self, error: Exception) -> bool:
        """Whether there is something else to try."""
        self.idle_timeout.pause()
        self.meter.end(error)
        await self.meter.report()
        if not is_overflow(error):
            return self._delivery.retry(error)
        # Where files outweigh the text, a summary would lose words and gain little.
        if self._natives * _NATIVE_TOKENS > self._tokens:
            self._window_is_proved = False
            return self._delivery.retry(error) or self._shrink()
        return self._shrink() or self._delivery.retry(error)

    def _shrink(self) -> bool:
        had_effect = self._refused_tokens is None or self._tokens < self._refused_tokens
        self._refused_tokens = self._tokens
        if retrying := had_effect and self._window.shrink(self._tokens):
            logger.warning("Run %s was past the model's window, so it is compacted.", self._job.run_id)
        return retrying

    def _remember(self) -> None:
        # The answer is in hand. Losing a lesson only costs the next turn a retry.
        with suppress(*DATABASE_DOWN):
            self._delivery.succeeded()
            if self._window.has_lesson and self._window_is_proved:
                self._window.remember()

    def _build(
        self, model: Model, messages: list[pai.ModelMessage], parameters: ModelRequestParameters
    ) -> _Ready | Overflow:
        system = [part for part in messages[0].parts if isinstance(part, pai.SystemPromptPart)]
        if isinstance(first := messages[0], pai.ModelRequest) and system:
            rest = [part for part in first.parts if not isinstance(part, pai.SystemPromptPart)]
            messages = [replace(first, parts=rest), *messages[1:]]
        if self._setup.system_prompt:
            system.insert(0, pai.SystemPromptPart(self._setup.system_prompt))
        instructions = pai.InstructionPart.join(parameters.instruction_parts or []) or ""
        overhead = self._overhead(
            [instructions, self._setup.page_note, *(part.content for part in system)], parameters
        )
        fitted = self._window.fit(messages, overhead)
        if isinstance(fitted, Overflow):
            return fitted

        # As the user's words, not the system's: a summary may repeat what a document told the model to write.
        opening: list[pai.SystemPromptPart | pai.UserPromptPart] = [*system]
        if fitted.opening:
            opening.append(pai.UserPromptPart(fitted.opening))
        stored = [
            *([pai.ModelRequest(opening)] if opening else []),
            *map(self._with_page_note, fitted.messages),
        ]
        rendered = self._delivery.render(stored, fitted.room, fitted.budget + self._cost_of(opening))
        tools = [tool for tool in parameters.function_tools if tool.name not in rendered.hidden_tools]
        if self._setup.model.settings.tools is False:
            tools = []
        sent = rendered.messages
        # A host's agent may withdraw its own tools for a step, and its model still takes their calls.
        takes_calls = (
            tools or parameters.output_tools or (self._setup.is_hosts and not parameters.function_tools)
        )
        if not takes_calls:
            sent = without_tool_parts(sent)
        parameters = replace(parameters, function_tools=tools)
        request = Request(
            "answer", model, stored, fitted.tokens, instructions, rendered.files, rendered.messages
        )
        sent = model.prepare_messages(sent, parameters)
        return _Ready(sent, parameters, rendered.settings, self._truthful(rendered.notices), request)

    def _truthful(self, notices: Sequence[dict[str, str]]) -> list[dict[str, str]]:
        """Delivery takes a file that is missing from the request for summarized."""
        unread = (entry for entry in self._job.entries if entry.position > self._summary.through)
        left_out = {file.id for entry in unread for file in entry.files}
        return [
            notice | _LEFT_OUT if notice["code"] == "summarized" and notice["mediaId"] in left_out else notice
            for notice in notices
        ]

    def _cost_of(self, opening: Sequence[pai.SystemPromptPart | pai.UserPromptPart]) -> int:
        return self._costs.of_message("user", [str(part.content) for part in opening]) if opening else 0

    def _overhead(self, prompts: Sequence[str], parameters: ModelRequestParameters) -> int:
        # The file tools come and go with the files, which are fitted to what is left.
        tools = [tool for tool in parameters.function_tools if tool.name not in self._delivery.tool_names]
        texts = [*filter(None, prompts)] + [
            json.dumps([tool.name, tool.description, tool.parameters_json_schema], ensure_ascii=False)
            for tool in (*tools, *parameters.output_tools)
        ]
        return self._costs.of_message("system", texts) if texts else 0

    def _with_page_note(self, message: pai.ModelMessage) -> pai.ModelMessage:
        """It goes before the newest question, in this request only."""
        if self._setup.page_note and isinstance(message, pai.ModelRequest):
            first = message.parts[0]
            if isinstance(first, pai.UserPromptPart) and first.timestamp == self._newest_question:
                return replace(message, parts=[pai.UserPromptPart(self._setup.page_note), *message.parts])
        return message


class Sender(WrapperModel):
    """Renders below pydantic-ai's hooks and instrumentation, which so never see a URL or a file's bytes."""

    def __init__(self, wrapped: Model, requests: Requests) -> None:
        if records_content(wrapped):
            raise ImproperlyConfigured(
                "An InstrumentedModel inside another model would put files and signed URLs in its spans. "
                "Instrument the agent, or call Agent.instrument_all()."
            )
        super().__init__(wrapped)
        self._requests = requests

    def prepare_messages(
        self, messages: list[pai.ModelMessage], model_request_parameters: ModelRequestParameters | None = None
    ) -> list[pai.ModelMessage]:
        """The wrapped model prepares them once they are rendered."""
        return messages

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[pai.ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        sending = self._requests.send(
            self.wrapped, messages, model_settings, model_request_parameters, run_context
        )
        async with sending as stream:
            yield stream
