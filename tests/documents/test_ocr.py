"""Scans and photos, read by the real Tesseract, and where a quote stands on a page."""

import io
from email.message import EmailMessage

import pytest
from PIL import Image, ImageChops

from agora_agent import documents
from tests.documents.helpers import opened
from tests.support import drawn, scans
from tests.support.drawn import text_at as at


def document(data, name="a.pdf", **options):
    return documents.open(io.BytesIO(data), name=name, **options)


def assert_boxes_hold(read, quote, count=1, page=1):
    """They hold ink, and fit it closely."""
    picture, boxes = opened(read.render(page).data).convert("L"), read.boxes(quote, page)
    assert len(boxes) == count
    for box in boxes:
        area = picture.crop([share * side for share, side in zip(box, picture.size * 2, strict=True)])
        left, top, right, bottom = area.point(lambda level: 255 * (level < 128)).getbbox()
        assert min((right - left) / area.width, (bottom - top) / area.height) > 0.55
    return boxes


@pytest.mark.parametrize(
    "angle", [0, pytest.param(90, marks=pytest.mark.slow), pytest.param(270, marks=pytest.mark.slow), 180]
)
def test_a_scan_is_read_whichever_way_up_it_lies(tesseract, angle):
    with document(scans.pdf(scans.page().rotate(angle, expand=True))) as read:
        assert read.text.split() == ["[Page", "1,", "by", "OCR]", *" ".join(scans.LINES).split()]
        assert (read.sections[0].look, read.search("visitors")[0].place) == ("scan", "page 1")
        assert_boxes_hold(read, "7340 VISITORS")


@pytest.mark.parametrize(
    "angle", [1, pytest.param(4, marks=pytest.mark.slow), pytest.param(-4, marks=pytest.mark.slow)]
)
def test_a_crooked_scan_of_a_table_keeps_its_columns(tesseract, angle):
    rows = [
        ("Details", "Paid out", "Paid in"),
        ("Harbour dues", "250.00", ""),
        ("Ferry tickets", "", "980.00"),
        ("Fuel oil", "310.00", ""),
    ]
    table = b"".join(
        at(x, 200 - 18 * n, text)
        for n, row in enumerate(rows)
        for x, text in zip((40, 200, 300), row, strict=True)
    )
    page = scans.page(at(40, 260, "This is the statement of your account for the month") + table)
    with document(scans.pdf(page.rotate(angle, Image.Resampling.BICUBIC, fillcolor=255))) as read:
        assert "| Harbour dues | 250.00 |  |\n| Ferry tickets |  | 980.00 |" in read.text
        assert_boxes_hold(read, "980.00")


def test_a_photo_under_a_shadow_is_read(tesseract):
    page = scans.page()
    shadow = Image.linear_gradient("L").rotate(90).resize(page.size).point(lambda level: 70 + level * 0.7)
    with document(drawn.saved(ImageChops.multiply(page, shadow), "JPEG"), "a.jpg") as read:
        assert scans.LINES[0] in read.text
        assert len(read.boxes("in May. The keeper")) == 2


def test_the_language_chooses_the_letters(tesseract):
    with document(
        scans.pdf(scans.page(at(40, 200, "Die Größe der Fähre ändert sich für Gäste."))), language="de-AT"
    ) as read:
        assert "Größe der Fähre" in read.text


def test_a_stamp_on_a_scan_is_given_once(tesseract):
    with document(drawn.scanned_pdf(1, "Received by the clerk")) as read:
        assert read.text.count("Received by the clerk") == 1


@pytest.mark.parametrize(
    ("shade", "look"), [(b"\x30\x60\xc0", "figure"), (b"\xf0\xe8\xd0", "scan")], ids=["photo", "paper"]
)
def test_words_typed_on_a_photo_are_a_slide_and_on_paper_a_stamp(tesseract, shade, look):
    picture = b"q 612 0 0 792 0 0 cm BI /W 1/H 1/BPC 8/CS/RGB ID " + shade + b" EI Q "
    with document(drawn.pdf_of([picture + at(50, 700, "Fares rose by a tenth")])) as read:
        assert (read.text, read.sections[0].look) == ("[Page 1]\nFares rose by a tenth", look)


def test_scans_inside_other_files_are_read_and_photos_are_not():
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "ann@example.org", "Papers"
    mail.set_content("See these.")
    mail.add_attachment(scans.pdf(scans.page()), "application", "pdf", filename="lease.pdf")
    mail.add_attachment(drawn.saved(scans.page(), "PNG"), "image", "png", filename="receipt.png")
    mail.add_attachment(
        drawn.saved(Image.linear_gradient("L").resize((600, 600)), "PNG"), "image", "png", filename="sea.png"
    )
    with document(bytes(mail), "a.eml", ocr=lambda image: f"Width {image.width}") as read:
        assert "[Page 1, by OCR]\nWidth 3000" in read.text
        assert "[text in a picture, by OCR]\n\nWidth 1200" in read.text
        assert read.text.count("Width") == 2


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_quote_is_found_whatever_its_spacing_case_and_hyphens(rotation):
    content = at(72, 700, "A penalty of 18,415 is void. The pen-") + at(72, 686, "alty is 8,415 crowns.")
    data = drawn.pdf_of([b"", content]).replace(
        b"/MediaBox", b"/Rotate %d /CropBox [50 400 500 750] /MediaBox" % rotation
    )
    with document(data) as read:
        both = assert_boxes_hold(read, "the  PENALTY is 8415", count=2, page=2)
        assert both != read.boxes("A penalty", 2)
        assert read.boxes("8,415", 2) != read.boxes("18,415", 2)
        assert read.boxes("The penalty is 9,000", 2) == read.boxes("penalty", 1) == read.boxes("?", 2) == []
