"""A query reads its own files and nothing else, within limits, and its errors say what to try."""

import random
from decimal import Decimal

import pytest

from agora_agent.documents import queries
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


def test_arithmetic_is_exact(table, csv):
    assert table.rows("SELECT sum(amount), avg(qty), sum(qty) / count(*) FROM data") == [[0, 3.75, 3.75]]
    assert table.rows("SELECT sum(amount), avg(amount) FROM data WHERE false") == [[None, None]]
    assert table.rows("SELECT sum(amount) OVER (ORDER BY qty) FROM data") == [[0.1], [0.3], [0], [0]]
    assert csv("a,b\n1000000.10,1000000.00\n").rows("SELECT a - b, a * b * b > 0 FROM data") == [[0.1, True]]
    assert csv("a\n1.01\n1.02\n").rows("SELECT median(a) FROM data") == [[1.015]]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM data",
        "UPDATE data SET qty = 0",
        "DROP TABLE data",
        "CREATE TEMP TABLE t (a INT)",
        "SELECT 1; DELETE FROM data",
        "ATTACH '{new}' AS other",
        "COPY data TO '{other}' (use_tmp_file false)",
        "EXPORT DATABASE '{new}'",
        "SET enable_external_access = true",
        "LOAD '{other}'",
        "PRAGMA database_list",
        "SELECT * FROM duckdb_settings()",
        "SELECT * FROM '{other}'",
        "SELECT * FROM read_text('{other}')",
        "SELECT * FROM query('FROM read_csv(''{other}'')')",
        "SELECT * FROM glob('{other}*')",
        "SELECT * FROM enable_logging(storage = 'file', storage_path = '{new}')",
        "SELECT sleep_ms(100000)",
        "BEGIN",
        "",
        "SELECT '\0'",
        "SELECT '\ud800'",
    ],
)
def test_nothing_is_written_and_nothing_else_is_read(table, tmp_path, sql):
    (tmp_path / "other.csv").write_text("secret\n1\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    with pytest.raises(QueryError):
        table.ask(sql.format(other=tmp_path / "other.csv", new=tmp_path / "new"))

    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ("SELECT amout FROM data", '"amount" number'),
        ("SELECT count(*) FROM data WHERE \"nmae\" = 'Ann'", '"nmae" not found'),
        ("SELECT * FROM sales", 'Tables: "data"'),
        ("SELECT sum(name) FROM data", "Text is no number"),
        ("SELECT count(*) FROM data WHERE name > 5", "Text is no number"),
        ("SELEC 1", "syntax error"),
        ("SELECT " + "1 + " * 6000, "Shorten it"),
    ],
)
def test_an_error_says_what_to_try(table, sql, advice):
    with pytest.raises(QueryError) as raised:
        table.ask(sql)

    assert advice in str(raised.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sql",
    [
        COUNTING + "SELECT count(*) FROM n",
        "SELECT levenshtein(repeat(name, 200000), repeat('b', 600000)) FROM data",
        "SELECT list(repeat(name, 100000) || range) FROM data, range(100000)",
    ],
)
def test_a_query_stops_at_its_limit_even_inside_a_function_and_the_file_is_not_blamed(table, sql):
    with pytest.raises(QueryError, match=r"^The query (was stopped|needs too much memory)") as raised:
        table.ask(sql)

    assert "file" not in str(raised.value)
    assert table.rows("SELECT sum(qty) FROM data") == [[15]]


def test_quotation_marks_in_text_and_comments_are_left_alone(table):
    assert table.rows("SELECT 'it''s \"so\"', \"qty\" -- isn't\nFROM data LIMIT 1;") == [['it\'s "so"', 1]]


def test_a_long_result_is_cut_and_says_so(table):
    result = table.ask("SELECT range, repeat('x', 10) FROM range(1000000000)")

    assert (len(result.rows), result.has_more) == (200, True)
    assert "Only the first 200 rows" in result.as_text()
    assert len(result.as_text(max_chars=1000)) <= 1000
    assert "LIMIT and OFFSET" in result.as_text(max_chars=1000)


def test_cells_cannot_break_the_result_table(table):
    assert "| a\\|b<br>c | NULL |" in table.ask("SELECT 'a|b' || chr(10) || 'c', NULL").as_text()


def test_only_the_columns_that_were_read_are_remarked_on(csv):
    table = csv("a,b\n1.234,1\n2.345,2\n")

    assert "Ambiguous" in table.ask("SELECT sum(a) FROM data").as_text()
    assert table.ask("SELECT sum(b) FROM data").notes == ()


@pytest.mark.parametrize(
    ("condition", "found"),
    [
        ("name LIKE '%müller%'", ["Müller", "MÜLLER GmbH"]),
        ("name = 'иванов'", ["ИВАНОВ"]),
        ("name IN ('παππας')", ["ΠΑΠΠΑΣ", "Παππας"]),
        ("name LIKE 'ΠΑΠΠΑΣ%'", ["ΠΑΠΠΑΣ", "Παππας"]),
        ("name = 'straße'", ["Straße", "STRASSE"]),
        ("lower(name) IN ('strasse', 'x')", ["Straße", "STRASSE"]),
        ("name ILIKE '%' || 'AẞE'", ["Straße", "STRASSE"]),
        ("name IN (SELECT upper(name) FROM data WHERE n = 8)", ["Straße", "STRASSE"]),
        ("name = 'DİYARBAKIR' AND n = '10'", ["Diyarbakır"]),
        ("contains(name, 'bakir')", ["Diyarbakır"]),
        ("name = 'abc 12'", ["ＡＢＣ　１２"]),
        ("name LIKE 'ｍｕｌ%' OR name LIKE '％'", ["Muller"]),
        ("name = 'ガス'", ["ｶﾞｽ"]),
    ],
)
def test_text_matches_in_any_case(csv, condition, found):
    table = csv(
        "name,n\nMüller,1\nMÜLLER GmbH,2\nMuller,9\nИВАНОВ,4\nΠΑΠΠΑΣ,5\nΠαππας,6\n"
        "Straße,7\nSTRASSE,8\nDiyarbakır,10\nＡＢＣ　１２,11\nｶﾞｽ,12\n"
    )

    assert table.rows(f"SELECT name FROM data WHERE {condition}") == [[name] for name in found]


def test_matching_in_any_case_changes_no_cell_and_no_name(csv):
    table = csv("street,day,n\nStraße,2024-03-04,1\nSTRASSE,2024-03-05,2\nWeg,2024-03-04,4\n")

    joined = table.rows(
        "SELECT a.street, length(a.street), sum(b.n) AS total FROM data a JOIN data b ON a.street = b.street "
        "WHERE a.day = '2024-03-04' GROUP BY ALL HAVING total = 3 AND count(*) <> 1"
    )
    result = table.ask("SELECT count(*) FILTER (street <> 'strasse') FROM data")

    assert joined == [["Straße", 6, 3]]
    assert result.rows == ((1,),)
    assert "fold" not in result.columns[0]
    assert table.rows("SELECT * FROM (PIVOT data ON n IN (1) USING count(*) GROUP BY street) LIMIT 0") == []


def test_spellings_that_only_a_comparison_matches_are_pointed_out_where_rows_are_grouped_or_joined(csv):
    table = csv("street,town\nStraße,Gießen\nSTRASSE,Ulm\n")

    assert '"STRASSE" and "Straße" match' in table.checks("SELECT count(DISTINCT street) FROM data")
    assert "STRASSE" in table.checks("SELECT count(*) FROM data a JOIN data b USING (street)")
    assert table.checks("SELECT town, count(*) FROM data GROUP BY 1") == ""
    assert table.checks("SELECT street FROM data") == ""


def test_one_query_joins_files(csv):
    orders = csv("customer,amount\n1,40\n2,25\n1,10\n", "orders.csv").document
    people = csv("customer,region\n1,North\n2,South\n", 'it\'s "new".csv').document
    name = people.name.replace('"', '""')

    sql = f'SELECT region, sum(amount) FROM data NATURAL JOIN "{name}" GROUP BY 1 ORDER BY 1'

    assert queries.query([orders, people], sql, main=orders).rows == (("North", 50), ("South", 25))


def test_a_table_of_many_batches_keeps_its_rows_together(csv):
    table = csv("n,twice,word\n" + "".join(f"{n},{n * 2}.50,w{n % 7}\n" for n in range(60_000)))

    assert table.rows(
        "SELECT count(*), max(_row) FROM data WHERE twice = n * 2 + 0.5 AND word = 'w' || n % 7"
    ) == [[60_000, 60_001]]


def test_lines_are_numbered_as_they_are_read(csv):
    log = csv("ok\n\nERROR one\r\nok\nerror two", "app.log")

    assert log.rows("SELECT * FROM lines WHERE text LIKE 'error%'") == [
        ["app.log", None, 3, "ERROR one"],
        ["app.log", None, 5, "error two"],
    ]
    assert log.rows("SELECT count(*) FROM lines") == [[5]]


def test_a_table_with_every_wide_and_narrow_form_can_be_compared(csv):
    forms = "".join(map(chr, range(0xFF01, 0xFFA0)))

    assert csv(f"word,n\n{forms},1\nx,2\n").rows(f"SELECT n FROM data WHERE word = '{forms}'") == [[1]]
