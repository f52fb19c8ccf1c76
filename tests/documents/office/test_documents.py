"""Everything in a text document reaches the model, and what is not current text says so."""

import io

import docx
import pytest

from tests.support import drawn_office as drawn
from tests.support import drawn_office_binary as binary
from tests.support.drawn_office import run

MAIN = "word/document.xml"
W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
CHANGED = "The fee is [deleted{by}: 900][inserted{by}: 750] for 10<sup>6</sup> cells."


def test_docx_has_its_structure_margins_comments_and_pictures(read):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Draft"
    document.sections[0].footer.paragraphs[0].text = "Acme Ltd"
    document.add_heading("Terms", 1)
    clause = document.add_paragraph("Pay in ", "List Number")
    document.add_comment(clause.add_run("30 days"), "Make it 14.", author="Bob")
    clause.add_run(" at most.")
    for cell, text in zip(document.add_table(2, 2)._cells, ("Item", "Fee", "", "7"), strict=True):
        cell.text = text
    document.add_picture(io.BytesIO(drawn.PICTURE))._inline.docPr.set("descr", "The site")

    result = read(drawn.saved(document))

    assert result.text.startswith("[Header: Draft]\n\n# Terms\n\n")
    assert '1. Pay in 30 days at most. [comment by Bob on "30 days": Make it 14.]' in result.text
    assert "| Item | Fee |" in result.text
    assert result.text.endswith("|  | 7 |\n\n[Picture 1: The site]\n\n[Footer: Acme Ltd]")
    assert [figure.label for figure in result.contents.figures] == ["Picture 1: The site"]
    assert [heading.title for heading in result.contents.headings] == ["Terms"]


def test_docx_tells_tracked_changes_apart(read):
    data = drawn.word(
        run("The fee is ")
        + f'<w:del w:author="Ann">{run("9", tag="delText")}</w:del>'
        + f'<w:del w:author="Ann">{run("00", tag="delText")}</w:del>'
        + f'<w:ins w:author="Ann">{run("750")}</w:ins>'
        + run(" for 10")
        + run("6", '<w:vertAlign w:val="superscript"/>')
        + run(" cells."),
        f'<w:moveFrom w:author="Cy">{run("Old place")}</w:moveFrom>' + run("Secret", "<w:vanish/>"),
        f'<w:ins w:author="Ann"><w:del w:author="Cy">{run("Withdrawn", tag="delText")}</w:del></w:ins>',
    )

    assert read(data).text.split("\n\n") == [
        CHANGED.format(by=" by Ann"),
        "[moved away by Cy: Old place][hidden text: Secret]",
        "[inserted by Ann: [deleted by Cy: Withdrawn]]",
    ]


def test_a_deleted_clause_takes_no_number(read):
    clause = '<w:pPr><w:pStyle w:val="ListNumber"/><w:rPr>{}</w:rPr></w:pPr>'
    gone = (
        clause.format('<w:del w:author="A"/>') + f'<w:del w:author="A">{run("Gone", tag="delText")}</w:del>'
    )

    text = read(drawn.word(clause.format("") + run("First"), gone, clause.format("") + run("Second"))).text

    assert text.split("\n\n") == ["1. First", "[deleted by A: Gone]", "2. Second"]


def test_docx_footnotes_text_boxes_diagrams_and_equations(read):
    box = (
        '<w:pict><v:shape xmlns:v="urn:schemas-microsoft-com:vml"><v:textbox>'
        f"<w:txbxContent><w:p>{run('Boxed')}"
    )
    schema = "http://schemas.openxmlformats.org/drawingml/2006"
    data = drawn.word(
        run("Body") + '<w:r><w:footnoteReference w:id="2"/></w:r>',
        f"<w:r>{box}</w:p></w:txbxContent></v:textbox></v:shape></w:pict></w:r>",
        f'<w:r><w:drawing><wp:inline><a:graphic><a:graphicData uri="{schema}/diagram">'
        f'<relIds xmlns="{schema}/diagram" r:dm="diagramData"/></a:graphicData>'
        "</a:graphic></wp:inline></w:drawing></w:r>",
        "<m:oMath><m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t>"
        "</m:r></m:den></m:f></m:oMath>",
    )
    note = (
        f'<w:footnotes {W}><w:footnote w:id="2"><w:p><w:ins>{run("Noted")}</w:ins></w:p>'
        "</w:footnote></w:footnotes>"
    )
    diagram = (
        f'<dataModel xmlns="{schema}/diagram" xmlns:a="{schema}/main"><ptLst><pt modelId="1">'
        "<t><a:p><a:r><a:t>Plan first</a:t></a:r><a:r><a:rPr strike='sngStrike'/><a:t> or not</a:t></a:r>"
        "</a:p></t></pt></ptLst></dataModel>"
    )
    data = drawn.with_part(data, MAIN, "footnotes", "word/footnotes.xml", note)

    text = read(drawn.with_part(data, MAIN, "diagramData", "word/diagrams/data1.xml", diagram)).text

    for expected in ("Body[^1]", "Boxed", "Plan first ~~or not~~", r"\frac{1}{2}", "[^1]: [inserted: Noted]"):
        assert expected in text


def test_an_embedded_workbook_is_read_and_a_foreign_object_is_named(read):
    sheet = drawn.excel({"Costs": [["Rent", 900]]})
    data = drawn.with_part(drawn.word("Body"), MAIN, "package", "word/embeddings/Costs.xlsx", sheet)
    foreign = binary.compound({"Equation Native": b"x"})

    result = read(drawn.with_part(data, MAIN, "oleObject", "word/embeddings/a.bin", foreign))

    assert "| Rent | 900 |" in result.text
    assert result.omissions == ["1 embedded object was left out: another program made it."]


def test_a_picture_that_cannot_be_shown_is_named(read):
    document = docx.Document()
    document.add_picture(io.BytesIO(drawn.PICTURE))
    data = drawn.edited(
        drawn.saved(document), MAIN, "w:body", "w:body", {"word/media/image1.png": b"\1\0\0\0 EMF"}
    )

    assert '"Picture 1"' in read(data).omissions[0]


@pytest.mark.parametrize("wide", [True, False])
def test_doc(read, wide):
    runs = [
        'Café \x13 HYPERLINK "https://example.com/" \x14terms\x15 900\rThe fee is ',
        ("900", binary.DELETED),
    ]
    runs += [("750", binary.INSERTED), " for 10", ("6", binary.RAISED), " cells.\x05\rEnd\r"]

    text = read(binary.doc(runs, header="Draft", comment="Too low.", box="Boxed", wide=wide)).text

    assert text.split("\n\n") == [
        "[Header: Draft]",
        "Café [terms](https://example.com/) 900",
        CHANGED.format(by="") + " [comment by Bob: Too low.]",
        "End",
        "[Text boxes: Boxed]",
    ]


def test_doc_marks_a_deletion_in_each_paragraph_that_it_spans(read):
    text = read(binary.doc(["😀 Kept ", ("$5 now.\rAnd more", binary.DELETED), " stays.\r"])).text

    assert text.replace("\\", "") == "😀 Kept [deleted: $5 now.]\n\n[deleted: And more] stays."


def test_a_doc_whose_lists_are_damaged_is_read(read):
    result = read(binary.doc(["Text\r"], tables={73: b"\xff\x7f"}))

    assert (result.text, "lists are damaged" in result.omissions[0]) == ("Text", True)


def test_docx_fields_inside_fields_and_a_note_that_is_used_twice(read):
    begin, separate, end = (
        f'<w:r><w:fldChar w:fldCharType="{each}"/></w:r>' for each in ("begin", "separate", "end")
    )
    inner = begin + run("MERGEFIELD Sex", tag="instrText") + separate + run("F") + end
    reference = '<w:r><w:footnoteReference w:id="2"/></w:r>'
    data = drawn.word(
        begin + run("IF ", tag="instrText") + inner + separate + run("Madam") + end + reference,
        f"<w:del>{reference}</w:del>{begin}",
        "Goes on",
    )
    note = f'<w:footnotes {W}><w:footnote w:id="2"><w:p>{run("Noted")}</w:p></w:footnote></w:footnotes>'

    text = read(drawn.with_part(data, MAIN, "footnotes", "word/footnotes.xml", note)).text

    assert text.split("\n\n") == ["Madam[^1]", "[deleted: [^1]]", "Goes on", "[^1]: Noted"]


def test_a_docx_cell_that_is_a_prompt_and_a_row_that_was_deleted(read):
    cell = f"<w:tc><w:p>{run('Jane')}</w:p></w:tc>"
    prompt = f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{cell}</w:sdtContent></w:sdt>"
    rows = f"<w:tr>{prompt}</w:tr><w:tr><w:trPr><w:del/></w:trPr>{cell}</w:tr>"

    text = read(drawn.edited(drawn.word(), MAIN, "<w:body>", f"<w:body><w:tbl>{rows}</w:tbl>")).text

    assert ("[not filled in: Jane]" in text, "[deleted: Jane]" in text) == (True, True)


def test_odt(read):
    info = (
        "<office:change-info><dc:creator>Ann</dc:creator><dc:date>2024-01-01</dc:date></office:change-info>"
    )
    body = (
        f'<text:tracked-changes><text:changed-region text:id="d"><text:deletion>{info}<text:p>900</text:p>'
        f'</text:deletion></text:changed-region><text:changed-region text:id="i"><text:insertion>{info}'
        "</text:insertion></text:changed-region></text:tracked-changes>"
        '<text:h text:outline-level="1">Terms</text:h><text:p>The fee is <text:change text:change-id="d"/>'
        '<text:change-start text:change-id="i"/>750<text:change-end text:change-id="i"/> for '
        "<office:annotation>"
        "<dc:creator>Bob</dc:creator><text:p>Too low.</text:p></office:annotation>"
        '10<text:span text:style-name="up">6</text:span> cells.</text:p>'
        '<draw:frame><draw:image xlink:href="Pictures/a.png"/><svg:desc>The site</svg:desc></draw:frame>'
        "<text:p>See<text:note><text:note-body><text:p>Noted</text:p></text:note-body></text:note>"
        "<draw:frame><draw:text-box><text:p>Boxed</text:p></draw:text-box></draw:frame></text:p>"
    )
    styles = (
        '<style:style style:name="up"><style:text-properties style:text-position="super 58%"/></style:style>'
    )

    result = read(drawn.odf("text", body, styles, "<style:footer><text:p>Acme Ltd</text:p></style:footer>"))

    assert result.text.split("\n\n") == [
        "# Terms",
        CHANGED.format(by=" by Ann") + " [comment by Bob: Too low.]",
        "[Picture 1: The site]",
        "See[^1]",
        "Boxed",
        "[^1]: Noted",
        "[Footer: Acme Ltd]",
    ]
    assert len(result.figures) == 1


def test_rtf(read):
    data = (
        rb"{\rtf1\ansi{\fonttbl{\f0 Arial;}}{\stylesheet{\super Raised;}}{\header\pard Dr\'e4ft\par}"
        rb"\pard The fee is {\deleted 9}{\deleted 00}\revised 750\revised0  for 10{\super 6} cells."
        rb"{\*\atnauthor Bob}\chatn{\*\annotation\pard Too low.}\par "
        rb"On the 1{\super st} \{day\}{\super\chftn{\footnote\pard Noted}}\par "
        rb"{\pict\pngblip\bin%d %b}{\object{\*\objdata 00}}\par}" % (len(drawn.PICTURE), drawn.PICTURE)
    )

    result = read(data)

    assert result.text.split("\n\n") == [
        "[Header: Dräft]",
        CHANGED.format(by="") + " [comment by Bob: Too low.]",
        "On the 1st {day}[^1]",
        "[Picture 1]",
        "[^1]: Noted",
    ]
    assert len(result.figures) == 1
    assert "1 embedded object was left out" in result.omissions[0]


def test_epub(read):
    body = (
        "<h1>One</h1><p>The fee is <del>900</del>"
        "<ins>750</ins> for 10<sup>6</sup> cells.</p><img src='p.png'/>"
    )

    result = read(drawn.epub(body))

    assert result.text == "# One\n\n" + CHANGED.format(by="") + "\n\n[Picture 1]"
    assert len(result.figures) == 1


@pytest.mark.parametrize(
    ("rtf", "expected"),
    [
        (rb"\ansicpg1251 \'c4\'e0", "Да"),
        (rb"{\fonttbl{\f1\fcharset128 Mincho;}}\f1 \'8eR\'93c", "山田"),
        (rb"\uc2\u23665\'8e\'52\uc0\u30000 !", "山田!"),
        (rb" One\par} Two", "One\n\nTwo"),
        (rb"\ansicpg1251{\fonttbl{\f0\fcharset0 Arial;}}\f0 caf\'e9", "café"),
        (rb"\deff1{\fonttbl{\f1\fcharset204 Arial;}}\'c4\'e0", "Да"),
        (rb"\ansicpg10000 caf\'8e", "café"),
        (rb"{\fonttbl{\f1\fcharset128 Mincho;}}\dbch\af1 \'8eR\loch \'e9", "山é"),
        (rb" x\u8212\emdash y\column L\pmartabqr R", "x—y\n\nL R"),
        (rb"{\upr{??}{\*\ud{\u1044?\u1072?}}} {\mvf A}{\mvt A}", "Да [moved away: A][moved here: A]"),
        (rb"{\shp{\*\shpinst{\sp{\sn gtextUNICODE}{\sv DRAFT}}}}", "DRAFT"),
        (
            rb"{\*\listtable{\list{\listlevel\levelnfc4\levelstartat2{\leveltext\'02\'00);}}\listid7}}"
            rb"{\*\listoverridetable{\listoverride\listid7\ls1}}\ls1 One\par Two\par",
            "b) One\nc) Two",
        ),
        (rb"\trowd\cellx9 A\par B\cell\row C\cell\row\pard D", "| A<br>B |\n| --- |\n| C |\n\nD"),
        (rb"\u-10179?\u-8704?", "😀"),
        (rb"{\*\unknown Not text}{\shp{\*\shpinst{\shptxt Boxed\par}}{\shprslt Boxed}}", "Boxed"),
    ],
)
def test_rtf_as_other_programs_write_it(read, rtf, expected):
    assert read(rb"{\rtf1\ansi" + rtf + b"}").text == expected


def test_a_docx_list_counts_on_until_it_is_restarted(read):
    def item(key, depth=0):
        return (
            f'<w:pPr><w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{key}"/></w:numPr></w:pPr>{run("x")}'
        )

    level = '<w:lvl w:ilvl="{}"><w:numFmt w:val="{}"/><w:lvlText w:val="{}"/>{}</w:lvl>'.format
    use = '<w:num w:numId="{}"><w:abstractNumId w:val="90"/>{}</w:num>'.format
    lists = (
        f'<w:abstractNum w:abstractNumId="90">{level(0, "upperRoman", "Part %1", "")}'
        f"{level(1, 'decimal', '%1.%2', '<w:isLgl/>')}</w:abstractNum>{use(91, '')}{use(92, '')}"
        + use(93, '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>')
    )
    data = drawn.word(item(91), item(91, 1), item(92), item(92, 1), item(93))

    text = read(drawn.edited(data, "word/numbering.xml", "</w:numbering>", f"{lists}</w:numbering>")).text

    assert text.splitlines() == ["Part I x", "   1.1 x", "Part II x", "   2.1 x", "Part I x"]


def test_a_books_formula_and_a_chapter_that_is_missing(read):
    formula = '<math xmlns="http://www.w3.org/1998/Math/MathML"><mfrac><mn>1</mn><mn>2</mn></mfrac></math>'

    result = read(
        drawn.edited(drawn.epub(f"<p>{formula}</p>"), "b.opf", "</spine>", '<itemref idref="b"/></spine>')
    )

    assert (result.text, result.omissions[0][:22]) == (r"$\frac{1}{2}$", "1 chapter was left out")


def test_odt_numbers_only_the_headings_that_have_a_number(read):
    level = '<text:outline-level-style text:level="1" style:num-format="1" style:num-suffix="."/>'
    styles = f"<text:outline-style>{level}</text:outline-style>"
    styles += '<style:style style:name="a" style:list-style-name=""/>'
    body = '<text:h text:style-name="a">Preface</text:h><text:h>Scope</text:h>'
    body += '<text:section text:is-hidden="true"><text:p>Old</text:p></text:section>'

    assert read(drawn.odf("text", body, styles)).text == "# Preface\n\n# 1. Scope\n\n[hidden text: Old]"


def test_a_drop_cap_stays_in_its_word(read):
    assert read(drawn.word('<w:pPr><w:framePr w:dropCap="drop"/></w:pPr>' + run("O"), "nce")).text == "Once"


def with_first_header(*, is_shown):
    document = docx.Document()
    document.sections[0].first_page_header.paragraphs[0].text = "Draft"
    document.sections[0].different_first_page_header_footer = is_shown
    return drawn.saved(document)


def with_even_header():
    document = docx.Document()
    document.sections[0].even_page_header.paragraphs[0].text = "Draft"
    return drawn.saved(document)


UNUSED_PAGE = (
    '</style:master-page><style:master-page style:name="Old">'
    "<style:header><text:p>Draft</text:p></style:header>"
)


@pytest.mark.parametrize(
    ("data", "is_shown"),
    [
        (lambda: with_first_header(is_shown=True), True),
        (lambda: with_first_header(is_shown=False), False),
        (with_even_header, False),
        (lambda: rb"{\rtf1\titlepg{\headerf Draft}}", True),
        (lambda: rb"{\rtf1{\headerf Draft}}", False),
        (lambda: rb"{\rtf1{\footerl Draft}}", False),
        (lambda: binary.doc(["Text\r"], "Draft", tables={11: bytes(44) + b"\6\0\0\0" * 3}), False),
        (lambda: drawn.odf("text", "", margins=UNUSED_PAGE), False),
    ],
)
def test_a_header_that_was_switched_off_says_so(read, data, is_shown):
    text = read(data()).text

    assert (": Draft]" in text, "which no page shows: Draft]" in text) == (True, not is_shown)


def test_a_merged_cell_spoils_no_sum(read):
    html = "<table><tr><th>Day<th>Crew<tr><td>Monday<td rowspan=2>6<tr><td>Friday</table>"
    result = read(drawn.epub(html))

    assert result.text.endswith("| Friday | [merged with the cell above] |")
    assert result.rows("SELECT sum(Crew) FROM data") == [[6]]


def test_a_books_table_keeps_its_rows_around_an_inner_table(read):
    inner = "<table><tr><td>Bolt</td></tr></table>"

    assert (
        "| Bolt |  | 5 |" in read(drawn.epub(f"<table><tr><td>{inner}</td><td/><td>5</td></tr></table>")).text
    )


def test_white_text_with_a_gradient_or_an_outline_is_not_hidden(read):
    def styled(effect, fill):
        names = 'xmlns="http://schemas.microsoft.com/office/word/2010/wordml"'
        return run("Sale", f'<w:color w:val="FFFFFF"/><{effect} {names}><{fill}/></{effect}>')

    shown = styled("textFill", "gradFill"), styled("textOutline", "solidFill")
    hidden = styled("textFill", "solidFill"), styled("textOutline", "noFill")

    assert read(drawn.word(*shown, *hidden)).text.split("\n\n") == ["Sale"] * 2 + ["[hidden text: Sale]"] * 2


@pytest.mark.parametrize(
    ("kind", "start", "expected"),
    [
        ("decimal", 3, "3."),
        ("decimalEnclosedCircle", 3, "3."),
        ("hebrew1", 3, "ג."),
        ("hebrew1", 12, "[number 12]."),
        ("iroha", 3, "[number 3]."),
    ],
)
def test_a_number_that_cannot_be_spelled_does_not_pass_for_the_files_own(read, kind, start, expected):
    level = f'<w:start w:val="{start}"/><w:numFmt w:val="{kind}"/><w:lvlText w:val="%1."/>'
    lists = (
        f'<w:abstractNum w:abstractNumId="90"><w:lvl w:ilvl="0">{level}</w:lvl></w:abstractNum>'
        '<w:num w:numId="91"><w:abstractNumId w:val="90"/></w:num></w:numbering>'
    )
    data = drawn.word(f'<w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="91"/></w:numPr></w:pPr>{run("x")}')
    assert read(drawn.edited(data, "word/numbering.xml", "</w:numbering>", lists)).text == f"{expected} x"
