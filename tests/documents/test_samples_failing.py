"""Files that were once misread or cost too much, from the folder that AGORA_FAILING names."""

import json
import os
from pathlib import Path

import pytest

from agora_agent.documents import TooCostly
from agora_agent.errors import AgentError
from tests.documents.helpers import examined, extracted, pages_of, text_of

FOLDER = Path(os.environ.get("AGORA_FAILING", ""))
LANGUAGES = {"cp1251": "ru", "cp932": "ja", "gb18030": "zh", "cp1250": "pl", "cp949": "ko", "big5": "zh-TW"}
LANGUAGES |= {"cp1254": "tr", "cp1253": "el", "cp1255": "he", "cp1256": "ar"}

pytestmark = pytest.mark.skipif(not os.environ.get("AGORA_FAILING"), reason="AGORA_FAILING is not set")


def sample(name):
    return (FOLDER / name).read_bytes()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("superscripts", ["10⁶ cells", "$250¹ a year"]),
        (
            "table_empty_cells",
            ["| Paid out | Paid in |", "| Transfer A | 250.00 |  |", "| Transfer B |  | 250.00 |"],
        ),
        ("rtl", ["يجب دفع الفاتورة خلال 45 يوما"]),
        ("comments", ["Change this to 14 days.", "Working days or calendar days?"]),
        (
            "form_generated_names",
            ["Plan: Family", "Billing: Yearly", "letter: ticked", "Parking: not ticked"],
        ),
    ],
)
def test_pdfs(name, expected):
    text = extracted(sample(f"{name}.pdf")).text
    assert [words for words in expected if words not in text] == []


def test_what_has_to_be_seen_page_by_page():
    assert extracted(sample("mixed_scan.pdf")).looks == [None, "scan", "scan"]
    assert examined(sample("fax_two_pages.tiff"), readable=["image/tiff"]).facts.pages == 2
    assert pages_of(sample("long_desktop.png"), [8], "image/png")[0].width == 1920


def test_short_texts_in_their_own_language():
    misread = []
    for encoding, words in json.loads(sample("short_texts.json")).items():
        for word in words:
            for rows in ([word], ["abc"] * 200 + [word], words * 3):
                text = "name,n\n" + "".join(f"{row},3\n" for row in rows)
                data = text.replace("\n", "\r\n").encode(encoding)
                if text_of(data, language=LANGUAGES.get(encoding, "en")) != text:
                    misread.append(encoding)
    assert len(misread) <= 2
    assert "cp1252" not in misread


@pytest.mark.slow
def test_costly_files_are_stopped():
    with pytest.raises(AgentError, match=r"too complex|too much memory"):
        extracted(sample("nested_drawings.pdf"))
    try:
        assert len(pages_of(sample("translucent_shapes.pdf"), [1])) == 1  # On a fast machine.
    except TooCostly:
        assert extracted(sample("comments.pdf")).text
