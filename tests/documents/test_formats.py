import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import agora_agent
from agora_agent.documents import formats

NEW_READER = """
import zipfile

from agora_agent.documents.blocks import Paragraph, Parsed, Part
from agora_agent.documents.formats import Format

FORMATS = [
    Format("application/x-ledger", "ledger", signature=rb".{4}LEDGER"),
    Format("application/x-ledgers", "ledgers", zip_entry="ledgers/"),
    Format("text/x-journal", "journal"),
]


def read(source):
    return Parsed([Part([Paragraph(f"Read as {source.content_type}")])])
"""
PROGRAM = """
import sys
from agora_agent import documents

assert "application/x-ledger" in documents.DEFAULT_ACCEPTED_TYPES
for name in sys.argv[1:]:
    with documents.open(name) as document:
        print(document.text.strip())
assert not {"agora_agent.documents.readers.docx", "lxml", "pypdfium2"} & set(sys.modules)
"""


def test_one_new_module_makes_a_format_accepted_detected_and_read(tmp_path):
    package = shutil.copytree(
        Path(agora_agent.__file__).parent, tmp_path / "agora_agent", ignore=shutil.ignore_patterns("static")
    )
    (package / "documents/readers/ledger.py").write_text(NEW_READER)
    (tmp_path / "unnamed").write_bytes(b"\0\n\2\3LEDGER\0")
    (tmp_path / "a.journal").write_text("one")
    with zipfile.ZipFile(tmp_path / "a.ledgers", "w") as archive:
        archive.writestr("ledgers/one", "1")

    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, "unnamed", "a.ledgers", "a.journal"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )

    assert done.stdout.splitlines() == [
        "Read as application/x-ledger",
        "Read as application/x-ledgers",
        "Read as text/x-journal",
    ], done.stderr
    assert done.returncode == 0, done.stderr


def test_no_type_or_extension_is_declared_twice():
    names = [name for each in formats.FORMATS for name in (each.content_type, *each.extensions.split())]
    assert len(names) == len(set(names))


def test_django_starts_without_the_readers_and_the_code_that_builds_tables():
    script = "import django, sys; django.setup(); import agora_agent.urls; print(*sys.modules)"
    environment = {**os.environ, "DJANGO_SETTINGS_MODULE": "tests.settings"}
    loaded = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()
    inner = {name.removeprefix("agora_agent.documents.") for name in loaded}
    light = {"readers.markdown", "readers.symbols", "tables.facts", "tables.results"}
    assert "formats" in inner
    assert {name for name in inner if name.startswith(("readers.", "tables."))} <= light
