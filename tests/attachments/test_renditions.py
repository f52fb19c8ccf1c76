"""A file is read once, whoever asks and whatever else happens to it meanwhile."""

import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connections
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from PIL import Image

from agora_agent import Actor, documents
from agora_agent.actors import forget_actor
from agora_agent.attachments import attachment_text, intake, stage_attachment
from agora_agent.attachments.access import find_file
from agora_agent.attachments.attachment import load_renditions
from agora_agent.attachments.background import wait_until_idle
from agora_agent.chat import drain
from agora_agent.errors import AgentError
from agora_agent.execution import leases
from agora_agent.models import Media, Rendition, RenditionBlock, UploadPiece
from agora_agent.stores import MemoryStore, Upload, get_store
from agora_agent.stores.deadlines import StillWorking
from agora_agent.stores.writing import Content
from tests.attachments.helpers import REPORT, code_of, nothing_is_left, of, sweep
from tests.support import drawn
from tests.support.client import body_of, refusal
from tests.support.processes import wait_until
from tests.support.stores import TwoMethodStore, break_storage


def test_many_callers_at_once_pay_for_one_extraction(alice, extractions):
    media_id = alice.upload(REPORT, "report.pdf")

    def ask(_):
        try:
            return attachment_text(alice.actor, media_id)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(5) as pool:
        (text,) = set(pool.map(ask, range(5)))
    assert text.index("Revenue rose") < text.index("[Page 2]") < text.index("Costs fell")
    assert (attachment_text(alice.actor, media_id), extractions.count) == (text, 1)


def test_only_someone_who_may_use_a_file_gets_its_text(alice, bob):
    media_id = alice.upload(REPORT, "report.pdf")
    assert code_of(attachment_text, bob.actor, media_id) == "not_found"
    assert refusal(bob.get(f"attachments/{media_id}/content?variant=text")) == (404, "not_found")
    response = alice.get(f"attachments/{media_id}/content?variant=text")
    assert b"Revenue rose" in body_of(response)
    assert response["Content-Type"] == "text/plain; charset=utf-8"
    assert response["Content-Disposition"] == 'attachment; filename="report.txt"'
    assert attachment_text(alice.actor, alice.upload()) == ""


def test_an_upload_does_not_wait_and_a_reader_does(alice, extractions, reading_ahead):
    extractions.may_end.clear()
    media_id = alice.upload(REPORT, "report.pdf")
    assert extractions.begun.wait(60)
    for deadline in ({"seconds": 0}, {"cancelled": lambda: True}):
        with pytest.raises(StillWorking):
            of(alice, media_id, **deadline).contents()
    waiting = of(alice, media_id, cancelled=lambda: bool(extractions.may_end.set()))
    assert ([section.number for section in waiting.contents().sections], extractions.count) == ([1, 2], 1)


def test_stored_text_costs_one_query_for_any_number_of_files(alice, django_assert_num_queries):
    ids = [alice.upload(f"Note {number}".encode(), "a.txt") for number in range(3)]
    assert [attachment_text(alice.actor, media_id) for media_id in ids] == ["Note 0", "Note 1", "Note 2"]
    usable = [find_file(alice.actor, media_id) for media_id in ids]
    with django_assert_num_queries(1):
        load_renditions(usable)
        assert [each.text(5) for each in usable] == ["0", "1", "2"]


def test_an_upload_and_its_first_read_take_eleven_statements(db, settings, tmp_path):
    settings.MEDIA_ROOT, actor = tmp_path, Actor("tester")
    with CaptureQueriesContext(connections["default"]) as queries:
        attachment_text(actor, stage_attachment(actor, b"item,cost\r\ntea,4\r\n", name="a.csv").media_id)
    assert len([query for query in queries if "SAVEPOINT" not in query["sql"]]) == 11


def test_a_file_that_is_its_own_text_is_stored_once(host, alice):
    assert attachment_text(alice.actor, alice.upload("Zażółć\n".encode(), "a.txt")) == "Zażółć\n"
    assert len(host.stored_files()) == 1


@pytest.mark.parametrize("place", ["disk", "bucket"])
def test_a_range_of_the_text_is_read_by_its_offsets(host, alice, request, place):
    if place == "bucket":
        host.bucket(request.getfixturevalue("s3_options"))
    report = of(alice, alice.upload(REPORT, "report.pdf"))
    first, second = (report.text(each.start, each.end) for each in report.contents().sections)
    assert ("Revenue rose" in first, "Costs" in first, second.startswith("[Page 2]")) == (True, False, True)


@pytest.mark.parametrize(
    "error", [documents.TooCostly("too_large", "Too slow."), AgentError("unreadable_file", "Bad.")]
)
def test_a_files_own_fault_is_never_paid_for_twice(alice, extractions, error):
    media_id, extractions.error = alice.upload(REPORT, "report.pdf"), error
    for _ in range(2):
        with pytest.raises(AgentError, match=error.message) as raised:
            attachment_text(alice.actor, media_id)
    assert (raised.value.code, extractions.count) == (error.code, 1)
    assert body_of(alice.get(f"attachments/{media_id}/content")) == REPORT


@pytest.mark.parametrize("operation", ["open", "save"])
def test_a_failure_of_the_storage_is_not_held_against_the_file(host, alice, operation):
    media_id = alice.upload(REPORT, "report.pdf")
    failing = break_storage(host, operation)
    assert code_of(attachment_text, alice.actor, media_id) == "storage_unavailable"
    failing.clear()
    assert "Revenue rose" in attachment_text(alice.actor, media_id)
    assert (len(host.stored_files()), UploadPiece.objects.count()) == (2, 0)


def left_by_a_dead_process(media_id, attempts):
    lapsed = {"state": "making", "lease": "dead", "retry_at": timezone.now() - timedelta(minutes=1)}
    version = str(documents.EXTRACTOR_VERSION)
    Rendition.objects.create(media_id=media_id, kind="text", version=version, attempts=attempts, **lapsed)


def test_the_work_of_a_dead_process_is_taken_over_but_not_for_ever(alice, extractions):
    once, often = (alice.upload(REPORT, "report.pdf") for _ in range(2))
    left_by_a_dead_process(once, attempts=1)
    left_by_a_dead_process(often, attempts=3)
    assert "Revenue rose" in attachment_text(alice.actor, once)
    assert (code_of(attachment_text, alice.actor, often), extractions.count) == ("runner_unavailable", 1)


def test_a_lost_copy_that_cannot_be_made_again_never_lets_the_photos_metadata_out(host, alice):
    media_id = alice.upload(drawn.jpeg(gps=True), "a.jpg")
    (host.folder / Rendition.objects.get(kind="model").key).unlink()
    failing, photo = break_storage(host, "save"), of(alice, media_id)
    assert code_of(photo.read, photo.picture()) == "storage_unavailable"
    failing.clear()
    photo = of(alice, media_id)
    assert not Image.open(io.BytesIO(photo.read(photo.picture()))).getexif()


def test_a_long_extraction_keeps_its_lease(alice, extractions, reading_ahead, monkeypatch):
    monkeypatch.setattr(leases, "_RENEW_SECONDS", 0.02)
    extractions.may_end.clear()
    alice.upload(REPORT, "report.pdf")
    assert extractions.begun.wait(60)
    first = Rendition.objects.get().retry_at
    assert wait_until(lambda: Rendition.objects.get().retry_at > first)


def test_a_maker_that_stalled_gives_way_to_its_successor(host, alice, extractions, reading_ahead):
    extractions.may_end.clear()
    media_id = alice.upload(REPORT, "report.pdf")
    assert extractions.begun.wait(60)
    Rendition.objects.update(lease="the successor's")
    extractions.may_end.set()
    assert wait_until_idle(60)
    assert (Rendition.objects.get().state, len(host.stored_files())) == ("making", 1)
    Rendition.objects.update(retry_at=timezone.now() - timedelta(minutes=1))
    assert "Revenue rose" in attachment_text(alice.actor, media_id)


def test_a_script_leaves_a_file_for_its_first_use(alice, monkeypatch):
    monkeypatch.setattr(intake, "prepare_ahead", pytest.fail)
    media_id = stage_attachment(alice.actor, REPORT, name="report.pdf").media_id
    assert "Revenue rose" in attachment_text(alice.actor, media_id)


def test_a_server_that_stops_does_not_read_its_whole_backlog(alice, extractions, reading_ahead):
    extractions.may_end.clear()
    for _ in range(5):
        alice.upload(REPORT, "report.pdf")
    assert extractions.begun.wait(60)
    assert not drain(timeout=0)
    extractions.may_end.set()
    assert (drain(timeout=60), extractions.count <= 2) == (True, True)


def test_pages_are_drawn_once(alice, monkeypatch):
    asked, draw = [], documents.draw_pages
    monkeypatch.setattr(
        documents, "draw_pages", lambda *args, **options: (asked.append(args[2]), draw(*args, **options))[1]
    )
    media_id = alice.upload(REPORT, "report.pdf")
    (second,) = of(alice, media_id).pages([2])
    report = of(alice, media_id)
    assert (report.pages([1, 2])[1].key, asked) == (second.key, [[2], [1]])
    assert Image.open(io.BytesIO(report.read(second))).size == (second.facts["width"], second.facts["height"])
    assert code_of(report.pages, [3]) == "invalid_request"
    assert Rendition.objects.count() == 2


def test_anything_else_is_derived_once_from_each_source(alice):
    media_id, made = alice.upload(REPORT, "report.pdf"), []

    def head(path, folder):
        made.append(path.read_bytes()[:5])
        return Content(made[-1], "text/plain")

    for _ in range(2):
        report = of(alice, media_id)
        heads = [report.derive("head", "5", head, source=each) for each in (None, report.text_rendition())]
    assert list(map(report.read, heads)) == made == [b"%PDF-", b"[Page"]
    assert report.read(report.derive("same", "", lambda *_: Content(None, "application/pdf"))) == REPORT


def test_a_newer_extractor_reads_a_file_again(alice, extractions, monkeypatch):
    media_id, extractions.error = alice.upload(REPORT, "report.pdf"), AgentError("unreadable_file", "Bad.")
    assert code_of(attachment_text, alice.actor, media_id) == "unreadable_file"
    extractions.error = None
    monkeypatch.setattr(documents, "EXTRACTOR_VERSION", documents.EXTRACTOR_VERSION + 1)
    assert "Revenue rose" in attachment_text(alice.actor, media_id)


def test_what_an_earlier_reader_made_is_removed(host, alice, monkeypatch):
    media_id = alice.upload(REPORT, "report.pdf")
    of(alice, media_id).pages([1])
    attachment_text(alice.actor, media_id)
    monkeypatch.setattr(documents, "EXTRACTOR_VERSION", documents.EXTRACTOR_VERSION + 1)
    assert "Revenue rose" in attachment_text(alice.actor, media_id)
    assert (Rendition.objects.get().kind, len(host.stored_files()), UploadPiece.objects.count()) == (
        "text",
        2,
        0,
    )


def test_it_all_works_inside_a_hosts_test_case(db, settings, tmp_path, django_capture_on_commit_callbacks):
    settings.MEDIA_ROOT, actor = tmp_path, Actor("tester")
    with django_capture_on_commit_callbacks(execute=True):
        media_id = stage_attachment(actor, REPORT, name="report.pdf").media_id
    assert (wait_until_idle(0), Rendition.objects.count()) == (True, 0)
    assert "Revenue rose" in attachment_text(actor, media_id)


def use(host, store_class):
    host.attachments(BACKEND=type("Store", (store_class,), {}))
    return get_store()


@pytest.mark.parametrize("store_class", [TwoMethodStore, MemoryStore])
def test_a_hosts_store_gets_text_on_first_use_and_no_file_on_our_disk(host, alice, extractions, store_class):
    upload = Upload(alice.actor, "old.pdf", "application/pdf", len(REPORT), io.BytesIO(REPORT))
    ids = [use(host, store_class).stage(upload).media_id, alice.upload(REPORT, "new.pdf")]
    assert all("Revenue rose" in attachment_text(alice.actor, media_id) for media_id in ids * 2)
    assert (extractions.count, host.stored_files()) == (2, [])
    forget_actor(alice.actor)
    assert not Rendition.objects.filter(media=ids[1])
    assert RenditionBlock.objects.count() == Rendition.objects.count() == Media.objects.count()


def test_a_hosts_store_can_name_a_storage_for_renditions(host, alice):
    use(host, MemoryStore)
    host.attachments(STORAGE="default")
    assert "Revenue rose" in attachment_text(alice.actor, alice.upload(REPORT, "report.pdf"))
    assert (len(host.stored_files()), RenditionBlock.objects.count()) == (1, 0)
    assert (sweep().deleted, nothing_is_left(host)) == (1, True)


def test_the_text_of_a_file_that_the_host_deleted_goes_with_the_next_sweep(host, alice):
    store = use(host, MemoryStore)
    deleted, kept = (alice.upload(REPORT, "report.pdf") for _ in range(2))
    alice.send("Compare them", deleted, kept)
    store.delete(deleted)
    assert (sweep(dry_run=True).deleted, RenditionBlock.objects.count()) == (0, 2)
    sweep()
    assert (Rendition.objects.get().media_id, RenditionBlock.objects.count()) == (kept, 1)


def test_facts_that_no_database_takes_are_stored_all_the_same(alice):
    table = b"na\x00me,size\n" + b"a,1e308\nb,1e308\nc,1e999\nd,nan\n" * 3000
    assert "1e308" in attachment_text(alice.actor, alice.upload(b" " * 70_000 + table, "a.csv"))
    assert "1e308" in attachment_text(alice.actor, alice.upload(table.replace(b"\0", b""), "a.csv"))


def test_a_hosts_image_is_prepared_once_by_its_real_type(host, alice, monkeypatch):
    photo = drawn.jpeg((3000, 1500))
    media_id = (
        use(host, MemoryStore).stage(Upload(alice.actor, "a.png", "image/png", 1, io.BytesIO(photo))).media_id
    )
    of(alice, media_id).picture()
    monkeypatch.delattr(documents, "check_file")
    again = of(alice, media_id)
    picture = again.picture()
    assert (picture.content_type, picture.facts["width"]) == ("image/jpeg", 2000)
    assert Image.open(io.BytesIO(again.read(picture))).size == (2000, 1000)


def test_the_original_of_a_converted_upload_is_kept_for_a_hosts_store(host, alice):
    use(host, MemoryStore)
    media_id = alice.upload(drawn.heic(), "a.heic")
    assert body_of(alice.get(f"attachments/{media_id}/content?variant=original")) == drawn.heic()


def test_an_attachment_hands_out_its_document(alice):
    with of(alice, alice.upload(REPORT, "report.pdf")).document() as document:
        assert ("Costs fell" in document.read(pages="2"), document.search("costs")[0].place) == (
            True,
            "page 2",
        )


def test_a_tall_image_from_before_slices_gets_them(alice):
    media_id = alice.upload(drawn.png((600, 9000)))
    slices = Media.objects.get().pages
    Media.objects.update(pages=None, language="")
    migration = import_module("agora_agent.migrations.0006_convert_released_data")
    migration.reopen_model_copies(apps, connections["default"].schema_editor())
    screenshot = of(alice, media_id)
    screenshot.picture()
    assert (screenshot.has_text, screenshot.media.pages, slices > 1) == (True, slices, True)
