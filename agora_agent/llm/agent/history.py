"""A thread's stored messages as pydantic-ai's."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from pydantic_ai import messages as pai

from agora_agent._internal.process import ExpiringCache, PerProcess
from agora_agent.llm.job import INTERRUPTED, CallRecord, Entry
from agora_agent.llm.messages import calls_in, reference, results_in
from agora_agent.llm.providers.errors import errors_in, is_refusal

_REJECTED = "The user rejected this call, so it did not run."
RECENT_MESSAGES = 50
_CACHED_ANSWERS, _CACHED_CHARS = 2048, 8000
# An erasure cannot reach another process's memory, so nothing stays there for long.
CACHED_SECONDS = 600
_PLAIN_PARTS = (pai.UserPromptPart, pai.TextPart, pai.ThinkingPart, pai.ToolCallPart, pai.ToolReturnPart)
_STALE = re.compile(r"bound to a different conversation|invalid .?signature.? in .?thinking", re.IGNORECASE)

_parsed = PerProcess(lambda: ExpiringCache[list[pai.ModelMessage]](_CACHED_ANSWERS, CACHED_SECONDS))


def messages_of(entry: Entry, *, resuming: bool = False) -> list[pai.ModelMessage]:
    """Every call has a result, but for the approved ones of an answer that is `resuming`."""
    if entry.role == "user":
        items: list[pai.UserContent] = [entry.text] if entry.text else []
        items += map(reference, entry.files)
        return [pai.ModelRequest([pai.UserPromptPart(items if entry.files else entry.text)])]
    steps = entry.steps() or {"messages": [], "chars": 0}
    messages = pai.ModelMessagesTypeAdapter.validate_python(steps["messages"])
    rows = iter(entry.calls)
    for index, message in enumerate(messages):
        for part in calls_in([message]):
            row, request = next(rows, None), messages[index + 1]
            answered = any(result.tool_call_id == part.tool_call_id for result in results_in([request]))
            if not answered and not (resuming and row and row.state == "approved"):
                add_result(message, request, _unfinished(part, row))
    # What was streamed after the last step: the answer proper, whole or cut.
    if (rest := entry.text[steps["chars"] :]).strip():
        messages.append(pai.ModelResponse([pai.TextPart(rest.lstrip() if messages else rest)]))
    return messages


def add_result(response: pai.ModelMessage, request: pai.ModelMessage, *parts: pai.ModelRequestPart) -> None:
    """Results go first and in the order of their calls, which some providers match them by."""
    order = {part.tool_call_id: index for index, part in enumerate(calls_in([response]))}
    assert isinstance(request, pai.ModelRequest)
    request.parts = sorted(
        [*request.parts, *parts],
        key=lambda part: (
            order.get(part.tool_call_id, 0) if isinstance(part, pai.ToolReturnPart) else math.inf
        ),
    )


def _unfinished(call: pai.ToolCallPart, row: CallRecord | None) -> pai.ToolReturnPart:
    result = pai.ToolReturnPart(call.tool_name, INTERRUPTED, call.tool_call_id, outcome="interrupted")
    if row is None or row.state != "rejected":
        return result
    return replace(
        result, content=f"{_REJECTED} Reason: {row.error}" if row.error else _REJECTED, outcome="denied"
    )


class History:
    """All that comes before the answer in progress.

    pydantic-ai scans what it is given dozens of times in each step. So with `recent_only`, `messages` has
    only the end of a long thread. The rest stays here, up to any part that holds pydantic-ai's own state.
    """

    def __init__(self, entries: Sequence[Entry], *, recent_only: bool) -> None:
        messages: list[pai.ModelMessage] = []
        # Where a summary may end: for each user's message, the position before it. The key is its
        # timestamp, which outlives pydantic-ai's merging of messages and a host's history processors.
        self.boundaries: dict[datetime, int] = {}
        now, call_ids, older, is_plain = datetime.now(UTC), set[str](), 0, recent_only
        for index, entry in enumerate(entries):
            is_old = is_plain and index < len(entries) - RECENT_MESSAGES
            own = _messages_of_old(entry) if is_old else messages_of(entry)
            if isinstance(prompt := own and own[0].parts[0], pai.UserPromptPart):
                prompt.timestamp = now - timedelta(microseconds=len(entries) - index)
                self.boundaries[prompt.timestamp] = entries[index - 1].position if index else 0
                if is_old and messages and isinstance(messages[-1], pai.ModelResponse):
                    older = len(messages)
            is_plain = is_old and all(type(part) in _PLAIN_PARTS for message in own for part in message.parts)
            own = _with_unique_ids(own, call_ids) if entry.steps_json else own
            messages += (message for message in own if message.parts)
        self._older, self.messages = messages[:older], messages[older:]
        if any(type(first) is type(second) for first, second in pairwise(self._older)):
            self._older = pai.repair_messages(self._older)

    def completed(
        self, held: list[pai.ModelMessage]
    ) -> tuple[list[pai.SystemPromptPart], list[pai.ModelMessage]]:
        """From the messages that the agent holds: their system prompt, and all others with the older ones."""
        first: Any = held[0]
        if system := [part for part in first.parts if isinstance(part, pai.SystemPromptPart)]:
            first = replace(first, parts=[part for part in first.parts if part not in system])
        return system, [*self._older, first, *held[1:]]


def _messages_of_old(entry: Entry) -> list[pai.ModelMessage]:
    """Only small answers are ever replayed by the thousand. Turns share these, so nothing may change them."""
    key = entry.text, entry.steps_json
    if not entry.steps_json or entry.calls or len(entry.text) + len(entry.steps_json) > _CACHED_CHARS:
        return messages_of(entry)
    if (messages := _parsed().get(key)) is None:
        _parsed().put(key, messages := messages_of(entry), size=1)
    return messages


def _with_unique_ids(messages: list[pai.ModelMessage], taken: set[str]) -> list[pai.ModelMessage]:
    """Some servers number each answer's calls from 0, and Claude refuses a history that repeats an id."""
    renamed: dict[str, str] = {}

    def unique(part: Any) -> Any:
        if isinstance(part, pai.ToolCallPart):
            own = part.tool_call_id
            renamed[own] = f"{own}_{len(taken)}" if own in taken else own
            taken.add(renamed[own])
        elif not isinstance(part, pai.ToolReturnPart):
            return part
        call_id = renamed.get(part.tool_call_id, part.tool_call_id)
        return part if call_id == part.tool_call_id else replace(part, tool_call_id=call_id)

    changed: Iterator[tuple[Any, list[Any]]] = (
        (message, list(map(unique, message.parts))) for message in messages
    )
    return [
        message if parts == message.parts else replace(message, parts=parts) for message, parts in changed
    ]


def stale_until(error: Exception, sent: Sequence[pai.ModelMessage]) -> float | None:
    """If the request was refused for its thinking, the time of its last response that had any.

    Claude binds each block to the system prompt, the tools and the messages before it, and refuses the
    request once any has changed. Such blocks are then left out, of later turns too.
    """
    if not (is_refusal(error) and any(_STALE.search(str(each)) for each in errors_in(error))):
        return None
    return max(filter(None, map(_thought_at, sent)), default=None)


def without_thinking(messages: list[Any], until: float) -> list[pai.ModelMessage]:
    return [
        replace(message, parts=[part for part in message.parts if not isinstance(part, pai.ThinkingPart)])
        if until and 0 < _thought_at(message) <= until
        else message
        for message in messages
    ]


def _thought_at(message: Any) -> float:
    """Zero for a message with no thinking."""
    has_thinking = any(isinstance(part, pai.ThinkingPart) for part in message.parts)
    return float(message.timestamp.timestamp()) if has_thinking else 0
