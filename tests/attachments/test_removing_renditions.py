"""Cleanup leaves no rendition behind, and takes none that is in use."""

import threading
from contextlib import suppress
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db import connections, transaction
from django.utils import timezone

from agora_agent import documents
from agora_agent.actors import forget_actor
from agora_agent.attachments import attachment_text, sweep_attachments
from agora_agent.errors import AgentError
from agora_agent.models import Media, Rendition, RenditionBlock, UploadPiece
from agora_agent.stores.backends import backend_for
from tests.attachments.helpers import REPORT, code_of, nothing_is_left, sweep
from tests.uploads.helpers import killed_in_save

REMOVERS = {
    "delete": lambda person, media_id: person.twin().delete(f"attachments/{media_id}"),
    "sweep": lambda person, media_id: sweep(),
    "erasure": lambda person, media_id: forget_actor(person.actor),
}


@pytest.mark.parametrize("remover", REMOVERS)
@pytest.mark.parametrize("moment", ["extracting", "before the write", "after the write", "finished"])
def test_removing_a_file_leaves_none_of_its_text(host, alice, extractions, monkeypatch, remover, moment):
    media_id, objects = alice.upload(REPORT, "report.pdf"), backend_for("default")
    save = objects.save

    def remove_if(now):
        if now == moment:
            REMOVERS[remover](alice, media_id)
            assert not Media.objects.exists()

    def save_meanwhile(*args):
        remove_if("before the write")
        key = save(*args)
        remove_if("after the write")
        return key

    monkeypatch.setattr(objects, "save", save_meanwhile)
    monkeypatch.setattr(
        documents, "extract", lambda *a, **k: (extractions(*a, **k), remove_if("extracting"))[0]
    )
    if moment == "finished":
        attachment_text(alice.actor, media_id)
        remove_if(moment)
    assert code_of(attachment_text, alice.actor, media_id) == "not_found"
    assert nothing_is_left(host)


def test_a_sweep_spares_text_that_is_being_written(alice, monkeypatch):
    media_id, objects = alice.upload(REPORT, "report.pdf"), backend_for("default")
    alice.upload(b"a", "a.txt")
    Media.objects.filter(pk=media_id).update(taken_by_host=True)
    save = objects.save
    monkeypatch.setattr(objects, "save", lambda *args: (save(*args), sweep(orphans=True))[0])
    assert "Revenue rose" in attachment_text(alice.actor, media_id)
    assert (Media.objects.count(), sweep(orphans=True).deleted) == (1, 0)
    assert "Revenue rose" in attachment_text(alice.actor, media_id)


def test_text_that_a_crash_left_half_recorded_is_swept(host, alice):
    media_id = alice.upload(REPORT, "report.pdf")
    with killed_in_save():
        attachment_text(alice.actor, media_id)
    UploadPiece.objects.update(writable_until=timezone.now())
    sweep_attachments(older_than=timezone.now() - timedelta(days=1))
    assert ([path.read_bytes() for path in host.stored_files()], UploadPiece.objects.count()) == ([REPORT], 0)


def test_a_writer_whose_piece_the_sweep_took_records_nothing(alice, monkeypatch):
    media_id, objects = alice.upload(REPORT, "report.pdf"), backend_for("default")
    save = objects.save

    def save_then_stall(*args):
        key = save(*args)
        # The sweep's clock is two hours ahead of this writer's.
        with monkeypatch.context() as patch:
            later = timezone.now() + timedelta(hours=2)
            patch.setattr("agora_agent.attachments.sweep.timezone", SimpleNamespace(now=lambda: later))
            sweep_attachments(older_than=timezone.now() - timedelta(days=1))
        return key

    with monkeypatch.context() as patch:
        patch.setattr(objects, "save", save_then_stall)
        assert code_of(attachment_text, alice.actor, media_id) == "storage_unavailable"
    assert "Revenue rose" in attachment_text(alice.actor, media_id)


def test_an_erasure_during_a_makers_commit_leaves_no_row(host, alice, monkeypatch):
    media_id, create = alice.upload(b"Private", "a.txt"), Rendition.objects.bulk_create

    def erase():
        try:
            forget_actor(alice.actor)
        finally:
            connections.close_all()

    def create_slowly(rows, **options):
        if not options:
            eraser.start()
            # It gets as far as this transaction lets it.
            eraser.join(1)
        return create(rows, **options)

    eraser = threading.Thread(target=erase)
    monkeypatch.setattr(Rendition.objects, "bulk_create", create_slowly)
    with suppress(AgentError):
        attachment_text(alice.actor, media_id)
    eraser.join()
    assert nothing_is_left(host)


def test_text_that_was_made_in_a_transaction_goes_with_its_rollback(host, alice):
    media_id = alice.upload(REPORT, "report.pdf")
    with transaction.atomic():
        assert "Revenue rose" in attachment_text(alice.actor, media_id)
        transaction.set_rollback(True)
    forget_actor(alice.actor)
    assert (nothing_is_left(host), RenditionBlock.objects.count()) == (True, 0)


def test_renditions_that_were_committed_after_their_file_went_are_swept(host, alice):
    attachment_text(alice.actor, alice.upload(REPORT, "report.pdf"))
    Rendition.objects.update(media="gone")
    sweep()
    assert nothing_is_left(host)
