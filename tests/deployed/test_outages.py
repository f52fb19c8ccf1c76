"""A real database that goes away for longer than a lease, while a turn streams and its thread is read."""

import sqlite3
from contextlib import ExitStack, closing, contextmanager

import pytest

from tests.deployed.streams import Stream, contents, counted_to
from tests.support import services
from tests.support.fixtures import service_address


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


@pytest.mark.parametrize("database", ["postgres", "sqlite"])
def test_a_healthy_process_keeps_its_turn_and_stores_its_answer(make_site, provider, database):
    with ExitStack() as stack:
        if database == "postgres":
            service_address("AGORA_TEST_POSTGRES_URL")
            postgres = stack.enter_context(services.Postgres())
            site = make_site({"MODEL": provider.model()}, database_url=postgres.url)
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
