"""What we add to any agent: files, recovery, and the record of its tools."""

from dataclasses import dataclass, replace
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from pydantic_ai import RunContext, exceptions
from pydantic_ai import messages as pai
from pydantic_ai.capabilities import AbstractCapability, ValidatedToolArgs, WrapToolExecuteHandler
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults, ToolDefinition
from pydantic_ai.toolsets import AbstractToolset

from agora_agent._internal.redaction import scrub
from agora_agent._internal.workarounds import is_tool_timeout
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError
from agora_agent.llm.agent.draft import Draft
from agora_agent.llm.agent.history import stale_until, without_thinking
from agora_agent.llm.agent.requests import Requests
from agora_agent.llm.agent.setup import Setup
from agora_agent.llm.agent.tool_calls import Calls
from agora_agent.llm.agent.tool_results import ToolResults
from agora_agent.llm.concurrency import Stopped
from agora_agent.llm.delivery.delivery import Delivery
from agora_agent.llm.file_tools.toolset import WithFileTools
from agora_agent.llm.job import Job
from agora_agent.llm.providers.errors import hint_for
from agora_agent.llm.providers.wire_formats import records_content
from agora_agent.llm.turn import current_call

# How a tool steers the run, as opposed to how it fails.
_SIGNALS = (
    exceptions.ApprovalRequired,
    exceptions.CallDeferred,
    exceptions.ModelRetry,
    exceptions.RunCancelled,
    exceptions.SkipToolExecution,
    exceptions.ToolFailed,
    exceptions.ToolFailedError,
    exceptions.ToolRetriesExceeded,
    exceptions.ToolRetryError,
    Stopped,
)


class ApprovalsWait(Exception):
    """Ends the run. Unlike `DeferredToolRequests` as an output type, it asks nothing of the host's agent."""


class _Sender(WrapperModel):
    """Renders below pydantic-ai's hooks and instrumentation, which so never see a URL or a file's bytes."""

    def __init__(self, wrapped: Model, capability: "Agora") -> None:
        if records_content(wrapped):
            raise ImproperlyConfigured(
                "An InstrumentedModel inside another model would put files and signed URLs in its spans. "
                "Instrument the agent, or call Agent.instrument_all()."
            )
        super().__init__(wrapped)
        self._capability = capability

    def prepare_messages(self, messages: list[pai.ModelMessage], *args: Any, **kwargs: Any) -> Any:
        """The wrapped model prepares them once they are rendered."""
        return messages

    def request_stream(self, messages: list[pai.ModelMessage], *args: Any, **kwargs: Any) -> Any:
        whole = self._capability.whole_history(messages)
        return self._capability.requests.send(self.wrapped, whole, *args, **kwargs)


@dataclass(eq=False, repr=False)
class Agora(AbstractCapability[Any]):
    job: Job
    setup: Setup
    delivery: Delivery
    requests: Requests
    calls: Calls
    results: ToolResults
    draft: Draft
    # The start of the history, which the agent does not hold.
    older: list[pai.ModelMessage]

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return WithFileTools(toolset, self.delivery) if agent_settings().file_tools else toolset

    def get_wrapper_model(self, model: Model) -> Model:
        return _Sender(model, self)

    def whole_history(self, messages: list[pai.ModelMessage]) -> list[pai.ModelMessage]:
        if self.older:
            system = [part for part in messages[0].parts if isinstance(part, pai.SystemPromptPart)]
            rest = [part for part in messages[0].parts if not isinstance(part, pai.SystemPromptPart)]
            first: Any = self.older[0]
            seam: Any = messages[0]
            older = [replace(first, parts=[*system, *first.parts]), *self.older[1:]]
            messages = [*older, replace(seam, parts=rest), *messages[1:]]
        return without_thinking(messages, self.draft.stale_thinking_until)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: pai.ModelResponse
    ) -> pai.ModelResponse:
        if response.finish_reason == "content_filter" and not (response.text or "").strip():
            # Such a refusal comes as an empty answer, and would come again on every later turn.
            error = exceptions.ContentFilterError("The provider's content filter blocked the request.")
            return await self.on_model_request_error(ctx, request_context=request_context, error=error)
        await self.requests.answered(response)
        return response

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> pai.ModelResponse:
        if until := stale_until(error, self.whole_history(request_context.messages)):
            self.requests.meter.end(error)
            self.draft.stale_thinking_until = until
            retrying = True
        else:
            retrying = not isinstance(error, Stopped | AgentError) and await self.requests.retry_after(error)
        if isinstance(error, exceptions.ModelAPIError) and (hint := hint_for(error, self.setup.model)):
            error.add_note(hint)
        scrub(error)
        if retrying:
            raise exceptions.RetryModelRequest
        raise error

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: pai.ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        self.job.stop.check()
        if not self.calls.is_open(call):
            # Made by another tool, as in a code sandbox. The outer call is the one on record.
            return await handler(args)
        # The file tools only read, so they may run again. A host's tool of the same name may not.
        if call.tool_name not in self.delivery.tool_names and (finished := self.calls.repeat_of(call)):
            return finished.output
        token = current_call.set(call.tool_call_id)
        try:
            return await self.results.taken_in(call, await handler(args))
        except _SIGNALS as signal:
            if not is_tool_timeout(signal):
                raise
            failure = self.calls.timed_out(call)
        except Exception as error:
            failure = self.calls.raised(call, error)
        finally:
            current_call.reset(token)
            self.results.take_made(call.tool_call_id)
        raise failure

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults:
        results = await self.calls.decide(requests)
        if results is None:
            raise ApprovalsWait
        return results
