"""What four gunicorn processes and their file workers hold after ordinary use."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from benchmarks.inputs import photo, report_pdf, words
from benchmarks.results import Figure, Result
from benchmarks.rig import Rig
from tests.support import drawn_office
from tests.support.provider import Provider


def row(rig: Rig) -> Iterator[Result]:
    turns, idle_seconds = rig.size((18, 60), quick=(2, 0))
    files = {
        "photo.jpg": photo((4000, 3000)),
        "report.pdf": report_pdf(),
        "letter.docx": drawn_office.word(*(words(40, n) for n in range(200))),
        "orders.xlsx": drawn_office.excel(
            {"Orders": [["item", "sum"], *([words(2, n), n] for n in range(500))]}
        ),
    }
    with Provider(enforce=False) as provider, rig.site(MODEL=provider.model()) as site:
        server = site.serve("gunicorn", workers=4)
        # Each request on a new connection, so that all processes get some.
        client = server.client(headers={"Accept": "application/json", "Connection": "close"})

        def turn(_: int) -> None:
            uploads = [client.post("attachments", files={"file": each}) for each in files.items()]
            attachments = [{"mediaId": each.raise_for_status().json()["mediaId"]} for each in uploads]
            client.post("chat", json={"message": "Sum up.", "attachments": attachments}).raise_for_status()

        with ThreadPoolExecutor(6) as people:
            list(people.map(turn, range(turns)))
        yield Figure(f"Memory after {turns * len(files)} uploads and {turns} turns", _held(server.pid), "MB")
        time.sleep(idle_seconds)
        yield Figure("The same, a minute later", _held(server.pid), "MB", at_most=700)


def _held(pid: int) -> float:
    """With its descendants. A page that processes share is divided among them."""
    process = Path(f"/proc/{pid}")
    with suppress(FileNotFoundError, ProcessLookupError):
        own = re.findall(r"^Pss:\s*(\d+)", (process / "smaps_rollup").read_text(), re.MULTILINE)
        children = [child for each in process.glob("task/*/children") for child in each.read_text().split()]
        return sum(map(int, own)) / 1024 + sum(_held(int(child)) for child in children)
    return 0
