"""Reading documents beside markitdown, and how the cost grows with a file.

The documents are those in the folders that AGORA_DOCUMENTS and AGORA_SAMPLES name, and a drawn report.
markitdown is installed into an environment of its own, under .tools/.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from agora_agent import DEFAULT_CONTENT_TYPES
from agora_agent.documents import READABLE_TYPES, check_file, extract, in_worker
from agora_agent.errors import AgentError
from benchmarks.inputs import report_pdf, words
from benchmarks.results import Comparison, Figure, Result, in_turn, require
from benchmarks.rig import Rig, peer_python, timed
from tests.support import drawn, drawn_office

_PEER = "markitdown[docx,xlsx,xls,pptx,pdf,outlook]==0.1.9"
# The formats that markitdown has a converter for.
_SHARED = {".docx", ".xlsx", ".xls", ".pptx", ".pdf", ".msg", ".epub"}
# Stays up between rounds, as a worker does, so that neither side pays for its imports.
_PEER_PROGRAM = """
import json, sys, time
from markitdown import MarkItDown
reader = MarkItDown(enable_plugins=False)
for line in sys.stdin:
    started = time.perf_counter()
    try:
        text = reader.convert_local(line.rstrip("\\n")).text_content
    except Exception:
        text = None
    print(json.dumps([(time.perf_counter() - started) * 1000, text]), flush=True)
"""
# What markitdown writes of its own: picture links, comments, and pandas' names for what is empty.
_PEER_MARKUP = re.compile(r"!\[[^\]]*\]\([^)]*\)|<!--.*?-->|Unnamed: \d+|\bNa[NT]\b|^#+ Notes:", re.MULTILINE)
# Reads one file in a new interpreter, which stands for the worker or the web process.
_MEMORY_PROGRAM = """
import re, sys
from pathlib import Path
from agora_agent.documents.workers import process
from benchmarks.extraction import read
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024
process.is_serving, before = sys.argv[2] == "worker", peak()
read(Path(sys.argv[1]))
print(peak() - before)
"""

Reading = tuple[float, str | None]


def row(rig: Rig) -> Iterator[Result]:
    in_worker(os.getpid)
    yield from _beside_markitdown(rig)
    yield from _growth(rig, "pages of PDF", ".pdf", rig.size(60, quick=2), _pdf)
    yield from _growth(rig, "paragraphs of Word", ".docx", rig.size(2000, quick=20), _docx)
    yield from _growth(rig, "rows of Excel", ".xlsx", rig.size(5000, quick=20), _xlsx)
    yield from _growth(rig, "lines of log", ".log", rig.size(25_000, quick=20), _log)


def read(path: Path) -> Reading:
    """The quick check and the extraction, each through a worker."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def both() -> Path:
            checked = check_file(
                path,
                folder,
                name=path.name,
                declared_type="",
                allowed=DEFAULT_CONTENT_TYPES,
                convertible=(),
                readable=READABLE_TYPES,
            )
            encoding = checked.facts.text_encoding
            return extract(path, folder, content_type=checked.content_type, encoding=encoding).text.path

        try:
            milliseconds, text = timed(both)
        except AgentError:
            return 0, None
        with text.open(encoding="utf-8") as file:
            return milliseconds, file.read(2_000_000)


def _beside_markitdown(rig: Rig) -> Iterator[Result]:
    report = rig.folder() / "report.pdf"
    report.write_bytes(rig.size(report_pdf(), quick=_pdf(1)))
    folders = filter(None, map(os.environ.get, ["AGORA_DOCUMENTS", "AGORA_SAMPLES"]))
    public = sorted(path for folder in folders for path in Path(folder).iterdir() if path.suffix in _SHARED)
    command = [peer_python("markitdown", _PEER), "-c", _PEER_PROGRAM]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def theirs(path: Path) -> Reading:
            print(path.absolute(), file=peer.stdin, flush=True)
            return tuple(json.loads(peer.stdout.readline()))

        texts = {path: (read(path)[1], theirs(path)[1]) for path in [report, *public]}
        texts = {path: pair for path, pair in texts.items() if all(pair)}
        require(report in texts, "One side could not read the report.")
        sides = [lambda side=side: {path: side(path)[0] for path in texts} for side in (read, theirs)]
        rounds = in_turn(rig.size(5, quick=1), *sides)
    for what, target, paths in (
        ("documents", 10, list(texts)),
        ("of them that are not PDFs", 16, [path for path in texts if path.suffix != ".pdf"]),
    ):
        if paths:
            times = [[sum(each[path] for path in paths) for each in side] for side in rounds]
            yield Comparison(f"Read {len(paths)} {what}, beside markitdown", *times, "ms", target)
    found = [(_words(ours), _words(_PEER_MARKUP.sub(" ", theirs))) for ours, theirs in texts.values()]
    total = sum(len(theirs) for _, theirs in found)
    yield Figure(
        "Distinct words in them, against markitdown's", sum(len(o) for o, _ in found), "", at_least=total
    )
    yield Figure("Its words that are among ours", 100 * sum(len(o & t) for o, t in found) / total, "%")


def _growth(rig: Rig, unit: str, suffix: str, usual: int, make: Callable[[int], bytes]) -> Iterator[Result]:
    large, small = paths = [rig.folder() / f"{count}{suffix}" for count in (10 * usual, usual)]
    for path in paths:
        path.write_bytes(make(int(path.stem)))
    readings = in_turn(rig.size(3, quick=1), partial(read, large), partial(read, small))
    require(all(text for side in readings for _, text in side), f"The {unit} were not read.")
    times = [[milliseconds for milliseconds, _ in side] for side in readings]
    yield Comparison(f"Read {10 * usual:,} {unit}, against a tenth", *times, "ms", time_at_most=12)
    bound = 12 * _grown(small, "worker")
    yield Figure(
        "The worker's growth; the bound is 12 times the tenth's", _grown(large, "worker"), "MB", bound
    )
    yield Figure("The web process's growth", _grown(large, "web"), "MB", at_most=50)


def _grown(path: Path, process: str) -> float:
    return float(subprocess.check_output([sys.executable, "-c", _MEMORY_PROGRAM, path, process]))


def _pdf(pages: int) -> bytes:
    return drawn.pdf(["\n".join(words(12, 45 * page + line) for line in range(45)) for page in range(pages)])


def _docx(paragraphs: int) -> bytes:
    body = "".join(f"<w:p>{drawn_office.run(words(40, number))}</w:p>" for number in range(paragraphs))
    return drawn_office.edited(drawn_office.word(), "word/document.xml", "<w:body>", f"<w:body>{body}")


def _xlsx(count: int) -> bytes:
    rows = ([words(3, n), n, (n / 7, "0.00"), (45_000 + n % 900, "dd/mm/yyyy")] for n in range(count))
    return drawn_office.excel({"Orders": [["item", "number", "price", "day"], *rows]})


def _log(lines: int) -> bytes:
    return "".join(
        f"12:00:{line % 60:02} INFO café {words(10, line % 999)}\n" for line in range(lines)
    ).encode()


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))
