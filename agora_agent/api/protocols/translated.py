"""What the routes for other front ends share."""

from io import BytesIO
from typing import Any

from django.http.response import HttpResponseBase

from agora_agent.api.attachments import ReceivingViewSet
from agora_agent.api.bodies import UnreadBodyParser
from agora_agent.api.protocols.posts import Post, PostedFile, apply_decisions, send_post
from agora_agent.api.protocols.requests import Decision, TextPart
from agora_agent.api.protocols.streaming import Encoder, StreamingViewSet
from agora_agent.api.rates import count_request
from agora_agent.attachments.intake import take_in
from agora_agent.chat.values import Started
from agora_agent.schemas.responses import StreamMeta


def inside(holder: Any, *path: str) -> dict[str, Any]:
    """The object at that path, in a place where clients may put anything."""
    for name in path:
        holder = holder.get(name) if type(holder) is dict else None
    return holder if type(holder) is dict else {}


def text_in(parts: list[dict[str, Any]]) -> str:
    return "\n\n".join(TextPart.parse(part).text for part in parts if part.get("type") == "text")


class TranslatedViewSet(StreamingViewSet, ReceivingViewSet):
    # The view reads the body itself, once the request has been admitted.
    parser_classes = [UnreadBodyParser]
    # The shapes are those of the clients' own specifications.
    schema = None

    def act_on(self, key: str, asked: Post | list[Decision]) -> Started:
        return (
            send_post(self, key, asked)
            if isinstance(asked, Post)
            else apply_decisions(self.actor, key, asked)
        )

    def translated(self, run: Started, encoder: Encoder) -> HttpResponseBase:
        ids = StreamMeta(threadId=str(run.thread.id), runId=str(run.run_id))
        return self.stream_response(ids, run.frames, encoder)

    def store_inline_file(self, content: bytes, file: PostedFile) -> str:
        count_request("upload", self.request, self.actor)
        # Other people's sends need not wait for this.
        self.leave_database()
        return take_in(
            self.actor,
            BytesIO(content),
            name=file.name,
            declared_type=file.content_type,
            began=self.began,
            language=self.language,
        ).media_id
