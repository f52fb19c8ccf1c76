"""Tables as real PDFs set them."""

import io

import pytest

from agora_agent import documents
from tests.documents.helpers import extracted
from tests.support import drawn
from tests.support.drawn import text_at as at


def read(*pieces):
    return extracted(drawn.pdf_of([b"".join(pieces)]))


def rows_of(*pieces):
    lines = [line for line in read(*pieces).text.splitlines() if line.startswith("|") and "---" not in line]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def line(y, *cells, lefts=(50, 330, 430)):
    return b"".join(at(x, y, text) for x, text in zip(lefts, cells, strict=False) if text)


def dollars(y):
    return at(270, y, "$") + at(370, y, "$")


@pytest.mark.parametrize("corner", ["", "(Thousands)"])
@pytest.mark.parametrize("year_lefts", [(290, 390), (333, 433)], ids=["centred", "right"])
def test_each_amount_of_a_statement_is_under_its_year(corner, year_lefts):
    assert rows_of(
        line(700, corner, "2031", "2030", lefts=(50, *year_lefts)),
        line(686, "Income"),
        line(672, "Tickets", "8,412", "7,905") + dollars(672),
        line(658, "Changes in what is owed to the company and by it, net of boats sold:"),
        line(644, "Fuel", "(305)", "(276)"),
        line(630, "Wages of the crews of all boats, and"),
        line(616, "of the pier", "1,207", "1,011"),
        line(602, "Surplus"),
        line(592, "", "3,272", "3,470") + dollars(592),
    ) == [
        [corner, "2031", "2030"],
        ["Income", "", ""],
        ["Tickets", "$8,412", "$7,905"],
        ["Changes in what is owed to the company and by it, net of boats sold:", "", ""],
        ["Fuel", "(305)", "(276)"],
        ["Wages of the crews of all boats, and of the pier", "1,207", "1,011"],
        ["Surplus", "$3,272", "$3,470"],
    ]


def test_a_sign_after_its_amount_stays_with_it():
    euros = [
        line(y, label, "120", "340") + line(y, "", "$", "$", lefts=(0, 375, 475))
        for y, label in [(686, "A"), (672, "B")]
    ]
    assert rows_of(line(700, "Item", "Net", "Gross"), *euros)[1] == ["A", "120$", "340$"]


def test_a_heading_over_two_columns_is_given_for_both():
    lefts = (50, 200, 260, 350, 410)
    assert rows_of(
        at(230, 714, "2031") + at(380, 714, "2030") + b"195 711 100 .5 re f 345 711 100 .5 re f ",
        line(698, "", "Boats", "Crew", "Boats", "Crew", lefts=lefts),
        line(684, "North", "11", "42", "10", "40", lefts=lefts),
        line(670, "South", "12", "47", "13", "44", lefts=lefts),
    )[:2] == [["", "2031", "2031", "2030", "2030"], ["", "Boats", "Crew", "Boats", "Crew"]]


def test_the_last_cell_stays_in_its_table_above_a_long_paragraph():
    prose = [
        at(50, 640 - 14 * n, f"These words make line {n} of a paragraph that fills its width")
        for n in range(9)
    ]
    rows = rows_of(
        line(700, "Item", "Net", "Gross"),
        line(686, "Rope", "10", "12"),
        line(672, "Total", "10", "12"),
        *prose,
    )
    assert rows[-1] == ["Total", "10", "12"]


PERMITS = [
    line(700, "Permit", "What it allows", "Issued by", lefts=(50, 120, 400)),
    line(
        680,
        "Amber",
        "Boats may land forty crates on any one tide at the",
        "Harbour office",
        lefts=(50, 120, 400),
    ),
    at(120, 666, "North Quay, and must weigh them before any are") + at(120, 652, "sold"),
    line(632, "Grey", "No landing", "Nobody", lefts=(50, 120, 400)),
]
GRID = b"".join(b"45 %d m 500 %d l " % (y, y) for y in (714, 694, 646, 626))
GRID += b"".join(b"%d 714 m %d 626 l " % (x, x) for x in (45, 115, 395, 500)) + b"S "


@pytest.mark.parametrize("rules", [b"", GRID], ids=["unruled", "ruled"])
@pytest.mark.parametrize("turn", [b"", b"0 1 -1 0 800 0 cm "], ids=["upright", "turned"])
def test_a_long_cell_stays_in_its_row(rules, turn):
    allowed = "Boats may land forty crates on any one tide at the North Quay, and must weigh them"
    allowed += " before any are sold"
    assert rows_of(turn, rules, *PERMITS) == [
        ["Permit", "What it allows", "Issued by"],
        ["Amber", allowed, "Harbour office"],
        ["Grey", "No landing", "Nobody"],
    ]


def test_rows_with_no_rule_between_them_stay_apart():
    lefts = (50, 120, 400)
    rows = [
        ["Port", "Boats", "Crew"],
        ["North", "11", "42"],
        ["South", "12", "47"],
        ["West", "13", "44"],
        ["All", "36", "133"],
    ]
    assert (
        rows_of(
            GRID,
            *(line(y, *row, lefts=lefts) for y, row in zip((700, 680, 666, 652, 632), rows, strict=True)),
        )
        == rows
    )


def test_two_tables_under_each_other_stay_two():
    table = [("Port", "Boats", "Crew"), ("North", "11", "42"), ("South", "12", "47")]
    first, second = (b"".join(line(top - 14 * n, *row) for n, row in enumerate(table)) for top in (700, 630))
    assert read(first, at(50, 650, "In winter"), second).text.count("| --- | --- | --- |") == 2


def test_a_charts_labels_are_no_table_and_the_page_is_shown():
    shares = [("North", 36, 21), ("South", 30, 9), ("West", 58, 39)]
    result = read(
        b".2 .3 .6 rg "
        + b"".join(b"150 %d %d 16 re " % (696 - 24 * n, 3 * row[1]) for n, row in enumerate(shares))
        + b"f 0 g ",
        *(
            line(700 - 24 * n, name, str(one), str(other), lefts=(50, 160, 400))
            for n, (name, one, other) in enumerate(shares)
        ),
    )
    assert (result.looks, "|" in result.text) == (["figure"], False)
    assert "[labels of a chart" in result.text
    assert "South; 30; 9" in result.text


@pytest.mark.parametrize(
    "drawing",
    [
        b".2 .3 .6 rg 150 682 108 10 re 150 668 60 10 re f ",
        b".9 g 150 682 108 10 re 150 668 60 10 re f ",
        b"150 682 108 10 re 150 668 60 10 re S ",
        b"150 675 m 165 690 l 180 680 l S ",
        b"q 100 0 0 20 150 672 cm BI /W 1/H 1/BPC 8/CS/G ID \x80 EI Q ",
    ],
    ids=["two bars", "pale bars", "outlined bars", "a small line", "an image"],
)
def test_a_table_with_a_drawing_in_it_is_doubted_and_shown(drawing):
    cells = line(700, "Port", "Now", "Then") + line(684, "North", "36", "21") + line(670, "South", "20", "9")
    result = read(b"q ", drawing, b"Q ", cells)
    assert (result.looks, "may be a chart's labels" in result.text) == (["figure"], True)
    assert result.omissions == ["A table or a check box on page 1 may be misread: look at the page."]


def test_labels_over_the_ends_of_bars_are_no_table():
    bars = list(enumerate([36, 30, 33, 36, 30, 27]))
    result = read(
        b".2 .3 .6 rg "
        + b"".join(b"%d 400 40 %d re f " % (100 + 60 * n, 5 * size) for n, size in bars)
        + b"0 g ",
        *(at(110 + 60 * n, 404 + 5 * size, str(size)) for n, size in bars),
    )
    assert ("|" in result.text, "[labels of a chart" in result.text) == (False, True)


ORDERS = [
    ("Id", "Item", "Sum"),
    ("1", "tea", "100"),
    ("2", "milk", "200"),
    ("3", "rice", "300"),
    ("4", "salt", "400"),
]


def orders(rows=ORDERS):
    return b"0 g " + b"".join(line(700 - 18 * n, *row) for n, row in enumerate(rows))


def test_a_red_row_and_a_green_cell_are_marked_and_can_be_queried():
    data = drawn.pdf_of([b"1 .6 .6 rg 45 659 420 18 re f .6 1 .6 rg 425 641 40 18 re f " + orders()])
    with documents.open(io.BytesIO(data), name="a.pdf") as document:
        assert "| [red row] 2 | milk | 200 |\n| 3 | rice | [green cell] 300 |" in document.text
        assert not document.warnings
        assert "800" in str(
            document.query("select sum(\"Sum\") from data where _colour is distinct from 'red'")
        )


@pytest.mark.parametrize("header", [ORDERS[:1], []], ids=["header repeated", "no header"])
def test_a_red_row_on_a_tables_second_page_can_be_left_out_too(header):
    more = [*header, ("5", "oil", "500"), ("6", "jam", "600"), ("7", "egg", "700")]
    red = b"1 .6 .6 rg 45 %d 420 18 re f " % (677 - 18 * len(header))
    with documents.open(io.BytesIO(drawn.pdf_of([orders(), red + orders(more)])), name="a.pdf") as document:
        assert "[Page 2]\n| Id | Item | Sum |" in document.text
        assert "| [red row] 6 | jam |" in document.text
        assert "jam" in str(document.query("select \"Item\" from data where _colour = 'red'"))


def test_a_coloured_header_and_a_coloured_column_are_not_news():
    assert "[" not in read(b".6 1 .6 rg 45 695 420 18 re f 425 623 40 72 re f ", orders()).text[1:]


def test_empty_status_cells_give_their_colours():
    fills = b"1 0 0 rg 425 677 60 18 re f 0 .7 .3 rg 425 659 60 18 re f "
    assert rows_of(fills, orders([("Project", "Cost", "Status"), ("Apollo", "1"), ("Gemini", "2")]))[1:] == [
        ["Apollo", "1", "■ red"],
        ["Gemini", "2", "■ green"],
    ]


def test_a_struck_row_of_a_ruled_table_stays_one_row():
    grid = b"".join(b"48 %d m 452 %d l " % (713 - 18 * n, 713 - 18 * n) for n in range(6))
    grid += b"".join(b"%d 713 m %d 623 l " % (x, x) for x in (48, 300, 428, 452)) + b"S "
    strokes = b"50 631 7 .6 re 330 631 19 .6 re 430 631 20 .6 re f "
    assert rows_of(grid, orders(), strokes)[-1] == ["~~4~~", "~~salt~~", "~~400~~"]


def test_shaded_rows_are_no_chart():
    shading = b".8 .9 1 rg " + b"".join(
        b"45 %d 300 14 re 345 %d 2 14 re 347 %d 130 14 re " % (y, y, y) for y in (696, 668, 640)
    )
    result = read(
        shading, b"f 0 g ", *(line(700 - 14 * n, f"Port {'ABCDE'[n]}", "11", "42") for n in range(5))
    )
    assert (result.looks, result.text.count("| 11 | 42 |")) == ([None], 5)


def test_a_list_of_people_and_a_bank_statement_under_it_keep_their_own_rows():
    people, bank = (50, 120, 200), (50, 120, 260, 330)
    assert rows_of(
        line(700, "Name", "Role", "Notes", lefts=people),
        line(682, "Ann", "Captain", "Has sailed the northern route for years", lefts=people),
        line(668, "Lee", "", "and trains the crew", lefts=people),
        line(650, "Bo Ek", "Cook", "Joined in May after three seasons", lefts=people),
        line(610, "Date", "Details", "Out", "In", lefts=bank),
        line(596, "03 May", "Card payment", "12.50", lefts=bank) + at(120, 582, "Harbour Cafe"),
        line(568, "", "Transfer", "", "100.00", lefts=bank),
    ) == [
        ["Name", "Role", "Notes"],
        ["Ann Lee", "Captain", "Has sailed the northern route for years and trains the crew"],
        ["Bo Ek", "Cook", "Joined in May after three seasons"],
        ["Date", "Details", "Out", "In"],
        ["03 May", "Card payment Harbour Cafe", "12.50", ""],
        ["", "Transfer", "", "100.00"],
    ]


def test_a_title_close_above_a_statement_is_no_header_row():
    assert (
        rows_of(
            line(728, "Balance sheet", "Island Ferries Limited"),
            line(714, "", "December 31,"),
            line(700, "", "2031", "2030"),
            line(686, "Boats", "11", "42"),
            line(672, "Cash", "12", "47"),
        )[0][0]
        == ""
    )


def test_a_table_that_goes_on_has_its_header_on_the_next_page():
    rows = [line(686 - 14 * n, f"Port {'ABC'[n]}", f"110{n}", "12.5") for n in range(3)]
    pages = [line(700, "Port", "Crates", "Tons") + b"".join(rows), b"".join(rows).replace(b"506f", b"466f")]
    assert "[Page 2]\n| Port | Crates | Tons |\n| --- | --- | --- |\n| Fort A | 1100 |" in (
        extracted(drawn.pdf_of(pages)).text
    )


def test_a_charts_axis_and_the_labels_beside_it_are_no_table():
    rows = [("40", "36", ""), ("35", "", ""), ("30", "", "28"), ("25", "22", "21")]
    result = read(*(line(700 - 14 * n, *row) for n, row in enumerate(rows)))
    assert (result.looks, "|" in result.text, "[labels of a chart" in result.text) == (
        ["figure"],
        False,
        True,
    )


def test_a_statement_ranks_high_however_deep_its_bookmark_is():
    mark = b""
    for title in (b"Balance sheet", b"Accounts", b"Item", b"Part"):
        mark = b"/First<</Title(%s)/Dest[%d 0 R/Fit]%s>>" % (title, 5 if mark else 7, mark)
    rows = (line(680 - 14 * n, f"Port {n}a", "11", "42") for n in range(12))
    data = drawn.pdf_of(
        [at(50, 700, "The accounts of the year follow"), at(50, 720, "Balance sheet", 20) + b"".join(rows)]
    )
    text = extracted(data.replace(b"/Catalog", b"/Catalog/Outlines<<%s>>" % mark)).text
    assert "\n## Balance sheet\n" in text


def test_an_amount_that_stands_apart_from_its_sign_is_given_once():
    rows = [
        line(y, label, "$", "$", lefts=(50, 280, 380)) + line(y, "", *amounts, lefts=(0, 320, 420))
        for y, label, amounts in [(686, "Fares", ("120", "340")), (672, "Fuel", ("56", "78"))]
    ]
    text = read(line(700, "Item", "Net", "Gross", lefts=(50, 320, 420)), *rows).text
    assert text.endswith("| Fares | $120 | $340 |\n| Fuel | $56 | $78 |")


def test_text_that_is_shaded_like_its_row_is_no_bar():
    rows = [line(720 - 20 * n, f"Pier {n}", f"{n}40", lefts=(50, 250)) for n in range(5)]
    shading = b"45 716 400 16 re f 45 676 400 16 re f 50 718 40 11 re f 50 678 90 11 re f "
    assert read(b".8 .85 .95 rg " + shading + b"0 g ", *rows).omissions == []


def test_a_shaded_row_and_a_shaded_cell_are_no_bars():
    fills = [(45, 716), (245, 716), (45, 676), (245, 676), (245, 656)]
    shading = b".8 .85 .95 rg " + b"".join(b"%d %d 200 16 re f " % each for each in fills) + b"0 g "
    rows = [line(720 - 20 * n, f"Pier {n}", f"{n}40", lefts=(50, 250)) for n in range(5)]
    result = read(shading, *rows)
    assert ("| Pier 3 | 340 |" in result.text, result.omissions) == (True, [])
