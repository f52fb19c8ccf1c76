"""A passing fault, a lost rendition or a replaced file never leaves a wrong or lasting result."""

import io
import resource
import threading
from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone
from PIL import Image

from agora_agent import documents
from agora_agent.actors import forget_actor
from agora_agent.attachments import (
    attachment_text,
    background,
    delete_attachment,
    partial_texts,
    quota,
    renditions,
)
from agora_agent.documents import in_worker, refusals
from agora_agent.documents.workers import pool
from agora_agent.documents.workers.process import memory_limit
from agora_agent.execution.executors import CeleryExecutor
from agora_agent.models import Rendition, UploadPiece
from agora_agent.stores import MemoryStore, Upload, get_store
from tests.attachments.helpers import REPORT, code_of, of, sweep
from tests.support import drawn
from tests.support.client import body_of, refusal
from tests.support.processes import wait_until

COSTS = b"item,cost\r\n" + b"".join(b"part %d,%d\r\n" % (number, number**2) for number in range(3000))


def test_a_full_disk_is_not_held_against_a_file(alice):
    media_id = alice.upload(COSTS.replace(b"\r", b""), "costs.csv")
    pool._pool.stop_idle()
    try:
        # The one idle worker can now write no file of more than this.
        in_worker(resource.setrlimit, resource.RLIMIT_FSIZE, (2000, 2000))
        assert code_of(attachment_text, alice.actor, media_id) == "storage_unavailable"
    finally:
        pool._pool.stop_idle()
    assert "part 2999" in attachment_text(alice.actor, media_id)


def test_a_lost_worker_is_replaced_at_once(alice, monkeypatch):
    extract, errors = documents.extract, [refusals.no_worker()]

    def flaky(*args, **options):
        if errors:
            raise errors.pop()
        return extract(*args, **options)

    monkeypatch.setattr(documents, "extract", flaky)
    assert "Revenue rose" in attachment_text(alice.actor, alice.upload(REPORT, "report.pdf"))


def test_workers_that_keep_dying_are_given_a_pause(alice, extractions):
    media_id, extractions.error = alice.upload(REPORT, "report.pdf"), refusals.no_worker()
    assert (code_of(attachment_text, alice.actor, media_id), extractions.count) == ("runner_unavailable", 3)
    assert Rendition.objects.get().retry_at > timezone.now()
    extractions.error = None
    Rendition.objects.update(retry_at=timezone.now() - timedelta(seconds=5))
    assert "Revenue rose" in attachment_text(alice.actor, media_id)


def test_a_file_that_ran_out_of_memory_is_read_again_with_more(host, alice, extractions):
    host.agent(WORKERS={"COUNT": 2, "MEMORY": 1024**3})
    assert in_worker(memory_limit) == 1024**3
    media_id, extractions.error = alice.upload(REPORT, "report.pdf"), refusals.out_of_memory()
    assert code_of(attachment_text, alice.actor, media_id) == "too_large"
    extractions.error = None
    host.agent(WORKERS={"MEMORY": 2 * 1024**3})
    assert "Revenue rose" in attachment_text(alice.actor, media_id)


def use_everything(person, table_id, photo_id):
    photo = of(person, photo_id)
    with of(person, table_id).document() as table:
        found = table.search("2999")[0].text, table.query("select count(*) from data").rows
        return table.text, found, photo.read(photo.picture())


@pytest.mark.parametrize("kind", ["text", "table", "index", "model"])
def test_a_rendition_whose_bytes_are_gone_is_made_again(host, alice, kind):
    ids = alice.upload(COSTS[:200] + COSTS[-20:], "costs.csv"), alice.upload(drawn.jpeg(gps=True), "a.jpg")
    before, count = use_everything(alice, *ids), len(host.stored_files())
    (host.folder / Rendition.objects.get(kind=kind).key).unlink()
    assert use_everything(alice, *ids) == before
    assert (host.folder / Rendition.objects.get(kind=kind).key).exists()
    assert (len(host.stored_files()) - count in (0, kind == "text"), UploadPiece.objects.count()) == (True, 0)


class VersionedStore(MemoryStore):
    def version(self, media_id):
        return str(hash(self._files[media_id].data))


def overwrite(media_id, data):
    files = get_store()._files
    files[media_id] = replace(files[media_id], data=data)


@pytest.mark.parametrize("store", [MemoryStore, VersionedStore])
def test_a_new_thread_gets_a_replaced_files_new_bytes(host, alice, extractions, store):
    host.attachments(BACKEND=store)
    media_id = alice.upload(b"item,cost\nroof,1000\n", "costs.csv")
    for _ in range(2):
        alice.send("How much?", media_id)
    assert ("1000" in host.model.requests[-1].text, extractions.count) == (True, 1)
    overwrite(media_id, b"item,cost\nroof,9999\n")
    alice.send("How much?", media_id)
    assert ("9999" in host.model.requests[-1].text, "1000" in host.model.requests[-1].text) == (True, False)


def test_a_store_with_versions_is_followed_within_a_thread(host, alice):
    host.attachments(BACKEND=VersionedStore)
    media_id = alice.upload(drawn.jpeg((40, 30), gps=True), "a.jpg")
    thread_id = alice.send("Look", media_id).thread_id
    overwrite(media_id, drawn.jpeg((80, 20), gps=True))
    alice.send("And now?", thread=thread_id)
    seen = Image.open(io.BytesIO(host.model.requests[-1].files[0].data))
    assert (seen.size, dict(seen.getexif())) == ((80, 20), {})


def test_a_scan_that_is_replaced_during_its_ocr_keeps_none_of_its_old_words(host, alice, monkeypatch):
    monkeypatch.setattr(partial_texts, "FIRST_SECONDS", 0)
    words = iter(["Old"])

    def read(image):
        if (word := next(words, "New")) == "Old":
            overwrite(media_id, drawn.scanned_pdf(3))
            of(alice, media_id).refresh()
        return word

    host.attachments(BACKEND=VersionedStore, OCR=read)
    media_id = alice.upload(drawn.scanned_pdf(2), "a.pdf")
    of(alice, media_id).start()
    assert background.wait_until_idle(60)
    text = attachment_text(alice.actor, media_id)
    assert (text.count("New"), "Old" in text) == (3, False)


def test_unusual_growth_counts_against_the_quota(host, alice):
    host.attachments(QUOTA_BYTES=1_000_000, EXTRACTORS={"text/plain": lambda file: "word " * 170_000})
    first, second = (alice.upload(b"tiny", "a.txt") for _ in range(2))
    attachment_text(alice.actor, first)
    assert refusal(alice.try_upload(b"a" * 500_000, "b.txt")) == (413, "quota_exceeded")
    assert (code_of(attachment_text, alice.actor, second), len(host.stored_files())) == ("quota_exceeded", 3)
    delete_attachment(first)
    Rendition.objects.update(retry_at=timezone.now() - timedelta(seconds=5))
    assert attachment_text(alice.actor, second).startswith("word")


def test_no_reader_may_store_more_than_the_limit(host, alice, monkeypatch):
    monkeypatch.setattr(quota, "max_output_bytes", lambda size: 1000)
    host.attachments(EXTRACTORS={"text/plain": lambda file: "word " * 1000})
    media_id = alice.upload(b"tiny", "a.txt")
    assert (code_of(attachment_text, alice.actor, media_id), len(host.stored_files())) == ("too_large", 1)
    assert body_of(alice.get(f"attachments/{media_id}/content")) == b"tiny"


@pytest.mark.parametrize("cleanup", [lambda actor: sweep(), forget_actor], ids=["sweep", "erasure"])
def test_what_a_killed_process_left_in_the_temp_folder_goes(host, alice, tmp_path, cleanup):
    host.settings.FILE_UPLOAD_TEMP_DIR = str(tmp_path)
    left = tmp_path / "agora-scratch-abcd1234"
    left.mkdir()
    (left / "rows.md").write_text("private")
    cleanup(alice.actor)
    assert not left.exists()


def test_a_late_note_is_read_ahead_of_another_actors_backlog(host, alice, bob, reading_ahead, monkeypatch):
    monkeypatch.setattr(background, "_AHEAD_AT_ONCE", 1)
    read, all_sent = [], threading.Event()
    host.attachments(
        EXTRACTORS={"text/plain": lambda file: (all_sent.wait(60), read.append(file.name), "")[2]}
    )
    for _ in range(6):
        alice.upload(b"Long", "a.txt")
    bob.upload(b"Hello", "note.txt")
    all_sent.set()
    wait_until(lambda: len(read) == 7)
    assert read.index("note.txt") <= 2


def test_a_hosts_photo_that_no_provider_takes_is_converted(host, alice):
    host.attachments(BACKEND=type("Store", (MemoryStore,), {}))
    staged = get_store().stage(Upload(alice.actor, "a.heic", "image/heic", 1, io.BytesIO(drawn.heic())))
    assert of(alice, staged.media_id).picture().content_type in ("image/jpeg", "image/png")


@pytest.mark.parametrize("store", [MemoryStore, VersionedStore])
def test_a_browser_is_not_told_to_keep_a_replaced_file(host, alice, store):
    host.attachments(BACKEND=store)
    media_id = alice.upload(b"old", "a.txt")
    path = f"/agent/attachments/{media_id}/content"
    etag = alice.client.get(path)["ETag"]
    overwrite(media_id, b"new")
    assert body_of(alice.client.get(path, headers={"If-None-Match": etag})) == b"new"


def test_a_web_request_does_not_wait_for_celery_to_read_a_photo(alice, monkeypatch):
    media_id = alice.upload()
    monkeypatch.setattr(renditions, "in_web_request", lambda: True)
    monkeypatch.setattr(renditions, "task_executor", CeleryExecutor)
    monkeypatch.setattr(CeleryExecutor, "enqueue", lambda *args: pytest.fail("No task reads a photo."))
    photo = of(alice, media_id)
    assert photo.renditions.get_or_make(photo.text_recipe(), [""])[0].state == "ready"
