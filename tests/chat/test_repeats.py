"""A send whose response was lost, sent again under its `clientMessageId`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection

from agora_agent.chat import drain
from agora_agent.models import Run, Thread
from tests.support.client import refusal


def test_a_repeat_joins_the_first_stream(gate, alice):
    first, again = (alice.start("wait", clientMessageId="a") for _ in range(2))
    gate.open()
    assert again.frames == first.frames == alice.send("wait", clientMessageId="a").frames
    assert (gate.asked, Thread.objects.count()) == (["wait"], 1)
    assert alice.messages(first.thread_id)[0]["clientMessageId"] == "a"


@pytest.mark.parametrize("in_a_thread", [False, True])
def test_simultaneous_repeats_are_one_send(gate, alice, in_a_thread):
    thread_id = alice.send("before").thread_id if in_a_thread else None

    def send(twin):
        with closing(connection):
            return twin.send("once", thread=thread_id, clientMessageId="a").run_id

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(send, [alice.twin() for _ in range(4)]))) == 1
    assert (gate.asked.count("once"), Thread.objects.count()) == (1, 1)


def test_a_queued_message_is_queued_once_and_a_removed_one_does_not_return(gate, alice):
    thread_id = alice.start("wait").thread_id
    first, again = (alice.try_send("b", thread=thread_id, clientMessageId="b") for _ in range(2))
    assert (again.status_code, again.json()) == (202, first.json())
    alice.delete(f"queue/{first.json()['messageId']}")
    assert refusal(alice.try_send("b", thread=thread_id, clientMessageId="b")) == (410, "gone")


@pytest.mark.parametrize("rewrite", ["regenerate", "replaceFrom"])
def test_a_repeated_rewrite_is_not_taken_for_a_stale_one(gate, alice, rewrite):
    thread_id = alice.send("one").thread_id
    question, answer = (message["id"] for message in alice.messages(thread_id))
    fields = {rewrite: rewrite == "regenerate" or question, "lastMessageId": answer, "clientMessageId": "r"}
    first, again = (alice.send("uno", thread=thread_id, **fields) for _ in range(2))
    assert (again.frames, len(gate.asked)) == (first.frames, 2)


def test_a_repeat_is_answered_after_its_run_was_swept(gate, alice):
    good, bad = alice.send("good", clientMessageId="g"), alice.start("fail", clientMessageId="b")
    assert bad.kinds[-1] == "error"
    assert drain(timeout=30)
    Run.objects.all().delete()
    again = alice.send("good", clientMessageId="g")
    assert (again.thread_id, again.text) == (good.thread_id, "re good")
    whole = alice.try_send("good", clientMessageId="g", headers={"Accept": "application/json"})
    assert whole.json()["message"] == alice.messages(good.thread_id)[1]
    assert alice.start("fail", clientMessageId="b").frames[-1] == bad.frames[-1]
    assert gate.asked == ["good", "fail"]


def test_each_actor_has_their_own_ids_and_a_refusal_uses_none_up(gate, alice, bob):
    assert alice.try_send("", clientMessageId="a").status_code == 400
    assert alice.send("hers", clientMessageId="a").text == "re hers"
    assert bob.send("his", clientMessageId="a").text == "re his"
