"""Real workers, beat and broker."""

import pytest
import redis

from tests.deployed.streams import Stream, contents, counted_to, idle_thread
from tests.support import drawn, services
from tests.support.fixtures import service_address
from tests.support.processes import HOST, free_port, wait_until


@pytest.fixture
def celery_site(make_site, provider):
    agent = {"MODEL": provider.model(), "RUNNER": "celery", "ATTACHMENTS": {}}
    return lambda **options: make_site(agent, **options)


def test_beat_and_a_worker_sweep_a_stale_file_and_leave_a_sent_and_a_fresh_one(
    redis_url, make_site, provider
):
    schedule = {"task": "agora_agent.tasks.sweep_attachments", "schedule": 1, "kwargs": {"older_than": "7d"}}
    agent = {"MODEL": provider.model(), "ATTACHMENTS": {}}
    site = make_site(agent, broker_url=redis_url, settings={"CELERY_BEAT_SCHEDULE": {"sweep": schedule}})
    site.worker(wait=False)
    client = site.serve().client()

    def upload(name):
        return client.post("attachments", files={"file": (f"{name}.txt", name.encode())}).json()["mediaId"]

    upload("stale")
    Stream.send(client, "Read this", attachments=[{"mediaId": upload("sent")}]).read_to_end()
    site.sql("update agora_agent_media set created_at = '2020-01-01 00:00:00'")
    upload("fresh")

    site.beat()

    wait_until(lambda: "'deleted': 1" in site.logs(), 90, "a sweep")
    assert [entry["name"] for entry in client.get("attachments").json()] == ["fresh.txt", "sent.txt"]
    assert sorted(path.read_text() for path in site.media.rglob("*") if path.is_file()) == ["fresh", "sent"]


@pytest.mark.parametrize("pool", ["prefork", "threads"])
def test_a_worker_that_is_asked_to_stop_finishes_its_turn(redis_url, celery_site, provider, pool):
    site = celery_site(redis_url=redis_url)
    worker = site.worker(pool=pool, concurrency=1, wait=False)
    client = site.serve().client()
    turn = Stream.send(client, "[[chunks=20 delay=0.05 hold=2]]").read_until("2 ")
    client.post("chat", json={"threadId": turn.thread_id, "message": "[[say=Next]]"}).raise_for_status()

    worker.ask_to_stop()
    wait_until(lambda: "Warm shutdown" in worker.log, what="the worker to begin stopping")
    provider.release()

    assert turn.read_to_end().text == counted_to(20)
    assert turn.kinds[-1] == "done"
    assert worker.wait_for_exit() == 0
    worker.start()
    assert contents(idle_thread(client, turn.thread_id))[1:] == [counted_to(20), "[[say=Next]]", "Next"]


def test_a_task_delivered_again_during_and_after_its_run_runs_once(
    postgres_url, redis_url, celery_site, provider
):
    site = celery_site(database_url=postgres_url, redis_url=redis_url)
    worker = site.worker(wait=False)
    client = site.serve().client()
    turn = Stream.send(client, "[[chunks=4 hold=2]]").read_until("2 ")

    def deliver_again(tasks_done):
        site.run(f"from agora_agent.tasks import run_turn; run_turn.delay({turn.run_id!r})")
        wait_until(lambda: worker.log.count(" succeeded in ") == tasks_done, what="the repeated task")

    deliver_again(tasks_done=1)
    provider.release()
    turn.read_to_end()
    deliver_again(tasks_done=3)

    assert len(provider.requests) == 1
    assert contents(idle_thread(client, turn.thread_id))[1:] == [counted_to(4)]


@pytest.fixture
def own_broker():
    """One that a test may stop. It comes back empty."""
    service_address("AGORA_TEST_REDIS_URL")
    with services.Valkey(durable=False) as valkey:
        yield valkey


def test_a_broker_that_is_down_refuses_a_send_and_leaves_the_thread_free(own_broker, celery_site, provider):
    site = celery_site(redis_url=own_broker.url)
    site.worker(wait=False)
    client = site.serve().client()
    thread_id = Stream.send(client, "[[say=One]]").read_to_end().thread_id

    own_broker.kill()

    for body in ({"threadId": thread_id}, {"threadId": thread_id, "regenerate": True}, {}):
        refused = client.post("chat", json={"message": "Refused", **body})
        assert (refused.status_code, refused.json()["code"]) == (503, "runner_unavailable")
    assert [thread["activeRunId"] for thread in client.get("threads").json()] == [None]

    own_broker.start()
    assert Stream.send(client, "[[say=Two]]", threadId=thread_id).read_to_end().text == "Two"
    assert contents(idle_thread(client, thread_id)) == ["[[say=One]]", "One", "[[say=Two]]", "Two"]


def test_an_answer_reaches_its_reader_whole_when_redis_dies_in_the_middle(own_broker, celery_site, provider):
    site = celery_site(redis_url=own_broker.url)
    site.worker(wait=False)
    client = site.serve().client()
    turn = Stream.send(client, "[[chunks=20 delay=0.02 hold=5]]").read_until(" 5 ")

    own_broker.kill()
    provider.release()

    assert turn.read_to_end().text == counted_to(20)
    assert turn.kinds[-1] == "done"
    late = Stream.rejoin(client, turn.run_id).read_to_end()
    assert (late.text, late.kinds[-1]) == (counted_to(20), "done")


def test_a_reader_who_joins_after_redis_came_back_empty_gets_the_answer_from_its_start(
    own_broker, celery_site, provider
):
    site = celery_site(redis_url=own_broker.url)
    site.worker(wait=False)
    client = site.serve().client()
    turn = Stream.send(client, "[[chunks=2000 delay=0.1 hold=5]]").read_until(" 5 ")
    other_process = site.serve().client()

    own_broker.kill()
    own_broker.start()
    provider.release()

    assert Stream.rejoin(other_process, turn.run_id).read_until(" 10 ").text == counted_to(10)
    assert turn.read_until(" 10 ").text == counted_to(10)


def test_deleting_a_thread_mid_answer_leaves_none_of_it_in_redis(redis_url, celery_site):
    site = celery_site(redis_url=redis_url)
    worker = site.worker(wait=False)
    client = site.serve().client()
    turn = Stream.send(client, "[[chunks=20000 delay=0.01]]").read_until(" 5 ")

    client.delete(f"threads/{turn.thread_id}").raise_for_status()

    wait_until(lambda: " succeeded in " in worker.log, what="the turn to end")
    with redis.Redis.from_url(redis_url) as server:
        assert server.keys(f"*{turn.run_id}*") == []


def test_gevent_serves_a_workers_turns_through_the_broker_that_is_up(redis_url, celery_site):
    site = celery_site(broker_url=[f"redis://{HOST}:{free_port()}/0", redis_url])
    site.worker(wait=False)
    client = site.serve(threads=1, args=["--worker-class=gevent"]).client()
    media_id = client.post("attachments", files={"file": ("a.png", drawn.png())}).json()["mediaId"]
    turn = Stream.send(client, "[[say=One]]", attachments=[{"mediaId": media_id}]).read_to_end()
    # These build the model's client and run its encoder, and neither may start an event loop here.
    assert client.get(f"attachments/{media_id}/reading").json()["sentAs"] == "file"
    message = {"id": "1", "role": "user", "parts": [{"type": "text", "text": "[[say=Two]]"}]}
    assert '"delta":"Two"' in client.post("vercel", json={"id": "chat", "messages": [message]}).text
    assert contents(idle_thread(client, turn.thread_id)) == ["[[say=One]]", "One"]
