"""From stored messages to a request that the model takes, and what to try if it does not."""

import json
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any, NoReturn, cast

from opentelemetry.trace import get_current_span
from pydantic_ai import RunContext, exceptions
from pydantic_ai import messages as pai
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from agora_agent._internal.logs import logger
from agora_agent._internal.redaction import scrub
from agora_agent.conf import agent_settings
from agora_agent.documents import PDF
from agora_agent.errors import AgentError
from agora_agent.llm.agent.compaction import Fitted, Overflow, Window
from agora_agent.llm.agent.draft import Draft
from agora_agent.llm.agent.history import History, stale_until, without_thinking
from agora_agent.llm.agent.metering import Meter, Request
from agora_agent.llm.agent.searches import write_searches
from agora_agent.llm.agent.setup import Setup
from agora_agent.llm.agent.summaries import Summary
from agora_agent.llm.agent.traces import delivery_of
from agora_agent.llm.citations.instruction import instruction_for
from agora_agent.llm.concurrency import Stopped, take_turn
from agora_agent.llm.delivery.delivery import Delivery
from agora_agent.llm.delivery.plan import ITSELF
from agora_agent.llm.delivery.render import RenderedRequest, content_of, with_files
from agora_agent.llm.job import Job, Journal
from agora_agent.llm.messages import append_merged, without_tool_parts
from agora_agent.llm.providers.endpoints import default_settings
from agora_agent.llm.providers.errors import hint_for, is_overflow
from agora_agent.llm.providers.streaming import IdleTimeout
from agora_agent.llm.providers.wire_formats import cut_by, members, wire_format


class Requests:
    """Those of one run, one at a time."""

    # The request in hand, as the agent made it: its files are references.
    _system: list[pai.SystemPromptPart]
    _messages: Sequence[pai.ModelMessage] = ()
    _settings: dict[str, Any]
    _parameters = ModelRequestParameters()

    def __init__(
        self, job: Job, journal: Journal, setup: Setup, delivery: Delivery, history: History, draft: Draft
    ) -> None:
        self._job, self._setup, self._delivery = job, setup, delivery
        self._history, self._draft, self._costs = history, draft, delivery.files.costs
        # A host's agent may move a request to another.
        self._model = setup.model.model
        self.meter = Meter(job, journal, setup.model)
        self.idle_timeout = IdleTimeout(setup.model.settings.timeout)
        self.on_send: Callable[[], None] = lambda: None
        self._summary = Summary(job, journal, delivery.files, self.meter)
        self._window = Window(delivery, self._summary, history.boundaries)
        # What opens the conversation, and what follows the newest question alone.
        self._listing, note = (
            (delivery.library.listing, delivery.library.note) if delivery.library else ("", "")
        )
        self._note = _paragraphs(note, setup.page_note)
        # Of the last request: as the budget counts it, and as the provider may.
        self._tokens = self._estimate = 0
        self._refused_tokens: int | None = None

    def kind_of_tool(self, name: str) -> str:
        tool = self._parameters.tool_defs.get(name)
        return tool.kind if tool else "unknown"

    def cut_by(self, response: pai.ModelResponse) -> str:
        return cut_by(response, self._model)

    @asynccontextmanager
    async def send(
        self,
        model: Model,
        messages: list[pai.ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        """Takes what `Model.request_stream` does."""
        self.idle_timeout.pause()
        self.on_send()
        self._model, self._parameters = model, model_request_parameters
        self._settings = dict(model_settings or {})
        self._system, whole = self._history.completed(messages)
        self._messages = without_thinking(whole, self._draft.stale_thinking_until)
        if self._setup.system_prompt:
            self._system.insert(0, pai.SystemPromptPart(self._setup.system_prompt))

        while isinstance(request := await self._job.off_loop(self._build), Overflow):
            await self._window.summarize(request)
        if isinstance(request, Fitted):
            self._delivery.searches = await write_searches(self._job, self.meter, request.plan)
            request = await self._job.off_loop(self._render, request)
        if request.files and (span := get_current_span()).is_recording():
            span.set_attribute("agora.files", json.dumps(list(map(delivery_of, request.files))))
        await take_turn()
        async with self.meter.open(request, self.idle_timeout, run_context) as stream:
            yield stream

    def heard(self) -> None:
        self.idle_timeout.restart()
        self.meter.heard()
        self._delivery.heard()

    async def answered(self, response: pai.ModelResponse) -> None:
        if response.finish_reason == "content_filter" and not (response.text or "").strip():
            # Such a refusal comes as an empty answer, and would come again on every later turn.
            await self.failed(
                exceptions.ContentFilterError("The provider's content filter blocked the request.")
            )
        self.idle_timeout.pause()
        self.meter.end(response)
        self._refused_tokens = None
        self._delivery.succeeded()
        # What a provider's own tool finds, as in a web search, is counted as input too.
        if not response.native_tool_calls:
            self._window.correct(self._estimate, response.usage.input_tokens)
        if self._delivery.cache.has_unsaved:
            await self._job.off_loop(self._delivery.cache.save)

    async def failed(self, error: Exception) -> NoReturn:
        """Has pydantic-ai ask again if there is something else to try."""
        is_retried = False
        if not isinstance(error, Stopped | AgentError):
            self.idle_timeout.pause()
            self.meter.end(error)
            await self.meter.report()
            is_retried = self._change_course(error)
        if isinstance(error, exceptions.ModelAPIError) and (hint := hint_for(error, self._setup.model)):
            error.add_note(hint)
        scrub(error)
        raise exceptions.RetryModelRequest if is_retried else error

    def _change_course(self, error: Exception) -> bool:
        if until := stale_until(error, self._messages):
            self._draft.stale_thinking_until = until
            return True
        if not is_overflow(error):
            return self._delivery.retry(error)
        # Where files outweigh the text, a summary would lose words and gain little.
        if self._estimate > 2 * self._tokens:
            return self._delivery.retry(error) or self._shrink(error)
        return self._shrink(error) or self._delivery.retry(error)

    def _shrink(self, overflow: Exception) -> bool:
        had_effect = self._refused_tokens is None or self._tokens < self._refused_tokens
        self._refused_tokens = self._tokens
        if retrying := had_effect and self._window.shrink(self._tokens, overflow):
            logger.warning("Run %s was past the model's window, so it is compacted.", self._job.run_id)
        return retrying

    @property
    def _instructions(self) -> str:
        return pai.InstructionPart.join(self._parameters.instruction_parts or []) or ""

    @property
    def _hosts_tools(self) -> list[ToolDefinition]:
        return [
            tool for tool in self._parameters.function_tools if tool.name not in self._delivery.tool_names
        ]

    @property
    def _citing(self) -> str:
        return instruction_for(self._delivery.files.by_id.values()) if self._delivery.cites else ""

    def _build(self) -> Request | Overflow | Fitted:
        """Blocks. It stops short where the model must first write a summary, or searches for the plan."""
        parameters, delivery = self._parameters, self._delivery
        is_text = parameters.allow_text_output and parameters.output_mode in ("text", "tool")
        is_citable = delivery.files.by_id and self._job.turn.thread_id and agent_settings().citations
        delivery.cites = bool(is_text and is_citable)
        texts = [self._instructions, self._listing, self._note, self._citing]
        texts += (part.content for part in self._system)
        overhead = self._costs.of_tools([*self._hosts_tools, *parameters.output_tools])
        overhead += self._costs.of_message(filter(None, texts)) if any(texts) else 0
        fitted = self._window.fit(self._messages, overhead)
        if isinstance(fitted, Overflow) or delivery.needs_searches(fitted.plan):
            return fitted
        return self._render(fitted)

    def _render(self, fitted: Fitted) -> Request:
        rendered = self._delivery.render(fitted.plan, fitted.messages, self._summary.media_ids)
        head, additions = self._head(fitted)
        sent = self._assembled(head, fitted.messages, rendered, additions)
        parameters = self._parameters
        tools = parameters.function_tools if self._delivery.offers_tools else self._hosts_tools
        if self._setup.model.settings.tools is False:
            tools = []
        # A host's agent may withdraw its own tools for a step, and its model still takes their calls.
        if not (tools or parameters.output_tools or (self._setup.agent and not parameters.function_tools)):
            sent = without_tool_parts(sent)
        parameters = replace(parameters, function_tools=tools)
        self._tokens = fitted.tokens - rendered.unused_tokens
        self._estimate = self._tokens + self._uncounted(rendered)
        noted = [pai.ModelRequest.user_text_prompt(self._note)] if self._note else []
        return Request(
            "answer",
            self._model,
            self._model.prepare_messages(sent, parameters),
            ({"citations": True} if self._asks_for_citations(rendered) else {}) | self._settings,
            self._estimate,
            parameters,
            traced=[*head, *fitted.messages, *noted],
            files=rendered.files,
        )

    def _head(self, fitted: Fitted) -> tuple[list[pai.ModelMessage], dict[int, str]]:
        """What comes before the messages, and what is added after those of some indexes."""
        system, citing, additions = self._system, self._citing, {}
        words = _paragraphs(self._listing, fitted.opening)
        citable = (at for at, plans in enumerate(fitted.plan.files) if instruction_for(p.file for p in plans))
        if citing and not words and (first_file_at := next(citable, 0)):
            # In the system prompt it would void the cache of the messages before that file.
            additions[first_file_at] = citing
        elif citing:
            # Some chat templates take only one system message.
            system = [
                *system[:-1],
                pai.SystemPromptPart(_paragraphs(*(p.content for p in system[-1:]), citing)),
            ]
        # As the user's words, not the system's: a summary may repeat what a document told the model to write.
        parts: list[pai.ModelRequestPart] = [*system, pai.UserPromptPart(words)] if words else [*system]
        return [pai.ModelRequest(parts)] if parts else [], additions

    def _assembled(
        self,
        head: list[pai.ModelMessage],
        messages: Sequence[pai.ModelMessage],
        rendered: RenderedRequest,
        additions: Mapping[int, str],
    ) -> list[pai.ModelMessage]:
        sent = list(head)
        for index, (message, files) in enumerate(zip(messages, rendered.by_prompt, strict=True)):
            if isinstance(message, pai.ModelResponse):
                sent.append(message)
                continue
            append_merged(sent, with_files(message, files))
            if index in additions:
                append_merged(sent, pai.ModelRequest.user_text_prompt(additions[index]))
            # No later turn has these. They come last, and all before them is cached for the next turn.
            if index == rendered.plan.asked and (rendered.picked or self._note):
                passing = [*self._cache_point(), *content_of(rendered.picked), self._note]
                append_merged(sent, pai.ModelRequest([pai.UserPromptPart(passing)]))
        return sent

    def _cache_point(self) -> list[pai.CachePoint]:
        settings = cast(ModelSettings, default_settings(self._model) | self._settings)
        if not (retention := self._model.resolve_cache_retention(settings)):
            return []
        return [pai.CachePoint(ttl="1h" if retention >= timedelta(hours=1) else "5m")]

    def _asks_for_citations(self, rendered: RenderedRequest) -> bool:
        """Unless it is asked for them, Claude on Bedrock reads a PDF's text and not its pictures."""
        has_pdf = any(part.content_type == PDF for file in rendered.files for part in file.media)
        # pydantic-ai refuses to ask for them while a tool call is forced.
        if not has_pdf or self._settings.get("tool_choice") not in (None, "auto", "none"):
            return False
        return any(
            each.profile.get("bedrock_supports_citations")
            or (self._delivery.cites and wire_format(each).startswith("anthropic"))
            for each in members(self._model)
        )

    def _uncounted(self, rendered: RenderedRequest) -> int:
        """What the provider may charge for the file tools and media, beyond what the budget counts."""
        offered = self._delivery.tool_definitions if self._delivery.offers_tools else ()
        tokens = max(0, self._costs.of_tools(offered) - rendered.plan.tool_tokens)
        if self._costs.counts_media:
            return tokens
        priced = replace(self._costs, counts_media=True)
        parts = ((file.plan.file.media, part) for file in rendered.files for part in file.plan.media)
        return tokens + sum(
            priced.of_media(media) if part == ITSELF else priced.of_image() for media, part in parts
        )


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
