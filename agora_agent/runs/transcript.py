"""Reading and writing a thread's rows. Writers call these inside `locked_thread`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db import connections
from django.db.models import F, QuerySet
from django.utils import timezone

from agora_agent._internal.batches import in_batches
from agora_agent._internal.database import database_alias, write_transaction
from agora_agent.attachments.access import hold_against_deletion
from agora_agent.attachments.attachment import Attachment
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Media, Message, MessageMedia, Thread, ToolCall
from agora_agent.values import Actor

_THREAD_FIELDS = [field.attname for field in Thread._meta.concrete_fields]


def parse_id(value: str | UUID, what: str) -> UUID:
    try:
        return UUID(str(value))
    except ValueError:
        raise not_found(what) from None


def own_threads(actor: Actor, thread_id: str | UUID) -> QuerySet[Thread]:
    return Thread.objects.filter(pk=parse_id(thread_id, "thread"), owner_id=actor.id)


def lock(threads: QuerySet[Thread]) -> Thread | None:
    """A write takes the row's lock, on SQLite too, until the transaction ends."""
    return threads.get() if threads.update(version=F("version") + 1) else None


@contextmanager
def locked_thread(actor: Actor, thread_id: str | UUID) -> Iterator[Thread]:
    """The actor's thread, which nobody else can change meanwhile. Changes to it are saved at the end."""
    with write_transaction():
        thread = _lock_own(actor, thread_id)
        if thread is None:
            raise not_found("thread")
        before = {name: getattr(thread, name) for name in _THREAD_FIELDS}
        yield thread
        if thread.pk:
            thread.save(update_fields=[name for name in before if getattr(thread, name) is not before[name]])


def _lock_own(actor: Actor, thread_id: str | UUID) -> Thread | None:
    """As `lock`, in one statement where the database can: every send waits for it before its first word."""
    connection = connections[database_alias()]
    if connection.vendor != "postgresql":
        return lock(own_threads(actor, thread_id))
    sql = f"UPDATE {Thread._meta.db_table} SET version = version + 1 WHERE id = %s AND owner_id = %s"
    values = [parse_id(thread_id, "thread"), actor.id]
    return next(iter(Thread.objects.raw(f"{sql} RETURNING *", values, using=connection.alias)), None)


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
    position = (
        shown_messages(thread)
        .filter(pk=parse_id(message_id, "message"))
        .values_list("position", flat=True)
        .first()
    )
    if position is None:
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


def files_by_position(
    thread_id: UUID, first: int, last: int, columns: Sequence[str] = ("*",)
) -> dict[int, list[Media]]:
    """Of the messages at those positions, in one query, in the order they were attached."""
    # The ORM takes longer to build this join than the database to run it, on every read and turn.
    selected = ", ".join(f"media.{column}" for column in columns)
    sql = f"""
        SELECT {selected}, message.position FROM {Media._meta.db_table} media
        JOIN {MessageMedia._meta.db_table} link ON link.media_id = media.id
        JOIN {Message._meta.db_table} message ON message.id = link.message_id
        WHERE message.thread_id = %s AND message.position BETWEEN %s AND %s
        ORDER BY message.position, link.position
    """
    alias = database_alias()
    values = [Thread._meta.pk.get_db_prep_value(thread_id, connections[alias]), first, last]
    files: dict[int, list[Media]] = defaultdict(list)
    row: Any
    for row in Media.objects.raw(sql, values, using=alias):
        files[row.position].append(row)
    return files


def calls_of(message_ids: Sequence[UUID]) -> dict[UUID, list[ToolCall]]:
    calls: dict[UUID, list[ToolCall]] = defaultdict(list)
    for batch in in_batches(message_ids):
        for call in ToolCall.objects.filter(message__in=batch).order_by("position"):
            calls[call.message_id].append(call)
    return calls
