"""The route that AG-UI's `HttpAgent` posts to."""

import json
from typing import Any
from uuid import uuid4

from django.http.response import HttpResponseBase
from rest_framework.request import Request

from agora_agent.api.protocols.chat_requests import (
    Post,
    PostedFile,
    TranslatedViewSet,
    inside,
    nothing_new,
    text_in,
)
from agora_agent.api.protocols.client_shapes import AGUIFile, AGUIMessage, AGUIRun, Decision, TurnOptions
from agora_agent.api.protocols.histories import posted_history
from agora_agent.api.protocols.translation import Chunks, TranslatingEncoder, compact_json, input_of
from agora_agent.api.rates import count_request
from agora_agent.llm.events import ToolCalled, ToolFailed, ToolReturned
from agora_agent.models import Run
from agora_agent.runs.frames import Ending
from agora_agent.schemas.parsing import invalid
from agora_agent.values import Actor


class AGUIViewSet(TranslatedViewSet):
    def create(self, request: Request) -> HttpResponseBase:
        count_request("chat", request, self.actor)
        with posted_history(request) as body:
            asked = AGUIRun.parse(body)
            thread_id, run_id = asked.thread_id, asked.run_id
            decisions = [_decision(entry) for entry in asked.resume]
            options = TurnOptions.parse(inside(body, "forwardedProps"))
            run = self.act_on(f"ag-ui:{thread_id}", decisions or _post(asked.messages, run_id, options))
        ids = {"threadId": thread_id, "runId": run_id}
        return self.translated(run, _AGUIEncoder(self.actor, self.origin, ids, "protocolVersion" in body))


class _AGUIEncoder(TranslatingEncoder):
    def __init__(self, actor: Actor, origin: str, ids: dict[str, str], knows_cancelled: bool) -> None:
        super().__init__(actor, origin)
        self._ids, self._knows_cancelled = ids, knows_cancelled
        # The step's last text message, which its calls belong to.
        self._parent_id = ""

    def run_started(self, answer_id: str) -> Chunks:
        yield {"type": "RUN_STARTED", **self._ids, "protocolVersion": "1.0"}

    def step_started(self) -> Chunks:
        self._parent_id = ""
        return ()

    def block(self, kind: str, phase: str, **fields: str) -> Chunks:
        message = {"messageId": fields.pop("id")}
        if kind == "text":
            self._parent_id = message["messageId"]
        if phase == "start":
            fields["role"] = "assistant" if kind == "text" else kind
        if (kind, phase) == ("reasoning", "start"):
            yield {"type": "REASONING_START", **message}
        yield {"type": f"{kind}_MESSAGE_{phase.replace('delta', 'content')}".upper(), **message, **fields}
        if (kind, phase) == ("reasoning", "end"):
            yield {"type": "REASONING_END", **message}

    def called(self, call: ToolCalled) -> Chunks:
        if not self._parent_id:
            yield from self.block("text", "start", id=str(uuid4()))
            yield from self.block("text", "end", id=self._parent_id)
        own = {"toolCallId": call.id}
        yield {
            "type": "TOOL_CALL_START",
            **own,
            "toolCallName": call.name,
            "parentMessageId": self._parent_id,
        }
        yield {"type": "TOOL_CALL_ARGS", **own, "delta": json.dumps(input_of(call))}
        yield {"type": "TOOL_CALL_END", **own}

    def result(self, result: ToolReturned | ToolFailed) -> Chunks:
        value = result.output if isinstance(result, ToolReturned) else result.error
        text = "" if value is None else value if isinstance(value, str) else compact_json(value)
        message = {"messageId": str(uuid4()), "role": "tool", "content": text}
        yield {"type": "TOOL_CALL_RESULT", "toolCallId": result.id, **message}

    def data(self, name: str, value: dict[str, Any]) -> Chunks:
        """An activity stays among the client's messages, and is not posted back."""
        yield {"type": "ACTIVITY_SNAPSHOT", "messageId": str(uuid4()), "activityType": name, "content": value}

    def run_ended(self, ending: Ending) -> Chunks:
        if ending.error_code:
            yield {"type": "RUN_ERROR", "message": ending.error_message, "code": ending.error_code}
            return
        outcome: dict[str, Any] = {"type": "success"}
        if ending.outcome == Run.Outcome.CANCELLED:
            outcome = {"type": "cancelled"} if self._knows_cancelled else {}
        elif self.waiting:
            outcome = {"type": "interrupt", "interrupts": list(map(_interrupt, self.waiting))}
        elif self.finish_reason in ("length", "content_filter", "error"):
            yield from self.data("truncated", {"finishReason": self.finish_reason})
        yield {"type": "RUN_FINISHED", **self._ids} | ({"outcome": outcome} if outcome else {})


def _interrupt(call: ToolCalled) -> dict[str, Any]:
    properties = {"approved": {"type": "boolean"}, "reason": {"type": "string"}}
    return {
        "id": call.id,
        "reason": "tool_call",
        "toolCallId": call.id,
        "message": f"Approve {call.name}({json.dumps(input_of(call), ensure_ascii=False)})?",
        "responseSchema": {"type": "object", "properties": properties, "required": ["approved"]},
    }


def _decision(entry: dict[str, Any]) -> Decision:
    payload = inside(entry, "payload")
    if entry.get("status") == "cancelled":
        payload = payload | {"approved": False}
    if payload.get("editedArgs") is not None:
        raise invalid("A call's arguments cannot be edited. Reject it, and say what to change.")
    if "approved" not in payload:
        raise invalid('An interrupt is resolved with the payload {"approved": true} or {"approved": false}.')
    return Decision.parse(payload | {"id": entry.get("interruptId")})


def _post(messages: list[dict[str, Any]], run_id: str, options: TurnOptions) -> Post:
    # Some clients add their instructions last.
    turns = [message for message in messages if message.get("role") not in ("system", "developer")]
    if not turns or turns[-1].get("role") != "user":
        raise nothing_new()
    last = AGUIMessage.parse(turns[-1])
    files = [_file(part) for part in last.content if part.get("type") != "text"]
    return Post(last.id, text_in(last.content), files, options, "rewrite", attempt=run_id)


def _file(part: dict[str, Any]) -> PostedFile:
    if part.get("type") == "binary":
        # The form before AG-UI 1.0.
        kind = "data" if part.get("data") else "url" if part.get("url") else "file"
        given = part | {"type": kind, "value": part.get("id" if kind == "file" else kind)}
    else:
        names = inside(part, "metadata")
        given = inside(part, "source") | {"filename": names.get("filename") or names.get("name")}
    file = AGUIFile.parse(given)
    if file.type == "file" and isinstance(file.value, str):
        return PostedFile(media_id=file.value)
    return PostedFile(
        inline=file.value,
        is_url=file.type == "url",
        name=file.filename,
        content_type=file.mime_type,
    )
