"""A thread that `FILES` gives 1,000 prepared files on S3: its searches, and its first token."""

import json
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.results import Comparison, Figure, Result, in_turn, require
from benchmarks.rig import Connection, Rig, inside, settle
from tests.support import sse
from tests.support.provider import Provider


def row(rig: Rig) -> Iterator[Result]:
    count, pages, rounds, warm_up = rig.size((1000, 50, 41, 5), quick=(12, 2, 2, 1))
    with (
        Provider(enforce=False) as provider,
        rig.site(on_s3=True, MODEL=provider.model(), FILES="benchmarks.in_site.library.files_of") as site,
    ):
        token = site.token()
        ((owner_id,),) = site.sql("select cast(id as text) from auth_user")
        inside(site, "library.seed", owner_id, count, pages)
        found = inside(site, "library.searches", count, 10, rounds)
        yield Comparison(f"A search of {count:,} files, beside 10", *found["times"], "ms", time_at_most=5)
        yield Figure("Bucket requests for it in a new process", found["cold"], "", at_most=40)
        yield Figure("Bucket requests of a turn that calls no tool", found["plain"], "", at_most=0)
        threads = [inside(site, "library.threads", owner_id, rounds + warm_up, files) for files in (count, 0)]
        with Connection(site.serve("gunicorn"), token) as connection:
            sides = [partial(_first_token, connection, iter(ids)) for ids in threads]
            in_turn(warm_up, *sides)
            times = in_turn(rounds, *sides)
        listed = sum("policy-0.pdf" in request.text for request in provider.requests)
        require(listed == rounds + warm_up, "The model was not told of the files.")
        yield Comparison(f"First token with {count:,} files, beside none", *times, "ms", time_at_most=2)


def _first_token(connection: Connection, thread_ids: Iterator[str]) -> float:
    body = json.dumps({"threadId": next(thread_ids), "message": "Hello"}).encode()
    settle()
    started = time.perf_counter()
    with connection.send("/agent/chat", body) as response:
        heard = [
            time.perf_counter() for frame in sse.parse(iter(response.read1, b"")) if frame.kind == "text"
        ]
    return (heard[0] - started) * 1000
