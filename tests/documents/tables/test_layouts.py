"""A table as people lay it out gives the same rows as a clean one, and what was skipped is said."""

import json
import random

import pytest

from agora_agent.documents.tables import Table, describe

HEADER = "item,region,amount,qty\n"
BODY = "Pens,North,10.50,3\nInk,North,20.25,4\nPaper,South,5.10,1\nTape,South,7.00,9\n"
NORTH, SOUTH = BODY[:37], BODY[37:]
ROWS = [
    ["Pens", "North", 10.5, 3],
    ["Ink", "North", 20.25, 4],
    ["Paper", "South", 5.1, 1],
    ["Tape", "South", 7, 9],
]
CLEAN = HEADER + BODY


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), ""),
        (CLEAN.replace(",", "\t"), ""),
        (CLEAN.replace(",", "|"), ""),
        (CLEAN.replace(",", ", "), ""),
        (CLEAN.replace("\n", ",\r\n"), ""),
        (CLEAN.replace("\n", "\r"), ""),
        (CLEAN.replace("\n", "\r\r\n"), ""),
        ("sep=:\n" + CLEAN.replace(",", ":"), ""),
        (CLEAN + ",,,\n,,,\n  \n", ""),
        ("```csv\n" + CLEAN + "```\n", "Skipped"),
        ("Sales in March\n\n" + CLEAN, 'row 1 "Sales in March"'),
        ("Sales in March,,,\n" + CLEAN, 'row 1 "Sales in March"'),
        ("# made by, for, and with, care\n" + CLEAN, "above the table"),
        ("Account,12345\nExported,2024-03-01\nRows,4\n\n" + CLEAN, 'row 3 "Rows | 4"'),
        ("From:,2024-01-01,To:,2024-02-01\n" + CLEAN, "above the table"),
        ("Report,Sales\nBalance,,99.50\n" + CLEAN, "above the table"),
        (HEADER + ",,EUR,pcs\n" + BODY, 'units: row 2 "EUR | pcs"'),
        ("What,,Figures,\n" + CLEAN, "the header's upper row"),
        (HEADER + "Artikel,Gebiet,Betrag,Menge\n" + BODY, "the header's lower row"),
        (HEADER + NORTH + "\n,,,\n" + SOUTH, "empty rows in 1 place"),
        (HEADER + NORTH + "\n" + HEADER + SOUTH, "the header again"),
        (CLEAN + "Total,,42.85,17\n", 'a total of other rows: row 6 "Total | 42.85 | 17"'),
        (CLEAN + "\nGrand Total:,,42.85,\n", "Grand Total"),
        (CLEAN + "合計,,42.85,17\n", "a total of other rows"),
        (CLEAN + ",,42.85,17\n", "a total of other rows"),
        (CLEAN + "Jumla,,42.85,\n", "a total of other rows"),
        (CLEAN + "All items,All regions,42.85,17\n", "a total of other rows"),
        (CLEAN + "Total,,50.00,\n", "not the sum of the rows above"),
        (CLEAN + "Total,,42.85,17\nAverage,,10.71,4.25\n", "a figure about other rows"),
        (HEADER + "Total,,42.85,17\n" + BODY, "a total of other rows"),
        (
            HEADER + NORTH + "North total,,30.75,7\n" + SOUTH + "South total,,12.10,10\nTotal,,42.85,17\n",
            "row 8",
        ),
        (HEADER + NORTH + "Total,North,30.75,7\n" + SOUTH + "Total,South,12.10,10\n", "row 7"),
        (HEADER + NORTH + ",,30.75,7\n" + SOUTH + ",,12.10,10\n", "row 7"),
        (HEADER + NORTH + "North Ergebnis,,30.75,7\n" + SOUTH + "South Ergebnis,,12.10,10\n", "row 7"),
        (HEADER + NORTH + "北 汇总,,30.75,7\n" + SOUTH + "南計,,12.10,10\n", "row 7"),
        (HEADER + ",North,30.75,7\n" + NORTH + ",South,12.10,10\n" + SOUTH, 'row 5 "South | 12.10'),
        (CLEAN + "Total: Listed,--,42.85,17\nTotal: Account,--,99,30\n", "Total: Account"),
        (CLEAN + "Total,,42.85,17\n\nSource: our books\nPage 1\n", 'a note below the table: row 8 "Source'),
    ],
)
def test_the_same_rows_as_a_clean_file(csv, text, said):
    table = csv(text)

    assert table.rows("SELECT item, region, amount, qty FROM data") == ROWS
    disagrees = "50.00" in text or "Account,--" in text
    assert table.tables[0].columns[2].total == (None if disagrees else 42.85)
    assert bool(table.checks("SELECT sum(amount) FROM data")) == disagrees
    assert said in table.overview
    assert said in table.ask("SELECT sum(amount) FROM data").as_text()


def test_a_clean_file_has_nothing_to_remark(csv):
    table = csv(CLEAN)

    assert table.ask("SELECT * FROM data").notes == ()
    assert "| amount | number | 42.85 | 5.1 | 20.25 | 0 |" in table.overview
    assert "4 rows, 4 columns" in table.overview


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("Item,Cost\nRent,2000\nFood,300\n", [["Rent", 2000], ["Food", 300]]),
        ("Item,Cost\nRent,tbc\nFood,300\nGas,20\n", [["Rent", None], ["Food", 300], ["Gas", 20]]),
        ("Report,Costs\nYear,2024\n\nItem,Cost\nRent,900\nFood,300\n", [["Rent", 900], ["Food", 300]]),
        ("Report:,Costs\nItem,Cost\nRent,900\nFood,300\n", [["Rent", 900], ["Food", 300]]),
        ("Region,2023,2024\nNorth,5,6\nSouth,7,8\n", [["North", 5, 6], ["South", 7, 8]]),
        (",June 30,June 30\n,2023,2024\nNorth,5,6\nSouth,7,8\n", [["North", 5, 6], ["South", 7, 8]]),
        (
            "Item,Plan,Paid\nRent,2000,1950\nGas,7,8\nTea,1,3\n",
            [["Rent", 2000, 1950], ["Gas", 7, 8], ["Tea", 1, 3]],
        ),
        ("Year,Ducks\n2019,120\n2020,135\n", [[2019, 120], [2020, 135]]),
        ("Ann,5\nBob,6\n", [["Ann", 5], ["Bob", 6]]),
        ("Amount\n1,5\n2,25\n3\n", [[1.5], [2.25], [3]]),
        ("Staff\n\nName,Town\nAnn,Oslo\nBob,Rome\n", [["Ann", "Oslo"], ["Bob", "Rome"]]),
        (",a,b\n0,5,6\n1,7,8\n", [[0, 5, 6], [1, 7, 8]]),
        ("id,n\n1,1\n2,1\n3,2\n", [[1, 1], [2, 1], [3, 2]]),
        ('name,n\n"two\nlines",1\nnext,2\n', [["two\nlines", 1], ["next", 2]]),
        ("name,n\n", []),
    ],
)
def test_the_header_is_told_from_the_data(csv, text, rows):
    assert csv(text).rows() == rows


def test_two_header_rows_name_columns_that_would_clash(csv):
    table = csv("Region,2023,,2024,\n,Units,Sales,Units,Sales\nNorth,1,2,3,4\nSouth,5,6,7,8\n")

    names = [column.name for column in table.tables[0].columns]
    assert names == ["Region", "2023 Units", "2023 Sales", "2024 Units", "2024 Sales"]
    assert table.column("2024 Sales") == [4, 8]


def test_a_firm_named_total_is_data(csv):
    table = csv(
        "firm,country,sales\nShell,UK,10\nTotal,France,10\nEni,Italy,7\nTotal,Belgium,3\nTotal,Spain,9\n"
    )

    assert table.column("sales") == [10, 10, 7, 3, 9]
    assert table.checks("SELECT firm, sum(sales) FROM data GROUP BY 1") == ""


def test_max_is_a_person_unless_he_follows_a_total(csv):
    assert csv("name,zone,n\nMax,,4\nCy,W,3\nAnn,E,1\nAll Saints,N,8\nMax,,2\n").column("n") == [
        4,
        3,
        1,
        8,
        2,
    ]
    assert csv(CLEAN + "Total,,42.85,17\nMax,,20.25,9\n").rows() == ROWS


def test_no_row_of_a_long_table_is_taken_for_a_total_by_chance(csv):
    draw = random.Random(1)
    rows = [
        (draw.choice(["Total Care", "Max", "Soap", "Wax"] * 3 + [""]), draw.randint(1, 9))
        for _ in range(3000)
    ]

    table = csv("product,qty\n" + "".join(f"{name},{qty}\n" for name, qty in rows))

    assert table.rows("SELECT count(*), sum(qty) FROM data") == [[3000, sum(qty for _, qty in rows)]]
    assert table.tables[0].checks == ()


def test_a_row_between_totals_is_pointed_out(csv):
    table = csv(CLEAN + "Subtotal,,42.85,\nVAT,,8.57,\nTotal,,51.42,\n")

    assert 'perhaps a total or a note: row 7 "VAT | 8.57"' in table.overview


@pytest.mark.parametrize(
    "rows",
    [
        "North,30\nPens,10\nInk,20\nSouth,12\nPaper,5\nTape,7\nGrand Total,42\n",
        "North,30\nSouth,12\nAll,42\n",
        "North,30\nSouth,12\nTotal (rounded),43\n",
    ],
)
def test_totals_in_a_table_of_two_columns(csv, rows):
    assert csv("Row Labels,Sales\n" + rows).rows("SELECT sum(Sales) FROM data") == [[42]]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("place,n\nWorld,100\nAsia,60\nEurope,15\nAfrica,22\n", 'perhaps a total or a note: row 2 "World'),
        ("line,n\nSales,90\nFees,10\nTotal Income,100\nRent,30\nNet Income,70\n", 'note: row 6 "Net Income'),
        ("place,n,m\na,10,1\nb,21,2\nTotal sales,32,4\n", 'perhaps a total or a note: row 4 "Total sales'),
        ("day,what,n\nMon,Opening balance,900\nTue,Tea,-4\n", 'perhaps a total or a note: row 2 "Mon'),
        ("item,n,currency\na,10,USD\nb,20,EUR\n", "several currencies (EUR, USD), so a sum of amounts must"),
        ("item,n\na,100.00\nb,40.00 CR\n", "mixes units (CR, none)"),
        ("item,n\na,500 g\nb,3\n", "mixes units (g, none)"),
        ("item,n\na,12.5\nb,-999\n", "-999 is counted as a number"),
        ("item,place,n,m\na,N,10,3\nb,20,4\nc,S,5,1\n", 'sums may be wrong: row 3 "b | 20 | 4"'),
    ],
)
def test_a_sum_that_may_mislead_comes_with_a_warning(csv, text, said):
    table = csv(text)

    assert said in table.overview
    assert said in table.ask("SELECT sum(n) FROM data").as_text()


def test_tables_side_by_side_are_kept_apart(csv):
    table = csv("item,cost,,name,pay\na,10,,Ann,1\nb,20,,Bob,2\nc,45,,Total,3\nd,1,,,\n")

    assert table.rows("SELECT sum(cost) FROM data") == [[76]]
    assert table.rows("SELECT sum(pay) FROM data_2") == [[3]]


def test_an_empty_column_inside_a_table_parts_nothing(csv):
    assert csv("item,cost,,buyer,qty\na,10,,Ann,1\nb,20,,Bob,5\n").rows() == [
        ["a", 10, "Ann", 1],
        ["b", 20, "Bob", 5],
    ]


def test_tables_under_one_another_are_kept_apart(csv):
    table = csv(CLEAN + "\nStaff\nname,town,pay\nAnn,Oslo,100\nBob,Rome,200\n")

    assert table.rows() == ROWS
    assert table.rows("SELECT sum(pay) FROM data_2") == [[300]]
    assert 'other tables: "data_2"' in table.ask("SELECT count(*) FROM data").as_text()


def test_a_stray_quotation_mark_swallows_no_rows(csv):
    table = csv('name,n\n"open,1\nplain,2\n"a, b",3\n5" disk,4\n')

    assert table.rows() == [['"open', 1], ["plain", 2], ["a, b", 3], ['5" disk', 4]]
    assert "never closed, and was kept as text: row 2" in table.overview


def test_a_row_with_too_many_cells_is_pointed_out(csv):
    assert (
        'sums may be wrong: row 6 "Desk | North | 1 | 200.00 | 2"'
        in csv(CLEAN + "Desk,North,1,200.00,2\n").overview
    )


def test_skipped_rows_can_be_seen_as_typed(csv):
    table = csv('Title\n\nitem,amount\nPens,"$1,200.00"\nInk,$5.00\nTotal,"$1,205.00"\n')

    assert table.rows("SELECT _row, amount FROM data_as_typed WHERE _row > 3") == [
        [4, "$1,200.00"],
        [5, "$5.00"],
        [6, "$1,205.00"],
    ]


def test_awkward_column_names_stay_names(csv):
    table = csv('a,A,"x""); DROP TABLE data; --",_row,b`c\n1,2,3,4,5\n')

    assert table.rows('SELECT a, A_2, "x""); DROP TABLE data; --", _row_2, "b`c" FROM data') == [
        [1, 2, 3, 4, 5]
    ]


def test_a_file_with_no_rows_has_no_table(csv):
    assert csv("\n,,\n").tables == []


def test_too_many_columns_are_refused(csv):
    assert "1,999 columns" in csv("a," * 2500 + "\n").document.warnings[0]


def test_the_facts_come_back_from_json(csv):
    table = csv("Title\n" + CLEAN)

    assert Table.from_json(json.loads(json.dumps(table.tables[0].to_json()))) == table.tables[0]


def test_a_short_overview_says_how_to_get_the_rest(csv):
    table = csv(",".join(f"c{n}" for n in range(300)) + "\n" + "7," * 300)

    overview = describe(table.tables, max_chars=1000)

    assert len(overview) <= 1000
    assert "SELECT * FROM _columns" in overview
    assert table.rows("SELECT total FROM _columns WHERE name = 'c299'") == [[7]]


def test_any_jumble_of_cells_is_stored(csv):
    draw = random.Random(2)
    cells = [
        "",
        "",
        "1",
        "2,5",
        '"',
        "Total",
        "a",
        "n/a",
        "2024",
        "1/2/2024",
        "x:",
        "€3",
        "5%",
        "# a",
        "1e999",
    ]
    for _ in range(100):
        lines = [draw.choices(cells, k=draw.randint(0, 4)) for _ in range(draw.randint(1, 9))]
        table = csv("\n".join(draw.choice(",,;").join(line) for line in lines))
        for each in table.tables:
            assert table.rows(f"SELECT count(*) FROM {each.name}") == [[each.rows]]
