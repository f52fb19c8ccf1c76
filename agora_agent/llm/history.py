"""Stored entries as pydantic-ai's messages, and the answer in progress as stored steps. Slow to import."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import Any
from uuid import UUID

from pydantic_ai import messages as pai

from agora_agent._internal.process import PerProcess
from agora_agent.execution.periodic import PeriodicTask
from agora_agent.llm.delivery.messages import append_merged, reference
from agora_agent.llm.job import INTERRUPTED, CallRecord, Entry, Steps

_REJECTED = "The user rejected this call, so it did not run."
RECENT_MESSAGES = 50
_CACHED_CHARS = 8000
# An erasure cannot reach another process's memory, so nothing stays there for long.
CACHED_SECONDS = 600
_PLAIN_PARTS = (pai.UserPromptPart, pai.TextPart, pai.ThinkingPart, pai.ToolCallPart, pai.ToolReturnPart)


def storable(value: Any) -> Any:
    """JSON that PostgreSQL takes: it refuses NUL, half a surrogate pair, and NaN."""
    if isinstance(value, str):
        return value.replace("\0", "").encode(errors="replace").decode()
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [storable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def calls_in(messages: Iterable[pai.ModelMessage]) -> Iterator[pai.ToolCallPart]:
    return (part for message in messages for part in message.parts if isinstance(part, pai.ToolCallPart))


def results_in(messages: Iterable[pai.ModelMessage]) -> Iterator[pai.ToolReturnPart]:
    return (part for message in messages for part in message.parts if isinstance(part, pai.ToolReturnPart))


def call_as_text(part: pai.ToolCallPart) -> str:
    return f"{part.tool_name}({part.args if isinstance(part.args, str) else part.args_as_json_str()})"


def without_tool_parts(messages: Sequence[pai.ModelMessage]) -> list[pai.ModelMessage]:
    """Calls and results as text. A model with no tools may refuse a history in which another used them."""

    def as_text(part: Any) -> Any:
        if isinstance(part, pai.ToolCallPart):
            return pai.TextPart(f"(Called {call_as_text(part)})")
        if isinstance(part, pai.ToolReturnPart):
            return pai.UserPromptPart(f"(Result of {part.tool_name}: {part.model_response_str()})")
        return part

    if not any(calls_in(messages)):
        return list(messages)
    plain: list[pai.ModelMessage] = []
    for message in messages:
        parts = list(map(as_text, message.parts))
        if isinstance(message, pai.ModelRequest):
            append_merged(plain, replace(message, parts=parts))
        else:
            plain.append(replace(message, parts=parts))
    return plain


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

    pydantic-ai scans what it is given dozens of times in each step. So with `recent_only`, `messages` has the
    end of a long thread and `older` the rest, up to any part that pydantic-ai keeps its own state in.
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
            messages += (message for message in _with_unique_ids(own, call_ids) if message.parts)
        self.older, self.messages = messages[:older], messages[older:]
        if any(type(first) is type(second) for first, second in pairwise(self.older)):
            self.older = pai.repair_messages(self.older)


def _messages_of_old(entry: Entry) -> list[pai.ModelMessage]:
    if entry.steps_json and not entry.calls and len(entry.steps_json) + len(entry.text) <= _CACHED_CHARS:
        messages = _cached_messages(entry.text, entry.steps_json)
        _cache_expiry().wake()
        return messages
    return messages_of(entry)


@lru_cache(maxsize=2048)
def _cached_messages(text: str, steps_json: str) -> list[pai.ModelMessage]:
    """Only small answers are ever replayed by the thousand. Turns share these, so nothing may change them."""
    return messages_of(Entry(UUID(int=0), 0, "assistant", text, steps_json=steps_json))


def _expire_cache() -> None:
    time.sleep(CACHED_SECONDS)
    _cached_messages.cache_clear()


_cache_expiry = PerProcess(
    lambda: PeriodicTask(
        "agora-history", _expire_cache, lambda: bool(_cached_messages.cache_info().currsize), lambda: 0
    )
)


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


class Draft:
    """The answer in progress. A response that calls tools is followed by a request for their results."""

    def __init__(self, entry: Entry | None, thread: Sequence[Entry]) -> None:
        steps = entry.steps() if entry else {}
        self.text = entry.text if entry else ""
        self.messages = messages_of(entry, resuming=True) if entry else []
        # pydantic-ai's own facts about the calls that wait, which it wants back with the decisions.
        self.waiting: dict[str, dict[str, Any]] = steps.get("waiting", {})
        # What Regenerate kept, if this answer is a second try.
        self.redone: dict[str, Any] | None = steps.get("redone")
        # Thinking up to this time is not sent. Each answer's steps pass it on to the next.
        latest = next((each.steps() for each in reversed(thread) if each.steps_json), {})
        self._stale_before = latest.get("stale_thinking_until", 0)
        self.stale_thinking_until: float = self._stale_before
        self._chars: int = steps.get("chars", 0)
        self._kept = {key: steps.get(key, 0) for key in ("kept_messages", "kept_chars")}
        # Text that was cut short. It stays out of the steps, to be one text with what follows it.
        self._cut = self.messages[len(steps.get("messages", ())) :]
        del self.messages[len(steps.get("messages", ())) :]

    def copies(self) -> list[pai.ModelMessage]:
        """For pydantic-ai, which writes its instructions into the requests that it is given."""
        return [replace(message) for message in (*self.messages, *self._cut)]

    def add(self, response: pai.ModelResponse) -> None:
        if self._cut and not response.tool_calls:
            return
        self.messages += self._cut
        self._cut = []
        # A failed attempt is stored with its error's text, which may repeat a signed URL.
        self.messages.append(replace(response, failed_attempts=None, provider_url=None))
        self._chars = len(self.text)
        if response.tool_calls:
            self.messages.append(pai.ModelRequest([]))
            self._kept = {"kept_messages": len(self.messages), "kept_chars": self._chars}

    def add_results(self, *parts: pai.ModelRequestPart) -> None:
        add_result(self.messages[-2], self.messages[-1], *parts)

    @property
    def is_only_text(self) -> bool:
        return all(isinstance(part, pai.TextPart) for message in self.messages for part in message.parts)

    @property
    def needs_steps(self) -> bool:
        return not self.is_only_text or self.stale_thinking_until != self._stale_before

    def steps(self) -> Steps:
        messages = pai.ModelMessagesTypeAdapter.dump_python(self.messages, mode="json")
        steps: Steps = storable({"messages": messages, "chars": self._chars, "waiting": self.waiting})
        return steps | self._kept | {"redone": self.redone, "stale_thinking_until": self.stale_thinking_until}
