"""A send: check it, store it under the thread's lock, then start or queue it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from logging import getLogger
from typing import Literal
from uuid import UUID

from agora_agent._internal.database import in_hosts_transaction, write_transaction
from agora_agent.attachments.access import UsableFile, require_files
from agora_agent.chat import runners
from agora_agent.chat.following import frames_of
from agora_agent.chat.reaping import act_on_stop, reap
from agora_agent.chat.runs import open_run
from agora_agent.chat.transcript import (
    append,
    attach,
    discard_summary_of,
    drop_from,
    locked_thread,
    position_of,
    queued,
    require_idle,
    said,
)
from agora_agent.conf import agent_settings, attachment_settings, model_settings
from agora_agent.errors import AgentError
from agora_agent.models import Message, Run, Thread
from agora_agent.runs.buffer import FrameBuffer
from agora_agent.values import Actor, is_storable

logger = getLogger("agora_agent")

MAX_QUEUED = 50
_TITLE_CHARS = 60


@dataclass(frozen=True)
class Send:
    text: str = ""
    thread_id: str | UUID | None = None
    media_ids: Sequence[str] = ()
    model_key: str = ""
    mode: Literal["auto", "queue", "interrupt"] = "auto"
    regenerate: bool = False
    replace_from: str | None = None
    # Runs in this process whatever `RUNNER` says, and never queues.
    in_process: bool = False

    @property
    def rewrites(self) -> bool:
        return self.regenerate or self.replace_from is not None


@dataclass(frozen=True)
class Started:
    thread: Thread
    run_id: UUID
    frames: FrameBuffer


@dataclass(frozen=True)
class Queued:
    thread: Thread
    message_id: UUID
    position: int
    interrupting: UUID | None


def check_text(text: str) -> None:
    limit = agent_settings().max_message_chars
    if len(text) > limit:
        raise AgentError(
            "too_large", f"The message is over {limit:,} characters. Shorten it, or attach it as a file."
        )
    if not is_storable(text):
        raise AgentError("invalid_request", "The message holds a NUL or broken character. Remove it.")


def check_files(actor: Actor, media_ids: Sequence[str]) -> list[UsableFile]:
    if not media_ids:
        return []
    limit = attachment_settings().max_per_message
    if len(media_ids) > limit:
        raise AgentError(
            "too_many_attachments", f"A message may carry {limit} attachments at most. Remove some."
        )
    return require_files(actor, media_ids)


def require_content(text: str, has_files: bool) -> None:
    if not text.strip() and not has_files:
        raise AgentError("invalid_request", "There is nothing to send. Write a message or attach a file.")


def send(actor: Actor, request: Send) -> Started | Queued:
    files = _check(actor, request)
    if in_hosts_transaction():
        logger.warning(
            "Middleware holds a transaction around this send, so its answer cannot stream and keeps that "
            "transaction open. Exempt the app's routes from it."
        )
    here = request.in_process or runners.runs_locally()
    message = Message(role=Message.Role.USER, content=request.text, model_key=request.model_key)
    with _thread_for(actor, request, files) as thread:
        if request.rewrites or request.in_process:
            require_idle(thread)
        if thread.active_run_id:
            place = _enqueue(thread, message, files, first=request.mode == "interrupt")
            run = None
        else:
            _prepare(thread, request, message, files)
            run = open_run(thread, request.model_key, run_id=message.id, claimed=here)
            if not here:
                runners.publish(run)
    if run:
        return Started(thread, run.id, runners.start_here(run).buffer if here else frames_of(run.id))
    if place.interrupting:
        act_on_stop(Run(id=place.interrupting, thread=thread))
    return place


def _check(actor: Actor, request: Send) -> list[UsableFile]:
    if request.rewrites and request.thread_id is None:
        raise AgentError("thread_required", "Regenerating or replacing a message needs its `threadId`.")
    if request.regenerate and request.replace_from is not None:
        raise AgentError("invalid_request", "Send either `regenerate` or `replaceFrom`, not both.")
    files = []
    if not request.regenerate:
        check_text(request.text)
        require_content(request.text, bool(request.media_ids))
        files = check_files(actor, request.media_ids)
    model_settings(actor, request.model_key)
    return files


@contextmanager
def _thread_for(actor: Actor, request: Send, files: Sequence[UsableFile]) -> Iterator[Thread]:
    if request.thread_id is None:
        with write_transaction():
            thread = Thread.objects.create(owner_id=actor.id, title=_title(request.text, files))
            yield thread
            thread.save(force_update=True)
        return
    with locked_thread(actor, request.thread_id) as thread:
        if thread.active_run_id is None:
            yield thread
            return
    # Only a busy thread has a lease that may have expired. Reaping commits, so it needs the lock let go.
    reap(thread_id=thread.id)
    with locked_thread(actor, thread.id) as thread:
        yield thread


def _title(text: str, files: Sequence[UsableFile]) -> str:
    title = " ".join(text.split(maxsplit=_TITLE_CHARS)[:_TITLE_CHARS]) or files[0].media.name
    return title if len(title) <= _TITLE_CHARS else f"{title[: _TITLE_CHARS - 1].rstrip()}…"


def _prepare(thread: Thread, request: Send, message: Message, files: Sequence[UsableFile]) -> None:
    """Leaves the message to answer at the end of the transcript."""
    if request.regenerate:
        last = said(thread).filter(role=Message.Role.USER).values_list("position", flat=True).last()
        if last is None:
            raise AgentError("invalid_request", "This thread has no message to answer again.")
        drop_from(thread, last + 1)
        discard_summary_of(thread, last)
        return
    if request.replace_from is not None:
        drop_from(thread, position_of(thread, request.replace_from))
    append(thread, message)
    attach(message, files)


def _enqueue(thread: Thread, message: Message, files: Sequence[UsableFile], *, first: bool) -> Queued:
    places = [place or 0 for place in queued(thread).values_list("queue_position", flat=True)]
    if len(places) >= MAX_QUEUED:
        raise AgentError(
            "rate_limited",
            f"This thread has {MAX_QUEUED} messages waiting. Let some run first.",
            retry_after=5,
        )
    message.thread = thread
    message.queue_position = min(places, default=0) - 1 if first else max(places, default=0) + 1
    message.save()
    attach(message, files)
    if first:
        Run.objects.filter(thread=thread, ended_at=None).update(stop=Run.Stop.INTERRUPT)
        return Queued(thread, message.id, 0, thread.active_run_id)
    return Queued(thread, message.id, len(places), None)
