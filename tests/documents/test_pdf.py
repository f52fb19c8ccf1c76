from concurrent.futures import ThreadPoolExecutor

import pytest

from agora_agent.documents import draw_pages
from agora_agent.errors import AgentError
from tests.documents.helpers import cropped, examined, extracted, pages_of, refusal
from tests.support import drawn
from tests.support.drawn import text_at as at

REPORT = drawn.pdf(["Café prices\nrose", "", "The end"])


@pytest.mark.parametrize("junk", [b"", b"\xef\xbb\xbf\r\n", b"Warning: headers already sent\n"])
@pytest.mark.parametrize("name", ["a.pdf", "download"])
def test_a_pdf_is_found_behind_a_little_junk(junk, name):
    result = examined(junk + REPORT + b"\n\x00\x00", name)
    assert (result.content_type, result.facts.pages) == ("application/pdf", 3)


def test_a_pdf_named_txt_is_a_pdf_but_a_text_that_quotes_one_is_text():
    assert examined(REPORT, "a.txt", "text/plain").content_type == "application/pdf"
    assert examined(b"An example:\n" + REPORT, "a.txt", "text/plain").content_type == "text/plain"


def test_only_a_password_for_opening_is_refused():
    assert refusal(drawn.locked_pdf()).code == "password_protected"
    assert examined(drawn.locked_pdf(password="")).facts.pages == 1


@pytest.mark.parametrize(
    "data",
    [
        REPORT[:400],
        REPORT.partition(b"startxref")[0],
        b"%PDF-1.7\nnothing",
        drawn.pdf([]),
        REPORT.replace(b"/Count 3", b"/Count 9"),
    ],
    ids=["half", "no end", "header only", "no pages", "missing pages"],
)
def test_a_damaged_pdf_is_refused_as_damaged(data):
    refusal(drawn.locked_pdf())  # PDFium remembers its last error.
    error = refusal(data, "a.pdf")
    assert (error.code, "damaged" in error.message) == ("unreadable_file", True)


def test_a_whole_pdf_with_a_wrong_index_is_accepted_as_readers_accept_it():
    assert examined(REPORT.replace(b"startxref\n", b"startxref\n9")).facts.pages == 3


def test_too_many_pages_are_refused():
    assert "more than 10,000 pages" in refusal(drawn.pdf([""] * 10_001)).message


def test_a_missing_file_is_not_called_damaged(tmp_path):
    with pytest.raises(FileNotFoundError):
        draw_pages(tmp_path / "gone", "application/pdf", [1])


def test_text_comes_page_by_page_with_its_offsets():
    result = extracted(REPORT)
    pages = [result.text.encode()[page.start : page.end].decode() for page in result.contents.sections]
    assert pages == ["[Page 1]\nCafé prices\nrose", "[Page 2]\n[no text on this page]", "[Page 3]\nThe end"]
    assert (result.text, result.looks) == ("\n\n".join(pages), [None] * 3)


def test_lines_that_look_like_page_numbers_are_kept():
    assert extracted(drawn.pdf(["Page 3 of 9\nTotal\n45"])).text == "[Page 1]\nPage 3 of 9\nTotal\n45"


@pytest.mark.parametrize("stamp", ["", "Scanned with a phone", "Received and filed by the clerk.\n" * 40])
def test_a_scan_is_a_scan_whatever_is_stamped_on_it(stamp):
    result = extracted(drawn.scanned_pdf(3, stamp))
    assert (result.looks, stamp.strip() in result.text) == (["scan"] * 3, True)


FULL_PAGE = b"q 612 0 0 792 0 0 cm BI /W 1/H 1/BPC 8/CS/G ID \xff EI Q "


@pytest.mark.parametrize(
    ("drawing", "look"),
    [
        (FULL_PAGE, "scan"),
        (
            FULL_PAGE.replace(b"W 1/H 1/BPC 8/CS/G ID \xff", b"W 160/H 1/BPC 1/CS/G ID " + b"U" * 20)
            + b"3 Tr ",
            "figure",
        ),
        (FULL_PAGE.replace(b"612 0 0 792", b"200 0 0 150"), "figure"),
        (FULL_PAGE.replace(b"612 0 0 792", b"20 0 0 20"), None),
        (b"50 50 m 150 200 l 250 90 l S ", "figure"),
        (b"50 50 40 90 re f 100 50 40 60 re f 150 50 40 20 re f ", "figure"),
        (b"50 50 40 90 re f 100 50 40 60 re f ", "figure"),
        (b"50 50 m 550 50 l S 50 60 500 300 re S ", None),
    ],
    ids=["scan", "scan with OCR", "photo", "logo", "line chart", "bar chart", "two bars", "rules"],
)
def test_each_page_says_whether_it_has_to_be_seen(drawing, look):
    data = drawn.pdf_of([at(50, 700, "Cover"), drawing + at(50, 700, "Words")])
    assert extracted(data).looks == [None, look]


def test_letterhead_behind_every_page_is_not_a_scan():
    data = drawn.pdf_of([FULL_PAGE + at(50, 700, words) for words in ["Dear Ann", "As agreed", "Yours"]])
    assert extracted(data).looks == [None] * 3


def test_pages_become_images():
    page, _ = pages_of(drawn.scanned_pdf(3), [1, 3])
    ink = page.convert("L").point(lambda level: 255 * (level < 64)).getbbox()
    assert page.size == (1212, 1568)
    assert (ink[2] - ink[0] > 900, 500 < ink[1] < ink[3] < 1100) == (True, True)
    with pytest.raises(AgentError, match="The last one is 3"):
        pages_of(REPORT, [4])


def test_a_region_of_a_page_is_drawn_larger():
    data = drawn.pdf_of([b"", b"0 594 153 198 re f"])
    assert cropped(data, (0, 0, 0.24, 0.24), page=2).convert("L").getextrema()[1] < 9
    assert cropped(data, (0.26, 0, 0.5, 0.24), page=2).convert("L").getextrema()[0] > 246
    assert cropped(data, (0, 0, 0.25, 0.25), page=2).height > 1560


@pytest.mark.parametrize("size", [(2_000_000, 2_000_000), (1, 1), (1, 900_000)])
def test_absurd_page_sizes_give_ordinary_images(size):
    assert max(pages_of(drawn.pdf(["a"], size), [1])[0].size) == 1568


def test_a_stored_file_that_is_no_pdf_raises_a_refusal():
    with pytest.raises(AgentError, match="damaged"):
        extracted(b"")


def test_threads_do_not_mix_documents():
    def read(number):
        data = drawn.pdf([f"Document {number}"] * 5)
        return examined(data).facts.pages, extracted(data).text.count(f"Document {number}")

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(read, range(80))) == {(5, 5)}
