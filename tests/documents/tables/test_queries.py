"""A query reads its own file and nothing else, within limits, and its errors say what to try."""

import random
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from agora_agent.documents.tables import QueryError

COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture
def table(csv):
    return csv("name,amount,qty\nAnn,0.10,1\nBob,0.20,2\nCy,-0.30,5\nDee,,7\n")


def test_money_adds_up_to_the_cent(csv):
    draw = random.Random(3)
    amounts = [Decimal(draw.randint(-(10**8), 10**8)) / 100 for _ in range(5000)]

    table = csv("amount\n" + "\n".join(map(str, amounts)))

    assert Decimal(str(table.tables[0].columns[0].total)) == sum(amounts)
    assert Decimal(str(table.rows("SELECT sum(amount) FROM data")[0][0])) == sum(amounts)


def test_arithmetic_shows_no_noise(table, csv):
    assert table.rows("SELECT sum(amount), avg(qty), sum(qty), total(amount) FROM data") == [[0, 3.75, 15, 0]]
    assert table.rows("SELECT sum(amount) FROM data WHERE qty > 6") == [[None]]
    assert table.rows("SELECT sum(amount), avg(amount) FROM data WHERE 0") == [[None, None]]
    assert table.rows("SELECT amount * 3 FROM data LIMIT 1") == [[0.3]]
    assert csv("a,b\n1000000.10,1000000.00\n").rows("SELECT a - b, 1.0 / b / 1e3 FROM data") == [[0.1, 1e-09]]


def test_sums_work_over_windows(table):
    assert table.rows("SELECT sum(amount) OVER (ORDER BY qty) FROM data") == [[0.1], [0.3], [0], [0]]
    assert table.rows("SELECT sum(qty) FILTER (WHERE qty > 5) OVER (ORDER BY qty) FROM data")[2:] == [
        [None],
        [7],
    ]
    rows = table.rows("SELECT sum(amount) OVER (ORDER BY qty), avg(qty) OVER (ROWS 1 PRECEDING) FROM data")

    assert rows == [[0.1, 1], [0.3, 1.5], [0, 3.5], [0, 6]]
    assert table.rows("SELECT sum(qty) OVER (ROWS BETWEEN 1 PRECEDING AND 1 PRECEDING) FROM data") == [
        [None],
        [1],
        [2],
        [5],
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM data",
        "UPDATE data SET qty = 0",
        "DROP TABLE data",
        "CREATE TEMP TABLE t (a)",
        "WITH t AS (SELECT 1) INSERT INTO data (qty) SELECT * FROM t",
        "SELECT 1; DELETE FROM data",
        "ATTACH '{other}' AS other",
        "VACUUM INTO '{new}'",
        "PRAGMA database_list",
        "SELECT * FROM pragma_database_list",
        "SELECT load_extension('{other}')",
        "SELECT readfile('{other}')",
        "BEGIN",
        "",
        "SELECT '\0'",
        "SELECT '\ud800'",
    ],
)
def test_nothing_is_written_and_nothing_else_is_read(table, tmp_path, sql):
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE secret (a)")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    with pytest.raises(QueryError):
        table.ask(sql.format(other=tmp_path / "other", new=tmp_path / "new"))

    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ("SELECT amout FROM data", '"amount" number'),
        ("SELECT count(*) FROM data WHERE \"nmae\" = 'Ann'", "no such column: nmae"),
        ("SELECT * FROM sales", 'Tables: "data"'),
        ("SELECT sum(name) FROM data", 'tried to add "Ann"'),
        ("SELECT year(name) FROM data", "strftime"),
        ("SELEC 1", "syntax error"),
        ("SELECT zeroblob(1000000000)", "too big"),
        (COUNTING + "SELECT count(*) FROM n", "more than 0.05 seconds"),
        ("SELECT " + "1 + " * 6000, "Shorten it"),
    ],
)
def test_an_error_says_what_to_try(table, sql, advice):
    with pytest.raises(QueryError) as raised:
        table.ask(sql, seconds=0.05)

    assert advice in str(raised.value)


def test_quotation_marks_in_text_and_comments_are_left_alone(table):
    assert table.rows("SELECT 'it''s \"so\"', \"qty\" -- isn't\nFROM data LIMIT 1;") == [['it\'s "so"', 1]]


def test_a_long_result_is_cut_and_says_so(table):
    result = table.ask(COUNTING + "SELECT i, printf('%.*c', 100, 'x') FROM n", max_rows=50)

    assert (len(result.rows), result.has_more) == (50, True)
    assert "Only the first 50 rows" in result.as_text()
    assert len(result.as_text(max_chars=1000)) <= 1000
    assert "LIMIT and OFFSET" in result.as_text(max_chars=1000)


def test_cells_cannot_break_the_result_table(table):
    assert "| a\\|b<br>c | NULL |" in table.ask("SELECT 'a|b' || char(10) || 'c', NULL").as_text()


def test_dividing_integers_is_pointed_out(table):
    assert "drops the fraction" in table.ask("SELECT sum(qty) / count(*) FROM data").as_text()
    assert table.ask("SELECT 1.0 * sum(qty) / count(*) FROM data").notes == ()


def test_only_the_columns_that_were_read_are_remarked_on(csv):
    table = csv("a,b\n1.234,1\n2.345,2\n")

    assert "Ambiguous" in table.ask("SELECT sum(a) FROM data").as_text()
    assert table.ask("SELECT sum(b) FROM data").notes == ()
