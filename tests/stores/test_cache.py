"""A process fetches an object from a bucket once, and keeps it no longer than it should."""

import pytest

from agora_agent.actors import forget_actor
from agora_agent.attachments import attachment_text
from agora_agent.models import Rendition
from agora_agent.stores import cache
from tests.attachments.helpers import REPORT, of

COSTS = b"item,cost\nprivate roof,1000\ndoor,200\n"


@pytest.fixture
def cached(host, s3, tmp_path):
    """Gives the contents of this test's own cache."""
    host.settings.FILE_UPLOAD_TEMP_DIR = str(tmp_path)
    cache.cache.reset()
    yield lambda: sorted(path.read_bytes() for path in tmp_path.glob("agora-scratch-cache-*/*"))
    cache.cache.reset()


def test_ten_queries_fetch_each_object_once_and_an_erasure_clears_them(alice, s3, cached):
    media_id = alice.upload(COSTS, "costs.csv")
    for _ in range(10):
        with of(alice, media_id).document() as document:
            assert (document.query("select sum(cost) from data").rows[0][0], "door" in document.text) == (
                1200,
                True,
            )
    fetched = [asked.path for asked in s3.asked if asked.method == "GET"]
    assert (len(fetched), COSTS in cached()) == (len(set(fetched)), True)
    forget_actor(alice.actor)
    assert cached() == []


def test_the_longest_unused_goes_first_but_never_one_in_use(alice, cached, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 10)
    first, second, third = (of(alice, alice.upload(word, "a.txt")) for word in (b"first", b"other", b"third"))
    with first.local("source") as path:
        assert [file.read(file.source()) for file in (second, third)] == [b"other", b"third"]
        assert path.read_bytes() == b"first"
    assert cached() == [b"first", b"third"]
    monkeypatch.setattr(cache, "IDLE_SECONDS", 0)
    cache.cache().trim()
    assert cached() == []


def test_text_that_was_lost_and_made_again_is_cleared_too(alice, s3, cached, tmp_path):
    media_id = alice.upload(REPORT, "report.pdf")
    of(alice, media_id).contents()
    (lost,) = [key for key in s3.objects if key.endswith(Rendition.objects.get().key)]
    del s3.objects[lost]
    assert "Revenue rose" in attachment_text(alice.actor, media_id)
    forget_actor(alice.actor)
    assert cached() == []
