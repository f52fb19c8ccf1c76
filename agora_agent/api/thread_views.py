"""Listing, reading and changing threads and their queues."""

from collections.abc import Sequence
from typing import cast
from uuid import UUID

from django.http import HttpResponse
from django.http.response import HttpResponseBase
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent.api.chat import DRAFT_REFUSALS, RUN_REFUSALS
from agora_agent.api.downloads import serve_bytes
from agora_agent.api.operations import JSON, Reply, operation
from agora_agent.api.viewset import AgentViewSet
from agora_agent.chat import threads
from agora_agent.chat.forks import fork_thread
from agora_agent.chat.queue import clear_queue, edit_queued, remove_queued, resume_queue
from agora_agent.chat.reading import read_thread
from agora_agent.chat.shapes import queue_of, thread_summary
from agora_agent.chat.source_viewer import has_pictures, passage_at, thread_file
from agora_agent.chat.threads import find_thread, show_version
from agora_agent.documents import PDF
from agora_agent.documents.places import Place
from agora_agent.errors import not_found
from agora_agent.models import Thread
from agora_agent.schemas.requests import (
    ContentQuery,
    PlaceQuery,
    QueueEdit,
    Rename,
    ShowVersion,
    ThreadQuery,
    ThreadsQuery,
    TruncateQuery,
)
from agora_agent.schemas.responses import Ok, Passage, Queue, ThreadDetail, ThreadSummary


class ThreadViewSet(AgentViewSet):
    tag = "threads"
    lookup_url_kwarg = "thread_id"

    @operation("list_threads")
    def list(self, request: Request, query: ThreadsQuery) -> Sequence[ThreadSummary]:
        """List the caller's threads, last updated first."""
        found = threads.list_threads(self.actor, limit=query.limit + 1, before=query.cursor, search=query.q)
        page = self.page_of(found, query.limit, lambda thread: (thread.updated_at, thread.id))
        return [thread_summary(thread) for thread in page]

    @operation("get_thread", ["not_found", "thread_changed"])
    def retrieve(self, request: Request, thread_id: str, query: ThreadQuery) -> ThreadDetail:
        """Read a thread's messages and queue, with fresh URLs."""
        return read_thread(self.actor, thread_id, self.origin, **dict(query))

    @action(detail=True)
    @operation("get_thread_summary", ["not_found"])
    def summary(self, request: Request, thread_id: str) -> ThreadSummary:
        """Ask whether a thread has changed, by its `version`."""
        return thread_summary(threads.find_thread(self.actor, thread_id))

    @action(detail=True, url_path="files/(?P<media_id>[^/]+)")
    @operation(
        "get_thread_file",
        ["not_found", "range_not_satisfiable", "unsupported_type", "unreadable_file", "password_protected"],
        replies={
            200: Reply("That place, or the `part`.", {JSON: Passage, "*/*": bytes}),
            206: Reply("A range of a recording.", {"*/*": bytes}),
        },
    )
    def file(self, request: Request, thread_id: str, media_id: str, query: PlaceQuery) -> HttpResponseBase:
        """See a place in one of the thread's attachments or `FILES`, with a quote marked."""
        user = request.user if getattr(request.user, "is_authenticated", False) else None
        file = thread_file(self.actor, user, thread_id, media_id)
        is_recording = file.media.content_type.startswith(("audio/", "video/"))
        if query.part == "recording" and is_recording:
            return serve_bytes(self.http_request, file, ContentQuery.parse({}))
        if query.part == "picture" and has_pictures(file):
            (page,) = file.pages([query.page or 1])
            return HttpResponse(
                file.read(page), page.content_type, headers={"X-Content-Type-Options": "nosniff"}
            )
        if query.part:
            raise not_found(query.part)
        place = cast(Place, query.model_dump(include={"page", "line", "seconds"}, exclude_none=True))
        passage, address = passage_at(file, place, query.quote), request.build_absolute_uri(request.path)
        if is_recording:
            passage["recordingUrl"] = f"{address}?part=recording"
        elif has_pictures(file) and ("page" in passage or file.media.content_type != PDF):
            passage["pictureUrl"] = f"{address}?part=picture&page={passage.get('page', 1)}"
        return Response(passage)

    @operation("rename_thread", ["not_found", "too_large"])
    def partial_update(self, request: Request, thread_id: str, body: Rename) -> Ok:
        """Rename a thread."""
        threads.rename_thread(self.actor, thread_id, body.title)
        return {"ok": True}

    @operation("delete_thread", ["not_found"])
    def destroy(self, request: Request, thread_id: str) -> Ok:
        """Delete a thread and stop its run."""
        threads.delete_thread(self.actor, thread_id)
        return {"ok": True}

    @action(detail=True, methods=["post"], url_path="fork-from/(?P<message_id>[^/]+)")
    @operation("fork_thread", ["not_found", "too_large"], status=201, rate="chat")
    def fork(self, request: Request, thread_id: str, message_id: str) -> ThreadSummary:
        """Copy a thread up to and including a message. Its files are shared."""
        return thread_summary(fork_thread(self.actor, thread_id, message_id, began=self.began))

    @action(detail=True, methods=["post"])
    @operation("show_version", ["not_found", "run_active", "thread_changed", "too_large"], rate="chat")
    def versions(
        self, request: Request, thread_id: str, body: ShowVersion, query: ThreadQuery
    ) -> ThreadDetail:
        """Show another version of a message, with what followed it."""
        show_version(self.actor, thread_id, body.message_id, body.index)
        return read_thread(self.actor, thread_id, self.origin, **dict(query))

    @action(detail=True, methods=["delete"], url_path="from/(?P<message_id>[^/]+)")
    @operation("truncate_thread", ["not_found", "run_active", "thread_changed"])
    def truncate(self, request: Request, thread_id: str, message_id: str, query: TruncateQuery) -> Ok:
        """Delete a message and all after it, with their versions."""
        threads.truncate_thread(self.actor, thread_id, message_id, query.last_message_id)
        return {"ok": True}


class _QueueViewSet(AgentViewSet):
    tag = "queue"

    def _queue(self, thread: Thread, started: UUID | None = None) -> Queue:
        queue = queue_of(thread, self.origin)
        return {**queue, "runId": str(started)} if started else queue


class ThreadQueueViewSet(_QueueViewSet):
    lookup_url_kwarg = "thread_id"

    @action(detail=True)
    @operation("get_queue", ["not_found"])
    def queue(self, request: Request, thread_id: str) -> Queue:
        """Read a thread's queue."""
        return self._queue(find_thread(self.actor, thread_id))

    @queue.mapping.delete
    @operation("clear_queue", ["not_found"])
    def clear_queue(self, request: Request, thread_id: str) -> Queue:
        """Empty a queue and lift its pause."""
        return self._queue(clear_queue(self.actor, thread_id))

    @action(detail=True, methods=["post"], url_path="queue/resume")
    @operation("resume_queue", ["not_found", *RUN_REFUSALS])
    def resume(self, request: Request, thread_id: str) -> Queue:
        """Lift a queue's pause."""
        return self._queue(*resume_queue(self.actor, thread_id))


class QueuedMessageViewSet(_QueueViewSet):
    lookup_url_kwarg = "message_id"

    @operation("edit_queued_message", [*DRAFT_REFUSALS, "gone"])
    def partial_update(self, request: Request, message_id: str, body: QueueEdit) -> Queue:
        """Change or move a queued message."""
        return self._queue(*edit_queued(self.actor, message_id, body))

    @operation("remove_queued_message", ["not_found", "gone"])
    def destroy(self, request: Request, message_id: str) -> Queue:
        """Remove a queued message."""
        return self._queue(*remove_queued(self.actor, message_id))
