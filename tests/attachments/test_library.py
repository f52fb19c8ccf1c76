"""`FILES`: a thread uses the host's own files, for as long as the host returns them."""

import io
from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.db import connection, models
from django.db.models.signals import post_save
from django.test.utils import isolate_apps
from django.utils import timezone
from PIL import Image

from agora_agent import chat
from agora_agent.actors import forget_actor
from agora_agent.attachments import field_files, prepare_files, stage_attachment, sweep_attachments
from agora_agent.errors import AgentError
from agora_agent.llm.delivery import host_files
from agora_agent.models import Media, Rendition
from agora_agent.stores import MemoryStore
from agora_agent.testing import ScriptedCall
from tests.attachments.helpers import REPORT, sweep
from tests.attachments.test_recovery import overwrite
from tests.support import buckets, drawn
from tests.support.client import refusal
from tests.support.processes import wait_until
from tests.support.stores import TwoMethodStore

with isolate_apps("django.contrib.auth"):

    class Policy(models.Model):
        file = models.FileField(upload_to="policies")

        class Meta:
            app_label = "auth"

        def __str__(self):
            return self.file.name


@pytest.fixture
def shelf(host):
    """Adds a file to the host's table, all of which `FILES` returns."""

    def add(name, data):
        policy = Policy()
        policy.file.save(name, ContentFile(data))
        return policy

    with connection.schema_editor() as editor:
        editor.create_model(Policy)
    host.agent(FILES=lambda turn: [policy.file for policy in Policy.objects.order_by("pk")])
    # As the app does at start-up for the models that are installed.
    post_save.connect(field_files.note_saved, sender=Policy)
    yield add
    post_save.disconnect(field_files.note_saved, sender=Policy)
    assert chat.drain(timeout=30)
    with connection.schema_editor() as editor:
        editor.delete_model(Policy)


def results_of(host, person, *calls):
    model = host.script(*(ScriptedCall(name, args) for name, args in calls), "Done.", TOOLS=True)
    person.send("Look it up")
    return model.requests[-1].results


def read(host, person, name):
    return results_of(host, person, ("read_file", {"file": name}))[0]


def test_the_model_gets_names_and_reaches_the_contents_by_tools(host, alice, bob, shelf, extractions):
    shelf("report.pdf", REPORT)
    shelf("costs.csv", b"item,cost\nroof,1000\ndoor,234\n")
    calls = [
        ("search_files", {"query": "revenue"}),
        ("read_file", {"file": "report.pdf", "pages": "2"}),
        ("query_table", {"sql": 'select sum(cost) from "costs.csv"'}),
        ("view_file", {"file": "report.pdf", "page": 1}),
    ]
    for person in (alice, bob):
        found, page, total, _ = results_of(host, person, *calls)
        assert ("Revenue rose" in found, "Costs fell" in page, "1234" in total) == (True, True, True)
        first, last = host.model.requests[0], host.model.requests[-1]
        assert ("report.pdf\ncosts.csv" in first.text, "Revenue" in first.text, first.files) == (
            True,
            False,
            [],
        )
        assert [file.content_type for file in last.files] == ["image/jpeg"]
    assert extractions.count == 2
    assert [path.name for path in host.stored_files() if path.read_bytes() == REPORT] == ["report.pdf"]


def test_a_model_with_no_tools_gets_passages(host, alice, shelf):
    shelf("report.pdf", REPORT)
    model = host.script("Fine.", TOOLS=False)
    assert alice.send("Did revenue rise?").notices == []
    assert "Revenue rose" in model.requests[-1].text


def test_a_file_that_is_no_longer_returned_is_out_of_reach_in_the_same_turn(host, alice, shelf):
    shelf("kept.txt", b"Nothing here")
    secret = shelf("secret.txt", b"The code is 4471")

    def revoke_then_call(request):
        if request.results:
            return "Done." if request.results[1:] else ScriptedCall("search_files", {"query": "code"})
        granted.pop()
        return ScriptedCall("read_file", {"file": "secret.txt"})

    granted = [Policy.objects.first().file, secret.file]
    host.agent(FILES=lambda turn: granted)
    model = host.script(revoke_then_call, TOOLS=True)
    alice.send("What is the code?")
    refused, searched = model.requests[-1].results
    assert ("no file of that name" in refused, "secret" in refused, "4471" in searched) == (
        True,
        False,
        False,
    )


def test_can_access_has_the_last_word(host, alice, shelf):
    shelf("open.txt", b"Open")
    secret = shelf("secret.txt", b"Secret")
    host.attachments(CAN_ACCESS=lambda record, actor, allowed: record.key != "policies/secret.txt")
    assert "no file of that name" in read(host, alice, "secret.txt")
    assert "secret" not in host.model.requests[0].text
    with pytest.raises(AgentError) as raised:
        chat.ask(alice.actor, "Read it", files=[secret.file])
    assert raised.value.code == "attachment_forbidden"


def test_its_id_opens_nothing_outside_the_thread(alice, shelf):
    prepare_files([shelf("report.pdf", REPORT).file])
    media_id = Media.objects.get().id
    assert refusal(alice.get(f"attachments/{media_id}/content")) == (404, "not_found")
    assert refusal(alice.try_send("Mine", media_id)) == (403, "attachment_forbidden")
    assert alice.get("attachments").json() == []


def test_a_changed_file_is_read_again(host, alice, shelf):
    policy = shelf("costs.csv", b"item,cost\nroof,1000\n")
    assert "1000" in read(host, alice, "costs.csv")
    (host.folder / policy.file.name).write_bytes(b"item,cost\nroof,99999\n")
    assert "99999" in read(host, alice, "costs.csv")


def test_the_type_is_that_of_the_bytes_and_like_names_are_told_apart(host, alice, shelf):
    shelf("a/scan", REPORT)
    shelf("b/scan", drawn.jpeg(gps=True))
    text, _ = results_of(host, alice, ("read_file", {"file": "scan"}), ("view_file", {"file": "scan (2)"}))
    photo = Image.open(io.BytesIO(host.model.requests[-1].files[0].data))
    assert ("Revenue rose" in text, dict(photo.getexif())) == (True, {})


@pytest.mark.parametrize("store", ["agora_agent.stores.MediaStore", MemoryStore, TwoMethodStore])
def test_a_returned_id_is_granted_whoever_owns_it(host, alice, bob, store):
    host.attachments(BACKEND=store)
    media_id = stage_attachment(bob.actor, REPORT, name="report.pdf").media_id
    host.agent(FILES=lambda turn: [media_id, None, "unknown"])
    assert "Revenue rose" in read(host, alice, "report.pdf")
    if store is not TwoMethodStore:
        assert (sweep().deleted, sweep().kept) == (0, 1)


def test_prepare_files_reports_progress_and_failures(host, alice, shelf, extractions):
    files = [shelf(*each).file for each in [("a.pdf", REPORT), ("b.pdf", REPORT[:90]), ("c.txt", b"Hello")]]
    seen = []
    report = prepare_files(files, on_progress=lambda so_far: seen.append(so_far.pending))
    ((failure,), count) = report.failed.values(), extractions.count
    assert (seen, report.ready, failure.startswith("b.pdf: The PDF is damaged")) == ([2, 1, 0], 2, True)
    assert (prepare_files(files), extractions.count) == (report, count)
    host.script("Fine.", TOOLS=True)
    assert [(each["name"], each["code"]) for each in alice.send("Hi").notices] == [("b.pdf", "unreadable")]


def test_a_turn_names_what_is_not_ready_and_does_not_wait(host, alice, shelf, extractions, monkeypatch):
    monkeypatch.setattr(host_files, "WAIT_SECONDS", 0)
    extractions.may_end.clear()
    for number in range(12):
        shelf(f"{number}.txt", b"The fee is 750")
    model = host.script(ScriptedCall("search_files", {"query": "fee"}), "Done.", TOOLS=True)
    notices = alice.send("What is the fee?").notices
    assert ({each["code"] for each in notices}, len(notices)) == ({"not_ready"}, 10)
    assert ("2 more files" in notices[-1]["reason"], "miss them: 12" in model.requests[0].text) == (
        True,
        True,
    )
    assert "750" not in model.requests[-1].results[0]


def test_over_many_prepared_files_in_a_bucket_a_plain_turn_asks_it_nothing(host, alice, shelf, monkeypatch):
    monkeypatch.setattr(host_files, "_MAX_LISTED", 5)
    with buckets.S3() as s3:
        host.bucket(s3.options)
        policies = [shelf(f"{number}.txt", b"Rule %d" % number) for number in range(12)]
        assert prepare_files(policy.file for policy in policies).ready == 12
        s3.asked.clear()
        assert (alice.send("Hello").notices, s3.asked) == ([], [])
        assert ("4.txt" in host.model.requests[0].text, "5.txt" in host.model.requests[0].text) == (
            True,
            False,
        )
        assert "Rule 11" in read(host, alice, "11.txt")

        # This storage overwrites a file under its name.
        policies[3].file.save("3.txt", ContentFile(b"The fee is 750"))
        assert "750" in results_of(host, alice, ("search_files", {"query": "fee"}))[0]


@pytest.mark.parametrize("removal", ["record", "bytes", "field"])
def test_the_sweep_takes_only_our_copies_and_only_once_the_file_is_gone(host, alice, shelf, removal):
    going, staying = shelf("a.pdf", REPORT), shelf("b.pdf", REPORT)
    read(host, alice, "a.pdf")
    forget_actor(alice.actor)
    before = host.stored_files()
    assert (sweep(orphans=True).deleted, host.stored_files()) == (0, before)

    {"record": going.delete, "bytes": (host.folder / going.file.name).unlink, "field": going.file.delete}[
        removal
    ]()
    sweep_attachments(older_than=timezone.now() - timedelta(days=7))
    (text,) = Rendition.objects.all()
    left = {path.relative_to(host.folder).as_posix() for path in host.stored_files()}
    assert left - {"policies/a.pdf"} == {staying.file.name, text.key}
    assert (Media.objects.get().name, "policies/a.pdf" in left) == ("b.pdf", removal == "record")


def test_ask_takes_field_files_whole(host, alice, shelf):
    invoice, lost = shelf("invoice.txt", b"Total: 8,415"), shelf("lost.txt", b"Gone")
    chat.ask(alice.actor, "What is the total?", files=[invoice.file])
    assert ("8,415" in host.model.requests[0].text, "lost" in host.model.requests[0].text) == (True, False)
    (host.folder / lost.file.name).unlink()
    for file, code in [(lost.file, "attachment_unread"), (Policy().file, "invalid_request")]:
        with pytest.raises(AgentError) as raised:
            chat.ask(alice.actor, "What is the total?", files=[file])
        assert raised.value.code == code


def test_the_hosts_files_in_the_collections_folder_are_no_orphans(host, shelf):
    host.attachments(COLLECTION="policies")
    prepare_files([shelf("read.txt", b"Read").file])
    shelf("unread.txt", b"Unread")
    (host.folder / "policies/stray.txt").write_text("Stray")
    assert sweep(orphans=True).deleted == 1
    assert {"read.txt", "unread.txt"} <= {path.name for path in host.stored_files()}


def test_a_new_file_under_a_deleted_ones_name_gets_none_of_its_text(host, alice, shelf):
    with buckets.S3() as s3:
        host.bucket(s3.options)
        prepare_files([shelf(f"{number}.txt", b"Rule of the first tenant").file for number in range(11)])
        Policy.objects.all().delete()
        # This sends no signal.
        Policy.objects.bulk_create(Policy(file=ContentFile(b"Rule two", f"{n}.txt")) for n in range(11))
        assert "tenant" not in results_of(host, alice, ("search_files", {"query": "rule"}))[0]
        assert chat.drain(timeout=30)
        sweep()
        assert Media.objects.count() == 11


def test_a_returned_id_is_read_again_when_its_store_replaces_the_bytes(host, alice, bob):
    host.attachments(BACKEND=MemoryStore)
    media_id = stage_attachment(bob.actor, b"roof 1000", name="costs.txt").media_id
    host.agent(FILES=lambda turn: [media_id])
    assert "1000" in read(host, alice, "costs.txt")
    overwrite(media_id, b"roof 9999")
    assert "9999" in read(host, alice, "costs.txt")


@pytest.mark.parametrize("engine", [False, lambda image: 1 / 0], ids=["missing", "failing"])
def test_a_large_librarys_scans_are_read_once_ocr_works(host, alice, shelf, engine):
    host.attachments(OCR=engine)
    files = [shelf(f"{number}.txt", b"Nothing").file for number in range(10)]
    files += [shelf("scan.pdf", drawn.scanned_pdf(1)).file, shelf("photo.png", drawn.png()).file]
    assert prepare_files(files).ready == 12
    host.attachments(OCR=lambda image: "Stamped")
    Rendition.objects.filter(state="failed").update(retry_at=timezone.now() - timedelta(minutes=1))
    alice.send("Hello")
    wait_until(lambda: not Media.objects.filter(prepared__contains="OCR").exists())
    (found,) = results_of(host, alice, ("search_files", {"query": "stamped"}))
    assert ("scan.pdf" in found, "photo.png" in found) == (True, True)
