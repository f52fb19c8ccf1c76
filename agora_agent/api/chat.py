"""Sending, rejoining and cancelling."""

import threading
from contextlib import ExitStack
from typing import Any, cast
from uuid import UUID

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils import timezone
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent._internal.database import borrowed_connection, release_connections
from agora_agent._internal.process import PerProcess
from agora_agent.api.base import AgentViewSet
from agora_agent.api.bodies import field, invalid, json_object, media_ids, whole_number
from agora_agent.api.events import EventStream
from agora_agent.api.markdown import add_html, wants_html
from agora_agent.api.queue import queue_json
from agora_agent.api.rates import count_request
from agora_agent.api.refusals import refusal_response
from agora_agent.chat.following import frames_of
from agora_agent.chat.sending import Queued, Send, Started, send
from agora_agent.chat.shapes import iso, messages_of
from agora_agent.chat.threads import cancel_run, get_run
from agora_agent.errors import AgentError
from agora_agent.models import Run
from agora_agent.runs.buffer import Ending, FrameBuffer

# ASGI gives each request a thread, and so a connection. A burst of streams would use up the database's.
_ASGI_REQUESTS_AT_ONCE = 8
_admission = PerProcess(lambda: threading.BoundedSemaphore(_ASGI_REQUESTS_AT_ONCE))


class ChatViewSet(AgentViewSet):
    lookup_url_kwarg = "run_id"

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with ExitStack() as self._admitted:
            if isinstance(request, ASGIRequest):
                self._admitted.enter_context(_admission())
                self._admitted.callback(release_connections)
            return super().dispatch(request, *args, **kwargs)

    def create(self, request: Request) -> HttpResponseBase:
        count_request("chat", request, self.actor)
        wanted = _parse_send(request)
        result = send(self.actor, wanted)
        if isinstance(result, Queued):
            extra = {"interrupting": str(result.interrupting)} if result.interrupting else {}
            return self._accepted(result, result.message_id, result.position, extra)
        if wanted.mode == "queue":
            return self._accepted(result, result.run_id, 0, {"runId": str(result.run_id)})
        if _accepts_only_json(request):
            return self._whole_answer(result)
        events = self._events(result.run_id, result.thread.id, result.frames, after=0)
        return events.response(request)

    @action(detail=True)
    def stream(self, request: Request, run_id: str) -> HttpResponseBase:
        # A reconnecting EventSource repeats its first URL, so the header is the later of the two.
        after = request.headers.get("Last-Event-ID") or request.query_params.get("after") or "0"
        run = get_run(self.actor, run_id)
        return self._events(run.id, run.thread_id, frames_of(run.id), whole_number(after, "after")).response(
            request
        )

    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, run_id: str) -> Response:
        return Response({"aborted": cancel_run(self.actor, run_id, before_waiting=self._leave_database)})

    def _leave_database(self) -> None:
        release_connections()
        self._admitted.close()

    def _events(self, run_id: UUID, thread_id: UUID, frames: FrameBuffer, after: int) -> EventStream:
        html = wants_html(self.request)
        return EventStream(
            run_id, thread_id, frames, actor=self.actor, origin=self.origin, after=after, html=html
        )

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
        self._leave_database()
        ending = cast(Ending, started.frames.wait_for_ending())
        ids = {"threadId": str(started.thread.id), "runId": str(started.run_id)}
        if ending.outcome == Run.Outcome.FAILED:
            return refusal_response(AgentError(ending.error_code, ending.error_message), **ids)
        with borrowed_connection():
            stored = messages_of(started.thread, pk=ending.answer_id)
        # A turn that was cancelled before its first word stores no answer.
        nothing = {"id": ids["runId"], "role": "assistant", "content": "", "status": "cancelled"}
        messages = stored or [nothing | {"createdAt": iso(timezone.now())}]
        if wants_html(self.request):
            add_html(messages)
        return Response({**ids, "message": messages[0]})


def _accepts_only_json(request: Request) -> bool:
    return {(kind.main_type, kind.sub_type) for kind in request.accepted_types} == {("application", "json")}


def _parse_send(request: Request) -> Send:
    body = json_object(request)
    mode: Any = field(body, "mode", str) or "auto"
    if mode not in ("auto", "queue", "interrupt"):
        raise invalid("`mode` must be auto, queue or interrupt.")
    regenerate = field(body, "regenerate", bool) or False
    return Send(
        text="" if regenerate else field(body, "message", str) or "",
        thread_id=field(body, "threadId", str),
        media_ids=media_ids(body) or (),
        model_key=field(body, "model", str) or "",
        mode=mode,
        regenerate=regenerate,
        replace_from=field(body, "replaceFrom", str),
    )
