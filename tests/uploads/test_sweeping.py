"""What the sweep takes of unfinished uploads, and what it spares."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agora_agent.actors import forget_actor
from agora_agent.attachments import sweep_attachments
from agora_agent.models import Media, ResumableUpload, UploadPiece
from agora_agent.stores.backends import backend_for
from tests.support.stores import break_storage
from tests.uploads.helpers import (
    EVERY_STORAGE,
    Killed,
    Uploader,
    checksum,
    expire,
    keys_in_rows,
    killed_in_save,
    open_direct,
    sweep,
)


def days_later(monkeypatch, days):
    now = timezone.now
    monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(days=days))


def abandon_tus_uploads(tus):
    tus.open(10)
    tus.create(10, b"hello")
    tus.stream(tus.open(10), 0, 10, b"cut")
    tus.stream(tus.open(10), 0, 10, b"cut", headers=checksum(b"cut off..."))
    tus.filled(b"never completed")
    media_id = tus.filled(b"killed in Complete")
    with killed_in_save():
        tus.complete(media_id)


def test_one_sweep_leaves_only_files_that_have_rows(tus, storage, monkeypatch):
    finished = tus.filled(b"finished")
    tus.complete(finished)
    abandon_tus_uploads(tus)
    held = storage.keys()
    assert sweep().deleted == 0
    assert storage.keys() == held > keys_in_rows()

    days_later(monkeypatch, 1.1)
    assert (sweep(dry_run=True).deleted, storage.keys()) == (6, held)
    report = sweep()

    assert (report.deleted, report.failed) == (6, 0)
    assert storage.keys() == keys_in_rows()
    assert (Media.objects.count(), ResumableUpload.objects.count(), UploadPiece.objects.count()) == (1, 1, 0)
    assert tus.stored(finished) == b"finished"


def test_one_sweep_clears_the_buckets_own_leftovers(tus, bucket, monkeypatch):
    def start_multipart(key, file, content_type):
        target = {"Bucket": bucket.name, "Key": key}
        started = bucket.client.create_multipart_upload(**target)
        bucket.client.upload_part(**target, UploadId=started["UploadId"], PartNumber=1, Body=b"part")
        raise Killed

    open_direct(tus, 5)
    open_direct(tus, 5)[1](b"hello")
    for finish in (tus.complete, tus.drop):
        media_id, put = open_direct(tus, 5)
        put(b"hello")
        assert finish(media_id).status_code < 300
        put(b"again")
    in_chunk, in_complete, in_first_complete = tus.open(5), tus.filled(b"hello"), tus.filled(b"hello")
    with killed_in_save():
        tus.patch(in_chunk, 0, b"hello")
    with monkeypatch.context() as patch:
        patch.setattr(backend_for("default"), "save", start_multipart)
        for media_id in (in_complete, in_first_complete):
            with pytest.raises(Killed):
                tus.complete(media_id)
    held = bucket.keys()
    assert sum(key.startswith("multipart") for key in held) == 2
    assert tus.stored(in_first_complete) == b"hello"

    days_later(monkeypatch, 1.1)
    assert sweep().failed == 0

    assert bucket.keys() == keys_in_rows()
    assert (len(keys_in_rows()), Media.objects.count(), UploadPiece.objects.count()) == (2, 2, 0)


@pytest.mark.parametrize("headers", [{}, checksum(b"a" * 6)], ids=["plain", "checksum"])
def test_an_upload_that_is_still_receiving_is_never_swept(tus, storage, monkeypatch, headers):
    media_id, reports = tus.open(6), []

    def wait_and_sweep():
        days_later(monkeypatch, 0.6)
        reports.append(sweep().deleted)

    tus.stream(media_id, 0, 6, *[wait_and_sweep, b"aa"] * 3, headers=headers)
    wait_and_sweep()

    assert reports == [0, 0, 0, 0]
    assert tus.stored(media_id) == b"a" * 6


@EVERY_STORAGE
def test_unfinished_uploads_outlive_the_cutoff_and_the_search_for_orphans(tus, storage):
    media_id = tus.filled(b"hello")

    assert sweep_attachments(older_than=timezone.now() + timedelta(hours=1), orphans=True).deleted == 0
    assert tus.stored(media_id) == b"hello"


def test_chunks_that_could_not_be_deleted_go_in_the_next_sweep(tus, host):
    failing = break_storage(host, "delete")
    completed, expired = tus.filled(b"hello"), tus.filled(b"hello")
    assert tus.complete(completed).status_code == 200
    expire(expired)

    assert (sweep().failed, len(host.stored_files())) == (2, 3)
    failing.clear()
    assert (sweep().failed, len(host.stored_files())) == (0, 1)
    assert tus.stored(completed) == b"hello"


def test_a_sweep_keeps_to_its_collection(tus, host):
    failing = break_storage(host, "delete")
    tus.complete(tus.filled(b"hello"))
    expire(tus.filled(b"hello"))
    failing.clear()
    host.attachments(COLLECTION="another")

    sweep()
    assert len(host.stored_files()) == 3


def test_forgetting_an_actor_takes_their_unfinished_uploads(tus, bob, storage):
    tus.filled(b"hers")
    his = Uploader(bob).filled(b"his")

    forget_actor(tus.person.actor)

    assert len(storage.keys()) == 1
    assert Uploader(bob).stored(his) == b"his"
