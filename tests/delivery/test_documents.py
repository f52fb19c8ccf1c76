"""What a model receives of a document's pages and pictures, and that it is read only once."""

import threading

import pytest
from PIL import Image

from agora_agent.chat import drain
from agora_agent.documents import jobs
from agora_agent.llm.delivery import loader
from agora_agent.models import Rendition
from tests.delivery.helpers import PICTURES, log, report
from tests.documents.test_pdf_layout import page_with, widget
from tests.llm.helpers import codes, opened
from tests.support import drawn, drawn_office
from tests.support.client import refusal


def mixed_scan():
    import io

    import pypdfium2

    with pypdfium2.PdfDocument(drawn.pdf(["The typed cover."])) as document:
        with pypdfium2.PdfDocument(drawn.scanned_pdf(2, stamp="Received by the front office")) as scan:
            document.import_pages(scan)
        document.save(target := io.BytesIO())
    return target.getvalue()


def tiff(pages):
    first, *rest = (Image.new("RGB", (200, 300), (60 * n, 0, 0)) for n in range(pages))
    return drawn.saved(first, "TIFF", save_all=True, append_images=rest)


def test_scanned_pages_among_typed_ones_go_as_images(host, alice):
    model = host.script(ACCEPTS=PICTURES)
    (notice,) = alice.send("Look", alice.upload(mixed_scan(), "a.pdf")).notices
    (request,) = model.requests
    assert (len(request.files), "The typed cover." in request.text) == (2, True)
    assert "[image: a.pdf, page 2]\n[image: a.pdf, page 3]" in request.text
    assert (notice["code"], "given as images: pages 2-3" in notice["reason"]) == ("scan", True)


def test_a_text_only_model_and_its_user_are_told_which_pages_are_scans(host, alice):
    model = host.script(ACCEPTS=[])
    (notice,) = alice.send("Look", alice.upload(mixed_scan(), "a.pdf")).notices
    assert "could not be given them: pages 2-3" in notice["reason"]
    assert all(
        words in model.requests[0].text for words in ("You have not seen pages 2-3", "The typed cover.")
    )


def test_every_page_of_a_tiff_goes(host, alice):
    assert alice.send("Look", alice.upload(tiff(3), "fax.tiff")).notices == []
    reds = [opened(file.data).convert("RGB").getpixel((9, 9))[0] for file in host.model.requests[0].files]
    assert reds == pytest.approx([0, 60, 120], abs=3)


def test_pages_past_the_limit_are_named(host, alice):
    host.script(LIMITS={"MAX_IMAGES": 2})
    (notice,) = alice.send("Look", alice.upload(tiff(4), "fax.tiff")).notices
    assert "pages 3-4" in notice["reason"]


def test_a_tall_screenshot_goes_as_slices_at_its_own_width(host, alice):
    tall = Image.linear_gradient("L").resize((900, 7000))
    assert alice.send("Look", alice.upload(drawn.saved(tall, "PNG"), "page.png")).notices == []
    slices = [opened(file.data).convert("L") for file in host.model.requests[0].files]
    tops = [part.getpixel((0, 0)) for part in slices]
    assert ({part.width for part in slices}, tops) == ({900}, sorted(set(tops)))
    assert sum(part.height for part in slices) >= 7000


def test_a_guessed_encoding_is_named(host, alice):
    (notice,) = alice.send("Look", alice.upload("name\nHélène Lefèvre\n".encode("cp1252"), "a.txt")).notices
    assert (notice["code"], "1252" in notice["reason"]) == ("encoding", True)
    assert all(words in host.model.requests[0].text for words in ("guessed to be cp1252", "Hélène Lefèvre"))


def test_a_hosts_extractor_gives_a_text_only_model_an_images_words(host, alice):
    model = host.script(ACCEPTS=[])
    host.attachments(EXTRACTORS={"image/png": lambda file: "STOP AHEAD"})
    assert codes(alice.send("Look", alice.upload())) == {"photo.png": "unsupported"}
    assert "STOP AHEAD" in model.requests[0].text


def test_a_later_turn_parses_and_draws_nothing(host, alice, monkeypatch):
    model = host.script(ACCEPTS=["image/jpeg"], MAX_CONTEXT_TOKENS=20_000, TOOLS=False)
    files = {"a.pdf": mixed_scan(), "b.tiff": tiff(2), "c.png": drawn.png(), "d.log": log(4000)}
    thread = alice.send("Look", *(alice.upload(data, name) for name, data in files.items())).thread_id
    made = set(Rendition.objects.values_list("pk", flat=True))
    monkeypatch.setattr(jobs, "in_worker", lambda *args, **kwargs: pytest.fail("A worker was asked."))
    assert alice.send("Thanks", thread=thread).notices == []
    assert (len(model.requests[3].files), model.requests[3].files) == (5, model.requests[1].files)
    assert set(Rendition.objects.values_list("pk", flat=True)) == made


@pytest.fixture
def slow_extractor(host):
    """Gives an event that is set once it runs, and one that lets it finish."""
    entered, finish = threading.Event(), threading.Event()

    def extract(file):
        entered.set()
        assert finish.wait(60)
        return "The late words."

    host.attachments(EXTRACTORS={"text/plain": extract})
    yield entered, finish
    finish.set()


def test_a_turn_stops_waiting_at_its_deadline_and_the_next_gets_the_text(
    slow_extractor, host, alice, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(loader, "DEADLINE_SECONDS", 0.3)
        turn = alice.send("Look", alice.upload(b"x", "a.txt"))
    assert "in time" in turn.notices[0]["reason"]
    slow_extractor[1].set()
    assert alice.send("Now?", thread=turn.thread_id).notices == []
    assert "The late words." in host.model.requests[-1].text


def test_cancel_ends_a_turn_that_waits_for_an_extraction(slow_extractor, host, alice):
    turn = alice.start("Look", alice.upload(b"x", "a.txt"))
    assert slow_extractor[0].wait(30)
    alice.post(f"chat/{turn.run_id}/cancel")
    assert (bool(turn.frames), host.model.requests) == (True, [])
    slow_extractor[1].set()
    assert drain(timeout=30)


def test_the_owner_sees_what_the_model_is_given(host, alice, bob):
    model = host.script(ACCEPTS=PICTURES)
    host.agent(MODELS={"native": {"FACTORY": model}, "small": {"FACTORY": model, "MAX_CONTEXT_TOKENS": 3000}})
    media_id = alice.upload(mixed_scan(), "a.pdf")
    (notice,) = alice.send("", media_id).notices
    path = f"attachments/{media_id}/reading"
    reading = alice.get(path).json()
    assert (reading["sentAs"], reading["notice"]["reason"]) == ("text", notice["reason"])
    system, _ = model.requests[0].messages[0].parts
    assert reading["text"].split() == model.requests[0].text.removeprefix(system.content).split()
    pictures = [alice.client.get(picture["url"]).content for picture in reading["pictures"]]
    assert pictures == [file.data for file in model.requests[0].files]

    assert alice.get(f"{path}?model=native").json()["sentAs"] == "file"
    long = alice.upload(report(40), "b.pdf")
    assert alice.get(f"attachments/{long}/reading?model=small").json()["sentAs"] == "overview"
    assert refusal(alice.get(f"{path}?picture=2")) == (404, "not_found")
    assert refusal(alice.get(f"{path}?model=other"))[1] == "model_not_allowed"
    assert refusal(bob.get(path)) == refusal(bob.get(f"{path}?picture=0")) == (404, "not_found")


def test_what_is_not_on_the_pages_of_a_native_pdf_is_given_or_named(host, alice):
    import io

    import pypdfium2

    with pypdfium2.PdfDocument(drawn.pdf(["See the enclosure."])) as document:
        document.new_attachment("terms.txt").set_data(b"The fee is 4,150 euros.")
        document.new_attachment("locked.pdf").set_data(drawn.locked_pdf())
        document.save(target := io.BytesIO())
    (notice,) = alice.send("Look", alice.upload(target.getvalue(), "a.pdf")).notices
    (request,) = host.model.requests
    assert (notice["code"], notice["sentAs"], len(request.files)) == ("incomplete", "file", 1)
    assert all(words in request.text for words in ("The fee is 4,150 euros.", '"locked.pdf" was not read'))
    assert "See the enclosure." not in request.text


def test_a_form_that_goes_as_a_file_brings_what_was_filled_in(host, alice):
    host.script("Done.", ACCEPTS=["application/pdf"])
    form = page_with(
        widget(150, 700, b"/FT/Tx/T(total)/V(4711 EUR)"), content=drawn.text_at(50, 500, "Claim")
    )
    alice.send("Look", alice.upload(form, "a.pdf"))
    (request,) = host.model.requests
    assert "[On page 1]\n[Field] total: 4711 EUR" in request.text
    assert ("Claim" in request.text, len(request.files)) == (False, 1)


def test_a_picture_inside_a_zip_goes_by_its_members_name(host, alice):
    media_id = alice.upload(drawn_office.zipped({"a.txt": log(3), "shot.png": drawn.png()}), "z.zip")
    model = host.script("Done.", ACCEPTS=[])
    (notice,) = alice.send("Look", media_id).notices
    assert notice["reason"] == 'Pictures are not shown for "shot.png".'
    assert "You have not seen the pictures in attachment 2: shot.png." in model.requests[0].text
    model = host.script("Done.", ACCEPTS=PICTURES)
    alice.send("Look", media_id)
    assert "[image: z.zip, attachment 2, picture 1: shot.png]" in model.requests[0].text


def test_a_text_model_is_told_that_a_pdfs_page_may_say_more_by_a_chart_or_colour(host, alice):
    bars = b"".join(b"0.%d 0 1 rg %d 300 40 %d re f " % (n, 60 * n, 40 * n) for n in range(1, 9))
    model = host.script("Done.", ACCEPTS=[])
    page = drawn.pdf_of([drawn.text_at(50, 700, "Sales rose in each of the last eight years. " * 2) + bars])
    (notice,) = alice.send("Look", alice.upload(page, "a.pdf")).notices
    assert "Pictures, charts or colours are not shown for page 1." in notice["reason"]
    assert "You have not seen the pictures, charts or colours on page 1." in model.requests[0].text
