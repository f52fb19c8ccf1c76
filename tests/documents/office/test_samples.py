"""Files that real programs saved."""

import csv
import os
from pathlib import Path

import pytest


def folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} names no folder")
    return Path(os.environ[variable])


def test_each_public_document_gives_its_words(read):
    documents = folder("AGORA_DOCUMENTS")
    rows = list(csv.DictReader((documents / "MANIFEST.tsv").read_text().splitlines(), delimiter="\t"))

    assert rows
    for row in rows:
        result = read((documents / row["file"]).read_bytes(), row["file"])
        assert row["the_model_must_get"] in result.text, row["file"]
        has_arrows = row["file"] == "textbox.docx"
        assert ["arrows" in each for each in result.omissions] == [True] * has_arrows, row["file"]


def test_one_presentation_has_the_same_table_in_three_formats(read):
    documents = folder("AGORA_DOCUMENTS")
    for name in ("powerpoint_sample.pptx", "legacy_sample.ppt", "odf_presentation_01.odp"):
        result = read((documents / name).read_bytes(), name)
        assert "| R2 |  |  | True | False |  |  |" in result.text, name
        assert [section.number for section in result.contents.sections] == [1, 2, 3]


def test_tracked_changes(read):
    text = read((folder("AGORA_FAILING") / "tracked_changes.docx").read_bytes()).text

    assert "[deleted by a: DELETED900][inserted by a: INSERTED750]" in text
    assert all(word in text for word in ("HEADERTEXT", "FOOTERTEXT", "COMMENTTEXT"))


def test_number_formats(read):
    text = read((folder("AGORA_FAILING") / "formats.xlsx").read_bytes()).text

    assert all(word in text for word in ("Q3 Sales", "2026-03-04", "12.5%", "00501", "=D4*2", "is hidden"))
