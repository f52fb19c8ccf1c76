"""AG-UI's events. It needs the "ag-ui" extra."""

import json
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from ag_ui import core
from pydantic_ai.ui.ag_ui import AGUIEventStream

from agora_agent._internal.workarounds import without_event_loop
from agora_agent.llm.ui.translator import End, Translator, input_of
from agora_agent.schemas.responses import MessageAttachment

_DECISION = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}


class AGUITranslator(Translator):
    def __init__(self, thread_id: str, run_id: str, *, knows_cancelled: bool) -> None:
        super().__init__(AGUIEventStream(thread_id=thread_id, run_id=run_id))
        self._ids: dict[str, Any] = {"thread_id": thread_id, "run_id": run_id}
        self._knows_cancelled = knows_cancelled

    def _opening(self, answer_id: str) -> Iterator[Any]:
        return without_event_loop(self.stream.before_stream())

    def _closing(self, end: End) -> Iterator[Any]:
        if end.error_code:
            yield core.RunErrorEvent(message=end.error_message, code=end.error_code)
            return
        outcome: Any = core.RunFinishedSuccessOutcome()
        if end.cancelled:
            outcome = core.RunFinishedCancelledOutcome() if self._knows_cancelled else None
        elif self.waiting:
            interrupts = [
                core.Interrupt(
                    id=call.id,
                    reason="tool_call",
                    tool_call_id=call.id,
                    message=f"Approve {call.name}({json.dumps(input_of(call), ensure_ascii=False)})?",
                    response_schema=_DECISION,
                )
                for call in self.waiting
            ]
            outcome = core.RunFinishedInterruptOutcome(interrupts=interrupts)
        elif self.finish_reason in ("length", "content_filter", "error"):
            yield self._data("truncated", {"finishReason": self.finish_reason})
        yield core.RunFinishedEvent(**self._ids, outcome=outcome)

    def _file(self, file: MessageAttachment) -> Any:
        return self._data("attachment", dict(file))

    def _data(self, name: str, value: dict[str, Any]) -> Any:
        """An activity stays among the client's messages, and is not posted back."""
        return core.ActivitySnapshotEvent(message_id=str(uuid4()), activity_type=name, content=value)
