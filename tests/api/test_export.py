"""`export_actor`."""

import json
import re
import tracemalloc
from io import BytesIO
from zipfile import ZipFile

import pytest

from agora_agent.actors import export_actor
from agora_agent.errors import AgentError
from agora_agent.models import Media, Message, Thread
from agora_agent.stores import MediaStore, MemoryStore
from tests.support import drawn
from tests.support.stores import break_storage


class Pipe:
    """Takes bytes, and cannot seek or tell."""

    def __init__(self, keep=True):
        self.pieces, self.keep = [], keep

    def write(self, piece):
        self.pieces.append(bytes(piece) if self.keep else b"")
        return len(piece)

    def flush(self):
        pass


def exported(person):
    export_actor(person.actor, pipe := Pipe())
    archive = ZipFile(BytesIO(b"".join(pipe.pieces)))
    return archive, json.loads(archive.read("index.json"))


@pytest.mark.parametrize("store", [MediaStore, MemoryStore])
def test_the_zip_has_an_actors_threads_and_files_and_nobody_elses(host, alice, bob, store):
    host.attachments(BACKEND=store)
    photo, unsent = alice.upload(drawn.png()), alice.upload(b"Not sent.", "note.txt")
    thread_id = alice.send("Größe?", photo).thread_id
    bob.send("Bob's secret", bob.upload(b"Bob's file", "bob.txt"))

    archive, index = exported(alice)
    (thread,) = index["threads"]
    assert (thread["id"], thread["title"]) == (thread_id, "Größe?")
    question, answer = json.loads(archive.read(thread["path"]))
    assert (question["content"], answer["content"]) == ("Größe?", "This is the answer.")
    assert question["attachments"] == [{"mediaId": photo, "name": "photo.png"}]
    contents = {file["mediaId"]: archive.read(file["path"]) for file in index["files"]}
    assert contents == {photo: drawn.png(), unsent: b"Not sent."}
    assert len(archive.namelist()) == 4
    assert not Media.objects.filter(taken_by_host=True)


def test_names_are_safe_to_unpack_anywhere(alice):
    names = [
        "a.txt",
        "A.TXT",
        "../../etc/passwd",
        "C:\\x\\CON",
        ".bashrc",
        "a:b?.txt. ",
        "报" * 250 + ".txt",
        "..",
    ]
    for name in names:
        Media.objects.filter(pk=alice.upload(b"Text", "a.txt")).update(name=name)
        Thread.objects.create(owner_id=alice.actor.id, title=name[:200])
    archive, index = exported(alice)
    paths = [path for path in archive.namelist() if path != "index.json"]
    assert len({path.lower() for path in paths}) == 2 * len(names)
    for path in paths:
        assert re.fullmatch(r'(threads|files)/\d{4}-[^<>:"/\\|?*]*(?<![. ])', path)
        assert len(path.encode()) < 200
    assert sorted(file["name"] for file in index["files"]) == sorted(names)


def test_a_file_that_is_gone_is_named_and_a_failing_storage_is_an_error(host, alice):
    alice.upload(b"Text", "a.txt")
    failing = break_storage(host, "open")
    with pytest.raises(AgentError, match="storage"):
        exported(alice)
    failing.clear()
    for path in host.stored_files():
        path.unlink()
    (file,) = exported(alice)[1]["files"]
    assert (file["name"], file["missing"]) == ("a.txt", "The file is no longer in storage.")


def test_a_large_file_is_not_held_in_memory(host, alice):
    media = Media.objects.get(pk=alice.upload(drawn.png()))
    (host.folder / media.key).write_bytes(bytes(30_000_000))
    tracemalloc.start()
    try:
        export_actor(alice.actor, Pipe(keep=False))
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_a_download_that_breaks_off_is_an_error_too(host, alice):
    class Cut(BytesIO):
        def read(self, size=-1):
            raise ConnectionResetError

    host.attachments(BACKEND=type("Store", (MemoryStore,), {"open": lambda self, media_id: Cut()}))
    alice.upload(b"Text", "a.txt")
    with pytest.raises(AgentError, match="storage"):
        exported(alice)


def test_many_threads_are_read_together_and_each_keeps_its_own_messages(alice, django_assert_max_num_queries):
    threads = Thread.objects.bulk_create(Thread(owner_id=alice.actor.id, title=str(n)) for n in range(40))
    said = {thread.title: [f"{thread.title}.{n}" for n in range(int(thread.title) % 4)] for thread in threads}
    Message.objects.bulk_create(
        Message(thread=thread, role="user", position=position, content=text)
        for thread in threads
        for position, text in enumerate(said[thread.title], 1)
    )
    with django_assert_max_num_queries(15):
        archive, index = exported(alice)
    written = {each["title"]: json.loads(archive.read(each["path"])) for each in index["threads"]}
    assert {title: [each["content"] for each in found] for title, found in written.items()} == said
