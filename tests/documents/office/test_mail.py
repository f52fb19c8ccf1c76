"""An e-mail gives its headers, its body, and its attachments read in turn."""

import base64
from email.message import EmailMessage

import pytest
from compressed_rtf import compress

from tests.support import drawn_office as drawn
from tests.support.drawn_office_binary import msg, msg_item

SUBJECT, TEXT, RTF, HTML, DATA, FILE_NAME = 0x0037, 0x1000, 0x1009, 0x1013, 0x3701, 0x3707
LAYOUT = (
    "<html><head><style>p {color: red}</style></head><body><table><tr><td>"
    "<p>Dear Zoë,<o:p></o:p></p></td></tr>"
    "<tr><td><table><tr><th>Item<th>Fee<tr><td>Rent<td>900</table></td></tr></table>"
    "<img alt='Logo' src='cid:a'>"
)
BODY = "Dear Zoë,\n\n| Item | Fee |\n| --- | --- |\n| Rent | 900 |\n\n[Picture: Logo]"

WRAPPED_HTML = (
    rb"{\rtf1\ansi\ansicpg1252\fromhtml1{\fonttbl{\f0 Arial;}}{\*\htmltag64 <style>i \{text-decoration:"
    rb"line-through; font-style:normal\}</style>\par <i>}\htmlrtf {\i \htmlrtf0 900{\*\htmltag92 </i>}"
    rb"\htmlrtf }Not this\htmlrtf0 {\htmlrtf Nor this} 750 \u8364\htmlrtf ?\htmlrtf0 }"
)


def mail(subject="Hello", text="See below.", **attachments):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "Zoë <zoe@example.com>", "bob@example.com", subject
    message.set_content(text)
    for name, data in attachments.items():
        message.add_attachment(data, "application", "octet-stream", filename=name.replace("_", "."))
    return message


def test_headers_and_the_richest_body(read):
    message = mail("Grüße", "View this in a browser.")
    message.add_alternative(LAYOUT, subtype="html", cte="base64")

    text = read(message.as_bytes(), "a.eml").text

    assert text == f"From: Zoë <zoe@example.com>\nTo: bob@example.com\nSubject: Grüße\n\n{BODY}"


@pytest.mark.parametrize(
    ("plain", "kept"),
    [
        ("Thanks for your order. Pay 8,415 EUR to IBAN DE02.", "Pay 8,415 EUR to IBAN DE02."),
        ("Thanks for your order of 7150.", "Thanks for your order of 7150."),
        ("*Thanks* for your\norder <https://example.org/77> [cid:image001.png@01D9]", ""),
    ],
)
def test_what_only_the_plain_version_says_is_given_as_hidden(read, plain, kept):
    message = mail(text=plain)
    message.add_alternative("<p>Thanks for your order.</p>", subtype="html")

    text = read(message.as_bytes(), "a.eml").text

    assert text.endswith(f"do not show] [hidden text: {kept}]" if kept else "\n\nThanks for your order.")


def test_a_mark_inside_a_figure_does_not_set_the_versions_apart(read):
    message = mail(text="Price 1999")
    message.add_alternative("Price <b>19</b>99", subtype="html")

    assert read(message.as_bytes(), "a.eml").omissions == []


def in_html(html):
    message = mail()
    message.set_content(html, subtype="html")
    return message.as_bytes()


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<div>Total 10</div><div>20 units</div>", "Total 10\n\n20 units"),
        ("Total 10<div>20 units</div>", "Total 10\n\n20 units"),
        ("<span><font><div>10</div><div>20</div></font></span>", "10\n\n20"),
        ("<table><thead><tr><td>10<td>20<tbody><tr><td><table><tr><td></table></table>", "10 | 20"),
        ("<table><tr><th>A<th>B<tr><td><table><tr><td>1</table><td>2</table>", "| 1 | 2 |"),
        (
            "<table><tr><th>A<th>B<tr><td rowspan=2>1<td>2<tr><td>3</table>",
            "the cell above] | 3 |",
        ),
        ("<ol start=4 type=i><li>A<ul><li>B</ul><li value=9>C</ol>", "iv. A\n    - B\nix. C"),
        ("<pre>Pay  <a href='https://example.org/'>here</a></pre>", "Pay  [here](https://example.org/)\n```"),
        ("<span style='display:block'>Qty 2</span><span style='display:block'>15</span>", "Qty 2\n\n15"),
        ("<a style='display:inline-block'>2</a><button>15</button>", "2 15"),
        ("<ol><div><li>A<li>B</div></ol>", "1. A\n2. B"),
        ("<ruby>漢<rt>かん</ruby> in 2030<a href='#n'>1</a>", "漢(かん) in 2030<sup>1</sup>"),
        ("<head><xml><o:a></o:a></head><body>Hello", "Hello"),
        pytest.param("<font>Line<br>" * 600 + "End", "Line\nEnd", id="left open"),
        ("<table><tfoot><tr><td>3<td>4<tbody><tr><td>1<td>2</table>", "| 1 | 2 |\n| 3 | 4 |"),
        ("<h2>A<ul><li>B</ul></h2>", "## A\n\n- B"),
        ("<dl><dt>10<dd>20</dl>", "10\n\n20"),
        ("<table><tr><th>A<th>B<tr><td><div>1</div><td><div>2</div><div>3</div></table>", "| 1 | 2<br>3 |"),
        ("<html><body>Hello</body></html><p>Added by the list</p>", "Hello\n\nAdded by the list"),
        ("<input type=checkbox checked> Yes <input value=Ann><input type=hidden value=x>", "☒ Yes Ann"),
        ("Thanks <span style='font-family:Wingdings'>J</span>", "Thanks ☺"),
    ],
)
def test_html_reads_as_it_looks(read, html, expected):
    assert read(in_html(html), "a.eml").text.endswith(expected)


def test_a_books_lines_stay_apart(read):
    assert read(drawn.epub("<div>10</div><div>20</div>")).text == "10\n\n20"


def test_a_picture_inside_the_html_is_kept_and_one_on_the_web_is_named(read):
    inside = f"<img src='data:image/png;base64,{base64.b64encode(drawn.PICTURE).decode()}'>"
    outside = "<img src='https://example.com/a' alt=Sales><img src='https://example.com/b' width=1>"

    result = read(in_html(inside + outside), "a.eml")

    assert ("[Picture on the web: Sales]" in result.text, len(result.figures)) == (True, 1)
    assert result.omissions == ["1 picture was left out: nothing is fetched from the web."]


def test_mail_that_is_cut_short_says_so(read):
    data = mail(a_txt=b"words " * 99).as_bytes()

    assert read(data[:-200], "a.eml").omissions == ["The e-mail is cut short, so its end may be missing."]


def test_a_web_page_that_was_exported_as_a_doc_is_read(read):
    assert read(in_html("<h1>Café</h1>"), "a.doc").text.endswith("# Café")


def test_mail_that_breaks_the_rules_loses_nothing(read):
    data = "From: Müller, Jürgen <j@x\nSubject: Café\n\nCafé crème für alle\n".encode("cp1252")

    assert read(data, "a.eml").text == "From: Müller, Jürgen <j@x\nSubject: Café\n\nCafé crème für alle"


def test_attachments_are_read_in_turn_and_tables_can_be_queried(read):
    message = mail(
        terms_docx=drawn.word("Pay in 30 days."),
        a_csv=b"n\n1\n2\n",
        b_xlsx=drawn.excel({"Costs": [["n"], [5]]}),
        site_png=drawn.PICTURE,
        broken_docx=drawn.word("Lost")[:3000],
        tool_exe=b"MZ\x90\0" + bytes(200),
    )

    result = read(message.as_bytes(), "a.eml")

    assert "[Attachment 1: terms.docx]\nPay in 30 days." in result.text
    assert result.rows('SELECT sum(n), (SELECT n FROM "b.xlsx/Costs") FROM data') == [[3, 5]]
    assert len(result.figures) == 1
    broken, program = result.omissions
    assert '"broken.docx" was not read. The Word document is damaged' in broken
    assert '"tool.exe" was not read' in program


def test_forwarded_mail_is_read_three_deep(read):
    message = mail(text="Depth 4")
    for depth in (3, 2, 1, 0):
        inner, message = message, mail(text=f"Depth {depth}")
        message.add_attachment(inner)

    result = read(message.as_bytes(), "a.eml")

    assert ("Depth 3" in result.text, "Depth 4" in result.text) == (True, False)
    assert "nested more than 3 files deep" in result.omissions[0]


def test_attachments_past_the_limit_are_counted(read):
    result = read(mail(**{f"n{n}_txt": b"x" for n in range(102)}).as_bytes(), "a.eml")

    assert result.omissions == ["2 attachments were left out: only the first 100 are read."]


def test_msg(read):
    forwarded = msg_item({SUBJECT: "Earlier", TEXT: "As agreed."}, 24)
    data = msg(
        {
            SUBJECT: "Grüße",
            0x0C1A: "Zoë",
            0x5D01: "zoe@example.com",
            0x0039: 133540200000000000,
            TEXT: "Hi.\r\nBye.",
        },
        recip=[
            msg_item({0x3001: "Bob", 0x39FE: "bob@example.com"}),
            msg_item({0x3001: "Cy", 0x3003: "/O=X", 0x0C15: 2}),
        ],
        attach=[
            msg_item({FILE_NAME: "terms.docx", DATA: drawn.word("Pay in 30 days.")}),
            msg_item({0x3001: "Earlier", DATA: forwarded}),
            msg_item({FILE_NAME: "shared.xlsx"}),
        ],
    )

    result = read(data)

    assert result.text.startswith(
        "From: Zoë <zoe@example.com>\nTo: Bob <bob@example.com>\nCc: Cy\n"
        "Date: Mon, 04 Mar 2024 10:00:00 +0000\n"
    )
    assert "Hi.\nBye.\n\n[Attachment 1: terms.docx]\nPay in 30 days." in result.text
    assert result.text.endswith("[Attachment 2: Earlier]\nSubject: Earlier\n\nAs agreed.")
    assert '"shared.xlsx" was not read' in result.omissions[0]


@pytest.mark.parametrize(
    ("properties", "body"),
    [
        ({TEXT: "Plain", HTML: LAYOUT.encode(), 0x3FDE: 65001}, BODY),
        ({HTML: "<p>Привет</p>".encode("cp1251"), 0x3FDE: 1251}, "Привет"),
        ({RTF: compress(rb"{\rtf1\ansi Only in RTF\par}")}, "Only in RTF"),
        ({TEXT: "900 750", RTF: compress(rb"{\rtf1\ansi {\strike 900} 750\par}")}, "~~900~~ 750"),
        ({TEXT: "900 750 €", RTF: compress(WRAPPED_HTML)}, "~~900~~ 750 €"),
    ],
)
def test_each_form_of_a_msg_body(read, properties, body):
    assert read(msg(properties)).text == body


def test_a_table_that_holds_another_keeps_each_rows_cells_together(read):
    message = mail()
    message.set_content(
        "<table><tr><td>Rent<td>900<tr><td>Water<td><td>40<tr><td><h2>Left</h2><td>Right"
        "<tr><td><table><tr><th>Item<th>Fee<tr><td>Key<td>5</table></table>",
        subtype="html",
    )
    assert read(message.as_bytes(), "a.eml").text.endswith(
        "Rent | 900\n\nWater |  | 40\n\n## Left\n\nRight\n\n| Item | Fee |\n| --- | --- |\n| Key | 5 |"
    )
