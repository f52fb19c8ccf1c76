"""From stored messages to a request that the model takes, and what to try if not."""

import json
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any, cast

from opentelemetry.trace import get_current_span
from pydantic_ai import RunContext
from pydantic_ai import messages as pai
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ModelSettings

from agora_agent._internal.logs import logger
from agora_agent.conf import agent_settings
from agora_agent.documents import PDF
from agora_agent.llm.agent.compaction import Overflow, Window
from agora_agent.llm.agent.history import History
from agora_agent.llm.agent.metering import Meter, Request
from agora_agent.llm.agent.searches import search_prompt, write_searches
from agora_agent.llm.agent.setup import Setup
from agora_agent.llm.agent.summaries import Summary
from agora_agent.llm.agent.traces import delivery_of
from agora_agent.llm.citations.instruction import instruction_for
from agora_agent.llm.concurrency import off_loop, take_turn
from agora_agent.llm.delivery.delivery import Delivery
from agora_agent.llm.delivery.plan import ITSELF
from agora_agent.llm.delivery.render import RenderedRequest, content_of, with_files
from agora_agent.llm.events import FileDegraded
from agora_agent.llm.job import Job, Journal
from agora_agent.llm.messages import append_merged, without_tool_parts
from agora_agent.llm.providers.endpoints import default_settings
from agora_agent.llm.providers.errors import is_overflow
from agora_agent.llm.providers.streaming import IdleTimeout, open_stream
from agora_agent.llm.providers.wire_formats import cut_by, members, wire_format


@dataclass(frozen=True)
class _Ready:
    messages: list[pai.ModelMessage]
    parameters: ModelRequestParameters
    settings: dict[str, Any]
    notices: list[dict[str, str]]
    request: Request
    # As the budget counts them.
    tokens: int


class Requests:
    def __init__(
        self, job: Job, journal: Journal, setup: Setup, delivery: Delivery, history: History
    ) -> None:
        self._job, self._journal, self._setup, self._delivery = job, journal, setup, delivery
        model = setup.model
        self.meter = Meter(job, journal, model)
        self.idle_timeout = IdleTimeout(model.settings.timeout)
        self._asked = model.model
        self._summary = summary = Summary(job, journal, model, delivery.files, self.meter)
        self._window = Window(delivery, summary, history.boundaries)
        self._notices: list[dict[str, str]] = []
        self._tokens = self._estimate = 0
        self._costs = delivery.files.costs
        self._refused_tokens: int | None = None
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
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        """Takes what `Model.request_stream` does."""
        settings, parameters = dict(model_settings or {}), model_request_parameters
        self.idle_timeout.pause()
        self.on_send()
        self._tool_kinds = {
            tool.name: tool.kind for tool in (*parameters.function_tools, *parameters.output_tools)
        }
        retention = model.resolve_cache_retention(cast(ModelSettings, default_settings(model) | settings))
        build = partial(off_loop, self._job.executor, self._build, model, messages, parameters, retention)
        while not isinstance(ready := await build(), _Ready):
            if isinstance(ready, Overflow):
                await self._window.summarize(ready)
            else:
                self._delivery.searches = await write_searches(self._setup.model, self.meter, ready)
            await self.meter.report()
        request, self._notices = ready.request, ready.notices
        self._tokens, self._estimate = ready.tokens, request.estimated_tokens
        if request.files and (span := get_current_span()).is_recording():
            span.set_attribute("agora.files", json.dumps(list(map(delivery_of, request.files))))
        # pydantic-ai refuses to ask for citations while a tool call is forced.
        is_forced = settings.get("tool_choice") not in (None, "auto", "none")
        merged, self._asked = ({} if is_forced else ready.settings) | settings, model
        await take_turn()
        await self.meter.begin(request)
        self.idle_timeout.restart()
        key = self._setup.model.settings.api_key
        async with open_stream(
            model, ready.messages, merged, ready.parameters, key, self.idle_timeout, run_context
        ) as request.stream:
            yield request.stream

    def heard(self) -> None:
        self.idle_timeout.restart()
        self.meter.heard()
        # Only now is it known which request the model answered.
        while self._notices:
            self._delivery.told(notice := self._notices.pop(0))
            self._journal.emit(FileDegraded(notice))

    async def answered(self, response: pai.ModelResponse) -> None:
        self.idle_timeout.pause()
        self.meter.end(response)
        self._refused_tokens = None
        self._delivery.succeeded()
        # What a provider's own tool finds, as in a web search, is counted as input too.
        if not response.native_tool_calls:
            self._window.correct(self._estimate, response.usage.input_tokens)
        if self._delivery.cache.has_unsaved:
            await off_loop(self._job.executor, self._delivery.cache.save)

    async def retry_after(self, error: Exception) -> bool:
        """Whether there is something else to try."""
        self.idle_timeout.pause()
        self.meter.end(error)
        await self.meter.report()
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

    def _build(
        self,
        model: Model,
        messages: list[pai.ModelMessage],
        parameters: ModelRequestParameters,
        retention: timedelta | None,
    ) -> _Ready | Overflow | str:
        """Or what must come first: a summary, or the model's answer to a prompt that asks it for searches."""
        system = [part for part in messages[0].parts if isinstance(part, pai.SystemPromptPart)]
        if isinstance(first := messages[0], pai.ModelRequest) and system:
            rest = [part for part in first.parts if not isinstance(part, pai.SystemPromptPart)]
            messages = [replace(first, parts=rest), *messages[1:]]
        if self._setup.system_prompt:
            system.insert(0, pai.SystemPromptPart(self._setup.system_prompt))
        instructions = pai.InstructionPart.join(parameters.instruction_parts or []) or ""
        ours = self._delivery.tool_names
        hosts = [tool for tool in parameters.function_tools if tool.name not in ours]
        library = self._delivery.library
        listing, note = (library.listing, library.note) if library else ("", "")
        note = "\n\n".join(filter(None, [note, self._setup.page_note]))
        by_id = self._delivery.files.by_id
        is_text = parameters.allow_text_output and parameters.output_mode in ("text", "tool")
        self._delivery.cites = bool(
            is_text and by_id and self._job.turn.thread_id and agent_settings().citations
        )
        citing = instruction_for(by_id.values()) if self._delivery.cites else ""
        texts = [instructions, listing, note, citing, *(part.content for part in system)]
        overhead = self._costs.of_tools([*hosts, *parameters.output_tools])
        overhead += self._costs.of_message(filter(None, texts)) if any(texts) else 0
        fitted = self._window.fit(messages, overhead)
        if isinstance(fitted, Overflow):
            return fitted
        if self._job.allow_partial and self._delivery.needs_searches(fitted.plan):
            return search_prompt(fitted.plan)

        # Where the first file comes later, it follows that. In the system prompt it would void the cache.
        citable = (at for at, plans in enumerate(fitted.plan.files) if instruction_for(p.file for p in plans))
        citing_at = next(citable, 0) if citing and not (listing or fitted.opening) else 0
        if citing and not citing_at:
            # Some chat templates take only one system message.
            system[-1:] = [
                pai.SystemPromptPart("\n\n".join([*(last.content for last in system[-1:]), citing]))
            ]
        # As the user's words, not the system's: a summary may repeat what a document told the model to write.
        opening: list[pai.SystemPromptPart | pai.UserPromptPart] = [*system]
        if words := "\n\n".join(filter(None, [listing, fitted.opening])):
            opening.append(pai.UserPromptPart(words))
        head: list[pai.ModelMessage] = [pai.ModelRequest(opening)] if opening else []
        rendered = self._delivery.render(fitted.plan, fitted.messages)
        if not self._job.allow_partial:
            self._delivery.require_read(is_final=False)
        sent = _assembled(
            head, fitted.messages, rendered, {citing_at: citing} if citing_at else {}, note, retention
        )
        tools = parameters.function_tools if self._delivery.offers_tools else hosts
        if self._setup.model.settings.tools is False:
            tools = []
        # A host's agent may withdraw its own tools for a step, and its model still takes their calls.
        takes_calls = (
            tools or parameters.output_tools or (self._setup.is_hosts and not parameters.function_tools)
        )
        if not takes_calls:
            sent = without_tool_parts(sent)
        parameters = replace(parameters, function_tools=tools)
        tokens = fitted.tokens - rendered.unused_tokens
        estimate = tokens + self._uncounted(rendered)
        noted = [pai.ModelRequest.user_text_prompt(note)] if note else []
        request = Request(
            "answer", model, [*head, *fitted.messages, *noted], estimate, instructions, rendered.files
        )
        has_pdf = any(part.content_type == PDF for file in request.files for part in file.media)
        settings = {"citations": True} if has_pdf and any(map(self._should_cite, members(model))) else {}
        notices = self._delivery.news(rendered.plan, set(self._summary.media_ids))
        return _Ready(
            model.prepare_messages(sent, parameters), parameters, settings, notices, request, tokens
        )

    def _should_cite(self, model: Model) -> bool:
        """Unless it is asked to, Claude on Bedrock reads a PDF's text and not its pictures."""
        is_claude = wire_format(model) in ("anthropic", "anthropic-cloud")
        return bool(model.profile.get("bedrock_supports_citations") or (is_claude and self._delivery.cites))

    def _uncounted(self, rendered: RenderedRequest) -> int:
        """What the provider may charge for the file tools and media, beyond what the budget counts."""
        tokens = self._delivery.tool_tokens - rendered.plan.tool_tokens if self._delivery.offers_tools else 0
        if self._costs.counts_media:
            return tokens
        priced = replace(self._costs, counts_media=True)
        parts = ((file.plan.file.media, part) for file in rendered.files for part in file.plan.media)
        return tokens + sum(
            priced.of_media(media) if part == ITSELF else priced.of_image() for media, part in parts
        )


def _assembled(
    head: list[pai.ModelMessage],
    messages: Sequence[pai.ModelMessage],
    rendered: RenderedRequest,
    additions: Mapping[int, str],
    note: str,
    retention: timedelta | None,
) -> list[pai.ModelMessage]:
    """`additions` follow the messages of those indexes. `retention` is that of a cache to ask for."""
    sent = list(head)
    for index, (message, files) in enumerate(zip(messages, rendered.by_prompt, strict=True)):
        if isinstance(message, pai.ModelResponse):
            sent.append(message)
            continue
        append_merged(sent, with_files(message, files))
        if index in additions:
            append_merged(sent, pai.ModelRequest.user_text_prompt(additions[index]))
        # No later turn has these. They come last, and all before them is cached for the next turn.
        if index == rendered.plan.asked and (rendered.picked or note):
            mark = (
                [pai.CachePoint(ttl="1h" if retention >= timedelta(hours=1) else "5m")] if retention else []
            )
            passing = [*mark, *content_of(rendered.picked), note]
            append_merged(sent, pai.ModelRequest([pai.UserPromptPart(passing)]))
    return sent
