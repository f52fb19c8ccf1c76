"""A document that cannot be read is refused with its cause."""

import random

import pytest

from agora_agent.errors import AgentError
from tests.documents.office.test_workbooks import ods, xls, xlsx
from tests.support import drawn_office as drawn
from tests.support import drawn_office_binary as binary

ENCRYPTION = "<encryption><EncryptedData><CipherReference URI='{}'/></EncryptedData></encryption>"
DRAWINGS = {
    "docx": lambda: drawn.word("Text"),
    "doc": lambda: binary.doc(["Text ", ("gone", binary.DELETED), "\x05\r"], "Head", "Why?"),
    "odt": lambda: drawn.odf("text", "<text:p>Text</text:p>"),
    "rtf": lambda: rb"{\rtf1\ansi{\header Head}Text {\deleted gone}\par And more text\par}",
    "epub": lambda: drawn.epub("<p>Text</p>"),
    "xlsx": xlsx,
    "xls": xls,
    "ods": ods,
    "pptx": lambda: drawn.saved(drawn.deck("Text")),
    "ppt": lambda: binary.ppt([["Text", binary.ppt_table([["a", "b"]])]], "Notes"),
    "odp": lambda: drawn.odf("presentation", "<draw:page/>"),
    "msg": lambda: binary.msg({0x1000: "Text"}),
}


def locked_xls():
    start = b"\x09\x08\x10\x00\x00\x06\x05\x00" + bytes(12)
    return binary.compound({"Workbook": start + b"\x2f\x00\x06\x00" + bytes(6)})


@pytest.mark.parametrize(
    ("name", "draw", "words"),
    [
        (
            "a.docx",
            lambda: binary.compound({"EncryptionInfo": b"x", "EncryptedPackage": b"x"}),
            "Word document",
        ),
        ("a.doc", lambda: binary.doc(["Text\r"], flags=0x100), "Word document needs a password"),
        ("a.xls", locked_xls, "Excel workbook needs a password"),
        (
            "a.ppt",
            lambda: binary.ppt([["Text"]], token=0xF3D1C4DF),
            "PowerPoint presentation needs a password",
        ),
        (
            "a.odt",
            lambda: drawn.odf("text", "", parts={"META-INF/manifest.xml": "<encryption-data/>"}),
            "password",
        ),
        ("a.epub", lambda: drawn.epub("", {"META-INF/encryption.xml": ENCRYPTION.format("a.xhtml")}), "DRM"),
        (
            "a.eml",
            lambda: b"From: a@example.com\nContent-Type: application/pkcs7-mime\n\nAAAA\n",
            "encrypted",
        ),
        ("a.msg", lambda: binary.msg({0x001A: "IPM.Note.SMIME"}), "encrypted"),
    ],
)
def test_encrypted(refusal, name, draw, words):
    error = refusal(draw(), name)

    assert (error.code, words in error.message) == ("password_protected", True)


def test_a_book_with_scrambled_fonts_is_read(read):
    assert (
        read(drawn.epub("<p>Text</p>", {"META-INF/encryption.xml": ENCRYPTION.format("a.otf")})).text
        == "Text"
    )


def test_word_95_is_named(refusal):
    assert "Word 95" in refusal(binary.doc(["Text\r"], version=104)).message


@pytest.mark.parametrize("extension", DRAWINGS)
def test_cut_short(refusal, extension):
    data = DRAWINGS[extension]()

    error = refusal(data[: len(data) // 2], f"a.{extension}")

    assert (error.code, "damaged" in error.message) == ("unreadable_file", True)


def test_a_broken_sheet_is_not_read_in_part(refusal):
    assert "damaged" in refusal(drawn.edited(xlsx(), "xl/worksheets/sheet2.xml", "</sheetData>", "")).message


@pytest.mark.parametrize(
    "draw",
    [
        lambda: drawn.odf("text", "<text:section>" * 3000 + "</text:section>" * 3000),
        lambda: rb"{\rtf1" + b"{" * 3000 + b"}" * 3001,
        pytest.param(lambda: drawn.odf("text", "<text:p/>" * 12_000_000), marks=pytest.mark.slow),
    ],
)
def test_too_deep_or_too_long(refusal, draw):
    assert "too long, or nested too deeply" in refusal(draw()).message


def test_a_document_cannot_pull_in_another_file(read, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("classified")
    declaration = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]><sst '
    data = drawn.edited(drawn.excel({"S": [["open", "x"]]}), "xl/sharedStrings.xml", "<sst ", declaration)

    text = read(drawn.edited(data, "xl/sharedStrings.xml", "<t>x</t>", "<t>&e;</t>")).text

    assert ("open" in text, "classified" in text) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize("extension", ["doc", "ppt", "xls", "msg", "rtf"])
def test_changed_bytes_give_a_text_or_a_refusal(read, extension):
    data, draw = DRAWINGS[extension](), random.Random(4)
    codes = set()
    for _ in range(25):
        changed = bytearray(data)
        for at in draw.sample([at for at, byte in enumerate(data) if byte not in (0, 255)], 2):
            changed[at] = draw.randrange(256)
        try:
            read(bytes(changed), f"a.{extension}")
        except AgentError as error:
            codes.add(error.code)
    assert codes <= {"unreadable_file", "unsupported_type", "password_protected"}
