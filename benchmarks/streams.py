"""2,000 simultaneous streams on one uvicorn process. There is no pool to cap the app's connections."""

import json
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg

from benchmarks.results import Figure, Result
from benchmarks.rig import Connection, Rig
from tests.support import sse
from tests.support.provider import Provider
from tests.support.site import WebServer

_OTHER_CONNECTIONS = """
    select count(*) from pg_stat_activity
    where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()
"""


def row(rig: Rig) -> Iterator[Result]:
    count, words = rig.size((2000, 4), quick=(10, 2))
    # A turn has a socket to its reader and one to its model. The servers inherit this.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with (
        # Outermost, so that on an interrupt the server is gone before they are waited for.
        ThreadPoolExecutor(count) as clients,
        Provider(record=False, enforce=False) as provider,
        rig.site(pooled=False, MODEL=provider.model(TIMEOUT=900)) as site,
    ):
        stream = partial(_stream, site.serve("uvicorn"), site.token())
        stream(1)
        # Every answer pauses halfway until the last has begun, however fast the machine is.
        provider.hold(after=words // 2)
        with psycopg.connect(site.database_url, autocommit=True) as watcher:
            streams, peak = [clients.submit(stream, words) for _ in range(count)], 0
            while waiting := sum(not future.done() for future in streams):
                if provider.stats["active"] >= waiting:
                    provider.release()
                peak = max(peak, watcher.execute(_OTHER_CONNECTIONS).fetchall()[0][0])
                time.sleep(0.02)
        whole = "".join(f"{number} " for number in range(1, words + 1))
        stored = site.sql("select thread_id::text from agora_agent_message where content = %s", whole)
        received = {future.result() for future in streams}
        complete = sum((thread_id, whole) in received for (thread_id,) in stored)
        yield Figure("Streams open at once", provider.stats["max_overlap"], "", at_least=count)
        yield Figure("Streams received whole and stored", complete, "", at_least=count)
        yield Figure("Database connections at the peak", peak, "", at_most=20)


def _stream(server: WebServer, token: str, words: int) -> tuple[str, str] | None:
    """The thread's id and the answer, if the stream ended well."""
    body = json.dumps({"message": f"Count. [[chunks={words} delay=0.5]]"}).encode()
    with Connection(server, token) as connection, connection.send("/agent/chat", body) as response:
        frames = list(sse.parse([response.read()]))
    return (frames[0].data["threadId"], sse.answer_text(frames)) if frames[-1].kind == "done" else None
