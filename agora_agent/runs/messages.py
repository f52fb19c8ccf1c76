"""Reading and writing a thread's rows. Writers call these inside `locked_thread`."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any
from uuid import UUID

from django.db import connections
from django.db.models import F, QuerySet
from django.utils import timezone

from agora_agent._internal.batches import in_batches
from agora_agent._internal.database import write_transaction
from agora_agent.attachments.access import hold_against_deletion
from agora_agent.attachments.attachment import Attachment
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Media, Message, MessageMedia, Thread, ToolCall
from agora_agent.models.threads import with_unlinked
from agora_agent.values import Actor


def parse_id(value: str | UUID, what: str) -> UUID:
    try:
        return UUID(str(value))
    except ValueError:
        raise not_found(what) from None


def own_threads(actor: Actor, thread_id: str | UUID) -> QuerySet[Thread]:
    return Thread.objects.filter(pk=parse_id(thread_id, "thread"), owner_id=actor.id)


def lock(threads: QuerySet[Thread]) -> Thread | None:
    """Holds the row until the transaction ends. The caller saves it, which also stores its next version."""
    if connections[threads.db].features.has_select_for_no_key_update:
        threads = threads.select_for_update(no_key=True)
    else:
        # SQLite locks only for a write.
        threads.update(version=F("version"))
    for thread in threads:
        thread.version += 1
        return thread
    return None


@contextmanager
def locked_thread(actor: Actor, thread_id: str | UUID) -> Iterator[Thread]:
    """The actor's thread, which nobody else can change meanwhile. Changes to it are saved at the end."""
    with write_transaction():
        thread = lock(own_threads(actor, thread_id))
        if thread is None:
            raise not_found("thread")
        before = vars(thread).copy()
        yield thread
        if thread.pk:
            changed = [name for name, value in before.items() if getattr(thread, name) is not value]
            thread.save(update_fields=["version", *changed])


def require_idle(thread: Thread) -> None:
    if thread.active_run_id:
        raise AgentError("run_active", "This thread is answering. Wait for it to finish, or cancel it.")


def shown_messages(thread: Thread) -> QuerySet[Message]:
    return Message.objects.filter(thread=thread, position__isnull=False).order_by("position")


def queued(thread: Thread) -> QuerySet[Message]:
    return Message.objects.filter(thread=thread, queue_position__isnull=False).order_by("queue_position")


def last_question(thread: Thread) -> Message | None:
    return shown_messages(thread).filter(role=Message.Role.USER).only("position", "origin").last()


def last_answer(thread: Thread) -> Message | None:
    """None if the thread ends in a question."""
    last = shown_messages(thread).last()
    return last if last and last.role == Message.Role.ASSISTANT else None


def position_of(thread: Thread, message_id: str | UUID) -> int:
    shown = shown_messages(thread).filter(pk=parse_id(message_id, "message"))
    if (position := shown.values_list("position", flat=True).first()) is None:
        raise not_found("message")
    return position


def append(thread: Thread, message: Message) -> None:
    """Saves a message at the end of the transcript."""
    thread.last_position += 1
    thread.updated_at = message.created_at = timezone.now()
    message.thread, message.position, message.queue_position = thread, thread.last_position, None
    message.save(force_insert=message._state.adding)


def attach(message: Message, files: Sequence[Attachment]) -> None:
    hold_against_deletion(files)
    MessageMedia.objects.bulk_create(
        MessageMedia(message=message, media=file.media, position=index) for index, file in enumerate(files)
    )


def discard_summary_of(thread: Thread, position: int) -> None:
    if thread.summary_through >= position:
        thread.summary, thread.summary_through = "", 0


def with_files(
    messages: QuerySet[Message], *columns: str, file_fields: Collection[str] = ()
) -> list[tuple[Any, Sequence[Media]]]:
    """Each message as a named tuple of its `id` and `columns`, with its files in order, from one query.

    With `file_fields`, the files' other fields are deferred.
    """
    fields = [
        each.name for each in Media._meta.concrete_fields if each.name in file_fields or not file_fields
    ]
    of_file = ["links__position", *(f"links__media__{name}" for name in fields)]
    alias = messages.db
    found: dict[UUID, tuple[Any, list[Any]]] = {}
    for row in messages.values_list("id", *columns, "unlinked_files", *of_file, named=True):
        _, links = found.setdefault(row.id, (row, []))
        if row.links__position is not None:
            links.append(row)

    def files_of(row: Any, links: list[Any]) -> Sequence[Media]:
        links.sort(key=attrgetter("links__position"))
        linked = [Media.from_db(alias, fields, link[-len(fields) :]) for link in links]
        return with_unlinked(linked, row.unlinked_files)

    return [(row, files_of(row, links)) for row, links in found.values()]


def calls_of(message_ids: Sequence[UUID]) -> dict[UUID, list[ToolCall]]:
    calls: dict[UUID, list[ToolCall]] = defaultdict(list)
    for batch in in_batches(message_ids):
        for call in ToolCall.objects.filter(message__in=batch).order_by("position"):
            calls[call.message_id].append(call)
    return calls
