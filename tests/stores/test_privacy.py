"""Nothing private is written where it would be published, and nothing published can run."""

import pytest

from agora_agent.attachments import attachment_text
from agora_agent.stores import MemoryStore
from tests.support import drawn
from tests.support.client import body_of, refusal

PAGE = b"<html><script>alert(1)</script>"


def publish(host):
    host.settings.MEDIA_ROOT, host.settings.MEDIA_URL = host.folder.parent, "/media/"


def test_an_upload_to_a_served_folder_is_refused_with_the_fix(host, alice):
    host.attachments(RESUMABLE=True)
    publish(host)
    opening = {"filename": "a.txt", "contentType": "text/plain", "size": 5}
    for response in (alice.try_upload(drawn.png()), alice.post("attachments/uploads", opening)):
        assert refusal(response) == (501, "attachments_disabled")
        assert 'name it in "STORAGE"' in response.json()["message"]
    assert (host.stored_files(), alice.get("attachments").json()) == ([], [])
    host.attachments(VISIBILITY="public")
    assert alice.try_upload(drawn.png()).status_code == 201


def test_a_file_that_is_there_already_opens_and_its_text_goes_elsewhere(host, alice):
    report = drawn.pdf(["Secret"])
    media_id = alice.upload(report, "a.pdf")
    publish(host)
    assert body_of(alice.get(f"attachments/{media_id}/content")) == report
    assert "Secret" in attachment_text(alice.actor, media_id)
    assert [path.read_bytes() for path in host.stored_files()] == [report]


@pytest.mark.parametrize("store", ["agora_agent.stores.MediaStore", MemoryStore])
def test_a_page_is_served_only_as_a_download(host, alice, store):
    host.attachments(BACKEND=store)
    response = alice.client.get(alice.try_upload(PAGE, "a.html", "text/html").json()["url"])
    assert (body_of(response), response["Content-Disposition"]) == (PAGE, 'attachment; filename="a.html"')
    assert "sandbox" in response["Content-Security-Policy"]


def test_a_public_storage_is_not_told_that_a_file_is_a_page(host, alice, s3):
    host.attachments(VISIBILITY="public")
    assert alice.try_upload(PAGE, "a.html", "text/html").json()["url"].endswith(".bin")
    assert [asked.headers["Content-Type"] for asked in s3.asked] == ["application/octet-stream"]


def test_a_pdf_can_be_asked_for_as_a_download(host, alice, s3):
    path = f"attachments/{alice.upload(drawn.pdf(['Hi']), 'a.pdf')}/content"
    assert "disposition=inline" in alice.get(path)["Location"]
    assert "disposition=attachment" in alice.get(f"{path}?download=1")["Location"]
    host.attachments(BACKEND=MemoryStore)
    response = alice.get(f"attachments/{alice.upload(drawn.pdf(['Hi']), 'a.pdf')}/content?download=1")
    assert (body_of(response)[:4], response["Content-Disposition"]) == (
        b"%PDF",
        'attachment; filename="a.pdf"',
    )
