"""Threads, and each thread's queue as a whole."""

from datetime import datetime
from uuid import UUID

from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from agora_agent.api.base import AgentViewSet
from agora_agent.api.bodies import field, invalid, json_object, page_limit, wants_html
from agora_agent.api.queue import queue_json
from agora_agent.api.rates import count_request
from agora_agent.chat import threads
from agora_agent.chat.forks import fork_thread
from agora_agent.chat.queue import clear_queue, resume_queue
from agora_agent.chat.reading import read_thread
from agora_agent.chat.shapes import thread_summary
from agora_agent.models.media import database_time


class ThreadViewSet(AgentViewSet):
    lookup_url_kwarg = "thread_id"

    def list(self, request: Request) -> Response:
        limit = page_limit(request)
        search = request.query_params.get("q", "")
        page = threads.list_threads(self.actor, limit=limit + 1, before=_parse_cursor(request), search=search)
        response = Response([thread_summary(thread) for thread in page[:limit]])
        if len(page) > limit:
            last = page[limit - 1]
            url = replace_query_param(
                request.build_absolute_uri(), "cursor", f"{last.updated_at.isoformat()}_{last.id}"
            )
            response["Link"] = f'<{url}>; rel="next"'
        return response

    def retrieve(self, request: Request, thread_id: str) -> Response:
        limit = page_limit(request) if request.query_params.get("limit") else None
        before, html = request.query_params.get("before") or None, wants_html(request)
        return Response(
            read_thread(self.actor, thread_id, self.origin, html=html, limit=limit, before=before)
        )

    @action(detail=True)
    def summary(self, request: Request, thread_id: str) -> Response:
        return Response(thread_summary(threads.find_thread(self.actor, thread_id)))

    def partial_update(self, request: Request, thread_id: str) -> Response:
        threads.rename_thread(self.actor, thread_id, field(json_object(request), "title", str) or "")
        return Response({"ok": True})

    def destroy(self, request: Request, thread_id: str) -> Response:
        threads.delete_thread(self.actor, thread_id)
        return Response({"ok": True})

    @action(detail=True, methods=["post"], url_path="fork-from/(?P<message_id>[^/]+)")
    def fork(self, request: Request, thread_id: str, message_id: str) -> Response:
        count_request("chat", request, self.actor)
        return Response(
            thread_summary(fork_thread(self.actor, thread_id, message_id, began=self.began)), status=201
        )

    @action(detail=True, methods=["delete"], url_path="from/(?P<message_id>[^/]+)")
    def truncate(self, request: Request, thread_id: str, message_id: str) -> Response:
        threads.truncate_thread(self.actor, thread_id, message_id, request.query_params.get("lastMessageId"))
        return Response({"ok": True})

    @action(detail=True)
    def queue(self, request: Request, thread_id: str) -> Response:
        return Response(queue_json(self.actor, threads.find_thread(self.actor, thread_id), self.origin))

    @queue.mapping.delete
    def clear_queue(self, request: Request, thread_id: str) -> Response:
        return Response(queue_json(self.actor, clear_queue(self.actor, thread_id), self.origin))

    @action(detail=True, methods=["post"], url_path="queue/resume")
    def resume(self, request: Request, thread_id: str) -> Response:
        thread, run_id = resume_queue(self.actor, thread_id)
        return Response(queue_json(self.actor, thread, self.origin, run_id))


def _parse_cursor(request: Request) -> tuple[datetime, UUID] | None:
    cursor = request.query_params.get("cursor")
    if not cursor:
        return None
    moment, _, thread_id = cursor.partition("_")
    try:
        updated_at = datetime.fromisoformat(moment)
        if not 1970 < updated_at.year < 9000:
            raise ValueError
        return database_time(updated_at), UUID(thread_id)
    except ValueError:
        raise invalid("`cursor` is not one of ours. Follow the Link header as it is.") from None
