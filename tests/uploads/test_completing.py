"""Complete, when it meets another Complete, a Drop or the sweep."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier, Event

import pytest
from django.db import connections
from django.utils import timezone

from agora_agent.attachments import attachment_text
from agora_agent.attachments.resumable import lifecycle
from agora_agent.execution import leases
from agora_agent.models import Media, ResumableUpload, UploadPiece
from agora_agent.signals import attachment_staged
from agora_agent.stores.backends import backend_for
from tests.support import drawn
from tests.support.client import refusal
from tests.support.processes import wait_until
from tests.uploads.helpers import Uploader, keys_in_rows, killed_in_save, read_object, sweep

PHOTO = drawn.png((900, 600))


def let_the_lease_lapse():
    ResumableUpload.objects.update(completing_until=timezone.now() - timedelta(seconds=1))


def test_simultaneous_completes_check_the_file_once(tus, host, storage):
    checked, together = [], Barrier(3, timeout=60)
    host.attachments(VALIDATORS=[checked.append])
    media_id = tus.filled(PHOTO)

    def complete(_):
        together.wait()
        try:
            return Uploader(tus.person.twin()).complete(media_id).json().get("mediaId")
        finally:
            connections.close_all()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(complete, range(3))) == [media_id] * 3
    assert len(checked) == 1
    assert storage.keys() == keys_in_rows()


def test_complete_does_not_wait_for_ever_on_another(tus, monkeypatch):
    media_id = tus.filled(b"hello")
    monkeypatch.setattr(lifecycle, "_WAIT_SECONDS", 0)
    ResumableUpload.objects.update(completing_until=timezone.now() + timedelta(hours=1))

    response = tus.complete(media_id)
    assert (*refusal(response), response["Retry-After"]) == (503, "storage_unavailable", "5")
    let_the_lease_lapse()
    assert tus.stored(media_id) == b"hello"


def test_complete_can_be_repeated_after_a_crash_in_a_conversion(tus, storage):
    media_id = tus.filled(drawn.heic(), "photo.heic", "image/heic")
    with killed_in_save():
        tus.complete(media_id)

    assert tus.complete(media_id).json()["contentType"] == "image/jpeg"
    assert read_object(Media.objects.get().copy_for("original").key) == drawn.heic()
    assert storage.keys() == keys_in_rows()


@pytest.mark.parametrize("successor_dies", [False, True])
def test_a_complete_that_stalled_cannot_undo_its_successor(tus, storage, monkeypatch, successor_dies):
    media_id, other, objects = tus.filled(b"hello"), Uploader(tus.person.twin()), backend_for("default")
    save = objects.save

    def save_then_stall(*args):
        monkeypatch.setattr(objects, "save", save)
        key = save(*args)
        let_the_lease_lapse()
        if successor_dies:
            with killed_in_save():
                other.complete(media_id)
        else:
            assert other.complete(media_id).status_code == 200
        return key

    monkeypatch.setattr(objects, "save", save_then_stall)
    monkeypatch.setattr(leases, "_RENEW_SECONDS", 3600)

    assert tus.complete(media_id).status_code == (200 if successor_dies else 503)
    if successor_dies:
        # Nobody can tell it from a live writer until its time is up.
        UploadPiece.objects.update(writable_until=timezone.now())
        sweep()
    assert tus.stored(media_id) == b"hello"
    assert storage.keys() == keys_in_rows()


def test_a_drop_during_complete_leaves_nothing(tus, host, storage):
    media_id, other = tus.filled(PHOTO), Uploader(tus.person.twin())
    host.attachments(VALIDATORS=[lambda upload: other.drop(media_id)])

    assert refusal(tus.complete(media_id)) == (404, "not_found")
    assert (storage.keys(), Media.objects.count()) == (set(), 0)


def test_a_slow_check_keeps_its_lease_and_is_not_swept(tus, host, monkeypatch):
    media_id = tus.filled(b"hello")
    monkeypatch.setattr(leases, "_RENEW_SECONDS", 0.02)

    def scan_slowly(upload):
        first_lease = ResumableUpload.objects.get().completing_until
        Media.objects.update(expires_at=timezone.now())
        wait_until(lambda: ResumableUpload.objects.get().completing_until > first_lease)
        assert sweep().deleted == 0

    host.attachments(VALIDATORS=[scan_slowly])
    assert tus.stored(media_id) == b"hello"


def test_a_disk_without_hard_links_gets_a_copy(tus, host, monkeypatch):
    def refuse(*args):
        raise PermissionError

    monkeypatch.setattr("os.link", refuse)

    assert tus.stored(tus.filled(b"hello")) == b"hello"
    assert len(host.stored_files()) == 1


def test_complete_does_not_take_the_text_that_an_indexer_is_storing(tus, monkeypatch):
    media_id, objects = tus.filled(drawn.pdf(["Hello"]), "a.pdf", "application/pdf"), backend_for("default")
    save, written, completed, indexed = objects.save, Event(), Event(), []

    def save_then_wait(*args):
        key = save(*args)
        written.set()
        assert completed.wait(60)
        return key

    def index(actor):
        try:
            return attachment_text(actor, media_id)
        finally:
            connections.close_all()

    def start_indexing(actor, **kwargs):
        monkeypatch.setattr(objects, "save", save_then_wait)
        indexed.append(pool.submit(index, actor))
        written.wait(60)

    attachment_staged.connect(start_indexing)
    with ThreadPoolExecutor(1) as pool:
        try:
            assert tus.complete(media_id).status_code == 200
        finally:
            attachment_staged.disconnect(start_indexing)
            completed.set()
    assert "Hello" in indexed[0].result()
