"""What an actor can do with their threads and runs."""

import json
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from agora_agent._internal.database import icontains, write_transaction
from agora_agent.attachments.access import usable_files
from agora_agent.attachments.erasure import refuse_if_erased
from agora_agent.chat.approvals import abandon_approvals
from agora_agent.chat.validation import storable_json
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Message, MessageMedia, Run, Thread
from agora_agent.models.threads import MAX_TITLE_CHARS
from agora_agent.runs import versions
from agora_agent.runs.frame_log import KEPT_AFTER_END, expire_frames
from agora_agent.runs.live import live_runs
from agora_agent.runs.messages import (
    discard_summary_of,
    lock,
    locked_thread,
    own_threads,
    parse_id,
    position_of,
    require_idle,
    shown_messages,
)
from agora_agent.runs.remote import act_on_stop, end_lost_runs, frames_of
from agora_agent.runs.versions import delete_with_versions
from agora_agent.values import MAX_ID_CHARS, Actor, is_id, is_storable

MAX_SEARCH_CHARS, MAX_SEARCH_WORDS = 200, 20
_CANCEL_WAIT_SECONDS = 5


def thread_for(actor: Actor, key: str, *, title: str = "", context: Mapping[str, Any] | None = None) -> str:
    """The id of the actor's thread about one of the host's objects. It is made if need be.

        thread_id = thread_for(actor, f"ticket:{ticket.pk}", context={"ticket": ticket.pk})

    `title` is for a thread that has none yet. `context` replaces the one stored, and is `turn.context`.
    """
    if not is_id(key):
        raise ValueError(f"A thread's key is a string of 1 to {MAX_ID_CHARS} characters: {key!r}.")
    title = title.replace("\0", "").strip()[:MAX_TITLE_CHARS]
    context = None if context is None else json.loads(json.dumps(dict(context), cls=DjangoJSONEncoder))
    storable_json(context)
    thread = thread_of_key(actor, key)
    # A page calls this on every view, and most change nothing.
    if thread is None or (title and not thread.title) or context not in (None, thread.context):
        with write_transaction():
            thread = lock_or_make(actor, key)
            thread.title = thread.title or title
            thread.context = thread.context if context is None else context
            thread.save(force_update=True)
    return str(thread.id)


def thread_of_key(actor: Actor, key: str) -> Thread | None:
    return _keyed(actor, key).defer("summary").first() if is_id(key) else None


def lock_or_make(actor: Actor, key: str) -> Thread:
    """In a write transaction."""
    while not (thread := lock(_keyed(actor, key))):
        Thread.objects.bulk_create([Thread(owner_id=actor.id, key=key)], ignore_conflicts=True)
    return thread


def _keyed(actor: Actor, key: str) -> QuerySet[Thread]:
    # The second condition is the index's own, without which SQLite does not use it.
    return Thread.objects.filter(~Q(key=""), owner_id=actor.id, key=key)


def list_threads(
    actor: Actor, *, limit: int, before: tuple[datetime, UUID] | None = None, search: str = ""
) -> list[Thread]:
    """Last updated first. `before` is the last thread of the previous page."""
    threads = Thread.objects.filter(*_holding(search), owner_id=actor.id, last_position__gt=0)
    threads = threads.defer("summary", "context").order_by("-updated_at", "-pk")
    if before:
        threads = threads.filter(Q(updated_at__lt=before[0]) | Q(updated_at=before[0], pk__lt=before[1]))
    page = list(threads[:limit])
    running = [thread.active_run_id for thread in page if thread.active_run_id]
    return list(threads[:limit]) if running and end_lost_runs(pk__in=running) else page


def _holding(search: str) -> list[Q]:
    words = set(search.split())
    if len(search) > MAX_SEARCH_CHARS or len(words) > MAX_SEARCH_WORDS or not is_storable(search):
        raise AgentError(
            "invalid_request", f"Search for up to {MAX_SEARCH_WORDS} words and {MAX_SEARCH_CHARS} characters."
        )
    conditions = []
    for word in words:
        messages = Message.objects.filter(icontains("content", word), thread=OuterRef("pk"), hidden_with=None)
        files = MessageMedia.objects.filter(icontains("media__name", word), message__thread=OuterRef("pk"))
        conditions.append(icontains("title", word) | Exists(messages) | Exists(files))
    return conditions


def find_thread(actor: Actor, thread_id: str | UUID) -> Thread:
    threads = own_threads(actor, thread_id)
    # On every read, so without `first`, which builds the query twice more.
    thread = next(iter(threads), None)
    if thread and thread.active_run_id and end_lost_runs(pk=thread.active_run_id):
        thread = threads.all().first()
    if thread is None:
        raise not_found("thread")
    return thread


def thread_changed() -> AgentError:
    return AgentError(
        "thread_changed", "This chat has changed elsewhere. Look at it as it is now, and try again."
    )


def require_last_message(thread: Thread, message_id: str | None) -> None:
    """So that a client never drops what it has not shown."""
    if message_id is not None and message_id.lower() != str(
        shown_messages(thread).values_list("pk", flat=True).last()
    ):
        raise thread_changed()


def rename_thread(actor: Actor, thread_id: str, title: str) -> None:
    title = title.strip()
    if not 0 < len(title) <= MAX_TITLE_CHARS or not is_storable(title):
        raise AgentError("invalid_request", f"A title is plain text of 1 to {MAX_TITLE_CHARS} characters.")
    with write_transaction():
        if not own_threads(actor, thread_id).update(title=title, version=F("version") + 1):
            raise not_found("thread")


def delete_thread(actor: Actor, thread_id: str | UUID) -> None:
    """Its turn stops when it finds its run gone. Its files are left to the sweep."""
    with locked_thread(actor, thread_id) as thread:
        run_ids = list(Run.objects.filter(thread=thread).values_list("pk", flat=True))
        thread.delete()
    if thread.active_run_id and (live := live_runs().get(thread.active_run_id)):
        live.stop.set()
    expire_frames(run_ids)


def drop_if_owner_erased(thread: Thread, *, since: float) -> None:
    """For a thread just committed, which an erasure that ran meanwhile did not find."""
    actor = Actor(thread.owner_id)
    try:
        refuse_if_erased(actor, since=since)
    except AgentError:
        Thread.objects.filter(pk=thread.pk).delete()
        raise


def truncate_thread(actor: Actor, thread_id: str, message_id: str, last_message_id: str | None) -> None:
    find_thread(actor, thread_id)
    with locked_thread(actor, thread_id) as thread:
        require_last_message(thread, last_message_id)
        position = position_of(thread, message_id)
        require_idle(thread)
        abandon_approvals(thread)
        delete_with_versions(thread, shown_messages(thread).filter(position__gte=position))
        discard_summary_of(thread, position)
        thread.updated_at = timezone.now()
        # A run's frames repeat its answer.
        runs = Run.objects.filter(thread=thread, answer_id__isnull=False)
        run_ids = list(runs.exclude(answer_id__in=thread.messages.values("pk")).values_list("pk", flat=True))
        runs.filter(pk__in=run_ids).delete()
    expire_frames(run_ids)


def get_run(actor: Actor, run_id: str) -> Run:
    kept = Q(ended_at=None) | Q(ended_at__gte=Now() - KEPT_AFTER_END)
    runs = Run.objects.filter(kept, pk=parse_id(run_id, "run"), thread__owner_id=actor.id)
    run = runs.only("thread_id").first()
    if run is None:
        raise not_found("run")
    return run


def cancel_run(actor: Actor, run_id: str, *, before_waiting: Callable[[], None]) -> bool:
    """False when it had already ended."""
    run = get_run(actor, run_id)
    end_lost_runs(pk=run.id)
    with locked_thread(actor, run.thread_id):
        if not Run.objects.filter(pk=run.id, ended_at=None).update(stop=Run.Stop.CANCEL):
            return False
    act_on_stop(run)
    frames = frames_of(run.id)
    before_waiting()
    # Otherwise a message sent right after the cancel would be queued, and then paused by it.
    frames.wait_for_ending(_CANCEL_WAIT_SECONDS)
    return True


def show_version(actor: Actor, thread_id: str, message_id: str, index: int) -> None:
    """It moves stored messages only: no model is asked, and no tool runs."""
    thread = find_thread(actor, thread_id)
    _, wanted = _shown_and_wanted(thread, message_id, index)
    # Before the lock, since access is for the host's code to decide.
    branch = thread.messages.filter(hidden_with=wanted.pk).values_list("unlinked_files", flat=True)
    usable = usable_files(actor, [file["id"] for files in branch for file in files or ()])
    with locked_thread(actor, thread_id) as thread:
        require_idle(thread)
        shown, still_wanted = _shown_and_wanted(thread, message_id, index)
        if still_wanted != wanted:
            raise thread_changed()
        if shown != wanted:
            abandon_approvals(thread)
            versions.hide_from(thread, shown)
            versions.show(thread, wanted, usable)


def _shown_and_wanted(thread: Thread, message_id: str, index: int) -> tuple[Message, Message]:
    shown = thread.messages.filter(pk=parse_id(message_id, "message")).first()
    if shown is None:
        raise not_found("message")
    if shown.position is None:
        raise thread_changed()
    if index >= shown.version_count:
        raise not_found("version")
    return shown, versions.versions_of(shown).get(version_index=index)
