"""Sending, rejoining, cancelling and approving."""

from typing import cast
from uuid import UUID

from django.http.response import HttpResponseBase
from django.utils import timezone
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent._internal.database import borrowed_connection
from agora_agent._internal.times import iso
from agora_agent.api.operations import JSON, Header, Reply, operation
from agora_agent.api.protocols.native import NativeEncoder
from agora_agent.api.protocols.streaming import StreamingViewSet
from agora_agent.api.refusals import refusal_response
from agora_agent.chat.approvals import decide
from agora_agent.chat.reading import read_answer
from agora_agent.chat.send import Queued, Send, Started, send
from agora_agent.chat.shapes import queue_of
from agora_agent.chat.threads import cancel_run, get_run
from agora_agent.errors import AgentError
from agora_agent.models import Run
from agora_agent.runs.frames import Ending, FrameBuffer
from agora_agent.runs.remote import frames_of
from agora_agent.schemas import requests, responses
from agora_agent.schemas.frames import Frame
from agora_agent.schemas.parsing import whole_number

DRAFT_REFUSALS = (
    *("not_found", "too_large", "model_not_allowed"),
    *("invalid_attachment", "too_many_attachments", "attachment_forbidden", "attachments_disabled"),
)
RUN_REFUSALS = ("rate_limited", "token_quota_exceeded", "model_not_configured", "runner_unavailable")
_EVENTS = {"text/event-stream": Frame}
_IDS = {"X-Agent-Run-Id": UUID, "X-Agent-Thread-Id": UUID}


class ChatViewSet(StreamingViewSet):
    tag = "chat"
    lookup_url_kwarg = "run_id"

    @operation(
        "send_message",
        [*DRAFT_REFUSALS, *RUN_REFUSALS, "thread_required", "run_active", "thread_changed", "gone"],
        rate="chat",
        replies={
            200: Reply("An event stream, or the whole answer.", {**_EVENTS, JSON: responses.Answer}, _IDS),
            202: Reply("Queued, or started with `mode: queue`.", {JSON: responses.Queued}),
            502: Reply("`run_failed`, `model_no_output`", {JSON: responses.FailedRun}),
        },
    )
    def create(self, request: Request, body: requests.Send, query: requests.HtmlQuery) -> HttpResponseBase:
        """Send a message.

        It needs `message`, `attachments`, `regenerate` or `continue`. A refused send stores nothing and calls
        no model. With `Accept: application/json` alone it is not streamed. The turn outlives the connection.
        """
        if body.regenerate or body.continues:
            body.text = ""
        result = send(self.actor, Send(**dict(body), user=self.sender, began=self.began))
        if isinstance(result, Queued) or body.mode == "queue":
            return Response(self._queued(result), status=202)
        if {(kind.main_type, kind.sub_type) for kind in request.accepted_types} == {("application", "json")}:
            return self._whole_answer(result, html=query.html)
        return self._events(result.run_id, result.thread.id, result.frames, html=query.html)

    @action(detail=True)
    @operation(
        "stream_run",
        ["not_found"],
        headers=[Header("Last-Event-ID", int, "Like `after`, and it wins over it.")],
        replies={200: Reply("`meta`, the frames so far, then live ones.", _EVENTS, _IDS)},
    )
    def stream(self, request: Request, run_id: str, query: requests.StreamQuery) -> HttpResponseBase:
        """Rejoin a run's stream."""
        run = get_run(self.actor, run_id)
        # A reconnecting EventSource repeats its first URL, so the header is the later of the two.
        header = request.headers.get("Last-Event-ID")
        after = whole_number(header, "Last-Event-ID") if header else query.after
        return self._events(run.id, run.thread_id, frames_of(run.id), html=query.html, after=after)

    @action(detail=True, methods=["post"])
    @operation("cancel_run", ["not_found"])
    def cancel(self, request: Request, run_id: str) -> responses.Cancelled:
        """Stop a run, and keep its partial answer."""
        return {"aborted": cancel_run(self.actor, run_id, before_waiting=self.leave_database)}

    def _events(
        self, run_id: UUID, thread_id: UUID, frames: FrameBuffer, *, html: bool, after: int = 0
    ) -> HttpResponseBase:
        meta = responses.StreamMeta(runId=str(run_id), threadId=str(thread_id))
        encoder = NativeEncoder(meta, frames, actor=self.actor, origin=self.origin, html=html)
        return self.stream_response(meta, frames, encoder, after=after)

    def _queued(self, result: Started | Queued) -> responses.Queued:
        queued: responses.Queued = {
            "queued": True,
            "threadId": str(result.thread.id),
            "messageId": str(result.message_id if isinstance(result, Queued) else result.run_id),
            "position": result.position if isinstance(result, Queued) else 0,
            "queue": queue_of(result.thread, self.origin),
        }
        if isinstance(result, Started):
            queued["runId"] = str(result.run_id)
        elif result.interrupting:
            queued["interrupting"] = str(result.interrupting)
        return queued

    def _whole_answer(self, started: Started, *, html: bool) -> HttpResponseBase:
        self.leave_database()
        ending = cast(Ending, started.frames.wait_for_ending())
        ids = responses.StreamMeta(threadId=str(started.thread.id), runId=str(started.run_id))
        if ending.outcome == Run.Outcome.FAILED:
            details = {**(ending.error_details or {}), **ids}
            return refusal_response(AgentError(ending.error_code, ending.error_message, details=details))
        with borrowed_connection():
            message = read_answer(started.thread, ending.answer_id, self.origin, html=html)
        if message is None:
            # A turn that was cancelled before its first word stores no answer.
            message = responses.Message(
                id=ids["runId"],
                role="assistant",
                content="",
                status="cancelled",
                createdAt=iso(timezone.now()),
            )
            if html:
                message["html"] = ""
        answer: responses.Answer = {**ids, "message": message}
        return Response(answer)


class ToolCallViewSet(StreamingViewSet):
    tag = "chat"

    @action(detail=False, methods=["post"])
    @operation("approve_tool_call", ["not_found", "already_decided", *RUN_REFUSALS], rate="chat")
    def approve(self, request: Request, body: requests.Approval) -> responses.Decided:
        """Let a tool call run."""
        run_id = decide(self.actor, body.tool_call_id, approved=True, reason="")
        return {"runId": str(run_id)} if run_id else {}

    @action(detail=False, methods=["post"])
    @operation("reject_tool_call", ["not_found", "already_decided", "too_large", *RUN_REFUSALS], rate="chat")
    def reject(self, request: Request, body: requests.Rejection) -> responses.Decided:
        """Refuse a tool call."""
        run_id = decide(self.actor, body.tool_call_id, approved=False, reason=body.reason)
        return {"runId": str(run_id)} if run_id else {}
