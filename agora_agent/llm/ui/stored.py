"""A stored answer as the events that would stream it."""

from collections.abc import Iterator
from itertools import count

from pydantic_ai import messages as pai

from agora_agent.llm import events
from agora_agent.llm.history import messages_of
from agora_agent.llm.job import Entry, ToolCall


def events_of(answer: Entry) -> Iterator[events.Event]:
    """Without its files. The steps give the order, and the rows give what became of each call."""
    steps = [message.parts for message in messages_of(answer) if isinstance(message, pai.ModelResponse)]
    said = "".join(part.content for parts in steps for part in parts if isinstance(part, pai.TextPart))
    # They differ where the agent's validator turned down or changed what the model wrote.
    said_as_stored = "".join(said.split()) == "".join(answer.text.split())
    calls, numbers = list(reversed(answer.calls)), count(-2, -1)
    yield from (events.FileDegraded(dict(notice)) for notice in answer.notices)
    if not said_as_stored:
        steps = [[part for part in parts if not isinstance(part, pai.TextPart)] for parts in steps]
        # A client looks in the last step for the calls to approve.
        waits = any(call.state == "awaiting_approval" for call in calls)
        steps.insert(0 if waits else len(steps), [pai.TextPart(answer.text)])
    for parts in filter(None, steps):
        yield events.StepStarted()
        for part in parts:
            if isinstance(part, pai.TextPart) and part.content:
                yield events.TextDelta(part.content, next(numbers))
            elif isinstance(part, pai.ThinkingPart) and part.content:
                yield events.ReasoningDelta(part.content, next(numbers))
            elif isinstance(part, pai.ToolCallPart) and calls and calls[-1].name == part.tool_name:
                yield from _call_events(calls.pop())


def _call_events(call: ToolCall) -> Iterator[events.Event]:
    yield events.ToolCalled(call.id, call.name, call.input, call.state == "awaiting_approval")
    if call.state == "done":
        yield events.ToolReturned(call.id, call.output)
    elif call.state in ("failed", "rejected"):
        yield events.ToolFailed(call.id, call.error, rejected=call.state == "rejected")
    elif call.state == "awaiting_approval":
        yield events.ApprovalRequired(call.id)
