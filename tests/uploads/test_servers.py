"""Request bodies as real servers deliver them."""

import json
import sys

import pytest

from tests.support.processes import wait_until
from tests.uploads.helpers import KIB, MIB, text
from tests.uploads.network import Remote, begun, begun_patch, memory_of, reset

AGENT = {"ATTACHMENTS": {"RESUMABLE": True, "MAX_BYTES": 200 * MIB}}
DATA = text(50 * KIB)
MULTIPART = {"Content-Type": "multipart/form-data; boundary=b"}


def answer(connection):
    response = connection.getresponse()
    body = response.read()
    return response.status, json.loads(body)["code"] if body else None


@pytest.mark.parametrize("kind", ["gunicorn", "uvicorn"])
def test_bodies_that_end_badly(make_site, kind):
    server = make_site(AGENT).serve(kind)
    alice = Remote(server)

    # Closed, then reset: every byte is kept, to the last.
    media_id = alice.open(len(DATA))
    with begun_patch(server, media_id, 0, len(DATA)) as connection:
        connection.send(DATA[:7001])
    wait_until(lambda: alice.offset(media_id) == 7001)
    with begun_patch(server, media_id, 7001, None) as connection:
        connection.send(b"%x\r\n" % 40_000 + DATA[7001:20_003])
        wait_until(lambda: alice.offset(media_id) > 7001)
        reset(connection)
    wait_until(lambda: alice.offset(media_id) > 10_000)
    offset = alice.offset(media_id)
    assert alice.patch(media_id, offset, iter([DATA[offset:30_000], DATA[30_000:]])).status_code == 204
    assert alice.stored(media_id) == DATA

    # Gone silent: the client resumes on a new connection, and the old one wakes up too late.
    media_id = alice.open(len(DATA))
    with begun_patch(server, media_id, 0, len(DATA)) as connection:
        connection.send(DATA[:1024])
        wait_until(lambda: alice.offset(media_id) == 1024)
        assert alice.patch(media_id, 1024, DATA[1024:]).status_code == 204
        connection.send(b"x" * (len(DATA) - 1024))
        assert answer(connection) == (409, "offset_mismatch")
    assert alice.stored(media_id) == DATA

    # Refused by their headers, with no body sent.
    with begun_patch(server, alice.open(5), 0, 10**9) as connection:
        assert answer(connection) == (413, "too_large")
    with begun(server, "POST", "attachments", MULTIPART | {"Content-Length": 10**9}) as connection:
        assert answer(connection) == (413, "too_large")
    assert "Traceback" not in server.log


@pytest.mark.parametrize("kind", ["gunicorn", "uvicorn"])
def test_a_silent_client_is_let_go_and_its_bytes_are_kept(make_site, s3_options, kind):
    impatient = "import agora_agent.api.tus.live as live; live.SILENCE_SECONDS = 1"
    server = make_site(AGENT, s3_options=s3_options, settings_code=impatient).serve(kind)
    alice = Remote(server)
    media_id = alice.open(len(DATA))

    with begun_patch(server, media_id, 0, len(DATA), body=DATA[:7001]) as connection:
        assert connection.getresponse().getheader("Upload-Offset") == "7001"
    alice.patch(media_id, 7001, DATA[7001:])
    assert alice.stored(media_id) == DATA


@pytest.mark.parametrize("kind", ["uvicorn", "runserver"])
def test_uploads_are_correct_without_the_wrapper(make_site, kind):
    server, data = make_site(AGENT).serve(kind, wrapper=False), text(6 * MIB)
    alice = Remote(server)
    media_id = alice.open(len(data))

    # Larger than DATA_UPLOAD_MAX_MEMORY_SIZE.
    assert alice.patch(media_id, 0, data[: 3 * MIB]).status_code == 204
    with begun_patch(server, media_id, 3 * MIB, 3 * MIB, body=data[3 * MIB :][:7001]):
        pass
    kept = 3 * MIB + (7001 if kind == "runserver" else 0)
    wait_until(lambda: alice.offset(media_id) == kept)
    alice.patch(media_id, kept, data[kept:])
    assert alice.stored(media_id) == data


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@pytest.mark.parametrize(("kind", "storage"), [("gunicorn", "disk"), ("uvicorn", "s3")])
def test_memory_does_not_grow_with_the_chunk_or_the_file(request, make_site, kind, storage):
    site = make_site(AGENT, s3_options=request.getfixturevalue("s3_options") if storage == "s3" else None)
    server, block = site.serve(kind), text(MIB)
    alice = Remote(server)

    def peak_after(blocks):
        media_id = alice.open(blocks * MIB)
        alice.patch(media_id, 0, iter([block] * blocks), {"Content-Length": str(blocks * MIB)})
        alice.complete(media_id).raise_for_status()
        return memory_of(server, "VmHWM")

    warm = peak_after(2)
    assert peak_after(72) - warm < 48 * MIB
