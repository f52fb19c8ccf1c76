"""A response's stream, as our events and the answer's text. Slow to import."""

from collections.abc import Callable

from pydantic_ai import messages as pai

from agora_agent.llm import events
from agora_agent.llm.history import Draft, storable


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
