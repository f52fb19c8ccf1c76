"""Sending, rejoining and cancelling."""

from typing import cast
from uuid import UUID

from django.http.response import HttpResponseBase
from django.utils import timezone
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent._internal.database import borrowed_connection
from agora_agent._internal.times import iso
from agora_agent.api.bodies import whole_number
from agora_agent.api.protocols.ours import OurEncoder
from agora_agent.api.protocols.streaming import StreamingViewSet, stream_response
from agora_agent.api.queue import queue_json
from agora_agent.api.rates import count_request
from agora_agent.api.refusals import refusal_response
from agora_agent.api.serializers import sending
from agora_agent.api.serializers.threads import HtmlQuery
from agora_agent.chat.approvals import decide
from agora_agent.chat.reading import read_answer
from agora_agent.chat.send import send
from agora_agent.chat.threads import cancel_run, get_run
from agora_agent.chat.values import Queued, Send, Started
from agora_agent.errors import AgentError
from agora_agent.models import Run
from agora_agent.runs.frames import Ending, FrameBuffer
from agora_agent.runs.subscriptions import frames_of


class ChatViewSet(StreamingViewSet):
    lookup_url_kwarg = "run_id"

    def create(self, request: Request) -> HttpResponseBase:
        count_request("chat", request, self.actor)
        wanted = Send(**sending.Send.of_body(request), user=self.sender, began=self.began)
        result = send(self.actor, wanted)
        if isinstance(result, Queued):
            extra = {"interrupting": str(result.interrupting)} if result.interrupting else {}
            return self._accepted(result, result.message_id, result.position, extra)
        if wanted.mode == "queue":
            return self._accepted(result, result.run_id, 0, {"runId": str(result.run_id)})
        if _accepts_only_json(request):
            return self._whole_answer(result)
        return self._events(result.run_id, result.thread.id, result.frames, after=0)

    @action(detail=True)
    def stream(self, request: Request, run_id: str) -> HttpResponseBase:
        # A reconnecting EventSource repeats its first URL, so the header is the later of the two.
        after = request.headers.get("Last-Event-ID") or request.query_params.get("after") or "0"
        run = get_run(self.actor, run_id)
        return self._events(run.id, run.thread_id, frames_of(run.id), whole_number(after, "after"))

    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, run_id: str) -> Response:
        return Response({"aborted": cancel_run(self.actor, run_id, before_waiting=self.leave_database)})

    def _events(self, run_id: UUID, thread_id: UUID, frames: FrameBuffer, after: int) -> HttpResponseBase:
        html = HtmlQuery.of_query(self.request)["html"]
        encoder = OurEncoder(run_id, thread_id, frames, actor=self.actor, origin=self.origin, html=html)
        return stream_response(self.request, frames, encoder, after=after, headers=encoder.headers)

    def _accepted(
        self, result: Started | Queued, message_id: UUID, position: int, extra: dict[str, str]
    ) -> Response:
        body = {
            "queued": True,
            "threadId": str(result.thread.id),
            "messageId": str(message_id),
            "position": position,
        }
        return Response(
            {**body, "queue": queue_json(self.actor, result.thread, self.origin), **extra}, status=202
        )

    def _whole_answer(self, started: Started) -> HttpResponseBase:
        self.leave_database()
        ending = cast(Ending, started.frames.wait_for_ending())
        ids = {"threadId": str(started.thread.id), "runId": str(started.run_id)}
        if ending.outcome == Run.Outcome.FAILED:
            return refusal_response(
                AgentError(ending.error_code, ending.error_message, details=ending.error_details), **ids
            )
        html = HtmlQuery.of_query(self.request)["html"]
        with borrowed_connection():
            stored = read_answer(started.thread, ending.answer_id, self.origin, html=html)
        # A turn that was cancelled before its first word stores no answer.
        nothing = {"id": ids["runId"], "role": "assistant", "content": "", "status": "cancelled"}
        nothing |= {"createdAt": iso(timezone.now())} | ({"html": ""} if html else {})
        return Response({**ids, "message": stored or nothing})


class ToolCallViewSet(StreamingViewSet):
    @action(detail=False, methods=["post"])
    def approve(self, request: Request) -> Response:
        return self._decide(request, sending.Approval, approved=True)

    @action(detail=False, methods=["post"])
    def reject(self, request: Request) -> Response:
        return self._decide(request, sending.Rejection, approved=False)

    def _decide(self, request: Request, shape: type[sending.Approval], *, approved: bool) -> Response:
        count_request("chat", request, self.actor)
        body = shape.of_body(request)
        run_id = decide(self.actor, body["tool_call_id"], approved=approved, reason=body.get("reason", ""))
        return Response({"runId": str(run_id)} if run_id else {})


def _accepts_only_json(request: Request) -> bool:
    return {(kind.main_type, kind.sub_type) for kind in request.accepted_types} == {("application", "json")}
