"""Numbers and dates in any usual spelling, and a word wherever the reading could be another."""

import pytest

from agora_agent.documents.tables import QueryError


@pytest.fixture
def column(csv):
    def store(*cells, name="value"):
        table = csv(f"key\t{name}\n" + "".join(f"k{n}\t{cell}\n" for n, cell in enumerate(cells)))
        return table.column(name), table.ask(f'SELECT "{name}" FROM data').as_text()

    return store


@pytest.mark.parametrize(
    "cells",
    [
        ("1234.5", "-20", "1000000"),
        ("1,234.50", "-20", "1,000,000"),
        ("1.234,50", "-20", "1.000.000"),
        ("1\xa0234,5", "−20", "1\u202f000\u202f000"),
        ("1'234.50", "-20.–", "1’000’000"),
        ("1,234.5", "20-", "10,00,000"),
        ("$1,234.50", "($20.00)", "$ 1,000,000"),
        ("$1,234.50", "-$20", "1000000"),
        ("1.234,50 €", "-20,00 €", "1.000.000 €"),
        ("EUR 1234,5", "EUR -20", "EUR 1000000"),
        ("1234.5 kg", "-20 kg", "1000000kg"),
        ("1234.5 boxes", "-20 boxes", "1000000 boxes"),
        ("1234.5", "'-20", "1000000"),
        ("1.2345E+03", "-2e1", "+1E6"),
        ("１２３４．５", "-٢٠", " 1000000 "),
    ],
)
def test_numbers(column, cells):
    values, said = column(*cells)

    assert values == [1234.5, -20, 1000000]
    assert "Notes" not in said


def test_percentages_are_fractions(column):
    values, said = column("12.5%", "7 %")

    assert values == [0.125, 0.07]
    assert "12.5% is 0.125" in said


@pytest.mark.parametrize(
    "cells",
    [
        ("00501", "12345"),
        ("4111111111111111", "12"),
        ("+4930123456789", "12"),
        ("12 Elm", "14 Oak"),
        ("1.2.10", "1.3.11"),
        ("09.2020", "10.2020"),
    ],
)
def test_codes_stay_as_typed(column, cells):
    assert column(*cells)[0] == list(cells)


def test_ids_that_are_guarded_or_partly_letters_stay_text(column):
    assert column('="007"', '="120"')[0] == ["007", "120"]
    assert column("1", "2", "A3", name="order id")[0] == ["1", "2", "A3"]


@pytest.mark.parametrize(
    "cell", ["n/a", "#DIV/0!", "about 5", "3 million", "NaN", "inf", "1_000", "10²", "1-2"]
)
def test_a_cell_that_is_no_number_is_null_and_named(column, cell):
    values, said = column("1", cell, "2")

    assert values == [1, None, 2]
    assert f'"{cell}" in row 3' in said


def test_a_column_that_is_mostly_errors_still_holds_numbers(column):
    assert column("#N/A", "#WERT!", "#DIV/0!", "7")[0] == [None, None, None, 7]


def test_an_ambiguous_number_is_said_to_be_so(column):
    values, said = column("1.234", "5.678")

    assert values == [1.234, 5.678]
    assert '"1.234" was read as 1.234 but may mean 1234' in said
    assert "data_as_typed" in said


def test_a_comma_after_a_dollar_or_a_pound_sign_parts_thousands(csv):
    table = csv("item\tsales\tcost\na\t$1,503\t2,100\nb\t4,250\t£1,200\n")

    assert table.rows("SELECT sum(sales), sum(cost) FROM data") == [[5753, 3300]]
    assert "Ambiguous" not in table.overview


def test_one_clear_cell_settles_its_column(column):
    values, said = column("1.234", "5,5")

    assert values == [1234, 5.5]
    assert "Ambiguous" not in said


def test_other_columns_decide_an_ambiguous_one(csv):
    table = csv("a\tb\n1.234\t0,5\n2.000\t1,25\n")

    assert table.column("a") == [1234, 2000]
    assert "as in the other columns" in table.overview


def test_two_decimal_signs_in_a_column_are_pointed_out(column):
    values, said = column("1.5", "2,5")

    assert values == [1.5, 2.5]
    assert "mixes two ways to write numbers" in said


def test_currencies_are_not_added_together(csv):
    table = csv("item,price\na,$5\nb,€7\nc,$1\n")

    assert table.tables[0].columns[1].total is None
    assert "mixes units ($, €)" in table.ask("SELECT sum(price) FROM data").as_text()
    assert table.rows("SELECT price_unit, sum(price) FROM data GROUP BY 1") == [["$", 6], ["€", 7]]


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-03-04", "2024-12-25"),
        ("2024/3/4", "2024/12/25"),
        ("04/03/2024", "25/12/2024"),
        ("3/4/2024", "12/25/2024"),
        ("04.03.2024", "25.12.2024"),
        ("3/4/24", "12/25/24"),
        ("4 Mar 2024", "25-Dec-24"),
        ("March 4th, 2024", "Wednesday, December 25, 2024"),
        ("Mar 4 2024", "Dec. 25, 2024"),
        ("4. März 2024", "25 décembre 2024"),
        ("4 de marzo de 2024", "2024年12月25日"),
        ("2024-03-04 00:00:00", "2024-12-25T00:00:00Z"),
        ("4 марта 2024 г.", "25 grudnia 2024"),
        ("Mon Mar  4 00:00:00 2024", "Wed Dec 25 00:00:00 PST 2024"),
        ("45355", "45651"),
        ("20240304", "20241225"),
    ],
)
def test_dates(column, cells):
    values, said = column(*cells, name="date")

    assert values == ["2024-03-04", "2024-12-25"]
    assert "Ambiguous" not in said


def test_times_are_kept(column):
    values, _ = column("12/25/2024 1:05 PM", "2024-03-04T12:00:09+0100", "12/26/2024 12:30 am")

    assert values == ["2024-12-25 13:05:00", "2024-03-04 12:00:09", "2024-12-26 00:30:00"]


def test_an_ambiguous_date_is_said_to_be_so(column, csv):
    values, said = column("03/04/2024", "05/06/2024")

    assert values == ["2024-03-04", "2024-05-06"]
    assert '"03/04/2024" was read as 2024-03-04 but may mean 2024-04-03' in said
    assert csv("a;day\nx;03/04/2024\n").column("day") == ["2024-04-03"]


def test_text_is_found_as_it_would_be_typed(csv):
    table = csv("name,n\n Zoe\u0308\xa0Ö ,1\n")

    assert table.rows("SELECT n FROM data WHERE name = 'Zoë Ö' AND lower(name) = 'zoë ö'") == [[1]]


def test_a_time_stays_as_written_and_its_zone_is_said(column, csv):
    values, said = column("2024-03-04 14:30 AEST", "2024-03-05 16:10 AEST")
    mixed = csv("job,at\na,2024-03-04 14:30 PST\nb,2024-03-04T15:30+01:00\n")

    assert values == ["2024-03-04 14:30:00", "2024-03-05 16:10:00"]
    assert "in the zone AEST" in said
    assert mixed.column("at_zone") == ["PST", "+01:00"]
    assert "several zones" in mixed.checks('SELECT min("at") FROM data')


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("value", ("9:45", "26:30"), [9.75, 26.5]),
        ("Hours", ("9:45", "7:30"), [9.75, 7.5]),
        ("value", ("1h 30m", "2h 15min"), [1.5, 2.25]),
        ("Time (mm:ss)", ("45:00", "7:30"), [0.75, 0.125]),
        ("Start", ("9:45", "1:05 PM"), ["09:45:00", "13:05:00"]),
        ("value", ("850.", "1200."), [850, 1200]),
        ("value", ("850*", "1,200.5 [2]"), [850, 1200.5]),
        ("Spend to date", ("25000", "31000"), [25000, 31000]),
        ("ticket", ("1000", "1001", "1002", "PC 17599"), ["1000", "1001", "1002", "PC 17599"]),
        ("value", ("TRUE", "false"), [True, False]),
    ],
)
def test_a_columns_type_loses_no_cell(column, name, cells, values):
    assert column(*cells, name=name)[0] == values


def test_types_give_the_right_answer_or_refuse(csv):
    table = csv("day,paid,start\n2024-01-15,TRUE,9:45\n2026-06-30,FALSE,17:00\n")

    assert table.rows("SELECT max(day) - min(day), count(*) FILTER (NOT paid) FROM data") == [[897, 1]]
    with pytest.raises(QueryError, match="epoch"):
        table.ask("SELECT sum(start) FROM data")
