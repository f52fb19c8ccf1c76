"""What an actor can do with their threads and runs."""

from collections.abc import Callable
from datetime import datetime, timedelta
from logging import getLogger
from uuid import UUID, uuid4

from django.db.models import Q
from django.utils import timezone

from agora_agent._internal.redaction import describe
from agora_agent.chat.following import frames_of
from agora_agent.chat.reaping import act_on_stop, reap
from agora_agent.chat.shapes import Json, add_files, add_urls, messages_of, queue_of, thread_summary
from agora_agent.chat.transcript import (
    drop_from,
    files_by_message,
    locked_thread,
    own_threads,
    parse_id,
    position_of,
    require_idle,
    said,
)
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Message, MessageMedia, Run, Thread
from agora_agent.models.threads import MAX_TITLE_CHARS
from agora_agent.runs.live import live_runs
from agora_agent.runs.logs import KEPT_AFTER_END, frame_log
from agora_agent.values import Actor, is_storable

logger = getLogger("agora_agent")

_CANCEL_WAIT_SECONDS = 3


def list_threads(actor: Actor, *, limit: int, before: tuple[datetime, UUID] | None = None) -> list[Thread]:
    """Last updated first. `before` is the last thread of the previous page."""
    threads = Thread.objects.filter(owner_id=actor.id).defer("summary").order_by("-updated_at", "-pk")
    if before:
        threads = threads.filter(Q(updated_at__lt=before[0]) | Q(updated_at=before[0], pk__lt=before[1]))
    page = list(threads[:limit])
    running = [thread.active_run_id for thread in page if thread.active_run_id]
    return list(threads[:limit]) if running and reap(pk__in=running) else page


def get_thread(actor: Actor, thread_id: str) -> Thread:
    threads = own_threads(actor, thread_id).defer("summary")
    thread = threads.first()
    if thread and thread.active_run_id and reap(pk=thread.active_run_id):
        thread = threads.first()
    if thread is None:
        raise not_found("thread")
    return thread


def read_thread(actor: Actor, thread_id: str, origin: str) -> Json:
    """The same number of queries, however long the thread."""
    thread = get_thread(actor, thread_id)
    # The queue first: a message that leaves it meanwhile is then read twice, rather than not at all.
    # A queue that neither waits for a run nor is paused has been emptied.
    queue: Json = queue_of(thread) if thread.active_run_id or thread.paused else {"items": [], "paused": None}
    messages = messages_of(thread)
    files = files_by_message(thread.id)
    add_files(messages, files)
    if queue["items"]:
        started = {message["id"] for message in messages}
        queue["items"] = [item for item in queue["items"] if item["id"] not in started]
    add_urls(actor, messages + queue["items"], origin, (row for rows in files.values() for row in rows))
    return thread_summary(thread) | {"messages": messages, "queue": queue}


def rename_thread(actor: Actor, thread_id: str, title: str) -> None:
    title = title.strip()
    if not 0 < len(title) <= MAX_TITLE_CHARS or not is_storable(title):
        raise AgentError("invalid_request", f"A title has 1 to {MAX_TITLE_CHARS} characters, and no NUL.")
    if not own_threads(actor, thread_id).update(title=title, updated_at=timezone.now()):
        raise not_found("thread")


def delete_thread(actor: Actor, thread_id: str | UUID) -> None:
    """Its turn stops when it finds its run gone. Its files are left to the sweep."""
    with locked_thread(actor, thread_id) as thread:
        run_ids = list(Run.objects.filter(thread=thread).values_list("pk", flat=True))
        thread.delete()
    if thread.active_run_id and (live := live_runs().get(thread.active_run_id)):
        live.stop()
    try:
        frame_log().keep_for(run_ids, timedelta(0))
    except Exception as error:
        logger.warning("A deleted thread's frames are left to expire: %s", describe(error))


def truncate_thread(actor: Actor, thread_id: str, message_id: str) -> None:
    get_thread(actor, thread_id)
    with locked_thread(actor, thread_id) as thread:
        position = position_of(thread, message_id)
        require_idle(thread)
        drop_from(thread, position)


def fork_thread(actor: Actor, thread_id: str, message_id: str) -> Thread:
    """The lock keeps the original's references in place until the copy has its own."""
    with locked_thread(actor, thread_id) as thread:
        position = position_of(thread, message_id)
        fork = Thread(owner_id=actor.id, title=thread.title, last_position=position)
        if thread.summary_through <= position:
            fork.summary, fork.summary_through = thread.summary, thread.summary_through
        fork.save()
        messages = list(said(thread).filter(position__lte=position))
        new_ids = {message.id: uuid4() for message in messages}
        for message in messages:
            message.id, message.thread = new_ids[message.id], fork
        Message.objects.bulk_create(messages)
        links = MessageMedia.objects.filter(message__thread=thread, message__position__lte=position)
        MessageMedia.objects.bulk_create(
            MessageMedia(message_id=new_ids[link.message_id], media_id=link.media_id, position=link.position)
            for link in links
        )
    return fork


def get_run(actor: Actor, run_id: str) -> Run:
    kept = Q(ended_at=None) | Q(ended_at__gte=timezone.now() - KEPT_AFTER_END)
    run = Run.objects.filter(kept, pk=parse_id(run_id, "run"), thread__owner_id=actor.id).first()
    if run is None:
        raise not_found("run")
    return run


def cancel_run(actor: Actor, run_id: str, *, before_waiting: Callable[[], None]) -> bool:
    """False when it had already ended."""
    run = get_run(actor, run_id)
    reap(pk=run.id)
    with locked_thread(actor, run.thread_id):
        if not Run.objects.filter(pk=run.id, ended_at=None).update(stop=Run.Stop.CANCEL):
            return False
    act_on_stop(run)
    frames = frames_of(run.id)
    before_waiting()
    # Otherwise a message sent right after the cancel would be queued, and then paused by it.
    frames.wait_for_ending(_CANCEL_WAIT_SECONDS)
    return True
