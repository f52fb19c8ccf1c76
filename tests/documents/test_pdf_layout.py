"""A PDF's text says what a reader of the page sees."""

import io
import random
import re

import pytest

from agora_agent import documents
from agora_agent.documents.readers.pdf.printed import recognized_blocks
from tests.documents.helpers import extracted, pages_of
from tests.support import drawn
from tests.support.drawn import text_at as at

STATEMENT = [
    ["Date", "Details", "Paid out", "Paid in"],
    ["03 May", "Transfer A", "250.00", ""],
    ["04 May", "Transfer B", "", "250.00"],
]
AS_MARKDOWN = [
    "| Date | Details | Paid out | Paid in |",
    "| --- | --- | --- | --- |",
    "| 03 May | Transfer A | 250.00 |  |",
    "| 04 May | Transfer B |  | 250.00 |",
]


def lines_of(content):
    return extracted(drawn.pdf_of([content])).text.splitlines()[1:]


def cells(rows, heading_lefts=(50, 150, 300, 400), lefts=(50, 150, 300, 400)):
    return [
        (left, 500 - 18 * number, text)
        for number, row in enumerate(rows)
        for left, text in zip(lefts if number else heading_lefts, row, strict=True)
        if text
    ]


def written(placed):
    return b"".join(at(*cell) for cell in placed)


@pytest.mark.parametrize(
    "content",
    [
        written(cells(STATEMENT)),
        written(sorted(cells(STATEMENT))),
        written(cells(STATEMENT, lefts=(50, 150, 355, 455))),
        written(cells(STATEMENT, heading_lefts=(95, 220, 345, 445))),
        written(cells(STATEMENT, (50, 97, 161, 213), (50, 97, 161, 213))),
        b"0 1 -1 0 612 0 cm " + written(cells(STATEMENT)),
        b"0 -1 1 0 0 792 cm " + written(cells(STATEMENT)),
    ],
    ids=[
        "by row",
        "by column",
        "numbers to the right",
        "centred headings",
        "tight",
        "turned left",
        "turned right",
    ],
)
def test_a_value_keeps_its_column_beside_an_empty_cell(content):
    assert lines_of(content) == AS_MARKDOWN


def test_a_heading_with_no_values_stays_empty():
    assert lines_of(written(cells([STATEMENT[0], STATEMENT[2]])))[-1] == AS_MARKDOWN[-1]


def test_a_table_stands_between_the_text_around_it():
    content = at(50, 530, "Before") + written(cells(STATEMENT)) + at(50, 430, "After")
    assert lines_of(content) == ["Before", "", *AS_MARKDOWN, "", "After"]


@pytest.mark.parametrize("count", [3, 12])
def test_prose_in_two_columns_is_read_one_column_at_a_time(count):
    placed = [
        (x, 700 - 14 * n, f"Line {n} of the column that starts at {x}")
        for x in (50, 320)
        for n in range(count)
    ]
    texts = [text for _, _, text in placed]
    assert lines_of(written(placed)) == [*texts[:count], "", *texts[count:]]


def test_no_arrangement_of_words_loses_or_repeats_one():
    chance = random.Random(1)
    pages = []
    for _ in range(150):
        across, down = chance.choice([31, 40, 55, 90]), chance.choice([3, 7, 14, 30])
        spots = chance.sample([(x, y) for x in range(6) for y in range(8)], chance.randint(2, 40))
        if chance.random() < 0.7:
            spots.sort(key=lambda spot: spot[::-1])
        sizes = chance.choice([[10], [6, 10, 16]])
        pages.append(
            [
                (
                    40 + x * across,
                    700 - y * down,
                    f"Q{'mix'[: x % 4]}{'abcdefgh'[y]}{'stuvwz'[x]}",
                    chance.choice(sizes),
                )
                for x, y in spots
            ]
        )
    text = extracted(drawn.pdf_of([written(page) for page in pages])).text
    for page, read in zip(pages, re.split(r"\[Page \d+\]", text)[1:], strict=True):
        # A heading is given for each column that it spans.
        found = [word for line in read.splitlines() for word in set(re.findall("Q[a-z]+", line))]
        assert sorted(found) == sorted(word for _, _, word, _ in page)


def test_a_list_is_no_table():
    placed = [(50, 700, "1."), (90, 700, "Flour"), (50, 686, "2."), (90, 686, "Eggs")]
    assert lines_of(written(placed)) == ["1. Flour", "2. Eggs"]


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        (b"(10) Tj /F1 8 Tf 4 Ts (6) Tj /F1 12 Tf 0 Ts ( cells) Tj", "10⁶ cells"),
        (b"($250) Tj 4 Ts (1) Tj 0 Ts ( a year) Tj", "$250¹ a year"),
        (b"(10) Tj /F1 8 Tf 4 Ts (-3) Tj /F1 12 Tf 0 Ts (5) Tj", "10⁻³5"),
        (b"(2) Tj /F1 8 Tf 4 Ts (n+1) Tj", "2^(n+1)"),
        (b"(101) Tj /F1 8 Tf -2 Ts (2) Tj", "101₂"),
        (b"/F1 8 Tf 4 Ts (1) Tj /F1 12 Tf 0 Ts (250 people) Tj", "¹250 people"),
        (b"(1) Tj /F1 8 Tf 4 Ts (st) Tj", "1st"),
        (b"(12) Tj /F1 8 Tf (50) Tj", "1250"),
    ],
)
def test_a_raised_or_lowered_digit_stays_apart_from_its_number(operators, expected):
    assert lines_of(b"BT /F1 12 Tf 50 700 Td %s ET" % operators) == [expected]


def test_large_type_gives_the_outline():
    content = at(50, 740, "Terms", 20) + written((50, 700 - 14 * n, "Some words") for n in range(3))
    (heading,) = extracted(drawn.pdf_of([content])).contents.headings
    assert (heading.title, heading.level, heading.line) == ("Terms", 1, 2)


def page_with(*annotations, content=b"", catalog=b"", font=b"", extra=()):
    """PDFium rebuilds the missing index. Annotations are objects from 6 on, and `extra` ones follow."""
    references = b" ".join(b"%d 0 R" % (6 + index) for index in range(len(annotations)))
    fonts = b"<</Font<</F1 5 0 R>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[%s]/DA(/F1 12 Tf 0 g)/DR%s>>%s>>"
        % (references, fonts, catalog),
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources%s/Annots[%s]>>"
        % (fonts, references),
        stream(content),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica%s>>" % font,
        *(b"<</Type/Annot/F 4%s>>" % entries for entries in annotations),
        *extra,
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"


def stream(data):
    return b"<</Length %d>>stream\n%s\nendstream" % (len(data), data)


def widget(x, y, entries, width=100):
    return b"/Subtype/Widget/Rect[%d %d %d %d]%s" % (x, y - 4, x + width, y + 12, entries)


def button(x, y, name, state, is_on, flags=0):
    entries = b"/FT/Btn/Ff %d/T(%s)/AS/%s/AP<</N<</%s 4 0 R>>>>" % (
        flags,
        name,
        state if is_on else b"Off",
        state,
    )
    return widget(x, y, entries, width=14)


def notes_of(data):
    return [line for line in extracted(data).text.splitlines()[1:] if line.startswith("[")]


def right_to_left(*placed):
    """Each text is given as it stands on the page, from the left."""
    letters = sorted({letter for *_, text in placed for letter in text if not letter.isascii()})
    codes = {ord(letter): 0xC0 + index for index, letter in enumerate(letters)}
    pairs = " ".join(f"<{code:02x}> <{letter:04x}>" for letter, code in codes.items())
    unicode = f"1 begincodespacerange <00> <ff> endcodespacerange {len(codes)} beginbfchar {pairs} endbfchar"
    content = written((x, y, text.translate(codes)) for x, y, text in placed)
    return page_with(content=content, font=b"/ToUnicode 6 0 R", extra=[stream(unicode.encode())])


@pytest.mark.parametrize(
    ("shown", "read"),
    [
        (["يوما"[::-1], "45", "يجب دفع الفاتورة خلال"[::-1]], "يجب دفع الفاتورة خلال 45 يوما"),
        ([".1,250.50", "المبلغ هو"[::-1]], "المبلغ هو 1,250.50."),
        (["%15", "7-4", "المواد"[::-1]], "المواد 4-7 15%"),
        (["15%", "4-7", "סעיף"[::-1]], "סעיף 4-7 15%"),
        (["(" + "כולל מס"[::-1] + ")", "Acme Ltd", "החוזה עם"[::-1]], "החוזה עם Acme Ltd (כולל מס)"),
        (["They say", "שלום עולם"[::-1], "to all of us."], "They say שלום עולם to all of us."),
    ],
)
def test_arabic_and_hebrew_read_in_their_own_order(shown, read):
    data = right_to_left((50, 700, " ".join(shown)), (300, 30, "7"))
    assert extracted(data).text.splitlines()[1:] == [read, "", "7"]
    with documents.open(io.BytesIO(data), name="a.pdf") as document:
        assert len(document.boxes(read)) == 1


def test_a_hebrew_table_starts_at_its_right():
    rows = [["פריט", "מחיר כולל"], ["עט כחול", "12.50"], ["מחברת", "40.00"]]
    placed = [
        (x, 700 - 18 * number, text if text.isascii() else text[::-1])
        for number, row in enumerate(rows)
        for x, text in zip((300, 100), row, strict=True)
    ]
    lines = extracted(right_to_left(*placed)).text.splitlines()[1:]
    assert [line for line in lines if "---" not in line] == [f"| {one} | {other} |" for one, other in rows]


def test_hebrew_that_ocr_found_keeps_its_order():
    words = ["לפי", "סעיף", "12.", "תודה"]
    line = [(word, (0.8 - 0.1 * at, 0.1, 0.89 - 0.1 * at, 0.12)) for at, word in enumerate(words)]
    assert [block.text for block in recognized_blocks([line], 0.7)] == [" ".join(words)]


def test_a_form_reads_as_it_looks():
    labels = [(50, 700, "Town:"), (50, 660, "Newsletter"), (170, 620, "Parking"), (50, 580, "Billing")]
    labels += [(170, 580, "Monthly"), (290, 580, "Yearly"), (50, 540, "Plan"), (150, 480, "Signed by")]
    data = page_with(
        widget(150, 700, b"/FT/Tx/T(Text1)/V(Eastwick)"),
        button(150, 660, b"Check2", b"Yes", True),
        button(150, 620, b"Check3", b"Yes", False),
        button(150, 580, b"Group4", b"Choice1", False, flags=1 << 15),
        button(270, 580, b"Group4", b"Choice2", True, flags=1 << 15),
        widget(150, 540, b"/FT/Ch/Ff 131072/T(Dropdown5)/V(2)/Opt[[(1)(Single)][(2)(Family)]]"),
        widget(150, 462, b"/FT/Tx/T(f1_06)/V(Ann)"),
        widget(150, 400, b"/FT/Tx/T(f1_02)/TU(City)/V<FEFF67714EAC>"),
        widget(150, 360, b"/FT/Tx/T(total)/V(4711 EUR)"),
        widget(150, 320, b"/FT/Tx/T(blank)"),
        content=written(labels),
    )
    assert notes_of(data) == [
        "[Field] Town: Eastwick",
        "[Field] Newsletter: ticked",
        "[Field] Parking: not ticked",
        "[Field] Billing: Yearly",
        "[Field] Plan: Family",
        "[Field] Signed by: Ann",
        "[Field] City: 東京",
        "[Field] total: 4711 EUR",
    ]
    assert extracted(data).looks == ["figure"]


def test_each_check_box_of_a_line_takes_the_words_on_the_same_side():
    boxes = b"".join(b"%d 698 10 10 re S " % x for x in (52, 114))
    data = page_with(
        button(50, 700, b"c1", b"Yes", True),
        button(112, 700, b"c2", b"Yes", False),
        content=boxes + at(68, 700, "Parking") + at(132, 700, "Pets"),
    )
    assert notes_of(data) == ["[Field] Parking: ticked", "[Field] Pets: not ticked"]
    assert "☐" not in extracted(data).text


def test_comments_follow_the_pages_text():
    over_the_days = b"/Rect[148 696 194 712]/QuadPoints[148 712 194 712 148 696 194 696]"
    data = page_with(
        b"/Subtype/Text/Rect[9 9 20 20]/T(Ann)/Contents(Change this.)",
        b"/Subtype/Highlight%s/Contents(Working days?)" % over_the_days,
        b"/Subtype/StrikeOut" + over_the_days,
        b"/Subtype/FreeText/Rect[9 9 90 20]/Contents(Signed, Ann)",
        b"/Subtype/Link/Rect[9 9 20 20]",
        content=at(50, 700, "Due within") + at(150, 700, "30 days"),
    )
    assert notes_of(data) == [
        "[Comment by Ann] Change this.",
        '[Highlighted] "30 days" [Comment] Working days?',
        '[Struck out] "30 days"',
        "[Added text] Signed, Ann",
    ]


def test_a_filled_in_scan_is_still_a_scan_and_its_image_shows_the_values():
    scan = b"612 0 0 792 0 0 cm BI /W 1/H 1/BPC 8/CS/G ID \xff EI"
    data = page_with(widget(150, 700, b"/FT/Tx/T(total)/V(4711 EUR)"), content=scan)
    assert extracted(data).looks == ["scan"]
    assert pages_of(data, [1])[0].convert("L").getextrema()[0] < 100


def carrying(name, data):
    names = b"/Names<</EmbeddedFiles<</Names[(%s)<</Type/Filespec/F(%s)/EF<</F 6 0 R>>>>]>>>>" % (name, name)
    return page_with(catalog=names, extra=[stream(data)])


def test_an_attached_file_is_read_in_turn_to_a_depth():
    data = carrying(b"terms.txt", b"Net 30")
    assert extracted(data).text.endswith("[Attachment: terms.txt]\n```\nNet 30\n```")
    data = carrying(b"b.pdf", carrying(b"c.pdf", data))
    assert "Net 30" in extracted(data).text
    result = extracted(carrying(b"a.pdf", data))
    assert "Net 30" not in result.text
    assert result.omissions[0].endswith('"terms.txt" was not read. It is nested more than 3 files deep.')


def test_an_attached_scan_is_drawn_and_a_locked_one_is_named():
    (figure,) = extracted(carrying(b"lease.pdf", drawn.scanned_pdf())).contents.figures
    assert (figure.label, figure.height) == ("lease.pdf, page 1", 1568)
    (omission,) = extracted(carrying(b"pay.pdf", drawn.locked_pdf())).omissions
    assert omission.startswith('The attachment "pay.pdf" was not read. The PDF needs a password')


def test_a_long_line_above_a_table_does_not_join_its_columns():
    above = [(50, 518, "Statement of the account for the month of May, 2024"), (400, 518, "Page 1")]
    above += [(470, 518, "of"), (520, 518, "2")]
    rows = [re.split(r" *\| *", line) for line in lines_of(written(above + cells(STATEMENT))) if "|" in line]
    header = next(row for row in rows if "Details" in row)
    assert [header[row.index("250.00")] for row in rows if "250.00" in row] == ["Paid out", "Paid in"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (b"100 503 20 0.6 re f", "~~900~~750 a year"),
        (b"100 503.5 m 175 503.5 l S", "~~900750 a year~~"),
        (b"100 498 20 0.6 re f", "900750 a year"),
        (b"20 503 m 590 503 l S", "900750 a year"),
    ],
    ids=["part of a word", "several words", "underlined", "a chart's grid"],
)
def test_struck_words_are_not_current_text(line, expected):
    assert lines_of(at(100, 500, "900750 a year") + line) == [expected]


@pytest.mark.parametrize("turn", [b"1 0 0 1 60 460", b".7 .7 -.7 .7 130 400"], ids=["level", "diagonal"])
def test_a_watermark_stays_out_of_the_table_that_it_lies_on(turn):
    watermark = b"q .9 g " + turn + b" cm " + at(0, 0, "DRAFT", 90) + b"Q "
    table = b"".join(at(*cell) for cell in cells(STATEMENT))
    assert lines_of(watermark + table) == [*AS_MARKDOWN, "", "DRAFT"]


def test_small_print_makes_no_heading_of_the_other_lines_beside_a_table():
    table = b"".join(at(*cell) for cell in cells(STATEMENT))
    small_print = at(50, 100, "Registered in England under the number 123456", 6)
    assert "Thank you" in lines_of(table + at(50, 300, "Thank you") + small_print)


def test_a_skewed_scans_own_ocr_layer_keeps_its_words_and_columns():
    """Written as Tesseract does: each word is fitted to its ink together with the space after it."""
    scan = b"q 612 0 0 792 0 0 cm BI /W 160/H 1/BPC 1/CS/G ID " + b"U" * 20 + b" EI Q "
    words = [
        at(left + step * (10 + 4 * text.find(" ")), y, word + " ")
        for left, y, text in cells(STATEMENT, (50, 150, 400, 500), (50, 150, 400, 500))
        for step, word in enumerate(text.split())
    ]
    layer = b"1 .03 -.03 1 0 0 cm 3 Tr 75 Tz " + b"".join(words)
    assert lines_of(scan + layer) == AS_MARKDOWN


@pytest.mark.parametrize(
    "turn", [b"0 1 -1 0", b"0 -1 1 0", b".94 .34 -.34 .94"], ids=["up", "down", "slanted"]
)
def test_a_turned_label_beside_other_lines_stays_whole(turn):
    prose = [f"The boats sail to island {n} on every day of the week, in all weathers" for n in range(9)]
    content = b"".join(at(50, 700 - 14 * n, text) for n, text in enumerate(prose))
    lines = lines_of(content + b"q " + turn + b" 480 640 cm " + at(0, 0, "Copy 12 of 40") + b"Q ")
    assert [line for line in lines if line] == [*prose, "Copy 12 of 40"]
