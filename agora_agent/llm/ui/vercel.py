"""The AI SDK's UI message stream, and its messages for a stored answer."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from pydantic_ai.ui.vercel_ai import VercelAIEventStream
from pydantic_ai.ui.vercel_ai import response_types as chunks

from agora_agent.llm import events
from agora_agent.llm.ui.translator import End, Translator, input_of
from agora_agent.schemas.responses import MessageAttachment

# The SDK's names, where they differ from ours.
_FINISH_REASONS: dict[str, Any] = {"tool_call": "tool-calls", "content_filter": "content-filter"}


class _FileChunk(chunks.FileChunk):
    provider_metadata: dict[str, Any]


class _NullOutputChunk(chunks.BaseChunk):
    """pydantic-ai leaves out what is null, and the SDK wants an `output`."""

    type: Literal["tool-output-available"] = "tool-output-available"
    tool_call_id: str
    output: None = None

    def encode(self, sdk_version: int) -> str:
        return self.model_dump_json(by_alias=True)


class VercelTranslator(Translator):
    def __init__(self, metadata: dict[str, str]) -> None:
        super().__init__(VercelAIEventStream(sdk_version=6))
        self._metadata = metadata

    def _opening(self, answer_id: str) -> Iterator[Any]:
        yield chunks.StartChunk(message_id=answer_id, message_metadata=self._metadata)

    def _closing(self, end: End) -> Iterator[Any]:
        for call in self.waiting:
            yield chunks.ToolApprovalRequestChunk(approval_id=call.id, tool_call_id=call.id)
        yield chunks.FinishStepChunk()
        if end.error_code:
            yield chunks.ErrorChunk(error_text=end.error_message)
        elif end.cancelled:
            yield chunks.AbortChunk()
        else:
            reason = self.finish_reason or "stop"
            yield chunks.FinishChunk(finish_reason=_FINISH_REASONS.get(reason, reason))
        yield chunks.DoneChunk()

    def _result(self, call_id: str, content: Any, outcome: Any) -> Iterator[Any]:
        for chunk in super()._result(call_id, content, outcome):
            is_null = isinstance(chunk, chunks.ToolOutputAvailableChunk) and chunk.output is None
            yield _NullOutputChunk(tool_call_id=call_id) if is_null else chunk

    def _file(self, file: MessageAttachment) -> Any:
        return _FileChunk(url=file["url"], media_type=file["contentType"], provider_metadata=_ours(file))

    def _data(self, name: str, value: dict[str, Any]) -> Any:
        return chunks.DataChunk(type=f"data-{name}", data=value)


def _ours(file: MessageAttachment) -> dict[str, Any]:
    return {"agora": {"mediaId": file["mediaId"], "name": file["name"]}}


def file_part(file: MessageAttachment) -> dict[str, Any]:
    part = {"type": "file", "mediaType": file["contentType"], "filename": file["name"], "url": file["url"]}
    return part | {"providerMetadata": _ours(file)}


def answer_parts(stored: Iterable[events.RunEvent]) -> list[dict[str, Any]]:
    """What the SDK would have built from a stored answer's events, but for its files."""
    parts: list[dict[str, Any]] = []
    calls: dict[str, dict[str, Any]] = {}
    for event in stored:
        match event:
            case events.StepStarted():
                parts.append({"type": "step-start"})
            case events.TextDelta() | events.ReasoningDelta():
                kind = "text" if isinstance(event, events.TextDelta) else "reasoning"
                parts.append({"type": kind, "text": event.text.lstrip("\n"), "state": "done"})
            case events.FileDegraded():
                parts.append({"type": "data-attachment-degraded", "data": event.notice})
            case events.ToolCalled():
                call = {"type": f"tool-{event.name}", "toolCallId": event.id, "input": input_of(event)}
                parts.append(calls.setdefault(event.id, call | {"state": "input-available"}))
            case events.ToolReturned():
                calls[event.id].update(state="output-available", output=event.output)
            case events.ToolFailed(rejected=True):
                approval = {"id": event.id, "approved": False, "reason": event.error}
                calls[event.id].update(state="output-denied", approval=approval)
            case events.ToolFailed():
                calls[event.id].update(state="output-error", errorText=event.error)
            case events.ApprovalRequired():
                calls[event.id].update(state="approval-requested", approval={"id": event.id})
    return parts
