"""A run's tool calls: each is written down before it runs, and never runs again."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import Any
from uuid import uuid4

from django.conf import settings as django_settings
from pydantic_ai import exceptions
from pydantic_ai import messages as pai
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults
from pydantic_core import to_jsonable_python

from agora_agent._internal.logs import logger
from agora_agent._internal.redaction import describe
from agora_agent._internal.workarounds import is_tool_timeout
from agora_agent.errors import AgentError
from agora_agent.llm import events
from agora_agent.llm.agent.draft import Draft
from agora_agent.llm.agent.tool_results import ToolResults
from agora_agent.llm.concurrency import Stopped
from agora_agent.llm.job import DISPLAY, INTERRUPTED, CallRecord, Job, Journal
from agora_agent.llm.messages import calls_in, results_in, storable
from agora_agent.llm.turn import current_call
from agora_agent.markup import count_blocks

MAX_RAISED = 3
KEPT_FAILING = "The assistant's tools kept failing. Your message is saved."
_FAILED = "The tool failed."
_NOT_RUN = "The call did not run."
_TRY_AGAIN = "The tool did not take this call, and asked the model to try again."
_EXTERNAL = "This tool runs outside the application, so it cannot be used here."
_RAN_BEFORE = "This tool has already run for this answer, and cannot run again. Answer from what it gave."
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


class Calls:
    def __init__(self, job: Job, journal: Journal, draft: Draft, results: ToolResults) -> None:
        self._job, self._journal, self._draft, self._results = job, journal, draft, results
        earlier = list(zip(calls_in(draft.messages), job.entries[-1].calls, strict=False))
        # Those of the current step, by the provider's id.
        self._open = {part.tool_call_id: row for part, row in earlier if row.state == "approved"}
        # Those that the model is still writing, by their place in its response.
        self._announced: dict[int, events.ToolStarted] = {}
        self._errors: dict[str, str] = {}
        self._raised: list[tuple[str, Any]] = []
        # Rejected by the decision that started this run, whose readers have not heard of it.
        self._rejected = [
            row
            for part, row in earlier[len(list(calls_in(draft.messages[:-2]))) :]
            if row.state == "rejected" and part.tool_call_id in draft.waiting
        ]
        # After an approval the work goes on, and a read may well be repeated. Any other run is a second try.
        if draft.waiting:
            earlier = earlier[
                : len(list(calls_in(draft.messages[: (draft.redone or {}).get("messages", 0)])))
            ]
        self._ran = [row for _, row in earlier if row.state in ("done", "failed") and row.error != _TRY_AGAIN]
        # Rewording a call must not get round the record. An answer that stopped midway may need more calls.
        was_answered = draft.redone and draft.redone["was_answered"]
        self._closed = {row.name for row in self._ran if was_answered or row.error == INTERRUPTED}

    async def resume(self) -> DeferredToolResults | None:
        """Acts on the decisions that this run was started for."""
        for row in self._rejected:
            self._journal.emit(events.ToolFailed(row.id, row.error or _NOT_RUN, rejected=True))
        facts, self._draft.waiting = self._draft.waiting, {}
        if not self._open:
            return None
        await self.save(*(self._change(call_id, state="running") for call_id in self._open))
        approved = [part for part in self._draft.messages[-2].parts if isinstance(part, pai.ToolCallPart)]
        approved = [part for part in approved if part.tool_call_id in self._open]
        return DeferredToolRequests(approvals=approved, metadata=facts).build_results(approve_all=True)

    def announce(self, index: int, name: str, needs_approval: bool) -> events.ToolStarted:
        if index not in self._announced:
            self._announced[index] = events.ToolStarted(str(uuid4()), storable(name), needs_approval)
            self._journal.emit(self._announced[index])
        return self._announced[index]

    def withdraw(self) -> None:
        """Ends the calls of a response that was cut or turned down."""
        for started in self._announced.values():
            self._journal.emit(events.ToolFailed(started.id, _NOT_RUN))
        self._announced.clear()

    async def begin(self, calls: Iterable[tuple[pai.ToolCallPart, bool]]) -> None:
        """Each with whether it needs approval."""
        after = None
        if text := self._draft.text:
            after = {"characters": len(text), "blocks": await self._job.off_loop(count_blocks, text)}
        announced, self._open, called = list(self._announced), {}, []
        for number, (part, needs_approval) in enumerate(calls):
            index = announced[number] if number < len(announced) else -1 - number
            started = self.announce(index, part.tool_name, needs_approval)
            del self._announced[index]
            row = CallRecord(started.id, storable(part.tool_name), _input_of(part), "running", after=after)
            self._open[part.tool_call_id] = row
            called.append(row)
            self._journal.emit(events.ToolCalled(row.id, row.name, row.input, needs_approval, after))
        self.withdraw()
        await self.save(*called)

    async def execute(
        self, part: pai.ToolCallPart, run: Callable[[], Awaitable[Any]], *, only_reads: bool
    ) -> Any:
        self._job.stop.check()
        if part.tool_call_id not in self._open:
            # Made by another tool, as in a code sandbox. The outer call is the one on record.
            return await run()
        if not only_reads and (finished := self._repeat_of(part)):
            return finished.output
        token = current_call.set(part.tool_call_id)
        try:
            return await self._results.taken_in(part, await run())
        except _SIGNALS as signal:
            if not is_tool_timeout(signal):
                raise
            logger.error("The tool %r passed its timeout in run %s.", part.tool_name, self._job.run_id)
            failure = INTERRUPTED
        except Exception as error:
            logger.exception("The tool %r failed in run %s: %s", part.tool_name, self._job.run_id, error)
            # The model is not told why, since it would tell the person.
            failure = _FAILED
            if django_settings.DEBUG:
                self._errors[part.tool_call_id] = describe(error)
        finally:
            current_call.reset(token)
            self._results.take_made(part.tool_call_id)
        self._raised.append((part.tool_name, _input_of(part)))
        raise ToolFailed(failure)

    def _repeat_of(self, part: pai.ToolCallPart) -> CallRecord | None:
        """The finished call that answers this one. Raises `ToolFailed` for one that must not run."""
        call = (part.tool_name, _input_of(part))
        if call in self._raised:
            raise ToolFailed(f"{_FAILED} The same call cannot be made again.")
        same = next((row for row in self._ran if (row.name, row.input) == call), None)
        if same and same.state == "done":
            return same
        if same or part.tool_name in self._closed:
            raise ToolFailed(_RAN_BEFORE)
        return None

    def check_failures(self) -> None:
        if len(self._raised) >= MAX_RAISED:
            raise AgentError("run_failed", KEPT_FAILING)

    async def finish(self, result: pai.ToolReturnPart, content: Any = None) -> None:
        call_id = result.tool_call_id
        if call_id not in self._open:
            return
        # Taken out, or the answer's steps would store it a second time.
        display = result.metadata.pop(DISPLAY, None) if isinstance(result.metadata, dict) else None
        self._draft.add_results(result, *([pai.UserPromptPart(content)] if content else []))
        event: events.RunEvent
        if result.outcome == "success":
            row = self._change(call_id, state="done", output=_output_of(result), display=display)
            event = events.ToolReturned(row.id, row.output, display)
        else:
            state = "rejected" if result.outcome == "denied" else "failed"
            row = self._change(call_id, state=state, error=self._errors.pop(call_id, "") or _error_of(result))
            event = events.ToolFailed(row.id, row.error, rejected=state == "rejected")
        del self._open[call_id]
        await self.save(row)
        self._journal.emit(event)

    async def decide(self, requests: DeferredToolRequests) -> DeferredToolResults:
        """Results for the calls that pydantic-ai did not run, or `ApprovalsWait` if some need the person."""
        settled: dict[str, Any] = {part.tool_call_id: ToolFailed(_EXTERNAL) for part in requests.calls}
        for part in requests.approvals:
            try:
                # One that must not run again is not put to the person again.
                if finished := self._repeat_of(part):
                    settled[part.tool_call_id] = pai.ToolReturn(finished.output)
            except ToolFailed as refusal:
                settled[part.tool_call_id] = refusal
        ids = [part.tool_call_id for part in requests.approvals if part.tool_call_id not in settled]
        if not ids:
            approvals = [part.tool_call_id for part in requests.approvals]
            # Approving such a call only has `_repeat_of` answer it.
            return requests.build_results(
                calls={key: value for key, value in settled.items() if key not in approvals}, approve_all=True
            )
        for part in (*requests.calls, *requests.approvals):
            if isinstance(result := settled.get(part.tool_call_id), ToolFailed):
                await self.finish(
                    pai.ToolReturnPart(part.tool_name, result.message, part.tool_call_id, outcome="failed")
                )
            elif result:
                await self.finish(pai.ToolReturnPart(part.tool_name, result.return_value, part.tool_call_id))
        facts = {call_id: requests.metadata.get(call_id, {}) for call_id in ids}
        self._draft.waiting = to_jsonable_python(facts, fallback=str)
        rows = [self._change(call_id, state="awaiting_approval") for call_id in ids]
        await self.save(*rows)
        for row in rows:
            self._journal.emit(events.ApprovalRequired(row.id))
        raise ApprovalsWait

    async def settle(self, messages: Iterable[pai.ModelMessage]) -> None:
        """Ends a step, taking the results that came with no event of their own."""
        for result in results_in(messages):
            await self.finish(result)

    def _change(self, call_id: str, **fields: Any) -> CallRecord:
        self._open[call_id] = replace(self._open[call_id], **fields)
        return self._open[call_id]

    async def save(self, *rows: CallRecord) -> None:
        steps = await self._job.off_loop(self._draft.steps)
        await self._journal.save(self._draft.text, steps, rows)


def _input_of(part: pai.ToolCallPart) -> Any:
    return storable(part.args_as_dict())


def _output_of(result: pai.ToolReturnPart) -> Any:
    return storable(pai.tool_return_ta.dump_python(result.content, mode="json"))


def _error_of(result: pai.ToolReturnPart) -> str:
    # A retry's text may be an exception's, as an MCP server's is.
    hidden = result.outcome == "retried" and not django_settings.DEBUG
    return _TRY_AGAIN if hidden else str(storable(result.model_response_str(wrap_if_error=False)))
