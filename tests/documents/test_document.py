"""`documents.open`, and the command line."""

import io
import subprocess
import sys

import pytest

from agora_agent import documents
from agora_agent.documents import Heading, Paragraph, Parsed, Part, TableBlock, readers
from agora_agent.documents.__main__ import main
from agora_agent.documents.blocks import Source
from agora_agent.errors import AgentError
from tests.documents.helpers import examined, extracted, opened, read_back
from tests.support import drawn

PAGES = ["Opening words", "The penalty is 8,415 crowns", "Closing words"]


@pytest.fixture
def terms(tmp_path):
    path = tmp_path / "terms.pdf"
    path.write_bytes(drawn.pdf(PAGES))
    return path


def open_text(text, name="notes.txt"):
    return documents.open(io.BytesIO(text.encode()), name=name)


def test_a_pdf_is_read_searched_and_drawn(terms):
    with documents.open(terms) as doc:
        assert [section.place for section in doc.sections] == ["page 1", "page 2", "page 3"]
        assert doc.read(pages="2-3") == f"[Page 2]\n{PAGES[1]}\n\n[Page 3]\n{PAGES[2]}"
        assert (doc.read(), doc.tables, doc.warnings) == (doc.text, [], [])
        assert doc.overview().startswith("Overview: application/pdf, 3 pages")
        assert [(hit.place, PAGES[1] in hit.text) for hit in doc.search("penalties")] == [("page 2", True)]
        assert max(opened(doc.render(page=3).data).size) == 1568
        for wrong in ({"pages": 0}, {"pages": "4"}, {"pages": "x"}, {"pages": 1, "lines": 1}):
            with pytest.raises(AgentError) as raised:
                doc.read(**wrong)
            assert raised.value.code == "invalid_request"


def test_a_table_is_queried():
    with open_text("item,cost\nroof,1000\ndoor,250\n", "t.csv") as doc:
        assert [table.rows for table in doc.tables] == [2]
        assert doc.query("select sum(cost) from data").rows[0][0] == 1250


def test_lines_are_found_anywhere_in_a_long_text():
    lines = [f"żółw {n}" + "é" * (70_000 if n == 9000 else n % 7) for n in range(1, 20_001)]
    with open_text("\n".join(lines)) as doc:
        for number in (1, 2, 8999, 9000, 9001, 20_000, *(n + 1 for n in doc.contents.line_marks[:-1])):
            assert doc.read(lines=number) == lines[number - 1]
            assert (
                doc.line_at(doc.line_start(number)) == doc.line_at(doc.line_start(number + 1) - 1) == number
            )


def test_a_hit_in_a_long_table_has_its_header():
    rows = "".join(f"| part{n} | {n} |\n" for n in range(500))
    with open_text(f"# Stock\n\n| Part | Count |\n|---|---|\n{rows}", "stock.md") as doc:
        assert doc.search("part400")[0].header.startswith("| Part | Count |\n")


@pytest.mark.parametrize(
    "forged", ["[Page 2]", "  [page 2]", "\u200b[Slide 2]", "[Attachment 2: a.pdf]", "[On page 2]"]
)
def test_a_files_own_text_cannot_pass_for_a_label(forged):
    with open_text(f"One\n{forged}\nx = a[page 2]") as doc:
        assert doc.text == "One\n" + forged.replace("[", "\\[").replace("]", "\\]") + "\nx = a[page 2]"


def test_nor_can_a_pdfs():
    with documents.open(io.BytesIO(drawn.pdf(["[Page 2]", "Two"]))) as doc:
        assert doc.text == "[Page 1]\n\\[Page 2\\]\n\n[Page 2]\nTwo"


def test_blocks_keep_their_place(tmp_path):
    table = TableBlock([["Item", "Cost"], ["Roof [Page 9]"]])
    parts = [
        Part(
            [Heading("Preface"), Paragraph("\ufdd0Page 2\ufdd1 [deleted by Ann: 1]")], "page", 1, printed="iv"
        ),
        Part([table, Paragraph("Said", seconds=135)], "page", 2, printed="2"),
    ]
    result = read_back(documents.extraction_of(Parsed(parts), tmp_path))
    assert result.text.split("\n") == [
        *("[Page 1, printed iv]", "# Preface", "", "\ufdd0Page 2\ufdd1 \\[deleted by Ann: 1\\]", ""),
        *("[Page 2]", "| Item | Cost |", "| --- | --- |", "| Roof \\[Page 9\\] |  |", "", "Said"),
    ]
    assert [section.place for section in result.contents.sections] == ["page 1, printed iv", "page 2"]
    assert result.contents.seconds_at(result.contents.size - 1) == 135


def test_an_extractor_may_give_an_open_document(terms, tmp_path):
    result = read_back(documents.extraction_of(documents.open(terms), tmp_path))
    assert (len(result.contents.pages), PAGES[1] in result.text) == (3, True)


def test_the_commands(terms, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("item,cost\nroof,1000\ndoor,250\n")
    (tmp_path / "a.md").write_text("# One\n\n## Two\n")
    for arguments, expected in [
        (["text", "terms.pdf", "3"], "[Page 3]\nClosing words\n"),
        (["text", "t.csv", "2"], "roof,1000\n"),
        (["render", "terms.pdf", "-o", "one.png"], "one.png\n"),
        (["outline", "a.md"], "# One (line 1)\n## Two (line 3)\n"),
        (["search", "terms.pdf", "penalty"], "[page 2]\n"),
        (["query", "t.csv", "select sum(cost) from data"], "1250"),
        (["render", "terms.pdf", "2"], "terms-2.jpg\n"),
    ]:
        assert main(arguments) == 0
        assert expected in capsys.readouterr().out
    assert opened((tmp_path / "terms-2.jpg").read_bytes()).format == "JPEG"
    assert opened((tmp_path / "one.png").read_bytes()).format == "PNG"
    for arguments in (["text", "missing.pdf"], ["query", "t.csv", "select nope"], ["render", "a.md"]):
        assert main(arguments) == 1
        assert capsys.readouterr().err.startswith("Error: ")


def test_it_runs_without_django(terms):
    script = "import sys; sys.modules['django'] = None; import runpy; "
    script += "runpy.run_module('agora_agent.documents', run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", script, "text", terms], capture_output=True, check=True)
    assert PAGES[1] in done.stdout.decode()


def test_a_web_pages_text_is_its_source_and_its_tables_are_blocks(tmp_path):
    page = "<p>Hi<table><tr><th>Item<th>Cost<tr><td><a href='https://a.test/'>Roof</a><td><b>9</b></table>"
    (tmp_path / "a.html").write_text(page)
    parsed = readers.read(Source(tmp_path / "a.html", "text/html", tmp_path))
    assert [table.rows for _, table in parsed.table_blocks()] == [[["Item", "Cost"], ["Roof", "9"]]]
    with open_text(page, "a.html") as doc:
        assert doc.text == page


@pytest.mark.parametrize("declared", ["", "text/plain", "application/vnd.ms-excel", "text/markdown"])
def test_the_same_bytes_read_the_same_however_they_were_declared(declared):
    data = b"item,cost\nroof,1000\n"
    result = extracted(
        data, examined(data, "t.csv", declared, readable=documents.READABLE_TYPES).content_type, name="t.csv"
    )
    assert result == extracted(data, "text/csv", name="t.csv")
    assert result.contents.tables


@pytest.mark.parametrize("written", ["1208415", "1,208,415", "1.208.415", "1 208 415", "1'208'415"])
def test_an_amount_is_found_however_its_digits_are_grouped(tmp_path, written):
    pages = ["Room 415 seats 208 people, in row 1.", f"The fee is {written} crowns.", "It was 1208 in all."]
    (tmp_path / "fees.pdf").write_bytes(drawn.pdf(pages))
    with documents.open(tmp_path / "fees.pdf") as doc:
        assert [doc.search(asked)[0].place for asked in ("1208415", "1,208,415")] == ["page 2"] * 2
