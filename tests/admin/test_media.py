from io import BytesIO

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.admin.utils import quote
from django.contrib.auth import get_user_model
from django.db import connection

from agora_agent import Actor
from agora_agent.admin import deleting
from agora_agent.attachments import resolve_attachments, stage_attachment
from agora_agent.models import Media
from agora_agent.stores import MemoryStore
from tests.admin.pages import MEDIA, THREADS, delete_one, delete_selected, picture_size, read
from tests.support import drawn, drawn_office
from tests.support.client import body_of
from tests.support.stores import TwoMethodStore, break_storage


def test_the_list_shows_a_thumbnail_the_owner_and_the_size(alice, boss):
    alice.upload(drawn.png((1600, 1200)), "wide.png")
    alice.upload(b"a,b\n" * 512, "table.csv")

    page = read(boss, MEDIA)
    assert "table.csv Unused alice 2.0 KB" in page.text
    assert list(page.pictures) == ["wide.png"]
    assert picture_size(boss, page.pictures["wide.png"])[0] < 1600


def test_a_file_in_a_bucket_is_served_without_a_signed_url(host, s3_options, alice, boss):
    host.bucket(s3_options)
    response = boss.get(f"{MEDIA}{alice.upload()}/content/")
    assert (response.status_code, body_of(response)) == (200, drawn.png())


def test_a_text_file_is_a_download_that_no_shared_cache_keeps(alice, boss):
    response = boss.get(f"{MEDIA}{alice.upload(b'one, two', 'notes.txt')}/content/")
    assert body_of(response) == b"one, two"
    assert response["Content-Disposition"].startswith("attachment")
    assert response["X-Content-Type-Options"] == "nosniff"
    assert response["Cache-Control"].startswith("private")


def test_a_file_that_cannot_be_served(host, alice, boss):
    url = f"{MEDIA}{alice.upload()}/content/"
    assert boss.get(url, {"variant": "nonsense"}).status_code == 400
    failing = break_storage(host, "open")
    assert boss.get(url).status_code == 503
    failing.clear()
    for path in host.stored_files():
        path.unlink()
    vanished = boss.get(url)
    assert (vanished.status_code, vanished["Content-Type"]) == (404, "text/html; charset=utf-8")
    assert "The file is no longer in storage." in vanished.text
    Media.objects.update(state="uploading")
    assert boss.get(url).status_code == 404
    assert boss.get(f"{MEDIA}a%00b/content/").status_code == 404
    assert boss.get(MEDIA, {"owner_id": "a\0b"}).status_code == 400


def test_a_files_page_links_to_the_threads_that_hold_it(alice, boss, staff):
    media_id = alice.upload()
    thread_url = f"{THREADS}{alice.send('Private title', media_id).thread_id}/change/"
    assert thread_url in read(boss, f"{MEDIA}{media_id}/change/").links
    assert "Private title" not in read(staff("view_media"), f"{MEDIA}{media_id}/change/").text


def test_a_files_page_has_its_facts_and_copies(alice, boss):
    media_id = alice.upload(drawn.heic(), "phone.heic")
    page = read(boss, f"{MEDIA}{media_id}/change/")
    assert "Pixels for the model: 64 × 48 Original content type: image/heic" in page.text
    (original,) = [url for url in page.links if url.endswith("variant=original")]
    assert b"ftyp" in body_of(boss.get(original))[:12]


def test_a_document_has_a_short_type_and_a_link_to_its_text(alice, boss):
    media_id = alice.upload(drawn_office.word("The key is under the mat."), "note.docx")
    page = read(boss, f"{THREADS}{alice.send('Read it', media_id).thread_id}/change/")
    assert "note.docx .docx," in page.text
    assert "By content type All .docx (1)" in read(boss, MEDIA, _facets="True").text
    (text,) = [url for url in read(boss, f"{MEDIA}{media_id}/change/").links if url.endswith("variant=text")]
    assert b"The key is under the mat." in body_of(boss.get(text))


def test_deleting_needs_the_csrf_token(alice, boss):
    boss.handler.enforce_csrf_checks = True
    assert boss.post(f"{MEDIA}{alice.upload()}/delete/", {"post": "yes"}).status_code == 403
    assert Media.objects.count() == 1


def test_search_by_name_id_or_owner(alice, bob, boss):
    cat, dog = alice.upload(name="cat.png"), bob.upload(name="dog.png")
    for term, found in {"CAT": [cat], dog: [dog], "bob": [dog], alice.actor.id: [cat], "eve": []}.items():
        assert read(boss, MEDIA, q=term).selected == found


def test_search_ignores_case_in_any_alphabet(alice, bob, boss):
    summer, dog = alice.upload(name="Été 2.png"), bob.upload(name="dog.png")
    get_user_model().objects.filter(pk=bob.actor.id).update(last_name="Жуков")
    for term, found in {"2 éTÉ": [summer], "жуков": [dog], "éta": []}.items():
        assert read(boss, MEDIA, q=term).selected == found


@pytest.mark.parametrize("actor_id", ["anon:abc", "9" * 30, "404"])
def test_an_owner_who_is_no_user_is_shown_by_id(boss, actor_id):
    stage_attachment(Actor(actor_id), BytesIO(drawn.png()), name="a.png")
    assert f"a.png Unused {actor_id} " in read(boss, MEDIA).text


def test_a_hosts_actor_id_is_not_taken_for_a_users_key(host, alice, boss):
    alice.upload()
    host.agent(ACTOR_RESOLVER=lambda request: None)
    assert "alice" not in read(boss, MEDIA).text


def test_another_collections_files_are_out_of_reach(host, alice, boss):
    media_id = alice.upload()
    host.attachments(COLLECTION="other")
    assert read(boss, MEDIA).selected == []
    assert boss.get(f"{MEDIA}{media_id}/content/").status_code == 404


@pytest.fixture
def three(alice):
    """A file that was sent, one that the host took, and one that nothing holds."""
    sent, taken, unused = (alice.upload(name=f"{name}.png") for name in ("sent", "taken", "unused"))
    alice.send("Look", sent)
    resolve_attachments(alice.actor, [taken])
    return sent, taken, unused


def test_the_use_filter(host, boss, three):
    sent, taken, unused = three
    for choice, found in {"yes": sent, "perhaps": taken, "no": unused}.items():
        assert read(boss, MEDIA, in_use=choice).selected == [found]
    assert "In a message (1)" in read(boss, MEDIA, _facets="True").text

    host.attachments(REFERENCES=[lambda ids: [taken]])
    page = read(boss, MEDIA, in_use="no")
    assert set(page.selected) == {taken, unused}
    assert "Used by the site" in page.text


def test_a_file_that_is_still_uploading_is_not_unused(alice, boss):
    Media.objects.filter(pk=alice.upload()).update(state="uploading")
    assert read(boss, MEDIA, in_use="no").selected == []
    assert "photo.png Still uploading" in read(boss, MEDIA).text


def test_the_confirmation_tells_two_files_of_one_name_apart(alice, bob, boss, staff):
    ids = [person.upload(name="image.png") for person in (alice, bob)]
    page = delete_selected(boss, MEDIA, ids)
    assert all(words in page.text for words in ("image.png Unused alice", "image.png Unused bob", *ids))
    assert all(f"{media_id}/content/?variant=thumbnail" in page.html for media_id in ids)
    assert read(staff("delete_media"), f"{MEDIA}{ids[0]}/delete/").pictures == {}


def test_deleting_one_file(host, alice, boss):
    media_id = alice.upload()
    assert read(boss, f"{MEDIA}{media_id}/delete/").selected == [media_id]
    assert host.stored_files()

    assert "Successfully deleted 1 media." in delete_one(boss, MEDIA, media_id).text
    assert (host.stored_files(), Media.objects.count()) == ([], 0)
    assert LogEntry.objects.get().object_id == media_id
    assert "already been deleted" in delete_one(boss, MEDIA, media_id).text


def test_a_file_sent_after_the_confirmation_was_shown_is_kept(alice, boss):
    media_id = alice.upload()
    assert read(boss, f"{MEDIA}{media_id}/delete/").selected == [media_id]
    alice.send("Look", media_id)

    text = delete_one(boss, MEDIA, media_id).text
    assert "1 was not deleted: This file is in use." in text
    assert "Successfully" not in text
    assert not LogEntry.objects.exists()
    assert body_of(alice.get(f"attachments/{media_id}/content")) == drawn.png()


def test_a_selection_loses_only_what_nothing_holds(boss, three):
    sent, taken, unused = three
    confirmation = delete_selected(boss, MEDIA, three)
    assert confirmation.selected == [unused]
    assert "sent.png In 1 message" in confirmation.text
    assert "taken.png Perhaps used by the site" in confirmation.text

    done = delete_selected(boss, MEDIA, three, post="yes")
    assert "2 were not deleted" in done.text
    assert set(done.selected) == {sent, taken}
    assert [entry.object_id for entry in LogEntry.objects.all()] == [unused]


def test_nothing_is_deleted_while_a_reference_source_fails(host, alice, boss):
    media_id = alice.upload()
    host.attachments(REFERENCES=[lambda ids: 1 / 0])
    assert read(boss, f"{MEDIA}{media_id}/delete/").selected == []

    page = delete_one(boss, MEDIA, media_id)
    assert "could not say which files are in use" in page.text
    assert "Unknown: a REFERENCES source failed" in page.text
    assert Media.objects.get().state == "ready"


def test_a_storage_failure_is_reported_and_can_be_retried(host, alice, boss):
    media_id = alice.upload()
    failing = break_storage(host, "delete")
    text = delete_one(boss, MEDIA, media_id).text
    assert "1 was not deleted: The storage failed. The next sweep will try again." in text
    assert ("Successfully" in text, LogEntry.objects.exists()) == (False, False)
    failing.clear()
    delete_one(boss, MEDIA, media_id)
    assert host.stored_files() == []


def test_too_large_a_selection_is_refused_whole(alice, boss, monkeypatch):
    monkeypatch.setattr(deleting, "MAX_AT_ONCE", 1)
    ids = [alice.upload(), alice.upload()]
    page = delete_selected(boss, MEDIA, ids[:1], select_across="1", post="yes")
    assert "Select at most 1 at a time." in page.text
    assert Media.objects.count() == 2


@pytest.mark.parametrize("delete", [delete_one, delete_selected])
def test_each_deletion_commits_before_the_bytes_go(host, alice, boss, delete):
    in_transaction = []

    class Watching(MemoryStore):
        def delete(self, media_id):
            in_transaction.append((connection.in_atomic_block, LogEntry.objects.exists()))

    host.attachments(BACKEND=Watching)
    delete(boss, MEDIA, alice.upload(), **({"post": "yes"} if delete is delete_selected else {}))
    # Under ATOMIC_REQUESTS, or the admin's own transaction, the log entry would have come first.
    assert in_transaction == [(False, False)]


@pytest.mark.parametrize(("store", "can_delete"), [(MemoryStore, True), (TwoMethodStore, False)])
def test_other_stores(host, alice, boss, store, can_delete):
    host.attachments(BACKEND=store)
    media_id = alice.upload()
    page = read(boss, MEDIA)
    assert "base64" not in page.html
    assert body_of(boss.get(page.pictures["photo.png"])) == drawn.png()

    response = boss.post(f"{MEDIA}{quote(media_id)}/delete/", {"post": "yes"})
    assert (response.status_code, Media.objects.count()) == ((302, 0) if can_delete else (403, 1))


def test_a_store_that_only_gives_urls_is_redirected_to(host, alice, boss):
    class Remote(TwoMethodStore):
        def resolve(self, media_id, actor):
            found = super().resolve(media_id, actor)
            return found and type(found)(media_id, "https://files.example/a.png", "image/png", "a.png")

    host.attachments(BACKEND=Remote)
    alice.upload()
    response = boss.get(read(boss, MEDIA).pictures["photo.png"])
    assert (response.status_code, response["Location"]) == (302, "https://files.example/a.png")
    assert "no-store" in response["Cache-Control"]
