"""The room that uploads need, in the temporary folder and in memory."""

import errno
import tempfile
import tracemalloc

import httpx
import pytest
from django.core.files import uploadedfile

from agora_agent.attachments import attachment_text, stage_attachment
from agora_agent.attachments.access import find_file
from agora_agent.errors import AgentError
from agora_agent.models import Media
from tests.support import drawn
from tests.support.client import refusal
from tests.support.processes import wait_until
from tests.uploads.test_asgi import FORM, MULTIPART, call

MB = 1024 * 1024


def no_space(*args, **options):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_body_that_cannot_be_spooled_is_a_json_503(host, alice, monkeypatch):
    monkeypatch.setattr(uploadedfile.UploadedFile, "write", no_space)
    assert refusal(alice.try_upload(b"a" * 3 * MB, "a.txt")) == (503, "storage_unavailable")
    assert not Media.objects.exists()


def test_so_is_one_that_asgi_cannot_spool(alice):
    async def spooling(scope, receive, send):
        no_space()

    status, body, _ = call(alice, "POST", "/agent/attachments", MULTIPART, [FORM], application=spooling)
    assert (status, body["code"]) == (503, "storage_unavailable")


def test_a_large_upload_leaves_nothing_in_the_temporary_folder(host, alice, tmp_path):
    host.settings.FILE_UPLOAD_TEMP_DIR = str(tmp_path)
    assert attachment_text(alice.actor, alice.upload(b"a" * 3 * MB, "a.txt")) == "a" * 3 * MB
    assert list(tmp_path.glob("agora-scratch-*/upload")) == []


def test_half_an_upload_does_not_outlive_a_killed_servers_restart(make_site, tmp_path):
    def spooled():
        return [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size > MB]

    def body():
        yield b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n' + b"a" * 3 * MB
        wait_until(spooled, what="the upload's temporary file")
        server.kill()
        yield b"a" * 5 * MB

    server = make_site({"ATTACHMENTS": {}}, settings={"FILE_UPLOAD_TEMP_DIR": str(tmp_path)}).serve()
    headers = {"Content-Type": "multipart/form-data; boundary=x", "Content-Length": str(9 * MB)}
    with pytest.raises(httpx.TransportError):
        server.client().post("attachments", content=body(), headers=headers)
    server.start()
    wait_until(lambda: not spooled(), what="the file to go")


def test_with_no_temporary_folder_nothing_is_held_against_a_file(alice, monkeypatch, tmp_path):
    media_id = alice.upload(drawn.pdf(["Hello"]), "a.pdf")
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
        assert refusal(alice.try_upload(drawn.png())) == (503, "storage_unavailable")
        with pytest.raises(AgentError, match="no room"):
            attachment_text(alice.actor, media_id)
    assert "Hello" in attachment_text(alice.actor, media_id)


@pytest.mark.slow
def test_a_large_file_is_never_whole_in_this_process(host, alice, tmp_path):
    host.attachments(MAX_BYTES=100 * MB)
    path = tmp_path / "log.txt"
    path.write_bytes(b"A line of a log, which ends as on Windows.\r\n" * 1_000_000)
    tracemalloc.start()
    try:
        media_id = stage_attachment(alice.actor, path).media_id
        lines = find_file(alice.actor, media_id).contents().lines
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (lines, peak < 10 * MB) == (1_000_000, True)
