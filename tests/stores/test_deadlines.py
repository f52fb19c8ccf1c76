"""A bucket that takes a request and never answers."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agora_agent.attachments import attachment_text, sweep_attachments
from agora_agent.attachments.access import find_file
from agora_agent.attachments.attachment import load_renditions
from agora_agent.errors import AgentError
from agora_agent.models import Media, Rendition, UploadPiece
from agora_agent.stores import deadlines
from tests.attachments.helpers import of
from tests.support import drawn
from tests.support.client import refusal
from tests.support.processes import wait_until


@pytest.fixture
def hang(s3, monkeypatch):
    """Time runs out once the bucket holds a request, and no sooner."""

    def start(when=True):
        def hangs(asked):
            monkeypatch.setattr(deadlines.Deadline, "has_passed", has_passed)
            held.append(asked)
            return when

        s3.hangs = hangs
        return held

    held, real = [], deadlines.Deadline.has_passed

    def has_passed(deadline):
        return real(deadline) or (deadline.seconds < 100 and not s3.released.is_set())

    return start


def sweep(**options):
    return sweep_attachments(older_than=timezone.now() + timedelta(minutes=1), **options)


def test_an_upload_fails_after_one_wait_and_what_lands_late_is_swept(alice, s3, hang):
    held = hang()
    assert refusal(alice.try_upload(drawn.jpeg((2400, 100)))) == (503, "storage_unavailable")
    assert ([asked.method for asked in held], alice.get("attachments").json()) == (["PUT"], [])
    s3.released.set()
    wait_until(lambda: s3.objects)
    assert (sweep().failed, s3.objects, Media.objects.count()) == (0, {}, 0)
    UploadPiece.objects.update(writable_until=timezone.now())
    sweep()
    assert not UploadPiece.objects.exists()


@pytest.mark.parametrize("when", [True, "in the body"])
def test_ten_files_share_one_wait(alice, s3, hang, when):
    ids = [alice.upload(b"Hello", "a.txt") for _ in range(10)]
    held = hang(when)
    files = [find_file(alice.actor, each) for each in ids]
    load_renditions(files, deadlines.Deadline())
    for file in files:
        with pytest.raises(AgentError, match="not available"):
            file.text()
    assert (len(held), Rendition.objects.count()) == (1, 0)
    s3.released.set()
    assert attachment_text(alice.actor, ids[0]) == "Hello"


def test_a_cancelled_caller_stops_waiting(alice, s3):
    media_id = alice.upload()
    s3.asked.clear()
    s3.hangs = lambda asked: True
    file = of(alice, media_id, cancelled=lambda: bool(s3.asked))
    with pytest.raises(AgentError, match="not available"):
        file.read(file.picture())


def test_a_sweep_gives_up_and_the_next_one_finishes(alice, s3, hang):
    for _ in range(3):
        alice.upload(b"Hello", "a.txt")
    held = hang()
    assert (sweep().failed, len(held)) == (3, 1)
    s3.released.set()
    assert (sweep().deleted, s3.objects) == (3, {})


def test_a_call_is_given_up_by_the_clock(alice, s3, monkeypatch):
    s3.hangs = lambda asked: True
    monkeypatch.setattr(deadlines, "CALL_SECONDS", 0.2)
    assert refusal(alice.try_upload(b"Hello", "a.txt")) == (503, "storage_unavailable")
