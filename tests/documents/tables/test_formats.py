"""A table can be queried whatever file it stands in."""

import json
from email.message import EmailMessage

import duckdb
import pytest

from agora_agent import documents
from agora_agent.documents.blocks import Parsed, Part, TableBlock
from agora_agent.errors import AgentError
from tests.support import drawn_office as drawn

ROWS = [["Ref", "Amount"], ["A1", "47.5"], ["A2", "84"]]
RECORDS = [{"Ref": "A1", "Amount": 47.5}, {"Ref": "A2", "Amount": 84}]
CSV = "Ref,Amount\nA1,47.5\nA2,84\n"
HTML = "<table>" + "".join(f"<tr><td>{ref}</td><td>{amount}</td></tr>" for ref, amount in ROWS) + "</table>"
XML = (
    '<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet" '
    'xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet"><Worksheet ss:Name="S"><Table>'
    + "".join(
        f'<Row><Cell><Data ss:Type="String">{ref}</Data></Cell><Cell ss:Index="3">'
        f'<Data ss:Type="{"String" if amount.isalpha() else "Number"}">{amount}</Data></Cell></Row>'
        for ref, amount in ROWS
    )
    + "</Table></Worksheet></Workbook>"
)


def word():
    rows = ("".join(f"<w:tc><w:p>{drawn.run(cell)}</w:p></w:tc>" for cell in row) for row in ROWS)
    table = "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>"
    return drawn.edited(drawn.word(), "word/document.xml", "<w:body>", f"<w:body>{table}")


def mail(body, **attachments):
    message = EmailMessage()
    message["From"], message["Subject"] = "ann@example.com", "Figures"
    message.set_content(body, subtype="html")
    for name, data in attachments.items():
        message.add_attachment(data, "application", "octet-stream", filename=name.replace("_", "."))
    return bytes(message)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(RECORDS)),
        ("a.json", json.dumps({"count": 2, "result": {"items": RECORDS}})),
        ("a.jsonl", "\n".join(map(json.dumps, RECORDS))),
        ("a.html", f"<html><body>{HTML}</body></html>"),
        ("a.xls", f"<html><body>{HTML}</body></html>"),
        ("a.xls", HTML),
        ("a.xls", XML),
        ("a.xml", XML),
        ("a.xls", CSV.replace(",", "\t")),
        ("a.txt", CSV),
        ("a", CSV.replace(",", ";")),
        ("a.csv", '"Ref","Tags","Amount"\n"A1","x;y;z",47.5\n"A2","x;y;z",84\n"A3","x;y;z"\n'),
        ("a.md", "# Costs\n\n| Ref | Amount |\n|---|---|\n| A1 | 47.5 |\n| A2 | 84 |\n"),
        pytest.param("a.docx", word(), id="docx"),
        pytest.param("a.eml", mail(HTML), id="mail"),
        pytest.param(
            "a.eml", mail("<table><tr><td>A<td>B<tr><td>C<td>D</table>", b_csv=CSV.encode()), id="attached"
        ),
        pytest.param("a.eml", mail("Hello", b_eml=mail("Hello", c_docx=word())), id="nested"),
    ],
)
def test_a_sum_over_any_format(csv, name, content):
    assert csv(content, name).rows("SELECT sum(Amount), min(Ref) FROM data") == [[131.5, "A1"]]


def test_prose_and_logs_hold_no_table(csv):
    assert csv("Dear Ann, hello\nWell, yes\nBye, Bob\n", "a.txt").tables == []
    assert csv("12:00:01,123 INFO up\n12:00:02,456 INFO on\n12:00:03,789 WARN off\n", "a.log").tables == []


def test_records_keep_their_types_and_their_inner_fields(csv):
    records = [
        {"id": 2**63, "n": 1.234, "to": {"town": "Oslo"}, "ok": True},
        {"id": 1, "n": 2.345, "tags": ["a"]},
    ]

    table = csv(json.dumps(records), "a.json")

    assert table.rows() == [[str(2**63), 1.234, "Oslo", True, None], ["1", 2.345, None, None, '["a"]']]
    assert table.column("to.town") == ["Oslo", None]
    assert "Ambiguous" not in table.overview


def test_a_broken_line_of_records_is_named(csv):
    assert "from line 3" in csv('{"n": 1}\n{"n": 2}\n{"n": ', "a.jsonl").document.warnings[0]


def test_parquet(csv, tmp_path):
    rows = (
        "SELECT range AS n, 1.25::DECIMAL(9, 2) AS price, DATE '2024-03-04' AS day, '007' AS code "
        "FROM range(3)"
    )
    duckdb.execute(f"COPY ({rows}) TO '{tmp_path / 'made'}' (FORMAT parquet)")
    data = (tmp_path / "made").read_bytes()

    table = csv(data, "a.parquet")

    assert table.rows("SELECT sum(n * price), max(day), max(code) FROM data") == [[3.75, "2024-03-04", "007"]]
    assert "| 2 | 1.25 | 2024-03-04 | 007 |" in table.document.text
    with pytest.raises(AgentError, match="Parquet file is damaged"):
        csv(data[:-20], "a.parquet")


def test_a_table_that_runs_over_pages_is_one(tmp_path):
    blocks = [
        TableBlock(ROWS),
        TableBlock([ROWS[0], ["A3", "5"]]),
        TableBlock([["A4", "6"]], header_rows=0),
        TableBlock([["Name", "Age"], ["Ann", "31"]]),
    ]
    pages = Parsed([Part([block], "page", number) for number, block in enumerate(blocks, 1)])

    first, second = documents.extraction_of(pages, tmp_path).contents.tables

    assert (first["rows"], first["place"], second["name"]) == (4, "on page 1 to 3", "data_2")


def test_a_long_sheet_reads_the_same_in_every_part(csv):
    """Rows that are alike are taken whole, and others cell by cell."""
    rows = [
        [n, f"w{n % 9}" if n % 5 else "", (n * 1.005 - 900, "#,##0.00;(#,##0.00)")] for n in range(14_000)
    ]
    rows[9000][1] = "=1+1"

    book = csv(drawn.excel({"S": [["n", "word", "amount"], *rows]}), "a.xlsx")

    assert book.rows(
        "SELECT count(*), count(word) FROM data WHERE abs(amount - (n * 1.005 - 900)) < 1e-9"
    ) == [[14_000, 11_201]]
    for line in (
        "| 3 | 1 | w1 | (899.00) |",
        "| 7002 | 7000 |  | 6,135.00 |",
        "| 14001 | 13999 | w4 | 13,169.00 |",
    ):
        assert line in book.document.text


def test_a_small_workbook_that_repeats_a_long_cell_is_refused_early(csv):
    data = drawn.excel({"S": [["x" * 32_000]] * 17_000})

    with pytest.raises(AgentError, match=r"more than 1\d\d MB") as raised:
        csv(data, "a.xlsx")

    assert raised.value.code == "too_large"
