"""One run of the agent, step by step."""

import json
import weakref
from asyncio import CancelledError
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NoReturn

import pydantic_ai
from django.core.exceptions import ImproperlyConfigured
from opentelemetry import trace
from pydantic_ai import Agent, CallToolsNode, ModelRequestNode, RunContext, exceptions
from pydantic_ai import AgentRun as Graph
from pydantic_ai import messages as pai
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, ReinjectSystemPrompt
from pydantic_ai.models import Model
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults
from pydantic_ai.toolsets import AbstractToolset
from pydantic_ai.usage import UsageLimits
from pydantic_core import to_jsonable_python

from agora_agent._internal.redaction import scrub
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError
from agora_agent.llm import events
from agora_agent.llm.agent.draft import Draft, Writer
from agora_agent.llm.agent.history import History
from agora_agent.llm.agent.requests import Requests
from agora_agent.llm.agent.setup import set_up
from agora_agent.llm.agent.tool_calls import KEPT_FAILING, ApprovalsWait, Calls
from agora_agent.llm.agent.tool_results import ToolResults, made_by_model
from agora_agent.llm.citations.stream import CitationStream
from agora_agent.llm.concurrency import async_orm, threads
from agora_agent.llm.delivery.delivery import Delivery
from agora_agent.llm.file_tools.toolset import WithFileTools
from agora_agent.llm.job import Job, Journal, ModelCall, Outcome
from agora_agent.llm.messages import storable
from agora_agent.llm.providers.errors import is_overflow
from agora_agent.llm.providers.wire_formats import records_content

MAX_STEPS = 30
MAX_TOOL_CALLS = 100
_CONTINUE = "Your answer was cut off. Go on from exactly where it stopped, and repeat none of it."
_NO_OUTPUT = "The model gave an empty answer. Your message is saved; try again."
_NO_ROOM_TO_ANSWER = "The model reached its token limit before it wrote anything. Your message is saved."
_TOO_LONG = "The message is too long for this model. Shorten it, or pick another model."
_LOOPED = (
    f"The assistant was stopped after {MAX_STEPS} steps or {MAX_TOOL_CALLS} tool calls with no answer. "
    "What its tools did is saved."
)

# A process's first run prints a banner, and that starts a check for updates at pydantic.dev.
pydantic_ai.BANNER_ENABLED = False

_current: ContextVar["AgentRun"] = ContextVar("agora_run")


class _Hooks(AbstractCapability[Any]):
    """What we add to any agent. It holds no run, so that the plain agent is put together once."""

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        run = _current.get()
        return WithFileTools(toolset, run.job, run.delivery) if agent_settings().file_tools else toolset

    def get_wrapper_model(self, model: Model) -> Model:
        if records_content(model):
            raise ImproperlyConfigured(
                "An InstrumentedModel inside another model would put files and signed URLs in its spans. "
                "Instrument the agent, or call Agent.instrument_all()."
            )
        return _Sender(model)

    async def after_model_request(
        self, ctx: RunContext[Any], *, response: pai.ModelResponse, **_: Any
    ) -> pai.ModelResponse:
        await _current.get().requests.answered(response)
        return response

    async def on_model_request_error(self, ctx: RunContext[Any], *, error: Exception, **_: Any) -> NoReturn:
        await _current.get().requests.failed(error)

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: pai.ToolCallPart, args: Any, handler: Any, **_: Any
    ) -> Any:
        run = _current.get()
        # The file tools only read, so they may run again. A host's tool of the same name may not.
        only_reads = call.tool_name in run.delivery.tool_names
        return await run.calls.execute(call, lambda: handler(args), only_reads=only_reads)

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults:
        return await _current.get().calls.decide(requests)


class _Sender(WrapperModel):
    """Renders below pydantic-ai's hooks and instrumentation, which so never see a URL or a file's bytes."""

    def prepare_messages(self, messages: list[pai.ModelMessage], *args: Any, **kwargs: Any) -> Any:
        """The wrapped model prepares them once they are rendered."""
        return messages

    def request_stream(self, *args: Any, **kwargs: Any) -> Any:
        return _current.get().requests.send(self.wrapped, *args, **kwargs)


_PLAIN_AGENT: Agent[Any, Any] = Agent(name="agora", capabilities=[_Hooks()])


class AgentRun:
    def __init__(self, job: Job, journal: Journal) -> None:
        """Blocks: it runs the host's code, and parses the history."""
        self.job, self._journal = job, journal
        self._setup = setup = set_up(job)
        unfinished = job.entries[-1] if job.entries[-1].role == "assistant" else None
        earlier = job.entries[:-1] if unfinished else job.entries
        # A host's capabilities may need to see or change every message.
        recent_only = not setup.agent or _capabilities_of(setup.agent) <= _capabilities_of(_PLAIN_AGENT)
        history = History(earlier, recent_only=recent_only)
        self._draft = Draft(unfinished, job.entries)
        self._messages = [m for m in (*history.messages, *self._draft.copies()) if m.parts]
        in_mid_text = isinstance(last := self._messages[-1], pai.ModelResponse) and not last.tool_calls
        if in_mid_text:
            self._messages.append(pai.ModelRequest([pai.UserPromptPart(_CONTINUE)]))

        self.delivery = Delivery(job, journal, setup.model)
        self._citations = CitationStream(job, journal, self._draft, self.delivery)
        self._writer = Writer(self._draft, self._citations.emit, in_mid_text=in_mid_text)
        self.requests = Requests(job, journal, setup, self.delivery, history, self._draft)
        self._results = ToolResults(job, journal, self.delivery)
        self.calls = Calls(job, journal, self._draft, self._results)
        # Of the step that the model has answered and its tools have not finished.
        self._model_call: ModelCall | None = None
        self._steps = 0

    async def execute(self) -> Outcome:
        job = self.job
        # Weakly, since a connection that is kept alive keeps the context in which it was opened.
        _current.set(weakref.proxy(self))
        ids = {"actor_id": job.turn.actor.id, "thread_id": job.turn.thread_id, "run_id": job.run_id}
        span = trace.get_tracer("agora_agent").start_as_current_span(
            "agora turn",
            attributes={f"agora.{name}": value for name, value in ids.items() if value},
            # An exception's text may hold a signed URL.
            record_exception=False,
            set_status_on_exception=False,
        )
        with span as current, Agent.using_thread_executor(job.executor or threads()):
            try:
                async with async_orm(job.executor) as release:
                    return await self._run(release)
            except Exception as error:
                current.set_status(trace.StatusCode.ERROR, type(error).__name__)
                self.requests.meter.end(error)
                if explained := _explained(error):
                    raise explained from error
                raise

    async def close(self, outcome: Outcome) -> Outcome:
        """However the run ended: counts its last request, and gives the outcome all that was written."""
        meter = self.requests.meter
        meter.end(CancelledError())
        await meter.report()
        if outcome.status == "failed":
            await self._citations.finish_step()
        self._citations.stop()
        self.calls.withdraw()
        steps = self._draft.steps() if self._draft.needs_steps else None
        return replace(
            outcome, text=self._draft.text, steps=steps, model=meter.answering, sources=self.delivery.sources
        )

    async def _run(self, release_connections: Callable[[], None]) -> Outcome:
        setup = self._setup
        agent: AbstractAgent[Any, Any] = setup.agent or _PLAIN_AGENT
        # pydantic-ai adds an agent's `system_prompt` only to a run with no history.
        added: list[AbstractCapability[Any]] = [_Hooks(), ReinjectSystemPrompt()] if setup.agent else []
        run = agent.iter(
            message_history=self._messages,
            deferred_tool_results=await self.calls.resume(),
            output_type=self.job.output_type,
            # Naming the agent's own would turn off a capability that selects one.
            model=None if setup.agent and not setup.model.client else setup.model.model,
            model_settings=dict(setup.model.settings.settings) or None,  # type: ignore[arg-type]
            deps=setup.deps,
            conversation_id=self.job.turn.thread_id,
            usage_limits=UsageLimits(request_limit=MAX_STEPS, tool_calls_limit=MAX_TOOL_CALLS),
            capabilities=added,
            infer_name=False,
        )
        self.requests.on_send = release_connections
        final: pai.ModelResponse | None = None
        async with run as graph:
            async for node in graph:
                if isinstance(node, ModelRequestNode):
                    await self._ask(graph, node)
                elif isinstance(node, CallToolsNode):
                    final = node.model_response
                    outcome = await self._act(graph, node)
                    release_connections()
                    if outcome:
                        self._end_step(outcome.finish_reason)
                        return outcome
        assert graph.result is not None
        self.delivery.require_read()
        await self.calls.settle(graph.result.new_messages()[-1:])
        return await self._conclude(graph.result.output, final)

    async def _ask(self, graph: Graph[Any, Any], node: ModelRequestNode[Any, Any]) -> None:
        await self.calls.settle([node.request])
        self.calls.check_failures()
        if self._steps:
            self._end_step("tool_call")
            self._journal.emit(events.StepStarted())
        self._steps += 1
        async with self.requests.idle_timeout.watching(), node.stream(graph.ctx) as stream:
            try:
                async for event in stream:
                    self._hear(event)
                    if isinstance(event, pai.PartEndEvent) and self.delivery.cites:
                        self._citations.add_providers(stream.response, self._writer.step_start)
            except exceptions.ModelAPIError as error:
                scrub(error)
                raise
        self._model_call = await self.requests.meter.report()
        await self._citations.finish_step()

    def _hear(self, event: pai.AgentStreamEvent) -> None:
        if isinstance(event, pai.PartStartEvent | pai.PartDeltaEvent):
            self.requests.heard()
            self._writer.hear(event)
            if isinstance(event, pai.PartStartEvent) and isinstance(event.part, pai.ToolCallPart):
                kind = self.requests.kind_of_tool(event.part.tool_name)
                if kind != "output":
                    self.calls.announce(event.index, event.part.tool_name, kind == "unapproved")
        elif isinstance(event, pai.ModelResponseRejectedEvent):
            self._writer.rewrite_step()
            self.calls.withdraw()

    async def _act(self, graph: Graph[Any, Any], node: CallToolsNode[Any, Any]) -> Outcome | None:
        """Runs the tools that the response calls. Gives an outcome if the run ends here."""
        response = node.model_response
        # A run that resumes begins here, with a response that is already on record.
        if self._steps:
            if reason := self.requests.cut_by(response):
                return self._cut_short(reason)
            if not (
                response.tool_calls or response.files or self._draft.text.strip() or self._draft.messages
            ):
                raise AgentError("model_no_output", _NO_OUTPUT)
            await self._record_calls(response)
        try:
            async with node.stream(graph.ctx) as stream:
                async for event in stream:
                    if isinstance(event, pai.FunctionToolResultEvent):
                        await self.calls.finish(event.part, event.content)
                    else:
                        self._hear(event)
        except ApprovalsWait:
            return Outcome("awaiting_approval", finish_reason="tool_call")
        return None

    async def _record_calls(self, response: pai.ModelResponse) -> None:
        def kind(part: pai.ModelResponsePart) -> str:
            return self.requests.kind_of_tool(part.tool_name) if isinstance(part, pai.ToolCallPart) else ""

        if response.files:
            await self.calls.save()
            for file in response.files:
                await self._results.attach(made_by_model(file))
        # The call that carries a structured output is stored as the answer's text.
        parts = [p for p in response.parts if kind(p) != "output" and not isinstance(p, pai.FilePart)]
        if (stored := replace(response, parts=parts)).tool_calls:
            self._draft.add(stored)
            self._writer.end_step()
            await self.calls.begin((part, kind(part) == "unapproved") for part in stored.tool_calls)

    def _cut_short(self, reason: str) -> Outcome:
        """Its calls are not run: their arguments may be cut too."""
        self.calls.withdraw()
        if not self._draft.text.strip() and self._draft.is_only_text:
            raise AgentError("model_no_output", _NO_ROOM_TO_ANSWER if reason == "length" else _NO_OUTPUT)
        return Outcome("truncated", finish_reason=reason)

    async def _conclude(self, output: Any, response: pai.ModelResponse | None) -> Outcome:
        is_text = isinstance(output, str)
        structured = None if is_text or isinstance(output, pai.BinaryContent) else _as_json(output)
        as_json = "" if structured is None else json.dumps(structured, ensure_ascii=False)
        text = storable(output) if is_text else as_json
        if response and _is_same(text, self._writer.step_text, response):
            # Its thinking is replayed with it.
            if response.text and not (response.tool_calls or response.files):
                self._draft.add(response)
        elif text or is_text:
            self.delivery.cites &= is_text
            self._writer.rewrite_step(text)
            await self._citations.finish_step()
        if self.job.turn.made_files:
            await self.calls.save()
            await self._results.attach_made()
        if not (self._draft.text.strip() or self._results.has_attached) and self._draft.is_only_text:
            raise AgentError("model_no_output", _NO_OUTPUT)
        self._end_step("stop")
        return Outcome("completed", finish_reason="stop", output=output, output_json=structured)

    def _end_step(self, reason: str) -> None:
        call, self._model_call = self._model_call, None
        tokens = (call.input_tokens, call.output_tokens) if call else (0, 0)
        self._journal.emit(events.StepFinished(*tokens, reason))
        self._writer.end_step()


def _capabilities_of(agent: AbstractAgent[Any, Any]) -> set[type]:
    kinds: set[type] = set()
    agent.root_capability.apply(lambda capability: kinds.add(type(capability)))
    return kinds


def _as_json(output: Any) -> Any:
    return storable(to_jsonable_python(output, fallback=str, bytes_mode="base64"))


def _is_same(output: str, streamed: str, response: pai.ModelResponse) -> bool:
    output, streamed = "".join(output.split()), "".join(streamed.split())
    # pydantic-ai leaves out of the output what came before a provider's own tool, such as a web search.
    return output == streamed or (bool(response.native_tool_calls) and streamed.endswith(output))


def _explained(error: Exception) -> AgentError | None:
    if isinstance(error, exceptions.UsageLimitExceeded):
        return AgentError("run_failed", _LOOPED)
    if isinstance(error, exceptions.ToolRetriesExceeded):
        return AgentError("run_failed", KEPT_FAILING)
    if is_overflow(error):
        return AgentError("run_failed", _TOO_LONG)
    if isinstance(error, exceptions.ModelEmptyResponseError):
        return AgentError("model_no_output", _NO_OUTPUT)
    return None
