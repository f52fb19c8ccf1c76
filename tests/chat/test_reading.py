"""Paging, searching, catching up, and an answer's HTML."""

import pytest
from django.db import connection
from django.db.models.signals import post_init
from django.test.utils import CaptureQueriesContext

from agora_agent._internal.process import ExpiringCache
from agora_agent.chat import forks, get_thread, reading
from agora_agent.chat.queue import resume_queue
from agora_agent.chat.shapes import queue_of
from agora_agent.errors import AgentError
from agora_agent.models import Media, Message, MessageMedia, Thread
from tests.support import drawn
from tests.support.client import body_of, refusal
from tests.support.processes import wait_until


@pytest.fixture
def long_thread(alice):
    """Messages "1" to "25", each odd one with the same file, as the first release stored them."""
    thread = Thread.objects.create(owner_id=alice.actor.id, title="Long", last_position=25)
    messages = Message.objects.bulk_create(
        Message(thread=thread, position=n, role="user" if n % 2 else "assistant", content=str(n))
        for n in range(1, 26)
    )
    media_id = alice.upload()
    MessageMedia.objects.bulk_create(
        MessageMedia(message=m, media_id=media_id, position=0) for m in messages[::2]
    )
    return str(thread.id)


def titles(person, query=""):
    return [thread["title"] for thread in person.get(f"threads{query}").json()]


def test_pages_go_back_from_the_newest_and_make_up_the_whole(alice, long_thread):
    whole, pages, query = alice.thread(long_thread), [], "?limit=10"
    while not pages or pages[-1]["hasMore"]:
        pages.append(alice.thread(long_thread + query))
        query = f"?limit=10&before={pages[-1]['messages'][0]['id']}"
    paged = [message for page in reversed(pages) for message in page["messages"]]
    assert [len(page["messages"]) for page in pages] == [10, 10, 5]
    assert [(m["id"], "attachments" in m) for m in paged] == [
        (m["id"], "attachments" in m) for m in whole["messages"]
    ]
    assert "hasMore" not in whole
    assert alice.thread(f"{long_thread}?limit=25")["hasMore"] is False
    assert refusal(alice.get(f"threads/{long_thread}?before={long_thread}")) == (409, "thread_changed")
    assert refusal(alice.get(f"threads/{long_thread}?limit=0")) == (400, "invalid_request")


def test_a_page_loads_only_its_own_files(alice, long_thread):
    loaded = []

    def note(instance, **kwargs):
        loaded.append(instance)

    post_init.connect(note, sender=Media)
    try:
        alice.thread(f"{long_thread}?limit=4")
    finally:
        post_init.disconnect(note, sender=Media)
    assert len(loaded) == 2


def test_every_read_checks_access_afresh_in_two_queries(host, alice, long_thread):
    allowed = [True]
    host.attachments(CAN_ACCESS=lambda record, actor, is_allowed: allowed[-1])
    for is_allowed in (True, False, True):
        allowed.append(is_allowed)
        with CaptureQueriesContext(connection) as queries:
            assert bool(alice.messages(long_thread)[0]["attachments"][0]["url"]) is is_allowed
        assert sum("agora_agent_" in query["sql"] for query in queries) == 2


def test_a_message_that_leaves_the_queue_during_a_read_is_not_missed(gate, alice, monkeypatch):
    def resume_first(*arguments):
        monkeypatch.setattr(reading, "queue_of", queue_of)
        resume_queue(alice.actor, turn.thread_id)
        return queue_of(*arguments)

    turn = alice.start("wait")
    alice.try_send("Next", thread=turn.thread_id)
    alice.post(f"chat/{turn.run_id}/cancel")
    assert alice.contents(turn.thread_id) == ["wait"]
    monkeypatch.setattr(reading, "queue_of", resume_first)
    assert "Next" in alice.contents(turn.thread_id)


def test_what_is_remembered_is_bounded_and_expires():
    cache = ExpiringCache(capacity=10, seconds=600)
    for key, size in (("old", 6), ("new", 6), ("huge", 11)):
        cache.put(key, key, size)
    assert [cache.get(key) for key in ("old", "new", "huge")] == [None, "new", None]
    brief = ExpiringCache(capacity=10, seconds=0.01)
    brief.put("key", "value", 1)
    wait_until(lambda: brief.get("key") is None)


def test_an_answer_is_rendered_once(host, alice, long_thread, monkeypatch):
    host.script("*New*")
    alice.send(thread=long_thread)
    rendered = []
    monkeypatch.setattr(reading, "to_html", lambda text, citations: rendered.append(text) or f"<i>{text}</i>")
    first, second = (alice.thread(f"{long_thread}?html=1&limit=4")["messages"] for _ in range(2))
    assert [m.get("html") for m in first] == ["<i>24</i>", None, None, "<p><em>New</em></p>\n"]
    assert ([m.get("html") for m in second], rendered) == ([m.get("html") for m in first], ["24"])


def test_search_finds_every_word_in_titles_messages_and_file_names(gate, alice, bob):
    trip = alice.send("Trip", alice.upload(name="Hotel-Bill.png")).thread_id
    alice.send("ПРИВЕТ from Köln, 50% off (é.)", thread=trip)
    alice.patch(f"threads/{alice.send('Other').thread_id}", {"title": "Taxes"})
    bob.send("Trip")
    for words in ("trip", "привет", "KÖLN hotel-bill", "50%25", "(É.)"):
        assert titles(alice, f"?q={words}") == ["Trip"], words
    assert titles(alice, "?q=TAX") == ["Taxes"]
    for words in ("trip taxes", "_", "é.*", "\\"):
        assert titles(alice, f"?q={words}") == [], words
    for words in ("%00", "a" * 201):
        assert refusal(alice.get(f"threads?q={words}")) == (400, "invalid_request")


def test_renaming_does_not_move_a_chat_and_forks_have_their_own_titles(gate, alice):
    older, newer = alice.send("a"), alice.send("b")
    alice.patch(f"threads/{older.thread_id}", {"title": "A"})
    assert titles(alice) == ["b", "A"]
    fork = alice.post(f"threads/{newer.thread_id}/fork-from/{newer.run_id}").json()["id"]
    alice.post(f"threads/{fork}/fork-from/{alice.messages(fork)[0]['id']}")
    assert titles(alice) == ["b (fork 2)", "b (fork)", "b", "A"]


def test_forks_are_limited_by_what_they_copy(gate, alice, bob, monkeypatch):
    monkeypatch.setattr(forks, "MAX_COPIED_CHARS", 15_000)
    hers, his = (person.send("x" * 10_000) for person in (alice, bob))
    path = f"threads/{hers.thread_id}/fork-from/{hers.run_id}"
    first, second, third = (alice.post(path) for _ in range(3))
    assert (second.status_code, refusal(third)) == (201, (429, "rate_limited"))
    assert 0 < int(third["Retry-After"]) <= 3601
    assert bob.post(f"threads/{his.thread_id}/fork-from/{his.run_id}").status_code == 201
    alice.delete(f"threads/{first.json()['id']}")
    assert alice.post(path).status_code == 201


def test_a_second_tab_learns_of_each_change_from_one_query(gate, alice, bob):
    thread_id = alice.send("a").thread_id
    path, versions = f"threads/{thread_id}/summary", []

    def look():
        versions.append(alice.get(path).json()["version"])

    look()
    with CaptureQueriesContext(connection) as queries:
        assert alice.get(path).json()["version"] == versions[0]
    assert sum("agora_agent_" in query["sql"] for query in queries) == 1
    turn = alice.start("wait", thread=thread_id)
    look()
    waiting = alice.try_send("b", thread=thread_id).json()["messageId"]
    look()
    alice.delete(f"queue/{waiting}")
    look()
    gate.open()
    assert turn.text == "re wait"
    look()
    alice.patch(f"threads/{thread_id}", {"title": "New"})
    look()
    assert versions == sorted(set(versions))
    assert versions[-1] == alice.thread(thread_id)["version"]
    assert refusal(bob.get(path)) == (404, "not_found")


def test_python_reads_the_actors_thread_only(alice, bob):
    media_id = alice.upload()
    thread_id = alice.send("Look", media_id).thread_id
    question, answer = get_thread(alice.actor, thread_id).messages
    assert (question.content, question.attachments[0].media_id) == ("Look", media_id)
    assert body_of(alice.client.get(question.attachments[0].url)) == drawn.png()
    assert (answer.role, answer.content) == ("assistant", "This is the answer.")
    assert answer.model.endswith("scripted")
    with pytest.raises(AgentError, match="no such thread"):
        get_thread(bob.actor, thread_id)
