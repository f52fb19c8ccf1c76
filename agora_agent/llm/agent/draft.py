"""The answer in progress: its text as it streams, and its steps as they are stored."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import messages as pai

from agora_agent.llm import events
from agora_agent.llm.agent.history import add_result, messages_of
from agora_agent.llm.job import Entry, Steps
from agora_agent.llm.messages import storable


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


class Writer:
    def __init__(self, draft: Draft, emit: Callable[[events.RunEvent], None], *, in_mid_text: bool) -> None:
        self._draft, self._emit = draft, emit
        self._part = 0
        # Providers split one text into several parts, as around a citation. Those stay one block.
        self._kind = "text" if in_mid_text else ""
        self.step_start = len(draft.text)

    @property
    def step_text(self) -> str:
        return self._draft.text[self.step_start :]

    def end_step(self) -> None:
        self.step_start = len(self._draft.text)
        self._begin("")

    def hear(self, event: pai.AgentStreamEvent) -> None:
        match event:
            case pai.PartDeltaEvent(delta=pai.TextPartDelta(content_delta=text)):
                self.write(text)
            case pai.PartStartEvent(part=pai.TextPart(content=text)):
                self.write(text)
            case pai.PartDeltaEvent(delta=pai.ThinkingPartDelta(content_delta=thought)):
                self._think(thought or "")
            case pai.PartStartEvent(part=pai.ThinkingPart(content=thought)):
                self._think(thought)
            case pai.PartStartEvent():
                self._begin("")

    def write(self, text: str) -> None:
        if text := storable(text):
            if self._begin("text") and self._draft.text:
                text = f"\n\n{text}"
            self._draft.text += text
            self._emit(events.TextDelta(text, self._part))

    def rewrite_step(self, text: str = "") -> None:
        """For text that the agent turned down or changed after it was streamed."""
        if self.step_text:
            self._draft.text = self._draft.text[: self.step_start]
            self._emit(events.TextReplaced(self._draft.text))
            self._begin("")
        self.write(text)

    def _think(self, thought: str) -> None:
        if thought := storable(thought):
            # A continued answer's thinking comes in the middle of its text, and must not break it.
            resumes = self._kind == "text" and not self.step_text
            self._begin("resuming" if resumes or self._kind == "resuming" else "reasoning")
            self._emit(events.ReasoningDelta(thought, self._part))

    def _begin(self, kind: str) -> bool:
        """Whether this starts a new paragraph."""
        before, self._kind = self._kind, kind
        self._part += kind != before
        return before not in (kind, "resuming")
