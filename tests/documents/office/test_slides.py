"""Slides are numbered as in the show, with their tables, charts' data, notes and pictures."""

import datetime
import io
import struct

import pytest
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.dml.color import RGBColor
from pptx.enum.chart import XL_CHART_TYPE

from tests.support import drawn_office as drawn
from tests.support import drawn_office_binary as binary

BOX = (0, 0, 3_000_000, 2_000_000)
ROWS = [["Item", "In", "Out"], ["Rent", "", "900"]]
TABLE = "| Item | In | Out |\n| --- | --- | --- |\n| Rent |  | 900 |"


def slides_of(result):
    text = result.text.encode()
    return [text[section.start : section.end].decode().strip() for section in result.contents.sections]


def test_pptx(read):
    deck = drawn.deck("Costs", "", "Spare")
    first, _, last = deck.slides
    table = first.shapes.add_table(2, 3, *BOX).table
    for cell, text in zip(table.iter_cells(), [*ROWS[0], *ROWS[1]], strict=True):
        cell.text = text
    first.notes_slide.notes_text_frame.text = "Go slowly.\nThen ask."
    last.element.set("show", "0")
    last.shapes.add_group_shape().shapes.add_picture(io.BytesIO(drawn.PICTURE), 0, 0)
    raised = last.shapes.title.text_frame.paragraphs[0].add_run()
    raised.text = "2"
    raised.font._element.set("baseline", "30000")
    data = drawn.with_part(
        drawn.saved(deck),
        "ppt/slides/slide2.xml",
        "comments",
        "ppt/comments/a.xml",
        '<cmLst xmlns="urn:p"><cm authorId="0"><text>Fill this in.</text></cm></cmLst>',
    )

    result = read(data)

    assert slides_of(result) == [
        f"[Slide 1]\n## Costs\n\n{TABLE}\n\nSpeaker notes: Go slowly.\nThen ask.",
        "[Slide 2]\n[comment: Fill this in.]",
        "[Slide 3]\n[This slide is hidden in the show]\n\n## Spare<sup>2</sup>\n\n[Picture 1]",
    ]
    assert [figure.number for figure in result.contents.figures] == [3]


def test_slides_are_numbered_in_the_order_of_the_show(read):
    deck = drawn.deck("Made first", "Made second")
    order = deck.slides._sldIdLst
    order.append(order[0])

    assert slides_of(read(drawn.saved(deck))) == ["[Slide 1]\n## Made second", "[Slide 2]\n## Made first"]


def test_charts_give_their_data(read):
    deck = drawn.deck("Charts")
    shares = CategoryChartData(number_format="0.0%")
    shares.categories = [datetime.date(2024, 3, day) for day in (4, 5, 6)]
    shares.add_series("Share", (0.125, None, 0.5))
    points = XyChartData()
    points.add_series("Trial").add_data_point(0.7, 2.7)
    shapes = deck.slides[0].shapes
    shapes.add_chart(XL_CHART_TYPE.LINE, *BOX, shares).chart.chart_title.text_frame.text = "Growth"
    shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, *BOX, points)

    text = read(drawn.saved(deck)).text

    assert "[Chart (line): Growth]\n\n|  | Share |" in text
    assert "| 2024-03-04 | 12.5% |\n| 2024-03-05 |  |\n| 2024-03-06 | 50.0% |" in text
    assert "|  | Trial |\n| --- | --- |\n| 0.7 | 2.7 |" in text


def test_a_presentation_with_no_slides_is_empty(read):
    assert read(drawn.saved(drawn.deck())).text == ""


def test_ppt(read):
    sheet = binary.compound({"Package": drawn.excel({"Sales": [["East", 19.2]]})})
    slides = [
        ["Costs", binary.ppt_table(ROWS), binary.shape("One\rTwo", role=1)],
        [""],
        ["Żółw", binary.shape(option=(0x4104, 1)), binary.shape(embeds=True)],
    ]

    result = read(binary.ppt(slides, notes="Go slowly.", picture=drawn.PICTURE, embedded=sheet))

    assert slides_of(result)[:3] == [
        f"[Slide 1]\n## Costs\n\n{TABLE}\n\n- One\n- Two\n\nSpeaker notes: Go slowly.",
        "[Slide 2]",
        "[Slide 3]\n## Żółw\n\n[Picture 1]\n\n[Object 1 on slide 3]",
    ]
    assert "| East | 19.2 |" in slides_of(result)[3]
    assert [figure.number for figure in result.contents.figures] == [3]


def test_odp(read):
    def frame(text, role):
        return (
            f'<draw:frame presentation:class="{role}"><draw:text-box><text:p>{text}</text:p>'
            "</draw:text-box></draw:frame>"
        )

    body = (
        f'<draw:page>{frame("Costs", "title")}<draw:frame><draw:object xlink:href="./Object 1"/></draw:frame>'
        f"<presentation:notes>{frame('Go slowly.', 'notes')}</presentation:notes></draw:page><draw:page/>"
        '<draw:page draw:style-name="off"><draw:frame><draw:image xlink:href="Pictures/a.png"/></draw:frame>'
        "<draw:frame><draw:plugin/></draw:frame></draw:page>"
    )
    styles = (
        '<style:style style:name="off">'
        '<style:drawing-page-properties presentation:visibility="hidden"/></style:style>'
    )
    chart = drawn.odf_content(
        "chart", f"<chart:title><text:p>Cash</text:p></chart:title>{drawn.odf_table(ROWS)}"
    )

    result = read(drawn.odf("presentation", body, styles, parts={"Object 1/content.xml": chart}))

    first, second, third = slides_of(result)
    assert first == f"[Slide 1]\n## Costs\n\n[Chart: Cash]\n\n{TABLE}\n\nSpeaker notes: Go slowly."
    assert second == "[Slide 2]"
    assert third.startswith("[Slide 3]\n[This slide is hidden in the show]\n\n[Picture 1]")
    assert "1 embedded object was left out" in result.omissions[0]


def test_what_a_layout_shows_is_given_once(read):
    deck = drawn.deck("First", "Second")
    notice = deck.slides[0].shapes.add_textbox(*BOX)
    notice.text = "Confidential"
    deck.slide_layouts[5].shapes._spTree.append(notice.element)

    assert slides_of(read(drawn.saved(deck))) == [
        "[Slide 1]\n## First\n\n[On its layout: Confidential]",
        "[Slide 2]\n## Second",
    ]


def test_a_date_that_was_typed_is_given_and_white_text_over_a_table_is_not_hidden(read):
    deck = drawn.deck("As of 31 March")
    shapes = deck.slides[0].shapes
    shapes.add_table(2, 2, *BOX)
    label = shapes.add_textbox(*BOX).text_frame.paragraphs[0]
    label.add_run().text, label.runs[0].font.color.rgb = "Peak", RGBColor(255, 255, 255)

    text = read(drawn.edited(drawn.saved(deck), "ppt/slides/slide1.xml", 'type="title"', 'type="dt"')).text

    assert text == "[Slide 1]\nPeak\n\n[Footer: As of 31 March]"


def test_a_charts_value_that_is_no_number_is_given(read):
    deck, data = drawn.deck("Chart"), CategoryChartData()
    data.categories = ["May", "June"]
    data.add_series("Sales", (5, "n/a"))
    deck.slides[0].shapes.add_chart(XL_CHART_TYPE.LINE, *BOX, data)

    assert "| June | n/a |" in read(drawn.saved(deck)).text


def test_odp_gives_the_footer_that_a_slide_names(read):
    body = '<presentation:footer-decl presentation:name="a">Draft</presentation:footer-decl>'

    text = read(drawn.odf("presentation", f'{body}<draw:page presentation:use-footer-name="a"/>')).text

    assert text == "[Slide 1]\n[Footer: Draft]"


def test_a_charts_description_and_a_merged_cell(read):
    presentation, data = drawn.deck("Costs"), CategoryChartData()
    data.categories = ["May"]
    data.add_series("Rent", [900])
    shapes = presentation.slides[0].shapes
    chart = shapes.add_chart(XL_CHART_TYPE.PIE, *BOX, data)
    chart.element.xpath(".//p:cNvPr")[0].set("descr", "Rent is\nall of it")
    grid = shapes.add_table(2, 2, 0, 3_000_000, 3_000_000, 1_000_000).table
    grid.cell(0, 0).text = "North"
    grid.cell(0, 0).merge(grid.cell(1, 1))

    text = read(drawn.saved(presentation)).text

    assert "[Description: Rent is all of it]" in text
    assert text.endswith("| [merged with the cell above] |  |")


def test_a_merged_cell_in_ppt(read):
    boxes = {"North": [0, 0, 80, 160], "1": [80, 0, 160, 80], "2": [80, 80, 160, 160]}
    cells = (binary.shape(text, box=box) for text, box in boxes.items())
    grid = binary.container(0xF003, binary.shape(option=(0x39F, 1)), *cells)

    assert read(binary.ppt([["Rota", grid]])).text.endswith("| [merged with the cell above] | 2 |")


def test_ppt_numbers_its_paragraphs(read):
    # Each paragraph's characters name one of the schemes: "(c)", and a bullet.
    styles = (
        struct.pack("<IHI", 6, 0, 0) + struct.pack("<IIH", 4, 0x400, 0) + struct.pack("<IIH", 2, 0x400, 0x400)
    )
    schemes = struct.pack("<I3H8x", 0x3000000, 1, 8, 3) + bytes(12)
    shape = binary.shape("A\rB\rC", 1, styles=styles)[8:] + binary.container(
        0xF011, binary.atom(4012, schemes)
    )

    assert read(binary.ppt([["Steps", binary.container(0xF004, shape)]])).text.endswith("(c) A\n(d) B\n- C")


def test_ppt_numbers_a_text_that_its_outline_holds(read):
    which = binary.atom(4015, struct.pack("<II", 256, 1))
    tags = binary.container(4014, which, binary.atom(4012, struct.pack("<IH8x", 0x2000000, 1)))

    assert read(binary.ppt([["A\rB"]], role=1, tags=tags)).text.endswith("1. A\n2. B")


@pytest.mark.parametrize(("outlines", "expected"), [(1, "[hidden text: Hub]"), (2, "Hub")])
def test_text_in_a_drawn_ring_in_ppt_is_not_called_hidden(read, outlines, expected):
    segments = [0x4000, 3, 0x6001] * outlines + [0x8000]
    path = struct.pack(f"<{len(segments) + 3}H", len(segments), len(segments), 2, *segments)
    cover = binary.container(
        0xF004,
        binary.atom(0xF00A, bytes(8), 0xFFF),
        binary.atom(0xF00B, struct.pack("<HIHI", 0x1BF, 0x10, 0xC146, len(path)) + path, 2, 3),
        binary.atom(0xF00F, struct.pack("<4I", 0, 0, 4000, 4000)),
    )

    text = read(binary.ppt([["Wheel", binary.shape("Hub", box=[1800, 1900, 2300, 2100]), cover]])).text

    assert text.splitlines()[-1] == expected
