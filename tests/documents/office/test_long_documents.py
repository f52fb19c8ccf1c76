"""A long Word document is read a stretch at a time."""

import io

import docx
import pytest

from agora_agent.documents import readers
from agora_agent.documents.blocks import Source
from agora_agent.documents.formats import DOCX
from agora_agent.documents.readers.office import package
from tests.corpus import HOME


def numbered():
    document, saved = docx.Document(), io.BytesIO()
    for number in range(1, 13):
        document.add_paragraph(f"Clause {number}", "List Number")
        document.add_table(1, 1).cell(0, 0).text = "Between " * 40
    document.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("data", "expected"),
    [(numbered, "12. Clause 12"), ((HOME / "files" / "lease.docx").read_bytes, "2. Keep no")],
    ids=["numbered by style", "lease"],
)
def test_it_reads_the_same_in_any_number_of_stretches(data, expected, tmp_path, monkeypatch):
    (tmp_path / "a.docx").write_bytes(data())

    def lines():
        (part,) = readers.read(Source(tmp_path / "a.docx", DOCX, tmp_path)).parts
        return [line.strip() for block in part.blocks for text in block.texts() for line in text.split("\n")]

    whole = lines()
    monkeypatch.setattr(package, "BATCH_BYTES", 700)
    assert lines() == whole
    assert any(line.startswith(expected) for line in whole)
