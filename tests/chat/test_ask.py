"""`ask` gives no answer about a file that the model did not get."""

import io
from email.message import EmailMessage

import docx
import pypdfium2 as pdfium
import pytest
from PIL import Image
from pydantic import BaseModel
from pydantic_ai.exceptions import ModelHTTPError

from agora_agent.chat import ask
from agora_agent.errors import AgentError
from agora_agent.testing import ScriptedCall
from tests.delivery.helpers import PICTURES, log, orders, report
from tests.support import drawn, drawn_office

ANSWER = ScriptedCall("final_result", {"total": 12})


class Invoice(BaseModel):
    total: int


def pasted_scan():
    document = docx.Document()
    document.add_picture(io.BytesIO(drawn.png((600, 800))))
    return drawn_office.saved(document)


def read(person, media_id, **options):
    return ask(person.actor, "Read it.", media_ids=[media_id], output_type=Invoice, **options)


def unread(person, media_id):
    with pytest.raises(AgentError) as refusal:
        read(person, media_id)
    assert refusal.value.code == "attachment_unread"
    return [(notice["name"], notice["code"]) for notice in refusal.value.notices]


@pytest.mark.parametrize(
    ("name", "data", "code"),
    [
        ("a.png", drawn.png, "unsupported"),
        ("a.pdf", drawn.scanned_pdf, "scan"),
        ("a.docx", pasted_scan, "incomplete"),
        ("a.log", lambda: log(2000), "truncated"),
    ],
)
def test_what_a_model_cannot_get_is_refused_before_it_is_asked(name, data, code, host, alice):
    model = host.script(ANSWER, ACCEPTS=[], TOOLS=False, MAX_CONTEXT_TOKENS=6000)
    media_id = alice.upload(data(), name)
    assert (unread(alice, media_id), model.requests) == ([(name, code)], [])
    assert read(alice, media_id, allow_partial=True) == Invoice(total=12)


def test_a_photo_that_the_provider_refused(host, alice):
    def reply(request):
        if request.files:
            raise ModelHTTPError(400, "scripted", "Could not process image")
        return ANSWER

    host.script(reply)
    assert unread(alice, alice.upload()) == [("photo.png", "refused")]


def test_missing_bytes(host, alice):
    host.script(ANSWER)
    media_id = alice.upload()
    for path in host.stored_files():
        path.unlink()
    assert unread(alice, media_id) == [("photo.png", "unavailable")]


@pytest.mark.parametrize(
    ("data", "call", "code"),
    [
        (lambda: report(90), ScriptedCall("read_file", {"file": "a.pdf", "pages": "40"}), "truncated"),
        (lambda: drawn.scanned_pdf(2), ScriptedCall("view_file", {"file": "a.pdf", "page": 2}), "scan"),
    ],
)
def test_a_tool_can_make_up_for_it(data, call, code, host, alice):
    keys = {"ACCEPTS": PICTURES, "TOOLS": True, "MAX_CONTEXT_TOKENS": 6000, "LIMITS": {"MAX_IMAGES": 1}}
    media_id = alice.upload(data(), "a.pdf")
    host.script(ANSWER, **keys)
    assert unread(alice, media_id) == [("a.pdf", code)]
    host.script(call, ANSWER, **keys)
    assert read(alice, media_id) == Invoice(total=12)


def test_a_pdf_that_goes_as_its_text_is_read_and_instructions_follow_the_system_prompt(host, alice):
    model = host.script(ANSWER, ACCEPTS=[])
    host.agent(SYSTEM_PROMPT="Be brief.")
    media_id = alice.upload(drawn.pdf(["Total: 12"]), "a.pdf")
    assert read(alice, media_id, instructions="Amounts are in euros.") == Invoice(total=12)
    assert model.requests[0].text.startswith("Be brief.\n\nAmounts are in euros.\nRead it.")


def test_a_table_that_fits_goes_whole(host, alice):
    model = host.script(ANSWER, TOOLS=True)
    assert read(alice, alice.upload(orders(900), "a.csv")) == Invoice(total=12)
    assert "512,Town1,512.25" in model.requests[0].text


def test_a_table_that_does_not_fit_must_be_queried(host, alice):
    media_id, keys = alice.upload(orders(900), "a.csv"), {"TOOLS": True, "MAX_CONTEXT_TOKENS": 6000}
    host.script(ANSWER, **keys)
    assert unread(alice, media_id) == [("a.csv", "truncated")]
    host.script(ScriptedCall("query_table", {"sql": "select max(amount) from data"}), ANSWER, **keys)
    assert read(alice, media_id) == Invoice(total=12)


def test_an_emails_attachment_that_could_not_be_read(host, alice):
    host.script(ANSWER)
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "shop@example.com", "Your invoice"
    mail.set_content("It is attached.")
    mail.add_attachment(drawn.locked_pdf(), "application", "pdf", filename="invoice.pdf")
    assert unread(alice, alice.upload(mail.as_bytes(), "a.eml")) == [("a.eml", "incomplete")]


@pytest.mark.parametrize(
    "replies",
    [
        [ScriptedCall("read_file", {"file": "wrong.log"}), ANSWER],
        [ScriptedCall("read_file", {"file": "note.txt"}), ANSWER],
        [ScriptedCall("search_files", {"query": "zebra"}), ANSWER],
        [[ScriptedCall("read_file", {"file": "a.log"}), ANSWER]],
    ],
    ids=["it failed", "another file", "no match", "answered before its result"],
)
def test_a_call_that_gave_the_model_nothing_of_the_file_makes_up_for_nothing(replies, host, alice):
    host.script(*replies, TOOLS=True, MAX_CONTEXT_TOKENS=6000)
    media_ids = [alice.upload(log(2000), "a.log"), alice.upload(b"Hello", "note.txt")]
    with pytest.raises(AgentError) as refusal:
        ask(alice.actor, "Read them.", media_ids=media_ids, output_type=Invoice)
    assert [notice["name"] for notice in refusal.value.notices] == ["a.log"]


@pytest.mark.parametrize(("name", "data"), [("a.pdf", drawn.scanned_pdf), ("a.png", drawn.png)])
def test_a_scan_or_photo_inside_another_file(name, data, host, alice):
    media_id = alice.upload(drawn_office.zipped({"letter.txt": log(20), name: data()}), "a.zip")
    host.script(ANSWER, ACCEPTS=[])
    assert unread(alice, media_id) == [("a.zip", "incomplete")]
    host.script(ANSWER, ACCEPTS=PICTURES)
    assert read(alice, media_id) == Invoice(total=12)


def mostly_text(scans=1):
    """Three pages of text, and then scans."""
    document = pdfium.PdfDocument(report(3))
    document.import_pages(pdfium.PdfDocument(drawn.scanned_pdf(scans)))
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def zipped(name, data):
    return drawn_office.zipped({"letter.txt": log(20), name: data})


def mailed(name, data):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "shop@example.com", "Your invoice"
    mail.set_content(log(20).decode())
    mail.add_attachment(data, "application", "octet-stream", filename=name)
    return mail.as_bytes()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.zip", lambda: zipped("a.pdf", mostly_text())),
        ("a.eml", lambda: mailed("a.pdf", mostly_text())),
        ("a.eml", lambda: mailed("a.zip", zipped("a.png", drawn.png()))),
        ("a.eml", lambda: mailed("a.zip", zipped("a.docx", pasted_scan()))),
    ],
    ids=["a page in a zip", "a page in a mail", "a photo two deep", "a pasted scan two deep"],
)
def test_a_scan_among_the_text_of_an_inner_file(name, data, host, alice):
    media_id = alice.upload(data(), name)
    host.script(ANSWER, ACCEPTS=[])
    assert unread(alice, media_id) == [(name, "incomplete")]
    host.script(ANSWER, ACCEPTS=PICTURES)
    assert read(alice, media_id) == Invoice(total=12)


@pytest.mark.parametrize(
    "data",
    [
        lambda: zipped("a.pdf", mostly_text(scans=21)),
        lambda: drawn_office.zipped({f"{n}.png": drawn.png(colour=(n, 0, 0)) for n in range(61)}),
        lambda: zipped("a.png", drawn.png()[:60]),
    ],
    ids=["past the pages that are drawn", "past the pictures that are kept", "damaged"],
)
def test_an_inner_scan_that_no_model_can_be_shown(data, host, alice):
    host.script(ANSWER, ACCEPTS=PICTURES, MAX_CONTEXT_TOKENS=400_000)
    assert unread(alice, alice.upload(data(), "a.zip")) == [("a.zip", "incomplete")]


def test_an_inner_scan_that_ocr_has_read_is_read(host, alice):
    host.attachments(OCR=lambda image: "Total: 12")
    host.script(ANSWER, ACCEPTS=[])
    assert read(alice, alice.upload(zipped("a.pdf", mostly_text()), "a.zip")) == Invoice(total=12)


def test_a_logo_in_an_inner_document_is_no_scan(host, alice):
    document = docx.Document()
    document.add_paragraph(log(5).decode())
    document.add_picture(io.BytesIO(drawn.png()))
    host.script(ANSWER, ACCEPTS=[])
    media_id = alice.upload(zipped("a.docx", drawn_office.saved(document)), "a.zip")
    assert read(alice, media_id) == Invoice(total=12)


def test_a_corner_of_a_scanned_page_is_not_the_page(host, alice):
    corner = ScriptedCall("view_file", {"file": "a.pdf", "page": 2, "region": [0, 0, 0.1, 0.1]})
    host.script(corner, ANSWER, ACCEPTS=PICTURES, TOOLS=True, LIMITS={"MAX_IMAGES": 1})
    assert unread(alice, alice.upload(drawn.scanned_pdf(2), "a.pdf")) == [("a.pdf", "scan")]


def test_a_photo_in_which_ocr_finds_no_words(host, alice):
    host.attachments(OCR=lambda image: "")
    host.script(ANSWER, ACCEPTS=[])
    assert unread(alice, alice.upload()) == [("photo.png", "unsupported")]


def test_the_pages_of_a_fax_that_are_not_shown_go_as_their_text(host, alice):
    host.attachments(OCR=lambda image: "Total: 12")
    first, *rest = (Image.new("L", (600, 800), 250 - n) for n in range(3))
    fax = drawn.saved(first, "TIFF", save_all=True, append_images=rest)
    model = host.script(ANSWER, ACCEPTS=PICTURES, TOOLS=False, LIMITS={"MAX_IMAGES": 1})
    assert read(alice, alice.upload(fax, "fax.tiff")) == Invoice(total=12)
    (request,) = model.requests
    assert (request.text.count("Total: 12"), len(request.files)) == (3, 1)
