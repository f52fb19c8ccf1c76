"""Listing, renaming, deleting, regenerating, editing, truncating and forking."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, connections
from django.test.utils import CaptureQueriesContext

from agora_agent.actors import forget_actor
from agora_agent.models import Thread
from tests.support.client import refusal


@pytest.fixture
def thread(gate, alice):
    thread_id = alice.send("one").thread_id
    alice.send("two", thread=thread_id)
    return thread_id


def message_id(person, thread_id, index):
    return person.messages(thread_id)[index]["id"]


def test_the_list_is_last_updated_first_and_pages_by_link(gate, alice):
    first, second, third = (alice.send(text).thread_id for text in "abc")
    alice.send("again", thread=first)
    response = alice.get("threads?limit=2")
    assert [entry["id"] for entry in response.json()] == [first, third]
    assert list(response.json()[0]) == ["id", "title", "createdAt", "updatedAt", "activeRunId", "version"]
    rest = alice.client.get(response["Link"].removeprefix("<").removesuffix('>; rel="next"'))
    assert ([entry["id"] for entry in rest.json()], rest.get("Link")) == ([second], None)
    assert refusal(alice.get("threads?cursor=x")) == (400, "invalid_request")


def test_renaming(alice, thread):
    assert alice.patch(f"threads/{thread}", {"title": " <b>报告</b> "}).json() == {"ok": True}
    for title in ("", None, 1, "a\0", "a" * 201):
        assert refusal(alice.patch(f"threads/{thread}", {"title": title})) == (400, "invalid_request")
    assert alice.thread(thread)["title"] == "<b>报告</b>"


def test_a_rename_during_a_turn_is_kept(gate, alice):
    turn = alice.start("wait")
    alice.patch(f"threads/{turn.thread_id}", {"title": "Mine"})
    gate.open()
    assert turn.text == "re wait"
    assert alice.thread(turn.thread_id)["title"] == "Mine"


def test_reading_takes_the_same_queries_however_long_the_thread(gate, alice):
    thread_id, counts = alice.send("one", alice.upload()).thread_id, []
    for _ in range(2):
        with CaptureQueriesContext(connection) as queries:
            alice.thread(thread_id)
        counts.append(len(queries))
        for _ in range(3):
            alice.send("more", alice.upload(), alice.upload(), thread=thread_id)
    assert 0 < counts[0] == counts[1]


def test_regenerating_replaces_the_last_answer(host, alice, thread):
    host.script("anew")
    alice.send("ignored", thread=thread, regenerate=True)
    assert alice.contents(thread) == ["one", "re one", "two", "anew"]
    assert host.model.requests[0].text == "one\nre one\ntwo"


def test_regenerating_answers_a_message_whose_turn_failed(host, gate, alice):
    turn = alice.start("fail")
    assert turn.kinds[-1] == "error"
    host.script("now")
    alice.send(thread=turn.thread_id, regenerate=True)
    assert alice.contents(turn.thread_id) == ["fail", "now"]


def test_edit_and_resend_drops_what_followed(alice, thread):
    alice.send("uno", thread=thread, replaceFrom=message_id(alice, thread, 0))
    assert alice.contents(thread) == ["uno", "re uno"]


def test_a_refused_edit_drops_nothing(alice, bob, thread):
    first, elsewhere = message_id(alice, thread, 0), message_id(alice, alice.send("x").thread_id, 0)
    assert alice.try_send("uno", bob.upload(), thread=thread, replaceFrom=first).status_code == 403
    assert alice.try_send("uno", thread=thread, replaceFrom=elsewhere).status_code == 404
    assert alice.try_send("uno", thread=thread, replaceFrom="").status_code == 404
    assert alice.try_send("uno", thread=thread, replaceFrom=first, regenerate=True).status_code == 400
    assert len(alice.messages(thread)) == 4


def test_truncating_to_nothing_leaves_a_usable_thread(alice, thread):
    assert alice.delete(f"threads/{thread}/from/{message_id(alice, thread, 2)}").json() == {"ok": True}
    assert alice.contents(thread) == ["one", "re one"]
    alice.delete(f"threads/{thread}/from/{message_id(alice, thread, 0)}")
    assert refusal(alice.try_send(thread=thread, regenerate=True)) == (400, "invalid_request")
    alice.send("fresh", thread=thread)
    assert alice.contents(thread) == ["fresh", "re fresh"]


def test_a_busy_thread_cannot_be_rewritten(gate, alice, thread):
    turn, first = alice.start("wait", thread=thread), message_id(alice, thread, 0)
    assert alice.thread(thread)["activeRunId"] == turn.run_id
    for response in (
        alice.try_send(thread=thread, regenerate=True),
        alice.try_send("uno", thread=thread, replaceFrom=first),
        alice.delete(f"threads/{thread}/from/{first}"),
    ):
        assert refusal(response) == (409, "run_active")
    gate.open()
    assert turn.text == "re wait"


def test_a_fork_is_an_independent_copy_up_to_that_message(alice, thread):
    response = alice.post(f"threads/{thread}/fork-from/{message_id(alice, thread, 1)}")
    assert (response.status_code, response.json()["activeRunId"]) == (201, None)
    fork = response.json()["id"]
    alice.send("other", thread=fork)
    assert alice.contents(fork) == ["one", "re one", "other", "re other"]
    assert alice.contents(thread) == ["one", "re one", "two", "re two"]


class TestSummaries:
    @pytest.fixture
    def summarized(self, host, thread):
        Thread.objects.filter(pk=thread).update(summary="THE SUMMARY", summary_through=2)
        host.script("fine")
        return thread

    def next_request(self, host, alice, thread_id, **fields):
        alice.send("next", thread=thread_id, **fields)
        return host.model.requests[-1].text

    @pytest.mark.parametrize(("index", "kept"), [(1, False), (2, True)])
    def test_truncating_a_covered_message_discards_it(self, host, alice, summarized, index, kept):
        alice.delete(f"threads/{summarized}/from/{message_id(alice, summarized, index)}")
        assert ("THE SUMMARY" in self.next_request(host, alice, summarized)) == kept

    def test_editing_a_covered_message_discards_it(self, host, alice, summarized):
        first = message_id(alice, summarized, 0)
        assert self.next_request(host, alice, summarized, replaceFrom=first) == "next"

    @pytest.mark.parametrize(("index", "inherited"), [(0, False), (1, True), (3, True)])
    def test_a_fork_never_inherits_one_of_later_messages(self, host, alice, summarized, index, inherited):
        fork = alice.post(f"threads/{summarized}/fork-from/{message_id(alice, summarized, index)}").json()
        assert ("THE SUMMARY" in self.next_request(host, alice, fork["id"])) == inherited

    def test_regenerating_a_covered_message_discards_it(self, host, alice, summarized):
        fork = alice.post(f"threads/{summarized}/fork-from/{message_id(alice, summarized, 1)}").json()
        assert self.next_request(host, alice, fork["id"], regenerate=True) == "one"


def test_a_message_sent_during_a_read_comes_with_its_files(alice, thread):
    media_id, twin, sent = alice.upload(), alice.twin(), []

    def send_before_messages_are_read(execute, sql, *rest):
        if '"output_tokens"' in sql and not sent:
            sent.append(True)
            elsewhere.submit(twin.send, "three", media_id, thread=thread).result()
            elsewhere.submit(connections.close_all).result()
        return execute(sql, *rest)

    with ThreadPoolExecutor(1) as elsewhere, connection.execute_wrapper(send_before_messages_are_read):
        assert alice.messages(thread)[4]["attachments"][0]["mediaId"] == media_id


def test_a_send_on_its_way_when_its_user_is_erased_leaves_no_thread(host, alice):
    def erase_meanwhile(actor):
        # Longer than the database's clock takes to tick.
        time.sleep(0.01)
        forget_actor(actor)

    host.agent(TOKEN_QUOTA=erase_meanwhile)
    assert refusal(alice.try_send()) == (410, "gone")
    assert (Thread.objects.count(), host.model.requests) == (0, [])
