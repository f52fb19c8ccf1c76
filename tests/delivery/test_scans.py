"""Scans reach every model: read once, in the background, and never waited for past a turn's deadline."""

import random
import re
import threading
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from agora_agent import Actor
from agora_agent.attachments import (
    attachment_text,
    partial_texts,
    prepare_files,
    stage_attachment,
    sweep_attachments,
)
from agora_agent.attachments.access import find_file
from agora_agent.attachments.search_index import index_of, stored_indexes
from agora_agent.chat import drain
from agora_agent.documents import ocr
from agora_agent.llm.delivery import loader
from agora_agent.models import Rendition
from agora_agent.stores.deadlines import Deadline
from tests.delivery.helpers import PICTURES, Calling
from tests.support import drawn, scans
from tests.support.processes import wait_until


class Engine:
    """Gives "Word1", "Word2" and so on. From its `stops_at`th page on, it waits for `go_on`."""

    def __init__(self, host, stops_at=0):
        self.count, self.stops_at, self.go_on, self.is_down = 0, stops_at, threading.Event(), False
        host.attachments(OCR=self.read)

    def read(self, image):
        if self.is_down:
            raise ConnectionError("The service is down.")
        self.count += 1
        if self.count == self.stops_at:
            assert self.go_on.wait(60)
        return f"Word{self.count}"


def test_a_text_only_model_reads_a_scan_once_tesseract_is_there(host, alice, tesseract):
    tesseract(False)
    model = host.script("Done.", "Done.", ACCEPTS=[])
    turn = alice.send("How many?", alice.upload(scans.pdf(scans.page()), "a.pdf"))
    assert ([notice["code"] for notice in turn.notices], "7,340" in model.requests[-1].text) == (
        ["scan"],
        False,
    )
    tesseract(True)
    alice.send("And now?", thread=turn.thread_id)
    assert f"[Page 1, by OCR]\n{scans.LINES[0]}" in model.requests[-1].text


def test_a_language_pack_that_is_installed_later_reads_the_scan_again(
    settings, monkeypatch, db, host, tesseract
):
    settings.LANGUAGE_CODE, actor = "de", Actor("1")
    data = scans.pdf(scans.page(drawn.text_at(40, 200, "Die Größe der Fähre ändert sich für Gäste.")))
    media_id = stage_attachment(actor, data, name="a.pdf").media_id
    with monkeypatch.context() as without_german:
        without_german.setattr(ocr, "_installed_packs", lambda minute: ["eng"])
        assert "Größe der Fähre" not in attachment_text(actor, media_id)
    assert "Größe der Fähre" in attachment_text(actor, media_id)
    tesseract(False)  # As in a web process, where only Celery has it.
    monkeypatch.setattr(ocr, "_installed_packs", lambda minute: [])
    assert "Größe der Fähre" in attachment_text(actor, media_id)


def test_a_vision_model_gets_the_text_and_the_page_and_it_is_read_once(host, alice):
    engine, model = Engine(host), host.script("Done.", "Done.", ACCEPTS=PICTURES)
    turn = alice.send("Look", alice.upload(drawn.scanned_pdf(2), "a.pdf"))
    alice.send("Again", thread=turn.thread_id)
    request = model.requests[-1]
    assert ("[Page 2, by OCR]\nWord2" in request.text, len(request.files), engine.count) == (True, 2, 2)


def test_the_tools_reach_a_scans_text(host, alice):
    Engine(host)
    call = Calling(host, alice, ACCEPTS=[])
    call.attach(drawn.scanned_pdf(3), "a.pdf")
    call.attach(drawn.pdf(["filler " * 12 + "\n"] * 1500), "big.pdf")
    found = call("search_files", query="Word2")
    assert ("page 2" in found, "no text to search" in found) == (True, False)
    assert "Word3" in call("read_file", file="a.pdf", pages="3")


@pytest.mark.parametrize(("accepts", "count"), [([], 1), (PICTURES, 0)], ids=["text only", "vision"])
def test_a_photo_is_read_only_for_a_model_that_cannot_see_it(host, alice, accepts, count):
    engine, model = Engine(host), host.script("Done.", ACCEPTS=accepts)
    alice.send("Read it", alice.upload(drawn.png(), "a.png"))
    assert (engine.count, model.requests[-1].text.count("Word1")) == (count, count)


def test_a_photo_with_no_words_is_named_as_unread(host, alice):
    host.attachments(OCR=lambda image: " ")
    host.script("Done.", ACCEPTS=[])
    (notice,) = alice.send("Read it", alice.upload(drawn.png(), "a.png")).notices
    assert notice["code"] == "unsupported"


def test_ocr_can_be_turned_off(host, alice, tesseract):
    host.attachments(OCR=False)
    model = host.script("Done.", ACCEPTS=[])
    alice.send("How many?", alice.upload(scans.pdf(scans.page()), "a.pdf"))
    assert "7,340" not in model.requests[-1].text


def test_a_long_scan_holds_up_nobody_and_a_turn_says_what_is_not_read_yet(host, alice, bob, monkeypatch):
    monkeypatch.setattr(partial_texts, "FIRST_SECONDS", 0)
    monkeypatch.setattr(partial_texts, "GROWTH", 0)
    engine = Engine(host, stops_at=3)
    model = host.script(lambda request: "Done.", ACCEPTS=[])
    media_id = alice.upload(drawn.scanned_pdf(5), "a.pdf")
    monkeypatch.setattr(loader, "_SHARE_FOR_OCR", 0)
    try:
        thread = alice.send("Look", media_id).thread_id
        wait_until(lambda: engine.count == 3)
        turn = alice.send("Look", thread=thread)
        text = model.requests[-1].text
        assert ("Word2" in text, "Not read yet by OCR: pages 3-5" in text) == (True, True)
        assert any("Not read yet by OCR: pages 3-5" in notice["reason"] for notice in turn.notices)
        bob.send("Mine", bob.upload(drawn.pdf(["Net 30"]), "b.pdf"))
        assert "Net 30" in model.requests[-1].text
    finally:
        engine.go_on.set()
    assert drain(timeout=30)
    alice.send("And now?", thread=thread)
    text = model.requests[-1].text
    assert ("Word5" in text, "Not read yet" in text, engine.count) == (True, False, 5)


def test_a_failing_ocr_service_breaks_no_turn_and_is_asked_again(host, alice):
    engine, model = Engine(host), host.script("Done.", "Done.", ACCEPTS=[])
    engine.is_down = True
    turn = alice.send("Look", alice.upload(drawn.scanned_pdf(2), "a.pdf"))
    assert "Not read yet by OCR: pages 1-2" in model.requests[-1].text
    engine.is_down = False
    Rendition.objects.filter(state="failed").update(retry_at=timezone.now() - timedelta(minutes=1))
    alice.send("Again", thread=turn.thread_id)
    assert "Word2" in model.requests[-1].text


def test_partial_texts_outlast_the_turn_that_reads_one_and_are_then_swept(host, alice, monkeypatch):
    monkeypatch.setattr(partial_texts, "FIRST_SECONDS", 0)
    monkeypatch.setattr(partial_texts, "GROWTH", 0)
    engine, media_id = Engine(host, stops_at=3), alice.upload(drawn.scanned_pdf(4), "a.pdf")
    early = find_file(alice.actor, media_id)
    early.ocr_deadline = Deadline(cancelled=lambda: engine.count == 3)
    try:
        with early.document() as document:
            index_of(early, document, [])
    finally:
        engine.go_on.set()
    assert prepare_files([media_id]).ready == 1
    whole = find_file(alice.actor, media_id).text_rendition()
    assert max(stored_indexes([media_id])[media_id]).text_id == whole.pk

    long_ago = timezone.now() - timedelta(days=7)
    sweep_attachments(older_than=long_ago)
    assert ("Word2" in early.text(), "Word3" in early.text()) == (True, False)
    Rendition.objects.filter(retry_at__isnull=False).update(retry_at=long_ago)
    sweep_attachments(older_than=long_ago)
    assert not Rendition.objects.filter(version__contains="/")
    assert len(host.stored_files()) == 1 + Rendition.objects.exclude(key="").count()
    assert ("Word4" in attachment_text(alice.actor, media_id), engine.count) == (True, 4)


def test_pages_that_always_fail_do_not_keep_out_those_after_them(host, alice, monkeypatch):
    def recognize(scan, *args):
        if scan.page <= 3:
            raise ConnectionError("The service chokes on this page.")
        return {"text": f"Word{scan.page}"}

    Engine(host)
    monkeypatch.setattr("agora_agent.documents.ocr.recognize", recognize)
    monkeypatch.setattr("agora_agent.attachments.ocr.random", random.Random(1))
    text = attachment_text(alice.actor, alice.upload(drawn.scanned_pdf(6), "a.pdf"))
    assert re.findall(r"Word\d", text) == ["Word4", "Word5", "Word6"]


def test_a_lost_text_is_made_again(host, alice):
    Engine(host)
    model = host.script("Done.", "Done.", ACCEPTS=[])
    turn = alice.send("Look", alice.upload(drawn.scanned_pdf(1), "a.pdf"))
    for row in Rendition.objects.filter(version__contains="+ocr"):
        (host.folder / row.key).unlink()
    alice.send("Again", thread=turn.thread_id)
    assert "Word2" in model.requests[-1].text


def test_inside_a_transaction_ocr_stops_at_the_deadline_and_goes_on_next_time(host, monkeypatch):
    engine, actor = Engine(host), Actor("1")
    with transaction.atomic():
        media_id = stage_attachment(actor, drawn.scanned_pdf(3), name="a.pdf").media_id
        file = find_file(actor, media_id)
        file.ocr_deadline = Deadline(cancelled=lambda: engine.count == 2)
        assert file.document().warnings == ["Not read yet by OCR: page 3. Ask again in a few minutes."]
        assert ("Word3" in attachment_text(actor, media_id), engine.count) == (True, 3)
