"""The routes that the AI SDK's `DefaultChatTransport` asks for."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.db.models.functions import Now
from django.http.response import HttpResponseBase
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent.api.protocols.chat_requests import (
    Post,
    PostedFile,
    TranslatedViewSet,
    inside,
    nothing_new,
    text_in,
)
from agora_agent.api.protocols.client_shapes import Decision, TurnOptions, UIChat, UIFile, UIMessage
from agora_agent.api.protocols.histories import posted_history
from agora_agent.api.protocols.translation import Chunks, TranslatingEncoder, input_of
from agora_agent.api.protocols.ui_messages import events_so_far, file_part, source_part, ui_messages
from agora_agent.api.rates import count_request
from agora_agent.chat.send import Started
from agora_agent.chat.threads import thread_of_key
from agora_agent.llm.events import RunEvent, ToolCalled, ToolFailed, ToolReturned
from agora_agent.models import Run, Thread
from agora_agent.runs.frames import Ending
from agora_agent.runs.remote import frames_of
from agora_agent.schemas.responses import MessageAttachment
from agora_agent.values import Actor

# From loading a chat's history to asking for its stream.
_RESUME_WITHIN = timedelta(seconds=30)
# The SDK's names, where they differ from ours.
_FINISH_REASONS = {"tool_call": "tool-calls", "content_filter": "content-filter"}


class VercelViewSet(TranslatedViewSet):
    lookup_url_kwarg = "chat_id"
    # Any id that can be posted. A server decodes %2F before the route is matched.
    lookup_value_regex = r"(?:(?!/stream/?$).)+?"

    def create(self, request: Request) -> HttpResponseBase:
        count_request("chat", request, self.actor)
        with posted_history(request) as body:
            chat = UIChat.parse(body)
            run = self.act_on(_key(chat.id), _asked(chat, TurnOptions.parse(body)))
        return self._stream(run)

    def retrieve(self, request: Request, chat_id: str) -> Response:
        """Without the answer that is being written, which `stream` gives whole."""
        thread = thread_of_key(self.actor, _key(chat_id))
        if thread is None:
            return Response([])
        run = Run.objects.filter(pk=thread.active_run_id).first() if thread.active_run_id else None
        messages = ui_messages(self.actor, thread, run, self.origin)
        if run:
            Run.objects.filter(pk=run.pk).update(left_out_at=Now())
        return Response(messages)

    @action(detail=True)
    def stream(self, request: Request, chat_id: str) -> HttpResponseBase:
        thread = thread_of_key(self.actor, _key(chat_id))
        run = _run_to_resume(thread) if thread else None
        if thread is None or run is None:
            return Response(status=204)
        if run.left_out_at:
            Run.objects.filter(pk=run.pk).update(left_out_at=None)
        return self._stream(Started(thread, run.id, frames_of(run.id)), events_so_far(thread, run))

    def _stream(self, run: Started, earlier: Iterable[RunEvent] = ()) -> HttpResponseBase:
        return self.translated(run, _VercelEncoder(self.actor, self.origin, earlier, run))


class _VercelEncoder(TranslatingEncoder):
    """The AI SDK's UI message stream."""

    headers = {"x-vercel-ai-ui-message-stream": "v1"}
    terminator = "data: [DONE]\n\n"

    def __init__(self, actor: Actor, origin: str, earlier: Iterable[RunEvent], run: Started) -> None:
        super().__init__(actor, origin, earlier)
        self._metadata = {"threadId": str(run.thread.id), "runId": str(run.run_id)}
        self._has_step = False

    def run_started(self, answer_id: str) -> Chunks:
        yield {"type": "start", "messageId": answer_id, "messageMetadata": self._metadata}

    def step_started(self) -> Chunks:
        if self._has_step:
            yield {"type": "finish-step"}
        self._has_step = True
        yield {"type": "start-step"}

    def block(self, kind: str, phase: str, **fields: str) -> Chunks:
        yield {"type": f"{kind}-{phase}", **fields}

    def called(self, call: ToolCalled) -> Chunks:
        named = {"toolCallId": call.id, "toolName": call.name}
        yield {"type": "tool-input-start", **named}
        yield {"type": "tool-input-available", **named, "input": input_of(call)}

    def result(self, result: ToolReturned | ToolFailed) -> Chunks:
        if isinstance(result, ToolReturned):
            yield {"type": "tool-output-available", "toolCallId": result.id, "output": result.output}
        elif result.rejected:
            yield {"type": "tool-output-denied", "toolCallId": result.id}
        else:
            yield {"type": "tool-output-error", "toolCallId": result.id, "errorText": result.error}

    def data(self, name: str, value: dict[str, Any]) -> Chunks:
        yield {"type": f"data-{name}", "data": value}

    def file(self, file: MessageAttachment) -> Chunks:
        # The SDK takes a `filename` in a stored part only.
        yield {key: value for key, value in file_part(file).items() if key != "filename"}

    def cited(self, citation: dict[str, Any]) -> Chunks:
        return [source_part(citation)] if citation["mediaId"] else ()

    def run_ended(self, ending: Ending) -> Chunks:
        for call in self.waiting:
            yield {"type": "tool-approval-request", "approvalId": call.id, "toolCallId": call.id}
        yield {"type": "finish-step"}
        if ending.error_code:
            yield {"type": "error", "errorText": ending.error_message}
        elif ending.outcome == Run.Outcome.CANCELLED:
            yield {"type": "abort"}
        else:
            reason = self.finish_reason or "stop"
            yield {"type": "finish", "finishReason": _FINISH_REASONS.get(reason, reason)}


def _key(chat_id: str) -> str:
    return f"vercel:{chat_id}"


def _run_to_resume(thread: Thread) -> Run | None:
    runs = Run.objects.filter(thread=thread)
    if thread.active_run_id:
        return runs.filter(pk=thread.active_run_id).first()
    # It may have ended since the history left its answer out.
    owed = runs.filter(left_out_at__gte=Now() - _RESUME_WITHIN).order_by("left_out_at").last()
    return None if owed is None or runs.filter(created_at__gt=owed.created_at).exists() else owed


def _asked(chat: UIChat, options: TurnOptions) -> Post | list[Decision]:
    messages, picked = chat.messages or [chat.message], chat.message_id
    regenerates = chat.trigger == "regenerate-message"
    role = messages[-1].get("role")
    if role == "assistant" and not regenerates:
        parts = UIMessage.parse(messages[-1]).parts
        decided = [inside(part, "approval") for part in parts if part.get("state") == "approval-responded"]
        if decided:
            return [Decision.parse(approval) for approval in decided]
    if role != "user":
        raise nothing_new()
    last = UIMessage.parse(messages[-1])
    return Post(
        last.id,
        text_in(last.parts),
        [_file(part) for part in last.parts if part.get("type") == "file"],
        options,
        "regenerate" if regenerates else "rewrite" if picked == last.id else "repeat",
        is_picked=picked is not None,
    )


def _file(part: dict[str, Any]) -> PostedFile:
    media_id = inside(part, "providerMetadata", "agora").get("mediaId")
    return PostedFile(**dict(UIFile.parse(part | {"mediaId": media_id})), is_url=True)
