"""POST attachments, and the routes that list, describe and delete files."""

import io
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from django.core.exceptions import ValidationError
from django.db import connections
from django.test import Client
from PIL import Image
from rest_framework import serializers

from agora_agent import DEFAULT_CONTENT_TYPES
from agora_agent.documents import DEFAULT_ACCEPTED_TYPES
from agora_agent.models import Media
from agora_agent.stores import Limits, MemoryStore
from tests.support import drawn
from tests.support.client import body_of, refusal
from tests.support.stores import break_storage


def test_config_reports_the_defaults(alice):
    config = alice.get("config").json()
    readable = set(config["attachments"].pop("readableContentTypes"))
    assert readable >= {"text/markdown", "application/json", "text/html", "image/tiff"}
    assert len(config["identity"].pop("key")) == 32
    assert config == {
        "attachments": {
            "enabled": True,
            "upload": "multipart",
            "maxBytes": 20 * 1024 * 1024,
            "allowedContentTypes": list(DEFAULT_CONTENT_TYPES),
            "maxPerMessage": 10,
            "convertibleContentTypes": ["image/heic", "image/heif", "image/avif"],
            "direct": False,
        },
        "models": {"enabled": False},
        "identity": {"anonymous": False},
    }


def test_one_more_type_can_be_allowed_beside_all_the_defaults(alice, host):
    before = alice.get("config").json()["attachments"]
    host.attachments(ALLOWED_CONTENT_TYPES=[*DEFAULT_ACCEPTED_TYPES, "application/x-tar"])

    after = alice.get("config").json()["attachments"]

    assert after == {**before, "allowedContentTypes": [*DEFAULT_CONTENT_TYPES, "application/x-tar"]}


def test_a_trailing_slash_is_taken_without_a_redirect(alice):
    assert alice.get("config/").status_code == 200
    assert alice.post("chat/", {"message": "Hi"}, headers={"Accept": "application/json"}).status_code == 200


@pytest.mark.parametrize(
    ("data", "name", "declared", "expected"),
    [
        (drawn.jpeg(), "photo.png", "image/png", "image/jpeg"),
        (drawn.jpeg(), "photo", "IMAGE/JPG", "image/jpeg"),
        (drawn.pdf(["Hi"]), "a.pdf", "application/octet-stream", "application/pdf"),
        (b"a,b\n1,2\n", "a.csv", "application/vnd.ms-excel", "text/csv"),
        (b"Hello", "a.txt", "text/plain; charset=utf-8", "text/plain"),
        (drawn.heic(), "IMG_1.HEIC", "", "image/jpeg"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_type_comes_from_the_bytes(alice, data, name, declared, expected):
    response = alice.try_upload(data, name, declared)
    assert (response.status_code, response.json()["contentType"]) == (201, expected)


@pytest.mark.parametrize(
    ("data", "name", "expected"),
    [
        (b"", "empty.txt", (400, "invalid_request")),
        (b"\x7fELF\x02\x01\x01" + bytes(200), "cat.png", (415, "unsupported_type")),
        (drawn.png((500, 500))[:300], "cut.png", (422, "unreadable_file")),
        (drawn.locked_pdf(), "locked.pdf", (422, "password_protected")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_file_leaves_nothing(host, alice, data, name, expected):
    assert refusal(alice.try_upload(data, name)) == expected
    assert (Media.objects.count(), host.stored_files()) == (0, [])


def test_the_size_cap_is_exact(host, alice):
    host.attachments(MAX_BYTES=1000)
    assert alice.try_upload(b"a" * 1000, "a.txt").status_code == 201
    assert refusal(alice.try_upload(b"a" * 1001, "a.txt")) == (413, "too_large")
    assert refusal(alice.try_upload(b"a" * 1_000_000, "a.txt")) == (413, "too_large")


def test_an_allow_list_replaces_the_default_and_ends_conversion(host, alice):
    host.attachments(ALLOWED_CONTENT_TYPES=["image/jpeg", "text/markdown"])
    assert alice.try_upload(b"# Hi", "a.md").json()["contentType"] == "text/markdown"
    assert refusal(alice.try_upload(drawn.png(), "a.jpg", "image/jpeg")) == (415, "unsupported_type")
    assert refusal(alice.try_upload(drawn.heic(), "a.heic")) == (415, "unsupported_type")


def test_a_stores_own_limits_rule_the_route_and_the_config(host, alice):
    class Strict(MemoryStore):
        def describe(self):
            return Limits(max_bytes=10, allowed_content_types=["text/csv"])

    host.attachments(BACKEND=Strict)
    config = alice.get("config").json()["attachments"]
    assert (config["maxBytes"], config["allowedContentTypes"]) == (10, ["text/csv"])
    assert alice.try_upload(b"a,b\n", "a.csv").status_code == 201
    assert refusal(alice.try_upload(b"a,b\n" * 3, "a.csv")) == (413, "too_large")
    assert refusal(alice.try_upload(b"a b\n", "a.txt")) == (415, "unsupported_type")


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (b"{}", "application/json"),
        (drawn.png(), "image/png"),
        (b"", "multipart/form-data; boundary=x"),
        (b"nonsense", "multipart/form-data"),
        (b'--x\r\nContent-Disposition: form-data; name="file"\r\n\r\ntext\r\n--x--', None),
        (b'--x\r\nContent-Disposition: form-data; name="other"; filename="a.txt"\r\n\r\na\r\n--x--', None),
        (b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\ncut sho', None),
        (b"--x\r\nContent-Disposition: form-data; name=file; filename*=no''%41\r\n\r\na\r\n--x--", None),
    ],
    ids=["json", "raw", "empty", "no boundary", "no file name", "wrong field", "cut short", "bad charset"],
)
def test_a_body_without_one_whole_file_is_refused(alice, body, content_type):
    content_type = content_type or "multipart/form-data; boundary=x"
    response = alice.client.generic("POST", "/agent/attachments", body, content_type)
    assert refusal(response) == (400, "invalid_request")
    assert not Media.objects.exists()


@pytest.mark.parametrize(
    "name",
    [
        "报告 (1).pdf",
        "John's résumé.pdf",
        "a&b;c=100%.pdf",
        "Q&notes.pdf",
        "10.15\u202fAM.pdf",
        "نامه\u200cها.pdf",
    ],
)
def test_names_survive_in_json_and_in_the_download(alice, name):
    uploaded = alice.try_upload(drawn.pdf(["Hi"]), name).json()
    assert uploaded["name"] == name
    response = Client().get(uploaded["url"])
    body_of(response)
    plain, encoded = f'inline; filename="{name}"', f"inline; filename*=utf-8''{quote(name)}"
    assert response["Content-Disposition"] == (plain if name.isascii() else encoded)


def test_a_long_extension_on_a_large_file_is_only_a_name(alice):
    name = "a." + "报" * 250
    assert alice.try_upload(b"a" * 3_000_000, name, "text/plain").json()["name"] == name


def test_the_listing_is_ones_own_files_newest_first_and_capped(host, alice, bob):
    ids = [alice.upload(b"text", f"{number}.txt") for number in range(201)][::-1]
    bob.upload()
    listed = alice.get("attachments").json()
    assert [entry["mediaId"] for entry in listed] == ids[:50]
    assert list(listed[0]) == ["mediaId", "name", "contentType", "sizeBytes", "createdAt"]
    assert len(alice.get("attachments?limit=3").json()) == 3
    assert len(alice.get("attachments?limit=9999").json()) == 200
    for limit in ("0", "-1", "x", "²"):
        assert refusal(alice.get(f"attachments?limit={quote(limit)}")) == (400, "invalid_request")


def test_an_image_has_a_thumbnail_and_other_files_have_none(alice):
    photo = drawn.jpeg((3000, 1500), orientation=6, gps=True)
    described = alice.get(f"attachments/{alice.upload(photo, 'a.jpg')}").json()
    assert described["sizeBytes"] == len(photo)
    assert body_of(Client().get(described["url"])) == photo
    thumbnail = Image.open(io.BytesIO(body_of(Client().get(described["thumbnailUrl"]))))
    assert thumbnail.width == 2 * thumbnail.height < 1000
    assert "thumbnailUrl" not in alice.get(f"attachments/{alice.upload(b'a', 'a.txt')}").json()


def test_a_converted_upload_is_served_converted_and_kept_whole(alice):
    original = drawn.heic()
    media_id = alice.upload(original, "IMG_1.HEIC")
    response = alice.get(f"attachments/{media_id}/content")
    assert Image.open(io.BytesIO(body_of(response))).format == "JPEG"
    assert response["Content-Disposition"] == 'inline; filename="IMG_1.jpg"'
    assert body_of(alice.get(f"attachments/{media_id}/content?variant=original")) == original


def test_deleting_a_file_takes_its_copies(host, alice):
    media_id = alice.upload(drawn.jpeg((2400, 100)), "wide.jpg")
    assert len(host.stored_files()) == 3
    assert alice.delete(f"attachments/{media_id}").status_code == 204
    assert (Media.objects.count(), host.stored_files()) == (0, [])
    assert refusal(alice.delete(f"attachments/{media_id}")) == (404, "not_found")


def test_a_sent_file_cannot_be_deleted_until_its_thread_is(alice):
    media_id = alice.upload()
    thread_id = alice.send("Look", media_id).thread_id
    assert refusal(alice.delete(f"attachments/{media_id}")) == (409, "attachment_in_use")
    assert alice.get(f"attachments/{media_id}").status_code == 200
    alice.delete(f"threads/{thread_id}")
    assert alice.delete(f"attachments/{media_id}").status_code == 204


@pytest.mark.parametrize("quota", [None, 10_000])
def test_a_storage_that_is_down_leaves_nothing_half_made(host, alice, quota):
    host.attachments(QUOTA_BYTES=quota)
    failing = break_storage(host, "save")
    assert refusal(alice.try_upload(drawn.png())) == (503, "storage_unavailable")
    assert (Media.objects.count(), host.stored_files()) == (0, [])
    failing.clear()
    media_id = alice.upload()
    failing.add("open")
    assert refusal(alice.get(f"attachments/{media_id}/content")) == (503, "storage_unavailable")


@pytest.mark.parametrize("error", [ValidationError, serializers.ValidationError])
def test_a_validator_reads_the_file_and_refuses_in_its_own_words(host, alice, error):
    def scan(upload):
        if b"virus" in upload.file.read():
            raise error(f"{upload.name} is infected.")

    host.attachments(VALIDATORS=[scan, scan])
    response = alice.try_upload(b"a virus", "a.txt")
    assert (refusal(response), response.json()["message"]) == ((422, "rejected"), "a.txt is infected.")
    assert body_of(alice.get(f"attachments/{alice.upload(b'clean', 'b.txt')}/content")) == b"clean"


@pytest.mark.parametrize("backend", ["MediaStore", "MemoryStore"])
def test_the_quota_holds_for_parallel_uploads(host, alice, bob, backend):
    host.attachments(QUOTA_BYTES=lambda actor: 3000, BACKEND=f"agora_agent.stores.{backend}")

    def upload(_):
        try:
            return alice.twin().try_upload(b"a" * 1000, "a.txt")
        finally:
            connections.close_all()

    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(upload, range(16)))
    kept = [response.json()["mediaId"] for response in responses if response.status_code == 201]
    assert len(kept) == 3
    assert {refusal(r) for r in responses if r.status_code != 201} == {(413, "quota_exceeded")}
    bob.upload(b"a" * 3000, "a.txt")
    for media_id in kept:
        alice.delete(f"attachments/{media_id}")
    alice.upload(b"a" * 3000, "a.txt")


def test_with_attachments_off_there_are_no_routes_and_old_threads_still_answer(host, alice):
    media_id = alice.upload()
    thread_id = alice.send("Look", media_id).thread_id
    host.settings.AGORA_AGENT = {"MODEL": {"FACTORY": host.model}}
    config = alice.get("config").json()["attachments"]
    assert (config["enabled"], config["upload"]) == (False, None)
    for response in (
        alice.try_upload(drawn.png()),
        alice.get("attachments"),
        alice.get(f"attachments/{media_id}/content"),
        alice.delete(f"attachments/{media_id}"),
    ):
        assert refusal(response) == (404, "not_found")
    assert refusal(alice.try_send("Again", media_id)) == (501, "attachments_disabled")
    assert alice.messages(thread_id)[0]["attachments"][0]["url"] == ""
    assert alice.send("Go on", thread=thread_id).notices[0]["sentAs"] == "placeholder"
