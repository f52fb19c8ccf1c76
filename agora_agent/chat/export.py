"""Writes what an actor has stored as a zip, a piece at a time."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import IO, Any
from uuid import UUID
from zipfile import ZIP_DEFLATED, ZipFile

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import F, Prefetch, Q

from agora_agent._internal.batches import in_batches, pages_of
from agora_agent.attachments import list_attachments
from agora_agent.attachments.access import usable_files
from agora_agent.attachments.attachment import Attachment
from agora_agent.conf import agent_settings
from agora_agent.documents import clean_name, extension_for
from agora_agent.errors import AgentError, AttachmentInventoryError, not_found
from agora_agent.models import Media, Message, MessageMedia, Thread, ToolCall
from agora_agent.models.threads import with_unlinked
from agora_agent.stores.base import storage_failures
from agora_agent.values import Actor

_ROWS_AT_ONCE = 50
_BLOCK_BYTES = 256 * 1024
_MAX_NAME_BYTES = 150
_NOT_ON_WINDOWS = re.compile(r'[<>:"/\\|?*]')


def export(actor: Actor, file: IO[bytes]) -> None:
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        listed_threads = [
            _write_thread(archive, thread, messages, number)
            for number, (thread, messages) in enumerate(_threads_of(actor), 1)
        ]
        listed_files = [
            {"mediaId": media_id, "name": name} | _write_file(archive, file, name, number)
            for number, (media_id, name, file) in enumerate(_files_of(actor), 1)
        ]
        index = {"actor": actor.id, "threads": listed_threads, "files": listed_files}
        archive.writestr("index.json", _as_json(index))


def _as_json(value: Any) -> bytes:
    return json.dumps(value, cls=DjangoJSONEncoder, ensure_ascii=False, indent=1).encode(errors="replace")


def _safe_name(number: int, name: str) -> str:
    """The number keeps names apart in any case, and keeps them from being hidden or a Windows device."""
    cleaned = unicodedata.normalize("NFC", clean_name(_NOT_ON_WINDOWS.sub("_", name))).rstrip(". ")
    stem, dot, extension = cleaned.rpartition(".")
    stem, extension = (stem, dot + extension) if dot and len(extension) <= 10 else (cleaned, "")
    return f"{number:04}-{stem.encode()[:_MAX_NAME_BYTES].decode(errors='ignore')}{extension}"


def _write_thread(
    archive: ZipFile, thread: Thread, messages: Iterable[Message], number: int
) -> dict[str, Any]:
    path = f"threads/{_safe_name(number, f'{thread.title}.json')}"
    with archive.open(path, "w", force_zip64=True) as entry:
        entry.write(b"[")
        for index, message in enumerate(messages):
            entry.write((b",\n" if index else b"\n") + _as_json(_message_json(message)))
        entry.write(b"\n]\n")
    return {"id": thread.id, "title": thread.title, "createdAt": thread.created_at, "path": path}


def _threads_of(actor: Actor) -> Iterator[tuple[Thread, Iterable[Message]]]:
    threads = Thread.objects.filter(owner_id=actor.id)
    for ids in pages_of(threads):
        unwritten = threads.defer("summary", "context").in_bulk(ids)
        for thread_id, messages in groupby(_messages_of(list(unwritten)), attrgetter("thread_id")):
            yield unwritten.pop(thread_id), messages
        yield from ((empty, ()) for empty in unwritten.values())


def _messages_of(thread_ids: list[UUID]) -> Iterator[Message]:
    """No cursor stays open while a slow reader takes the zip."""
    in_order = Message.objects.filter(thread__in=thread_ids).order_by(
        "thread_id",
        F("position").asc(nulls_last=True),
        F("queue_position").asc(nulls_last=True),
        "hidden_with",
        "hidden_position",
    )
    whole = Message.objects.defer("html", "steps").prefetch_related(
        Prefetch("links", MessageMedia.objects.select_related("media").order_by("position")),
        Prefetch("calls", ToolCall.objects.order_by("position")),
    )
    for ids in in_batches(list(in_order.values_list("pk", flat=True)), _ROWS_AT_ONCE):
        found = whole.in_bulk(ids)
        yield from (found[pk] for pk in ids if pk in found)


def _message_json(message: Message) -> dict[str, Any]:
    files = with_unlinked([link.media for link in message.links.all()], message.unlinked_files)
    optional = {
        "hiddenWith": message.hidden_with,
        "version": message.version_group and {"group": message.version_group, "index": message.version_index},
        "queued": message.queue_position is not None,
        "status": message.status,
        "model": message.model_name,
        "sources": message.sources,
        "citations": message.citations,
        "attachments": [{"mediaId": file.id, "name": file.name} for file in files],
        "toolCalls": [
            {name: getattr(call, name) for name in ("name", "input", "state", "output", "error")}
            for call in message.calls.all()
        ],
    }
    always = {
        "id": message.id,
        "role": message.role,
        "createdAt": message.created_at,
        "content": message.content,
    }
    return always | {name: value for name, value in optional.items() if value}


def _files_of(actor: Actor) -> Iterator[tuple[str, str, Attachment | None]]:
    """Each id and name, with the file if the actor may still use it."""
    names = _file_names(actor)
    for ids in in_batches(names, _ROWS_AT_ONCE):
        usable = usable_files(actor, ids)
        yield from ((media_id, names[media_id], usable.get(media_id)) for media_id in ids)


def _file_names(actor: Actor) -> dict[str, str]:
    """By id: the actor's uploads, and other files that their messages carry."""
    if agent_settings().attachments is None:
        return {}
    carried = MessageMedia.objects.filter(message__thread__owner_id=actor.id).values("media")
    rows = Media.objects.ready().filter(Q(owner_id=actor.id, adopted=False) | Q(pk__in=carried))
    names = dict(rows.order_by("created_at").values_list("pk", "name"))
    try:
        # A host's store may hold uploads that never came through this app.
        return names | {staged.media_id: staged.name for staged in list_attachments(actor, limit=None)}
    except AttachmentInventoryError:
        return names


def _write_file(archive: ZipFile, file: Attachment | None, name: str, number: int) -> dict[str, Any]:
    if file is None:
        return {"missing": not_found("file").message}
    try:
        opened = file.open(file.media.copy_for("original"))
    except AgentError as error:
        # A failing storage must not pass for a whole export.
        if error.code not in ("not_found", "inventory_unavailable"):
            raise
        return {"missing": error.message}
    extension = "" if "." in name else extension_for(file.media.content_type)
    path = f"files/{_safe_name(number, name + extension)}"
    with opened, archive.open(path, "w", force_zip64=True) as entry:
        while block := _read(opened):
            entry.write(block)
    return {"createdAt": file.media.created_at, "path": path}


def _read(file: IO[bytes]) -> bytes:
    with storage_failures():
        return file.read(_BLOCK_BYTES)
