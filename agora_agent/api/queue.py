"""Editing and removing one queued message."""

from typing import Any
from uuid import UUID

from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent.api.base import AgentViewSet
from agora_agent.api.serializers.threads import QueueEdit
from agora_agent.chat.queue import Edit, edit_queued, remove_queued
from agora_agent.chat.shapes import add_urls, queue_of
from agora_agent.models import Thread
from agora_agent.values import Actor


def queue_json(actor: Actor, thread: Thread, origin: str, started: UUID | None = None) -> dict[str, Any]:
    queue = queue_of(thread)
    add_urls(actor, queue["items"], origin)
    return queue | ({"runId": str(started)} if started else {})


class QueueViewSet(AgentViewSet):
    lookup_url_kwarg = "message_id"

    def partial_update(self, request: Request, message_id: str) -> Response:
        edit = Edit(**QueueEdit.of_body(request))
        thread, started = edit_queued(self.actor, message_id, edit)
        return Response(queue_json(self.actor, thread, self.origin, started))

    def destroy(self, request: Request, message_id: str) -> Response:
        thread, started = remove_queued(self.actor, message_id)
        return Response(queue_json(self.actor, thread, self.origin, started))
