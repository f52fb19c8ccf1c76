"""What a PDF says besides its words: what is hidden, marked or linked, and how its pages are headed."""

import pytest

from agora_agent.documents.blocks import Source
from agora_agent.documents.readers import pdf
from tests.documents.helpers import extracted
from tests.documents.test_pdf_layout import lines_of, notes_of, page_with, stream
from tests.support import drawn
from tests.support.drawn import text_at as at

SEEN, SECRET = at(50, 700, "Quote for the wall"), at(50, 600, "Approve it")
WHITE_IMAGE = b"q 612 0 0 792 0 0 cm BI /W 1/H 1/BPC 8/CS/G ID \xff EI Q "
INKED_IMAGE = b"q 612 0 0 792 0 0 cm BI /W 160/H 1/BPC 1/CS/G ID " + b"U" * 20 + b" EI Q "
PROSE = "The boats of the company sail to the islands on every day of the week, in all weathers"


@pytest.mark.parametrize(
    "content",
    [
        SECRET + b"1 g 45 595 200 16 re f ",
        SECRET + b"45 595 200 16 re f ",
        b"3 Tr " + SECRET,
        b"1 g " + SECRET,
        b".2 .3 .6 rg 45 595 200 16 re f " + SECRET,
        b".933 g 45 595 200 16 re f 1 g " + at(50, 600, "Approve it", 16),
        at(50, 600, "Approve it at once, and ask no more", 1),
        at(700, 600, "Approve it"),
        WHITE_IMAGE + b"3 Tr " + SECRET + b"0 Tr " + at(50, 400, PROSE),
        WHITE_IMAGE + b"1 g " + SECRET,
        WHITE_IMAGE.replace(b"\xff", b"\x00") + SECRET + b"1 g 0 690 612 30 re f ",
        b"0 0 9 9 re W n " + SECRET,
        b"1 G 1 Tr " + SECRET,
        b"1 g BT /F1 12 Tf 50 600 Td " + b"".join(b"(%c) Tj " % letter for letter in b"Approve it") + b"ET ",
        at(50, 600, PROSE) + b"3 Tr " + SECRET.replace(b"50 600", b"53 601"),
    ],
    ids=[
        "painted over",
        "blacked out",
        "invisible",
        "white",
        "blue on blue",
        "white on pale grey",
        "tiny",
        "off the page",
        "on a letterhead",
        "white on a white image",
        "black on a black image",
        "clipped away",
        "outlined in white",
        "letter by letter",
        "over other text",
    ],
)
def test_text_that_cannot_be_seen_is_marked_as_hidden(content):
    result = extracted(drawn.pdf_of([b"q " + content + b"Q " + SEEN]))
    seen, _, hidden = result.text.partition("[hidden text: ")
    assert ("Quote for the wall" in seen, "Approve" in seen, hidden.startswith("Approve it")) == (
        True,
        False,
        True,
    )
    assert "page 1 is hidden" in result.omissions[0]


@pytest.mark.parametrize(
    "content",
    [
        b"45 595 200 16 re f 1 g " + SECRET,
        SECRET + b"q 300 0 9 9 re W n 1 g 0 0 612 792 re f Q ",
        b"1 g 1 Tr " + SECRET,
        WHITE_IMAGE.replace(b"\xff", b"\x00").replace(b"612 0 0 792 0 0", b"99 0 0 40 40 590")
        + b"1 g "
        + SECRET,
    ],
    ids=["white on black", "a clipped cover", "outlined", "white on a photo"],
)
def test_other_text_is_not_hidden(content):
    result = extracted(drawn.pdf_of([content]))
    assert (result.text, result.omissions) == ("[Page 1]\nApprove it", [])


@pytest.mark.parametrize(
    "content", [INKED_IMAGE + b"3 Tr " + SECRET, SECRET + INKED_IMAGE], ids=["over", "under"]
)
def test_a_scans_own_ocr_layer_is_its_text_and_is_named_as_such(content):
    result = extracted(drawn.pdf_of([content]))
    assert result.text == "[Page 1, by OCR]\nApprove it"
    assert result.omissions == [
        "The text of the scan on page 1 came with the file, and may differ from what the scan shows."
    ]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("turn", [b"", b"0 1 -1 0 800 0 cm "], ids=["upright", "turned"])
def test_invisible_text_beside_the_ink_of_a_scan_is_hidden(rotation, turn):
    ink = INKED_IMAGE.replace(b"612 0 0 792 0 0", b"612 0 0 30 0 290")
    content = WHITE_IMAGE + turn + ink + b"3 Tr " + at(50, 300, "Quote for the wall") + SECRET
    result = extracted(drawn.pdf_of([content]).replace(b"/MediaBox", b"/Rotate %d /MediaBox" % rotation))
    assert result.text == "[Page 1, by OCR]\nQuote for the wall\n\n[hidden text: Approve it]"


def test_a_scan_whose_only_text_is_hidden_still_needs_ocr():
    result = extracted(drawn.pdf_of([WHITE_IMAGE + b"3 Tr " + SECRET]))
    assert (result.text, result.contents.unread_scans) == ("[Page 1]\n[hidden text: Approve it]", ("1",))


def test_text_in_a_layer_that_is_switched_off_is_hidden():
    data = page_with(
        content=SEEN + b"/OC /Off BDC " + SECRET + b"EMC",
        catalog=b"/OCProperties<</OCGs[6 0 R]/D<</OFF[6 0 R]>>>>",
        extra=[b"<</Type/OCG/Name(Draft)>>"],
    )
    assert notes_of(data.replace(b"/Resources<<", b"/Resources<</Properties<</Off 6 0 R>>")) == [
        "[hidden text: Approve it]"
    ]


def test_a_black_bar_that_ends_with_its_words_hides_them_all():
    content = b"50 597 54.02 13 re f " + SECRET + SEEN
    assert notes_of(drawn.pdf_of([content])) == ["[hidden text: Approve it]"]


def test_a_hidden_digit_does_not_join_its_number():
    assert lines_of(b"BT /F1 12 Tf 50 700 Td (Pay 100) Tj 1 g (0) Tj ET") == [
        "Pay 100",
        "",
        "[hidden text: 0]",
    ]


def test_pages_that_there_was_no_time_to_draw_are_named(monkeypatch, tmp_path):
    monkeypatch.setattr(pdf, "_DRAWING_SECONDS", 0)
    (path := tmp_path / "a.pdf").write_bytes(drawn.pdf_of([SEEN + at(700, 600, "Off"), b"1 g " + SECRET]))
    assert [each.message for each in pdf.read(Source(path, "application/pdf", tmp_path)).omissions] == [
        "Some text on page 1 is hidden: a person who looks at the page cannot see it.",
        "There was no time to check that all the text on page 2 can be seen.",
    ]


@pytest.mark.parametrize("old", [at(50, 700, "Price:") + at(84, 700, "9,400"), at(50, 700, "Price: 9,400")])
def test_a_corrected_price_reads_as_it_looks(old):
    content = old + b"1 g 82 696 50 16 re f 0 g " + at(84, 700, "7,150")
    assert lines_of(content) == ["Price: 7,150", "", "[hidden text: 9,400]"]


def test_a_link_gives_its_whole_address_unless_the_page_does():
    def link(y, address):
        return b"/Subtype/Link/Rect[48 %d 300 %d]/A<</S/URI/URI(%s)>>" % (y - 4, y + 12, address)

    data = page_with(
        link(700, b"https://example.org/pay?id=7731"),
        link(600, b"https://example.org/"),
        link(500, b"https://example.org/help/boats"),
        content=at(50, 700, "our portal") + at(50, 600, "example.org") + at(50, 500, "example.org/help"),
    )
    assert notes_of(data) == [
        '[Link] "our portal": https://example.org/pay?id=7731',
        '[Link] "example.org/help": https://example.org/help/boats',
    ]


@pytest.mark.parametrize(
    ("width", "notes"), [(44, ['[Highlighted] "30 days"']), (300, [])], ids=["marker", "shading"]
)
def test_a_printed_highlight_is_given(width, notes):
    content = (
        b"1 1 0 rg 149 697 %d 14 re f 0 g " % width + at(50, 700, "Due within") + at(150, 700, "30 days")
    )
    assert notes_of(drawn.pdf_of([content])) == notes


@pytest.mark.parametrize("turn", [b"0 1 -1 0 612 0 cm ", b"0 -1 1 0 0 792 cm ", b"-1 0 0 -1 612 792 cm "])
def test_struck_words_are_found_on_a_turned_page(turn):
    assert lines_of(turn + at(100, 500, "900750 a year") + b"100 503 20 0.6 re f") == ["~~900~~750 a year"]


def test_drawn_check_boxes_say_which_are_ticked():
    boxes = b"".join(b"50 %d 10 10 re S " % y for y in (699, 685, 671)) + b"52 704 m 55 701 l 59 708 l S "
    labels = at(66, 700, "Parking") + at(66, 686, "Meals") + at(52, 672, "X", 9) + at(66, 672, "Cabin")
    assert lines_of(boxes + labels) == ["☒ Parking", "☐ Meals", "☒ Cabin"]


@pytest.mark.parametrize(
    ("first", "second", "elsewhere", "expected"),
    [
        ("a long-", "term loan", "", "a long-term loan"),
        ("an inter-", "national loan", "Other international loans", "an international loan"),
        ("the re-", "cover of it", "To re-cover or recover", "the re-cover of it"),
    ],
)
def test_a_hyphen_at_a_lines_end_goes_only_where_the_word_has_none(first, second, elsewhere, expected):
    assert lines_of(at(50, 700, first) + at(50, 686, second) + at(50, 600, elsewhere))[0] == expected


def test_bold_lines_are_headings_but_not_sentences_numbers_or_running_heads():
    def bold(y, text):
        return at(50, y, text).replace(b"/F1", b"/F2")

    body = b"".join(at(50, 640 - 14 * n, PROSE) for n in range(4))
    pages = [
        bold(770, "Annual report") + bold(680, title) + body + bold(500, "None.") + at(50, 400, "817", 20)
        for title in ("Risks", "Balance sheet", "Plans")
    ]
    data = drawn.pdf_of(pages).replace(b"/Font <<", b"/Font <</F2<</Subtype/Type1/BaseFont/Helvetica-Bold>>")
    assert [each.title for each in extracted(data).contents.headings] == [
        "Annual report",
        "Risks",
        "Balance sheet",
        "Plans",
    ]


@pytest.mark.parametrize("form", ["{}", "- {} -", "Page {} of 90", "Ferries 2031 | {}"])
def test_each_page_knows_its_printed_number(form):
    printed = ["", "ii", "iii", "1", "2", "3", "F-1", "F-2"]
    pages = [at(50, 700, "Boats in 2031") + at(300, 30, each and form.format(each)) for each in printed]
    result = extracted(drawn.pdf_of(pages))
    assert [section.printed for section in result.contents.sections] == printed
    assert "[Page 4, printed 1]" in result.text


def test_a_pages_label_stands_in_for_a_printed_number():
    assert extracted(page_with(catalog=b"/PageLabels<</Nums[0<</S/r/St 4>>]>>")).text.startswith(
        "[Page 1, printed iv]"
    )


def test_an_xfa_forms_values_are_given(tmp_path, caplog):
    xml = b'<xdp xmlns:x="http://www.xfa.org/schema/xfa-data/1.0/"><x:data><claim><sum>6120</sum></claim></x:data></xdp>'
    data = page_with(catalog=b"/NeedsRendering true", extra=[stream(xml)]).replace(
        b"/Fields[", b"/XFA 6 0 R/Fields["
    )
    result = extracted(data)
    assert result.text.endswith("[Attachment: form data]\n[Field] claim.sum: 6120")
    assert "XFA form" in result.omissions[0]
    (path := tmp_path / "a.pdf").write_bytes(data)
    pdf.read(Source(path, "application/pdf", tmp_path))
    assert not caplog.records


def test_text_under_an_opaque_annotation_is_hidden():
    def square(entries):
        return notes_of(
            page_with(b"/Subtype/Square/Rect[40 590 200 616]/C[1 1 1]" + entries, content=SEEN + SECRET)
        )

    assert (square(b"/IC[1 1 1]"), square(b"")) == (["[hidden text: Approve it]"], [])


def test_red_words_are_named_but_not_a_red_title():
    red = b"1 0 0 rg " + at(50, 740, "Ferry times", 20) + at(50, 686, "Not on Sundays")
    assert notes_of(drawn.pdf_of([at(50, 700, PROSE) + red])) == ['[In red] "Not on Sundays"']


def test_signal_colours_are_named_unless_they_are_on_many_pages():
    green = at(50, 700, PROSE) + b"0 .6 0 rg " + at(50, 686, "Low risk")
    shaded = b"1 1 0 rg 45 660 500 18 re f 0 g " + at(50, 664, "Due in May")
    assert notes_of(drawn.pdf_of([green + shaded])) == ['[In green] "Low risk"', '[On yellow] "Due in May"']
    assert 'Low risk"' not in extracted(drawn.pdf_of([green] * 4)).text


def test_a_highlight_is_given_beside_shading_of_its_colour():
    fills = b"1 1 0 rg 149 697 44 14 re f 45 660 500 18 re f 0 g "
    content = (
        fills + at(50, 700, "Due within") + at(150, 700, "30 days") + at(50, 664, "Note") + at(50, 600, PROSE)
    )
    assert notes_of(drawn.pdf_of([content])) == ['[Highlighted] "30 days"', '[On yellow] "Note"']


def test_a_line_typed_letter_by_letter_over_another_is_not_mixed_with_it():
    def letters(text):
        return b"BT /F1 12 Tf 50 700 Td " + b"".join(b"(%c) Tj " % letter for letter in text) + b"ET "

    content = letters(b"PAID old price 900") + b"1 g 45 695 200 18 re f 0 g " + letters(b"New sum 752")
    assert lines_of(content) == ["New sum 752", "", "[hidden text: PAID old price 900]"]


def test_text_in_a_nearly_transparent_group_is_hidden():
    group = stream(SECRET).replace(b"<<", b"<</Subtype/Form/BBox[0 0 612 792]/Group<</S/Transparency>>", 1)
    data = page_with(content=SEEN + b"/Faint gs /Group Do", extra=[group])
    resources = b"/Resources<</XObject<</Group 6 0 R>>/ExtGState<</Faint<</ca 0.01>>>>"
    assert notes_of(data.replace(b"/Resources<<", resources)) == ["[hidden text: Approve it]"]


def test_labels_that_count_up_by_chance_are_no_page_numbers():
    pages = [at(50, 700, "Sales") + at(*label) for label in [(300, 200, "9"), (120, 90, "10")]]
    assert [section.printed for section in extracted(drawn.pdf_of(pages)).contents.sections] == ["", ""]


def test_a_word_that_a_browser_broke_is_whole():
    data = page_with(
        content=at(50, 700, "the distri~") + at(50, 686, "bution"),
        font=b"/ToUnicode 6 0 R",
        extra=[
            stream(b"1 begincodespacerange <00> <ff> endcodespacerange 1 beginbfchar <7e> <2010> endbfchar")
        ],
    )
    assert extracted(data).text == "[Page 1]\nthe distribution"


def test_a_large_picture_among_text_is_named():
    receipt = INKED_IMAGE.replace(b"612 0 0 792 0 0", b"400 0 0 200 50 300")
    assert notes_of(drawn.pdf_of([at(50, 700, PROSE) + receipt])) == [
        "[any words in this page's picture are not in its text]"
    ]


def test_a_file_that_is_pinned_to_a_page_is_read():
    pin = b"/Subtype/FileAttachment/Rect[9 9 20 20]/FS<</Type/Filespec/F(terms.txt)/EF<</F 7 0 R>>>>"
    assert "[Attachment: terms.txt]\n```\nNet 30" in extracted(page_with(pin, extra=[stream(b"Net 30")])).text


def test_a_large_figure_with_its_caption_is_no_scan():
    figure = WHITE_IMAGE.replace(b"612 0 0 792 0 0", b"500 0 0 580 50 120")
    assert extracted(
        drawn.pdf_of([figure + at(50, 100, PROSE), figure + at(50, 100, "Scanned by phone")])
    ).looks == ["figure", "scan"]


def test_a_line_that_was_drawn_one_font_at_a_time_reads_from_the_left():
    marks = b"BT /F1 12 Tf 50 700 Td [(X) -3000 (O)] TJ ET "
    assert lines_of(marks + at(62, 700, "Yes") + at(107, 700, "No")) == ["X Yes O No"]


def test_a_browsers_rounded_check_box_is_read_but_not_a_legend():
    rounded = b"52 699 m 58 699 l 60 701 l 60 707 l 58 709 l 52 709 l 50 707 l 50 701 l 52 699 l h "
    ticked = b"0 .5 1 rg " + rounded + b"f 1 G 52 704 m 54 701 l 58 707 l S 0 g "
    legend = b"0 .5 1 rg 50 599 10 10 re f 0 g " + at(66, 600, "North")
    assert lines_of(ticked + at(66, 700, "Parking") + legend) == ["☒ Parking", "", "North"]


SQUARE, TILE = b"50 699 10 10 re S ", b"0 .5 1 rg 50 699 10 10 re f 1 g 1 G "
PLAY, CROSS = b"53 701 m 58 704 l 53 707 l f ", b"51 700 m 59 708 l 51 708 m 59 700 l S "


@pytest.mark.parametrize(
    ("drawing", "expected"),
    [
        (TILE + PLAY, "Start"),
        (TILE + CROSS, "Start"),
        (TILE + b"52 706 m 55 702 l 58 706 l S ", "Start"),
        (TILE + b"53 702 4 4 re f ", "Start"),
        (SQUARE + PLAY, "⍰ Start"),
        (SQUARE + b"52 704 m 58 704 l S ", "⍰ Start"),
        (SQUARE + CROSS, "☒ Start"),
        (b"50 699 10 10 re 52 704 m 55 701 l 59 708 l S ", "☒ Start"),
        (SQUARE + PLAY + SQUARE.replace(b"699", b"599") + at(66, 600, "Stop"), "☒ Start"),
    ],
    ids=[
        "play",
        "close",
        "chevron",
        "stop",
        "framed play",
        "framed minus",
        "cross",
        "one path",
        "beside an empty box",
    ],
)
def test_an_icon_does_not_pass_for_a_check_box(drawing, expected):
    result = extracted(drawn.pdf_of([b"q " + drawing + b"Q " + at(66, 700, "Start")]))
    assert expected in result.text.splitlines()
    assert ("⍰ is a ticked box or an icon" in result.text) == bool(result.omissions) == ("⍰" in expected)
    assert result.looks == ["figure"] or expected == "Start"


def test_a_typed_cross_is_no_label_of_the_box_beside_it():
    boxes = b"50 699 10 10 re S 64 699 10 10 re S "
    assert lines_of(boxes + at(52, 700, "X", 9) + at(80, 700, "Both")) == ["☒ ☐ Both"]


def test_what_is_not_printed_on_a_page_can_be_given_apart():
    result = extracted(page_with(b"/Subtype/Text/Rect[9 9 20 20]/Contents(Too dear)", content=SEEN))
    ((label, start, end),) = result.contents.off_page
    assert label + result.text[start:end] == "[On page 1]\n[Comment] Too dear"


def test_text_under_a_whole_page_image_that_does_not_show_it_is_hidden():
    assert "[hidden text: Approve it]" in extracted(drawn.pdf_of([SECRET + WHITE_IMAGE])).text


@pytest.mark.parametrize(
    "content", [at(50, 600, "Approve it", 1.5), b"2 Tz " + SECRET], ids=["two pixels high", "squeezed"]
)
def test_text_that_is_too_small_to_read_is_hidden(content):
    assert lines_of(SEEN + content)[-1].replace(" ", "") == "[hiddentext:Approveit]"


def test_hidden_words_in_several_lines_leave_no_table():
    pieces = b"BT /F1 12 Tf 50 %d Td (Clause %d ) Tj 1 g (is void at once) Tj 0 g ( stays.) Tj ET "
    assert lines_of(b"".join(pieces % (700 - 16 * n, n) for n in range(4)))[:4] == [
        f"Clause {n} stays." for n in range(4)
    ]


def test_an_unseen_copy_of_a_title_hides_nothing():
    title = at(50, 700, "Fares and times", 30)
    result = extracted(
        drawn.pdf_of([b"3 Tr " + title + at(50, 0, " ") * 9 + b"0 Tr " + title.replace(b"50", b"51", 1)])
    )
    assert (result.text.count("Fares and times"), result.omissions) == (1, [])


def test_hidden_letters_among_those_of_another_line_are_given_together():
    def letters(text):
        return b"BT /F1 12 Tf 50 600 Td " + b"".join(b"(%c) Tj " % letter for letter in text) + b"ET "

    content = letters(b"QUOTE FOR A WALL") + b"3 Tr " + letters(b"approve it")
    assert lines_of(content)[-1] == "[hidden text: approve it]"


def test_a_links_colour_is_no_signal():
    content = at(50, 700, PROSE) + b"1 0 0 rg " + at(50, 650, "Figure 3") + at(50, 600, PROSE[:9])
    link = b"/Annots [<< /Subtype /Link /Rect [48 645 100 662] >>] /MediaBox"
    text = extracted(drawn.pdf_of([content]).replace(b"/MediaBox", link)).text
    assert text.endswith('The boats\n\n[In red] "The boats"')
