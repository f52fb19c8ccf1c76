"""Uploading a 200 KB PDF, beside a DRF viewset with a `FileField` and no checks.

The app reads each file's text after it has answered. That is timed apart, and ends before the next round.
"""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from django.test.client import BOUNDARY, MULTIPART_CONTENT

from benchmarks.inputs import report_pdf
from benchmarks.results import Comparison, Figure, Result, in_turn, require
from benchmarks.rig import Connection, Rig, inside, settle, timed
from tests.support.processes import wait_until
from tests.support.site import Site, WebServer

_CLIENTS = 4
# Each side's route, and its folder in the storage.
_FOLDERS = {"/agent/attachments": "agent-attachments", "/baseline/attachments": "baseline"}


def row(rig: Rig) -> Iterator[Result]:
    rounds, each = rig.size((9, 6), quick=(1, 2))
    pdf = report_pdf()
    head = 'Content-Disposition: form-data; name="file"; filename="a.pdf"\r\nContent-Type: application/pdf'
    body = f"--{BOUNDARY}\r\n{head}\r\n\r\n".encode() + pdf + f"\r\n--{BOUNDARY}--\r\n".encode()
    for storage in ("disk", "S3"):
        with rig.site(on_s3=storage == "S3") as site:
            server = site.serve("gunicorn", threads=_CLIENTS)
            reading: list[float] = []
            ours, baseline = (partial(_rate, server, site.token(), path, body, each) for path in _FOLDERS)
            sides = [partial(_then_read, ours, site, reading), baseline]
            in_turn(1, *sides)
            rates = in_turn(rounds, *sides)
            sent = (rounds + 1) * each * _CLIENTS
            for folder in _FOLDERS.values():
                sizes = inside(site, "objects.sizes", folder)
                stored = [size for key, size in sizes.items() if key.endswith(".pdf")]
                require(stored == [len(pdf)] * sent, f"{folder} does not hold {sent} whole files.")
            for rows in ("agora_agent_media where state = 'ready' and pages = 20", "baseline_attachment"):
                require(site.sql(f"select count(*) from {rows}") == [(sent,)], f"Not {sent} rows in {rows}.")
            yield Comparison(
                f"Upload a {len(pdf) // 1000} KB PDF to {storage}",
                *rates,
                "req/s",
                0.85 if storage == "disk" else 0.75,
            )
            yield Figure("Its text, read afterwards", median(reading) / (each * _CLIENTS), "ms a file")


def _then_read(upload: Callable[[], float], site: Site, reading: list[float]) -> float:
    rate = upload()
    texts = "select count(*) from agora_agent_rendition where kind = 'text' and state = 'ready'"
    all_read = f"select ({texts}) = count(*) from agora_agent_media"
    wait = partial(wait_until, lambda: site.sql(all_read) == [(True,)], 300, "the text", interval=0.25)
    reading.append(timed(wait)[0])
    settle()
    return rate


def _rate(server: WebServer, token: str, path: str, body: bytes, each: int) -> float:
    def upload(_client: int) -> None:
        with Connection(server, token) as connection:
            for _ in range(each):
                answer = json.loads(connection.send(path, body, MULTIPART_CONTENT).read())
                require(answer["name"] == "a.pdf", f"{path} answered {answer}.")

    with ThreadPoolExecutor(_CLIENTS) as clients:
        milliseconds, _ = timed(lambda: list(clients.map(upload, range(_CLIENTS))))
    return each * _CLIENTS * 1000 / milliseconds
