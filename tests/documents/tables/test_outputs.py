"""A query's rows as a file or a chart."""

import io
import sys
import zipfile

import pytest
from PIL import Image

from agora_agent.documents import queries
from agora_agent.documents.tables import QueryError
from agora_agent.documents.tables.charts import draw_chart

TEXT = (
    'day,name,amount,paid,zip\n2024-03-04,=1+1,-10.50,TRUE,00501\n2024-03-05,"a;@SUM(A1)",2.25,FALSE,12345\n'
)


@pytest.fixture
def made(csv):
    document = csv(TEXT).document
    return lambda sql, **asked: queries.query([document], sql, main=document, **asked).outputs


def test_a_workbook_has_real_types_and_no_formula(made, csv):
    (output,) = made('SELECT *, 1 AS "=2+2" FROM data', save_as="../out.xlsx")

    sheet = zipfile.ZipFile(io.BytesIO(output.data)).read("xl/worksheets/sheet1.xml").decode()
    assert output.name == "out.xlsx"
    assert "<f>" not in sheet
    assert all(value in sheet for value in ("<v>45355</v>", "<v>-10.5</v>", 't="b"'))
    assert csv(output.data, output.name).rows()[0] == ["2024-03-04", "=1+1", -10.5, True, "00501", 1]


def test_a_csv_has_all_rows_and_no_formula(made):
    (output,) = made("SELECT name, amount FROM data, range(300) ORDER BY range, amount", save_as="out.csv")

    lines = output.data.decode("utf-8-sig").splitlines()
    assert (len(lines), lines[1], lines[2]) == (601, '"\'=1+1","-10.5"', '"a;@SUM(A1)","2.25"')


@pytest.mark.parametrize(
    ("sql", "asked", "said"),
    [
        ("FROM data", {"save_as": "out.exe"}, "result.xlsx"),
        ("SELECT repeat('x', 40000)", {"save_as": "out.xlsx"}, "as .csv"),
        ("SELECT amount, name FROM data", {"chart": "bar"}, "name does not"),
        ("SELECT name, amount FROM data", {"chart": "pie"}, "Draw bars"),
        ("SELECT range, 1 FROM range(500)", {"chart": "bar"}, "Group or filter"),
    ],
)
def test_what_cannot_be_made_says_why(made, sql, asked, said):
    with pytest.raises(QueryError, match=said):
        made(sql, **asked)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bar", "line", "scatter", "pie"])
def test_a_chart_is_drawn_from_its_rows(made, kind):
    first, second = (
        made(f'SELECT day, abs(amount) + {n} AS "$a$_" FROM data', chart=kind)[0] for n in (0, 9)
    )

    assert Image.open(io.BytesIO(first.data)).size == (1200, 720)
    assert first.data != second.data


@pytest.mark.slow
def test_labels_in_any_script_are_drawn_or_named(csv):
    def drawn(label):
        document = csv(f"name,n\n{label},1\n").document
        result = queries.query([document], "FROM data", main=document, chart="bar")
        return result.outputs[0].data, result.notes

    assert drawn("東京")[0] != drawn("大阪")[0]
    assert drawn("東京 Москва القاهرة")[1] == ()
    assert "no font for" in drawn("\U0010fff0")[1][0]


def test_a_site_without_the_extra_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)

    with pytest.raises(QueryError, match="cannot draw charts"):
        draw_chart("bar", ["a", "b"], [("x", 1)])
