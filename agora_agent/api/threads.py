"""Threads, and each thread's queue as a whole."""

from typing import Any

from pydantic_core import to_json
from rest_framework.decorators import action
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent.api.base import AgentViewSet
from agora_agent.api.paging import link_to_next
from agora_agent.api.queue import queue_json
from agora_agent.api.rates import count_request
from agora_agent.api.serializers.threads import Rename, ThreadQuery, ThreadsQuery, TruncateQuery
from agora_agent.chat import threads
from agora_agent.chat.forks import fork_thread
from agora_agent.chat.queue import clear_queue, resume_queue
from agora_agent.chat.reading import read_thread
from agora_agent.chat.shapes import thread_summary


class _QuickJSON(JSONRenderer):
    """A long thread is written in a quarter of the time that `json` takes."""

    def render(self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None) -> bytes:
        return to_json(data)


class ThreadViewSet(AgentViewSet):
    lookup_url_kwarg = "thread_id"

    def list(self, request: Request) -> Response:
        query = ThreadsQuery.of_query(request)
        limit = query["limit"]
        page = threads.list_threads(self.actor, limit=limit + 1, before=query["cursor"], search=query["q"])
        response = Response([thread_summary(thread) for thread in page[:limit]])
        if len(page) > limit:
            response["Link"] = link_to_next(request, page[limit - 1].updated_at, page[limit - 1].id)
        return response

    def retrieve(self, request: Request, thread_id: str) -> Response:
        thread = read_thread(self.actor, thread_id, self.origin, **ThreadQuery.of_query(request))
        request.accepted_renderer = _QuickJSON()
        return Response(thread)

    @action(detail=True)
    def summary(self, request: Request, thread_id: str) -> Response:
        return Response(thread_summary(threads.find_thread(self.actor, thread_id)))

    def partial_update(self, request: Request, thread_id: str) -> Response:
        threads.rename_thread(self.actor, thread_id, Rename.of_body(request)["title"])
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
        last_seen = TruncateQuery.of_query(request)["last_message_id"]
        threads.truncate_thread(self.actor, thread_id, message_id, last_seen)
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
