"""The routes that the AI SDK's `DefaultChatTransport` asks for."""

from collections.abc import Iterable
from typing import Any

from django.core.cache import cache
from django.http.response import HttpResponseBase
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent.api.bodies import field, invalid
from agora_agent.api.protocols.histories import posted_history
from agora_agent.api.protocols.posts import Decision, Post, PostedFile, nothing_new
from agora_agent.api.protocols.translated import TranslatedViewSet, client_id, inside, objects, options_in
from agora_agent.api.protocols.ui_messages import events_so_far, ui_messages
from agora_agent.api.rates import count_request
from agora_agent.chat.sends import Started
from agora_agent.chat.threads import thread_of_key
from agora_agent.llm.events import Event
from agora_agent.models import Run, Thread
from agora_agent.runs.following import frames_of

# From loading a chat's history to asking for its stream.
_RESUME_SECONDS = 30


class VercelViewSet(TranslatedViewSet):
    lookup_url_kwarg = "chat_id"

    def create(self, request: Request) -> HttpResponseBase:
        count_request("chat", request, self.actor)
        with posted_history(request) as body:
            run = self.act_on(_key(body.get("id")), _asked(body))
        return self._stream(run)

    def retrieve(self, request: Request, chat_id: str) -> Response:
        """Without the answer that is being written, which `stream` gives whole."""
        thread = thread_of_key(self.actor, _key(chat_id))
        if thread is None:
            return Response([])
        run = Run.objects.filter(pk=thread.active_run_id).first() if thread.active_run_id else None
        messages = ui_messages(self.actor, thread, run, self.origin)
        cache.set(_owed_key(thread), run and run.id, _RESUME_SECONDS)
        return Response(messages)

    @action(detail=True)
    def stream(self, request: Request, chat_id: str) -> HttpResponseBase:
        thread = thread_of_key(self.actor, _key(chat_id))
        # A run may have ended since the history left its answer out.
        run_id = thread and (thread.active_run_id or cache.get(_owed_key(thread)))
        run = Run.objects.filter(pk=run_id, thread=thread).first() if run_id else None
        if thread is None or run is None:
            return Response(status=204)
        cache.delete(_owed_key(thread))
        return self._stream(Started(thread, run.id, frames_of(run.id)), events_so_far(thread, run))

    def _stream(self, run: Started, earlier: Iterable[Event] = ()) -> HttpResponseBase:
        from agora_agent.llm.ui.vercel import VercelTranslator

        translator = VercelTranslator({"threadId": str(run.thread.id), "runId": str(run.run_id)})
        return self.translated(run, translator, earlier)


def _key(chat_id: object) -> str:
    return f"vercel:{client_id(chat_id, 'The chat id')}"


def _owed_key(thread: Thread) -> str:
    return f"agora_agent:resume:{thread.id}"


def _asked(body: dict[str, Any]) -> Post | list[Decision]:
    # The SDK's guide to sending only the last message calls it `message`.
    messages = objects(body, "messages") or [inside(body, "message")]
    last, picked = messages[-1], field(body, "messageId", str)
    regenerates = field(body, "trigger", str) == "regenerate-message"
    if last.get("role") == "assistant" and not regenerates:
        decided = [part for part in objects(last, "parts") if part.get("state") == "approval-responded"]
        if decided:
            return [_decision(part) for part in decided]
    # A Regenerate that broke off leaves two answers, and the client removes one.
    while regenerates and len(messages) > 1 and messages[-1].get("role") == "assistant":
        messages.pop()
    if (last := messages[-1]).get("role") != "user":
        raise nothing_new()
    message_id, parts = client_id(last.get("id"), "A message's id"), objects(last, "parts")
    return Post(
        message_id,
        "\n\n".join(field(part, "text", str) or "" for part in parts if part.get("type") == "text"),
        [_file(part) for part in parts if part.get("type") == "file"],
        "regenerate" if regenerates else "rewrite" if picked == message_id else "repeat",
        is_picked=picked is not None,
        options=options_in(body),
    )


def _decision(part: dict[str, Any]) -> Decision:
    approval = inside(part, "approval")
    if (approved := field(approval, "approved", bool)) is None:
        raise invalid("An approval's `approved` must be true or false.")
    return Decision(field(approval, "id", str) or "", approved, field(approval, "reason", str) or "")


def _file(part: dict[str, Any]) -> PostedFile:
    return PostedFile(
        field(inside(part, "providerMetadata", "agora"), "mediaId", str) or "",
        part.get("url"),
        is_url=True,
        name=field(part, "filename", str) or "",
        content_type=field(part, "mediaType", str) or "",
    )
