"""A report gives the true figure or a `Check:` note, and a plain list gives the figure and no note."""

import io
import random

import pytest
import xlwt

from tests.documents.tables.test_formats import mail
from tests.support import drawn_office as drawn


def lines(text):
    return text.replace(" / ", "\n") + "\n"


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("Area,n / County,1000 / East,620 / Ashby,400 / Brill,220 / West,380 / Corby,130 / Dent,250", 1000),
        ("Cost,n / Staff,5200 /   of which overtime,430 / Premises,1800 / davon Heizung,610", 7000),
        ("Cost,n / Staff,5200 /   Overtime,430 / Premises,1800 /   Heating,610 / Total,7000", 7000),
        ("Cost,n / Staff,630 /   Pay,430 /   Tax,200 / Rent,75 /   Hall,75 / All,705", 705),
        ("Month,n / Jan,12 / Feb,31 / Year to date,43 / Mar,17 / Year to date,60", 60),
        ("Month,n / Jan,112 / Feb,231 / Mar,47 / Q1,390 / Apr,18 / May,25 / Jun,71 / Q2,114 / Year,504", 504),
        ("Place,n,m / Aland,1217,53 / Brae,2631,71 / Coll,4083,18 / Islands,7931,142", 7931),
        ("Place,n / Nation,97311 / Aland,12170 / Brae,26310 / Coll,58831", 97311),
        ("Staff,n / Everyone,8317 / By site, / Mill,4102 / Dock,4215 / By pay, / Low,6400 / High,1917", 8317),
        ("Item,n / Fruit, / Pear,9 / Fig,3 / Nuts, / Pecan,4 / Acorn,6 / Total,22", 22),
        ("Budget / Item,n / Rent,900 / Gas,140 /  / Actual / Item,n / Rent,900 / Gas,185", 1040),
        ("Budget / Item,n / Rent,900 / Gas,140 / Actual / Item,n / Rent,900 / Gas,185", 1040),
        ("Item,n / Rent,900 / Gas,140 /  / Item,n / Rent,900 / Gas,185", 1040),
        ("Item,n,m / Rent,900,1 / Gas,140,2 / Name,Pay,Age / Ann,70,31 / Bob,80,45", 1040),
        ("Stock / Item,n / Rent,900 / Gas,140 /  / Stock page 2 / Item,n / Tea,5 / Ink,6", 1051),
        ("Year,Sex,n / 2020,F,12 / 2020,M,19 / 2020,Total,31 / 2021,F,14 / 2021,M,11 / 2021,Total,25", 56),
        ("Miasto,n / Kraków,450 / Łódź,480 / z toho Brno,70 / Ogółem,930", 930),
        # Plain lists.
        ("Name,Remark,n / Ann,,1 / Bob,ill, / Cy,,20 / Dee,,300 / Eve,,4000", 4321),
        ("Game,n / Doom,41 / Total War,97 / Myst,13 / Sum 41 Live,8 / All Stars,12", 171),
        ("Game,Maker,n / Doom,id,41 / Myst,Cyan,13 / Total War,Sega,97", 151),
        ("Film,n / Total Recall,261 / Heat,187 / Alien,104", 552),
        ("Film,n / Alien,104 / Heat,187 / Total Recall,261", 552),
        ("Film,n / Alien,104 / Total Recall,261 / Heat,187 / Total,552", 552),
        ("Topic,n / Growth,12 / Change,31 / Trust,20 / Balance,5", 68),
        ("Topic,n / Balance,40 / Trust,17 / Growth,12 / Change,9", 78),
        ("Name,n / Ann,40 / Bob,31 / Cy,77 /  / Jumla,148", 148),
        ("Name,n / Ann,40 / Bob,31 / Cy,77 /  / Dee,9", 157),
        ("Item,n / a,10 / b,20 / c,30", 60),
        ("Step,n / a,1 / b,1 / c,2 / d,3 / e,5 / f,8 / g,13", 33),
        ("Name,n / Ann, / Bob,4 / Cy,9 / Dee, / Eve,7 / Flo,12", 32),
        ("Name,n,pay / Zed,9,139.23 / Ann,3,46.41 / Cy,5,77.35 / Bob,8,123.76 / Eve,2,30.94", 27),
        ("Day,What,n / 2024-01-02,Bill,123.45 / 2024-01-03,Refund,-123.45 / 2024-01-04,Bill,123.45", 123.45),
    ],
)
def test_the_true_figure_comes_with_no_warning(csv, text, total):
    table = csv(lines(text))

    assert table.rows("SELECT sum(n) FROM data") == [[total]]
    assert table.checks("SELECT sum(n) FROM data") == ""


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "Item,n / Income, / Sales,900 / Grants,200 / Costs, / Rent,300 / Wages,450",
            "sections (Income, Costs)",
        ),
        ("Item,n / Tea,400 / Ink,300 / Oil,290 / Total,1000", 'gives 1000 for "n" in row 5'),
        ("Item,n,m / Tea,40,1 / Ink,30,2 / Oil,29,4 / Total,120,7", "add up to 99"),
        ("Cost,n / Staff,5200 /   Overtime,430 / Premises,1800", 'row 3 "Overtime'),
        (
            "Item,n / Tea,41 / Ink,32 / Total,73 / Customers,950",
            "in none of the file's totals: row 5",
        ),
        ("Who,n / Poland,930 / Men,450 / Women,480 / Towns,600 / Villages,330", 'row 2 "Poland'),
        ("No,Trade,n / 1,Farms,500 / 1.1,Crops,310 / 1.2,Cows,120 / 2,Mines,260 / 2.1,Coal,95", "Crops"),
        ("Trade,n / Retail,410 / Retail excluding fuel,350 / Mining,120 / Farming,75", "excluding"),
        ("Area,n / EU-27,4470 / Euro area,3420 / Belgium,115 / Bulgaria,69 / Czechia,107", "EU-27"),
        ("Group,n / Total population,990 / Young,400 / Old,450", "Total population"),
        ("Shop,n / Mill,400 / Dock,450 / Total Sales,990", "Total Sales"),
        ("Item,n / Invoice,500 / Deposit,120 / Credit,30 / Balance,350", 'row 5 "Balance'),
        ("Term,n / Spring,400 / Summer,470 / Autumn,450 / Change,50", 'row 5 "Change'),
        ("Term,n / Spring,400 / Summer,470 / Change,17.5", 'row 4 "Change'),
        ("Day,What,n / 2024-01-01,Balance,900 / 2024-01-02,Tea,-4 / 2024-01-03,Ink,-9", "Balance"),
        ("Name,n / Ann,40 / Bob,31 / Cy,77 / ,49", 'row 5 "49"'),
        ("Name,n / ,260 / Ann,40 / Bob,31 / Cy,77", 'row 2 "260"'),
        ("Name,n / Ann,40 / Bob,31 / ,95 / Cy,770 / Dee,900 / Eve,12", 'row 4 "95"'),
        ("Name,n / Ann,40 / Bob,31 / Cy,77 /  / Jumla,190", 'row 6 "Jumla'),
        ("n / 40 / 31 / 77 /  / 190", 'row 6 "190"'),
        ("Item,n / Sales,900 / Less returns,40 / Net sales,860", "Net sales"),
        ("Line,n / Sales,90 / Rent,30 / Net profit,60", 'row 4 "Net profit'),
        ("Sex,Age,n / All,0-9,31 / All,10-19,25 / F,0-9,12 / F,10-19,14 / M,0-9,19 / M,10-19,11", "total"),
        ("Item,n / Tea,41 / Ink,about 30 / Oil,29", '"about 30" in row 3'),
        (
            "Period,n / 2019,5000 / 2020,6100 / 2020 Q1,1500 / 2020 Q2,1400 / 2020 Q3,1650",
            "mix years and quarters",
        ),
        ("Line,n / Revenue,1250 / Cost,700 / Gross margin,550 / Rent,300 / Result,250", "Gross margin"),
        ("Item,n / Sales,120 / Fees,380 / Total,500 / Rent,200 / Gas,30 / Total,230", "in sections"),
        ("Name,n / Ann,12 / Bob,18 / Cy,33 / Average,21", 'row 5 "Average'),
        ("Name,n / Fruit,30 / - Apples,10 / - Pears,15 / Nuts,12", 'row 3 "- Apples'),
        ("Land,n,m / Belgium,120,11 / Union,1000,95 / France,480,45 / Spain,400,39", 'row 3 "Union'),
        ("Item,Price,n / Tea,3.5,7 / Ink,12,12 / ,Subtotal,19 / ,VAT,3.8 / ,Total,22.8", 'row 5 "VAT'),
        ("a,n / r1,4,50 / r2,7,60", "each name may belong to the next column"),
        (
            "Area,n / Land,97311 / Aa,11000 / North,40001 / Bb,29001 / Cc,50000 / South,57310 / Dd,7310",
            'row 2 "Land',
        ),
    ],
)
def test_a_doubt_is_said_on_the_figure_and_there_is_no_headline_sum(csv, text, said):
    table = csv(lines(text))

    assert said in table.checks("SELECT sum(n) FROM data")
    assert next(column for column in table.tables[0].columns if column.name == "n").total is None
    assert "cover all rows" not in table.overview


def test_a_doubt_is_not_said_on_figures_that_it_does_not_touch(csv):
    sections = csv(lines("Item,n / Income, / Sales,900 / Grants,200 / Costs, / Rent,300 / Wages,450"))
    world = csv(lines("place,n / World,100 / Asia,60 / Europe,15 / Africa,22"))
    wrong = csv(lines("Item,n,m / Tea,40,1 / Ink,30,2 / Oil,29,4 / Total,120,7"))

    assert sections.rows(sql := "SELECT sum(n) FROM data WHERE section = 'Costs'") == [[750]]
    assert sections.checks(sql) == ""
    assert world.checks("SELECT sum(n) FROM data") != ""
    assert world.checks("SELECT sum(n) FROM data WHERE place LIKE 'A%'") == ""
    assert world.checks("SELECT sum(n) FROM data WHERE _row <> 2") == ""
    assert wrong.checks("SELECT sum(m) FROM data") == ""


def test_each_breakdown_of_one_whole_is_a_table(csv):
    table = csv(
        lines(
            "Staff,n / By site, / Mill,412 / Dock,4271 / Total,4683 / By pay, / Low,683 / "
            "High,4000 / Total,4683"
        )
    )

    assert table.rows("SELECT sum(n) FROM data") == table.rows("SELECT sum(n) FROM data_2") == [[4683]]
    assert "is in a row that is not part of this table" in table.checks(
        "SELECT n FROM data WHERE Staff = 'Low'"
    )


def test_each_row_has_its_group_and_section(csv):
    once = csv(lines("Region,Item,n / North,Tea,1 / ,Ink,20 / South,Tea,300 / ,Ink,4000"))
    nested = csv(
        lines("Area,n / County,1000 / East,620 / Ashby,400 / Brill,220 / West,380 / Corby,130 / Dent,250")
    )
    closed = csv(
        lines("Item,n / Tea,11 / Ink,20 / North total,31 / Oil,7 / Fig,9 / South total,16 / Total,47")
    )

    assert once.rows("SELECT sum(n) FROM data WHERE Region = 'South'") == [[4300]]
    assert nested.column("section") == ["East", "East", "West", "West"]
    assert closed.column("section") == ["North", "North", "South", "South"]


@pytest.mark.parametrize(
    "text",
    [
        "Flag,Item,n / x,Tea,1 / ,Ink,20 / x,Oil,300 / ,Fig,4000",
        "Title,Name,n / ,Ann,1 / Dr,Bob,20 / ,Cy,300 / ,Dee,4000",
        "Name,Remark,Town,n / Ann,late,Oslo,1 / Bob,,Rome,20 / Cy,ill,Bern,300 / Dee,,Graz,4000",
    ],
)
def test_a_column_that_is_merely_empty_here_and_there_is_left_so(csv, text):
    assert sum(row.count(None) for row in csv(lines(text)).rows()) == text.count(" ,") + text.count(",,")


def test_every_header_row_is_in_the_name_and_a_shorter_name_will_do(csv):
    table = csv(
        lines(
            "Team,Plan,,,,Actual,,, / ,Shop,,Web,,Shop,,Post, / "
            ",Units,Value,Units,Value,Units,Value,Units,Value / Red,1,2,3,4,5,6,7,8 / Blue,9,7,5,3,1,8,6,4"
        )
    )

    assert [column.name for column in table.tables[0].columns][5:7] == [
        "Actual Shop Units",
        "Actual Shop Value",
    ]
    assert table.rows('SELECT sum("Post Value"), sum(column_2) FROM data') == [[12, 10]]


def test_what_a_workbook_states_settles_what_words_cannot(csv):
    def formulas(book, sheet):
        sheet.write_formula("B4", "=SUM(B2:B3)", None, 30)

    def outline(book, sheet):
        for row in (2, 3):
            sheet.set_row(row, None, None, {"level": 1})

    def table(book, sheet):
        sheet.add_table("A3:B6", {"total_row": True, "columns": [{"header": "Item"}, {"header": "n"}]})
        sheet.write_row("A6", ["Jumla", 30])

    for rows, finish in (
        ([["Item", "n"], ["a", 10], ["b", 20], ["c"]], formulas),
        ([["Item", "n"], ["c", 30], ["a", 10], ["b", 20]], outline),
        ([["Shop", "Quay"], [], [], ["a", 10], ["b", 20]], table),
    ):
        assert csv(drawn.excel({"S": rows}, finish), "book.xlsx").column("n") == [10, 20]


def workbook_with(look, last):
    def finish(book, sheet):
        sheet.write_row("A5", ["Jumla", last], book.add_format(look))

    return drawn.excel({"S": [["Name", "n"], ["Ann", 40], ["Bob", 31], ["Cy", 77]]}, finish)


@pytest.mark.parametrize(
    ("look", "last", "is_in_doubt"),
    [({"bold": True}, 190, True), ({"top": 1}, 190, True), ({"bold": True}, 52, False), ({}, 190, False)],
)
def test_a_row_that_is_set_apart_and_of_the_size_of_a_total_is_in_doubt(csv, look, last, is_in_doubt):
    checks = csv(workbook_with(look, last), "book.xlsx").checks("SELECT sum(n) FROM data")

    assert ('row 5 "Jumla' in checks) == is_in_doubt


def test_the_rule_under_a_header_does_not_set_the_first_row_apart(csv):
    def finish(book, sheet):
        sheet.write_row("A2", ["Ann", 190], book.add_format({"top": 2}))

    book = drawn.excel({"S": [["Name", "n"], [], ["Bob", 77], ["Cy", 40], ["Dee", 31]]}, finish)

    assert csv(book, "book.xlsx").checks("SELECT sum(n) FROM data") == ""


def test_a_bold_row_is_in_doubt_in_any_format(csv):
    rows = [["Name", "n"], ["Ann", 40], ["Bob", 31], ["Cy", 77], ["Jumla", 190]]
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell, xlwt.easyxf("font: bold on" * (number == 4)))
    book.save(old := io.BytesIO())
    page = "<table>" + "".join(f"<tr><td>{name}<td>{n}" for name, n in rows).replace("190", "<b>190</b>")

    for content, name in ((old.getvalue(), "book.xls"), (mail(f"{page}</table>"), "a.eml")):
        assert 'row 5 "Jumla' in csv(content, name).checks("SELECT sum(n) FROM data")


def test_a_row_that_a_formula_subtracts_says_that_the_rows_do_not_add_up(csv):
    rows = [["Line", "n"], ["Takings", 90], ["Outlay", 35], ["Left"]]

    book = csv(drawn.excel({"S": rows}, lambda _, s: s.write_formula("B4", "=B2-B3", None, 55)), "book.xlsx")

    assert 'row 4 "Left | 55"' in book.checks("SELECT sum(n) FROM data")


def test_lists_of_random_figures_lose_no_row_and_seldom_get_a_warning(csv):
    draw, warned = random.Random(5), 0
    for _ in range(60):
        top, width = draw.choice([9, 99, 99_999]), draw.randint(1, 5)
        rows = [
            [f"{draw.random():.5f}x"[2:] + "yz", *(draw.randint(0, top) for _ in range(width))]
            for _ in range(draw.randint(3, 40))
        ]
        text = (
            "name,"
            + ",".join("abcde"[:width])
            + "\n"
            + "".join(",".join(map(str, row)) + "\n" for row in rows)
        )
        (table,) = csv(text).tables

        assert table.rows == len(rows)
        warned += bool(table.checks)
    assert warned <= 2
