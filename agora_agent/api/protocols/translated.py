"""What the routes for other front ends share."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from django.http.response import HttpResponseBase

from agora_agent.api.attachments import ReceivingViewSet
from agora_agent.api.bodies import UnreadBodyParser
from agora_agent.api.protocols.posts import Post, PostedFile, apply_decisions, send_post
from agora_agent.api.protocols.requests import Decision, TextPart
from agora_agent.api.protocols.streaming import Encoder, StreamingViewSet, attachment_of
from agora_agent.api.rates import count_request
from agora_agent.attachments.intake import take_in
from agora_agent.chat.values import Started
from agora_agent.llm.events import FileAttached, RunEvent, RunStarted, TextDelta
from agora_agent.models import Run
from agora_agent.runs.frames import Ending, Frame
from agora_agent.schemas.responses import StreamMeta
from agora_agent.values import Actor

if TYPE_CHECKING:
    from agora_agent.llm.ui.translator import Translator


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

    def translated(
        self, run: Started, translator: "Translator", earlier: Iterable[RunEvent] = ()
    ) -> HttpResponseBase:
        encoder = _TranslatingEncoder(translator, self.actor, self.origin, list(earlier))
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


class _TranslatingEncoder(Encoder):
    """`earlier` is the stored part of an answer that the run goes on with, for a client that lacks it."""

    def __init__(self, translator: "Translator", actor: Actor, origin: str, earlier: list[RunEvent]) -> None:
        self._translator, self._actor, self._origin, self._earlier = translator, actor, origin, earlier
        self.headers = translator.stream.response_headers or {}
        self._has_begun = False
        self._files_sent: set[str] = set()

    def start(self) -> bytes:
        return b": open\n\n"

    def blocks(self, frames: list[Frame], ending: Ending | None) -> bool:
        return bool(self._earlier) or any(isinstance(event, FileAttached) for _, event in frames)

    def encode(self, frames: list[Frame], ending: Ending | None) -> bytes:
        from agora_agent.llm.ui.translator import End

        pieces = []
        if not self._has_begun and (frames or ending):
            first = frames[0][1] if frames else None
            started = first if isinstance(first, RunStarted) else RunStarted(str(uuid4()))
            pieces += [self._translator.start(started.answer_id)]
            pieces += map(self._translate, _stored_before_run(self._earlier, started.earlier_text))
            self._has_begun, self._earlier = True, []
        pieces += [self._translate(event) for _, event in frames]
        if ending:
            cancelled = ending.outcome == Run.Outcome.CANCELLED
            pieces.append(self._translator.end(End(cancelled, ending.error_code, ending.error_message)))
        return "".join(pieces).encode()

    def _translate(self, event: RunEvent) -> str:
        if not isinstance(event, FileAttached):
            return self._translator.translate(event)
        if event.media_id in self._files_sent:
            return ""
        self._files_sent.add(event.media_id)
        return self._translator.attach(attachment_of(event, self._actor, self._origin))


def _stored_before_run(stored: list[RunEvent], earlier_text: str) -> Iterator[RunEvent]:
    """The run may have stored more since it began. Its log has that text, and its calls come once anyway."""
    left = len("".join(earlier_text.split()))
    for event in stored:
        if isinstance(event, TextDelta):
            if left <= 0:
                continue
            left -= len("".join(event.text.split()))
        yield event
