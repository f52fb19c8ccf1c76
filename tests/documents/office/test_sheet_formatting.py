"""What a sheet's colours, boxes and formats say is given, and what only decorates it is not."""

import pytest
import xlwt

from tests.support import drawn_office as drawn

HEADER = ["Order", "Customer", "Amount"]
ROWS = [[n, f"Name {n}", amount] for n, amount in enumerate([100, 250, 75, 310, 40, 9, 18, 3], 1)]
BOX = (
    '<v:shape><v:textbox><div>{}<br></div></v:textbox><x:ClientData ObjectType="Checkbox">'
    "<x:Anchor>3, 0, {}, 17, 4, 0, {}, 2</x:Anchor>{}</x:ClientData></v:shape>"
)


def orders(styles, more=lambda book, sheet: None):
    """`styles` gives the format of whole rows, by their number."""

    def finish(book, sheet):
        for number, style in styles.items():
            sheet.write_row(number - 1, 0, [HEADER, *ROWS][number - 1], book.add_format(style))
        more(book, sheet)

    return drawn.excel({"S": [HEADER, *ROWS]}, finish)


def marked():
    def more(book, sheet):
        sheet.write("C8", 18, book.add_format({"bg_color": "#FFFF00"}))
        sheet.write_url("B2", "https://example.com/a?b=1#part", string="Name 1")
        sheet.write_comment("A1", "A comment makes the part that holds boxes")
        rule = {
            "type": "cell",
            "criteria": ">",
            "value": 300,
            "format": book.add_format({"bg_color": "#00FF00"}),
        }
        sheet.conditional_format("C2:C9", rule)

    red = {"bg_color": "#FFC7CE"}
    styles = {1: {"bg_color": "#003366", "font_color": "white"}, 3: red, 5: red}
    return orders(styles | {6: {"font_color": "#FF0000"}, 7: {"font_strikeout": True}}, more)


def test_colours_and_strikes_are_given_and_can_be_left_out(read):
    result = read(marked())

    for said in ("[Filled red: rows 3, 5.]", "[In red text: row 6.]", "[Filled yellow: C8.]", "A7, B7, C7"):
        assert said in result.text
    assert "blue" not in result.text
    assert "B2 https://example.com/a?b=1#part" in result.text
    assert "follow from a rule" in result.text
    assert result.rows("SELECT sum(Amount) FROM data WHERE _colour <> 'red' AND NOT _struck") == [[236]]
    assert result.rows("SELECT Amount FROM data WHERE Amount_colour = 'yellow'") == [[18]]


def test_an_open_document_sheets_colours_boxes_and_links(read):
    def row(*cells, style=""):
        own = style and f' table:style-name="{style}"'
        inner = "".join(f"<table:table-cell{own}>{cell}</table:table-cell>" for cell in cells)
        return f"<table:table-row>{inner}</table:table-row>"

    def words(*texts):
        return [f"<text:p>{text}</text:p>" for text in texts]

    body = (
        '<table:table table:name="S">'
        '<office:forms><checkbox id="c1" current-state="checked" label="Paid"/></office:forms>'
        '<table:table-column table:default-cell-style-name="bad" table:number-columns-repeated="3"/>'
        + row(*words("Name", "n", "Done"), style="plain")
        + row(*words("Ann", "1", "no"))
        + row(
            *words('<text:a href="https://example.com/b#c">Bob</text:a>', "20"),
            '<draw:control draw:control="c1"/>',
            style="plain",
        )
        + "</table:table>"
    )
    styles = (
        '<style:style style:name="red">'
        '<style:table-cell-properties background-color="#ffcccc"/></style:style>'
        '<style:style style:name="bad" style:parent-style-name="red"/>'
    )

    result = read(drawn.odf("spreadsheet", body, styles))

    assert "A3 https://example.com/b#c" in result.text
    assert result.rows("SELECT n, Done FROM data WHERE _colour <> 'red'") == [[20, "☑ Paid"]]


def test_an_old_workbooks_colours(read):
    book = xlwt.Workbook()
    sheet, red = book.add_sheet("S"), xlwt.easyxf("pattern: pattern solid, fore_colour red")
    for number, row in enumerate([HEADER, *ROWS]):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell, *[red] * (number == 2))

    assert read(drawn.saved(book)).rows("SELECT Amount FROM data WHERE _colour = 'red'") == [[250]]


@pytest.mark.parametrize(
    "styles",
    [
        {number: {"bg_color": "#E2EFDA"} for number in (2, 4, 6, 8)},
        {number: {"bg_color": "#DDEBF7" if number % 2 else "#F2F2F2"} for number in range(2, 10)},
        {number: {"font_color": "#1F4E79"} for number in range(1, 10)},
        {1: {"bg_color": "#C00000"}},
    ],
)
def test_banding_and_brand_colours_are_not_news(read, styles):
    result, plain = read(orders(styles)), read(orders({}))

    assert (result.text, result.overview) == (plain.text, plain.overview)


def test_check_boxes_stand_in_their_cells(read):
    data = orders({}, lambda _, sheet: (sheet.write("D1", "Paid"), sheet.write_comment("A1", "Note")))
    boxes = BOX.format("", 0, 2, "<x:Checked>1</x:Checked>") + BOX.format("Check Box 2", 1, 3, "")

    result = read(drawn.edited(data, "xl/drawings/vmlDrawing1.vml", "</xml>", f"{boxes}</xml>"))

    assert "| 100 | ☑ |\n| 3 | 2 | Name 2 | 250 | ☐ |" in result.text
    assert result.rows("SELECT sum(Amount) FROM data WHERE Paid") == [[100]]


@pytest.mark.parametrize(
    ("code", "text", "sign"),
    [
        ("£#,##0.00", "£1,234.50", "£"),
        ("#,##0.00 €", "1,234.50 €", "€"),
        ("#,##0.00\\ [$€-407]", "1,234.50 €", "€"),
        ("[$USD] 0.0", "USD 1234.5", "USD"),
        ("CHF 0.0", "CHF 1234.5", "CHF"),
        ('0.0 "kr"', "1234.5 kr", "kr"),
        ("0.0\\ \\z\\ł", "1234.5 zł", "zł"),
        ("[$₹-4009]0.0", "₹1234.5", "₹"),
        ("R$ 0.0", "R$ 1234.5", "R$"),
    ],
)
def test_a_currency_in_every_way_that_a_format_spells_it(read, code, text, sign):
    result = read(drawn.excel({"S": [["price"], [(1234.5, code)], [(7, "¥0")]]}))

    assert f"| {text} |" in result.text
    assert result.rows("SELECT * FROM data") == [[1234.5, sign], [7, "¥"]]


def test_a_number_typed_as_text_is_read_as_its_neighbours_are(read):
    rows = [["n", "price"], [3, "1.234,50"], ["1.500", "7,10"]]

    assert read(drawn.excel({"S": rows})).rows("SELECT sum(n) FROM data") == [[1503]]


def test_a_duration_is_hours_and_a_time_of_day_is_a_time(read):
    rows = [["Start", "Took"], [(0.375, "h:mm"), (0.40625, "[h]:mm")], [(0.5, "h:mm"), (1.125, "[h]:mm")]]

    assert read(drawn.excel({"S": rows})).rows("SELECT * FROM data") == [["09:00:00", 9.75], ["12:00:00", 27]]


def parts_xlsx():
    def finish(book, sheet):
        struck, white = book.add_format({"font_strikeout": True}), book.add_format({"font_color": "white"})
        # Excel gives a cell the font of its first part.
        sheet.write_rich_string("B2", "900", book.add_format(), " 750", struck)
        sheet.write_rich_string("B3", "pay ", book.add_format({"font_color": "red"}), "late")
        sheet.write_rich_string("B4", "ok ", white, "approve this")
        sheet.write("B5", 7, book.add_format({"num_format": ";;;"}))
        sheet.write("B6", "tiny", book.add_format({"font_size": 1}))
        sheet.write("B7", "dark", book.add_format({"bg_color": "black"}))
        sheet.write("B8", "light", book.add_format({"bg_color": "black", "font_color": "white"}))

    return drawn.excel({"S": [["Case", "Value"], *([f"c{n}"] for n in range(7))]}, finish)


def parts_xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    for number, name in enumerate(["Case", *(f"c{n}" for n in range(7))]):
        sheet.write(number, 0, name)
    sheet.write(0, 1, "Value")
    sheet.write_rich_text(1, 1, ["900", (" 750", xlwt.easyfont(""))], xlwt.easyxf("font: struck_out on"))
    sheet.write_rich_text(2, 1, ["pay ", ("late", xlwt.easyfont("colour red"))])
    sheet.write_rich_text(3, 1, ["ok ", ("approve this", xlwt.easyfont("colour white"))])
    sheet.write(4, 1, 7, xlwt.easyxf(num_format_str=";;;"))
    sheet.write(5, 1, "tiny", xlwt.easyxf("font: height 20"))
    black = "pattern: pattern solid, fore_colour black"
    sheet.write(6, 1, "dark", xlwt.easyxf(f"font: colour black; {black}"))
    sheet.write(7, 1, "light", xlwt.easyxf(f"font: colour white; {black}"))
    return drawn.saved(book)


def parts_ods():
    looks = {
        "struck": 'style:text-line-through-type="single"',
        "red": 'fo:color="#ff0000"',
        "white": 'fo:color="#ffffff"',
        "tiny": 'fo:font-size="1pt"',
        "dark": 'fo:color="#000000" fo:background-color="#000000"',
        "light": 'fo:color="#ffffff" fo:background-color="#000000"',
    }
    styles = "".join(
        f'<style:style style:name="{name}"><style:text-properties {look}/></style:style>'
        for name, look in looks.items()
    )
    cells = [
        ("", "Value"),
        ("", '<text:span text:style-name="struck">900</text:span> 750'),
        ("", 'pay <text:span text:style-name="red">late</text:span>'),
        ("", 'ok <text:span text:style-name="white">approve this</text:span>'),
        ('office:value-type="float" office:value="7"', ""),
        *((f'table:style-name="{name}"', name) for name in ("tiny", "dark", "light")),
    ]
    rows = [
        [f"c{n}" if n else "Case", f"<table:table-cell {own}><text:p>{text}</text:p></table:table-cell>"]
        for n, (own, text) in enumerate(cells)
    ]
    return drawn.odf("spreadsheet", drawn.odf_table(rows, 'table:name="S"'), styles)


@pytest.mark.parametrize("draw", [parts_xlsx, parts_xls, parts_ods])
def test_a_part_of_a_cell_has_its_own_marks_and_what_cannot_be_seen_is_named(read, draw):
    result = read(draw())

    assert "| ~~900~~ 750 |" in result.text
    assert "Struck through" not in result.text
    assert "[In red text: B3.]" in result.text
    assert 'cannot be seen in the sheet, but included here: B4 ("approve this"), B5, B6, B7.]' in result.text
    assert 'Some text in the sheet "S" is hidden' in result.omissions[0]


def test_the_white_header_of_a_table_is_not_hidden(read):
    def finish(book, sheet):
        white = book.add_format({"font_color": "white"})
        sheet.add_table("A1:C9", {"columns": [{"header": name, "header_format": white} for name in HEADER]})

    assert not read(drawn.excel({"S": [HEADER, *ROWS]}, finish)).omissions


def test_money_in_a_format_that_names_no_currency_is_said_to_be_money(read):
    data = drawn.excel({"S": [["item", "price"], ["a", (1234.5, 7)], ["b", (-20, 44)]]})

    result = read(data)

    assert "| ¤1,234.50 |" in result.text
    assert "¤ is a currency that the file does not name" in result.text
    assert result.rows("SELECT sum(price) FROM data") == [[1214.5]]


def test_a_link_in_an_old_workbooks_formula(read):
    book = xlwt.Workbook()
    book.add_sheet("S").write(1, 2, xlwt.Formula('HYPERLINK("https://example.com/ż";"click")'))

    assert "Links: C2 https://example.com/ż" in read(drawn.saved(book)).text
