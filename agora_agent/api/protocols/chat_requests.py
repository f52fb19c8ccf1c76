"""What a client asks for by posting its whole chat. The stored history is the truth."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BytesIO
from typing import Any, Literal
from uuid import UUID

from django.db.models import Q
from django.http.response import HttpResponseBase

from agora_agent.api.attachments import ReceivingViewSet
from agora_agent.api.bodies import UnreadBodyParser
from agora_agent.api.protocols.client_shapes import Decision, TextPart, TurnOptions
from agora_agent.api.protocols.histories import bytes_of
from agora_agent.api.protocols.streaming import Encoder, StreamingViewSet
from agora_agent.api.rates import count_request
from agora_agent.attachments.access import carried_files
from agora_agent.attachments.intake import take_in
from agora_agent.attachments.removal import delete_if_surely_unused
from agora_agent.chat.approvals import decide
from agora_agent.chat.send import Send, Started, send
from agora_agent.chat.threads import cancel_run, thread_changed, thread_of_key
from agora_agent.chat.validation import (
    MAX_PAGE_CONTEXT_BYTES,
    check_file_count,
    check_page_context,
    check_text,
)
from agora_agent.documents import clean_name
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Media, Message, Thread, ToolCall
from agora_agent.runs.messages import last_question, parse_id, shown_messages
from agora_agent.runs.remote import frames_of
from agora_agent.schemas.parsing import invalid
from agora_agent.schemas.responses import StreamMeta
from agora_agent.values import Actor


@dataclass(frozen=True)
class PostedFile:
    """An upload's id, or else its bytes."""

    media_id: str = ""
    inline: object = None
    is_url: bool = False
    name: str = ""
    content_type: str = ""


@dataclass(frozen=True)
class Post:
    """The client's last message of its own, and what to do should the thread hold that id already."""

    message_id: str
    text: str
    files: Sequence[PostedFile]
    options: TurnOptions
    # "rewrite" is an edit where the message differs, and otherwise a regenerate.
    if_stored: Literal["repeat", "rewrite", "regenerate"]
    # The person picked this message, so it need not be the last.
    is_picked: bool = False
    # Tells a new request from a repeated one, where the protocol can.
    attempt: str = ""


def _send_post(view: "TranslatedViewSet", key: str, post: Post) -> Started:
    check_text(post.text)
    check_file_count(len(post.files))
    _check_page_context(post.options.page_context or {})
    thread = thread_of_key(view.actor, key)
    stored = thread and _stored(thread, post.message_id)
    held = list(Media.objects.filter(links__message=stored).order_by("links__position")) if stored else []
    staged: list[str] = []
    try:
        if stored and post.if_stored != "rewrite":
            text, media_ids = stored.content, [row.pk for row in held]
        else:
            text, media_ids = post.text, [_media_id_of(view, file, held, staged) for file in post.files]
        request = Send(
            text,
            media_ids=media_ids,
            mode="now",
            label=post.message_id,
            user=view.sender,
            began=view.began,
            **dict(post.options),
        )
        if thread and stored and post.if_stored != "repeat":
            is_edit = (text, media_ids) != (stored.content, [row.pk for row in held])
            request = _as_rewrite(thread, stored, post, request, is_edit=is_edit)
        elif stored and stored.client_id != post.message_id:
            raise nothing_new()
        else:
            request = replace(request, thread_key=key, client_message_id=_receipt(key, post))
        return _send_or_take_over(view, thread, request)
    finally:
        # After a refusal or a repeat no message holds them, and the client will post them again.
        for media_id in Media.objects.filter(pk__in=staged, links=None).values_list("pk", flat=True):
            with suppress(AgentError):
                delete_if_surely_unused(media_id)


def _apply_decisions(actor: Actor, key: str, decisions: Sequence[Decision]) -> Started:
    """The run that follows the decisions."""
    thread = thread_of_key(actor, key)
    by_id = {parse_id(decision.call_id, "tool call"): decision for decision in decisions}
    calls = ToolCall.objects.filter(message__thread=thread)
    if thread is None or calls.filter(pk__in=by_id).count() < len(by_id):
        raise not_found("tool call")
    waiting = list(calls.filter(state=ToolCall.State.AWAITING_APPROVAL).values_list("pk", flat=True))
    if not by_id.keys() & waiting:
        # A repeated request joins the run that the first began.
        if (
            thread.active_run_id
            and calls.filter(pk__in=by_id, message=shown_messages(thread).last()).exists()
        ):
            return Started(thread, thread.active_run_id, frames_of(thread.active_run_id))
        raise AgentError("already_decided", "This call has been decided already. Load the chat again.")
    if not by_id.keys() >= set(waiting):
        raise invalid("Approve or reject every call that waits, in one request.")
    run_id = None
    for call_id in waiting:
        decision = by_id[call_id]
        run_id = decide(actor, str(call_id), approved=decision.approved, reason=decision.reason)
    if run_id is None:
        raise thread_changed()
    return Started(thread, run_id, frames_of(run_id))


def nothing_new() -> AgentError:
    return invalid("There is nothing to answer. End `messages` with a user's message, or answer an approval.")


def _check_page_context(context: Mapping[str, Any]) -> None:
    try:
        check_page_context(context)
    except TypeError:
        # It holds a string so long that it was left on disk, as an inline file is.
        raise AgentError(
            "too_large", f"`pageContext` is over {MAX_PAGE_CONTEXT_BYTES:,} bytes as JSON."
        ) from None


def _receipt(key: str, post: Post) -> str:
    parts = [key, post.message_id, *([post.attempt, post.text] if post.attempt else [])]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _stored(thread: Thread, message_id: str) -> Message | None:
    """A message that came by another route is known to the client by our id."""
    named = Q(client_id=message_id)
    with suppress(ValueError):
        named |= Q(pk=UUID(message_id))
    return shown_messages(thread).filter(named, role=Message.Role.USER).last()


def _as_rewrite(thread: Thread, stored: Message, post: Post, request: Send, *, is_edit: bool) -> Send:
    question = last_question(thread)
    seen = request.last_message_id
    if seen is not None:
        last_turn = shown_messages(thread).filter(position__gte=question.position if question else 0)
        if not any(seen in (str(pk), label) for pk, label in last_turn.values_list("pk", "client_id")):
            raise thread_changed()
    elif question != stored and not (is_edit or post.is_picked):
        raise thread_changed()
    return replace(
        request,
        thread_id=thread.id,
        last_message_id=None,
        client_message_id=_receipt(thread.key, post) if post.attempt else None,
        regenerate=question == stored and not is_edit,
        replace_from=str(stored.pk) if is_edit or question != stored else None,
    )


def _send_or_take_over(view: "TranslatedViewSet", thread: Thread | None, request: Send) -> Started:
    """These clients stop an answer by hanging up, which a reload does too. So the next request stops it."""
    try:
        started = send(view.actor, request)
    except AgentError as error:
        if error.code != "run_active" or not (thread and thread.active_run_id):
            raise
        cancel_run(view.actor, str(thread.active_run_id), before_waiting=view.leave_database)
        started = send(view.actor, request)
    assert isinstance(started, Started)
    return started


def _media_id_of(
    view: "TranslatedViewSet", file: PostedFile, held: Sequence[Media], staged: list[str]
) -> str:
    """An edit brings its message's files inline again, and they are not stored again."""
    if file.media_id:
        return file.media_id
    content = bytes_of(file.inline, is_url=file.is_url)
    for candidate in carried_files(view.actor, held).values():
        with suppress(AgentError), candidate.open(candidate.media.copy_for("original")) as opened:
            if opened.read(len(content) + 1) == content:
                return candidate.media.id
    try:
        staged.append(view.store_inline_file(content, file))
    except AgentError as error:
        named = f"{clean_name(file.name)}: {error.message}" if file.name else error.message
        raise AgentError(error.code, named, retry_after=error.retry_after, details=error.details) from error
    return staged[-1]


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
            _send_post(self, key, asked)
            if isinstance(asked, Post)
            else _apply_decisions(self.actor, key, asked)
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
