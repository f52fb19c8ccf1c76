"""Leases, deadlines and a database that goes away."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import timedelta
from uuid import UUID

import pytest
from django.db import OperationalError, connection
from django.db.backends.utils import CursorWrapper
from django.db.models.functions import Now
from django.utils import timezone

from agora_agent._internal import greenlets, process
from agora_agent.chat import ask, drain
from agora_agent.errors import AgentError
from agora_agent.models import Run, Thread
from agora_agent.runs import lifecycle, remote
from agora_agent.runs.frame_log import RedisLog, surviving_frames
from agora_agent.runs.frames import text_of
from agora_agent.testing import ScriptedModel
from tests.support.client import Turn, refusal
from tests.support.processes import wait_until


@pytest.fixture
def quick_verdict(monkeypatch):
    monkeypatch.setattr(remote, "_EXTENSION", timedelta(seconds=0.01))


def run_elsewhere(person, lease_left):
    """A run that another process holds."""
    thread_id = person.send("First").thread_id
    run = Run.objects.create(thread_id=thread_id, claimed=True, lease_expires_at=Now() + lease_left)
    Thread.objects.filter(pk=thread_id).update(active_run_id=run.id)
    return thread_id, str(run.id)


def test_a_send_frees_a_thread_whose_turn_lost_its_process(alice, quick_verdict):
    thread_id, run_id = run_elsewhere(alice, timedelta(seconds=-1))
    assert alice.send("Second", thread=thread_id).kinds[-1] == "done"
    assert Run.objects.get(pk=run_id).outcome == "failed"


def test_a_process_that_renews_late_keeps_its_turn(alice):
    thread_id, run_id = run_elsewhere(alice, timedelta(minutes=-5))

    def renew_once_doubted(execute, sql, *rest):
        result = execute(sql, *rest)
        if sql.startswith("UPDATE") and not renewed:
            renewed.append(True)
            Run.objects.filter(pk=run_id).update(lease_expires_at=Now() + timedelta(minutes=1), lapses=0)
        return result

    renewed = []
    with connection.execute_wrapper(renew_once_doubted):
        assert alice.thread(thread_id)["activeRunId"] == run_id
    assert renewed


def test_a_host_whose_clock_is_ahead_ends_no_turn(alice, monkeypatch, quick_verdict):
    thread_id, run_id = run_elsewhere(alice, timedelta(minutes=5))
    ahead = timezone.now() + timedelta(hours=1)
    monkeypatch.setattr(timezone, "now", lambda: ahead)
    assert alice.thread(thread_id)["activeRunId"] == alice.get("threads").json()[0]["activeRunId"] == run_id


@contextmanager
def no_writes():
    """As when another program holds SQLite's lock. Yields the statements that were refused."""
    refused, execute = [], CursorWrapper._execute

    def refuse(self, sql, *rest):
        if sql.startswith(("UPDATE", "INSERT", "DELETE")):
            refused.append(sql)
            raise OperationalError("database is locked")
        return execute(self, sql, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CursorWrapper, "_execute", refuse)
        yield refused


def test_while_nobody_can_write_a_thread_is_read_and_its_turn_left_alone(alice, quick_verdict):
    thread_id, run_id = run_elsewhere(alice, timedelta(minutes=-5))
    with no_writes():
        assert alice.thread(thread_id)["activeRunId"] == run_id


def test_an_answer_that_ends_during_an_outage_is_stored_after_it(gate, alice):
    turn = alice.start("wait")
    Run.objects.update(lease_expires_at=Now() - timedelta(minutes=5))
    with no_writes() as refused:
        gate.open()
        turn.until("text")
        wait_until(lambda: any("agora_agent_usage" in sql for sql in refused))
    assert alice.thread(turn.thread_id)["title"] == "wait"
    assert turn.kinds[-1] == "done"
    assert alice.contents(turn.thread_id) == ["wait", "re wait"]


@pytest.mark.parametrize("since", ["nothing", "another turn"])
def test_a_process_that_was_taken_for_lost_still_stores_what_it_showed(
    host, alice, provider, monkeypatch, since
):
    def end_after_a_verdict(run, outcome, frames, **options):
        monkeypatch.setattr("agora_agent.runs.runner.end_run", lifecycle.end_run)
        lifecycle.end_run(run, lifecycle.failure("Lost."), frames[:4], logged_id=None)
        if since == "another turn":
            alice.twin().send("[[say=Next]]", thread=str(run.thread_id))
        return lifecycle.end_run(run, outcome, frames, **options)

    host.agent(MODEL=provider.model())
    monkeypatch.setattr("agora_agent.runs.runner.end_run", end_after_a_verdict)
    turn = alice.start("[[chunks=9]]")
    assert turn.text == "1 2 3 4 5 6 7 8 9 "
    answer = alice.thread(f"{turn.thread_id}?html=1")["messages"][1]
    if since == "nothing":
        assert (turn.kinds[-1], answer["content"], answer.get("status")) == ("done", turn.text, None)
        assert "8 9" in answer["html"]
        assert drain(timeout=30)
        assert Turn(alice.get(f"chat/{turn.run_id}/stream")).text == turn.text
    else:
        assert (turn.kinds[-1], answer["content"], answer["status"]) == ("error", "1 2 ", "failed")


def test_an_answer_that_lost_its_process_keeps_its_sources(host, alice):
    host.agent(MODEL={"FACTORY": ScriptedModel("One two", delay=30)})
    media_id = alice.upload()
    turn = alice.start("Look", media_id)
    turn.until("text")
    wait_until(lambda: Run.objects.get().sources and text_of(surviving_frames(UUID(turn.run_id))))
    run = Run.objects.get()
    lifecycle.end_run(run, lifecycle.failure("Lost."), surviving_frames(run.id), logged_id=None)
    answer = alice.messages(turn.thread_id)[1]
    assert (answer["status"], [source["mediaId"] for source in answer["sources"]]) == ("failed", [media_id])


class TestATurnThatIsStuck:
    @pytest.fixture
    def stuck(self, host, alice):
        """The host's code hangs, as a bucket would, before the model is asked."""
        reached, release = threading.Event(), threading.Event()
        host.agent(SYSTEM_PROMPT={"FACTORY": lambda actor: reached.set() or (release.wait(120) and "")})
        yield reached
        release.set()

    def test_is_freed_by_cancel(self, host, alice, stuck):
        turn = alice.start()
        assert stuck.wait(60)
        alice.post(f"chat/{turn.run_id}/cancel")
        assert turn.kinds[-2:] == ["cancelled", "done"]
        assert alice.thread(turn.thread_id)["activeRunId"] is None

    def test_fails_at_its_deadline(self, host, alice, stuck):
        host.agent(TURN_TIMEOUT=1)
        turn = alice.start()
        assert "too long" in turn.frames[-1].data["message"]
        assert alice.thread(turn.thread_id)["activeRunId"] is None


def test_readers_who_are_stuck_in_the_hosts_code_stall_nobody_elses_turn(host, gate, alice, bob, monkeypatch):
    monkeypatch.setattr(process, "HELD_AT_MOST_SECONDS", 0.2)
    turn = alice.start("wait")
    alice.try_send("Later", alice.upload(), thread=turn.thread_id)
    alice.post(f"chat/{turn.run_id}/cancel")
    stuck, release = [], threading.Event()
    host.attachments(CAN_ACCESS=lambda record, actor, allowed: stuck.append(actor) or release.wait(120))

    def replay(twin):
        with closing(connection):
            return Turn(twin.get(f"chat/{turn.run_id}/stream")).until("queue")

    with ThreadPoolExecutor(8) as readers:
        try:
            for _ in range(8):
                readers.submit(replay, alice.twin())
            wait_until(lambda: len(stuck) == 8)
            assert bob.send("Hi").text == "re Hi"
        finally:
            release.set()


@pytest.mark.slow
def test_cancel_frees_a_thread_even_while_a_tool_blocks_the_event_loop(host, alice):
    from pydantic_ai import Agent

    from agora_agent.testing import ScriptedCall

    reached, release = threading.Event(), threading.Event()

    async def block() -> bool:
        reached.set()
        return release.wait(120)

    host.script(["So far.", ScriptedCall("block")])
    host.agent(AGENT=Agent(tools=[block]))
    turn = alice.start()
    try:
        assert reached.wait(60)
        alice.post(f"chat/{turn.run_id}/cancel")
        assert turn.kinds[-2:] == ["cancelled", "done"]
        assert alice.contents(turn.thread_id) == ["Hello", "So far."]
    finally:
        release.set()
    host.script("Free again.")
    assert alice.send(thread=turn.thread_id).text == "Free again."


class TestSQLitesOneLock:
    __test__ = connection.vendor == "sqlite"

    @pytest.mark.parametrize(("hosts_ms", "ours_ms"), [(5000, 30_000), (2000, 2000)])
    def test_only_our_statements_wait_longer_for_it(self, alice, hosts_ms, ours_ms):
        def wait_ms():
            return connection.connection.execute("PRAGMA busy_timeout").fetchone()[0]

        connection.close()
        connection.ensure_connection()
        assert wait_ms() == 5000
        connection.connection.execute(f"PRAGMA busy_timeout = {hosts_ms}")
        seen = set()
        with connection.execute_wrapper(lambda execute, *rest: (execute(*rest), seen.add(wait_ms()))[0]):
            alice.get("threads")
        assert (seen, wait_ms()) == ({ours_ms}, hosts_ms)
        connection.close()


def test_a_process_of_greenlets_refuses_to_run_turns(host, alice, monkeypatch):
    monkeypatch.setattr(greenlets, "is_patched", lambda: True)
    assert refusal(alice.try_send()) == (503, "runner_unavailable")
    with pytest.raises(AgentError, match="gevent"):
        ask(alice.actor, "Hi")
    assert drain(timeout=30)
    assert (Thread.objects.count(), host.model.requests) == (0, [])


@pytest.mark.parametrize("spelling", ["CERT_REQUIRED", "required"])
def test_a_tls_address_is_taken_as_celery_writes_it(spelling):
    import ssl

    log = RedisLog(f"rediss://127.0.0.1:1/0?ssl_cert_reqs={spelling}")
    assert log._redis.connection_pool.make_connection().cert_reqs == ssl.CERT_REQUIRED
