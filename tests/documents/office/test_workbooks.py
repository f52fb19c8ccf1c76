"""A sheet reads as it is shown, and a query finds the values behind it."""

import datetime
import io

import pytest
import xlwt

from tests.support import drawn_office as drawn

SHEET = "xl/worksheets/sheet1.xml"
HEADER = ["day", "rate", "price", "zip"]
ROW = [(46085, "yyyy-mm-dd"), (0.125, "0.0%"), (1234.504, '#,##0.00 "€"'), (501, "00000")]


def xlsx():
    def finish(book, first, second):
        first.write_comment("B2", "Too high", {"author": "Bob"})
        second.hide()

    return drawn.excel({"Q3 Sales": [HEADER, ROW], "Old": [["name", "n"], ["a", 7]]}, finish)


def xls():
    book = xlwt.Workbook()
    first, second = book.add_sheet("Q3 Sales"), book.add_sheet("Old")
    for column, (name, (value, code)) in enumerate(zip(HEADER, ROW, strict=True)):
        first.write(0, column, name)
        first.write(1, column, value, xlwt.easyxf(num_format_str=code))
    for at, value in enumerate(["name", "n", "a", 7]):
        second.write(*divmod(at, 2), value)
    second.visibility = 1
    return drawn.saved(book)


def ods_cell(text, value, kind="float", more=""):
    name = "date-value" if kind == "date" else "value"
    return (
        f'<table:table-cell office:value-type="{kind}" office:{name}="{value}" {more}>'
        f"<text:p>{text}</text:p></table:table-cell>"
    )


def ods():
    row = [ods_cell("2026-03-04", "2026-03-04", "date"), ods_cell("12.5%", 0.125, "percentage")]
    row += [ods_cell("1,234.50 €", 1234.504, "currency"), ods_cell("00501", 501)]
    body = drawn.odf_table([HEADER, row], 'table:name="Q3 Sales"')
    body += drawn.odf_table([["name", "n"], ["a", ods_cell(7, 7)]], 'table:name="Old" table:style-name="off"')
    return drawn.odf(
        "spreadsheet",
        body,
        '<style:style style:name="off"><style:table-properties table:display="false"/></style:style>',
    )


@pytest.mark.parametrize("draw", [xlsx, xls, ods])
def test_every_sheet_by_name_with_values_as_shown(read, draw):
    result = read(draw())

    assert result.text.startswith("[Sheet 1: Q3 Sales]\n| Row | A | B | C | D |")
    assert "| 2 | 2026-03-04 | 12.5% | 1,234.50 € | 00501 |" in result.text
    assert "[Sheet 2: Old]\n[This sheet is hidden in the workbook.]" in result.text
    assert result.rows("SELECT * FROM data") == [["2026-03-04", 0.125, 1234.504, "00501"]]
    assert result.rows('SELECT n, rate FROM old, "Q3 Sales"') == [[7, 0.125]]
    assert result.rows("SELECT price FROM data_as_typed WHERE _row = 2") == [["1,234.50 €"]]


def test_number_formats(read):
    looks = {
        (-1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)'): "$(1,234.50)",
        (2.675, "0.00"): "2.68",
        (45355.5, "d mmm yyyy h:mm AM/PM"): "4 Mar 2024 12:00 PM",
        (45355, "mmm\\-yy;@"): "Mar-24",
        (45355.25, '[$-409]dddd "{at}" hh:mm:ss'): "Monday {at} 06:00:00",
        (45355, "ggge/m/d"): "2024-03-04",
        (45355, 14): "2024-03-04",
        (1.5, "[h]:mm"): "36:00",
        (0.75, "h:mm"): "18:00",
        (45355.5, "yyyy-mm-ddThh:mm"): "2024-03-04T12:00",
        (1.5, "# ?/?"): "1 1/2",
        (12, '0 "a|b*"'): "12 a\\|b*",
        (7, ";;;"): "7",
        (0.1 + 0.2, "General"): "0.3",
        (True, "General"): "TRUE",
    }

    text = read(drawn.excel({"S": [[cell] for cell in looks]})).text

    assert [line.split(" | ", 1)[1][:-2] for line in text.splitlines()[5:]] == list(looks.values())


def test_dates_that_count_from_1904(read):
    data = drawn.excel({"S": [["day"], [(datetime.date(2024, 3, 4), "dd/mm/yyyy")]]}, date_1904=True)

    result = read(data)

    assert "| 04/03/2024 |" in result.text
    assert "[Dates are shown day first.]" in result.text
    assert result.rows("SELECT day FROM data") == [["2024-03-04"]]


def test_a_formula_with_no_saved_value_is_shown_and_never_counts_as_zero(read):
    def finish(book, sheet):
        sheet.write_formula("B4", "=A4*2", None, 6)
        sheet.write_formula("B5", "=1/0", None, "#DIV/0!")
        sheet.write_column("B6", [1, 1, 1])

    data = drawn.excel({"S": [["a", "b"], [1, "=A2*$A$2"], [2, "=X"], [3], [4], [5], [6], [7]]}, finish)
    data = drawn.edited(data, SHEET, "<f>A2", '<f t="shared" si="0" ref="B2:B3">A2')

    result = read(drawn.edited(data, SHEET, "<f>X</f><v>0</v>", '<f t="shared" si="0"/>'))

    assert "| 1 | =A2*$A$2 |\n| 3 | 2 | =A3*$A$2 |\n| 4 | 3 | 6 |\n| 5 | 4 | #DIV/0! |" in result.text
    assert "formulas with no saved value (2)" in result.omissions[0]
    assert result.rows("SELECT sum(b), count(b) FROM data") == [[9, 4]]
    assert '"#DIV/0!" in row 5' in result.overview


def test_what_lies_on_and_beside_the_cells(read):
    def finish(book, sheet, _):
        sheet.write_comment("B2", "Too high", {"author": "Bob"})
        sheet.insert_textbox("E1", "Draft figures")
        sheet.insert_image("E9", "a.png", {"image_data": io.BytesIO(drawn.PICTURE), "description": "Receipt"})
        chart = book.add_chart({"type": "pie"})
        chart.add_series({"values": "=S!$B$2:$B$3"})
        chart.set_title({"name": "Shares"})
        sheet.insert_chart("E20", chart)
        sheet.write_url("A2", "https://example.com/a", string="a")
        sheet.set_header("&CAcme &P")
        sheet.set_row(2, options={"hidden": True})
        sheet.set_column("B:B", options={"hidden": True})

    result = read(drawn.excel({"S": [["name", "n"], ["a", 1], ["two\nlines | b", 2]], "Blank": []}, finish))

    for expected in (
        "| two<br>lines \\| b | 2 |",
        "B2: [comment by Bob: Too high]",
        "[Text box: Draft figures]",
        "[Picture 1: Receipt]",
        "[Chart (pie): Shares] It is drawn from S!$B$2:$B$3.",
        "A2 https://example.com/a",
        "[Header: Acme]",
        "but included here: row 3",
        "but included here: column B",
        "[Sheet 2: Blank]\n[This sheet is empty]",
    ):
        assert expected in result.text
    assert "included here: row 3" in result.overview
    assert len(result.figures) == 1


def test_an_old_workbooks_printed_margins_stay_with_their_sheet(read):
    book = xlwt.Workbook()
    for name, header in (("Plain", "&P"), ("Costs", "&CIn thousands")):
        sheet = book.add_sheet(name)
        sheet.write(0, 0, 12)
        sheet.header_str, sheet.footer_str = header.encode(), f"&L{name} && Co".encode()

    plain, costs = read(drawn.saved(book)).text.split("[Sheet 2")

    assert ("Header" in plain, "[Footer: Plain & Co]" in plain) == (False, True)
    assert "[Header: In thousands]" in costs


def test_an_open_document_sheets_printed_header(read):
    header = (
        "<style:header><text:p><text:sheet-name>???</text:sheet-name> In thousands</text:p></style:header>"
    )
    body = drawn.odf_table([["n"], ["12"]], 'table:name="Costs"')

    assert "[Header: In thousands]" in read(drawn.odf("spreadsheet", body, margins=header)).text


def test_a_sheet_as_people_lay_it_out_sums_right(read):
    def finish(book, sheet):
        sheet.merge_range("B4:B5", "North")

    rows = [["Sales"], [], ["", "region", "item", "amount"], ["", "", "a", 0.1], ["", "", "b", "0.20"], []]
    rows += [["", "South", "c", 1.234], ["", "Total", "", 1.534]]

    result = read(drawn.excel({"S": rows}, finish))

    assert result.rows("SELECT region, sum(amount) FROM data GROUP BY 1") == [
        ["North", 0.3],
        ["South", 1.234],
    ]
    assert "Ambiguous" not in result.overview


def test_currencies_that_only_formats_tell_apart_are_not_added(read):
    result = read(drawn.excel({"S": [["price"], [(1.234, '"$"0.00')], [(7, '0.00 "€"')]]}))

    assert result.rows("SELECT * FROM data") == [[1.234, "$"], [7, "€"]]


def test_data_is_the_first_sheet_that_shows_unless_one_has_that_name(read):
    def hide_first(book, first, second):
        second.activate()
        first.hide()

    one, two = [["n"], [1]], [["n"], [2]]

    assert read(drawn.excel({"A": one, "sqlite_B": two}, hide_first)).rows("SELECT n FROM data") == [[2]]
    assert read(drawn.excel({"About": one, "Data": two})).rows("SELECT n FROM data") == [[2]]


def test_a_cell_in_the_far_corner_costs_nothing(read):
    result = read(drawn.excel({"S": [["a"]]}, lambda book, sheet: sheet.write("XFD1048576", "b")))

    assert result.text.endswith("| Row | A | XFD |\n| --- | --- | --- |\n| 1 | a |  |\n| 1048576 |  | b |")


def test_ods_repeats_comments_and_formulas(read, refusal):
    def sheet(cells, times):
        row = f'<table:table-row table:number-rows-repeated="{times}">{cells}</table:table-row>'
        padding = (
            '<table:table-row table:number-rows-repeated="1048000"><table:table-cell/></table:table-row>'
        )
        return drawn.odf("spreadsheet", f'<table:table table:name="S">{row}{padding}</table:table>')

    cells = ods_cell(5, 5, more='table:number-columns-repeated="2"') + (
        '<table:table-cell table:formula="of:=[.A1]*2"><office:annotation><text:p>Why?</text:p>'
        '</office:annotation></table:table-cell><table:table-cell table:number-columns-repeated="16000"/>'
    )

    assert (
        "| 1 | 5 | 5 | =[.A1]*2 |\n| 2 | 5 | 5 | =[.A1]*2 |\n\nC1: [comment: Why?]"
        in read(sheet(cells, 2)).text
    )
    bomb = sheet(ods_cell(5, 5, more='table:number-columns-repeated="16000"'), 1_000_000)
    assert "more than 12,000,000 cells" in refusal(bomb).message


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ";"), ("a.tsv", "\t")])
def test_a_csv_goes_as_it_is_and_can_be_queried(read, name, separator):
    text = f"Name{separator}Betrag\nJürgen{separator}1.200,50\nSumme{separator}1.200,50\n"

    result = read(text.encode("cp1252"), name)

    assert result.text == text
    assert result.rows("SELECT * FROM data") == [["Jürgen", 1200.5]]


def test_a_table_past_the_limit_can_still_be_read(read):
    result = read(b"a," * 2500 + b"z\n", "a.csv")

    assert result.text.endswith("a,z\n")
    assert "not queried" in result.omissions[0]
