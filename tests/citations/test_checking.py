"""What counts as a citation, and whether its quote is in the file."""

import io
import zipfile
from pathlib import Path
from unicodedata import normalize

import pytest

from agora_agent.documents import Paragraph, Parsed, Part, quotes
from agora_agent.llm.citations import checker, stream
from tests.citations.conftest import PENALTY
from tests.delivery.helpers import log, orders
from tests.support import drawn, drawn_office, scans

TEXT = """The **penalty** is 8,415 crowns, for an ille-
gal re-entry. It was -5 degrees. The fee is $120.50 (see [the annex](https://example.com/a1)).

| Item | Count | Price |
| --- | --- | --- |
| Bolts<br>and nuts | 12 | 5 |

Die Straße ist ﬁnal gesperrt. Он сказал «нет». 违约金为五千元。It is non-refundable.
"""
FOUND = [
    "the PENALTY  is 8,415 crowns.",
    "for an illegal re‑entry",
    "an illegal reentry. It was −5 degrees",
    "The penalty is ... crowns",
    "The fee is $120.50 (see the annex)",
    "Bolts and nuts | 12 | 5",
    "Bolts and nuts, 12, 5",
    "die strasse ist final gesperrt",
    "он сказал «нет»",
    "金为五千",
]
NOT_FOUND = [
    "The penalty is 8,416 crowns",
    "The penalty is 84.15 crowns",
    "The penalty is 8",
    "415 crowns",
    "legal re-entry",
    "It was 5 degrees",
    "The fee is €120.50",
    "The fee is $120",
    "Bolts and nuts 125",
    "crowns ... The penalty",
    "It is refundable",
]


def places(message):
    keys = ("page", "line", "seconds", "reason")
    return [{key: each[key] for key in keys if key in each} for each in message.get("citations", [])]


def test_a_quote_may_differ_in_its_form_and_not_in_its_words_or_numbers(cite, alice):
    answer = cite(
        "\n\n".join(f'So. [a.md: "{quote}"]' for quote in FOUND + NOT_FOUND),
        alice.upload(TEXT.encode(), "a.md"),
    )
    verdicts = {each["quote"]: each["verified"] for each in answer["citations"]}
    assert verdicts == dict.fromkeys(FOUND, True) | dict.fromkeys(NOT_FOUND, False)


ORDERS = (Path(__file__).parent.parent / "corpus/files/orders.docx").read_bytes()
LEASE = (Path(__file__).parent.parent / "corpus/files/lease.docx").read_bytes()
# A file, the quotes that it holds, and those that it does not.
KINDS = {
    "signs.csv": (
        b'item,count,cost\nRent,7,-500\nInk,12,"1,234"\n',
        ["Rent | 7 | -500", "Rent,7,-500", "Ink, 12, 1,234"],
        ["Rent,7,500", "Rent | 7 | 500", "234"],
    ),
    "cells.xlsx": (
        drawn_office.excel({"Costs": [["Item", "Sum"], ["Ink", "1,234"]]}),
        ["Ink | 1,234"],
        ["234", "Ink | 1", "Sheet 1"],
    ),
    "losses.md": (
        b"| Net income | $(1,234) | 88 |\n| Other | (52) | 9 |\n\nIt fell (4.5)% within thirty (30) days.",
        ["Net income $(1,234)", "Net income ($1,234)", "Other -52", "Other (52) 9", "thirty 30 days"],
        ["Net income 1,234", "Other 52", "(1,234) (88)", "It fell 4.5%"],
    ),
    "symbols.txt": (
        "Pay $5 or €6 or ₹7. Keep p < 0.05 and n ≥ 9. Add .5 litres. ☐ Smoker ☑ Driver. दिन भर".encode(),
        ["$5 or €6", "p < 0.05", "n ≥ 9", "Add .5 litres", "☑ Driver", "दिन भर"],
        ["€5 or $6", "₩7", "p > 0.05", "n ≤ 9", "Add 5 litres", "☑ Smoker", "दान भर"],
    ),
    "chat.txt": (
        b"[12:45] Bob: pay here. The fee is due.\n[Page 2]",
        ["[12:45] Bob: pay here", "12:45", "Bob: pay here", "[Page 2]"],
        ["[12:30] Bob: pay here", "[pay here](https://other.test)", "The fee is [Page 1 never] due"],
    ),
    "page.html": (
        b'<p>The <a href="/fee">fee</a> is <b>due</b> at Smith&nbsp;&amp; Sons&#8217; desk.</p>',
        ["The fee is due at Smith & Sons' desk", '<a href="/fee">fee</a> is <b>due</b>'],
        ['The <a href="/tax">fee</a>'],
    ),
    "orders.docx": (
        ORDERS,
        ["Notice is two months, and the deposit is not ever returned", "the deposit is [red text: not]"],
        ["the deposit is returned", "red text", "green cell"],
    ),
    "lease.docx": (
        LEASE,
        ["end the lease with ninety days of notice", "let to Zoe Dvorak. Either side", "Are ducks allowed?"],
        ["end the lease with sixty days of notice", "end the lease with sixty ninety days"],
    ),
    "blank.pdf": (drawn.pdf(["Words", ""]), ["[Page 1] Words"], ["no text on this page", "Page 2"]),
    "many.txt": (b"Taxes " * 50 + b"and a tax.", ["tax"], ["taxe"]),
    "long.txt": (b" " * (64 * 1024 - 2) + b"8,415 crowns", ["8,415 crowns"], ["415 crowns"]),
}


@pytest.mark.parametrize("name", KINDS)
def test_what_each_kind_of_file_holds_and_does_not(name, cite, alice):
    data, found, absent = KINDS[name]
    answer = cite("\n\n".join(f"[{name}: “{quote}”]" for quote in found + absent), alice.upload(data, name))
    verdicts = {each["quote"]: each["verified"] for each in answer["citations"]}
    assert verdicts == dict.fromkeys(found, True) | dict.fromkeys(absent, False)


def test_a_file_inside_another_is_cited_by_its_own_name(cite, alice):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("old/a.txt", "The fee is due.\nOnly here.")
        archive.writestr("new/b.txt", "The fee is due.")
    media_id = alice.upload(data.getvalue(), "all.zip")
    names = ["old/a.txt, line 1", "b.txt, line 1", "all.zip/new/b.txt", "all.zip, attachment 2", "c.txt"]
    answer = cite(" ".join(f'[{name}: "The fee is due"]' for name in names), media_id)
    assert [each["mediaId"] for each in answer["citations"]] == [media_id] * 4 + [""]
    first, *others = [each["line"] for each in answer["citations"] if each["verified"]]
    assert others == [first + 6] * 3


def test_a_name_matches_however_its_accents_are_encoded(cite, alice):
    media_id = alice.upload(b"The fee is due", normalize("NFD", "Résumé *1*.txt"))
    forms = (normalize(form, "Résumé *1*.txt") for form in ("NFC", "NFD"))
    answer = cite(" ".join(f'[{name}: "The fee is due"]' for name in forms), media_id)
    assert [each["verified"] for each in answer["citations"]] == [True, True]


def test_it_has_the_shape_of_the_contract_and_stays_in_the_text(cite, terms):
    written = f'[terms.pdf, page 1: "{PENALTY}"]'
    answer = cite(f"💶 It costs. {written} So.", terms)
    assert answer["content"] == f"💶 It costs. {written} So."
    place = {"page": 3, "start": 12, "end": 12 + len(written)}
    assert answer["citations"] == [
        {"mediaId": terms, "name": "terms.pdf", "quote": PENALTY, "verified": True, **place}
    ]


FORMS = {
    '[terms.pdf, page 4: "Sheet mark"]': [{"page": 4}],
    f"[Terms.PDF, p. 99: “{PENALTY}”.]": [{"page": 3}],
    f"[terms, page 3: '{PENALTY}']": [{"page": 3}],
    f"[file: `terms.pdf`, page 3: {PENALTY}]": [{"page": 3}],
    '[terms.pdf, page 2: "The penalty is waived"]': [{"page": 2, "reason": "not_found"}],
    "[terms.pdf, pages 2-3]": [{"page": 2, "reason": "no_quote"}],
    "[terms.pdf, page 77]": [{"reason": "no_quote"}],
    "[terms.pdf]": [{"reason": "no_quote"}],
    f'[terms.pdf, page 3: "{PENALTY}"; page 1: "thirty days"]': [{"page": 3}, {"page": 5}],
    f'[terms.pdf, page 3: "{PENALTY}", "thirty days" and "Sheet mark"]': [
        {"page": 3},
        {"page": 5},
        {"page": 3},
    ],
    f'[terms.pdf, page 3 "{PENALTY}"]': [{"page": 3}],
    f'[**terms.pdf**, page 3 — *"{PENALTY}"*]': [{"page": 3}],
    '[other.pdf, page 2: "Anything"]': [{"reason": "no_file"}],
    "[1] [x] [setup.py] [terms] [terms.pdf](https://example.com)": [],
    f'`[terms.pdf: "{PENALTY}"]` and ``a ` [terms.pdf]``': [],
    f'```json\n["terms.pdf"]\n\n[terms.pdf: "{PENALTY}"]\n```': [],
    "- A list\n\n  ~~~\n  [terms.pdf]\n  ~~~": [],
    "Code:\n\n    [terms.pdf]": [],
    "- A list\n    - inside it, a ` and a [ and [terms.pdf, page 1]": [{"page": 1, "reason": "no_quote"}],
}


def test_the_forms_that_models_write(cite, terms):
    answer = cite("\n\n".join(FORMS), terms)
    assert places(answer) == [place for found in FORMS.values() for place in found]


def test_names_with_commas_and_brackets_and_names_that_repeat(cite, alice):
    name = "Report, final [v2].txt"
    ids = [alice.upload(text, name) for text in (b"First words", b"One\nSecond words")]
    answer = cite(f'[{name}: "first words"] [Report, final [v2] (2).txt, line 9: "second words"]', *ids)
    assert [(each["mediaId"], each["line"]) for each in answer["citations"]] == [(ids[0], 1), (ids[1], 2)]


def test_lines_rows_sheets_and_slides(cite, alice):
    book = drawn_office.excel(
        {"Income": [["Item", "Sum"], ["Rent", 5]], "Costs": [["Item", "Sum"], ["Ink", 7]]}
    )
    files = {
        "a.log": log(9000, {7000: "ERROR the disk is full", 8000: "ERROR the disk is full"}),
        "a.csv": orders(50),
        "a.xlsx": book,
        "a.pptx": drawn_office.saved(drawn_office.deck("Welcome", "Sales doubled")),
    }
    answer = cite(
        '[a.log, line 3: "the disk is full"] [a.log, lines 7,990-8,010: "the disk is full"] '
        '[a.csv: "Town6 | 41.25"] [a.xlsx, sheet Costs] [a.pptx, slide 1: "Sales doubled"] [a.xlsx: "Ink 7"]',
        *(alice.upload(data, name) for name, data in files.items()),
    )
    *found, cell = places(answer)
    assert found == [
        {"line": 7000},
        {"line": 8000},
        {"line": 43},
        {"page": 2, "reason": "no_quote"},
        {"page": 2},
    ]
    assert (cell["page"], cell.keys()) == (2, {"page", "line"})


def extracted(host, alice, *parts):
    host.attachments(EXTRACTORS={"text/plain": lambda *file, **options: Parsed(list(parts))})
    return alice.upload(b"Read by the host", "a.txt")


def test_a_printed_page_number_and_a_quote_across_two_pages(cite, host, alice):
    texts = {
        "i": "Foreword",
        "ii": "Contents",
        "1": "Rent is due and",
        "2": "payable monthly",
        "3": "Foreword",
    }
    pages = [
        Part([Paragraph(text)], "page", number, printed=printed)
        for number, (printed, text) in enumerate(texts.items(), 1)
    ]
    answer = cite(
        '[a.txt, page 3: "Foreword"] [a.txt, page ii] [a.txt, printed page 2] [a.txt, page 4, printed 2] '
        '[a.txt, page 1: "due and payable"]',
        extracted(host, alice, *pages),
    )
    assert [each["page"] for each in answer["citations"]] == [5, 2, 4, 4, 3]


def test_a_moment_of_a_recording(cite, host, alice):
    said = {0: "[0:00] Hello", 135: "[2:15] We pay in", 3700: "[1:01:40] March. Hello"}
    media_id = extracted(host, alice, Part([Paragraph(text, seconds=at) for at, text in said.items()]))
    answer = cite('[a.txt, 0:10: "pay in March"] [a.txt, 1:01:45: "Hello"] [a.txt, at 2:20]', media_id)
    assert places(answer) == [{"seconds": 135}, {"seconds": 3700}, {"seconds": 140, "reason": "no_quote"}]
    passage = alice.get(f"threads/{cite.turn.thread_id}/files/{media_id}?seconds=140").json()
    assert (passage["seconds"], "We pay in" in passage["text"]) == (135, True)


def test_pictures_are_checked_by_ocr_where_there_is_some(cite, host, alice):
    text = '[a.png: "Total 12.50"] [a.pdf, page 1: "Total 12.50"]'

    def files():
        return alice.upload(drawn.word_image("TOTAL"), "a.png"), alice.upload(
            scans.pdf(scans.page()), "a.pdf"
        )

    assert [each["reason"] for each in cite(text, *files())["citations"]] == ["no_text", "no_text"]
    host.attachments(OCR=lambda image: "Total 12.50")
    assert [each["verified"] for each in cite(text, *files())["citations"]] == [True, True]


def test_hundreds_of_citations_read_a_file_once_and_the_rest_stay_text(cite, alice, monkeypatch):
    monkeypatch.setattr(stream, "MAX_CITATIONS", 300)
    folded, letters = [], quotes.letters
    monkeypatch.setattr(quotes, "letters", lambda text: folded.append(len(text)) or letters(text))
    data = log(30_000)
    written = " ".join(f'[a.log: "request {n} was refused"]' for n in range(310))
    answer = cite(written, alice.upload(data, "a.log"))
    assert [each["reason"] for each in answer["citations"]] == ["not_found"] * 300
    assert sum(folded) < 2 * len(data)


@pytest.mark.parametrize("limit", [(checker, "CHECK_SECONDS", -1), (quotes, "MAX_SCANNED_BYTES", 1000)])
def test_what_was_not_looked_through_is_not_called_absent(limit, cite, alice, monkeypatch):
    monkeypatch.setattr(*limit)
    answer = cite('[a.log: "request 8999 served"]', alice.upload(log(9000), "a.log"))
    assert places(answer) == [{"reason": "unchecked"}]


def test_the_html_keeps_a_quote_out_of_markdown_and_tags(cite, alice):
    text = (
        '| Part | Source |\n| --- | --- |\n| Bolts | [a.md: "*nuts* | 12 | <b>5"] |\n\n'
        '![[a.md]](https://example.com "[a.md, line 1]") {\ufdd26}'
    )
    answer = cite(text, alice.upload(TEXT.encode(), "a.md"))
    end = answer["citations"][0]["end"]
    assert f'<td><cite data-end="{end}">[a.md: "*nuts* | 12 | &lt;b&gt;5"]</cite></td>' in answer["html"]
    assert answer["html"].count("<cite") == 1
