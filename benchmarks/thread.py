"""Reading a thread of 200 messages and 100 files on S3, beside DRF's nested serializers and itself."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from urllib.parse import urlsplit

import httpx

from benchmarks.inputs import conversation
from benchmarks.results import Comparison, Figure, Result, in_turn, require
from benchmarks.rig import Connection, Rig, inside, settle, timed

_TARGETS = {"gunicorn": 6, "uvicorn": 15}
_SIDES = ("ours", "baseline")
_WARM_UPS = 5


def row(rig: Rig) -> Iterator[Result]:
    length, page, first_reads, rereads = rig.size((200, 50, 7, 41), quick=(10, 4, 2, 2))
    with rig.site(on_s3=True) as site, httpx.Client(trust_env=False) as bucket:
        lengths = [2, 10 * length] + [length] * (first_reads + 1)
        short, long, warm, *unread = inside(site, "threads.seed", site.actor_id(), lengths)
        for kind, target in _TARGETS.items():
            server = site.serve(kind)
            with Connection(server, site.token()) as connection:
                read, said = partial(_read, connection), conversation(length)
                again = [partial(read, said, repeat(warm[side])) for side in _SIDES]
                for side in _SIDES:
                    _check_urls(bucket, connection.send(warm[side]).read())
                yield Comparison(f"Re-read a thread, {kind}", *_warmed(rereads, *again), "ms", target)
                first = [partial(read, said, iter([paths[side] for paths in unread])) for side in _SIDES]
                yield Comparison(f"First read of a thread, {kind}", *in_turn(first_reads, *first), "ms")

                with_html = partial(read, said, repeat(f"{warm['ours']}?html=1"))
                times = _warmed(rereads, with_html, again[0])
                yield Comparison(f"A read with HTML, against one without, {kind}", *times, "ms", None, 1.5)

                newest = [
                    partial(read, conversation(count)[-page:], repeat(f"{paths['ours']}?html=1&limit={page}"))
                    for paths, count in ((long, 10 * length), (warm, length))
                ]
                work = f"The newest {page} of {10 * length:,} messages, against those of {length}, {kind}"
                yield Comparison(work, *_warmed(rereads, *newest), "ms", time_at_most=1.5)
            server.close()
        few, many = inside(site, "threads.count_queries", site.token(), [short["ours"], warm["ours"]])
        yield Figure(f"Queries for {length} messages; the bound is those for 2", many, "", at_most=few)


def _warmed(rounds: int, *sides: Callable[[], float]) -> list[list[float]]:
    in_turn(_WARM_UPS, *sides)
    return in_turn(rounds, *sides)


def _read(connection: Connection, expected: list[dict[str, str]], paths: Iterator[str]) -> float:
    """Takes the next of `paths`."""
    path = next(paths)
    settle()
    milliseconds, body = timed(lambda: connection.send(path).read())
    messages = json.loads(body)["messages"]
    said = [{"role": each["role"], "content": each["content"]} for each in messages]
    require(said == expected, f"{path} did not give the messages that were asked for.")
    if "html=1" in path:
        require(all(each["content"] in each["html"] for each in messages[1::2]), f"{path} gave no HTML.")
    signed = {url for url in _urls(body) if "X-Amz-Signature=" in url}
    require(len(signed) == len(expected) // 2, f"{path} gave {len(signed)} signed URLs.")
    return milliseconds


def _urls(body: bytes) -> list[str]:
    files = [file for message in json.loads(body)["messages"] for file in message.get("attachments", ())]
    return [file.get("url") or file["file"] for file in files]


def _check_urls(bucket: httpx.Client, body: bytes) -> None:
    for url in _urls(body):
        key = urlsplit(url).path.split("/", 2)[2]
        require(bucket.get(url).text == key, f"The URL of {key} does not serve it.")
