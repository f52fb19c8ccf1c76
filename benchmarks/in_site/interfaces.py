"""The Python side of the `interfaces` row, and what that row reads."""

import uuid
from pathlib import Path
from tempfile import TemporaryFile

from django.db import connection

from agora_agent import Actor, attachments, chat
from agora_agent.actors import export_actor
from agora_agent.models import Message, MessageMedia, Thread, Usage
from agora_agent.stores.rows import new_key, new_row
from benchmarks.in_site import objects
from benchmarks.inputs import conversation
from benchmarks.rig import timed


def ask(question: str, paths: list[str]) -> tuple[float, str]:
    def once() -> str:
        actor = Actor("python")
        media_ids = [attachments.stage_attachment(actor, Path(path)).media_id for path in paths]
        return chat.send_message(actor, question, media_ids=media_ids).content

    # A process's first turn imports pydantic-ai and starts a worker. The command's time includes that.
    once()
    return timed(once)


def read(owner_id: str, thread_id: str) -> float:
    chat.get_thread(Actor(owner_id), thread_id)
    return timed(lambda: chat.get_thread(Actor(owner_id), thread_id))[0]


def export(owner_id: str) -> float:
    with TemporaryFile() as file:
        return timed(lambda: export_actor(Actor(owner_id), file))[0]


def seed(owner_id: str, length: int, others: int) -> tuple[str, str]:
    """The long thread's id, and its last message's."""
    long = Thread.objects.create(owner_id=owner_id, key="vercel:long", title="Long", last_position=length)
    said = [Message(thread=long, position=n, **each) for n, each in enumerate(conversation(length), 1)]
    threads = [Thread(owner_id=owner_id, title="Short", last_position=1) for _ in range(others)]
    questions = [Message(thread=thread, position=1, **conversation(1)[0]) for thread in threads]
    files = [
        new_row(Actor(owner_id), id=str(uuid.uuid4()), name=f"{n}.pdf", content_type="application/pdf")
        for n in range(others)
    ]
    for file in files:
        file.storage, file.key = "default", new_key(file, file.content_type)
    links = [MessageMedia(message=q, media=f, position=0) for q, f in zip(questions, files, strict=True)]
    usage = [Usage(actor_id=owner_id, model="m", input_tokens=1000, output_tokens=100) for _ in threads]
    for rows in (threads, [*said, *questions], files, links, usage):
        type(rows[0]).objects.bulk_create(rows)
    objects.write([file.key for file in files])
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
    return str(long.pk), str(said[-1].pk)
