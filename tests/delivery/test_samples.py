"""The files that AGORA_DOCUMENTS and AGORA_FAILING name, uploaded and judged on what the provider gets."""

import csv
import os
from pathlib import Path

import pytest

from agora_agent.documents import jobs
from tests.delivery.helpers import PICTURES, inside
from tests.llm.helpers import opened

pytestmark = pytest.mark.slow


def folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is unset")
    return Path(os.environ[variable])


@pytest.fixture
def given(use, provider, alice):
    """Sends a file to a server that takes no PDFs. Gives the request, and the notices' reasons."""

    def send(path, accepts=PICTURES, language="en"):
        use(ACCEPTS=accepts)
        alice.client.defaults["HTTP_ACCEPT_LANGUAGE"] = language
        turn = alice.send("Look", alice.upload(path.read_bytes(), path.name))
        assert {request.status for request in provider.requests} == {200}
        return provider.last, " ".join(notice["reason"] for notice in turn.notices)

    return send


@pytest.mark.parametrize("accepts", [PICTURES, []])
def test_documents(accepts, given):
    documents = folder("AGORA_DOCUMENTS")
    with (documents / "MANIFEST.tsv").open(encoding="utf-8") as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    assert rows
    for row in rows:
        request, told = given(documents / row["file"], accepts)
        words = inside(request.text).replace("<br>", " ").replace("*", "").split()
        assert row["the_model_must_get"] in " ".join(words), row["file"]
        assert ("not shown" in told) == ("you have not seen" in request.text.lower()), row["file"]


@pytest.mark.parametrize(
    ("name", "must", "must_not"),
    [
        ("superscripts.pdf", ["cells", "$250"], ["106 cells", "$2501"]),
        ("rtl.pdf", ["يجب دفع الفاتورة خلال 45 يوما"], []),
        ("comments.pdf", ["Change this to 14 days.", "Working days or calendar days?"], []),
        (
            "form_generated_names.pdf",
            ["Family", "Yearly", "Newsletter", "Parking"],
            ["Dropdown5: 2", "Choice2"],
        ),
        ("cp1252_french_name.csv", ["Hélène Lefèvre"], []),
        ("formats.xlsx", ["2026-03-04", "12.5%", "00501", "=", "hidden"], []),
        ("tracked_changes.docx", [], []),
    ],
)
def test_text_says_what_a_reader_sees(name, must, must_not, given):
    text = given(folder("AGORA_FAILING") / name, [])[0].text
    assert [words for words in must + must_not if words in text] == must


def test_a_tables_cells_stay_in_their_columns(given):
    text = given(folder("AGORA_FAILING") / "table_empty_cells.pdf", [])[0].text
    header, *rows = ([c.strip(" *") for c in line.split("|")] for line in text.splitlines() if "|" in line)
    columns = {name: header[row.index("250.00")] for row in rows for name in row if "Transfer" in name}
    assert columns == {"Transfer A": "Paid out", "Transfer B": "Paid in"}


def test_polish_for_a_polish_browser(given):
    request, told = given(folder("AGORA_FAILING") / "cp1250_polish.csv", language="pl")
    assert ("Łukasz;Łódź" in request.text, "1250" in told) == (True, True)


def test_scanned_pages(given):
    path = folder("AGORA_FAILING") / "mixed_scan.pdf"
    assert len(given(path)[0].images) == 2
    request, told = given(path, [])
    assert (request.images, "pages 2-3" in told, "not seen pages 2-3" in request.text) == ([], True, True)


def test_slices_and_fax_pages(given):
    failing = folder("AGORA_FAILING")
    request, told = given(failing / "long_desktop.png")
    assert (told, len(request.images) > 2) == ("", True)
    assert min(opened(part.data).width for part in request.images) >= 1000
    request, told = given(failing / "fax_two_pages.tiff")
    assert (told, len({part.data for part in request.images})) == ("", 2)


@pytest.mark.parametrize("name", ["nested_drawings.pdf", "translucent_shapes.pdf", "49_megapixels.webp"])
def test_a_costly_file_is_paid_for_once(name, use, provider, alice, monkeypatch):
    use(ACCEPTS=PICTURES)
    response = alice.try_upload((folder("AGORA_FAILING") / name).read_bytes(), name)
    if response.status_code != 201:
        assert response.json()["code"] in ("too_large", "unreadable_file")
        return
    turn = alice.send("Look", response.json()["mediaId"])
    first = provider.last.messages[0]
    assert first.images or turn.notices
    monkeypatch.setattr(jobs, "in_worker", lambda *args, **kwargs: pytest.fail("A worker was asked."))
    alice.send("Thanks", thread=turn.thread_id)
    assert provider.last.messages[0] == first
