"""The cause of each thing that a soak run found, without the load."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import boto3
from django.db import connection

from agora_agent.chat import drain


def test_a_read_shows_a_message_once_whenever_it_leaves_the_queue(host, alice):
    may_answer = threading.Event()
    host.script(lambda request: may_answer.wait(60) and "Yes.")

    def read_while_the_queue_moves(thread_id, *, before_query):
        queries = itertools.count()

        def move_queue(execute, *arguments):
            if next(queries) == before_query:
                may_answer.set()
                assert drain(timeout=60)
            return execute(*arguments)

        with connection.execute_wrapper(move_queue):
            return alice.thread(thread_id)

    for query in itertools.count():
        may_answer.clear()
        thread_id = alice.try_send("First", mode="queue").json()["threadId"]
        assert alice.try_send("Second", thread=thread_id).status_code == 202
        thread = read_while_the_queue_moves(thread_id, before_query=query)
        moved = may_answer.is_set()
        may_answer.set()
        shown = [message["content"] for message in thread["messages"] + thread["queue"]["items"]]
        assert shown.count("Second") == 1, f"moved before query {query}"
        if not moved:
            break
    assert query > 2


def test_a_burst_of_first_requests_builds_one_boto3_session(host, alice, monkeypatch):
    """One for each kept a new process busy for as long as it took to build them all."""
    host.attachments(RESUMABLE=True, DIRECT=True)
    # Signing calls nothing, so no bucket has to be there.
    host.bucket({"bucket_name": "any", "endpoint_url": "http://127.0.0.1:1", "region_name": "us-east-1"})
    sessions, second_session = [], threading.Event()

    class SlowSession(boto3.Session):
        def __init__(self, **options):
            sessions.append(self)
            second_session.set() if len(sessions) > 1 else second_session.wait(1)
            super().__init__(**options)

    def open_direct_upload(person):
        with closing(connection):
            wanted = {"filename": "a.png", "contentType": "image/png", "size": 9, "direct": True}
            return person.post("attachments/uploads", wanted).json()["direct"]["url"]

    monkeypatch.setattr(boto3, "Session", SlowSession)
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(open_direct_upload, [alice.twin() for _ in range(6)]))) == 6
    assert len(sessions) == 1
