"""Turns across two web processes, with the local runner and with a Celery worker."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.deployed.streams import Stream, contents, counted_to, idle_thread
from tests.support import drawn
from tests.support.processes import wait_until

pytestmark = pytest.mark.site


def test_a_file_uploaded_on_one_process_is_sent_and_read_on_the_other(cluster):
    here, there, picture = cluster.first.client(), cluster.second.client(), drawn.png()
    media_id = here.post("attachments", files={"file": ("red.png", picture)}).json()["mediaId"]

    turn = Stream.send(there, "What is this?", attachments=[{"mediaId": media_id}]).read_to_end()

    assert turn.text == cluster.provider.reply
    assert len(cluster.provider.last.images) == 1
    (attachment,) = here.get(f"threads/{turn.thread_id}").json()["messages"][0]["attachments"]
    assert cluster.second.client(None).get(attachment["url"]).content == picture


def test_an_answer_is_resumed_on_the_other_process_with_no_frame_missing_or_repeated(cluster):
    here, there = cluster.first.client(), cluster.second.client()
    before = Stream.send(here, "[[chunks=60 delay=0.01 hold=30]]").read_until(" 10 ")
    before.hang_up()

    after = Stream.rejoin(there, before.run_id, before.numbered[-1].id).read_until(" 30 ")
    assert cluster.provider.last.ended_at is None
    cluster.provider.release()
    after.read_to_end()

    frames = before.numbered + after.numbered
    assert [int(frame.id) for frame in frames] == list(range(1, len(frames) + 1))
    assert before.text + after.text == counted_to(60)
    assert after.kinds[-1] == "done"
    for client in (here, there):
        assert Stream.rejoin(client, before.run_id).read_to_end().numbered == frames


def test_an_answer_is_cancelled_from_the_other_process(cluster):
    here, there = cluster.first.client(), cluster.second.client()
    started = Stream.send(here, "[[chunks=60 hold=5]]").read_until(" 5 ")
    rejoined = Stream.rejoin(there, started.run_id).read_until(" 5 ")

    assert there.post(f"chat/{started.run_id}/cancel").json() == {"aborted": True}

    assert started.read_to_end().kinds[-2:] == ["cancelled", "done"]
    assert rejoined.read_to_end().frames == started.frames
    wait_until(lambda: cluster.provider.last.hung_up, what="the provider call to end")
    answer = there.get(f"threads/{started.thread_id}").json()["messages"][-1]
    assert (answer["content"], answer["status"]) == (counted_to(5), "cancelled")


@pytest.mark.parametrize("server", ["first", "second"])
def test_a_turn_goes_on_after_its_client_disconnects(cluster, server):
    client = getattr(cluster, server).client()
    turn = Stream.send(client, "[[chunks=20 delay=0.01 hold=2]]").read_until("2 ")

    turn.hang_up()
    cluster.provider.release()

    answer = idle_thread(client, turn.thread_id)["messages"][-1]
    assert (answer["content"], answer.get("status")) == (counted_to(20), None)


def test_a_send_whose_response_is_lost_is_answered_once_wherever_it_is_repeated(cluster):
    clients = [server.client() for server in (cluster.first, cluster.second) * 2]
    send = partial(Stream.send, message="[[chunks=9 hold=3]]", clientMessageId="lost")
    lost = send(clients[0])
    lost.hang_up()

    with ThreadPoolExecutor(len(clients)) as pool:
        repeats = list(pool.map(send, clients))
    cluster.provider.wait_for(timeout=90)
    cluster.provider.release()

    for repeat in repeats:
        assert (repeat.run_id, repeat.read_to_end().text) == (lost.run_id, counted_to(9))
    assert send(clients[1]).read_to_end().text == counted_to(9)
    assert contents(idle_thread(clients[1], lost.thread_id))[1:] == [counted_to(9)]
    assert len(cluster.provider.requests) == 1


def test_neither_a_stale_tab_nor_a_failed_regenerate_loses_an_answer(cluster):
    here, there = cluster.first.client(), cluster.second.client()
    thread_id = Stream.send(here, "[[say=One]]").read_to_end().thread_id
    question, seen = (message["id"] for message in idle_thread(here, thread_id)["messages"])
    Stream.send(there, "[[say=Two]]", threadId=thread_id).read_to_end()
    before = idle_thread(here, thread_id)["messages"]

    for rewrite in ({"regenerate": True}, {"message": "Edited", "replaceFrom": question}):
        refused = here.post("chat", json={"threadId": thread_id, "lastMessageId": seen, **rewrite})
        assert (refused.status_code, refused.json()["code"]) == (409, "thread_changed")
    cluster.provider.fail(401)
    assert Stream.send(here, "", threadId=thread_id, regenerate=True).read_to_end().kinds[-1] == "error"
    cluster.provider.go_silent()
    stopped = Stream.send(here, "", threadId=thread_id, regenerate=True)
    cluster.provider.wait_for(4)
    assert there.post(f"chat/{stopped.run_id}/cancel").json() == {"aborted": True}

    assert stopped.read_to_end().kinds[-2:] == ["cancelled", "done"]
    assert idle_thread(there, thread_id)["messages"] == before


def test_what_one_process_spent_pauses_the_queue_and_is_refused_by_the_other(cluster):
    here, there = cluster.first.client("spender"), cluster.second.client("spender")
    spend = "update agora_agent_usage set input_tokens = 999999, output_tokens = 0 where actor_id = %s"
    thread_id = Stream.send(here, "Hi").read_to_end().thread_id
    cluster.site.sql(spend, cluster.site.actor_id("spender"))
    last = Stream.send(here, "[[chunks=2 hold=1]]", threadId=thread_id).read_until("1 ")
    assert there.post("chat", json={"threadId": thread_id, "message": "More"}).status_code == 202
    cluster.provider.release()
    last.read_to_end()

    assert idle_thread(there, thread_id)["queue"]["paused"]["reason"] == "token_quota_exceeded"
    parts = [{"type": "text", "text": "Hi"}]
    for path, body in (
        ("chat", {"message": "Hi"}),
        (f"threads/{thread_id}/queue/resume", {}),
        ("vercel", {"id": "chat", "messages": [{"id": "1", "role": "user", "parts": parts}]}),
        (
            "ag-ui",
            {"threadId": "chat", "runId": "1", "messages": [{"id": "1", "role": "user", "content": "Hi"}]},
        ),
    ):
        refused = there.post(path, json=body)
        assert (refused.status_code, refused.json()["code"]) == (429, "token_quota_exceeded"), path
    assert len(cluster.provider.requests) == 2


def test_twenty_simultaneous_sends_each_run_once_and_one_at_a_time(cluster):
    clients = [server.client() for server in (cluster.first, cluster.second) * 10]
    thread_id = Stream.send(clients[0], "[[say=opening]]").read_to_end().thread_id
    together = threading.Barrier(len(clients))

    def send(number, client):
        together.wait()
        return client.post("chat", json={"threadId": thread_id, "message": f"[[say=answer-{number}]]"})

    with ThreadPoolExecutor(len(clients)) as pool:
        responses = list(pool.map(send, itertools.count(), clients))
    thread = idle_thread(clients[0], thread_id)

    assert {response.status_code for response in responses} <= {200, 202}
    assert thread["queue"] == {"items": [], "paused": None}
    questions, answers = contents(thread)[::2], contents(thread)[1::2]
    assert sorted(answers[1:]) == sorted(f"answer-{number}" for number in range(20))
    assert questions == [f"[[say={answer}]]" for answer in answers]
    calls = cluster.provider.requests
    assert [call.last_user.text for call in calls] == questions
    assert all(earlier.ended_at <= later.started_at for earlier, later in itertools.pairwise(calls))


def test_kill_9_mid_answer_frees_the_thread_and_keeps_what_was_said(cluster):
    here, there = cluster.first.client(), cluster.second.client()
    started = Stream.send(here, "[[chunks=60 hold=5]]")
    reader = Stream.rejoin(there, started.run_id).read_until(" 5 ")
    waiting = there.post("chat", json={"threadId": started.thread_id, "message": "[[say=Later]]"})
    assert waiting.status_code == 202

    cluster.runner.kill()
    ending = reader.read_to_end().frames[-1]
    thread = there.get(f"threads/{started.thread_id}").json()

    assert (ending.kind, ending.data["code"]) == ("error", "run_failed")
    assert thread["activeRunId"] is None
    assert contents(thread) == ["[[chunks=60 hold=5]]", counted_to(5)]
    assert thread["messages"][-1]["status"] == "failed"
    assert thread["queue"]["paused"]["reason"] == "run_failed"

    started.hang_up()
    cluster.runner.start()
    assert "runId" in there.post(f"threads/{started.thread_id}/queue/resume").json()
    assert contents(idle_thread(there, started.thread_id))[2:] == ["[[say=Later]]", "Later"]


def test_sends_to_both_processes_pass_the_quota_by_one_request_at_most(cluster):
    clients, actor_id = (
        [cluster.first.client("crowd"), cluster.second.client("crowd")],
        cluster.site.actor_id("crowd"),
    )

    def send(number):
        body = {"message": "word " * 30_000 + "[[chunks=3 delay=0.1]]"}
        return clients[number % 2].post("chat", json=body, headers={"Accept": "application/json"}).status_code

    def costs():
        spent = "select input_tokens + output_tokens from agora_agent_usage where actor_id = %s"
        return [tokens for (tokens,) in cluster.site.sql(spent, actor_id)]

    with ThreadPoolExecutor(40) as pool:
        assert set(pool.map(send, range(40))) == {200, 429}
    assert sum(costs()) - max(costs()) < 1_000_000
