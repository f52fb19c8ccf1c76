"""A stored answer as the events that would stream it. It reads the steps as JSON, without pydantic-ai."""

from collections.abc import Iterator
from itertools import count

from agora_agent.llm import events
from agora_agent.llm.job import CallRecord, Entry


def replay(answer: Entry, *, with_steps: bool = False) -> Iterator[events.RunEvent]:
    """The text deltas add up to the answer's text. `with_steps` adds each step's start and reasoning."""
    messages = answer.steps().get("messages", [])
    text, calls = answer.text, list(reversed(answer.calls))
    # Below the parts that a model writes, so that its own text begins a new block.
    numbers = count(-2, -1)
    yield from (events.FileDegraded(dict(notice)) for notice in answer.notices)
    for response in (message for message in messages if message["kind"] == "response"):
        if with_steps:
            yield events.StepStarted()
        for part in response["parts"]:
            kind, content = part["part_kind"], part.get("content")
            if kind == "text" and content:
                before, found, rest = text.partition(content)
                # Otherwise the agent's validator turned it down or changed it.
                if found and not before.strip():
                    yield events.TextDelta(before + found, next(numbers))
                    text = rest
            elif kind == "thinking" and content and with_steps:
                yield events.ReasoningDelta(content, next(numbers))
            elif kind == "tool-call" and calls and calls[-1].name == part["tool_name"]:
                yield from _call_events(calls.pop())
    if text:
        # A client looks in the last step for the calls to approve.
        if with_steps and not any(call.state == "awaiting_approval" for call in answer.calls):
            yield events.StepStarted()
        yield events.TextDelta(text, next(numbers))
    yield from (events.Cited(dict(citation)) for citation in answer.citations)
    yield from (events.FileAttached(file.id, file.name, file.content_type) for file in answer.files)


def _call_events(call: CallRecord) -> Iterator[events.RunEvent]:
    yield events.ToolStarted(call.id, call.name, call.needs_approval)
    yield events.ToolCalled(call.id, call.name, call.input, call.needs_approval, call.after)
    if call.state == "done":
        yield events.ToolReturned(call.id, call.output, call.display)
    elif call.state in ("failed", "rejected"):
        yield events.ToolFailed(call.id, call.error, rejected=call.state == "rejected")
    elif call.state == "awaiting_approval":
        yield events.ApprovalRequired(call.id)
