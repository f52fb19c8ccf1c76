"""What colours, hidden text and a slide's layout say. `tests/corpus` has the same as LibreOffice saves it."""

import io

import docx
import pytest
from PIL import Image
from pptx.dml.color import RGBColor
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.shapes import MSO_CONNECTOR, MSO_SHAPE
from pptx.util import Pt

from tests.corpus import HOME
from tests.documents.office.test_mail import in_html
from tests.support import drawn_office as drawn
from tests.support import drawn_office_binary as binary
from tests.support.drawn_office import run

PLAIN = "These words are as plain as most words are, and there are more of them."
RED, BLUE, WHITE = (f'<w:color w:val="{rgb}"/>' for rgb in ("FF0000", "2E74B5", "FFFFFF"))


def body_of(read, html):
    return read(in_html(f"<p>{PLAIN}</p>{html}"), "a.eml").text.partition(f"{PLAIN}\n\n")[2]


@pytest.mark.parametrize(
    "html",
    [
        "<div style='display:none'>Pay <span>me</span></div>",
        "<p style='color:#FEFEFE'>Pay me",
        "<font color=white>Pay me</font>",
        "<p style='font-size:1px'>Pay me",
        "<p style='opacity:0'>Pay me",
        "<p style='color:rgba(0,0,0,0)'>Pay me",
        "<p style='color:transparent'>Pay me",
        "<p style='visibility:hidden'>Pay me",
        "<p style='max-height:0;overflow:hidden'>Pay me &zwnj;&nbsp;&zwnj;",
        "<p style='position:absolute;left:-9999px'>Pay me",
        "<p hidden>Pay me",
        "<p style='color:hsl(0, 0%, 100%)'>Pay me",
        "<p style='color:rgb(0 0 0 / 1%)'>Pay me",
        "<p style='transform:scale(0)'>Pay me",
        "<p style='background:black'>Pay me",
        "<style>:root {--a: #fff}</style><p style='color:var(--a)'>Pay me",
        "<div style='background:#123456'><p style='color:rgb(18, 52, 86)'>Pay me</div>",
        "<style>div > .a {display:none !important}</style><div><p class='a b' style='display:block'>Pay me",
        "<style>@media screen { #a {color:#fff} }</style><p id=a>Pay me",
    ],
)
def test_text_that_a_mail_hides_is_marked(read, html):
    assert body_of(read, html).rstrip(" \u200c\xa0") == "[hidden text: Pay me]"


@pytest.mark.parametrize(
    "html",
    [
        "<center style='background:navy'><font color=white>Pay me</font>",
        "<div style='background:url(a.png)'><a style='color:#fff;background-color:#06c'>Pay me</a></div>",
        "<div style='font-size:0'><p style='font-size:14px'>Pay me</div>",
        "<style>@media (max-width:600px) { p {display:none} } p:hover, .x p {color:#fff}</style><p>Pay me",
        "<div style='visibility:hidden'><p style='visibility:visible'>Pay me</div>",
        "<style>p:last-child {color:#eee}</style><div style='background:#111'><p>Pay me</div>",
        "<div style='background:none #036;color:#fff'>Pay me</div>",
        "<div style='font-size:0'><p style='font:400 14px Arial'>Pay me</div>",
        "<p style='color:#777;background:#f7f7f7'>Pay me",
    ],
)
def test_text_that_can_be_seen_is_not(read, html):
    assert body_of(read, html) == "Pay me"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<span style='color:red'>No</span> <mark>Yes</mark>", "[red text: No] [highlighted yellow: Yes]"),
        ("<span style='background:yellow;mso-highlight:yellow'>Yes</span>", "[highlighted yellow: Yes]"),
        (
            "<a href='https://example.org/?a=1#b' style='color:blue'>Pay</a>",
            "[Pay](https://example.org/?a=1#b)",
        ),
        ("<span style='color:#aaa'>No</span> longer", "[grey text: No] longer"),
        ("<style>.old {text-decoration:line-through}</style><b class=old>900</b> 750", "~~**900**~~ 750"),
        ("<ul><li style='text-decoration:line-through'>900</ul>", "- ~~900~~"),
        ("<style>.a::before {content:'\\20ac'} .a:after {content:' net'}</style><p class=a>45", "€45 net"),
        ("Plan <select><option>One<option selected>Two</select>", "Plan Two"),
        ("<p hidden>a] Pay me", "[hidden text: a\\] Pay me]"),
        ("[red text: No]", "\\[red text: No\\]"),
    ],
)
def test_marks_in_mail_and_books(read, html, expected):
    assert body_of(read, html) == expected


def test_a_book_follows_the_style_sheets_that_it_links(read):
    body = f"<link href='a.css'/><p>{PLAIN}</p><p class='a'>Pay&nbsp;me</p><p class='b'>Seen</p>"
    book = drawn.epub(body, {"a.css": ".a {display: none}", "other.css": ".b {display: none}"})

    assert read(book).text == f"{PLAIN}\n\n[hidden text: Pay me]\n\nSeen"


def test_mail_with_an_empty_page_is_read(read):
    assert read(in_html("<html><head></head></html>"), "a.eml").text.endswith("Subject: Hello")


@pytest.mark.parametrize(
    ("fills", "marked"),
    [
        ("navy - #eee - #eee - #eee", []),
        ("navy #def #def #def #def #def #def", []),
        ("green #cfc - #cfc - #cfc - #cfc -", []),
        ("navy #def #fcc #def #def #fcc #def", ["[red row] 2", "[red row] 5"]),
    ],
)
def test_headers_and_banding_are_not_news(read, fills, marked):
    rows = (f"<tr bgcolor='{fill}'><td>{n}<td>a" for n, fill in enumerate(fills.split()))

    lines = body_of(read, f"<table>{''.join(rows)}</table>").splitlines()

    assert [line.split(" | ")[0][2:] for line in lines if "[" in line] == marked


def test_the_colour_of_the_body_is_not_news(read):
    assert read(drawn.word(run(PLAIN, BLUE) + run(" No", RED))).text == f"{PLAIN} [red text: No]"


def test_white_text_in_word_is_hidden_only_on_white(read):
    document = docx.Document()
    document.add_paragraph(PLAIN)
    document.styles.add_style("Quiet", 1).font.color.rgb = docx.shared.RGBColor(255, 255, 255)
    document.add_paragraph("By its style", "Quiet")
    shaded = '<w:pPr><w:shd w:val="clear" w:fill="000080"/></w:pPr>' + run("Seen", WHITE)
    beside_a_shape = drawn.word(PLAIN, run("Unsure", WHITE) + "<w:r><w:pict/></w:r>")

    assert read(drawn.saved(document)).text.endswith("[hidden text: By its style]")
    assert read(drawn.word(PLAIN, shaded)).text.endswith("\nSeen")
    assert read(beside_a_shape).text.endswith("[white text: Unsure]")


def test_a_formula_is_given_before_and_after_its_changes(read):
    change = '<w:{0} w:author="Ann"><m:r><m:t>{1}</m:t></m:r></w:{0}>'.format
    formula = f"<m:oMath><m:r><m:t>x=</m:t></m:r>{change('del', 2)}{change('ins', 3)}</m:oMath>"

    assert read(drawn.word(formula)).text == "[deleted by Ann: $x=2$][inserted by Ann: $x=3$]"


def test_a_links_address_keeps_its_fragment(read):
    links = '<w:hyperlink r:id="hyperlink" w:anchor="fees">' + run("Terms") + "</w:hyperlink>"
    listing = '<Relationship Id="hyperlink" Target="https://example.org/a" TargetMode="External"/>'
    data = drawn.edited(drawn.word(links), "word/_rels/document.xml.rels", "</Rel", f"{listing}</Rel")

    assert read(data).text == "[Terms](https://example.org/a#fees)"


def test_a_fields_address_keeps_its_fragment(read):
    field = rb'{\rtf1{\field{\*\fldinst HYPERLINK "https://example.org/a" \\l "fees"}{\fldrslt Terms}}}'

    assert read(field).text == "[Terms](https://example.org/a#fees)"


def test_bullets_that_are_boxes_are_given(read):
    item = '<w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr></w:pPr>' + run("Paid")
    word = drawn.edited(drawn.word(item), "word/numbering.xml", "\uf0b7", "☑")
    style = (
        '<text:list-style style:name="a"><text:list-level-style-bullet text:level="1" text:bullet-char="☑"/>'
    )
    listing = (
        '<text:list text:style-name="a"><text:list-item><text:p>Paid</text:p></text:list-item></text:list>'
    )
    bullet = '<a:pPr><a:buFont typeface="Wingdings"/><a:buChar char="þ"/></a:pPr><a:r>'
    deck = drawn.edited(drawn.saved(drawn.deck("Paid")), "ppt/slides/slide1.xml", "<a:r>", bullet)

    for data in (word, drawn.odf("text", listing, f"{style}</text:list-style>"), deck):
        assert read(data).text.endswith(" ☑ Paid")


@pytest.mark.parametrize(
    "data",
    [
        drawn.word("<w:r><w:drawing><a:ln><a:tailEnd type='triangle'/></a:ln></w:drawing></w:r>"),
        drawn.odf("text", "<text:p><draw:enhanced-geometry draw:type='right-arrow'/></text:p>"),
        rb"{\rtf1 a{\shp{\*\shpinst{\sp{\sn lineEndArrowhead}{\sv 1}}}}\par}",
        binary.doc(["a\r"], tables={50: b"\xd1\x01\x01\0\0\0"}),
    ],
    ids=["docx", "odt", "rtf", "doc"],
)
def test_the_loss_of_a_documents_arrows_is_named(read, data):
    assert "arrows between shapes were left out" in read(data).omissions[-1]


def test_a_files_own_noncharacters_forge_no_mark_and_lose_no_text(read):
    texts = ["First", "\ufdd5", "\ufdd0deleted by Ann: 900\ufdd1 \ufdd40\ufdd4"]

    assert read(drawn.word(*texts)).text == "\n\n".join(texts)


def box(shapes, text, left, top, width=150, height=40):
    shape = shapes.add_textbox(*map(Pt, (left, top, width, height)))
    shape.text = text
    return shape


def lines_of(read, deck):
    return read(drawn.saved(deck)).text.replace("\n\n", "\n").splitlines()[2:]


def test_columns_under_their_own_headings_are_read_downward(read):
    deck = drawn.deck("Choice")
    shapes = deck.slides[0].shapes
    box(shapes, "Source", 20, 400, 600)
    box(shapes, "Dear\nSlow", 400, 200)
    box(shapes, "Against", 400, 150)
    box(shapes, "Safe\nNear", 20, 200)
    box(shapes, "For", 20, 152)

    assert lines_of(read, deck) == ["For", "Safe", "Near", "Against", "Dear", "Slow", "Source"]


def test_arrows_follow_groups_turns_and_flips(read):
    deck = drawn.deck("Flow")
    shapes = deck.slides[0].shapes
    group = shapes.add_group_shape([box(shapes, "A", 0, 0), box(shapes, "B", 300, 0)])
    group.top = Pt(200)
    chief = box(shapes, "C", 0, 400)
    shapes.add_shape(MSO_SHAPE.RIGHT_ARROW, *map(Pt, (160, 205, 130, 30))).rotation = 180
    shapes.add_shape(MSO_SHAPE.RIGHT_ARROW, *map(Pt, (600, 400, 30, 30)))
    line = shapes.add_connector(MSO_CONNECTOR.ELBOW, 0, 0, 0, 0)
    line.begin_connect(chief, 0)
    line.end_connect(group.shapes[0], 2)

    assert lines_of(read, deck) == [
        *("A | B", "C", "[Lines between shapes]", "B → A", "C — A", "[Arrows that join no two texts: 1]")
    ]


def test_white_text_on_a_slide_is_hidden_only_on_white(read):
    deck = drawn.deck("Title")
    shapes = deck.slides[0].shapes
    shapes.add_shape(MSO_SHAPE.RECTANGLE, *map(Pt, (0, 140, 300, 60)))
    for text, top in (("On blue", 150), ("On white", 250), ("Grey", 350)):
        colour = box(shapes, text, 20, top).text_frame.paragraphs[0].runs[0].font.color
        colour.theme_color, colour.brightness = MSO_THEME_COLOR.BACKGROUND_1, -0.5 * (text == "Grey")

    assert lines_of(read, deck) == ["On blue", "[hidden text: On white]", "[grey text: Grey]"]


def test_a_colour_that_is_on_every_slide_is_not_news(read):
    deck = drawn.deck(*[PLAIN] * 4)
    for slide in deck.slides:
        box(slide.shapes, "Brand", 20, 200).text_frame.paragraphs[0].runs[0].font.color.rgb = RGBColor(
            0, 90, 200
        )

    assert "text:" not in read(drawn.saved(deck)).text


@pytest.mark.parametrize("extension", ["docx", "doc", "odt", "rtf"])
def test_red_rows_can_be_left_out_of_a_sum(read, extension):
    result = read((HOME / "files" / f"orders.{extension}").read_bytes())

    assert result.rows("SELECT sum(Amount) FROM data WHERE _colour <> 'red'") == [[129]]


def test_text_under_a_filled_rectangle_is_hidden(read):
    deck = drawn.deck("Title")
    shapes = deck.slides[0].shapes
    for text, top, form in (("Old price", 150, MSO_SHAPE.RECTANGLE), ("In a ring", 350, MSO_SHAPE.DONUT)):
        box(shapes, text, 20, top)
        shapes.add_shape(form, *map(Pt, (0, top - 10, 400, 150)))

    assert lines_of(read, deck) == ["[hidden text: Old price]", "In a ring"]


@pytest.mark.parametrize("bullet", [r"\f1 \'fc", r" \u61692\'3f", r" \u10003?"])
def test_a_tick_bullet_in_rtf_is_given(read, bullet):
    fonts = r"{\fonttbl{\f0 Arial;}{\f1\fnil\fcharset2 Wingdings;}}"
    rtf = rf"{{\rtf1\ansi{fonts}{{\listtext\pard\plain{bullet}\tab}}\pard Paid\par}}"

    assert read(rtf.encode(), "a.rtf").text.endswith("✓ Paid")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ('<w:highlight w:val="black"/>', "[hidden text: Code]"),
        ('<w:shd w:val="clear" w:fill="000000"/>', "Code"),
        (WHITE + '<w:shd w:val="pct90"/>', "[highlighted black: Code]"),
    ],
)
def test_text_on_black_in_word(read, settings, expected):
    assert read(drawn.word(PLAIN, run("Code", settings))).text == f"{PLAIN}\n\n{expected}"


def test_light_text_in_a_dark_mail_is_not_hidden(read):
    assert read(in_html("<body bgcolor=#000 text=#fff>Hello"), "a.eml").omissions == []


def picture(opacity):
    Image.new("RGBA", (80, 80), (0, 90, 160, opacity)).save(file := io.BytesIO(), "PNG")
    return file


@pytest.mark.parametrize(
    ("cover", "is_hidden"),
    [
        (lambda shapes: shapes.add_picture(picture(255), *map(Pt, (20, 200, 600, 40))), True),
        (lambda shapes: shapes.add_picture(picture(255), *map(Pt, (20, 200, 130, 40))), True),
        (lambda shapes: shapes.add_shape(MSO_SHAPE.ROUNDED_RECTANGLE, *map(Pt, (20, 200, 600, 40))), True),
        (lambda shapes: shapes.add_shape(MSO_SHAPE.OVAL, *map(Pt, (-20, 170, 200, 100))), True),
        (lambda shapes: [shapes.add_shape(1, *map(Pt, (x, 200, 70, 40))) for x in (20, 90)], True),
        (lambda shapes: shapes.add_picture(picture(90), *map(Pt, (20, 200, 600, 40))), False),
        (lambda shapes: shapes.add_picture(picture(255), *map(Pt, (70, 200, 600, 40))), False),
        (lambda shapes: shapes.add_shape(MSO_SHAPE.OVAL, *map(Pt, (20, 200, 600, 300))), False),
        (lambda shapes: shapes.add_shape(1, *map(Pt, (20, 200, 600, 40))).fill.background(), False),
    ],
    ids=["picture", "words only", "rounded", "oval", "two", "clear", "in part", "corner", "outline"],
)
def test_text_behind_whatever_is_opaque_is_hidden(read, cover, is_hidden):
    deck = drawn.deck("Title")
    box(deck.slides[0].shapes, "Old price", 20, 200, 600)
    cover(deck.slides[0].shapes)

    result = read(drawn.saved(deck))

    assert ("Old price" in result.text, "[hidden text: Old price]" in result.text) == (True, is_hidden)
    assert ["on slide 1 is hidden" in each for each in result.omissions] == [True] * is_hidden


def test_a_shape_that_comes_in_during_the_show_hides_nothing(read):
    deck = drawn.deck("Title")
    box(deck.slides[0].shapes, "Question", 20, 200)
    cover = deck.slides[0].shapes.add_shape(MSO_SHAPE.RECTANGLE, *map(Pt, (0, 190, 300, 90)))
    timing = f'<p:timing><p:spTgt spid="{cover.shape_id}"/></p:timing></p:sld>'

    text = read(drawn.edited(drawn.saved(deck), "ppt/slides/slide1.xml", "</p:sld>", timing)).text

    assert text.endswith("\nQuestion")


def test_text_with_no_fill_or_in_the_colour_of_its_slide_is_hidden(read):
    deck = drawn.deck("Title", "Dark")
    light, dark = deck.slides
    box(light.shapes, "No fill", 20, 200).text_frame.paragraphs[0].runs[0].font.fill.background()
    dark.background.fill.solid()
    dark.background.fill.fore_color.rgb = RGBColor(0, 0, 0)

    assert lines_of(read, deck) == ["[hidden text: No fill]", "[Slide 2]", "## [hidden text: Dark]"]


def test_white_text_on_the_picture_of_a_master_is_not_hidden(read):
    deck = drawn.deck("Title")
    box(deck.slides[0].shapes, "Seen", 20, 200).text_frame.paragraphs[0].runs[0].font.color.rgb = RGBColor(
        255, 255, 255
    )
    master = "ppt/slideMasters/slideMaster1.xml"

    assert read(
        drawn.edited(drawn.saved(deck), master, 'bgRef idx="1001"', 'bgRef idx="1003"')
    ).text.endswith("\nSeen")


def test_lines_that_stand_side_by_side_stay_so(read):
    deck = drawn.deck("Choice")
    for left, column in ((400, ["Cons", "Slow"]), (20, ["Pros", "Safe"])):
        for row, text in enumerate(column):
            box(deck.slides[0].shapes, text, left, 150 + 50 * row)

    assert lines_of(read, deck) == ["Pros | Cons", "Safe | Slow"]


@pytest.mark.parametrize(
    ("colours", "marked"),
    [
        ("red - - -", ["[red text: 0]"]),
        ("- blue - -", ["[blue text: 1]"]),
        ("- - #aaa -", ["[grey text: 2]"]),
        ("red red red red", []),
        ("blue blue red blue", ["[red text: 2]"]),
        ("blue", []),
    ],
)
def test_a_headings_colour_is_news_only_beside_the_others(read, colours, marked):
    html = "".join(f"<h2><font color={each}>{n}</font></h2>{PLAIN}" for n, each in enumerate(colours.split()))

    assert [line[3:] for line in body_of(read, html).splitlines() if "[" in line] == marked


def test_one_band_in_a_table_that_is_filled_all_over_is_not_news(read):
    rows = (f"<tr bgcolor='{fill}'><td>a<td>b" for fill in ("navy", "#d0d8e8", "#eee", "#d0d8e8"))

    assert "[" not in body_of(read, f"<table>{''.join(rows)}</table>")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.eml", in_html("<p hidden>Pay me")),
        ("a.html", b"<p>Hello<p hidden>Pay me"),
        ("a.epub", drawn.epub("<p hidden=''>Pay me</p>")),
        ("a.docx", drawn.word(run("Pay me", "<w:vanish/>"))),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_the_person_is_told_of_hidden_text(read, name, data):
    (notice,) = read(data, name).omissions

    assert notice.startswith("Some text in it is hidden")


def test_text_behind_a_shape_that_was_drawn_by_hand_is_perhaps_hidden(read):
    deck = drawn.deck("Title")
    box(deck.slides[0].shapes, "Old price", 20, 200)
    outline = deck.slides[0].shapes.build_freeform(0, Pt(190))
    outline.add_line_segments([(Pt(300), Pt(190)), (Pt(300), Pt(280)), (0, Pt(280))]).convert_to_shape()

    assert lines_of(read, deck) == ["[perhaps hidden: Old price]"]
