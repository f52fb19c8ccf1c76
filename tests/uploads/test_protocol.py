"""tus 1.0.0, by its specification."""

import time

import pytest
from django.test import Client
from django.utils.http import parse_http_date

from agora_agent.models import Media, ResumableUpload
from tests.support import drawn
from tests.support.client import refusal
from tests.uploads.helpers import Uploader, checksum, expire, metadata
from tests.uploads.network import CHUNK_TYPE, TUS


def created_id(response):
    assert response.status_code == 201, response.content
    return response["Location"].removeprefix("/agent/uploads/")


@pytest.mark.parametrize("path", ["uploads", "uploads/", "uploads/any"])
def test_options_needs_no_actor_and_no_version(host, path):
    host.attachments(MAX_BYTES=1234)
    response = Client().options(f"/agent/{path}", headers={"Tus-Resumable": "9"})

    assert response.status_code == 204
    assert (response["Tus-Version"], response["Tus-Max-Size"]) == ("1.0.0", "1234")
    assert response["Tus-Extension"] == "creation,creation-with-upload,expiration,checksum,termination"


def test_creation_then_head(tus):
    header = metadata(filename="отчёт 1.txt", filetype="text/plain") + ",is_private,empty "
    created = tus.create(5, headers={"Upload-Metadata": header})
    head = tus.head(created_id(created))

    assert (head.status_code, head["Upload-Offset"], head["Upload-Length"]) == (200, "0", "5")
    assert (head["Upload-Metadata"], head["Cache-Control"]) == (header.strip(), "no-store")
    for response in (created, head):
        assert response["Tus-Resumable"] == "1.0.0"
        assert parse_http_date(response["Upload-Expires"]) == pytest.approx(time.time() + 86400, abs=300)


@pytest.mark.parametrize(
    ("described", "name", "content_type"),
    [
        ({"filename": "a/b/数据", "filetype": "text/csv"}, "数据", "text/csv"),
        ({"name": "data", "type": "text/csv"}, "data", "text/csv"),
        ({"filename": "a\0\r\nb.txt"}, "ab.txt", "text/plain"),
        ({}, "file", "text/plain"),
    ],
)
def test_metadata_names_the_file(tus, described, name, content_type):
    media_id = created_id(tus.create(8, b"a,b\n1,2\n", {"Upload-Metadata": metadata(**described)}))

    file = tus.complete(media_id).json()
    assert (file["mediaId"], file["name"], file["contentType"]) == (media_id, name, content_type)


def test_creation_with_part_of_the_upload(tus):
    response = tus.create(11, b"hello", checksum(b"hello"))

    assert response["Upload-Offset"] == "5"
    assert "Upload-Expires" in tus.patch(created_id(response), 5, b" world")
    assert tus.stored(created_id(response)) == b"hello world"


@pytest.mark.parametrize(
    ("size", "data", "headers", "expected"),
    [
        *(
            (size, b"", {}, (400, "invalid_request"))
            for size in [None, "", 0, -1, "1.0", "+5", "٥", "9" * 30]
        ),
        (None, b"", {"Upload-Defer-Length": 1}, (400, "invalid_request")),
        *(
            (5, b"", {"Upload-Metadata": header}, (400, "invalid_request"))
            for header in [
                "a !!!",
                "a YQ",
                "a YQ==,a YQ==",
                "a YQ== b",
                ",",
                "a\0 YQ==",
                "a " + "YWFh" * 2000,
            ]
        ),
        (20 * 1024 * 1024 + 1, b"", {}, (413, "too_large")),
        (4, b"hello", {}, (413, "too_large")),
        (
            5,
            b"",
            {"Upload-Metadata": metadata(name="a.7z", type="application/x-7z-compressed")},
            (415, "unsupported_type"),
        ),
        (5, b"hello", {"Content-Type": "text/plain"}, (415, "unsupported_type")),
        (5, b"hello", checksum(b"other"), (460, "checksum_mismatch")),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refused_creation_leaves_nothing(tus, host, size, data, headers, expected):
    response = tus.create(size, data, headers)

    assert refusal(response) == expected
    assert response["Tus-Resumable"] == "1.0.0"
    assert not Media.objects.exists()
    assert host.stored_files() == []


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Content-Type": "application/octet-stream"}, (415, "unsupported_type")),
        *(({"Upload-Offset": value}, (400, "invalid_request")) for value in [None, "-0", "zero", "0, 0"]),
        *(
            ({"Upload-Checksum": value}, (400, "invalid_request"))
            for value in ["crc99 YQ==", "SHA1 YQ==", "sha1", "sha1 !", "sha1 é"]
        ),
    ],
)
def test_a_malformed_patch_changes_nothing(tus, headers, expected):
    media_id = tus.open(5)
    response = tus.patch(media_id, 0, b"hello", headers)

    assert refusal(response) == expected
    assert "Upload-Expires" in response
    assert tus.offset(media_id) == 0


def test_every_advertised_checksum_works(tus):
    algorithms = tus.request("OPTIONS", "uploads")["Tus-Checksum-Algorithm"].split(",")
    media_id = tus.open(len(algorithms))

    assert "sha1" in algorithms
    for offset, algorithm in enumerate(algorithms):
        assert tus.patch(media_id, offset, b"a", checksum(b"b", algorithm)).status_code == 460
        assert tus.patch(media_id, offset, b"a", checksum(b"a", algorithm)).status_code == 204


@pytest.mark.parametrize("version", [None, "0.2.2"])
def test_another_version_is_not_processed(tus, version):
    media_id, headers = tus.open(5), {"Tus-Resumable": version}

    for response in (
        tus.create(5, headers=headers),
        tus.patch(media_id, 0, b"hello", headers),
        tus.request("DELETE", f"uploads/{media_id}", headers=headers),
    ):
        assert (*refusal(response), response["Tus-Version"]) == (412, "unsupported_version", "1.0.0")
    assert (Media.objects.count(), tus.offset(media_id)) == (1, 0)


def test_method_override(tus):
    media_id = tus.open(5)

    def post_as(method, data=b""):
        headers = {"X-HTTP-Method-Override": method, "Upload-Offset": 0}
        return tus.request("POST", f"uploads/{media_id}/", data, headers)

    assert post_as("PATCH", b"he").status_code == 204
    assert post_as("HEAD")["Upload-Offset"] == "2"
    assert post_as("OPTIONS")["Tus-Version"] == "1.0.0"
    for method in ("GET", "PUT", "terminate", "admit"):
        assert refusal(post_as(method)) == (405, "method_not_allowed")
    assert post_as("DELETE").status_code == 204
    assert post_as("HEAD").status_code == 404


def test_a_completed_upload_still_answers_head(tus):
    data = drawn.heic()
    media_id = tus.filled(data, "photo.heic", "image/heic")
    assert tus.complete(media_id).json()["contentType"] == "image/jpeg"

    head = tus.head(media_id)
    assert head["Upload-Offset"] == head["Upload-Length"] == str(len(data))
    assert "Upload-Expires" not in head
    assert tus.patch(media_id, len(data), b"").status_code == 204


def test_an_expired_upload_is_gone(tus):
    media_id = tus.filled(b"hello")
    expire(media_id)

    assert (tus.head(media_id).status_code, "Upload-Offset" in tus.head(media_id)) == (410, False)
    assert refusal(tus.patch(media_id, 5, b"")) == refusal(tus.complete(media_id)) == (410, "gone")
    assert tus.drop(media_id).status_code == 204


def test_an_upload_may_have_ten_thousand_chunks(tus):
    media_id = tus.open(5)
    ResumableUpload.objects.update(chunk_count=9_999)

    assert tus.patch(media_id, 0, b"").status_code == 204
    assert tus.patch(media_id, 0, b"a", checksum(b"b")).status_code == 460
    assert tus.patch(media_id, 0, b"a").status_code == 204
    assert refusal(tus.patch(media_id, 1, b"b")) == (413, "too_large")


def test_a_chunked_body_that_the_server_cannot_decode_is_refused(tus):
    response = tus.patch(tus.open(5), 0, b"hello", {"Transfer-Encoding": "chunked"})

    assert refusal(response) == (411, "length_required")


def test_only_the_owner_reaches_an_upload(tus, bob):
    media_id, intruder = tus.open(5), Uploader(bob)

    def assert_hidden(hidden_id):
        assert intruder.head(hidden_id).status_code == 404
        for response in (
            intruder.patch(hidden_id, 0, b"hello"),
            intruder.request("DELETE", f"uploads/{hidden_id}"),
            intruder.complete(hidden_id),
            intruder.drop(hidden_id),
        ):
            assert response.json() == {"code": "not_found", "message": "There is no such upload."}

    for hidden_id in (media_id, "unknown", "a%00b", "x" * 300):
        assert_hidden(hidden_id)
    assert Client().head(f"/agent/uploads/{media_id}", headers=TUS).status_code == 401
    tus.patch(media_id, 0, b"mine.")
    assert tus.stored(media_id) == b"mine."
    assert_hidden(media_id)


def test_a_cookie_needs_the_csrf_token_whatever_the_method_claims(tus):
    path, browser = f"/agent/uploads/{tus.open(5)}", Client(enforce_csrf_checks=True, headers=TUS)
    browser.force_login(tus.person.user)
    token = {"X-CSRFToken": browser.get("/agent/config").json()["identity"]["csrfToken"]}
    at_start = {"Upload-Offset": "0"}

    for response in (
        browser.post("/agent/uploads", b"hello", CHUNK_TYPE, headers={"Upload-Length": "5"}),
        browser.patch(path, b"hello", CHUNK_TYPE, headers=at_start),
        browser.get(path, headers={"X-HTTP-Method-Override": "DELETE"}),
    ):
        assert refusal(response) == (403, "forbidden")
    assert browser.patch(path, b"hello", CHUNK_TYPE, headers=at_start | token)["Upload-Offset"] == "5"
    created = browser.post("/agent/uploads", b"hello", CHUNK_TYPE, headers={"Upload-Length": "5"} | token)
    assert created["Upload-Offset"] == "5"
