"""A thread's queue, and each message in it."""

from uuid import UUID

from rest_framework.decorators import action
from rest_framework.request import Request

from agora_agent.api.base import AgentViewSet
from agora_agent.api.chat import DRAFT_REFUSALS, RUN_REFUSALS
from agora_agent.api.operations import operation
from agora_agent.chat.queue import clear_queue, edit_queued, remove_queued, resume_queue
from agora_agent.chat.shapes import queue_of
from agora_agent.chat.threads import find_thread
from agora_agent.models import Thread
from agora_agent.schemas.requests import QueueEdit
from agora_agent.schemas.responses import Queue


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
