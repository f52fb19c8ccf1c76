"""Open, Complete and Drop."""

import pytest
from django.core.checks import run_checks
from django.core.exceptions import ValidationError

from agora_agent.models import Media, UploadPiece
from agora_agent.signals import attachment_staged
from tests.support import drawn
from tests.support.client import refusal
from tests.support.stores import break_storage
from tests.uploads.helpers import MIB, Uploader, expire, keys_in_rows, read_object, text


def test_an_upload_is_unusable_until_it_completes(tus, alice):
    data = drawn.png()
    opened = tus.try_open(len(data), "C:\\photos\\猫.png", "image/png").json()
    media_id = opened["mediaId"]
    assert opened == {"mediaId": media_id, "uploadId": media_id, "location": f"/agent/uploads/{media_id}"}
    assert refusal(tus.complete(media_id)) == (409, "upload_incomplete")
    tus.patch(media_id, 0, data)

    unknown = alice.try_send("Look", "unknown").json()
    assert alice.try_send("Look", media_id).json() == unknown | {"mediaIds": [media_id]}
    assert refusal(alice.try_send("Look", media_id)) == (403, "attachment_forbidden")
    assert alice.get("attachments").json() == []
    assert alice.get(f"attachments/{media_id}").status_code == 404
    assert alice.get(f"attachments/{media_id}/content").status_code == 404

    file = tus.complete(media_id).json()
    assert file == {"mediaId": media_id, "url": file["url"], "contentType": "image/png", "name": "猫.png"}
    assert [staged["mediaId"] for staged in alice.get("attachments").json()] == [media_id]
    assert alice.messages(alice.send("Look", media_id).thread_id)[0]["attachments"][0]["mediaId"] == media_id


@pytest.mark.parametrize(
    "data",
    [drawn.jpeg((2400, 1200), orientation=6), drawn.heic(), drawn.pdf(["a", "b"])],
    ids=["jpeg", "heic", "pdf"],
)
def test_complete_measures_and_copies_as_a_multipart_upload_does(tus, alice, storage, data):
    def facts(media_id):
        row = Media.objects.filter(pk=media_id).values().get()
        stored = {field: row[field] and read_object(row[field]) for field in row if field.endswith("key")}
        return row | stored | {"id": None, "created_at": None}

    media_id = tus.filled(data, "file", "text/plain")
    assert tus.complete(media_id).status_code == 200

    assert facts(media_id) == facts(alice.upload(data, "file", "text/plain"))
    assert storage.keys() == keys_in_rows()


def test_complete_is_safe_to_repeat(tus, host):
    media_id, staged = tus.filled(b"hello"), []

    def note(media_id, **kwargs):
        staged.append(media_id)

    attachment_staged.connect(note)
    first, second = (tus.complete(media_id).json() | {"url": ""} for _ in range(2))
    attachment_staged.disconnect(note)

    assert first == second
    assert (staged, len(host.stored_files())) == ([media_id], 1)


def no_secrets(upload):
    if b"secret" in upload.file.read():
        raise ValidationError("No secrets.")


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"MZ\x90\x00" + bytes(300), (415, "unsupported_type")),
        (drawn.png()[:60], (422, "unreadable_file")),
        (drawn.locked_pdf(), (422, "password_protected")),
        (b"a secret", (422, "rejected")),
    ],
    ids=["program", "cut image", "locked", "validator"],
)
def test_a_file_that_fails_the_checks_is_dropped(tus, host, storage, data, expected):
    host.attachments(VALIDATORS=[no_secrets])
    media_id = tus.filled(data)

    assert refusal(tus.complete(media_id)) == expected
    assert refusal(tus.complete(media_id)) == (404, "not_found")
    assert storage.keys() == set()
    assert (Media.objects.count(), UploadPiece.objects.count()) == (0, 0)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        *(({"size": size}, (400, "invalid_request")) for size in [None, 0, -1, "5", 1.5, True]),
        *(({name: 5}, (400, "invalid_request")) for name in ["filename", "contentType", "direct"]),
        ({"filename": None}, (400, "invalid_request")),
        *(({"size": size}, (413, "too_large")) for size in [20 * MIB + 1, 10**30]),
        ({"filename": "a.7z", "contentType": "application/x-7z-compressed"}, (415, "unsupported_type")),
    ],
)
def test_open_refuses_what_the_declaration_shows(alice, fields, expected):
    body = {"filename": "a.txt", "contentType": "text/plain", "size": 5} | fields

    assert refusal(alice.post("attachments/uploads", body)) == expected
    assert not Media.objects.exists()


@pytest.mark.parametrize("declared", ["", "application/octet-stream", "application/vnd.ms-excel", "\0\ud800"])
def test_open_leaves_a_doubtful_type_to_the_bytes(tus, declared):
    assert tus.complete(tus.filled(b"a,b\n1,2\n", "a.csv", declared)).json()["contentType"] == "text/csv"


def test_drop_removes_everything(tus, storage):
    media_id = tus.open(10)
    tus.patch(media_id, 0, b"hello")

    assert tus.drop(media_id).status_code == 204
    assert refusal(tus.drop(media_id)) == (404, "not_found")
    assert storage.keys() == set()


def test_dropping_a_completed_upload_spares_a_file_in_use(tus, alice):
    sent, unsent = tus.filled(b"sent"), tus.filled(b"unsent")
    assert tus.complete(sent).status_code == tus.complete(unsent).status_code == 200
    alice.send("Read this", sent)

    assert refusal(tus.drop(sent)) == (409, "attachment_in_use")
    assert tus.request("DELETE", f"uploads/{unsent}").status_code == 204
    assert [row.id for row in Media.objects.all()] == [sent]


def test_an_actor_may_hold_a_hundred_open_uploads(tus, bob):
    held = [tus.open(5) for _ in range(99)] + [tus.filled(b"hello")]

    for response in (tus.try_open(5), tus.create(5)):
        assert (*refusal(response), response["Retry-After"]) == (429, "rate_limited", "60")
    Uploader(bob).open(5)
    for free_one in (tus.complete, tus.drop, expire):
        free_one(held.pop())
        assert [tus.try_open(5).status_code for _ in range(2)] == [201, 429]


def test_only_creating_is_rate_limited(tus, host):
    host.agent(RATE_LIMITS={"upload": "2/h"})
    media_id = tus.open(5)

    assert [tus.create(5).status_code, tus.create(5).status_code, tus.try_open(5).status_code] == [
        201,
        429,
        429,
    ]
    assert [tus.patch(media_id, offset, b"a").status_code for offset in range(5)] == [204] * 5
    assert tus.stored(media_id) == b"aaaaa"


def test_the_quota_counts_unfinished_uploads_once(tus, alice, host):
    host.attachments(QUOTA_BYTES=100)
    media_id = tus.filled(text(60))

    assert (
        refusal(tus.try_open(41)) == refusal(alice.try_upload(text(41), "a.txt")) == (413, "quota_exceeded")
    )
    tus.open(40)
    assert tus.stored(media_id) == text(60)


def test_a_storage_that_is_down_loses_nothing(tus, host):
    failing = break_storage(host)
    media_id = tus.open(10)
    tus.patch(media_id, 0, b"hello")

    failing.add("save")
    assert refusal(tus.patch(media_id, 5, b"world")) == (503, "storage_unavailable")
    failing.clear()
    tus.patch(media_id, 5, b"world")
    for operation in ("open", "save"):
        failing.add(operation)
        assert refusal(tus.complete(media_id)) == (503, "storage_unavailable")
        failing.clear()
    assert tus.stored(media_id) == b"helloworld"
    assert len(host.stored_files()) == 1


def test_a_disk_that_cannot_be_written_refuses_open(tus, host):
    host.folder.write_text("A file where the folder should be.")

    assert refusal(tus.try_open(5)) == (503, "storage_unavailable")
    assert not Media.objects.exists()


@pytest.mark.parametrize("storage", ["disk", "other"], indirect=True)
def test_bytes_that_the_storage_lost_are_reported(tus, host, storage):
    media_id = tus.filled(b"hello")
    host.stored_files()[0].unlink()

    assert refusal(tus.complete(media_id)) == (410, "gone")


def test_an_upload_stays_in_the_storage_where_it_began(tus, host, tmp_path):
    media_id = tus.open(5)
    host.storage("django.core.files.storage.FileSystemStorage", "new", location=tmp_path / "new")
    host.attachments(STORAGE="new")

    tus.patch(media_id, 0, b"hello")
    assert tus.stored(media_id) == host.stored_files()[0].read_bytes() == b"hello"


def test_a_storage_with_no_files_on_disk_works(tus, host):
    host.storage("django.core.files.storage.InMemoryStorage")
    media_id = tus.open(10)
    tus.patch(media_id, 0, b"hello")
    tus.patch(media_id, 5, b"world")

    assert tus.stored(media_id) == b"helloworld"


@pytest.mark.parametrize("attachments", [None, {}])
def test_the_routes_are_off_without_the_setting(tus, host, attachments):
    media_id = tus.filled(b"hello")
    host.agent(ATTACHMENTS=attachments)

    for response in (
        *(tus.try_open(5), tus.complete(media_id), tus.drop(media_id)),
        *(tus.create(5), tus.patch(media_id, 5, b""), tus.request("OPTIONS", "uploads")),
    ):
        assert refusal(response) == (404, "not_found")


def test_config_and_checks(tus, alice, host):
    def reported():
        config = alice.get("config").json()["attachments"]
        return config["upload"], config["direct"], [found.id for found in run_checks() if found.is_serious()]

    assert reported() == ("resumable", False, [])
    assert "location" in tus.try_open(5, direct=True).json()
    host.attachments(DIRECT=True)
    assert reported()[2] == ["agora_agent.E010"]
    host.storage("storages.backends.s3.S3Storage", bucket_name="never-reached")
    assert reported() == ("resumable", True, [])
    host.attachments(DIRECT=False, BACKEND="agora_agent.stores.MemoryStore")
    assert reported()[2] == ["agora_agent.E009"]
