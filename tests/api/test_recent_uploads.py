"""GET attachments: searching, and pages."""

from urllib.parse import quote

import pytest
from django.utils import timezone

from agora_agent.attachments import stage_attachment
from agora_agent.models import Media
from agora_agent.stores import MediaStore, MemoryStore
from tests.support.client import refusal


def pages(person, query):
    url = f"/agent/attachments?{query}"
    while url:
        response = person.client.get(url)
        yield [file["name"] for file in response.json()]
        url = response.get("Link", "").partition(">")[0].lstrip("<")


@pytest.mark.parametrize("store", [MediaStore, MemoryStore])
def test_pages_and_search_show_the_actors_own_files_once_each(host, alice, bob, store):
    host.attachments(BACKEND=type("Store", (store,), {}))
    for name in ("Été 1.txt", "a_b (100%).txt", "été 2.txt", "other.txt", "ÉTÉ 3.txt"):
        stage_attachment(alice.actor, b"text", name=name)
    stage_attachment(bob.actor, b"text", name="été of Bob.txt")
    assert [len(page) for page in pages(alice, "limit=2")] == [2, 2, 1]
    decomposed = quote("e\u0301te\u0301")
    assert list(pages(alice, f"limit=2&q={decomposed}")) == [["ÉTÉ 3.txt", "été 2.txt"], ["Été 1.txt"]]
    assert list(pages(alice, f"q={quote('(100%')}")) == [["a_b (100%).txt"]]
    assert list(pages(alice, "q=.*")) == [[]]


def test_files_of_one_moment_are_neither_skipped_nor_repeated(alice):
    row = Media.objects.values().get(pk=alice.upload(b"a", "0"))
    Media.objects.bulk_create(Media(**row | {"id": f"copy_{n}", "name": str(n)}) for n in range(1, 120))
    Media.objects.update(created_at=timezone.now())
    found = list(pages(alice, ""))
    assert ([len(page) for page in found], len({name for page in found for name in page})) == (
        [50, 50, 20],
        120,
    )


@pytest.mark.parametrize(
    "query", ["cursor=x", "cursor=2026-01-01_", "cursor=0001-01-01T00:00%2B23:00_a", "q=%00"]
)
def test_a_bad_query_is_refused(alice, query):
    assert refusal(alice.get(f"attachments?{query}")) == (400, "invalid_request")
