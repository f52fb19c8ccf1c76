"""What a reader sees though no run of text holds it: symbols, shapes, and what only a style says."""

import io
import struct

import docx
import pytest
import xlwt

from tests.support import drawn_office as drawn
from tests.support import drawn_office_binary as binary
from tests.support.drawn_office import docx_field, run
from tests.support.drawn_office_binary import utf16

DOSE = "5 μg, 7 μl ☑"
RTF_FONTS = r"{\rtf1\ansi{\fonttbl{\f0 Arial;}{\f1\fcharset2{\*\panose 05}Symbol;}{\f2\fnil Wingdings;}}"


def doc_fonts(*names):
    entries = (bytes(39) + f"{name}\0".encode("utf-16-le") for name in names)
    return {15: struct.pack("<HH", len(names), 0) + b"".join(bytes([len(each)]) + each for each in entries)}


def doc_dose(wide):
    runs = [
        "5 ",
        ("(", struct.pack("<3H", 0x6A09, 1, 0xF06D)),
        "g, 7 ",
        ("m", struct.pack("<2H", 0x4A4F, 1)),
        "l ",
    ]
    runs += [("þ", struct.pack("<2H", 0x4A4F, 2)), "\r"]
    return binary.doc(runs, wide=wide, tables=doc_fonts(*binary.FONTS))


def odt_dose():
    style = '<style:style style:name="{0}"><style:text-properties style:font-name="{0}"/></style:style>'
    span = '<text:span text:style-name="{}">{}</text:span>'.format
    words = "5 " + span("Symbol", "\uf06d") + f"g, 7 {span('Symbol', 'm')}l {span('Wingdings', 'þ')}"
    return drawn.odf("text", f"<text:p>{words}</text:p>", style.format("Symbol") + style.format("Wingdings"))


def pptx_dose():
    deck = drawn.deck("")
    paragraph = deck.slides[0].shapes.title.text_frame.paragraphs[0]
    for text, role, font in [
        ("5 \uf06dg, 7 ", "sym", "Symbol"),
        ("m", "latin", "Symbol"),
        ("l \uf0fe", "sym", "Wingdings"),
    ]:
        added = paragraph.add_run()
        added.text, added.font.name = text, font
        added.font._rPr[0].tag = added.font._rPr[0].tag.replace("latin", role)
    return drawn.saved(deck)


def ppt_dose():
    runs = [(8, 0x800000, 1), (1, 0x10000, 1), (4, 0x800000, 2)]
    styles = struct.pack("<IHI", 13, 0, 0) + b"".join(struct.pack("<IIH", *each) for each in runs)
    return binary.ppt([["Title", binary.shape("5 \uf06dg, 7 ml \uf0fe", styles=styles)]])


def docx_dose():
    sign = '<w:r><w:sym w:font="{}" w:char="{}"/></w:r>'.format
    typed = run("m", '<w:rFonts w:ascii="Symbol"/>')
    return drawn.word(
        run("5 ") + sign("Symbol", "F06D") + run("g, 7 ") + typed + run("l ") + sign("Wingdings", "FE")
    )


@pytest.mark.parametrize(
    "draw",
    [
        docx_dose,
        odt_dose,
        pptx_dose,
        ppt_dose,
        lambda: doc_dose(wide=True),
        lambda: doc_dose(wide=False),
        lambda: (RTF_FONTS + r"5 {\f1\u-3987\'6d}g, 7 \f1 m\f0 l {\f2\'fe}}").encode(),
        lambda: (
            RTF_FONTS
            + r'5 {\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 12}{\fldrslt\f1}}g, 7 {\f1 m}l {\f2\'fe}}'
        ).encode(),
    ],
)
def test_a_font_of_symbols_is_read_as_it_looks(read, draw):
    result = read(draw())

    assert (result.text.endswith(DOSE), result.omissions) == (True, [])


def test_a_symbol_that_is_not_known_is_named(read):
    result = read(drawn.word(run("Go by ") + run("b", '<w:rFonts w:ascii="Webdings"/>')))

    assert result.text == "Go by \ufffd"
    assert "1 of its symbols" in result.omissions[0]


def test_a_text_file_keeps_its_private_characters(read):
    assert read("\uf07b src".encode(), "a.txt").text == "\uf07b src"


def test_rows_and_cells_inside_controls_and_merged_cells_are_read(read):
    def cell(text, settings=""):
        return f"<w:tc><w:tcPr>{settings}</w:tcPr><w:p>{run(text)}</w:p></w:tc>"

    control = "<w:sdt><w:sdtPr/><w:sdtContent>{}</w:sdtContent></w:sdt>".format
    rows = "<w:tr>" + cell("North", '<w:vMerge w:val="restart"/>') + f"{control(cell('1'))}</w:tr>"
    rows += control(f"<w:tr>{cell('', '<w:vMerge/>')}{control(cell('2'))}</w:tr>")

    text = read(
        drawn.edited(drawn.word(), "word/document.xml", "<w:body>", f"<w:body><w:tbl>{rows}</w:tbl>")
    ).text

    assert "| North | 1 |" in text
    assert text.endswith("| [merged with the cell above] | 2 |")


def test_a_hyphen_that_does_not_break_and_a_reading_aid(read):
    guided = f"<w:r><w:ruby><w:rt>{run('かん')}</w:rt><w:rubyBase>{run('漢')}</w:rubyBase></w:ruby></w:r>"

    assert (
        read(drawn.word(run("10") + "<w:r><w:noBreakHyphen/></w:r>" + run("20"), guided)).text
        == "10-20\n\n漢(かん)"
    )
    assert read(binary.doc(["\x13 EQ \\o\\ad(\\s\\up 10(かん),漢)\x15 {a}\r"])).text == "漢(かん) {a}"


@pytest.mark.parametrize(
    "data",
    [drawn.word(docx_field(r" EQ \f(1,2)")), binary.doc(["\x13 EQ \\f(1,2)\x15\r"])],
    ids=["docx", "doc"],
)
def test_a_formula_that_is_not_read_is_named(read, data):
    result = read(data)

    assert (result.text, len(result.omissions)) == ("[A formula, which was not read]", 1)


def docx_styled():
    document = docx.Document()
    document.styles.add_style("Up", 2).font.superscript = True
    document.styles.add_style("Power", 2).base_style = document.styles["Up"]
    document.add_paragraph("10").add_run("-6", "Power")
    return drawn.saved(document)


def doc_styled():
    style = struct.pack("<2xH6x", 2) + utf16("Up") + struct.pack("<2xH", 3) + binary.RAISED
    sheet = struct.pack("<3H", 4, 2, 10) + struct.pack("<HH", 0, len(style)) + style + b"\0"
    return binary.doc(["10", ("-6", struct.pack("<2H", 0x4A30, 1)), "\r"], tables={1: sheet})


def ppt_styled():
    styles = (
        struct.pack("<IHIH", 5, 0, 0x800, 1)
        + struct.pack("<IIH", 2, 0x20000, 18)
        + struct.pack("<IIh", 3, 0x80000, 30)
    )
    return binary.ppt([["Title", binary.shape("10-6", styles=styles)]])


@pytest.mark.parametrize(
    "draw",
    [
        docx_styled,
        doc_styled,
        ppt_styled,
        lambda: drawn.epub(
            '<link href="a.css"/><p>10<span class="a b">-6</span></p>',
            {"a.css": "p{} span.b, i {vertical-align: super}"},
        ),
        lambda: drawn.epub('<p>10<span style="position: relative; top: -0.33em">-6</span></p>'),
    ],
)
def test_a_power_that_a_style_raises_stays_apart(read, draw):
    assert read(draw()).text.endswith("10<sup>-6</sup>")


def xlsx_styled():
    def finish(book, sheet):
        sheet.write("A1", "Rent", book.add_format({"font_strikeout": True}))
        sheet.write("B1", "ü", book.add_format({"font_name": "Wingdings"}))
        sheet.write("C1", -5, book.add_format({"num_format": "0;[Red]0"}))

    return drawn.excel({"S": []}, finish)


def xls_styled():
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("S")
    sheet.write(0, 0, "Rent", xlwt.easyxf("font: struck_out on"))
    sheet.write(0, 1, "ü", xlwt.easyxf("font: name Wingdings"))
    sheet.write(0, 2, -5, xlwt.easyxf(num_format_str="0;[Red]0"))
    book.save(file)
    return file.getvalue()


def ods_styled():
    style = '<style:style style:name="{}"><style:text-properties style:{}/></style:style>'.format
    cell = "<table:table-cell {}><text:p>{}</text:p></table:table-cell>".format
    row = [cell('table:style-name="a"', "Rent"), cell('table:style-name="b"', "ü")]
    row.append(cell('office:value-type="float" office:value="-5"', 5))
    styles = style("a", 'text-line-through-style="solid"') + style("b", 'font-name="Wingdings"')
    return drawn.odf("spreadsheet", drawn.odf_table([row], 'table:name="S"'), styles)


@pytest.mark.parametrize("draw", [xlsx_styled, xls_styled, ods_styled])
def test_what_only_a_cells_style_says(read, draw):
    text = read(draw()).text

    assert "[Struck through in the sheet, but included here: A1.]" in text
    assert text.endswith("| 1 | Rent | ✓ | -5 |")


def test_a_picture_in_a_cell_is_not_an_error(read):
    data = drawn.excel(
        {"S": []},
        lambda _, sheet: sheet.embed_image("A1", "a.png", {"image_data": io.BytesIO(drawn.PICTURE)}),
        in_memory=False,
    )

    result = read(data)

    assert (result.text.endswith("| 1 | [Picture 1] |"), len(result.figures)) == (True, 1)


@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        (
            run("10") + run("6", '<w:position w:val="8"/>') + run(" cells", '<w:position w:val="8"/>'),
            "10<sup>6</sup> cells",
        ),
        (
            '<w:r><w:pict><v:shape xmlns:v="urn:v"><v:textpath string="SALE"/></v:shape></w:pict></w:r>',
            "SALE",
        ),
        (docx_field("MACROBUTTON None Sign here"), "Sign here"),
        ("<w:r><w:object><w:control/></w:object></w:r>", "[A form's control, which was not read]"),
    ],
    ids=["moved up", "WordArt", "button", "ActiveX"],
)
def test_rarer_parts_of_a_docx(read, inside, expected):
    assert read(drawn.word(inside)).text.strip("$ \n") == expected


def test_rtf_raised_by_position_and_a_formula(read):
    result = read((RTF_FONTS + r"10\up6 6\up0  is {\mmath{\*\moMath{\mr 5}}}}").encode())

    assert (result.text, len(result.omissions)) == ("10<sup>6</sup> is $5$", 0)


def test_odt_shapes_wherever_they_are_anchored(read):
    shape = "<draw:rect><text:p>{}</text:p></draw:rect>".format
    body = f"<draw:frame><draw:text-box><text:p>1</text:p></draw:text-box></draw:frame>{shape(2)}"
    body += f"<text:p>{shape(3)}{shape(4)}</text:p>"
    body += "<text:numbered-paragraph><text:p>5</text:p></text:numbered-paragraph>"
    body += '<text:section text:display="none"><text:p>6</text:p></text:section>'

    assert " ".join(read(drawn.odf("text", body)).text.split()) == "1 2 3 4 5 [hidden text: 6]"


def test_odp_links_and_footers(read):
    box = "<draw:frame {}><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>".format
    page = f"<draw:a>{box('', 'Prices')}</draw:a>" + box('presentation:class="footer"', "Acme")

    text = read(drawn.odf("presentation", f"<draw:page>{page}</draw:page>")).text

    assert text == "[Slide 1]\nPrices\n\n[Footer: Acme]"
