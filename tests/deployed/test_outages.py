"""A database that goes away for longer than a lease, and a bucket that hangs, under real servers."""

import sqlite3
from contextlib import ExitStack, closing, contextmanager, suppress

import httpx
import pytest

from tests.deployed.streams import Stream, contents, counted_to
from tests.support import buckets, drawn, services
from tests.support.fixtures import service_address
from tests.support.processes import wait_until


@contextmanager
def postgres_stopped(postgres):
    postgres.stop()
    yield
    postgres.start()


@contextmanager
def sqlite_locked(site):
    with closing(sqlite3.connect(site.folder / "db.sqlite3", timeout=60, isolation_level=None)) as other:
        other.execute("begin immediate")
        yield


@pytest.mark.parametrize("database", ["postgres", "postgres-celery", "sqlite"])
def test_a_healthy_process_keeps_its_turn_and_stores_its_answer(request, make_site, provider, database):
    with ExitStack() as stack:
        if database != "sqlite":
            service_address("AGORA_TEST_POSTGRES_URL")
            postgres = stack.enter_context(services.Postgres())
            redis_url = request.getfixturevalue("redis_url") if "celery" in database else None
            agent = {"MODEL": provider.model(), "RUNNER": "celery" if redis_url else "local"}
            site = make_site(agent, database_url=postgres.url, redis_url=redis_url)
            if redis_url:
                site.worker(wait=False)
            outage = postgres_stopped(postgres)
        else:
            site = make_site({"MODEL": provider.model()})
            outage = sqlite_locked(site)
        first, second = site.serve(wait=False), site.serve(wait=False)
        site.wait_ready()
        here, there = first.client(), second.client()
        turn = Stream.send(here, "[[chunks=120 delay=0.2]]").read_until(" 5 ")
        elsewhere = Stream.rejoin(there, turn.run_id).read_until(" 5 ")

        with outage:
            # At least 23 s, by the model's pace.
            turn.read_until(" 120 ")
            assert there.get(f"threads/{turn.thread_id}").status_code == (
                200 if database == "sqlite" else 503
            )

        there.get(f"threads/{turn.thread_id}").raise_for_status()
        for reader in (turn, elsewhere):
            assert (reader.read_to_end().text, reader.kinds[-1]) == (counted_to(120), "done")
        thread = there.get(f"threads/{turn.thread_id}").json()
        assert (contents(thread)[1], thread["messages"][1].get("status")) == (counted_to(120), None)


def test_a_turn_keeps_its_lease_while_the_hosts_pool_is_used_up(make_site, provider, postgres_url):
    site = make_site(
        {"MODEL": provider.model()},
        database_url=postgres_url,
        settings_code='DATABASES["default"]["OPTIONS"] = {"pool": {"min_size": 1}}',
        urls="""
            from django.db import connection
            urlpatterns += [path("slow", lambda request: connection.cursor().execute("select pg_sleep(600)"))]
        """,
    )
    server = site.serve()
    Stream.send(server.client(), "[[chunks=3 hold=1]]").read_until("1 ")
    sleeping = "select 1 from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'"
    with suppress(httpx.ReadTimeout):
        server.client().get(f"{server.url}/slow", timeout=httpx.Timeout(90, read=0.1))
    wait_until(lambda: site.sql(sleeping), 90, "the slow view to take the pool's one connection")

    site.sql("update agora_agent_run set lapses = 1")

    assert wait_until(lambda: site.sql("select 1 from agora_agent_run where lapses = 0"), 90, "a renewal")


def test_cancel_from_another_process_frees_a_turn_that_waits_for_a_bucket(make_site, provider):
    with buckets.S3() as bucket:
        agent = {"MODEL": provider.model(DELIVERY="inline"), "ATTACHMENTS": {}}
        site = make_site(agent, s3_options=bucket.options)
        first, second = site.serve(wait=False), site.serve("uvicorn", wait=False)
        site.wait_ready()
        here, there = first.client(), second.client()
        uploads = [there.post("attachments", files={"file": (f"{n}.png", drawn.png())}) for n in range(10)]
        files = [{"mediaId": upload.json()["mediaId"]} for upload in uploads]
        held = []
        bucket.hangs = lambda asked: held.append(asked) or True
        turn = Stream.send(here, "Look", attachments=files)
        wait_until(lambda: held, 90)

        assert there.post(f"chat/{turn.run_id}/cancel").json() == {"aborted": True}

        assert (turn.read_to_end().kinds[-2:], provider.requests) == (["cancelled", "done"], [])
        again = Stream.send(here, "[[say=Free]]", threadId=turn.thread_id, replaceFrom=turn.run_id)
        assert again.read_to_end().text == "Free"
